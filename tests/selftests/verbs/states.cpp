// SPDX-License-Identifier: BSD-2-Clause
//
// The states of a QP and of a port.

#include "support/fixture.h"

namespace selftest {
namespace {

using States = OnDirectLink;

TEST_F(States, posting_opens_with_the_state) {
    Connection connection({.connected = false});
    Side& a = connection.a;
    EXPECT_EQ(a.state(), IBV_QPS_RESET);
    EXPECT_EQ(a.try_post_receive(), EINVAL);
    EXPECT_EQ(connection.try_post({}), EINVAL);

    a.endpoint.modify(to_init());
    EXPECT_EQ(a.try_post_receive(), 0);
    EXPECT_EQ(connection.try_post({}), EINVAL);

    a.endpoint.modify(to_rtr(a.port, connection.b.endpoint.address()));
    EXPECT_EQ(a.try_post_receive(), 0);
    EXPECT_EQ(connection.try_post({}), EINVAL);

    a.endpoint.modify(to_rts());
    connection.b.endpoint.connect(a.endpoint.address());
    connection.write({.length = 100});
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(a.counters["tx_data_packets"], 1U);
}

TEST_F(States, illegal_transition_changes_nothing) {
    Connection connection({.connected = false});
    const Side& a = connection.a;
    EXPECT_EQ(a.endpoint.try_modify(to_rts()), EINVAL);
    EXPECT_EQ(a.endpoint.try_modify(to_state(IBV_QPS_INIT)), EINVAL);
    EXPECT_EQ(a.state(), IBV_QPS_RESET);

    a.endpoint.modify(to_init());
    Transition incomplete = to_rtr(a.port, connection.b.endpoint.address());
    incomplete.mask &= ~IBV_QP_RQ_PSN;
    EXPECT_EQ(a.endpoint.try_modify(incomplete), EINVAL);
    EXPECT_EQ(a.state(), IBV_QPS_INIT);

    connection.connect();
    connection.write({.length = 100});
    EXPECT_TRUE(connection.intact());
}

TEST_F(States, query_returns_what_was_set) {
    const Connection connection(
        {.queues = {.signal_all = true},
         .path = {.mtu = IBV_MTU_512, .timeout = 17, .retry_count = 3, .first_psn = 0xabcdef}});
    ibv_qp_attr attr{};
    ibv_qp_init_attr init_attr{};
    ASSERT_EQ(ibv_query_qp(connection.a.qp(), &attr, IBV_QP_STATE | IBV_QP_AV, &init_attr), 0);
    EXPECT_EQ(attr.qp_state, IBV_QPS_RTS);
    EXPECT_EQ(attr.path_mtu, IBV_MTU_512);
    EXPECT_EQ(attr.timeout, 17);
    EXPECT_EQ(attr.retry_cnt, 3);
    EXPECT_EQ(attr.sq_psn, 0xabcdefU);
    EXPECT_EQ(attr.rq_psn, 0xabcdefU);
    EXPECT_EQ(attr.dest_qp_num, connection.b.qp()->qp_num);
    EXPECT_EQ(attr.qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
    EXPECT_EQ(attr.port_num, Port::kNumber);
    EXPECT_EQ(attr.ah_attr.grh.sgid_index, connection.a.port.source.gid_index);
    EXPECT_EQ(to_string(attr.ah_attr.grh.dgid), "fd00:b::2");
    EXPECT_EQ(init_attr.send_cq, connection.a.endpoint.send_cq.get());
    EXPECT_EQ(init_attr.cap.max_send_wr, 128U);
    EXPECT_TRUE(init_attr.sq_sig_all);
}

TEST_F(States, write_to_a_qp_still_in_init_arrives_later) {
    Connection connection({.connected = false});
    const Side& b = connection.b;
    connection.a.endpoint.connect(b.endpoint.address());
    b.endpoint.modify(to_init());
    connection.post({.length = 20000});
    b.counters.await_rise("rx_bad_state");

    // RTR is enough for a responder, which is then told of the first packet.
    b.endpoint.modify(to_rtr(b.port, connection.a.endpoint.address()));
    connection.complete();
    EXPECT_EQ(await_event(b.port, IBV_EVENT_COMM_EST).element.qp, b.qp());
    EXPECT_FALSE(is_readable(b.port.context->async_fd));
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.a.counters["tx_resends"], 1U);
}

TEST_F(States, error_flushes_what_was_and_what_will_be_posted) {
    Connection connection({.connected = false});
    Side& a = connection.a;
    a.endpoint.connect(connection.b.endpoint.address());
    for (int round = 0; round < 2; round++) {
        a.post_receives(2);
        connection.post_edited({.length = 100});
        connection.post_edited({.length = 100});
        if (round == 0) {
            a.endpoint.modify(to_state(IBV_QPS_ERR));
        }
        connection.complete(IBV_WC_WR_FLUSH_ERR);
        a.await_receive(IBV_WC_WR_FLUSH_ERR);
        a.await_receive(IBV_WC_WR_FLUSH_ERR);
    }
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(a.counters["flushed_requests"], 8U);
}

TEST_F(States, reset_drops_old_work_silently) {
    Connection connection({.connected = false});
    connection.a.endpoint.connect(connection.b.endpoint.address());
    connection.b.endpoint.modify(to_init());
    connection.post_edited({.length = 100});
    ibv_recv_wr stale{.wr_id = 99};
    ibv_recv_wr* refused = nullptr;
    ASSERT_EQ(ibv_post_recv(connection.b.qp(), &stale, &refused), 0);

    connection.reset();
    connection.connect({.first_psn = 1});
    connection.b.post_receives(1);
    connection.write({.offset = 1000, .length = 10000, .immediate = 1});
    connection.b.await_receive();
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.a.counters["flushed_requests"], 0U);
}

TEST_F(States, failed_qps_work_again_after_reset) {
    Connection connection;
    connection.post_edited({.length = 1}, [](ibv_send_wr& request) { request.wr.rdma.rkey ^= 1; });
    connection.complete(IBV_WC_REM_ACCESS_ERR);
    ASSERT_EQ(connection.b.state(), IBV_QPS_ERR);

    connection.reset();
    connection.connect({.mtu = IBV_MTU_1024});
    connection.stream(8, 10000);
    EXPECT_TRUE(connection.intact());
}

TEST_F(States, sqd_finishes_begun_writes_and_holds_back_new_ones) {
    Connection connection({.connected = false});
    const Side& a = connection.a;
    // B is not connected yet, so this write is certain to be under way.
    a.endpoint.connect(connection.b.endpoint.address());
    connection.post({.length = 100});
    a.counters.await_rise("tx_data_packets");

    a.endpoint.modify({{.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1},
                       IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY});
    EXPECT_TRUE(a.query(IBV_QP_STATE).sq_draining);
    connection.post({.offset = 200, .length = 100});

    connection.b.endpoint.connect(a.endpoint.address());
    EXPECT_EQ(await_event(a.port, IBV_EVENT_SQ_DRAINED).element.qp, a.qp());
    EXPECT_EQ(connection.await_next().status, IBV_WC_SUCCESS);
    EXPECT_FALSE(a.query(IBV_QP_STATE).sq_draining);
    EXPECT_EQ(a.counters["tx_data_packets"], 1U);

    a.endpoint.modify(to_state(IBV_QPS_RTS));
    connection.complete();
    EXPECT_TRUE(connection.intact());
}

TEST_F(States, port_follows_the_carrier) {
    const Port port("mrc_a");
    EXPECT_EQ(port.attributes().state, IBV_PORT_ACTIVE);

    fabric::alter("ip link set b0 down");
    EXPECT_EQ(await_event(port, IBV_EVENT_PORT_ERR).element.port_num, Port::kNumber);
    EXPECT_EQ(port.attributes().state, IBV_PORT_DOWN);

    fabric::alter("ip link set b0 up");
    EXPECT_EQ(await_event(port, IBV_EVENT_PORT_ACTIVE).element.port_num, Port::kNumber);
    EXPECT_EQ(port.attributes().state, IBV_PORT_ACTIVE);
}

}  // namespace
}  // namespace selftest
