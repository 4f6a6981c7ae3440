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

std::unique_ptr<Router> make_router(Network& network);

}  // namespace mrc::sim
