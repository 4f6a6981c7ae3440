// SPDX-License-Identifier: BSD-2-Clause

#include "mrc_qp.h"

#include <cstdlib>

#include "rivals/controllers.h"
#include "tap.h"

namespace mrc::sim {
namespace {

constexpr const char* counter_names[] = {
#define MRC_COUNTER(id, text) text,
#include "proto/counter_list.h"
#undef MRC_COUNTER
};

// What one host knows of its paths to another. Slot N is on plane N % planes.
class Peer : public mrc_ev_set {
public:
    Peer(const World& world, HostPair hosts, u64* counters) : mrc_ev_set{}, counters_(counters) {
        const Fabric& fabric = world.scenario.fabric;
        const Transport& transport = world.scenario.transport;
        planes_ = fabric.planes;
        is_routed_ = fabric.routing == Routing::source;
        listed_ = is_routed_ ? fabric.routes(hosts.source, hosts.destination) : transport.evs;
        salt_ = world.network.random.word();
        count = planes_ * std::max(listed_, 1U);
        orders_.resize(count);
        records_.resize(count);
        for (u32 slot = 0; slot < count; slot++) {
            orders_[slot].port = port_of(plane_of(slot));
        }
        evs = orders_.data();
        health = records_.data();
        allowed_ports = &all_ports;
        change_state = keep_one_slot;
        policy = policies[static_cast<int>(transport.policy)];
        hashed = listed_ == 0;
        seed = salt_;
    }
    Peer(const Peer&) = delete;
    Peer& operator=(const Peer&) = delete;

    u32 plane_of(u32 slot) const { return slot % planes_; }
    static u8 port_of(u32 plane) { return plane + 1; }

    u32 entropy_of(const mrc_output& output) const {
        if (listed_ == 0) {
            return output.entropy;
        }
        return is_routed_ ? output.ev_index / planes_ : salt_ + output.ev_index;
    }

private:
    static constexpr u32 all_ports = ~0U;
    static constexpr u8 policies[] = {MRC_POLICY_RECYCLE, MRC_POLICY_SKIP, MRC_POLICY_OBLIVIOUS,
                                      MRC_POLICY_SINGLE};

    static void keep_one_slot(mrc_ev_set* paths, u32 slot, bool bad) {
        if (!bad || paths->bad + 1 < paths->count) {
            paths->health[slot].bad = bad;
            paths->bad += bad ? 1 : -1;
            static_cast<Peer*>(paths)
                ->counters_[bad ? MRC_CNT_EVS_ASSUMED_BAD : MRC_CNT_EVS_RECOVERED]++;
        }
    }

    u64* counters_;
    std::vector<mrc_ev> orders_;
    std::vector<mrc_ev_health> records_;
    u32 planes_;
    u32 listed_;  // for each plane
    u32 salt_;
    bool is_routed_;
};

// What the QPs of one host share.
struct Device {
    // Few hosts need all of their pool, so its memory grows with its use. No call of the engine
    // takes this many blocks, and none keeps a pointer to one.
    void keep_spare_blocks() {
        constexpr size_t spare = 32;
        if (block_memory.size() < std::min<size_t>(blocks.peak + spare, blocks.size)) {
            block_memory.resize(std::min<size_t>(2 * (blocks.peak + spare), blocks.size));
            blocks.blocks = block_memory.data();
        }
    }

    mrc_pool pool{.take = [](mrc_pool*, size_t size) { return std::malloc(size); },
                  .give = [](mrc_pool*, void* memory, size_t) { std::free(memory); }};
    mrc_responder_policy policy{};
    std::vector<union mrc_block> block_memory;
    mrc_block_pool blocks{};
    std::map<u32, Peer> peers;
    u32 flows_out = 0;
    u32 flows_in = 0;
};

class MrcStack final : public Stack {
public:
    MrcStack(const World& world, std::span<const HostPair> flows);

    std::unique_ptr<Qp> connect(Flow& flow, uint64_t bytes_per_step) override;
    Counters counters() const override;

    Device& device(u32 host) { return devices_[host]; }
    // Only a capture shows it. The lowest numbers are special.
    u32 next_qpn() { return 0x100 + connections_++ % 0xff0000; }
    rival::Controllers& controllers() { return controllers_; }

    Peer& peer(u32 host, u32 other) {
        auto& peers = devices_[host].peers;
        return peers.try_emplace(other, world_, HostPair{host, other}, counters_.data())
            .first->second;
    }

