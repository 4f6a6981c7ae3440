// SPDX-License-Identifier: BSD-2-Clause
//
// Any replies, responses, posts, delays and changes of paths into a requester.

#include <set>
#include <span>

#include "support.h"

namespace mrc::test {
namespace {

constexpr u32 queue_depth = 16;
constexpr u32 max_run = 64;

class Requester {
public:
    Requester(Choices& choices, Host& host) : choices_(choices), host_(host) {
        host.paths.resize(choices.between(1, 20));
        host.paths.hashed = host.paths.count <= 8 && choices.flag();
        const mrc_requester_config config{
            .messages = ring_.data(),
            .message_mask = queue_depth - 1,
            .ev_set = &host.paths,
            .qps_per_peer = static_cast<u32>(choices.of_bits(16)),
            .peers = static_cast<u32>(choices.of_bits(16)),
            .first_psn = choices.psn_near(MRC_PSN_MASK - 100),
            .first_response_psn = choices.psn_near(MRC_PSN_MASK - 100),
            .timer_floor_ns = 10 * us,
            .path_mtu = static_cast<u16>(256 << choices.between(0, 4)),
            .max_immediates = static_cast<u16>(choices.between(1, 8)),
            .retry = {.timeout = static_cast<u8>(choices.between(0, MRC_MAX_TIMEOUT)),
                      .linear = static_cast<u8>(choices.between(0, 7)),
                      .exponential = static_cast<u8>(choices.between(0, MRC_RETRY_FOREVER))},
            .mpr = static_cast<u8>(choices.between(1, 255)),
            .dynamic_mpr = choices.flag(),
            .timestamps = choices.flag(),
            .peer_service_time = choices.flag(),
            .extension = choices.flag(),
        };
        mrc_requester_init(&requester_, host.env(), &config);
        const u8 reads = choices.between(0, queue_depth);
        mrc_requester_set_rc_limits(&requester_, reads, choices.between(0, MRC_RNR_RETRY_FOREVER));
    }
    Requester(const Requester&) = delete;
    ~Requester() {
        mrc_requester_release(&requester_, host_.env());
        mrc_responder_release(&receiver_, host_.env());
    }

    bool has_failed() const { return mrc_requester_failure(&requester_) != MRC_REQUESTER_OK; }

    void step() {
        switch (choices_.between(0, 12)) {
        case 0:
            post();
            break;
        case 1:
            host_.now += choices_.of_bits(36);
            break;
        case 2:
            expire();
            break;
        case 3:
            change_host();
            break;
        case 4:
            receive(any_nack());
            break;
        case 5:
            receive(any_ack());
            break;
        case 6:
            receive(any_rnr_nak());
            break;
        case 7:
        case 8:
            take_response();
            break;
        default:
            receive(any_sack());
        }
        complete();
        check_state();
        if (!has_failed() && choices_.between(0, 3) != 3) {
            send();
        }
    }

private:
    static bool is_answered(const mrc_message& message) {
        return has(message, MRC_OPCODE_ANSWERED);
    }
    static bool has(const mrc_message& message, mrc_opcode_flag flag) {
        return mrc_operation_has(static_cast<mrc_operation>(message.operation), flag);
    }

    u32 mtu() const { return requester_.stream.config.path_mtu; }
    u32 packets_for(const mrc_message& message) const {
        return message.length > 0 ? (message.length - 1) / mtu() + 1 : 1;
    }

    void complete() {
        while (mrc_requester_complete(&requester_)) {
            require(mrc_requester_unsent(&requester_) <= queued(),
                    "no message completes before it is sent");
            require(mrc_requester_completed(&requester_) <= oldest_being_copied_,
                    "none completes during its copy");
            const u32 entry = (mrc_requester_completed(&requester_) - 1) % queue_depth;
            require(
                !is_answered(ring_[entry]) || answers_[entry].size() == packets_for(ring_[entry]),
                "none completes before its whole response is in place");
        }
    }

