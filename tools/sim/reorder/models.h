// SPDX-License-Identifier: BSD-2-Clause
//
// Other ways to track reordering, as Documentation/reordering.md states them. Each is laid over
// the engine's responder, whose own pool is then too large to refuse anything.

#pragma once

#include <set>

#include "tap.h"

namespace mrc::sim::reorder {

constexpr u32 chunk_packets = 128;

// What the QPs of one run have needed.
struct Usage {
    u32 peak_blocks = 0;
    u32 farthest = 0;                // beyond cack, of any write, even a trimmed one
    uint64_t sum_of_peak_spans = 0;  // of highest - cack
    uint64_t sum_of_peak_lines = 0;  // the same, each rounded up to 128 PSNs
    u32 overflowed = 0;              // run-length records, now
    u32 peak_overflowed = 0;
    uint64_t dropped = 0;
};

// The engine as it is.
class PoolGauge : public Tap {
public:
    explicit PoolGauge(Usage& usage) : usage_(usage) {}
    void on_request(const mrc_responder& receiver, const mrc_env& env, mrc_request& request,
                    bool placed) override;

private:
    Usage& usage_;
};

// It never refuses, and unlike the engine remembers every single ack request.
class FlatBitmap : public Tap {
public:
    explicit FlatBitmap(Usage& usage) : usage_(usage) {}
    void on_request(const mrc_responder& receiver, const mrc_env& env, mrc_request& request,
                    bool placed) override;

protected:
    Usage& usage_;

private:
    struct Earlier {
        bool operator()(u32 a, u32 b) const { return mrc_psn_before(a, b); }
    };

    std::set<u32, Earlier> requests_;
    u32 peak_span_ = 0;
};

// 32 words, each the bitmap of 16 aligned PSNs or a run of such groups that are all full or all
// empty. With more to record it borrows a flat bitmap, so it behaves as one.
class RunLength final : public FlatBitmap {
public:
    RunLength(Usage& usage, u32 first_psn) : FlatBitmap(usage), start_(first_psn & ~15U) {}
    void on_request(const mrc_responder& receiver, const mrc_env& env, mrc_request& request,
                    bool placed) override;

private:
    u32 words(u32 cack) const;

    u32 start_;
    std::vector<u8> arrivals_;  // in each group since start_
    bool overflowed_ = false;
};

// A bitmap that is shorter than the PSN range.
class BoundedBitmap final : public FlatBitmap {
public:
    BoundedBitmap(Usage& usage, u32 bits) : FlatBitmap(usage), bits_(bits) {}
    bool admits(const mrc_responder& receiver, u32 psn) override;

private:
    u32 bits_;
};

// The sender needs a grant for each chunk, and gets one whenever any chunk is complete. Grants
// take half the base RTT, and are never lost.
class ClearToSend final : public FlatBitmap, private Actor {
public:
    ClearToSend(Usage& usage, Flow& flow, Qp& qp, u32 first_psn, u32 chunks);
    void on_request(const mrc_responder& receiver, const mrc_env& env, mrc_request& request,
                    bool placed) override;
    void before_sending(mrc_requester& sender) override;

private:
    void fire(Packet*) override;

    Flow& flow_;
    Qp& qp_;
    u32 first_psn_;
    u32 last_granted_;
    std::map<u32, u32> arrivals_;  // in each open chunk
};

}  // namespace mrc::sim::reorder
