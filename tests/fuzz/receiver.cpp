// SPDX-License-Identifier: BSD-2-Clause
//
// Any requests into responders that share a small pool, with their copies ending in any order.
// Some that come early are held, and some find no receive.

#include <list>
#include <map>
#include <utility>

#include "support.h"

namespace mrc::test {
namespace {

constexpr u32 most_claims = 8;

class Responder {
public:
    Responder(Choices& choices, Host& host, const mrc_responder_policy& policy)
        : choices_(choices), host_(host), policy_(policy) {
        const mrc_responder_config config{
            .ev_set = &host.paths,
            .first_psn = choices.psn_near(MRC_PSN_MASK - 100),
            .path_mtu = static_cast<u16>(256 << choices.between(0, 4)),
            .max_immediates = static_cast<u16>(1024 - choices.between(0, 1024)),
            .mpr = static_cast<u8>(choices.between(1, 255)),
            .dynamic_mpr = choices.flag(),
            .flow_control = choices.flag(),
            .extension = choices.flag(),
        };
        mrc_responder_init(&receiver_, &config);
        whole_ = last_ = receiver_.tracker.cack;
    }
    Responder(const Responder&) = delete;

    ~Responder() {
        for (Arrival& arrival : copying_) {
            mrc_responder_abandon(&receiver_, host_.env(), &arrival.request);
        }
        while (mrc_responder_take_held(&receiver_) != nullptr) {
        }
        mrc_responder_release(&receiver_, host_.env());
    }

    // Runs reach the tracker's deeper levels with few bytes of input.
    void receive_run() {
        mrc_packet packet = any_request();
        const u32 stride = choices_.between(1, 4) * (choices_.flag() ? -1 : 1);
        const bool interleaves = choices_.flag();
        const bool ordered = choices_.flag() || mrc_opcode_has(packet.opcode, MRC_OPCODE_IN_TURN);
        for (u32 left = 1 + choices_.of_bits(7); left > 0 && !failed_; left--) {
            const bool claimed = receive(packet);
            if (claimed && ordered &&
                mrc_responder_is_early(&receiver_, &copying_.back().request)) {
                hold(copying_.back().request);
                copying_.pop_back();
            } else if (claimed && (!interleaves || copying_.size() > most_claims)) {
                commit(std::prev(copying_.end()), find_receive(packet.opcode));
            }
            last_ = packet.psn;
            packet.psn = (packet.psn + stride) & MRC_PSN_MASK;
        }
    }

    void end_a_copy() {
        if (resuming_ != nullptr && !failed_ && choices_.flag()) {
            mrc_request none{};
            resume(none);
            reply(none);
        }
        if (!copying_.empty() && !failed_) {
            const auto arrival =
                std::next(copying_.begin(), choices_.between(0, copying_.size() - 1));
            commit(arrival,
                   choices_.rarely() ? MRC_FAULT_RKEY : find_receive(arrival->packet.opcode));
        }
    }

private:
    struct Arrival {
        mrc_packet packet;
        mrc_request request;
    };

    // Without the extension that ends the connection, so it has to be rare.
    mrc_fault any_lack_of_receives() {
        const bool lacks =
            receiver_.config.extension ? choices_.between(0, 7) == 7 : choices_.rarely();
        return lacks ? MRC_FAULT_NO_RECEIVE : MRC_FAULT_NONE;
    }

    mrc_fault find_receive(u8 opcode) {
        const bool begins_send = mrc_opcode_has(opcode, MRC_OPCODE_IN_TURN) &&
                                 mrc_opcode_has(opcode, MRC_OPCODE_FIRST) &&
                                 !mrc_opcode_has(opcode, MRC_OPCODE_ANSWERED);
        return begins_send ? any_lack_of_receives() : MRC_FAULT_NONE;
    }

    // Turns a write into a request of the extension.
    void extend(mrc_packet& packet) {
        const bool first = mrc_opcode_has(packet.opcode, MRC_OPCODE_FIRST);
        const bool last = mrc_opcode_has(packet.opcode, MRC_OPCODE_LAST);
        const mrc_operation operation = choices_.PickValueInArray(
            {MRC_SEND, MRC_SEND_IMM, MRC_SEND_INV, MRC_READ, MRC_COMPARE_SWAP, MRC_FETCH_ADD});
        if (mrc_operation_has(operation, MRC_OPCODE_ANSWERED)) {
            packet.opcode = mrc_opcode_for(operation, true, true);
            packet.payload_length = operation == MRC_READ ? 0 : sizeof(mrc_operands);
            packet.data.length = operation == MRC_READ ? choices_.of_bits(32) : MRC_ATOMIC_SIZE;
            return;
        }
        packet.opcode = mrc_opcode_for(operation, first, last);
        packet.data.offset = first ? 0 : (1 + last) * packet.payload_length;
        if (choices_.rarely()) {
            packet.data.offset = choices_.any<u32>();
        }
    }