    void post() {
        const u32 last = requester_.extension ? MRC_FETCH_ADD : MRC_WRITE_IMM;
        mrc_message message{.length = static_cast<u32>(choices_.of_bits(31)),
                            .operation = static_cast<u8>(choices_.between(MRC_WRITE, last)),
                            .fenced = choices_.between(0, 7) == 7};
        if (has(message, MRC_OPCODE_ATOMIC)) {
            message.length = MRC_ATOMIC_SIZE;
        } else if (message.operation == MRC_SEND && choices_.flag()) {
            message.operation = MRC_SEND_INV;
        }
        message.rkey = choices_.flag();
        if (queued() < queue_depth) {
            answers_[mrc_requester_posted(&requester_) % queue_depth].clear();
            mrc_requester_post(&requester_, &message);
        }
    }

    void send() {
        mrc_requester_unpin(&requester_);
        oldest_being_copied_ = UINT32_MAX;
        complete();
        const u32 room = choices_.between(1, max_run);
        const bool pauses = choices_.flag();
        std::array<mrc_output, max_run> run;
        const u32 count = mrc_requester_plan(&requester_, host_.env(), run.data(), room, pauses);
        require(count <= room, "a run fits its room");
        // It is the target that repairs a response, and endless retries wait for ever.
        const bool patient = requester_.awaited.deadline_ns == MRC_NEVER;
        require(count == room || has_failed() || mrc_requester_awaits_post(&requester_) ||
                    patient || mrc_requester_wake_ns(&requester_) != MRC_NEVER,
                "a requester that waits has a timer");

        for (const mrc_output& output : std::span(run).first(count)) {
            require(output.ev_index < host_.paths.count, "a packet takes an EV that exists");
            if (mrc_opcode_kind(output.packet.opcode) == MRC_PACKET_DATA) {
                check_data(output);
            }
        }
        require(!pauses || count < room || run[count - 1].packet.ack_request ||
                    run[count - 1].packet.opcode == MRC_OP_PROBE,
                "the last packet before a pause asks for an answer");
    }

    u32 queued() const {
        return mrc_requester_posted(&requester_) - mrc_requester_completed(&requester_);
    }

    void check_state() const {
        const mrc_stream& stream = requester_.stream;
        const bool repairing = stream.flight.lost > 0 || stream.flight.resent > 0;
        require(stream.state != MRC_STREAM_OPEN || !repairing, "an open stream has lost nothing");
        require(stream.state != MRC_STREAM_RECOVERY || repairing, "recovery ends with its repairs");
        require(has_failed() || stream.state == MRC_STREAM_BACKOFF ||
                    stream.state == MRC_STREAM_PAUSED ||
                    (stream.state == MRC_STREAM_LOSS) == (stream.timers.timeouts > 0),
                "the state of loss lasts from a timeout until progress");
    }

    // The host copies what it is told to.
    void check_data(const mrc_output& output) {
        require(output.message >= mrc_requester_completed(&requester_) &&
                    output.message < mrc_requester_posted(&requester_),
                "a payload is of a message in the queue");
        const mrc_message& message = ring_[output.message % queue_depth];
        u64 length = message.length;
        if (is_answered(message)) {
            length = has(message, MRC_OPCODE_ATOMIC) ? sizeof(mrc_operands) : 0;
        }
        require(requester_.awaited.count <= requester_.awaited.max, "max_rd_atomic is kept");
        require(output.packet.payload_length <= mtu() &&
                    u64{output.offset} + output.packet.payload_length <= length,
                "a payload lies within its message");
        require(requester_.stream.flight.next - 1 - requester_.stream.flight.cack <=
                    u32{requester_.stream.config.mpr} * MRC_MPR_UNIT,
                "the PSN range is kept");
        oldest_being_copied_ = std::min(oldest_being_copied_, output.message);
    }

    void expire() {
        const u64 wake = mrc_requester_wake_ns(&requester_);
        if (wake != MRC_NEVER) {
            host_.now = std::max(host_.now, wake);
        }
        mrc_requester_on_timer(&requester_, host_.env());
        require(has_failed() || mrc_requester_wake_ns(&requester_) > host_.now,
                "the timer does not spin");
    }

