// SPDX-License-Identifier: BSD-2-Clause
//
// How a model that sprays chooses among the paths of one plane.

#pragma once

#include "random.h"
#include "rivals/control.h"

namespace mrc::sim::rival {

// What an ACK tells of the path of the packet that brought it.
struct Delivery {
    uint32_t entropy;
    Time rtt;
    uint32_t packets;    // newly acknowledged
    uint32_t room;       // packets that the window now allows
    uint64_t overtaken;  // by how many PSNs
    bool marked;
};

class Entropies {
public:
    virtual ~Entropies() = default;

    virtual uint32_t pick(Time now) = 0;
    virtual void delivered(const Delivery& delivery) = 0;
    // Returns whether it has begun to act on a path's failure. congested says that a full queue
    // may be the cause.
    virtual bool lost(Time now, uint32_t entropy, bool congested) = 0;
    virtual bool needs_each_ack(Time /*now*/) const { return false; }
};

using MakeEntropies = std::unique_ptr<Entropies> (*)(const Knowledge& known, Random& random);

std::unique_ptr<Entropies> make_reps(const Knowledge& known, Random& random);
std::unique_ptr<Entropies> make_srd_entropies(const Knowledge& known, Random& random);
std::unique_ptr<Entropies> make_strack_entropies(const Knowledge& known, Random& random);
std::unique_ptr<Entropies> make_mp_rdma_entropies(const Knowledge& known, Random& random);

// MP-RDMA's bitmap, in packets.
uint32_t mp_rdma_range(const Knowledge& known);

}  // namespace mrc::sim::rival
