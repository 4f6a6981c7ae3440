// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/command.h"
#include "mrcctl/config.h"
#include "mrcctl/terminal.h"

// What the commands that show something have in common.
namespace mrc::ctl {

// The device that the first word names, or all. Skips one of all that goes away meanwhile.
void for_each_device(const Invocation& invocation, control::Client& client,
                     const std::function<void(const DeviceConfig&)>& visit);

// As JSON, the list is the one member of an object. Later releases add members at any depth, and
// never remove one or change its meaning.
int print_listing(const Invocation& invocation, std::string_view name, Value list,
                  const std::string& text);

// A profile's EVs as configured, and as on the wire. The built-in profile has neither.
struct Notations {
    Notations(const DeviceConfig& device, uint64_t profile);

    Value describe(const control::EvSlot& slot) const;
    // For a path, which in an auto profile has no value and stands for its whole port.
    Value describe(const control::EvSlot& slot, bool has_value) const;
    std::string label(const control::EvSlot& slot, bool has_value) const;

    EvNotation configured;
    EvNotation wire;
};

}  // namespace mrc::ctl
