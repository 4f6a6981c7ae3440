// SPDX-License-Identifier: BSD-2-Clause

#include "support/rc_pair.h"

#include <gtest/gtest.h>

#include <utility>

namespace mrc::test {
namespace {

constexpr u32 ring_size = 256;
constexpr u32 run_packets = 4;
constexpr u32 resume_budget = 4;
constexpr u32 max_span = 64;
constexpr u32 trimmed_length = 20;
constexpr mrc_responder_policy policy{.sack_threshold = MRC_DEFAULT_SACK_THRESHOLD,
                                      .trim_nacks = true};

bool has(const mrc_packet& packet, mrc_opcode_flag flag) {
    return mrc_opcode_has(packet.opcode, flag);
}

Bytes slice(const Bytes& bytes, size_t offset, size_t length) {
    return {bytes.data() + offset, bytes.data() + offset + length};
}

void store(Bytes& to, size_t offset, const Bytes& from) {
    ASSERT_LE(offset + from.size(), to.size());
    std::copy(from.begin(), from.end(), to.data() + offset);
}

// The requester takes a lost NAK for a dead peer, which would hide the status under test.
bool is_fatal_nak(const mrc_packet& packet) {
    return packet.opcode == MRC_OP_ACK && packet.ack.syndrome != MRC_SYNDROME_ACK;
}

}  // namespace

struct RcQp::Arrival {
    Bytes payload;
    mrc_packet packet;
    mrc_request request;
    Shared next;            // of its run
    Shared earlier;         // the one that request.earlier belongs to
    Shared last;            // of the span that it begins, whose payloads it has taken over
    bool ends_run = false;  // if its reply is not deferred

