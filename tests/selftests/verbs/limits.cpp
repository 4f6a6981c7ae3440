// SPDX-License-Identifier: BSD-2-Clause
//
// What the device lacks is refused by the call itself, and each advertised limit is true.

#include <array>
#include <fstream>

#include "support/fixture.h"
#include "support/raw_sender.h"

namespace selftest {
namespace {

using Limits = OnDirectLink;

ibv_device_attr limits_of(const Port& port) {
    ibv_device_attr limits{};
    check(ibv_query_device(port.context.get(), &limits), "cannot query the device");
    return limits;
}

// Returns 0 or the errno of creating a QP like the side's, but edited.
int try_create_qp(const Side& side, const std::function<void(ibv_qp_init_attr_ex&)>& edit) {
    ibv_qp_init_attr_ex attr{
        .send_cq = side.endpoint.send_cq.get(),
        .recv_cq = side.endpoint.recv_cq.get(),
        .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = side.port.pd.get(),
    };
    edit(attr);
    return refusal(Qp(ibv_create_qp_ex(side.port.context.get(), &attr)).get());
}

void expect_unharmed(Connection& connection) {
    // A request that was taken by mistake would hold up the next until it timed out.
    ASSERT_FALSE(testing::Test::HasFailure());
    connection.write({.offset = 5000, .length = 100});
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.a.counters["local_errors"], 0U);
}

TEST_F(Limits, other_opcodes_and_flags_are_refused) {
    Connection connection;
    for (const ibv_wr_opcode opcode : {IBV_WR_ATOMIC_WRITE, IBV_WR_TSO, IBV_WR_DRIVER1}) {
        EXPECT_EQ(connection.try_post({.length = 8},
                                      [&](ibv_send_wr& request) { request.opcode = opcode; }),
                  EOPNOTSUPP)
            << "opcode " << opcode;
    }
    EXPECT_EQ(connection.try_post({.length = 8, .flags = IBV_SEND_IP_CSUM}), EOPNOTSUPP);
    EXPECT_EQ(connection.try_post({.length = 8, .flags = 1U << 31}), EOPNOTSUPP);
    expect_unharmed(connection);
}

TEST_F(Limits, mrc_qp_takes_only_writes) {
    Connection connection({.connected = false});
    RawSender sender(connection, MRC_QP_KIND_MRC);
    sender.connect();
    for (const ibv_wr_opcode opcode :
         {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_CMP_AND_SWP,
          IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_SEND_WITH_INV, IBV_WR_LOCAL_INV, IBV_WR_BIND_MW}) {
        ibv_sge sge{};
        ibv_send_wr request = connection.request({.length = 8}, sge);
        request.opcode = opcode;
        ibv_send_wr* refused = nullptr;
        ASSERT_EQ(sender.qp.sends().post(&request, &refused), EOPNOTSUPP) << "opcode " << opcode;
    }
    ASSERT_EQ(sender.try_post(100), 0);
    connection.expect(0, 0, 100);
    EXPECT_EQ(sender.await_status(), IBV_WC_SUCCESS);
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.a.counters["ext_tx_packets"], 0U);
}

TEST_F(Limits, chain_is_posted_up_to_the_refused_request) {
    Connection connection;
    std::array<ibv_sge, 2> sges{};
    ibv_send_wr third = connection.request({.offset = 200, .length = 50}, sges[0]);
    ibv_send_wr second{.next = &third, .opcode = IBV_WR_ATOMIC_WRITE};
    ibv_send_wr first = connection.request({.length = 50, .flags = 0}, sges[1]);
    first.next = &second;

    ibv_send_wr* refused = nullptr;
    EXPECT_EQ(ibv_post_send(connection.a.qp(), &first, &refused), EOPNOTSUPP);
    EXPECT_EQ(refused, &second);
    connection.expect(0, 0, 50);
    expect_unharmed(connection);
}

TEST_F(Limits, other_kinds_of_qp_are_refused) {
    const Side side({"mrc_a"}, {}, 0);
    for (const ibv_qp_type type :
         {IBV_QPT_UC, IBV_QPT_RAW_PACKET, IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV, IBV_QPT_DRIVER}) {
        EXPECT_EQ(try_create_qp(side, [&](auto& attr) { attr.qp_type = type; }), EOPNOTSUPP)
            << "type " << type;
    }
    EXPECT_EQ(try_create_qp(side,
                            [](auto& attr) {
                                attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
                                attr.send_ops_flags =
                                    IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_ATOMIC_WRITE;
                            }),
              EOPNOTSUPP);
    EXPECT_EQ(try_create_qp(side,
                            [](auto& attr) {
                                attr.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
                                attr.create_flags = IBV_QP_CREATE_SCATTER_FCS;
                            }),
              EOPNOTSUPP);
    EXPECT_EQ(try_create_qp(side, [](auto& attr) { attr.recv_cq = nullptr; }), EINVAL);
    EXPECT_EQ(ibv_qp_to_qp_ex(side.qp()), nullptr);
}

