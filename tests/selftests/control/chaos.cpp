// SPDX-License-Identifier: BSD-2-Clause

#include <arpa/inet.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "control/fixture.h"

namespace selftest {
namespace {

using Chaos = WithSettings;

constexpr Plan kLoopback{.a = {"mrc_a"}, .b = {"mrc_a"}, .bytes = 2 * kMiB};
constexpr const char* kChaosCounters[] = {"chaos_drops", "chaos_duplicates", "chaos_reorders",
                                          "chaos_nacks"};

void fill(Connection& connection) {
    connection.stream(kLoopback.bytes / (64 * kKiB), 64 * kKiB);
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_data_bytes"], kLoopback.bytes);
}

// Empty writes with a wrong iCRC. Nothing answers or repeats them, so exactly these reach mrc_b,
// and rx_bad_icrc counts those that chaos has let through.
void send_strays(size_t count) {
    const std::array<uint8_t, 36> write{0xca, 0, 0xff, 0xff};
    sockaddr_in6 target{.sin6_family = AF_INET6, .sin6_port = htons(4971)};
    inet_pton(AF_INET6, "fd00:b::2", &target.sin6_addr);
    const int sender = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    for (size_t index = 0; index < count; index++) {
        EXPECT_EQ(sendto(sender, write.data(), write.size(), 0,
                         reinterpret_cast<const sockaddr*>(&target), sizeof(target)),
                  std::ssize(write));
    }
    close(sender);
}

// What the counters were after each packet.
std::vector<std::string> fates(const std::string& settings) {
    configure("mrc_b", settings);
    const Counters counters((Port("mrc_b")));
    std::vector<std::string> fates;
    for (size_t sent = 1; sent <= 40; sent++) {
        send_strays(1);
        await("the packet and its copy", [&] {
            const uint64_t ended = counters["chaos_drops"] + counters["rx_bad_icrc"];
            return ended == sent + counters["chaos_duplicates"];
        });
        fates.push_back(counters.summary());
    }
    for (const char* counter : kChaosCounters) {
        EXPECT_GT(counters[counter], 0U) << counter;
    }
    return fates;
}

TEST_F(Chaos, is_off_by_default) {
    Connection connection(kLoopback);
    fill(connection);
    for (const char* counter : kChaosCounters) {
        EXPECT_EQ(connection.b.counters[counter], 0U) << counter;
    }
}

struct Fate {
    const char* name;
    const char* settings;
    const char* counter;
    const char* consequence;
};
using ChaosOverLoopback = With<Chaos, Fate>;

TEST_P(ChaosOverLoopback, has_its_effect_and_all_bytes_arrive) {
    configure("mrc_a", GetParam().settings);
    Connection connection(kLoopback);
    fill(connection);
    const Counters& counters = connection.b.counters;
    for (const std::string counter : kChaosCounters) {
        EXPECT_EQ(counters[counter] > 10, counter == GetParam().counter) << counter;
    }
    EXPECT_GT(counters[GetParam().consequence], 10U);
}

INSTANTIATE_TEST_SUITE_P(
    , ChaosOverLoopback,
    testing::Values(Fate{"drop", "chaos-drop 10%", "chaos_drops", "tx_resends"},
                    Fate{"duplicate", "chaos-duplicate 10%", "chaos_duplicates", "rx_duplicates"},
                    Fate{"reorder", "chaos-reorder 30% chaos-delay-us 5000", "chaos_reorders",
                         "rx_out_of_order"},
                    Fate{"nack", "chaos-nack 10%", "chaos_nacks", "losses_nacked"}),
    ByName{});

TEST_F(Chaos, of_all_kinds_at_once_loses_no_byte_and_ends_when_told) {
    configure("mrc_a", "chaos-drop 5% chaos-duplicate 5% chaos-reorder 20% chaos-nack 5%");
    Connection connection(kLoopback);
    fill(connection);
    for (const char* counter : kChaosCounters) {
        EXPECT_GT(connection.b.counters[counter], 0U) << counter;
    }

    configure("mrc_a", "chaos-drop 0 chaos-duplicate 0 chaos-reorder 0 chaos-nack 0");
    connection.b.counters.restart();
    fill(connection);
    for (const char* counter : kChaosCounters) {
        EXPECT_EQ(connection.b.counters[counter], 0U) << counter;
    }
}

TEST_F(Chaos, acts_on_arrivals_at_the_rate_given) {
    configure("mrc_a", "chaos-drop 100%");
    configure("mrc_b", "chaos-drop 25%");
    const Counters sender((Port("mrc_a")));
    const Counters receiver((Port("mrc_b")));
    send_strays(800);
    await("all packets", [&] { return receiver["chaos_drops"] + receiver["rx_bad_icrc"] == 800; });
    EXPECT_NEAR(receiver["chaos_drops"], 200, 50);
    EXPECT_EQ(sender["chaos_drops"], 0U);
}

TEST_F(Chaos, the_same_seed_gives_the_same_fates) {
    const auto first =
        fates("chaos-seed 7 chaos-drop 25% chaos-duplicate 25% chaos-reorder 25% chaos-nack 25%");
    EXPECT_NE(fates("chaos-seed 8"), first);
    EXPECT_EQ(fates("chaos-seed 7"), first);
}

struct Removal {
    const char* name;
    const char* command;
};
using ChaosHoldingPackets = With<Chaos, Removal>;

TEST_P(ChaosHoldingPackets, does_not_keep_its_device) {
    configure("mrc_b", "chaos-reorder 100% chaos-delay-us 1000000");
    const Counters counters((Port("mrc_b")));
    send_strays(500);
    counters.await_rise("chaos_reorders", 500);
    EXPECT_LT(counters["rx_bad_icrc"], 500U);

    fabric::alter(GetParam().command);
    fabric::await_removal("mrc_b");
    // A timer that outlived the device would fire within the longest delay, and splat.
    std::this_thread::sleep_for(1s);
    fabric::use("direct");
    expect_transfer();
}

INSTANTIATE_TEST_SUITE_P(, ChaosHoldingPackets,
                         testing::Values(Removal{"link_deleted", "rdma link delete mrc_b"},
                                         Removal{"netdev_deleted", "ip link delete b0"},
                                         Removal{"module_unloaded", "rmmod rdma_mrc"}),
                         ByName{});

}  // namespace
}  // namespace selftest
