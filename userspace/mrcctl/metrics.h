// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/health.h"

namespace mrc::ctl {

// Devices in the text format of Prometheus, which wants all samples of a metric together.
class Metrics {
public:
    void add_device(control::Client& client, const DeviceConfig& device, size_t most_peers);
    std::string text() const;

private:
    void add(const std::string& name, std::string_view help, const std::string& labels,
             const Value& value);
    void add_peer(const std::string& of_device, const PeerHealth& peer);

    std::map<std::string, std::string> families_;
};

}  // namespace mrc::ctl
