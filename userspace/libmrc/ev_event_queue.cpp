// SPDX-License-Identifier: BSD-2-Clause
#include "libmrc/ev_event_queue.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <csignal>
#include <cstring>

#include "libmrc/cq.h"
#include "libmrc/ctl_values.h"

namespace mrc::api {
namespace {

// A thread inherits the mask, and ours must take none of the program's signals.
class SignalsBlocked {
public:
    SignalsBlocked() noexcept {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before_);
    }
    SignalsBlocked(const SignalsBlocked&) = delete;
    SignalsBlocked& operator=(const SignalsBlocked&) = delete;
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_;
};

bool is_deletion(const control::Event& event) {
    const auto* change = std::get_if<control::ChangeEvent>(&event.what);
    return change && change->object == control::Object::device && change->state == 0;
}

}  // namespace

EvEventQueue::EvEventQueue(const Controller& controller, size_t capacity,
                           std::function<void()> notify)
    : controller_(controller),
      capacity_(capacity),
      notify_(std::move(notify)),
      listener_({control::Group::ev, control::Group::change}),
      device_name_(controller.device_name()),
      stop_signal_(eventfd(0, EFD_CLOEXEC), "create an eventfd") {
    // Throws ENODEV in another network namespace, where the listener would hear nothing.
    control::Client().device(device_name_);
    const SignalsBlocked blocked;
    thread_ = std::thread([this] {
        if (zero_or_errno([this] { listen(); })) {
            const std::lock_guard lock(mutex_);
            end_ = EIO;
            zero_or_errno([this] { notify_if_armed(); });
        }
    });
}

void EvEventQueue::stop() noexcept {
    if (thread_.joinable()) {
        eventfd_write(stop_signal_.fd(), 1);
        thread_.join();
    }
}

void EvEventQueue::listen() {
    pollfd sources[] = {{.fd = stop_signal_.fd(), .events = POLLIN},
                        {.fd = listener_.fd(), .events = POLLIN}};
    while (!sources[0].revents) {
        read_batch();
        if (::poll(sources, std::size(sources), -1) < 0 && errno != EINTR) {
            fail(errno, "wait for EV events");
        }
    }
}

void EvEventQueue::read_batch() {
    std::vector<control::Event> events = listener_.read();
    const std::string former_name = device_name_;
    // Any other failure, such as a lack of descriptors, will pass.
    const bool gone = errno_of([this] { device_name_ = controller_.device_name(); }) == EIO;
    if (gone || device_name_ != former_name) {
        // The last events under the former name may have come since.
        const std::vector<control::Event> rest = listener_.read();
        events.insert(events.end(), rest.begin(), rest.end());
    }
    for (const control::Event& event : events) {
        if (event.device == device_name_ || event.device == former_name) {
            if (gone && is_deletion(event)) {
                break;  // the name may have passed to another device
            }
            accept(event);
        }
    }
    require(!gone, "the device is gone", EIO);
}

void EvEventQueue::accept(const control::Event& event) {
    const std::lock_guard lock(mutex_);
    if (const auto* ev = std::get_if<control::EvEvent>(&event.what)) {
        push(*ev);
    } else if (const auto* lost = std::get_if<control::LostEvents>(&event.what)) {
        dropped_ += lost->group == control::Group::ev ? lost->count : 0;
    }
}

void EvEventQueue::push(const control::EvEvent& event) {
    if (events_.size() == capacity_) {
        dropped_++;
        return;
    }
    events_.push_back({
        .profile_id = event.profile,
        .ev = from_driver(event.ev),
        .drop_count = std::exchange(dropped_, 0),
        .state = state_of(event),
    });
    notify_if_armed();
}

void EvEventQueue::notify_if_armed() {
    if (std::exchange(armed_, false)) {
        notify_();
    }
}

int EvEventQueue::arm() noexcept {
    const std::lock_guard lock(mutex_);
    armed_ = true;
    return end_;
}

int EvEventQueue::poll(int capacity, void* events, size_t stride) noexcept {
    const std::lock_guard lock(mutex_);
    if (events_.empty()) {
        return -end_;
    }
    int count = 0;
    for (; count < capacity && !events_.empty(); count++) {
        std::memcpy(static_cast<std::byte*>(events) + stride * count, &events_.front(), stride);
        events_.pop_front();
    }
    return count;
}

}  // namespace mrc::api

using namespace mrc::api;

mrc_cq* mrc_ctl_create_ev_event_cq(mrc_context* context, int cqe, void* cq_context,
                                   mrc_comp_channel* channel, int comp_vector) {
    return pointer_or_null([&] {
        const Controller& controller = privileged(context);
        require(cqe > 0 && cqe <= context->device.query().max_cqe, "cqe is out of range");
        require(comp_vector >= 0 && comp_vector < context->comp_vectors,
                "no such completion vector");
        auto cq = std::make_unique<mrc_cq>(*context, cq_context, channel);
        cq->kind = use(channel ? &channel->ev_cqs : nullptr);
        cq->ev_events = std::make_unique<EvEventQueue>(controller, cqe, [channel, &cq = *cq] {
            if (channel) {
                channel->raise(cq);
            }
        });
        return context->cqs.add(std::move(cq));
    });
}

int mrc_ctl_poll_ev_event(mrc_cq* cq, int num_entries, mrc_ctl_ev_event* events) {
    if (!cq || !cq->ev_events || num_entries < 0 || (!events && num_entries > 0)) {
        return -report(EINVAL, "needs a CQ of EV events, and an array");
    }
    // A context has no version for this API, and the two series have moved together.
    const size_t stride = cq->context.api_version < MRC_API_VER(1, 0, 1)
                              ? offsetof(mrc_ctl_ev_event, state)
                              : sizeof(mrc_ctl_ev_event);
    const int count = cq->ev_events->poll(num_entries, events, stride);
    return count >= 0 ? count : -report(-count, "the CQ has ended");
}
