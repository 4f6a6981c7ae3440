// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include <iosfwd>

#include "packet.h"
#include "units.h"

namespace mrc::sim {

// Writes packets as a pcap file of IPv6. Like tcpdump -s, it cuts off payloads.
class Capture {
public:
    Capture(std::ostream& out, uint32_t framing);
    void record(const Packet& packet, Time time);

private:
    std::ostream& out_;
    uint32_t framing_;
};

}  // namespace mrc::sim
