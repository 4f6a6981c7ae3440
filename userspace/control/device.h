// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

// A device and its settings, as in Documentation/netlink/specs/mrc.yaml.
namespace mrc::control {

struct Setting {
    enum class Kind { number, on_off, optional_dscp, per_million, nack_reason };

    uint32_t largest_encodable() const { return UINT32_MAX >> (32 - 8 * size); }

    std::string_view name;
    uint16_t attribute;
    uint8_t size;  // in bytes
    Kind kind = Kind::number;
};

std::span<const Setting> all_settings();
// Null if there is none.
const Setting* find_setting(std::string_view name);
const Setting* find_setting(uint16_t attribute);

// By attribute.
using SettingValues = std::map<uint16_t, uint32_t>;

struct Device {
    std::string name;
    uint32_t ifindex;
    SettingValues settings;  // without those that the loaded module does not know
};

}  // namespace mrc::control
