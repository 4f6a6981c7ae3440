// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "control/client.h"

// What the rest of the kernel knows about a device's netdevs, addresses and routes.
namespace mrc::ctl {

// None if there is no such netdev.
std::optional<std::string> netdev_name(std::optional<uint32_t> ifindex);
std::optional<uint32_t> netdev_index(const std::string& name);

// None if it cannot be read.
std::optional<std::string> first_line_of(const std::string& path);

// The addresses from which its QPs can connect in this network namespace, IPv6 first.
std::vector<control::Address> sources_among(const std::vector<control::LocalAddress>& addresses);
bool is_link_local(const control::Address& address);
// Of the remote's family and scope, with the longest prefix in common.
std::optional<control::Address> choose_source(const std::vector<control::Address>& gids,
                                              const control::Address& remote);

struct RouteCheck : control::RouteAnswer {
    int error = 0;  // an errno
    std::string cause;
};

// Asks the driver, and so finds what a packet would. Sends nothing.
RouteCheck check_route(control::Client& client, const std::string& device,
                       const control::EndpointRequest& packet);

// How a bond that hashes chooses its link. None for any other netdev.
struct BondHash {
    std::string policy;
    bool takes_ports = false;
};

std::optional<BondHash> bond_hash_of(uint32_t ifindex);

struct Route {
    control::Address prefix{};
    std::vector<uint32_t> ifindexes;  // one for each next hop
};

// The unicast routes of every table.
std::vector<Route> all_routes();

}  // namespace mrc::ctl