TEST_F(Limits, missing_verbs_are_neither_advertised_nor_accepted) {
    const Side side({"mrc_a"}, {}, 0);
    const ibv_device_attr limits = limits_of(side.port);
    EXPECT_FALSE(limits.device_cap_flags & (IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_XRC));

    ibv_pd* pd = side.port.pd.get();
    ibv_srq_init_attr srq_attr{.attr = {.max_wr = 1, .max_sge = 1}};
    ibv_srq* srq = check(ibv_create_srq(pd, &srq_attr), "cannot create an SRQ");
    EXPECT_EQ(ibv_modify_srq(srq, &srq_attr.attr, IBV_SRQ_MAX_WR), EOPNOTSUPP);
    EXPECT_EQ(ibv_destroy_srq(srq), 0);
    // An RC QP is in no group.
    const ibv_gid group{.raw = {0xff, 0x0e}};
    EXPECT_EQ(ibv_attach_mcast(side.qp(), &group, 0), EINVAL);
    EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 0, 4096, 0, -1, Buffer::kWritable)), EOPNOTSUPP);
    EXPECT_EQ(refusal(ibv_reg_mr(pd, side.buffer.bytes.data(), 1, IBV_ACCESS_ON_DEMAND)),
              EOPNOTSUPP);
    ibv_cq_init_attr_ex stamped{.cqe = 1, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
    EXPECT_EQ(refusal(ibv_create_cq_ex(side.port.context.get(), &stamped)), EOPNOTSUPP);
}

TEST_F(Limits, region_with_every_right_takes_writes) {
    Connection connection;
    const Buffer target(connection.b.port, 100, 0,
                        Buffer::kWritable | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                            IBV_ACCESS_RELAXED_ORDERING);
    connection.a.endpoint.post_write(0, connection.a.buffer.sge(0, 100), target.remote());
    EXPECT_EQ(await_completion(connection.a.endpoint.send_cq.get()).status, IBV_WC_SUCCESS);
    EXPECT_TRUE(
        std::equal(target.bytes.begin(), target.bytes.end(), connection.a.buffer.bytes.begin()));
}

TEST_F(Limits, queues_reach_their_maximum_and_no_further) {
    const Side side({"mrc_a"}, {}, 0);
    const ibv_device_attr limits = limits_of(side.port);
    const std::pair<uint32_t ibv_qp_cap::*, int> maxima[] = {
        {&ibv_qp_cap::max_send_wr, limits.max_qp_wr}, {&ibv_qp_cap::max_recv_wr, limits.max_qp_wr},
        {&ibv_qp_cap::max_send_sge, limits.max_sge},  {&ibv_qp_cap::max_recv_sge, limits.max_sge},
        {&ibv_qp_cap::max_inline_data, 512},
    };
    for (const auto& limit : maxima) {
        SCOPED_TRACE(limit.second);
        EXPECT_EQ(try_create_qp(side, [&](auto& attr) { attr.cap.*limit.first = limit.second; }),
                  0);
        EXPECT_EQ(
            try_create_qp(side, [&](auto& attr) { attr.cap.*limit.first = limit.second + 1; }),
            EINVAL);
    }

    const auto try_create_cq = [&](int entries, int vector) {
        return refusal(
            Cq(ibv_create_cq(side.port.context.get(), entries, nullptr, nullptr, vector)).get());
    };
    EXPECT_EQ(try_create_cq(limits.max_cqe, 0), 0);
    EXPECT_EQ(try_create_cq(limits.max_cqe + 1, 0), EINVAL);
    EXPECT_EQ(try_create_cq(0, 0), EINVAL);
    EXPECT_EQ(try_create_cq(-1, 0), EINVAL);
    EXPECT_EQ(try_create_cq(1, side.port.context->num_comp_vectors), EINVAL);

    ibv_cq* cq = side.endpoint.send_cq.get();
    EXPECT_EQ(ibv_resize_cq(cq, limits.max_cqe), 0);
    EXPECT_EQ(ibv_resize_cq(cq, limits.max_cqe + 1), EINVAL);
    EXPECT_EQ(ibv_resize_cq(cq, 0), EINVAL);

    const auto try_create_srq = [&](uint32_t receives, uint32_t sges) {
        ibv_srq_init_attr attr{.attr = {.max_wr = receives, .max_sge = sges}};
        ibv_srq* srq = ibv_create_srq(side.port.pd.get(), &attr);
        return srq ? ibv_destroy_srq(srq) : errno;
    };
    EXPECT_EQ(try_create_srq(limits.max_srq_wr, 1), 0);
    EXPECT_EQ(try_create_srq(limits.max_srq_wr + 1, 1), EINVAL);
    EXPECT_EQ(try_create_srq(1, limits.max_srq_sge), 0);
    EXPECT_EQ(try_create_srq(1, limits.max_srq_sge + 1), EINVAL);
}

