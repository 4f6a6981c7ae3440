// SPDX-License-Identifier: BSD-2-Clause
//
// The driver's own ABI, below libibverbs: rings that hold nonsense, and the MRC attributes.

#include "core/error.h"
#include "support/fixture.h"
#include "support/raw_sender.h"

namespace selftest {
namespace {

struct Malformation {
    const char* name;
    mrc_send_wqe wqe;
    mrc_qp_kind kind = MRC_QP_KIND_RC;
};

using MalformedWqe = With<OnDirectLink, Malformation>;

TEST_P(MalformedWqe, fails_after_the_writes_before_it) {
    Connection connection({.connected = false});
    RawSender sender(connection, GetParam().kind);
    sender.connect();
    ASSERT_EQ(sender.try_post(100000), 0);
    connection.expect(0, 0, 100000);
    const mrc::Ring& ring = sender.qp.sends().ring();
    ring.entry<mrc_send_wqe>(ring.user_index()) = GetParam().wqe;
    sender.publish(ring.user_index() + 1);

    EXPECT_EQ(sender.await_status(), IBV_WC_SUCCESS);
    EXPECT_EQ(sender.await_status(), IBV_WC_LOC_QP_OP_ERR);
    EXPECT_TRUE(sender.has_failed());
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.a.counters["local_errors"], 1U);
}

constexpr Malformation kMalformations[] = {
    {"no_opcode", {}},
    {"opcode", {.opcode = MRC_WQE_FAST_REGISTER + 1}},
    {"bind_on_an_mrc_qp", {.opcode = MRC_WQE_BIND}, MRC_QP_KIND_MRC},
    {"invalidation_with_a_buffer", {.opcode = MRC_WQE_LOCAL_INV, .num_sge = 1}},
    {"send_on_an_mrc_qp", {.opcode = MRC_WQE_SEND}, MRC_QP_KIND_MRC},
    {"read_on_an_mrc_qp", {.opcode = MRC_WQE_READ}, MRC_QP_KIND_MRC},
    {"inline_read", {.opcode = MRC_WQE_READ, .flags = MRC_WQE_INLINE}},
    {"flags", {.opcode = MRC_WQE_WRITE, .flags = 0x80}},
    {"sge_count", {.opcode = MRC_WQE_WRITE, .num_sge = 0xffff}},
    {"inline_length",
     {.opcode = MRC_WQE_WRITE, .flags = MRC_WQE_INLINE, .inline_length = 0xffffffff}},
    {"operand", {.opcode = MRC_WQE_WRITE, .compare = 1}},
};
INSTANTIATE_TEST_SUITE_P(, MalformedWqe, testing::ValuesIn(kMalformations), ByName());

using Rings = OnDirectLink;

TEST_F(Rings, impossible_index_fails_that_qp) {
    for (const uint32_t jump : {17U, 0x80000000U, 0xffffffffU}) {
        Connection connection({.connected = false});
        RawSender sender(connection);
        sender.connect();
        sender.publish(sender.qp.sends().ring().user_index() + jump);

        await("the QP to fail", [&] { return sender.has_failed(); });
        EXPECT_GE(connection.a.counters["ring_errors"], 1U);
        EXPECT_EQ(connection.a.counters["tx_data_packets"], 0U);
    }
}

TEST_F(Rings, mapping_outlives_its_object_and_its_context) {
    std::vector<mrc::Ring> rings;
    {
        Connection connection({.connected = false});
        RawSender sender(connection);
        sender.connect();
        rings = {sender.qp.sends().ring(), sender.qp.receives().ring(),
                 sender.cq.completions().ring()};
        ASSERT_EQ(sender.try_post(100000), 0);
    }
    Dice dice(1);
    for (const mrc::Ring& ring : rings) {
        EXPECT_TRUE(ring.flags() & MRC_RING_DEAD);
        for (int stroke = 0; stroke < 8; stroke++) {
            scribble(ring, dice);
        }
    }
    Connection successor;
    successor.stream(4, 64 * kKiB);
    EXPECT_TRUE(successor.intact());
}

TEST_F(Rings, mrc_attributes_are_applied_whole_or_not_at_all) {
    Connection connection({.connected = false});
    RawSender sender(connection);
    const mrc_uapi_qp_attr defaults = sender.qp.query_mrc();
    const auto try_init = [&](const mrc_uapi_qp_attr& attr) {
        return mrc::errno_of([&] { sender.modify(to_init(), &attr); });
    };
    EXPECT_EQ(try_init({.mask = MRC_UAPI_QP_TIMEOUT, .timeout = MRC_UAPI_MAX_TIMEOUT + 1}), EINVAL);
    EXPECT_EQ(try_init({.mask = MRC_UAPI_QP_MPR, .mpr = 0}), EINVAL);
    EXPECT_EQ(try_init({.mask = 1U << 31}), EOPNOTSUPP);
    EXPECT_EQ(try_init({.reserved = {1}}), EOPNOTSUPP);
    EXPECT_EQ(sender.qp.query(IBV_QP_STATE).qp_state, IBV_QPS_RESET);

    const mrc_uapi_qp_attr wanted{
        .mask = MRC_UAPI_QP_MPR | MRC_UAPI_QP_TIMEOUT, .mpr = 1, .timeout = 19};
    sender.connect(&wanted);
    EXPECT_EQ(sender.qp.query_mrc().mpr, wanted.mpr);
    EXPECT_EQ(sender.qp.query_mrc().timeout, wanted.timeout);
    ASSERT_EQ(sender.try_post(200000), 0);
    connection.expect(0, 0, 200000);
    EXPECT_EQ(sender.await_status(), IBV_WC_SUCCESS);
    EXPECT_TRUE(connection.intact());

    sender.modify(to_state(IBV_QPS_RESET));
    EXPECT_EQ(sender.qp.query_mrc().mpr, defaults.mpr);
    EXPECT_EQ(sender.qp.query_mrc().timeout, defaults.timeout);
}

}  // namespace
}  // namespace selftest
