// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

namespace mrc::sim {

class Link;
class Qp;

constexpr uint32_t ip_header = 40;
// From the UDP header on: as far as the end of an MRC write's RETH.
constexpr uint32_t trimmed_length = 44;

enum class Trim : uint8_t { whole, on_the_way, on_last_hop };

// Only headers exist. The payload is a number of bytes.
struct Packet {
    Packet* next;
    Qp* qp;         // null if a switch made it
    Link* ingress;  // the link that is paused, or lacks credit, while the packet waits
    uint32_t source;
    uint32_t destination;
    uint32_t entropy;  // under source routing, the number of the route
    uint16_t size;     // on the wire
    uint16_t udp_length;
    uint16_t overlay;  // what a router has one leaf tell another
    uint8_t csig;      // 0 without a tag; else 1 + the longest wait at a switch, in its units
    uint8_t plane;
    Trim trim;
    bool reply;
    bool trimmable;
    bool marked;
    alignas(8) std::array<uint8_t, 56> headers;

    bool is_control() const { return reply || trim != Trim::whole; }
};

static_assert(sizeof(Packet) <= 104, "a large fabric has tens of millions of them");

class PacketPool {
public:
    Packet* take() {
        if (free_ == nullptr) {
            return &all_.emplace_back();
        }
        Packet* packet = free_;
        free_ = packet->next;
        return packet;
    }

    void give(Packet* packet) {
        packet->next = free_;
        free_ = packet;
    }

    size_t size() const { return all_.size(); }

    // Of all packets that are on their way, with repeats.
    std::vector<const Qp*> owners() {
        for (Packet* packet = free_; packet != nullptr; packet = packet->next) {
            packet->qp = nullptr;
        }
        std::vector<const Qp*> qps;
        for (const Packet& packet : all_) {
            if (packet.qp != nullptr) {
                qps.push_back(packet.qp);
            }
        }
        return qps;
    }

private:
    std::deque<Packet> all_;
    Packet* free_ = nullptr;
};

class PacketQueue {
public:
    bool empty() const { return head_ == nullptr; }
    int64_t bytes() const { return bytes_; }

    void push(Packet* packet) {
        packet->next = nullptr;
        (empty() ? head_ : tail_->next) = packet;
        tail_ = packet;
        bytes_ += packet->size;
    }

    Packet* pop() {
        Packet* packet = head_;
        head_ = packet->next;
        bytes_ -= packet->size;
        return packet;
    }

private:
    Packet* head_ = nullptr;
    Packet* tail_ = nullptr;
    int64_t bytes_ = 0;
};

}  // namespace mrc::sim
