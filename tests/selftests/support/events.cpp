// SPDX-License-Identifier: BSD-2-Clause
#include "support/events.h"

#include <poll.h>

#include <stdexcept>

namespace selftest {
namespace {

using mrc::verbs::check;

bool becomes_readable(int fd, Duration timeout) {
    pollfd wanted{.fd = fd, .events = POLLIN};
    const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
    return poll(&wanted, 1, static_cast<int>(milliseconds)) > 0;
}

void await_readable(int fd, const std::string& what) {
    if (!becomes_readable(fd, scaled(kPatience))) {
        throw std::runtime_error("timed out waiting for " + what);
    }
}

}  // namespace

std::optional<ibv_wc> poll_completion(ibv_cq* cq) {
    ibv_wc completion{};
    const int polled = ibv_poll_cq(cq, 1, &completion);
    if (polled < 0) {
        check(-polled, "cannot poll");
    }
    return polled ? std::optional(completion) : std::nullopt;
}

ibv_wc await_completion(ibv_cq* cq, Duration timeout) {
    std::optional<ibv_wc> completion = poll_completion(cq);
    if (!completion) {
        await(
            "a completion", [&] { return (completion = poll_completion(cq)).has_value(); },
            timeout);
    }
    return *completion;
}

ibv_wc await_in_turn(ibv_cq* cq, uint64_t due, ibv_wc_status status, Duration timeout) {
    const ibv_wc completion = await_completion(cq, timeout);
    if (completion.wr_id != due || completion.status != status) {
        throw std::runtime_error("request " + std::to_string(completion.wr_id) + " ended in '" +
                                 ibv_wc_status_str(completion.status) + "', not request " +
                                 std::to_string(due) + " in '" + ibv_wc_status_str(status) + "'");
    }
    return completion;
}

bool is_readable(int fd) {
    return becomes_readable(fd, 0s);
}

ibv_async_event take_event(const mrc::verbs::Port& port, ibv_event_type type) {
    std::string what = std::string("the event '") + ibv_event_type_str(type) + "'";
    for (;;) {
        await_readable(port.context->async_fd, what);
        ibv_async_event event{};
        check(ibv_get_async_event(port.context.get(), &event) ? errno : 0, "cannot read " + what);
        if (event.event_type == type) {
            return event;
        }
        what += std::string(", after '") + ibv_event_type_str(event.event_type) + "'";
        ibv_ack_async_event(&event);
    }
}

ibv_async_event await_event(const mrc::verbs::Port& port, ibv_event_type type) {
    ibv_async_event event = take_event(port, type);
    ibv_ack_async_event(&event);
    return event;
}

ibv_cq* take_cq_event(ibv_comp_channel* channel) {
    await_readable(channel->fd, "a completion event");
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    check(ibv_get_cq_event(channel, &cq, &context) ? errno : 0, "cannot read a completion event");
    return cq;
}

}  // namespace selftest
