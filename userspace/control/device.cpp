// SPDX-License-Identifier: BSD-2-Clause
#include "control/device.h"

#include <rdma/mrc_netlink.h>

#include <algorithm>

namespace mrc::control {
namespace {

using enum Setting::Kind;

constexpr Setting kSettings[] = {
    {"udp-port", MRC_A_DEVICE_UDP_PORT, 2, number, 4971},
    {"dscp-no-trim", MRC_A_DEVICE_DSCP_NO_TRIM, 1, optional_dscp, MRC_DSCP_UNSET},
    {"dscp-trimmable", MRC_A_DEVICE_DSCP_TRIMMABLE, 1, optional_dscp, MRC_DSCP_UNSET},
    {"dscp-resend", MRC_A_DEVICE_DSCP_RESEND, 1, optional_dscp, MRC_DSCP_UNSET},
    {"dscp-trimmed", MRC_A_DEVICE_DSCP_TRIMMED, 1, number, 49},
    {"dscp-trimmed-lasthop", MRC_A_DEVICE_DSCP_TRIMMED_LASTHOP, 1, number, 50},
    {"dscp-control", MRC_A_DEVICE_DSCP_CONTROL, 1, number, 48},
    {"trim-nacks", MRC_A_DEVICE_TRIM_NACKS, 1, on_off, 1},
    {"sack-threshold", MRC_A_DEVICE_SACK_THRESHOLD, 4, number, 16384},
    {"mpr-limit", MRC_A_DEVICE_MPR_LIMIT, 1},
    {"window-penalty", MRC_A_DEVICE_WINDOW_PENALTY, 1},
    {"restore-window", MRC_A_DEVICE_RESTORE_WINDOW, 1, on_off},
    {"chaos-seed", MRC_A_DEVICE_CHAOS_SEED, 4},
    {"chaos-drop", MRC_A_DEVICE_CHAOS_DROP, 4, per_million},
    {"chaos-duplicate", MRC_A_DEVICE_CHAOS_DUPLICATE, 4, per_million},
    {"chaos-reorder", MRC_A_DEVICE_CHAOS_REORDER, 4, per_million},
    {"chaos-delay-us", MRC_A_DEVICE_CHAOS_DELAY_US, 4, number, 1000},
    {"chaos-nack", MRC_A_DEVICE_CHAOS_NACK, 4, per_million},
    {"chaos-nack-reason", MRC_A_DEVICE_CHAOS_NACK_REASON, 1, nack_reason, 0x07},
    {"default-ev-profile", MRC_A_DEVICE_DEFAULT_EV_PROFILE, 8},
    {"default-cc-profile", MRC_A_DEVICE_DEFAULT_CC_PROFILE, 8},
    {"mrc-only", MRC_A_DEVICE_MRC_ONLY, 1, on_off},
};

constexpr Setting kCcParameters[] = {
    {"base-rtt-ns", MRC_A_CC_PROFILE_BASE_RTT_NS, 4},
    {"target-delay-ns", MRC_A_CC_PROFILE_TARGET_DELAY_NS, 4},
    {"max-cwnd", MRC_A_CC_PROFILE_MAX_CWND, 4},
    {"adjust-bytes", MRC_A_CC_PROFILE_ADJUST_BYTES, 4},
    {"adjust-period-ns", MRC_A_CC_PROFILE_ADJUST_PERIOD_NS, 4},
    {"qa-threshold-ns", MRC_A_CC_PROFILE_QA_THRESHOLD_NS, 4},
    {"qa-gate", MRC_A_CC_PROFILE_QA_GATE, 1, number, 3},
    {"disable-qa", MRC_A_CC_PROFILE_DISABLE_QA, 1, on_off},
    {"fi", MRC_A_CC_PROFILE_FI, 8, billionths},
    {"eta", MRC_A_CC_PROFILE_ETA, 8, billionths},
    {"fi-scale", MRC_A_CC_PROFILE_FI_SCALE, 8, billionths},
    {"gamma", MRC_A_CC_PROFILE_GAMMA, 8, billionths, 800'000'000},
    {"max-md-jump", MRC_A_CC_PROFILE_MAX_MD_JUMP, 8, billionths, 500'000'000},
};

const Setting* find_by(SettingTable table, const auto& key, auto member) {
    const auto found = std::ranges::find(table, key, member);
    return found == table.end() ? nullptr : &*found;
}

}  // namespace

SettingTable device_settings() {
    return kSettings;
}

SettingTable cc_parameters() {
    return kCcParameters;
}

const Setting* find_setting(SettingTable table, std::string_view name) {
    return find_by(table, name, &Setting::name);
}

const Setting* find_setting(SettingTable table, uint16_t attribute) {
    return find_by(table, attribute, &Setting::attribute);
}

SettingValues initial_values(SettingTable table) {
    SettingValues values;
    for (const Setting& setting : table) {
        values[setting.attribute] = setting.initial;
    }
    return values;
}

}  // namespace mrc::control
