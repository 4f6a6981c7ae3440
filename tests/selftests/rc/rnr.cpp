// SPDX-License-Identifier: BSD-2-Clause
//
// Requests that find no receive.

#include "rc/fixture.h"

namespace selftest {
namespace {

struct Consumer {
    const char* name;
    ibv_wr_opcode opcode;
    size_t length;
};
using Rnr = With<OnDirectLink, Consumer>;
INSTANTIATE_TEST_SUITE_P(
    , Rnr,
    testing::Values(Consumer{"short_send", IBV_WR_SEND, 100},
                    Consumer{"long_send", IBV_WR_SEND, 20 * kMtu},
                    Consumer{"short_immediate", IBV_WR_RDMA_WRITE_WITH_IMM, 100},
                    Consumer{"long_immediate", IBV_WR_RDMA_WRITE_WITH_IMM, 20 * kMtu}),
    ByName());

TEST_P(Rnr, late_receive_is_waited_for) {
    const size_t length = GetParam().length;
    Pair pair({.rnr_timer = 20});
    pair.a.post({.opcode = GetParam().opcode, .length = length});
    pair.a.post(write_of(kMtu, 32 * kKiB));
    pair.a.extension.await_rise("ext_rx_rnr_naks");
    std::this_thread::sleep_for(400ms);
    EXPECT_FALSE(poll_completion(pair.a.endpoint.send_cq.get()));
    EXPECT_NE(pair.b.word(32 * kKiB), pair.a.word(32 * kKiB)) << "a later Write has passed it";

    pair.b.post_receive(length);
    pair.a.complete_all();
    EXPECT_EQ(pair.b.await_receive().byte_len, length);
    pair.b.expect(length);
    pair.b.expect(kMtu, 32 * kKiB, 32 * kKiB);
    EXPECT_TRUE(pair.intact());
    EXPECT_GE(pair.b.extension["ext_tx_rnr_naks"], 2U);
}

TEST_P(Rnr, each_retry_waits_for_the_timer_until_none_is_left) {
    for (const uint8_t retries : {0, 2}) {
        Pair pair({.rnr_retry = retries, .rnr_timer = 26});  // 81.92 ms
        const Clock::time_point start = Clock::now();
        pair.a.post({.opcode = GetParam().opcode, .length = GetParam().length});
        pair.a.post(write_of(1));
        pair.a.complete(IBV_WC_RNR_RETRY_EXC_ERR);
        EXPECT_GE(Clock::now() - start, retries * 81ms);
        pair.a.complete(IBV_WC_WR_FLUSH_ERR);
        EXPECT_EQ(pair.b.state(), IBV_QPS_RTS);
        EXPECT_GT(pair.a.extension["ext_rx_rnr_naks"], retries);
        EXPECT_EQ(pair.a.extension["ext_rnr_retries_exceeded"], 1U);
    }
}

using WaitingSend = OnDirectLink;

TEST_F(WaitingSend, does_not_keep_its_qp_from_answering) {
    Pair pair;
    pair.b.post(send_of(100, 50000));
    pair.b.extension.await_rise("ext_rx_rnr_naks");
    pair.a.perform(read_of(20 * kMtu));
    pair.a.expect(20 * kMtu);
    EXPECT_TRUE(pair.intact());

    pair.a.post_receive(100, 50000);
    pair.b.complete();
    pair.a.await_receive();
    pair.a.expect(100, 50000, 50000);
    EXPECT_TRUE(pair.intact());
}

}  // namespace
}  // namespace selftest
