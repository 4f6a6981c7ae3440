// SPDX-License-Identifier: BSD-2-Clause
//
// A folded Clos fabric of one to three tiers in each plane. A switch is no object: it is the
// choice among the links that can follow the one by which a packet came.

#pragma once

#include <map>
#include <memory>
#include <span>

#include "link.h"
#include "random.h"
#include "routing.h"
#include "shared_buffer.h"

namespace mrc::sim {

namespace rival {
struct CreditPacers;
}

struct HostPair {
    uint32_t source;
    uint32_t destination;
};

bool selects(const LinkRule& rule, const Place& place);

class Network {
public:
    // frame is the size of a full packet on the wire.
    Network(const Scenario& scenario, uint32_t full_frame);
    Network(const Network&) = delete;
    Network& operator=(const Network&) = delete;

    Nic& nic(uint32_t host) { return nics_[host]; }
    std::span<const Link> links() const { return links_; }
    Link& link(size_t index) { return links_[index]; }
    size_t index_of(const Link& link) const { return &link - links_.data(); }
    // The links by which a packet may go on. Empty if this one ends at a host.
    std::span<Link> exits(const Link& from, uint32_t destination);
    bool has_withdrawn_links() const { return withdrawn_links_ > 0; }
    void forward(const Link& from, Packet* packet);
    void note_queue(uint64_t bytes) {
        if (bytes > peak_queue_ && events.now() >= warmup_) {
            peak_queue_ = bytes;
        }
    }

    // Of a full frame and its reply, on the quickest route between the first host and the last.
    Time base_rtt() const { return base_rtt_; }
    // What one step of a CSIG tag stands for.
    Time csig_unit() const { return std::max<Time>(base_rtt_ / 32, 1); }
    // Of the slower of those two hosts, in bits per second.
    double line_rate() const { return line_rate_; }
    // An upper bound, from the cuts at the hosts and at the spines, on the bits per second that
    // these pairs can exchange now.
    double capacity(std::span<const HostPair> pairs);
    // Counts the times that a rule has begun or ended.
    uint64_t changes() const { return changes_; }

    const Fabric& fabric;
    const uint32_t frame;
    EventQueue events;
    PacketPool packets;
    Random random;
    std::map<std::string, uint64_t> counters;  // of what only some switches do
    std::optional<SharedBuffers> buffers;
    // A host has one for all jobs, as it grants one link.
    std::shared_ptr<rival::CreditPacers> credit_pacers;

private:
    struct Rule final : Actor {
        Rule(Network& owner, const LinkRule& given) : network(owner), rule(given) {}
        void fire(Packet*) override;

        Network& network;
        const LinkRule& rule;
        std::vector<bool> matches;  // for each link
        bool active = false;
    };

    void build_plane(uint32_t plane);
    void add_rule(const LinkRule& rule);
    void configure(size_t index);
    void measure_unloaded();

    std::span<Link> row(uint32_t plane, Tier tier, Direction direction, uint32_t first,
                        uint32_t count = 1);
    Time quickest(const Link& link, uint32_t destination, uint32_t bytes);

    const Time warmup_;
    uint64_t& peak_queue_ = counters["peak_queue_bytes"];
    std::vector<Link> links_;
    std::array<std::array<size_t, 2>, 3> row_start_{};  // by tier and direction, in plane 0
    size_t links_per_plane_ = 0;
    std::vector<Nic> nics_;
    std::deque<Rule> rules_;
    std::unique_ptr<Router> router_;
    uint32_t withdrawn_links_ = 0;
    uint64_t changes_ = 0;
    Time base_rtt_ = 0;
    double line_rate_ = 0;
};

}  // namespace mrc::sim
