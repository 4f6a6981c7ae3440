// SPDX-License-Identifier: BSD-2-Clause
//
// Ultra Ethernet's unreliable datagrams. Nothing is acknowledged, so nothing controls the rate and
// every path is drawn at random. A flow ends when all of it has come, or else a timeout after its
// last packet was sent or came.

#include "rivals/model.h"
#include "rivals/paths.h"

namespace mrc::sim::rival {
namespace {

class UnreliableQp final : public Qp {
public:
    UnreliableQp(ModelStack& stack, Flow& flow, uint64_t bytes_per_step, uint32_t number)
        : Qp(flow, bytes_per_step),
          stack_(stack),
          paths_(network_, flow.plan.hosts.source, stack.known, stack.model.entropies, number),
          messages_(((bytes_per_step - 1) / flow.world.scenario.workload.message + 1) *
                    flow.plan.steps) {}

    Packet* pull() override;
    void on_request(const Packet& packet) override;
    void on_reply(const Packet&) override {}

private:
    void on_timer() override;
    void end_if_done();

    ModelStack& stack_;
    Paths paths_;
    const uint64_t messages_;
    uint64_t message_ = 0;
    uint32_t offset_ = 0;
    uint64_t sent_ = 0;
    uint64_t received_ = 0;
    uint64_t announced_ = 0;  // bytes of the messages that count as arrived
    Time give_up_at_ = never;
    bool ended_ = false;
};

Packet* UnreliableQp::pull() {
    if (!may_post(message_)) {
        return nullptr;
    }
    const uint32_t left = length_of(message_) - offset_;
    const uint32_t payload = std::min(left, flow_.world.scenario.transport.mtu);
    offset_ = payload == left ? 0 : offset_ + payload;
    sent_ += payload;
    flow_.counts.packets++;
    if (payload == left && ++message_ < messages_) {
        message_completed();
    } else if (payload == left) {
        give_up_at_ = now() + stack_.timeout;
        arm_timer(give_up_at_);
    }
    const auto [plane, entropy] = paths_.pick(withdrawn_planes());
    return with_header(make_packet(false, plane, entropy, payload + stack_.model.data_headers),
                       {.payload = static_cast<uint16_t>(payload)});
}

// A collective goes on once a step's number of bytes has come, and so stalls for good at a loss.
void UnreliableQp::on_request(const Packet& packet) {
    if (ended_) {
        return;
    }
    const uint32_t payload = header_of(packet).payload;
    flow_.placed(payload);
    received_ += payload;
    while (received_ - announced_ >= length_of(messages_arrived())) {
        announced_ += length_of(messages_arrived());
        message_arrived();
    }
    if (message_ == messages_) {
        give_up_at_ = now() + stack_.timeout;
        end_if_done();
    }
}

void UnreliableQp::on_timer() {
    end_if_done();
    arm_timer(ended_ ? never : give_up_at_);
}

void UnreliableQp::end_if_done() {
    if (!ended_ && (received_ == sent_ || now() >= give_up_at_)) {
        ended_ = true;
        message_completed();
    }
}

}  // namespace

std::unique_ptr<Qp> make_unreliable_qp(ModelStack& stack, Flow& flow, uint64_t bytes_per_step,
                                       uint32_t number) {
    return std::make_unique<UnreliableQp>(stack, flow, bytes_per_step, number);
}

}  // namespace mrc::sim::rival
