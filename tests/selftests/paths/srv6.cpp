// SPDX-License-Identifier: BSD-2-Clause
//
// SRv6 EVs through switches that are Linux's seg6local, and the health of paths known by name.

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mrc-abi.h>

#include <future>

#include "core/command.h"
#include "paths/fixture.h"

namespace selftest {
namespace {

using Direction = Capture::Direction;

Ev usids(const std::string& destination, const std::string& segment = "::") {
    Ev ev{.port = 1};
    inet_pton(AF_INET6, destination.c_str(), ev.value.data());
    inet_pton(AF_INET6, segment.c_str(), ev.value.data() + 16);
    return ev;
}

std::string over(int spine, const std::string& last = "b01") {
    return "fc00:0:a00:10" + std::to_string(spine) + ":b00:" + last + "::";
}

class Srv6 : public WithProfiles {
protected:
    void SetUp() override { fabric::use("srv6"); }

    void steer(const std::vector<Ev>& evs, bool with_srh = false, control::EvProfile profile = {}) {
        add_format("mrc_a", control::FormatMode::srv6, std::vector<uint8_t>(with_srh ? 8 : 4, 32));
        profile.format = kId;
        install("mrc_a", profile, evs);
    }

    void steer_over_all_spines(const control::EvProfile& profile = {}) {
        steer({usids(over(1)), usids(over(2)), usids(over(3)), usids(over(4))}, false, profile);
    }

    void await_verified(size_t count) {
        await("EVs to be verified", [&] {
            const std::vector<control::Path> known = paths();
            return known.size() -
                       std::ranges::count(known, EvStatus::unverified, &control::Path::status) ==
                   count;
        });
    }

    // Returns the spines that saw any of the writes.
    std::set<int> transfer() {
        std::deque<Capture> spines;
        for (int spine = 1; spine <= 4; spine++) {
            spines.emplace_back("", Direction::received, "spine" + std::to_string(spine));
        }
        const Capture departure("a0");
        const Capture arrival("b0", Direction::received);
        Connection connection;
        await_verified(paths().size());
        connection.write({.length = 256 * kKiB});
        EXPECT_TRUE(connection.intact());
        sent = departure.writes();
        received = arrival.writes();
        decapsulated = connection.b.counters["rx_decapsulated"];
        EXPECT_GE(received.size(), 64U);

        std::set<int> used;
        for (int spine = 1; spine <= 4; spine++) {
            if (!spines[spine - 1].writes().empty()) {
                used.insert(spine);
            }
        }
        return used;
    }

