// SPDX-License-Identifier: BSD-2-Clause
//
// PFC's dynamic threshold: a link is paused once its packets hold more than a share of what is
// still free in the next switch. Headroom, for what comes after a pause, is apart and never full.

#pragma once

#include "link.h"

namespace mrc::sim {

class SharedBuffers {
public:
    SharedBuffers(const Fabric& fabric, uint64_t& peak)
        : fabric_(fabric),
          first_spine_(size_t{fabric.pods} * fabric.leaves),
          first_core_(first_spine_ + size_t{fabric.pods} * fabric.spines),
          per_plane_(first_core_ + size_t{fabric.spines} * fabric.cores),
          used_(per_plane_ * fabric.planes),
          peak_(peak) {}

    // Counts bytes that came by a link, or with a negative number that have left again. Returns
    // the link's threshold.
    int64_t hold(const Place& ingress, int64_t bytes) {
        int64_t& used = used_[ingress.plane * per_plane_ + switch_after(ingress)];
        used += bytes;
        peak_ = std::max<uint64_t>(peak_, used);
        const int64_t free = std::max<int64_t>(fabric_.shared_buffer - used, 0);
        return static_cast<int64_t>(fabric_.pause_alpha * static_cast<double>(free));
    }

private:
    size_t switch_after(const Place& link) const {
        const bool up = link.direction == Direction::up;
        if (link.tier == (up ? Tier::host : Tier::spine)) {
            return link.leaf;
        }
        return link.tier == Tier::core && up
                   ? first_core_ + size_t{link.spine} * fabric_.cores + link.core
                   : first_spine_ + size_t{link.pod} * fabric_.spines + link.spine;
    }

    const Fabric& fabric_;
    const size_t first_spine_;
    const size_t first_core_;
    const size_t per_plane_;
    std::vector<int64_t> used_;
    uint64_t& peak_;
};

}  // namespace mrc::sim
