// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using control::EvSource;
using Keys = std::vector<std::string_view>;

constexpr size_t kLongestDeviceName = 63;
constexpr size_t kLongestNetdevName = 15;

// Gives what `parse` throws the value's line.
auto scalar(std::string_view name, const Value& value, const auto& parse) {
    try {
        if (value.type != Value::Type::string) {
            throw BadInput(fmt::format("{} needs {}", name,
                                       value.is_scalar() ? "a value" : "one value, not several"));
        }
        return parse(value.text);
    } catch (BadInput& error) {
        error.line = value.line;
        throw;
    }
}

uint64_t number(std::string_view name, const Value& value, uint64_t lowest, uint64_t highest) {
    return scalar(name, value, [&](const std::string& text) {
        return parse_number(name, text, lowest, highest);
    });
}

// The members of a map whose keys are all known.
class Map {
public:
    Map(std::string_view what, const Value& value, const Keys& keys,
        std::string_view key_noun = "key")
        : what_(what), value_(value) {
        if (value.type != Value::Type::map && value.type != Value::Type::null) {
            throw BadInput(fmt::format("{} must be a map of KEY: VALUE", what), value.line);
        }
        for (const Member& member : value.members) {
            if (std::ranges::find(keys, member.key) == keys.end()) {
                throw BadInput(fmt::format("no {} '{:.100}' in {}; there are: {}", key_noun,
                                           member.key, what, join(keys, ", ")),
                               member.line);
            }
        }
    }

    const Value* find(std::string_view key) const { return value_.find(key); }

    const Value& need(std::string_view key) const {
        if (!find(key)) {
            throw BadInput(fmt::format("{} needs '{}'", what_, key), value_.line);
        }
        return *find(key);
    }

    // A key with nothing after it is an empty list.
    std::span<const Value> list(std::string_view key, size_t most) const {
        const Value* value = find(key);
        if (value && value->type != Value::Type::list && value->type != Value::Type::null) {
            throw BadInput(fmt::format("{} must be a list", key), value->line);
        }
        if (value && value->items.size() > most) {
            throw BadInput(
                fmt::format("{} has {} entries; the limit is {}", key, value->items.size(), most),
                value->items[most].line);
        }
        return value ? std::span(value->items) : std::span<const Value>();
    }

    void get(std::string_view key, auto& out, uint64_t lowest = 0,
             uint64_t highest = UINT32_MAX) const {
        if (const Value* value = find(key)) {
            out = number(key, *value, lowest, highest);
        }
    }

    template <typename Enum>
    void get_choice(std::string_view key, std::optional<Enum>& out, Words names,
                    size_t first = 0) const {
        if (const Value* value = find(key)) {
            out = static_cast<Enum>(first + scalar(key, *value, [&](const std::string& text) {
                                        return parse_choice(key, text, names.subspan(first));
                                    }));
        }
    }

    void get_settings(control::SettingTable table, control::SettingValues& out) const {
        for (const control::Setting& setting : table) {
            if (const Value* value = find(setting.name)) {
                out[setting.attribute] = scalar(setting.name, *value, [&](const std::string& text) {
                    return parse_setting(setting, text);
                });
            }
        }
    }

private:
    std::string_view what_;
    const Value& value_;
};

Map read_common(std::string_view what, const Value& value, Keys keys, control::Profile& profile) {
    keys.insert(keys.end(), {"state", "vendor-config"});
    if (value.line) {
        keys.insert(keys.begin(), "id");
    }
    const Map map(what, value, keys);
    profile.state = profile.state.value_or(control::ProfileState::online);
    map.get_choice("state", profile.state, kStateNames, MRC_PROFILE_STATE_OFFLINE);
    if (const Value* bytes = map.find("vendor-config")) {
        scalar("vendor-config", *bytes, [&](const std::string& text) {
            parse_hex("vendor-config", text, profile.vendor_config.emplace());
        });
    }
    return map;
}