    mrc_packet any_request() {
        const u32 mtu = receiver_.config.path_mtu;
        mrc_packet packet{
            .psn = choices_.psn_near(choices_.flag() ? last_ : whole_ + 1),
            .opcode = static_cast<u8>(choices_.between(MRC_OP_WRITE_FIRST, MRC_OP_WRITE_ONLY_IMM)),
            .ack_request = choices_.flag(),
            .resent = choices_.flag(),
        };
        packet.payload_length = mtu;
        packet.data.length = packet.opcode >= MRC_OP_WRITE_ONLY ? mtu : 3 * mtu;
        if (receiver_.config.extension ? choices_.flag() : choices_.rarely()) {
            extend(packet);
        }
        if (choices_.rarely() && mrc_opcode_has(packet.opcode, MRC_OPCODE_PAYLOAD)) {
            packet.payload_length = choices_.between(0, 9000);
            packet.data.length = choices_.any<u32>();
        } else if (choices_.rarely()) {
            packet.opcode = choices_.flag() ? MRC_OP_PROBE : MRC_OP_WRITE_FIRST - 1;
            packet.payload_length = 0;
        }
        return through_the_wire(packet);
    }

    bool receive(const mrc_packet& packet) {
        Arrival& arrival = copying_.emplace_back(Arrival{packet});
        arrival.request = {.packet = &arrival.packet,
                           .policy = &policy_,
                           .arrived_ns = host_.now,
                           .udp_length = static_cast<u16>(mrc_wire_udp_length(&packet))};
        if (packet.resent && choices_.rarely()) {
            arrival.request.refusal = choices_.flag() ? MRC_NACK_TRIMMED : MRC_NACK_NO_PKT_BUFFER;
        }
        if (mrc_responder_claim(&receiver_, host_.env(), &arrival.request)) {
            const u32 ahead = arrival.request.psn - receiver_.tracker.cack;
            require(ahead >= 1 && ahead <= u32{receiver_.config.mpr} * MRC_MPR_UNIT,
                    "a claim is within the range");
            require(packet.payload_length <= receiver_.config.path_mtu, "a payload fits the MTU");
            require(receiver_.config.extension || !mrc_opcode_is_extension(packet.opcode),
                    "an MRC responder takes only writes");
            require(!mrc_opcode_carries(packet.opcode, MRC_HEADER_OETH) ||
                        u64{packet.data.offset} + packet.payload_length <= packet.data.length,
                    "a payload lies within its Send");
            return true;
        }
        require(arrival.request.nack != MRC_NACK_NO_BITMAP ||
                    arrival.request.psn != receiver_.tracker.cack + 1,
                "the packet that advances the window needs no room");
        // A probe or a duplicate makes what has found no receive due again.
        deliver(arrival.request);
        resume(arrival.request);
        reply(arrival.request);
        copying_.pop_back();
        return false;
    }

    void hold(mrc_request& request) {
        mrc_held* held = choices_.rarely() ? nullptr : &held_[request.psn];
        mrc_responder_hold(&receiver_, host_.env(), &request, held);
        reply(request);
    }

    // Leaves the last copy open, so that arrivals meet it.
    void resume(mrc_request& request) {
        for (u32 left = choices_.of_bits(8); resuming_ != nullptr && left > 0; left--) {
            const mrc_fault fault =
                choices_.rarely() ? MRC_FAULT_RKEY : find_receive(resuming_->opcode);
            require(resuming_->psn == whole_ + 1, "a held packet is placed in its turn");
            place(resuming_->psn, resuming_->opcode, fault);
            const bool done = mrc_responder_resumed(&receiver_, host_.env(), &request,
                                                    std::exchange(resuming_, nullptr), fault);
            require(done == (fault != MRC_FAULT_NO_RECEIVE),
                    "only a Send that has no receive is kept");
            deliver(request);
        }
    }

    void commit(std::list<Arrival>::iterator arrival, mrc_fault fault) {
        mrc_request& request = arrival->request;
        place(request.psn, arrival->packet.opcode, fault);
        mrc_responder_commit(&receiver_, host_.env(), &request, fault);
        deliver(request);
        resume(request);
        reply(request);
        copying_.erase(arrival);
    }

