// SPDX-License-Identifier: BSD-2-Clause
//
// STrack's choice of paths: ECN alone steers it, through one bit for each entropy. Its window,
// which follows ECN and the RTT together, is modelled by NSCC.

#include <bitset>
#include <optional>
#include <utility>

#include "rivals/entropies.h"

namespace mrc::sim::rival {
namespace {

class StrackEntropies final : public Entropies {
public:
    StrackEntropies(const Knowledge& known, Random& random)
        : first_(random.word()),
          count_(std::clamp<uint32_t>(2 * (known.max_window / known.mtu), 8, most)) {}

    // Each packet forgives one entropy, so marks last longer the more there are.
    uint32_t pick(Time) override {
        if (clean_) {
            return *std::exchange(clean_, std::nullopt);
        }
        next_ = (next_ + 1) % count_;
        if (marked_[next_]) {
            marked_.reset(next_);
            do {
                next_ = (next_ + 1) % count_;
            } while (marked_[next_]);
        }
        return first_ + next_;
    }

    void delivered(const Delivery& delivery) override {
        marked_[delivery.entropy - first_] = delivery.marked;
        clean_ = delivery.marked ? std::nullopt : std::optional(delivery.entropy);
    }

    bool lost(Time, uint32_t entropy, bool) override {
        marked_.set(entropy - first_);
        return false;
    }

private:
    static constexpr uint32_t most = 256;

    const uint32_t first_;
    const uint32_t count_;
    uint32_t next_ = 0;
    std::optional<uint32_t> clean_;
    std::bitset<most> marked_;
};

}  // namespace

std::unique_ptr<Entropies> make_strack_entropies(const Knowledge& known, Random& random) {
    return std::make_unique<StrackEntropies>(known, random);
}

}  // namespace mrc::sim::rival
