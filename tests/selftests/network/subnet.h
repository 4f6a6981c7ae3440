// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <future>

#include "control/client.h"
#include "support/fixture.h"

namespace selftest {

// Calls a function in a thread, which takes its change of namespace with it.
auto inside(const std::string& network_namespace, const auto& function) {
    return std::async(std::launch::async,
                      [&] {
                          const int handle = open(("/run/netns/" + network_namespace).c_str(),
                                                  O_RDONLY | O_CLOEXEC);
                          const int error = setns(handle, CLONE_NEWNET) ? errno : 0;
                          close(handle);
                          check(error, "cannot enter " + network_namespace);
                          return function();
                      })
        .get();
}

// IPv4 addresses are mapped.
inline mrc::control::Address parse_address(const std::string& text) {
    mrc::control::Address address{};
    const std::string mapped = text.find(':') == std::string::npos ? "::ffff:" + text : text;
    check(inet_pton(AF_INET6, mapped.c_str(), address.data()) == 1 ? 0 : EINVAL, text);
    return address;
}

// Two namespaces, for cases that lay out a host's netdevs and routes themselves.
//
//    here                      there
//    h1 ------------------ t1 -+- bridge lan: mrc_t, fd00:1::9, 192.0.2.9
//    h2 ------------------ t2 -+
class OnSubnet : public testing::Test {
protected:
    void SetUp() override {
        run("for host in here there; do ip netns add $host; ip netns exec $host "
            "sysctl -qw net.ipv6.conf.default.accept_dad=0; done");
        ip("here",
           "link set lo up\n"
           "link add h1 up address 02:00:00:00:00:01 type veth peer name t1 netns there\n"
           "link add h2 up address 02:00:00:00:00:02 type veth peer name t2 netns there");
        ip("there",
           "link set lo up\n"
           "link add lan up address 02:00:00:00:00:09 type bridge mcast_snooping 0\n"
           "link set t1 up master lan\nlink set t2 up master lan\n" +
               addresses("lan", 9));
        add_device("there", "mrc_t", "lan");
    }

    void TearDown() override {
        std::string commands;
        for (const std::string& device : devices_) {
            commands += "rdma link delete " + device + " || true; ";
        }
        run(commands + "ip netns delete here; ip netns delete there");
    }

    // Lines for `ip` that give a netdev the subnet's addresses with this last part.
    static std::string addresses(const std::string& netdev, int host) {
        const std::string last = std::to_string(host);
        return "address add fd00:1::" + last + "/64 dev " + netdev + " nodad\n" +
               "address add 192.0.2." + last + "/24 dev " + netdev + "\n";
    }

    static void ip(const std::string& host, const std::string& lines) {
        run("ip -n " + host + " -batch - <<END\n" + lines + "\nEND");
    }

    static std::string on(const std::string& host, const std::string& command) {
        return run("ip netns exec " + host + " " + command);
    }

    // It has the GIDs of the addresses that the netdevs have by now.
    void add_device(const std::string& host, const std::string& name, const std::string& netdevs) {
        devices_.push_back(name);
        on(host, netdevs.find(' ') == std::string::npos
                     ? "rdma link add " + name + " type mrc netdev " + netdevs
                     : "mrcctl link add " + name + " " + netdevs);
    }

    // Adds a chain to the firewall of `here`. Its rules may count in these counters.
    static void firewall(const std::string& hook, const std::string& rules) {
        on("here",
           "nft 'table inet test { counter first {}; counter second {}; counter third {}; "
           "counter stray {}; chain " +
               hook.substr(0, hook.find(' ')) + " { type filter hook " + hook + "; " + rules +
               "; }; }'");
    }

    static uint64_t counted(const std::string& counter) {
        const std::string listing = on("here", "nft list counter inet test " + counter);
        return std::stoul(listing.substr(listing.find("packets ") + 8));
    }

    static bool probe(const std::string& host, const Place& from, const std::string& to,
                      mrc::control::FormatMode mode = mrc::control::FormatMode::udp) {
        mrc::control::EndpointRequest request{
            parse_address(from.gid), parse_address(to), mode, {.port = 1}};
        if (mode == mrc::control::FormatMode::srv6) {
            std::ranges::copy(request.remote, request.ev.value.begin());
        }
        return inside(host, [&] {
            return !mrc::control::Client()
                        .send(from.device, {.timeout_us = 3'000'000, .requests = {request}})
                        .empty();
        });
    }

    // Data, replies and endpoint packets, each in both directions.
    static void expect_all_traffic(const Place& here, const Place& there) {
        expect_transfer({.a = here, .b = there, .bytes = 16 * kKiB});
        expect_transfer({.a = there, .b = here, .bytes = 16 * kKiB});
        EXPECT_TRUE(probe("here", here, there.gid));
        EXPECT_TRUE(probe("there", there, here.gid));
    }

    // The errno of the move to RTR.
    static int try_connect(const Place& from, const std::string& to) {
        const Side side(from, {}, 0);
        Address peer{.qp_number = 100};
        std::ranges::copy(parse_address(to), peer.gid.raw);
        side.endpoint.modify(to_init());
        return side.endpoint.try_modify(to_rtr(side.port, peer));
    }

    // Sends the bytes from `there`, under an IP header with this protocol.
    static void send_raw(const std::string& to, int protocol, const std::vector<uint8_t>& bytes) {
        sockaddr_in6 ipv6{.sin6_family = AF_INET6};
        sockaddr_in ipv4{.sin_family = AF_INET};
        const bool is_ipv6 = inet_pton(AF_INET6, to.c_str(), &ipv6.sin6_addr) == 1;
        inet_pton(AF_INET, to.c_str(), &ipv4.sin_addr);
        const int fd = inside("there", [&] {
            return socket(is_ipv6 ? AF_INET6 : AF_INET, SOCK_RAW | SOCK_CLOEXEC, protocol);
        });
        const void* target = is_ipv6 ? static_cast<const void*>(&ipv6) : &ipv4;
        EXPECT_EQ(sendto(fd, bytes.data(), bytes.size(), 0, static_cast<const sockaddr*>(target),
                         is_ipv6 ? sizeof(ipv6) : sizeof(ipv4)),
                  std::ssize(bytes));
        close(fd);
    }

    // One of the stack's counters in `here`.
    static uint64_t statistic(const std::string& name) {
        const std::string listing = on("here", "nstat -asz " + name);
        return std::stoul(listing.substr(listing.find(name) + name.size()));
    }

private:
    std::vector<std::string> devices_;
};

// The subnet's addresses in one family.
struct Family {
    const char* first;
    const char* second;
    const char* peer;
};
inline constexpr Family kFamilies[] = {{"fd00:1::1", "fd00:1::2", "fd00:1::9"},
                                       {"192.0.2.1", "192.0.2.2", "192.0.2.9"}};

}  // namespace selftest
