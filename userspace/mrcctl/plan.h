// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/config.h"

namespace mrc::ctl {

// What may happen to the users of a profile that has to leave the online state for a change.
enum class Dependants {
    refuse,
    // Online EV profiles, prefixes and the default step aside, and come back. QPs still refuse.
    step_aside,
};

// The profiles that must go down from their state on the way from one configuration to another.
struct Plan {
    struct Descent {
        control::ProfileState to;
        std::string reason;
    };
    using Descents = std::map<uint64_t, Descent>;

    Plan(const DeviceConfig& current, const DeviceConfig& wanted);

    // Throws Fault if one of them is busy.
    void check(const DeviceConfig& current, Dependants dependants) const;

    Descents formats;
    Descents ev_profiles;
    Descents cc_profiles;
};

// Whether the kernel would generate for `wanted` the EVs that it has for the profile of that id.
bool keeps_generated_evs(const DeviceConfig& current, const DeviceConfig& wanted,
                         const EvConfig& profile);

}  // namespace mrc::ctl
