// SPDX-License-Identifier: BSD-2-Clause
//
// Packets that pass the stack as one are whole on a wire, and escape no rule of the host's.

#include <net/ethernet.h>

#include <fstream>
#include <numeric>
#include <sstream>

#include "network/subnet.h"
#include "paths/fixture.h"
#include "support/extension_counters.h"

namespace selftest {
namespace {

constexpr size_t kBurstBytes = 256 * kKiB;

struct Ends {
    const char* name;
    Place a;
    Place b;
};
constexpr Ends kOverIpv6{"ipv6", {"mrc_a", "fd00:a::2"}, {"mrc_b", "fd00:b::2"}};
constexpr Ends kOverIpv4{"ipv4", {"mrc_a", "198.18.10.2"}, {"mrc_b", "198.18.11.2"}};

// Each transfer takes new bytes from A to B, and checks them.
class Flow : public Connection {
public:
    explicit Flow(const Ends& ends = kOverIpv6, ibv_mtu mtu = IBV_MTU_1024)
        : Connection(
              {.a = ends.a,
               .b = ends.b,
               .bytes = kBurstBytes,
               .queues = {.cap = {16, 16, 1, 2}},
               .path = {.mtu = mtu, .access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ},
               .access = Buffer::kWritable | IBV_ACCESS_REMOTE_READ}),
          sender(a.port),
          receiver(b.port) {}

    void by_write() {
        renew();
        write({.length = kBurstBytes});
        EXPECT_TRUE(intact());
    }

    // The receive's two parts meet within a packet, and the last packet is short.
    void by_send() {
        constexpr size_t kLength = kBurstBytes - 5;
        constexpr size_t kFirstPart = 10'001;
        renew();
        std::array parts{b.buffer.sge(0, kFirstPart),
                         b.buffer.sge(kFirstPart, kLength - kFirstPart)};
        ibv_recv_wr receive{.sg_list = parts.data(), .num_sge = parts.size()};
        ibv_recv_wr* refused = nullptr;
        check(ibv_post_recv(b.qp(), &receive, &refused), "cannot post a receive");
        post_edited({.length = kLength}, [](auto& wr) { wr.opcode = IBV_WR_SEND; });
        complete();
        EXPECT_EQ(await_completion(b.endpoint.recv_cq.get()).byte_len, kLength);
        expect(0, 0, kLength);
        EXPECT_TRUE(intact());
    }

    void by_read() {
        renew();
        ibv_sge sge = b.buffer.sge(0, kBurstBytes);
        ibv_send_wr read{.sg_list = &sge,
                         .num_sge = 1,
                         .opcode = IBV_WR_RDMA_READ,
                         .send_flags = IBV_SEND_SIGNALED,
                         .wr = {.rdma = {a.buffer.address(), a.buffer.mr->rkey}}};
        ibv_send_wr* refused = nullptr;
        check(ibv_post_send(b.qp(), &read, &refused), "cannot post a Read");
        EXPECT_EQ(await_completion(b.endpoint.send_cq.get()).status, IBV_WC_SUCCESS);
        expect(0, 0, kBurstBytes);
        EXPECT_TRUE(intact());
    }

    // A stall of the guest looks like a loss, after which bursts pause.
    void until_in_bursts(void (Flow::*transfer)() = &Flow::by_write) {
        await(
            "a transfer to go in bursts and come in runs",
            [&] {
                const uint64_t bursts = sender["tx_bursts"];
                const uint64_t runs = receiver["rx_runs"];
                (this->*transfer)();
                return sender["tx_bursts"] > bursts && receiver["rx_runs"] > runs;
            },
            scaled(4 * kPatience));
    }

    void expect_no_bursts() {
        const uint64_t before = sender["tx_bursts"];
        for (int round = 0; round < 3; round++) {
            by_write();
        }
        EXPECT_EQ(sender["tx_bursts"], before);
    }

    // Nothing lands while the change lasts, and all does afterwards.
    void expect_stop_by(const std::string& commands, const std::string& undo) {
        until_in_bursts();
        {
            const Change change(commands, undo);
            a.counters.restart();
            b.counters.restart();
            renew();
            post({.length = kBurstBytes});
            a.counters.await_rise("timeouts");
            EXPECT_EQ(b.counters["rx_data_packets"], 0U);
        }
        EXPECT_EQ(await_next(scaled(4 * kPatience)).status, IBV_WC_SUCCESS);
        EXPECT_TRUE(intact());
    }

