// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <string>

#include "verbs/handles.h"

namespace mrc::verbs {

// The first port of an open device, with a protection domain and a source address.
class Port {
public:
    static constexpr uint8_t kNumber = 1;

    // `gid` is an index or an address. If it is empty, the choice is a routable IPv6 address,
    // else an IPv4 one, else a link-local one. The caller's network namespace comes first.
    explicit Port(const std::string& device, const std::string& gid = "");

    std::string name() const { return ibv_get_device_name(context->device); }
    ibv_port_attr attributes() const;

    Context context;
    Pd pd;
    ibv_gid_entry source;
};

std::string to_string(const ibv_gid& gid);

}  // namespace mrc::verbs
