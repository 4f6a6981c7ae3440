// SPDX-License-Identifier: BSD-2-Clause
//
// A device can be removed whatever its applications are doing.

#include "support/fixture.h"

namespace selftest {
namespace {

struct Means {
    const char* name;
    const char* command;
};

constexpr Means kMeans[] = {
    {"link_delete", "rdma link delete mrc_a"},
    {"netdev_delete", "ip link delete a0"},
    {"rmmod", "rmmod rdma_mrc"},
};

enum class Activity { kIdle, kBusy, kStopped };
constexpr const char* kActivityNames[] = {"idle", "busy", "stopped"};

void expect_only_errors(Connection& connection) {
    Side& side = connection.a;
    ibv_cq* cq = side.endpoint.send_cq.get();
    await("the CQ to end", [&] {
        ibv_wc completion{};
        return ibv_poll_cq(cq, 1, &completion) == -EIO;
    });
    EXPECT_EQ(connection.try_post({}), EIO);
    EXPECT_EQ(side.try_post_receive(), EIO);
    EXPECT_EQ(ibv_req_notify_cq(cq, 0), EIO);
    EXPECT_EQ(side.endpoint.try_modify(to_state(IBV_QPS_RESET)), EIO);
    EXPECT_EQ(refusal(ibv_alloc_pd(side.port.context.get())), EIO);
}

void expect_clean_close(Side& side) {
    EXPECT_EQ(ibv_destroy_qp(side.endpoint.qp.release()), 0);
    EXPECT_EQ(ibv_destroy_cq(side.endpoint.send_cq.release()), 0);
    EXPECT_EQ(ibv_destroy_cq(side.endpoint.recv_cq.release()), 0);
    EXPECT_EQ(ibv_destroy_comp_channel(side.endpoint.channel.release()), 0);
    EXPECT_EQ(ibv_dereg_mr(side.buffer.mr.release()), 0);
    EXPECT_EQ(ibv_dealloc_pd(side.port.pd.release()), 0);
}

void run_application(Activity activity, const Line& administrator) {
    Connection connection({.queues = {.with_channel = true}});
    connection.write({.length = 1000});
    std::optional<Traffic> traffic;
    if (activity != Activity::kIdle) {
        traffic.emplace(connection);
    }
    administrator.signal();
    administrator.await_signal();

    await_event(connection.a.port, IBV_EVENT_DEVICE_FATAL);
    if (traffic) {
        EXPECT_NE(traffic->await_failure(), Traffic::Result{});
    }
    expect_only_errors(connection);
    EXPECT_TRUE(connection.b.buffer.guards_are_blank());
    expect_clean_close(connection.a);
}

using Removal = With<OnDirectLink, std::tuple<Means, Activity>>;

TEST_P(Removal, is_fatal_and_waits_for_nobody) {
    const Means means = std::get<Means>(GetParam());
    const Activity activity = std::get<Activity>(GetParam());
    Child application([&](const Line& line) { run_application(activity, line); });
    application.line.await_signal();
    if (activity == Activity::kStopped) {
        application.stop();
    }

    // The application closes nothing until it is told that the device has gone.
    fabric::alter(means.command);
    fabric::await_removal("mrc_a");
    application.resume();
    application.line.signal();
    EXPECT_TRUE(application.succeeded());
}

INSTANTIATE_TEST_SUITE_P(, Removal,
                         testing::Combine(testing::ValuesIn(kMeans),
                                          testing::Values(Activity::kIdle, Activity::kBusy,
                                                          Activity::kStopped)),
                         [](const auto& info) {
                             return std::string(std::get<0>(info.param).name) + "_while_" +
                                    kActivityNames[static_cast<int>(std::get<1>(info.param))];
                         });

using Peer = OnDirectLink;

TEST_F(Peer, whose_device_is_removed_is_given_up_on) {
    Connection connection({.path = kImpatient});
    Traffic traffic(connection);
    fabric::alter("rdma link delete mrc_b");
    EXPECT_EQ(traffic.await_failure().status, IBV_WC_RETRY_EXC_ERR);

    fabric::alter("rdma link add mrc_b type mrc netdev b0");
    fabric::await_gid("mrc_b", "fd00:b::2");
    expect_transfer();
}

}  // namespace
}  // namespace selftest
