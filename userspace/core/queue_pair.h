// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <optional>

#include "core/device.h"
#include "core/kernel_object.h"
#include "core/receive_ring.h"
#include "core/send_ring.h"

namespace mrc {

struct QpOptions {
    ibv_qp_type type;
    uint32_t pd;
    uint32_t send_cq;
    uint32_t recv_cq;
    ibv_qp_cap cap;
    bool signal_all;
    const void* owner;            // comes back in events
    std::optional<int> event_fd;  // by default the context's first
    mrc_qp_kind kind = MRC_QP_KIND_RC;
    std::optional<uint32_t> srq;
};

class QueuePair {
public:
    QueuePair(Device& device, const QpOptions& options);

    uint32_t handle() const noexcept { return object_.handle(); }
    uint32_t number() const noexcept { return number_; }
    // What was granted: at least what was asked for.
    const ibv_qp_cap& cap() const noexcept { return cap_; }
    SendRing& sends() noexcept { return sends_; }
    ReceiveRing& receives() noexcept { return receives_; }

    // Applies both sets of attributes, or neither.
    void modify(const ibv_qp_attr& attr, int mask, const mrc_uapi_qp_attr* mrc_attr = nullptr);
    ibv_qp_attr query(int mask) const;
    mrc_uapi_qp_attr query_mrc() const;

    void attach(const ibv_gid& group, uint16_t lid) const;
    void detach(const ibv_gid& group, uint16_t lid) const;

    // Returns how many events the application was given.
    uint32_t destroy() { return object_.destroy().events_reported; }

private:
    struct Created;
    static Created create(int fd, const QpOptions& options);
    QueuePair(Device& device, const Created& created);

    static constexpr DestroyMethod kDestroy{UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY,
                                            UVERBS_ATTR_DESTROY_QP_HANDLE,
                                            UVERBS_ATTR_DESTROY_QP_RESP};

    KernelObject<kDestroy, ib_uverbs_destroy_qp_resp> object_;
    uint32_t number_;
    ibv_qp_cap cap_;
    SendRing sends_;
    ReceiveRing receives_;
};

}  // namespace mrc
