// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/updater.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace mrc::ctl {
namespace {

using enum control::ProfileState;
using control::EvSource;

template <typename Member>
Member if_changed(const Member& now, const Member& then) {
    return now == then ? Member() : then;
}

control::SettingValues changes_between(const control::SettingValues& now,
                                       control::SettingValues then) {
    std::erase_if(then, [&](const auto& entry) {
        return now.contains(entry.first) && now.at(entry.first) == entry.second;
    });
    return then;
}

control::Profile common_changes(const control::Profile& now, const control::Profile& then) {
    return {.vendor_config = if_changed(now.vendor_config, then.vendor_config)};
}

control::Format changes_between(const control::Format& now, const control::Format& then) {
    return {common_changes(now, then), if_changed(now.mode, then.mode),
            if_changed(now.widths, then.widths)};
}

control::EvProfile changes_between(const control::EvProfile& now, const control::EvProfile& then) {
    return {common_changes(now, then),
            if_changed(now.source, then.source),
            if_changed(now.format, then.format),
            if_changed(now.count, then.count),
            if_changed(now.min_active, then.min_active),
            if_changed(now.event_mask, then.event_mask),
            if_changed(now.seed, then.seed),
            if_changed(now.fields, then.fields),
            if_changed(now.policy, then.policy)};
}

control::CcProfile changes_between(const control::CcProfile& now, const control::CcProfile& then) {
    return {common_changes(now, then), if_changed(now.algorithm, then.algorithm),
            changes_between(now.parameters, then.parameters)};
}

std::vector<control::EvChange> slot_changes(const EvConfig& now, const EvConfig& then) {
    std::vector<control::EvChange> changes;
    for (uint32_t slot = 0; slot < std::max(now.evs.size(), then.evs.size()); ++slot) {
        const control::Ev ev = then.ev_at(slot);
        const bool replaces = now.ev_at(slot) != ev;
        if (replaces || now.denies(slot) != then.denies(slot)) {
            changes.push_back(
                {.replacement = replaces ? std::optional(ev) : std::nullopt,
                 .status = then.denies(slot) ? control::EvStatus::denied : control::EvStatus::good,
                 .slot = slot});
        }
    }
    // Denials last, so that traffic has a way all along.
    std::stable_partition(changes.begin(), changes.end(), [](const control::EvChange& change) {
        return change.status == control::EvStatus::good;
    });
    return changes;
}

}  // namespace

void Updater::run() {
    for (const auto& [id, profile] : wanted_.ev_profiles) {
        if (keeps_generated_evs(now_, wanted_, profile)) {
            same_generated_.insert(id);
        }
    }
    const Plan plan(now_, wanted_);
    const control::SettingValues settings = now_.settings;
    const uint32_t suspended = now_.suspended_defaults;
    release_defaults(plan);
    try {
        change_all(plan);
    } catch (const Fault&) {
        restore_defaults(settings, suspended);
        throw;
    }
}

void Updater::change_all(const Plan& plan) {
    control::PrefixTable staying = now_.prefixes;
    std::erase_if(staying, [&](const auto& one) { return plan.ev_profiles.contains(one.second); });
    update_prefixes(staying);
    descend(now_.ev_profiles, plan.ev_profiles);
    descend(now_.cc_profiles, plan.cc_profiles);
    descend(now_.formats, plan.formats);
    update_ports(true);
    build(now_.formats, wanted_.formats);
    build(now_.cc_profiles, wanted_.cc_profiles);
    build(now_.ev_profiles, wanted_.ev_profiles);
    update_ports(false);
    // Last, as a QP that takes a new default would keep it from being undone.
    update_prefixes(wanted_.prefixes);
    update_settings(wanted_.settings, wanted_.suspended_defaults);
}

void Updater::send(Object object, const control::Profile& changes,
                   const std::function<void()>& request) {
    try {
        request();
    } catch (const control::Error& error) {
        throw explain({now_.name, object, changes.id}, error);
    }
    // Someone else may yet take an id that is still unused, and their profile is not ours to undo.
    if (changes.state != init || changes.expected_state != init) {
        touched_.emplace(object, changes.id);
    }
}

