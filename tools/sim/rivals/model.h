// SPDX-License-Identifier: BSD-2-Clause
//
// What sets the models apart, and what the QPs of one run share.

#pragma once

#include <cstring>
#include <unordered_map>

#include "rivals/controllers.h"
#include "rivals/entropies.h"
#include "rivals/rccc.h"

namespace mrc::sim::rival {

enum class Recovery : uint8_t {
    go_back_n,
    selective,
    idempotent,  // the receiver remembers nothing, and answers each packet by itself
    none,
};

struct Model {
    uint32_t data_headers;  // from UDP to the CRC
    uint32_t reply_headers;
    Recovery recovery;
    MakeEntropies entropies = nullptr;  // none on one path
    uint32_t packets_per_ack = 4;
    bool is_uet = false;  // its packets may be trimmed, and it changes path after a timeout
    uint32_t (*psn_range)(const Knowledge& known) = nullptr;

    bool sprays() const { return entropies != nullptr; }
};

enum class Kind : uint8_t { data, probe, ack, probe_ack, out_of_sequence, trimmed, grant };

// PSNs count from 0 and wrap at 32 bits.
struct Header {
    static constexpr int16_t no_offset = INT16_MIN;

    // The PSN of the bitmap's lowest bit. A probe names the oldest packet that is unaccounted for.
    uint32_t first_in_bitmap() const { return kind == Kind::probe_ack ? psn : psn - 48; }

    Time sent;  // a reply echoes this, the PSN, the mark and the tag
    uint64_t bitmap;
    uint32_t psn;
    uint32_t expected;
    uint32_t held_ns;  // by the receiver
    uint32_t credit;   // asked for, or in a reply granted
    // The latest arrivals, from psn. They may be farther apart than the bitmap reaches.
    std::array<int16_t, 8> recent;
    uint16_t payload;
    Kind kind;
    uint8_t csig;
    bool ends_message;
    bool ack_request;
    bool marked;
};
static_assert(sizeof(Header) <= sizeof(Packet::headers));

inline Header header_of(const Packet& packet) {
    Header header;
    std::memcpy(&header, packet.headers.data(), sizeof(header));
    return header;
}

inline Packet* with_header(Packet* packet, const Header& header) {
    std::memcpy(packet->headers.data(), &header, sizeof(header));
    return packet;
}

struct CreditPacers {
    std::unordered_map<uint32_t, CreditPacer> by_host;
};

class ModelStack final : public Stack {
public:
    explicit ModelStack(const World& world);

    std::unique_ptr<Qp> connect(Flow& flow, uint64_t bytes_per_step) override;
    Counters counters() const override;

    // Null without receiver credits.
    CreditPacer* pacer_at(uint32_t host);

    const Model model;
    Controllers controllers;
    const Knowledge& known = controllers.known;
    const bool has_tags;
    const bool is_trimmed;
    const Time timeout;

    struct {
        uint64_t discarded = 0;
        uint64_t timeouts = 0;
        uint64_t go_backs = 0;
        uint64_t probes = 0;
        uint64_t replies = 0;
        uint64_t grants = 0;
        uint64_t path_failures = 0;
        uint64_t peak_span = 0;
        Time peak_hop_delay = 0;
    } counts;

private:
    const World world_;
    uint32_t connections_ = 0;
};

// QPs are numbered in the order in which they are made.
std::unique_ptr<Qp> make_reliable_qp(ModelStack& stack, Flow& flow, uint64_t bytes_per_step,
                                     uint32_t number);
std::unique_ptr<Qp> make_unreliable_qp(ModelStack& stack, Flow& flow, uint64_t bytes_per_step,
                                       uint32_t number);

}  // namespace mrc::sim::rival
