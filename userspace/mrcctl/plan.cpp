// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/plan.h"

#include <fmt/core.h>

#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using enum control::ProfileState;
using Descent = std::optional<Plan::Descent>;

Descent to_change(std::string_view what, control::ProfileState state) {
    return Plan::Descent{state, fmt::format("change its {}", what)};
}

bool same_shape(const control::Format* one, const control::Format* other) {
    return one && other ? one->mode == other->mode && one->widths == other->widths : one == other;
}

Descent descent_of(const control::Format& now, const control::Format& then) {
    // Widths cannot be taken back.
    const control::ProfileState state = now.widths && !then.widths ? init : offline;
    return now.mode != then.mode                     ? to_change("mode", state)
           : now.widths != then.widths               ? to_change("widths", state)
           : now.vendor_config != then.vendor_config ? to_change("vendor-config", state)
                                                     : std::nullopt;
}

// These changes would empty the slots or reinterpret them, so the profile starts afresh.
Descent descent_of(const EvConfig& now, const EvConfig& then) {
    return now.source != then.source   ? to_change("source", init)
           : now.format != then.format ? to_change("format", init)
           : now.count != then.count   ? to_change("count", init)
                                       : std::nullopt;
}

Descent descent_of(const control::CcProfile& now, const control::CcProfile& then) {
    return now.algorithm != then.algorithm ? to_change("algorithm", offline) : std::nullopt;
}

template <typename Profiles>
Plan::Descents descents_of(const Profiles& current, const Profiles& wanted) {
    Plan::Descents descents;
    for (const auto& [id, now] : current) {
        const auto* then = find_id(wanted, id);
        if (!then) {
            descents[id] = {init, "be deleted"};
        } else if (const Descent descent = descent_of(now, *then)) {
            descents[id] = *descent;
        } else if (is_online(now) && !is_online(*then)) {
            descents[id] = {offline, "go offline"};
        }
    }
    return descents;
}

void check_idle(const DeviceConfig& device, Object object, const auto& profiles,
                const Plan::Descents& descents, uint16_t default_attribute, Dependants dependants) {
    for (const auto& [id, descent] : descents) {
        const control::Profile& profile = profiles.at(id);
        const bool is_default = device.settings.at(default_attribute) == id;
        const Place place{device.name, object, id};
        std::vector<control::Prefix> prefixes;
        for (const auto& [prefix, its_id] : device.prefixes) {
            if (object == Object::ev_profile && its_id == id) {
                prefixes.push_back(prefix);
            }
        }
        const size_t not_qps = prefixes.size() + (is_default ? 1 : 0);
        if (profile.users > not_qps) {
            throw Fault(place, fmt::format("busy: it cannot {} while it is used by {}",
                                           descent.reason, counted(profile.users - not_qps, "QP")));
        }
        if (!prefixes.empty() && dependants == Dependants::refuse) {
            throw Fault(place, fmt::format("busy: it cannot {} while it is used by the prefix {}",
                                           descent.reason, format_prefix(prefixes[0])));
        }
        if (is_default && dependants == Dependants::refuse) {
            throw Fault(place, fmt::format("busy: it cannot {} while it is the device's default-{}",
                                           descent.reason, name_of(kObjectNames, object)));
        }
    }
}

}  // namespace

Plan::Plan(const DeviceConfig& current, const DeviceConfig& wanted)
    : formats(descents_of(current.formats, wanted.formats)),
      ev_profiles(descents_of(current.ev_profiles, wanted.ev_profiles)),
      cc_profiles(descents_of(current.cc_profiles, wanted.cc_profiles)) {
    for (const auto& [id, profile] : current.ev_profiles) {
        if (!profile.format || !formats.contains(*profile.format)) {
            continue;
        }
        const bool fits =
            same_shape(current.find_format(profile.format), wanted.find_format(profile.format));
        if (fits && !is_online(profile)) {
            continue;
        }
        const std::string reason =
            fmt::format("make way for a change of format {}", *profile.format);
        Descent& descent = ev_profiles.try_emplace(id, Descent{offline, reason}).first->second;
        descent.to = fits ? descent.to : init;
    }
}

void Plan::check(const DeviceConfig& current, Dependants dependants) const {
    for (const auto& [id, descent] : formats) {
        const uint32_t users = current.formats.at(id).users;
        if (users && dependants == Dependants::refuse) {
            throw Fault({current.name, Object::format, id},
                        fmt::format("busy: it cannot {} while it is used by {}", descent.reason,
                                    counted(users, "online EV profile")));
        }
    }
    check_idle(current, Object::ev_profile, current.ev_profiles, ev_profiles,
               MRC_A_DEVICE_DEFAULT_EV_PROFILE, dependants);
    check_idle(current, Object::cc_profile, current.cc_profiles, cc_profiles,
               MRC_A_DEVICE_DEFAULT_CC_PROFILE, dependants);
}

bool keeps_generated_evs(const DeviceConfig& current, const DeviceConfig& wanted,
                         const EvConfig& profile) {
    const EvConfig* now = find_id(current.ev_profiles, profile.id);
    return now && profile.is(control::EvSource::generated) && !descent_of(*now, profile) &&
           now->seed == profile.seed && now->fields == profile.fields &&
           same_shape(current.find_format(profile.format), wanted.find_format(profile.format));
}

}  // namespace mrc::ctl
