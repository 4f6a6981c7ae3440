// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace mrc::control {

// The message names the cause, in the kernel's words where it gave any.
class Error : public std::runtime_error {
public:
    struct Range {
        uint64_t lowest;
        uint64_t highest;
    };

    Error(int code, const std::string& message) : std::runtime_error(message), code(code) {}

    int code;                           // an errno
    std::optional<uint16_t> attribute;  // the type of the outermost one that the kernel blames
    std::optional<size_t> entry;        // which of that type, from 0: an EV change, field or probe
    std::optional<Range> allowed;       // its range, if the family's policy refused it
};

}  // namespace mrc::control
