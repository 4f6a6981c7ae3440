// SPDX-License-Identifier: BSD-2-Clause
//
// Congestion controllers. As in the engine, one is told what is sent and what becomes of it, and
// answers with a window and a time to send. Sizes are of IP packets.

#pragma once

#include <algorithm>
#include <memory>

#include "units.h"

namespace mrc::sim {
struct Dcqcn;
}

namespace mrc::sim::rival {

// Every controller is told the same of its fabric.
struct Knowledge {
    Time base_rtt;
    Time target_delay;
    uint32_t max_window;
    uint32_t mtu;
    double line_rate;  // that one connection can reach, in bits per second
};

struct Feedback {
    Time rtt;  // 0 if unknown
    Time srtt;
    Time hop_delay;  // from a CSIG tag
    uint32_t bytes;  // newly acknowledged
    uint32_t inflight;
    uint16_t trigger_size;
    bool marked;
};

// By itself it holds nothing back.
class Control {
public:
    static constexpr uint32_t no_window = (1 << 27) - 1;

    virtual ~Control() = default;

    virtual void on_send(Time /*now*/, uint32_t /*bytes*/) {}
    virtual void on_blocked() {}
    virtual void on_ack(Time /*now*/, const Feedback& /*ack*/) {}
    virtual void on_trim(Time now, const Feedback& nack) { on_loss(now, nack.bytes); }
    virtual void on_loss(Time /*now*/, uint32_t /*bytes*/) {}

    uint32_t window = no_window;
    Time send_at = 0;

protected:
    // A sender that is late by up to one packet's time may make that up.
    void pace(Time now, uint32_t bytes, double rate) {
        const auto gap = static_cast<Time>(8.0 * bytes * second / rate);
        send_at = std::max(send_at, now - gap) + gap;
    }
};

// Swift's window, in packets. Below one packet it becomes a gap between packets.
class FractionalWindow : public Control {
public:
    explicit FractionalWindow(const Knowledge& known) : known_(known), rtt_(known.base_rtt) {
        resize(known.max_window);
    }

    void on_send(Time now, uint32_t) final {
        last_sent_ = now;
        resize(packets_);
    }
    void on_trim(Time now, const Feedback&) final { decrease(now, 0); }
    // A loss without delay is one path's failure, for the choice of paths to cure.
    void on_loss(Time now, uint32_t) final {
        if (rtt_ > known_.base_rtt + known_.target_delay) {
            decrease(now, 0);
        }
    }

protected:
    static constexpr double least_packets = 0.001;

    void resize(double packets) {
        const double most = std::max(1.0 * known_.max_window / known_.mtu, 1.0);
        packets_ = std::clamp(packets, least_packets, most);
        window = static_cast<uint32_t>(std::max(packets_, 1.0) * known_.mtu);
        send_at = packets_ < 1 ? last_sent_ + static_cast<Time>(1.0 * rtt_ / packets_) : 0;
    }

    // Once in a round trip, and to no less than half.
    void decrease(Time now, double factor) {
        if (now - decreased_ >= rtt_) {
            decreased_ = now;
            resize(packets_ * std::max(factor, 0.5));
        }
    }

    const Knowledge known_;
    double packets_ = 0;
    Time rtt_;

private:
    Time last_sent_ = 0;
    Time decreased_ = -second;
};

std::unique_ptr<Control> make_dcqcn(const Knowledge& known, const Dcqcn& settings);
std::unique_ptr<Control> make_swift(const Knowledge& known);
std::unique_ptr<Control> make_csig(const Knowledge& known);
std::unique_ptr<Control> make_srd_control(const Knowledge& known);
std::unique_ptr<Control> make_mp_rdma_control(const Knowledge& known);

}  // namespace mrc::sim::rival
