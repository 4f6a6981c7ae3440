// SPDX-License-Identifier: BSD-2-Clause
#include "control/client.h"

#include <rdma/mrc_netlink.h>

#include <algorithm>
#include <cerrno>

namespace mrc::control {
namespace {

constexpr size_t kLongestDeviceName = 63;

Request request_about(const std::string& device, uint8_t command) {
    if (device.size() > kLongestDeviceName) {
        throw Error(ENODEV, "no such MRC device; a name has at most 63 bytes");
    }
    Request request(command);
    request.put_string(MRC_A_DEVICE_NAME, device);
    return request;
}

Device decode_device(const Reply& reply) {
    const auto name = reply.string(MRC_A_DEVICE_NAME);
    const auto ifindex = reply.number(MRC_A_DEVICE_IFINDEX);
    if (!name || !ifindex) {
        throw Error(EPROTO, "the module described a device without its name or netdev");
    }
    Device device{*name, *ifindex};
    for (const Setting& setting : all_settings()) {
        if (const auto value = reply.number(setting.attribute)) {
            device.settings[setting.attribute] = *value;
        }
    }
    return device;
}

}  // namespace

std::vector<Device> Client::devices() {
    std::vector<Device> devices;
    socket_.exchange(Request(MRC_CMD_DEVICE_GET, Request::Scope::all),
                     [&](const Reply& reply) { devices.push_back(decode_device(reply)); });
    std::ranges::sort(devices, {}, &Device::name);
    return devices;
}

Device Client::device(const std::string& name) {
    Device device{};
    socket_.exchange(request_about(name, MRC_CMD_DEVICE_GET),
                     [&](const Reply& reply) { device = decode_device(reply); });
    return device;
}

void Client::set_device(const std::string& name, const SettingValues& changes) {
    Request request = request_about(name, MRC_CMD_DEVICE_SET);
    for (const auto& [attribute, value] : changes) {
        const Setting* setting = find_setting(attribute);
        if (!setting || value > setting->largest_encodable()) {
            Error error(EINVAL, setting ? "the value is too large" : "no such setting");
            error.attribute = attribute;
            throw error;
        }
        request.put_number(attribute, setting->size, value);
    }
    socket_.exchange(request);
}

}  // namespace mrc::control
