// SPDX-License-Identifier: BSD-2-Clause
//
// The life of a connection that the RDMA core's connection manager makes.

#include "rdma_cm/fixture.h"

namespace selftest {
namespace {

// InfiniBand's numbers for the reasons of a rejection.
constexpr int kInvalidServiceId = 8;
constexpr int kConsumerReject = 28;

TEST_F(Cm, connects_over_ipv6_and_ipv4) {
    const ExtensionCounters extension((Port("mrc_b")));
    expect_service(kOverIpv6);
    expect_service(kOverIpv4);
    // REQ, RTU and DREQ, twice.
    EXPECT_GE(extension["ext_rx_datagrams"], 6U);
}

TEST_F(Cm, rejection_reaches_the_client_with_its_data) {
    CmCall call;
    call.ask();
    call.take_request();
    ASSERT_EQ(rdma_reject(call.server.id.get(), "busy", 4), 0);
    const CmEvent event = call.client.await(RDMA_CM_EVENT_REJECTED);
    EXPECT_EQ(event.status, kConsumerReject);
    EXPECT_EQ(event.text, "busy");
}

TEST_F(Cm, port_without_a_listener_rejects) {
    CmCall call;
    call.server.listener.reset();
    call.ask();
    EXPECT_EQ(call.client.await(RDMA_CM_EVENT_REJECTED).status, kInvalidServiceId);
}

TEST_F(Cm, disconnection_flushes_both_ends) {
    CmCall call;
    call.establish();
    call.disconnect();
    call.client.await_receive(IBV_WC_WR_FLUSH_ERR);
    call.server.await_receive(IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Cm, server_learns_of_a_client_that_just_leaves) {
    CmCall call;
    call.establish();
    call.client.id.reset();
    call.server.await(RDMA_CM_EVENT_DISCONNECTED);
}

TEST_F(Cm, resolves_a_datagram_service) {
    constexpr size_t kLength = 1000;
    for (Service service : {kOverIpv6, kOverIpv4}) {
        service.space = RDMA_PS_UDP;
        CmCall call(service);
        rdma_ud_param found = call.establish().param.ud;
        EXPECT_EQ(found.qp_num, call.server.id->qp->qp_num);
        const Ah address(check(ibv_create_ah(call.client.id->pd, &found.ah_attr), "create AH"));
        call.client.perform(
            {.opcode = IBV_WR_SEND, .wr = {.ud = {address.get(), found.qp_num, found.qkey}}},
            call.client.sge(0, kLength));
        EXPECT_EQ(call.server.await_receive().byte_len, kGrhBytes + kLength);
        EXPECT_TRUE(call.server.has_copy_of(call.client, kLength, kGrhBytes));
    }
}

TEST_F(Cm, removal_of_the_device_is_reported_and_waits_for_nobody) {
    {
        CmCall call;
        call.establish();
        fabric::alter("rdma link delete mrc_b");
        // For the listener and for the connection.
        const rdma_cm_id* first = call.server.await(RDMA_CM_EVENT_DEVICE_REMOVAL).id;
        EXPECT_NE(call.server.await(RDMA_CM_EVENT_DEVICE_REMOVAL).id, first);
        call.client.await(RDMA_CM_EVENT_DISCONNECTED);
    }
    fabric::alter("rdma link add mrc_b type mrc netdev b0");
    fabric::await_gid("mrc_b", kOverIpv6.address);
    expect_service();
}

}  // namespace
}  // namespace selftest
