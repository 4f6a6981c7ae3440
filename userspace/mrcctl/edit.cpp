// SPDX-License-Identifier: BSD-2-Clause
//
// The commands that change one object.

#include <algorithm>

#include "mrcctl/outcome.h"
#include "mrcctl/reader.h"
#include "mrcctl/validate.h"
#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using control::CcProfile;
using control::Format;

enum class Verb { add, set, remove };

template <typename Profile>
struct Kind {
    Object object;
    std::map<uint64_t, Profile> DeviceConfig::*profiles;
};

constexpr Kind<Format> kFormats{Object::format, &DeviceConfig::formats};
constexpr Kind<EvConfig> kEvProfiles{Object::ev_profile, &DeviceConfig::ev_profiles};
constexpr Kind<CcProfile> kCcProfiles{Object::cc_profile, &DeviceConfig::cc_profiles};

DeviceChange begin_change(control::Client& client, const std::string& device, EvScope scope = {}) {
    const DeviceConfig current = load_config(client, device, scope);
    return {current, current, scope};
}

// Offline EV profiles are made anew when their format changes, which takes their EVs.
EvScope scope_for(const Place& place) {
    return {.all = place.object == Object::format,
            .only = place.object == Object::ev_profile ? std::optional(place.id) : std::nullopt};
}

// Its online profiles have been refused as busy, but the offline ones must still fit it.
void validate_users(const DeviceConfig& current, const DeviceConfig& device, const Place& format) {
    const Format* before = current.find_format(format.id);
    const Format* after = device.find_format(format.id);
    for (const auto& [id, profile] : device.ev_profiles) {
        if (profile.format != format.id) {
            continue;
        }
        if (!after) {
            throw Fault(format,
                        "busy: it cannot be deleted while it is used by the offline ev-profile " +
                            std::to_string(id));
        }
        if (before && before->mode != after->mode && profile.is(control::EvSource::explicit_list) &&
            !profile.evs.empty()) {
            throw Fault(format, "busy: it cannot change its mode while the offline ev-profile " +
                                    std::to_string(id) +
                                    " holds EVs; empty that, or change both with apply");
        }
        validate_profile(device, profile);
    }
}

// The first two words are the device and the id.
template <typename Profile>
int edit(const Invocation& invocation, const Kind<Profile>& kind, Verb verb,
         const std::function<void(const DeviceConfig&, Profile&)>& alter = {}) {
    const Place place{invocation.words[0], kind.object,
                      parse_number("id", invocation.words[1], 0, UINT64_MAX)};
    control::Client client;
    DeviceChange change = begin_change(client, place.device, scope_for(place));
    auto& profiles = change.wanted.*kind.profiles;
    if (place.id == 0) {
        throw Fault(place, "0 is built in and cannot be changed");
    }
    if (profiles.contains(place.id) == (verb == Verb::add)) {
        throw Fault(place, verb == Verb::add ? "it exists already" : "it does not exist");
    }
    if (verb == Verb::remove) {
        profiles.erase(place.id);
    } else {
        Profile& profile = profiles.try_emplace(place.id, with_defaults(Profile())).first->second;
        profile.id = place.id;
        alter(change.wanted, profile);
    }
    prepare(change, Dependants::refuse);
    if (verb != Verb::remove) {
        validate_profile(change.wanted, profiles.at(place.id));
    }
    if (kind.object == Object::format) {
        validate_users(*change.current, change.wanted, place);
    }
    return carry_out(invocation, client, {&change, 1});
}

template <typename Profile>
int edit_by_keys(const Invocation& invocation, const Kind<Profile>& kind, Verb verb) {
    const Value keys = map_from_words(invocation.words_from(2));
    return edit<Profile>(invocation, kind, verb, [&](const DeviceConfig& device, Profile& profile) {
        if constexpr (std::same_as<Profile, EvConfig>) {
            profile.denials_inherited = true;
        }
        read_profile(keys, device, profile);
    });
}

control::Ev find_ev(const DeviceConfig& device, const EvConfig& profile, const std::string& word) {
    if (profile.is(control::EvSource::automatic)) {
        throw Fault({device.name, Object::ev_profile, profile.id}, "an auto profile lists no EVs");
    }
    const control::Ev ev = device.notation(profile).parse(word);
    const bool has_empty_tail = profile.evs.size() < profile.count;
    if (std::ranges::count(profile.evs, ev) == 0 && !(ev.port == 0 && has_empty_tail)) {
        throw no_such_ev(device, profile, ev);
    }
    return ev;
}

void allow(EvConfig& profile, const control::Ev& ev) {
    profile.denied_evs.erase(ev);
    std::erase_if(profile.denied_slots, [&](uint32_t slot) { return profile.ev_at(slot) == ev; });
}

int edit_prefix(const Invocation& invocation, Verb verb) {
    const Place place = place_of(invocation.words[0], parse_prefix(invocation.words[1]));
    const uint64_t id =
        verb == Verb::remove ? 0 : read_profile_of_prefix(map_from_words(invocation.words_from(2)));
    control::Client client;
    DeviceChange change = begin_change(client, place.device);
    if (change.wanted.prefixes.contains(*place.prefix) == (verb == Verb::add)) {
        throw Fault(place, verb == Verb::add ? "it exists already" : "it does not exist");
    }
    if (verb == Verb::remove) {
        change.wanted.prefixes.erase(*place.prefix);
    } else {
        change.wanted.prefixes[*place.prefix] = id;
        validate_prefix(change.wanted, *place.prefix);
        validate_totals(change.wanted);
    }
    return carry_out(invocation, client, {&change, 1});
}

}  // namespace

