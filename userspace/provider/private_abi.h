// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

#include "release.h"

// What libibverbs expects of a provider. Distributions install no header for it. These layouts
// hold from rdma-core 44 on; only the table of operations moves, and release.h has its slots.
namespace mrc::provider {

enum class MatchKind : uint8_t { kEnd = 0, kModalias = 2, kDriverId = 3 };

struct MatchEntry {
    void* provider_data;
    union {
        const char* modalias;
        uint64_t driver_id;
    } key;
    uint16_t pci_vendor;
    uint16_t pci_device;
    MatchKind kind;
};

struct LibraryDevice {
    ibv_device device;
    const void* driver;
    int references;
    void* list_links[2];
    void* sysfs;
    uint64_t core_support;
};

struct Driver {
    const char* name;
    uint32_t min_kernel_abi;
    uint32_t max_kernel_abi;
    const MatchEntry* matches;
    const void* static_providers;
    bool (*match)(void* sysfs);
    verbs_context* (*open)(ibv_device* device, int fd, void* private_data);
    verbs_context* (*import)(ibv_device* device, int fd);
    LibraryDevice* (*new_device)(void* sysfs);
    void (*delete_device)(LibraryDevice* device);
};

struct LibraryMr {
    ibv_mr mr;
    int type;  // 0 for ordinary memory
    int access;
};

struct LibraryQp {
    // With this in features, ibv_qp_to_qp_ex() succeeds.
    static constexpr uint32_t kExtended = 1 << 1;

    ibv_qp_ex verbs;
    uint32_t features;
    void* xrcd;
};

using Operation = void (*)();

extern "C" {
void MRC_REGISTER_DRIVER(const Driver* driver);
// Callocs `size` bytes, with a verbs_context at `offset`. Owns `fd` even if it fails.
void* _verbs_init_and_alloc_context(ibv_device* device, int fd, size_t size, uintptr_t offset,
                                    uint32_t driver_id);
// Null slots keep the library's own operation, which answers EOPNOTSUPP.
void verbs_set_ops(verbs_context* context, const Operation* table);
void verbs_uninit_context(verbs_context* context);
}

}  // namespace mrc::provider
