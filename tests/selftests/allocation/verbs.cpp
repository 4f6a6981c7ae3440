// SPDX-License-Identifier: BSD-2-Clause
//
// Each allocation of each verb fails in turn. The driver checks its own counts when the device
// goes, and kmemleak checks the rest when the guest ends.

#include <algorithm>
#include <set>

#include "allocation/injection.h"
#include "core/completion_queue.h"
#include "core/error.h"
#include "core/queue_pair.h"
#include "core/shared_receive_queue.h"
#include "support/datagram_qp.h"
#include "support/memory.h"

namespace selftest {
namespace {

class Verbs : public OnDirectLink {
    void TearDown() override {
        await_no_objects("mrc_a");
        EXPECT_EQ(pinned_kib(), 0);
        expect_transfer();
        fabric::remove();
    }
};

template <typename Handle>
void fail_each_in_creating(const char* name,
                           const std::function<typename Handle::pointer()>& make) {
    Handle made;
    fail_each_allocation({name,
                          [&] {
                              made.reset(make());
                              return refusal(made.get());
                          },
                          [&] { made.reset(); }, [] { return std::to_string(pinned_kib()); },
                          std::is_same_v<Handle, Context> || std::is_same_v<Handle, Ah>});
}

TEST_F(Verbs, that_create_leave_nothing) {
    const Port port("mrc_a");
    ibv_context* context = port.context.get();
    std::vector<uint8_t> memory(64 * kKiB, 1);
    // Large enough for an arena of its own.
    const auto create_cq = [&] { return ibv_create_cq(context, 1024, nullptr, nullptr, 0); };

    fail_each_in_creating<Context>("open", [&] { return ibv_open_device(context->device); });
    fail_each_in_creating<Pd>("PD", [&] { return ibv_alloc_pd(context); });
    fail_each_in_creating<Mr>("MR", [&] {
        return ibv_reg_mr(port.pd.get(), memory.data(), memory.size(), Buffer::kWritable);
    });
    fail_each_in_creating<Channel>("channel", [&] { return ibv_create_comp_channel(context); });
    fail_each_in_creating<Cq>("CQ", create_cq);

    const Cq cq(create_cq());
    fail_each_in_creating<Qp>("QP", [&] {
        ibv_qp_init_attr attr{.send_cq = cq.get(),
                              .recv_cq = cq.get(),
                              .cap = {.max_send_wr = 256, .max_recv_wr = 1024, .max_send_sge = 1},
                              .qp_type = IBV_QPT_RC};
        return ibv_create_qp(port.pd.get(), &attr);
    });

    fail_each_in_creating<Qp>("UD QP", [&] {
        ibv_qp_init_attr attr{.send_cq = cq.get(),
                              .recv_cq = cq.get(),
                              .cap = {.max_send_wr = 256, .max_recv_wr = 16, .max_recv_sge = 2},
                              .qp_type = IBV_QPT_UD};
        return ibv_create_qp(port.pd.get(), &attr);
    });
    ibv_ah_attr address = address_from(port, Port("mrc_b").source.gid);
    fail_each_in_creating<Ah>("AH", [&] { return ibv_create_ah(port.pd.get(), &address); });
    fail_each_in_creating<Mw>("MW", [&] { return ibv_alloc_mw(port.pd.get(), IBV_MW_TYPE_2); });

    const auto create_srq = [&] {
        ibv_srq_init_attr attr{.attr = {.max_wr = 1024, .max_sge = 4}};
        return ibv_create_srq(port.pd.get(), &attr);
    };
    fail_each_in_creating<SrqHandle>("SRQ", create_srq);

    const SrqHandle srq(create_srq());
    fail_each_in_creating<Qp>("QP with an SRQ", [&] {
        ibv_qp_init_attr attr{.send_cq = cq.get(),
                              .recv_cq = cq.get(),
                              .srq = srq.get(),
                              .cap = {.max_send_wr = 256, .max_send_sge = 1},
                              .qp_type = IBV_QPT_RC};
        return ibv_create_qp(port.pd.get(), &attr);
    });
}

TEST_F(Verbs, cq_works_after_a_failed_resize) {
    std::optional<Connection> connection(std::in_place);
    const auto cq = [&] { return connection->a.endpoint.send_cq.get(); };
    const auto state = [&] {
        EXPECT_NO_THROW(connection->write({.length = 1}));
        return std::to_string(cq()->cqe);
    };
    fail_each_allocation({"resize CQ", [&] { return ibv_resize_cq(cq(), 1024); },
                          [&] { connection.emplace(); }, state});
}

TEST_F(Verbs, region_stays_after_a_failed_reregistration) {
    const Port port("mrc_a");
    const mrc::Device device(port.context->cmd_fd);
    std::vector<uint8_t> memory(64 * kKiB, 1);
    Mr mr;
    const auto renew = [&] { mr.reset(ibv_reg_mr(port.pd.get(), memory.data(), 1, 0)); };
    // The second pins the pages anew too, as they were not pinned for writing.
    for (const uint32_t change : {IBV_REREG_MR_CHANGE_TRANSLATION, IBV_REREG_MR_CHANGE_ACCESS}) {
        const auto reregister = [&] {
            device.reregister_mr(mr->handle, change, 0, memory.data(), memory.size(),
                                 Buffer::kWritable);
        };
        renew();
        fail_each_allocation({"re-register", [&] { return mrc::errno_of(reregister); }, renew,
                              [] { return std::to_string(pinned_kib()); }});
    }
}

TEST_F(Verbs, that_modify_do_all_or_nothing) {
    Connection connection({.connected = false});
    const Side& a = connection.a;
    const Transition steps[] = {to_init(),
                                to_rtr(a.port, connection.b.endpoint.address()),
                                to_rts(),
                                to_state(IBV_QPS_SQD),
                                to_state(IBV_QPS_ERR),
                                to_state(IBV_QPS_RESET)};
    for (const Transition& step : steps) {
        const auto return_to_start = [&] {
            a.endpoint.modify(to_state(IBV_QPS_RESET));
            std::for_each(steps, &step, [&](const Transition& one) { a.endpoint.modify(one); });
        };
        return_to_start();
        fail_each_allocation({"modify", [&] { return a.endpoint.try_modify(step); },
                              return_to_start, [&] { return std::to_string(a.state()); }});
    }
}

TEST_F(Verbs, that_modify_a_ud_qp_do_all_or_nothing) {
    const DatagramQp side({"mrc_a"});
    const std::vector<Transition> steps = datagram_steps();
    for (const Transition& step : steps) {
        const auto return_to_start = [&] {
            side.modify(to_state(IBV_QPS_RESET));
            std::for_each(steps.data(), &step, [&](const Transition& one) { side.modify(one); });
        };
        return_to_start();
        fail_each_allocation({"modify UD",
                              [&] { return mrc::errno_of([&] { side.modify(step); }); },
                              return_to_start, [&] { return std::to_string(side.state()); }});
    }
}

TEST_F(Verbs, that_query_work_again) {
    const Connection connection;
    const Side& a = connection.a;
    ibv_context* context = a.port.context.get();
    ibv_device_attr device{};
    ibv_port_attr port{};
    ibv_gid_entry gid{};
    fail_each_allocation({"query device", [&] { return ibv_query_device(context, &device); }});
    fail_each_allocation({"query port", [&] { return ibv_query_port(context, 1, &port); }});
    fail_each_allocation({"query GID", [&] { return ibv_query_gid_ex(context, 1, 0, &gid, 0); }});
    fail_each_allocation({"query QP", [&] { return mrc::errno_of([&] { a.state(); }); }});
}

TEST_F(Verbs, that_destroy_can_be_repeated) {
    const Port port("mrc_a");
    mrc::Device device(port.context->cmd_fd);
    std::optional<mrc::CompletionQueue> cq;
    std::optional<mrc::QueuePair> qp;
    const auto renew = [&] {
        qp.reset();
        cq.reset();
        cq.emplace(device, mrc::CqOptions{.entries = 16});
        qp.emplace(device, mrc::QpOptions{IBV_QPT_RC, port.pd->handle, cq->handle(), cq->handle()});
    };
    renew();
    fail_each_allocation(
        {"destroy QP", [&] { return mrc::errno_of([&] { qp->destroy(); }); }, renew});

    const auto renew_cq = [&] {
        renew();
        qp.reset();
    };
    renew_cq();
    fail_each_allocation(
        {"destroy CQ", [&] { return mrc::errno_of([&] { cq->destroy(); }); }, renew_cq});

    std::optional<mrc::SharedReceiveQueue> srq;
    const auto renew_srq = [&] {
        srq.emplace(device, port.pd->handle, ibv_srq_attr{.max_wr = 16}, nullptr);
    };
    renew_srq();
    fail_each_allocation(
        {"destroy SRQ", [&] { return mrc::errno_of([&] { srq->destroy(); }); }, renew_srq});

    Pd pd(ibv_alloc_pd(port.context.get()));
    fail_each_allocation({"free PD", [&] { return ibv_dealloc_pd(pd.get()) ?: !pd.release(); },
                          [&] { pd.reset(ibv_alloc_pd(port.context.get())); }});

    const auto new_region = [&] { return ibv_reg_mr(pd.get(), &device, 1, 0); };
    Mr mr(new_region());
    fail_each_allocation({"deregister", [&] { return ibv_dereg_mr(mr.get()) ?: !mr.release(); },
                          [&] { mr.reset(new_region()); }});

    Mw window(ibv_alloc_mw(pd.get(), IBV_MW_TYPE_1));
    fail_each_allocation({"free MW",
                          [&] { return ibv_dealloc_mw(window.get()) ?: !window.release(); },
                          [&] { window.reset(ibv_alloc_mw(pd.get(), IBV_MW_TYPE_1)); }});
}

// These are made with softirqs off, and most of them in no process.
TEST_F(Verbs, writes_arrive_while_a_tenth_of_atomic_allocations_fail) {
    Connection connection;
    prepare_injection();
    set_injection("failslab/ignore-gfp-wait", "Y");
    set_injection("failslab/times", "-1");
    set_injection("failslab/probability", "10");
    EXPECT_NO_THROW(connection.stream(32, 64 * kKiB));
    // Most packets reuse memory, but a stream that has been idle needs new records.
    for (int round = 0; round < 200; round++) {
        EXPECT_NO_THROW(connection.write({.length = 8}));
    }
    set_injection("failslab/probability", "0");

    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.a.counters["tx_no_memory"], 1U);
}

// One that finds no memory to be kept in is lost, and counted.
TEST_F(Verbs, datagrams_arrive_or_are_counted_while_a_tenth_of_atomic_allocations_fail) {
    constexpr uint32_t kCount = 200;
    constexpr DatagramOptions kOptions{.slots = kCount, .slot_bytes = 256};
    DatagramQp sender({"mrc_a"}, kOptions);
    DatagramQp receiver({"mrc_b"}, kOptions);
    sender.aim_at(receiver);
    receiver.post_receives(kCount);
    prepare_injection();
    set_injection("failslab/ignore-gfp-wait", "Y");
    set_injection("failslab/times", "-1");
    set_injection("failslab/probability", "10");
    for (uint32_t number = 0; number < kCount; number++) {
        EXPECT_NO_THROW(sender.send({200, number, number}));
    }
    set_injection("failslab/probability", "0");

    const uint64_t kept = sender.extension["ext_tx_datagrams"];
    EXPECT_GE(sender.counters["tx_no_memory"], std::max<uint64_t>(kCount - kept, 1));
    std::set<uint32_t> numbers;
    for (uint64_t index = 0; index < kept; index++) {
        const ibv_wc received = receiver.await_receive();
        const uint32_t number = be32toh(received.imm_data);
        ASSERT_TRUE(number < kCount && numbers.insert(number).second) << number;
        EXPECT_TRUE(receiver.holds(received, sender, {200, number}));
    }
}

// Both ends of a response stream are made on first use, so each round has a new connection.
TEST_F(Verbs, sends_reads_and_atomics_work_while_a_tenth_of_atomic_allocations_fail) {
    constexpr size_t kLength = 8 * kKiB;
    constexpr int kRights = Buffer::kWritable | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    prepare_injection();
    set_injection("failslab/ignore-gfp-wait", "Y");
    set_injection("failslab/times", "-1");
    for (int round = 0; round < 32 && !HasFailure(); round++) {
        Connection connection({.bytes = kLength, .path = {.access = kRights}, .access = kRights});
        const Buffer copy(connection.a.port, kLength);
        const Buffer counter(connection.b.port, sizeof(uint64_t), 0, kRights);
        const Buffer original(connection.a.port, sizeof(uint64_t));
        ibv_sge room = connection.b.buffer.sge(0, kLength);
        ibv_recv_wr receive{.sg_list = &room, .num_sge = 1};
        ibv_recv_wr* refused = nullptr;
        ASSERT_EQ(ibv_post_recv(connection.b.qp(), &receive, &refused), 0);

        set_injection("failslab/probability", "10");
        EXPECT_NO_THROW({
            connection.post_edited({.length = kLength},
                                   [](ibv_send_wr& request) { request.opcode = IBV_WR_SEND; });
            connection.post_edited({.length = kLength}, [&](ibv_send_wr& request) {
                request.opcode = IBV_WR_RDMA_READ;
                *request.sg_list = copy.sge(0, kLength);
            });
            connection.post_edited({.length = sizeof(uint64_t)}, [&](ibv_send_wr& request) {
                request.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
                *request.sg_list = original.sge(0, sizeof(uint64_t));
                request.wr.atomic.remote_addr = counter.address();
                request.wr.atomic.rkey = counter.mr->rkey;
                request.wr.atomic.compare_add = 1;
            });
            connection.complete();
        });
        set_injection("failslab/probability", "0");

        connection.expect(0, 0, kLength);
        EXPECT_TRUE(connection.intact());
        EXPECT_TRUE(std::ranges::equal(copy.bytes, connection.a.buffer.bytes));
        EXPECT_EQ(*reinterpret_cast<const uint64_t*>(counter.bytes.data()), 1U);
        EXPECT_EQ(connection.b.counters["ext_rx_atomics"], 1U);
    }
}

}  // namespace
}  // namespace selftest
