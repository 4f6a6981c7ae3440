// SPDX-License-Identifier: BSD-2-Clause
//
// Fetch-and-add and compare-and-swap.

#include "rc/fixture.h"

namespace selftest {
namespace {

using Atomics = EachPostingWay;
INSTANTIATE_TEST_SUITE_P(, Atomics, testing::ValuesIn(kPostingWays), ByName());

TEST_P(Atomics, return_the_old_word_and_leave_the_new) {
    constexpr uint64_t kFirst = 0x01020304ffffffff;
    constexpr uint64_t kSwapped = 0x1122334455667788;
    Pair pair({.wr_calls = GetParam().wr_calls});
    pair.b.set_word(kFirst);

    const ibv_wc added = pair.a.perform(fetch_add(2));
    EXPECT_EQ(added.opcode, IBV_WC_FETCH_ADD);
    EXPECT_EQ(added.byte_len, kWord);
    pair.a.expect_word(kFirst);
    EXPECT_EQ(pair.a.perform(compare_swap(kFirst, 1, 8)).opcode, IBV_WC_COMP_SWAP);
    pair.a.expect_word(kFirst + 2, 8);
    pair.a.perform(compare_swap(kFirst + 2, kSwapped, 17));
    pair.a.expect_word(kFirst + 2, 17);

    pair.b.expect_word(kSwapped);
    EXPECT_TRUE(pair.intact());
    EXPECT_EQ(pair.b.extension["ext_rx_atomics"], 3U);
}

using Atomic = OnDirectLink;

TEST_F(Atomic, misaligned_is_an_invalid_request) {
    Pair pair;
    pair.a.perform(fetch_add(1, 0, 4), IBV_WC_REM_INV_REQ_ERR);
    await_event(pair.b.port, IBV_EVENT_QP_REQ_ERR);
    EXPECT_TRUE(pair.intact());
    EXPECT_GE(pair.b.extension["ext_rx_misaligned"], 1U);
}

TEST_F(Atomic, of_two_qps_on_one_word_never_see_the_same_value) {
    constexpr size_t kCount = 200;
    Pair pair;
    const Qp second = pair.a.create_qp();
    const Qp target = pair.b.create_qp();
    pair.connect(second.get(), target.get());
    pair.b.set_word(0);
    for (size_t index = 0; index < kCount; index++) {
        pair.a.post(fetch_add(1, index * kWord), index % 2 ? second.get() : pair.a.qp());
    }
    std::vector<bool> seen(kCount);
    for (size_t index = 0; index < kCount; index++) {
        const ibv_wc completion = await_completion(pair.a.endpoint.send_cq.get());
        ASSERT_EQ(completion.status, IBV_WC_SUCCESS);
        seen.at(pair.a.word(completion.wr_id * kWord)) = true;
    }
    EXPECT_EQ(std::ranges::count(seen, false), 0);
    EXPECT_EQ(pair.b.word(), kCount);
}

using ChaoticAtomics = UnderChaos;

TEST_F(ChaoticAtomics, are_executed_once_and_in_order) {
    constexpr uint64_t kCount = 400;
    Pair pair;
    pair.b.set_word(0);
    for (uint64_t index = 0; index < kCount; index++) {
        if (index >= 64) {
            pair.a.complete();
        }
        pair.a.post(index % 4 ? fetch_add(1, index * kWord)
                              : compare_swap(index, index + 1, index * kWord));
        pair.a.expect_word(index, index * kWord);
    }
    pair.a.complete_all();
    pair.b.expect_word(kCount);
    EXPECT_TRUE(pair.intact());
    EXPECT_EQ(pair.b.extension["ext_rx_atomics"], kCount);
    EXPECT_GT(pair.b.counters["rx_duplicates"], 0U);
    expect_chaos(pair);
}

}  // namespace
}  // namespace selftest
