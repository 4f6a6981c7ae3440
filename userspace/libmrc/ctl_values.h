// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <mrc_ctl.h>

#include <algorithm>
#include <span>

#include "control/traffic.h"
#include "libmrc/boundary.h"

// Between the values of mrc_ctl.h and those of the netlink client.
namespace mrc::api {

inline constexpr const char* kNscc = "uet-1.0-nscc";
inline constexpr const char* kMeasured = "soft-mrc-measured";

template <typename Public, typename Driver, size_t kSize>
struct Enumeration {
    const char* refusal;
    std::pair<Public, Driver> pairs[kSize];
};

inline constexpr Enumeration<mrc_ctl_port_admin_state, bool, 2> kAdminStates{
    "no such port state",
    {{MRC_CTL_PORT_ADMIN_DISABLED, false}, {MRC_CTL_PORT_ADMIN_ENABLED, true}}};

inline constexpr Enumeration<mrc_ctl_profile_state, control::ProfileState, 3> kProfileStates{
    "no such profile state",
    {{MRC_CTL_PROFILE_INIT, control::ProfileState::init},
     {MRC_CTL_PROFILE_OFFLINE, control::ProfileState::offline},
     {MRC_CTL_PROFILE_ONLINE, control::ProfileState::online}}};

inline constexpr Enumeration<mrc_ctl_ev_fmt_mode, control::FormatMode, 3> kFormatModes{
    "no such EV format mode",
    {{MRC_CTL_EV_FMT_MODE_STEV, control::FormatMode::structured},
     {MRC_CTL_EV_FMT_MODE_SRV6, control::FormatMode::srv6},
     {MRC_CTL_EV_FMT_MODE_UDP, control::FormatMode::udp}}};

template <typename Public, typename Driver, size_t kSize>
Driver to_driver(const Enumeration<Public, Driver, kSize>& enumeration, Public value) {
    for (const auto& [ours, drivers] : enumeration.pairs) {
        if (ours == value) {
            return drivers;
        }
    }
    fail(EINVAL, enumeration.refusal);
}

// What has not been set reads as 0.
template <typename Public, typename Driver, size_t kSize>
Public from_driver(const Enumeration<Public, Driver, kSize>& enumeration,
                   const std::optional<Driver>& value) {
    for (const auto& [ours, drivers] : enumeration.pairs) {
        if (drivers == value) {
            return ours;
        }
    }
    return Public{};
}

inline control::Ev to_driver(const mrc_ctl_ev& ev) {
    return {.value = std::to_array(ev.val), .port = ev.port};
}

inline mrc_ctl_ev from_driver(const control::Ev& ev) {
    mrc_ctl_ev result{.port = ev.port};
    std::ranges::copy(ev.value, result.val);
    return result;
}

inline mrc_ctl_ev_state state_of(const control::EvSlot& slot) {
    if (slot.ev.port == 0) {
        return MRC_CTL_EV_UNKNOWN;
    }
    switch (slot.status) {
    case control::EvStatus::good:
    case control::EvStatus::skip:
        return MRC_CTL_EV_GOOD;
    case control::EvStatus::assumed_bad:
        return MRC_CTL_EV_ASSUMED_BAD;
    case control::EvStatus::denied:
        return MRC_CTL_EV_DENIED;
    case control::EvStatus::unverified:
        break;
    }
    return MRC_CTL_EV_UNKNOWN;
}

template <typename Element>
std::span<Element> array_of(Element* first, int count) {
    require(count == 0 || (count > 0 && first), "an array is NULL or its count negative");
    return {first, static_cast<size_t>(count)};
}

// Answers a query for an array. `count` gives the room, and takes the length even if it is short.
template <typename Element, typename Source, typename Assign>
void give_array(const std::vector<Source>& sources, Element* first, int& count, Assign assign) {
    const std::span<Element> room = array_of(first, count);
    count = static_cast<int>(sources.size());
    require(sources.size() <= room.size(), "the array is too short", E2BIG);
    for (size_t index = 0; index < sources.size(); index++) {
        assign(room[index], sources[index]);
    }
}

// All three kinds of profile have these members, under these bits.
inline constexpr int kProfileState = MRC_CTL_EV_PROFILE_STATE;
inline constexpr int kProfileCurrentState = MRC_CTL_EV_PROFILE_CUR_STATE;
inline constexpr int kProfileVendorCfg = MRC_CTL_EV_PROFILE_VENDOR_CFG;
inline constexpr int kAnyProfile = kProfileState | kProfileCurrentState | kProfileVendorCfg;

template <typename Profile, typename Attr>
Profile common_changes(uint64_t id, const Attr& attr, int mask) {
    Profile changes;
    changes.id = id;
    if (mask & kProfileState) {
        changes.state = to_driver(kProfileStates, attr.profile_state);
    }
    if (mask & kProfileCurrentState) {
        changes.expected_state = to_driver(kProfileStates, attr.cur_profile_state);
    }
    if (mask & kProfileVendorCfg) {
        changes.vendor_config = std::to_array(attr.vendor_cfg);
    }
    return changes;
}

template <typename Attr>
void give_common(const control::Profile& profile, Attr& attr, int mask) {
    if (mask & (kProfileState | kProfileCurrentState)) {
        attr.profile_state = attr.cur_profile_state = from_driver(kProfileStates, profile.state);
    }
    if (mask & kProfileVendorCfg) {
        std::ranges::copy(profile.vendor_config.value_or(control::VendorConfig{}), attr.vendor_cfg);
    }
}

}  // namespace mrc::api
