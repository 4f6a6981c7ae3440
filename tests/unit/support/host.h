// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include <array>
#include <cstdlib>
#include <functional>
#include <vector>

#include "mrc_kernel_shim.h"

extern "C" {
#include "net/frame.h"
#include "proto/expand.h"
#include "proto/requester.h"
#include "proto/responder.h"
}

namespace mrc::test {

constexpr u64 us = 1000;
constexpr u64 ms = 1000 * us;
constexpr u64 second = 1000 * ms;

inline u8 operation_of(bool immediate) {
    return immediate ? MRC_WRITE_IMM : MRC_WRITE;
}

// The slots towards a peer, each on a port of its own as far as there are ports.
class Paths : public mrc_ev_set {
public:
    explicit Paths(u32 slots = 1)
        : mrc_ev_set{.allowed_ports = &all_ports, .change_state = accept} {
        resize(slots);
        hashed = slots == 1;
    }
    Paths(const Paths&) = delete;
    Paths& operator=(const Paths&) = delete;

    void resize(u32 slots) {
        orders.resize(slots);
        records.resize(slots);
        for (u32 slot = 0; slot < slots; slot++) {
            orders[slot].port = 1 + slot % 8;
        }
        evs = orders.data();
        health = records.data();
        count = slots;
        hashed = false;
    }

    std::vector<mrc_ev> orders;
    std::vector<mrc_ev_health> records;
    u32 condemnations = 0;

private:
    static constexpr u32 all_ports = ~0U;

    // As the driver does, it keeps one slot in use.
    static void accept(mrc_ev_set* paths, u32 slot, bool bad) {
        if (!bad || paths->bad + 1 < paths->count) {
            paths->health[slot].bad = bad;
            paths->bad += bad ? 1 : -1;
            static_cast<Paths*>(paths)->condemnations += bad;
        }
    }
};

// A device's pool for its trackers.
class Blocks : public mrc_block_pool {
public:
    explicit Blocks(u16 count = MRC_DEFAULT_BLOCKS) : mrc_block_pool{} { resize(count); }
    Blocks(const Blocks&) = delete;
    Blocks& operator=(const Blocks&) = delete;

    // None may be in use.
    void resize(u16 count) {
        memory_ = std::vector<union mrc_block>(count, {.marks = {~0ULL, ~0ULL}});
        mrc_block_pool_init(this, memory_.data(), count);
    }

private:
    std::vector<union mrc_block> memory_;
};

// The clock, counters and memory that the engine is given.
class Host : private mrc_pool {
public:
    Host() : mrc_pool{take_memory, give_memory} {}
    Host(const Host&) = delete;
    Host& operator=(const Host&) = delete;

    const mrc_env* env() {
        env_ = {now, counters.data(), this, cc, avoided_ports, &blocks};
        env_.bursts = bursts;
        return &env_;
    }

    u64 now = second;
    std::array<u64, MRC_COUNTERS> counters{};
    Paths paths;
    Blocks blocks;
    const mrc_cc_config* cc = nullptr;
    u32 avoided_ports = 0;
    bool bursts = false;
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

inline mrc_cc_info info_of(const mrc_cc& cc) {
    mrc_cc_info info;
    mrc_cc_query(&cc, &info);
    return info;
}

}  // namespace mrc::test
