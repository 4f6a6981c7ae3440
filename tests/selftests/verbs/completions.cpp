// SPDX-License-Identifier: BSD-2-Clause
//
// Completion channels, overflow, and events that must be acknowledged.

#include <future>

#include "support/fixture.h"

namespace selftest {
namespace {

using Completions = OnDirectLink;

constexpr Plan kWithChannels{.queues = {.with_channel = true}};

void expect_cq_event(const Side& side, const Cq& cq) {
    ibv_cq* signalled = take_cq_event(side.endpoint.channel.get());
    ibv_ack_cq_events(signalled, 1);
    EXPECT_EQ(signalled, cq.get());
}

void expect_destroy_to_await(const std::function<int()>& destroy,
                             const std::function<void()>& acknowledge) {
    std::future<int> result = std::async(std::launch::async, destroy);
    EXPECT_EQ(result.wait_for(scaled(50ms)), std::future_status::timeout);
    acknowledge();
    EXPECT_EQ(result.get(), 0);
}

TEST_F(Completions, each_arming_gives_one_event) {
    Connection connection(kWithChannels);
    const Endpoint& sender = connection.a.endpoint;
    connection.write({.length = 1});
    EXPECT_FALSE(is_readable(sender.channel->fd));

    ASSERT_EQ(ibv_req_notify_cq(sender.send_cq.get(), 0), 0);
    EXPECT_FALSE(is_readable(sender.channel->fd));
    connection.stream(3, 100);
    expect_cq_event(connection.a, sender.send_cq);
    EXPECT_FALSE(is_readable(sender.channel->fd));
}

TEST_F(Completions, solicited_only_waits_for_the_flag_or_an_error) {
    Connection connection(kWithChannels);
    const Endpoint& receiver = connection.b.endpoint;
    connection.b.post_receives(3);
    ASSERT_EQ(ibv_req_notify_cq(receiver.recv_cq.get(), 1), 0);

    connection.write({.length = 10000, .immediate = 1});
    connection.b.await_receive();
    EXPECT_FALSE(is_readable(receiver.channel->fd));

    connection.write(
        {.length = 10000, .flags = IBV_SEND_SIGNALED | IBV_SEND_SOLICITED, .immediate = 2});
    expect_cq_event(connection.b, receiver.recv_cq);
    connection.b.await_receive();

    ASSERT_EQ(ibv_req_notify_cq(receiver.recv_cq.get(), 1), 0);
    receiver.modify(to_state(IBV_QPS_ERR));
    expect_cq_event(connection.b, receiver.recv_cq);
    connection.b.await_receive(IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Completions, arming_never_misses_a_completion) {
    constexpr uint32_t kRounds = 2000;
    Connection connection(kWithChannels);
    const Cq& cq = connection.b.endpoint.recv_cq;
    std::atomic<uint32_t> invited = 0;

    // The sender spins, so that its write races with the arming.
    const std::jthread sender([&](const std::stop_token& stop) {
        for (uint32_t round = 0; round < kRounds && !stop.stop_requested();) {
            if (invited > round) {
                EXPECT_NO_THROW(connection.write({.immediate = round++}));
            } else {
                std::this_thread::yield();
            }
        }
    });
    for (uint32_t round = 0; round < kRounds; round++) {
        connection.b.post_receives(1);
        invited++;
        // Arming at varying moments, around the time at which the completion is written.
        const Clock::time_point moment = Clock::now() + scaled(round % 50 * 1us);
        while (Clock::now() < moment) {
        }
        std::optional<ibv_wc> completion;
        while (!completion) {
            ASSERT_EQ(ibv_req_notify_cq(cq.get(), 0), 0);
            completion = poll_completion(cq.get());
            if (!completion) {
                expect_cq_event(connection.b, cq);
            }
        }
        ASSERT_EQ(be32toh(completion->imm_data), round);
    }
    connection.b.counters.await_rise("rx_immediates", kRounds);
}

TEST_F(Completions, overflow_is_an_event_and_overwrites_nothing) {
    Connection connection({.queues = {.cq_entries = 4}});
    ibv_cq* cq = connection.a.endpoint.send_cq.get();
    for (int message = 0; message < cq->cqe + 1; message++) {
        connection.post({});
    }
    EXPECT_EQ(await_event(connection.a.port, IBV_EVENT_CQ_ERR).element.cq, cq);
    await("the QP to fail", [&] { return connection.a.state() == IBV_QPS_ERR; });

    for (int message = 0; message < cq->cqe; message++) {
        EXPECT_EQ(connection.await_next().status, IBV_WC_SUCCESS);
    }
    ibv_wc completion{};
    EXPECT_EQ(ibv_poll_cq(cq, 1, &completion), -EOVERFLOW);
    EXPECT_EQ(connection.a.counters["cq_overflows"], 1U);
}

TEST_F(Completions, error_in_mid_burst_completes_each_write_once) {
    constexpr size_t kBurst = 128;
    Connection connection;
    for (size_t message = 0; message < kBurst; message++) {
        connection.post({.length = 256 * kKiB});
    }
    ASSERT_EQ(connection.await_next().status, IBV_WC_SUCCESS);
    connection.a.endpoint.modify(to_state(IBV_QPS_ERR));

    EXPECT_EQ(connection.await_first_failure(), IBV_WC_WR_FLUSH_ERR);
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.a.counters["flushed_requests"], 1U);
}

TEST_F(Completions, destroying_a_cq_awaits_its_acknowledgements) {
    Connection connection(kWithChannels);
    Endpoint& sender = connection.a.endpoint;
    ASSERT_EQ(ibv_req_notify_cq(sender.send_cq.get(), 0), 0);
    connection.write({});
    ibv_cq* cq = take_cq_event(sender.channel.get());

    EXPECT_EQ(ibv_destroy_cq(cq), EBUSY);
    sender.qp.reset();
    expect_destroy_to_await([&] { return ibv_destroy_cq(sender.send_cq.release()); },
                            [&] { ibv_ack_cq_events(cq, 1); });
}

TEST_F(Completions, destroying_a_qp_awaits_its_acknowledgements) {
    Connection connection;
    connection.post_edited({.length = 1}, [](ibv_send_wr& request) { request.wr.rdma.rkey ^= 1; });
    ibv_async_event event = take_event(connection.b.port, IBV_EVENT_QP_ACCESS_ERR);
    expect_destroy_to_await([&] { return ibv_destroy_qp(connection.b.endpoint.qp.release()); },
                            [&] { ibv_ack_async_event(&event); });
}

}  // namespace
}  // namespace selftest
