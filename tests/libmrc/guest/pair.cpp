// SPDX-License-Identifier: BSD-2-Clause
#include "guest/pair.h"

#include <grp.h>
#include <unistd.h>

#include <future>

namespace selftest {

ibv_wc await_wc(mrc_cq* cq, ibv_wc_status status) {
    ibv_wc completion{};
    await("a completion", [&] {
        const int count = mrc_poll_cq(cq, 1, &completion);
        check(count < 0 ? errno : 0, "mrc_poll_cq");
        return count == 1;
    });
    EXPECT_EQ(completion.status, status);
    return completion;
}

mrc_async_event take_async_event(const Node& node, ibv_event_type type) {
    for (mrc_async_event event{};; mrc_ack_async_event(&event)) {
        check(mrc_get_async_event(node.context.get(), &event) ? errno : 0, "mrc_get_async_event");
        if (event.event_type == type) {
            return event;
        }
    }
}

int channel_fd(const Node& node) {
    int fd = -1;
    check(mrc_get_comp_channel_fd(node.channel, &fd) ? errno : 0, "mrc_get_comp_channel_fd");
    return fd;
}

mrc::control::Qp driver_view(const Node& node) {
    for (const mrc::control::Qp& qp : mrc::control::Client().qps(node.port.name())) {
        if (qp.qpn == node.qpn()) {
            return qp;
        }
    }
    throw std::runtime_error("netlink does not list the QP");
}

void expect_to_wait_for(const std::function<int()>& destroy, const std::function<void()>& ack) {
    std::future<int> destroying = std::async(std::launch::async, destroy);
    EXPECT_EQ(destroying.wait_for(100ms), std::future_status::timeout);
    ack();
    EXPECT_EQ(destroying.get(), 0);
}

void become_nobody() {
    constexpr uid_t kNobody = 65534;
    // The checkout, and with it the provider, may be closed to other users.
    ibv_free_device_list(ibv_get_device_list(nullptr));
    const bool failed = setgroups(0, nullptr) || setgid(kNobody) || setuid(kNobody);
    check(failed ? errno : 0, "cannot give up root");
}

Pair::Pair(const NodeOptions& options) : a("mrc_a", options), b("mrc_b", options) {
    fill_pattern(a.buffer.bytes, 1);
}

void Pair::connect(const Choices& choices) const {
    selftest::connect(a, b, choices);
    selftest::connect(b, a, choices);
}

bool Pair::arrived(size_t offset, size_t length) const {
    return std::ranges::equal(a.buffer.bytes.subspan(offset, length),
                              b.buffer.bytes.subspan(offset, length)) &&
           b.buffer.guards_are_blank();
}

void Pair::expect_transfer() const {
    const size_t length = a.buffer.bytes.size();
    const uint64_t before = received["rx_data_bytes"];
    std::ranges::fill(b.buffer.bytes, Buffer::kBlank);
    b.post_receives(1);
    a.post_write(b, 0, length, 0x01020304);

    const ibv_wc receive = await_wc(b.recv_cq);
    EXPECT_TRUE(arrived(0, length));
    EXPECT_EQ(receive.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
    EXPECT_EQ(receive.imm_data, 0x01020304U);
    EXPECT_EQ(await_wc(a.send_cq).opcode, IBV_WC_RDMA_WRITE);
    EXPECT_EQ(received["rx_data_bytes"] - before, length);
}

}  // namespace selftest
