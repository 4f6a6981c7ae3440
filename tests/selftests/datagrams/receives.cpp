// SPDX-License-Identifier: BSD-2-Clause
//
// Which datagrams a UD QP takes, and what becomes of its receives.

#include "datagrams/fixture.h"

namespace selftest {
namespace {

using DatagramReceive = WithSettings;

TEST_F(DatagramReceive, needs_the_right_qkey) {
    DatagramPair pair;
    pair.b.post_receives(1);
    pair.a.send({.length = 10, .qkey = kQkey + 1});
    pair.b.extension.await_rise("ext_rx_bad_qkey");

    pair.b.modify({{.qkey = kQkey + 1}, IBV_QP_QKEY});
    pair.a.send({.length = 20, .qkey = kQkey + 1});
    EXPECT_TRUE(pair.b.holds(pair.b.await_receive(), pair.a, {.length = 20}));
    EXPECT_EQ(pair.b.extension["ext_rx_bad_qkey"], 1U);
}

TEST_F(DatagramReceive, sees_the_senders_own_qkey_in_place_of_a_controlled_one) {
    constexpr uint32_t kControlled = 0x8000'0001;
    DatagramPair pair;
    pair.expect_delivery({.length = 10, .qkey = kControlled});

    pair.b.modify({{.qkey = kControlled}, IBV_QP_QKEY});
    pair.a.send({.length = 10, .qkey = kControlled});
    pair.b.extension.await_rise("ext_rx_bad_qkey");
}

TEST_F(DatagramReceive, that_is_missing_loses_only_that_datagram) {
    DatagramPair pair;
    pair.a.send({.length = 10});
    pair.b.extension.await_rise("ext_rx_datagram_no_receive");
    pair.expect_delivery();
    EXPECT_EQ(pair.b.extension["ext_rx_datagrams"], 1U);
}

TEST_F(DatagramReceive, that_is_short_fails_and_leaves_the_qp_usable) {
    DatagramPair pair;
    for (const size_t room : {kGrhBytes + 99, kGrhBytes - 1}) {
        pair.b.post_receive({pair.b.landing.sge(0, room)});
        pair.a.send({.length = 100});
        pair.b.await_receive(IBV_WC_LOC_LEN_ERR);
    }
    EXPECT_EQ(std::ranges::count(pair.b.slot(0), Buffer::kBlank), pair.b.options.slot_bytes);
    pair.expect_delivery();
    EXPECT_EQ(pair.b.extension["ext_rx_send_too_long"], 2U);
}

TEST_F(DatagramReceive, into_memory_that_may_not_be_written_fails_the_qp) {
    DatagramPair pair;
    const std::vector before(pair.b.source.bytes.begin(), pair.b.source.bytes.end());
    pair.b.post_receive({pair.b.source.sge(0, 1000)});
    pair.b.post_receives(1);
    pair.a.send({.length = 100});
    pair.b.await_receive(IBV_WC_LOC_PROT_ERR);
    pair.b.await_receive(IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQ(pair.b.state(), IBV_QPS_ERR);
    EXPECT_TRUE(std::ranges::equal(before, pair.b.source.bytes));
}

TEST_F(DatagramReceive, comes_from_an_srq_for_any_sender) {
    DatagramPair pair({.with_srq = true});
    DatagramQp neighbour({"mrc_b"});
    neighbour.aim_at(pair.b);
    pair.expect_delivery();
    expect_delivery(neighbour, pair.b, {.length = 4096});

    pair.b.modify(to_state(IBV_QPS_ERR));
    await_event(pair.b.port, IBV_EVENT_QP_LAST_WQE_REACHED);
}

TEST_F(DatagramReceive, is_flushed_in_the_error_state_as_sends_are) {
    DatagramPair pair;
    pair.a.post_receives(2);
    pair.a.modify(to_state(IBV_QPS_ERR));
    pair.a.post_receives(1);
    pair.a.post({.length = 10});
    for (int index = 0; index < 3; index++) {
        pair.a.await_receive(IBV_WC_WR_FLUSH_ERR);
    }
    pair.a.complete(IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQ(pair.a.counters["flushed_requests"], 4U);
}

TEST_F(DatagramReceive, is_forgotten_in_a_reset) {
    DatagramPair pair;
    pair.b.post_receives(3);
    pair.b.modify(to_state(IBV_QPS_RESET));
    pair.a.send({.length = 10});
    pair.b.counters.await_rise("rx_bad_state");
    pair.b.restart();
    pair.expect_delivery();
}

TEST_F(DatagramReceive, takes_the_same_psn_again_from_a_sender_that_has_restarted) {
    DatagramPair pair;
    for (size_t length = 1; length <= 3; length++) {
        pair.expect_delivery({.length = length});
        pair.a.restart();
    }
}

TEST_F(DatagramReceive, is_not_that_of_an_rc_qp) {
    Connection connection;
    connection.b.post_receives(1);
    DatagramQp sender({"mrc_a"});
    sender.aim_at(connection.b.port.source.gid, connection.b.qp()->qp_num);
    sender.send({});
    connection.b.counters.await_rise("rx_bad_state");
    connection.write({.length = 10, .immediate = 7});
    EXPECT_EQ(connection.b.await_receive().opcode, IBV_WC_RECV_RDMA_WITH_IMM);
    EXPECT_TRUE(connection.intact());
}

}  // namespace
}  // namespace selftest
