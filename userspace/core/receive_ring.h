// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include <utility>

#include "core/work_ring.h"

namespace mrc {

// Only an immediate consumes a receive, so a request's buffers are counted but never used.
class ReceiveRing {
public:
    ReceiveRing(Ring ring, int fd, uint32_t qp_handle, const ibv_qp_cap& cap) noexcept
        : work_(std::move(ring), fd, qp_handle), max_sge_(cap.max_recv_sge) {}

    const Ring& ring() const noexcept { return work_.ring(); }

    // Returns 0 or an errno.
    [[nodiscard]] int post(ibv_recv_wr* chain, ibv_recv_wr** refused) noexcept {
        return work_.post(chain, refused,
                          [this](const ibv_recv_wr& request) { return append(request); });
    }

private:
    int append(const ibv_recv_wr& request) noexcept {
        if (static_cast<uint32_t>(request.num_sge) > max_sge_) {
            return EINVAL;
        }
        mrc_recv_wqe* wqe = nullptr;
        if (const int error = work_.add(wqe)) {
            return error;
        }
        *wqe = {.wr_id = request.wr_id};
        return 0;
    }

    WorkRing work_;
    uint32_t max_sge_;
};

}  // namespace mrc
