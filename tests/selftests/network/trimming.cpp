// SPDX-License-Identifier: BSD-2-Clause
//
// Eight senders into one link, through a switch that trims, that only marks, or that only drops.

#include <sched.h>

#include <iostream>
#include <numeric>

#include "support/change.h"
#include "support/fixture.h"
#include "support/trace.h"

namespace selftest {
namespace {

// Emulated and under KASAN, a guest cannot fill the fabric's link, and so gets a slower one.
const bool kCrawls = scaled(1s) > 4s;
const size_t kBytesEach = kCrawls ? 256 * kKiB : kMiB;
constexpr size_t kMessage = 64 * kKiB;
constexpr const char* kSenders[] = {"mrc_a",  "mrc_a1", "mrc_a2", "mrc_a3",
                                    "mrc_a4", "mrc_a5", "mrc_a6", "mrc_a7"};

// About a second: longer than a guest stalls, so that only a loss left to the timer can fire it.
// The slower link has round trips that much longer.
const PathOptions kBeyondStalls{.timeout = static_cast<uint8_t>(kCrawls ? 22 : 18)};

// Packets that wait on a stalled virtual CPU are overtaken by the other's, even on a single path,
// and are then resent without having been trimmed. The driver and the switches run where we do,
// but for the driver's workers and for timers, which would move to the other CPU.
class OnOneCpu {
public:
    OnOneCpu() {
        cpu_set_t one{};
        CPU_SET(0, &one);
        EXPECT_EQ(sched_getaffinity(0, sizeof(before_), &before_), 0);
        EXPECT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    }
    OnOneCpu(const OnOneCpu&) = delete;
    OnOneCpu& operator=(const OnOneCpu&) = delete;
    ~OnOneCpu() { sched_setaffinity(0, sizeof(before_), &before_); }

private:
    static Change set(const std::string& file, const std::string& value) {
        return {"echo " + value + " >" + file, "echo >" + file + " " + run("cat " + file)};
    }

    const Change workers_ = set("/sys/devices/virtual/workqueue/cpumask", "1");
    const Change timers_ = set("/proc/sys/kernel/timer_migration", "0");
    cpu_set_t before_{};
};

class Incast : public testing::Test {
protected:
    // Each case builds another fabric, so the switch's counts are its own.
    void transfer(const std::string& options, const PathOptions& path = {}) {
        fabric::remove();
        fabric::use("incast " + options);
        if (kCrawls) {
            fabric::shape("impair all --rate 2mbit --direction forward");
        }
        for (const char* sender : kSenders) {
            connections_.emplace_back(Plan{.a = {sender}, .bytes = kBytesEach, .path = path});
        }
        for (size_t offset = 0; offset < kBytesEach; offset += kMessage) {
            for (Connection& connection : connections_) {
                connection.post({.offset = offset, .length = kMessage});
            }
        }
        for (Connection& connection : connections_) {
            connection.complete();
        }
        for (const Connection& connection : connections_) {
            EXPECT_TRUE(connection.intact());
        }
        EXPECT_EQ(at_receiver("rx_data_bytes"), std::size(kSenders) * kBytesEach);

        at_switch = fabric::forward_load().at(0);
        report();
    }

    uint64_t at_receiver(const std::string& counter) const {
        return connections_.front().b.counters[counter];
    }

    uint64_t at_senders(const std::string& counter) const {
        return std::accumulate(
            connections_.begin(), connections_.end(), uint64_t{0},
            [&](uint64_t sum, const Connection& each) { return sum + each.a.counters[counter]; });
    }

    fabric::PathLoad at_switch{};

private:
    void report() const {
        std::cout << "# switch: dropped=" << at_switch.dropped << " marked=" << at_switch.marked
                  << " trimmed=" << at_switch.trimmed << "; senders:";
        for (const char* counter : {"tx_data_packets", "tx_resends", "tx_probes", "losses_nacked",
                                    "losses_inferred", "early_timeouts", "timeouts"}) {
            std::cout << " " << counter << "=" << at_senders(counter);
        }
        std::cout << std::endl;
    }

    std::deque<Connection> connections_;
};

struct Trimming {
    const char* name;
    const char* options;
};
using TrimmingIncast = With<Incast, Trimming>;

TEST_P(TrimmingIncast, each_trimmed_write_is_resent_on_its_nack_and_no_timer_fires) {
    const OnOneCpu unmixed;
    transfer(GetParam().options, kBeyondStalls);
    // Only the switch's own multicast listener reports: a dropped write would be one more resend.
    EXPECT_LE(at_switch.dropped, 4U);
    EXPECT_EQ(at_receiver("rx_trimmed"), at_switch.trimmed);

    const uint64_t nacks = at_receiver("tx_nacks");
    EXPECT_GT(nacks, 0U);
    // A probe that meets the full queue is trimmed too, and gets no NACK.
    EXPECT_LE(nacks, at_switch.trimmed);
    EXPECT_GE(nacks + at_senders("tx_probes"), at_switch.trimmed);
    EXPECT_EQ(at_senders("rx_trim_nacks"), nacks);
    EXPECT_EQ(at_senders("losses_nacked"), nacks);
    EXPECT_EQ(at_senders("tx_resends"), nacks);

    EXPECT_EQ(at_senders("timeouts"), 0U);
    EXPECT_EQ(at_senders("early_timeouts"), 0U);
    EXPECT_EQ(at_receiver("rx_duplicates"), 0U);
}

INSTANTIATE_TEST_SUITE_P(, TrimmingIncast,
                         testing::Values(Trimming{"last_hop", "--congestion trim"},
                                         Trimming{"plain", "--congestion trim --trimmed-as plain"}),
                         ByName{});

TEST_F(Incast, with_ecn_alone_marks_are_reflected) {
    // A sender counts no marks, but its tracepoint reports each that a SACK brings back.
    const Trace trace("mrc_ev_state");
    transfer("--congestion mark");
    EXPECT_EQ(at_switch.trimmed + at_receiver("rx_trimmed") + at_receiver("tx_nacks"), 0U);

    // RED marks before it finds the queue full.
    const uint64_t marks = at_receiver("rx_ecn_marked");
    EXPECT_GT(marks, 0U);
    EXPECT_LE(marks, at_switch.marked);
    EXPECT_GE(marks + at_switch.dropped, at_switch.marked);
    EXPECT_EQ(trace.events("mrc_ev_state").size(), marks);
    EXPECT_GT(at_senders("window_decreases"), 0U);
}

TEST_F(Incast, with_neither_drops_are_repaired) {
    transfer("--congestion drop");
    EXPECT_EQ(at_receiver("rx_ecn_marked") + at_receiver("rx_trimmed"), 0U);
    EXPECT_GE(at_senders("tx_resends") + at_senders("tx_probes"), at_switch.dropped);
}

}  // namespace
}  // namespace selftest
