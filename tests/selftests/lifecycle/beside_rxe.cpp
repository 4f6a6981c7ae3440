// SPDX-License-Identifier: BSD-2-Clause
//
// rxe on the same netdevs.

#include "support/fixture.h"

namespace selftest {
namespace {

constexpr Plan kOnRxe{.a = {"rxe_a"}, .b = {"rxe_b"}};

class BesideRxe : public OnDirectLink {
    void SetUp() override {
        OnDirectLink::SetUp();
        fabric::alter("modprobe rdma_rxe; fabric attach rxe");
    }
};

void expect_rxe_to_work() {
    Connection connection(kOnRxe);
    connection.stream(4, 64 * kKiB);
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.b.counters["rcvd_pkts"], 64U);
}

TEST_F(BesideRxe, both_carry_traffic_at_once) {
    Connection connection;
    Traffic traffic(connection);
    expect_rxe_to_work();
    EXPECT_EQ(traffic.finish(), Traffic::Result{});
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_data_bytes"], connection.a.counters["tx_data_bytes"]);
    EXPECT_EQ(connection.b.counters["rx_unknown_qp"], 0U);
}

TEST_F(BesideRxe, unloading_rxe_leaves_our_devices) {
    fabric::alter("rdma link delete rxe_a; rdma link delete rxe_b; rmmod rdma_rxe");
    expect_transfer();
}

TEST_F(BesideRxe, we_come_and_go_without_disturbing_rxe) {
    fabric::alter("rmmod rdma_mrc");
    expect_rxe_to_work();

    fabric::alter(R"(insmod "$MRC_MODULE"; fabric attach mrc)");
    expect_transfer();
    expect_rxe_to_work();
}

}  // namespace
}  // namespace selftest
