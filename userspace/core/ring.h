// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <rdma/mrc-abi.h>

#include <atomic>
#include <memory>

#include "core/arena.h"

namespace mrc {

// The memory of one ring, and the ordering that mrc-abi.h asks of each access.
class Ring {
public:
    Ring(Arenas& arenas, const mrc_ring_info& info)
        : arena_(arenas.holding(info)),
          header_(reinterpret_cast<mrc_ring_header*>(arena_->base() + info.offset)),
          entries_(info.entries),
          stride_(info.stride) {}

    mrc_ring_header& header() const noexcept { return *header_; }
    uint32_t entries() const noexcept { return entries_; }
    uint32_t stride() const noexcept { return stride_; }

    template <typename Entry>
    Entry& entry(uint32_t index) const noexcept {
        auto* first = reinterpret_cast<std::byte*>(header_ + 1);
        return *reinterpret_cast<Entry*>(first + size_t{index & (entries_ - 1)} * stride_);
    }

    uint32_t flags() const noexcept { return load(header_->driver_flags); }
    uint32_t driver_index() const noexcept { return load(header_->driver_index); }
    uint32_t user_index() const noexcept { return load(header_->user_index); }

    void set_user_index(uint32_t index) const noexcept {
        std::atomic_ref(header_->user_index).store(index, std::memory_order_release);
    }

private:
    static uint32_t load(__u32& word) noexcept {
        return std::atomic_ref(word).load(std::memory_order_acquire);
    }

    std::shared_ptr<Arena> arena_;
    mrc_ring_header* header_;
    uint32_t entries_;
    uint32_t stride_;
};

}  // namespace mrc
