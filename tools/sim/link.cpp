// SPDX-License-Identifier: BSD-2-Clause

#include "link.h"

#include "capture.h"
#include "flow.h"
#include "network.h"

namespace mrc::sim {
namespace {

// Link-level retry gives a frame up after this many, and leaves it to the transport.
constexpr uint32_t max_replays = 8;

}  // namespace

LinkCounts& LinkCounts::operator+=(const LinkCounts& other) {
    data_bytes += other.data_bytes;
    marks += other.marks;
    trims += other.trims;
    drops += other.drops;
    losses += other.losses;
    pauses += other.pauses;
    return *this;
}

void Link::configure(const LinkSettings& settings) {
    const auto bytes = [&](double frames) { return static_cast<int64_t>(frames * network_.frame); };
    settings_ = settings;
    time_per_byte_ = 8.0 * second / settings.rate;
    limit_ = bytes(settings.queue);
    mark_from_ = bytes(settings.ecn_min);
    mark_all_from_ = bytes(settings.ecn_max);
    gate_.link = this;
}

Time Link::backlog() const {
    return std::max<Time>(busy_until_ - network_.events.now(), 0) + time_of(data_.bytes());
}

bool Link::is_idle() const {
    return busy_until_ <= network_.events.now() && data_.empty() && !gate_.closed;
}

// Returns the queue that takes the packet, which it may trim.
PacketQueue* Link::admit(Packet& packet) {
    if (!packet.is_control() || !settings_.priority) {
        if (nic != nullptr || data_.bytes() + packet.size <= limit_ ||
            is_lossless(settings_.overflow)) {
            return &data_;
        }
        if (settings_.overflow == Overflow::drop || !packet.trimmable) {
            return nullptr;
        }
        packet.trim = place.tier == Tier::host ? Trim::on_last_hop : Trim::on_the_way;
        packet.trimmable = false;
        packet.size = network_.fabric.framing + ip_header + trimmed_length;
        counts.trims++;
    }
    return nic != nullptr || control_.bytes() < 2 * limit_ ? &control_ : nullptr;
}

void Link::send(Packet* packet) {
    PacketQueue* queue = admit(*packet);
    if (queue == nullptr) {
        counts.drops++;
        network_.packets.give(packet);
        return;
    }

    if (packet->csig != 0 && nic == nullptr) {
        const Time units = std::min<Time>(1 + backlog() / network_.csig_unit(), UINT8_MAX);
        packet->csig = std::max<uint8_t>(packet->csig, units);
    }
    if (settings_.overflow == Overflow::credit) {
        packet->ingress = packet->is_control() ? nullptr : packet->ingress;
    } else if (queue != &data_ || settings_.overflow != Overflow::pause) {
        packet->ingress = nullptr;
    } else if (packet->ingress != nullptr) {
        packet->ingress->hold(packet->size, limit_);
    }
    queue->push(packet);
    serve();
    network_.note_queue(nic == nullptr ? data_.bytes() : 0);
}

void Link::hold(int64_t bytes, int64_t limit) {
    gate_.held_bytes += bytes;
    if (network_.buffers) {
        limit = network_.buffers->hold(place, bytes);
    }
    const int64_t resume_at = std::max<int64_t>(limit - 2 * int64_t{network_.frame}, 0);
    if (gate_.closing ? gate_.held_bytes <= resume_at : gate_.held_bytes > limit) {
        gate_.closing = !gate_.closing;
        counts.pauses += gate_.closing;
        network_.events.schedule(network_.events.now() + settings_.delay, gate_);
    }
}

// A host takes whatever comes, so the link to it needs none.
bool Link::needs_credit(const Packet& packet) const {
    return settings_.overflow == Overflow::credit && !packet.is_control() &&
           (place.tier != Tier::host || place.direction == Direction::up);
}

void Link::count_credit(int64_t bytes) {
    gate_.held_bytes += bytes;
    gate_.closed = gate_.held_bytes + network_.frame > limit_;
}

void Link::return_credit(uint16_t bytes, Time when) {
    Packet* credit = network_.packets.take();
    *credit = {.size = bytes};
    network_.events.schedule(when + settings_.delay, gate_, credit);
}

void Link::Gate::fire(Packet* credit) {
    if (credit != nullptr) {
        link->count_credit(-credit->size);
        link->network_.packets.give(credit);
    } else {
        closed = !closed;
    }
    link->serve();
    if (link->nic != nullptr) {
        link->nic->fill();
    }
}

void Link::serve() {
    const auto has_work = [&] { return !control_.empty() || (!data_.empty() && !gate_.closed); };
    const Time now = network_.events.now();
    if (busy_until_ <= now && has_work()) {
        transmit(control_.empty() ? data_.pop() : control_.pop());
    }
    // Most links have nothing waiting most of the time, and then need no event.
    if (!wake_pending_ && busy_until_ > now && (nic != nullptr || has_work())) {
        wake_pending_ = true;
        network_.events.schedule(busy_until_, *this);
    }
}

// By what the packet leaves behind it.
bool Link::should_mark() {
    const int64_t depth = data_.bytes();
    if (depth <= mark_from_ || !settings_.ecn || nic != nullptr) {
        return false;
    }
    return depth >= mark_all_from_ ||
           network_.random.fraction() * static_cast<double>(mark_all_from_ - mark_from_) <
               static_cast<double>(depth - mark_from_) * settings_.ecn_pmax;
}

// Link-level retry is go-back-N. The next frame shows the gap, a NACK comes back, and all since the
// bad frame is sent again. So each replay costs the link a round trip, and keeps frames in order.
bool Link::gets_through(const Packet& packet) {
    if (settings_.dead) {
        return false;
    }
    for (uint32_t replays = 0; settings_.loss > 0 && network_.random.fraction() < settings_.loss;
         replays++) {
        if (!settings_.retry || replays == max_replays) {
            return false;
        }
        busy_until_ += 2 * (settings_.delay + time_of(packet.size));
        network_.counters["link_replays"]++;
    }
    return true;
}

void Link::transmit(Packet* packet) {
    busy_until_ = network_.events.now() + time_of(packet->size);
    if (packet->ingress != nullptr && settings_.overflow == Overflow::credit) {
        packet->ingress->return_credit(packet->size, network_.events.now());
    } else if (packet->ingress != nullptr) {
        packet->ingress->hold(-packet->size, limit_);
    }
    if (needs_credit(*packet)) {
        count_credit(packet->size);
    }
    if (!packet->is_control()) {
        counts.data_bytes += packet->size;
        if (should_mark()) {
            packet->marked = true;
            counts.marks++;
        }
    }

    if (capture != nullptr) {
        capture->record(*packet, network_.events.now());
    }
    if (!gets_through(*packet)) {
        counts.losses++;
        // The two ends compare their counts, so a lost frame's credit comes back.
        if (needs_credit(*packet)) {
            return_credit(packet->size, busy_until_ + settings_.delay);
        }
        network_.packets.give(packet);
        return;
    }
    Time arrival = busy_until_ + settings_.delay;
    if (settings_.jitter > 0) {
        arrival += static_cast<Time>(network_.random.bits() % settings_.jitter);
    }
    network_.events.schedule(arrival, *this, packet);
}

void Link::fire(Packet* packet) {
    if (packet != nullptr) {
        packet->ingress = this;
        network_.forward(*this, packet);
        return;
    }
    wake_pending_ = false;
    serve();
    if (nic != nullptr) {
        nic->fill();
    }
}

Nic::Nic(std::vector<Link*> ports, int64_t buffer) : ports_(std::move(ports)), buffer_(buffer) {}

// The QP chooses the port, so feeding an idle one may queue packets for the others.
bool Nic::has_room() const {
    bool idle = false;
    int64_t queued = 0;
    for (const Link* port : ports_) {
        idle |= port->is_idle();
        queued += port->queued_bytes();
    }
    return idle && queued < buffer_;
}

void Nic::enlist(Qp& qp) {
    if (qp.is_ready) {
        return;
    }
    qp.is_ready = true;
    qp.next_ready = nullptr;
    (first_ready_ == nullptr ? first_ready_ : last_ready_->next_ready) = &qp;
    last_ready_ = &qp;
}

void Nic::wake(Qp& qp) {
    enlist(qp);
    fill();
}

void Nic::fill() {
    while (first_ready_ != nullptr && has_room()) {
        Qp& qp = *first_ready_;
        first_ready_ = qp.next_ready;
        qp.is_ready = false;
        if (Packet* packet = qp.pull()) {
            enlist(qp);
            send(packet);
        }
    }
}

}  // namespace mrc::sim
