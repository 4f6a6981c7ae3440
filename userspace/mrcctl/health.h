// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/config.h"

// What a device knows of each remote address, over all its QPs and profiles.
namespace mrc::ctl {

struct PeerHealth {
    bool is_troubled() const { return bad_evs || down_ports; }

    control::Address remote{};
    uint64_t qps = 0;  // if 0, only its bad paths are left
    uint64_t evs = 0;
    uint64_t bad_evs = 0;  // can be more than the device lists
    uint64_t unverified_evs = 0;
    uint32_t down_ports = 0;  // bit N: it has reported port N down
    uint64_t packets = 0;
    uint64_t losses = 0;
    uint64_t resends = 0;
    uint64_t window = 0;   // the sum of its QPs'
    uint64_t srtt_ns = 0;  // the longest of them
    std::vector<control::BadPath> bad_paths;
};

// Trouble comes first, then resends and then traffic.
std::vector<PeerHealth> load_health(control::Client& client, const DeviceConfig& device,
                                    const std::vector<control::Qp>& qps);

// Bit N: port N is not among these.
uint32_t ports_missing_from(uint32_t ports, const DeviceConfig& device);
std::vector<unsigned> port_numbers(uint32_t ports);

Value describe_health(const DeviceConfig& device, const PeerHealth& peer);
// A line for each bad path and port that is down.
std::vector<std::string> troubles_of(const DeviceConfig& device, const PeerHealth& peer);

}  // namespace mrc::ctl
