// SPDX-License-Identifier: BSD-2-Clause
//
// One device with a port on each of four planes.

#include "paths/fixture.h"

namespace selftest {
namespace {

using Direction = Capture::Direction;
using Planes = std::set<int>;

constexpr uint8_t kEndpointRequest = 0xd8;
constexpr uint8_t kSack = 0xdc;
const Planes kAll{1, 2, 3, 4};

class OnPlanes : public WithProfiles {
protected:
    void SetUp() override { fabric::use("planes4"); }

    // The writes that A sends on each of these planes while the traffic makes progress.
    static std::map<int, size_t> load(const Traffic& traffic, const Planes& planes = kAll) {
        std::map<int, Capture> captures;
        for (const int plane : planes) {
            captures.try_emplace(plane, "a" + std::to_string(plane - 1));
        }
        traffic.await_progress();
        std::map<int, size_t> writes;
        for (const auto& [plane, capture] : captures) {
            if (const size_t count = capture.writes().size()) {
                writes[plane] = count;
            }
        }
        return writes;
    }

    static void await_use_of(const Planes& wanted, const Traffic& traffic,
                             const Planes& present = kAll) {
        await("exactly the live planes to carry data", [&] {
            Planes used;
            for (const auto& [plane, writes] : load(traffic, present)) {
                used.insert(plane);
            }
            return used == wanted;
        });
    }
};

TEST_F(OnPlanes, one_qp_loads_all_evenly) {
    install_auto("mrc_a", PathPolicy::oblivious);
    Connection connection;
    std::deque<Capture> captures;
    for (const char* netdev : {"a0", "a1", "a2", "a3"}) {
        captures.emplace_back(netdev);
    }
    connection.stream(32, 64 * kKiB);
    EXPECT_TRUE(connection.intact());
    for (const Capture& capture : captures) {
        EXPECT_NEAR(capture.writes().size(), 128, 16);
    }
    for (const control::Port& port : client.ports("mrc_b")) {
        EXPECT_GE(port.rx_packets, 112U);
        EXPECT_GT(port.tx_packets, 0U);
    }
}

TEST_F(OnPlanes, an_explicit_ev_keeps_to_its_port) {
    install("mrc_a", {}, {structured(0x1'c001, 2), structured(0x1'c002, 4)});
    Connection connection;
    const Capture second("a1");
    Traffic traffic(connection);
    await_use_of({2, 4}, traffic);
    for (const Captured& packet : second.packets()) {
        EXPECT_EQ(packet.entropy(), 0x1'c001U);
    }
    expect_unharmed(connection, traffic);
}

struct Cut {
    const char* name;
    int plane;
    const char* how;
    const char* counter;  // of A, which shows how it found out; or null
};

using Cuts = With<OnPlanes, Cut>;

TEST_P(Cuts, a_plane_is_left_and_used_again) {
    const Cut& cut = GetParam();
    Planes others = kAll;
    others.erase(cut.plane);
    Connection connection;
    Traffic traffic(connection);

    fabric::shape("cut " + std::to_string(cut.plane) + cut.how);
    if (cut.counter) {
        connection.a.counters.await_rise(cut.counter);
    } else {
        EXPECT_FALSE(client.port("mrc_a", cut.plane).active);
    }
    await_use_of(others, traffic);
    fabric::shape("repair all");
    await_use_of(kAll, traffic);
    expect_unharmed(connection, traffic);
}

INSTANTIATE_TEST_SUITE_P(, Cuts,
                         testing::Values(Cut{"at_the_sender", 1, " --carrier a", nullptr},
                                         Cut{"at_the_receiver", 3, " --carrier b",
                                             "rx_port_updates"},
                                         Cut{"silently", 2, "", "evs_assumed_bad"}),
                         ByName());

TEST_F(OnPlanes, a_disabled_port_is_announced_to_an_idle_peer) {
    Connection connection;
    const Capture updates("a0", Direction::received);
    client.set_port("mrc_b", 2, false);
    await("the update", [&] { return sender().peer_ports == 0b11010; });
    await("its copy on plane 1", [&] {
        return std::ranges::any_of(updates.packets(), [](const Captured& packet) {
            return packet.opcode == kEndpointRequest &&
                   packet.body == std::vector<uint8_t>{0, 0, 0, 0, 0, 0, 0, 0b11010};
        });
    });
    ibv_port_attr attributes{};
    ASSERT_EQ(ibv_query_port(connection.b.port.context.get(), 2, &attributes), 0);
    EXPECT_EQ(attributes.state, IBV_PORT_DOWN);

    Traffic traffic(connection);
    await_use_of({1, 3, 4}, traffic);
    client.set_port("mrc_b", 2, true);
    await_use_of(kAll, traffic);
    expect_unharmed(connection, traffic);
}

TEST_F(OnPlanes, a_disabled_port_sends_nothing_once_the_request_returns) {
    Connection connection;
    Traffic traffic(connection);
    client.set_port("mrc_a", 4, false);
    const Capture capture("a3");
    traffic.await_progress();
    EXPECT_TRUE(capture.packets().empty());
    client.set_port("mrc_a", 4, true);
    expect_unharmed(connection, traffic);
}

TEST_F(OnPlanes, a_disabled_port_drains_and_then_drops) {
    // With no EV elsewhere, A must use port 2 whatever it is told.
    install("mrc_a", {}, {structured(1, 2)});
    Connection connection;
    const Capture replies("", Direction::received);
    client.set_port("mrc_b", 2, false);
    connection.write({.length = kKiB});
    EXPECT_TRUE(std::ranges::any_of(replies.packets(), [](const Captured& packet) {
        return packet.opcode == kSack && packet.body[1] >> 5 == 2;
    })) << "no SACK said that the path is bad";

    await("the port to drop", [&] {
        connection.post({.length = kKiB});
        std::this_thread::sleep_for(200ms);
        return connection.b.counters["rx_port_disabled"] > 0;
    });
    client.set_port("mrc_b", 2, true);
    connection.complete();
    EXPECT_TRUE(connection.intact());
}

class PortReports : public OnPlanes {
protected:
    static void await_silence(const Counters& counters) {
        await("B to end its own reports", [&] {
            const uint64_t before = counters["rx_port_updates"];
            std::this_thread::sleep_for(600ms);
            return before > 0 && counters["rx_port_updates"] == before;
        });
    }

    // Tells A, once and in B's name, that only ports 1 and 3 are up.
    void report_once(const Connection& connection) {
        await_silence(connection.a.counters);
        const control::EndpointBatch report{
            .kind = control::EndpointKind::port_status,
            .timeout_us = 2'000'000,
            .requests = {{address_of("fd00:b::2"), address_of("fd00:a::2"),
                          control::FormatMode::structured, structured(1, 3), 0b01010}}};
        EXPECT_EQ(client.send("mrc_b", report).at(0).port, 3);
        EXPECT_EQ(sender().peer_ports, 0b01010U);
    }
};

TEST_F(PortReports, one_holds_until_the_port_answers_a_probe) {
    Connection connection;
    fabric::shape("cut 2");
    report_once(connection);
    connection.a.counters.restart();
    std::this_thread::sleep_for(2s);
    EXPECT_EQ(sender().peer_ports, 0b01010U);

    await(
        "port 4 to answer", [&] { return sender().peer_ports != 0b01010; },
        10s + scaled(kPatience));
    EXPECT_EQ(sender().peer_ports, 0b11010U);
    EXPECT_EQ(connection.a.counters["rx_port_updates"], 0U);
}

TEST_F(PortReports, a_later_qp_inherits_one_and_a_restarted_peer_ends_it) {
    Connection connection;
    report_once(connection);
    install_auto("mrc_a", PathPolicy::oblivious);
    const Side later({"mrc_a"}, {}, 0);
    later.endpoint.connect(connection.b.endpoint.address());
    for (const control::Qp& qp : client.qps("mrc_a")) {
        EXPECT_EQ(qp.peer_ports, 0b01010U);
    }

    // With its last QP, B forgets all that it has told A.
    connection.a.counters.restart();
    connection.b.endpoint.modify(to_state(IBV_QPS_RESET));
    connection.b.endpoint.connect(later.endpoint.address());
    connection.a.counters.await_rise("rx_port_updates");
    await("all ports to be up", [&] { return sender().peer_ports == 0b11110; });
}

TEST_F(PortReports, that_all_are_up_again_is_repeated_until_it_is_answered) {
    Connection connection;
    client.set_port("mrc_b", 2, false);
    await("the update", [&] { return sender().peer_ports == 0b11010; });
    fabric::shape("cut all --direction reverse");
    client.set_port("mrc_b", 2, true);
    // Three rounds on four ports are sent whatever the answer.
    connection.b.counters.restart();
    connection.b.counters.await_rise("tx_endpoint_requests", 13);
    EXPECT_EQ(sender().peer_ports, 0b11010U);

    connection.a.counters.restart();
    fabric::shape("repair all");
    connection.a.counters.await_rise("rx_port_updates");
    await("all ports to be up", [&] { return sender().peer_ports == 0b11110; });
}

TEST_F(OnPlanes, a_port_without_a_route_leaks_nothing_on_to_another) {
    install("mrc_a", {}, {structured(1, 1), structured(2, 2)});
    fabric::alter("ip -6 route flush table all to fd00:b::/32 dev a1");
    Connection connection;
    const Capture capture("a0");
    connection.stream(4, 64 * kKiB);
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.a.counters["tx_no_route"], 3U);
    for (const Captured& packet : capture.packets()) {
        EXPECT_EQ(packet.entropy(), 1U);
    }
}

TEST_F(OnPlanes, the_device_outlives_all_but_its_last_netdev) {
    Connection connection;
    Traffic traffic(connection);
    fabric::alter("ip link delete a0");
    await_use_of({2, 3, 4}, traffic, {2, 3, 4});
    EXPECT_EQ(client.port("mrc_a", 1).ifindex, std::nullopt);
    fabric::alter("ip link delete a1; ip link delete a2; ip link delete a3");
    fabric::await_removal("mrc_a");
    EXPECT_NE(traffic.await_failure(), Traffic::Result{});
}

TEST_F(OnPlanes, two_qps_of_one_device_talk_to_each_other) {
    expect_transfer({.b = {"mrc_a"}});
}

}  // namespace
}  // namespace selftest
