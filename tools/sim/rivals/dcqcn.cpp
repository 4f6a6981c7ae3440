// SPDX-License-Identifier: BSD-2-Clause
//
// DCQCN (SIGCOMM 2015, section 3.1). A receiver answers each marked packet at once, so the sender
// can tell when a CNP would have come. Timers are caught up with whenever a packet comes or goes.

#include "rivals/control.h"
#include "scenario.h"

namespace mrc::sim::rival {
namespace {

class DcqcnControl final : public Control {
public:
    DcqcnControl(const Knowledge& known, const Dcqcn& settings)
        : settings_(settings),
          line_rate_(known.line_rate),
          increase_(settings.increase > 0 ? settings.increase : line_rate_ / 1000),
          rate_(line_rate_),
          target_(line_rate_) {}

    void on_send(Time now, uint32_t bytes) override {
        catch_up(now);
        pace(now, bytes, rate_);
        if ((bytes_ += bytes) >= settings_.byte_counter) {
            bytes_ = 0;
            byte_stage_++;
            increase();
        }
    }

    void on_ack(Time now, const Feedback& ack) override {
        catch_up(now);
        if (ack.marked) {
            next_cnp_ = std::max(now, last_cnp_ + settings_.cnp_interval);
            catch_up(now);
        }
    }

    // DCQCN knows no trimming. A queue that trims is past marking, so this counts as a mark.
    void on_trim(Time now, const Feedback&) override { on_ack(now, {.marked = true}); }

private:
    static constexpr uint64_t fast_recovery_steps = 5;
    static constexpr double hyper_factor = 10;
    static constexpr double least_share = 1e-4;

    void catch_up(Time now) {
        while (std::min(next_cnp_, next_timer_) <= now) {
            if (next_cnp_ <= next_timer_) {
                cut();
                continue;
            }
            next_timer_ += settings_.timer;
            alpha_ *= 1 - settings_.gain;
            timer_stage_++;
            increase();
        }
    }

    void cut() {
        // NICs can keep the target through cuts in a row, and then recover from all of them
        // quickly.
        if (settings_.clamp_target || timer_stage_ + byte_stage_ > 0) {
            target_ = rate_;
        }
        rate_ = std::max(rate_ * (1 - alpha_ / 2), least_share * line_rate_);
        alpha_ += settings_.gain * (1 - alpha_);
        bytes_ = byte_stage_ = timer_stage_ = 0;
        last_cnp_ = next_cnp_;
        next_cnp_ = never;
        next_timer_ = last_cnp_ + settings_.timer;
    }

    void increase() {
        if (std::max(timer_stage_, byte_stage_) >= fast_recovery_steps) {
            const bool hyper = std::min(timer_stage_, byte_stage_) > fast_recovery_steps;
            target_ = std::min(target_ + increase_ * (hyper ? hyper_factor : 1), line_rate_);
        }
        rate_ = (rate_ + target_) / 2;
    }

    const Dcqcn& settings_;
    const double line_rate_;
    const double increase_;
    double rate_;
    double target_;
    double alpha_ = 1;
    uint64_t bytes_ = 0;
    uint64_t byte_stage_ = 0;
    uint64_t timer_stage_ = 0;
    Time last_cnp_ = -second;
    Time next_cnp_ = never;
    Time next_timer_ = never;
};

}  // namespace

std::unique_ptr<Control> make_dcqcn(const Knowledge& known, const Dcqcn& settings) {
    return std::make_unique<DcqcnControl>(known, settings);
}

}  // namespace mrc::sim::rival
