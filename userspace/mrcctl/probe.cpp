// SPDX-License-Identifier: BSD-2-Clause
#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "mrcctl/listing.h"
#include "mrcctl/network.h"
#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using control::Address;
using control::FormatMode;

// A burst that a switch's queue can hold.
constexpr size_t kBatchSize = 128;

struct Target {
    std::string ev;
    control::EndpointRequest request;
    bool denied = false;
    bool port_active = true;
    uint64_t tries = 0;
    std::optional<control::EndpointAnswer> answer;
};

// Like a QP, the probes have one source address on all planes.
struct Origin {
    std::string device;
    std::vector<control::Port> ports;
    Address source{};
};

std::optional<Origin> origin_on(control::Client& client, const std::string& device,
                                const Address& remote, const std::optional<Address>& given) {
    Origin origin{device, client.ports(device)};
    const std::vector<Address> gids = gids_of(device, origin.ports.size());
    const auto source = given ? given : choose_source(gids, remote);
    if (!source || std::ranges::count(gids, *source) == 0) {
        return std::nullopt;
    }
    origin.source = *source;
    return origin;
}

bool reaches(const Origin& origin, const Address& remote) {
    return origin.source != remote && std::ranges::any_of(origin.ports, [&](const auto& port) {
               return port.ifindex && !check_route(*port.ifindex, origin.source, remote).error;
           });
}

Origin choose_origin(const Invocation& invocation, control::Client& client, const Address& remote) {
    std::optional<Address> source;
    if (const auto text = invocation.text("--source")) {
        source = parse_address("--source", *text);
    }
    if (source && is_ipv4(*source) != is_ipv4(remote)) {
        throw BadInput("the source and the peer are of different address families");
    }
    std::vector<Origin> origins;
    for (const std::string& device : device_names(client, invocation.text("--device"))) {
        if (const auto origin = origin_on(client, device, remote, source)) {
            origins.push_back(*origin);
        }
    }
    if (origins.empty()) {
        throw std::runtime_error(
            fmt::format("{} {}; see mrcctl doctor",
                        invocation.has("--device") ? *invocation.text("--device") + " does not have"
                                                   : "no MRC device has",
                        source ? "the address " + format_address(*source)
                               : "an address from which to reach " + format_address(remote)));
    }
    if (origins.size() > 1) {
        std::erase_if(origins, [&](const Origin& origin) { return !reaches(origin, remote); });
    }
    if (origins.size() != 1) {
        throw std::runtime_error(
            fmt::format("{} a route to {}; choose one with --device",
                        origins.empty() ? "no MRC device has" : "several MRC devices have",
                        format_address(remote)));
    }
    return origins[0];
}

std::vector<Target> random_targets(const Invocation& invocation, const Origin& origin,
                                   FormatMode mode) {
    constexpr uint8_t kEphemeralPorts = 0xc0;
    const uint64_t spread = invocation.number("--spread", 1, 4096).value_or(32);
    std::mt19937 random(
        invocation.number("--seed", 0, UINT32_MAX).value_or(std::random_device()()));
    const EvNotation notation{mode, origin.ports.size() > 1};
    const size_t size = bytes_of(*notation.mode);
    std::vector<Target> targets;
    for (const control::Port& port : origin.ports) {
        for (uint64_t index = 0; index < spread; ++index) {
            control::Ev ev{.port = port.number};
            std::generate_n(ev.value.begin(), size, std::ref(random));
            ev.value[size - 2] |= kEphemeralPorts;
            targets.push_back({notation.format(ev), {.mode = *notation.mode, .ev = ev}});
        }
    }
    return targets;
}

std::vector<Target> profile_targets(control::Client& client, const DeviceConfig& device,
                                    const EvConfig& profile) {
    const Notations notations(device, profile.id);
    const Place place{device.name, Object::ev_profile, profile.id};
    if (!notations.wire.mode) {
        throw Fault(place, fmt::format("format {} does not exist", profile.format.value_or(0)));
    }
    std::vector<Target> targets;
    for (const control::EvSlot& slot : client.evs(device.name, profile.id)) {
        if (slot.ev.port) {
            targets.push_back({notations.configured.format(slot.ev),
                               {.mode = *notations.wire.mode, .ev = {slot.wire, slot.ev.port}},
                               slot.status == control::EvStatus::denied});
        }
    }
    if (targets.empty()) {
        throw Fault(place, "it has no EV to probe");
    }
    return targets;
}

