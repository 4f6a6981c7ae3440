// SPDX-License-Identifier: BSD-2-Clause
#include "control/device.h"

#include <rdma/mrc_netlink.h>

#include <algorithm>

namespace mrc::control {
namespace {

using enum Setting::Kind;

constexpr Setting kSettings[] = {
    {"udp-port", MRC_A_DEVICE_UDP_PORT, 2},
    {"dscp-no-trim", MRC_A_DEVICE_DSCP_NO_TRIM, 1, optional_dscp},
    {"dscp-trimmable", MRC_A_DEVICE_DSCP_TRIMMABLE, 1, optional_dscp},
    {"dscp-resend", MRC_A_DEVICE_DSCP_RESEND, 1, optional_dscp},
    {"dscp-trimmed", MRC_A_DEVICE_DSCP_TRIMMED, 1},
    {"dscp-trimmed-lasthop", MRC_A_DEVICE_DSCP_TRIMMED_LASTHOP, 1},
    {"dscp-control", MRC_A_DEVICE_DSCP_CONTROL, 1},
    {"trim-nacks", MRC_A_DEVICE_TRIM_NACKS, 1, on_off},
    {"sack-threshold", MRC_A_DEVICE_SACK_THRESHOLD, 4},
    {"mpr-limit", MRC_A_DEVICE_MPR_LIMIT, 1},
    {"window-penalty", MRC_A_DEVICE_WINDOW_PENALTY, 1},
    {"restore-window", MRC_A_DEVICE_RESTORE_WINDOW, 1, on_off},
    {"chaos-seed", MRC_A_DEVICE_CHAOS_SEED, 4},
    {"chaos-drop", MRC_A_DEVICE_CHAOS_DROP, 4, per_million},
    {"chaos-duplicate", MRC_A_DEVICE_CHAOS_DUPLICATE, 4, per_million},
    {"chaos-reorder", MRC_A_DEVICE_CHAOS_REORDER, 4, per_million},
    {"chaos-delay-us", MRC_A_DEVICE_CHAOS_DELAY_US, 4},
    {"chaos-nack", MRC_A_DEVICE_CHAOS_NACK, 4, per_million},
    {"chaos-nack-reason", MRC_A_DEVICE_CHAOS_NACK_REASON, 1, nack_reason},
};

const Setting* find_by(const auto& key, auto member) {
    const Setting* found = std::ranges::find(kSettings, key, member);
    return found == std::end(kSettings) ? nullptr : found;
}

}  // namespace

std::span<const Setting> all_settings() {
    return kSettings;
}

const Setting* find_setting(std::string_view name) {
    return find_by(name, &Setting::name);
}

const Setting* find_setting(uint16_t attribute) {
    return find_by(attribute, &Setting::attribute);
}

}  // namespace mrc::control
