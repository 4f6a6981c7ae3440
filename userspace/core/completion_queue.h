// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <optional>

#include "core/completion_ring.h"
#include "core/device.h"
#include "core/kernel_object.h"

namespace mrc {

struct CqOptions {
    uint32_t entries;
    const void* owner;  // comes back in events
    uint32_t vector;
    std::optional<int> channel_fd;
    std::optional<int> event_fd;  // by default the context's first
};

class CompletionQueue {
public:
    CompletionQueue(Device& device, const CqOptions& options);

    uint32_t handle() const noexcept { return object_.handle(); }
    uint32_t capacity() const noexcept { return capacity_; }
    CompletionRing& completions() noexcept { return completions_; }

    // Keeps the completions, and fails if they would not fit.
    void resize(Device& device, uint32_t entries);

    // Returns how many events the application was given. Fails while a QP uses the CQ.
    ib_uverbs_destroy_cq_resp destroy() { return object_.destroy(); }

private:
    struct Created;
    static Created create(int fd, const CqOptions& options);
    CompletionQueue(Device& device, const Created& created);

    static constexpr DestroyMethod kDestroy{UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY,
                                            UVERBS_ATTR_DESTROY_CQ_HANDLE,
                                            UVERBS_ATTR_DESTROY_CQ_RESP};

    KernelObject<kDestroy, ib_uverbs_destroy_cq_resp> object_;
    uint32_t capacity_;
    CompletionRing completions_;
};

}  // namespace mrc
