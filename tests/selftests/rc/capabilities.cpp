// SPDX-License-Identifier: BSD-2-Clause
//
// What the device says that it can do.

#include "rc/fixture.h"

namespace selftest {
namespace {

using Capabilities = OnDirectLink;

ibv_device_attr device_attributes(const Port& port) {
    ibv_device_attr attr{};
    check(ibv_query_device(port.context.get(), &attr), "cannot query the device");
    return attr;
}

TEST_F(Capabilities, include_all_of_rc) {
    const ibv_device_attr attr = device_attributes(Port("mrc_a"));
    EXPECT_TRUE(attr.device_cap_flags & IBV_DEVICE_RC_RNR_NAK_GEN);
    EXPECT_FALSE(attr.device_cap_flags & IBV_DEVICE_SRQ_RESIZE);
    EXPECT_EQ(attr.atomic_cap, IBV_ATOMIC_HCA);
    EXPECT_EQ(attr.max_sge_rd, attr.max_sge);
    EXPECT_GT(attr.max_srq, 0);
}

TEST_F(Capabilities, as_many_reads_as_stated_can_be_outstanding) {
    const ibv_device_attr attr = device_attributes(Port("mrc_a"));
    const auto limit = static_cast<uint8_t>(attr.max_qp_init_rd_atom);
    EXPECT_EQ(attr.max_qp_rd_atom, limit);
    const Pair greedy({.rd_atomic = static_cast<uint8_t>(limit + 1), .connected = false});
    EXPECT_THROW(greedy.connect(), std::system_error);

    Pair pair({.rd_atomic = limit});
    EXPECT_EQ(pair.a.query(IBV_QP_MAX_QP_RD_ATOMIC).max_rd_atomic, limit);
    for (size_t index = 0; index < 512; index++) {
        if (index >= limit) {
            pair.a.complete();
        }
        pair.a.post(read_of(100, 100 * index));
    }
    pair.a.complete_all();
    pair.a.expect(51200);
    EXPECT_TRUE(pair.intact());
}

TEST_F(Capabilities, srq_may_reach_each_limit_and_not_pass_it) {
    const Port port("mrc_a");
    const ibv_device_attr attr = device_attributes(port);
    const auto refusal_of = [&](uint32_t requests, uint32_t sges) {
        ibv_srq_init_attr init{.attr = {requests, sges}};
        ibv_srq* srq = ibv_create_srq(port.pd.get(), &init);
        return srq ? ibv_destroy_srq(srq) : errno;
    };
    EXPECT_EQ(refusal_of(attr.max_srq_wr, 1), 0);
    EXPECT_EQ(refusal_of(1, attr.max_srq_sge), 0);
    EXPECT_EQ(refusal_of(attr.max_srq_wr + 1, 1), EINVAL);
    EXPECT_EQ(refusal_of(1, attr.max_srq_sge + 1), EINVAL);
}

}  // namespace
}  // namespace selftest