int link_add(const Invocation& invocation) {
    DeviceChange change{.wanted = {invocation.words[0]}};
    for (const std::string& netdev : invocation.words_from(1)) {
        change.wanted.ports.push_back({netdev});
    }
    if (change.wanted.ports.size() > MRC_MAX_PORTS) {
        throw BadInput("a device has at most " + counted(MRC_MAX_PORTS, "port"));
    }
    control::Client client;
    if (std::ranges::count(device_names(client, {}), change.wanted.name) > 0) {
        throw Fault({change.wanted.name}, "it exists already");
    }
    prepare(change, Dependants::refuse);
    validate(change.wanted);
    return carry_out(invocation, client, {&change, 1});
}

int link_delete(const Invocation& invocation) {
    control::Client client;
    const DeviceConfig device = load_config(client, invocation.words[0]);
    try {
        if (!invocation.has("--dry-run")) {
            client.delete_link(device.name);
        }
    } catch (const control::Error& error) {
        throw explain({device.name}, error);
    }
    const Difference difference{
        {device.name}, Value::map({{"ports", Value::list_of(device.ports, write_port)}}), {}};
    report(invocation, {&difference, 1});
    return kSuccess;
}

int port_set(const Invocation& invocation) {
    static constexpr std::string_view kStates[] = {"down", "up"};
    const uint64_t number = parse_number("port", invocation.words[1], 1, MRC_MAX_PORTS);
    const bool enabled = parse_choice("state", invocation.words[2], kStates) == 1;
    control::Client client;
    DeviceChange change = begin_change(client, invocation.words[0]);
    if (number > change.wanted.ports.size()) {
        throw Fault({change.wanted.name, Object::port, number},
                    "the device has " + counted(change.wanted.ports.size(), "port"));
    }
    change.wanted.ports[number - 1].enabled = enabled;
    return carry_out(invocation, client, {&change, 1});
}

// One request, with all that is given: setting chaos-seed to what it is restarts the sequence.
int device_set(const Invocation& invocation) {
    control::SettingValues given;
    read_settings(map_from_words(invocation.words_from(1)), given);
    control::Client client;
    DeviceChange change = begin_change(client, invocation.words[0]);
    for (const auto& [attribute, value] : given) {
        change.wanted.settings[attribute] = value;
    }
    try {
        if (invocation.has("--dry-run")) {
            validate_settings(change.wanted);
        } else {
            client.set_device(change.wanted.name, given);
        }
    } catch (const control::Error& error) {
        throw explain({change.wanted.name}, error);
    }
    std::vector<Difference> differences;
    add_differences(differences, &*change.current, change.wanted, audience_of(invocation));
    report(invocation, differences);
    return kSuccess;
}

int format_add(const Invocation& invocation) {
    return edit_by_keys(invocation, kFormats, Verb::add);
}

int format_set(const Invocation& invocation) {
    return edit_by_keys(invocation, kFormats, Verb::set);
}

int format_delete(const Invocation& invocation) {
    return edit(invocation, kFormats, Verb::remove);
}

int ev_profile_add(const Invocation& invocation) {
    return edit_by_keys(invocation, kEvProfiles, Verb::add);
}

int ev_profile_set(const Invocation& invocation) {
    return edit_by_keys(invocation, kEvProfiles, Verb::set);
}

int ev_profile_delete(const Invocation& invocation) {
    return edit(invocation, kEvProfiles, Verb::remove);
}

int ev_replace(const Invocation& invocation) {
    const auto replace = [&](const DeviceConfig& device, EvConfig& profile) {
        if (profile.is(control::EvSource::generated)) {
            throw Fault({device.name, Object::ev_profile, profile.id},
                        "generated EVs cannot be replaced; deny them, or change the seed");
        }
        const control::Ev old = find_ev(device, profile, invocation.words[2]);
        const control::Ev replacement = device.notation(profile).parse(invocation.words[3]);
        allow(profile, old);
        profile.evs.resize(*profile.count);
        if (old.port == 0) {
            *std::ranges::find(profile.evs, old) = replacement;
        } else {
            std::ranges::replace(profile.evs, old, replacement);
        }
        drop_empty_tail(profile.evs);
    };
    return edit<EvConfig>(invocation, kEvProfiles, Verb::set, replace);
}

int ev_deny(const Invocation& invocation) {
    const auto deny = [&](const DeviceConfig& device, EvConfig& profile) {
        for (const std::string& word : invocation.words_from(2)) {
            profile.denied_evs.insert(find_ev(device, profile, word));
        }
    };
    return edit<EvConfig>(invocation, kEvProfiles, Verb::set, deny);
}

int ev_allow(const Invocation& invocation) {
    const auto allow_each = [&](const DeviceConfig& device, EvConfig& profile) {
        for (const std::string& word : invocation.words_from(2)) {
            allow(profile, find_ev(device, profile, word));
        }
    };
    return edit<EvConfig>(invocation, kEvProfiles, Verb::set, allow_each);
}

int cc_profile_add(const Invocation& invocation) {
    return edit_by_keys(invocation, kCcProfiles, Verb::add);
}

int cc_profile_set(const Invocation& invocation) {
    return edit_by_keys(invocation, kCcProfiles, Verb::set);
}

int cc_profile_delete(const Invocation& invocation) {
    return edit(invocation, kCcProfiles, Verb::remove);
}

int prefix_add(const Invocation& invocation) {
    return edit_prefix(invocation, Verb::add);
}

int prefix_set(const Invocation& invocation) {
    return edit_prefix(invocation, Verb::set);
}

int prefix_delete(const Invocation& invocation) {
    return edit_prefix(invocation, Verb::remove);
}

}  // namespace mrc::ctl
