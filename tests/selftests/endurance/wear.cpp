// SPDX-License-Identifier: BSD-2-Clause
//
// The last of many connections, and of many loads, is as good as the first.

#include <iostream>

#include "support/fixture.h"
#include "support/memory.h"
#include "support/seeds.h"

namespace selftest {
namespace {

class Wear : public OnDirectLink {
protected:
    static void repeat(uint64_t count, const std::function<void(Dice&)>& round) {
        Dice first(0);
        round(first);
        const int64_t before = kernel_memory_kib();
        for_each_seed(count, round);

        EXPECT_EQ(pinned_kib(), 0);
        EXPECT_EQ(run("cat /sys/class/infiniband/mrc_b/reorder_blocks/used"), "0\n");
        const int64_t growth = kernel_memory_kib() - before;
        std::cout << "# kernel memory grew by " << growth << " KiB" << std::endl;
        EXPECT_LT(growth, kKernelNoiseKib);
    }
};

void write_to_a_new_qp(const Port& a, const Port& b, Dice& dice) {
    const size_t length = 1 + dice.below(10000);
    const Buffer source(a, length);
    const Buffer target(b, length);
    fill_pattern(source.bytes, dice.any());
    const QueueOptions queues{.cap = {.max_send_wr = 2, .max_send_sge = 1}, .cq_entries = 2};
    const Endpoint sender(a, queues);
    const Endpoint receiver(b, queues);
    // Always the same PSNs, so that only its number tells a late packet's QP from the new one.
    const PathOptions path{.mtu = IBV_MTU_4096};
    sender.connect(receiver.address(), path);
    receiver.connect(sender.address(), path);

    sender.post_write(0, source.sge(0, length), target.remote());
    EXPECT_EQ(await_completion(sender.send_cq.get()).status, IBV_WC_SUCCESS);
    EXPECT_TRUE(std::ranges::equal(source.bytes, target.bytes) && target.guards_are_blank());
}

TEST_F(Wear, connections) {
    // Copies come so late that they meet later connections.
    fabric::alter(
        "mrcctl device set mrc_b chaos-duplicate 20% chaos-reorder 10% chaos-delay-us 50000");
    const Counters counters((Port("mrc_b")));
    std::optional<Port> a("mrc_a");
    std::optional<Port> b("mrc_b");
    repeat(200, [&](Dice& dice) { write_to_a_new_qp(*a, *b, dice); });
    a.reset();
    b.reset();
    await_no_objects("mrc_a");
    await_no_objects("mrc_b");
    EXPECT_GE(counters["rx_unknown_qp"], 1U);
}

TEST_F(Wear, loads) {
    repeat(3, [](Dice& dice) {
        {
            Connection connection({.bytes = 64 * kKiB});
            connection.write({.length = 1 + dice.below(64 * kKiB)});
            EXPECT_TRUE(connection.intact());
            connection.post({.length = 64 * kKiB});
            fabric::alter("rmmod rdma_mrc");
        }
        fabric::alter(R"(insmod "$MRC_MODULE"; rdma link add mrc_a type mrc netdev a0; )"
                      "rdma link add mrc_b type mrc netdev b0");
    });
}

}  // namespace
}  // namespace selftest
