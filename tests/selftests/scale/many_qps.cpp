// SPDX-License-Identifier: BSD-2-Clause
//
// What many QPs cost, how they share a link, and what happens past the limits.

#include <algorithm>

#include "scale/crowd.h"
#include "scale/kernel.h"
#include "scale/witness.h"
#include "support/fixture.h"

namespace selftest {
namespace {

using mrc::scale::Crowd;
using mrc::scale::KernelMemory;
using Scale = OnDirectLink;

struct Ports {
    explicit Ports(const std::string& type = "mrc") : a(type + "_a"), b(type + "_b") {}

    Port a;
    Port b;
};

// A packet's record is small, but they come in blocks that are larger than any route.
size_t record_bytes(const Allocations& allocations) {
    constexpr size_t kLargestRoute = 128;
    size_t bytes = 0;
    for (const size_t size : allocations.held()) {
        bytes += size > kLargestRoute ? size : 0;
    }
    return bytes;
}

void await_rest(const Allocations& allocations) {
    await("the driver's timers to stop", [] { return running_timers() == 0; });
    await("the packet records to go", [&] { return record_bytes(allocations) == 0; });
    EXPECT_EQ(running_timers(), 0U);
}

Cq create_cq(const Port& port, int entries) {
    return Cq(check(ibv_create_cq(port.context.get(), entries, nullptr, nullptr, 0),
                    "cannot create a CQ"));
}

TEST_F(Scale, idle_qps_have_no_timer_records_or_routes) {
    constexpr size_t kQps = 256;
    const Ports ports;
    Crowd crowd(ports.a, ports.b, {.capacity = kQps});
    crowd.grow(kQps);
    EXPECT_EQ(running_timers(), 0U);

    const Allocations allocations;
    crowd.write_from_each();
    crowd.check_bytes();
    await_rest(allocations);

    // What is left are the routes that all QPs to a peer share.
    const size_t routes = allocations.held().size();
    EXPECT_GT(routes, 0U);
    EXPECT_LT(routes, kQps * 3 / 4);
}

TEST_F(Scale, every_busy_qp_makes_progress) {
    constexpr size_t kSenders = 256;
    constexpr size_t kBytes = 12 * kKiB;
    constexpr uint64_t kFairWrites = 6;
    const Ports ports;
    const Counters received(ports.b);
    Crowd crowd(ports.a, ports.b, {.capacity = 2 * kSenders, .message_bytes = kBytes, .depth = 2});
    crowd.grow(2 * kSenders);

    const Crowd::Load load = crowd.keep_busy(
        [](const Crowd::Load& so_far) { return so_far.total_writes >= kFairWrites * kSenders; });
    crowd.check_bytes();
    EXPECT_GE(*std::min_element(load.writes.begin(), load.writes.end()), 1U);
    EXPECT_EQ(received["rx_data_bytes"], load.total_writes * kBytes);
}

TEST_F(Scale, space_of_destroyed_rings_is_used_again) {
    constexpr size_t kRings = 400;
    const auto entries_of = [](size_t index) { return 1 << index % 7; };
    const Port port("mrc_a");
    std::vector<Cq> cqs;
    for (size_t index = 0; index < kRings; index++) {
        cqs.push_back(create_cq(port, entries_of(index)));
    }
    const size_t mapped = mapped_ring_bytes();

    for (size_t round = 0; round < 6; round++) {
        for (size_t index = round % 2; index < kRings; index += 2) {
            cqs[index].reset();
        }
        for (size_t index = round % 2; index < kRings; index += 2) {
            cqs[index] = create_cq(port, entries_of(index));
        }
    }
    EXPECT_LE(mapped_ring_bytes(), mapped + mapped / 4);
}

TEST_F(Scale, small_ring_does_not_keep_a_large_ones_memory) {
    const Port port("mrc_a");
    Cq large = create_cq(port, 1 << 17);
    const Cq small = create_cq(port, 1);
    EXPECT_GT(mapped_ring_bytes(), 4 * kMiB);
    large.reset();
    EXPECT_LT(mapped_ring_bytes(), kMiB);
}

TEST_F(Scale, size_past_its_limit_is_logged) {
    const Port port("mrc_a");
    const KernelLog log;
    const auto qp_refusal = [&](const ibv_qp_cap& cap) {
        const Cq cq = create_cq(port, 1);
        ibv_qp_init_attr attr{
            .send_cq = cq.get(), .recv_cq = cq.get(), .cap = cap, .qp_type = IBV_QPT_RC};
        return refusal(Qp(ibv_create_qp(port.pd.get(), &attr)).get());
    };

    EXPECT_EQ(qp_refusal({.max_send_wr = 32769}), EINVAL);
    EXPECT_EQ(log.take("mrc_a: 32769 send requests were asked for; the limit is 32768"), 1U);
    EXPECT_EQ(qp_refusal({.max_inline_data = 513}), EINVAL);
    EXPECT_EQ(log.take("mrc_a: 513 inline bytes were asked for; the limit is 512"), 1U);
    EXPECT_EQ(refusal(ibv_create_cq(port.context.get(), 1048577, nullptr, nullptr, 0)), EINVAL);
    EXPECT_EQ(log.take("mrc_a: 1048577 CQ entries were asked for; the limit is 1048576"), 1U);
}

// One function counts all kinds of object, and PDs are the quickest to make. For QPs there is
// `mrc-bench-scale limit`.
TEST_F(Scale, object_past_the_devices_limit_is_refused) {
    constexpr size_t kLimit = 131072;
    constexpr size_t kRefusals = 100;
    Connection connection;
    ibv_context* context = connection.a.port.context.get();
    // The connection has one, and the RDMA core has one for its management datagrams.
    std::vector<Pd> others(kLimit - 2);
    for (Pd& pd : others) {
        pd.reset(check(ibv_alloc_pd(context), "cannot allocate a PD"));
    }

    const KernelLog log;
    for (size_t attempt = 0; attempt < kRefusals; attempt++) {
        ASSERT_EQ(refusal(Pd(ibv_alloc_pd(context)).get()), ENOMEM);
    }
    EXPECT_EQ(log.take("mrc_a: all 131072 protection domains are in use"), 1U);

    connection.write({.length = 10000});
    EXPECT_TRUE(connection.intact());
    others.pop_back();
    EXPECT_EQ(refusal(Pd(ibv_alloc_pd(context)).get()), 0);
}

// Both crowds stay to the end, so that neither takes slabs that the other has left.
TEST_F(Scale, idle_qp_takes_a_quarter_of_rxes_memory) {
    constexpr size_t kQps = 1024;
    fabric::alter("modprobe rdma_rxe; fabric attach rxe");
    const Ports ours;
    const Ports theirs("rxe");
    Crowd mrc(ours.a, ours.b, {.capacity = kQps});
    Crowd rxe(theirs.a, theirs.b, {.capacity = kQps});
    const auto bytes_per_qp = [](Crowd& crowd) {
        const KernelMemory before = KernelMemory::read_settled();
        crowd.grow(kQps);
        return (KernelMemory::read_settled() - before).total() / int64_t{kQps};
    };

    const int64_t rxe_bytes = bytes_per_qp(rxe);
    const int64_t mrc_bytes = bytes_per_qp(mrc);
    std::cout << "# bytes per QP: " << mrc_bytes << ", and " << rxe_bytes << " on rxe" << std::endl;
    EXPECT_GT(mrc_bytes, 0);
    EXPECT_LE(mrc_bytes, rxe_bytes / 4);
}

}  // namespace
}  // namespace selftest
