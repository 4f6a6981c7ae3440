// SPDX-License-Identifier: BSD-2-Clause
//
// Swift (SIGCOMM 2020, algorithm 1), with its fabric window alone: no simulated host is ever slow.

#include <cmath>

#include "rivals/control.h"

namespace mrc::sim::rival {
namespace {

class SwiftControl final : public FractionalWindow {
public:
    using FractionalWindow::FractionalWindow;

    void on_ack(Time now, const Feedback& ack) override {
        if (ack.rtt == 0) {
            return;
        }
        rtt_ = ack.rtt;
        const double excess = 1 - target() / static_cast<double>(ack.rtt);
        if (excess < 0) {
            const double step = packets_ < 1 ? paced_increase : increase / packets_;
            resize(packets_ + step * ack.bytes / known_.mtu);
        } else {
            decrease(now, 1 - beta * excess);
        }
    }

private:
    // These values are ours.
    static constexpr double increase = 1;
    static constexpr double paced_increase = 0.125;
    static constexpr double beta = 0.8;
    static constexpr double scaled_from = 0.1;
    static constexpr double scaled_to = 100;

    // Flow scaling (section 3.5): a small window has a higher target, which makes shares converge.
    double target() const {
        const auto root = [](double packets) { return 1 / std::sqrt(packets); };
        const double scale =
            (root(packets_) - root(scaled_to)) / (root(scaled_from) - root(scaled_to));
        return static_cast<double>(known_.base_rtt) +
               static_cast<double>(known_.target_delay) * (0.5 + std::clamp(scale, 0.0, 1.0));
    }
};

}  // namespace

std::unique_ptr<Control> make_swift(const Knowledge& known) {
    return std::make_unique<SwiftControl>(known);
}

}  // namespace mrc::sim::rival
