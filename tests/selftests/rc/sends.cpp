// SPDX-License-Identifier: BSD-2-Clause
//
// Sends, and the receives that take them.

#include "rc/fixture.h"
#include "support/raw_sender.h"

namespace selftest {
namespace {

using Sends = EachPostingWay;
INSTANTIATE_TEST_SUITE_P(, Sends, testing::ValuesIn(kPostingWays), ByName());

TEST_P(Sends, of_each_size_fill_no_more_than_their_length) {
    Pair pair({.wr_calls = GetParam().wr_calls});
    for (const size_t length : kLengths) {
        pair.b.post_receive(50 * kMtu, 3);
        EXPECT_EQ(pair.a.perform(send_of(length, length % 7)).opcode, IBV_WC_SEND);
        const ibv_wc received = pair.b.await_receive();
        EXPECT_EQ(received.opcode, IBV_WC_RECV);
        EXPECT_EQ(received.byte_len, length);
        EXPECT_EQ(received.wc_flags, 0U);
        EXPECT_EQ(received.qp_num, pair.b.qp()->qp_num);
        pair.b.expect(length, 3, length % 7);
        EXPECT_TRUE(pair.intact()) << length;
    }
    EXPECT_EQ(pair.b.extension["ext_rx_sends"], std::size(kLengths));
}

TEST_P(Sends, carry_an_immediate) {
    Pair pair({.wr_calls = GetParam().wr_calls});
    for (const size_t length : kLengths) {
        const uint32_t immediate = 0x01020304 + length;
        pair.b.post_receive(length);
        pair.a.perform({.opcode = IBV_WR_SEND_WITH_IMM, .length = length, .immediate = immediate});
        const ibv_wc received = pair.b.await_receive();
        EXPECT_EQ(received.opcode, IBV_WC_RECV);
        EXPECT_EQ(received.byte_len, length);
        EXPECT_EQ(received.wc_flags, IBV_WC_WITH_IMM);
        EXPECT_EQ(be32toh(received.imm_data), immediate);
        pair.b.expect(length);
        EXPECT_TRUE(pair.intact()) << length;
    }
    EXPECT_EQ(pair.b.extension["ext_rx_sends"], std::size(kLengths));
}

TEST_P(Sends, inline_are_copied_at_the_post_and_may_be_eight_times_the_size_asked_for) {
    Pair pair({.wr_calls = GetParam().wr_calls});
    ASSERT_EQ(pair.a.query(IBV_QP_CAP).cap.max_inline_data, 512U);
    std::vector<uint8_t> bytes(pair.a.expected.begin(), pair.a.expected.begin() + 512);
    pair.a.post({.opcode = IBV_WR_SEND,
                 .flags = IBV_SEND_INLINE,
                 .sges = {{reinterpret_cast<uintptr_t>(bytes.data()), 512, 0}}});
    std::ranges::fill(bytes, 0);
    pair.b.post_receive(512);
    pair.a.complete();
    EXPECT_EQ(pair.b.await_receive().byte_len, 512U);
    pair.b.expect(512);
    EXPECT_TRUE(pair.intact());
}

TEST_P(Sends, gather_and_scatter) {
    Pair pair({.wr_calls = GetParam().wr_calls});
    const Buffer& from = pair.a.buffer;
    const Buffer& to = pair.b.buffer;
    pair.b.post_receive({to.sge(9000, 7), to.sge(0, 0), to.sge(100, 2500), to.sge(20000, 9000)});
    pair.a.perform({.opcode = IBV_WR_SEND, .sges = {from.sge(5000, 1500), from.sge(1, 3000)}});
    EXPECT_EQ(pair.b.await_receive().byte_len, 4500U);
    pair.b.expect(7, 9000, 5000);
    pair.b.expect(1493, 100, 5007);
    pair.b.expect(1007, 1593, 1);
    pair.b.expect(1993, 20000, 1008);
    EXPECT_TRUE(pair.intact());
}

TEST_P(Sends, wake_a_solicited_only_cq_only_if_solicited) {
    Pair pair({.wr_calls = GetParam().wr_calls});
    const Endpoint& receiver = pair.b.endpoint;
    ASSERT_EQ(ibv_req_notify_cq(receiver.recv_cq.get(), 1), 0);
    for (const unsigned int flags : {0, int{IBV_SEND_SOLICITED}}) {
        EXPECT_FALSE(is_readable(receiver.channel->fd));
        pair.b.post_receive(3 * kMtu);
        pair.a.perform(with_flags(send_of(3 * kMtu), flags));
        pair.b.await_receive();
    }
    ibv_ack_cq_events(take_cq_event(receiver.channel.get()), 1);
}

using SendFaults = OnDirectLink;

TEST_F(SendFaults, too_short_a_receive_is_a_length_error) {
    Pair pair;
    pair.b.post_receive(2 * kMtu);
    pair.b.post_receive(4 * kMtu);
    pair.a.post(send_of(2 * kMtu + 1));
    pair.a.post(send_of(1));
    pair.a.complete(IBV_WC_REM_INV_REQ_ERR);
    pair.a.complete(IBV_WC_WR_FLUSH_ERR);
    pair.b.await_receive(IBV_WC_LOC_LEN_ERR);
    pair.b.await_receive(IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQ(pair.b.state(), IBV_QPS_ERR);
    EXPECT_TRUE(pair.intact());
    EXPECT_GE(pair.b.extension["ext_rx_send_too_long"], 1U);
}

TEST_F(SendFaults, bad_key_in_a_receive_is_a_protection_error) {
    Pair pair;
    ibv_sge sge = pair.b.buffer.sge(0, kMtu);
    sge.lkey ^= 1;
    pair.b.post_receive({sge});
    pair.a.perform(send_of(100), IBV_WC_REM_OP_ERR);
    pair.b.await_receive(IBV_WC_LOC_PROT_ERR);
    EXPECT_TRUE(pair.intact());
    EXPECT_GE(pair.b.counters["local_errors"], 1U);
}

TEST_F(SendFaults, receive_needs_the_right_to_write_locally) {
    Pair pair({.access = 0});
    pair.b.post_receive(kMtu);
    pair.a.perform(send_of(100), IBV_WC_REM_OP_ERR);
    pair.b.await_receive(IBV_WC_LOC_PROT_ERR);
    EXPECT_TRUE(pair.intact());
}

TEST_F(SendFaults, libmrc_qp_answers_with_an_invalid_request_nak) {
    Connection connection({.connected = false});
    RawSender strict(connection, MRC_QP_KIND_MRC);
    strict.connect();
    ibv_send_wr request{.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
    ibv_send_wr* refused = nullptr;
    EXPECT_EQ(strict.qp.sends().post(&request, &refused), EOPNOTSUPP);

    ASSERT_EQ(ibv_post_send(connection.b.qp(), &request, &refused), 0);
    EXPECT_EQ(await_completion(connection.b.endpoint.send_cq.get()).status, IBV_WC_REM_INV_REQ_ERR);
    EXPECT_TRUE(strict.has_failed());
    EXPECT_GE(connection.a.counters["rx_bad_opcode"], 1U);
}

}  // namespace
}  // namespace selftest