    void change_host() {
        host_.paths.policy = choices_.between(0, MRC_POLICIES - 1);
        host_.paths.orders[choices_.between(0, host_.paths.count - 1)].denied = choices_.flag();
        host_.avoided_ports = choices_.any<u8>() << 1;
        host_.out_of_memory = [is_short = choices_.flag()] { return is_short; };
    }

    void receive(mrc_packet packet) {
        packet.resent = choices_.flag();
        packet.timestamp.value = choices_.of_bits(16);
        host_.now += choices_.of_bits(22);
        packet = through_the_wire(packet);
        mrc_requester_on_reply(&requester_, host_.env(), &packet);
    }

    u32 psn_in_flight() {
        const mrc_flight& flight = requester_.stream.flight;
        if (choices_.between(0, 7) == 7) {
            return choices_.psn_near(flight.cack);
        }
        return (flight.cack + choices_.between(0, flight.next - 1 - flight.cack)) & MRC_PSN_MASK;
    }

    mrc_packet any_sack() {
        const u32 cack = psn_in_flight();
        const u32 base = psn_in_flight();
        mrc_packet packet{.psn = cack, .opcode = MRC_OP_SACK};
        packet.sack = {
            .bitmap = choices_.of_bits(63) &
                      mrc_low_bits(
                          choices_.flag() ? 64 : (requester_.stream.flight.next - base) & 0xffff),
            .cack_psn = cack,
            .rcvd_bytes =
                static_cast<u32>(requester_.stream.acks.rcvd_bytes + choices_.of_bits(24)),
            .trigger_offset = static_cast<s16>(psn_in_flight() - cack),
            .bitmap_offset = static_cast<s16>(base - cack),
            .ooo_count = static_cast<u16>(choices_.of_bits(15)),
            .mpr = choices_.any<u8>(),
            .mark = static_cast<u8>(choices_.between(0, 3)),
            .penalty = static_cast<u8>(choices_.of_bits(7)),
            .restore_window = choices_.flag(),
        };
        if (choices_.between(0, 7) == 7) {
            packet.sack.probe_reply = true;
            packet.sack.trigger_offset =
                static_cast<s16>(requester_.stream.probes.id - choices_.of_bits(16));
        }
        return packet;
    }

    mrc_packet any_nack() {
        mrc_packet packet{.psn = psn_in_flight(), .opcode = MRC_OP_NACK};
        packet.nack = {.psn = packet.psn, .reason = static_cast<u8>(choices_.between(1, 0x1a))};
        return packet;
    }

    mrc_packet any_ack() {
        mrc_packet packet{.psn = psn_in_flight(), .opcode = MRC_OP_ACK};
        packet.ack = {.msn = choices_.psn_near(mrc_requester_completed(&requester_)),
                      .syndrome = choices_.rarely() ? choices_.any<u8>() : u8{MRC_SYNDROME_ACK}};
        return packet;
    }

    mrc_packet any_rnr_nak() {
        const u32 oldest = (mrc_stream_acked_psn(&requester_.stream) + 1) & MRC_PSN_MASK;
        mrc_packet packet{.psn = choices_.flag() ? psn_in_flight() : oldest,
                          .opcode = MRC_OP_RNR_NAK};
        packet.ack.syndrome = choices_.rarely()
                                  ? choices_.any<u8>()
                                  : MRC_SYNDROME_RNR | choices_.between(0, MRC_RNR_TIMER);
        return packet;
    }

    // A right answer to some message, which need not have been sent or be one that gets any.
    mrc_packet any_response() {
        const u32 index = mrc_requester_completed(&requester_) + choices_.of_bits(4);
        const mrc_message& message = ring_[index % queue_depth];
        const u32 position = choices_.of_bits(12) % packets_for(message);
        mrc_packet packet{
            .psn = (message.response_psn + position) & MRC_PSN_MASK,
            .payload_length = std::min(message.length - position * mtu(), mtu()),
            .opcode = has(message, MRC_OPCODE_ATOMIC)
                          ? u8{MRC_OP_ATOMIC_RESPONSE}
                          : mrc_opcode_for(MRC_READ_RESPONSE, position == 0,
                                           position + 1 == packets_for(message)),
            .ack_request = choices_.flag(),
        };
        packet.data = {.length = message.length,
                       .offset = position * mtu(),
                       .rqmsn = static_cast<u16>(index + 1)};
        return packet;
    }

