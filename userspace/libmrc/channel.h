// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <list>

#include "libmrc/context.h"

// The kernel raises the events of ordinary CQs, and the library those of EV event CQs. One epoll
// descriptor stands for both sources.
struct mrc_comp_channel : mrc::api::Used {
    explicit mrc_comp_channel(mrc_context& context);

    int kernel_fd() const noexcept { return kernel_.fd(); }
    int public_fd() const noexcept { return either_.fd(); }

    void raise(mrc_cq& cq);
    // Drops the events that were raised for the CQ and not taken.
    void withdraw(const mrc_cq& cq) noexcept;
    // Returns null with errno set, to EAGAIN if there is no event. It waits only if it may and the
    // kernel is the sole source: SA_RESTART resumes a read, but no call that waits for two files.
    mrc_cq* take(bool may_wait);

    mrc_context& context;
    mrc::api::Used completion_cqs;
    mrc::api::Used ev_cqs;

private:
    mrc_cq* take_raised() noexcept;
    void quieten() noexcept;
    void set_blocking(bool blocking) noexcept;

    mrc::File kernel_;
    mrc::File signal_;  // readable while raised_ is not empty
    mrc::File either_;
    std::mutex mutex_;  // covers raised_, signal_ and blocking_
    std::list<mrc_cq*> raised_;
    bool blocking_ = false;  // the mode of kernel_
};
