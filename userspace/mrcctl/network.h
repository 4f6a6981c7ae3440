// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "control/traffic.h"

// What the rest of the kernel knows about a device's netdevs, addresses and routes.
namespace mrc::ctl {

// None if there is no such netdev.
std::optional<std::string> netdev_name(std::optional<uint32_t> ifindex);
std::optional<uint32_t> netdev_index(const std::string& name);

// None if it cannot be read.
std::optional<std::string> first_line_of(const std::string& path);

// Those of all its ports, in order.
std::vector<control::Address> gids_of(const std::string& device, size_t port_count);
bool is_link_local(const control::Address& address);
// Of the remote's family and scope, with the longest prefix in common.
std::optional<control::Address> choose_source(const std::vector<control::Address>& gids,
                                              const control::Address& remote);

struct RouteCheck {
    int error = 0;  // an errno
    uint32_t mtu = 0;
};

// Looks the route up as a packet would, rules included. Sends nothing.
RouteCheck check_route(uint32_t ifindex, const control::Address& local,
                       const control::Address& remote);

struct Route {
    bool covers(const control::Address& address) const;

    control::Address prefix{};
    unsigned length = 0;              // of an IPv4 prefix, in its mapped form
    std::vector<uint32_t> ifindexes;  // one for each next hop
};

// The unicast routes of every table.
std::vector<Route> all_routes();

}  // namespace mrc::ctl
