// SPDX-License-Identifier: BSD-2-Clause
//
// A thread writes anything into a QP's rings while the driver works on them.

#include "fuzz/fixture.h"
#include "support/raw_sender.h"

namespace selftest {
namespace {

void scribble_until_stopped(const std::stop_token& stop, RawSender& sender, uint64_t seed) {
    Dice dice(seed);
    while (!stop.stop_requested()) {
        scribble(*dice.pick({&sender.qp.sends().ring(), &sender.qp.receives().ring(),
                             &sender.cq.completions().ring()}),
                 dice);
        std::this_thread::sleep_for(dice.below(200) * 1us);
    }
}

// Both ways, as the receive ring is read only for an immediate.
void keep_busy(RawSender& sender, Dice& dice) {
    const Side& b = sender.connection.b;
    ibv_recv_wr receive{};
    ibv_recv_wr* refused_receive = nullptr;
    ibv_send_wr immediate{.opcode = IBV_WR_RDMA_WRITE_WITH_IMM};
    ibv_send_wr* refused = nullptr;
    ibv_wc completions[8];

    std::ignore = sender.try_post(dice.below(20000));
    if (sender.qp.receives().post(&receive, &refused_receive) == 0) {
        ibv_post_send(b.qp(), &immediate, &refused);
    }
    std::ignore = sender.cq.completions().arm(dice.one_in(2));
    std::ignore = sender.cq.completions().poll(8, completions);
    sender.publish(sender.qp.sends().ring().user_index() + dice.one_in(64));
}

TEST_F(Fuzz, rings) {
    add_device();
    const Counters counters((Port(device)));
    beside_a_bystander(40, [&](Dice& dice) {
        Plan plan = plan_at(kAddress);
        plan.connected = false;
        Connection connection(plan);
        const std::vector source(connection.a.buffer.bytes.begin(),
                                 connection.a.buffer.bytes.end());
        RawSender sender(connection);
        sender.connect();
        {
            const std::jthread scribbler(scribble_until_stopped, std::ref(sender), dice.any());
            // Some go on after the failure, when the driver flushes what it finds.
            for (int step = 0; step < 1000 && !(sender.has_failed() && dice.one_in(8)); step++) {
                keep_busy(sender, dice);
            }
            sender.modify(to_state(dice.pick({IBV_QPS_RESET, IBV_QPS_ERR})));
        }
        EXPECT_TRUE(connection.b.buffer.guards_are_blank());
        EXPECT_TRUE(std::ranges::equal(source, connection.a.buffer.bytes));
    });
    for (const char* reached : {"local_errors", "rx_immediates", "flushed_requests"}) {
        EXPECT_GE(counters[reached], 1U) << reached;
    }
}

}  // namespace
}  // namespace selftest
