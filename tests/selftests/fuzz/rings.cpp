// SPDX-License-Identifier: BSD-2-Clause
//
// A thread writes anything into the rings of a QP, its CQ and its SRQ while the driver works on
// them.

#include <array>

#include "core/error.h"
#include "core/shared_receive_queue.h"
#include "fuzz/fixture.h"
#include "support/raw_sender.h"

namespace selftest {
namespace {

// A QP on side A that is connected to B, or a UD QP that sends to itself. Only A's buffer may be
// written, and `source` may not.
class Scribbled {
public:
    Scribbled(Connection& connection, ibv_qp_type type, bool shares_receives)
        : a_(connection.a),
          b_(connection.b),
          device_(a_.port.context->cmd_fd),
          cq_(device_, {.entries = 64}),
          srq_(device_, a_.port.pd->handle, {.max_wr = 16, .max_sge = 2}, nullptr),
          qp_(device_, {.type = type,
                        .pd = a_.port.pd->handle,
                        .send_cq = cq_.handle(),
                        .recv_cq = cq_.handle(),
                        .cap = {16, 16, 2, 2},
                        .srq = shares_receives ? std::optional(srq_.handle()) : std::nullopt}),
          receives_(shares_receives ? srq_.receives() : qp_.receives()),
          window_(check(ibv_alloc_mw(a_.port.pd.get(), IBV_MW_TYPE_2), "cannot allocate a window")),
          self_{{}, device_.resolve(address_from(a_.port, a_.port.source.gid))},
          source(a_.port, kLongest, 0, 0) {
        const PathOptions path{.access = kRemoteRights};
        fill_pattern(source.bytes, 1);
        if (type == IBV_QPT_UD) {
            for (const Transition& step : datagram_steps()) {
                modify(step);
            }
            return;
        }
        modify(to_init(path));
        modify(to_rtr(a_.port, b_.endpoint.address()));
        modify(to_rts());
        b_.endpoint.connect({a_.port.source.gid, qp_.number()}, path);
    }

    void modify(const Transition& step) { qp_.modify(step.attr, step.mask, nullptr); }
    bool has_failed() const { return qp_.query(IBV_QP_STATE).qp_state == IBV_QPS_ERR; }

    std::array<mrc::Ring, 3> rings() {
        return {qp_.sends().ring(), receives_.ring(), cq_.completions().ring()};
    }

    void keep_busy(Dice& dice) {
        send(dice);
        receive(dice);
        std::array<ibv_wc, 8> completions{};
        std::ignore = cq_.completions().arm(dice.one_in(2));
        std::ignore = cq_.completions().poll(completions.size(), completions.data());
        ibv_poll_cq(b_.endpoint.recv_cq.get(), completions.size(), completions.data());
        if (dice.one_in(32)) {
            scribble(cq_.completions().ring(), dice);
            mrc::errno_of([&] { cq_.resize(device_, 1 + dice.below(128)); });
            srq_.modify({.srq_limit = static_cast<uint32_t>(dice.below(16))}, IBV_SRQ_LIMIT);
        }

        const mrc::Ring& ring = qp_.sends().ring();
        ring.set_user_index(ring.user_index() + dice.one_in(64));
        mrc::Command doorbell(UVERBS_OBJECT_QP, MRC_METHOD_QP_DOORBELL);
        doorbell.handle(MRC_ATTR_QP_DOORBELL_HANDLE, qp_.handle());
        doorbell.run(device_.fd(), "ring the doorbell");
    }

private:
    static constexpr size_t kLongest = 20000;

