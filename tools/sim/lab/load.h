// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include <chrono>
#include <deque>

#include "control/client.h"
#include "scenario_file.h"
#include "simulation.h"
#include "stream.h"

namespace mrc::sim::lab {

// Where a host of the scenario is.
struct Site {
    std::string netns;  // the file
    std::string device;
    std::string address;
};

// A scenario's flows on the real driver. One process holds all hosts' ends, so it sees every byte.
class Load {
public:
    using Clock = std::chrono::steady_clock;

    // Connects all QPs.
    Load(const ScenarioFile& file, const std::vector<Site>& sites);
    // Throws ScenarioError for what the driver or this machine cannot do.
    static void validate(const ScenarioFile& file);

    // Until all flows have ended or the duration is over. Throws if standard input closes.
    void run(Clock::time_point start);
    // All but what the links have counted.
    Result result();

private:
    struct RealFlow {
        FlowPlan plan;
        FlowResult result;
        std::deque<Stream> streams;
        uint32_t steps_allowed = 1;
        uint32_t steps_released = 0;
        uint32_t steps_arrived = 0;
        bool ended = false;
    };

    Time now() const;
    Time start_due_flows();
    void begin(RealFlow& flow);
    static void release_steps(RealFlow& flow);
    void advance(RealFlow& flow, Stream& stream);
    Counters counters();

    const Scenario& scenario_;
    Network network_;
    Tally tally_;
    std::deque<Host> hosts_;
    std::deque<control::Client> clients_;
    std::deque<RealFlow> flows_;
    Clock::time_point start_;
    Time end_ = 0;
};

}  // namespace mrc::sim::lab
