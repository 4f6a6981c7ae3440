// SPDX-License-Identifier: BSD-2-Clause
//
// The table of congestion controllers, what all of them must do, and the rules of measured that
// no simulated path shows.

#include <gtest/gtest.h>

#include <random>

#include "support/controller.h"

namespace mrc::test {
namespace {

constexpr u32 mtu = Controller::mtu;

TEST(CcTable, starts_the_controller_that_the_profile_names) {
    const std::array<const char*, MRC_CC_IDS> names{"none", "nscc", "measured"};
    for (size_t id = 0; id < names.size(); id++) {
        Controller controller(static_cast<mrc_cc_id>(id));
        controller.start();
        EXPECT_STREQ(info_of(controller.cc).name, names[id]);
        EXPECT_EQ(info_of(controller.cc).window, controller.window());
        EXPECT_EQ(mrc_cc_send_ns(&controller.cc), 0U);
        EXPECT_TRUE(mrc_cc_is_open(&controller.cc, controller.window() - mtu));
        EXPECT_FALSE(mrc_cc_is_open(&controller.cc, controller.window() - mtu + 1));
    }
}

TEST(CcTable, without_a_profile_starts_measured) {
    Controller controller(MRC_CC_NONE);
    controller.host.cc = nullptr;
    controller.start();
    EXPECT_STREQ(info_of(controller.cc).name, "measured");
    EXPECT_EQ(controller.window(), 16 * mtu);
}

// Draws numbers of every magnitude, and often the ends of their range.
class Extremes {
public:
    explicit Extremes(u32 seed) : random_(seed) {}

    template <typename Number>
    Number up_to(Number highest) {
        const u64 any = random_() >> random_() % 64;
        return std::array<Number, 4>{
            0, highest, static_cast<Number>(any % (u64{highest} + 1)),
            static_cast<Number>(std::min<u64>(any, highest))}[random_() % 4];
    }

    bool flag() { return random_() % 2 == 0; }

    // Within the limits that netlink sets.
    mrc_cc_config profile(mrc_cc_id algorithm) {
        return {up_to(~0U),
                up_to(~0U),
                up_to(~0U),
                up_to(~0U),
                up_to(~0U),
                up_to(~0U),
                up_to(16'000'000U),
                up_to(16'000'000U * 256),
                up_to(1000U * MRC_CC_ONE),
                up_to<u32>(MRC_CC_ONE),
                up_to<u32>(MRC_CC_ONE),
                up_to<u8>(31),
                flag(),
                algorithm};
    }

    void happen_to(mrc_cc& cc, const mrc_env* env) {
        const u64 rtt = up_to(u64{1} << 50);
        const u32 bytes = up_to(MRC_CC_MAX_WINDOW);
        const u32 inflight = up_to(MRC_CC_MAX_WINDOW);
        const u16 size = up_to<u16>(cc.mtu);
        const u8 penalty = flag() ? 0 : up_to<u8>(127);
        const mrc_cc_ack ack{rtt,     up_to(second), bytes,  inflight, size,
                             penalty, flag(),        flag(), flag()};
        const mrc_cc_nack nack{rtt, inflight, size, flag()};
        switch (random_() % 10) {
        case 0:
            return mrc_cc_on_nack(&cc, env, &nack);
        case 1:
            return mrc_cc_on_loss(&cc, bytes, up_to(bytes));
        case 2:
            return mrc_cc_undo_loss(&cc, bytes);
        case 3:
            return mrc_cc_on_send(&cc, env, size);
        case 4:
            return mrc_cc_on_blocked(&cc);
        default:
            return mrc_cc_on_ack(&cc, env, &ack);
        }
    }

private:
    std::mt19937_64 random_;
};

TEST(CcTable, every_window_stays_in_bounds_for_any_rate_rtt_and_profile) {
    for (u32 seed = 0; seed < 600; seed++) {
        const auto algorithm = static_cast<mrc_cc_id>(seed % MRC_CC_IDS);
        Extremes draw(seed);
        Controller controller(algorithm);
        controller.profile = draw.profile(algorithm);
        controller.setup = {1 + draw.up_to(u64{1} << 62), 300 + draw.up_to(4000U), draw.up_to(~0U),
                            draw.up_to(~0U)};
        controller.start();
        for (int event = 1; event <= 300; event++) {
            ASSERT_GE(controller.window(), controller.setup.mtu) << "seed " << seed;
            ASSERT_LE(controller.window(), MRC_CC_MAX_WINDOW) << "seed " << seed;
            if (event % 100 == 0) {
                controller.profile = draw.profile(algorithm);
            }
            controller.host.now += draw.up_to(20 * second);
            draw.happen_to(controller.cc, controller.host.env());
        }
    }
}

class Measured : public testing::Test, protected Controller {
protected:
    static constexpr u64 base_rtt = 100 * us;

