// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "core/device.h"
#include "core/kernel_object.h"
#include "core/receive_ring.h"

namespace mrc {

class SharedReceiveQueue {
public:
    // `owner` comes back in events.
    SharedReceiveQueue(Device& device, uint32_t pd, const ibv_srq_attr& attr, const void* owner);

    uint32_t handle() const noexcept { return object_.handle(); }
    ReceiveRing& receives() noexcept { return receives_; }

    void modify(const ibv_srq_attr& attr, int mask);
    ibv_srq_attr query() const;

    // Returns how many events the application was given. Fails while a QP uses the SRQ.
    uint32_t destroy() { return object_.destroy().events_reported; }

private:
    struct Created;
    static Created create(int fd, uint32_t pd, const ibv_srq_attr& attr, const void* owner);
    SharedReceiveQueue(Device& device, const Created& created);

    static constexpr DestroyMethod kDestroy{UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_DESTROY,
                                            UVERBS_ATTR_DESTROY_SRQ_HANDLE,
                                            UVERBS_ATTR_DESTROY_SRQ_RESP};

    KernelObject<kDestroy, ib_uverbs_destroy_srq_resp> object_;
    ReceiveRing receives_;
};

}  // namespace mrc
