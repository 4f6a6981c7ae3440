// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "counter_help.h"
#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

std::string label(std::string_view name, std::string_view value) {
    std::string text = fmt::format("{}=\"", name);
    for (const char character : value) {
        if (character == '\\' || character == '"' || character == '\n') {
            text += '\\';
        }
        text += character == '\n' ? 'n' : character;
    }
    return text + '"';
}

std::string_view help_for_counter(const std::string& name) {
    const std::string_view all = kCounterHelp;
    const size_t line = all.find('\n' + name + ' ');
    if (line == std::string_view::npos) {
        return "A counter of the driver that this mrcctl does not know";
    }
    const size_t start = line + name.size() + 2;
    return all.substr(start, all.find('\n', start) - start);
}

// With SRv6 there is a profile for each peer, so these need a bound too.
std::vector<const EvConfig*> notable_profiles(const DeviceConfig& device, size_t most_peers) {
    constexpr size_t kAlwaysShown = 64;
    std::vector<const EvConfig*> profiles;
    profiles.reserve(device.ev_profiles.size());
    for (const auto& [id, profile] : device.ev_profiles) {
        profiles.push_back(&profile);
    }
    std::ranges::stable_sort(profiles, std::greater(), &EvConfig::denied);
    profiles.resize(std::min(profiles.size(), std::max(most_peers, kAlwaysShown)));
    return profiles;
}

}  // namespace

void Metrics::add(const std::string& name, std::string_view help, const std::string& labels,
                  const Value& value) {
    std::string& text = families_[name];
    if (text.empty()) {
        text = fmt::format("# HELP mrc_{0} {1}.\n# TYPE mrc_{0} {2}\n", name, help,
                           name.ends_with("_total") ? "counter" : "gauge");
    }
    text += fmt::format("mrc_{}{{{}}} {}\n", name, labels, value.text);
}

void Metrics::add_peer(const std::string& of_device, const PeerHealth& peer) {
    constexpr size_t kNanoseconds = 9;
    const std::string labels = of_device + "," + label("peer", format_address(peer.remote));
    add("peer_bad_evs", "EVs to the peer whose last known state is assumed-bad", labels,
        peer.bad_evs);
    add("peer_qps", "QPs that are connected to the peer", labels, peer.qps);
    if (!peer.qps) {
        return;
    }
    add("peer_evs", "EVs that those QPs have, or ports in an auto profile", labels, peer.evs);
    add("peer_down_ports", "Ports that the peer has reported down", labels,
        std::popcount(peer.down_ports));
    add("peer_window_bytes", "The sum of the congestion windows of the QPs to the peer", labels,
        peer.window);
    add("peer_packets_total", "Data packets sent to the peer, with resends", labels, peer.packets);
    add("peer_resends_total", "Data packets sent to the peer again", labels, peer.resends);
    if (peer.srtt_ns) {
        add("peer_rtt_seconds", "The longest smoothed RTT of the QPs to the peer", labels,
            format_fixed_point(peer.srtt_ns, kNanoseconds));
    }
}

void Metrics::add_device(control::Client& client, const DeviceConfig& device, size_t most_peers) {
    const std::string of_device = label("device", device.name);
    for (const control::Counter& counter : client.stats(device.name)) {
        add(counter.name + "_total", help_for_counter(counter.name), of_device, counter.value);
    }
    for (const control::Port& port : client.ports(device.name)) {
        const std::string labels = of_device + "," + label("port", std::to_string(port.number));
        add("port_active", "1 if the port is enabled and has a carrier", labels, +port.active);
        add("port_enabled", "0 if an operator has disabled the port", labels, +port.enabled);
        add("port_tx_packets_total", "Packets sent by the port", labels, port.tx_packets);
        add("port_rx_packets_total", "Packets received by the port", labels, port.rx_packets);
    }
    for (const EvConfig* profile : notable_profiles(device, most_peers)) {
        const std::string labels = of_device + "," + label("profile", std::to_string(profile->id));
        add("ev_profile_evs", "EVs in the profile", labels, profile->filled);
        add("ev_profile_denied_evs", "EVs of the profile that are denied", labels, profile->denied);
    }

    const std::vector<control::Qp> qps = client.qps(device.name);
    const std::vector<PeerHealth> peers = load_health(client, device, qps);
    uint64_t bad_evs = 0;
    for (size_t index = 0; index < peers.size(); ++index) {
        bad_evs += peers[index].bad_evs;
        if (index < most_peers) {
            add_peer(of_device, peers[index]);
        }
    }
    add("qps", "QPs of the device", of_device, qps.size());
    add("peers", "Addresses that have a QP or a bad EV, with or without series of their own",
        of_device, peers.size());
    add("bad_evs", "EVs whose last known state is assumed-bad, summed over all peers", of_device,
        bad_evs);
}

std::string Metrics::text() const {
    std::string text;
    for (const auto& [name, family] : families_) {
        text += family;
    }
    return text;
}

}  // namespace mrc::ctl
