// SPDX-License-Identifier: BSD-2-Clause
//
// Ending a connection while Reads are answered and Sends wait.

#include "rc/fixture.h"

namespace selftest {
namespace {

using Teardown = WithLongRead;

void leave_a_send_waiting(Peer& sender) {
    sender.post(send_of(10 * kMtu, kMiB));
    sender.extension.await_rise("ext_rx_rnr_naks");
}

TEST_F(Teardown, error_state_flushes_reads_and_waiting_sends) {
    Pair pair(kLong);
    leave_a_send_waiting(pair.b);
    begin_read(pair);
    pair.a.post(fetch_add(1));
    // The initiator goes first, as a target that stops gives its responses time to land.
    pair.a.endpoint.modify(to_state(IBV_QPS_ERR));
    pair.b.endpoint.modify(to_state(IBV_QPS_ERR));
    pair.a.complete_all(IBV_WC_WR_FLUSH_ERR);
    pair.b.complete_all(IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Teardown, no_response_lands_after_the_qp_is_destroyed) {
    Pair pair(kLong);
    leave_a_send_waiting(pair.b);
    begin_read(pair);
    pair.a.endpoint.qp.reset();
    pair.a.expected.assign(pair.a.buffer.bytes.begin(), pair.a.buffer.bytes.end());
    std::this_thread::sleep_for(100ms);
    EXPECT_TRUE(pair.intact());
}

TEST_F(Teardown, next_connection_takes_nothing_of_the_last) {
    Pair pair(kLong);
    leave_a_send_waiting(pair.b);
    begin_read(pair);
    pair.a.reset();
    pair.b.reset();
    pair.a.expected.assign(pair.a.buffer.bytes.begin(), pair.a.buffer.bytes.end());
    pair.connect();

    pair.a.post_receive(10 * kMtu, 2 * kMiB);
    pair.a.perform({IBV_WR_RDMA_READ, 0, 3 * kMiB, 20 * kMtu});
    pair.a.expect(20 * kMtu, 0, 3 * kMiB);
    pair.b.perform(send_of(100));
    EXPECT_EQ(pair.a.await_receive().byte_len, 100U);
    pair.a.expect(100, 2 * kMiB, 0);
    EXPECT_TRUE(pair.intact());
}

using LastWord = UnderChaos;

TEST_F(LastWord, read_completes_though_a_later_send_has_made_the_target_leave) {
    Pair pair;
    pair.b.post_receive(0);
    pair.a.post(read_of(64 * kKiB));
    pair.a.post(send_of(0));
    pair.b.await_receive();
    pair.b.endpoint.qp.reset();
    pair.a.complete();
    pair.a.expect(64 * kKiB);
    EXPECT_TRUE(pair.a.intact());
}

TEST_F(Teardown, target_outlives_an_initiator_that_leaves_in_mid_read) {
    PairOptions options = kLong;
    options.path.timeout = 8;
    Pair pair(options);
    begin_read(pair);
    pair.a.endpoint.qp.reset();
    await("the target to give up", [&] { return pair.b.counters["retries_exceeded"] > 0; });
    ibv_qp_attr attr{};
    ibv_qp_init_attr init{};
    ASSERT_EQ(ibv_query_qp(pair.b.qp(), &attr, IBV_QP_STATE, &init), 0);
    EXPECT_EQ(attr.qp_state, IBV_QPS_RTS);
}

}  // namespace
}  // namespace selftest
