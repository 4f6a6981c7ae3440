// SPDX-License-Identifier: BSD-2-Clause
#include <nlohmann/json.hpp>

#include "mrcctl/output.h"

namespace mrc::ctl {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const control::Device& device) {
    const auto netdev = netdev_name(device.ifindex);
    const Json port = {
        {"port", 1}, {"ifindex", device.ifindex}, {"netdev", netdev ? Json(*netdev) : Json()}};
    Json settings = Json::object();
    for (const auto& [attribute, value] : device.settings) {
        settings[std::string(control::find_setting(control::device_settings(), attribute)->name)] =
            value;
    }
    return {{"name", device.name}, {"ports", Json::array({port})}, {"settings", settings}};
}

}  // namespace

std::string to_json(std::span<const control::Device> devices) {
    Json list = Json::array();
    for (const control::Device& device : devices) {
        list.push_back(describe(device));
    }
    // The kernel does not require names to be UTF-8.
    return Json{{"devices", list}}.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace mrc::ctl
