// SPDX-License-Identifier: BSD-2-Clause
//
// Models of the transports that MRC is compared with. Documentation/models.md describes them.

#pragma once

#include "flow.h"

namespace mrc::sim {

// Of a full data packet.
uint32_t rival_udp_length(const Transport& transport);

std::unique_ptr<Stack> make_rival_stack(const World& world);

}  // namespace mrc::sim
