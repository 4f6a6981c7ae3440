// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/config.h"

namespace mrc::ctl {

// A file shares its devices with controllers and operators. This adds to `wanted`, which a file
// has given, what they have done to `current` and the file does not speak of: profiles, the choice
// of one of those as a default, denied EVs and disabled ports. Throws Fault if the file cannot be
// applied without disturbing such a profile.
void keep_unnamed(const DeviceConfig& current, DeviceConfig& wanted);

}  // namespace mrc::ctl
