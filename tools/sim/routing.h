// SPDX-License-Identifier: BSD-2-Clause
//
// How switches choose among the links that lead to a packet's destination.

#pragma once

#include <memory>
#include <span>

#include "link.h"

namespace mrc::sim {

// All switches of a fabric. By itself it hashes, as ECMP does.
class Router {
public:
    explicit Router(Network& network);
    virtual ~Router() = default;

    // The packet has come to a switch, from which each of the exits leads to its destination.
    virtual void forward(const Link& from, std::span<Link> exits, Packet* packet);

protected:
    // Among two or more.
    virtual uint32_t choose(std::span<Link> exits, const Packet& packet);

    // Whether routing still offers a way to the destination by this link.
    bool is_usable(const Link& link, uint32_t destination);
    uint64_t hash_of(std::span<Link> exits, const Packet& packet) const;
    uint32_t usable_exit(std::span<Link> exits, uint32_t destination, uint64_t hash);
    uint32_t least_loaded(std::span<Link> exits, uint32_t destination);

    Network& network_;

private:
    bool reaches(const Link& link, uint32_t destination);

    const uint64_t salt_;
};

// Moves a flow only after a gap in its packets, so that they stay in order.
class FlowletRouter : public Router {
public:
    explicit FlowletRouter(Network& network);

protected:
    uint32_t choose(std::span<Link> exits, const Packet& packet) final;
    // The exit for a new flowlet.
    virtual uint32_t place(std::span<Link> exits, const Packet& packet);

private:
    struct Flowlet {
        Time last_seen = -second;
        uint32_t exit = 0;
    };

    std::vector<Flowlet> flowlets_;
};

inline bool leaves_a_leaf(const Link& link) {
    return link.place.tier == Tier::spine && link.place.direction == Direction::up;
}

inline bool enters_a_leaf(const Link& link) {
    return link.place.tier == Tier::spine && link.place.direction == Direction::down;
}

std::unique_ptr<Router> make_router(Network& network);
std::unique_ptr<Router> make_conga_router(Network& network);
std::unique_ptr<Router> make_conweave_router(Network& network);

}  // namespace mrc::sim
