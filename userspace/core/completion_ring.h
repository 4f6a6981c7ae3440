// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include <mutex>
#include <utility>

#include "core/ring.h"
#include "core/spin_lock.h"

namespace mrc {

// The consuming end of a CQ's ring.
class CompletionRing {
public:
    explicit CompletionRing(Ring ring) noexcept;

    const Ring& ring() const noexcept { return ring_; }

    // Returns the number of completions, or a negative errno if there will never be another.
    [[nodiscard]] int poll(int capacity, ibv_wc* completions) noexcept;

    // Polling step by step, by one thread at a time between begin() and end().
    void begin() noexcept { lock_.lock(); }
    // Returns 0, ENOENT if the ring is empty, or EIO or EOVERFLOW if it will stay so.
    [[nodiscard]] int take(ibv_wc& completion) noexcept;
    void end() noexcept { lock_.unlock(); }

    // Returns 0 or an errno.
    [[nodiscard]] int arm(bool solicited_only) noexcept;

    // Swaps rings with a spare, as `swap` has the driver do, and lets nobody poll or arm meanwhile.
    template <typename Swap>
    void swap_with(CompletionRing& spare, Swap swap) {
        const std::lock_guard polling(lock_);
        const std::lock_guard arming(arm_lock_);
        swap();
        std::swap(ring_, spare.ring_);
    }

private:
    Ring ring_;
    SpinLock lock_;      // covers next_
    SpinLock arm_lock_;  // not the same, as a thread may arm while it polls
    uint32_t next_;
};

}  // namespace mrc