TEST_F(Limits, outstanding_reads_reach_their_maximum_and_no_further) {
    const Side side({"mrc_a"}, {}, 0);
    const ibv_device_attr limits = limits_of(side.port);
    EXPECT_EQ(limits.atomic_cap, IBV_ATOMIC_HCA);
    const auto expect_maximum = [&](Transition step, uint8_t ibv_qp_attr::*field, int maximum) {
        EXPECT_EQ(maximum, 128);
        step.attr.*field = maximum + 1;
        EXPECT_EQ(side.endpoint.try_modify(step), EINVAL);
        step.attr.*field = maximum;
        EXPECT_EQ(side.endpoint.try_modify(step), 0);
    };
    side.endpoint.modify(to_init());
    expect_maximum(to_rtr(side.port, side.endpoint.address()), &ibv_qp_attr::max_dest_rd_atomic,
                   limits.max_qp_rd_atom);
    expect_maximum(to_rts(), &ibv_qp_attr::max_rd_atomic, limits.max_qp_init_rd_atom);
}

TEST_F(Limits, requests_beyond_the_granted_sizes_are_refused) {
    Connection connection(
        {.queues = {.cap = {.max_send_wr = 4, .max_send_sge = 2, .max_inline_data = 40}}});
    const ibv_qp_cap granted = connection.a.query(IBV_QP_CAP).cap;
    EXPECT_GE(granted.max_inline_data, 8U * 40);
    std::vector<ibv_sge> sges(granted.max_send_sge + 1, connection.a.buffer.sge(0, 1));
    const auto try_sges = [&](size_t count) {
        return connection.try_post({}, [&](ibv_send_wr& request) {
            request.sg_list = sges.data();
            request.num_sge = static_cast<int>(count);
        });
    };
    EXPECT_EQ(try_sges(sges.size()), EINVAL);
    sges[0].length = connection.a.port.attributes().max_msg_sz;
    EXPECT_EQ(try_sges(2), EINVAL);

    constexpr unsigned int kInline = IBV_SEND_SIGNALED | IBV_SEND_INLINE;
    EXPECT_EQ(connection.try_post({.length = granted.max_inline_data + 1, .flags = kInline}),
              EINVAL);
    connection.write({.length = granted.max_inline_data, .flags = kInline});

    ibv_recv_wr receive{.sg_list = sges.data(),
                        .num_sge = static_cast<int>(granted.max_recv_sge + 1)};
    ibv_recv_wr* refused = nullptr;
    EXPECT_EQ(ibv_post_recv(connection.a.qp(), &receive, &refused), EINVAL);
    EXPECT_EQ(refused, &receive);
    expect_unharmed(connection);
}

TEST_F(Limits, rings_hold_exactly_what_was_granted) {
    Connection connection(
        {.queues = {.cap = {.max_send_wr = 5, .max_recv_wr = 3, .max_send_sge = 1}},
         .connected = false});
    const ibv_qp_cap granted = connection.a.query(IBV_QP_CAP).cap;
    EXPECT_EQ(granted.max_send_wr, 8U);
    EXPECT_EQ(granted.max_recv_wr, 4U);

    // Nothing completes until B is connected.
    connection.a.endpoint.connect(connection.b.endpoint.address());
    for (size_t index = 0; index < granted.max_send_wr; index++) {
        connection.post({.offset = index * 10, .length = 9});
    }
    EXPECT_EQ(connection.try_post({}), ENOMEM);
    connection.a.post_receives(granted.max_recv_wr);
    EXPECT_EQ(connection.a.try_post_receive(), ENOMEM);

    connection.b.endpoint.connect(connection.a.endpoint.address());
    connection.complete();
    expect_unharmed(connection);
}

size_t count_ring_mappings() {
    std::ifstream maps("/proc/self/maps");
    size_t count = 0;
    for (std::string line; std::getline(maps, line);) {
        count += line.find("uverbs") != std::string::npos;
    }
    return count;
}

TEST_F(Limits, many_rings_share_few_mappings_and_release_them) {
    constexpr size_t kEndpoints = 500;
    const Port port("mrc_a");
    std::deque<Endpoint> endpoints;
    for (size_t index = 0; index < kEndpoints; index++) {
        endpoints.emplace_back(
            port, QueueOptions{.cap = {.max_send_wr = 4, .max_recv_wr = 4}, .cq_entries = 4});
    }
    EXPECT_GT(count_ring_mappings(), 0U);
    EXPECT_LT(count_ring_mappings(), kEndpoints / 10);
    endpoints.clear();
    EXPECT_EQ(count_ring_mappings(), 0U);
}

TEST_F(Limits, pd_in_use_is_not_freed) {
    Connection connection;
    EXPECT_EQ(ibv_dealloc_pd(connection.a.port.pd.get()), EBUSY);
    expect_unharmed(connection);
}

}  // namespace
}  // namespace selftest
