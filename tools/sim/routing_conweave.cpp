// SPDX-License-Identifier: BSD-2-Clause
//
// ConWeave (SIGCOMM 2023). The source leaf times each flow's path once in a round trip, and moves
// the flow if the answer is late. It marks the last packet on the old path as the tail. The
// destination leaf holds packets of the new path until the tail has come, so that hosts see no
// reordering, and then clears the flow to move again.

#include <cstring>
#include <unordered_map>

#include "network.h"

namespace mrc::sim {
namespace {

class ConweaveRouter final : public Router {
public:
    explicit ConweaveRouter(Network& network)
        : Router(network),
          rtt_(network.base_rtt()),
          tail_wait_(rtt_ * (is_lossless(network.fabric.link.overflow) ? lossless_tail_wait
                                                                       : lossy_tail_wait)),
          reroutes_(network.counters["conweave_reroutes"]),
          lost_tails_(network.counters["conweave_lost_tails"]),
          peak_held_(network.counters["conweave_peak_held_bytes"]) {}

    void forward(const Link& from, std::span<Link> exits, Packet* packet) override;

private:
    // In base RTTs. At 100 Gb/s and 1 us they come near the paper's 8 us.
    static constexpr Time reply_wait = 1;
    static constexpr Time busy_time = 1;
    // Since the old path last delivered. A pause holds a packet far longer than a queue does.
    static constexpr Time lossy_tail_wait = 4;
    static constexpr Time lossless_tail_wait = 32;
    // In those waits.
    static constexpr Time inactive_time = 8;

    // The overlay: a role, and the epoch above it.
    enum Role : uint16_t { plain, request, tail, rerouted };
    static constexpr uint32_t role_bits = 2;
    static constexpr uint16_t epochs = 1 << (16 - role_bits);

    enum class Phase : uint8_t { settled, timing, moving };
    enum class Kind : uint8_t { reply, clear, notify };
    // From the destination leaf to the source leaf.
    struct Message {
        uint64_t key;
        uint16_t epoch;
        uint16_t uplink;
        Kind kind;
    };

    // Both leaves' state of one flow.
    struct Entry final : Actor {
        void fire(Packet*) override { router->on_timer(*this); }

        ConweaveRouter* router = nullptr;
        uint64_t key = 0;
        Time last_sent = -second;
        Time deadline = 0;
        uint16_t uplink = 0;
        uint16_t epoch = 0;
        Phase phase = Phase::settled;

        PacketQueue held;
        Link* port = nullptr;
        uint32_t source = 0;
        Time resume_at = 0;
        uint16_t held_epoch = 0;
        uint16_t cleared_epoch = epochs;
        bool timer_pending = false;
    };

    Entry& entry_of(const Packet& packet);
    uint64_t path_key(const Link& uplink, uint32_t destination);
    std::optional<uint32_t> quiet_uplink(std::span<Link> exits, uint32_t destination);
    void depart(std::span<Link> exits, Packet* packet);
    void arrive(const Link& from, Link& port, Packet* packet);
    void hold(Entry& entry, Packet* packet);
    void release(Entry& entry, uint16_t epoch);
    void on_timer(Entry& entry);
    void tell(const Entry& entry, Message message);
    void on_message(const Packet& packet);

