// SPDX-License-Identifier: BSD-2-Clause

#include "control/fixture.h"

namespace selftest {
namespace {

using UdpPort = WithSettings;

TEST_F(UdpPort, roces_is_shared_with_rxe_on_the_same_netdev) {
    fabric::extend(
        "modprobe rdma_rxe; fabric attach rxe; "
        "nft 'add table ip6 only_roce; add chain ip6 only_roce in { type filter hook input "
        "priority 0; }; add rule ip6 only_roce in udp dport != 4791 drop'",
        "nft delete table ip6 only_roce");
    configure("mrc_a", "udp-port 4791");
    configure("mrc_b", "udp-port 4791");

    Connection ours;
    Connection theirs({.a = {"rxe_a"}, .b = {"rxe_b"}});
    Traffic traffic(ours);
    theirs.stream(4, 64 * kKiB);
    EXPECT_EQ(traffic.finish(), Traffic::Result{});

    EXPECT_TRUE(ours.intact());
    EXPECT_TRUE(theirs.intact());
    EXPECT_EQ(ours.b.counters["rx_data_bytes"], ours.a.counters["tx_data_bytes"]);
    EXPECT_EQ(ours.b.counters["rx_unknown_qp"] + ours.b.counters["rx_bad_icrc"], 0U);
    EXPECT_GE(theirs.b.counters["rcvd_pkts"], 64U);
}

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
