// SPDX-License-Identifier: BSD-2-Clause
#include "core/completion_ring.h"

#include <cerrno>
#include <mutex>
#include <utility>

namespace mrc {
namespace {

// Ethernet has no service level. UCX expects Mellanox's code for the IP version in its place, and
// without this one it drops every datagram that came over IPv4.
constexpr uint8_t kLevelOfIpv4 = 2;

}  // namespace

CompletionRing::CompletionRing(Ring ring) noexcept
    : ring_(std::move(ring)), next_(ring_.user_index()) {}

int CompletionRing::take(ibv_wc& completion) noexcept {
    // Flags first: once they say that the ring has ended, the index is final.
    const uint32_t flags = ring_.flags();
    if (next_ == ring_.driver_index()) {
        if (flags & MRC_RING_DEAD) {
            return EIO;
        }
        return (flags & MRC_RING_OVERFLOW) ? EOVERFLOW : ENOENT;
    }

    const auto& cqe = ring_.entry<mrc_cqe>(next_);
    completion = {
        .wr_id = cqe.wr_id,
        .status = static_cast<ibv_wc_status>(cqe.status),
        .opcode = static_cast<ibv_wc_opcode>(cqe.opcode),
        .byte_len = cqe.byte_len,
        .qp_num = cqe.qp_num,
        .src_qp = cqe.src_qp,
        .wc_flags = cqe.wc_flags,
        .sl = cqe.over_ipv4 ? kLevelOfIpv4 : uint8_t{0},
    };
    completion.imm_data = cqe.imm_data;
    ring_.set_user_index(++next_);
    return 0;
}

int CompletionRing::poll(int capacity, ibv_wc* completions) noexcept {
    const std::lock_guard lock(lock_);
    int count = 0;
    for (; count < capacity; count++) {
        if (const int error = take(completions[count])) {
            return (count > 0 || error == ENOENT) ? count : -error;
        }
    }
    return count;
}

int CompletionRing::arm(bool solicited_only) noexcept {
    const std::lock_guard lock(arm_lock_);
    std::atomic_ref(ring_.header().notify)
        .fetch_or(solicited_only ? MRC_NOTIFY_SOLICITED : MRC_NOTIFY_ANY);
    // A completion that the next poll misses must see the request.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return (ring_.flags() & MRC_RING_DEAD) ? EIO : 0;
}

}  // namespace mrc
