// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/network.h"

#include <fmt/core.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netlink/route/route.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using control::Address;

unsigned common_prefix(const Address& one, const Address& other) {
    const auto [first, second] = std::ranges::mismatch(one, other);
    const unsigned whole = 8 * (first - one.begin());
    return first == one.end() ? whole : whole + std::countl_zero<uint8_t>(*first ^ *second);
}

// An IPv6 socket takes mapped addresses too, but the host may have no IPv6.
int attach(int socket, uint32_t ifindex, const Address& address, uint16_t port,
           int (*bind_or_connect)(int, const sockaddr*, socklen_t)) {
    if (is_ipv4(address)) {
        sockaddr_in name{.sin_family = AF_INET, .sin_port = htons(port)};
        std::memcpy(&name.sin_addr, &address[kMappedBits / 8], sizeof(name.sin_addr));
        return bind_or_connect(socket, reinterpret_cast<sockaddr*>(&name), sizeof(name));
    }
    sockaddr_in6 name{.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_scope_id = ifindex};
    std::memcpy(&name.sin6_addr, address.data(), address.size());
    return bind_or_connect(socket, reinterpret_cast<sockaddr*>(&name), sizeof(name));
}

Route decode_route(rtnl_route* from) {
    const bool ipv4 = rtnl_route_get_family(from) == AF_INET;
    nl_addr* destination = rtnl_route_get_dst(from);
    Route route{parse_address("prefix", ipv4 ? "0.0.0.0" : "::"),
                nl_addr_get_prefixlen(destination) + (ipv4 ? kMappedBits : 0)};
    const unsigned size = nl_addr_get_len(destination);
    std::memcpy(route.prefix.end() - size, nl_addr_get_binary_addr(destination), size);
    for (int hop = 0; hop < rtnl_route_get_nnexthops(from); ++hop) {
        route.ifindexes.push_back(rtnl_route_nh_get_ifindex(rtnl_route_nexthop_n(from, hop)));
    }
    return route;
}

}  // namespace

std::optional<std::string> netdev_name(std::optional<uint32_t> ifindex) {
    char name[IF_NAMESIZE];
    return ifindex && if_indextoname(*ifindex, name) ? std::optional<std::string>(name)
                                                     : std::nullopt;
}

std::optional<uint32_t> netdev_index(const std::string& name) {
    const uint32_t ifindex = if_nametoindex(name.c_str());
    return ifindex ? std::optional(ifindex) : std::nullopt;
}

std::optional<std::string> first_line_of(const std::string& path) {
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
    char line[256];
    if (!file || !std::fgets(line, sizeof(line), file.get())) {
        return std::nullopt;
    }
    return std::string(line, std::strcspn(line, "\n"));
}

std::vector<Address> gids_of(const std::string& device, size_t port_count) {
    std::vector<Address> gids;
    for (size_t port = 1; port <= port_count; ++port) {
        const std::string table =
            fmt::format("/sys/class/infiniband/{}/ports/{}/gids/", device, port);
        for (int index = 0; const auto text = first_line_of(table + std::to_string(index));
             ++index) {
            if (const Address gid = parse_address("GID", *text); gid != Address{}) {
                gids.push_back(gid);
            }
        }
    }
    return gids;
}

bool is_link_local(const Address& address) {
    return address[0] == 0xfe && (address[1] & 0xc0) == 0x80;
}

std::optional<Address> choose_source(const std::vector<Address>& gids, const Address& remote) {
    std::optional<Address> best;
    for (const Address& gid : gids) {
        // The first link-local GID is made from the MAC address, and may not be on the netdev.
        const unsigned tie_break = is_link_local(gid) ? 1 : 0;
        if (is_ipv4(gid) == is_ipv4(remote) && is_link_local(gid) == is_link_local(remote) &&
            (!best || common_prefix(gid, remote) + tie_break > common_prefix(*best, remote))) {
            best = gid;
        }
    }
    return best;
}

RouteCheck check_route(uint32_t ifindex, const Address& local, const Address& remote) {
    constexpr uint16_t kAnyDestination = 9;
    const bool ipv4 = is_ipv4(remote);
    const int udp = socket(ipv4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (udp < 0) {
        return {errno};
    }
    RouteCheck check;
    socklen_t size = sizeof(check.mtu);
    if (setsockopt(udp, SOL_SOCKET, SO_BINDTOIFINDEX, &ifindex, sizeof(ifindex)) ||
        attach(udp, ifindex, local, 0, bind) ||
        attach(udp, ifindex, remote, kAnyDestination, connect) ||
        getsockopt(udp, ipv4 ? IPPROTO_IP : IPPROTO_IPV6, ipv4 ? IP_MTU : IPV6_MTU, &check.mtu,
                   &size)) {
        check.error = errno;
    }
    close(udp);
    // Bound to a netdev, IPv4 takes an address without a route to be on its link.
    const auto leads_there = [&](const Route& route) {
        return route.covers(remote) && std::ranges::count(route.ifindexes, ifindex) > 0;
    };
    if (!check.error && ipv4 && local != remote &&
        std::ranges::none_of(all_routes(), leads_there)) {
        check.error = ENETUNREACH;
    }
    return check;
}

bool Route::covers(const Address& address) const {
    return is_ipv4(address) == is_ipv4(prefix) && common_prefix(address, prefix) >= length;
}

std::vector<Route> all_routes() {
    const std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket(nl_socket_alloc(), nl_socket_free);
    nl_cache* cache = nullptr;
    int status = socket ? nl_connect(socket.get(), NETLINK_ROUTE) : -NLE_NOMEM;
    if (status >= 0) {
        status = rtnl_route_alloc_cache(socket.get(), AF_UNSPEC, 0, &cache);
    }
    if (status < 0) {
        throw std::runtime_error(std::string("cannot list the routes: ") + nl_geterror(status));
    }
    const std::unique_ptr<nl_cache, void (*)(nl_cache*)> owner(cache, nl_cache_free);
    std::vector<Route> routes;
    for (nl_object* entry = nl_cache_get_first(cache); entry; entry = nl_cache_get_next(entry)) {
        auto* route = reinterpret_cast<rtnl_route*>(entry);
        const int family = rtnl_route_get_family(route);
        if (rtnl_route_get_type(route) == RTN_UNICAST &&
            (family == AF_INET || family == AF_INET6)) {
            routes.push_back(decode_route(route));
        }
    }
    return routes;
}

}  // namespace mrc::ctl
