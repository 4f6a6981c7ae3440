// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <deque>
#include <thread>

#include "control/listener.h"
#include "libmrc/controller.h"

namespace mrc::api {

// The EV events of one device. Netlink brings those of all devices, so a thread sorts them out
// as they come: the CQ's channel is then readable only when the CQ has one.
class EvEventQueue {
public:
    // `notify` runs on that thread, once for each arm().
    EvEventQueue(const Controller& controller, size_t capacity, std::function<void()> notify);
    ~EvEventQueue() { stop(); }

    // Returns 0, or the errno that has ended the queue.
    [[nodiscard]] int arm() noexcept;
    // Stores the first `stride` bytes of each event. Returns their number, or minus that errno.
    [[nodiscard]] int poll(int capacity, void* events, size_t stride) noexcept;
    // On return, `notify` has run for the last time.
    void stop() noexcept;

private:
    void listen();
    void read_batch();
    void accept(const control::Event& event);
    void push(const control::EvEvent& event);
    void notify_if_armed();

    const Controller& controller_;
    const size_t capacity_;
    const std::function<void()> notify_;
    control::Listener listener_;
    std::string device_name_;  // the last known
    File stop_signal_;

    std::mutex mutex_;  // covers these four; taken before the channel's
    std::deque<mrc_ctl_ev_event> events_;
    uint32_t dropped_ = 0;  // since the newest event
    bool armed_ = false;
    int end_ = 0;

    std::thread thread_;
};

}  // namespace mrc::api
