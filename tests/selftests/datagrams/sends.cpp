// SPDX-License-Identifier: BSD-2-Clause
//
// What a datagram can carry, and what a UD QP refuses to send.

#include "datagrams/fixture.h"

namespace selftest {
namespace {

struct Posting {
    const char* name;
    bool wr_calls;
};
constexpr Posting kPostings[] = {{"post_send", false}, {"wr_calls", true}};
using Datagrams = With<OnDirectLink, Posting>;

TEST_P(Datagrams, of_every_size_arrive_whole) {
    DatagramPair pair({.wr_calls = GetParam().wr_calls});
    for (const size_t length : {0, 1, 2, 3, 4, 255, 1024, 4095, 4096}) {
        const ibv_wc received = pair.expect_delivery({.length = length, .offset = length % 7});
        EXPECT_EQ(received.opcode, IBV_WC_RECV);
        EXPECT_EQ(received.wc_flags, IBV_WC_GRH);
        EXPECT_EQ(received.qp_num, pair.b.qp->qp_num);
    }
    EXPECT_EQ(pair.a.extension["ext_tx_datagrams"], 9U);
    EXPECT_EQ(pair.b.extension["ext_rx_datagrams"], 9U);
}

TEST_P(Datagrams, carry_an_immediate) {
    DatagramPair pair({.wr_calls = GetParam().wr_calls});
    for (const size_t length : {0, 4096}) {
        const ibv_wc received = pair.expect_delivery({.length = length, .immediate = 0x01020304});
        EXPECT_EQ(received.wc_flags, IBV_WC_GRH | IBV_WC_WITH_IMM);
        EXPECT_EQ(be32toh(received.imm_data), 0x01020304U);
    }
}

TEST_P(Datagrams, are_gathered_and_scattered) {
    DatagramPair pair({.wr_calls = GetParam().wr_calls});
    const Buffer& source = pair.a.source;
    const Buffer& landing = pair.b.landing;
    // The GRH ends within the second buffer, and the third is before that.
    pair.b.post_receive({landing.sge(0, 30), landing.sge(5000, 1010), landing.sge(100, 2000)});
    pair.a.send({.sges = {source.sge(7000, 1000), source.sge(0, 0), source.sge(1, 499),
                          source.sge(500, 1)}});

    EXPECT_EQ(pair.b.await_receive().byte_len, kGrhBytes + 1500);
    EXPECT_TRUE(
        std::ranges::equal(landing.bytes.subspan(5010, 1000), source.bytes.subspan(7000, 1000)));
    EXPECT_TRUE(std::ranges::equal(landing.bytes.subspan(100, 500), source.bytes.subspan(1, 500)));
    for (const size_t beyond : {30, 600, 6010}) {
        EXPECT_EQ(landing.bytes[beyond], Buffer::kBlank);
    }
}

// The address is at the end of the same entry, so the longest inline payload must leave it alone.
TEST_P(Datagrams, go_inline_up_to_what_was_granted) {
    DatagramPair pair({.wr_calls = GetParam().wr_calls});
    ibv_qp_attr attr{};
    ibv_qp_init_attr init_attr{};
    ASSERT_EQ(ibv_query_qp(pair.a.qp.get(), &attr, IBV_QP_CAP, &init_attr), 0);
    const size_t granted = attr.cap.max_inline_data;
    EXPECT_GE(granted, 64U);

    pair.a.source.mr.reset(ibv_reg_mr(pair.a.port.pd.get(), &attr, 1, 0));
    ASSERT_EQ(pair.a.try_post({.length = granted + 1, .flags = IBV_SEND_INLINE}), EINVAL);
    pair.expect_delivery({.length = 1, .flags = IBV_SEND_INLINE});
    pair.expect_delivery({.length = granted, .flags = IBV_SEND_INLINE});
}

TEST_P(Datagrams, without_an_address_are_refused) {
    DatagramPair pair({.wr_calls = GetParam().wr_calls});
    pair.a.target.reset();
    ASSERT_EQ(pair.a.try_post({.length = 1}), EINVAL);
    pair.a.aim_at(pair.b.port.source.gid, 1 << 24);
    ASSERT_EQ(pair.a.try_post({.length = 1}), EINVAL);

    pair.a.aim_at(pair.b);
    pair.expect_delivery();
    EXPECT_EQ(pair.a.extension["ext_tx_datagrams"], 1U);
}

INSTANTIATE_TEST_SUITE_P(, Datagrams, testing::ValuesIn(kPostings), ByName());

using DatagramSend = WithSettings;

TEST_F(DatagramSend, that_is_too_long_is_lost_without_an_error) {
    DatagramPair pair;
    pair.a.send({.length = kLongestDatagram + 1});
    pair.expect_delivery();
    EXPECT_EQ(pair.a.counters["tx_too_big"], 1U);
    EXPECT_EQ(pair.a.extension["ext_tx_datagrams"], 1U);
}

TEST_F(DatagramSend, is_the_only_operation) {
    DatagramPair pair;
    for (const ibv_wr_opcode opcode :
         {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ, IBV_WR_SEND_WITH_INV,
          IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_LOCAL_INV, IBV_WR_BIND_MW}) {
        ibv_send_wr request{.opcode = opcode};
        ibv_send_wr* refused = nullptr;
        ASSERT_EQ(ibv_post_send(pair.a.qp.get(), &request, &refused), EOPNOTSUPP) << opcode;
    }
    pair.expect_delivery();
}

TEST_F(DatagramSend, with_a_bad_key_fails_the_qp) {
    DatagramPair pair;
    ibv_sge forged = pair.a.source.sge(0, 10);
    forged.lkey++;
    pair.a.post({.sges = {forged}});
    pair.a.post({.length = 10});
    pair.a.complete(IBV_WC_LOC_PROT_ERR);
    pair.a.complete(IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQ(pair.a.state(), IBV_QPS_ERR);
    EXPECT_EQ(pair.a.extension["ext_tx_datagrams"], 0U);

    pair.a.restart();
    pair.expect_delivery();
}

TEST_F(DatagramSend, waits_while_the_qp_is_drained) {
    DatagramPair pair;
    pair.b.post_receives(1);
    pair.a.modify(to_state(IBV_QPS_SQD));
    pair.a.post({.length = 10});
    EXPECT_EQ(pair.a.extension["ext_tx_datagrams"], 0U);
    pair.a.modify(to_state(IBV_QPS_RTS));
    pair.a.complete();
    EXPECT_TRUE(pair.b.holds(pair.b.await_receive(), pair.a, {.length = 10}));
}

TEST_F(DatagramSend, is_refused_by_a_device_that_is_mrc_only) {
    configure("mrc_a", "mrc-only on");
    const Side side({"mrc_a"}, {}, 0);
    ibv_cq* cq = side.endpoint.send_cq.get();
    ibv_qp_init_attr attr{.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UD};
    EXPECT_EQ(refusal(Qp(ibv_create_qp(side.port.pd.get(), &attr)).get()), EOPNOTSUPP);
}

}  // namespace
}  // namespace selftest