    void spoil(mrc_packet& packet) {
        switch (choices_.between(0, 4)) {
        case 0:
            packet.psn = choices_.psn_near(packet.psn);
            break;
        case 1:
            packet.data.length = choices_.of_bits(32);
            break;
        case 2:
            packet.data.offset = choices_.of_bits(32);
            break;
        case 3:
            packet.payload_length = choices_.of_bits(13);
            break;
        default:
            packet.opcode = choices_.flag() ? MRC_OP_READ_RESPONSE_DENIED : MRC_OP_RESPONSE_PROBE;
            packet.payload_length = 0;
        }
    }

    // As the driver does it.
    void take_response() {
        if (!mrc_responder_is_started(&receiver_)) {
            if (!mrc_requester_expects_responses(&requester_)) {
                return;
            }
            const mrc_responder_config config{.ev_set = &host_.paths,
                                              .path_mtu = static_cast<u16>(mtu())};
            mrc_response_receiver_init(&receiver_, &config, &requester_);
        }
        mrc_packet packet = any_response();
        if (choices_.between(0, 7) == 7) {
            spoil(packet);
        }
        packet = through_the_wire(packet);
        const mrc_responder_policy policy{.sack_threshold = MRC_DEFAULT_SACK_THRESHOLD};
        mrc_request request{.packet = &packet,
                            .policy = &policy,
                            .arrived_ns = host_.now,
                            .udp_length = static_cast<u16>(mrc_wire_udp_length(&packet))};
        if (mrc_responder_claim(&receiver_, host_.env(), &request)) {
            place_response(request);
        }
        mrc_replies replies;
        mrc_responder_reply(&receiver_, host_.env(), &request, &replies);
        for (const mrc_output& reply : std::span(replies.output).first(replies.count)) {
            require(mrc_opcode_has(reply.packet.opcode, MRC_OPCODE_RESPONSE_STREAM),
                    "a response is answered on its own stream");
        }
        mrc_requester_on_responses(&requester_, host_.env(), &receiver_, &request, replies.failure);
    }

    void place_response(mrc_request& request) {
        const mrc_packet& packet = *request.packet;
        u32 index = 0;
        if (!mrc_requester_match_response(&requester_, host_.env(), &request, &index)) {
            mrc_responder_abandon(&receiver_, host_.env(), &request);
            return;
        }
        const mrc_message& message = ring_[index % queue_depth];
        require(index - mrc_requester_completed(&requester_) <
                        queued() - mrc_requester_unsent(&requester_) &&
                    is_answered(message),
                "a response is to a Read or an atomic that has been sent");
        require(u64{packet.data.offset} + packet.payload_length <= message.length,
                "a response lies within its buffer");
        const bool denied = packet.opcode == MRC_OP_READ_RESPONSE_DENIED;
        require(denied || answers_[index % queue_depth].insert(packet.data.offset).second,
                "no response is placed twice");
        mrc_responder_commit(&receiver_, host_.env(), &request,
                             denied ? MRC_FAULT_DENIED : MRC_FAULT_NONE);
    }

    Choices& choices_;
    Host& host_;
    std::array<mrc_message, queue_depth> ring_{};
    std::array<std::set<u32>, queue_depth> answers_;  // the offsets that responses have filled
    mrc_requester requester_{};
    mrc_responder receiver_{};  // of responses
    u32 oldest_being_copied_ = UINT32_MAX;
};

void run(Choices& choices, Host& host) {
    Requester requester(choices, host);
    while (choices.remaining_bytes() > 0 && !requester.has_failed()) {
        requester.step();
    }
}

}  // namespace
}  // namespace mrc::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    mrc::test::fuzz_engine(data, size, mrc::test::run);
    return 0;
}
