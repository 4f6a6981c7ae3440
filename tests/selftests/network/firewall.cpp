// SPDX-License-Identifier: BSD-2-Clause
//
// What connection tracking and the firewall see of our packets, wrapped or not, and of ICMP errors.

#include "network/subnet.h"

namespace selftest {
namespace {

using Bytes = std::vector<uint8_t>;

Bytes operator+(Bytes head, const Bytes& tail) {
    head.insert(head.end(), tail.begin(), tail.end());
    return head;
}

Bytes address_bytes(const std::string& text) {
    const mrc::control::Address address = parse_address(text);
    return {address.begin(), address.end()};
}

// An empty write with a wrong iCRC, so that rx_bad_icrc counts it if it reaches the device.
Bytes stray_write(uint8_t udp_length = 44) {
    Bytes datagram{0xc0, 0x01, 4971 >> 8, 4971 & 0xff, 0, udp_length, 0, 0, 0xca, 0, 0xff, 0xff};
    datagram.resize(44);
    return datagram;
}

Bytes stray_packet(const std::string& source, const std::string& destination) {
    return Bytes{0x60, 0, 0, 0, 0, 44, IPPROTO_UDP, 255} + address_bytes(source) +
           address_bytes(destination) + stray_write();
}

// "Fragmentation needed", quoting the IPv4 and UDP headers and then these bytes.
Bytes too_big(uint16_t port, const Bytes& rest = {}) {
    Bytes error = Bytes{3, 4, 0, 0, 0, 0, 5, 0} +
                  Bytes{0x45, 0, 5, 0x80, 0, 0, 0x40, 0, 64, IPPROTO_UDP, 0, 0} +
                  Bytes{192, 0, 2, 1, 192, 0, 2, 9} +
                  Bytes{0xc0, 1, uint8_t(port >> 8), uint8_t(port), 5, 0x6c, 0, 0} + rest;
    uint32_t sum = 0;
    for (size_t index = 0; index < error.size(); index++) {
        sum += error[index] << (index % 2 ? 0 : 8);
    }
    sum = 0xffff - sum % 0xffff;
    error[2] = sum >> 8;
    error[3] = sum;
    return error;
}

class Tracking : public OnSubnet {
protected:
    void expect_no_entries() {
        ip("here", addresses("h1", 1));
        add_device("here", "mrc_h", "h1");
        const Counters counters((Port("mrc_h")));
        firewall("input priority 0; policy drop",
                 "ct state established,related accept; ct state invalid drop; "
                 "udp dport 4971 accept; meta l4proto { icmp, icmpv6, ipv6 } accept");
        for (const Family& family : kFamilies) {
            expect_all_traffic({"mrc_h", family.first}, {"mrc_t", family.peer});
            expect_transfer({.a = {"mrc_h", family.first}, .b = {"mrc_h", family.first}});
        }
        constexpr auto kSrv6 = mrc::control::FormatMode::srv6;
        EXPECT_TRUE(probe("here", {"mrc_h", "fd00:1::1"}, "fd00:1::9", kSrv6));
        EXPECT_TRUE(probe("there", {"mrc_t", "fd00:1::9"}, "fd00:1::1", kSrv6));

        // Tracking would call these invalid: a trimmed packet, and an error about no entry.
        send_raw("fd00:1::1", IPPROTO_UDP, stray_write(200));
        counters.await_rise("rx_truncated");
        send_raw("192.0.2.1", IPPROTO_ICMP, too_big(4971));
        counters.await_rise("icmp_too_big");
        EXPECT_EQ(entries(), 0U);
    }

