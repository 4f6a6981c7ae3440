// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace mrc::test {

inline uint32_t from_environment(const char* name, uint32_t otherwise) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoul(text) : otherwise;
}

}  // namespace mrc::test
