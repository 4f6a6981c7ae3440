// SPDX-License-Identifier: BSD-2-Clause

#include "mrc_qp.h"

#include <cstdlib>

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

    Peer& peer(u32 host, u32 other) {
        auto& peers = devices_[host].peers;
        return peers.try_emplace(other, world_, HostPair{host, other}, counters_.data())
            .first->second;
    }

    mrc_env env(Device& device, u32 withdrawn_planes) {
        return {.now = to_engine_time(world_.network.events.now()),
                .counters = counters_.data(),
                .pool = &device.pool,
                .cc = &profile_,
                .avoided_ports = withdrawn_planes << Peer::port_of(0),
                .blocks = &device.blocks};
    }

private:
    const World world_;
    std::vector<Device> devices_;
    std::array<u64, MRC_COUNTERS> counters_{};
    const mrc_cc_config profile_;
};

class MrcQp final : public Qp {
public:
    MrcQp(MrcStack& stack, Flow& flow, uint64_t bytes_per_step);
    ~MrcQp() override;

    Packet* pull() override;
    void on_request(const Packet& packet) override;
    void on_reply(const Packet& packet) override;

private:
    void on_timer() override;
    void start_sender(const mrc_env& env);
    void settle();
    Packet* wrap(const mrc_output& output, bool reply);
    mrc_env env_at(Device& device) { return stack_.env(device, withdrawn_planes()); }

    MrcStack& stack_;
    Device& requester_;
    Device& responder_;
    Peer& outward_;
    Peer& homeward_;
    const u32 first_psn_;
    uint64_t posted_ = 0;
    std::vector<mrc_message> ring_;
    mrc_requester sender_{};
    mrc_responder receiver_{};
    std::unique_ptr<Tap> tap_;
};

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

MrcStack::MrcStack(const World& world, std::span<const HostPair> flows)
    : world_(world),
      devices_(world.scenario.fabric.hosts()),
      profile_(cc_profile(world, world.scenario.transport.cc)) {
    const Transport& transport = world.scenario.transport;
    for (Device& device : devices_) {
        device.policy.sack_threshold = transport.sack_threshold;
        device.policy.trim_nacks = true;
        device.block_memory.resize(transport.reorder_blocks);
        mrc_block_pool_init(&device.blocks, device.block_memory.data(), transport.reorder_blocks);
    }
    for (const auto& [source, destination] : flows) {
        devices_[source].flows_out++;
        devices_[destination].flows_in++;
    }
}

