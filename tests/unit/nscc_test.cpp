// SPDX-License-Identifier: BSD-2-Clause
//
// The controller nscc against the algorithm of UET 3.6.13 in real numbers.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "support/controller.h"

namespace mrc::test {
namespace {

constexpr u32 mtu = Controller::mtu;
// UET's reference fabric, with trimming.
constexpr u32 max_window = 225'000;
constexpr u64 base_rtt = 12 * us;
constexpr u64 target = 9 * us;

// Times are in ns, and the rate in bytes per ns. A given value of 0 is derived.
struct Model {
    Model(double now, double link_rate, double given_rtt, double given_target)
        : rate(link_rate), rtt_given(given_rtt), target_given(given_target) {
        adjusted = decreased = now;
        window = largest();
    }

    double configured_rtt() const { return rtt_given ? rtt_given : least ? least : 12'000; }
    double base() const { return least ? std::min(least, configured_rtt()) : configured_rtt(); }
    double aim() const { return target_given ? target_given : configured_rtt(); }
    double largest() const { return std::floor(1.5 * std::floor(rate * base())); }
    double a() const { return rate * configured_rtt() / 150'000; }
    double alpha() const { return 4 * a() * (aim() / 12'000) * mtu / aim(); }

    void on_ack(double now, const mrc_cc_ack& ack) {
        const double bytes = ack.bytes;
        ignored += bytes;
        received += bytes;
        achieved += bytes;
        obey(ack);
        if (ack.rtt == 0) {
            return;
        }
        take_rtt(ack.rtt);
        const double delay = static_cast<double>(ack.rtt) - base();
        average(delay, bytes);
        if (quick_adapt(now, ack.marked, delay, ack.inflight)) {
            return;
        }

        if (!ack.marked && ack.penalty == 0) {
            increase(bytes, delay);
        } else if (ack.marked && delay >= aim()) {
            decrease(now);
        }
        const bool period_over = now - adjusted >= configured_rtt();
        if (period_over || received > 8 * mtu) {
            window = std::min(window + owed / window + period_over * 0.15 * a() * mtu, largest());
            adjusted = period_over ? now : adjusted;
            owed = received = 0;
        }
    }

    void on_nack(double now, const mrc_cc_nack& nack) {
        if (nack.rtt != 0) {
            take_rtt(nack.rtt);
        }
        if (nack.trimmed) {
            average(configured_rtt(), nack.size);
            ignored += nack.size;
            armed = true;
            if (!quick_adapt(now, true, 0, nack.inflight)) {
                shrink_to(window - nack.size, "trim");
            }
        }
    }

    void on_loss(double bytes) {
        ignored += bytes;
        shrink_to(window - bytes, "loss");
    }

    void take_rtt(u64 rtt) {
        least = least ? std::min(least, static_cast<double>(rtt)) : static_cast<double>(rtt);
    }

    void average(double delay, double bytes) {
        mean += (delay - mean) * std::min(bytes / std::floor(window), 1.0);
    }

    void obey(const mrc_cc_ack& ack) {
        if (ack.penalty > 0) {
            saved = saved ? saved : std::floor(window);
            shrink_to(std::min<double>(window, ack.inflight) - ack.penalty / 128.0 * ack.bytes,
                      "penalty");
        } else if (ack.restore && saved > 0) {
            window = std::exchange(saved, 0);
            taken.insert("restore");
        }
    }

    void increase(double bytes, double delay) {
        if (delay >= aim()) {
            owed += 5 * a() * mtu * bytes;
            taken.insert("fair");
            return;
        }
        const bool near_zero = delay < std::floor(aim() / 8);
        calm = near_zero ? calm + bytes : 0;
        fast = near_zero && (fast || calm > window);
        if (fast) {
            window = std::min(window + 0.25 * a() * bytes, largest());
        } else {
            owed += alpha() * bytes * (aim() - delay);
        }
        taken.insert(fast ? "fast" : "proportional");
    }

    void decrease(double now) {
        calm = 0;
        fast = false;
        if (mean > aim() && now - decreased > base()) {
            shrink_to(window * std::max(0.5, 1 - 0.8 * (mean - aim()) / mean), "decrease");
            decreased = now;
        }
    }

    bool quick_adapt(double now, bool marked, double delay, double inflight) {
        bool claimed = marked && ignored < to_ignore;
        if (claimed) {
            taken.insert("ignore");
        } else if (now >= period_end) {
            claimed = period_end != 0 && (armed || delay > 4 * aim()) &&
                      achieved < std::floor(largest() / 8);
            if (claimed) {
                shrink_to(achieved, armed ? "quick adapt for a trim" : "quick adapt for delay");
                to_ignore = inflight;
                ignored = 0;
                armed = false;
            }
            achieved = 0;
            period_end = now + base() + aim();
        }
        if (claimed) {
            owed = received = 0;
        }
        return claimed;
    }

    void shrink_to(double bytes, const char* step) {
        window = std::max<double>(bytes, mtu);
        taken.insert(step);
    }

    const double rate, rtt_given, target_given;
    double window, adjusted, decreased;
    double least = 0, mean = 0, owed = 0, received = 0, achieved = 0, calm = 0;
    double ignored = 0, to_ignore = 0, period_end = 0, saved = 0;
    bool fast = false, armed = false;
    std::set<std::string> taken;  // the kinds of step
};

struct Fabric {
    u32 link_mbps;
    u32 given_rtt;
    u32 given_target;
    u64 true_rtt;
};

// Gives the controller and the model the same events, in phases that each have their own mix.
class Comparison : Controller {
public:
    Comparison(const Fabric& fabric, u32 seed)
        : Controller(MRC_CC_NSCC),
          model(now(), (fabric.link_mbps ? fabric.link_mbps : 100'000) / 8000.0, fabric.given_rtt,
                fabric.given_target),
          rtt_(fabric.true_rtt),
          random_(seed) {
        profile.base_rtt = fabric.given_rtt;
        profile.target_delay = fabric.given_target;
        setup.link_mbps = fabric.link_mbps;
        start();
    }

    void run_phase() {
        const u64 ceiling = std::array{rtt_ / 16, rtt_, 3 * rtt_, 8 * rtt_}[random_() % 4];
        const u64 gap = std::array{rtt_ / 24, rtt_ / 24, rtt_}[random_() % 3];
        const u32 marks_in_four = random_() % 4;
        const bool troubled = one_in(3);
        for (int i = 0; i < 60 && !testing::Test::HasFailure(); i++) {
            host.now += gap;
            const u64 rtt = one_in(16) ? 0 : rtt_ + random_() % ceiling;
            if (troubled && one_in(8)) {
                lose(rtt);
            } else {
                acknowledge(rtt, random_() % 4 < marks_in_four, troubled && one_in(16));
            }
            compare(static_cast<double>(ceiling));
        }
    }

    Model model;

private:
    double now() const { return static_cast<double>(host.now); }
    bool one_in(u32 count) { return random_() % count == 0; }
    u32 inflight() { return window() - random_() % mtu; }

    void acknowledge(u64 rtt, bool marked, bool penalised) {
        const mrc_cc_ack event{.rtt = rtt,
                               .bytes = static_cast<u32>(random_() % 4 * mtu),
                               .inflight = inflight(),
                               .penalty = static_cast<u8>(penalised ? 1 + random_() % 127 : 0),
                               .restore = one_in(4),
                               .marked = marked};
        mrc_cc_on_ack(&cc, host.env(), &event);
        model.on_ack(now(), event);
    }

    void lose(u64 rtt) {
        if (one_in(3)) {
            mrc_cc_on_loss(&cc, host.env(), mtu, one_in(2) ? mtu : 0);
            model.on_loss(mtu);
            return;
        }
        const mrc_cc_nack event{
            .rtt = rtt, .inflight = inflight(), .size = mtu, .trimmed = !one_in(4)};
        mrc_cc_on_nack(&cc, host.env(), &event);
        model.on_nack(now(), event);
    }

    // Left to drift, the two would in the end fall on different sides of a threshold.
    void compare(double longest_delay) {
        const mrc_cc_steps steps = steps_of(cc);
        EXPECT_NEAR(window(), model.window, model.window / 1000);
        EXPECT_NEAR(steps.mean_delay, model.mean, 1 + (longest_delay + model.mean) / 10'000);
        EXPECT_EQ(info_of(cc).base_rtt_ns, model.base());
        model.window = window() + steps.fraction / 256.0;
        model.mean = steps.mean_delay;
    }

    const u64 rtt_;
    std::mt19937 random_;
};

class Nscc : public testing::Test, protected Controller {
protected:
    Nscc() : Controller(MRC_CC_NSCC) {}

    void start_with(u32 first_window) {
        profile.base_rtt = base_rtt;
        profile.target_delay = target;
        start();
        mrc_cc_on_loss(&cc, host.env(), max_window - first_window, 0);
    }

    void ack(u64 after, u64 delay, bool marked) {
        Controller::ack(after, {.rtt = base_rtt + delay, .marked = marked});
    }

    u32 largest() const { return steps_of(cc).gains.max_window; }
};

TEST_F(Nscc, follows_the_real_valued_algorithm) {
    const Fabric fabrics[] = {
        {100'000, base_rtt, target, base_rtt},
        {400'000, 20 * us, 0, 8 * us},  // a near peer
        {0, 0, 0, 30 * us},             // nothing is known
        {10'000, 0, 0, ms},             // the gains are many times UET's own
    };
    std::set<std::string> taken;
    for (const Fabric& fabric : fabrics) {
        for (u32 seed = 1; seed <= 25; seed++) {
            Comparison comparison(fabric, seed);
            for (int phase = 0; phase < 12; phase++) {
                comparison.run_phase();
                ASSERT_FALSE(HasFailure()) << "RTT " << fabric.true_rtt << ", seed " << seed;
            }
            taken.merge(comparison.model.taken);
        }
    }
    EXPECT_EQ(taken.size(), 11U) << testing::PrintToString(taken);
}

TEST_F(Nscc, begins_with_its_share_of_the_largest_window) {
    start();
    EXPECT_EQ(window(), max_window);
    setup.link_mbps = 400'000;
    setup.sharers = 6;
    start();
    EXPECT_EQ(window(), 4 * max_window / 6);
    setup.sharers = 1000;
    start();
    EXPECT_EQ(window(), mtu);
}

TEST_F(Nscc, takes_the_least_rtt_for_a_base_rtt_that_is_not_given) {
    setup.link_mbps = 10'000;
    start();
    EXPECT_EQ(info_of(cc).base_rtt_ns, base_rtt);
    Controller::ack(ms, {.rtt = ms});
    EXPECT_EQ(info_of(cc).target_delay_ns, ms);
    EXPECT_EQ(largest(), 1'875'000U);
    Controller::ack(60 * second, {.rtt = 2 * ms});
    EXPECT_EQ(info_of(cc).base_rtt_ns, ms);
}

TEST_F(Nscc, the_largest_window_follows_a_lower_base_rtt_but_never_passes_the_profiles) {
    const auto largest_at_half_the_rtt = [&](u32 link_mbps, u32 given) {
        setup.link_mbps = link_mbps;
        profile.base_rtt = base_rtt;
        profile.max_window = given;
        start();
        Controller::ack(base_rtt, {.rtt = base_rtt / 2});
        EXPECT_EQ(window(), largest());
        return largest();
    };
    EXPECT_EQ(largest_at_half_the_rtt(100'000, 0), max_window / 2);
    EXPECT_EQ(largest_at_half_the_rtt(100'000, 900'000), max_window / 2);
    EXPECT_EQ(largest_at_half_the_rtt(100'000, 50'000), 50'000U);
    EXPECT_EQ(largest_at_half_the_rtt(0, 900'000), 450'000U);
}

TEST_F(Nscc, takes_up_a_changed_profile_within_a_round_trip) {
    start_with(max_window);
    ack(us, 0, false);
    profile.max_window = 20'000;
    profile.algorithm = MRC_CC_NONE;
    ack(base_rtt, 0, false);
    EXPECT_EQ(window(), 20'000U);
    EXPECT_STREQ(info_of(cc).name, "nscc");
}

TEST_F(Nscc, ignores_a_mark_at_low_delay) {
    start_with(100'000);
    ack(us, target / 2, true);
    EXPECT_EQ(window(), 100'000U);
}

TEST_F(Nscc, grows_at_high_delay_if_nothing_is_marked) {
    start_with(100'000);
    for (int i = 0; i < 200; i++) {
        ack(us, 3 * target, false);
    }
    EXPECT_GT(window(), 200'000U);
    EXPECT_EQ(decreases(), 0U);
}

TEST_F(Nscc, decreases_once_per_base_rtt_and_by_half_at_most) {
    start_with(100'000);
    for (int i = 0; i < 100; i++) {
        ack(100, 3 * target + target / 2, true);
    }
    ASSERT_EQ(window(), 100'000U);
    ack(3 * us, 3 * target, true);
    EXPECT_NEAR(window(), 50'000, mtu / 4.0);
    ack(us, 3 * target, true);
    EXPECT_EQ(decreases(), 1U);
}

TEST_F(Nscc, a_trim_or_a_loss_costs_its_own_size) {
    start_with(100'000);
    trim(50'000);
    mrc_cc_on_loss(&cc, host.env(), 1000, 0);
    mrc_cc_undo_loss(&cc, 1000);
    EXPECT_EQ(window(), 100'000 - mtu - 1000);
}

TEST_F(Nscc, quick_adapt_sets_the_window_to_what_got_through) {
    start_with(100'000);
    trim(90'000);
    ack(us, target, true);
    ack(us, target, true);
    ack(base_rtt + target, target, true);
    EXPECT_EQ(window(), 3 * mtu);

    // Trims of the old window's packets say nothing about the new one.
    trim(80'000);
    EXPECT_EQ(window(), 3 * mtu);
}

TEST_F(Nscc, a_penalty_is_taken_from_what_is_in_flight_until_the_window_is_restored) {
    start_with(24 * mtu);
    Controller::ack(100, {.rtt = base_rtt, .inflight = 20 * mtu, .penalty = 64});
    EXPECT_EQ(window(), 20 * mtu - mtu / 2);
    ack(100, target / 2, true);
    EXPECT_EQ(window(), 20 * mtu - mtu / 2);
    Controller::ack(100, {.restore = true});
    EXPECT_EQ(window(), 24 * mtu);
}

// In 64 bits, this gain times these bytes would wrap around.
TEST_F(Nscc, an_increase_too_large_to_count_opens_the_window_fully) {
    setup.link_mbps = 800'000;
    profile.base_rtt = 4 * second;
    start();
    for (u32 bytes = 1 << 20; bytes < MRC_CC_MAX_WINDOW; bytes += bytes / 2) {
        mrc_cc_on_loss(&cc, host.env(), MRC_CC_MAX_WINDOW / 2, 0);
        Controller::ack(us, {.rtt = 5 * second, .bytes = bytes});
        ASSERT_EQ(window(), MRC_CC_MAX_WINDOW) << bytes;
    }
}

}  // namespace
}  // namespace mrc::test
