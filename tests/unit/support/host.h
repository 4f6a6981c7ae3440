// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include <array>
#include <cstdlib>
#include <functional>

#include "mrc_kernel_shim.h"

extern "C" {
#include "net/frame.h"
#include "proto/receiver.h"
#include "proto/sender.h"
}

namespace mrc::test {

constexpr u64 us = 1000;
constexpr u64 ms = 1000 * us;
constexpr u64 second = 1000 * ms;

// The clock, counters and memory that the engine is given.
class Host : private mrc_pool {
public:
    Host() : mrc_pool{take_memory, give_memory} {}
    Host(const Host&) = delete;
    Host& operator=(const Host&) = delete;

    const mrc_env* env() {
        env_ = {now, counters.data(), this};
        return &env_;
    }

    u64 now = second;
    std::array<u64, MRC_COUNTERS> counters{};
    size_t bytes_taken = 0;
    std::function<bool()> out_of_memory = [] { return false; };

private:
    static void* take_memory(mrc_pool* pool, size_t size) {
        auto* host = static_cast<Host*>(pool);
        if (host->out_of_memory()) {
            return nullptr;
        }
        host->bytes_taken += size;
        // The engine must not rely on what fresh memory holds.
        return memset(std::malloc(size), 0xa5, size);
    }

    static void give_memory(mrc_pool* pool, void* memory, size_t size) {
        static_cast<Host*>(pool)->bytes_taken -= size;
        std::free(memory);
    }

    mrc_env env_{};
};

}  // namespace mrc::test
