// SPDX-License-Identifier: BSD-2-Clause

#include <gtest/gtest.h>

#include <set>

#include "support/connection.h"

namespace mrc::test {
namespace {

using Entropies = std::set<u32>;

class Policy : public testing::Test {
protected:
    void start(mrc_policy policy) {
        paths.policy = policy;
        mrc_ev_cursor_init(&path, &paths, 1, 0);
        mrc_ev_cursor_init(&sibling, &paths, 2, 0);
    }

    // Sends packets one at a time, each of which meets the same fate.
    Entropies send(u32 packets, mrc_ev_fate fate) {
        Entropies used;
        while (packets-- > 0) {
            const mrc_ev_choice pick = mrc_policy_pick(&path, 0, nullptr);
            used.insert(pick.entropy);
            mrc_policy_learn(&path, pick, fate);
        }
        return used;
    }

    Paths paths;
    mrc_ev_cursor path{};
    mrc_ev_cursor sibling{};
};

TEST_F(Policy, oblivious_never_repeats_itself) {
    start(MRC_POLICY_OBLIVIOUS);
    EXPECT_EQ(send(500, MRC_FATE_DELIVERED).size(), 500U);
}

TEST_F(Policy, single_moves_only_when_its_path_fails) {
    start(MRC_POLICY_SINGLE);
    const Entropies first = send(50, MRC_FATE_MARKED);
    ASSERT_EQ(first.size(), 1U);
    EXPECT_EQ(send(3, MRC_FATE_LOST), first);
    const Entropies moved = send(1, MRC_FATE_TIMED_OUT);
    EXPECT_NE(moved, first);
    EXPECT_NE(send(1, MRC_FATE_DELIVERED), moved);
}

TEST_F(Policy, single_stays_when_a_path_that_it_has_left_fails) {
    start(MRC_POLICY_SINGLE);
    const mrc_ev_choice left = mrc_policy_pick(&path, 0, nullptr);
    mrc_policy_learn(&path, left, MRC_FATE_TIMED_OUT);
    const Entropies moved = send(1, MRC_FATE_DELIVERED);
    mrc_policy_learn(&path, left, MRC_FATE_TIMED_OUT);
    EXPECT_EQ(send(1, MRC_FATE_DELIVERED), moved);
}

TEST_F(Policy, skip_passes_over_an_ev_that_lost_a_packet_for_15_laps) {
    start(MRC_POLICY_SKIP);
    const u32 lost = *send(1, MRC_FATE_LOST).begin();
    EXPECT_FALSE(send(15 * MRC_HASHED_EVS, MRC_FATE_DELIVERED).contains(lost));
    EXPECT_TRUE(send(MRC_HASHED_EVS, MRC_FATE_DELIVERED).contains(lost));
}

TEST_F(Policy, skip_walks_listed_evs_and_passes_over_a_marked_one) {
    paths.resize(8);
    start(MRC_POLICY_SKIP);
    const auto slots_of = [&](u32 packets) {
        std::multiset<u32> slots;
        while (packets-- > 0) {
            slots.insert(mrc_policy_pick(&path, 0, nullptr).ev_index);
        }
        return slots;
    };
    EXPECT_EQ(slots_of(8), (std::multiset<u32>{0, 1, 2, 3, 4, 5, 6, 7}));
    mrc_ev_report(&paths, 3, MRC_FATE_MARKED, ms);
    EXPECT_EQ(slots_of(7), (std::multiset<u32>{0, 1, 2, 4, 5, 6, 7}));
    EXPECT_TRUE(slots_of(9).contains(3));
}

TEST_F(Policy, skip_walks_a_fixed_set_and_passes_over_a_marked_ev_once) {
    start(MRC_POLICY_SKIP);
    EXPECT_EQ(send(1000, MRC_FATE_DELIVERED).size(), MRC_HASHED_EVS);
    const u32 marked = *send(1, MRC_FATE_MARKED).begin();
    EXPECT_FALSE(send(MRC_HASHED_EVS + 100, MRC_FATE_DELIVERED).contains(marked));
    EXPECT_TRUE(send(MRC_HASHED_EVS, MRC_FATE_DELIVERED).contains(marked));
}

TEST_F(Policy, recycle_reuses_good_evs_in_turn_and_keeps_exploring) {
    start(MRC_POLICY_RECYCLE);
    const size_t distinct = send(320, MRC_FATE_DELIVERED).size();
    EXPECT_GE(distinct, 10U);
    EXPECT_LE(distinct, 20U);
    EXPECT_EQ(send(4, MRC_FATE_DELIVERED).size(), 4U);
}

TEST_F(Policy, recycle_does_not_crowd_on_to_a_few_evs_when_all_paths_are_congested) {
    start(MRC_POLICY_RECYCLE);
    send(100, MRC_FATE_DELIVERED);
    send(300, MRC_FATE_MARKED);
    EXPECT_EQ(send(100, MRC_FATE_MARKED).size(), 100U);
}

TEST_F(Policy, recycle_hands_what_one_qp_has_proved_to_another) {
    start(MRC_POLICY_RECYCLE);
    for (u32 entropy = 1; entropy <= 20; entropy++) {
        mrc_policy_learn(&path, {.entropy = entropy}, MRC_FATE_DELIVERED);
    }
    for (u32 entropy = 1; entropy <= 10; entropy++) {
        EXPECT_EQ(mrc_policy_pick(&sibling, 0, nullptr).entropy, entropy);
    }
}

TEST_F(Policy, recycle_trusts_nothing_after_a_timeout) {
    start(MRC_POLICY_RECYCLE);
    const Entropies trusted = send(100, MRC_FATE_DELIVERED);
    send(1, MRC_FATE_TIMED_OUT);
    for (const u32 entropy : send(50, MRC_FATE_TRIMMED_LAST)) {
        EXPECT_FALSE(trusted.contains(entropy));
    }
}

// The share of the data packets that a path is given in this time.
double share_of(Connection& connection, size_t path, u64 duration) {
    const std::vector<u64> before = connection.packets_per_path;
    connection.run_for(duration);
    u64 all = 0;
    for (size_t i = 0; i < before.size(); i++) {
        all += connection.packets_per_path[i] - before[i];
    }
    return static_cast<double>(connection.packets_per_path[path] - before[path]) /
           static_cast<double>(all);
}

TEST(HashedPaths, a_dead_one_is_left_and_taken_up_again) {
    Connection connection({.check_bytes = false});
    connection.keep_busy();
    connection.run_for(second);
    connection.scenario.paths[2].loss = 1;
    connection.run_for(200 * ms);
    EXPECT_LT(share_of(connection, 2, 2 * second), 0.03);
    connection.scenario.paths[2].loss = 0;
    connection.run_for(second);
    EXPECT_GT(share_of(connection, 2, second), 0.2);
    EXPECT_EQ(connection.sender.failure, MRC_REQUESTER_OK);
}

TEST(HashedPaths, a_slow_one_gets_no_more_than_it_can_carry) {
    Scenario scenario{.check_bytes = false};
    scenario.paths[3].bits_per_second /= 5;
    Connection connection(scenario);
    connection.keep_busy();
    connection.run_for(second);
    const double share = share_of(connection, 3, 3 * second);
    EXPECT_LT(share, 1.1 / 16);
    EXPECT_GT(share, 0.5 / 16);
}

TEST(HashedPaths, a_queue_longer_than_the_timeout_is_learnt_from_probes) {
    Connection connection({.paths = {{.delay = 100 * ms}}, .check_bytes = false});
    connection.post(100, {4096});
    connection.run_for(30 * second);
    connection.expect_all_delivered();
    EXPECT_LE(connection.requester.counters[MRC_CNT_TIMEOUTS], 3U);
}

TEST(HashedPaths, a_delay_that_jumps_past_the_timeout_is_learnt_with_one_write_in_flight) {
    Connection connection({.paths = {{.delay = ms / 2}}, .queue_depth = 1, .check_bytes = false});
    connection.post(100, {4096});
    connection.run_for(50 * ms);
    connection.scenario.paths[0].delay = 200 * ms;
    connection.run_for(60 * second);
    connection.expect_all_delivered();
    EXPECT_LE(connection.requester.counters[MRC_CNT_TIMEOUTS], 12U);
}

}  // namespace
}  // namespace mrc::test