void Updater::send(const control::Format& changes) {
    send(Object::format, changes, [&] { client_.set_format(now_.name, changes); });
}

void Updater::send(const control::EvProfile& changes) {
    send(Object::ev_profile, changes, [&] { client_.set_ev_profile(now_.name, changes); });
}

void Updater::send(const control::CcProfile& changes) {
    send(Object::cc_profile, changes, [&] { client_.set_cc_profile(now_.name, changes); });
}

template <typename Profile>
void Updater::step(Profile& profile, control::ProfileState state) {
    Profile changes;
    changes.id = profile.id;
    changes.expected_state = profile.state;
    changes.state = state;
    send(changes);
    profile.state = state;
}

template <typename Profile>
void Updater::descend(std::map<uint64_t, Profile>& profiles, const Plan::Descents& descents) {
    for (const auto& [id, descent] : descents) {
        if (is_online(profiles.at(id))) {
            step(profiles.at(id), offline);
        }
        if (descent.to == init) {
            step(profiles.at(id), init);
            profiles.erase(id);
        }
    }
}

template <typename Profile>
void Updater::build(std::map<uint64_t, Profile>& profiles,
                    const std::map<uint64_t, Profile>& wanted) {
    for (const auto& [id, then] : wanted) {
        const Profile* before = find_id(profiles, id);
        Profile now = before ? *before : with_defaults(Profile());
        now.id = id;
        if (!before) {
            // Attributes that a controller has left in init would become part of the new profile.
            now.state = init;
            step(now, init);
        }
        auto changes = changes_between(now, then);
        if (changes != decltype(changes)()) {
            changes.id = id;
            changes.expected_state = now.state;
            changes.state = now.state = before ? now.state : offline;
            send(changes);
        }
        if constexpr (std::same_as<Profile, EvConfig>) {
            update_evs(before, then);
        }
        if (now.state != then.state) {
            step(now, *then.state);
        }
    }
}

// A QP keeps its profiles for life. So while the built-in one only stands in, the default is
// suspended, and QPs wait. That holds too if we are killed: they then fail, and name the cause.
void Updater::release_defaults(const Plan& plan) {
    control::SettingValues released;
    uint32_t suspended = now_.suspended_defaults;
    const auto release = [&](const DefaultKind& kind, const auto& profiles, const auto& descents) {
        const uint64_t id = now_.settings.at(kind.attribute);
        const uint64_t successor = wanted_.settings.at(kind.attribute);
        const auto* next = find_id(profiles, successor);
        if (descents.contains(id)) {
            const bool ready = next && is_online(*next) && !descents.contains(successor);
            released[kind.attribute] = ready ? successor : 0;
            suspended |= ready ? 0 : kind.mask;
        } else if (id == 0 && successor != 0) {
            suspended |= kind.mask;
        }
    };
    release(kEvDefault, now_.ev_profiles, plan.ev_profiles);
    release(kCcDefault, now_.cc_profiles, plan.cc_profiles);
    // The default stands in likewise for a prefix that has to step aside.
    for (const auto& [prefix, id] : now_.prefixes) {
        if (plan.ev_profiles.contains(id) && wanted_.prefixes.contains(prefix)) {
            suspended |= kEvDefault.mask;
        }
    }
    update_settings(released, suspended);
}

// When undoing fails because a QP has taken a new default, that default must not stay suspended.
void Updater::restore_defaults(const control::SettingValues& before, uint32_t suspended_before) {
    control::SettingValues restored;
    uint32_t suspended = now_.suspended_defaults;
    const auto restore = [&](const DefaultKind& kind, const auto& profiles) {
        const uint64_t id = before.at(kind.attribute);
        const auto* profile = find_id(profiles, id);
        if ((suspended & ~suspended_before & kind.mask) && profile && is_online(*profile)) {
            restored[kind.attribute] = id;
            suspended &= ~kind.mask;
        }
    };
    restore(kEvDefault, now_.ev_profiles);
    restore(kCcDefault, now_.cc_profiles);
    update_settings(restored, suspended);
}

