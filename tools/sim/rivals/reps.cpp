// SPDX-License-Identifier: BSD-2-Clause
//
// REPS, with which Ultra Ethernet sprays. It reuses the entropies of packets that came through
// unmarked, and draws new ones when it has none. After a loss that no queue explains it freezes: it
// draws none, as any might be dead, and goes round those that it has.

#include <array>

#include "rivals/entropies.h"

namespace mrc::sim::rival {
namespace {

class Reps final : public Entropies {
public:
    Reps(const Knowledge& known, Random& random) : known_(known), random_(random) {}

    uint32_t pick(Time now) override {
        if (unused_ > 0) {
            return ring_[(stored_ - unused_--) % ring_.size()];
        }
        if (now < frozen_until_ && stored_ > 0) {
            return ring_[turn_++ % std::min<uint64_t>(stored_, ring_.size())];
        }
        return random_.word();
    }

    // An ACK covers several packets but echoes one entropy. Using that for all of them would soon
    // leave a flow with a few paths.
    void delivered(const Delivery& delivery) override {
        const uint32_t reuses = delivery.marked ? 0 : std::min(delivery.packets, max_reuses);
        for (uint32_t left = reuses; left > 0; left--) {
            ring_[stored_++ % ring_.size()] = delivery.entropy;
            unused_ = std::min<uint32_t>(unused_ + 1, ring_.size());
        }
    }

    bool lost(Time now, uint32_t, bool congested) override {
        if (congested || now < frozen_until_) {
            return false;
        }
        frozen_until_ = now + frozen_rtts * known_.base_rtt;
        return true;
    }

    // With no new entropies, each that goes unechoed is a path less.
    bool needs_each_ack(Time now) const override { return now < frozen_until_; }

private:
    static constexpr uint32_t max_reuses = 2;
    static constexpr Time frozen_rtts = 32;

    const Knowledge& known_;
    Random& random_;
    std::array<uint32_t, 8> ring_{};
    uint64_t stored_ = 0;
    uint32_t unused_ = 0;
    uint32_t turn_ = 0;
    Time frozen_until_ = 0;
};

}  // namespace

std::unique_ptr<Entropies> make_reps(const Knowledge& known, Random& random) {
    return std::make_unique<Reps>(known, random);
}

}  // namespace mrc::sim::rival
