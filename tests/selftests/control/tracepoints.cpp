// SPDX-License-Identifier: BSD-2-Clause

#include <set>
#include <utility>

#include "control/fixture.h"
#include "support/trace.h"

namespace selftest {
namespace {

using Tracepoints = WithSettings;
using Events = std::vector<Trace::Event>;

constexpr uint64_t kWriteFirst = 0xc6, kWriteLast = 0xc8, kLastWriteOpcode = 0xcb;
constexpr uint64_t kEct0 = 2, kCongestionExperienced = 3, kTrimmedDscp = 49;

Events writes_among(Events events) {
    std::erase_if(events, [](const auto& event) { return event["opcode"] > kLastWriteOpcode; });
    return events;
}

// So that both ends' view of the packets compares equal.
std::multiset<std::map<std::string, std::string>> without_device(const Events& events) {
    std::multiset<std::map<std::string, std::string>> packets;
    for (Trace::Event event : events) {
        event.fields.erase("dev");
        packets.insert(event.fields);
    }
    return packets;
}

TEST_F(Tracepoints, send_and_receive_show_each_packet_at_both_ends) {
    configure("mrc_a", "dscp-no-trim 10");
    configure("mrc_b", "dscp-control 20");
    const Trace trace;
    Connection connection({.path = {.mtu = IBV_MTU_1024, .first_psn = 1000}});
    connection.write({.length = 16 * kKiB});
    EXPECT_TRUE(connection.intact());

    const Events sent = writes_among(trace.events("mrc_send", "mrc_a"));
    std::set<uint64_t> psns;
    std::set<uint64_t> evs;
    for (const Trace::Event& write : sent) {
        psns.insert(write["psn"]);
        evs.insert(write["ev"]);
        EXPECT_EQ(write["opcode"] == kWriteFirst, write["psn"] == 1000);
        EXPECT_EQ(write["opcode"] == kWriteLast, write["psn"] == 1015);
        EXPECT_EQ(write["dest_qpn"], connection.b.qp()->qp_num);
        EXPECT_EQ(write["length"], kKiB);
        EXPECT_EQ(write["dscp"], 10U);
        EXPECT_EQ(write["ecn"], kEct0);
    }
    EXPECT_EQ(psns.size(), 16U);
    EXPECT_GT(evs.size(), 1U);
    await("every packet to show at its other end", [&] {
        return without_device(trace.events("mrc_send")) ==
               without_device(trace.events("mrc_receive"));
    });

    const Events replies = trace.events("mrc_receive", "mrc_a");
    EXPECT_FALSE(replies.empty());
    for (const Trace::Event& reply : replies) {
        EXPECT_EQ(reply["dest_qpn"], connection.a.qp()->qp_num);
        EXPECT_EQ(reply["dscp"], 20U);
    }
}

TEST_F(Tracepoints, resend_shows_each_resent_write) {
    configure("mrc_a", "dscp-resend 12");
    configure("mrc_b", "chaos-nack 20%");
    const Trace trace;
    Connection connection;
    connection.write({.length = 256 * kKiB});
    EXPECT_TRUE(connection.intact());

    const Events resends = trace.events("mrc_resend", "mrc_a");
    EXPECT_FALSE(resends.empty());
    EXPECT_EQ(resends.size(), connection.a.counters["tx_resends"]);
    Events flagged = writes_among(trace.events("mrc_send", "mrc_a"));
    std::erase_if(flagged, [](const auto& write) { return !write["rtx"] && write["dscp"] != 12; });
    EXPECT_EQ(without_device(resends), without_device(flagged));
    for (const Trace::Event& resend : resends) {
        EXPECT_EQ(resend["dscp"], 12U);
    }
}

TEST_F(Tracepoints, window_follows_the_responders_penalty) {
    const Trace trace("mrc_window");
    Connection connection;
    connection.stream(16, 64 * kKiB);
    const Events before = trace.events("mrc_window", "mrc_a");
    ASSERT_FALSE(before.empty());

    configure("mrc_b", "window-penalty 127");
    connection.stream(16, 64 * kKiB);
    EXPECT_TRUE(connection.intact());
    const Events changes = trace.events("mrc_window", "mrc_a");
    EXPECT_LT(changes.back()["window"], before.back()["window"]);
    EXPECT_GT(changes.back()["srtt_ns"], 0U);
    uint64_t previous = 0;
    for (const Trace::Event& change : changes) {
        EXPECT_EQ(change["qpn"], connection.a.qp()->qp_num);
        EXPECT_GT(change["window"], 0U);
        EXPECT_NE(change["window"], std::exchange(previous, change["window"]));
    }
}

TEST(TracepointsUnderCongestion, ev_state_names_the_evs_that_were_marked_or_trimmed) {
    fabric::use("spray4 --congestion trim");
    fabric::shape("impair all --rate 2mbit --queue 3 --direction forward");
    const Trace trace;
    Connection connection({.bytes = 512 * kKiB});
    connection.write({.length = 512 * kKiB});
    EXPECT_TRUE(connection.intact());

    std::set<uint64_t> marked;
    std::set<uint64_t> trimmed;
    for (const Trace::Event& request : trace.events("mrc_receive", "mrc_b")) {
        if (request["dscp"] == kTrimmedDscp) {
            trimmed.insert(request["ev"]);
        } else if (request["ecn"] == kCongestionExperienced) {
            marked.insert(request["ev"]);
        }
    }
    EXPECT_FALSE(marked.empty());
    EXPECT_FALSE(trimmed.empty());

    std::set<uint64_t> reported;
    for (const Trace::Event& report : trace.events("mrc_ev_state", "mrc_a")) {
        reported.insert(report["ev"]);
        EXPECT_EQ(report["qpn"], connection.a.qp()->qp_num);
        EXPECT_EQ(report.fields.at("state"), "SKIP");
    }
    marked.merge(trimmed);
    EXPECT_EQ(reported, marked);
}

}  // namespace
}  // namespace selftest
