// SPDX-License-Identifier: BSD-2-Clause
//
// Changing a memory region.

#include "rc/fixture.h"

namespace selftest {
namespace {

using Reregistration = OnDirectLink;

TEST_F(Reregistration, grants_and_withdraws_rights) {
    Pair pair({.access = IBV_ACCESS_REMOTE_READ});
    ibv_mr* mr = pair.b.buffer.mr.get();
    ASSERT_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, kAllRights), 0);
    pair.a.perform(write_of(5000));
    pair.b.expect(5000);

    ASSERT_EQ(
        ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, IBV_ACCESS_LOCAL_WRITE),
        0);
    pair.a.perform(write_of(100, 6000), IBV_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(pair.intact());
    EXPECT_GE(pair.b.counters["rx_access_denied"], 1U);
}

TEST_F(Reregistration, moves_a_region_between_domains) {
    Pair pair;
    const Pd other(check(ibv_alloc_pd(pair.b.port.context.get()), "cannot allocate a PD"));
    const auto move_to = [&](const Pd& pd) {
        return ibv_rereg_mr(pair.b.buffer.mr.get(), IBV_REREG_MR_CHANGE_PD, pd.get(), nullptr, 0,
                            0);
    };
    ASSERT_EQ(move_to(other), 0);
    EXPECT_EQ(ibv_dealloc_pd(other.get()), EBUSY);
    pair.a.perform(read_of(100), IBV_WC_REM_ACCESS_ERR);
    EXPECT_GE(pair.b.counters["rx_bad_rkey"], 1U);

    ASSERT_EQ(move_to(pair.b.port.pd), 0);
    pair.a.reset();
    pair.b.reset();
    pair.connect();
    pair.a.perform(read_of(100));
    pair.a.expect(100);
    EXPECT_TRUE(pair.intact());
}

TEST_F(Reregistration, gives_a_region_other_memory) {
    constexpr size_t kStart = 30001;
    Pair pair;
    ASSERT_EQ(ibv_rereg_mr(pair.b.buffer.mr.get(), IBV_REREG_MR_CHANGE_TRANSLATION, nullptr,
                           &pair.b.buffer.bytes[kStart], 9000, 0),
              0);
    pair.a.perform(read_of(9000, kStart));
    pair.a.expect(9000, kStart, kStart);
    pair.a.perform(read_of(100), IBV_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(pair.intact());
    EXPECT_GE(pair.b.counters["rx_out_of_bounds"], 1U);
}

}  // namespace
}  // namespace selftest