    bool is_plain() const { return request.refusal == MRC_NACK_NONE && !request.marked; }
};

struct RcQp::Held : mrc_held {
    Shared arrival;
};

RcQp::RcQp(RcPair& pair, bool in_rtr)
    : memory(pair.scenario.memory_size),
      pair_(pair),
      scenario_(pair.scenario),
      in_rtr_(in_rtr),
      ring_(ring_size) {
    if (scenario_.listed_paths) {
        host.paths.resize(scenario_.paths.size());
    }
    host.cc = scenario_.cc;
    host.bursts = scenario_.bursts;
    host.blocks.resize(scenario_.blocks);

    const mrc_responder_config receiving = responder_config();
    mrc_responder_init(&responder_, &receiving);
    mrc_responder_set_rnr_timer(&responder_, scenario_.rnr_timer);
    if (!in_rtr) {
        const mrc_requester_config sending = requester_config(ring_);
        mrc_requester_init(&requester, host.env(), &sending);
        mrc_requester_set_rc_limits(&requester, scenario_.max_rd_atomic, scenario_.rnr_retry);
    }
}

RcQp::~RcQp() {
    while (mrc_responder_take_held(&responder_) != nullptr) {
    }
    for (mrc_responder* responder : {&responder_, receiver_.get()}) {
        while (responder != nullptr && responder->claims != nullptr) {
            mrc_responder_abandon(responder, host.env(), responder->claims);
        }
        if (responder != nullptr) {
            mrc_responder_release(responder, host.env());
        }
    }
    mrc_requester_release(&requester, host.env());
    if (sender_) {
        mrc_requester_release(sender_.get(), host.env());
    }
    EXPECT_TRUE(host.bytes_taken == 0 && host.blocks.used == 0) << "a QP leaked memory";
}

mrc_requester_config RcQp::requester_config(std::vector<mrc_message>& ring) {
    return {.messages = ring.data(),
            .message_mask = ring_size - 1,
            .ev_set = &host.paths,
            .first_psn = scenario_.first_psn,
            .first_response_psn = scenario_.first_response_psn,
            .seed = static_cast<u32>(pair_.up_to(UINT32_MAX)),
            .timer_floor_ns = 10 * us,
            .path_mtu = scenario_.path_mtu,
            .max_immediates = scenario_.max_immediates,
            .retry = {.timeout = 16, .linear = 7, .exponential = 7},
            .mpr = scenario_.mpr,
            .dynamic_mpr = scenario_.dynamic_mpr,
            .timestamps = scenario_.timestamps,
            .peer_service_time = true,
            .extension = true};
}

mrc_responder_config RcQp::responder_config() {
    return {.ev_set = &host.paths,
            .first_psn = scenario_.first_psn,
            .seed = static_cast<u32>(pair_.up_to(UINT32_MAX)),
            .path_mtu = scenario_.path_mtu,
            .max_immediates = scenario_.max_immediates,
            .mpr = scenario_.mpr,
            .dynamic_mpr = scenario_.dynamic_mpr,
            .flow_control = true,
            .extension = scenario_.extension};
}

bool RcQp::is_idle() const {
    return held_.empty() && host.bytes_taken == 0 && host.blocks.used == 0 &&
           !(sender_ && mrc_responses_are_out(sender_.get()));
}

bool RcQp::allows(u32 rkey) const {
    return rkey == mortal_key ? mortal_packets > 0 : rkey != bad_key && !invalidated.contains(rkey);
}

// Sending, as in send.c and scheduler.c

void RcQp::post(Work work) {
    ASSERT_LT(works.size() - completed(), ring_size);
    work.buffer.resize(work.length);
    works.push_back(std::move(work));
    kick();
}

void RcQp::settle() {
    while (!in_rtr_ && mrc_requester_complete(&requester)) {
        on_completion(completed() - 1);
    }
    in_error |= failure() != MRC_REQUESTER_OK;
    in_error |= sender_ && mrc_requester_failure(sender_.get()) != MRC_REQUESTER_OK;
}

void RcQp::kick() {
    settle();
    const bool quiet = (!answers() || mrc_requester_is_idle(sender_.get())) &&
                       (!sends() || (mrc_requester_is_idle(&requester) &&
                                     mrc_requester_posted(&requester) == works.size()));
    if (quiet || transmitting_) {
        arm_timer();
    } else {
        try_responses();
    }
}

void RcQp::arm_timer() {
    u64 wake = sends() ? mrc_requester_wake_ns(&requester) : MRC_NEVER;
    if (answers()) {
        wake = std::min<u64>(wake, mrc_requester_wake_ns(sender_.get()));
    }
    if (wake >= timer_) {
        return;
    }
    timer_ = wake;
    pair_.after(wake > host.now ? wake - host.now : us, [this, wake] {
        if (timer_ != wake) {
            return;
        }
        timer_ = MRC_NEVER;
        if (sends()) {
            mrc_requester_on_timer(&requester, host.env());
        }
        if (answers()) {
            mrc_requester_on_timer(sender_.get(), host.env());
        }
        kick();
    });
}

void RcQp::fetch() {
    while (mrc_requester_posted(&requester) < works.size() &&
           mrc_requester_unsent(&requester) <= run_packets) {
        const Work& work = works[mrc_requester_posted(&requester)];
        const mrc_message message{.va = work.va,
                                  .length = work.length,
                                  .rkey = work.rkey,
                                  .immediate = work.immediate,
                                  .operation = work.operation,
                                  .fenced = work.fenced};
        mrc_requester_post(&requester, &message);
    }
}

void RcQp::try_responses() {
    std::array<mrc_output, run_packets> run;
    const u32 count =
        answers() ? mrc_responses_plan(sender_.get(), host.env(), run.data(), run_packets, false)
                  : 0;
    if (count > 0) {
        send_run({run.data(), run.data() + count}, [this] { try_requests(true); });
    } else {
        try_requests(false);
    }
}

void RcQp::try_requests(bool more) {
    std::array<mrc_output, run_packets> run;
    u32 count = 0;
    if (sends()) {
        fetch();
        count = mrc_requester_plan(&requester, host.env(), run.data(), run_packets, false);
    }
    if (count > 0) {
        send_run({run.data(), run.data() + count}, [this] { try_responses(); });
    } else if (more) {
        try_responses();
    } else {
        settle();
        arm_timer();
    }
}

void RcQp::send_run(std::vector<mrc_output> run, std::function<void()> then) {
    transmitting_ = true;
    pair_.after_copy([this, run = std::move(run), then = std::move(then)]() mutable {
        for (mrc_output& output : run) {
            Bytes payload = payload_of(output);
            pair_.transmit(*this, output, std::move(payload));
        }
        mrc_requester_unpin(&requester);
        transmitting_ = false;
        settle();
        then();
    });
}

Bytes RcQp::payload_of(mrc_output& output) {
    const mrc_packet& packet = output.packet;
    if (!has(packet, MRC_OPCODE_PAYLOAD)) {
        return {};
    }
    if (packet.opcode == MRC_OP_ATOMIC_RESPONSE) {
        return bytes_of(packet.data.va);
    }
    if (has(packet, MRC_OPCODE_RESPONSE_STREAM)) {
        if (!allows(packet.data.rkey)) {
            mrc_responses_deny(&output);
            return {};
        }
        mortal_packets -= packet.data.rkey == mortal_key;
        return slice(memory, packet.data.va, packet.payload_length);
    }

    EXPECT_TRUE(output.message >= completed()) << "completed while being copied";
    const Work& work = works.at(output.message);
    if (!has(packet, MRC_OPCODE_ATOMIC)) {
        return slice(work.buffer, output.offset, packet.payload_length);
    }
    Bytes operands(sizeof(mrc_operands));
    store(operands, offsetof(mrc_operands, swap_add), bytes_of(work.swap_add));
    store(operands, offsetof(mrc_operands, compare), bytes_of(work.compare));
    return operands;
}

void RcQp::transmit(const mrc_replies& replies) {
    for (u32 i = 0; i < replies.count; i++) {
        pair_.transmit(*this, replies.output[i], {});
    }
}

// Receiving, as in receive.c, respond.c and execute.c

void RcQp::receive(const Datagram& datagram) {
    if (in_error) {
        return;
    }
    const auto arrival = std::make_shared<Arrival>(Arrival{datagram.payload});
    mrc_packet& packet = arrival->packet;
    const u8* headers = datagram.headers.data();
    ASSERT_TRUE((mrc_nack_is_trim(datagram.refusal)
                     ? mrc_wire_parse_trimmed(&packet, headers, trimmed_length)
                     : mrc_wire_parse(&packet, headers, datagram.udp_length - MRC_UDP_SIZE)) ==
                MRC_PARSED);
    arrival->request = {.packet = &packet,
                        .policy = &policy,
                        .arrived_ns = host.now,
                        .entropy = datagram.entropy,
                        .udp_length = datagram.udp_length,
                        .marked = datagram.marked,
                        .refusal = datagram.refusal};

    if (mrc_opcode_kind(packet.opcode) == MRC_PACKET_DATA && scenario_.gather_time > 0) {
        gather(arrival);
        return;
    }
    hand_up();
    if (mrc_opcode_kind(packet.opcode) == MRC_PACKET_REPLY) {
        take_reply(packet);
    } else {
        take_data(arrival);
    }
}

void RcQp::gather(const Shared& arrival) {
    if (gathered_ && has(gathered_->packet, MRC_OPCODE_RESPONSE_STREAM) !=
                         has(arrival->packet, MRC_OPCODE_RESPONSE_STREAM)) {
        hand_up();
    }
    if (!gathered_) {
        pair_.after(pair_.up_to(scenario_.gather_time), [this] { hand_up(); });
    }
    Shared* end = &gathered_;
    while (*end) {
        end = &(*end)->next;
    }
    *end = arrival;
}

void RcQp::hand_up() {
    if (gathered_) {
        take_data(std::exchange(gathered_, nullptr));
    }
}

void RcQp::take_data(const Shared& arrival) {
    if (in_error) {
        return;
    }
    if (!has(arrival->packet, MRC_OPCODE_RESPONSE_STREAM)) {
        take_request(arrival);
    } else if (sends()) {
        take_response(arrival);
    }
}

// Takes as many of the run as make a span.
bool RcQp::claim(mrc_responder& responder, Arrival& arrival) {
    const bool begins =
        arrival.is_plain() && mrc_responder_begins_span(&responder, &arrival.packet);
    u32 span = 1;
    for (const mrc_packet* last = &arrival.packet;
         begins && span < max_span && arrival.next && arrival.next->is_plain() &&
         mrc_packet_extends_span(last, &arrival.next->packet);
         span++) {
        arrival.last = std::exchange(arrival.next, nullptr);
        arrival.next = std::move(arrival.last->next);
        arrival.payload.insert(arrival.payload.end(), arrival.last->payload.begin(),
                               arrival.last->payload.end());
        last = &arrival.last->packet;
    }
    if (span == 1) {
        return mrc_responder_claim(&responder, host.env(), &arrival.request);
    }
    const mrc_request* earlier = arrival.request.earlier;
    arrival.request = arrival.last->request;
    arrival.request.earlier = earlier;
    mrc_responder_claim_span(&responder, &arrival.request, span);
    spans++;
    return true;
}

// Replies, or leaves that to the next of the run, and goes on to that.
void RcQp::finish(const Shared& arrival) {
    const bool is_response = has(arrival->packet, MRC_OPCODE_RESPONSE_STREAM);
    const Shared next = std::move(arrival->next);
    mrc_request& request = arrival->request;
    mrc_request_run run{.owing = arrival->earlier ? &arrival->earlier->request : nullptr};
    if (next && mrc_responder_defer(is_response ? receiver_.get() : &responder_, &run, &request)) {
        deferred_replies += run.owing == &request;
        next->earlier = run.owing == &request ? arrival : arrival->earlier;
        mrc_request_join(&run, &next->request);
        next->ends_run = true;
    } else if (is_response) {
        reply_to_response(request, arrival->ends_run || arrival->last);
    } else {
        reply(request);
    }
    if (next) {
        take_data(next);
    }
}

void RcQp::take_reply(const mrc_packet& packet) {
    const bool of_responses = has(packet, MRC_OPCODE_RESPONSE_STREAM);
    if (!(of_responses ? answers() : sends())) {
        return;
    }
    mrc_requester_on_reply(of_responses ? sender_.get() : &requester, host.env(), &packet);
    if (of_responses && mrc_responder_has_fault(&responder_) &&
        !mrc_responses_are_out(sender_.get())) {
        resume_later();
    }
    kick();
}

void RcQp::take_request(const Shared& arrival) {
    mrc_request& request = arrival->request;
    if (claim(responder_, *arrival)) {
        if (has(arrival->packet, MRC_OPCODE_ANSWERED) && !prepare_to_answer(arrival->packet)) {
            mrc_responder_hold(&responder_, host.env(), &request, nullptr);
        } else if (must_hold(*arrival)) {
            hold(arrival);
        } else {
            execute(arrival, [this, arrival](mrc_fault fault) {
                if (in_error) {
                    mrc_responder_abandon(&responder_, host.env(), &arrival->request);
                    return;
                }
                mrc_responder_commit(&responder_, host.env(), &arrival->request, fault);
                resume(arrival, resume_budget);
            });
            return;
        }
    }
    resume(arrival, resume_budget);
}

bool RcQp::prepare_to_answer(const mrc_packet& packet) {
    if (!sender_ && !host.out_of_memory()) {
        response_ring_.resize(MRC_MAX_RD_ATOMIC);
        mrc_requester_config config = requester_config(response_ring_);
        config.timestamps = false;
        config.extension = false;
        sender_ = std::make_unique<mrc_requester>();
        mrc_responses_init(sender_.get(), host.env(), &config, packet.data.response_psn);
    }
    return sender_ != nullptr;
}

bool RcQp::must_hold(const Arrival& arrival) const {
    const mrc_packet& packet = arrival.packet;
    return mrc_responder_is_early(&responder_, &arrival.request) &&
           (has(packet, MRC_OPCODE_IN_TURN) ||
            (packet.payload_length > 0 && packet.data.rkey != relaxed_key));
}

void RcQp::hold(const Shared& arrival) {
    mrc_held* record = nullptr;
    if (held_.size() < scenario_.held_limit) {
        auto held = std::make_unique<Held>(Held{{}, arrival});
        record = held.get();
        held_.emplace(record, std::move(held));
    }
    mrc_responder_hold(&responder_, host.env(), &arrival->request, record);
}

void RcQp::execute(const Shared& arrival, const Then& then) {
    const mrc_packet& packet = arrival->packet;
    if (has(packet, MRC_OPCODE_ANSWERED)) {
        then(answer(*arrival));
        return;
    }
    const bool is_send = has(packet, MRC_OPCODE_IN_TURN);
    if (const mrc_fault fault = is_send ? open_receive(packet) : MRC_FAULT_NONE) {
        then(fault);
        return;
    }
    pair_.after_copy([=, this] {
        if (!is_send && !allows(arrival->packet.data.rkey)) {
            then(MRC_FAULT_RKEY);
            return;
        }
        if (!is_send) {
            store(memory, arrival->packet.data.va, arrival->payload);
        } else if (!in_error) {
            place_send(*arrival);
        }
        then(MRC_FAULT_NONE);
    });
}

mrc_fault RcQp::open_receive(const mrc_packet& packet) {
    if (packet.data.offset != incoming_.size()) {
        return MRC_FAULT_SEQUENCE;
    }
    if (packet.data.offset > 0) {
        return MRC_FAULT_NONE;
    }
    if (receive_capacities.empty()) {
        return MRC_FAULT_NO_RECEIVE;
    }
    const u32 capacity = receive_capacities.front();
    receive_capacities.pop_front();
    return packet.data.length > capacity ? MRC_FAULT_SEND_TOO_LONG : MRC_FAULT_NONE;
}

void RcQp::place_send(const Arrival& arrival) {
    const mrc_packet& packet = arrival.packet;
    incoming_.insert(incoming_.end(), arrival.payload.begin(), arrival.payload.end());
    if (has(packet, MRC_OPCODE_LAST)) {
        const u8 operation = mrc_opcode_operation(packet.opcode);
        if (operation == MRC_SEND_INV) {
            invalidated.insert(packet.data.rkey);
        }
        received.push_back({operation, packet.data.length,
                            operation == MRC_SEND_IMM ? packet.data.immediate : 0,
                            std::exchange(incoming_, {})});
        on_receive();
    }
}

mrc_fault RcQp::answer(const Arrival& arrival) {
    const mrc_data& data = arrival.packet.data;
    if (const mrc_fault fault = mrc_responses_admit(sender_.get(), host.env(), data.response_psn)) {
        return fault;
    }
    if (!allows(data.rkey)) {
        return MRC_FAULT_RKEY;
    }
    if (!has(arrival.packet, MRC_OPCODE_ATOMIC)) {
        mrc_responses_post_read(sender_.get(), &responder_, data.va, data.rkey, data.length,
                                data.rkey != relaxed_key);
        return MRC_FAULT_NONE;
    }
    const u64 original = word_at(memory, data.va);
    store(memory, data.va,
          bytes_of(atomic_result(mrc_opcode_operation(arrival.packet.opcode), original,
                                 word_at(arrival.payload, offsetof(mrc_operands, swap_add)),
                                 word_at(arrival.payload, offsetof(mrc_operands, compare)))));
    mrc_responses_post_atomic(sender_.get(), &responder_, original);
    return MRC_FAULT_NONE;
}

void RcQp::deliver_due(mrc_request& request) {
    while (const mrc_immediate* immediate = mrc_responder_due(&responder_)) {
        mrc_fault fault = MRC_FAULT_NONE;
        if (!incoming_.empty()) {
            fault = MRC_FAULT_SEQUENCE;
        } else if (receive_capacities.empty()) {
            fault = MRC_FAULT_NO_RECEIVE;
        } else {
            receive_capacities.pop_front();
            received.push_back({MRC_WRITE_IMM, immediate->length, immediate->value, {}});
            on_receive();
        }
        mrc_responder_delivered(&responder_, host.env(), &request, fault);
    }
}

// Delivers and executes all that is due, and then replies.
void RcQp::resume(const Shared& arrival, u32 budget) {
    deliver_due(arrival->request);
    mrc_held* held = budget > 0 ? mrc_responder_resume(&responder_) : nullptr;
    if (held == nullptr) {
        if (mrc_responder_can_resume(&responder_)) {
            resume_later();
        }
        finish(arrival);
        return;
    }
    execute(Shared(held_.at(held)->arrival), [=, this](mrc_fault fault) {
        if (in_error) {
            return;
        }
        if (mrc_responder_resumed(&responder_, host.env(), &arrival->request, held, fault)) {
            held_.erase(held);
            resume(arrival, budget - 1);
        } else {
            finish(arrival);
        }
    });
}

void RcQp::resume_later() {
    pair_.after_copy([this] {
        if (!in_error) {
            resume(std::make_shared<Arrival>(), resume_budget);
        }
    });
}

void RcQp::reply(mrc_request& request) {
    mrc_replies replies;
    if (answers()) {
        request.responses_out = mrc_responses_are_out(sender_.get());
        mrc_responses_spare_replies(sender_.get(), &responder_, &request);
    }
    mrc_responder_reply(&responder_, host.env(), &request, &replies);
    in_error |= replies.failure != 0;
    if (answers() && mrc_responses_take_news(sender_.get())) {
        kick();
    }
    transmit(replies);
}

// The initiator's end of the response stream, as in response.c

void RcQp::take_response(const Shared& arrival) {
    if (!receiver_) {
        if (!mrc_requester_expects_responses(&requester) || host.out_of_memory()) {
            return;
        }
        const mrc_responder_config config = responder_config();
        receiver_ = std::make_unique<mrc_responder>();
        mrc_response_receiver_init(receiver_.get(), &config, &requester);
    }

    mrc_request& request = arrival->request;
    u32 message = 0;
    if (!claim(*receiver_, *arrival)) {
        finish(arrival);
    } else if (!mrc_requester_match_response(&requester, host.env(), &request, &message)) {
        mrc_responder_abandon(receiver_.get(), host.env(), &request);
        finish(arrival);
    } else if (arrival->packet.opcode == MRC_OP_READ_RESPONSE_DENIED) {
        mrc_responder_commit(receiver_.get(), host.env(), &request, MRC_FAULT_DENIED);
        finish(arrival);
    } else {
        pair_.after_copy([this, arrival, message] {
            EXPECT_TRUE(message >= completed()) << "completed before its response was in place";
            store(works.at(message).buffer, arrival->packet.data.offset, arrival->payload);
            mrc_responder_commit(receiver_.get(), host.env(), &arrival->request, MRC_FAULT_NONE);
            finish(arrival);
        });
    }
}

void RcQp::reply_to_response(mrc_request& request, bool ends_run) {
    mrc_replies replies;
    mrc_requester_spare_replies(&requester, receiver_.get(), &request);
    mrc_responder_reply(receiver_.get(), host.env(), &request, &replies);
    if (mrc_requester_on_responses(&requester, host.env(), receiver_.get(), &request,
                                   replies.failure) ||
        ends_run) {
        kick();
    }
    transmit(replies);
}

// The fabric

void RcPair::after(u64 wait, std::function<void()> event) {
    events_.emplace(now() + wait, std::move(event));
}

bool RcPair::step() {
    if (events_.empty()) {
        return false;
    }
    auto event = events_.extract(events_.begin());
    a.host.now = b.host.now = event.key();
    event.mapped()();
    return true;
}

void RcPair::run_for(u64 duration) {
    const u64 deadline = now() + duration;
    while (!events_.empty() && events_.begin()->first <= deadline) {
        step();
    }
    a.host.now = b.host.now = deadline;
}

bool RcPair::chance(double probability) {
    return probability > 0 && static_cast<double>(random_()) < probability * 0x1p32;
}

void RcPair::transmit(const RcQp& from, const mrc_output& output, Bytes payload) {
    const size_t index = scenario.listed_paths
                             ? output.ev_index
                             : (output.entropy * 0x9e3779b1U >> 16) % scenario.paths.size();
    const Path& path = scenario.paths[index];
    const auto time_of = [&](u64 bytes) { return bytes * 8 * second / path.bits_per_second; };
    u64& free_at = path_free_at_[index][&from == &a];
    const size_t queued = free_at > now() ? (free_at - now()) / time_of(scenario.path_mtu) : 0;
    const bool full = queued >= path.queue;
    const bool trimmed = full && path.trims && has(output.packet, MRC_OPCODE_TRIMMABLE);

    Datagram datagram{.payload = std::move(payload),
                      .udp_length = static_cast<u16>(mrc_wire_udp_length(&output.packet)),
                      .entropy = output.entropy,
                      .marked = queued > path.mark_above,
                      .refusal = static_cast<u8>(trimmed ? MRC_NACK_TRIMMED : 0)};
    mrc_wire_build(&output.packet, datagram.headers.data());
    if (tap && !tap(from, datagram)) {
        return;
    }
    if ((chance(path.loss) || (full && !trimmed)) && !is_fatal_nak(output.packet)) {
        return;
    }

    u64 wait = path.delay;
    if (!trimmed) {
        free_at = std::max(free_at, now()) + time_of(datagram.udp_length);
        wait += free_at - now();
    }
    RcQp* to = &from == &a ? &b : &a;
    for (int copies = chance(path.duplication) ? 2 : 1; copies > 0; copies--) {
        after(wait + up_to(path.jitter), [to, datagram] { to->receive(datagram); });
    }
}

}  // namespace mrc::test
