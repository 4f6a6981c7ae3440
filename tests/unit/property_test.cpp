// SPDX-License-Identifier: BSD-2-Clause
//
// Seeded runs of both ends over hostile fabrics. The connection checks the invariants: exact
// bytes, each completion once and in order, no immediate before its data, no packet out of
// turn or past its fence, nothing left when idle. MRC_FIRST_SEED and MRC_SEEDS in the environment
// choose other runs.

#include <gtest/gtest.h>

#include "support/connection.h"
#include "support/seeds.h"

namespace mrc::test {
namespace {

constexpr u32 messages = 150;

using Counters = std::array<u64, MRC_COUNTERS>;
using Shape = std::function<void(Scenario&)>;
using Meddle = std::function<void(Connection&, std::mt19937&)>;

Scenario random_scenario(u32 seed, std::mt19937& random) {
    Scenario scenario{.seed = seed};
    scenario.paths.resize(1 + random() % 8);
    for (Path& path : scenario.paths) {
        path.bits_per_second = 10'000'000ULL << random() % 8;
        path.delay = 10 * us << random() % 8;
    }
    // Most runs cross the wrap.
    scenario.first_psn = MRC_PSN_MASK - random() % 700;
    scenario.path_mtu = 256 << random() % 3;
    scenario.mpr = 1 + random() % 3;
    scenario.max_immediates = 1 + random() % 8;
    scenario.queue_depth = 1 << random() % 8;
    scenario.timestamps = random() % 2 == 0;
    scenario.ordered = seed % 4 >= 2;
    return scenario;
}

// Lengths gather at the edges of a packet.
Message random_message(u32 mtu, std::mt19937& random) {
    const u32 packets = random() % 8 == 0 ? random() % 60 : random() % 4;
    const u32 rest = std::array<u32, 5>{0, 1, 3, mtu - 1, u32(random() % mtu)}[random() % 5];
    return {.length = packets * mtu + rest,
            .immediate = random() % 3 == 0,
            .fenced = random() % 32 == 0,
            .relaxed = random() % 4 == 0};
}

// Returns both ends' counters, summed over all seeds.
Counters run_seeds(const Shape& shape, const Meddle& meddle = nullptr) {
    const u32 first = from_environment("MRC_FIRST_SEED", 1);
    const u32 seeds = from_environment("MRC_SEEDS", 40);
    Counters total{};
    for (u32 seed = first; seed - first < seeds && !testing::Test::HasFailure(); seed++) {
        SCOPED_TRACE(testing::Message() << "MRC_FIRST_SEED=" << seed << " MRC_SEEDS=1");
        std::mt19937 random(seed);
        Scenario scenario = random_scenario(seed, random);
        shape(scenario);

        Connection connection(scenario);
        connection.post_from([&, left = messages](Message& message) mutable {
            message = random_message(scenario.path_mtu, random);
            return left-- > 0;
        });
        for (int step = 0; meddle && step < 200; step++) {
            meddle(connection, random);
            connection.run_for(ms);
        }
        connection.run_for(600 * second);
        connection.expect_all_delivered();
        for (size_t i = 0; i < total.size(); i++) {
            total[i] += connection.requester.counters[i] + connection.responder.counters[i];
        }
    }
    return total;
}

Shape on_every_path(const std::function<void(Path&)>& change, u64 copy_time = 0) {
    return [=](Scenario& scenario) {
        scenario.copy_time = copy_time;
        for (Path& path : scenario.paths) {
            change(path);
        }
    };
}

void make_hostile(Path& path) {
    path.loss = 0.1;
    path.duplication = 0.1;
    path.jitter = 3 * ms;
}

TEST(Property, delivers_over_uneven_paths) {
    EXPECT_GT(run_seeds([](Scenario&) {})[MRC_CNT_RX_OUT_OF_ORDER], 0U);
}

TEST(Property, delivers_through_loss) {
    const Counters total = run_seeds(on_every_path([](Path& path) { path.loss = 0.1; }));
    EXPECT_GT(total[MRC_CNT_LOSSES_INFERRED], total[MRC_CNT_TIMEOUTS]);
    EXPECT_GT(total[MRC_CNT_EARLY_TIMEOUTS], 0U);
    EXPECT_GT(total[MRC_CNT_TX_PROBES], 0U);
}

TEST(Property, places_duplicates_once) {
    const Shape shape = on_every_path([](Path& path) { path.duplication = 0.5; });
    EXPECT_GT(run_seeds(shape)[MRC_CNT_RX_DUPLICATES], 0U);
}

TEST(Property, delivers_through_loss_duplication_and_reordering) {
    const Counters total = run_seeds(on_every_path(make_hostile));
    EXPECT_GT(total[MRC_CNT_TX_RESENDS], 0U);
    EXPECT_GT(total[MRC_CNT_RX_DUPLICATES], 0U);
}

TEST(Property, delivers_while_claims_and_commits_interleave) {
    EXPECT_GT(run_seeds(on_every_path(make_hostile, 2 * ms))[MRC_CNT_RX_DUPLICATES], 0U);
}

TEST(Property, delivers_past_one_dead_path) {
    const Counters total = run_seeds([](Scenario& scenario) {
        scenario.paths.resize(4);
        scenario.paths[1].loss = 1;
    });
    EXPECT_GT(total[MRC_CNT_LOSSES_INFERRED], 0U);
}

TEST(Property, delivers_over_the_last_of_eight_paths) {
    const Counters total = run_seeds([](Scenario& scenario) {
        scenario.paths.resize(1);
        scenario.paths.resize(8, {.loss = 1});
        scenario.listed_paths = scenario.seed % 2 == 0;
    });
    EXPECT_GT(total[MRC_CNT_TIMEOUTS], 0U);
}

TEST(Property, delivers_after_blackouts) {
    const Counters total =
        run_seeds([](Scenario&) {},
                  [](Connection& connection, auto& random) {
                      if (random() % 50 == 0) {
                          const auto paths = connection.scenario.paths;
                          on_every_path([](Path& path) { path.loss = 1; })(connection.scenario);
                          connection.run_for(random() % (3 * second));
                          connection.scenario.paths = paths;
                      }
                  });
    EXPECT_GT(total[MRC_CNT_TIMEOUTS], 0U);
}

TEST(Property, delivers_through_trimming) {
    const Counters total = run_seeds(on_every_path([](Path& path) {
        path.queue = 1;
        path.trims = true;
    }));
    EXPECT_GT(total[MRC_CNT_RX_TRIM_NACKS], 0U);
}

TEST(Property, delivers_while_memory_runs_short) {
    const Counters total =
        run_seeds(on_every_path(make_hostile), [](auto& connection, auto& random) {
            const auto sometimes = [&random] { return random() % 4 == 0; };
            connection.requester.out_of_memory = sometimes;
            connection.responder.out_of_memory = sometimes;
        });
    EXPECT_GT(total[MRC_CNT_TX_NO_MEMORY], 0U);
    EXPECT_GT(total[MRC_CNT_TX_NACKS], 0U);
}

TEST(Property, delivers_while_the_pool_of_blocks_is_exhausted) {
    const Counters total = run_seeds([](Scenario& scenario) {
        on_every_path(make_hostile, scenario.seed % 2 * ms)(scenario);
        scenario.blocks = scenario.seed % 5;
        scenario.dynamic_mpr = scenario.seed % 3 == 0;
        scenario.max_immediates = 32;
        scenario.queue_depth = 128;
    });
    EXPECT_GT(total[MRC_CNT_RX_NO_BITMAP], 0U);
}

TEST(Property, keeps_order_while_few_packets_or_none_can_be_held) {
    const Counters total = run_seeds([](Scenario& scenario) {
        on_every_path(make_hostile, scenario.seed % 2 * ms)(scenario);
        scenario.ordered = true;
        scenario.held_limit = scenario.seed % 5 * size_t{2};
    });
    EXPECT_GT(total[MRC_CNT_RX_HELD], 0U);
    EXPECT_GT(total[MRC_CNT_RX_NO_BUFFER], 0U);
}

TEST(Property, delivers_immediates_with_no_memory_at_the_responder) {
    const Counters total = run_seeds(on_every_path(make_hostile), [](auto& connection, auto&) {
        connection.responder.out_of_memory = [] { return true; };
    });
    EXPECT_GT(total[MRC_CNT_RX_NO_BUFFER], 0U);
}

// Some connections complete and some are cut short. One path is far slower than the others.
void reconnect_often(Connection& connection, std::mt19937& random) {
    if (random() % 4 != 0) {
        return;
    }
    if (random() % 4 != 0) {
        connection.run_until_complete(10 * second);
    }
    const u32 last = connection.scenario.first_psn;
    connection.reconnect((random() % 2 == 0 ? last : last + random() % 16 - 8) & MRC_PSN_MASK);
    connection.post(1 + random() % 4, random_message(connection.scenario.path_mtu / 4, random));
}

TEST(Property, takes_no_packet_of_an_earlier_connection) {
    const Counters total = run_seeds(
        [](Scenario& scenario) {
            scenario.paths.resize(4);
            scenario.paths[0].delay = (10 + scenario.seed % 30 * 10) * ms;
            scenario.paths[1].loss = scenario.seed % 3 * 0.1;
        },
        reconnect_often);
    EXPECT_GT(total[MRC_CNT_RX_TIME_WAIT], 0U);
    EXPECT_GT(total[MRC_CNT_RX_GHOST_REPLIES], 0U);
}

TEST(Reconnection, waits_for_nothing_after_a_connection_that_lost_nothing) {
    Connection connection({});
    for (u32 round = 0; round < 50; round++) {
        const u64 start = connection.requester.now;
        connection.post(1 + round % 7, {.length = 1 + round * 200, .immediate = true});
        connection.run_until_complete(second);
        connection.reconnect(round % 2 * round);
        ASSERT_LT(connection.requester.now - start, 30 * ms) << "in round " << round;
    }
    EXPECT_EQ(connection.responder.counters[MRC_CNT_RX_IMMEDIATES], 197U);
    EXPECT_EQ(connection.responder.counters[MRC_CNT_RX_TIME_WAIT], 0U);
}

TEST(Reconnection, repairs_a_loss_at_once_long_after_the_last_connection) {
    Connection connection({.paths = {Path{}}});
    connection.post(1, {100});
    connection.run_until_complete(second);
    connection.reconnect(0, 3 * MRC_PACKET_LIFETIME_NS);

    connection.scenario.paths[0].loss = 1;
    connection.post(1, {100});
    connection.run_for(ms);
    connection.scenario.paths[0].loss = 0;
    connection.run_for(second);
    connection.expect_all_delivered();
    EXPECT_EQ(connection.requester.counters[MRC_CNT_TX_RESENDS], 1U);
    EXPECT_EQ(connection.responder.counters[MRC_CNT_RX_TIME_WAIT], 0U);
}

TEST(Reconnection, waits_once_after_a_resend_and_only_for_the_same_psns) {
    for (const u32 next_psn : {0, 1 << 20}) {
        Connection connection({.paths = {Path{.loss = 1}}});
        connection.post(1, {100});
        connection.run_for(ms);
        connection.scenario.paths[0].loss = 0;
        connection.run_until_complete(second);
        ASSERT_EQ(connection.requester.counters[MRC_CNT_TX_RESENDS], 1U);

        for (const bool waits : {next_psn == 0, false}) {
            const u64 start = connection.requester.now;
            connection.reconnect(next_psn);
            connection.post(1, {100});
            connection.run_until_complete(second);
            EXPECT_EQ(mrc_requester_completed(&connection.sender), 1U);
            EXPECT_NEAR(connection.requester.now - start, waits ? MRC_PACKET_LIFETIME_NS : 0,
                        10 * ms);
        }
    }
}

TEST(Property, delivers_while_the_responder_changes_range_and_penalty) {
    const Counters total = run_seeds(
        [](Scenario& scenario) {
            scenario.dynamic_mpr = true;
            scenario.paths[0].loss = 0.05;
        },
        [](Connection& connection, auto& random) {
            connection.policy.mpr_limit = random() % 3;
            connection.policy.window_penalty = random() % 8 == 0 ? random() % 128 : 0;
            connection.policy.restore_window = random() % 2 == 0;
        });
    EXPECT_GT(total[MRC_CNT_WINDOW_PENALTIES], 0U);
}

// Each fault is absent from half of the runs, so that none hides another.
void mix_faults(Scenario& scenario) {
    std::mt19937 random(~scenario.seed);
    const auto perhaps = [&](u64 most) { return random() % 2 == 0 ? 1 + random() % most : 0; };
    for (Path& path : scenario.paths) {
        path.loss = static_cast<double>(perhaps(10)) / 100;
        path.duplication = static_cast<double>(perhaps(30)) / 100;
        path.jitter = perhaps(3 * ms);
        path.queue = random() % 2 == 0 ? 1 + random() % 8 : path.queue;
        path.mark_above = random() % 2 == 0 ? path.queue / 2 : SIZE_MAX;
        path.trims = random() % 2 == 0;
    }
    scenario.copy_time = perhaps(ms);
    scenario.blocks = random() % 2 == 0 ? random() % 5 : scenario.blocks;
    scenario.dynamic_mpr = random() % 2 == 0;
    scenario.listed_paths = random() % 2 == 0;
    scenario.held_limit = random() % 2 == 0 ? random() % 16 : scenario.held_limit;
}

// One path always lives; the others may stay dead to the end.
void cut_or_repair_a_path(Connection& connection, std::mt19937& random) {
    std::vector<Path>& paths = connection.scenario.paths;
    const size_t mortal = paths.size() - 1;
    if (mortal > 0 && random() % 32 == 0) {
        Path& path = paths[random() % mortal];
        path.loss = path.loss == 1 ? 0 : 1;
    }
}

TEST(Property, delivers_through_every_fault_at_once) {
    const Counters total = run_seeds(mix_faults, cut_or_repair_a_path);
    EXPECT_GT(total[MRC_CNT_LOSSES_INFERRED], 0U);
    EXPECT_GT(total[MRC_CNT_RX_DUPLICATES], 0U);
    EXPECT_GT(total[MRC_CNT_RX_TRIM_NACKS], 0U);
}

}  // namespace
}  // namespace mrc::test
