// SPDX-License-Identifier: BSD-2-Clause
#include "core/arena.h"

#include <sys/mman.h>

#include "core/error.h"

namespace mrc {

Arena::Arena(int fd, const mrc_ring_info& ring) : size_(ring.arena_size) {
    void* base = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                      static_cast<off_t>(ring.mmap_offset));
    if (base == MAP_FAILED) {
        fail(errno, "map rings");
    }
    base_ = static_cast<std::byte*>(base);
}

Arena::~Arena() {
    munmap(base_, size_);
}

std::shared_ptr<Arena> Arenas::holding(const mrc_ring_info& ring) {
    const std::lock_guard lock(mutex_);

    // Ids never return. Sweeping each time the table doubles keeps the cost per ring constant.
    if (by_id_.size() > sweep_at_) {
        std::erase_if(by_id_, [](const auto& entry) { return entry.second.expired(); });
        sweep_at_ = 2 * by_id_.size();
    }

    std::weak_ptr<Arena>& known = by_id_[ring.arena_id];
    std::shared_ptr<Arena> arena = known.lock();
    if (!arena) {
        arena = std::make_shared<Arena>(fd_, ring);
        known = arena;
    }
    return arena;
}

}  // namespace mrc
