// SPDX-License-Identifier: BSD-2-Clause
//
// The ibv_wr_*() calls and extended CQs.

#include <array>

#include "support/fixture.h"

namespace selftest {
namespace {

constexpr uint32_t kSendDepth = 4;

// A connection on which A's QP and B's receive CQ are extended ones.
class Extended : public OnDirectLink {
protected:
    void SetUp() override {
        OnDirectLink::SetUp();
        connection.emplace(Plan{.connected = false});
        extend(connection->a);
        receive_cq = extend(connection->b);
        connection->connect();
        qp = ibv_qp_to_qp_ex(connection->a.qp());
        ASSERT_NE(qp, nullptr);
        qp->wr_flags = IBV_SEND_SIGNALED;
    }

    static ibv_cq_ex* extend(Side& side) {
        Endpoint& endpoint = side.endpoint;
        ibv_cq_init_attr_ex cq_attr{.cqe = 16, .wc_flags = IBV_WC_STANDARD_FLAGS};
        ibv_cq_ex* cq = check(ibv_create_cq_ex(side.port.context.get(), &cq_attr), "create CQ");
        ibv_qp_init_attr_ex qp_attr{
            .send_cq = endpoint.send_cq.get(),
            .recv_cq = ibv_cq_ex_to_cq(cq),
            .cap = {.max_send_wr = kSendDepth,
                    .max_recv_wr = 4,
                    .max_send_sge = 2,
                    .max_inline_data = 64},
            .qp_type = IBV_QPT_RC,
            .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
            .pd = side.port.pd.get(),
            .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
                              IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
        };
        endpoint.qp.reset(check(ibv_create_qp_ex(side.port.context.get(), &qp_attr), "create QP"));
        endpoint.recv_cq.reset(qp_attr.recv_cq);
        return cq;
    }

    void add_write(uint64_t id, size_t offset) {
        qp->wr_id = id;
        ibv_wr_rdma_write(qp, connection->b.buffer.mr->rkey, connection->b.buffer.address(offset));
    }

    void set_sge(size_t offset, uint32_t length) {
        ibv_wr_set_sge(qp, connection->a.buffer.mr->lkey, connection->a.buffer.address(offset),
                       length);
    }

    void expect_success(uint64_t id) {
        const ibv_wc completion = await_completion(connection->a.endpoint.send_cq.get());
        EXPECT_EQ(completion.wr_id, id);
        EXPECT_EQ(completion.status, IBV_WC_SUCCESS);
    }

    // Had any of the batch been posted, it would complete first.
    void expect_nothing_posted() {
        ASSERT_FALSE(HasFailure());
        connection->write({.offset = 9000, .length = 10});
        EXPECT_TRUE(connection->intact());
        EXPECT_EQ(connection->a.counters["tx_data_packets"], 1U);
    }

