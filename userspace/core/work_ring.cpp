// SPDX-License-Identifier: BSD-2-Clause
#include "core/work_ring.h"

#include <utility>

#include "core/command.h"

namespace mrc {

WorkRing::WorkRing(Ring ring, int fd, uint32_t qp_handle) noexcept
    : ring_(std::move(ring)),
      fd_(fd),
      qp_handle_(qp_handle),
      published_(ring_.user_index()),
      next_(published_) {}

int WorkRing::commit() noexcept {
    if (next_ == published_) {
        abort();
        return 0;
    }
    published_ = next_;
    ring_.set_user_index(published_);
    lock_.unlock();

    // Before it rests, the driver sets the flag and looks at the index once more. With a full
    // barrier on each side, it sees our index or we see its flag.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!(ring_.flags() & MRC_RING_DOORBELL)) {
        return 0;
    }
    Command doorbell(UVERBS_OBJECT_QP, MRC_METHOD_QP_DOORBELL);
    doorbell.handle(MRC_ATTR_QP_DOORBELL_HANDLE, qp_handle_);
    return doorbell.try_run(fd_);
}

}  // namespace mrc
