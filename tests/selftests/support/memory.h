// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>
#include <string>

// What the kernel holds.
namespace selftest {

// The number after the label, in a file such as /proc/meminfo.
int64_t labelled_number(const std::string& path, const std::string& label);

// Of this process.
int64_t pinned_kib();
// Slab and vmalloc memory in use, without what is only cached or waits for a grace period.
int64_t kernel_memory_kib();
// What the rest of the kernel may grow by during a test. Over 20,000 rounds it is 100 bytes each.
constexpr int64_t kKernelNoiseKib = 2048;

// The kernel frees a dead process's objects only when its last mapping and file have gone.
void await_no_objects(const std::string& device);

}  // namespace selftest