// Compares with the slots as they were loaded where it can, so that two commands at once do not
// take back each other's changes.
void Updater::update_evs(const EvConfig* before, EvConfig wanted) {
    const Place place{now_.name, Object::ev_profile, wanted.id};
    EvConfig now = before ? *before : EvConfig();
    now.id = wanted.id;
    if (wanted.is(EvSource::generated)) {
        const bool has_denials = !wanted.denied_evs.empty() || !wanted.denied_slots.empty() ||
                                 !now.denied_evs.empty() || !now.denied_slots.empty();
        if (!has_denials) {
            return;
        }
        if (!before || !same_generated_.contains(wanted.id)) {
            load_evs(client_, now_.name, now);
        }
        wanted.evs = now.evs;
        const std::set<control::Ev> generated(now.evs.begin(), now.evs.end());
        std::erase_if(wanted.denied_evs, [&](const control::Ev& ev) {
            return wanted.kept_denials.contains(ev) && !generated.contains(ev);
        });
        if (const auto missing = wanted.settle_denials(); missing && !wanted.denials_inherited) {
            throw no_such_ev(wanted_, wanted, *missing);
        }
    }
    const std::vector<control::EvChange> changes = slot_changes(now, wanted);
    try {
        client_.change_evs(now_.name, wanted.id, changes);
    } catch (const control::Error& error) {
        if (error.entry > 0) {
            touched_.emplace(place.object, place.id);
        }
        if (error.attribute != MRC_A_EV_CHANGE) {
            throw Fault(place, error.what());
        }
        const uint32_t slot = *changes.at(*error.entry).slot;
        throw Fault(place.at("evs", slot),
                    fmt::format("EV {}: {}", wanted_.notation(wanted).format(wanted.ev_at(slot)),
                                error.what()));
    }
    if (!changes.empty()) {
        touched_.emplace(place.object, place.id);
    }
}

void Updater::update_settings(const control::SettingValues& wanted, uint32_t suspended_defaults) {
    const control::SettingValues changes = changes_between(now_.settings, wanted);
    if (changes.empty() && suspended_defaults == now_.suspended_defaults) {
        return;
    }
    try {
        client_.set_device(now_.name, changes,
                           suspended_defaults || now_.suspended_defaults
                               ? std::optional(suspended_defaults)
                               : std::nullopt);
    } catch (const control::Error& error) {
        throw explain({now_.name}, error);
    }
    if (std::exchange(now_.suspended_defaults, suspended_defaults) != suspended_defaults) {
        touched_.emplace(Object::device, MRC_A_DEVICE_SUSPENDED_DEFAULTS);
    }
    for (const auto& [attribute, value] : changes) {
        now_.settings[attribute] = value;
        touched_.emplace(Object::device, attribute);
    }
}

void Updater::update_prefixes(const control::PrefixTable& wanted) {
    const auto change = [&](const control::Prefix& prefix, std::optional<uint64_t> id) {
        try {
            id ? client_.set_prefix(now_.name, prefix, *id)
               : client_.delete_prefix(now_.name, prefix);
        } catch (const control::Error& error) {
            throw Fault(place_of(now_.name, prefix), error.what());
        }
        touched_.emplace(Object::device, kPrefixes);
    };
    for (const auto& [prefix, id] : now_.prefixes) {
        if (!wanted.contains(prefix)) {
            change(prefix, std::nullopt);
        }
    }
    for (const auto& [prefix, id] : wanted) {
        const auto old = now_.prefixes.find(prefix);
        if (old == now_.prefixes.end() || old->second != id) {
            change(prefix, id);
        }
    }
    now_.prefixes = wanted;
}

void Updater::update_ports(bool enabling) {
    for (size_t index = 0; index < wanted_.ports.size(); ++index) {
        if (wanted_.ports[index].enabled == enabling && now_.ports[index].enabled != enabling) {
            try {
                client_.set_port(now_.name, index + 1, enabling);
            } catch (const control::Error& error) {
                throw explain({now_.name, Object::port, index + 1}, error);
            }
            touched_.emplace(Object::port, index + 1);
        }
    }
}

}  // namespace mrc::ctl
