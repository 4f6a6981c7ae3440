// SPDX-License-Identifier: BSD-2-Clause
#include "libmrc/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "libmrc/cq.h"

using namespace mrc::api;

mrc_comp_channel::mrc_comp_channel(mrc_context& context)
    : context(context),
      kernel_(context.device.create_channel()),
      signal_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd"),
      either_(epoll_create1(EPOLL_CLOEXEC), "create an epoll file") {
    for (const int fd : {kernel_.fd(), signal_.fd()}) {
        epoll_event readable{.events = EPOLLIN};
        if (fcntl(fd, F_SETFL, O_NONBLOCK) ||
            epoll_ctl(public_fd(), EPOLL_CTL_ADD, fd, &readable)) {
            mrc::fail(errno, "watch the channel");
        }
    }
}

void mrc_comp_channel::raise(mrc_cq& cq) {
    const std::lock_guard lock(mutex_);
    raised_.push_back(&cq);
    eventfd_write(signal_.fd(), 1);
}

void mrc_comp_channel::quieten() noexcept {
    if (raised_.empty()) {
        const Uncancellable uncancellable;
        eventfd_t unused = 0;
        eventfd_read(signal_.fd(), &unused);
    }
}

void mrc_comp_channel::withdraw(const mrc_cq& cq) noexcept {
    const std::lock_guard lock(mutex_);
    std::erase(raised_, &cq);
    quieten();
}

mrc_cq* mrc_comp_channel::take_raised() noexcept {
    const std::lock_guard lock(mutex_);
    if (raised_.empty()) {
        return nullptr;
    }
    mrc_cq* cq = raised_.front();
    raised_.pop_front();
    quieten();
    cq->channel_acks.expect();
    return cq;
}

void mrc_comp_channel::set_blocking(bool blocking) noexcept {
    const std::lock_guard lock(mutex_);
    if (std::exchange(blocking_, blocking) != blocking) {
        fcntl(kernel_.fd(), F_SETFL, blocking ? 0 : O_NONBLOCK);
    }
}

mrc_cq* mrc_comp_channel::take(bool may_wait) {
    if (mrc_cq* cq = take_raised()) {
        return cq;
    }
    set_blocking(may_wait && completion_cqs.users > 0 && ev_cqs.users == 0);
    ib_uverbs_comp_event_desc event{};
    if (read(kernel_.fd(), &event, sizeof(event)) < 0) {
        return nullptr;
    }
    auto* cq = reinterpret_cast<mrc_cq*>(event.cq_handle);
    cq->channel_acks.expect();
    return cq;
}

int mrc_create_comp_channel(mrc_context* context, mrc_comp_channel** channel) {
    return zero_or_errno([&] {
        require_all(context, channel);
        *channel = context->channels.add(std::make_unique<mrc_comp_channel>(*context));
    });
}

int mrc_get_comp_channel_fd(mrc_comp_channel* channel, int* fd) {
    return zero_or_minus_one([&] {
        require_all(channel, fd);
        *fd = channel->public_fd();
    });
}

int mrc_destroy_comp_channel(mrc_comp_channel* channel) {
    return zero_or_errno([&] {
        require_all(channel);
        require(channel->users == 0, "a CQ uses the channel", EBUSY);
        channel->context.channels.erase(channel);
    });
}

// It has no handler and waits under no lock, so that its thread can be cancelled.
int mrc_get_cq_event(mrc_comp_channel* channel, mrc_cq** cq, void** cq_context) {
    if (!channel || !cq) {
        return minus_one(EINVAL, kNullArgument);
    }
    pollfd readable{.fd = channel->public_fd(), .events = POLLIN};
    const bool may_wait = !(fcntl(readable.fd, F_GETFL) & O_NONBLOCK);
    mrc_cq* taken = nullptr;
    while (!(taken = channel->take(may_wait))) {
        if (errno != EAGAIN) {
            return minus_one(errno, "read the channel");
        }
        if (!may_wait) {
            return -1;
        }
        if (poll(&readable, 1, -1) < 0) {
            return minus_one(errno, "wait for an event");
        }
    }
    *cq = taken;
    store(cq_context, taken->user_context);
    return 0;
}