    Measured() : Controller(MRC_CC_MEASURED) {}

    // Each is a full window of packets that all have this RTT.
    void run_rounds(int rounds, u64 rtt, const std::function<bool(u32)>& within_turn = {}) {
        for (int round = 0; round < rounds; round++) {
            const u32 packets = window() / mtu;
            for (u32 i = 0; i < packets; i++) {
                ack(rtt / packets + 1, {.rtt = rtt, .within_turn = within_turn && within_turn(i)});
            }
        }
    }

    // The largest window is fixed, so that only a decrease can take from it.
    void start_at_64_packets() {
        profile.max_window = 64 * mtu;
        start();
        run_rounds(4, base_rtt);
        ASSERT_EQ(window(), 64 * mtu);
    }
};

TEST_F(Measured, takes_a_standing_queue_for_congestion_but_leaves_room_for_a_burst) {
    start_at_64_packets();
    run_rounds(10, 3 * base_rtt);
    EXPECT_GT(decreases(), 0U);
    EXPECT_LT(window(), 24 * mtu);
    EXPECT_GE(window(), 16 * mtu);
}

TEST_F(Measured, delay_within_the_hosts_turn_does_not_shrink_the_window) {
    start_at_64_packets();
    run_rounds(10, 3 * base_rtt, [](u32) { return true; });
    EXPECT_EQ(decreases(), 0U);
    EXPECT_EQ(window(), 64 * mtu);
}

TEST_F(Measured, one_answer_within_a_turn_shows_that_no_queue_stood_in_its_round) {
    start_at_64_packets();
    run_rounds(10, 3 * base_rtt, [](u32 packet) { return packet % 32 == 0; });
    EXPECT_EQ(decreases(), 0U);
    EXPECT_EQ(window(), 64 * mtu);
}

TEST_F(Measured, an_answer_within_a_turn_ends_a_standing_queue_at_once) {
    start_at_64_packets();
    for (int i = 0; i < 200 && decreases() == 0; i++) {
        ack(5 * us, {.rtt = 3 * base_rtt});
    }
    ASSERT_EQ(decreases(), 1U);
    const u32 before = window();
    ack(5 * us, {.rtt = 3 * base_rtt, .within_turn = true});
    // This is over a base RTT, after which another decrease would be due, but under a round.
    for (int i = 0; i < 40; i++) {
        ack(5 * us, {.rtt = 3 * base_rtt});
    }
    EXPECT_EQ(decreases(), 1U);
    EXPECT_GE(window(), before);
}

TEST_F(Measured, a_mark_counts_even_within_a_turn) {
    start_at_64_packets();
    for (int i = 0; i < 200; i++) {
        ack(5 * us, {.rtt = 3 * base_rtt, .marked = true, .within_turn = true});
    }
    EXPECT_LT(window(), 32 * mtu);
}

TEST_F(Measured, a_penalty_of_64_halves_the_window_in_one_rtt) {
    profile.max_window = 24 * mtu;
    start();
    for (int i = 0; i < 24; i++) {
        ack(100, {.rtt = base_rtt, .penalty = 64, .restore = true});
    }
    EXPECT_EQ(window(), 12 * mtu);
    ack(100, {.restore = true});
    EXPECT_EQ(window(), 24 * mtu);
}

}  // namespace
}  // namespace mrc::test