std::vector<uint8_t> usual_widths(control::FormatMode mode) {
    switch (mode) {
    case control::FormatMode::udp:
        return {16};
    case control::FormatMode::structured:
        return {16, 16};
    default:
        return {32, 32, 32, 32};
    }
}

control::Field read_field(const Value& value) {
    const Map map("a field", value, {"width", "init", "mask", "low", "high"});
    control::Field field;
    field.width = number("width", map.need("width"), 1, 32);
    map.get("init", field.init);
    map.get("mask", field.mask);
    map.get("low", field.low);
    map.get("high", field.high);
    return field;
}

void read_source(const Map& map, EvConfig& profile) {
    const std::optional<EvSource> before = profile.source;
    if (!before && !map.find("source") && (map.find("evs") || map.find("fields"))) {
        profile.source = map.find("evs") ? EvSource::explicit_list : EvSource::generated;
    } else if (!before) {
        map.need("source");
    }
    map.get_choice("source", profile.source, kSourceNames);
    if (before && before != profile.source) {
        profile.evs.clear();
        profile.fields->clear();
        profile.count.reset();
        profile.format = profile.is(EvSource::automatic) ? std::nullopt : profile.format;
    }
    map.get("format", profile.format, 0, UINT64_MAX);
    if (!profile.is(EvSource::automatic)) {
        profile.format = profile.format.value_or(0);
    }
}

// The bytes of an EV would name another path in another mode.
void check_mode_kept(const DeviceConfig& device, const EvConfig& profile,
                     const control::Format* before) {
    const control::Format* format = device.find_format(profile.format);
    if (profile.is(EvSource::explicit_list) && !profile.evs.empty() && before && format &&
        before->mode != format->mode) {
        throw Fault({device.name, Object::ev_profile, profile.id},
                    fmt::format("its EVs are {}, and format {} is {}; give evs too",
                                name_of(kModeNames, *before->mode), format->id,
                                name_of(kModeNames, *format->mode)));
    }
}

// Each key replaces its own set, but an empty `denied` allows everything.
void clear_given_denials(const Map& map, EvConfig& profile) {
    const Value* denied = map.find("denied");
    const Value* slots = map.find("denied-slots");
    if (!denied && !slots) {
        return;
    }
    if (profile.is(EvSource::explicit_list)) {
        profile.settle_denials();  // so that an inherited one whose EV has gone is no error
    }
    profile.denials_inherited = false;
    profile.lifts_denials = denied && denied->items.empty();
    if (denied) {
        profile.denied_evs.clear();
    }
    if (slots || denied->items.empty()) {
        profile.denied_slots.clear();
    }
}

void read_evs(const Map& map, const DeviceConfig& device, EvConfig& profile) {
    const EvNotation notation = device.notation(profile);
    const auto read_ev = [&](const Value& value) {
        if (value.members.size() == 1 && value.members[0].key.ends_with(':')) {
            throw BadInput(fmt::format("YAML takes {:.100}: for a key; put it in quotes",
                                       value.members[0].key),
                           value.line);
        }
        return scalar("an EV", value,
                      [&](const std::string& text) { return notation.parse(text); });
    };
    if (const Value* evs = map.find("evs")) {
        if (!profile.is(EvSource::explicit_list)) {
            throw BadInput("only a profile whose source is explicit lists its EVs", evs->line);
        }
        profile.evs.clear();
        profile.denied_slots.clear();
        for (const Value& ev : map.list("evs", MRC_MAX_PROFILE_EVS)) {
            profile.evs.push_back(read_ev(ev));
        }
        profile.count = profile.evs.size();
    }
    map.get("count", profile.count, profile.is(EvSource::automatic) ? 0 : 1, MRC_MAX_PROFILE_EVS);
    if (profile.is(EvSource::generated) && !profile.count) {
        map.need("count");
    }
    if (profile.is(EvSource::automatic) && profile.count == 0U) {
        profile.count.reset();  // as the kernel reports it
    }
    drop_empty_tail(profile.evs);

    for (const std::string_view key : {"denied", "denied-slots"}) {
        const std::span<const Value> entries = map.list(key, MRC_MAX_PROFILE_EVS);
        if (profile.is(EvSource::automatic) && !entries.empty()) {
            throw BadInput("an auto profile has no EVs to deny", entries[0].line);
        }
    }
    clear_given_denials(map, profile);
    for (const Value& ev : map.list("denied", MRC_MAX_PROFILE_EVS)) {
        profile.denied_evs.insert(read_ev(ev));
    }
    for (const Value& slot : map.list("denied-slots", MRC_MAX_PROFILE_EVS)) {
        profile.denied_slots.insert(number("slot", slot, 0, MRC_MAX_PROFILE_EVS - 1));
    }
}

