// SPDX-License-Identifier: BSD-2-Clause
//
// Traffic follows the namespace of the netdev.

#include "support/fixture.h"

namespace selftest {
namespace {

class Namespaces : public testing::Test {
    void SetUp() override { fabric::use("direct --host-namespaces"); }
};

TEST_F(Namespaces, hosts_in_their_own_exchange_writes) {
    expect_transfer();
    expect_transfer({.a = {"mrc_b"}, .b = {"mrc_a"}});
    expect_transfer({.a = {"mrc_b"}, .b = {"mrc_b"}});
}

TEST_F(Namespaces, equal_addresses_in_unrelated_ones_do_not_meet) {
    fabric::extend(
        "ip netns add twin; ip -n twin link set lo up; ip -n twin link add b0 mtu 4400 type veth "
        "peer name b1; "
        "ip -n twin link set b0 up; ip -n twin link set b1 up; "
        "ip -n twin address add fd00:b::2/64 dev b0 nodad; "
        "ip netns exec twin rdma link add mrc_twin type mrc netdev b0",
        "rdma link delete mrc_twin; ip netns delete twin");
    fabric::await_gid("mrc_twin", "fd00:b::2");
    const Counters twin((Port("mrc_twin")));
    expect_transfer();
    EXPECT_EQ(twin.summary(), "");

    const Counters original((Port("mrc_b")));
    expect_transfer({.a = {"mrc_twin"}, .b = {"mrc_twin"}});
    EXPECT_EQ(original["rx_data_packets"], 0U);
}

TEST_F(Namespaces, moved_netdev_takes_its_device_along) {
    expect_transfer();
    fabric::extend(
        "ip netns add moved; ip -n hostb link set b0 netns moved; ip netns delete hostb; "
        "ip -n moved link set b0 up; ip -n moved address add fd00:b::2/64 dev b0 nodad; "
        "ip -n moved route add fd00:a::/32 dev b0; "
        "ip -n moved neighbour add fd00:a::2 lladdr 02:00:00:00:0a:00 dev b0 nud permanent; "
        "ip -n hosta neighbour replace fd00:b::2 lladdr 02:00:00:00:0b:00 dev a0 nud permanent",
        "ip netns delete moved");
    fabric::await_gid("mrc_b", "fd00:b::2");
    expect_transfer();
    expect_transfer({.a = {"mrc_b"}, .b = {"mrc_a"}});
}

TEST_F(Namespaces, deleting_one_under_traffic_removes_its_device) {
    Connection connection;
    Traffic traffic(connection);
    fabric::alter("ip netns delete hosta");

    await_event(connection.a.port, IBV_EVENT_DEVICE_FATAL);
    EXPECT_NE(traffic.await_failure(), Traffic::Result{});
    // The veth pair goes as a whole.
    fabric::await_removal("mrc_a");
    fabric::await_removal("mrc_b");
}

TEST(ExclusiveMode, only_the_netdevs_namespace_can_open_the_device) {
    fabric::remove();
    // The mode can change only while there is no other namespace, and they die slowly.
    const auto set_mode = [](const std::string& mode) {
        await(mode + " mode", [&] { return try_run("rdma system set netns " + mode).succeeded; });
    };
    set_mode("exclusive");
    const Outcome inside = try_run(
        "ip netns add own; ip -n own link set lo up; ip -n own link add d0 up type dummy; "
        "ip -n own address add fd00::1/64 dev d0 nodad; "
        "ip netns exec own sh -c 'rdma link add mrc_own type mrc netdev d0 && '"
        "'mrc-write-check -d mrc_own'");
    const Outcome outside = try_run("mrc-write-check -d mrc_own");
    run("ip netns delete own");
    set_mode("shared");

    EXPECT_TRUE(inside.succeeded) << inside.output;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "no RDMA device mrc_own", outside.output);
}

}  // namespace
}  // namespace selftest
