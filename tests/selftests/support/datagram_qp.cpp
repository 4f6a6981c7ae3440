// SPDX-License-Identifier: BSD-2-Clause
#include "support/datagram_qp.h"

#include <endian.h>

#include <algorithm>
#include <iostream>

namespace selftest {

std::vector<Transition> datagram_steps(uint32_t qkey) {
    return {{{.qp_state = IBV_QPS_INIT, .qkey = qkey, .port_num = Port::kNumber},
             IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
            to_state(IBV_QPS_RTR),
            // The PSNs wrap after a few datagrams.
            {{.qp_state = IBV_QPS_RTS, .sq_psn = 0xfffffc}, IBV_QP_STATE | IBV_QP_SQ_PSN}};
}

ibv_ah_attr address_from(const Port& port, const ibv_gid& destination) {
    return to_rtr(port, {destination}, {.mtu = IBV_MTU_256}).attr.ah_attr;
}

DatagramQp::DatagramQp(const Place& place, const DatagramOptions& wanted)
    : options(wanted),
      port(place.device, place.gid),
      source(port, 2 * kLongestDatagram, 1, 0),
      landing(port, options.slots * options.slot_bytes, 3, IBV_ACCESS_LOCAL_WRITE),
      counters(port),
      extension(port) {
    for (Cq* cq : {&send_cq, &recv_cq}) {
        const int entries = static_cast<int>(options.slots);
        cq->reset(check(ibv_create_cq(port.context.get(), entries, nullptr, nullptr, 0),
                        "cannot create a CQ"));
    }
    if (options.with_srq) {
        ibv_srq_init_attr attr{.attr = {.max_wr = options.slots, .max_sge = 4}};
        srq.reset(check(ibv_create_srq(port.pd.get(), &attr), "cannot create an SRQ"));
    }
    ibv_qp_init_attr_ex attr{
        .send_cq = send_cq.get(),
        .recv_cq = recv_cq.get(),
        .srq = srq.get(),
        .cap = {options.slots, options.slots, 4, 4, 64},
        .qp_type = IBV_QPT_UD,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = port.pd.get(),
        .send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
    };
    qp.reset(check(ibv_create_qp_ex(port.context.get(), &attr), "cannot create a UD QP"));
    fill_pattern(source.bytes, qp->qp_num);
    restart();
}

DatagramQp::~DatagramQp() {
    if (testing::Test::HasFailure()) {
        std::cout << "# " << port.name() << ":" << counters.summary() << extension.summary()
                  << std::endl;
    }
}

void DatagramQp::modify(Transition step) const {
    check(ibv_modify_qp(qp.get(), &step.attr, step.mask), "cannot change the QP's state");
}

ibv_qp_state DatagramQp::state() const {
    ibv_qp_attr attr{};
    ibv_qp_init_attr init_attr{};
    check(ibv_query_qp(qp.get(), &attr, IBV_QP_STATE, &init_attr), "cannot query the QP");
    return attr.qp_state;
}

void DatagramQp::restart() {
    modify(to_state(IBV_QPS_RESET));
    while (poll_completion(send_cq.get()) || poll_completion(recv_cq.get())) {
    }
    sends_completed_ = sends_posted_;
    receives_completed_ = receives_posted_;
    for (const Transition& step : datagram_steps(options.qkey)) {
        modify(step);
    }
}

void DatagramQp::aim_at(const ibv_gid& destination, uint32_t qpn) {
    ibv_ah_attr address = address_from(port, destination);
    target.reset(check(ibv_create_ah(port.pd.get(), &address), "cannot create an address handle"));
    target_qpn = qpn;
}

void DatagramQp::aim_back(ibv_wc received) {
    ibv_grh grh{};
    std::ranges::copy(slot(received.wr_id).first(kGrhBytes), reinterpret_cast<uint8_t*>(&grh));
    target.reset(check(ibv_create_ah_from_wc(port.pd.get(), &received, &grh, Port::kNumber),
                       "cannot create an address handle from a completion"));
    target_qpn = received.src_qp;
}

int DatagramQp::post_send(Datagram& datagram) const {
    ibv_send_wr request{
        .wr_id = sends_posted_,
        .sg_list = datagram.sges.data(),
        .num_sge = static_cast<int>(datagram.sges.size()),
        .opcode = datagram.immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND,
        .send_flags = datagram.flags,
        .imm_data = htobe32(datagram.immediate.value_or(0)),
        .wr = {.ud = {target.get(), target_qpn, datagram.qkey}},
    };
    ibv_send_wr* refused = nullptr;
    return ibv_post_send(qp.get(), &request, &refused);
}

int DatagramQp::call_wr(const Datagram& datagram) const {
    ibv_qp_ex* extended = ibv_qp_to_qp_ex(qp.get());
    ibv_wr_start(extended);
    extended->wr_id = sends_posted_;
    extended->wr_flags = datagram.flags & ~IBV_SEND_INLINE;
    if (datagram.immediate) {
        ibv_wr_send_imm(extended, htobe32(*datagram.immediate));
    } else {
        ibv_wr_send(extended);
    }
    if (target) {
        ibv_wr_set_ud_addr(extended, target.get(), target_qpn, datagram.qkey);
    }
    if (datagram.flags & IBV_SEND_INLINE) {
        ibv_wr_set_inline_data(extended, &source.bytes[datagram.offset], datagram.length);
    } else {
        ibv_wr_set_sge_list(extended, datagram.sges.size(), datagram.sges.data());
    }
    return ibv_wr_complete(extended);
}

int DatagramQp::try_post(Datagram datagram) {
    if (datagram.sges.empty() && datagram.length) {
        datagram.sges = {source.sge(datagram.offset, datagram.length)};
    }
    datagram.flags |= IBV_SEND_SIGNALED;
    const int error = options.wr_calls ? call_wr(datagram) : post_send(datagram);
    sends_posted_ += error == 0;
    return error;
}

ibv_wc DatagramQp::complete(ibv_wc_status status) {
    return await_in_turn(send_cq.get(), sends_completed_++, status);
}

void DatagramQp::post_receive(std::vector<ibv_sge> sges) {
    ibv_recv_wr request{receives_posted_++, nullptr, sges.data(), static_cast<int>(sges.size())};
    ibv_recv_wr* refused = nullptr;
    check(srq ? ibv_post_srq_recv(srq.get(), &request, &refused)
              : ibv_post_recv(qp.get(), &request, &refused),
          "cannot post a receive");
}

void DatagramQp::post_receives(size_t count) {
    for (size_t index = 0; index < count; index++) {
        const std::span<uint8_t> room = slot(receives_posted_);
        std::ranges::fill(room, Buffer::kBlank);
        post_receive({landing.sge(room.data() - landing.bytes.data(), room.size())});
    }
}

ibv_wc DatagramQp::await_receive(ibv_wc_status status) {
    return await_in_turn(recv_cq.get(), receives_completed_++, status);
}

std::span<uint8_t> DatagramQp::slot(uint64_t id) const {
    return landing.bytes.subspan(id % options.slots * options.slot_bytes, options.slot_bytes);
}

testing::AssertionResult DatagramQp::holds(const ibv_wc& received, const DatagramQp& sender,
                                           const Datagram& datagram) const {
    if (received.byte_len != kGrhBytes + datagram.length) {
        return testing::AssertionFailure() << received.byte_len << " bytes came, with the GRH";
    }
    std::vector<uint8_t> wanted(options.slot_bytes - kGrhBytes, Buffer::kBlank);
    std::ranges::copy(sender.source.bytes.subspan(datagram.offset, datagram.length),
                      wanted.begin());
    if (!std::ranges::equal(wanted, slot(received.wr_id).subspan(kGrhBytes)) ||
        !landing.guards_are_blank()) {
        return testing::AssertionFailure() << "wrong bytes in receive " << received.wr_id;
    }
    return testing::AssertionSuccess();
}

ibv_wc expect_delivery(DatagramQp& sender, DatagramQp& receiver, const Datagram& datagram) {
    receiver.post_receives(1);
    EXPECT_EQ(sender.send(datagram).opcode, IBV_WC_SEND);
    const ibv_wc received = receiver.await_receive();
    EXPECT_TRUE(receiver.holds(received, sender, datagram));
    EXPECT_EQ(received.src_qp, sender.qp->qp_num);
    return received;
}

}  // namespace selftest
