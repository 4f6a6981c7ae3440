// SPDX-License-Identifier: BSD-2-Clause
//
// QPs that are reset and connected again with the same PSNs take nothing of their last connection.

#include "support/fixture.h"

namespace selftest {
namespace {

constexpr PathOptions kFromZero{.first_psn = 0};

class Reconnection : public OnFourPaths {
protected:
    // Each round has its own bytes and immediate.
    static void write_round(Connection& connection, uint32_t round, size_t length = 64) {
        fill_pattern(connection.a.buffer.bytes.first(length), round);
        connection.b.post_receives(1);
        connection.write({.length = length, .immediate = round});
        ASSERT_EQ(be32toh(connection.b.await_receive().imm_data), round);
        ASSERT_TRUE(connection.intact());
    }
};

TEST_F(Reconnection, takes_no_original_whose_resend_completed_the_last_connection) {
    fabric::shape("impair 4 --delay 30ms");
    Connection connection({.connected = false});
    for (uint32_t round = 0; round < 60 || connection.a.counters["tx_resends"] < 4; round++) {
        restart_case_timeout();
        connection.connect(kFromZero);
        ASSERT_NO_FATAL_FAILURE(write_round(connection, round));
        connection.reset();
    }
    EXPECT_GE(connection.b.counters["rx_time_wait"] + connection.b.counters["rx_bad_state"], 1U);
}

TEST_F(Reconnection, responder_needs_no_help_from_a_requester_that_is_new) {
    fabric::shape("impair 4 --delay 100ms --direction forward");
    Connection connection({.connected = false});
    for (uint32_t round = 0; round < 8 || connection.b.counters["rx_time_wait"] == 0; round++) {
        restart_case_timeout();
        connection.b.endpoint.modify(to_state(IBV_QPS_RESET));
        const Endpoint requester(connection.a.port);
        requester.connect(connection.b.endpoint.address(), kFromZero);
        connection.b.endpoint.connect(requester.address(), kFromZero);
        fill_pattern(connection.a.buffer.bytes.first(64), round);
        connection.expect(0, 0, 64);
        requester.post_write(round, connection.a.buffer.sge(0, 64), connection.b.buffer.remote());
        ASSERT_EQ(await_completion(requester.send_cq.get()).status, IBV_WC_SUCCESS);
        ASSERT_TRUE(connection.intact());
    }
}

TEST_F(Reconnection, takes_no_write_that_was_abandoned_on_its_way) {
    fabric::shape("impair all --delay 200ms --rate 0bit --direction forward");
    Connection connection({.path = kFromZero});
    connection.b.endpoint.modify(to_state(IBV_QPS_RESET));
    connection.post_edited({.offset = 1000, .length = 64});
    connection.reset();

    connection.connect(kFromZero);
    ASSERT_NO_FATAL_FAILURE(write_round(connection, 1));
    EXPECT_GE(connection.b.counters["rx_bad_state"], 1U);
}

// A stale ACK would complete a write that is lost or still on its way.
TEST_F(Reconnection, takes_no_ack_that_a_later_one_has_overtaken) {
    constexpr size_t kWrites = 8;
    fabric::shape("impair all --delay 25ms --direction forward");
    fabric::shape("impair 4 --delay 15ms --direction reverse");
    Connection connection({.connected = false});
    for (uint32_t round = 0; round < 40; round++) {
        connection.connect(kFromZero);
        fill_pattern(connection.a.buffer.bytes.first(kWrites * 64), round);
        for (size_t index = 0; index < kWrites; index++) {
            connection.post({.offset = index * 64, .length = 64});
        }
        for (size_t done = 64; done <= kWrites * 64; done += 64) {
            ASSERT_EQ(connection.await_next().status, IBV_WC_SUCCESS);
            ASSERT_TRUE(std::ranges::equal(connection.a.buffer.bytes.first(done),
                                           connection.b.buffer.bytes.first(done)));
        }
        connection.reset();
    }
    EXPECT_GE(connection.a.counters["rx_ghost_replies"] + connection.a.counters["rx_bad_state"],
              1U);
}

TEST_F(Reconnection, write_completes_although_its_responder_leaves_at_once) {
    fabric::shape("impair all --delay 5ms");
    Connection connection({.connected = false});
    for (uint32_t round = 0; round < 5; round++) {
        connection.connect({.timeout = 18, .first_psn = 0});
        connection.b.post_receives(1);
        connection.post({.length = 64, .immediate = round});
        connection.b.await_receive();
        connection.b.endpoint.modify(to_state(IBV_QPS_RESET));
        connection.complete();
        connection.reset();
    }
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_immediates"], 5U);
}

// A fails as a responder, which flushes its own write while that is still on its way.
TEST_F(Reconnection, takes_no_write_of_a_peer_that_has_failed) {
    Connection connection({.path = {.timeout = 18, .first_psn = 0}});
    fabric::alter(
        "tc qdisc replace dev a0 root handle 1: prio bands 2 priomap 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 "
        "0;"
        "tc qdisc add dev a0 parent 1:2 netem delay 200ms;"
        "tc filter add dev a0 parent 1: protocol ipv6 u32 match u8 0xca 0xff at 48 flowid 1:2");
    connection.post_edited({.offset = 1000, .length = 64});
    connection.b.endpoint.post_write(0, connection.b.buffer.sge(0, 1), {});
    ASSERT_EQ(await_completion(connection.b.endpoint.send_cq.get()).status, IBV_WC_REM_ACCESS_ERR);
    connection.b.endpoint.modify(to_state(IBV_QPS_RESET));
    connection.b.endpoint.connect(connection.a.endpoint.address(), kFromZero);

    await("the old write", [&] {
        return connection.b.counters["rx_time_wait"] + connection.b.counters["rx_bad_state"] +
               connection.b.counters["rx_data_packets"];
    });
    EXPECT_EQ(connection.b.counters["rx_data_packets"], 0U);
}

using CleanReconnection = OnDirectLink;

TEST_F(CleanReconnection, refuses_nothing_whatever_the_psns_and_lengths) {
    Connection connection({.connected = false});
    for (uint32_t round = 0; round < 100; round++) {
        // So long that no stall of the guest brings a resend.
        connection.connect({.timeout = 20, .first_psn = round % 2 * round});
        fill_pattern(connection.a.buffer.bytes.first(size_t{round} * 300), round);
        connection.write({.length = size_t{round} * 300});
        ASSERT_TRUE(connection.intact());
        connection.reset();
    }
    EXPECT_LE(connection.b.counters["rx_time_wait"], connection.a.counters["tx_resends"]);
}

}  // namespace
}  // namespace selftest
