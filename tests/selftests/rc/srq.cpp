// SPDX-License-Identifier: BSD-2-Clause
//
// Shared receive queues.

#include "rc/fixture.h"

namespace selftest {
namespace {

// B's QP takes its receives from an SRQ.
class Srq : public OnDirectLink {
protected:
    void SetUp() override {
        OnDirectLink::SetUp();
        pair.emplace(PairOptions{.connected = false});
        ibv_srq_init_attr attr{.attr = {.max_wr = 10, .max_sge = 2}};
        srq = check(ibv_create_srq(pair->b.port.pd.get(), &attr), "cannot create an SRQ");
        granted = attr.attr;
        pair->b.endpoint.qp = pair->b.create_qp(srq);
        pair->connect();
    }

    void TearDown() override {
        if (srq) {
            pair->b.endpoint.qp.reset();
            EXPECT_EQ(ibv_destroy_srq(srq), 0);
        }
    }

    ibv_srq_attr query() const {
        ibv_srq_attr attr{};
        check(ibv_query_srq(srq, &attr), "cannot query the SRQ");
        return attr;
    }

    bool has_event() const { return is_readable(pair->b.port.context->async_fd); }

    std::optional<Pair> pair;
    ibv_srq* srq = nullptr;
    ibv_srq_attr granted{};
};

TEST_F(Srq, serves_two_qps_in_the_order_of_arrival) {
    const Qp sender = pair->a.create_qp();
    const Qp receiver = pair->b.create_qp(srq);
    pair->connect(sender.get(), receiver.get());
    for (size_t index = 0; index < 6; index++) {
        pair->b.post_receive(3000, index * 3000);
    }
    for (size_t index = 0; index < 6; index++) {
        pair->a.post(send_of(2500, index), index % 2 ? sender.get() : pair->a.qp());
        pair->a.complete();
        EXPECT_EQ(pair->b.await_receive().qp_num,
                  (index % 2 ? receiver.get() : pair->b.qp())->qp_num);
        pair->b.expect(2500, index * 3000, index);
    }
    EXPECT_TRUE(pair->intact());
    EXPECT_EQ(pair->b.extension["ext_rx_sends"], 6U);
}

TEST_F(Srq, that_is_empty_makes_an_immediate_wait) {
    pair->a.post({.opcode = IBV_WR_RDMA_WRITE_WITH_IMM, .immediate = 7});
    pair->b.extension.await_rise("ext_tx_rnr_naks");
    pair->b.post_receive(0);
    pair->a.complete();
    EXPECT_EQ(be32toh(pair->b.await_receive().imm_data), 7U);
}

TEST_F(Srq, reports_its_limit_once) {
    ibv_srq_attr attr{.srq_limit = 3};
    for (int index = 0; index < 4; index++) {
        pair->b.post_receive(0);
    }
    ASSERT_EQ(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), 0);
    EXPECT_EQ(query().srq_limit, 3U);
    pair->a.perform(send_of(0));
    EXPECT_FALSE(has_event());
    pair->a.perform(send_of(0));
    EXPECT_EQ(await_event(pair->b.port, IBV_EVENT_SRQ_LIMIT_REACHED).element.srq, srq);
    EXPECT_EQ(query().srq_limit, 0U);
    pair->a.perform(send_of(0));
    EXPECT_FALSE(has_event());
}

TEST_F(Srq, keeps_its_receives_when_a_qp_reaches_its_last) {
    pair->b.post_receive(100);
    pair->b.endpoint.modify(to_state(IBV_QPS_ERR));
    EXPECT_EQ(await_event(pair->b.port, IBV_EVENT_QP_LAST_WQE_REACHED).element.qp, pair->b.qp());
    EXPECT_FALSE(has_event());

    pair->a.reset();
    pair->b.reset();
    pair->connect();
    pair->a.perform(send_of(100));
    EXPECT_EQ(pair->b.await_receive().byte_len, 100U);
}

TEST_F(Srq, holds_what_it_granted) {
    EXPECT_GE(granted.max_wr, 10U);
    EXPECT_GE(granted.max_sge, 2U);
    EXPECT_EQ(query().max_wr, granted.max_wr);
    ibv_recv_wr request{};
    ibv_recv_wr* refused = nullptr;
    for (uint32_t index = 0; index < granted.max_wr; index++) {
        ASSERT_EQ(ibv_post_srq_recv(srq, &request, &refused), 0);
    }
    EXPECT_EQ(ibv_post_srq_recv(srq, &request, &refused), ENOMEM);
    ibv_srq_attr attr{.max_wr = 100, .srq_limit = granted.max_wr + 1};
    EXPECT_EQ(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), EINVAL);
    EXPECT_EQ(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR), EOPNOTSUPP);
}

TEST_F(Srq, is_busy_while_a_qp_uses_it) {
    EXPECT_EQ(ibv_destroy_srq(srq), EBUSY);
}

TEST_F(Srq, leaves_its_qp_no_receive_queue) {
    EXPECT_EQ(pair->b.try_post_receive(), EINVAL);
}

}  // namespace
}  // namespace selftest
