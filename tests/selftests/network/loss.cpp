// SPDX-License-Identifier: BSD-2-Clause
//
// A QP completes while any path works, and fails in the documented time when none does.

#include <algorithm>
#include <random>

#include "support/fixture.h"

namespace selftest {
namespace {

using Loss = OnFourPaths;

constexpr const char* kHostile =
    "impair all --loss 10 --duplicate 10 --reorder 25 --delay 3ms --jitter 2ms";

TEST_F(Loss, ten_percent_with_duplication_and_reordering) {
    fabric::shape(kHostile);
    Connection connection({.bytes = 2 * kMiB, .path = {.mtu = IBV_MTU_1024}});

    std::mt19937 random(1);
    uint64_t bytes = 0;
    for (size_t offset = 0; offset < 2 * kMiB - 64 * kKiB;) {
        if (connection.due() == 64) {
            ASSERT_EQ(connection.await_next().status, IBV_WC_SUCCESS);
        }
        const size_t length = random() % (size_t{8} << random() % 14);
        connection.post({.offset = offset, .length = length});
        bytes += length;
        offset += length + 5;
    }
    connection.complete();

    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_data_bytes"], bytes);
    EXPECT_GE(connection.b.counters["rx_duplicates"], 1U);
    EXPECT_GE(connection.b.counters["rx_out_of_order"], 1U);
    EXPECT_GE(connection.a.counters["tx_resends"], 1U);
}

TEST_F(Loss, immediates_come_once_in_order_and_after_all_earlier_data) {
    constexpr size_t kPairs = 64;
    constexpr size_t kLength = 5000;
    fabric::shape(kHostile);
    // The PSNs wrap a third of the way through.
    Connection connection(
        {.bytes = 2 * kPairs * kLength, .path = {.mtu = IBV_MTU_1024, .first_psn = 0xffff38}});
    connection.b.post_receives(2 * kPairs);
    for (uint32_t pair = 0; pair < kPairs; pair++) {
        connection.post({.offset = 2 * kLength * pair, .length = kLength, .flags = 0});
        connection.post(
            {.offset = 2 * kLength * pair + kLength, .length = kLength, .immediate = pair});
    }

    const std::span<uint8_t> sent = connection.a.buffer.bytes;
    for (uint32_t pair = 0; pair < kPairs; pair++) {
        ASSERT_EQ(be32toh(connection.b.await_receive().imm_data), pair);
        ASSERT_TRUE(std::equal(sent.begin(), sent.begin() + 2 * kLength * (pair + 1),
                               connection.b.buffer.bytes.begin()))
            << "immediate " << pair << " overtook data";
    }
    connection.complete();
    EXPECT_TRUE(connection.intact());
    EXPECT_FALSE(poll_completion(connection.b.endpoint.recv_cq.get()));
    EXPECT_EQ(connection.b.counters["rx_immediates"], kPairs);
    EXPECT_GE(connection.b.counters["rx_duplicates"], 1U);
}

TEST_F(Loss, late_duplicate_is_not_placed_again) {
    fabric::shape(
        "impair all --duplicate 100 --delay 20ms --jitter 19ms --rate 0bit --direction forward");
    Connection connection({.path = {.first_psn = 0xfffff8}});
    // Each write replaces the one before, whose duplicate may still be on its way.
    for (uint64_t round = 0; round < 30; round++) {
        fill_pattern(connection.a.buffer.bytes.first(100), round);
        connection.write({.length = 100});
        ASSERT_TRUE(connection.intact());
    }
    connection.b.counters.await_rise("rx_duplicates", 30);
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_data_packets"], 30U);
}

TEST_F(Loss, little_more_is_resent_than_was_lost) {
    fabric::shape("impair all --loss 1");
    Connection connection({.bytes = kMiB});
    const std::vector<fabric::PathLoad> before = fabric::forward_load();
    connection.stream(256, 64 * kKiB);
    const uint64_t lost = fabric::total(fabric::forward_load_since(before)).dropped;

    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.a.counters["losses_inferred"], 1U);
    EXPECT_LE(connection.a.counters["tx_resends"], 2 * lost);
}

TEST_F(Loss, half_of_the_acknowledgements) {
    fabric::shape("impair all --loss 50 --direction reverse");
    Connection connection({.bytes = kMiB});
    connection.stream(32, 64 * kKiB);
    for (size_t round = 0; round < 20; round++) {
        connection.write({.length = 1});
    }
    EXPECT_TRUE(connection.intact());
    EXPECT_LT(connection.a.counters["rx_sacks"], connection.b.counters["tx_sacks"]);
    EXPECT_EQ(connection.b.counters["rx_data_bytes"], 2 * kMiB + 20);
}

TEST_F(Loss, one_path_dies_under_traffic) {
    Connection connection;
    Traffic traffic(connection);
    fabric::shape("cut 2");
    for (int round = 0; round < 4; round++) {
        traffic.await_progress();
    }
    EXPECT_EQ(traffic.finish(), Traffic::Result{});
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.a.counters["tx_resends"], 1U);
}

