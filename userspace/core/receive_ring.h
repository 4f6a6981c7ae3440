// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include <span>
#include <utility>

#include "core/work_ring.h"

namespace mrc {

// Turns verbs receive requests into WQEs, for a QP or an SRQ.
class ReceiveRing {
public:
    // An SRQ's ring never asks for the doorbell, so it needs no QP.
    ReceiveRing(Ring ring, int fd, uint32_t qp_handle, uint32_t max_sge) noexcept
        : work_(std::move(ring), fd, qp_handle), max_sge_(max_sge) {}

    const Ring& ring() const noexcept { return work_.ring(); }

    // Returns 0 or an errno.
    [[nodiscard]] int post(ibv_recv_wr* chain, ibv_recv_wr** refused) noexcept {
        return work_.post(chain, refused,
                          [this](const ibv_recv_wr& request) { return append(request); });
    }

private:
    int append(const ibv_recv_wr& request) noexcept {
        const auto count = static_cast<uint32_t>(request.num_sge);
        if (count > max_sge_) {
            return EINVAL;
        }
        mrc_recv_wqe* wqe = nullptr;
        if (const int error = work_.add(wqe)) {
            return error;
        }
        // A program that expects only immediates may count buffers and give none.
        *wqe = {.wr_id = request.wr_id, .num_sge = request.sg_list ? count : 0};
        auto* next = reinterpret_cast<mrc_sge*>(wqe + 1);
        for (const ibv_sge& sge : std::span(request.sg_list, request.sg_list ? count : 0)) {
            *next++ = {.addr = sge.addr, .length = sge.length, .lkey = sge.lkey};
        }
        return 0;
    }

    WorkRing work_;
    uint32_t max_sge_;
};

}  // namespace mrc
