// SPDX-License-Identifier: BSD-2-Clause
//
// Cached routes follow the host's next hops and its rules.

#include "network/subnet.h"

namespace selftest {
namespace {

// The peer is also three gateways, so the firewall can tell which of them a packet was sent to.
class Routes : public OnSubnet {
protected:
    void SetUp() override {
        OnSubnet::SetUp();
        std::string lines = addresses("h1", 1);
        for (const char* gateway :
             {"fd00:1::11", "fd00:1::12", "fd00:1::13", "192.0.2.11", "192.0.2.12", "192.0.2.13"}) {
            lines += revive(gateway);
        }
        ip("here", lines);
        add_device("here", "mrc_h", "h1");
    }

    static std::string revive(const std::string& gateway) {
        return "neighbour replace " + gateway + " dev h1 lladdr 02:00:00:00:00:09 nud permanent\n";
    }
};

TEST_F(Routes, a_repaired_next_hop_is_used_again) {
    ip("here", "route add fd00:1::9 nexthop via fd00:1::11 dev h1 nexthop via fd00:1::12 dev h1");
    firewall("postrouting priority 0",
             "udp dport 4971 rt ip6 nexthop fd00:1::11 counter name first; "
             "udp dport 4971 rt ip6 nexthop fd00:1::12 counter name second");
    // Each reply draws another EV, so these fill the whole cache.
    Connection connection({.a = {"mrc_t", "fd00:1::9"}, .b = {"mrc_h", "fd00:1::1"}});
    const auto draw_replies = [&] {
        for (int round = 0; round < 400; round++) {
            connection.write({.length = 8});
        }
    };
    ip("here", "neighbour replace fd00:1::12 dev h1 nud failed");
    draw_replies();
    ASSERT_EQ(counted("second"), 0U);

    ip("here", revive("fd00:1::12"));
    await("the second hop to get its share", [&] {
        const uint64_t before = counted("second");
        draw_replies();
        return counted("second") - before >= 100;
    });
    EXPECT_TRUE(connection.intact());
}

TEST_F(Routes, a_next_hop_that_does_not_answer_stops_no_connection) {
    ip("here",
       "route add fd00:1::9 nexthop via fd00:1::11 dev h1 nexthop via fd00:1::99 dev h1 "
       "weight 4");
    for (int round = 0; round < 4; round++) {
        expect_transfer({.a = {"mrc_h", "fd00:1::1"}, .b = {"mrc_t", "fd00:1::9"}, .bytes = kKiB});
    }
}

TEST_F(Routes, each_class_follows_the_rule_for_its_dscp) {
    on("here", "mrcctl device set mrc_h dscp-no-trim 2 dscp-control 4 dscp-resend 6");
    std::string rules;
    for (const auto& [number, counter] : {std::pair{1, "first"}, {2, "second"}, {3, "third"}}) {
        const std::string table = "1" + std::to_string(number);
        const std::string dscp = std::to_string(2 * number);
        const std::string tos = std::array{"0x08", "0x10", "0x18"}[number - 1];
        ip("here", "route add fd00:1::9 via fd00:1::" + table + " table " + table +
                       "\nroute add 192.0.2.9 via 192.0.2." + table + " table " + table +
                       "\nrule add to 192.0.2.9 tos " + tos + " table " + table);
        run("ip -n here -6 rule add to fd00:1::9 tos " + tos + " table " + table);
        rules += "ip6 dscp " + dscp + " rt ip6 nexthop fd00:1::" + table + " counter name " +
                 counter + " accept; ip dscp " + dscp + " rt ip nexthop 192.0.2." + table +
                 " counter name " + counter + " accept; ";
    }
    firewall("postrouting priority 0", rules + "udp dport 4971 counter name stray");
    on("there", "mrcctl device set mrc_t chaos-drop 100000");

    for (const Family& family : kFamilies) {
        const Place here{"mrc_h", family.first};
        const Place there{"mrc_t", family.peer};
        Connection out({.a = here, .b = there});
        Connection in({.a = there, .b = here});
        out.write({.length = 128 * kKiB});
        in.write({.length = 32 * kKiB});
        EXPECT_TRUE(out.intact());
        EXPECT_TRUE(in.intact());
    }
    for (const char* counter : {"first", "second", "third"}) {
        EXPECT_GT(counted(counter), 0U) << counter;
    }
    EXPECT_EQ(counted("stray"), 0U);
}

}  // namespace
}  // namespace selftest
