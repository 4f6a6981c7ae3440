// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/health.h"

#include <fmt/core.h>

#include <algorithm>

#include "mrcctl/listing.h"
#include "mrcctl/words.h"

namespace mrc::ctl {

uint32_t ports_missing_from(uint32_t ports, const DeviceConfig& device) {
    return ~ports & ((1U << device.ports.size()) - 1) << 1;
}

std::vector<unsigned> port_numbers(uint32_t ports) {
    std::vector<unsigned> numbers;
    for (unsigned port = 1; port <= MRC_MAX_PORTS; ++port) {
        if (ports >> port & 1) {
            numbers.push_back(port);
        }
    }
    return numbers;
}

std::vector<PeerHealth> load_health(control::Client& client, const DeviceConfig& device,
                                    const std::vector<control::Qp>& qps) {
    std::map<control::Address, PeerHealth> by_address;
    for (const control::Peer& peer : client.peers(device.name)) {
        PeerHealth& health = by_address[peer.remote];
        health.qps += peer.qp_count;
        health.evs += peer.ev_count;
        health.bad_evs += peer.bad_evs;
        health.unverified_evs += peer.unverified_evs;
        health.down_ports |= ports_missing_from(peer.peer_ports, device);
        health.packets += peer.packets;
        health.losses += peer.losses;
        health.resends += peer.resends;
    }
    for (const control::Qp& qp : qps) {
        if (const auto found = by_address.find(qp.remote); found != by_address.end()) {
            found->second.window += qp.window;
            found->second.srtt_ns = std::max(found->second.srtt_ns, qp.srtt_ns);
        }
    }
    for (const control::BadPath& path : client.bad_paths(device.name)) {
        by_address[path.remote].bad_paths.push_back(path);
    }

    std::vector<PeerHealth> peers;
    for (auto& [remote, health] : by_address) {
        health.remote = remote;
        health.bad_evs = std::max<uint64_t>(health.bad_evs, health.bad_paths.size());
        peers.push_back(std::move(health));
    }
    std::ranges::stable_sort(peers, std::greater(), [](const PeerHealth& peer) {
        return std::tuple(peer.is_troubled(), peer.bad_evs, peer.resends, peer.packets);
    });
    return peers;
}

Value describe_health(const DeviceConfig& device, const PeerHealth& peer) {
    const auto describe_bad_path = [&](const control::BadPath& path) {
        Value map = Notations(device, path.profile).describe(path, path.has_value);
        map.add("profile", path.profile);
        map.add("age-ms", path.age_ms);
        return map;
    };
    return Value::map({{"device", device.name},
                       {"remote", format_address(peer.remote)},
                       {"qp-count", peer.qps},
                       {"ev-count", peer.evs},
                       {"bad-evs", peer.bad_evs},
                       {"unverified-evs", peer.unverified_evs},
                       {"down-ports", Value::list_of(port_numbers(peer.down_ports),
                                                     [](unsigned port) { return port; })},
                       {"window", peer.window},
                       {"srtt-ns", peer.srtt_ns},
                       {"packets", peer.packets},
                       {"losses", peer.losses},
                       {"resends", peer.resends},
                       {"bad-paths", Value::list_of(peer.bad_paths, describe_bad_path)}});
}

std::vector<std::string> troubles_of(const DeviceConfig& device, const PeerHealth& peer) {
    const std::string remote = format_address(peer.remote);
    std::vector<std::string> lines;
    for (const unsigned port : port_numbers(peer.down_ports)) {
        lines.push_back(fmt::format("{} reports its port {} down", remote, port));
    }
    for (const control::BadPath& path : peer.bad_paths) {
        lines.push_back(fmt::format(
            "to {}: EV {} of ev-profile {} {}", remote,
            Notations(device, path.profile).label(path, path.has_value), path.profile,
            path.age_ms ? "was assumed bad when last used, " + format_age(path.age_ms) + " ago"
                        : "is assumed bad"));
    }
    if (const uint64_t unlisted = peer.bad_evs - peer.bad_paths.size()) {
        lines.push_back(fmt::format("to {}: {} assumed bad; see mrcctl qp show --paths", remote,
                                    counted(unlisted, "unlisted EV")));
    }
    return lines;
}

int peer_show(const Invocation& invocation) {
    using std::to_string;
    control::Client client;
    Value list = Value::list();
    Table table({"DEVICE", "PEER", "QPS", "EVS", "BAD", "UNVERIFIED", "WINDOW", "RTT", "PACKETS",
                 "LOSSES", "RESENDS"});
    std::string troubles;
    for_each_device(invocation, client, [&](const DeviceConfig& device) {
        for (const PeerHealth& peer : load_health(client, device, client.qps(device.name))) {
            list.append(describe_health(device, peer));
            table.add({device.name, format_address(peer.remote), to_string(peer.qps),
                       to_string(peer.evs), to_string(peer.bad_evs), to_string(peer.unverified_evs),
                       to_string(peer.window), peer.srtt_ns ? format_duration(peer.srtt_ns) : "-",
                       to_string(peer.packets), to_string(peer.losses), to_string(peer.resends)});
            for (const std::string& line : troubles_of(device, peer)) {
                troubles += fmt::format("{}: {}\n", device.name, line);
            }
        }
    });
    return print_listing(invocation, "peers", std::move(list),
                         table.text() + (troubles.empty() ? "" : "\n" + troubles));
}

}  // namespace mrc::ctl
