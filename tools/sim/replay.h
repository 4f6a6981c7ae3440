// SPDX-License-Identifier: BSD-2-Clause
//
// Runs a trace: starts each task when those that it needs allow, and matches sends with receives.

#pragma once

#include <queue>
#include <set>

#include "flow.h"
#include "trace.h"

namespace mrc::sim {

class Replay final : public FlowObserver, public Actor {
public:
    // The flows are those of the trace's transfers.
    Replay(const World& world, const Trace& trace, std::span<Flow* const> flows);

    // Receives, computations, and sends of a rank to itself.
    uint64_t unfinished_tasks() const { return unfinished_; }
    Time last_end() const { return last_end_; }

    void on_start(const Flow& flow) override;
    void on_arrival(const Flow& flow) override;
    void on_end(const Flow& flow) override;

private:
    static constexpr uint32_t unmatched = ~0U;

    struct Progress {
        Flow* flow = nullptr;
        uint32_t first_edge = 0;
        uint32_t opened = 0;           // of the edges that lead to it
        uint32_t receive = unmatched;  // of a send
        bool has_arrived = false;
    };
    // A send or a receive that waits for the other. Those of one envelope sort by age.
    struct Waiting {
        auto operator<=>(const Waiting&) const = default;  // NOLINT(modernize-use-nullptr)

        uint32_t receiver;
        uint32_t sender;
        uint32_t tag;
        uint64_t age = 0;
        uint32_t task = 0;
    };
    using Queue = std::set<Waiting>;
    struct Alarm {
        auto operator<=>(const Alarm&) const = default;  // NOLINT(modernize-use-nullptr)

        Time time;
        uint64_t age;
        uint32_t task;
        Moment moment;
    };

    void fire(Packet*) override;
    void set_alarm(Time time, uint32_t task, Moment moment);
    void reach(uint32_t task, Moment moment);
    void open_edge_to(uint32_t task);
    void start_ready_tasks();
    void start(uint32_t task);
    void match_send(uint32_t send);
    void match_receive(uint32_t receive);
    void arrive(uint32_t send);

    const World world_;
    const std::vector<Task>& tasks_;
    std::vector<Edge> edges_;         // by the task that they leave
    std::vector<Progress> progress_;  // with one more, to end the last task's edges
    std::queue<uint32_t> ready_;
    Queue sends_;
    Queue receives_;
    std::priority_queue<Alarm, std::vector<Alarm>, std::greater<>> alarms_;
    std::map<std::pair<uint32_t, uint32_t>, Time> busy_until_;  // by rank and CPU
    bool has_receives_ = false;
    uint64_t age_ = 0;
    uint64_t unfinished_ = 0;
    Time last_end_ = 0;
};

}  // namespace mrc::sim
