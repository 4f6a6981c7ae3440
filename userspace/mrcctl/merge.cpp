// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/merge.h"

#include <fmt/core.h>

#include "mrcctl/plan.h"

namespace mrc::ctl {
namespace {

void keep_disabled_ports(const DeviceConfig& current, DeviceConfig& wanted) {
    if (wanted.ports.empty()) {
        wanted.ports.resize(current.ports.size());
    }
    for (size_t index = 0; index < std::min(wanted.ports.size(), current.ports.size()); ++index) {
        if (!wanted.ports[index].enabled_given) {
            wanted.ports[index].enabled = current.ports[index].enabled;
        }
    }
}

void keep_default(const DeviceConfig& current, DeviceConfig& wanted, const DefaultKind& kind,
                  const auto& named) {
    const uint64_t id = current.settings.at(kind.attribute);
    if (!(wanted.given_defaults & kind.mask) && !named.contains(id)) {
        wanted.settings[kind.attribute] = id;
    }
}

// A denial follows its EV to another slot, and ends when the profile no longer has the EV.
void keep_denials(const EvConfig& now, EvConfig& then, bool same_generated) {
    const std::set<control::Ev> listed(then.evs.begin(), then.evs.end());
    const bool generated = then.is(control::EvSource::generated);
    for (const control::Ev& ev : now.denied_evs) {
        if ((generated || listed.contains(ev)) && then.denied_evs.insert(ev).second) {
            then.kept_denials.insert(ev);
        }
    }
    for (const uint32_t slot : now.denied_slots) {
        if (same_generated || now.ev_at(slot) == then.ev_at(slot)) {
            then.denied_slots.insert(slot);
        }
    }
}

}  // namespace

void keep_unnamed(const DeviceConfig& current, DeviceConfig& wanted) {
    keep_disabled_ports(current, wanted);
    keep_default(current, wanted, kEvDefault, wanted.ev_profiles);
    keep_default(current, wanted, kCcDefault, wanted.cc_profiles);
    for (auto& [id, profile] : wanted.ev_profiles) {
        const EvConfig* now = find_id(current.ev_profiles, id);
        // In another mode, the same bytes would be another path.
        if (now && !profile.lifts_denials &&
            current.notation(*now).mode == wanted.notation(profile).mode) {
            keep_denials(*now, profile, keeps_generated_evs(current, wanted, profile));
        }
    }

    std::set<uint64_t> unnamed;
    for (const auto& [id, profile] : current.ev_profiles) {
        if (wanted.ev_profiles.try_emplace(id, profile).second) {
            unnamed.insert(id);
        }
    }
    wanted.formats.insert(current.formats.begin(), current.formats.end());
    wanted.cc_profiles.insert(current.cc_profiles.begin(), current.cc_profiles.end());
    wanted.prefixes.insert(current.prefixes.begin(), current.prefixes.end());

    for (const auto& [id, descent] : Plan(current, wanted).ev_profiles) {
        if (unnamed.contains(id)) {
            throw Fault({wanted.name, Object::format, *current.ev_profiles.at(id).format},
                        fmt::format("busy: it cannot change while it is used by ev-profile {}, "
                                    "which is not in the file; add that, or use --prune",
                                    id));
        }
    }
}

}  // namespace mrc::ctl
