// SPDX-License-Identifier: BSD-2-Clause
//
// MRC. Every decision is the engine's; this is only its host, as net/ is in the driver.

#pragma once

#include "flow.h"

namespace mrc::sim {

// Of a full packet of the workload's operation.
uint32_t mrc_udp_length(const Scenario& scenario);

std::unique_ptr<Stack> make_mrc_stack(const World& world, std::span<const HostPair> flows);

}  // namespace mrc::sim
