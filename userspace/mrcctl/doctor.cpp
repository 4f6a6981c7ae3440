// SPDX-License-Identifier: BSD-2-Clause
#include <fmt/core.h>
#include <infiniband/verbs.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "core/abi_version.h"
#include "mrcctl/health.h"
#include "mrcctl/listing.h"
#include "mrcctl/network.h"
#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using control::Address;

// What a link's MTU must have beyond the path MTU; see Documentation/device.md.
constexpr uint64_t kHeadroom = 156;
constexpr uint64_t kSmallestPathMtu = 256;
constexpr uint64_t kLargestPathMtu = 4096;

enum class Verdict { ok, warning, error };
constexpr std::string_view kVerdictNames[] = {"ok", "warning", "error"};

struct Finding {
    Verdict verdict;
    std::string check;
    std::string subject;  // empty for the host
    std::string message;
    std::string remedy;
};

std::string cause_of(int error) {
    return std::generic_category().message(error);
}

// Of a file such as a sysctl, or of its last word.
std::optional<uint64_t> number_in(const std::string& path) {
    const auto line = first_line_of(path);
    return line ? to_number(split(*line, ' ').back()) : std::nullopt;
}

// The kernel asks for the capability in the initial user namespace, whose inode has a fixed number.
bool may_lock_anything() {
    constexpr ino_t kInitialUserNamespace = 0xeffffffd;
    struct stat users {};
    if (stat("/proc/self/ns/user", &users) == 0 && users.st_ino != kInitialUserNamespace) {
        return false;
    }
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
    return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & 1U << CAP_IPC_LOCK);
}

// Of the whole host. Only the initial network namespace has these files.
uint64_t neighbour_overflows(std::string_view table) {
    std::ifstream file(fmt::format("/proc/net/stat/{}", table));
    std::string line;
    std::getline(file, line);
    if (!line.ends_with("table_fulls")) {
        return 0;
    }
    uint64_t overflows = 0;
    while (std::getline(file, line)) {
        overflows += to_number("0x" + line.substr(line.rfind(' ') + 1)).value_or(0);
    }
    return overflows;
}

// What a family's ECMP hash takes in, of what an EV can vary.
struct HashInputs {
    uint64_t policy;
    bool source_port;
    bool flow_label;
};

HashInputs hash_inputs(std::string_view family) {
    constexpr uint64_t kFlowLabelField = 0x8;
    constexpr uint64_t kSourcePortField = 0x10;
    const std::string prefix = fmt::format("/proc/sys/net/{}/fib_multipath_hash_", family);
    const uint64_t policy = number_in(prefix + "policy").value_or(0);
    const uint64_t fields = policy == 3   ? number_in(prefix + "fields").value_or(0)
                            : policy == 1 ? kSourcePortField
                                          : kFlowLabelField;
    return {policy, (fields & kSourcePortField) != 0,
            family == "ipv6" && (fields & kFlowLabelField) != 0};
}

class Examination {
public:
    Examination(std::optional<std::string> only, std::optional<Address> peer)
        : only_(std::move(only)), peer_(peer) {}

    std::vector<Finding> run() {
        check_module();
        check_locked_memory();
        check_hash_policy("ipv6");
        check_hash_policy("ipv4");
        check_neighbours("ipv6", "ndisc_cache");
        check_neighbours("ipv4", "arp_cache");
        return findings_;
    }

private:
    void note(Verdict verdict, std::string check, std::string message, std::string remedy = "") {
        findings_.push_back(
            {verdict, std::move(check), subject_, std::move(message), std::move(remedy)});
    }

    void check_module() {
        try {
            client_.emplace();
            note(Verdict::ok, "module", "rdma_mrc is loaded");
        } catch (const control::Error& error) {
            note(Verdict::error, "module",
                 error.code == ENOENT ? "rdma_mrc is not loaded" : error.what(),
                 "modprobe rdma_mrc, or insmod rdma_mrc.ko from the build");
            check_core();
        }
        has_uverbs_ = access("/sys/class/infiniband_verbs", F_OK) == 0;
        if (has_uverbs_) {
            note(Verdict::ok, "ib_uverbs", "it is loaded");
        } else {
            note(Verdict::error, "ib_uverbs", "it is not loaded, so no program can open a device",
                 "modprobe ib_uverbs");
        }
        if (!client_) {
            return;
        }
        const std::vector<std::string> names = device_names(*client_, only_);
        if (names.empty()) {
            note(Verdict::error, "device", "there is no MRC device in this network namespace",
                 "mrcctl link add NAME NETDEV; a container needs an address on a macvlan or an "
                 "ipvlan above such a NETDEV");
        }
        for (const std::string& name : names) {
            check_device(load_config(*client_, name));
        }
        subject_.clear();
    }

