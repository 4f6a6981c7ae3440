// SPDX-License-Identifier: BSD-2-Clause
#include <fmt/core.h>

#include "mrcctl/output.h"
#include "mrcctl/values.h"

namespace mrc::ctl {

std::string to_text(std::span<const control::Device> devices) {
    if (devices.empty()) {
        return "no MRC device in this network namespace; add one with: "
               "rdma link add NAME type mrc netdev NETDEV\n";
    }
    std::string text;
    for (const control::Device& device : devices) {
        text += fmt::format("{}{}: netdev {}\n", text.empty() ? "" : "\n", device.name,
                            netdev_name(device.ifindex).value_or("(gone)"));
        for (const auto& [attribute, value] : device.settings) {
            const control::Setting& setting =
                *control::find_setting(control::device_settings(), attribute);
            text += fmt::format("  {:<21} {}\n", setting.name, format_value(setting, value));
        }
    }
    return text;
}

}  // namespace mrc::ctl
