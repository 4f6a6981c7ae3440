// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "verbs/port.h"

namespace mrc::verbs {

// Bytes that differ from seed to seed and from place to place, and are never blank.
void fill_pattern(std::span<uint8_t> bytes, uint64_t seed);

struct RemoteAddress {
    uint64_t address;
    uint32_t rkey;
};

// A memory region between two guards. It starts blank, as the guards must stay.
class Buffer {
public:
    static constexpr uint8_t kBlank = 0;
    static constexpr int kWritable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

    // The region starts `skew` bytes after an aligned address.
    Buffer(const Port& port, size_t size, size_t skew = 0, int access = kWritable);

    uint64_t address(size_t offset = 0) const {
        return reinterpret_cast<uintptr_t>(bytes.data()) + offset;
    }
    ibv_sge sge(size_t offset, size_t length) const {
        return {address(offset), static_cast<uint32_t>(length), mr->lkey};
    }
    RemoteAddress remote(size_t offset = 0) const { return {address(offset), mr->rkey}; }
    bool guards_are_blank() const;

private:
    static constexpr size_t kGuardBytes = 4096;
    std::vector<uint8_t> storage_;

public:
    const std::span<uint8_t> bytes;
    Mr mr;
};

}  // namespace mrc::verbs
