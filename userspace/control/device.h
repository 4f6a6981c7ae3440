// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// A device, its ports and its settings, as in Documentation/netlink/specs/mrc.yaml.
namespace mrc::control {

// A setting of a device, or a parameter of a CC profile.
struct Setting {
    // billionths: a real number times MRC_CC_UNIT.
    enum class Kind { number, on_off, optional_dscp, per_million, nack_reason, billionths };

    uint64_t largest_encodable() const { return UINT64_MAX >> (64 - 8 * size); }

    std::string_view name;
    uint16_t attribute;
    uint8_t size;  // in bytes
    Kind kind = Kind::number;
    uint64_t initial = 0;
};

using SettingTable = std::span<const Setting>;

SettingTable device_settings();
SettingTable cc_parameters();
// Null if there is none.
const Setting* find_setting(SettingTable table, std::string_view name);
const Setting* find_setting(SettingTable table, uint16_t attribute);

// By attribute.
using SettingValues = std::map<uint16_t, uint64_t>;

SettingValues initial_values(SettingTable table);

struct Device {
    std::string name;
    uint32_t ifindex = 0;    // of its first port
    SettingValues settings;  // with the default profiles, without what the module does not know
    uint8_t port_count = 1;
    uint32_t free_evs = 0;
    uint32_t ev_sequence = 0;
    uint32_t change_sequence = 0;
    uint32_t suspended_defaults = 0;  // of MRC_DEFAULT_MASK_*
    uint32_t path_sequence = 0;
    bool foreign = false;  // it only has an address in this network namespace
};

struct Port {
    uint8_t number = 0;               // from 1
    std::optional<uint32_t> ifindex;  // none if its netdev has been deleted, or is foreign
    bool enabled = false;
    bool active = false;
    uint64_t tx_packets = 0;
    uint64_t rx_packets = 0;
    uint32_t mtu = 0;
    bool foreign = false;  // its netdev is in another network namespace
};

struct Counter {
    std::string name;
    uint64_t value = 0;
};

}  // namespace mrc::control
