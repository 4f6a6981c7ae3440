// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/plan.h"

namespace mrc::ctl {

struct DeviceChange {
    std::optional<DeviceConfig> current;  // none if the device is to be added
    DeviceConfig wanted;
    EvScope scope;  // of both
};

// Fills in what `wanted` leaves to the kernel or the present state, and throws Fault for what is
// bound to fail: other netdevs, a busy profile, too many EVs.
void prepare(DeviceChange& change, Dependants dependants);

// Makes all the changes, or throws Fault after undoing those that it has made. Signals that would
// end the process wait until then.
void commit(control::Client& client, std::span<const DeviceChange> changes);

}  // namespace mrc::ctl
