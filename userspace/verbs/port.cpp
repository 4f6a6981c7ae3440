// SPDX-License-Identifier: BSD-2-Clause
#include "verbs/port.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <stdexcept>
#include <vector>

namespace mrc::verbs {
namespace {

Context open_device(const std::string& name) {
    int count = 0;
    const std::unique_ptr<ibv_device*, Releaser<ibv_free_device_list>> devices(
        check(ibv_get_device_list(&count), "cannot list RDMA devices"));
    for (ibv_device* device : std::span(devices.get(), count)) {
        if (name == ibv_get_device_name(device)) {
            const std::string what = "cannot open " + name;
            return Context(check(ibv_open_device(device), what.c_str()));
        }
    }
    throw std::runtime_error(fmt::format(
        "no RDMA device {}; if `rdma link` lists it, libibverbs has not found its provider", name));
}

in6_addr address_of(const ibv_gid& gid) {
    in6_addr address;
    std::memcpy(&address, gid.raw, sizeof(address));
    return address;
}

std::vector<ibv_gid_entry> udp_gids(const Port& port) {
    std::vector<ibv_gid_entry> entries;
    const int table_length = port.attributes().gid_tbl_len;
    for (int index = 0; index < table_length; index++) {
        ibv_gid_entry entry{};
        if (ibv_query_gid_ex(port.context.get(), Port::kNumber, index, &entry, 0) == 0 &&
            entry.gid_type == IBV_GID_TYPE_ROCE_V2) {
            entries.push_back(entry);
        }
    }
    return entries;
}

bool has_address(const ifaddrs& interface, const in6_addr& address) {
    const sockaddr* own = interface.ifa_addr;
    if (own && own->sa_family == AF_INET) {
        return IN6_IS_ADDR_V4MAPPED(&address) &&
               reinterpret_cast<const sockaddr_in*>(own)->sin_addr.s_addr == address.s6_addr32[3];
    }
    return own && own->sa_family == AF_INET6 &&
           IN6_ARE_ADDR_EQUAL(&reinterpret_cast<const sockaddr_in6*>(own)->sin6_addr, &address);
}

// The GID table has the addresses of every network namespace, such as a host's and its containers'.
// Returns those of the caller's, or all if it has none.
std::vector<ibv_gid_entry> own_gids(const std::vector<ibv_gid_entry>& entries) {
    ifaddrs* first = nullptr;
    check(getifaddrs(&first) == 0 ? 0 : errno, "cannot list the addresses");
    const std::unique_ptr<ifaddrs, Releaser<freeifaddrs>> owner(first);
    std::vector<ibv_gid_entry> own;
    for (const ibv_gid_entry& entry : entries) {
        for (const ifaddrs* interface = first; interface; interface = interface->ifa_next) {
            if (has_address(*interface, address_of(entry.gid)) &&
                if_nametoindex(interface->ifa_name) == entry.ndev_ifindex) {
                own.push_back(entry);
            }
        }
    }
    return own.empty() ? entries : own;
}

// Lower is better. GID 0 is made from the MAC address and may not be on the netdev at all.
int rank(const ibv_gid_entry& entry) {
    const in6_addr address = address_of(entry.gid);
    if (IN6_IS_ADDR_LINKLOCAL(&address)) {
        return entry.gid_index == 0 ? 3 : 2;
    }
    return IN6_IS_ADDR_V4MAPPED(&address) ? 1 : 0;
}

bool is_named_by(const ibv_gid_entry& entry, const std::string& choice) {
    const std::string mapped = "::ffff:" + choice;
    in6_addr address{};
    if (inet_pton(AF_INET6, choice.c_str(), &address) == 1 ||
        (choice.find('.') != std::string::npos &&
         inet_pton(AF_INET6, mapped.c_str(), &address) == 1)) {
        return std::memcmp(&address, entry.gid.raw, sizeof(address)) == 0;
    }
    return choice == std::to_string(entry.gid_index);
}

ibv_gid_entry choose_gid(const Port& port, const std::string& choice) {
    const std::vector<ibv_gid_entry> entries =
        choice.empty() ? own_gids(udp_gids(port)) : udp_gids(port);
    const auto chosen =
        choice.empty()
            ? std::min_element(entries.begin(), entries.end(),
                               [](const auto& a, const auto& b) { return rank(a) < rank(b); })
            : std::find_if(entries.begin(), entries.end(),
                           [&](const auto& entry) { return is_named_by(entry, choice); });
    if (chosen != entries.end()) {
        return *chosen;
    }
    std::string available;
    for (const ibv_gid_entry& entry : entries) {
        available += fmt::format(" {}={}", entry.gid_index, to_string(entry.gid));
    }
    throw std::runtime_error(fmt::format("{} has no GID {}; it has{}", port.name(),
                                         choice.empty() ? "to use" : choice,
                                         available.empty() ? " none" : available));
}

}  // namespace

Port::Port(const std::string& device, const std::string& gid)
    : context(open_device(device)),
      pd(check(ibv_alloc_pd(context.get()), "cannot allocate a PD")),
      source(choose_gid(*this, gid)) {}

ibv_port_attr Port::attributes() const {
    ibv_port_attr attributes{};
    check(ibv_query_port(context.get(), kNumber, &attributes), "cannot query " + name());
    return attributes;
}

std::string to_string(const ibv_gid& gid) {
    char text[INET6_ADDRSTRLEN];
    const in6_addr address = address_of(gid);
    return IN6_IS_ADDR_V4MAPPED(&address)
               ? inet_ntop(AF_INET, &address.s6_addr32[3], text, sizeof(text))
               : inet_ntop(AF_INET6, &address, text, sizeof(text));
}

}  // namespace mrc::verbs
