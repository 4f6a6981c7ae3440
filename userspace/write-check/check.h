// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>
#include <string>

namespace mrc::write_check {

struct Options {
    std::string source_device;
    std::string source_gid;
    std::string target_device;
    std::string target_gid;
    size_t bytes = size_t{2} << 20;
    uint64_t seed = 1;
    unsigned int timeout_seconds = 60;
};

// Returns a line that says what was checked. Throws if anything fails or differs.
std::string run(const Options& options);

}  // namespace mrc::write_check
