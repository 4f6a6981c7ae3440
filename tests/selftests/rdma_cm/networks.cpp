// SPDX-License-Identifier: BSD-2-Clause
//
// Connecting across namespaces, VLANs, narrow links, and paths or planes that are dead.

#include "rdma_cm/fixture.h"

namespace selftest {
namespace {

Service between_hosts(const char* address) {
    return {address, "hosta", "hostb"};
}

TEST(CmNetwork, hosts_in_namespaces_connect) {
    use_cm_fabric("direct --host-namespaces");
    expect_service(between_hosts(kOverIpv6.address));
    expect_service(between_hosts(kOverIpv4.address));
}

TEST(CmNetwork, host_connects_to_itself) {
    use_cm_fabric("direct --host-namespaces");
    for (const char* address : {kOverIpv6.address, kOverIpv4.address}) {
        const Counters counters((Port("mrc_b")));
        CmCall call({address, "hostb", "hostb"});
        call.establish();
        call.expect_bytes_to_move();
        EXPECT_EQ(counters["rx_data_bytes"], 2 * CmEnd::kHalf);
    }
}

TEST(CmNetwork, vlan_carries_the_connection) {
    use_cm_fabric("direct --host-namespaces");
    const auto add_vlan = [](const std::string& host, const std::string& last) {
        fabric::alter("ip -n host" + host + " -batch - <<END\nlink add link " + host +
                      "0 name tagged up type vlan id 5\naddress add fd00:5::" + last +
                      "/64 dev tagged nodad\naddress add 192.0.2." + last + "/24 dev tagged\nEND");
        fabric::await_gid("mrc_" + host, "fd00:5::" + last);
        fabric::await_gid("mrc_" + host, "192.0.2." + last);
    };
    add_vlan("a", "1");
    add_vlan("b", "2");
    expect_service(between_hosts("fd00:5::2"));
    expect_service(between_hosts("192.0.2.2"));
    const std::string bytes =
        run("ip netns exec hostb cat /sys/class/net/tagged/statistics/rx_bytes");
    EXPECT_GT(std::stoul(bytes), 2 * CmEnd::kHalf);
}

// The connection manager takes the path MTU from the link, and not from the port.
TEST(CmNetwork, link_with_no_room_for_srv6_gets_the_largest_path_mtu) {
    use_cm_fabric("direct --mtu 4200");
    const Port port("mrc_a");
    const Counters counters(port);
    EXPECT_EQ(port.attributes().active_mtu, IBV_MTU_2048);
    CmCall call;
    call.establish();
    ibv_qp_attr attr{};
    ibv_qp_init_attr init_attr{};
    ASSERT_EQ(ibv_query_qp(call.client.id->qp, &attr, IBV_QP_PATH_MTU, &init_attr), 0);
    EXPECT_EQ(attr.path_mtu, IBV_MTU_4096);
    call.expect_bytes_to_move();
    EXPECT_EQ(counters["tx_too_big"], 0U);
}

// Management datagrams keep to one path, so one of the cuts meets them.
TEST(CmNetwork, any_one_path_may_be_dead) {
    use_cm_fabric("spray4");
    const ExtensionCounters client((Port("mrc_a")));
    const ExtensionCounters server((Port("mrc_b")));
    for (const char* path : {"1", "2", "3", "4"}) {
        fabric::shape(std::string("repair all; fabric cut ") + path);
        expect_service(kOverIpv6);
        expect_service(kOverIpv4);
    }
    EXPECT_GT(client["ext_datagram_resends"], 0U);
    // So it was not the connection manager that made up for the loss.
    await("every datagram to arrive",
          [&] { return server["ext_rx_datagrams"] == client["ext_tx_datagrams"]; });
}

struct Outage {
    const char* name;
    const char* how;
};
constexpr Outage kOutages[] = {
    {"silent", ""}, {"at_the_client", " --carrier a"}, {"at_the_server", " --carrier b"}};
using CmPlanes = testing::TestWithParam<Outage>;

TEST_P(CmPlanes, the_last_alone_is_enough) {
    use_cm_fabric("planes4 --host-namespaces");
    const std::string how = GetParam().how;
    fabric::shape("cut 1" + how + "; fabric cut 2" + how + "; fabric cut 3" + how);
    const std::vector<fabric::PathLoad> before = fabric::forward_load();
    expect_service(between_hosts(kOverIpv6.address));
    expect_service(between_hosts(kOverIpv4.address));
    EXPECT_GE(fabric::forward_load_since(before).at(3).packets, 2 * CmEnd::kHalf / (4 * kKiB));
}

INSTANTIATE_TEST_SUITE_P(, CmPlanes, testing::ValuesIn(kOutages), ByName());

}  // namespace
}  // namespace selftest