TEST_F(Loss, overflowing_queues_shrink_the_window) {
    fabric::shape("impair all --rate 5mbit --queue 16");
    Connection connection({.bytes = kMiB});
    connection.stream(48, 64 * kKiB);
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.a.counters["window_decreases"], 1U);
}

TEST_F(Loss, all_paths_cut_gives_retry_exceeded_in_the_documented_time) {
    const PathOptions path{.timeout = 12};
    const Duration documented = (path.retry_count + 1 + 254) * (4096ns * (1 << path.timeout));
    Connection connection({.path = path});
    Connection patient({.path = {.timeout = 0, .retry_count = 0}});
    connection.write({.length = 100});
    fabric::shape("cut all");

    const Clock::time_point start = Clock::now();
    patient.post({.length = 100000});
    for (size_t message = 0; message < 8; message++) {
        connection.post_edited({.length = 10000});
    }
    EXPECT_EQ(connection.await_next(documented + scaled(kPatience)).status, IBV_WC_RETRY_EXC_ERR);
    EXPECT_GE((Clock::now() - start) / 1ms, documented / 1ms * 99 / 100);
    connection.complete(IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQ(connection.a.state(), IBV_QPS_ERR);
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.a.counters["retries_exceeded"], 1U);
    EXPECT_EQ(connection.a.counters["flushed_requests"], 7U);

    // A timeout of 0 means never to give up.
    EXPECT_EQ(patient.a.state(), IBV_QPS_RTS);
}

TEST_F(Loss, short_outage_of_all_paths_is_ridden_out) {
    Connection connection;
    Traffic traffic(connection);
    fabric::shape("cut all");
    connection.a.counters.restart();
    connection.a.counters.await_rise("timeouts", 2);
    fabric::shape("repair all");
    traffic.await_progress();
    EXPECT_EQ(traffic.finish(), Traffic::Result{});
    EXPECT_TRUE(connection.intact());
}

struct Firewall {
    const char* name;
    const char* hook;
    uint64_t least_refusals_seen_by_sender;
};

using ClosedPort = With<OnDirectLink, Firewall>;

TEST_P(ClosedPort, gives_retry_exceeded) {
    fabric::extend(std::string("nft 'table inet selftest { chain block { type filter hook ") +
                       GetParam().hook + " priority 0; udp dport 4971 drop; }; }'",
                   "nft delete table inet selftest");
    Connection connection({.path = kImpatient});
    connection.post_edited({.length = 10000});
    connection.complete(IBV_WC_RETRY_EXC_ERR);
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.a.counters["retries_exceeded"], 1U);
    EXPECT_GE(connection.a.counters["tx_dropped"], GetParam().least_refusals_seen_by_sender);
}

INSTANTIATE_TEST_SUITE_P(, ClosedPort,
                         testing::Values(Firewall{"at_the_receiver", "input", 0},
                                         Firewall{"at_the_sender", "output", 1}),
                         ByName());

}  // namespace
}  // namespace selftest
