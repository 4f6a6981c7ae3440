// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <vector>

#include "control/device.h"
#include "control/netlink.h"

namespace mrc::control {

// The driver's operations, on the devices of the caller's network namespace. All throw Error.
class Client {
public:
    // Sorted by name.
    std::vector<Device> devices();
    Device device(const std::string& name);
    // Changes all of them or none.
    void set_device(const std::string& name, const SettingValues& changes);

private:
    Socket socket_;
};

}  // namespace mrc::control
