// SPDX-License-Identifier: BSD-2-Clause
//
// What EV and CC profiles do to the packets of an unmodified verbs program.

#include "paths/fixture.h"

namespace selftest {
namespace {

std::vector<Ev> evs_of(const Entropies& entropies) {
    std::vector<Ev> evs;
    for (const uint32_t entropy : entropies) {
        evs.push_back(structured(entropy));
    }
    return evs;
}

uint32_t entropy_of(const control::EvValue& value) {
    return value[0] << 24 | value[1] << 16 | value[2] << 8 | value[3];
}

const Entropies kFour{0x0001'c001, 0x0002'c002, 0xffff'0400, 0x0000'0000};

class Profiles : public WithProfiles {
protected:
    void SetUp() override { fabric::use("spray4"); }

    // Of all that A sends for this many packets' worth of writes.
    static Entropies transfer(size_t packets = 256) {
        Connection connection({.bytes = packets * kKiB, .path = {.mtu = IBV_MTU_1024}});
        const Capture capture("a0");
        connection.write({.length = packets * kKiB});
        EXPECT_TRUE(connection.intact());
        return entropies_of(capture.packets());
    }

    // A sends on all of these from now on, and on no other. Its netdev has no queue that could hold
    // earlier packets, but a recycling QP takes a while to try a new EV.
    static void expect_use_of(const Entropies& wanted, const Traffic& traffic) {
        const Capture capture("a0");
        Entropies used;
        await("each EV to be used", [&] {
            traffic.await_progress();
            used.merge(entropies_of(capture.packets()));
            return used.size() >= wanted.size();
        });
        EXPECT_EQ(used, wanted);
    }
};

TEST_F(Profiles, an_explicit_one_uses_exactly_its_evs_for_data_and_replies) {
    const Change singly = without_bursts();
    const Entropies replying{0x0b0b'c0b1, 0x0b0b'c0b2};
    install("mrc_a", {.policy = PathPolicy::skip}, evs_of(kFour));
    install("mrc_b", {}, evs_of(replying));
    Connection connection;
    const Capture requests("a0");
    const Capture replies("b0");
    connection.stream(32, 64 * kKiB);
    EXPECT_TRUE(connection.intact());

    const std::vector<Captured> sent = requests.packets();
    EXPECT_EQ(entropies_of(sent), kFour);
    EXPECT_EQ(entropies_of(replies.packets()), replying);
    for (const control::Path& path : paths()) {
        const auto took_it = [&](const Captured& packet) {
            return packet.entropy() == entropy_of(path.wire);
        };
        EXPECT_EQ(path.packets, std::count_if(sent.begin(), sent.end(), took_it));
        EXPECT_NEAR(path.packets, 128, 32);
    }
    EXPECT_EQ(sender().packets, 512U);
    EXPECT_EQ(sender().ev_profile, kId);
}

TEST_F(Profiles, the_udp_format_leaves_the_label_alone) {
    add_format("mrc_a", control::FormatMode::udp, {16});
    install("mrc_a", {.format = kId}, evs_of({0xc001'0000, 0x1234'0000}));
    EXPECT_EQ(transfer(), (Entropies{0xc001, 0x1234}));
}

TEST_F(Profiles, an_auto_one_in_the_udp_format_draws_ports_alone) {
    const Change singly = without_bursts();
    add_format("mrc_a", control::FormatMode::udp, {16});
    install(
        "mrc_a",
        {.source = control::EvSource::automatic, .format = kId, .policy = PathPolicy::oblivious});
    const Entropies used = transfer();
    EXPECT_GT(used.size(), 200U);
    EXPECT_LE(*used.rbegin(), 0xffffU);
}

TEST_F(Profiles, explicit_values_are_expanded_by_the_fields) {
    const std::vector<control::Field> fields{{.width = 16, .init = 0x100, .mask = 0xf},
                                             {.width = 16, .init = 0xc000, .mask = 0xf0}};
    install("mrc_a", {.fields = fields}, evs_of({0x1200'0000, 0xab00'0000}));
    EXPECT_EQ(transfer(), (Entropies{0x0101'c020, 0x010a'c0b0}));
    EXPECT_EQ(client.evs("mrc_a", kId).at(0).ev, structured(0x1200'0000));
}

TEST_F(Profiles, generated_evs_keep_to_their_fields_which_can_change_under_traffic) {
    std::vector<control::Field> fields{{.width = 16, .mask = 0xff, .low = 5, .high = 6},
                                       {.width = 16, .init = 0xc000, .mask = 0x100}};
    install("mrc_a", {.source = control::EvSource::generated, .count = 4, .fields = fields});
    Connection connection;
    Traffic traffic(connection);
    expect_use_of({0x5'c000, 0x5'c100, 0x6'c000, 0x6'c100}, traffic);

    change({.ev = structured(0x6'c100), .status = EvStatus::denied});
    fields[0].low = 6;
    fields[0].high = 7;
    client.set_ev_profile("mrc_a", {{.id = kId}, {}, {}, {}, {}, {}, {}, fields});
    expect_use_of({0x6'c000, 0x7'c000, 0x7'c100}, traffic);
    expect_unharmed(connection, traffic);
}

TEST_F(Profiles, the_largest_is_dumped_whole_and_carries_traffic) {
    const Change singly = without_bursts();
    install("mrc_a", {.source = control::EvSource::generated,
                      .count = MRC_MAX_PROFILE_EVS,
                      .fields = std::vector<control::Field>(2, {.width = 16, .mask = 0xffff}),
                      .policy = PathPolicy::skip});
    Entropies listed;
    for (const control::EvSlot& slot : client.evs("mrc_a", kId)) {
        listed.insert(entropy_of(slot.wire));
    }
    EXPECT_EQ(listed.size(), MRC_MAX_PROFILE_EVS);
    const Entropies used = transfer();
    EXPECT_GE(used.size(), 256U);
    EXPECT_TRUE(std::ranges::includes(listed, used));
}

TEST_F(Profiles, evs_are_denied_allowed_and_replaced_under_traffic) {
    install("mrc_a", {}, evs_of({1, 2, 3, 4}));
    Connection connection;
    Traffic traffic(connection);

    change({.ev = structured(2), .status = EvStatus::denied});
    expect_use_of({1, 3, 4}, traffic);
    EXPECT_EQ(paths().at(1).status, EvStatus::denied);
    change({.ev = structured(3), .replacement = structured(9)});
    expect_use_of({1, 4, 9}, traffic);
    change({.ev = structured(2)});
    expect_use_of({1, 2, 4, 9}, traffic);
    expect_unharmed(connection, traffic);
}

TEST_F(Profiles, copies_of_an_ev_change_one_at_a_time_or_all_at_once) {
    install("mrc_a", {}, {structured(1), structured(1), structured(1), structured(2)});
    change({.ev = structured(1), .status = EvStatus::denied});
    change({.ev = structured(1), .status = EvStatus::denied});
    EXPECT_EQ(client.ev_profile("mrc_a", kId).denied, 2U);
    change({.ev = structured(1), .replacement = structured(3), .all_copies = true});
    EXPECT_EQ(client.ev_profile("mrc_a", kId).denied, 0U);
    EXPECT_EQ(transfer(), (Entropies{2, 3}));
}

TEST_F(Profiles, nothing_is_sent_while_every_ev_is_denied) {
    install("mrc_a", {}, {structured(1), structured(1)});
    change({.ev = structured(1), .status = EvStatus::denied, .all_copies = true});
    Connection connection;
    const Capture capture("a0");
    connection.post({.length = 8 * kKiB});
    connection.a.counters.await_rise("tx_no_path", 3);
    EXPECT_TRUE(capture.packets().empty());

    change({.ev = structured(1)});
    connection.complete();
    EXPECT_TRUE(connection.intact());
}

TEST_F(Profiles, one_in_use_stays_online) {
    add_format("mrc_a", control::FormatMode::structured, {32});
    install("mrc_a", {.format = kId}, evs_of(kFour));
    const auto take_offline = [&] {
        client.set_ev_profile("mrc_a", in_state<control::EvProfile>(ProfileState::offline));
    };
    using Refusal = std::pair<int, std::string>;
    EXPECT_EQ(refusal_of(take_offline),
              Refusal(EBUSY, "it is the device's default; choose another first"));
    EXPECT_EQ(refusal_of([&] {
                  client.set_format("mrc_a", in_state<control::Format>(ProfileState::offline));
              }),
              Refusal(EBUSY, "it is in use by 1 online EV profile"));

    Connection connection;
    client.set_device("mrc_a", {{MRC_A_DEVICE_DEFAULT_EV_PROFILE, 0}});
    EXPECT_EQ(refusal_of(take_offline), Refusal(EBUSY, "it is in use by 1 QP"));
    connection.reset();
    EXPECT_EQ(refusal_of(take_offline), Refusal());
    connection.connect();
    EXPECT_EQ(sender().ev_profile, 0U);
}

TEST_F(Profiles, a_cc_profile_bounds_the_window_and_changes_under_traffic) {
    client.set_cc_profile("mrc_a", {in_state<control::Profile>(ProfileState::offline),
                                    control::CcAlgorithm::measured,
                                    {{MRC_A_CC_PROFILE_MAX_CWND, 50'000}}});
    client.set_cc_profile("mrc_a", in_state<control::CcProfile>(ProfileState::online));
    client.set_device("mrc_a", {{MRC_A_DEVICE_DEFAULT_CC_PROFILE, kId}});
    Connection connection;
    EXPECT_EQ(sender().window, 50'000U);

    Traffic traffic(connection);
    EXPECT_LE(sender().inflight, 50'000U);
    client.set_cc_profile("mrc_a", {{.id = kId}, {}, {{MRC_A_CC_PROFILE_MAX_CWND, 9'000}}});
    await("the window to shrink", [&] { return sender().window <= 9'000; });
    expect_unharmed(connection, traffic);
}

// Told only a base RTT of 1 ms, each begins with a window that no other would choose.
TEST_F(Profiles, each_cc_algorithm_runs_when_it_is_named) {
    using enum control::CcAlgorithm;
    constexpr uint32_t kNoLimit = (1 << 27) - 1;
    struct Case {
        control::CcAlgorithm algorithm;
        uint32_t least_window;
        uint32_t most_window;
    };
    const Case cases[] = {
        {measured, 16 * 256, 16 * 4300},  // 16 packets
        {nscc, 187'500, kNoLimit - 1},    // 1.5 ms of a link of 1 Gb/s or more
        {none, kNoLimit, kNoLimit},
    };
    for (const auto& [algorithm, least_window, most_window] : cases) {
        SCOPED_TRACE(static_cast<int>(algorithm));
        control::CcProfile profile{{.id = kId + static_cast<uint64_t>(algorithm)}};
        profile.state = ProfileState::offline;
        profile.algorithm = algorithm;
        profile.parameters[MRC_A_CC_PROFILE_BASE_RTT_NS] = 1'000'000;
        client.set_cc_profile("mrc_a", profile);
        profile.state = ProfileState::online;
        client.set_cc_profile("mrc_a", profile);
        client.set_device("mrc_a", {{MRC_A_DEVICE_DEFAULT_CC_PROFILE, profile.id}});

        Connection connection({.bytes = 1024 * kKiB});
        EXPECT_EQ(sender().cc_profile, profile.id);
        EXPECT_GE(sender().window, least_window);
        EXPECT_LE(sender().window, most_window);
        connection.write({.length = 1024 * kKiB});
        EXPECT_TRUE(connection.intact());
        EXPECT_EQ(sender().window == kNoLimit, algorithm == none);
        EXPECT_EQ(sender().base_rtt_ns == 0, algorithm == none);
    }
}

TEST_F(Profiles, without_congestion_control_a_whole_message_leaves_unanswered) {
    client.set_cc_profile(
        "mrc_a", {in_state<control::Profile>(ProfileState::offline), control::CcAlgorithm::none});
    client.set_cc_profile("mrc_a", in_state<control::CcProfile>(ProfileState::online));
    client.set_device("mrc_a", {{MRC_A_DEVICE_DEFAULT_CC_PROFILE, kId}});
    Connection connection;
    fabric::shape("cut all --direction reverse");
    connection.post({.length = 256 * kKiB});
    connection.b.counters.await_rise("rx_data_packets", 64);
    EXPECT_EQ(connection.a.counters["rx_sacks"], 0U);
    fabric::shape("repair all");
    EXPECT_EQ(connection.await_next(scaled(4 * kPatience)).status, IBV_WC_SUCCESS);
    EXPECT_TRUE(connection.intact());
}

TEST_F(Profiles, go_with_their_device_under_traffic) {
    install("mrc_a", {}, evs_of(kFour));
    Connection connection;
    Traffic traffic(connection);
    fabric::alter("true");
    client.delete_link("mrc_a");
    EXPECT_NE(traffic.await_failure(), Traffic::Result{});
    client.add_link("mrc_a", {if_nametoindex("a0")});
    EXPECT_TRUE(client.ev_profiles("mrc_a").empty());
    EXPECT_EQ(client.device("mrc_a").free_evs, MRC_MAX_DEVICE_EVS);
}

}  // namespace
}  // namespace selftest
