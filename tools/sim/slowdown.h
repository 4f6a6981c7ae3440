// SPDX-License-Identifier: BSD-2-Clause
//
// A flow's slowdown is its completion time over the least that the fabric allows.

#pragma once

#include "network.h"

namespace mrc::sim {

// A flow alone, without headers and on the best link of each tier, so that every protocol is held
// to the same time.
class IdealFabric {
public:
    // Takes the links as they are now.
    explicit IdealFabric(const Network& network);
    // Until the last byte is acknowledged.
    Time completion(HostPair hosts, uint64_t bytes, uint32_t mtu) const;

private:
    struct Best {
        double rate = 0;
        Time delay = never;
    };

    const Fabric& fabric_;
    std::array<std::array<Best, 2>, 3> best_;        // by tier and direction
    std::array<std::vector<double>, 2> host_rates_;  // by direction; of all planes together
};

}  // namespace mrc::sim