    // All that modprobe says of it is "Invalid argument".
    void check_core() {
        const std::string taints = first_line_of("/sys/module/ib_core/taint").value_or("");
        if (taints.find('O') != std::string::npos) {
            note(Verdict::error, "ib_core", "it is not the kernel's own, and will refuse rdma_mrc",
                 "remove the RDMA stack that `modinfo -n ib_core` belongs to, and reboot");
        }
    }

    void check_device(const DeviceConfig& device) {
        subject_ = device.name;
        has_device_ = true;
        if (device.foreign) {
            note(Verdict::ok, "device",
                 "it belongs to another network namespace, and serves this one");
        }
        if (has_uverbs_ && check_abi(device.name)) {
            check_provider(device.name);
        }
        check_chaos(device);
        if (device.suspended_defaults) {
            note(Verdict::error, "profile",
                 "a change of the default profiles is unfinished, so QPs cannot connect",
                 "unless `mrcctl apply` is still running, run it again");
        }
        for (const auto& [id, profile] : device.ev_profiles) {
            if (is_online(profile)) {
                check_profile(device, profile);
            }
        }
        check_paths(device);
        const std::optional<control::LocalAddress> source = check_gids(device);
        for (const control::Port& port : client_->ports(device.name)) {
            subject_ = fmt::format("{}/{}", device.name, port.number);
            check_port(device.name, port);
            if (!port.ifindex && !port.foreign) {
                continue;
            }
            check_link(port, device.ports.size() == 1 ? source : std::nullopt);
            if (port.foreign && device.ports.size() > 1) {
                note(Verdict::error, "route", "a device with planes sends only by its own netdevs",
                     "move the netdevs into this namespace, or give each plane a device");
            } else if (port.active && source) {
                check_routes(device, port, *source);
            }
        }
    }

    static std::string name_of_netdev(std::optional<uint32_t> ifindex) {
        return netdev_name(ifindex).value_or("the host's netdev");
    }

    // The source may be on a narrower netdev above the port's, such as a container's.
    void check_link(const control::Port& port, const std::optional<control::LocalAddress>& source) {
        const bool above = source && source->mtu < port.mtu;
        const std::optional<uint32_t> ifindex = above ? source->ifindex : port.ifindex;
        check_mtu(
            "mtu", above ? source->mtu : port.mtu, name_of_netdev(ifindex),
            fmt::format("ip link set {} mtu {}, and likewise along the path",
                        netdev_name(ifindex).value_or("NETDEV"), kLargestPathMtu + kHeadroom));
        if (port.ifindex) {
            check_bond(*port.ifindex);
        }
    }

    void check_paths(const DeviceConfig& device) {
        constexpr size_t kMostPeers = 8;
        std::vector<PeerHealth> peers = load_health(*client_, device, {});
        std::erase_if(peers, [&](const PeerHealth& peer) {
            return !peer.is_troubled() || (peer_ && peer.remote != *peer_);
        });
        for (const PeerHealth& peer : std::span(peers).first(std::min(peers.size(), kMostPeers))) {
            const std::vector<std::string> troubles = troubles_of(device, peer);
            const size_t more = troubles.size() - 1;
            const std::string profile =
                peer.bad_paths.empty() ? ""
                                       : fmt::format(" --profile {}", peer.bad_paths[0].profile);
            note(Verdict::warning, "path",
                 troubles[0] + (more ? fmt::format(", and {} more", more) : ""),
                 fmt::format("mrcctl probe {} --device {}{} tests it anew",
                             format_address(peer.remote), device.name, profile));
        }
        if (peers.size() > kMostPeers) {
            note(Verdict::warning, "path",
                 "there are bad paths to " + counted(peers.size() - kMostPeers, "more peer"),
                 "mrcctl peer show " + device.name);
        }
    }