std::unique_ptr<Qp> MrcStack::connect(Flow& flow, uint64_t bytes_per_step) {
    return std::make_unique<MrcQp>(*this, flow, bytes_per_step);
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
      requester_(stack.device(flow.plan.hosts.source)),
      responder_(stack.device(flow.plan.hosts.destination)),
      outward_(stack.peer(flow.plan.hosts.source, flow.plan.hosts.destination)),
      homeward_(stack.peer(flow.plan.hosts.destination, flow.plan.hosts.source)),
      first_psn_(network_.random.word() & MRC_PSN_MASK) {
    const Transport& transport = flow.world.scenario.transport;
    const mrc_responder_config config{
        .ev_set = &homeward_,
        .first_psn = first_psn_,
        .seed = network_.random.word(),
        .path_mtu = static_cast<u16>(transport.mtu),
        .mpr = static_cast<u8>(transport.mpr),
        .dynamic_mpr = transport.dynamic_mpr,
        .flow_control = true,
    };
    mrc_responder_init(&receiver_, &config);
    if (transport.tap) {
        tap_ = transport.tap(flow, *this, mrc_psn_first(first_psn_));
    }
}

MrcQp::~MrcQp() {
    const mrc_env sending = env_at(requester_);
    const mrc_env receiving = env_at(responder_);
    mrc_requester_release(&sender_, &sending);
    mrc_responder_release(&receiver_, &receiving);
}

void MrcQp::start_sender(const mrc_env& env) {
    const Transport& transport = flow_.world.scenario.transport;
    ring_.resize(std::bit_ceil(flow_.world.scenario.workload.queue_depth));
    const mrc_requester_config config{
        .messages = ring_.data(),
        .message_mask = static_cast<u32>(ring_.size() - 1),
        .ev_set = &outward_,
        .qps_per_peer = transport.hints ? transport.qps : 0,
        .peers = transport.hints ? std::max(requester_.flows_out, responder_.flows_in) : 0,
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
    };
    mrc_requester_init(&sender_, &env, &config);
}

Packet* MrcQp::wrap(const mrc_output& output, bool reply) {
    const Peer& peer = reply ? homeward_ : outward_;
    Packet* packet = make_packet(reply, peer.plane_of(output.ev_index), peer.entropy_of(output),
                                 mrc_wire_udp_length(&output.packet));
    packet->trimmable = mrc_opcode_has(output.packet.opcode, MRC_OPCODE_TRIMMABLE);
    mrc_wire_build(&output.packet, packet->headers.data());
    return packet;
}

Packet* MrcQp::pull() {
    const mrc_env env = env_at(requester_);
    if (ring_.empty()) {
        start_sender(env);
    }
    for (; may_post(posted_); posted_++) {
        const mrc_message message{.length = length_of(posted_)};
        mrc_requester_post(&sender_, &message);
    }

    if (tap_) {
        tap_->before_sending(sender_);
    }
    mrc_output output;
    Packet* packet = nullptr;
    if (mrc_requester_plan(&sender_, &env, &output, 1, false) == 1) {
        packet = wrap(output, false);
        mrc_requester_unpin(&sender_);
        if (mrc_opcode_kind(output.packet.opcode) == MRC_PACKET_DATA) {
            (output.packet.resent ? flow_.counts.resends : flow_.counts.packets)++;
        }
    }
    arm_timer(from_engine_time(mrc_requester_wake_ns(&sender_)));
    return packet;
}

void MrcQp::settle() {
    while (mrc_requester_complete(&sender_)) {
        message_completed();
    }
    if (mrc_requester_failure(&sender_) != MRC_REQUESTER_OK) {
        fail();
        return;
    }
    wake();
    arm_timer(from_engine_time(mrc_requester_wake_ns(&sender_)));
}

void MrcQp::on_timer() {
    const mrc_env env = env_at(requester_);
    mrc_requester_on_timer(&sender_, &env);
    settle();
}

void MrcQp::on_reply(const Packet& packet) {
    if (has_failed()) {
        return;
    }
    const mrc_env env = env_at(requester_);
    const mrc_packet reply = unwrap(packet);
    mrc_requester_on_reply(&sender_, &env, &reply);
    settle();
}

void MrcQp::on_request(const Packet& packet) {
    constexpr u8 refusals[] = {MRC_NACK_NONE, MRC_NACK_TRIMMED, MRC_NACK_TRIMMED_LASTHOP};
    const mrc_env env = env_at(responder_);
    const mrc_packet parsed = unwrap(packet);
    if (tap_ && mrc_opcode_kind(parsed.opcode) == MRC_PACKET_DATA &&
        !tap_->admits(receiver_, mrc_psn_extend(receiver_.tracker.cack, parsed.psn))) {
        return;
    }
    mrc_request request{.packet = &parsed,
                        .policy = &responder_.policy,
                        .arrived_ns = env.now,
                        .entropy = packet.entropy,
                        .udp_length = packet.udp_length,
                        .port = Peer::port_of(packet.plane),
                        .marked = packet.marked,
                        .refusal = refusals[static_cast<int>(packet.trim)]};

    const u64 duplicates = env.counters[MRC_CNT_RX_DUPLICATES];
    const bool placed = mrc_responder_claim(&receiver_, &env, &request);
    if (placed) {
        mrc_responder_commit(&receiver_, &env, &request, MRC_FAULT_NONE);
        flow_.placed(parsed.payload_length);
    }
    if (tap_) {
        tap_->on_request(receiver_, env, request, placed);
    }
    flow_.counts.needless_resends += env.counters[MRC_CNT_RX_DUPLICATES] - duplicates;

    mrc_replies replies;
    mrc_responder_reply(&receiver_, &env, &request, &replies);
    for (u32 i = 0; i < replies.count; i++) {
        network_.nic(packet.destination).send(wrap(replies.output[i], true));
    }
    while (static_cast<u32>(messages_arrived()) != receiver_.messages) {
        message_arrived();
    }
}

}  // namespace

uint32_t mrc_udp_length(const Transport& transport) {
    const mrc_packet full{.payload_length = transport.mtu,
                          .opcode = MRC_OP_WRITE_MIDDLE,
                          .timestamp = {.present = transport.timestamps}};
    return mrc_wire_udp_length(&full);
}

std::unique_ptr<Stack> make_mrc_stack(const World& world, std::span<const HostPair> flows) {
    return std::make_unique<MrcStack>(world, flows);
}

}  // namespace mrc::sim