    void send(Dice& dice) {
        ibv_sge room = b_.buffer.sge(0, kLongest);
        ibv_recv_wr receive{.sg_list = &room, .num_sge = 1};
        ibv_recv_wr* refused_receive = nullptr;
        ibv_post_recv(b_.qp(), &receive, &refused_receive);

        ibv_sge sge = source.sge(0, dice.below(kLongest));
        ibv_send_wr request{.sg_list = &sge, .num_sge = 1, .send_flags = IBV_SEND_SIGNALED};
        request.wr.rdma = {b_.buffer.address(), b_.buffer.mr->rkey};
        if (qp_.sends().kind() == MRC_QP_KIND_UD) {
            sge.length %= kLongestDatagram + 100;
            request.opcode = dice.pick({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM});
            request.wr.ud = {&self_, qp_.number(), kQkey};
        } else if (dice.one_in(4)) {
            // They alternate, as a window of this type is not bound twice.
            binds_next_ = !binds_next_;
            request.opcode = binds_next_ ? IBV_WR_LOCAL_INV : IBV_WR_BIND_MW;
            request.invalidate_rkey = window_->rkey;
            request.bind_mw = {window_.get(),
                               window_->rkey,
                               {a_.buffer.mr.get(), a_.buffer.address(), kLongest, kRemoteRights}};
        } else {
            make_any_operation(request, a_.buffer.sge(0, sge.length), dice);
        }
        ibv_send_wr* refused = nullptr;
        std::ignore = qp_.sends().post(&request, &refused);
    }

    // The driver reads a receive only when a Send or an immediate comes for it.
    void receive(Dice& dice) {
        std::array sges{a_.buffer.sge(0, dice.below(kLongest)),
                        a_.buffer.sge(a_.buffer.bytes.size() - kLongest, kLongest)};
        ibv_recv_wr receive{.sg_list = sges.data(), .num_sge = sges.size()};
        ibv_recv_wr* refused_receive = nullptr;
        if (receives_.post(&receive, &refused_receive) != 0) {
            return;
        }
        ibv_sge sge = b_.buffer.sge(0, dice.below(kLongest));
        ibv_send_wr request{.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND};
        if (dice.one_in(2)) {
            request = {.opcode = IBV_WR_RDMA_WRITE_WITH_IMM};
        } else if (dice.one_in(2)) {
            request.opcode = IBV_WR_SEND_WITH_INV;
            request.invalidate_rkey = window_->rkey;
        }
        ibv_send_wr* refused = nullptr;
        ibv_post_send(b_.qp(), &request, &refused);
    }

    const Side& a_;
    const Side& b_;
    mrc::Device device_;
    mrc::CompletionQueue cq_;
    mrc::SharedReceiveQueue srq_;
    mrc::QueuePair qp_;
    mrc::ReceiveRing& receives_;
    const Mw window_;
    bool binds_next_ = true;
    mrc::AddressHandle self_;

public:
    const Buffer source;
};

void scribble_until_stopped(const std::stop_token& stop, const std::array<mrc::Ring, 3>& rings,
                            uint64_t seed) {
    Dice dice(seed);
    while (!stop.stop_requested()) {
        scribble(rings[dice.below(rings.size())], dice);
        std::this_thread::sleep_for(dice.below(200) * 1us);
    }
}

TEST_F(Fuzz, rings) {
    add_device();
    const Counters counters((Port(device)));
    const ExtensionCounters extension((Port(device)));
    beside_a_bystander(50, [&](Dice& dice) {
        Plan plan = plan_at(kAddress);
        plan.access = kBindable;
        plan.connected = false;
        Connection connection(plan);
        Scribbled qp(connection, dice.one_in(4) ? IBV_QPT_UD : IBV_QPT_RC, dice.one_in(2));
        const std::vector source(qp.source.bytes.begin(), qp.source.bytes.end());
        {
            const std::jthread scribbler(scribble_until_stopped, qp.rings(), dice.any());
            // Some go on after the failure, when the driver flushes what it finds.
            for (int step = 0; step < 1000 && !(qp.has_failed() && dice.one_in(8)); step++) {
                qp.keep_busy(dice);
            }
            qp.modify(to_state(dice.pick({IBV_QPS_RESET, IBV_QPS_ERR})));
        }
        EXPECT_TRUE(connection.a.buffer.guards_are_blank());
        EXPECT_TRUE(connection.b.buffer.guards_are_blank());
        EXPECT_TRUE(std::ranges::equal(source, qp.source.bytes));
    });
    for (const char* reached : {"local_errors", "rx_immediates", "flushed_requests", "ext_rx_sends",
                                "ext_rx_reads", "ext_rx_atomics"}) {
        EXPECT_GE(counters[reached], 1U) << reached;
    }
    EXPECT_GE(extension["ext_rx_datagrams"], 1U);
}

}  // namespace
}  // namespace selftest
