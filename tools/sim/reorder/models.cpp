// SPDX-License-Identifier: BSD-2-Clause

#include "models.h"

namespace mrc::sim::reorder {
namespace {

constexpr u32 group_psns = 16;
constexpr u32 record_words = 32;

}  // namespace

void PoolGauge::on_request(const mrc_responder& /*receiver*/, const mrc_env& env,
                           mrc_request& /*request*/, bool /*placed*/) {
    usage_.peak_blocks = env.blocks->peak;
}

void FlatBitmap::on_request(const mrc_responder& receiver, const mrc_env& /*env*/,
                            mrc_request& request, bool placed) {
    const mrc_tracker& tracker = receiver.tracker;
    if (placed && request.ack_request && mrc_psn_after(request.psn, tracker.cack)) {
        requests_.insert(request.psn);
    }
    while (!requests_.empty() && !mrc_psn_after(*requests_.begin(), tracker.cack)) {
        requests_.erase(requests_.begin());
        request.owes_sack = request.owes_ack = true;
    }

    if (request.packet->opcode != MRC_OP_PROBE && mrc_psn_after(request.psn, tracker.cack)) {
        usage_.farthest = std::max(usage_.farthest, request.psn - tracker.cack);
    }
    if (tracker.highest > peak_span_) {
        usage_.sum_of_peak_spans += tracker.highest - peak_span_;
        usage_.sum_of_peak_lines += (tracker.highest + 127) / 128 - (peak_span_ + 127) / 128;
        peak_span_ = tracker.highest;
    }
}

// The group of cack + 1 always has a word of its own.
u32 RunLength::words(u32 cack) const {
    const size_t head = (cack + 1 - start_) / group_psns;
    u32 count = 1;
    for (size_t group = head + 1; group < arrivals_.size(); group++) {
        const u8 arrivals = arrivals_[group];
        count +=
            group == head + 1 || arrivals % group_psns != 0 || arrivals != arrivals_[group - 1];
    }
    return count;
}

void RunLength::on_request(const mrc_responder& receiver, const mrc_env& env, mrc_request& request,
                           bool placed) {
    FlatBitmap::on_request(receiver, env, request, placed);
    if (!placed) {
        return;
    }
    const size_t group = (request.psn - start_) / group_psns;
    arrivals_.resize(std::max(arrivals_.size(), group + 1));
    // Only a group's first and last arrivals change the number of words.
    if (++arrivals_[group] % group_psns > 1) {
        return;
    }
    usage_.overflowed -= overflowed_;
    overflowed_ = words(receiver.tracker.cack) > record_words;
    usage_.overflowed += overflowed_;
    usage_.peak_overflowed = std::max(usage_.peak_overflowed, usage_.overflowed);
}

bool BoundedBitmap::admits(const mrc_responder& receiver, u32 psn) {
    const bool fits = !mrc_psn_after(psn, receiver.tracker.cack + bits_);
    usage_.dropped += !fits;
    return fits;
}

ClearToSend::ClearToSend(Usage& usage, Flow& flow, Qp& qp, u32 first_psn, u32 chunks)
    : FlatBitmap(usage),
      flow_(flow),
      qp_(qp),
      first_psn_(first_psn),
      last_granted_(first_psn - 1 + chunks * chunk_packets) {}

void ClearToSend::on_request(const mrc_responder& receiver, const mrc_env& env,
                             mrc_request& request, bool placed) {
    FlatBitmap::on_request(receiver, env, request, placed);
    const u32 chunk = (request.psn - first_psn_) / chunk_packets;
    if (placed && ++arrivals_[chunk] == chunk_packets) {
        Network& network = flow_.world.network;
        arrivals_.erase(chunk);
        network.events.schedule(network.events.now() + network.base_rtt() / 2, *this);
    }
}

void ClearToSend::fire(Packet*) {
    last_granted_ += chunk_packets;
    flow_.world.network.nic(flow_.plan.hosts.source).wake(qp_);
}

void ClearToSend::before_sending(mrc_requester& sender) {
    sender.stream.range.limit =
        std::min<u32>(sender.stream.range.granted, last_granted_ - sender.stream.flight.cack);
}

}  // namespace mrc::sim::reorder