    std::optional<Connection> connection;
    ibv_qp_ex* qp = nullptr;
    ibv_cq_ex* receive_cq = nullptr;
};

TEST_F(Extended, every_kind_of_payload_goes_in_one_batch) {
    const Buffer& source = connection->a.buffer;
    const std::array sges{source.sge(20000, 5000), source.sge(25000, 1)};
    const std::array<ibv_data_buf, 2> pieces{
        {{&source.bytes[40000], 60}, {&source.bytes[40060], 4}}};

    ibv_wr_start(qp);
    add_write(0, 0);
    set_sge(0, 10000);
    add_write(1, 20000);
    ibv_wr_set_sge_list(qp, sges.size(), sges.data());
    add_write(2, 30000);
    ibv_wr_set_inline_data(qp, &source.bytes[30000], 33);
    add_write(3, 40000);
    ibv_wr_set_inline_data_list(qp, pieces.size(), pieces.data());
    ASSERT_EQ(ibv_wr_complete(qp), 0);

    uint64_t id = 0;
    for (const auto& [offset, length] :
         {std::pair(0, 10000), {20000, 5001}, {30000, 33}, {40000, 64}}) {
        connection->expect(offset, offset, length);
        expect_success(id++);
    }
    EXPECT_TRUE(connection->intact());
    EXPECT_EQ(connection->a.counters["doorbells"], 1U);
}

TEST_F(Extended, immediates_are_read_field_by_field) {
    connection->b.post_receives(2);
    ibv_poll_cq_attr poll_attr{};
    EXPECT_EQ(ibv_start_poll(receive_cq, &poll_attr), ENOENT);

    ibv_wr_start(qp);
    for (const uint32_t id : {0, 1}) {
        const RemoteAddress target = connection->b.buffer.remote();
        qp->wr_id = id;
        ibv_wr_rdma_write_imm(qp, target.rkey, target.address, htobe32(70 + id));
        set_sge(0, 5000 + id);
    }
    ASSERT_EQ(ibv_wr_complete(qp), 0);
    connection->expect(0, 0, 5001);
    expect_success(0);
    expect_success(1);
    connection->b.counters.await_rise("rx_immediates", 2);

    ASSERT_EQ(ibv_start_poll(receive_cq, &poll_attr), 0);
    for (const uint32_t id : {0, 1}) {
        EXPECT_EQ(receive_cq->wr_id, id);
        EXPECT_EQ(receive_cq->status, IBV_WC_SUCCESS);
        EXPECT_EQ(ibv_wc_read_opcode(receive_cq), IBV_WC_RECV_RDMA_WITH_IMM);
        EXPECT_EQ(ibv_wc_read_wc_flags(receive_cq), IBV_WC_WITH_IMM);
        EXPECT_EQ(be32toh(ibv_wc_read_imm_data(receive_cq)), 70 + id);
        EXPECT_EQ(ibv_wc_read_byte_len(receive_cq), 5000 + id);
        EXPECT_EQ(ibv_wc_read_qp_num(receive_cq), connection->b.qp()->qp_num);
        EXPECT_EQ(ibv_wc_read_src_qp(receive_cq), connection->a.qp()->qp_num);
        EXPECT_EQ(ibv_next_poll(receive_cq), id == 0 ? 0 : ENOENT);
    }
    ibv_end_poll(receive_cq);
    EXPECT_TRUE(connection->intact());
}

TEST_F(Extended, aborted_batch_posts_nothing) {
    ibv_wr_start(qp);
    add_write(50, 0);
    set_sge(0, 100);
    ibv_wr_abort(qp);
    expect_nothing_posted();
}

TEST_F(Extended, one_fault_refuses_the_whole_batch) {
    const auto result_with = [&](const std::function<void()>& fault) {
        ibv_wr_start(qp);
        add_write(50, 0);
        set_sge(0, 100);
        fault();
        return ibv_wr_complete(qp);
    };
    const uint64_t word = 0;
    EXPECT_EQ(result_with([&] { ibv_wr_atomic_write(qp, 0, 0, &word); }), EOPNOTSUPP);
    EXPECT_EQ(result_with([&] { ibv_wr_set_ud_addr(qp, nullptr, 0, 0); }), EINVAL);
    EXPECT_EQ(result_with([&] {
                  ibv_wr_rdma_read(qp, 0, 0);
                  ibv_wr_set_inline_data(qp, connection->a.buffer.bytes.data(), 8);
              }),
              EINVAL);
    EXPECT_EQ(result_with([&] {
                  ibv_wr_atomic_fetch_add(qp, 0, 0, 1);
                  set_sge(0, 7);
              }),
              EINVAL);
    EXPECT_EQ(result_with([&] {
                  add_write(51, 0);
                  ibv_wr_set_inline_data(qp, connection->a.buffer.bytes.data(), 513);
              }),
              EINVAL);
    EXPECT_EQ(result_with([&] {
                  for (uint32_t index = 0; index < kSendDepth; index++) {
                      add_write(51, 0);
                      set_sge(0, 1);
                  }
              }),
              ENOMEM);
    expect_nothing_posted();
}

}  // namespace
}  // namespace selftest