    bool check_abi(const std::string& name) {
        const std::string nodes = "/sys/class/infiniband/" + name + "/device/infiniband_verbs";
        std::error_code absent;
        for (const auto& node : std::filesystem::directory_iterator(nodes, absent)) {
            if (const auto mismatch = abi_mismatch(node.path(), "mrcctl")) {
                note(Verdict::error, "provider", *mismatch, kAbiRemedy);
                return false;
            }
        }
        return true;
    }

    void check_provider(const std::string& name) {
        int count = 0;
        const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(&count),
                                                                        ibv_free_device_list);
        const std::span<ibv_device*> devices(list.get(), count);
        const auto found = std::ranges::find(devices, name, ibv_get_device_name);
        if (found == devices.end()) {
            note(Verdict::error, "provider", "libibverbs does not list the device",
                 "export RDMAV_DRIVERS=DIRECTORY/libmrc, for the directory of this release's "
                 "libmrc-rdmav*.so; /dev/infiniband must be there too");
        } else if (ibv_context* context = ibv_open_device(*found)) {
            ibv_close_device(context);
            note(Verdict::ok, "provider", "libibverbs opens the device");
        } else {
            const int error = errno;
            note(Verdict::error, "provider",
                 "libibverbs cannot open the device: " + cause_of(error),
                 remedy_for_open(error, **found));
        }
    }

    static std::string remedy_for_open(int error, const ibv_device& device) {
        switch (error) {
        case ELIBBAD:
            return "rebuild the provider for this libibverbs";
        case EPROTO:
            return kAbiRemedy;
        default:
            return fmt::format("chmod 666 /dev/infiniband/{}", device.dev_name);
        }
    }

    void check_chaos(const DeviceConfig& device) {
        std::string resets;
        for (const control::Setting& setting : control::device_settings()) {
            if (setting.kind == control::Setting::Kind::per_million &&
                device.settings.at(setting.attribute)) {
                resets += fmt::format(" {} 0", setting.name);
            }
        }
        if (!resets.empty()) {
            note(Verdict::warning, "chaos", "it harms arriving packets on purpose",
                 "mrcctl device set " + device.name + resets);
        }
    }

    void check_profile(const DeviceConfig& device, const EvConfig& profile) {
        varies_port_only_ |= device.wire_notation(profile).mode == control::FormatMode::udp;
        if (!profile.is(control::EvSource::automatic) && profile.denied == profile.filled) {
            note(profile.users ? Verdict::error : Verdict::warning, "profile",
                 fmt::format("every EV of ev-profile {} is denied", profile.id),
                 fmt::format("mrcctl ev-profile set {} {} denied none", device.name, profile.id));
        }
    }

    std::optional<control::LocalAddress> check_gids(const DeviceConfig& device) {
        const std::vector<control::LocalAddress> addresses = client_->addresses(device.name);
        const std::vector<Address> gids = sources_among(addresses);
        const auto routable = std::ranges::find_if_not(gids, is_link_local);
        const std::optional<Address> source = peer_                    ? choose_source(gids, *peer_)
                                              : routable != gids.end() ? std::optional(*routable)
                                                                       : std::nullopt;
        if (source) {
            note(Verdict::ok, "gid", format_address(*source));
            return *std::ranges::find(addresses, *source, &control::LocalAddress::address);
        }
        const std::optional<std::string> netdev = device.foreign && !addresses.empty()
                                                      ? netdev_name(addresses[0].ifindex)
                                                      : device.ports[0].netdev;
        note(Verdict::error, "gid",
             peer_ ? "it has no address from which to reach " + format_address(*peer_)
                   : "it has no routable address",
             "ip address add ADDRESS/LENGTH dev " + netdev.value_or("NETDEV"));
        return std::nullopt;
    }

    void check_port(const std::string& device, const control::Port& port) {
        const std::string netdev = name_of_netdev(port.ifindex);
        if (port.active) {
            note(Verdict::ok, "port", "active on " + netdev);
        } else if (!port.ifindex && !port.foreign) {
            note(Verdict::error, "port", "its netdev is gone", "delete the link and add it again");
        } else if (!port.enabled) {
            note(Verdict::warning, "port", "it is disabled",
                 fmt::format("mrcctl port set {} {} up", device, port.number));
        } else {
            note(Verdict::error, "port", netdev + " is down or has no carrier",
                 fmt::format("ip link set {} up, and check the other end",
                             netdev_name(port.ifindex).value_or("NETDEV")));
        }
    }

    void check_mtu(const std::string& check, uint64_t mtu, const std::string& owner,
                   const std::string& remedy) {
        uint64_t path_mtu = kLargestPathMtu;
        while (path_mtu >= kSmallestPathMtu && path_mtu + kHeadroom > mtu) {
            path_mtu /= 2;
        }
        const std::string start = fmt::format("{} has MTU {}", owner, mtu);
        if (path_mtu == kLargestPathMtu) {
            note(Verdict::ok, check, start);
        } else if (path_mtu >= kSmallestPathMtu) {
            note(Verdict::warning, check,
                 fmt::format("{}, which limits the path MTU to {}", start, path_mtu), remedy);
        } else {
            note(Verdict::error, check,
                 fmt::format("{}, and MRC needs {}", start, kSmallestPathMtu + kHeadroom), remedy);
        }
    }

    void check_bond(uint32_t ifindex) {
        if (const auto hash = bond_hash_of(ifindex); hash && !hash->takes_ports) {
            const std::string netdev = name_of_netdev(ifindex);
            note(Verdict::warning, "hash",
                 fmt::format("the bond {} hashes by {}, which ignores EVs", netdev, hash->policy),
                 fmt::format("ip link set {} type bond xmit_hash_policy layer3+4", netdev));
        }
    }

    void check_any_route(uint32_t ifindex, const Address& source, const std::string& remedy) {
        // Without nexthop_compat_mode, a route by a nexthop object lists no netdev.
        const bool any = std::ranges::any_of(routes_, [&](const Route& route) {
            return !is_link_local(route.prefix) && route.prefix != source &&
                   (route.ifindexes.empty() || std::ranges::count(route.ifindexes, ifindex) > 0);
        });
        note(any ? Verdict::ok : Verdict::warning, "route",
             fmt::format("{} through {}", any ? "there are routes" : "no route leads",
                         name_of_netdev(ifindex)),
             any ? "" : remedy);
    }

    void check_routes(const DeviceConfig& device, const control::Port& port,
                      const control::LocalAddress& source) {
        const uint32_t ifindex = device.ports.size() > 1 ? *port.ifindex : source.ifindex;
        const std::string netdev = name_of_netdev(ifindex);
        const std::string remedy = "ip route add PREFIX via GATEWAY dev " + netdev;
        if (!peer_) {
            check_any_route(ifindex, source.address, remedy);
            return;
        }
        const control::EndpointRequest packet{
            source.address, *peer_, control::FormatMode::udp, {.port = port.number}};
        const RouteCheck route = check_route(*client_, device.name, packet);
        const std::string way =
            fmt::format("from {} to {} through {}", format_address(source.address),
                        format_address(*peer_), netdev_name(route.ifindex).value_or(netdev));
        if (route.error == EADDRNOTAVAIL) {
            note(Verdict::error, "route",
                 format_address(source.address) + " is tentative, or a duplicate",
                 "wait for duplicate address detection; ip address show dev " + netdev);
        } else if (route.error == EADDRINUSE) {
            note(Verdict::error, "route", route.cause, "close it, or set the device's udp-port");
        } else if (route.error) {
            note(Verdict::error, "route", fmt::format("none {}: {}", way, route.cause), remedy);
        } else if (route.mtu < std::min(port.mtu, source.mtu)) {
            check_mtu("route", route.mtu, "the route " + way,
                      "raise the MTU of the route, or of the narrowest link on it");
        } else {
            note(Verdict::ok, "route", way);
        }
        if (!route.error && !is_ipv4(*peer_)) {
            check_source_routes(device, packet, remedy);
        }
    }

    // An SRv6 packet is routed by its outer destination.
    void check_source_routes(const DeviceConfig& device, control::EndpointRequest packet,
                             const std::string& remedy) {
        const uint64_t id = device.ev_profile_for(packet.remote);
        const Notations notations(device, id);
        if (notations.wire.mode != control::FormatMode::srv6) {
            return;
        }
        packet.mode = control::FormatMode::srv6;
        std::vector<std::string> unrouted;
        for (const control::EvSlot& slot : client_->evs(device.name, id)) {
            packet.ev.value = slot.wire;
            if (slot.ev.port == packet.ev.port && slot.status != control::EvStatus::denied &&
                check_route(*client_, device.name, packet).error) {
                unrouted.push_back(notations.configured.format(slot.ev));
            }
        }
        if (!unrouted.empty()) {
            note(Verdict::error, "route",
                 fmt::format("none for {} of ev-profile {}, such as {}",
                             counted(unrouted.size(), "EV"), id, unrouted[0]),
                 remedy);
        }
    }

    void check_neighbours(std::string_view family, std::string_view table) {
        if (const uint64_t overflows = neighbour_overflows(table)) {
            note(Verdict::warning, "neighbours",
                 fmt::format("the {} neighbour table has been full {}, which drops packets", family,
                             counted(overflows, "time")),
                 fmt::format("raise net.{}.neigh.default.gc_thresh1, 2 and 3", family));
        }
    }

    void check_locked_memory() {
        constexpr rlim_t kComfortable = rlim_t{1} << 30;
        rlimit limit{};
        getrlimit(RLIMIT_MEMLOCK, &limit);
        if (limit.rlim_cur == RLIM_INFINITY || may_lock_anything()) {
            note(Verdict::ok, "memlock", "there is no limit on registered memory");
            return;
        }
        const bool enough = limit.rlim_cur >= kComfortable;
        note(enough ? Verdict::ok : Verdict::warning, "memlock",
             fmt::format("a process can register only {} KiB", limit.rlim_cur >> 10),
             enough ? ""
                    : "ulimit -l unlimited, after raising memlock in /etc/security/limits.conf");
    }

    // It matters only where this namespace chooses among next hops, as a host or as a router.
    void check_hash_policy(std::string_view family) {
        if (std::ranges::none_of(routes_, [&](const Route& route) {
                return route.ifindexes.size() > 1 && is_ipv4(route.prefix) == (family == "ipv4");
            })) {
            return;
        }
        const HashInputs inputs = hash_inputs(family);
        const std::string setting = fmt::format("net.{}.fib_multipath_hash_policy", family);
        const std::string start = fmt::format("{} is {}", setting, inputs.policy);
        const std::string remedy = fmt::format("sysctl {}=1", setting);
        if (!inputs.source_port && !inputs.flow_label) {
            note(Verdict::error, "hash",
                 start + ", which ignores EVs: all packets take one next hop", remedy);
        } else if (!inputs.source_port && (varies_port_only_ || !has_device_)) {
            // Without a device this may be a router, which cannot know its hosts' formats.
            note(Verdict::warning, "hash",
                 start + ", which ignores the source port, and so the EVs of a udp format", remedy);
        } else {
            note(Verdict::ok, "hash", start + ", which spreads by EV");
        }
    }

    std::optional<control::Client> client_;
    std::optional<std::string> only_;
    std::optional<Address> peer_;
    std::vector<Route> routes_ = all_routes();
    bool has_uverbs_ = false;
    bool has_device_ = false;
    bool varies_port_only_ = false;
    std::string subject_;
    std::vector<Finding> findings_;
};

}  // namespace

int doctor(const Invocation& invocation) {
    std::optional<Address> peer;
    if (invocation.word(0)) {
        peer = parse_address("address", invocation.words[0]);
    }
    Value list = Value::list();
    Table table({"RESULT", "CHECK", "OF", "FINDING"});
    Verdict worst = Verdict::ok;
    for (const Finding& finding : Examination(invocation.text("--device"), peer).run()) {
        const auto or_null = [](const std::string& text) {
            return text.empty() ? Value() : Value(text);
        };
        const std::string verdict = name_of(kVerdictNames, finding.verdict);
        list.append(Value::map({{"result", verdict},
                                {"check", finding.check},
                                {"subject", or_null(finding.subject)},
                                {"message", finding.message},
                                {"remedy", or_null(finding.remedy)}}));
        table.add({paint_state(verdict), finding.check, finding.subject, finding.message});
        if (!finding.remedy.empty()) {
            table.add({"", "", "", "fix: " + finding.remedy});
        }
        worst = std::max(worst, finding.verdict);
    }
    print_listing(invocation, "findings", std::move(list), table.text());
    return worst == Verdict::error ? kFailure : kSuccess;
}

}  // namespace mrc::ctl
