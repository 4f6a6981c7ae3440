// SPDX-License-Identifier: BSD-2-Clause
//
// SRD, of which only a sketch is public (IEEE Micro, 2020), so every number here is ours. It needs
// neither ECN nor trimming. One slow path is replaced, and the rate falls only if most paths are
// slow or less arrives than is sent.

#include <array>

#include "rivals/entropies.h"

namespace mrc::sim::rival {
namespace {

class SrdEntropies final : public Entropies {
public:
    SrdEntropies(const Knowledge& known, Random& random) : known_(known), random_(random) {
        for (uint32_t path = 0; path < paths_.size(); path++) {
            draw(path);
        }
    }

    uint32_t pick(Time) override { return paths_[next_++ % paths_.size()]; }

    void delivered(const Delivery& delivery) override {
        mean_rtt_ += (delivery.rtt - mean_rtt_) / (mean_rtt_ == 0 ? 1 : 16);
        if (delivery.rtt > mean_rtt_ + known_.target_delay / 4) {
            replace(delivery.entropy);
        }
    }

    bool lost(Time, uint32_t entropy, bool) override { return replace(entropy); }

private:
    // An entropy's top bits are the number of its path.
    static constexpr uint32_t path_bits = 6;
    static constexpr uint32_t path_shift = 32 - path_bits;

    void draw(uint32_t path) { paths_[path] = path << path_shift | random_.word() >> path_bits; }

    bool replace(uint32_t entropy) {
        const bool is_in_use = paths_[entropy >> path_shift] == entropy;
        if (is_in_use) {
            draw(entropy >> path_shift);
        }
        return is_in_use;
    }

    const Knowledge& known_;
    Random& random_;
    std::array<uint32_t, 1 << path_bits> paths_{};
    uint32_t next_ = 0;
    Time mean_rtt_ = 0;
};

// A rate, and a limit on the bytes in flight that follows from it. It changes once in a round trip.
class SrdControl final : public Control {
public:
    explicit SrdControl(const Knowledge& known) : known_(known) { set_rate(known.line_rate); }

    void on_send(Time now, uint32_t bytes) override {
        pace(now, bytes, rate_);
        round_.sent += bytes;
    }

    void on_ack(Time now, const Feedback& ack) override {
        round_.delivered += ack.bytes;
        if (ack.rtt == 0) {
            return;
        }
        round_.slow_lead += ack.rtt > full_rtt() ? 1 : -1;
        if (round_.start == never) {
            sent_before_ = round_.sent;
            round_ = {now};
        } else if (now - round_.start >= ack.srtt) {
            end_round(now);
        }
    }

    // Where trimmed headers fill a link, no ACK comes that could end a round.
    void on_trim(Time now, const Feedback&) override {
        if (now >= next_cut_) {
            set_rate(rate_ / 2);
            calm_rounds_ = 0;
            next_cut_ = now + full_rtt();
        }
    }

private:
    static constexpr double back_off = 0.9;
    static constexpr double packets_per_round = 0.25;
    static constexpr double growth = 0.25;
    static constexpr uint64_t rounds_before_growth = 32;
    static constexpr double shortfall = 0.6;
    static constexpr double least_share = 1e-4;

    struct Round {
        Time start = never;
        double sent = 0;
        double delivered = 0;
        int32_t slow_lead = 0;  // slow samples less quick ones
    };

    Time full_rtt() const { return known_.base_rtt + known_.target_delay; }

    void end_round(Time now) {
        const double seconds = in_seconds(now - round_.start);
        // A few packets are too few to tell a rate by.
        const bool falls_short = round_.delivered + 2 * known_.mtu < shortfall * sent_before_;
        if (round_.slow_lead > 0 || falls_short) {
            const double delivered = 8 * (round_.delivered + known_.mtu) / seconds;
            set_rate(std::clamp(delivered, rate_ / 2, back_off * rate_));
            calm_rounds_ = 0;
        } else {
            // The even step makes shares converge, and the growth fills a link that has come free.
            const double step = 8 * packets_per_round * known_.mtu / in_seconds(full_rtt());
            set_rate(rate_ + step + (++calm_rounds_ > rounds_before_growth ? growth * rate_ : 0));
        }
        sent_before_ = round_.sent;
        round_ = {now};
    }

    void set_rate(double rate) {
        rate_ = std::clamp(rate, least_share * known_.line_rate, known_.line_rate);
        const double bytes = rate_ / 8 * in_seconds(full_rtt());
        window = static_cast<uint32_t>(std::min<double>(bytes + known_.mtu, known_.max_window));
    }

    const Knowledge known_;
    double rate_ = 0;
    double sent_before_ = 0;
    uint64_t calm_rounds_ = 0;
    Time next_cut_ = 0;
    Round round_;
};

}  // namespace

std::unique_ptr<Entropies> make_srd_entropies(const Knowledge& known, Random& random) {
    return std::make_unique<SrdEntropies>(known, random);
}

std::unique_ptr<Control> make_srd_control(const Knowledge& known) {
    return std::make_unique<SrdControl>(known);
}

}  // namespace mrc::sim::rival
