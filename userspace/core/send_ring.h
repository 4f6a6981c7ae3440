// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include <span>

#include "core/work_ring.h"

namespace mrc {

// A request without its buffers.
struct WorkRequest {
    uint64_t wr_id;
    ibv_wr_opcode opcode;
    unsigned int send_flags;
    uint64_t remote_addr;
    uint32_t rkey;  // or the key to be invalidated
    __be32 imm_data;
    uint64_t compare_add;
    uint64_t swap;
    mrc_wqe_binding binding;
};

// `rkey` has the lowest byte of the window's next key.
WorkRequest bind_request(const ibv_mw& window, uint32_t rkey, const ibv_mw_bind_info& info);

struct AddressHandle : ibv_ah {
    mrc_av av;
};

// Turns verbs work requests into send WQEs. Every int result is 0 or an errno.
class SendRing {
public:
    SendRing(Ring ring, int fd, uint32_t qp_handle, const ibv_qp_cap& cap,
             mrc_qp_kind kind) noexcept;

    const Ring& ring() const noexcept { return work_.ring(); }

    mrc_qp_kind kind() const noexcept { return kind_; }

    [[nodiscard]] int post(ibv_send_wr* chain, ibv_send_wr** refused) noexcept;

    // A batch built step by step. The first fault spoils the batch, and commit() reports it.
    void begin() noexcept;
    void add(const WorkRequest& request) noexcept;
    void set_sges(std::span<const ibv_sge> sges) noexcept;
    void set_inline(std::span<const ibv_data_buf> buffers) noexcept;
    void set_target(const ibv_ah* address, uint32_t qpn, uint32_t qkey) noexcept;
    void spoil(int error) noexcept;
    [[nodiscard]] int commit() noexcept;
    void abort() noexcept { work_.abort(); }

private:
    int append(const ibv_send_wr& request) noexcept;
    int start_wqe(const WorkRequest& request) noexcept;
    int copy_target(const ibv_ah* address, uint32_t qpn, uint32_t qkey) noexcept;
    int copy_sges(std::span<const ibv_sge> sges) noexcept;
    template <typename Buffer>
    int copy_inline(std::span<const Buffer> buffers) noexcept;

    WorkRing work_;
    uint32_t max_sge_;
    uint32_t max_inline_;
    mrc_qp_kind kind_;

    // These belong to the thread that holds the batch.
    mrc_send_wqe* wqe_ = nullptr;
    bool lacks_target_ = false;
    int batch_error_ = 0;
};

}  // namespace mrc
