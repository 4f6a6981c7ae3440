// SPDX-License-Identifier: BSD-2-Clause
//
// The integer NSCC against the algorithm in real numbers, on UET's reference fabric.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "support/host.h"

namespace mrc::test {
namespace {

constexpr u32 mtu = 4180;
constexpr u32 max_window = 225'000;
constexpr u64 base_rtt = 12 * us;
constexpr u64 target = 9 * us;

// Without quick adapt, which these delays and windows never set off.
struct Model {
    void on_ack(double now, double bytes, double delay, bool marked) {
        received += bytes;
        mean += (delay - mean) * std::min(bytes / window, 1.0);
        if (!marked) {
            increase(bytes, delay);
        } else if (delay >= target) {
            calm = 0;
            fast = false;
            if (mean > target && now - decreased > base_rtt) {
                set(window * std::max(0.5, 1 - 0.8 * (mean - target) / mean));
                decreased = now;
            }
        }

        const bool period_over = now - adjusted >= base_rtt;
        if (period_over || received > 8 * mtu) {
            set(window + owed / window + (period_over ? 0.15 * mtu : 0));
            adjusted = period_over ? now : adjusted;
            owed = received = 0;
        }
    }

    void increase(double bytes, double delay) {
        if (delay >= target) {
            owed += 5.0 * mtu * std::min(bytes, window);
            return;
        }
        calm = delay < target / 8.0 ? calm + bytes : 0;
        fast = calm > 0 && (fast || calm > window);
        if (fast) {
            set(window + 0.25 * bytes);
        } else {
            owed += 4 * 0.75 * mtu / target * std::min(bytes, window) * (target - delay);
        }
    }

    void set(double bytes) { window = std::clamp<double>(bytes, mtu, max_window); }

    double window, adjusted, decreased;
    double mean = 0, owed = 0, received = 0, calm = 0;
    bool fast = false;
};

class Nscc : public testing::Test {
protected:
    void SetUp() override { start(100'000); }

    void start(u32 window) {
        mrc_nscc_params params;
        mrc_nscc_derive(&params, mtu, max_window * 2 / 3, base_rtt, target);
        mrc_nscc_init(&nscc, &params, window, host.now);
    }

    void ack(u64 after, u64 delay, bool marked, u8 penalty = 0, bool restore = false) {
        host.now += after;
        const mrc_nscc_ack event{.delay = delay,
                                 .bytes = mtu,
                                 .inflight = window() - mtu,
                                 .penalty = penalty,
                                 .restore = restore,
                                 .has_delay = true,
                                 .marked = marked,
                                 .may_grow = true};
        mrc_nscc_on_ack(&nscc, host.env(), &event);
    }

    u32 window() const { return mrc_nscc_window(&nscc); }

    Host host;
    mrc_nscc nscc{};
};

TEST_F(Nscc, follows_the_real_valued_algorithm) {
    for (u32 seed = 1; seed <= 50; seed++) {
        std::mt19937 random(seed);
        start(100'000);
        const auto begun = static_cast<double>(host.now);
        Model model{100'000, begun, begun};
        for (int phase = 0; phase < 12; phase++) {
            const u64 ceiling = std::array{target / 10, target, 3 * target}[random() % 3];
            const u32 marks_in_four = random() % 4;
            for (int i = 0; i < 60; i++) {
                const u64 delay = random() % ceiling;
                const bool marked = random() % 4 < marks_in_four;
                ack(500, delay, marked);
                model.on_ack(static_cast<double>(host.now), mtu, static_cast<double>(delay),
                             marked);
                ASSERT_NEAR(window(), model.window, model.window / 1000) << "seed " << seed;
                // Left to drift, the two would in the end fall on different sides of a threshold.
                model.window = static_cast<double>(nscc.window) / 256;
                ASSERT_NEAR(nscc.mean_delay, model.mean, 1) << "seed " << seed;
                model.mean = static_cast<double>(nscc.mean_delay);
            }
        }
    }
    EXPECT_GT(host.counters[MRC_CNT_WINDOW_DECREASES], 0U);
}

TEST_F(Nscc, ignores_a_mark_at_low_delay) {
    ack(us, target / 2, true);
    EXPECT_EQ(window(), 100'000U);
}

TEST_F(Nscc, decreases_once_per_base_rtt_and_by_half_at_most) {
    for (int i = 0; i < 100; i++) {
        ack(100, 3 * target + target / 2, true);
    }
    ASSERT_EQ(window(), 100'000U);
    ack(3 * us, 3 * target, true);
    EXPECT_NEAR(window(), 50'000, mtu / 4.0);
    ack(us, 3 * target, true);
    EXPECT_EQ(host.counters[MRC_CNT_WINDOW_DECREASES], 1U);
}

TEST_F(Nscc, a_trim_or_a_loss_costs_its_own_size) {
    mrc_nscc_on_trim(&nscc, host.env(), mtu, 50'000);
    mrc_nscc_on_loss(&nscc, 1000);
    EXPECT_EQ(window(), 100'000 - mtu - 1000);
}

TEST_F(Nscc, quick_adapt_sets_the_window_to_what_got_through) {
    mrc_nscc_on_trim(&nscc, host.env(), mtu, 90'000);
    ack(us, target, true);
    ack(us, target, true);
    ack(base_rtt + target, target, true);
    EXPECT_EQ(window(), 3 * mtu);

    // Trims of the old window's packets say nothing about the new one.
    mrc_nscc_on_trim(&nscc, host.env(), mtu, 80'000);
    EXPECT_EQ(window(), 3 * mtu);
}

TEST_F(Nscc, a_penalty_of_64_halves_the_window_in_one_rtt) {
    start(24 * mtu);
    for (int i = 0; i < 24; i++) {
        ack(100, 0, false, 64, true);
    }
    EXPECT_EQ(window(), 12 * mtu);
    ack(100, target / 2, true, 0, true);
    EXPECT_EQ(window(), 24 * mtu);
}

}  // namespace
}  // namespace mrc::test
