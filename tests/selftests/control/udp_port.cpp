// SPDX-License-Identifier: BSD-2-Clause

#include "control/fixture.h"

namespace selftest {
namespace {

using UdpPort = WithSettings;

struct LoadOrder {
    const char* name;
    const char* before;  // we take the port
};

using SharedPort = With<WithSettings, LoadOrder>;

// The firewall passes only rxe's packets that are tracked, and ours that are not.
TEST_P(SharedPort, roces_serves_rxe_on_the_same_netdev) {
    fabric::extend(
        "nft 'table ip6 only_roce { chain in { type filter hook input priority 0; "
        "udp dport != 4791 drop; udp dport 4791 @th,64,8 < 0xc0 ct state untracked drop; "
        "udp dport 4791 @th,64,8 >= 0xc0 ct state != untracked drop; }; }'",
        "nft delete table ip6 only_roce");
    run(GetParam().before);
    configure("mrc_a", "udp-port 4791");
    configure("mrc_b", "udp-port 4791");
    run("modprobe rdma_rxe; fabric attach rxe");

    Connection ours;
    {
        Connection theirs({.a = {"rxe_a"}, .b = {"rxe_b"}});
        Traffic traffic(ours);
        theirs.stream(4, 64 * kKiB);
        EXPECT_EQ(traffic.finish(), Traffic::Result{});
        EXPECT_TRUE(theirs.intact());
        EXPECT_GE(theirs.b.counters["rcvd_pkts"], 64U);
    }
    EXPECT_TRUE(ours.intact());
    EXPECT_EQ(ours.b.counters["rx_data_bytes"], ours.a.counters["tx_data_bytes"]);
    EXPECT_EQ(ours.b.counters["rx_unknown_qp"] + ours.b.counters["rx_bad_icrc"], 0U);

    run("rdma link delete rxe_a; rdma link delete rxe_b; rmmod rdma_rxe");
    expect_transfer();
}

INSTANTIATE_TEST_SUITE_P(, SharedPort,
                         testing::Values(LoadOrder{"rxe_first", "modprobe rdma_rxe"},
                                         LoadOrder{"rxe_last", "modprobe -r rdma_rxe"}),
                         ByName());

TEST_F(UdpPort, a_connected_qp_follows_a_change) {
    Connection connection;
    connection.write({.length = 4 * kKiB});

    configure("mrc_a", "udp-port 5000");
    connection.b.counters.restart();
    connection.post({.offset = 4 * kKiB, .length = 4 * kKiB});
    connection.a.counters.await_rise("timeouts");
    EXPECT_EQ(connection.b.counters["rx_data_packets"], 0U);

    configure("mrc_b", "udp-port 5000");
    connection.complete();
    EXPECT_TRUE(connection.intact());
}

}  // namespace
}  // namespace selftest
