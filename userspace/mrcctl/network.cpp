// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/network.h"

#include <fmt/core.h>
#include <net/if.h>
#include <netlink/msg.h>
#include <netlink/route/route.h>
// After net/if.h, with which it would else clash.
#include <linux/if_bonding.h>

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

using RouteSocket = std::unique_ptr<nl_sock, void (*)(nl_sock*)>;

void require_success(int status, const char* what) {
    if (status < 0) {
        throw std::runtime_error(fmt::format("cannot {}: {}", what, nl_geterror(status)));
    }
}

RouteSocket open_route_socket() {
    RouteSocket socket(nl_socket_alloc(), nl_socket_free);
    require_success(socket ? nl_connect(socket.get(), NETLINK_ROUTE) : -NLE_NOMEM,
                    "open rtnetlink");
    return socket;
}

// This libnl does not decode a bond's options.
std::optional<BondHash> decode_bond(const control::Attributes& link) {
    static constexpr std::string_view kPolicies[] = {"layer2",   "layer3+4", "layer2+3",
                                                     "encap2+3", "encap3+4", "vlan+srcmac"};
    const std::vector<control::Attributes> info = link.nests(IFLA_LINKINFO);
    if (info.empty() || info[0].string(IFLA_INFO_KIND) != "bond") {
        return std::nullopt;
    }
    for (const control::Attributes& bond : info[0].nests(IFLA_INFO_DATA)) {
        const uint64_t mode = bond.number(IFLA_BOND_MODE).value_or(BOND_MODE_ROUNDROBIN);
        if (mode == BOND_MODE_8023AD || mode == BOND_MODE_XOR) {
            const std::string policy =
                name_at(kPolicies, bond.number(IFLA_BOND_XMIT_HASH_POLICY).value_or(0));
            return BondHash{policy, policy.ends_with("3+4")};
        }
    }
    return std::nullopt;
}

Route decode_route(rtnl_route* from) {
    const bool ipv4 = rtnl_route_get_family(from) == AF_INET;
    nl_addr* destination = rtnl_route_get_dst(from);
    Route route{parse_address("prefix", ipv4 ? "0.0.0.0" : "::")};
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

std::vector<Address> sources_among(const std::vector<control::LocalAddress>& addresses) {
    std::vector<Address> sources;
    for (const control::LocalAddress& local : addresses) {
        // The first GID is made from the MAC address, and may not be on the netdev. A routable
        // address that is tentative stays, so that the route's check names that cause.
        if (local.usable || !is_link_local(local.address)) {
            sources.push_back(local.address);
        }
    }
    std::ranges::stable_sort(sources, {}, is_ipv4);
    return sources;
}

bool is_link_local(const Address& address) {
    return address[0] == 0xfe && (address[1] & 0xc0) == 0x80;
}

std::optional<Address> choose_source(const std::vector<Address>& gids, const Address& remote) {
    std::optional<Address> best;
    for (const Address& gid : gids) {
        if (is_ipv4(gid) == is_ipv4(remote) && is_link_local(gid) == is_link_local(remote) &&
            (!best || common_prefix(gid, remote) > common_prefix(*best, remote))) {
            best = gid;
        }
    }
    return best;
}

RouteCheck check_route(control::Client& client, const std::string& device,
                       const control::EndpointRequest& packet) try {
    return {client.route(device, packet)};
} catch (const control::Error& error) {
    return {{}, error.code, error.what()};
}

std::optional<BondHash> bond_hash_of(uint32_t ifindex) {
    const RouteSocket socket = open_route_socket();
    ifinfomsg request{.ifi_index = static_cast<int>(ifindex)};
    require_success(nl_send_simple(socket.get(), RTM_GETLINK, 0, &request, sizeof(request)),
                    "ask for a netdev");
    sockaddr_nl sender{};
    unsigned char* data = nullptr;
    const int size = nl_recv(socket.get(), &sender, &data, nullptr);
    const std::unique_ptr<unsigned char, decltype(&free)> owner(data, free);
    const auto* header = reinterpret_cast<nlmsghdr*>(data);
    if (!nlmsg_ok(header, size) || header->nlmsg_type != RTM_NEWLINK) {
        return std::nullopt;
    }
    return decode_bond(
        {nlmsg_attrdata(header, sizeof(ifinfomsg)), nlmsg_attrlen(header, sizeof(ifinfomsg))});
}

std::vector<Route> all_routes() {
    const RouteSocket socket = open_route_socket();
    nl_cache* cache = nullptr;
    require_success(rtnl_route_alloc_cache(socket.get(), AF_UNSPEC, 0, &cache), "list the routes");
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
