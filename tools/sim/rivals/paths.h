// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include "network.h"
#include "rivals/entropies.h"

namespace mrc::sim::rival {

struct Path {
    uint32_t plane;
    uint32_t entropy;
};

// How a model chooses its path: one for good, or by its entropies on the least busy plane that
// works.
class Paths {
public:
    // QPs with consecutive numbers take the planes in turn. Without make, there is one path.
    Paths(Network& network, uint32_t host, const Knowledge& known, MakeEntropies make,
          uint32_t number)
        : network_(network),
          nic_(network.nic(host)),
          planes_(make != nullptr ? network.fabric.planes : 0),
          current_{number % network.fabric.planes, network.random.word()} {
        for (Plane& plane : planes_) {
            plane.entropies = make(known, network.random);
        }
    }

    Path pick(uint32_t withdrawn_planes) {
        if (planes_.empty()) {
            for (uint32_t left = network_.fabric.planes;
                 left > 0 && (withdrawn_planes >> current_.plane & 1) != 0; left--) {
                move();
            }
            return current_;
        }

        current_.plane = best_plane(withdrawn_planes);
        Plane& plane = planes_[current_.plane];
        if (plane.losses >= losses_to_suspend) {
            suspend(plane);
        }
        return {current_.plane, plane.entropies->pick(now())};
    }

    void move() {
        current_ = {(current_.plane + 1) % network_.fabric.planes, network_.random.word()};
    }

    bool needs_each_ack(uint32_t plane) const {
        return !planes_.empty() && planes_[plane].entropies->needs_each_ack(now());
    }

    void delivered(uint32_t number, const Delivery& delivery) {
        if (!planes_.empty()) {
            Plane& plane = planes_[number];
            plane.losses = 0;
            plane.suspended_until = 0;
            plane.entropies->delivered(delivery);
        }
    }

    // Returns whether the entropies have begun to act on it.
    bool lost(Path path, bool congested) {
        if (planes_.empty()) {
            return false;
        }
        Plane& plane = planes_[path.plane];
        if (++plane.losses == losses_to_suspend) {
            suspend(plane);
        }
        return plane.entropies->lost(now(), path.entropy, congested);
    }

private:
    static constexpr uint32_t losses_to_suspend = 3;
    static constexpr Time rtts_between_trials = 32;

    struct Plane {
        std::unique_ptr<Entropies> entropies;
        uint32_t losses = 0;  // since the last delivery
        Time suspended_until = 0;
    };

    Time now() const { return network_.events.now(); }

    void suspend(Plane& plane) {
        plane.suspended_until = now() + rtts_between_trials * network_.base_rtt();
    }

    uint32_t best_plane(uint32_t withdrawn_planes) const {
        uint32_t best = (current_.plane + 1) % planes_.size();
        Time least = never;
        for (uint32_t step = 1; step <= planes_.size(); step++) {
            const uint32_t plane = (current_.plane + step) % planes_.size();
            const Time backlog = nic_.port(plane).backlog();
            if (backlog < least && (withdrawn_planes >> plane & 1) == 0 &&
                planes_[plane].suspended_until <= now()) {
                best = plane;
                least = backlog;
            }
        }
        return best;
    }

    Network& network_;
    const Nic& nic_;
    std::vector<Plane> planes_;  // empty on one path
    Path current_;
};

}  // namespace mrc::sim::rival
