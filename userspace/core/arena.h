// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <rdma/mrc-abi.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace mrc {

// A mapping that several rings share.
class Arena {
public:
    Arena(int fd, const mrc_ring_info& ring);
    Arena(const Arena&) = delete;
    Arena& operator=(const Arena&) = delete;
    ~Arena();

    std::byte* base() const noexcept { return base_; }

private:
    std::byte* base_;
    size_t size_;
};

// The arenas of one context. Each is mapped once, and unmapped with its last ring.
class Arenas {
public:
    explicit Arenas(int fd) : fd_(fd) {}

    std::shared_ptr<Arena> holding(const mrc_ring_info& ring);

private:
    int fd_;
    std::mutex mutex_;  // covers by_id_ and sweep_at_
    std::unordered_map<uint64_t, std::weak_ptr<Arena>> by_id_;
    size_t sweep_at_ = 0;
};

}  // namespace mrc