void try_unanswered(control::Client& client, const std::string& device,
                    control::EndpointBatch batch, std::vector<Target>& targets) {
    std::vector<Target*> waiting;
    for (Target& target : targets) {
        if (!target.answer && target.port_active) {
            waiting.push_back(&target);
        }
    }
    for (size_t first = 0; first < waiting.size(); first += kBatchSize) {
        batch.requests.clear();
        for (size_t index = first; index < std::min(first + kBatchSize, waiting.size()); ++index) {
            batch.requests.push_back(waiting[index]->request);
            ++waiting[index]->tries;
        }
        for (const control::EndpointAnswer& answer : client.send(device, batch)) {
            waiting.at(first + answer.index)->answer = answer;
        }
    }
}

std::string targets_as_text(const std::vector<Target>& targets) {
    Table table({"EV", "STATUS", "RTT", "TRIES", ""});
    std::vector<uint64_t> rtts;
    std::vector<std::string> dead;
    for (const Target& target : targets) {
        table.add({target.ev, paint_state(target.answer ? "alive" : "dead"),
                   target.answer ? format_duration(target.answer->rtt_ns) : "-",
                   std::to_string(target.tries),
                   !target.port_active ? "its port is down"
                   : target.denied     ? "denied"
                                       : ""});
        if (target.answer) {
            rtts.push_back(target.answer->rtt_ns);
        } else {
            dead.push_back(target.ev);
        }
    }
    std::string text =
        table.text() + fmt::format("{} of {} alive", rtts.size(), counted(targets.size(), "EV"));
    if (!rtts.empty()) {
        std::ranges::sort(rtts);
        text += fmt::format("; RTT min/median/max {}/{}/{}", format_duration(rtts.front()),
                            format_duration(rtts[rtts.size() / 2]), format_duration(rtts.back()));
    }
    return text + (dead.empty() ? "\n" : "\ndead: " + join(dead, " ") + "\n");
}

Value describe_target(const Target& target) {
    const auto& answer = target.answer;
    return Value::map({{"ev", target.ev},
                       {"port", target.request.ev.port},
                       {"denied", target.denied},
                       {"alive", answer.has_value()},
                       {"tries", target.tries},
                       {"rtt-ns", answer ? Value(answer->rtt_ns) : Value()},
                       {"answer-port", answer ? Value(answer->port) : Value()}});
}

}  // namespace

int probe(const Invocation& invocation) {
    const Address remote = parse_address("address", invocation.words[0]);
    const uint64_t tries = invocation.number("--tries", 1, 100).value_or(3);
    const auto profile_id = invocation.number("--profile", 0, UINT64_MAX);
    control::EndpointBatch batch;
    batch.dscp = invocation.number("--dscp", 0, 63).value_or(0);
    batch.timeout_us =
        invocation.microseconds("--timeout", MRC_MAX_ENDPOINT_TIMEOUT_US).value_or(500'000);

    control::Client client;
    const Origin origin = choose_origin(invocation, client, remote);
    const DeviceConfig device = load_config(client, origin.device);
    const uint64_t id = profile_id.value_or(device.settings.at(MRC_A_DEVICE_DEFAULT_EV_PROFILE));
    const EvConfig* profile = find_id(device.ev_profiles, id);
    if (id != 0 && !profile) {
        throw Fault({device.name, Object::ev_profile, id}, "it does not exist");
    }
    const bool port_only = is_ipv4(remote) || Notations(device, id).wire.mode == FormatMode::udp;
    std::vector<Target> targets =
        !profile || profile->is(control::EvSource::automatic)
            ? random_targets(invocation, origin,
                             port_only ? FormatMode::udp : FormatMode::structured)
            : profile_targets(client, device, *profile);
    for (Target& target : targets) {
        target.request.local = origin.source;
        target.request.remote = remote;
        target.port_active = origin.ports.at(target.request.ev.port - 1).active;
    }
    try {
        for (uint64_t round = 0; round < tries; ++round) {
            try_unanswered(client, device.name, batch, targets);
        }
    } catch (const control::Error& error) {
        throw Fault({device.name}, error.code == EPERM
                                       ? "probing needs CAP_NET_ADMIN; run this as root"
                                       : error.what());
    }

    Value dead = Value::list();
    bool usable_ev_is_dead = false;
    for (const Target& target : targets) {
        if (!target.answer) {
            dead.append(target.ev);
            usable_ev_is_dead |= !target.denied;
        }
    }
    const std::string local = format_address(origin.source);
    print(invocation.json ? to_json(Value::map({{"device", device.name},
                                                {"local", local},
                                                {"remote", format_address(remote)},
                                                {"ev-profile", id},
                                                {"evs", Value::list_of(targets, describe_target)},
                                                {"dead", dead}}))
                          : fmt::format("{}: {} to {}, ev-profile {}\n{}", device.name, local,
                                        format_address(remote), id, targets_as_text(targets)));
    return usable_ev_is_dead ? kFailure : kSuccess;
}

}  // namespace mrc::ctl
