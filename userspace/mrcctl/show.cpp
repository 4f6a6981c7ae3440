// SPDX-License-Identifier: BSD-2-Clause
//
// The summary, and the show commands of all that can be configured.

#include <fmt/core.h>

#include <algorithm>

#include "mrcctl/health.h"
#include "mrcctl/listing.h"
#include "mrcctl/network.h"
#include "mrcctl/words.h"
#include "mrcctl/writer.h"

namespace mrc::ctl {
namespace {

using control::CcProfile;
using control::Client;
using control::Format;
using std::to_string;

constexpr const char* kNoDevice =
    "no MRC device in this network namespace; add one with: mrcctl link add NAME NETDEV\n";

std::string_view state_of(const control::Port& port) {
    return port.active ? "active" : port.enabled ? "down" : "disabled";
}

std::string netdev_of(const control::Port& port) {
    return netdev_name(port.ifindex).value_or(port.foreign ? "(outside)" : "(gone)");
}

std::string netdevs_of(const std::vector<control::Port>& ports) {
    std::vector<std::string> names;
    std::ranges::transform(ports, std::back_inserter(names), netdev_of);
    return join(names, ",");
}

Value describe_port(const control::Port& port) {
    return Value::map({{"port", port.number},
                       {"ifindex", port.ifindex},
                       {"netdev", netdev_name(port.ifindex)},
                       {"enabled", port.enabled},
                       {"active", port.active},
                       {"tx-packets", port.tx_packets},
                       {"rx-packets", port.rx_packets}});
}

Value describe_device(const DeviceConfig& device, const std::vector<control::Port>& ports) {
    return Value::map({{"name", device.name},
                       {"foreign", device.foreign},
                       {"ports", Value::list_of(ports, describe_port)},
                       {"settings", write_settings(device.settings, Audience::programs)}});
}

Value describe_profile(const DeviceConfig& device, const auto& profile) {
    Value map = write_profile(device, profile, Audience::programs);
    map.members.insert(map.members.begin(), {"device", device.name});
    map.add("users", profile.users);
    return map;
}

Value describe_ev_profile(const DeviceConfig& device, const EvConfig& profile) {
    Value map = describe_profile(device, profile);
    map.add("filled-count", profile.filled);
    map.add("denied-count", profile.denied);
    return map;
}

std::string changed_settings(control::SettingTable table, const control::SettingValues& values) {
    std::vector<std::string> changed;
    for (const auto& [attribute, value] : values) {
        const control::Setting& setting = *control::find_setting(table, attribute);
        if (value != setting.initial) {
            changed.push_back(fmt::format("{} {}", setting.name, format_setting(setting, value)));
        }
    }
    return join(changed, ", ");
}

std::string gist(const DeviceConfig& /*device*/, const Format& format) {
    const Value widths = Value::list_of(format.widths.value_or(std::vector<uint8_t>()),
                                        [](uint8_t width) { return width; });
    return fmt::format("{}, widths {}", name_of(kModeNames, *format.mode), to_words(widths));
}

std::string gist(const DeviceConfig& device, const EvConfig& profile) {
    std::string text = name_of(kSourceNames, *profile.source);
    if (!profile.is(control::EvSource::automatic)) {
        const uint32_t count = profile.count.value_or(0);
        text += fmt::format(", format {}, {}", profile.format.value_or(0), counted(count, "EV"));
        text += profile.filled < count ? fmt::format(", {} empty", count - profile.filled) : "";
        text += profile.denied ? fmt::format(", {} denied", profile.denied) : "";
    }
    text += ", policy " + name_of(kPolicyNames, *profile.policy);
    const bool is_default = device.settings.at(MRC_A_DEVICE_DEFAULT_EV_PROFILE) == profile.id;
    return text + (is_default ? " (default)" : "");
}

std::string gist(const DeviceConfig& device, const CcProfile& profile) {
    const std::string changed = changed_settings(control::cc_parameters(), profile.parameters);
    const bool is_default = device.settings.at(MRC_A_DEVICE_DEFAULT_CC_PROFILE) == profile.id;
    return name_of(kAlgorithmNames, *profile.algorithm) + (changed.empty() ? "" : ", " + changed) +
           (is_default ? " (default)" : "");
}

std::string as_lines(const Value& map) {
    std::string text;
    for (const Member& member : map.members) {
        const bool is_fields = member.key == "fields";
        for (const Value& value : is_fields ? member.value.items : std::vector{member.value}) {
            text += fmt::format("  {:<21} {}\n", is_fields ? "field" : member.key, to_words(value));
        }
    }
    return text;
}

void add_slots(const Invocation& invocation, Client& client, const DeviceConfig& device,
               const EvConfig& profile, Value& map, std::string& text) {
    const Notations notations(device, profile.id);
    const bool expands = notations.configured.mode != notations.wire.mode;
    Value slots = Value::list();
    Table table({"SLOT", "EV", "STATUS", expands ? "ON THE WIRE" : ""});
    const bool has_slots = !profile.is(control::EvSource::automatic);
    for (const auto& slot :
         has_slots ? client.evs(device.name, profile.id) : std::vector<control::EvSlot>()) {
        if (invocation.json) {
            slots.append(notations.describe(slot));
        } else if (slot.ev.port == 0) {
            table.add({to_string(slot.slot), "empty"});
        } else {
            table.add({to_string(slot.slot), notations.configured.format(slot.ev),
                       paint_state(name_of(kStatusNames, slot.status)),
                       expands ? notations.wire.format_value(slot.wire) : ""});
        }
    }
    map.add("slots", std::move(slots));
    text += table.empty() ? "" : "\n" + table.text("  ");
}

template <typename Profile, typename Got>
int show_profiles(const Invocation& invocation, Object object,
                  std::map<uint64_t, Profile> DeviceConfig::*member,
                  Got (Client::*get)(const std::string&, uint64_t)) {
    const bool only_one = invocation.word(1).has_value();
    const uint64_t only = only_one ? parse_number("id", invocation.words[1], 0, UINT64_MAX) : 0;
    Client client;
    Value list = Value::list();
    Table table({"DEVICE", "ID", "STATE", "USERS", "CONFIGURATION"});
    std::string details;
    for_each_device(invocation, client, [&](const DeviceConfig& device) {
        std::map<uint64_t, Profile> profiles = device.*member;
        profiles[0] = with_defaults((client.*get)(device.name, 0));
        const Place place{device.name, object, only};
        if (!profiles.contains(only)) {
            throw Fault(place, "it does not exist");
        }
        for (const auto& [id, profile] : profiles) {
            if (only_one && id != only) {
                continue;
            }
            table.add({device.name, to_string(id),
                       paint_state(name_of(kStateNames, *profile.state)), to_string(profile.users),
                       gist(device, profile)});
            Value keys = write_profile(device, profile, Audience::people);
            keys.members.erase(keys.members.begin());
            details = fmt::format("{}: {}\n{}", paint(Colour::bold, place.text()),
                                  counted(profile.users, "user"), as_lines(keys));
            if constexpr (std::same_as<Profile, EvConfig>) {
                list.append(describe_ev_profile(device, profile));
                if (only_one) {
                    add_slots(invocation, client, device, profile, list.items.back(), details);
                }
            } else {
                list.append(describe_profile(device, profile));
            }
        }
    });
    return print_listing(invocation, name_of(kObjectNames, object) + "s", std::move(list),
                         only_one ? details : table.text());
}

// A device of a large fabric has a profile for each peer, which would bury the rest.
std::string first_lines(const std::vector<std::string>& lines, std::string_view command) {
    constexpr size_t kMostShown = 8;
    std::string text;
    for (const std::string& line : std::span(lines).first(std::min(lines.size(), kMostShown))) {
        text += "  " + line + "\n";
    }
    if (lines.size() > kMostShown) {
        text += fmt::format("  and {} more; see mrcctl {}\n", lines.size() - kMostShown, command);
    }
    return text;
}

std::string sum_up_troubles(const DeviceConfig& device, const std::vector<PeerHealth>& peers) {
    std::vector<std::string> lines;
    for (const PeerHealth& peer : peers) {
        for (const std::string& line : troubles_of(device, peer)) {
            lines.push_back(paint(Colour::red, "bad path") + ": " + line);
        }
    }
    return first_lines(lines, "peer");
}

std::string sum_up(const DeviceConfig& device, const std::vector<control::Port>& ports,
                   const std::vector<control::Qp>& qps) {
    uint64_t packets = 0;
    uint64_t resends = 0;
    for (const control::Qp& qp : qps) {
        packets += qp.packets;
        resends += qp.resends;
    }
    std::string text = paint(Colour::bold, device.name) + ": " + counted(qps.size(), "QP");
    text += qps.empty()
                ? "\n"
                : fmt::format(", {} sent, {} resent\n", counted(packets, "packet"), resends);
    for (const control::Port& port : ports) {
        text += fmt::format("  port {}: {}, netdev {}, {} sent, {} received\n", port.number,
                            paint_state(state_of(port)), netdev_of(port),
                            counted(port.tx_packets, "packet"), port.rx_packets);
    }
    const auto add_profiles = [&](Object object, const auto& profiles) {
        std::vector<std::string> lines;
        lines.reserve(profiles.size());
        for (const auto& [id, profile] : profiles) {
            lines.push_back(fmt::format("{} {}: {}, {}", name_of(kObjectNames, object), id,
                                        paint_state(name_of(kStateNames, *profile.state)),
                                        gist(device, profile)));
        }
        text += first_lines(lines, name_of(kObjectNames, object));
    };
    add_profiles(Object::format, device.formats);
    add_profiles(Object::ev_profile, device.ev_profiles);
    add_profiles(Object::cc_profile, device.cc_profiles);
    if (!device.prefixes.empty()) {
        text += fmt::format("  prefixes: {}\n", device.prefixes.size());
    }
    const std::string changed = changed_settings(control::device_settings(), device.settings);
    return text + "  settings: " + (changed.empty() ? "the defaults" : changed) + "\n";
}

}  // namespace

int summary(const Invocation& invocation) {
    Client client;
    Value list = Value::list();
    std::vector<std::string> texts;
    for_each_device(invocation, client, [&](const DeviceConfig& device) {
        const auto ports = client.ports(device.name);
        const auto qps = client.qps(device.name);
        const auto describe = [&](const auto& entry) {
            return describe_profile(device, entry.second);
        };
        Value map = describe_device(device, ports);
        map.add("formats", Value::list_of(device.formats, describe));
        map.add("ev-profiles", Value::list_of(device.ev_profiles, [&](const auto& entry) {
                    return describe_ev_profile(device, entry.second);
                }));
        map.add("cc-profiles", Value::list_of(device.cc_profiles, describe));
        map.add("prefix-count", device.prefixes.size());
        map.add("qp-count", qps.size());
        std::vector<PeerHealth> troubled = load_health(client, device, qps);
        std::erase_if(troubled, [](const PeerHealth& peer) { return !peer.is_troubled(); });
        map.add("troubled-peers", Value::list_of(troubled, [&](const PeerHealth& peer) {
                    return describe_health(device, peer);
                }));
        list.append(std::move(map));
        texts.push_back(sum_up(device, ports, qps) + sum_up_troubles(device, troubled));
    });
    return print_listing(invocation, "devices", std::move(list),
                         texts.empty() ? kNoDevice : join(texts, "\n"));
}

int device_show(const Invocation& invocation) {
    Client client;
    Value list = Value::list();
    std::vector<std::string> texts;
    for_each_device(invocation, client, [&](const DeviceConfig& device) {
        const auto ports = client.ports(device.name);
        list.append(describe_device(device, ports));
        texts.push_back(fmt::format("{}: netdev {}\n{}", paint(Colour::bold, device.name),
                                    netdevs_of(ports),
                                    as_lines(write_settings(device.settings, Audience::people))));
    });
    return print_listing(invocation, "devices", std::move(list),
                         texts.empty() ? kNoDevice : join(texts, "\n"));
}

int link_show(const Invocation& invocation) {
    Client client;
    Value list = Value::list();
    Table table({"DEVICE", "NETDEVS", "ACTIVE PORTS", "FREE EVS"});
    for_each_device(invocation, client, [&](const DeviceConfig& device) {
        const auto ports = client.ports(device.name);
        const uint32_t free_evs = client.device(device.name).free_evs;
        size_t active = 0;
        for (const control::Port& port : ports) {
            active += port.active ? 1 : 0;
        }
        list.append(Value::map({{"name", device.name},
                                {"ports", Value::list_of(ports, describe_port)},
                                {"free-evs", free_evs}}));
        table.add({device.name, netdevs_of(ports), fmt::format("{} of {}", active, ports.size()),
                   to_string(free_evs)});
    });
    return print_listing(invocation, "links", std::move(list), table.text());
}

int port_show(const Invocation& invocation) {
    const uint8_t only =
        invocation.word(1) ? parse_number("port", invocation.words[1], 1, MRC_MAX_PORTS) : 0;
    Client client;
    Value list = Value::list();
    Table table({"DEVICE", "PORT", "NETDEV", "STATE", "TX PACKETS", "RX PACKETS"});
    for_each_device(invocation, client, [&](const DeviceConfig& device) {
        for (const control::Port& port :
             only ? std::vector{client.port(device.name, only)} : client.ports(device.name)) {
            Value map = describe_port(port);
            map.members.insert(map.members.begin(), {"device", device.name});
            list.append(std::move(map));
            table.add({device.name, to_string(port.number), netdev_of(port),
                       paint_state(state_of(port)), to_string(port.tx_packets),
                       to_string(port.rx_packets)});
        }
    });
    return print_listing(invocation, "ports", std::move(list), table.text());
}

int prefix_show(const Invocation& invocation) {
    Client client;
    Value list = Value::list();
    Table table({"DEVICE", "PREFIX", "EV PROFILE", "CONFIGURATION"});
    for_each_device(invocation, client, [&](const DeviceConfig& device) {
        for (const auto& [prefix, id] : device.prefixes) {
            Value map = write_prefix(prefix, id);
            map.members.insert(map.members.begin(), {"device", device.name});
            list.append(std::move(map));
            const EvConfig* profile = find_id(device.ev_profiles, id);
            table.add({device.name, format_prefix(prefix), to_string(id),
                       profile ? gist(device, *profile) : "built in"});
        }
    });
    return print_listing(invocation, "prefixes", std::move(list), table.text());
}

int format_show(const Invocation& invocation) {
    return show_profiles(invocation, Object::format, &DeviceConfig::formats, &Client::format);
}

int ev_profile_show(const Invocation& invocation) {
    return show_profiles(invocation, Object::ev_profile, &DeviceConfig::ev_profiles,
                         &Client::ev_profile);
}

int cc_profile_show(const Invocation& invocation) {
    return show_profiles(invocation, Object::cc_profile, &DeviceConfig::cc_profiles,
                         &Client::cc_profile);
}

}  // namespace mrc::ctl
