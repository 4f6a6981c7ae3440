// SPDX-License-Identifier: BSD-2-Clause
#include "core/send_ring.h"

#include <cstring>
#include <utility>

namespace mrc {
namespace {

constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 31;

constexpr unsigned int kKnownSendFlags =
    IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE | IBV_SEND_FENCE;

static_assert(sizeof(mrc_sge) == sizeof(ibv_sge));

const void* address_of(const ibv_sge& sge) {
    return reinterpret_cast<const void*>(static_cast<uintptr_t>(sge.addr));
}

const void* address_of(const ibv_data_buf& buffer) {
    return buffer.addr;
}

}  // namespace

SendRing::SendRing(Ring ring, int fd, uint32_t qp_handle, const ibv_qp_cap& cap) noexcept
    : work_(std::move(ring), fd, qp_handle),
      max_sge_(cap.max_send_sge),
      max_inline_(cap.max_inline_data) {}

int SendRing::start_wqe(const WriteRequest& request) noexcept {
    const bool immediate = request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    if ((!immediate && request.opcode != IBV_WR_RDMA_WRITE) ||
        (request.send_flags & ~kKnownSendFlags)) {
        return EOPNOTSUPP;
    }
    if (const int error = work_.add(wqe_)) {
        return error;
    }
    *wqe_ = {
        .wr_id = request.wr_id,
        .remote_addr = request.remote_addr,
        .rkey = request.rkey,
        .imm_data = immediate ? request.imm_data : 0,
        .opcode = static_cast<__u8>(immediate ? MRC_WQE_WRITE_IMM : MRC_WQE_WRITE),
    };
    if (request.send_flags & IBV_SEND_SIGNALED) {
        wqe_->flags |= MRC_WQE_SIGNALED;
    }
    if (request.send_flags & IBV_SEND_FENCE) {
        wqe_->flags |= MRC_WQE_FENCE;
    }
    if (immediate && (request.send_flags & IBV_SEND_SOLICITED)) {
        wqe_->flags |= MRC_WQE_SOLICITED;
    }
    return 0;
}

int SendRing::copy_sges(std::span<const ibv_sge> sges) noexcept {
    if (sges.size() > max_sge_) {
        return EINVAL;
    }
    auto* next = reinterpret_cast<mrc_sge*>(wqe_ + 1);
    uint64_t bytes = 0;
    for (const ibv_sge& sge : sges) {
        *next++ = {.addr = sge.addr, .length = sge.length, .lkey = sge.lkey};
        bytes += sge.length;
    }
    wqe_->flags &= ~MRC_WQE_INLINE;
    wqe_->num_sge = sges.size();
    wqe_->inline_length = 0;
    return bytes > kMaxMessageBytes ? EINVAL : 0;
}

template <typename Buffer>
int SendRing::copy_inline(std::span<const Buffer> buffers) noexcept {
    auto* payload = reinterpret_cast<std::byte*>(wqe_ + 1);
    size_t bytes = 0;
    for (const Buffer& buffer : buffers) {
        if (buffer.length > max_inline_ - bytes) {
            return EINVAL;
        }
        if (buffer.length != 0) {
            std::memcpy(payload + bytes, address_of(buffer), buffer.length);
            bytes += buffer.length;
        }
    }
    wqe_->flags |= MRC_WQE_INLINE;
    wqe_->num_sge = 0;
    wqe_->inline_length = bytes;
    return 0;
}

int SendRing::append(const ibv_send_wr& request) noexcept {
    if (request.num_sge < 0 || (request.num_sge > 0 && !request.sg_list)) {
        return EINVAL;
    }
    int error = start_wqe({
        .wr_id = request.wr_id,
        .opcode = request.opcode,
        .send_flags = request.send_flags,
        .remote_addr = request.wr.rdma.remote_addr,
        .rkey = request.wr.rdma.rkey,
        .imm_data = request.imm_data,
    });
    if (error) {
        return error;
    }
    const std::span<const ibv_sge> sges(request.sg_list, request.num_sge);
    error = (request.send_flags & IBV_SEND_INLINE) ? copy_inline(sges) : copy_sges(sges);
    if (error) {
        work_.drop_last();
    }
    return error;
}

int SendRing::post(ibv_send_wr* chain, ibv_send_wr** refused) noexcept {
    return work_.post(chain, refused,
                      [this](const ibv_send_wr& request) { return append(request); });
}

void SendRing::begin() noexcept {
    work_.begin();
    wqe_ = nullptr;
    batch_error_ = 0;
}

void SendRing::add(const WriteRequest& request) noexcept {
    spoil(start_wqe(request));
}

void SendRing::set_sges(std::span<const ibv_sge> sges) noexcept {
    spoil(wqe_ ? copy_sges(sges) : EINVAL);
}

void SendRing::set_inline(std::span<const ibv_data_buf> buffers) noexcept {
    spoil(wqe_ ? copy_inline(buffers) : EINVAL);
}

void SendRing::spoil(int error) noexcept {
    if (batch_error_ == 0) {
        batch_error_ = error;
    }
}

int SendRing::commit() noexcept {
    if (const int error = batch_error_) {
        work_.abort();
        return error;
    }
    return work_.commit();
}

}  // namespace mrc
