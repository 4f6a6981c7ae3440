// SPDX-License-Identifier: BSD-2-Clause
//
// Every kind of source address either works or fails when the QP is connected.

#include <arpa/inet.h>

#include "support/fixture.h"

namespace selftest {
namespace {

constexpr Plan kLinkLocal{.a = {"mrc_a", "fe80::ff:fe00:a00"}, .b = {"mrc_b", "fe80::ff:fe00:b00"}};

void expect_no_connection(const Side& side, const char* peer_address) {
    Address peer{.qp_number = 100};
    ASSERT_EQ(inet_pton(AF_INET6, peer_address, peer.gid.raw), 1);
    side.endpoint.modify(to_init());
    EXPECT_NE(side.endpoint.try_modify(to_rtr(side.port, peer)), 0) << "to " << peer_address;
    EXPECT_EQ(side.state(), IBV_QPS_INIT);
}

TEST(Addresses, ipv4_gids_work) {
    fabric::use("direct --host-namespaces");
    fabric::alter(
        "ip -n hosta address add 192.0.2.1/24 dev a0; ip -n hostb address add 192.0.2.2/24 dev b0");
    fabric::await_gid("mrc_a", "192.0.2.1");
    fabric::await_gid("mrc_b", "192.0.2.2");
    expect_transfer({.a = {"mrc_a", "192.0.2.1"}, .b = {"mrc_b", "192.0.2.2"}});
    expect_transfer({.a = {"mrc_a", "192.0.2.1"}, .b = {"mrc_a", "192.0.2.1"}});
    expect_no_connection(Side({"mrc_a", "192.0.2.1"}, {}, 0), "fd00:b::2");
}

TEST(Addresses, link_local_gids_work_on_their_link) {
    fabric::use("direct --host-namespaces");
    expect_transfer(kLinkLocal);
}

TEST(Addresses, link_local_gids_do_not_cross_a_router) {
    fabric::use("spray4 --host-namespaces");
    const Side side(kLinkLocal.a, {}, 0);
    expect_no_connection(side, kLinkLocal.b.gid);
    expect_no_connection(side, "fd00:b::2");
}

TEST(Addresses, peer_without_a_route_is_refused) {
    fabric::use("spray4 --host-namespaces");
    const Side side({"mrc_a"}, {}, 0);
    expect_no_connection(side, "2001:db8::1");
    expect_no_connection(side, "::");
    expect_no_connection(side, "ff02::1");
}

TEST(Addresses, tentative_source_is_refused) {
    fabric::use("spray4 --host-namespaces");
    fabric::alter(
        "ip netns exec hosta sysctl -w net.ipv6.conf.a0.dad_transmits=1000; "
        "ip -n hosta address add fd00:a::99/64 dev a0");
    fabric::await_gid("mrc_a", "fd00:a::99");
    expect_no_connection(Side({"mrc_a", "fd00:a::99"}, {}, 0), "fd00:b::2");
}

TEST(Addresses, route_that_goes_and_returns_is_followed) {
    fabric::use("direct --host-namespaces");
    Connection connection;
    Traffic traffic(connection);
    fabric::alter("ip -n hosta route delete fd00:b::/32");
    connection.a.counters.await_rise("tx_no_route");
    fabric::alter("ip -n hosta route add fd00:b::/32 dev a0");
    traffic.await_progress();
    EXPECT_EQ(traffic.finish(), Traffic::Result{});
    EXPECT_TRUE(connection.intact());
}

TEST(Addresses, qp_ignores_a_sender_that_is_not_its_peer) {
    fabric::use("direct --host-namespaces");
    fabric::alter("ip -n hosta address add fd00:a::3/64 dev a0 nodad");
    fabric::await_gid("mrc_a", "fd00:a::3");
    Connection connection({.a = {"mrc_a", "fd00:a::2"}});
    const Side stranger({"mrc_a", "fd00:a::3"}, {}, 0);
    fill_pattern(stranger.buffer.bytes, 1);
    stranger.endpoint.connect(connection.b.endpoint.address());
    stranger.endpoint.post_write(0, stranger.buffer.sge(0, 100), connection.b.buffer.remote());

    connection.b.counters.await_rise("rx_wrong_address");
    connection.write({.offset = 1000, .length = 100});
    EXPECT_TRUE(connection.intact());
}

}  // namespace
}  // namespace selftest
