// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/config.h"

#include <fmt/core.h>

#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using control::Ev;

void add_common_defaults(control::Profile& profile) {
    profile.vendor_config = profile.vendor_config.value_or(control::VendorConfig{});
}

const control::Format& built_in_format() {
    static const control::Format format = with_defaults(control::Format{
        {.state = control::ProfileState::online}, control::FormatMode::structured, {{16, 16}}});
    return format;
}

std::string_view key_of(Object object, uint16_t attribute) {
    static constexpr std::string_view kFormatKeys[] = {"vendor-config", "mode", "widths"};
    static constexpr std::string_view kEvKeys[] = {"vendor-config", "source", "format", "count",
                                                   "min-active",    "events", "seed",   "fields"};
    if (object == Object::ev_profile && attribute == MRC_A_EV_PROFILE_POLICY) {
        return "policy";
    }
    if (object == Object::format || object == Object::ev_profile) {
        const Words keys = object == Object::format ? Words(kFormatKeys) : Words(kEvKeys);
        const size_t index = attribute - MRC_A_FORMAT_VENDOR_CONFIG;
        return index < keys.size() ? keys[index] : "";
    }
    const control::SettingTable table = object == Object::device       ? control::device_settings()
                                        : object == Object::cc_profile ? control::cc_parameters()
                                                                       : control::SettingTable();
    const control::Setting* setting = control::find_setting(table, attribute);
    return setting ? setting->name : "";
}

}  // namespace

bool EvConfig::denies(size_t slot) const {
    return denied_slots.contains(slot) || denied_evs.contains(ev_at(slot));
}

void drop_empty_tail(std::vector<Ev>& evs) {
    while (!evs.empty() && evs.back().port == 0) {
        evs.pop_back();
    }
}

std::optional<Ev> EvConfig::settle_denials() {
    if (denied_evs.empty() && denied_slots.empty()) {
        return std::nullopt;
    }
    std::set<Ev> missing = denied_evs;
    std::set<Ev> everywhere;
    std::set<uint32_t> slots;
    for (uint32_t slot = 0; slot < evs.size(); ++slot) {
        if (evs[slot].port && denies(slot)) {
            missing.erase(evs[slot]);
            everywhere.insert(evs[slot]);
            slots.insert(slot);
        }
    }
    for (uint32_t slot = 0; slot < evs.size(); ++slot) {
        if (!slots.contains(slot)) {
            everywhere.erase(evs[slot]);
        }
    }
    std::erase_if(slots, [&](uint32_t slot) { return everywhere.contains(evs[slot]); });
    denied_evs = std::move(everywhere);
    denied_slots = std::move(slots);
    return missing.empty() ? std::nullopt : std::optional(*missing.begin());
}

const control::Format* DeviceConfig::find_format(std::optional<uint64_t> id) const {
    return !id ? nullptr : *id == 0 ? &built_in_format() : find_id(formats, *id);
}

EvNotation DeviceConfig::wire_notation(const control::EvProfile& profile) const {
    const control::Format* format = find_format(profile.format);
    return {format ? format->mode : std::nullopt, ports.size() > 1};
}

EvNotation DeviceConfig::notation(const control::EvProfile& profile) const {
    EvNotation notation = wire_notation(profile);
    if (profile.source == control::EvSource::explicit_list && profile.fields &&
        !profile.fields->empty()) {
        notation.mode.reset();
    }
    return notation;
}

uint64_t DeviceConfig::ev_profile_for(const control::Address& remote) const {
    const unsigned shortest = is_ipv4(remote) ? kMappedBits : 0;
    for (unsigned length = kAddressBits + 1; length-- > shortest;) {
        if (const auto found = prefixes.find(prefix_of(remote, length)); found != prefixes.end()) {
            return found->second;
        }
    }
    return settings.at(MRC_A_DEVICE_DEFAULT_EV_PROFILE);
}

uint64_t slots_of(const DeviceConfig& device) {
    uint64_t slots = 0;
    for (const auto& [id, profile] : device.ev_profiles) {
        slots += profile.is(control::EvSource::automatic) ? 0 : profile.count.value_or(0);
    }
    return slots;
}

Place Place::at(std::string_view key, std::optional<size_t> entry) const {
    return {device, object, id, std::string(key), entry, prefix};
}

std::string Place::text() const {
    if (prefix) {
        return fmt::format("{} prefix {}", device, format_prefix(*prefix));
    }
    return object == Object::device
               ? device
               : fmt::format("{} {} {}", device, name_of(kObjectNames, object), id);
}

Fault no_such_ev(const DeviceConfig& device, const EvConfig& profile, const Ev& ev) {
    return {Place{device.name, Object::ev_profile, profile.id}.at("denied"),
            "the profile has no EV " + device.notation(profile).format(ev)};
}

Fault explain(Place place, const control::Error& error) {
    const std::string_view key = error.attribute ? key_of(place.object, *error.attribute) : "";
    const std::string cause = error.what();
    if (key.empty()) {
        return {place, cause};
    }
    place = place.at(key, key == "fields" ? error.entry : std::nullopt);
    if (error.allowed) {
        return {place, fmt::format("{} must be {} to {}", key, error.allowed->lowest,
                                   error.allowed->highest)};
    }
    return {place, cause.starts_with(key) ? cause : fmt::format("{}: {}", key, cause)};
}

control::Format with_defaults(control::Format format) {
    add_common_defaults(format);
    return format;
}

EvConfig with_defaults(const control::EvProfile& profile) {
    EvConfig config{profile};
    add_common_defaults(config);
    for (auto* number : {&config.min_active, &config.event_mask, &config.seed}) {
        *number = number->value_or(0);
    }
    config.policy = config.policy.value_or(control::PathPolicy::recycle);
    config.fields = config.fields.value_or(std::vector<control::Field>());
    return config;
}

control::CcProfile with_defaults(control::CcProfile profile) {
    add_common_defaults(profile);
    profile.parameters.merge(control::initial_values(control::cc_parameters()));
    return profile;
}

}  // namespace mrc::ctl