    ExtensionCounters sender;
    ExtensionCounters receiver;

private:
    void renew() { fill_pattern(a.buffer.bytes, ++round_); }

    uint64_t round_ = 0;
};

class Bursts : public WithProfiles {
protected:
    void SetUp() override { use("direct --ipv4"); }

    // A slow stream sends no bursts. With no congestion window, none counts as slow.
    void use(const std::string& arguments) {
        fabric::use(arguments);
        client.set_cc_profile("mrc_a", {in_state<control::Profile>(ProfileState::offline),
                                        control::CcAlgorithm::none});
        client.set_cc_profile("mrc_a", in_state<control::CcProfile>(ProfileState::online));
        client.set_device("mrc_a", {{MRC_A_DEVICE_DEFAULT_CC_PROFILE, kId}});
    }

    static void expect_single_packets(const Ends& ends) {
        constexpr size_t kUdpLength = kKiB + 44;
        Flow flow(ends);
        const Capture capture("b0", Capture::Direction::received);
        std::set<uint16_t> ports;
        await(
            "a transfer to go in bursts",
            [&] {
                const uint64_t bursts = flow.sender["tx_bursts"];
                flow.by_write();
                const std::vector<Captured> writes = capture.writes();
                EXPECT_GE(writes.size(), kBurstBytes / kKiB);
                ports.clear();
                for (const Captured& packet : writes) {
                    ports.insert(packet.source_port);
                    EXPECT_EQ(std::tuple(packet.checksum, packet.length, packet.ip_length,
                                         packet.udp_length),
                              std::tuple(0, kUdpLength, kUdpLength, kUdpLength));
                }
                return flow.sender["tx_bursts"] > bursts;
            },
            scaled(4 * kPatience));
        EXPECT_GE(ports.size(), 32U);
        EXPECT_EQ(flow.b.counters["rx_bad_icrc"], 0U);
    }

    // It changes no byte, but needs some of the second packet's to be in the first one's buffer.
    static Change pull_payload(const std::string& netdev, const std::string& direction) {
        return {"tc qdisc add dev " + netdev + " clsact; tc filter add dev " + netdev + " " +
                    direction + " u32 match u8 0 0 action pedit munge offset 1500 u32 preserve",
                "tc qdisc delete dev " + netdev + " clsact"};
    }
};

using BurstsOver = With<Bursts, Ends>;

TEST_P(BurstsOver, carry_writes_sends_and_reads) {
    for (const ibv_mtu mtu : {IBV_MTU_1024, IBV_MTU_4096}) {
        Flow flow(GetParam(), mtu);
        for (const auto transfer : {&Flow::by_write, &Flow::by_send, &Flow::by_read}) {
            flow.until_in_bursts(transfer);
        }
        EXPECT_GT(flow.sender["tx_burst_packets"], 2 * flow.sender["tx_bursts"]);
        EXPECT_GT(flow.receiver["rx_run_packets"], 2 * flow.receiver["rx_runs"]);
        EXPECT_EQ(flow.b.counters["rx_bad_icrc"], 0U);
    }
}

TEST_P(BurstsOver, are_single_packets_behind_a_netdev_that_takes_one_segment) {
    const Change change("ip link set a0 gso_max_segs 1", "ip link set a0 gso_max_segs 65535");
    expect_single_packets(GetParam());
}

TEST_P(BurstsOver, are_single_packets_behind_a_netdev_that_takes_no_list) {
    const Change change("ethtool -K a0 tx-gso-list off", "ethtool -K a0 tx-gso-list on");
    expect_single_packets(GetParam());
}

TEST_P(BurstsOver, arrive_while_a_capture_shares_them) {
    Flow flow(GetParam());
    // Unlike a ring, a socket's queue keeps a clone of each packet.
    const int tap = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, htons(ETH_P_ALL));
    const int room = 16 * kMiB;
    EXPECT_EQ(setsockopt(tap, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)), 0);
    EXPECT_NO_THROW(flow.until_in_bursts());
    close(tap);
    EXPECT_EQ(flow.b.counters["rx_bad_icrc"], 0U);
}

