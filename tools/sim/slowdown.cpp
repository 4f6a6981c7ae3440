// SPDX-License-Identifier: BSD-2-Clause

#include "slowdown.h"

namespace mrc::sim {

IdealFabric::IdealFabric(const Network& network) : fabric_(network.fabric) {
    host_rates_.fill(std::vector<double>(fabric_.hosts()));
    for (const Link& link : network.links()) {
        const int direction = static_cast<int>(link.place.direction);
        Best& best = best_[static_cast<int>(link.place.tier)][direction];
        best.rate = std::max(best.rate, link.settings().rate);
        best.delay = std::min(best.delay, link.settings().delay);
        if (link.place.tier == Tier::host) {
            host_rates_[direction][link.place.host] += link.settings().rate;
        }
    }
}

// One packet is stored and forwarded by every link. The others add their time at the narrowest
// cut, except that those which leave with it on other paths add none.
Time IdealFabric::completion(HostPair hosts, uint64_t bytes, uint32_t mtu) const {
    const uint32_t from = fabric_.leaf_of(hosts.source);
    const uint32_t to = fabric_.leaf_of(hosts.destination);
    const int tiers = from == to ? 1 : from / fabric_.leaves == to / fabric_.leaves ? 2 : 3;
    const std::array<uint32_t, 3> widths{1, fabric_.spines, fabric_.spines * fabric_.cores};
    const double bits = 8 * static_cast<double>(bytes);
    const double packet_bits = std::min<double>(bits, 8 * mtu);

    double latency = 0;
    double wait = 0;
    for (int tier = 0; tier < tiers; tier++) {
        for (const int direction : {0, 1}) {
            const Best& link = best_[tier][direction];
            const uint32_t host = direction == 0 ? hosts.source : hosts.destination;
            const double cut = tier == 0 ? host_rates_[direction][host]
                                         : link.rate * widths[tier] * fabric_.planes;
            latency += 2 * in_seconds(link.delay) + packet_bits / link.rate;
            wait = std::max(wait, bits / cut - packet_bits / link.rate);
        }
    }
    return static_cast<Time>(std::clamp((latency + wait) * second, 1.0, 1e18));
}

}  // namespace mrc::sim
