// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include "event_queue.h"
#include "packet.h"
#include "scenario.h"

namespace mrc::sim {

class Capture;
class Network;
class Nic;

// What a link touches. Leaves are numbered through the plane, spines within their pod, and cores
// among those above one spine.
struct Place {
    static constexpr uint32_t none = ~0U;

    Tier tier;
    Direction direction;
    uint32_t plane;
    uint32_t pod;
    uint32_t host = none;
    uint32_t leaf = none;
    uint32_t spine = none;
    uint32_t core = none;
};

struct LinkCounts {
    uint64_t data_bytes = 0;
    uint64_t marks = 0;
    uint64_t trims = 0;
    uint64_t drops = 0;   // by a full queue
    uint64_t losses = 0;  // on the wire
    uint64_t pauses = 0;

    LinkCounts& operator+=(const LinkCounts& other);
};

// One direction of a link, with its output queue. It stores and forwards.
class Link final : public Actor {
public:
    Link(Network& network, const Place& where) : place(where), network_(network) {}

    void configure(const LinkSettings& settings);
    const LinkSettings& settings() const { return settings_; }

    void send(Packet* packet);
    Time time_of(uint32_t bytes) const { return static_cast<Time>(bytes * time_per_byte_ + 0.5); }
    int64_t queued_bytes() const { return data_.bytes(); }
    // How long a data packet would wait.
    Time backlog() const;
    bool is_idle() const;

    const Place place;
    LinkCounts counts;
    Nic* nic = nullptr;  // if it leaves a host
    Capture* capture = nullptr;

private:
    // Flow control. PFC's pause and resume take turns; a credit comes as a packet of its size.
    // Each reaches the sending end after the link's delay.
    struct Gate final : Actor {
        void fire(Packet* credit) override;

        Link* link = nullptr;
        int64_t held_bytes = 0;  // that wait in the next switch, or whose credit is not back
        bool closing = false;
        bool closed = false;
    };

    void fire(Packet* packet) override;
    PacketQueue* admit(Packet& packet);
    void hold(int64_t bytes, int64_t limit);
    bool needs_credit(const Packet& packet) const;
    void count_credit(int64_t bytes);
    void return_credit(uint16_t bytes, Time when);
    bool gets_through(const Packet& packet);
    void serve();
    void transmit(Packet* packet);
    bool should_mark();

    Network& network_;
    PacketQueue data_;
    PacketQueue control_;
    Time busy_until_ = 0;
    bool wake_pending_ = false;
    double time_per_byte_ = 0;
    int64_t limit_ = 0;
    int64_t mark_from_ = 0;
    int64_t mark_all_from_ = 0;
    LinkSettings settings_;
    Gate gate_;
};

// A host's ports. Like hardware, it asks its QPs in turn for a packet whenever a port falls idle.
class Nic {
public:
    Nic(std::vector<Link*> ports, int64_t buffer);

    // The QP may have something to send.
    void wake(Qp& qp);
    void fill();
    void send(Packet* packet) { ports_[packet->plane]->send(packet); }
    const Link& port(uint32_t plane) const { return *ports_[plane]; }

    uint32_t withdrawn_planes = 0;  // a bit for each

private:
    bool has_room() const;
    void enlist(Qp& qp);

    std::vector<Link*> ports_;
    int64_t buffer_;
    Qp* first_ready_ = nullptr;
    Qp* last_ready_ = nullptr;
};

}  // namespace mrc::sim