TEST_P(BurstsOver, meet_the_firewall) {
    Flow(GetParam())
        .expect_stop_by(
            "nft 'table inet selftest { chain block { type filter hook input priority 0; "
            "iifname b0 udp dport 4971 drop; }; }'",
            "nft delete table inet selftest");
}

TEST_P(BurstsOver, are_rewritten_whole_by_the_firewall) {
    const Change apart("ip link set a0 gso_max_segs 1", "ip link set a0 gso_max_segs 65535");
    const Change rules(
        "nft 'table inet selftest { chain rewrite { type filter hook postrouting priority 0; "
        "udp dport 4971 ip dscp set 26 ip ttl set 9; "
        "udp dport 4971 ip6 dscp set 26 ip6 hoplimit set 9; }; }'",
        "nft delete table inet selftest");
    Flow flow(GetParam());
    const Capture capture("b0", Capture::Direction::received);
    await(
        "a transfer to go in bursts",
        [&] {
            flow.by_write();
            for (const Captured& packet : capture.writes()) {
                EXPECT_EQ(std::pair(+packet.dscp, +packet.hop_limit), std::pair(26, 9));
            }
            return flow.sender["tx_bursts"] > 0;
        },
        scaled(4 * kPatience));
    EXPECT_EQ(flow.b.counters["rx_bad_icrc"], 0U);
}

INSTANTIATE_TEST_SUITE_P(, BurstsOver, testing::Values(kOverIpv6, kOverIpv4), ByName());

TEST_F(Bursts, are_not_sent_through_a_tc_program) {
    Flow flow;
    flow.until_in_bursts();
    const Change program = pull_payload("a0", "egress");
    flow.expect_no_bursts();
    EXPECT_EQ(flow.b.counters["rx_bad_icrc"], 0U);
}

TEST_F(Bursts, that_a_program_beyond_the_veth_spoils_are_sent_again) {
    const Change program = pull_payload("b0", "ingress");
    Flow flow;
    await(
        "a burst to be spoilt",
        [&] {
            flow.by_write();
            return flow.b.counters["rx_bad_checksum"] + flow.b.counters["rx_bad_icrc"] > 0;
        },
        scaled(4 * kPatience));
    EXPECT_GE(flow.a.counters["tx_resends"], 1U);
}

TEST_F(Bursts, are_not_sent_while_the_modules_parameter_is_off) {
    Flow flow;
    {
        const Change off = without_bursts();
        flow.expect_no_bursts();
    }
    flow.until_in_bursts();
}

TEST_F(Bursts, arrivals_follow_a_new_rule) {
    Flow().expect_stop_by("ip -6 rule add priority 1 iif b0 blackhole",
                          "ip -6 rule delete priority 1 iif b0 blackhole");
}

TEST_F(Bursts, arrivals_follow_a_new_route_in_a_table_before_the_local_one) {
    const Change rule("ip -6 rule add priority 1 iif b0 table 200",
                      "ip -6 rule delete priority 1 iif b0 table 200");
    Flow().expect_stop_by("ip -6 route add blackhole fd00:b::2 table 200",
                          "ip -6 route flush table 200");
}

class BurstsAndTunnels : public OnSubnet {
protected:
    Ends join_by_tunnel() {
        const auto tunnel = [](int own, int other) {
            const std::string near = std::to_string(own);
            const std::string far = std::to_string(other);
            return "link add wrap up type ip6tnl mode ip6ip6 encaplimit none local fd00:1::" +
                   near + " remote fd00:1::" + far + "\nroute add fd00:7::" + far + " dev wrap\n" +
                   "link add own up type dummy\naddress add fd00:7::" + near + " dev own nodad";
        };
        ip("here", addresses("h1", 1) + tunnel(1, 9));
        ip("there", tunnel(9, 1));
        add_device("here", "mrc_near", "own");
        add_device("there", "mrc_far", "own");
        on("here", "mrcctl cc-profile add mrc_near 1 algorithm none");
        on("here", "mrcctl device set mrc_near default-cc-profile 1");
        return {"wrapped", {"mrc_near", "fd00:7::1"}, {"mrc_far", "fd00:7::9"}};
    }
};

