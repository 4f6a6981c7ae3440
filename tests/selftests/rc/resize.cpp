// SPDX-License-Identifier: BSD-2-Clause
//
// Resizing a CQ.

#include <atomic>

#include "rc/fixture.h"

namespace selftest {
namespace {

using Resize = OnDirectLink;

void deliver_empty_sends(Pair& pair, int count) {
    for (int index = 0; index < count; index++) {
        pair.b.post_receive(0);
        pair.a.post(send_of(0));
    }
    pair.a.complete_all();
}

TEST_F(Resize, keeps_completions_and_refuses_to_lose_any) {
    Pair pair;
    ibv_cq* cq = pair.b.endpoint.recv_cq.get();
    deliver_empty_sends(pair, 100);
    pair.b.await_receive();
    const int before = cq->cqe;
    EXPECT_EQ(ibv_resize_cq(cq, 4), EINVAL);
    EXPECT_EQ(ibv_resize_cq(cq, 0), EINVAL);
    EXPECT_EQ(ibv_resize_cq(cq, INT32_MAX), EINVAL);
    EXPECT_EQ(cq->cqe, before);
    for (const int entries : {5000, 99}) {
        ASSERT_EQ(ibv_resize_cq(cq, entries), 0);
        EXPECT_GE(cq->cqe, entries);
        EXPECT_LT(cq->cqe, 2 * entries);
    }
    for (int index = 0; index < 99; index++) {
        pair.b.await_receive();
    }
    EXPECT_FALSE(poll_completion(cq));
}

TEST_F(Resize, keeps_a_cq_armed) {
    Pair pair;
    const Endpoint& receiver = pair.b.endpoint;
    ASSERT_EQ(ibv_req_notify_cq(receiver.recv_cq.get(), 0), 0);
    ASSERT_EQ(ibv_resize_cq(receiver.recv_cq.get(), 2000), 0);
    EXPECT_FALSE(is_readable(receiver.channel->fd));
    deliver_empty_sends(pair, 1);
    ibv_ack_cq_events(take_cq_event(receiver.channel.get()), 1);
}

TEST_F(Resize, loses_no_completion_under_traffic) {
    Pair pair;
    std::atomic<int> resizes = 0;
    const std::jthread resizer([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            const int entries = resizes++ % 2 ? 64 : 1000;
            EXPECT_EQ(ibv_resize_cq(pair.a.endpoint.send_cq.get(), entries), 0);
            EXPECT_EQ(ibv_resize_cq(pair.b.endpoint.recv_cq.get(), entries), 0);
            std::this_thread::sleep_for(500us);
        }
    });
    for (int round = 0; round < 30; round++) {
        deliver_empty_sends(pair, 32);
        for (int index = 0; index < 32; index++) {
            pair.b.await_receive();
        }
    }
    EXPECT_GT(resizes, 1);
}

}  // namespace
}  // namespace selftest
