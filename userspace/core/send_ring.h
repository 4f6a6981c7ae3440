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
    uint32_t rkey;
    __be32 imm_data;
    uint64_t compare_add;
    uint64_t swap;
};

// Turns verbs work requests into send WQEs. Every int result is 0 or an errno.
class SendRing {
public:
    SendRing(Ring ring, int fd, uint32_t qp_handle, const ibv_qp_cap& cap,
             mrc_qp_kind kind) noexcept;

    const Ring& ring() const noexcept { return work_.ring(); }

    // Whether it takes Sends, Reads and atomics.
    bool has_extension() const noexcept { return has_extension_; }

    [[nodiscard]] int post(ibv_send_wr* chain, ibv_send_wr** refused) noexcept;

    // A batch built step by step. The first fault spoils the batch, and commit() reports it.
    void begin() noexcept;
    void add(const WorkRequest& request) noexcept;
    void set_sges(std::span<const ibv_sge> sges) noexcept;
    void set_inline(std::span<const ibv_data_buf> buffers) noexcept;
    void spoil(int error) noexcept;
    [[nodiscard]] int commit() noexcept;
    void abort() noexcept { work_.abort(); }

private:
    int append(const ibv_send_wr& request) noexcept;
    int start_wqe(const WorkRequest& request) noexcept;
    int copy_sges(std::span<const ibv_sge> sges) noexcept;
    template <typename Buffer>
    int copy_inline(std::span<const Buffer> buffers) noexcept;

    WorkRing work_;
    uint32_t max_sge_;
    uint32_t max_inline_;
    bool has_extension_;

    // These belong to the thread that holds the batch.
    mrc_send_wqe* wqe_ = nullptr;
    int batch_error_ = 0;
};

}  // namespace mrc