    mrc_env env(Device& device, u32 withdrawn_planes) {
        device.keep_spare_blocks();
        return {.now = to_engine_time(world_.network.events.now()),
                .counters = counters_.data(),
                .pool = &device.pool,
                .cc = &controllers_.profile,
                .avoided_ports = withdrawn_planes << Peer::port_of(0),
                .blocks = &device.blocks};
    }

private:
    const World world_;
    std::vector<Device> devices_;
    std::array<u64, MRC_COUNTERS> counters_{};
    u32 connections_ = 0;
    rival::Controllers controllers_;
};

// One end of a flow: a host, and its paths to the other end.
struct End {
    Device& device;
    Peer& peer;
    bool is_destination;
};

// What the QPs of all operations do as hosts of the engine.
class MrcQp : public Qp {
public:
    bool has_wire_format() const override { return true; }

protected:
    MrcQp(MrcStack& stack, Flow& flow, uint64_t bytes_per_step);

    mrc_env env_at(const End& end) { return stack_.env(end.device, withdrawn_planes()); }
    mrc_requester_config requester_config(const End& end, std::vector<mrc_message>& ring);
    mrc_responder_config responder_config(const End& end);
    void start_requester(mrc_requester& requester, const End& end);
    void post_released(mrc_requester& requester);
    // Returns false if the QP has failed.
    bool complete(mrc_requester& requester);
    void watch(const mrc_requester& requester);
    void count_sent(const mrc_packet& packet);
    void count_arrived(const mrc_responder& receiver);
    Packet* wrap(const mrc_output& output, const End& from);
    void send(const mrc_output& output, const End& from);
    // Returns the syndrome of a NAK among the replies, or 0.
    u8 reply(mrc_responder& responder, const mrc_env& env, const mrc_request& request,
             const End& from);

    MrcStack& stack_;
    const End source_;
    const End destination_;
    const u32 first_psn_;
    const u32 qpn_;                            // at both ends
    std::unique_ptr<rival::Control> control_;  // of the flow's bytes, unless it is the engine's

private:
    Operation operation() const { return flow_.world.scenario.workload.operation; }

    uint64_t posted_ = 0;
    std::vector<mrc_message> ring_;
};

std::optional<uint64_t> window_of(const mrc_requester& requester) {
    if (!mrc_requester_is_started(&requester)) {
        return {};
    }
    return mrc_cc_window(&requester.stream.cc);
}

// Writes or Sends, which the flow's source posts.
class PushQp final : public MrcQp {
public:
    PushQp(MrcStack& stack, Flow& flow, uint64_t bytes_per_step);
    ~PushQp() override;

    std::optional<uint64_t> window() const override { return window_of(sender_); }
    Packet* pull() override;
    void on_request(const Packet& packet) override;
    void on_reply(const Packet& packet) override;

private:
    void on_timer() override;
    void settle();

    mrc_requester sender_{};
    mrc_responder receiver_{};
    std::unique_ptr<Tap> tap_;
};

// Reads, which the flow's destination posts. The bytes come to it on the response stream.
class ReadQp final : public MrcQp {
public:
    ReadQp(MrcStack& stack, Flow& flow, uint64_t bytes_per_step);
    ~ReadQp() override;

    std::optional<uint64_t> window() const override { return window_of(responses_); }
    Packet* pull() override;
    void on_request(const Packet& packet) override;
    void on_reply(const Packet& packet) override;

private:
    void on_timer() override;
    void on_release() override;
    void on_read(const Packet& packet, const mrc_packet& parsed);
    void on_response(const Packet& packet, const mrc_packet& parsed);
    mrc_fault answer(const mrc_env& env, const mrc_data& read);
    bool answers() const;
    void settle_initiator();
    void settle_target();

