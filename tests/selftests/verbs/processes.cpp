// SPDX-License-Identifier: BSD-2-Clause
//
// What a process is charged for, what it can guess, and what its children can do to it.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "core/command.h"
#include "support/fixture.h"
#include "support/memory.h"

namespace selftest {
namespace {

using LockedMemory = With<OnDirectLink, size_t>;

TEST_P(LockedMemory, limit_is_named_and_leaves_nothing_pinned) {
    constexpr uid_t kNobody = 65534;
    const size_t limit = GetParam();
    Child user([&](const Line& /*parent*/) {
        const Port port("mrc_a");
        const rlimit allowed{limit, limit};
        check(setrlimit(RLIMIT_MEMLOCK, &allowed) || setuid(kNobody) ? errno : 0, "setuid");
        try {
            const Buffer too_large(port, limit + 1);
            ADD_FAILURE() << "it was registered";
        } catch (const std::system_error& failure) {
            EXPECT_EQ(failure.code().value(), ENOMEM);
            EXPECT_PRED_FORMAT2(
                testing::IsSubstring,
                std::to_string(limit + 1) + " bytes (ulimit -l allows " + std::to_string(limit),
                failure.what());
        }
        EXPECT_EQ(pinned_kib(), 0);

        const Buffer fitting(port, limit - 4 * kKiB);
        EXPECT_GE(pinned_kib() * kKiB, fitting.bytes.size());
    });
    EXPECT_TRUE(user.succeeded());
}

INSTANTIATE_TEST_SUITE_P(, LockedMemory, testing::Values(64 * kKiB, 8 * kMiB));

using Processes = OnDirectLink;

TEST_F(Processes, quick_start_fits_in_the_usual_locked_memory) {
    const std::string limited = "ulimit -l 8192; setpriv --bounding-set -ipc_lock ";
    const Counters counters((Port("mrc_b")));
    run(limited + "mrc-write-check -d mrc_b");
    run(limited + "fabric perftest mrc ib_write_bw -n 10");
    EXPECT_GT(counters["rx_data_bytes"], 640 * kKiB);
}

TEST_F(Processes, rings_and_queues_are_charged_to_the_memory_cgroup) {
    const std::string group = "/sys/fs/cgroup/mrc-selftest";
    fabric::extend("echo +memory >/sys/fs/cgroup/cgroup.subtree_control; mkdir " + group,
                   "rmdir " + group);
    Child user([&](const Line& /*parent*/) {
        std::ofstream(group + "/cgroup.procs") << getpid();
        const Port port("mrc_a");
        const Endpoint endpoint(port, {.cap = {.max_send_wr = 16384}, .cq_entries = 65536});
        // Two CQs of 2 MiB, a ring of 1 MiB, and the driver's copy of that.
        EXPECT_GE(labelled_number(group + "/memory.stat", "kernel"), 6 * kMiB);
    });
    EXPECT_TRUE(user.succeeded());
}

TEST_F(Processes, one_key_tells_nothing_of_the_next) {
    constexpr int kKeys = 256;
    const Port port("mrc_a");
    int flips[32] = {};
    uint32_t last = 0;
    for (int count = 0; count < kKeys; count++) {
        const uint32_t key = Buffer(port, 1).mr->rkey;
        for (int bit = 0; bit < 32; bit++) {
            flips[bit] += (key ^ last) >> bit & 1;
        }
        last = key;
    }
    // Eight standard deviations.
    for (const int count : flips) {
        EXPECT_NEAR(count, kKeys * 0.5, 64);
    }
}

TEST_F(Processes, forks_under_traffic_leave_the_parent_its_data_and_queues) {
    Connection connection;
    // It shares its page with the region.
    uint8_t& neighbour = connection.b.buffer.bytes.data()[-1];
    for (int round = 0; round < 4; round++) {
        fill_pattern(connection.a.buffer.bytes, round);
        connection.post({.length = connection.a.buffer.bytes.size()});
        Child child([&](const Line& parent) {
            parent.await_signal();
            EXPECT_EQ(neighbour, Buffer::kBlank);
            std::ranges::fill(connection.b.buffer.bytes, 1);
        });
        // Were the page still shared, the parent would get a copy now, and the driver keep the old.
        neighbour = 1;
        EXPECT_EQ(std::system("exit 3"), W_EXITCODE(3, 0));
        child.line.signal();
        EXPECT_TRUE(child.succeeded());

        neighbour = Buffer::kBlank;
        connection.complete();
        EXPECT_TRUE(connection.intact());
    }
    EXPECT_EQ(connection.b.counters["rx_data_bytes"], 4 * connection.a.buffer.bytes.size());
}

TEST_F(Processes, unwritable_response_creates_nothing) {
    {
        const Port port("mrc_a");
        const Endpoint endpoint(port);
        const int fd = port.context->cmd_fd;
        static const mrc_create_qp_resp kReadOnly{.send = {.arena_id = 1}};
        ib_uverbs_create_qp_resp core_response{};

        const ib_uverbs_create_cq cq{.cqe = 16, .comp_channel = -1};
        const ib_uverbs_create_qp qp{.pd_handle = port.pd->handle,
                                     .send_cq_handle = endpoint.send_cq->handle,
                                     .recv_cq_handle = endpoint.recv_cq->handle,
                                     .qp_type = IBV_QPT_RC};
        const auto expect_fault = [&](uint32_t number, const auto& request) {
            mrc::Command command = mrc::Command::legacy(number, request, core_response);
            command.output(UVERBS_ATTR_UHW_OUT, kReadOnly);
            EXPECT_EQ(command.try_run(fd), EFAULT);
        };
        expect_fault(IB_USER_VERBS_CMD_CREATE_CQ, cq);
        expect_fault(IB_USER_VERBS_CMD_CREATE_QP, qp);
        // One of each is the RDMA core's, for management datagrams.
        EXPECT_PRED_FORMAT2(testing::IsSubstring, " cq 3 qp 2 ", run("rdma resource show mrc_a"));
    }
    expect_transfer();
}

}  // namespace
}  // namespace selftest
