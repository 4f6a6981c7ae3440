// SPDX-License-Identifier: BSD-2-Clause
#include "core/send_ring.h"

#include <endian.h>

#include <cstring>
#include <utility>

namespace mrc {
namespace {

constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 31;

constexpr unsigned int kKnownSendFlags =
    IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE | IBV_SEND_FENCE;

static_assert(sizeof(mrc_sge) == sizeof(ibv_sge));

constexpr uint64_t kAtomicBytes = 8;

// Returns 0 for one that no QP has.
__u8 wqe_opcode(ibv_wr_opcode opcode) {
    switch (opcode) {
    case IBV_WR_RDMA_WRITE:
        return MRC_WQE_WRITE;
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        return MRC_WQE_WRITE_IMM;
    case IBV_WR_SEND:
        return MRC_WQE_SEND;
    case IBV_WR_SEND_WITH_IMM:
        return MRC_WQE_SEND_IMM;
    case IBV_WR_RDMA_READ:
        return MRC_WQE_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        return MRC_WQE_COMPARE_SWAP;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return MRC_WQE_FETCH_ADD;
    case IBV_WR_SEND_WITH_INV:
        return MRC_WQE_SEND_INV;
    case IBV_WR_LOCAL_INV:
        return MRC_WQE_LOCAL_INV;
    case IBV_WR_BIND_MW:
        return MRC_WQE_BIND;
    default:
        return 0;
    }
}

bool takes(mrc_qp_kind kind, __u8 opcode) {
    switch (kind) {
    case MRC_QP_KIND_MRC:
        return opcode == MRC_WQE_WRITE || opcode == MRC_WQE_WRITE_IMM;
    case MRC_QP_KIND_UD:
        return opcode == MRC_WQE_SEND || opcode == MRC_WQE_SEND_IMM;
    default:
        return opcode != 0;
    }
}

bool is_local(__u8 opcode) {
    return opcode == MRC_WQE_LOCAL_INV || opcode == MRC_WQE_BIND;
}

bool is_atomic(__u8 opcode) {
    return opcode == MRC_WQE_COMPARE_SWAP || opcode == MRC_WQE_FETCH_ADD;
}

bool fills_its_buffers(__u8 opcode) {
    return opcode == MRC_WQE_READ || is_atomic(opcode);
}

WorkRequest without_buffers(const ibv_send_wr& request) {
    WorkRequest result{
        .wr_id = request.wr_id,
        .opcode = request.opcode,
        .send_flags = request.send_flags,
        .remote_addr = request.wr.rdma.remote_addr,
        .rkey = request.wr.rdma.rkey,
        .imm_data = request.imm_data,
    };
    if (is_atomic(wqe_opcode(request.opcode))) {
        result.remote_addr = request.wr.atomic.remote_addr;
        result.rkey = request.wr.atomic.rkey;
        result.compare_add = request.wr.atomic.compare_add;
        result.swap = request.wr.atomic.swap;
    } else if (request.opcode == IBV_WR_SEND_WITH_INV || request.opcode == IBV_WR_LOCAL_INV) {
        result.rkey = request.invalidate_rkey;
    } else if (request.opcode == IBV_WR_BIND_MW) {
        result = bind_request(*request.bind_mw.mw, request.bind_mw.rkey, request.bind_mw.bind_info);
        result.wr_id = request.wr_id;
        result.send_flags = request.send_flags;
    }
    return result;
}

const void* address_of(const ibv_sge& sge) {
    return reinterpret_cast<const void*>(static_cast<uintptr_t>(sge.addr));
}

const void* address_of(const ibv_data_buf& buffer) {
    return buffer.addr;
}

}  // namespace

WorkRequest bind_request(const ibv_mw& window, uint32_t rkey, const ibv_mw_bind_info& info) {
    constexpr uint32_t kVariableBits = 0xff;
    return {
        .opcode = IBV_WR_BIND_MW,
        .remote_addr = info.addr,
        .rkey = (window.rkey & ~kVariableBits) | (rkey & kVariableBits),
        .binding = {.length = info.length,
                    .lkey = info.mr ? info.mr->lkey : 0,
                    .access = info.mw_access_flags},
    };
}

SendRing::SendRing(Ring ring, int fd, uint32_t qp_handle, const ibv_qp_cap& cap,
                   mrc_qp_kind kind) noexcept
    : work_(std::move(ring), fd, qp_handle),
      max_sge_(cap.max_send_sge),
      max_inline_(cap.max_inline_data),
      kind_(kind) {}

int SendRing::start_wqe(const WorkRequest& request) noexcept {
    const __u8 opcode = wqe_opcode(request.opcode);
    const bool immediate = opcode == MRC_WQE_WRITE_IMM || opcode == MRC_WQE_SEND_IMM;
    if (!takes(kind_, opcode) || (request.send_flags & ~kKnownSendFlags)) {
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
        .opcode = opcode,
    };
    if (opcode == MRC_WQE_COMPARE_SWAP) {
        wqe_->swap_add = htobe64(request.swap);
        wqe_->compare = htobe64(request.compare_add);
    } else if (opcode == MRC_WQE_FETCH_ADD) {
        wqe_->swap_add = htobe64(request.compare_add);
    } else if (opcode == MRC_WQE_BIND) {
        std::memcpy(wqe_ + 1, &request.binding, sizeof(request.binding));
    }
    lacks_target_ = kind_ == MRC_QP_KIND_UD;
    if (request.send_flags & IBV_SEND_SIGNALED) {
        wqe_->flags |= MRC_WQE_SIGNALED;
    }
    if (request.send_flags & IBV_SEND_FENCE) {
        wqe_->flags |= MRC_WQE_FENCE;
    }
    if ((immediate || opcode == MRC_WQE_SEND || opcode == MRC_WQE_SEND_INV) &&
        (request.send_flags & IBV_SEND_SOLICITED)) {
        wqe_->flags |= MRC_WQE_SOLICITED;
    }
    return 0;
}

int SendRing::copy_target(const ibv_ah* address, uint32_t qpn, uint32_t qkey) noexcept {
    constexpr uint32_t kMaxQpn = 0xffffff;
    if (kind_ != MRC_QP_KIND_UD || !address || qpn > kMaxQpn) {
        return EINVAL;
    }
    const mrc_datagram_target target{
        .av = static_cast<const AddressHandle*>(address)->av, .qpn = qpn, .qkey = qkey};
    std::memcpy(reinterpret_cast<std::byte*>(wqe_) + ring().stride() - sizeof(target), &target,
                sizeof(target));
    lacks_target_ = false;
    return 0;
}

int SendRing::copy_sges(std::span<const ibv_sge> sges) noexcept {
    // Programs leave the buffers of an earlier request in one that has no use for any.
    if (is_local(wqe_->opcode)) {
        return 0;
    }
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
    const bool too_short = is_atomic(wqe_->opcode) && bytes < kAtomicBytes;
    return too_short || bytes > kMaxMessageBytes ? EINVAL : 0;
}

template <typename Buffer>
int SendRing::copy_inline(std::span<const Buffer> buffers) noexcept {
    if (is_local(wqe_->opcode)) {
        return 0;
    }
    if (fills_its_buffers(wqe_->opcode)) {
        return EINVAL;
    }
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
    if (request.opcode == IBV_WR_BIND_MW && !request.bind_mw.mw) {
        return takes(kind_, MRC_WQE_BIND) ? EINVAL : EOPNOTSUPP;
    }
    int error = start_wqe(without_buffers(request));
    if (error) {
        return error;
    }
    const std::span<const ibv_sge> sges(request.sg_list, request.num_sge);
    error = (request.send_flags & IBV_SEND_INLINE) ? copy_inline(sges) : copy_sges(sges);
    if (!error && lacks_target_) {
        error = copy_target(request.wr.ud.ah, request.wr.ud.remote_qpn, request.wr.ud.remote_qkey);
    }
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
    lacks_target_ = false;
    batch_error_ = 0;
}

void SendRing::add(const WorkRequest& request) noexcept {
    spoil(lacks_target_ ? EINVAL : start_wqe(request));
}

void SendRing::set_sges(std::span<const ibv_sge> sges) noexcept {
    spoil(wqe_ ? copy_sges(sges) : EINVAL);
}

void SendRing::set_inline(std::span<const ibv_data_buf> buffers) noexcept {
    spoil(wqe_ ? copy_inline(buffers) : EINVAL);
}

void SendRing::set_target(const ibv_ah* address, uint32_t qpn, uint32_t qkey) noexcept {
    spoil(wqe_ ? copy_target(address, qpn, qkey) : EINVAL);
}

void SendRing::spoil(int error) noexcept {
    if (batch_error_ == 0) {
        batch_error_ = error;
    }
}

int SendRing::commit() noexcept {
    spoil(lacks_target_ ? EINVAL : 0);
    if (const int error = batch_error_) {
        work_.abort();
        return error;
    }
    return work_.commit();
}

}  // namespace mrc
