// SPDX-License-Identifier: BSD-2-Clause
//
// Samples the queues and the windows that a scenario watches.

#pragma once

#include "flow.h"

namespace mrc::sim {

// Each series has a value for time 0, and for each interval after it.
struct TimeSeries {
    struct Queue {
        Place place;
        std::vector<int64_t> bytes;
    };
    struct Window {
        uint32_t flow;
        std::vector<std::optional<uint64_t>> bytes;
    };

    Time interval = 0;  // doubles as needed to bound the samples
    std::vector<Queue> queues;
    std::vector<Window> windows;
};

// It has no events, so that watching changes nothing in a run.
class Watcher {
public:
    // Throws ScenarioError. The links write to the capture, if there is one.
    Watcher(const World& world, const std::deque<Flow>& flows, Capture* capture);

    // When all events up to then have fired, sample() must be called.
    Time due() const { return due_; }
    void sample();
    const TimeSeries& series() const { return series_; }

private:
    std::vector<const Link*> links_;
    std::vector<const Flow*> flows_;
    TimeSeries series_;
    size_t samples_ = 0;
    Time due_ = never;
};

}  // namespace mrc::sim
