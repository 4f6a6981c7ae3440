// SPDX-License-Identifier: BSD-2-Clause
//
// Drives the engine's sender of datagrams as the driver's datapath does.

#pragma once

#include <optional>

#include "support/host.h"

extern "C" {
#include "proto/datagram_filter.h"
}

namespace mrc::test {

class DatagramSender {
public:
    explicit DatagramSender(Host& host, u32 session = 1, u32 first_psn = 0) : host_(host) {
        mrc_datagrams_init(&sender_, session, first_psn);
    }
    DatagramSender(const DatagramSender&) = delete;
    DatagramSender& operator=(const DatagramSender&) = delete;
    ~DatagramSender() { release(); }

    // The immediate is all that the host keeps with a datagram.
    std::optional<mrc_output> send(u32 peer, u32 immediate) {
        mrc_datagram* datagram = mrc_datagrams_add(&sender_, host_.env(), peer, sizeof(immediate));
        if (datagram != nullptr) {
            memcpy(mrc_datagram_host_bytes(datagram), &immediate, sizeof(immediate));
        }
        return transmit(datagram);
    }

    std::optional<mrc_output> resend() {
        return transmit(mrc_datagrams_resend(&sender_, host_.env()));
    }

    bool take_ack(const mrc_packet& ack, u32 peer) {
        return mrc_datagrams_on_ack(&sender_, host_.env(), &ack, peer);
    }

    u64 wake_ns() const { return mrc_datagrams_wake_ns(&sender_); }
    void release() { mrc_datagrams_release(&sender_, host_.env()); }

    // What happens while the driver has dropped its lock.
    std::function<void(const mrc_output&)> while_sending = [](const mrc_output&) {};

private:
    std::optional<mrc_output> transmit(mrc_datagram* datagram) {
        if (datagram == nullptr) {
            return std::nullopt;
        }
        mrc_output output{};
        mrc_output_begin(&output, MRC_OP_DATAGRAM_IMM, 0, MRC_CLASS_DATA);
        output.packet.datagram = {};
        mrc_datagram_stamp(&sender_, datagram, &output);
        while_sending(output);
        memcpy(&output.packet.datagram.immediate, mrc_datagram_host_bytes(datagram), sizeof(u32));
        mrc_datagrams_unpin(&sender_, host_.env());
        return output;
    }

    Host& host_;
    mrc_datagram_sender sender_{};
};

inline mrc_output ack_of(const mrc_output& datagram) {
    mrc_output ack{};
    mrc_datagram_answer(&datagram.packet, datagram.entropy, &ack);
    return ack;
}

}  // namespace mrc::test
