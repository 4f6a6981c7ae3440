// SPDX-License-Identifier: BSD-2-Clause
//
// Programs learn of a write by polling its last bytes, and then trust the bytes before them.

#include <sched.h>

#include <algorithm>
#include <cstring>
#include <future>

#include "support/fixture.h"

namespace selftest {
namespace {

constexpr size_t kRounds = 1000;

void pin_to_cpu(int cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    check(sched_setaffinity(0, sizeof(set), &set) ? errno : 0, "cannot pin the thread");
}

uint8_t value_of(size_t round) {
    return 1 + round % 255;
}

// Spins on the last byte in each round, and counts the rounds in which it came too early.
struct Reader {
    void run(const std::stop_token& stop) {
        pin_to_cpu(1);
        const volatile uint8_t* const data = bytes.data();
        const size_t last = bytes.size() - 1;
        for (size_t round = 0; round < kRounds; round++) {
            const uint8_t value = value_of(round);
            while (data[last] != value) {
                if (stop.stop_requested()) {
                    return;
                }
            }
            std::atomic_thread_fence(std::memory_order_acquire);
            // Both ends first: one of them is where a copy in either direction finishes.
            const bool ends_arrived = data[0] == value && data[last - 8] == value;
            if (!ends_arrived ||
                std::count(bytes.begin(), bytes.end(), value) != std::ssize(bytes)) {
                early_flags++;
            }
            rounds_seen++;
        }
    }

    std::span<uint8_t> bytes;
    std::atomic<size_t> rounds_seen = 0;
    std::atomic<size_t> early_flags = 0;
};

// A veth pair delivers on the sending CPU, so pinning the sender keeps placement off the reader's.
void write_rounds(Connection& connection, const Reader& reader) {
    pin_to_cpu(0);
    for (size_t round = 0; round < kRounds; round++) {
        std::memset(connection.a.buffer.bytes.data(), value_of(round), reader.bytes.size());
        connection.write({.length = reader.bytes.size()});
        await("the reader", [&] { return reader.rounds_seen > round; });
    }
}

using PolledFlag = With<OnDirectLink, size_t>;

TEST_P(PolledFlag, is_never_seen_before_the_data) {
    if (std::thread::hardware_concurrency() < 2) {
        GTEST_SKIP() << "needs two CPUs";
    }
    Connection connection;
    Reader reader{.bytes = connection.b.buffer.bytes.first(GetParam())};
    {
        const std::jthread reading([&](const std::stop_token& stop) { reader.run(stop); });
        std::async(std::launch::async, [&] { write_rounds(connection, reader); }).get();
    }
    EXPECT_EQ(reader.early_flags, 0U);
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_data_packets"], kRounds);
}

INSTANTIATE_TEST_SUITE_P(, PolledFlag, testing::Values(48, 512, 4096),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace selftest
