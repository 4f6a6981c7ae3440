// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cerrno>

#include "core/ring.h"
#include "core/spin_lock.h"

namespace mrc {

// The producing end of a send or receive ring. Entries are added in batches, which the driver
// sees whole or not at all. One thread at a time is between begin() and commit() or abort().
class WorkRing {
public:
    WorkRing(Ring ring, int fd, uint32_t qp_handle) noexcept;

    const Ring& ring() const noexcept { return ring_; }

    void begin() noexcept {
        lock_.lock();
        next_ = published_;
    }

    // Adds an entry to the batch. Returns 0 or an errno.
    template <typename Entry>
    [[nodiscard]] int add(Entry*& entry) noexcept {
        const uint32_t flags = ring_.flags();
        if (flags & MRC_RING_DEAD) {
            return EIO;
        }
        if (!(flags & MRC_RING_OPEN)) {
            return EINVAL;
        }
        if (next_ - ring_.driver_index() >= ring_.entries()) {
            return ENOMEM;
        }
        entry = &ring_.entry<Entry>(next_++);
        return 0;
    }

    void drop_last() noexcept { next_--; }
    void abort() noexcept { lock_.unlock(); }

    // Returns 0, or the errno of a doorbell that failed because the QP or device is gone.
    [[nodiscard]] int commit() noexcept;

    // Posts a chain of work requests up to the first that `append` refuses.
    template <typename Request, typename Append>
    [[nodiscard]] int post(Request* chain, Request** refused, Append append) noexcept {
        int error = 0;
        begin();
        for (Request* request = chain; request; request = request->next) {
            error = append(*request);
            if (error) {
                *refused = request;
                break;
            }
        }
        if (const int doorbell_error = commit()) {
            *refused = chain;
            return doorbell_error;
        }
        return error;
    }

private:
    Ring ring_;
    int fd_;
    uint32_t qp_handle_;
    SpinLock lock_;  // covers published_, next_ and the entries between them
    uint32_t published_;
    uint32_t next_;
};

}  // namespace mrc
