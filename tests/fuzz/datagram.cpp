// SPDX-License-Identifier: BSD-2-Clause
//
// A UD QP's sender meets any ACKs at any times, and a filter gets its datagrams among strangers'.

#include <memory>
#include <set>

#include "support.h"
#include "support/datagram_sender.h"

namespace mrc::test {
namespace {

constexpr u32 most_copies = 16;
constexpr size_t most_sent = 4 * size_t{MRC_DATAGRAM_WINDOW};

class Run {
public:
    Run(Choices& choices, Host& host)
        : choices_(choices),
          host_(host),
          sender_(host, choices.any<u32>(), choices.psn_near(MRC_PSN_MASK)) {
        host.out_of_memory = [this] { return choices_.rarely(); };
        sender_.while_sending = [this](const mrc_output& output) {
            if (choices_.between(0, 7) == 7) {
                sender_.take_ack(ack_of(output).packet, any_peer());
            }
        };
    }

    void step() {
        switch (choices_.between(0, 5)) {
        case 0:
            for (u64 left = choices_.of_bits(9); left > 0 && sent_.size() < most_sent; left--) {
                send();
            }
            break;
        case 1:
            host_.now += choices_.of_bits(31);
            resend();
            break;
        case 2:
            acknowledge();
            break;
        case 3:
            admit_stranger();
            break;
        default:
            deliver();
        }
    }

    void finish() {
        host_.now += MRC_DATAGRAM_PATIENCE_NS;
        resend();
        require(sender_.wake_ns() == MRC_NEVER && host_.bytes_taken == 0, "all are given up");
    }

private:
    struct Sent {
        mrc_output latest;
        u64 first_ns;
        u32 copies;
    };

    // Some share a route.
    u32 any_peer() { return choices_.between(0, 3) * MRC_DATAGRAM_ROUTES / 2; }

    void send() {
        if (const auto output = sender_.send(any_peer(), sent_.size())) {
            require(!output->packet.resent, "a first copy is no resend");
            sent_.push_back({*output, host_.now, 1});
        }
    }

    void resend() {
        while (const auto output = sender_.resend()) {
            Sent& sent = sent_.at(output->packet.datagram.immediate);
            require(output->packet.resent && output->packet.psn == sent.latest.packet.psn,
                    "a resend is marked, and has its datagram's PSN");
            require(++sent.copies <= most_copies, "the copies are bounded in number");
            require(host_.now - sent.first_ns < MRC_DATAGRAM_PATIENCE_NS, "and in time");
            sent.latest = *output;
        }
        require(sender_.wake_ns() > host_.now, "the timer is not set for the past");
    }

    u32 any_recent() {
        return sent_.size() - 1 - std::min<u64>(choices_.of_bits(9), sent_.size() - 1);
    }

    void acknowledge() {
        if (sent_.empty()) {
            return;
        }
        mrc_packet ack = ack_of(sent_[any_recent()].latest).packet;
        if (choices_.between(0, 3) == 3) {
            ack.psn = choices_.psn_near(ack.psn);
            ack.resent = choices_.flag();
            ack.datagram.session += choices_.rarely();
        }
        sender_.take_ack(through_the_wire(ack), any_peer());
    }

    // It falls into the set of our sender, whose id is 0.
    void admit_stranger() {
        const mrc_packet packet{.psn = choices_.psn_near(0), .resent = choices_.flag()};
        const u64 id = u64{choices_.between(1, 2 * MRC_FILTER_WAYS)} * MRC_FILTER_SETS;
        mrc_datagram_filter_admit(filter_.get(), host_.now, id, &packet);
        crowded_ = true;
    }

    // A filter that has forgotten a sender cannot know a first copy that is late or duplicated.
    void deliver() {
        if (sent_.empty()) {
            return;
        }
        const u32 number = any_recent();
        const Sent& sent = sent_[number];
        const mrc_packet packet = through_the_wire(sent.latest.packet);
        if (host_.now - sent.first_ns >= 2 * MRC_DATAGRAM_PATIENCE_NS ||
            (crowded_ && !packet.resent && number < next_unseen_)) {
            return;
        }
        next_unseen_ = std::max(next_unseen_, number + 1);
        if (mrc_datagram_filter_admit(filter_.get(), host_.now, 0, &packet)) {
            require(delivered_.insert(number).second, "none is delivered twice");
        }
    }

    Choices& choices_;
    Host& host_;
    DatagramSender sender_;
    std::unique_ptr<mrc_datagram_filter> filter_ = std::make_unique<mrc_datagram_filter>();
    std::vector<Sent> sent_;
    std::set<u32> delivered_;
    u32 next_unseen_ = 0;
    bool crowded_ = false;
};

void run(Choices& choices, Host& host) {
    Run run(choices, host);
    while (choices.remaining_bytes() > 0) {
        run.step();
    }
    run.finish();
}

}  // namespace
}  // namespace mrc::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    mrc::test::fuzz_engine(data, size, mrc::test::run);
    return 0;
}
