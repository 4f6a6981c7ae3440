// SPDX-License-Identifier: BSD-2-Clause
//
// What a process with many busy QPs leaves to another.

#include <atomic>
#include <thread>

#include "scale/crowd.h"
#include "support/fixture.h"
#include "support/process.h"

namespace selftest {
namespace {

using Fairness = OnDirectLink;

// A process that keeps many QPs from mrc_a to mrc_b backlogged, until it is finished.
class BusyProcess {
public:
    static constexpr size_t kSenders = 32;

    BusyProcess() : child_(keep_busy) { child_.line.await_signal(); }

    [[nodiscard]] bool finish() {
        child_.line.signal();
        return child_.succeeded();
    }

private:
    static void keep_busy(const Line& parent) {
        const Port a("mrc_a");
        const Port b("mrc_b");
        const Counters counters(a);
        mrc::scale::Crowd crowd(
            a, b, {.capacity = 2 * kSenders, .message_bytes = 256 * kKiB, .depth = 2});
        crowd.grow(2 * kSenders);

        std::atomic<bool> enough = false;
        const std::jthread listener([&] {
            counters.await_rise("worker_starts", kSenders);
            parent.signal();
            parent.await_signal();
            enough = true;
        });
        crowd.keep_busy([&](const auto&) { return enough.load(); });
        crowd.check_bytes();
    }

    Child child_;
};

// It writes from mrc_b, so that the counters there are its own.
TEST_F(Fairness, program_that_awaits_each_write_never_queues_behind_another) {
    constexpr size_t kWrites = 300;
    BusyProcess busy;
    Connection connection({.a = {"mrc_b"}, .b = {"mrc_a"}});
    for (size_t write = 0; write < kWrites; write++) {
        connection.write({.offset = 64 * write, .length = 64});
    }

    EXPECT_EQ(connection.a.counters["worker_starts"], 0U);
    EXPECT_EQ(connection.a.counters["tx_data_packets"], kWrites);
    EXPECT_TRUE(connection.intact());
    EXPECT_TRUE(busy.finish());
}

// With the others at it, a worker comes round to its ticket only now and then.
TEST_F(Fairness, program_that_turns_from_streaming_to_waiting_sends_for_itself_again) {
    constexpr size_t kWrites = 300;
    BusyProcess busy;
    Connection connection({.a = {"mrc_b"}, .b = {"mrc_a"}, .bytes = kMiB});
    connection.write({.length = kMiB});
    ASSERT_GE(connection.a.counters["worker_starts"], 1U);

    connection.a.counters.restart();
    for (size_t write = 0; write < kWrites; write++) {
        connection.write({.offset = 64 * write, .length = 64});
    }
    EXPECT_GE(connection.a.counters["doorbells"], kWrites / 2);
    EXPECT_EQ(connection.a.counters["worker_starts"], 0U);
    EXPECT_TRUE(connection.intact());
    EXPECT_TRUE(busy.finish());
}

// Equal turns for each QP would leave it one part in 33, and for each process one in two.
TEST_F(Fairness, process_gains_no_turns_by_having_many_qps) {
    constexpr size_t kWrites = 8;
    BusyProcess busy;
    Connection connection({.bytes = kMiB});
    connection.b.counters.restart();
    connection.stream(kWrites, kMiB);

    EXPECT_LT(connection.b.counters["rx_data_bytes"], 8 * kWrites * kMiB);
    EXPECT_TRUE(connection.intact());
    EXPECT_TRUE(busy.finish());
}

TEST_F(Fairness, one_write_on_each_of_many_qps_is_shared_with_the_workers) {
    constexpr size_t kSenders = 128;
    const Port a("mrc_a");
    const Port b("mrc_b");
    mrc::scale::Crowd crowd(a, b, {.capacity = 2 * kSenders, .message_bytes = 4 * kKiB});
    crowd.grow(2 * kSenders);

    const Counters counters(a);
    await("a worker to start", [&] {
        for (size_t sender = 0; sender < kSenders; sender++) {
            crowd.post(2 * sender);
        }
        crowd.drain();
        return counters["worker_starts"] > 0;
    });
    EXPECT_NO_THROW(crowd.check_bytes());
}

TEST_F(Fairness, program_that_awaits_writes_on_two_qps_sends_for_itself) {
    Connection first;
    Connection second;
    for (size_t write = 0; write < 100; write++) {
        first.write({.offset = 64 * write, .length = 64});
        second.write({.offset = 64 * write, .length = 64});
    }
    EXPECT_EQ(first.a.counters["worker_starts"], 0U);
    EXPECT_TRUE(first.intact());
    EXPECT_TRUE(second.intact());
}

}  // namespace
}  // namespace selftest
