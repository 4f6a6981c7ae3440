// SPDX-License-Identifier: BSD-2-Clause

#include "network.h"

#include <fmt/core.h>

#include "flow.h"

namespace mrc::sim {
namespace {

constexpr uint32_t reply_length = 72;

bool is_among(const std::vector<uint32_t>& wanted, uint32_t index) {
    return wanted.empty() || std::find(wanted.begin(), wanted.end(), index) != wanted.end();
}

double live_rate(const Link& link) {
    return link.settings().dead ? 0 : link.settings().rate;
}

}  // namespace

bool selects(const LinkRule& rule, const Place& place) {
    return rule.tier.value_or(place.tier) == place.tier &&
           rule.direction.value_or(place.direction) == place.direction &&
           is_among(rule.plane, place.plane) && is_among(rule.pod, place.pod) &&
           is_among(rule.host, place.host) && is_among(rule.leaf, place.leaf) &&
           is_among(rule.spine, place.spine) && is_among(rule.core, place.core);
}

Network::Network(const Scenario& scenario, uint32_t full_frame)
    : fabric(scenario.fabric), frame(full_frame), random(scenario.seed), warmup_(scenario.warmup) {
    for (uint32_t plane = 0; plane < fabric.planes; plane++) {
        build_plane(plane);
    }
    nics_.reserve(fabric.hosts());
    for (uint32_t host = 0; host < fabric.hosts(); host++) {
        std::vector<Link*> ports;
        for (uint32_t plane = 0; plane < fabric.planes; plane++) {
            ports.push_back(row(plane, Tier::host, Direction::up, host).data());
        }
        nics_.emplace_back(ports, int64_t{fabric.nic_queue} * fabric.planes * frame);
        for (Link* port : ports) {
            port->nic = &nics_.back();
        }
    }

    for (const LinkRule& rule : scenario.links) {
        add_rule(rule);
    }
    for (size_t index = 0; index < links_.size(); index++) {
        configure(index);
    }
    measure_unloaded();
    router_ = make_router(*this);
    if (fabric.shared_buffer > 0) {
        buffers.emplace(fabric, counters["peak_buffer_bytes"]);
    }
}

void Network::build_plane(uint32_t plane) {
    const uint32_t leaves = fabric.pods * fabric.leaves;
    const uint32_t spines = fabric.spines;
    const uint32_t cores = fabric.cores;
    const auto add_rows = [&](Tier tier, uint32_t count, const auto& locate) {
        for (const Direction direction : {Direction::up, Direction::down}) {
            if (plane == 0) {
                row_start_[static_cast<int>(tier)][static_cast<int>(direction)] = links_.size();
            }
            for (uint32_t i = 0; i < count; i++) {
                Place place{tier, direction, plane};
                locate(place, i);
                links_.emplace_back(*this, place);
            }
        }
    };

    add_rows(Tier::host, fabric.hosts(), [&](Place& place, uint32_t i) {
        place.host = i;
        place.leaf = fabric.leaf_of(i);
        place.pod = place.leaf / fabric.leaves;
    });
    add_rows(Tier::spine, leaves > 1 ? leaves * spines : 0, [&](Place& place, uint32_t i) {
        place.leaf = i / spines;
        place.spine = i % spines;
        place.pod = place.leaf / fabric.leaves;
    });
    add_rows(Tier::core, fabric.pods > 1 ? fabric.pods * spines * cores : 0,
             [&](Place& place, uint32_t i) {
                 place.pod = i / cores / spines;
                 place.spine = i / cores % spines;
                 place.core = i % cores;
             });
    if (plane == 0) {
        links_per_plane_ = links_.size();
        links_.reserve(links_per_plane_ * fabric.planes);
    }
}

void Network::add_rule(const LinkRule& given) {
    Rule& rule = rules_.emplace_back(*this, given);
    for (const Link& link : links_) {
        rule.matches.push_back(selects(given, link.place));
    }
    if (std::find(rule.matches.begin(), rule.matches.end(), true) == rule.matches.end()) {
        throw ScenarioError(fmt::format("links.{}", rules_.size() - 1), "matches no link");
    }
    rule.active = given.at == 0;
    const Time first_turn = rule.active ? given.lasts : given.at;
    if (first_turn != never) {
        events.schedule(first_turn, rule);
    }
}

void Network::Rule::fire(Packet*) {
    active = !active;
    network.changes_++;
    for (size_t index = 0; index < matches.size(); index++) {
        if (matches[index]) {
            network.configure(index);
        }
    }
    if ((active ? rule.lasts : rule.every) != never) {
        const Time wait = active ? rule.lasts : rule.every - rule.lasts;
        network.events.schedule(network.events.now() + wait, *this);
    }
}

void Network::configure(size_t index) {
    Link& link = links_[index];
    LinkSettings settings = fabric.link;
    for (const Rule& rule : rules_) {
        if (rule.active && rule.matches[index]) {
            rule.rule.change.apply_to(settings);
        }
    }
    withdrawn_links_ += settings.withdrawn - link.settings().withdrawn;
    link.configure(settings);
    if (link.nic != nullptr) {
        link.nic->withdrawn_planes &= ~(1U << link.place.plane);
        link.nic->withdrawn_planes |= uint32_t{settings.withdrawn} << link.place.plane;
    }
}

std::span<Link> Network::row(uint32_t plane, Tier tier, Direction direction, uint32_t first,
                             uint32_t count) {
    const size_t start = row_start_[static_cast<int>(tier)][static_cast<int>(direction)];
    return {&links_[plane * links_per_plane_ + start + first], count};
}

std::span<Link> Network::exits(const Link& from, uint32_t destination) {
    const Place& at = from.place;
    const bool up = at.direction == Direction::up;
    if (at.tier == Tier::host && !up) {
        return {};
    }

    const uint32_t spines = fabric.spines;
    const uint32_t leaf = fabric.leaf_of(destination);
    if (at.tier == (up ? Tier::host : Tier::spine)) {
        return at.leaf == leaf
                   ? row(at.plane, Tier::host, Direction::down, destination)
                   : row(at.plane, Tier::spine, Direction::up, at.leaf * spines, spines);
    }
    const uint32_t pod = leaf / fabric.leaves;
    if (at.tier == Tier::core && up) {
        return row(at.plane, Tier::core, Direction::down,
                   (pod * spines + at.spine) * fabric.cores + at.core);
    }
    if (at.pod == pod) {
        return row(at.plane, Tier::spine, Direction::down, leaf * spines + at.spine);
    }
    return row(at.plane, Tier::core, Direction::up, (at.pod * spines + at.spine) * fabric.cores,
               fabric.cores);
}

void Network::forward(const Link& from, Packet* packet) {
    const std::span<Link> next = exits(from, packet->destination);
    if (!next.empty()) {
        router_->forward(from, next, packet);
        return;
    }
    if (packet->reply) {
        packet->qp->on_reply(*packet);
    } else {
        packet->qp->on_request(*packet);
    }
    packets.give(packet);
}

Time Network::quickest(const Link& link, uint32_t destination, uint32_t bytes) {
    const std::span<Link> next = exits(link, destination);
    Time rest = next.empty() ? 0 : never;
    for (const Link& exit : next) {
        rest = std::min(rest, quickest(exit, destination, bytes));
    }
    return link.time_of(bytes) + link.settings().delay + rest;
}

void Network::measure_unloaded() {
    const uint32_t last = fabric.hosts() - 1;
    const uint32_t reply = fabric.framing + ip_header + reply_length;
    std::array<double, 2> rates{};
    base_rtt_ = never;
    for (uint32_t plane = 0; plane < fabric.planes; plane++) {
        base_rtt_ = std::min(base_rtt_, quickest(nics_[last].port(plane), 0, frame) +
                                            quickest(nics_[0].port(plane), last, reply));
        rates[0] += nics_[last].port(plane).settings().rate;
        rates[1] += row(plane, Tier::host, Direction::down, 0)[0].settings().rate;
    }
    line_rate_ = std::min(rates[0], rates[1]);
}

double Network::capacity(std::span<const HostPair> pairs) {
    // By direction: the hosts and leaves that send, and those that receive.
    std::array<std::vector<bool>, 2> hosts;
    std::array<std::vector<bool>, 2> leaves;
    hosts.fill(std::vector<bool>(fabric.hosts()));
    leaves.fill(std::vector<bool>(fabric.hosts() / fabric.hosts_per_leaf));
    bool all_cross_spines = true;
    for (const auto& [source, destination] : pairs) {
        const uint32_t from = fabric.leaf_of(source);
        const uint32_t to = fabric.leaf_of(destination);
        hosts[0][source] = hosts[1][destination] = leaves[0][from] = leaves[1][to] = true;
        all_cross_spines &= from != to;
    }

    double total = 0;
    for (uint32_t plane = 0; plane < fabric.planes; plane++) {
        std::array<double, 2> at_hosts{};
        std::vector<std::array<double, 2>> at_spines(fabric.spines);
        for (const Link& link : this->links().subspan(plane * links_per_plane_, links_per_plane_)) {
            const int side = static_cast<int>(link.place.direction);
            if (link.place.tier == Tier::host && hosts[side][link.place.host]) {
                at_hosts[side] += live_rate(link);
            } else if (link.place.tier == Tier::spine && leaves[side][link.place.leaf]) {
                at_spines[link.place.spine][side] += live_rate(link);
            }
        }
        double through_spines = 0;
        for (const auto& [up, down] : at_spines) {
            through_spines += std::min(up, down);
        }
        const double through_hosts = std::min(at_hosts[0], at_hosts[1]);
        total += all_cross_spines ? std::min(through_hosts, through_spines) : through_hosts;
    }
    return total;
}

}  // namespace mrc::sim
