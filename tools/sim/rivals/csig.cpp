// SPDX-License-Identifier: BSD-2-Clause
//
// A controller for CSIG's tag of the greatest delay at any one hop. CSIG defines no controller, so
// this one takes the idea of Poseidon (NSDI 2023): a flow's target for that delay falls as its rate
// rises. Only its bottleneck can then slow it down, however many other queues it passes.

#include <cmath>

#include "rivals/control.h"

namespace mrc::sim::rival {
namespace {

class CsigControl final : public FractionalWindow {
public:
    using FractionalWindow::FractionalWindow;

    void on_ack(Time now, const Feedback& ack) override {
        rtt_ = ack.srtt;
        const double rate = 8 * packets_ * known_.mtu / in_seconds(rtt_);
        const double slowness = std::log(std::max(known_.line_rate / rate, 1.0));
        // The rate that this delay is the target of, as the same logarithm.
        const double delay = 1.0 * ack.hop_delay / known_.target_delay;
        const double deserved = (delay - least_target) * slowness_per_target;
        const double factor = std::min(std::exp(gain * (slowness - deserved)), 2.0);
        if (factor >= 1) {
            resize(packets_ + (factor - 1) * std::min(1.0 * ack.bytes / known_.mtu, packets_));
        } else {
            decrease(now, factor);
        }
    }

private:
    // In target delays: a quarter at the line rate, and one more at a thousandth of it.
    static constexpr double least_target = 0.25;
    static constexpr double slowness_per_target = 6.9;
    static constexpr double gain = 0.1;
};

}  // namespace

std::unique_ptr<Control> make_csig(const Knowledge& known) {
    return std::make_unique<CsigControl>(known);
}

}  // namespace mrc::sim::rival
