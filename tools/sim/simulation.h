// SPDX-License-Identifier: BSD-2-Clause
//
// Runs a scenario. Rates are of payload, in bits per second.

#pragma once

#include <functional>

#include "flow.h"
#include "slowdown.h"
#include "watcher.h"

namespace mrc::sim {

struct FlowResult {
    std::optional<double> slowdown() const;

    HostPair hosts;
    FlowCounts counts;
    Time started;
    Time finished;
    bool is_endless;
    uint32_t job;
    uint64_t size;  // unless it is endless
    Time ideal;     // its least completion time, or 0 if it is endless or waits between steps
    double rate;    // from its start to its end; if endless, from the warm-up on
};

// What a spine's links have carried, or without spines a plane's.
struct PathResult {
    uint32_t plane;
    uint32_t pod;
    uint32_t spine;
    uint64_t data_bytes;  // on the wire, up from the leaves
    LinkCounts counts;
};

// A time at which links changed, or 0.
struct Epoch {
    Time start;
    double ceiling;
    // From then until the total rate stays at 95 % of the ceiling, or never.
    Time recovery = never;
};

struct Distribution {
    double min;
    double p1;
    double median;
    double mean;
    double p95;
    double p99;
    double max;
};

// The flows above half of a size and up to it, which is a power of two.
struct SizeBin {
    uint64_t size;
    uint64_t flows;
    uint64_t unfinished_flows;
    std::optional<Distribution> slowdown;
};

// Of a job's flows, or of all.
struct FlowSummary {
    uint64_t flow_count;
    uint64_t unfinished_flows;
    uint64_t unfinished_tasks;
    Time last_task_end;
    Time last_finish;   // never unless there are finite flows, and all have finished
    double total_rate;  // from the warm-up on
    double jain_index;
    FlowCounts totals;
    std::optional<Distribution> completion_us;
    Distribution rates;
    // Both leave out the flows that start in the warm-up.
    std::optional<Distribution> slowdown;
    std::vector<SizeBin> by_size;
    Counters counters;
};

struct Result : FlowSummary {
    Time end;
    Time base_rtt;
    double line_rate;
    double ceiling;  // its mean from the warm-up on
    uint64_t events;
    LinkCounts link_totals;
    std::vector<FlowSummary> jobs;  // one, if the scenario names none
    std::vector<FlowResult> flows;
    std::vector<PathResult> paths;
    std::vector<Epoch> epochs;
    Time sample_interval;
    std::vector<double> rate_samples;
    TimeSeries watched;
};

// Of a full packet on the wire.
uint32_t frame_of(const Scenario& scenario);
// The result of a flow that has not started.
FlowResult blank_result(const FlowPlan& plan, const IdealFabric& fabric, uint32_t mtu);
// Adds the epoch that starts at the network's present time.
void begin_epoch(const Scenario& scenario, Network& network, std::span<const HostPair> pairs,
                 std::vector<Epoch>& epochs);
// Given a result's end, epochs, and flows by job, derives its rates, sums and distributions.
void summarize(const Scenario& scenario, const Network& network, const Tally& tally,
               Result& result);

// progress is told now and then what share of the run is done. The watched links write to the
// capture. Throws ScenarioError.
Result simulate(const Scenario& scenario, const std::function<void(double)>& progress = {},
                Capture* capture = nullptr);

}  // namespace mrc::sim