    std::vector<Captured> sent;
    std::vector<Captured> received;
    uint64_t decapsulated = 0;
};

TEST_F(Srv6, usids_choose_the_spines_and_arrive_encapsulated) {
    steer({usids(over(2)), usids(over(4))});
    EXPECT_EQ(transfer(), (std::set{2, 4}));
    std::set<std::pair<std::string, uint32_t>> headers;
    for (const Captured& packet : sent) {
        EXPECT_EQ(packet.segment, "");
        headers.emplace(packet.outer, packet.entropy());
    }
    EXPECT_EQ(headers, (decltype(headers){{over(2), 0x1'c000}, {over(4), 0x1'c001}}));
    EXPECT_EQ(received.at(0).outer, "fc00:0:b01::");
    EXPECT_GE(decapsulated, 64U);
}

TEST_F(Srv6, a_leaf_may_decapsulate) {
    steer({usids(over(1, "bd6")), usids(over(3, "bd6"))});
    EXPECT_EQ(transfer(), (std::set{1, 3}));
    EXPECT_EQ(received.at(0).outer, "");
    EXPECT_EQ(decapsulated, 0U);
}

TEST_F(Srv6, an_srh_records_the_path) {
    steer({usids(over(3), over(3))}, true);
    EXPECT_EQ(transfer(), std::set{3});
    EXPECT_EQ(received.at(0).segment, over(3));
    EXPECT_EQ(sent.at(0).segments_left, 0);
    EXPECT_GE(decapsulated, 64U);
}

TEST_F(Srv6, an_srh_extends_the_path) {
    steer({usids("fc00:0:a00:101:b00:102:a00:104", "fc00:0:b00:b01::")}, true);
    EXPECT_EQ(transfer(), (std::set{1, 2, 4}));
    EXPECT_EQ(sent.at(0).segments_left, 1);
    EXPECT_EQ(received.at(0).segments_left, 0);
}

TEST_F(Srv6, generated_usids_range_over_the_spines) {
    add_format("mrc_a", control::FormatMode::srv6, {32, 16, 16, 32});
    install("mrc_a", {.source = control::EvSource::generated,
                      .format = kId,
                      .count = 3,
                      .fields = {{{.width = 32, .init = 0xfc00'0000},
                                  {.width = 16, .init = 0xa00},
                                  {.width = 16, .init = 0x100, .mask = 0x7, .low = 2, .high = 4},
                                  {.width = 32, .init = 0x0b00'0b01}}}});
    EXPECT_EQ(transfer(), (std::set{2, 3, 4}));
}

TEST_F(Srv6, the_firewall_sees_the_inner_packet) {
    steer({usids(over(1))});
    Connection connection;
    run("nft 'add table ip6 inner { chain input { type filter hook input priority 0; "
        "ip6 saddr fd00:a::2 udp dport 4971 drop; }; }'");
    connection.post({.length = kKiB});
    connection.b.counters.await_rise("rx_decapsulated", 2);
    EXPECT_EQ(connection.b.counters["rx_data_packets"], 0U);
    run("nft delete table ip6 inner");
    connection.complete();
    EXPECT_TRUE(connection.intact());
}

TEST_F(Srv6, ev_probes_tell_the_dead_spine) {
    // The answers are plain UDP, and may be hashed on to any spine.
    fabric::shape("cut 3 --direction forward");
    control::EndpointBatch batch{.timeout_us = 1'000'000};
    for (int spine = 1; spine <= 4; spine++) {
        batch.requests.push_back({address_of("fd00:a::2"), address_of("fd00:b::2"),
                                  control::FormatMode::srv6, usids(over(spine))});
    }
    std::set<uint32_t> answered;
    for (const control::EndpointAnswer& answer : client.send("mrc_a", batch)) {
        answered.insert(answer.index + 1);
        EXPECT_GE(answer.rtt_ns, 2'000'000U);
    }
    EXPECT_EQ(answered, (std::set<uint32_t>{1, 2, 4}));
}

// Awaits the event that gives a slot this status.
void await_event(control::Listener& listener, uint32_t slot, EvStatus status) {
    await("an EV event", [&] {
        return std::ranges::any_of(listener.read(), [&](const control::Event& event) {
            const auto* ev = std::get_if<control::EvEvent>(&event.what);
            return ev && event.device == "mrc_a" && ev->slot == slot && ev->status == status &&
                   ev->ev == usids(over(static_cast<int>(slot) + 1));
        });
    });
}

TEST_F(Srv6, a_dead_ev_is_reported_left_probed_and_taken_up_again) {
    steer_over_all_spines({.event_mask = MRC_EV_EVENT_MASK_GOOD | MRC_EV_EVENT_MASK_ASSUMED_BAD});
    control::Listener listener({control::Group::ev});
    Connection connection;
    await_verified(4);
    Traffic traffic(connection);

    fabric::shape("cut 2 --direction forward");
    await_event(listener, 1, EvStatus::assumed_bad);
    EXPECT_EQ(client.find_ev("mrc_a", kId, usids(over(2))).status, EvStatus::assumed_bad);
    EXPECT_GE(paths().at(1).losses, 3U);
    traffic.await_progress();
    const Capture capture("a0");
    std::set<uint8_t> opcodes;
    await("a probe of the dead EV", [&] {
        traffic.await_progress();
        for (const Captured& packet : capture.packets()) {
            if (packet.outer == over(2)) {
                opcodes.insert(packet.opcode);
            }
        }
        return !opcodes.empty();
    });
    EXPECT_EQ(opcodes, std::set<uint8_t>{0xde});

    fabric::shape("repair 2");
    await_event(listener, 1, EvStatus::good);
    const Capture spine("", Direction::received, "spine2");
    await("the spine to carry data", [&] { return !spine.writes().empty(); });
    expect_unharmed(connection, traffic);
    EXPECT_GE(connection.a.counters["evs_recovered"], 1U);
}

TEST_F(Srv6, min_active_keeps_evs_from_being_assumed_bad) {
    steer_over_all_spines({.min_active = 3, .policy = PathPolicy::skip});
    Connection connection;
    await_verified(4);
    fabric::shape("cut 1 --direction forward");
    fabric::shape("cut 2 --direction forward");
    connection.stream(8, 64 * kKiB);
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.a.counters["evs_assumed_bad"], 1U);
    const std::vector<control::Path> known = paths();
    EXPECT_GE(std::min(known.at(0).losses, known.at(1).losses), 3U);
}

using Outers = std::set<std::string>;

constexpr uint8_t kEvProbe = 0xd8;

// The EVs of a default profile carry data only once the peer has answered on them.
class Srv6ByDefault : public Srv6 {
protected:
    // To a host that is not B.
    static std::string astray(int spine) { return over(spine, "b02"); }

    static Outers outers_of(const std::vector<Captured>& packets) {
        Outers found;
        for (const Captured& packet : packets) {
            found.insert(packet.outer);
        }
        return found;
    }

    static int try_rtr(const Side& side, const Side& peer) {
        side.endpoint.modify(to_init());
        return side.endpoint.try_modify(to_rtr(side.port, peer.endpoint.address()));
    }

    // As libmrc does.
    static void name_profile(const Side& side) {
        const ib_uverbs_ex_modify_qp request{.base = {.qp_handle = side.qp()->handle}};
        const mrc_uapi_qp_attr attr{.mask = MRC_UAPI_QP_EV_PROFILE, .ev_profile = kId};
        ib_uverbs_ex_modify_qp_resp reply{};
        auto command = mrc::Command::legacy(
            IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_MODIFY_QP, request, reply);
        command.input(UVERBS_ATTR_UHW_IN, attr);
        command.run(side.qp()->context->cmd_fd, "cannot name the profile");
    }

    // Of the writes that A sends until it has used them all.
    static void expect_use_of(const Outers& wanted, const Capture& capture,
                              const Traffic& traffic) {
        Outers used;
        await("each EV to be used", [&] {
            traffic.await_progress();
            used.merge(outers_of(capture.writes()));
            return used.size() >= wanted.size();
        });
        EXPECT_EQ(used, wanted);
    }
};

TEST_F(Srv6ByDefault, paths_to_another_host_fail_the_connection_with_the_cause) {
    steer({usids(astray(1)), usids(astray(2))});
    Connection connection({.connected = false});
    EXPECT_EQ(try_rtr(connection.a, connection.b), EHOSTUNREACH);
    EXPECT_EQ(connection.a.state(), IBV_QPS_INIT);
    EXPECT_GE(connection.a.counters["tx_endpoint_requests"], 64U);
    run("dmesg | grep -q 'to fd00:b::2: it answers on no SRv6 EV of the default EV profile'");

    change({.ev = usids(astray(2)), .replacement = usids(over(2))});
    connection.connect();
    connection.write({.length = 64 * kKiB});
    EXPECT_TRUE(connection.intact());
}

TEST_F(Srv6ByDefault, deleting_the_device_ends_the_wait_for_an_answer) {
    steer({usids(astray(1))});
    Connection connection({.connected = false});
    fabric::alter("true");
    auto rtr = std::async(std::launch::async, [&] { return try_rtr(connection.a, connection.b); });
    connection.a.counters.await_rise("tx_endpoint_requests");
    control::Client().delete_link("mrc_a");
    EXPECT_EQ(rtr.get(), ENODEV);
}

TEST_F(Srv6ByDefault, neither_data_nor_resends_take_the_evs_of_another_host) {
    steer({usids(astray(1)), usids(over(2)), usids(astray(3)), usids(over(4))});
    const Capture capture("a0");
    Connection connection;
    await_verified(2);
    fabric::shape("impair all --loss 10");
    connection.stream(16, 64 * kKiB);
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.a.counters["tx_resends"], 1U);
    EXPECT_EQ(outers_of(capture.writes()), (Outers{over(2), over(4)}));
    EXPECT_EQ(paths().at(0).status, EvStatus::unverified);
}

TEST_F(Srv6ByDefault, an_ev_that_is_replaced_under_traffic_is_verified_anew) {
    steer({usids(over(1)), usids(over(2))}, false, {.policy = PathPolicy::skip});
    Connection connection;
    Traffic traffic(connection);
    change({.ev = usids(over(2)), .replacement = usids(astray(2))});
    const Capture capture("a0");
    expect_use_of({over(1)}, capture, traffic);

    // This leaves no verified EV for a moment.
    change({.ev = usids(over(1)), .replacement = usids(over(3))});
    EXPECT_FALSE(outers_of(capture.writes()).contains(astray(2)));
    expect_use_of({over(3)}, capture, traffic);
    expect_unharmed(connection, traffic);
}

TEST_F(Srv6ByDefault, an_ev_that_was_dead_at_first_comes_into_use) {
    steer({usids(over(1)), usids(over(2))});
    fabric::shape("cut 2 --direction forward");
    Connection connection;
    const Capture capture("a0");
    Traffic traffic(connection);
    expect_use_of({over(1)}, capture, traffic);
    fabric::shape("repair 2");
    expect_use_of({over(1), over(2)}, capture, traffic);
    expect_unharmed(connection, traffic);
}

TEST_F(Srv6ByDefault, the_largest_profile_connects_before_it_is_all_probed) {
    add_format("mrc_a", control::FormatMode::srv6, {32, 32, 32, 32});
    install("mrc_a",
            {.source = control::EvSource::generated,
             .format = kId,
             .count = MRC_MAX_PROFILE_EVS,
             .fields = {{{.width = 32, .init = 0xfc00'0000},
                         {.width = 32, .init = 0x0a00'0100, .mask = 7, .low = 1, .high = 4},
                         {.width = 32, .init = 0x0b00'0b01}}}});
    Connection connection;
    connection.write({.length = 256 * kKiB});
    EXPECT_TRUE(connection.intact());
    EXPECT_LT(connection.a.counters["tx_endpoint_requests"], MRC_MAX_PROFILE_EVS / 4U);
}

TEST_F(Srv6ByDefault, a_few_evs_among_those_of_many_hosts_are_all_found) {
    std::vector<Ev> evs(1024, usids(astray(1)));
    evs[5] = usids(over(2));
    evs[600] = usids(over(3));
    evs[1023] = usids(over(4));
    steer(evs);
    Connection connection;
    await_verified(3);
    const Capture capture("a0");
    connection.write({.length = 256 * kKiB});
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(outers_of(capture.writes()), (Outers{over(2), over(3), over(4)}));
}

TEST_F(Srv6ByDefault, a_qp_that_names_the_profile_is_trusted_and_lends_no_trust) {
    steer({usids(over(1)), usids(astray(2))}, false, {.policy = PathPolicy::skip});
    Connection named({.connected = false});
    named.a.endpoint.modify(to_init());
    name_profile(named.a);
    named.connect();
    EXPECT_EQ(named.a.counters["tx_endpoint_requests"], 0U);

    Connection by_default;
    const Capture capture("a0");
    by_default.write({.length = 64 * kKiB});
    EXPECT_TRUE(by_default.intact());
    EXPECT_EQ(outers_of(capture.writes()), Outers{over(1)});
    named.write({.length = 64 * kKiB});
    EXPECT_EQ(outers_of(capture.writes()), (Outers{over(1), astray(2)}));
}

TEST_F(Srv6ByDefault, lost_probes_do_not_fail_a_connection) {
    steer({usids(over(1))});
    fabric::shape("impair all --loss 40");
    Connection connection({.connected = false});
    for (int round = 0; round < 16; round++) {
        EXPECT_EQ(try_rtr(connection.a, connection.b), 0);
        connection.reset();
    }
    EXPECT_GT(connection.a.counters["tx_endpoint_requests"],
              connection.a.counters["rx_endpoint_responses"]);
}

TEST_F(Srv6ByDefault, a_qp_that_only_responds_replies_on_verified_evs) {
    const std::string back = "fc00:0:b00:103:a00:a01::";
    add_format("mrc_b", control::FormatMode::srv6, {32, 32, 32, 32});
    install("mrc_b", {.format = kId}, {usids("fc00:0:b00:101:a00:a02::"), usids(back)});
    Connection connection({.connected = false});
    ASSERT_EQ(try_rtr(connection.b, connection.a), 0);
    connection.a.endpoint.connect(connection.b.endpoint.address());
    const Capture capture("b0");
    connection.write({.length = 256 * kKiB});
    EXPECT_TRUE(connection.intact());
    std::vector<Captured> replies = capture.packets();
    std::erase_if(replies, [](const Captured& packet) { return packet.opcode == kEvProbe; });
    EXPECT_EQ(outers_of(replies), Outers{back});
}

TEST_F(Srv6ByDefault, two_ends_need_no_plain_route_whether_they_connect_at_once_or_in_turn) {
    steer({usids(over(1))});
    add_format("mrc_b", control::FormatMode::srv6, {32, 32, 32, 32});
    install("mrc_b", {.format = kId}, {usids("fc00:0:b00:103:a00:a01::")});
    fabric::alter(
        "ip -n leafa route replace blackhole fd00:b::/32; "
        "ip -n leafb route replace blackhole fd00:a::/32");
    Connection connection({.connected = false});
    std::future<void> other = std::async(std::launch::async, [&] {
        connection.b.endpoint.connect(connection.a.endpoint.address());
    });
    connection.a.endpoint.connect(connection.b.endpoint.address());
    other.get();
    connection.write({.length = 32 * kKiB});

    connection.reset();
    connection.connect({.first_psn = 1 << 20});
    connection.write({.length = 64 * kKiB});
    EXPECT_TRUE(connection.intact());
}

}  // namespace
}  // namespace selftest
