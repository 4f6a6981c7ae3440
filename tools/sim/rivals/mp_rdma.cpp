// SPDX-License-Identifier: BSD-2-Clause
//
// MP-RDMA (NSDI 2018) keeps no state for a path. Each ACK clocks the next packets onto the path
// that it echoes, so a path keeps its share for as long as it delivers. A mark shrinks the one
// window, and so withholds a packet from the marked path. A path that falls far behind is pruned.

#include <vector>

#include "rivals/entropies.h"

namespace mrc::sim::rival {
namespace {

class AckClock final : public Entropies {
public:
    AckClock(const Knowledge& known, Random& random) : known_(known), random_(random) {}

    uint32_t pick(Time now) override {
        if (clocked_.empty()) {
            return random_.word();
        }
        const uint32_t entropy = clocked_.back();
        clocked_.pop_back();
        if (now < next_trial_) {
            return entropy;
        }
        next_trial_ = now + known_.base_rtt;
        return random_.below(rtts_per_new_path) == 0 ? random_.word() : entropy;
    }

    void delivered(const Delivery& delivery) override {
        if (delivery.overtaken > mp_rdma_range(known_) / 2) {
            return;
        }
        for (int left = packets_per_ack; left > 0 && clocked_.size() < delivery.room; left--) {
            clocked_.insert(clocked_.begin(), delivery.entropy);
        }
    }

    bool lost(Time, uint32_t, bool) override { return false; }

private:
    static constexpr int packets_per_ack = 2;
    static constexpr uint32_t rtts_per_new_path = 100;

    const Knowledge& known_;
    Random& random_;
    std::vector<uint32_t> clocked_;  // what a NIC would have sent already; the oldest is last
    Time next_trial_ = 0;
};

class MpRdmaControl final : public Control {
public:
    explicit MpRdmaControl(const Knowledge& known) : known_(known) { resize(known.max_window); }

    void on_ack(Time, const Feedback& ack) override {
        const double change = ack.marked ? -0.5 : known_.mtu / bytes_;
        resize(bytes_ + change * ack.bytes);
    }

    // A lost packet brings no ACK, and so clocks out none in its place.
    void on_loss(Time, uint32_t bytes) override { resize(bytes_ - bytes); }

private:
    void resize(double bytes) {
        bytes_ = std::clamp<double>(bytes, known_.mtu, known_.max_window);
        window = static_cast<uint32_t>(bytes_);
    }

    const Knowledge known_;
    double bytes_ = 0;
};

}  // namespace

// The paper's 64 are for 40 Gb/s, so a larger window gets more.
uint32_t mp_rdma_range(const Knowledge& known) {
    return std::max(64U, 2 * (known.max_window / known.mtu));
}

std::unique_ptr<Entropies> make_mp_rdma_entropies(const Knowledge& known, Random& random) {
    return std::make_unique<AckClock>(known, random);
}

std::unique_ptr<Control> make_mp_rdma_control(const Knowledge& known) {
    return std::make_unique<MpRdmaControl>(known);
}

}  // namespace mrc::sim::rival