std::string read_name(std::string_view key, const Value& value, size_t longest) {
    return scalar(key, value, [&](const std::string& text) {
        if (has_space_or_control(text)) {
            throw BadInput(fmt::format(
                "bad {}, with a space or a control character, or an unclosed quote: '{:.100}'", key,
                text));
        }
        if (text.empty() || text.size() > longest) {
            throw BadInput(fmt::format("bad {} '{:.100}'; use 1 to {} bytes", key, text, longest));
        }
        return text;
    });
}

PortConfig read_port(const Value& value) {
    if (value.type == Value::Type::string) {
        return {read_name("netdev", value, kLongestNetdevName)};
    }
    const Map map("a port", value, {"netdev", "enabled"});
    PortConfig port;
    if (const Value* netdev = map.find("netdev")) {
        port.netdev = read_name("netdev", *netdev, kLongestNetdevName);
    }
    if (const Value* enabled = map.find("enabled")) {
        port.enabled = scalar("enabled", *enabled,
                              [](const std::string& text) { return parse_flag("enabled", text); });
        port.enabled_given = true;
    }
    return port;
}

template <typename Profile>
void read_profiles(const Map& map, std::string_view key, const DeviceConfig& device,
                   std::map<uint64_t, Profile>& profiles) {
    for (const Value& entry : map.list(key, MRC_MAX_PROFILES)) {
        Profile profile = with_defaults(Profile());
        read_profile(entry, device, profile);
        const Value* id = entry.find("id");
        if (!id) {
            throw BadInput(fmt::format("each entry of {} needs 'id'", key), entry.line);
        }
        profile.id = number("id", *id, 0, UINT64_MAX);
        if (!profiles.emplace(profile.id, profile).second) {
            throw BadInput(fmt::format("id {} is given twice in {}", profile.id, key), id->line);
        }
    }
}

void read_prefixes(const Map& map, control::PrefixTable& prefixes) {
    for (const Value& entry : map.list("prefixes", MRC_MAX_PREFIXES)) {
        const Map keys("a prefix", entry, {"prefix", "ev-profile"});
        const control::Prefix prefix = scalar("prefix", keys.need("prefix"), parse_prefix);
        const uint64_t id = number("ev-profile", keys.need("ev-profile"), 0, UINT64_MAX);
        if (!prefixes.emplace(prefix, id).second) {
            throw BadInput(fmt::format("the prefix {} is given twice", format_prefix(prefix)),
                           entry.line);
        }
    }
}

DeviceConfig read_device(const Value& value) {
    const Map map(
        "a device", value,
        {"name", "ports", "settings", "formats", "ev-profiles", "cc-profiles", "prefixes"});
    DeviceConfig device{read_name("name", map.need("name"), kLongestDeviceName)};
    for (const Value& port : map.list("ports", MRC_MAX_PORTS)) {
        device.ports.push_back(read_port(port));
    }
    if (const Value* settings = map.find("settings")) {
        read_settings(*settings, device.settings);
        for (const auto& [attribute, mask] : kDefaultKinds) {
            const auto* setting = control::find_setting(control::device_settings(), attribute);
            device.given_defaults |= settings->find(setting->name) ? mask : 0;
        }
    }
    read_profiles(map, "formats", device, device.formats);
    read_profiles(map, "ev-profiles", device, device.ev_profiles);
    read_profiles(map, "cc-profiles", device, device.cc_profiles);
    read_prefixes(map, device.prefixes);
    return device;
}

