// SPDX-License-Identifier: BSD-2-Clause
//
// Threads, packets and timers that meet at one QP.

#include <array>
#include <future>
#include <random>

#include "support/fixture.h"
#include "support/seeds.h"

namespace selftest {
namespace {

using Races = OnDirectLink;

TEST_F(Races, round_trips_one_at_a_time_never_stall) {
    constexpr size_t kRoundTrips = 5000;
    for_each_seed(1, [&](Dice& dice) {
        // A lost wake-up has no timer to hide behind, as nothing is in flight.
        Connection connection;
        for (size_t round = 0; round < kRoundTrips; round++) {
            connection.write({.offset = round, .length = 1 + dice.below(64)});
        }
        EXPECT_TRUE(connection.intact());
        EXPECT_EQ(connection.b.counters["rx_data_packets"], kRoundTrips);
    });
}

TEST_F(Races, threads_post_poll_query_and_modify_one_qp) {
    constexpr size_t kThreads = 3;
    constexpr size_t kWritesEach = 1000;
    constexpr size_t kLength = 64;
    Connection connection;
    const Side& a = connection.a;
    std::vector<std::atomic<int>> times_completed(kThreads * kWritesEach);
    std::atomic<size_t> completed = 0;
    std::atomic<size_t> posted = 0;

    const auto take_completions = [&] {
        while (const auto completion = poll_completion(a.endpoint.send_cq.get())) {
            EXPECT_EQ(completion->status, IBV_WC_SUCCESS);
            times_completed.at(completion->wr_id)++;
            completed++;
        }
    };
    const auto work = [&](size_t thread) {
        for (size_t id = thread; id < times_completed.size(); id += kThreads) {
            await("room in the ring", [&] {
                take_completions();
                const size_t done = completed;
                return posted - done < 64;
            });
            posted++;
            a.endpoint.post_write(id, a.buffer.sge(id * kLength, kLength),
                                  connection.b.buffer.remote(id * kLength));
            if (id % 10 == 0) {
                a.endpoint.modify({{.qp_state = IBV_QPS_RTS, .min_rnr_timer = 1},
                                   IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER});
                EXPECT_EQ(a.state(), IBV_QPS_RTS);
            }
        }
    };
    std::array<std::future<void>, kThreads> workers;
    for (size_t thread = 0; thread < kThreads; thread++) {
        workers[thread] = std::async(std::launch::async, work, thread);
    }
    for (std::future<void>& worker : workers) {
        worker.get();
    }
    await("the last completions", [&] {
        take_completions();
        return completed >= times_completed.size();
    });

    EXPECT_EQ(std::count(times_completed.begin(), times_completed.end(), 1),
              std::ssize(times_completed));
    connection.expect(0, 0, times_completed.size() * kLength);
    EXPECT_TRUE(connection.intact());
}

TEST_F(Races, post_that_races_with_the_error_state_still_completes) {
    Connection connection({.connected = false});
    for (int round = 0; round < 30; round++) {
        connection.connect({.first_psn = 1000U * round});
        const auto failing = std::async(
            std::launch::async, [&] { connection.a.endpoint.modify(to_state(IBV_QPS_ERR)); });
        for (int message = 0; message < 100; message++) {
            connection.post({});
        }
        failing.wait();
        connection.post({});
        ASSERT_EQ(connection.await_first_failure(), IBV_WC_WR_FLUSH_ERR);
        ASSERT_TRUE(connection.intact());
        connection.reset();
    }
}

TEST_F(Races, destroy_while_the_peer_sends_at_full_rate) {
    Connection connection({.path = kImpatient});
    Traffic traffic(connection);
    ASSERT_EQ(ibv_destroy_qp(connection.b.endpoint.qp.release()), 0);
    const std::span<uint8_t> bytes = connection.b.buffer.bytes;
    std::fill(bytes.begin(), bytes.end(), Buffer::kBlank);

    EXPECT_EQ(traffic.await_failure().status, IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(std::count(bytes.begin(), bytes.end(), Buffer::kBlank), std::ssize(bytes));
    EXPECT_GE(connection.b.counters["rx_unknown_qp"], 1U);
}

TEST_F(Races, reset_and_destroy_meet_timers_and_late_packets) {
    fabric::shape("impair all --loss 20 --delay 1ms");
    Connection survivor;
    std::mt19937 random(1);
    for (int round = 0; round < 30; round++) {
        Connection connection({.bytes = 64 * kKiB, .connected = false});
        for (uint32_t life = 0; life < 3; life++) {
            connection.reset();
            connection.connect({.timeout = 1, .first_psn = life << 20});
            connection.post({.length = 64 * kKiB});
            std::this_thread::sleep_for(random() % 5000 * 1us);
        }
        ASSERT_TRUE(connection.b.buffer.guards_are_blank());
    }
    survivor.stream(4, 64 * kKiB);
    EXPECT_TRUE(survivor.intact());
    EXPECT_GE(survivor.a.counters["tx_resends"], 1U);
}

}  // namespace
}  // namespace selftest
