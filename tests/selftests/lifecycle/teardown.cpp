// SPDX-License-Identifier: BSD-2-Clause
//
// Nothing outlives what it points to, and nothing is left behind.

#include <future>
#include <random>

#include "support/fixture.h"
#include "support/memory.h"

namespace selftest {
namespace {

using Teardown = OnDirectLink;

// Leaves packets in the queue of a0 for a minute, and frees them after the module has gone.
void unload_with_packets_queued(const Plan& plan) {
    {
        Connection connection(plan);
        fabric::alter("tc qdisc replace dev a0 root netem delay 60s");
        connection.post({.length = 64 * kKiB});
        connection.a.counters.await_rise("tx_data_packets");
    }
    fabric::alter("rmmod rdma_mrc");
    EXPECT_TRUE(try_run("tc -j -s qdisc show dev a0 | jq -e '.[0].qlen > 0'").succeeded);
    fabric::alter("tc qdisc delete dev a0 root");
}

TEST_F(Teardown, queued_packets_hold_neither_qp_nor_module) {
    unload_with_packets_queued({});
}

TEST_F(Teardown, packets_queued_beneath_a_vlan_hold_nothing_either) {
    fabric::alter(
        "ip link add link a0 name a0.5 up type vlan id 5; ip link add link b0 name b0.5 up type "
        "vlan id 5; "
        "ip address add fe80::5:a/64 dev a0.5 nodad; ip address add fe80::5:b/64 dev b0.5 nodad");
    const Plan over_vlan{.a = {"mrc_a", "fe80::5:a"}, .b = {"mrc_b", "fe80::5:b"}};
    fabric::await_gid("mrc_a", over_vlan.a.gid);
    fabric::await_gid("mrc_b", over_vlan.b.gid);
    expect_transfer(over_vlan);
    unload_with_packets_queued(over_vlan);
}

TEST_F(Teardown, killed_applications_leave_nothing) {
    std::mt19937 random(1);
    for (int round = 0; round < 15; round++) {
        const Child victim([](const Line& line) {
            line.signal();
            for (int life = 0; life < 1000; life++) {
                Connection connection({.bytes = 64 * kKiB});
                connection.stream(4, 64 * kKiB);
            }
        });
        victim.line.await_signal();
        std::this_thread::sleep_for(scaled(random() % 40000 * 1us));
    }
    await_no_objects("mrc_a");
    await_no_objects("mrc_b");
    expect_transfer();
}

TEST_F(Teardown, netdev_and_device_may_be_deleted_at_once) {
    for (int round = 0; round < 4; round++) {
        fabric::use("direct");
        Connection connection;
        Traffic traffic(connection);
        // Whichever comes second may find nothing left to delete.
        fabric::alter("rdma link delete mrc_a & ip link delete a0; wait");
        fabric::await_removal("mrc_a");
        fabric::await_removal("mrc_b");
        EXPECT_NE(traffic.await_failure(), Traffic::Result{});
    }
}

TEST_F(Teardown, unloading_follows_churn_and_races_with_new_devices) {
    std::string created;
    for (int round = 0; round < 4; round++) {
        fabric::use("direct");
        fabric::extend("ip link add spare type veth peer name spare-peer", "ip link delete spare");
        auto creating = std::async(std::launch::async, [] {
            return try_run(
                "for i in 1 2 3 4 5 6 7 8 9 10; do rdma link add mrc_spare type mrc netdev spare; "
                "echo added; rdma link delete mrc_spare; done");
        });
        for (int life = 0; life < 5; life++) {
            Connection connection({.bytes = 64 * kKiB});
            connection.post({.length = 64 * kKiB});
        }
        fabric::alter("rmmod rdma_mrc");
        created += creating.get().output;
        EXPECT_FALSE(fabric::has_device("mrc_a"));
        EXPECT_FALSE(fabric::has_device("mrc_spare"));
    }
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "added", created);
    fabric::use("direct");
    expect_transfer();
}

TEST_F(Teardown, receive_hook_is_there_only_while_a_device_is) {
    const auto is_hooked = [] {
        return run("nft list hooks").find("mrc_hook") != std::string::npos;
    };
    EXPECT_TRUE(is_hooked());
    fabric::alter("rdma link delete mrc_a");
    EXPECT_TRUE(is_hooked());
    fabric::alter("rdma link delete mrc_b");
    EXPECT_FALSE(is_hooked());
    fabric::alter(R"(rmmod rdma_mrc; insmod "$MRC_MODULE")");
    EXPECT_FALSE(is_hooked());
}

TEST_F(Teardown, unsuitable_netdev_gets_no_device) {
    EXPECT_FALSE(try_run("rdma link add mrc_second type mrc netdev a0").succeeded);
    EXPECT_FALSE(try_run("rdma link add mrc_second type mrc netdev lo").succeeded);
    EXPECT_FALSE(fabric::has_device("mrc_second"));
    expect_transfer();
}

}  // namespace
}  // namespace selftest
