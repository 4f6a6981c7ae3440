// SPDX-License-Identifier: BSD-2-Clause
//
// Versions, contexts, channels, CQs, hints and asynchronous events.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>
#include <future>

#include "guest/pair.h"

namespace {
thread_local size_t allocations = 0;
}

// The library's own calls come here too.
void* operator new(size_t size) {
    allocations++;
    void* memory = std::malloc(size);
    return memory ? memory : throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
    std::free(memory);
}

void operator delete(void* memory, size_t /*size*/) noexcept {
    std::free(memory);
}

namespace selftest {
namespace {

using Contexts = OnDirectLink;
using Completions = OnDirectLink;
using Hints = OnDirectLink;
using AsyncEvents = OnDirectLink;

ptrdiff_t open_files() {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
}

void write_with_bad_key(const Pair& pair) {
    ibv_sge sge{};
    ibv_send_wr write = pair.a.request(pair.b, 0, 8, sge);
    write.wr.rdma.rkey ^= 1;
    ASSERT_EQ(mrc_post_send(pair.a.qp, &write, nullptr), 0);
    await_wc(pair.a.send_cq, IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Contexts, versions_are_reported_and_negotiated) {
    for (const auto query : {mrc_query_version, mrc_ctl_query_version}) {
        std::array<uint32_t, 4> versions{1, 1, 1, 1};
        query(&versions[0], &versions[1], &versions[2], &versions[3]);
        EXPECT_EQ(versions, (std::array<uint32_t, 4>{0x01000001, 0, 0x01000000, 0}));
        query(nullptr, nullptr, nullptr, nullptr);
    }
    const Port port("mrc_a");
    for (const uint32_t version : {0U, 1U, 0x01000000U, 0x01000001U, MRC_API_VER_LATEST}) {
        mrc_context_attr attr{.mrc_api_version_used = version};
        EXPECT_EQ(mrc_destroy_context(mrc_create_context(port.context.get(), &attr)), 0) << version;
    }
    EXPECT_EQ(mrc_destroy_context(mrc_create_context(port.context.get(), nullptr)), 0);
    for (mrc_context_attr newer : {mrc_context_attr{0x01000002, 0}, {0, 0x01000001}}) {
        EXPECT_NULL(mrc_create_context(port.context.get(), &newer), EINVAL);
    }
}

TEST_F(Contexts, the_advertised_limits_are_the_real_ones) {
    const Pair pair;
    mrc_device_attr device{};
    int supported = 0;
    ASSERT_EQ(
        mrc_query_device_ex(pair.a.port.context.get(), pair.a.context.get(), &device, &supported),
        0);
    EXPECT_EQ(supported, 1);
    EXPECT_EQ(device.mrc_protocol_version, MRC_PROTOCOL_VERSION_1);
    EXPECT_GE(device.wimm_attr.max_wimm, 128);
    EXPECT_GE(device.mpr_attr.max_mpr, 32);
    EXPECT_EQ(device.mpr_attr.mpr_resolution, 1);
    EXPECT_EQ(device.cap, 7U);

    mrc_qp_attr most{.mpr = {device.mpr_attr.max_mpr, device.mpr_attr.max_mpr},
                     .wimm = {device.wimm_attr.max_wimm, device.wimm_attr.max_wimm_dest}};
    constexpr int kLimits = MRC_QP_MPR | MRC_QP_MPR_DEST | MRC_QP_MAX_WIMM | MRC_QP_MAX_WIMM_DEST;
    pair.connect({.attr = most, .rtr_mask = kLimits});
    pair.expect_transfer();

    most.wimm.max_wimm++;
    pair.a.modify(step_to(IBV_QPS_RESET));
    pair.a.modify(step_to(IBV_QPS_INIT));
    EXPECT_ERRNO(pair.a.try_modify(pair.a.step_to_rtr(pair.b).with(most, kLimits)), EINVAL);
    EXPECT_MINUS_ONE(
        mrc_query_device_ex(pair.a.port.context.get(), pair.b.context.get(), &device, &supported),
        EINVAL);
}

TEST_F(Contexts, destroying_one_frees_what_is_left_and_spares_the_others) {
    Pair pair;
    const ptrdiff_t files = open_files();
    mrc_context* second = mrc_create_context(pair.a.port.context.get(), nullptr);
    mrc_comp_channel* channel = nullptr;
    ASSERT_EQ(mrc_create_comp_channel(second, &channel), 0);
    mrc_qp_init_attr init = pair.a.qp_init_attr();
    EXPECT_NULL(mrc_create_qp(second, &init), EINVAL);
    EXPECT_NULL(mrc_create_cq(second, 1, nullptr, pair.a.channel, 0), EINVAL);
    init.send_cq = init.recv_cq = mrc_create_cq(second, 1, nullptr, channel, 0);
    ASSERT_NE(mrc_create_qp(second, &init), nullptr);
    ASSERT_NE(mrc_ctl_create_ev_event_cq(second, 1, nullptr, channel, 0), nullptr);

    const size_t qps = mrc::control::Client().qps("mrc_a").size();
    EXPECT_EQ(mrc_destroy_context(second), 0);
    EXPECT_EQ(mrc::control::Client().qps("mrc_a").size(), qps - 1);
    EXPECT_EQ(open_files(), files);
    pair.connect();
    pair.expect_transfer();
}

TEST_F(Contexts, null_pointers_are_refused) {
    Pair pair;
    Node& a = pair.a;
    ibv_context* verbs = a.port.context.get();
    mrc_device_attr device{};
    mrc_qp_init_attr init = a.qp_init_attr();
    mrc_qp_hint_init_attr hint{};
    mrc_qp_hint* made = mrc_create_qp_hint(a.context.get(), &hint);
    mrc_async_event event{};
    ibv_wc wc{};
    ibv_send_wr send{};
    ibv_recv_wr receive{};
    uint32_t qpn = 0;
    int number = 0;

    EXPECT_MINUS_ONE(mrc_query_device(nullptr, &device, &number), EINVAL);
    EXPECT_MINUS_ONE(mrc_query_device(verbs, nullptr, &number), EINVAL);
    EXPECT_MINUS_ONE(mrc_query_device_ex(verbs, nullptr, &device, nullptr), EINVAL);
    EXPECT_NULL(mrc_create_context(nullptr, nullptr), EINVAL);
    EXPECT_MINUS_ONE(mrc_destroy_context(nullptr), EINVAL);
    EXPECT_ERRNO(mrc_create_comp_channel(nullptr, &a.channel), EINVAL);
    EXPECT_ERRNO(mrc_create_comp_channel(a.context.get(), nullptr), EINVAL);
    EXPECT_MINUS_ONE(mrc_get_comp_channel_fd(nullptr, &number), EINVAL);
    EXPECT_MINUS_ONE(mrc_get_comp_channel_fd(a.channel, nullptr), EINVAL);
    EXPECT_ERRNO(mrc_destroy_comp_channel(nullptr), EINVAL);
    EXPECT_NULL(mrc_create_cq(nullptr, 1, nullptr, nullptr, 0), EINVAL);
    EXPECT_MINUS_ONE(mrc_poll_cq(nullptr, 1, &wc), EINVAL);
    EXPECT_MINUS_ONE(mrc_poll_cq(a.send_cq, 1, nullptr), EINVAL);
    EXPECT_ERRNO(mrc_req_notify_cq(nullptr, 0), EINVAL);
    EXPECT_MINUS_ONE(mrc_get_cq_event(nullptr, &a.send_cq, nullptr), EINVAL);
    EXPECT_MINUS_ONE(mrc_get_cq_event(a.channel, nullptr, nullptr), EINVAL);
    mrc_ack_cq_events(nullptr, 1);
    EXPECT_ERRNO(mrc_destroy_cq(nullptr), EINVAL);
    EXPECT_NULL(mrc_create_qp_hint(nullptr, &hint), EINVAL);
    EXPECT_NULL(mrc_create_qp_hint(a.context.get(), nullptr), EINVAL);
    for (const auto call : {mrc_query_qp_hint, mrc_modify_qp_hint}) {
        EXPECT_MINUS_ONE(call(nullptr, &hint.attr, 0), EINVAL);
        EXPECT_MINUS_ONE(call(made, nullptr, 0), EINVAL);
    }
    EXPECT_MINUS_ONE(mrc_destroy_qp_hint(nullptr), EINVAL);
    EXPECT_NULL(mrc_create_qp(nullptr, &init), EINVAL);
    EXPECT_NULL(mrc_create_qp(a.context.get(), nullptr), EINVAL);
    EXPECT_MINUS_ONE(mrc_get_qpn(nullptr, &qpn), EINVAL);
    EXPECT_MINUS_ONE(mrc_get_qpn(a.qp, nullptr), EINVAL);
    EXPECT_ERRNO(mrc_modify_qp(nullptr, nullptr, 0, nullptr, 0), EINVAL);
    EXPECT_ERRNO(mrc_modify_qp(a.qp, nullptr, IBV_QP_STATE, nullptr, 0), EINVAL);
    EXPECT_ERRNO(mrc_query_qp(nullptr, nullptr, 0, nullptr, 0, &init), EINVAL);
    EXPECT_ERRNO(mrc_query_qp(a.qp, nullptr, 0, nullptr, MRC_QP_MPR, &init), EINVAL);
    EXPECT_ERRNO(mrc_destroy_qp(nullptr), EINVAL);
    EXPECT_ERRNO(mrc_post_send(nullptr, &send, nullptr), EINVAL);
    EXPECT_MINUS_ONE(mrc_post_recv(nullptr, &receive, nullptr), EINVAL);
    EXPECT_MINUS_ONE(mrc_get_async_event(nullptr, &event), EINVAL);
    EXPECT_MINUS_ONE(mrc_get_async_event(a.context.get(), nullptr), EINVAL);
    mrc_ack_async_event(nullptr);
    mrc_ack_async_event(&event);

    pair.connect();
    send.num_sge = 1;
    EXPECT_ERRNO(mrc_post_send(a.qp, &send, nullptr), EINVAL);
    EXPECT_ERRNO(mrc_post_send(a.qp, nullptr, nullptr), EINVAL);
    EXPECT_MINUS_ONE(mrc_post_recv(a.qp, nullptr, nullptr), EINVAL);
    pair.expect_transfer();
}

TEST_F(Contexts, need_no_privilege) {
    Child child([](const Line&) {
        become_nobody();
        const Pair pair;
        mrc_device_attr device{};
        int supported = 0;
        EXPECT_EQ(mrc_query_device(pair.a.port.context.get(), &device, &supported), 0);
        mrc_qp_hint_init_attr hint{{.num_send_peers = 2}};
        connect(pair.a, pair.b,
                {.attr = {.qp_hint = mrc_create_qp_hint(pair.a.context.get(), &hint)},
                 .init_mask = MRC_QP_HINT});
        connect(pair.b, pair.a);
        EXPECT_EQ(mrc_req_notify_cq(pair.b.recv_cq, 0), 0);
        pair.expect_transfer();
        mrc_cq* cq = nullptr;
        EXPECT_EQ(mrc_get_cq_event(pair.b.channel, &cq, nullptr), 0);
        write_with_bad_key(pair);
        EXPECT_EQ(take_async_event(pair.b, IBV_EVENT_QP_ACCESS_ERR).element.qp, pair.b.qp);
    });
    EXPECT_TRUE(child.succeeded());
}

TEST_F(Contexts, threads_share_a_context_a_cq_and_a_qp) {
    constexpr size_t kThreads = 4;
    constexpr size_t kRounds = 32;
    Pair pair({.bytes = kThreads * kRounds * kKiB});
    pair.connect();
    mrc_qp_hint_init_attr init{};
    mrc_qp_hint* hint = mrc_create_qp_hint(pair.a.context.get(), &init);
    std::atomic<size_t> completed = 0;
    const auto poll = [&] {
        ibv_wc wc{};
        completed += mrc_poll_cq(pair.a.send_cq, 1, &wc) == 1 && wc.status == IBV_WC_SUCCESS;
        return completed == kThreads * kRounds;
    };
    const auto work = [&](size_t thread) {
        for (size_t round = 0; round < kRounds; round++) {
            mrc_qp_init_attr attr = pair.a.qp_init_attr();
            mrc_qp* qp = mrc_create_qp(pair.a.context.get(), &attr);
            Step step = step_to(IBV_QPS_INIT).with({.qp_hint = hint}, MRC_QP_HINT);
            EXPECT_EQ(mrc_modify_qp(qp, &step.verbs, step.verbs_mask, &step.attr, step.mask), 0);
            pair.a.post_write(pair.b, (thread * kRounds + round) * kKiB, kKiB);
            EXPECT_EQ(pair.a.state(), IBV_QPS_RTS);
            EXPECT_EQ(mrc_destroy_qp(qp), 0);
            poll();
        }
    };
    {
        std::vector<std::jthread> threads;
        for (size_t thread = 0; thread < kThreads; thread++) {
            threads.emplace_back(work, thread);
        }
    }
    await("all completions", poll);
    EXPECT_TRUE(pair.arrived(0, pair.a.buffer.bytes.size()));
    EXPECT_EQ(mrc_destroy_qp_hint(hint), 0);
}

TEST_F(Completions, posting_and_polling_allocate_nothing_and_only_ring_the_doorbell) {
    const Counters counters{Port("mrc_a")};
    constexpr size_t kWrites = 64;
    Child child([](const Line&) {
        const Pair pair;
        pair.connect();
        sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 2, 0),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        const sock_fprog filter{std::size(rules), rules};
        ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);

        const size_t before = allocations;
        for (size_t index = 0; index < kWrites; index++) {
            pair.b.post_receives(1);
            pair.a.post_write(pair.b, index * kKiB, kKiB, index);
            ibv_wc wc{};
            while (mrc_poll_cq(pair.a.send_cq, 1, &wc) == 0) {
            }
        }
        _exit(allocations == before && pair.arrived(0, kWrites * kKiB) ? 0 : 1);
    });
    EXPECT_TRUE(child.succeeded());
    EXPECT_LE(counters["doorbells"], kWrites);
}

TEST_F(Completions, a_channel_gives_one_event_for_each_arming) {
    Pair pair;
    pair.connect();
    const int fd = channel_fd(pair.b);
    mrc_cq* cq = nullptr;
    void* cq_context = nullptr;
    std::future<int> waiting = std::async(
        std::launch::async, [&] { return mrc_get_cq_event(pair.b.channel, &cq, &cq_context); });
    ASSERT_EQ(mrc_req_notify_cq(pair.b.recv_cq, 0), 0);
    pair.expect_transfer();
    ASSERT_EQ(waiting.get(), 0);
    EXPECT_EQ(cq, pair.b.recv_cq);
    EXPECT_EQ(cq_context, &pair.b.recv_cq);

    pair.expect_transfer();
    ASSERT_EQ(mrc_req_notify_cq(cq, 1), 0);
    pair.expect_transfer();
    EXPECT_FALSE(is_readable(fd));
    ASSERT_EQ(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
    EXPECT_MINUS_ONE(mrc_get_cq_event(pair.b.channel, &cq, &cq_context), EAGAIN);

    ibv_send_wr solicited{.opcode = IBV_WR_RDMA_WRITE_WITH_IMM, .send_flags = IBV_SEND_SOLICITED};
    pair.b.post_receives(1);
    ASSERT_EQ(mrc_post_send(pair.a.qp, &solicited, nullptr), 0);
    await("the channel to be readable", [&] { return is_readable(fd); });
    ASSERT_EQ(mrc_get_cq_event(pair.b.channel, &cq, &cq_context), 0);

    EXPECT_ERRNO(mrc_destroy_comp_channel(pair.b.channel), EBUSY);
    EXPECT_ERRNO(mrc_destroy_cq(cq), EBUSY);
    ASSERT_EQ(mrc_destroy_qp(pair.b.qp), 0);
    expect_to_wait_for([&] { return mrc_destroy_cq(cq); }, [&] { mrc_ack_cq_events(cq, 2); });
    EXPECT_EQ(mrc_destroy_cq(pair.b.send_cq), 0);
    EXPECT_EQ(mrc_destroy_comp_channel(pair.b.channel), 0);
}

TEST_F(Completions, a_signal_ends_a_wait_only_without_sa_restart) {
    const Pair pair;
    pair.connect();
    for (const int flags : {SA_RESTART, 0}) {
        struct sigaction action {};
        struct sigaction before {};
        action.sa_handler = [](int) {};
        action.sa_flags = flags;
        ASSERT_EQ(sigaction(SIGUSR1, &action, &before), 0);
        std::atomic<int> result = -1;
        std::thread waiter([&] {
            mrc_cq* cq = nullptr;
            result = mrc_get_cq_event(pair.b.channel, &cq, nullptr) ? errno : 0;
        });
        int signals = 0;
        await("signals to reach the waiter", [&] {
            pthread_kill(waiter.native_handle(), SIGUSR1);
            std::this_thread::sleep_for(10ms);
            return result >= 0 || (flags && ++signals == 10);
        });
        EXPECT_EQ(mrc_req_notify_cq(pair.b.recv_cq, 0), 0);
        pair.expect_transfer();
        waiter.join();
        EXPECT_EQ(result, flags ? 0 : EINTR);
        sigaction(SIGUSR1, &before, nullptr);
    }
}

TEST_F(Completions, values_out_of_range_are_refused) {
    const Node node("mrc_a");
    for (const auto create : {mrc_create_cq, mrc_ctl_create_ev_event_cq}) {
        for (const int entries : {0, -1, INT32_MAX}) {
            EXPECT_NULL(create(node.context.get(), entries, nullptr, nullptr, 0), EINVAL);
        }
        for (const int vector : {-1, node.port.context->num_comp_vectors}) {
            EXPECT_NULL(create(node.context.get(), 1, nullptr, nullptr, vector), EINVAL);
        }
    }
    ibv_wc wc{};
    EXPECT_MINUS_ONE(mrc_poll_cq(node.send_cq, -1, &wc), EINVAL);
    EXPECT_EQ(mrc_poll_cq(node.send_cq, 0, nullptr), 0);
}

TEST_F(Hints, keep_what_the_masks_name) {
    const Pair pair;
    mrc_qp_hint_init_attr init{{1, 2, 3, {9, 8}}};
    mrc_qp_hint* hint = mrc_create_qp_hint(pair.a.context.get(), &init);
    mrc_qp_hint_attr attr{-1, 20, -1, {7}};
    EXPECT_EQ(mrc_modify_qp_hint(hint, &attr, MRC_QP_HINT_NUM_SEND_PEERS), 0);
    EXPECT_MINUS_ONE(
        mrc_modify_qp_hint(hint, &attr, MRC_QP_HINT_VENDOR_CFG | MRC_QP_HINT_NUM_QPS_PER_PEER),
        EINVAL);
    EXPECT_MINUS_ONE(mrc_modify_qp_hint(hint, &attr, 1 << 3), EINVAL);
    EXPECT_MINUS_ONE(mrc_query_qp_hint(hint, &attr, 1 << 3), EINVAL);
    attr = {};
    ASSERT_EQ(mrc_query_qp_hint(hint, &attr, 7 | MRC_QP_HINT_VENDOR_CFG), 0);
    init.attr.num_send_peers = 20;
    EXPECT_EQ(std::memcmp(&attr, &init.attr, sizeof(attr)), 0);

    const Step refer = step_to(IBV_QPS_INIT).with({.qp_hint = hint}, MRC_QP_HINT);
    EXPECT_ERRNO(pair.b.try_modify(refer), EINVAL);
    pair.a.modify(refer);
    EXPECT_EQ(pair.a.query().attr.qp_hint, hint);
    EXPECT_MINUS_ONE(mrc_destroy_qp_hint(hint), EBUSY);
    pair.a.modify(step_to(IBV_QPS_RESET));
    EXPECT_EQ(mrc_destroy_qp_hint(hint), 0);
}

TEST_F(Hints, share_out_the_first_window) {
    const auto first_window = [](const mrc_qp_hint_attr& attr) {
        const Pair pair;
        mrc_qp_hint_init_attr init{attr};
        mrc_qp_hint* hint = mrc_create_qp_hint(pair.a.context.get(), &init);
        connect(pair.a, pair.b, {.attr = {.qp_hint = hint}, .init_mask = MRC_QP_HINT});
        connect(pair.b, pair.a);
        const uint32_t window = driver_view(pair.a).window;
        pair.expect_transfer();
        return window;
    };
    const uint32_t alone = first_window({});
    EXPECT_EQ(first_window({1, 1, 1}), alone);
    EXPECT_EQ(first_window({.num_qps_per_peer = 2}), alone / 2);
    EXPECT_EQ(first_window({.num_send_peers = 2}), alone / 2);
    EXPECT_EQ(first_window({.num_remote_recv_peers = 2}), alone / 2);
    EXPECT_GE(first_window({INT32_MAX, INT32_MAX, INT32_MAX}), 4096U);
}

TEST_F(AsyncEvents, of_a_qp_reach_its_context_alone_and_delay_its_end) {
    const Pair pair;
    pair.connect();
    write_with_bad_key(pair);
    mrc_async_event event = take_async_event(pair.b, IBV_EVENT_QP_ACCESS_ERR);
    EXPECT_EQ(event.element.qp, pair.b.qp);
    EXPECT_FALSE(is_readable(pair.b.port.context->async_fd));
    EXPECT_EQ(pair.b.state(), IBV_QPS_ERR);
    expect_to_wait_for([&] { return mrc_destroy_qp(pair.b.qp); },
                       [&] { mrc_ack_async_event(&event); });
}

TEST_F(AsyncEvents, tell_of_a_cq_that_overflowed) {
    const Node node("mrc_a", {.cq_entries = 2});
    node.modify(step_to(IBV_QPS_INIT));
    node.post_receives(3);
    node.modify(step_to(IBV_QPS_ERR));
    mrc_async_event event = take_async_event(node, IBV_EVENT_CQ_ERR);
    EXPECT_EQ(event.element.cq, node.recv_cq);
    ibv_wc wc[4];
    EXPECT_EQ(mrc_poll_cq(node.recv_cq, 4, wc), 2);
    EXPECT_MINUS_ONE(mrc_poll_cq(node.recv_cq, 4, wc), EOVERFLOW);
    ASSERT_EQ(mrc_destroy_qp(node.qp), 0);
    expect_to_wait_for([&] { return mrc_destroy_cq(node.recv_cq); },
                       [&] { mrc_ack_async_event(&event); });
}

TEST_F(AsyncEvents, a_waiting_thread_can_be_cancelled) {
    using Body = void* (*)(void*);
    const Body on_context = [](void* node) -> void* {
        mrc_async_event event{};
        mrc_get_async_event(static_cast<Node*>(node)->context.get(), &event);
        return nullptr;
    };
    const Body on_channel = [](void* node) -> void* {
        mrc_cq* cq = nullptr;
        mrc_get_cq_event(static_cast<Node*>(node)->channel, &cq, nullptr);
        return nullptr;
    };
    Node node("mrc_a");
    for (const Body body : {on_context, on_channel}) {
        pthread_t thread{};
        ASSERT_EQ(pthread_create(&thread, nullptr, body, &node), 0);
        std::this_thread::sleep_for(20ms);
        pthread_cancel(thread);
        void* result = nullptr;
        pthread_join(thread, &result);
        EXPECT_EQ(result, PTHREAD_CANCELED);
    }
}

}  // namespace
}  // namespace selftest
