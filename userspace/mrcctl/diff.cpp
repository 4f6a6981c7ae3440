// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/diff.h"

#include <fmt/core.h>

#include "mrcctl/terminal.h"
#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using Differences = std::vector<Difference>;

bool is_null(const Value& value) {
    return value.type == Value::Type::null;
}

bool same(const Value& one, const Value& other) {
    const auto same_member = [](const Member& first, const Member& second) {
        return first.key == second.key && same(first.value, second.value);
    };
    return one.text == other.text &&
           std::equal(one.items.begin(), one.items.end(), other.items.begin(), other.items.end(),
                      same) &&
           std::equal(one.members.begin(), one.members.end(), other.members.begin(),
                      other.members.end(), same_member);
}

void compare_slots(Differences& to, const Place& place, const Value& before, const Value& after) {
    const auto at = [](const Value& list, size_t slot) {
        return slot < list.items.size() ? list.items[slot] : Value();
    };
    for (size_t slot = 0; slot < std::max(before.items.size(), after.items.size()); ++slot) {
        if (!same(at(before, slot), at(after, slot))) {
            to.push_back({place.at(place.key, slot), at(before, slot), at(after, slot)});
        }
    }
}

std::vector<Value> only_in(const Value& list, const Value& other) {
    std::set<std::string_view> others;
    for (const Value& item : other.items) {
        others.insert(item.text);
    }
    std::vector<Value> found = list.items;
    std::erase_if(found, [&](const Value& item) { return others.contains(item.text); });
    return found;
}

void compare_member(Differences& to, const Place& place, const Value& before, const Value& after) {
    if (place.key == "evs") {
        compare_slots(to, place, before, after);
    } else if (place.key.starts_with("denied")) {
        for (const Value& allowed : only_in(before, after)) {
            to.push_back({place, allowed, Value()});
        }
        for (const Value& denied : only_in(after, before)) {
            to.push_back({place, Value(), denied});
        }
    } else if (!same(before, after)) {
        to.push_back({place, before, after});
    }
}

void compare_maps(Differences& to, const Place& place, const Value& before, const Value& after) {
    const Value absent;
    for (const Member& member : after.members) {
        const Value* old = before.find(member.key);
        compare_member(to, place.at(member.key), old ? *old : absent, member.value);
    }
    for (const Member& member : before.members) {
        if (!after.find(member.key)) {
            compare_member(to, place.at(member.key), member.value, absent);
        }
    }
}

void compare_prefixes(Differences& to, const DeviceConfig& before, const DeviceConfig& after) {
    const auto add = [&](const control::Prefix& prefix, Value old_id, Value new_id) {
        to.push_back(
            {place_of(after.name, prefix).at("ev-profile"), std::move(old_id), std::move(new_id)});
    };
    for (const auto& [prefix, id] : before.prefixes) {
        if (!after.prefixes.contains(prefix)) {
            add(prefix, id, Value());
        }
    }
    for (const auto& [prefix, id] : after.prefixes) {
        const auto old = before.prefixes.find(prefix);
        if (old == before.prefixes.end()) {
            add(prefix, Value(), id);
        } else if (old->second != id) {
            add(prefix, old->second, id);
        }
    }
}

Value id_of(const Place& place) {
    return place.prefix                     ? Value(format_prefix(*place.prefix))
           : place.object == Object::device ? Value()
                                            : Value(place.id);
}

std::string_view action_of(const Difference& difference) {
    return is_null(difference.before) ? "add" : is_null(difference.after) ? "delete" : "change";
}

std::string line_for(const Difference& difference) {
    const auto& [place, before, after] = difference;
    std::string subject = place.text();
    if (!place.key.empty()) {
        subject += place.entry ? fmt::format(" slot {}", *place.entry) : " " + place.key;
    }
    if (is_null(after)) {
        const std::string what = place.key.empty() ? "" : " " + to_words(before);
        return paint(Colour::red, "- " + subject + what) + "\n";
    }
    if (!is_null(before)) {
        return paint(Colour::yellow,
                     fmt::format("~ {} {} -> {}", subject, to_words(before), to_words(after))) +
               "\n";
    }
    std::string text =
        paint(Colour::green, "+ " + subject + (place.key.empty() ? "" : " " + to_words(after)));
    for (const Member& member : place.key.empty() ? after.members : std::vector<Member>()) {
        if (member.key != "id") {
            text += fmt::format("\n    {} {}", member.key, to_words(member.value));
        }
    }
    return text + "\n";
}

}  // namespace

void add_differences(Differences& to, const DeviceConfig* existing, const DeviceConfig& after,
                     Audience audience) {
    const DeviceConfig fresh{.ports = after.ports};
    const DeviceConfig& before = existing ? *existing : fresh;
    if (!existing) {
        to.push_back({{after.name},
                      Value(),
                      Value::map({{"ports", Value::list_of(after.ports, write_port)}})});
    }
    for (size_t index = 0; index < after.ports.size(); ++index) {
        compare_maps(to, {after.name, Object::port, index + 1}, write_port(before.ports[index]),
                     write_port(after.ports[index]));
    }
    const auto compare_profiles = [&](Object object, auto member) {
        for (const auto& [id, old] : before.*member) {
            if (!(after.*member).contains(id)) {
                to.push_back({{after.name, object, id}, write_profile(before, old, audience), {}});
            }
        }
        for (const auto& [id, profile] : after.*member) {
            const Place place{after.name, object, id};
            Value written = write_profile(after, profile, audience);
            if (const auto* old = find_id(before.*member, id)) {
                compare_maps(to, place, write_profile(before, *old, audience), written);
            } else {
                to.push_back({place, Value(), std::move(written)});
            }
        }
    };
    compare_profiles(Object::format, &DeviceConfig::formats);
    compare_profiles(Object::ev_profile, &DeviceConfig::ev_profiles);
    compare_profiles(Object::cc_profile, &DeviceConfig::cc_profiles);
    compare_prefixes(to, before, after);
    compare_maps(to, {after.name}, write_settings(before.settings, audience),
                 write_settings(after.settings, audience));
    if (before.suspended_defaults != after.suspended_defaults) {
        to.push_back({Place{after.name}.at("defaults"), "suspended", "resumed"});
    }
}

std::string differences_as_text(std::span<const Difference> differences) {
    std::string text;
    for (const Difference& difference : differences) {
        text += line_for(difference);
    }
    return differences.empty() ? "no changes\n" : text;
}

Value differences_as_value(std::span<const Difference> differences) {
    return Value::list_of(differences, [](const Difference& difference) {
        const Place& place = difference.place;
        return Value::map(
            {{"action", action_of(difference)},
             {"device", place.device},
             {"object", place.prefix ? "prefix" : name_of(kObjectNames, place.object)},
             {"id", id_of(place)},
             {"key", place.key.empty() ? Value() : Value(place.key)},
             {"slot", place.entry},
             {"before", difference.before},
             {"after", difference.after}});
    });
}

}  // namespace mrc::ctl
