// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <rdma/mrc_netlink.h>

#include <array>
#include <vector>

#include "control/device.h"

// Profiles and EVs, as in Documentation/netlink/specs/mrc.yaml. One type serves to get and to set a
// profile: a member that is absent has not been set, or is to stay as it is.
namespace mrc::control {

// The enumerators are in the order of the spec.
enum class ProfileState : uint8_t { init, offline, online };
enum class FormatMode : uint8_t { udp, structured, srv6 };
enum class EvSource : uint8_t { automatic, explicit_list, generated };
enum class PathPolicy : uint8_t { recycle, skip, oblivious, single };
enum class EvStatus : uint8_t { good, skip, assumed_bad, denied, unverified };
enum class CcAlgorithm : uint8_t { none, nscc, measured };

using VendorConfig = std::array<uint8_t, 128>;
using EvValue = std::array<uint8_t, MRC_MAX_EV_SIZE>;

struct Profile {
    bool operator==(const Profile&) const = default;

    uint64_t id = 0;
    std::optional<ProfileState> state;           // always there when got
    std::optional<ProfileState> expected_state;  // only set
    std::optional<VendorConfig> vendor_config;
    uint32_t users = 0;  // only got
};

struct Format : Profile {
    bool operator==(const Format&) const = default;

    std::optional<FormatMode> mode;
    std::optional<std::vector<uint8_t>> widths;
};

struct Field {
    bool operator==(const Field&) const = default;

    uint32_t width = 0;
    uint32_t init = 0;
    uint32_t mask = 0;
    uint32_t low = 0;
    uint32_t high = 0;
};

struct EvProfile : Profile {
    bool operator==(const EvProfile&) const = default;

    std::optional<EvSource> source;
    std::optional<uint64_t> format;
    std::optional<uint32_t> count;
    std::optional<uint32_t> min_active;
    std::optional<uint32_t> event_mask;  // of MRC_EV_EVENT_MASK_*
    std::optional<uint32_t> seed;
    std::optional<std::vector<Field>> fields;  // setting an empty list removes them
    std::optional<PathPolicy> policy;
    uint32_t filled = 0;  // only got
    uint32_t denied = 0;  // only got
};

struct CcProfile : Profile {
    bool operator==(const CcProfile&) const = default;

    std::optional<CcAlgorithm> algorithm;
    SettingValues parameters;  // by MRC_A_CC_PROFILE_*; see cc_parameters()
};

// Ev{} stands for an empty slot.
struct Ev {
    auto operator<=>(const Ev&) const = default;  // NOLINT(modernize-use-nullptr)

    EvValue value{};
    uint8_t port = 0;
};

struct EvSlot {
    uint32_t slot = 0;
    Ev ev;
    EvStatus status = EvStatus::good;
    EvValue wire{};
};

struct EvChange {
    Ev ev;
    std::optional<Ev> replacement;
    EvStatus status = EvStatus::good;  // or denied
    bool all_copies = false;
    std::optional<uint32_t> slot;  // instead of `ev`
};

}  // namespace mrc::control
