// SPDX-License-Identifier: BSD-2-Clause
//
// Reads and atomics that the target must refuse.

#include "rc/fixture.h"

namespace selftest {
namespace {

struct Denial {
    const char* name;
    Request request;
    const char* counter;
    int region_lacks = 0;
    unsigned int qp_lacks = 0;
};
using Denied = With<OnDirectLink, Denial>;

TEST_P(Denied, fails_both_qps_and_changes_no_byte) {
    const Denial& denial = GetParam();
    Pair pair({.access = kAllRights & ~denial.region_lacks,
               .qp_access = kRemoteRights & ~denial.qp_lacks});
    pair.a.perform(denial.request, IBV_WC_REM_ACCESS_ERR);
    await_event(pair.b.port, IBV_EVENT_QP_ACCESS_ERR);
    EXPECT_EQ(pair.a.state(), IBV_QPS_ERR);
    EXPECT_EQ(pair.b.state(), IBV_QPS_ERR);
    EXPECT_TRUE(pair.intact());
    EXPECT_GE(pair.b.counters[denial.counter], 1U);
}

Request with_no_key(Request request) {
    request.rkey = 0;
    return request;
}

const Denial kDenials[] = {
    {"read_by_region", read_of(100), "rx_access_denied", IBV_ACCESS_REMOTE_READ},
    {"read_by_qp", read_of(100), "rx_access_denied", 0, IBV_ACCESS_REMOTE_READ},
    {"read_by_key", with_no_key(read_of(100)), "rx_bad_rkey"},
    {"read_past_end", {IBV_WR_RDMA_READ, 0, 60 * kKiB + 1, 4 * kKiB}, "rx_out_of_bounds"},
    {"read_before_start", {IBV_WR_RDMA_READ, 0, SIZE_MAX, 100}, "rx_out_of_bounds"},
    {"atomic_by_region", fetch_add(1), "rx_access_denied", IBV_ACCESS_REMOTE_ATOMIC},
    {"atomic_by_qp", fetch_add(1), "rx_access_denied", 0, IBV_ACCESS_REMOTE_ATOMIC},
    {"atomic_by_key", with_no_key(fetch_add(1)), "rx_bad_rkey"},
    {"atomic_past_end", fetch_add(1, 0, 64 * kKiB), "rx_out_of_bounds"},
};
INSTANTIATE_TEST_SUITE_P(, Denied, testing::ValuesIn(kDenials), ByName());

}  // namespace
}  // namespace selftest
