// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include <optional>
#include <string>

// The module and each part of user space must have the same MRC_UVERBS_ABI_VERSION.
namespace mrc {

inline constexpr const char* kAbiRemedy =
    "install the module and user space from one release, and reload the module";

// False without sysfs, where the functions below find no fault.
bool can_read_abi_versions() noexcept;

// Names both versions, if they differ. `node` is the sysfs directory of a device's uverbs node, and
// `part` is what the caller is to its user.
std::optional<std::string> abi_mismatch(const std::string& node, const char* part);

// Throws EPROTO. It prints the cause unasked, as nothing will work and no errno can tell why.
void require_same_abi(const ibv_device& device, const char* part);

}  // namespace mrc
