// SPDX-License-Identifier: BSD-2-Clause
#include "core/abi_version.h"

#include <rdma/mrc-abi.h>
#include <unistd.h>

#include <fstream>

#include "core/error.h"

namespace mrc {

bool can_read_abi_versions() noexcept {
    return access("/sys/class/infiniband_verbs/abi_version", R_OK) == 0;
}

std::optional<std::string> abi_mismatch(const std::string& node, const char* part) {
    std::string version;
    std::ifstream(node + "/abi_version") >> version;
    const std::string ours = std::to_string(MRC_UVERBS_ABI_VERSION);
    if (version.empty() || version == ours) {
        return std::nullopt;
    }
    return "the module has ABI version " + version + " and " + part + " has " + ours;
}

void require_same_abi(const ibv_device& device, const char* part) {
    if (const auto mismatch = abi_mismatch(device.dev_path, part)) {
        std::fprintf(stderr, "%s: %s; %s\n", device.name, mismatch->c_str(), kAbiRemedy);
        fail(EPROTO, "check the module's ABI");
    }
}

}  // namespace mrc
