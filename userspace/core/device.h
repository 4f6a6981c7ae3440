// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mrc-abi.h>

#include "core/arena.h"
#include "core/file.h"

namespace mrc {

struct ContextInfo {
    uint32_t num_comp_vectors;
    uint64_t core_support;
    mrc_alloc_context_resp limits;
};

ib_uverbs_qp_dest to_kernel(const ibv_ah_attr& path);

// The commands of an open device. It borrows the file, and must outlive its CQs and QPs.
class Device {
public:
    explicit Device(int fd) : fd_(fd), arenas_(fd) {}

    int fd() const noexcept { return fd_; }
    Arenas& arenas() noexcept { return arenas_; }

    // The first command on a newly opened file, and allowed only once.
    ContextInfo create_context() const;

    // Harmless on another driver's device, and on a module of another ABI version.
    bool is_ours() const;
    mrc_alloc_context_resp query_limits() const;
    ibv_device_attr query() const;
    ibv_port_attr query_port(uint8_t port) const;

    File create_channel() const;
    // It gets the events of the ports, and of the CQs and QPs that name it.
    File create_event_file() const;

    uint32_t allocate_pd() const;
    void free_pd(uint32_t handle) const;

    ib_uverbs_reg_mr_resp register_mr(uint32_t pd, const void* start, size_t length, uint64_t iova,
                                      uint32_t access) const;
    // `changes` is of enum ibv_rereg_mr_flags, and says which of the others count.
    ib_uverbs_rereg_mr_resp reregister_mr(uint32_t handle, uint32_t changes, uint32_t pd,
                                          const void* start, size_t length, uint32_t access) const;
    void deregister_mr(uint32_t handle) const;

    ib_uverbs_alloc_mw_resp allocate_mw(uint32_t pd, ibv_mw_type type) const;
    void free_mw(uint32_t handle) const;

    // Fails if the host cannot send there.
    mrc_av resolve(const ibv_ah_attr& address) const;

private:
    int fd_;
    Arenas arenas_;
};

}  // namespace mrc