    static uint64_t entries() {
        return std::stoul(on("here", "cat /proc/sys/net/netfilter/nf_conntrack_count"));
    }
};

TEST_F(Tracking, our_packets_make_no_entries_and_others_do) {
    expect_no_entries();
    Bytes other = stray_write();
    other[8] = 0x0a;
    send_raw("192.0.2.1", IPPROTO_UDP, other);
    await("an entry", [] { return entries() == 1; });
}

TEST_F(Tracking, nor_do_they_in_a_vrf) {
    ip("here", "link add red up type vrf table 10\nlink set h1 master red");
    expect_no_entries();
}

TEST_F(Tracking, a_wrapper_in_transit_is_tracked_whatever_it_holds) {
    ip("here", addresses("h1", 1));
    ip("there", "route add fd00:7::/64 via fd00:1::1");
    add_device("here", "mrc_h", "h1");
    firewall("prerouting priority 0", "ip6 daddr fd00:7::1 ct state new counter name first");
    send_raw("fd00:7::1", IPPROTO_IPV6, stray_packet("fd00:1::9", "fd00:1::1"));
    await("the packet to be tracked", [] { return counted("first") == 1; });
}

class Wrapped : public OnSubnet {
protected:
    void start(const std::string& lines = "") {
        ip("here", lines + addresses("h1", 1));
        add_device("here", "mrc_h", "h1");
        counters.emplace(Port("mrc_h"));
    }

    static void send(const std::string& source, const std::string& destination = "fd00:1::1") {
        send_raw("fd00:1::1", IPPROTO_IPV6, stray_packet(source, destination));
    }

    // Sends one that must pass, after which all earlier ones have met their fate.
    void expect_none_to_have_passed() {
        send_raw("fd00:1::1", IPPROTO_IPV6,
                 Bytes{0x60, 0, 0, 0, 0, 44, IPPROTO_UDP, 64} + address_bytes("fd00:1::9") +
                     address_bytes("fd00:1::1") + stray_write(200));
        counters->await_rise("rx_truncated");
        EXPECT_EQ((*counters)["rx_bad_icrc"], 0U);
    }

    void expect_prerouting() {
        firewall("prerouting priority raw",
                 "iifname h1 ip6 saddr fd00:1::66 counter name first drop; "
                 "iifname h1 udp dport 4971 fib saddr . iif oif missing counter name second drop");
        send("fd00:1::66");
        send("2001:db8::1");
        expect_none_to_have_passed();
        EXPECT_EQ(counted("first"), 1U);
        EXPECT_EQ(counted("second"), 1U);
    }

    std::optional<Counters> counters;
};

TEST_F(Wrapped, the_inner_packet_meets_raw_and_reverse_path_rules) {
    start();
    expect_prerouting();
}

TEST_F(Wrapped, it_meets_them_in_a_vrf) {
    start("link add red up type vrf table 10\nlink set h1 master red\n");
    expect_prerouting();
}

TEST_F(Wrapped, it_cannot_pass_for_a_neighbour) {
    start("address add fe80::1/64 dev h1 nodad\n");
    firewall("input priority 0", "udp length 44 ip6 hoplimit < 255 drop");
    send("fd00:1::9");
    send("fe80::9", "fe80::1");
    expect_none_to_have_passed();
    EXPECT_EQ((*counters)["rx_wrong_address"], 1U);
}

TEST_F(Wrapped, it_is_never_forwarded) {
    start("route add fd00:7::/64 dev h2\n");
    on("here", "sysctl -w net.ipv6.conf.all.forwarding=1");
    firewall("prerouting priority raw", "ip6 saddr fd00:1::66 ip6 daddr set fd00:7::1");
    firewall("forward priority 0", "counter name stray");
    send("fd00:1::66");
    expect_none_to_have_passed();
    EXPECT_EQ(counted("stray"), 0U);
    EXPECT_EQ(statistic("Ip6InAddrErrors"), 1U);
}

using ShortError = OnSubnet;

TEST_F(ShortError, on_roces_port_is_left_to_the_stack) {
    ip("here", addresses("h1", 1));
    add_device("here", "mrc_h", "h1");
    on("here", "mrcctl device set mrc_h udp-port 4791");
    const Counters counters((Port("mrc_h")));
    send_raw("192.0.2.1", IPPROTO_ICMP, too_big(4791));
    send_raw("192.0.2.1", IPPROTO_ICMP, too_big(4791, {0x0a, 0}));
    send_raw("192.0.2.1", IPPROTO_ICMP, too_big(4791, {0xca, 0}));
    counters.await_rise("icmp_too_big");
    EXPECT_EQ(statistic("IcmpInDestUnreachs"), 2U);
    EXPECT_EQ(counters["icmp_too_big"], 1U);
}

}  // namespace
}  // namespace selftest
