// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/writer.h"

#include <fmt/core.h>

#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

Value write_setting(const control::Setting& setting, uint64_t value, Audience audience) {
    if (audience == Audience::people) {
        return format_setting(setting, value);
    }
    return setting.kind == control::Setting::Kind::billionths
               ? Value::real(format_setting(setting, value))
               : Value(value);
}

void add_settings(Value& map, control::SettingTable table, const control::SettingValues& values,
                  Audience audience) {
    for (const auto& [attribute, value] : values) {
        const control::Setting& setting = *control::find_setting(table, attribute);
        map.add(setting.name, write_setting(setting, value, audience));
    }
}

Value write_common(const control::Profile& profile) {
    Value map = Value::map({{"id", profile.id}, {"state", name_of(kStateNames, *profile.state)}});
    if (profile.vendor_config != control::VendorConfig{}) {
        map.add("vendor-config", format_hex(*profile.vendor_config));
    }
    return map;
}

Value write_field(const control::Field& field, Audience audience) {
    Value map = Value::map({{"width", field.width}});
    const auto add = [&](std::string_view key, uint32_t bits, bool as_hex) {
        if (audience == Audience::programs) {
            map.add(key, bits);
        } else if (bits) {
            map.add(key, as_hex ? fmt::format("{:#x}", bits) : std::to_string(bits));
        }
    };
    add("init", field.init, true);
    add("mask", field.mask, true);
    add("low", field.low, false);
    add("high", field.high, false);
    return map;
}

void add_list(Value& map, std::string_view key, const auto& range, const auto& describe) {
    if (!range.empty()) {
        map.add(key, Value::list_of(range, describe));
    }
}

Value write_device(const DeviceConfig& device, Audience audience) {
    Value map = Value::map({{"name", device.name}});
    add_list(map, "ports", device.ports, write_port);
    map.add("settings", write_settings(device.settings, audience));
    const auto write = [&](const auto& entry) {
        return write_profile(device, entry.second, audience);
    };
    add_list(map, "formats", device.formats, write);
    add_list(map, "ev-profiles", device.ev_profiles, write);
    add_list(map, "cc-profiles", device.cc_profiles, write);
    add_list(map, "prefixes", device.prefixes,
             [](const auto& entry) { return write_prefix(entry.first, entry.second); });
    return map;
}

}  // namespace

Value write_document(std::span<const DeviceConfig> devices, Audience audience) {
    Value document = Value::map({{"version", kFileVersion}});
    document.add("devices", Value::list_of(devices, [&](const DeviceConfig& device) {
                     return write_device(device, audience);
                 }));
    return document;
}

Value write_settings(const control::SettingValues& settings, Audience audience) {
    Value map = Value::map({});
    add_settings(map, control::device_settings(), settings, audience);
    return map;
}

Value write_prefix(const control::Prefix& prefix, uint64_t ev_profile) {
    return Value::map({{"prefix", format_prefix(prefix)}, {"ev-profile", ev_profile}});
}

Value write_port(const PortConfig& port) {
    Value map = Value::map({});
    if (port.netdev) {
        map.add("netdev", port.netdev);
    }
    map.add("enabled", port.enabled);
    return map;
}

Value write_profile(const DeviceConfig& /*device*/, const control::Format& format,
                    Audience /*audience*/) {
    Value map = write_common(format);
    map.add("mode", name_of(kModeNames, *format.mode));
    add_list(map, "widths", format.widths.value_or(std::vector<uint8_t>()),
             [](uint8_t width) { return width; });
    return map;
}

Value write_profile(const DeviceConfig& device, const EvConfig& profile, Audience audience) {
    Value map = write_common(profile);
    map.add("source", name_of(kSourceNames, *profile.source));
    map.add("policy", name_of(kPolicyNames, *profile.policy));
    if (profile.format) {
        map.add("format", profile.format);
    }
    if (profile.count) {
        map.add("count", profile.count);
    }
    map.add("min-active", profile.min_active);
    if (profile.is(control::EvSource::generated) || profile.seed != 0) {
        map.add("seed", profile.seed);
    }
    Value events = Value::list();
    for (size_t bit = 0; bit < std::size(kEventNames); ++bit) {
        if (*profile.event_mask >> bit & 1) {
            events.append(kEventNames[bit]);
        }
    }
    map.add("events", events);
    add_list(map, "fields", *profile.fields,
             [&](const control::Field& field) { return write_field(field, audience); });

    const EvNotation notation = device.notation(profile);
    const auto write_ev = [&](const control::Ev& ev) { return notation.format(ev); };
    if (profile.is(control::EvSource::explicit_list)) {
        add_list(map, "evs", profile.evs, write_ev);
    }
    add_list(map, "denied", profile.denied_evs, write_ev);
    add_list(map, "denied-slots", profile.denied_slots, [](uint32_t slot) { return slot; });
    return map;
}

Value write_profile(const DeviceConfig& /*device*/, const control::CcProfile& profile,
                    Audience audience) {
    Value map = write_common(profile);
    map.add("algorithm", name_of(kAlgorithmNames, *profile.algorithm));
    if (profile.algorithm != control::CcAlgorithm::none ||
        profile.parameters != control::initial_values(control::cc_parameters())) {
        add_settings(map, control::cc_parameters(), profile.parameters, audience);
    }
    return map;
}

std::string to_words(const Value& value) {
    constexpr size_t kMostShown = 16;
    std::vector<std::string> parts;
    for (const Member& member : value.members) {
        parts.push_back(member.key + "=" + to_words(member.value));
    }
    for (const Value& item : value.items) {
        if (parts.size() == kMostShown) {
            parts.push_back(fmt::format("... ({} in all)", value.items.size()));
            break;
        }
        parts.push_back(to_words(item));
    }
    const bool nested = !value.items.empty() && !value.items[0].is_scalar();
    const std::string text = value.text + join(parts, nested ? " " : ",");
    return text.empty() ? "none" : text;
}

}  // namespace mrc::ctl