    // At the destination.
    mrc_requester initiator_{};
    mrc_responder response_receiver_{};
    // At the source.
    mrc_responder target_{};
    mrc_requester responses_{};
    std::vector<mrc_message> response_ring_;
};

constexpr mrc_operation requests[] = {MRC_WRITE, MRC_SEND, MRC_READ};

// Packets cross the fabric as bytes, so fields are as narrow as on the wire.
mrc_packet unwrap(const Packet& packet) {
    mrc_packet parsed;
    const mrc_parse_result result =
        packet.trim == Trim::whole
            ? mrc_wire_parse(&parsed, packet.headers.data(), packet.udp_length - MRC_UDP_SIZE)
            : mrc_wire_parse_trimmed(&parsed, packet.headers.data(), trimmed_length - MRC_UDP_SIZE);
    if (result != MRC_PARSED) {
        throw std::logic_error("the engine cannot parse a packet that it built");
    }
    return parsed;
}

mrc_request request_from(const Packet& packet, const mrc_packet& parsed, const End& at, u64 now) {
    constexpr u8 refusals[] = {MRC_NACK_NONE, MRC_NACK_TRIMMED, MRC_NACK_TRIMMED_LASTHOP};
    return {.packet = &parsed,
            .policy = &at.device.policy,
            .arrived_ns = now,
            .entropy = packet.entropy,
            .udp_length = packet.udp_length,
            .port = Peer::port_of(packet.plane),
            .marked = packet.marked,
            .refusal = refusals[static_cast<int>(packet.trim)]};
}

// A packet that waits for its turn. Its responder owns it.
struct Held : mrc_held {
    mrc_packet packet;
};

// Holds a packet that must wait. Otherwise executes it, and those that have waited for it.
// Returns whether the packet was new.
template <typename Execute>
bool receive(mrc_responder& responder, const mrc_env& env, mrc_request& request, Execute execute) {
    const mrc_packet& packet = *request.packet;
    const bool claimed = mrc_responder_claim(&responder, &env, &request);
    if (claimed && mrc_opcode_has(packet.opcode, MRC_OPCODE_IN_TURN) &&
        mrc_responder_is_early(&responder, &request)) {
        mrc_responder_hold(&responder, &env, &request, new Held{{}, packet});
    } else if (claimed) {
        mrc_responder_commit(&responder, &env, &request, execute(packet));
    }
    while (mrc_responder_holds_packets(&responder) && mrc_responder_can_resume(&responder)) {
        auto* held = static_cast<Held*>(mrc_responder_resume(&responder));
        if (mrc_responder_resumed(&responder, &env, &request, held, execute(held->packet))) {
            delete held;
        }
    }
    return claimed;
}

void release(mrc_responder& responder, const mrc_env& env) {
    while (mrc_responder_holds_packets(&responder)) {
        delete static_cast<Held*>(mrc_responder_take_held(&responder));
    }
    mrc_responder_release(&responder, &env);
}

MrcStack::MrcStack(const World& world, std::span<const HostPair> flows)
    : world_(world),
      devices_(world.scenario.fabric.hosts()),
      controllers_(world, mrc_udp_length(world.scenario) + ip_header,
                   world.scenario.fabric.planes) {
    const Transport& transport = world.scenario.transport;
    for (Device& device : devices_) {
        device.policy.sack_threshold = transport.sack_threshold;
        device.policy.trim_nacks = true;
        mrc_block_pool_init(&device.blocks, nullptr, transport.reorder_blocks);
    }
    for (const auto& [source, destination] : flows) {
        devices_[source].flows_out++;
        devices_[destination].flows_in++;
    }
}

std::unique_ptr<Qp> MrcStack::connect(Flow& flow, uint64_t bytes_per_step) {
    if (world_.scenario.workload.operation == Operation::read) {
        return std::make_unique<ReadQp>(*this, flow, bytes_per_step);
    }
    return std::make_unique<PushQp>(*this, flow, bytes_per_step);
}

Counters MrcStack::counters() const {
    Counters named;
    for (size_t i = 0; i < counters_.size(); i++) {
        if (counters_[i] > 0) {
            named[counter_names[i]] = counters_[i];
        }
    }
    return named;
}

MrcQp::MrcQp(MrcStack& stack, Flow& flow, uint64_t bytes_per_step)
    : Qp(flow, bytes_per_step),
      stack_(stack),
      source_{stack.device(flow.plan.hosts.source),
              stack.peer(flow.plan.hosts.source, flow.plan.hosts.destination), false},
      destination_{stack.device(flow.plan.hosts.destination),
                   stack.peer(flow.plan.hosts.destination, flow.plan.hosts.source), true},
      first_psn_(network_.random.word() & MRC_PSN_MASK),
      qpn_(stack.next_qpn()) {}

mrc_responder_config MrcQp::responder_config(const End& end) {
    const Transport& transport = flow_.world.scenario.transport;
    return {
        .ev_set = &end.peer,
        .qpn = qpn_,
        .peer_qpn = qpn_,
        .first_psn = first_psn_,
        .seed = network_.random.word(),
        .path_mtu = static_cast<u16>(transport.mtu),
        .mpr = static_cast<u8>(transport.mpr),
        .dynamic_mpr = transport.dynamic_mpr,
        .flow_control = true,
        .extension = operation() != Operation::write,
    };
}

mrc_requester_config MrcQp::requester_config(const End& end, std::vector<mrc_message>& ring) {
    const Transport& transport = flow_.world.scenario.transport;
    const u32 peers = std::max(source_.device.flows_out, destination_.device.flows_in);
    return {
        .messages = ring.data(),
        .message_mask = static_cast<u32>(ring.size() - 1),
        .ev_set = &end.peer,
        .qps_per_peer = transport.hints ? transport.qps : 0,
        .peers = transport.hints ? peers : 0,
        .qpn = qpn_,
        .peer_qpn = qpn_,
        .first_psn = first_psn_,
        .seed = network_.random.word(),
        .link_mbps = link_mbps(network_),
        .timer_floor_ns = static_cast<u32>(transport.timer_floor / ns),
        .path_mtu = static_cast<u16>(transport.mtu),
        .retry = {.timeout = static_cast<u8>(transport.timeout),
                  .linear = static_cast<u8>(transport.linear_retries),
                  .exponential = static_cast<u8>(transport.exponential_retries)},
        .mpr = static_cast<u8>(transport.mpr),
        .dynamic_mpr = transport.dynamic_mpr,
        .timestamps = transport.timestamps,
        .peer_service_time = true,
        .extension = operation() != Operation::write,
    };
}

void MrcQp::start_requester(mrc_requester& requester, const End& end) {
    ring_.resize(std::bit_ceil(flow_.world.scenario.workload.queue_depth));
    const mrc_env env = env_at(end);
    const mrc_requester_config config = requester_config(end, ring_);
    mrc_requester_init(&requester, &env, &config);
}

void MrcQp::post_released(mrc_requester& requester) {
    for (; may_post(posted_); posted_++) {
        const mrc_message message{
            .length = length_of(posted_),
            .operation = static_cast<u8>(requests[static_cast<int>(operation())])};
        mrc_requester_post(&requester, &message);
    }
}

bool MrcQp::complete(mrc_requester& requester) {
    while (mrc_requester_complete(&requester)) {
        message_completed();
    }
    if (mrc_requester_failure(&requester) != MRC_REQUESTER_OK) {
        fail();
    }
    return !has_failed();
}

// An idle requester asks to be woken after 10 ms, which would keep its QP from being freed.
void MrcQp::watch(const mrc_requester& requester) {
    if (!has_completed()) {
        arm_timer(from_engine_time(mrc_requester_wake_ns(&requester)));
    }
}

void MrcQp::count_sent(const mrc_packet& packet) {
    if (mrc_opcode_kind(packet.opcode) == MRC_PACKET_DATA) {
        (packet.resent ? flow_.counts.resends : flow_.counts.packets)++;
    }
}

void MrcQp::count_arrived(const mrc_responder& receiver) {
    while (static_cast<u32>(messages_arrived()) != receiver.messages) {
        message_arrived();
    }
}

Packet* MrcQp::wrap(const mrc_output& output, const End& from) {
    Packet* packet = make_packet(from.is_destination, from.peer.plane_of(output.ev_index),
                                 from.peer.entropy_of(output), mrc_wire_udp_length(&output.packet));
    // A Read's request goes against the flow, and the replies to it go with the flow.
    packet->reply = mrc_opcode_kind(output.packet.opcode) == MRC_PACKET_REPLY;
    packet->trimmable = mrc_opcode_has(output.packet.opcode, MRC_OPCODE_TRIMMABLE);
    mrc_wire_build(&output.packet, packet->headers.data());
    return packet;
}

void MrcQp::send(const mrc_output& output, const End& from) {
    Packet* packet = wrap(output, from);
    network_.nic(packet->source).send(packet);
}

u8 MrcQp::reply(mrc_responder& responder, const mrc_env& env, const mrc_request& request,
                const End& from) {
    mrc_replies replies;
    mrc_responder_reply(&responder, &env, &request, &replies);
    for (u32 i = 0; i < replies.count; i++) {
        send(replies.output[i], from);
    }
    return replies.failure;
}

PushQp::PushQp(MrcStack& stack, Flow& flow, uint64_t bytes_per_step)
    : MrcQp(stack, flow, bytes_per_step) {
    const mrc_responder_config config = responder_config(destination_);
    mrc_responder_init(&receiver_, &config);
    if (const auto& tap = flow.world.scenario.transport.tap) {
        tap_ = tap(flow, *this, mrc_psn_first(first_psn_));
    }
}

PushQp::~PushQp() {
    const mrc_env sending = env_at(source_);
    mrc_requester_release(&sender_, &sending);
    release(receiver_, env_at(destination_));
}

Packet* PushQp::pull() {
    const mrc_env env = env_at(source_);
    if (!mrc_requester_is_started(&sender_)) {
        start_requester(sender_, source_);
        control_ = stack_.controllers().graft(sender_.stream.cc, flow_.plan.hosts);
    }
    post_released(sender_);

    if (tap_) {
        tap_->before_sending(sender_);
    }
    mrc_output output;
    Packet* packet = nullptr;
    if (mrc_requester_plan(&sender_, &env, &output, 1, false) == 1) {
        packet = wrap(output, source_);
        mrc_requester_unpin(&sender_);
        count_sent(output.packet);
    }
    watch(sender_);
    return packet;
}

void PushQp::settle() {
    if (complete(sender_)) {
        wake();
        watch(sender_);
    }
}

void PushQp::on_timer() {
    const mrc_env env = env_at(source_);
    mrc_requester_on_timer(&sender_, &env);
    settle();
}

void PushQp::on_reply(const Packet& packet) {
    if (has_failed()) {
        return;
    }
    const mrc_env env = env_at(source_);
    const mrc_packet parsed = unwrap(packet);
    mrc_requester_on_reply(&sender_, &env, &parsed);
    settle();
}

void PushQp::on_request(const Packet& packet) {
    const mrc_env env = env_at(destination_);
    const mrc_packet parsed = unwrap(packet);
    if (tap_ && mrc_opcode_kind(parsed.opcode) == MRC_PACKET_DATA &&
        !tap_->admits(receiver_, mrc_psn_extend(receiver_.tracker.cack, parsed.psn))) {
        return;
    }
    mrc_request request = request_from(packet, parsed, destination_, env.now);

    const u64 duplicates = env.counters[MRC_CNT_RX_DUPLICATES];
    const bool is_new = receive(receiver_, env, request, [&](const mrc_packet& due) {
        flow_.placed(due.payload_length);
        return MRC_FAULT_NONE;
    });
    if (tap_) {
        tap_->on_request(receiver_, env, request, is_new);
    }
    flow_.counts.needless_resends += env.counters[MRC_CNT_RX_DUPLICATES] - duplicates;

    reply(receiver_, env, request, destination_);
    count_arrived(receiver_);
}

ReadQp::ReadQp(MrcStack& stack, Flow& flow, uint64_t bytes_per_step)
    : MrcQp(stack, flow, bytes_per_step) {
    const mrc_responder_config config = responder_config(source_);
    mrc_responder_init(&target_, &config);
}

ReadQp::~ReadQp() {
    const mrc_env reading = env_at(destination_);
    const mrc_env answering = env_at(source_);
    mrc_requester_release(&initiator_, &reading);
    release(response_receiver_, reading);
    mrc_requester_release(&responses_, &answering);
    release(target_, answering);
}

void ReadQp::on_release() {
    if (!mrc_requester_is_started(&initiator_)) {
        start_requester(initiator_, destination_);
        mrc_requester_set_rc_limits(&initiator_, MRC_MAX_RD_ATOMIC, MRC_RNR_RETRY_FOREVER);
        const mrc_responder_config config = responder_config(destination_);
        mrc_response_receiver_init(&response_receiver_, &config, &initiator_);
    }
    settle_initiator();
}

// Requests are small and few, so like replies they do not wait for the NIC to ask.
void ReadQp::settle_initiator() {
    if (has_failed() || !complete(initiator_)) {
        return;
    }
    post_released(initiator_);
    const mrc_env env = env_at(destination_);
    mrc_output output;
    while (mrc_requester_plan(&initiator_, &env, &output, 1, false) == 1) {
        mrc_requester_unpin(&initiator_);
        send(output, destination_);
    }
    watch(initiator_);
}

// A target that gives up falls silent. It is the initiator's deadline that fails the flow.
bool ReadQp::answers() const {
    return !has_failed() && mrc_requester_is_started(&responses_) &&
           mrc_requester_failure(&responses_) == MRC_REQUESTER_OK;
}

void ReadQp::settle_target() {
    if (answers()) {
        wake();
        watch(responses_);
    }
}

Packet* ReadQp::pull() {
    if (!answers()) {
        return nullptr;
    }
    const mrc_env env = env_at(source_);
    mrc_output output;
    Packet* packet = nullptr;
    if (mrc_responses_plan(&responses_, &env, &output, 1, false) == 1) {
        packet = wrap(output, source_);
        count_sent(output.packet);
    }
    watch(responses_);
    return packet;
}

// The two ends share a timer, as the engine lets one fire early.
void ReadQp::on_timer() {
    const mrc_env reading = env_at(destination_);
    mrc_requester_on_timer(&initiator_, &reading);
    if (answers()) {
        const mrc_env answering = env_at(source_);
        mrc_requester_on_timer(&responses_, &answering);
    }
    settle_initiator();
    settle_target();
}

void ReadQp::on_reply(const Packet& packet) {
    const mrc_packet parsed = unwrap(packet);
    if (!mrc_opcode_has(parsed.opcode, MRC_OPCODE_RESPONSE_STREAM)) {
        const mrc_env env = env_at(destination_);
        mrc_requester_on_reply(&initiator_, &env, &parsed);
        settle_initiator();
    } else if (answers()) {
        const mrc_env env = env_at(source_);
        mrc_requester_on_reply(&responses_, &env, &parsed);
        settle_target();
    }
}

void ReadQp::on_request(const Packet& packet) {
    const mrc_packet parsed = unwrap(packet);
    if (!mrc_opcode_has(parsed.opcode, MRC_OPCODE_RESPONSE_STREAM)) {
        on_read(packet, parsed);
    } else if (!has_failed()) {
        on_response(packet, parsed);
    }
}

mrc_fault ReadQp::answer(const mrc_env& env, const mrc_data& read) {
    if (!mrc_requester_is_started(&responses_)) {
        response_ring_.resize(MRC_MAX_RD_ATOMIC);
        const mrc_requester_config config = requester_config(source_, response_ring_);
        mrc_responses_init(&responses_, &env, &config, read.response_psn);
        control_ = stack_.controllers().graft(responses_.stream.cc, flow_.plan.hosts);
    }
    const mrc_fault fault = mrc_responses_admit(&responses_, &env, read.response_psn);
    if (fault == MRC_FAULT_NONE) {
        // The region is relaxed, as for a write.
        mrc_responses_post_read(&responses_, &target_, read.va, read.rkey, read.length, false);
    }
    return fault;
}

void ReadQp::on_read(const Packet& packet, const mrc_packet& parsed) {
    const mrc_env env = env_at(source_);
    mrc_request request = request_from(packet, parsed, source_, env.now);
    receive(target_, env, request, [&](const mrc_packet& due) { return answer(env, due.data); });
    reply(target_, env, request, source_);
    settle_target();
}

void ReadQp::on_response(const Packet& packet, const mrc_packet& parsed) {
    const mrc_env env = env_at(destination_);
    mrc_request request = request_from(packet, parsed, destination_, env.now);

    const u64 duplicates = env.counters[MRC_CNT_RX_DUPLICATES];
    if (mrc_responder_claim(&response_receiver_, &env, &request)) {
        u32 message = 0;
        if (mrc_requester_match_response(&initiator_, &env, &request, &message)) {
            mrc_responder_commit(&response_receiver_, &env, &request, MRC_FAULT_NONE);
            flow_.placed(parsed.payload_length);
        } else {
            mrc_responder_abandon(&response_receiver_, &env, &request);
        }
    }
    flow_.counts.needless_resends += env.counters[MRC_CNT_RX_DUPLICATES] - duplicates;

    const u8 failure = reply(response_receiver_, env, request, destination_);
    if (mrc_requester_on_responses(&initiator_, &env, &response_receiver_, &request, failure)) {
        settle_initiator();
    }
    count_arrived(response_receiver_);
}

}  // namespace

uint32_t mrc_udp_length(const Scenario& scenario) {
    constexpr u8 opcodes[] = {MRC_OP_WRITE_MIDDLE, MRC_OP_SEND_MIDDLE, MRC_OP_READ_RESPONSE_MIDDLE};
    const mrc_packet full{.payload_length = scenario.transport.mtu,
                          .opcode = opcodes[static_cast<int>(scenario.workload.operation)],
                          .timestamp = {.present = scenario.transport.timestamps}};
    return mrc_wire_udp_length(&full);
}

std::unique_ptr<Stack> make_mrc_stack(const World& world, std::span<const HostPair> flows) {
    return std::make_unique<MrcStack>(world, flows);
}

}  // namespace mrc::sim