// Before the keys are looked at, as a later version will have others.
void check_version(const Value& document) {
    const Value* version = document.find("version");
    if (!version) {
        throw BadInput(
            fmt::format("{}; a configuration starts with 'version: {}'",
                        document.type == Value::Type::null ? "the file is empty"
                                                           : "the key 'version' is missing",
                        kFileVersion),
            std::max(document.line, 1));
    }
    if (number("version", *version, 1, UINT32_MAX) > kFileVersion) {
        throw BadInput(fmt::format("version {} is newer than this mrcctl, which reads up to {}",
                                   version->text, kFileVersion),
                       version->line);
    }
}

const Value* find_entry(const Value* list, std::string_view key, const auto& matches) {
    for (const Value& entry : list ? std::span(list->items) : std::span<const Value>()) {
        if (entry.find(key) && matches(entry.find(key)->text)) {
            return &entry;
        }
    }
    return nullptr;
}

const Value* find_object(const Value& device, const Place& place) {
    if (place.prefix) {
        return find_entry(device.find("prefixes"), "prefix", [&](const std::string& text) {
            return parse_prefix(text) == place.prefix;
        });
    }
    if (place.object == Object::device) {
        return place.key.empty() || device.find(place.key) ? &device : device.find("settings");
    }
    const Value* list = device.find(name_of(kObjectNames, place.object) + "s");
    if (place.object == Object::port) {
        return list && place.id <= list->items.size() ? &list->items[place.id - 1] : list;
    }
    return find_entry(list, "id", [&](const std::string& id) { return to_number(id) == place.id; });
}

Value field_from_word(const std::string& word) {
    Value field = Value::map({});
    for (const std::string& pair : split(word, ',')) {
        const std::vector<std::string> sides = split(pair, '=');
        if (sides.size() != 2 || field.find(sides[0])) {
            throw BadInput(fmt::format(
                "bad field '{}'; use width=N[,init=N][,mask=N][,low=N][,high=N]", word));
        }
        field.add(sides[0], sides[1]);
    }
    return field;
}

}  // namespace

std::vector<std::string_view> names_in(control::SettingTable table) {
    Keys names;
    for (const control::Setting& setting : table) {
        names.push_back(setting.name);
    }
    return names;
}

void read_settings(const Value& map, control::SettingValues& settings) {
    Map("a device's settings", map, names_in(control::device_settings()), "setting")
        .get_settings(control::device_settings(), settings);
}

void read_profile(const Value& value, const DeviceConfig& /*device*/, control::Format& format) {
    const Map map = read_common("a format", value, {"mode", "widths"}, format);
    if (!format.mode) {
        map.need("mode");
    }
    const std::optional<control::FormatMode> before = format.mode;
    map.get_choice("mode", format.mode, kModeNames);
    if (map.find("widths") || before != format.mode) {
        format.widths.reset();
    }
    for (const Value& width : map.list("widths", MRC_MAX_EV_FIELDS)) {
        (format.widths ? *format.widths : format.widths.emplace())
            .push_back(number("width", width, 1, UINT8_MAX));
    }
    if (!format.widths && is_online(format)) {
        format.widths = usual_widths(*format.mode);
    }
}

