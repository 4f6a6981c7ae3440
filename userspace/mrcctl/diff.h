// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/writer.h"

namespace mrc::ctl {

// With no key, a whole object that is added or deleted. A side that does not exist is null.
struct Difference {
    Place place;
    Value before;
    Value after;
};

// `before` is null for a device that is to be added.
void add_differences(std::vector<Difference>& to, const DeviceConfig* before,
                     const DeviceConfig& after, Audience audience);

std::string differences_as_text(std::span<const Difference> differences);
Value differences_as_value(std::span<const Difference> differences);

}  // namespace mrc::ctl
