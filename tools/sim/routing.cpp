// SPDX-License-Identifier: BSD-2-Clause

#include "routing.h"

#include "network.h"

namespace mrc::sim {
namespace {

class SourceRouter final : public Router {
public:
    using Router::Router;

private:
    uint32_t choose(std::span<Link> exits, const Packet& packet) override {
        const bool at_spine = exits[0].place.tier == Tier::core;
        return (at_spine ? packet.entropy / network_.fabric.spines : packet.entropy) % exits.size();
    }
};

class AdaptiveRouter final : public Router {
public:
    using Router::Router;

private:
    uint32_t choose(std::span<Link> exits, const Packet& packet) override {
        return least_loaded(exits, packet.destination);
    }
};

// DRILL(2, 1): the shortest queue among two drawn at random and the best of last time.
class DrillRouter final : public Router {
public:
    explicit DrillRouter(Network& network) : Router(network), best_(network.links().size()) {}

private:
    uint32_t choose(std::span<Link> exits, const Packet& packet) override {
        uint16_t& best = best_[network_.index_of(exits[0])];
        for (int draws = 0; draws < 2; draws++) {
            const uint32_t exit = usable_exit(exits, packet.destination, network_.random.bits());
            if (exits[exit].backlog() <= exits[best].backlog() ||
                !is_usable(exits[best], packet.destination)) {
                best = exit;
            }
        }
        return best;
    }

    std::vector<uint16_t> best_;  // at the index of each switch's first exit
};

constexpr size_t flowlets_per_host = 1024;
constexpr size_t max_flowlets = 1 << 23;

}  // namespace

Router::Router(Network& network) : network_(network), salt_(network.random.bits()) {}

void Router::forward(const Link&, std::span<Link> exits, Packet* packet) {
    exits[exits.size() > 1 ? choose(exits, *packet) : 0].send(packet);
}

uint32_t Router::choose(std::span<Link> exits, const Packet& packet) {
    return usable_exit(exits, packet.destination, hash_of(exits, packet));
}

bool Router::reaches(const Link& link, uint32_t destination) {
    const std::span<Link> next = network_.exits(link, destination);
    return !link.settings().withdrawn &&
           (next.empty() || std::any_of(next.begin(), next.end(), [&](const Link& exit) {
                return reaches(exit, destination);
            }));
}

bool Router::is_usable(const Link& link, uint32_t destination) {
    return !network_.has_withdrawn_links() || reaches(link, destination);
}

// Each switch hashes differently, or the tiers would all make the same choice.
uint64_t Router::hash_of(std::span<Link> exits, const Packet& packet) const {
    const uint64_t tuple =
        uint64_t{packet.entropy} << 32 ^ uint64_t { packet.source } << 16 ^ packet.destination;
    return mix(tuple ^ mix(salt_ + network_.index_of(exits[0])));
}

uint32_t Router::usable_exit(std::span<Link> exits, uint32_t destination, uint64_t hash) {
    const uint32_t count = exits.size();
    uint32_t exit = reduce(hash, count);
    // Hashing again spreads a withdrawn link's flows. Stepping then finds the last one left.
    for (uint32_t tries = 0; tries < 2 * count && !is_usable(exits[exit], destination); tries++) {
        hash = mix(hash);
        exit = tries < count ? reduce(hash, count) : (exit + 1) % count;
    }
    return exit;
}

// A switch sees only its own queues. Ties fall at random.
uint32_t Router::least_loaded(std::span<Link> exits, uint32_t destination) {
    uint32_t best = 0;
    uint32_t ties = 0;
    Time least = never;
    for (uint32_t exit = 0; exit < exits.size(); exit++) {
        const Time backlog = exits[exit].backlog();
        if (backlog > least || !is_usable(exits[exit], destination)) {
            continue;
        }
        ties = backlog < least ? 1 : ties + 1;
        least = backlog;
        if (ties == 1 || network_.random.below(ties) == 0) {
            best = exit;
        }
    }
    return best;
}

FlowletRouter::FlowletRouter(Network& network)
    : Router(network),
      flowlets_(std::min(flowlets_per_host * network.fabric.hosts(), max_flowlets)) {}

uint32_t FlowletRouter::choose(std::span<Link> exits, const Packet& packet) {
    const Time now = network_.events.now();
    Flowlet& flowlet = flowlets_[reduce(hash_of(exits, packet), flowlets_.size())];
    if (now - flowlet.last_seen >= network_.fabric.flowlet_gap || flowlet.exit >= exits.size() ||
        !is_usable(exits[flowlet.exit], packet.destination)) {
        flowlet.exit = place(exits, packet);
    }
    flowlet.last_seen = now;
    return flowlet.exit;
}

uint32_t FlowletRouter::place(std::span<Link> exits, const Packet& packet) {
    return least_loaded(exits, packet.destination);
}

std::unique_ptr<Router> make_router(Network& network) {
    switch (network.fabric.routing) {
    case Routing::source:
        return std::make_unique<SourceRouter>(network);
    case Routing::adaptive:
        return std::make_unique<AdaptiveRouter>(network);
    case Routing::flowlet:
        return std::make_unique<FlowletRouter>(network);
    case Routing::conga:
        return make_conga_router(network);
    case Routing::drill:
        return std::make_unique<DrillRouter>(network);
    case Routing::conweave:
        return make_conweave_router(network);
    case Routing::ecmp:
        break;
    }
    return std::make_unique<Router>(network);
}

}  // namespace mrc::sim
