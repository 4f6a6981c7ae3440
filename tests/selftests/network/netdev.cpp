// SPDX-License-Identifier: BSD-2-Clause
//
// A device's traffic keeps to its netdev and to its VRF.

#include "network/subnet.h"

namespace selftest {
namespace {

class OwnNetdev : public OnSubnet {
protected:
    // The host's routes prefer h1, as its addresses come first.
    void expect_traffic_only_by(const std::string& netdev, const std::string& device_netdev) {
        ip("here", addresses("h1", 1) + "address add fd00:1::2/64 dev " + netdev +
                       " nodad metric 500\naddress add 192.0.2.2/24 dev " + netdev);
        add_device("here", "mrc_h", device_netdev);
        firewall("output priority 0",
                 "udp dport 4971 oifname != " + netdev + " counter name stray");
        for (const Family& family : kFamilies) {
            expect_all_traffic({"mrc_h", family.second}, {"mrc_t", family.peer});
        }
        EXPECT_EQ(counted("stray"), 0U);
    }
};

TEST_F(OwnNetdev, of_two_in_one_subnet) {
    expect_traffic_only_by("h2", "h2");
}

TEST_F(OwnNetdev, a_macvlan_beside_its_parent) {
    ip("here", "link add upper link h1 up type macvlan");
    expect_traffic_only_by("upper", "h1");
}

TEST_F(OwnNetdev, a_bridge) {
    ip("here", "link add upper up type bridge\nlink set h2 master upper");
    expect_traffic_only_by("upper", "upper");
}

TEST_F(OwnNetdev, a_bond) {
    ip("here", "link add upper up type bond\nlink set h2 down\nlink set h2 master upper");
    expect_traffic_only_by("upper", "upper");
}

TEST_F(OwnNetdev, a_vlan) {
    ip("here", "link add upper link h2 up type vlan id 5");
    ip("there", "link set t2 nomaster\nlink add tagged link t2 up master lan type vlan id 5");
    expect_traffic_only_by("upper", "h2");
}

TEST_F(OwnNetdev, without_a_route_nothing_takes_another) {
    ip("here", addresses("h2", 2) + addresses("h1", 1));
    add_device("here", "mrc_h", "h2");
    for (const Family& family : kFamilies) {
        Connection connection({.a = {"mrc_h", family.second}, .b = {"mrc_t", family.peer}});
        const std::string route = &family == kFamilies ? " fd00:1::/64" : " 192.0.2.0/24";
        ip("here", "route delete" + route + " dev h2");
        connection.post({.length = kKiB});
        connection.a.counters.await_rise("tx_no_route");
        EXPECT_EQ(connection.b.counters["rx_data_packets"], 0U);
        EXPECT_NE(try_connect({"mrc_h", family.second}, family.peer), 0);

        ip("here", "route append" + route + " dev h2");
        connection.complete();
        EXPECT_TRUE(connection.intact());
    }
}

TEST_F(OwnNetdev, replies_may_come_by_one_that_has_no_device) {
    // The peer's neighbour advertisements would take the detour too.
    ip("here", addresses("h1", 1) + addresses("h2", 2) +
                   "neighbour add fd00:1::9 lladdr 02:00:00:00:00:09 dev h2");
    ip("there",
       "neighbour add fd00:1::2 lladdr 02:00:00:00:00:01 dev lan\n"
       "neighbour add 192.0.2.2 lladdr 02:00:00:00:00:01 dev lan");
    add_device("here", "mrc_h", "h2");
    firewall("input priority 0", "udp dport 4971 iifname != h1 counter name stray");
    for (const Family& family : kFamilies) {
        expect_all_traffic({"mrc_h", family.second}, {"mrc_t", family.peer});
    }
    EXPECT_EQ(counted("stray"), 0U);
}

TEST_F(OwnNetdev, two_devices_on_one_host_meet_by_loopback) {
    ip("here", addresses("h1", 1) + addresses("h2", 2));
    add_device("here", "mrc_h1", "h1");
    add_device("here", "mrc_h2", "h2");
    for (const Family& family : kFamilies) {
        expect_transfer({.a = {"mrc_h2", family.second}, .b = {"mrc_h1", family.first}});
        expect_transfer({.a = {"mrc_h1", family.first}, .b = {"mrc_h1", family.first}});
        expect_transfer({.a = {"mrc_h2", family.second}, .b = {"mrc_h2", family.second}});
    }
}

// The tunnel's packets look like SRv6, and would fail the reverse-path rule if we unwrapped them.
TEST_F(OwnNetdev, a_dummy_is_reached_through_a_tunnel) {
    const auto lay = [&](const std::string& host, const std::string& own, const std::string& far) {
        ip(host,
           "link add d0 up mtu 1400 type dummy\n"
           "address add fd00:2::" +
               own +
               "/64 dev d0 nodad\n"
               "address add 198.51.100." +
               own +
               "/24 dev d0\n"
               "link add pipe up type ip6tnl mode any local fd00:1::" +
               own + " remote fd00:1::" + far +
               " encaplimit none\n"
               "route add fd00:2::" +
               far +
               " dev pipe\n"
               "route add 198.51.100." +
               far + " dev pipe");
        add_device(host, "mrc_d" + own, "d0");
    };
    ip("here", addresses("h1", 1));
    lay("here", "1", "9");
    lay("there", "9", "1");
    firewall("prerouting priority raw",
             "udp dport 4971 fib saddr . iif oif missing counter name stray drop; "
             "udp dport 4971 iifname pipe counter name first");
    expect_all_traffic({"mrc_d1", "fd00:2::1"}, {"mrc_d9", "fd00:2::9"});
    expect_all_traffic({"mrc_d1", "198.51.100.1"}, {"mrc_d9", "198.51.100.9"});
    EXPECT_GE(counted("first"), 32U);
    EXPECT_EQ(counted("stray"), 0U);
}

class Vrf : public OnSubnet {
protected:
    void SetUp() override {
        OnSubnet::SetUp();
        ip("here", "link add red up type vrf table 10\nlink set h2 master red");
    }
};

TEST_F(Vrf, traffic_ignores_the_main_table) {
    ip("here", addresses("h2", 2) +
                   "address add fd00:3::1/64 dev h1 nodad\naddress add 203.0.113.1/24 dev h1\n"
                   "route add default dev h1\nroute add ::/0 dev h1\n"
                   "address add fe80::2/64 dev h2 nodad");
    ip("there", "address add fe80::9/64 dev lan nodad");
    fabric::await_gid("mrc_t", "fe80::9");
    add_device("here", "mrc_h", "h2");
    firewall("output priority 0", "udp dport 4971 oifname h1 counter name stray");
    for (const Family& family : kFamilies) {
        expect_all_traffic({"mrc_h", family.second}, {"mrc_t", family.peer});
        expect_transfer({.a = {"mrc_h", family.second}, .b = {"mrc_h", family.second}});
    }
    expect_all_traffic({"mrc_h", "fe80::2"}, {"mrc_t", "fe80::9"});
    EXPECT_TRUE(
        probe("there", {"mrc_t", "fd00:1::9"}, "fd00:1::2", mrc::control::FormatMode::srv6));
    EXPECT_NE(try_connect({"mrc_h", "fd00:1::2"}, "2001:db8::1"), 0);
    EXPECT_NE(try_connect({"mrc_h", "192.0.2.2"}, "198.51.100.1"), 0);
    EXPECT_EQ(counted("stray"), 0U);
}

TEST_F(Vrf, a_dummy_and_the_vrf_itself_may_hold_the_address) {
    ip("here",
       addresses("h2", 2) +
           "link add d0 up master red type dummy\naddress add 198.51.100.1/32 dev d0\n"
           "address add fd00:2::1/128 dev d0 nodad\naddress add fd00:2::2/128 dev red nodad");
    ip("there", "route add fd00:2::/64 via fd00:1::2\nroute add 198.51.100.1 via 192.0.2.2");
    add_device("here", "mrc_d", "d0");
    expect_all_traffic({"mrc_d", "fd00:2::1"}, {"mrc_t", "fd00:1::9"});
    expect_all_traffic({"mrc_d", "198.51.100.1"}, {"mrc_t", "192.0.2.9"});
    run("rdma link delete mrc_d");
    add_device("here", "mrc_h", "h2");
    expect_all_traffic({"mrc_h", "fd00:2::2"}, {"mrc_t", "fd00:1::9"});
}

TEST_F(Vrf, a_device_with_planes_works_in_one) {
    ip("here", "link set h1 master red\n" + addresses("h1", 1) + addresses("h2", 1));
    add_device("here", "mrc_h", "h1 h2");
    firewall("output priority 0",
             "udp dport 4971 oifname h1 counter name first; "
             "udp dport 4971 oifname h2 counter name second");
    for (const Family& family : kFamilies) {
        expect_all_traffic({"mrc_h", family.first}, {"mrc_t", family.peer});
        expect_transfer({.a = {"mrc_h", family.first}, .b = {"mrc_h", family.first}});
    }
    EXPECT_GE(counted("first"), 4U);
    EXPECT_GE(counted("second"), 4U);
}

// One device serves both VRFs, by a macvlan in each, so only the VRF tells its two GIDs apart.
TEST_F(Vrf, equal_addresses_in_two_do_not_cross) {
    ip("here",
       "link add blue up type vrf table 11\nlink set h2 nomaster\n"
       "link add in-red link h1 up address 02:00:00:00:01:01 master red type macvlan\n"
       "link add in-blue link h1 up address 02:00:00:00:01:02 master blue type macvlan\n" +
           addresses("in-red", 1));
    add_device("here", "mrc_h", "h1");
    const auto send_to = [](const Family& family, const std::string& mac) {
        ip("there", std::string("neighbour replace ") + family.first + " dev lan lladdr " + mac);
    };
    std::deque<Connection> connections;
    for (const Family& family : kFamilies) {
        connections.emplace_back(Plan{.a = {"mrc_t", family.peer}, .b = {"mrc_h", family.first}});
    }
    ip("here", addresses("in-blue", 1));

    for (const Family& family : kFamilies) {
        Connection& connection = connections[&family - kFamilies];
        connection.b.counters.restart();
        send_to(family, "02:00:00:00:01:02");
        connection.post({.length = kKiB});
        connection.b.counters.await_rise("rx_wrong_address");
        EXPECT_EQ(connection.b.counters["rx_data_packets"], 0U);

        send_to(family, "02:00:00:00:01:01");
        connection.complete();
        EXPECT_TRUE(connection.intact());
    }
}

TEST_F(Vrf, a_device_outside_takes_nothing_from_it) {
    ip("here", addresses("h1", 1) + addresses("h2", 1));
    add_device("here", "mrc_h", "h1");
    const Counters counters((Port("mrc_h")));
    ip("there", "neighbour replace 192.0.2.1 dev lan lladdr 02:00:00:00:00:02");
    const Side sender({"mrc_t", "192.0.2.9"}, {}, 0);
    const Side target({"mrc_h", "192.0.2.1"}, {}, 0);
    sender.endpoint.connect(target.endpoint.address());
    sender.endpoint.post_write(0, sender.buffer.sge(0, 100), target.buffer.remote());
    await("the stack to find no socket", [] { return statistic("UdpNoPorts") > 0; });
    EXPECT_EQ(counters.summary(), "");
}

}  // namespace
}  // namespace selftest