    void place(u32 psn, u8 placed_opcode, mrc_fault fault) {
        if (fault == MRC_FAULT_NONE) {
            require(placed_.emplace(psn, placed_opcode).second, "no packet is placed twice");
        }
        pass_what_is_placed();
    }

    // It stops at an immediate.
    void pass_what_is_placed() {
        while (placed_.contains(whole_ + 1) &&
               !mrc_opcode_has(placed_[whole_ + 1], MRC_OPCODE_STASHED)) {
            messages_ += mrc_opcode_has(placed_[++whole_], MRC_OPCODE_LAST);
        }
    }

    void deliver(mrc_request& request) {
        while (const mrc_immediate* immediate = mrc_responder_due(&receiver_)) {
            const u32 psn = immediate->psn;
            require(psn == whole_ + 1 && placed_.contains(psn),
                    "immediates come in order, after all earlier data");
            const mrc_fault fault = any_lack_of_receives();
            if (fault == MRC_FAULT_NONE) {
                whole_++;
                messages_++;
                pass_what_is_placed();
            } else if (receiver_.config.extension && request.awaits_delivery &&
                       request.psn == psn) {
                // It came in its turn, so no SACK may have shown it, and it has to come again.
                placed_.erase(psn);
            }
            mrc_responder_delivered(&receiver_, host_.env(), &request, fault);
        }
        require(receiver_.fault_syndrome != 0 ||
                    (receiver_.tracker.cack == whole_ && receiver_.messages == messages_ &&
                     (receiver_.not_ready || !placed_.contains(whole_ + 1))),
                "no placed packet is forgotten");
        if (mrc_responder_can_resume(&receiver_)) {
            require(resuming_ == nullptr, "held packets are placed one at a time");
            resuming_ = mrc_responder_resume(&receiver_);
        }
    }

    void reply(const mrc_request& request) {
        mrc_replies replies;
        mrc_responder_reply(&receiver_, host_.env(), &request, &replies);
        failed_ = replies.failure != 0;
        require(replies.count <= std::size(replies.output), "the replies fit their room");
        require(!mrc_psn_after(receiver_.tracker.cack, whole_), "no hole is acknowledged");
        for (u32 i = 0; i < replies.count; i++) {
            require(replies.output[i].ev_index < host_.paths.count,
                    "a reply takes an EV that exists");
            require(receiver_.config.extension ||
                        !mrc_opcode_is_extension(replies.output[i].packet.opcode),
                    "an MRC responder speaks only MRC");
            if (replies.output[i].packet.opcode == MRC_OP_SACK) {
                check(replies.output[i].packet.sack);
            }
        }
    }

    void check(const mrc_sack& sack) const {
        const u32 cack = receiver_.tracker.cack;
        for (u64 bits = sack.bitmap; bits != 0; bits &= bits - 1) {
            const u32 psn = cack + sack.bitmap_offset + __builtin_ctzll(bits);
            require(psn == cack || placed_.contains(psn) || held_.contains(psn),
                    "a SACK shows only what was placed or held");
        }
    }

    Choices& choices_;
    Host& host_;
    const mrc_responder_policy& policy_;
    mrc_responder receiver_{};
    std::list<Arrival> copying_;
    std::map<u32, u8> placed_;  // the opcode of each PSN
    std::map<u32, mrc_held> held_;
    mrc_held* resuming_ = nullptr;
    u32 whole_;  // all up to here is placed and delivered
    u32 last_;
    u32 messages_ = 0;
    bool failed_ = false;
};

void run(Choices& choices, Host& host) {
    host.blocks.resize(choices.any<u8>());
    mrc_responder_policy policy{.sack_threshold = MRC_DEFAULT_SACK_THRESHOLD, .trim_nacks = true};
    std::array<Responder, 2> responders{{{choices, host, policy}, {choices, host, policy}}};
    while (choices.remaining_bytes() > 0) {
        Responder& responder = responders[choices.flag()];
        switch (choices.between(0, 7)) {
        case 5:
        case 6:
            responder.end_a_copy();
            break;
        case 7:
            host.now += choices.of_bits(30);
            policy.mpr_limit = choices.any<u8>();
            host.out_of_memory = [is_short = choices.flag()] { return is_short; };
            break;
        default:
            responder.receive_run();
        }
    }
}

}  // namespace
}  // namespace mrc::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    mrc::test::fuzz_engine(data, size, mrc::test::run);
    return 0;
}
