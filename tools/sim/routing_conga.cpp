// SPDX-License-Identifier: BSD-2-Clause
//
// CONGA (SIGCOMM 2014). A packet gathers the load of the busiest link on its path. The leaf that
// receives it reports that load on packets that go the other way, and the first leaf puts each new
// flowlet on the uplink whose path is least loaded.

#include <unordered_map>

#include "network.h"

namespace mrc::sim {
namespace {

class CongaRouter final : public FlowletRouter {
public:
    explicit CongaRouter(Network& network)
        : FlowletRouter(network),
          period_(std::max<Time>(rtts_per_period * network.base_rtt(), 1)),
          estimators_(network.links().size()),
          reports_(network.counters["conga_reports"]) {}

    void forward(const Link& from, std::span<Link> exits, Packet* packet) override;

private:
    // The paper's three bits. Its time constant of 160 us is 16 base RTTs at 100 Gb/s and 1 us.
    static constexpr uint32_t load_bits = 3;
    static constexpr uint32_t max_load = (1 << load_bits) - 1;
    static constexpr Time rtts_per_period = 2;
    static constexpr Time periods_remembered = 8;
    // So that a path which was once busy is tried again.
    static constexpr Time periods_per_ageing = 16;

    // The discounting rate estimator of a link.
    struct Estimator {
        float bytes = 0;
        uint32_t period = 0;
    };
    struct Path {
        Time seen_at = 0;
        uint8_t seen = 0;      // by the receiving leaf
        uint8_t reported = 0;  // to the sending leaf
        bool is_news = false;
    };
    // From one leaf to another, by uplink.
    struct Paths {
        std::vector<Path> by_uplink;
        uint32_t next_report = 0;
    };

    uint32_t place(std::span<Link> exits, const Packet& packet) override;
    uint32_t load_of(const Link& link, uint32_t more_bytes);
    Paths& paths(uint32_t plane, uint32_t from_host, uint32_t to_host);
    uint16_t report_on(Paths& paths);
    void take_overlay(const Link& from, const Packet& packet);

    const Time period_;
    std::vector<Estimator> estimators_;
    std::unordered_map<uint64_t, Paths> paths_;
    uint64_t& reports_;
};

uint32_t CongaRouter::load_of(const Link& link, uint32_t more_bytes) {
    Estimator& estimator = estimators_[network_.index_of(link)];
    const auto period = static_cast<uint32_t>(network_.events.now() / period_);
    for (; estimator.period != period && estimator.bytes >= 1; estimator.period++) {
        estimator.bytes -= estimator.bytes / periods_remembered;
    }
    estimator = {estimator.bytes + static_cast<float>(more_bytes), period};
    const double full = link.settings().rate / 8 * in_seconds(period_ * periods_remembered);
    return static_cast<uint32_t>(
        std::min<double>((max_load + 1) * estimator.bytes / full, max_load));
}

CongaRouter::Paths& CongaRouter::paths(uint32_t plane, uint32_t from_host, uint32_t to_host) {
    const auto leaf_of = [&](uint32_t host) { return network_.nic(host).port(plane).place.leaf; };
    Paths& found = paths_[(uint64_t{plane} << 24 | leaf_of(from_host)) << 24 | leaf_of(to_host)];
    found.by_uplink.resize(network_.fabric.spines);
    return found;
}

uint32_t CongaRouter::place(std::span<Link> exits, const Packet& packet) {
    if (!leaves_a_leaf(exits[0])) {
        return Router::choose(exits, packet);
    }
    const Paths& known = paths(packet.plane, packet.source, packet.destination);
    uint32_t best = 0;
    uint32_t ties = 0;
    uint32_t least = max_load + 1;
    for (uint32_t exit = 0; exit < exits.size(); exit++) {
        const uint32_t load =
            std::max<uint32_t>(load_of(exits[exit], 0), known.by_uplink[exit].reported);
        if (load > least || !is_usable(exits[exit], packet.destination)) {
            continue;
        }
        ties = load < least ? 1 : ties + 1;
        least = load;
        if (ties == 1 || network_.random.below(ties) == 0) {
            best = exit;
        }
    }
    return best;
}

// The uplinks take turns, and one whose load has changed goes first.
uint16_t CongaRouter::report_on(Paths& paths) {
    const uint32_t count = paths.by_uplink.size();
    uint32_t uplink = paths.next_report;
    for (uint32_t left = count; left > 0 && !paths.by_uplink[uplink].is_news; left--) {
        uplink = (uplink + 1) % count;
    }
    paths.next_report = (uplink + 1) % count;
    Path& path = paths.by_uplink[uplink];
    const Time aged = (network_.events.now() - path.seen_at) / period_ / periods_per_ageing;
    const uint16_t report = uplink << load_bits | std::max<Time>(path.seen - aged, 0);
    path.is_news = false;
    return report << load_bits;
}

void CongaRouter::take_overlay(const Link& from, const Packet& packet) {
    Path& taken =
        paths(packet.plane, packet.source, packet.destination).by_uplink[from.place.spine];
    const uint8_t load = packet.overlay & max_load;
    taken.is_news |= taken.seen != load;
    taken.seen = load;
    taken.seen_at = network_.events.now();

    const uint32_t report = packet.overlay >> load_bits;
    Path& back =
        paths(packet.plane, packet.destination, packet.source).by_uplink[report >> load_bits];
    reports_ += back.reported != (report & max_load);
    back.reported = report & max_load;
}

// The overlay holds, from the top, the uplink that is reported on, its load, and this path's load.
void CongaRouter::forward(const Link& from, std::span<Link> exits, Packet* packet) {
    Link& exit = exits[exits.size() > 1 ? choose(exits, *packet) : 0];
    if (enters_a_leaf(from)) {
        take_overlay(from, *packet);
    } else if (leaves_a_leaf(exit)) {
        packet->overlay = report_on(paths(packet->plane, packet->destination, packet->source));
    }
    if (exit.place.tier != Tier::host) {
        const uint32_t load = std::max(load_of(exit, packet->size), packet->overlay & max_load);
        packet->overlay = (packet->overlay & ~max_load) | load;
    }
    exit.send(packet);
}

}  // namespace

std::unique_ptr<Router> make_conga_router(Network& network) {
    return std::make_unique<CongaRouter>(network);
}

}  // namespace mrc::sim