    const Time rtt_;
    const Time tail_wait_;
    std::unordered_map<uint64_t, Entry> entries_;
    size_t sweep_at_ = 0;
    std::unordered_map<uint64_t, Time> busy_until_;
    std::unordered_map<const Link*, uint64_t> held_bytes_;
    uint64_t& reroutes_;
    uint64_t& lost_tails_;
    uint64_t& peak_held_;
};

ConweaveRouter::Entry& ConweaveRouter::entry_of(const Packet& packet) {
    // A transport that sprays makes a flow of every packet.
    if (entries_.size() >= sweep_at_) {
        const Time idle_since = network_.events.now() - inactive_time * tail_wait_;
        std::erase_if(entries_, [&](const auto& each) {
            return each.second.last_sent < idle_since && !each.second.timer_pending;
        });
        sweep_at_ = 2 * entries_.size() + 4096;
    }
    const uint64_t key = mix(uint64_t{packet.source} << 32 | packet.destination) ^
                         (uint64_t{packet.plane} << 32 | packet.entropy);
    Entry& entry = entries_[key];
    entry.router = this;
    entry.key = key;
    return entry;
}

uint64_t ConweaveRouter::path_key(const Link& uplink, uint32_t destination) {
    const Place& far = network_.nic(destination).port(uplink.place.plane).place;
    return network_.index_of(uplink) << 24 | far.leaf;
}

// The first of two at random on which no packet was marked of late.
std::optional<uint32_t> ConweaveRouter::quiet_uplink(std::span<Link> exits, uint32_t destination) {
    for (int draws = 0; draws < 2; draws++) {
        const uint32_t exit = usable_exit(exits, destination, network_.random.bits());
        const auto busy = busy_until_.find(path_key(exits[exit], destination));
        if (busy == busy_until_.end() || busy->second <= network_.events.now()) {
            return exit;
        }
    }
    return {};
}

void ConweaveRouter::depart(std::span<Link> exits, Packet* packet) {
    const Time now = network_.events.now();
    const uint32_t destination = packet->destination;
    Entry& entry = entry_of(*packet);
    if (now - entry.last_sent >= inactive_time * tail_wait_ ||
        !is_usable(exits[entry.uplink], destination)) {
        entry.uplink = quiet_uplink(exits, destination).value_or(choose(exits, *packet));
        entry.epoch = (entry.epoch + 1) % epochs;
        entry.phase = Phase::settled;
    } else if (entry.phase == Phase::moving && now >= entry.deadline) {
        // No clearance will come: it was lost, or the new path is dead too.
        entry.epoch = (entry.epoch + 1) % epochs;
        entry.phase = Phase::settled;
    }
    entry.last_sent = now;

    Link& exit = exits[entry.uplink];
    Role role = entry.phase == Phase::moving ? rerouted : plain;
    if (entry.phase == Phase::settled) {
        role = request;
        entry.phase = Phase::timing;
        entry.deadline = now + reply_wait * rtt_;
    } else if (entry.phase == Phase::timing && now >= entry.deadline) {
        const uint32_t next = quiet_uplink(exits, destination).value_or(entry.uplink);
        entry.phase = Phase::settled;
        if (next != entry.uplink) {
            role = tail;
            entry.uplink = next;
            entry.phase = Phase::moving;
            entry.deadline = now + inactive_time * tail_wait_;
            reroutes_++;
        }
    }
    packet->overlay = entry.epoch << role_bits | role;
    exit.send(packet);
}

void ConweaveRouter::arrive(const Link& from, Link& port, Packet* packet) {
    Entry& entry = entry_of(*packet);
    const uint16_t epoch = packet->overlay >> role_bits;
    const auto role = static_cast<Role>(packet->overlay % (1 << role_bits));
    entry.port = &port;
    entry.source = packet->source;
    if (packet->marked) {
        tell(entry, {.uplink = static_cast<uint16_t>(from.place.spine), .kind = Kind::notify});
    }
    if (role == rerouted && epoch != entry.cleared_epoch) {
        hold(entry, packet);
        return;
    }

    port.send(packet);
    entry.resume_at = network_.events.now() + tail_wait_;
    if (role == request) {
        tell(entry, {.epoch = epoch, .kind = Kind::reply});
    } else if (role == tail) {
        release(entry, epoch);
    }
}

void ConweaveRouter::hold(Entry& entry, Packet* packet) {
    if (entry.held.empty()) {
        entry.resume_at = network_.events.now() + tail_wait_;
    }
    entry.held_epoch = packet->overlay >> role_bits;
    entry.held.push(packet);
    peak_held_ = std::max(peak_held_, held_bytes_[entry.port] += packet->size);
    if (!entry.timer_pending) {
        entry.timer_pending = true;
        network_.events.schedule(entry.resume_at, entry);
    }
}

void ConweaveRouter::release(Entry& entry, uint16_t epoch) {
    held_bytes_[entry.port] -= entry.held.bytes();
    while (!entry.held.empty()) {
        entry.port->send(entry.held.pop());
    }
    entry.cleared_epoch = epoch;
    tell(entry, {.epoch = epoch, .kind = Kind::clear});
}

void ConweaveRouter::on_timer(Entry& entry) {
    entry.timer_pending = !entry.held.empty() && entry.resume_at > network_.events.now();
    if (entry.timer_pending) {
        network_.events.schedule(entry.resume_at, entry);
    } else if (!entry.held.empty()) {
        lost_tails_++;
        release(entry, entry.held_epoch);
    }
}

// A message is a small packet of high priority, on a path of its own, and can be lost.
void ConweaveRouter::tell(const Entry& entry, Message message) {
    const Place& here = entry.port->place;
    Packet* packet = network_.packets.take();
    *packet = {.source = here.host,
               .destination = entry.source,
               .entropy = network_.random.word(),
               .size = static_cast<uint16_t>(network_.fabric.framing + ip_header + trimmed_length),
               .udp_length = trimmed_length,
               .plane = static_cast<uint8_t>(here.plane),
               .reply = true};
    message.key = entry.key;
    std::memcpy(packet->headers.data(), &message, sizeof(message));
    const Link& from = network_.nic(here.host).port(here.plane);
    Router::forward(from, network_.exits(from, entry.source), packet);
}

void ConweaveRouter::on_message(const Packet& packet) {
    Message message;
    std::memcpy(&message, packet.headers.data(), sizeof(message));
    if (message.kind == Kind::notify) {
        const Link& port = network_.nic(packet.destination).port(packet.plane);
        const Link& uplink = network_.exits(port, packet.source)[message.uplink];
        busy_until_[path_key(uplink, packet.source)] = network_.events.now() + busy_time * rtt_;
        return;
    }
    const auto found = entries_.find(message.key);
    if (found == entries_.end() || found->second.epoch != message.epoch) {
        return;
    }
    Entry& entry = found->second;
    if (message.kind == Kind::clear && entry.phase == Phase::moving) {
        entry.epoch = (entry.epoch + 1) % epochs;
        entry.phase = Phase::settled;
    } else if (entry.phase == Phase::timing && network_.events.now() < entry.deadline) {
        entry.phase = Phase::settled;
    }
}

void ConweaveRouter::forward(const Link& from, std::span<Link> exits, Packet* packet) {
    if (packet->qp == nullptr && enters_a_leaf(from)) {
        on_message(*packet);
        network_.packets.give(packet);
    } else if (!packet->is_control() && leaves_a_leaf(exits[0])) {
        depart(exits, packet);
    } else if (!packet->is_control() && enters_a_leaf(from)) {
        arrive(from, exits[0], packet);
    } else {
        Router::forward(from, exits, packet);
    }
}

}  // namespace

std::unique_ptr<Router> make_conweave_router(Network& network) {
    return std::make_unique<ConweaveRouter>(network);
}

}  // namespace mrc::sim
