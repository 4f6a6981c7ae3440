// SPDX-License-Identifier: BSD-2-Clause
//
// Any replies, posts, delays and changes of paths into a requester.

#include "support.h"

namespace mrc::test {
namespace {

constexpr u32 queue_depth = 16;

class Requester {
public:
    Requester(Choices& choices, Host& host) : choices_(choices), host_(host) {
        host.paths.resize(choices.between(1, 20));
        host.paths.hashed = host.paths.count <= 8 && choices.flag();
        const mrc_requester_config config{
            .messages = ring_.data(),
            .message_mask = queue_depth - 1,
            .paths = &host.paths,
            .qps_per_peer = static_cast<u32>(choices.of_bits(16)),
            .peers = static_cast<u32>(choices.of_bits(16)),
            .first_psn = choices.psn_near(MRC_PSN_MASK - 100),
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
        };
        mrc_requester_init(&sender_, host.env(), &config);
    }
    Requester(const Requester&) = delete;
    ~Requester() { mrc_requester_release(&sender_, host_.env()); }

    bool has_failed() const { return sender_.failure != MRC_REQUESTER_OK; }

    void step() {
        switch (choices_.between(0, 9)) {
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
        default:
            receive(any_sack());
        }
        complete();
        if (!has_failed() && choices_.between(0, 3) != 3) {
            send();
        }
    }

private:
    void complete() {
        while (mrc_requester_complete(&sender_)) {
            require(!mrc_psn_after(mrc_requester_message_end(&sender_, sender_.completed - 1),
                                   sender_.flight.next),
                    "no message completes before it is sent");
            require(sender_.completed <= oldest_being_copied_, "none completes during its copy");
        }
    }

    void post() {
        const mrc_message message{.length = static_cast<u32>(choices_.of_bits(31)),
                                  .has_immediate = choices_.flag()};
        if (sender_.posted - sender_.completed < queue_depth) {
            mrc_requester_post(&sender_, &message);
        }
    }

    void send() {
        mrc_requester_unpin(&sender_);
        oldest_being_copied_ = UINT32_MAX;
        complete();
        mrc_output output;
        for (u32 left = 64; left > 0; left--) {
            if (!mrc_requester_next(&sender_, host_.env(), &output)) {
                require(has_failed() || sender_.wait == MRC_WAIT_FOR_POST ||
                            mrc_requester_wake_ns(&sender_) != MRC_NEVER,
                        "a sender that waits has a timer");
                return;
            }
            require(output.ev_index < host_.paths.count, "a packet takes a slot that exists");
            if (mrc_opcode_is_write(output.packet.opcode)) {
                check_write(output);
            }
        }
    }

    // The host copies what it is told to.
    void check_write(const mrc_output& output) {
        require(output.message >= sender_.completed && output.message < sender_.posted,
                "a payload is of a message in the queue");
        require(output.packet.payload_length <= sender_.config.path_mtu &&
                    u64{output.offset} + output.packet.payload_length <=
                        ring_[output.message % queue_depth].length,
                "a payload lies within its message");
        require(
            sender_.flight.next - 1 - sender_.flight.cack <= u32{sender_.config.mpr} * MRC_MPR_UNIT,
            "the PSN range is kept");
        oldest_being_copied_ = std::min(oldest_being_copied_, output.message);
    }

    void expire() {
        const u64 wake = mrc_requester_wake_ns(&sender_);
        if (wake != MRC_NEVER) {
            host_.now = std::max(host_.now, wake);
        }
        mrc_requester_on_timer(&sender_, host_.env());
        require(has_failed() || mrc_requester_wake_ns(&sender_) > host_.now,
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
        mrc_requester_on_reply(&sender_, host_.env(), &packet);
    }

    u32 psn_in_flight() {
        const mrc_flight& flight = sender_.flight;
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
                      mrc_low_bits(choices_.flag() ? 64 : (sender_.flight.next - base) & 0xffff),
            .cack_psn = cack,
            .rcvd_bytes = static_cast<u32>(sender_.rcvd_bytes + choices_.of_bits(24)),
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
            packet.sack.trigger_offset = static_cast<s16>(sender_.probe_id - choices_.of_bits(16));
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
        packet.ack = {.msn = choices_.psn_near(sender_.completed),
                      .syndrome = choices_.rarely() ? choices_.any<u8>() : u8{MRC_SYNDROME_ACK}};
        return packet;
    }

    Choices& choices_;
    Host& host_;
    std::array<mrc_message, queue_depth> ring_{};
    mrc_requester sender_{};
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
