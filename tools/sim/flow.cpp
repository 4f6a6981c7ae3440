// SPDX-License-Identifier: BSD-2-Clause

#include "flow.h"

namespace mrc::sim {
namespace {

constexpr size_t max_samples = 4096;

constexpr uint64_t divide_up(uint64_t dividend, uint64_t divisor) {
    return (dividend - 1) / divisor + 1;
}

}  // namespace

void Tally::add(Time now, uint64_t payload) {
    while (now >= interval * static_cast<Time>(samples.size())) {
        if (samples.size() == max_samples) {
            for (size_t i = 0; i < max_samples / 2; i++) {
                samples[i] = samples[2 * i] + samples[2 * i + 1];
            }
            samples.resize(max_samples / 2);
            interval *= 2;
        }
        samples.push_back(0);
    }
    samples.back() += payload;
    bytes += payload;
}

Qp::Qp(Flow& flow, uint64_t bytes_per_step)
    : flow_(flow),
      network_(flow.world.network),
      bytes_per_step_(bytes_per_step),
      messages_per_step_(divide_up(bytes_per_step, flow.world.scenario.workload.message)) {}

void Qp::release_step() {
    released_ += messages_per_step_;
    on_release();
}

void Qp::wake() {
    network_.nic(flow_.plan.hosts.source).wake(*this);
}

// As in the driver, a deadline that moves on lets the timer fire early.
void Qp::arm_timer(Time time) {
    if (time < timer_) {
        timer_ = std::max(time, now());
        network_.events.schedule(timer_, *this);
        pins++;
    }
}

void Qp::fire(Packet*) {
    pins--;
    if (timer_ == now() && !failed_) {
        timer_ = never;
        on_timer();
    }
}

Packet* Qp::make_packet(bool reply, uint32_t plane, uint32_t entropy, uint32_t udp_length) {
    const auto [source, destination] = flow_.plan.hosts;
    Packet* packet = network_.packets.take();
    *packet = {.qp = this,
               .source = reply ? destination : source,
               .destination = reply ? source : destination,
               .entropy = entropy,
               .size = static_cast<uint16_t>(network_.fabric.framing + ip_header + udp_length),
               .udp_length = static_cast<uint16_t>(udp_length),
               .plane = static_cast<uint8_t>(plane),
               .reply = reply};
    return packet;
}

uint32_t Qp::withdrawn_planes() const {
    return network_.nic(flow_.plan.hosts.source).withdrawn_planes |
           network_.nic(flow_.plan.hosts.destination).withdrawn_planes;
}

bool Qp::may_post(uint64_t message) const {
    return message < released_ && message - completed_ < flow_.world.scenario.workload.queue_depth;
}

uint32_t Qp::length_of(uint64_t message) const {
    const uint64_t full = flow_.world.scenario.workload.message;
    return std::min(full, bytes_per_step_ - message % messages_per_step_ * full);
}

void Qp::message_completed() {
    completed_++;
    if (has_completed()) {
        flow_.qp_ended(false);
    }
}

bool Qp::has_completed() const {
    return completed_ == messages_per_step_ * flow_.plan.steps;
}

void Qp::message_arrived() {
    if (++arrived_ % messages_per_step_ == 0) {
        flow_.step_arrived();
    }
}

void Qp::fail() {
    failed_ = true;
    flow_.qp_ended(true);
}

// Whole packets are dealt evenly to the QPs. One that would get none is left out.
std::vector<uint64_t> shares_of(const Transport& transport, uint64_t bytes) {
    std::vector<uint64_t> shares;
    uint64_t left = bytes;
    for (uint32_t qps = transport.qps; qps > 0 && left > 0; qps--) {
        uint64_t share = endless;
        if (left != endless) {
            share = std::min(left, divide_up(divide_up(left, transport.mtu), qps) * transport.mtu);
            left -= share;
        }
        shares.push_back(share);
    }
    return shares;
}

Flow::Flow(const World& where, const FlowPlan& what, Stack& stack)
    : world(where), plan(what), stack_(stack) {
    world.tally.open_flows++;
    if (plan.start != never) {
        world.network.events.schedule(plan.start, *this);
    }
}

void Flow::connect() {
    for (const uint64_t share : shares_of(world.scenario.transport, plan.bytes_per_step)) {
        qps_.push_back(stack_.connect(*this, share));
    }
    open_qps_ = qps_.size();
}

bool Flow::disconnect(std::span<const Qp* const> with_packets) {
    for (const auto& qp : qps_) {
        if (qp->pins > 0 || qp->is_ready ||
            std::binary_search(with_packets.begin(), with_packets.end(), qp.get(), std::less())) {
            return false;
        }
    }
    qps_.clear();
    return true;
}

void Flow::fire(Packet*) {
    if (qps_.empty()) {
        connect();
    }
    started = world.network.events.now();
    if (observer != nullptr) {
        observer->on_start(*this);
    }
    release_steps();
}

void Flow::release_steps() {
    while (started != never && steps_released_ < std::min(steps_allowed_, plan.steps)) {
        steps_released_++;
        for (const auto& qp : qps_) {
            qp->release_step();
        }
    }
}

std::optional<uint64_t> Flow::window() const {
    std::optional<uint64_t> sum;
    if (started == never || open_qps_ == 0) {
        return sum;
    }
    for (const auto& qp : qps_) {
        if (const auto window = qp->window()) {
            sum = sum.value_or(0) + *window;
        }
    }
    return sum;
}

void Flow::placed(uint32_t payload) {
    const Time now = world.network.events.now();
    counts.bytes += payload;
    counts.measured_bytes += now >= world.scenario.warmup ? payload : 0;
    world.tally.add(now, payload);
}

void Flow::step_arrived() {
    const auto has_next = [&](const auto& qp) { return qp->steps_arrived() > steps_arrived_; };
    while (std::all_of(qps_.begin(), qps_.end(), has_next)) {
        if (++steps_arrived_ == plan.steps && observer != nullptr) {
            observer->on_arrival(*this);
        }
        if (feeds != nullptr) {
            feeds->steps_allowed_++;
            feeds->release_steps();
        }
    }
}

void Flow::qp_ended(bool failed) {
    counts.failed_qps += failed;
    if (--open_qps_ > 0) {
        return;
    }
    const Time now = world.network.events.now();
    finished = counts.failed_qps == 0 ? now : never;
    world.tally.open_flows--;
    world.tally.ended_flows.push_back(this);
    if (observer != nullptr && finished != never) {
        observer->on_end(*this);
    }
    if (precedes != nullptr) {
        world.network.events.schedule(now, *precedes);
    }
}

Nscc resolve_nscc(const World& world) {
    constexpr double largest_window = (1 << 27) - 1;
    Nscc nscc = world.scenario.transport.nscc;
    if (nscc.base_rtt == 0) {
        nscc.base_rtt = std::clamp(world.network.base_rtt(), ns, second);
    }
    if (nscc.target_delay == 0) {
        const bool trims = world.scenario.fabric.link.overflow == Overflow::trim;
        nscc.target_delay = std::max(trims ? nscc.base_rtt * 3 / 4 : nscc.base_rtt, ns);
    }
    if (nscc.max_window == 0) {
        const double bdp = world.network.line_rate() / 8 * in_seconds(nscc.base_rtt);
        nscc.max_window = static_cast<uint64_t>(
            std::clamp<double>(1.5 * bdp, world.network.frame, largest_window));
    }
    return nscc;
}

mrc_cc_config cc_profile(const World& world, Controller controller) {
    const Transport& transport = world.scenario.transport;
    Nscc given{};
    if (transport.congestion == Congestion::configured) {
        given = resolve_nscc(world);
    } else if (transport.congestion != Congestion::driver_default) {
        given = transport.nscc;
    }
    mrc_cc_config profile = mrc_cc_defaults;
    profile.base_rtt = given.base_rtt / ns;
    profile.target_delay = given.target_delay / ns;
    profile.quick_adapt_delay = given.quick_adapt_delay / ns;
    profile.max_window = given.max_window;
    if (transport.congestion == Congestion::off || !is_in_engine(controller)) {
        profile.algorithm = MRC_CC_NONE;
    } else {
        profile.algorithm = controller == Controller::nscc ? MRC_CC_NSCC : MRC_CC_MEASURED;
    }
    return profile;
}

uint32_t link_mbps(const Network& network) {
    return static_cast<uint32_t>(std::clamp<double>(network.line_rate() / 1e6, 1, UINT32_MAX));
}

}  // namespace mrc::sim
