// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include "flow.h"

namespace mrc::sim {

// A workload's size, known without laying it out.
struct Census {
    double flows;
    double at_once;    // flows; a guess where that depends on the run
    double senders;    // hosts
    double receivers;  // hosts
    double mean_size;  // of what a flow may send without waiting for another
};

Census census_of(const Scenario& scenario);
// The same for every transport, given the seed.
std::vector<FlowPlan> plan_flows(const Scenario& scenario);

}  // namespace mrc::sim