void read_profile(const Value& value, const DeviceConfig& device, EvConfig& profile) {
    const Map map = read_common("an EV profile", value,
                                {"source", "policy", "format", "count", "min-active", "events",
                                 "seed", "fields", "evs", "denied", "denied-slots"},
                                profile);
    const control::Format* format_before = device.find_format(profile.format);
    read_source(map, profile);
    if (!map.find("evs")) {
        check_mode_kept(device, profile, format_before);
    }
    if (map.find("format") && !device.find_format(profile.format)) {
        throw BadInput(fmt::format("format {} does not exist", *profile.format),
                       map.find("format")->line);
    }
    map.get_choice("policy", profile.policy, kPolicyNames);
    map.get("min-active", profile.min_active, 0, MRC_MAX_PROFILE_EVS);
    map.get("seed", profile.seed);
    if (map.find("events")) {
        profile.event_mask = 0;
    }
    for (const Value& event : map.list("events", std::size(kEventNames))) {
        *profile.event_mask |= 1U << scalar("an event", event, [](const std::string& text) {
                                   return parse_choice("event", text, kEventNames);
                               });
    }
    if (map.find("fields")) {
        profile.fields->clear();
    }
    for (const Value& field : map.list("fields", MRC_MAX_EV_FIELDS)) {
        profile.fields->push_back(read_field(field));
    }
    read_evs(map, device, profile);
}

void read_profile(const Value& value, const DeviceConfig& /*device*/, control::CcProfile& profile) {
    Keys keys = names_in(control::cc_parameters());
    keys.insert(keys.begin(), "algorithm");
    const Map map = read_common("a CC profile", value, keys, profile);
    profile.algorithm = profile.algorithm.value_or(control::CcAlgorithm::measured);
    map.get_choice("algorithm", profile.algorithm, kAlgorithmNames);
    map.get_settings(control::cc_parameters(), profile.parameters);
}

uint64_t read_profile_of_prefix(const Value& map) {
    return number("ev-profile", Map("a prefix", map, {"ev-profile"}).need("ev-profile"), 0,
                  UINT64_MAX);
}

std::vector<DeviceConfig> read_document(const Value& document) {
    constexpr size_t kMostDevices = 1024;
    check_version(document);
    const Map map("the file", document, {"version", "devices"});
    map.need("devices");
    std::vector<DeviceConfig> devices;
    std::set<std::string> names;
    for (const Value& entry : map.list("devices", kMostDevices)) {
        const DeviceConfig& device = devices.emplace_back(read_device(entry));
        if (!names.insert(device.name).second) {
            throw BadInput(fmt::format("the device {} is given twice", device.name), entry.line);
        }
    }
    return devices;
}

int line_of(const Value& document, const Place& place) {
    const Value* device = find_entry(document.find("devices"), "name",
                                     [&](const std::string& name) { return name == place.device; });
    const Value* object = device ? find_object(*device, place) : nullptr;
    if (!object) {
        return (device ? *device : document).line;
    }
    for (const Member& member : object->members) {
        if (member.key == place.key) {
            const std::vector<Value>& items = member.value.items;
            return place.entry && *place.entry < items.size() ? items[*place.entry].line
                                                              : member.line;
        }
    }
    return object->line;
}

Value map_from_words(std::span<const std::string> words) {
    static constexpr std::string_view kLists[] = {"widths", "events",       "evs",
                                                  "denied", "denied-slots", "fields"};
    Value map = Value::map({});
    Value fields = Value::list();
    for (size_t index = 0; index < words.size(); index += 2) {
        const std::string& key = words[index];
        if (index + 1 == words.size()) {
            throw BadInput(key + " needs a value");
        }
        const std::string& word = words[index + 1];
        if (map.find(key)) {
            throw BadInput(key + " is given twice");
        }
        if (key == "field") {
            fields.append(field_from_word(word));
        } else if (std::ranges::find(kLists, key) == std::end(kLists)) {
            map.add(key, word);
        } else if (is_word(word, "none")) {
            map.add(key, Value::list());
        } else if (key == "fields") {
            throw BadInput("use 'fields none', or 'field width=N,...' once for each");
        } else {
            map.add(key, Value::list_of(split(word, ','), [](const auto& item) { return item; }));
        }
    }
    if (!fields.items.empty()) {
        if (map.find("fields")) {
            throw BadInput("'fields none' and 'field' exclude each other");
        }
        map.add("fields", std::move(fields));
    }
    return map;
}

}  // namespace mrc::ctl