TEST_F(BurstsAndTunnels, none_is_sent_into_one) {
    Flow flow(join_by_tunnel());
    flow.expect_no_bursts();
    EXPECT_EQ(flow.b.counters["rx_bad_icrc"], 0U);
}

TEST_F(BurstsAndTunnels, one_that_a_mark_leads_into_one_is_cut_up_first) {
    const Ends ends = join_by_tunnel();
    ip("here", "route replace fd00:7::9 dev own\nroute add fd00:7::9 dev wrap table 7");
    on("here", "ip -6 rule add fwmark 7 table 7");
    on("here",
       "nft 'table ip6 selftest { chain steer { type route hook output priority 0; "
       "ip6 daddr fd00:7::9 meta mark set 7; }; }'");

    Flow flow(ends);
    await(
        "a transfer to go in bursts",
        [&] {
            flow.by_write();
            return flow.sender["tx_bursts"] > 0;
        },
        scaled(4 * kPatience));
    EXPECT_EQ(flow.b.counters["rx_bad_checksum"] + flow.b.counters["rx_bad_icrc"], 0U);
}

struct Router {
    const char* name;
    bool shaped;
};

// The switches are Linux routers, which give a whole burst the path of its first packet.
class BurstsAtARouter : public With<Bursts, Router> {
protected:
    using Load = std::array<double, 4>;

    void SetUp() override {
        use("spray4");
        fabric::alter("ip link set a0 gso_max_segs 65535");
        // On slow paths it is for the default controller's window to keep bursts short.
        if (GetParam().shaped) {
            client.set_device("mrc_a", {{MRC_A_DEVICE_DEFAULT_CC_PROFILE, 0}});
            return;
        }
        fabric::alter(
            "for leaf in leafa leafb; do "
            "printf 'qdisc delete dev p%s root\\n' 1 2 3 4 | tc -n $leaf -batch -; done");
    }

    static Load bytes_sent() {
        return inside("leafa", [] {
            std::ifstream table("/proc/thread-self/net/dev");
            Load load{};
            for (std::string row, netdev; std::getline(table, row);) {
                std::istringstream columns(row);
                columns >> netdev;
                // Eight columns of what was received come first.
                for (int column = 0; column < 9 && netdev[0] == 'p'; column++) {
                    columns >> load.at(netdev[1] - '1');
                }
            }
            return load;
        });
    }

    // Returns the share of the packets that had to be sent again.
    static double sample(Flow& flow) {
        flow.a.counters.restart();
        // One short write at a time stands in for a window, without which few EVs are reused.
        for (size_t round = 0; round < 32; round++) {
            flow.write({.offset = round % 8 * 32 * kKiB, .length = 32 * kKiB});
        }
        EXPECT_TRUE(flow.intact());
        return static_cast<double>(flow.a.counters["tx_resends"]) /
               static_cast<double>(flow.a.counters["tx_data_packets"]);
    }
};

TEST_P(BurstsAtARouter, load_four_paths_evenly_and_leave_a_dead_one) {
    Flow flow;
    const uint64_t least_bursts = GetParam().shaped ? 0 : 32;
    // A path is drawn for each burst, so the shares need many to settle.
    await(
        "each path to have carried a quarter",
        [&] {
            sample(flow);
            const Load load = bytes_sent();
            const double total = std::accumulate(load.begin(), load.end(), 0.0);
            return std::ranges::min(load) > 0.18 * total && std::ranges::max(load) < 0.32 * total &&
                   flow.sender["tx_bursts"] >= least_bursts;
        },
        scaled(8 * kPatience));

    fabric::shape("cut 2 --direction forward");
    await(
        "a loss", [&] { return sample(flow) > 0; }, scaled(4 * kPatience));
    await(
        "under a tenth of the packets to be lost", [&] { return sample(flow) < 0.1; },
        scaled(4 * kPatience));
    flow.by_write();
    EXPECT_EQ(flow.b.counters["rx_bad_icrc"], 0U);
}

INSTANTIATE_TEST_SUITE_P(, BurstsAtARouter,
                         testing::Values(Router{"shaped", true}, Router{"unshaped", false}),
                         ByName());

}  // namespace
}  // namespace selftest
