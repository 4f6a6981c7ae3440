// SPDX-License-Identifier: BSD-2-Clause
//
// Joins the two kinds of congestion controller: a model can run the engine's, and the engine can
// run those that only the simulator has.

#pragma once

#include "flow.h"
#include "rivals/control.h"

namespace mrc::sim::rival {

// Makes the scenario's controller for each connection. It must outlive them.
class Controllers {
public:
    // mtu is the size of a full IP packet. A connection uses this many of its host's ports.
    Controllers(const World& world, uint32_t mtu, uint32_t ports);

    std::unique_ptr<Control> make(HostPair hosts);
    // Puts the scenario's controller in the place of the engine's, unless it is the engine's.
    // The result must live as long as cc is used.
    std::unique_ptr<Control> graft(mrc_cc& cc, HostPair hosts);

    const Knowledge known;
    const mrc_cc_config profile;
    std::array<u64, MRC_COUNTERS> counters{};

private:
    Knowledge known_between(HostPair hosts) const;

    const Transport& transport_;
    Network& network_;
};

}  // namespace mrc::sim::rival
