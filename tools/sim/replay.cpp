// SPDX-License-Identifier: BSD-2-Clause

#include "replay.h"

namespace mrc::sim {
namespace {

// A flow is counted as such, and a trigger need not fire.
bool is_counted(const Task& task) {
    return task.kind == Task::Kind::receive || task.kind == Task::Kind::compute ||
           (task.kind == Task::Kind::transfer && !task.is_flow());
}

}  // namespace

Replay::Replay(const World& world, const Trace& trace, std::span<Flow* const> flows)
    : world_(world),
      tasks_(trace.tasks),
      edges_(trace.edges.size()),
      progress_(trace.tasks.size() + 1) {
    // A counting sort, which keeps a turnstile's edges in the file's order.
    for (const Edge& edge : trace.edges) {
        progress_[edge.from].first_edge++;
    }
    for (size_t task = 1; task < progress_.size(); task++) {
        progress_[task].first_edge += progress_[task - 1].first_edge;
    }
    for (size_t i = trace.edges.size(); i-- > 0;) {
        edges_[--progress_[trace.edges[i].from].first_edge] = trace.edges[i];
    }

    for (Flow* flow : flows) {
        flow->observer = this;
        progress_[flow->plan.task].flow = flow;
    }
    for (uint32_t task = 0; task < tasks_.size(); task++) {
        has_receives_ |= tasks_[task].kind == Task::Kind::receive;
        unfinished_ += is_counted(tasks_[task]);
        // A flow that needs nothing starts by itself.
        if (tasks_[task].needs == 0 && !tasks_[task].is_flow()) {
            ready_.push(task);
        }
    }
    world.tally.open_tasks += unfinished_;
    start_ready_tasks();
}

void Replay::on_start(const Flow& flow) {
    match_send(flow.plan.task);
    reach(flow.plan.task, Moment::start);
    start_ready_tasks();
}

void Replay::on_arrival(const Flow& flow) {
    arrive(flow.plan.task);
    start_ready_tasks();
}

void Replay::on_end(const Flow& flow) {
    reach(flow.plan.task, Moment::end);
    start_ready_tasks();
}

void Replay::set_alarm(Time time, uint32_t task, Moment moment) {
    alarms_.push({time, age_++, task, moment});
    world_.network.events.schedule(time, *this);
}

void Replay::fire(Packet*) {
    const Alarm alarm = alarms_.top();
    alarms_.pop();
    reach(alarm.task, alarm.moment);
    start_ready_tasks();
}

void Replay::reach(uint32_t task, Moment moment) {
    if (moment == Moment::end && is_counted(tasks_[task])) {
        unfinished_--;
        world_.tally.open_tasks--;
        last_end_ = world_.network.events.now();
    }
    for (uint32_t i = progress_[task].first_edge; i < progress_[task + 1].first_edge; i++) {
        if (edges_[i].opens == moment) {
            open_edge_to(edges_[i].to);
        }
    }
}

void Replay::open_edge_to(uint32_t task) {
    const uint32_t opened = ++progress_[task].opened;
    if (tasks_[task].kind == Task::Kind::turnstile) {
        const uint32_t turn = progress_[task].first_edge + opened - 1;
        if (turn < progress_[task + 1].first_edge) {
            open_edge_to(edges_[turn].to);
        }
    } else if (opened == tasks_[task].needs) {
        ready_.push(task);
    }
}

// From a queue, as a chain of tasks that take no time may be longer than the stack is deep.
void Replay::start_ready_tasks() {
    for (; !ready_.empty(); ready_.pop()) {
        start(ready_.front());
    }
}

void Replay::start(uint32_t number) {
    const Task& task = tasks_[number];
    const Time now = world_.network.events.now();
    if (task.is_flow()) {
        world_.network.events.schedule(now, *progress_[number].flow);
    } else if (task.kind == Task::Kind::compute) {
        Time& busy_until = busy_until_[{task.rank, task.cpu}];
        set_alarm(std::max(busy_until, now), number, Moment::start);
        // No run lasts so long, and the sum must not overflow.
        busy_until = std::min(std::max(busy_until, now) + task.time, never / 2);
        set_alarm(busy_until, number, Moment::end);
    } else if (task.kind == Task::Kind::receive) {
        reach(number, Moment::start);
        match_receive(number);
    } else {
        reach(number, Moment::start);
        if (task.kind == Task::Kind::transfer) {
            match_send(number);
            arrive(number);
        }
        reach(number, Moment::end);
    }
}

// As in MPI, a message takes the oldest receive that fits, and cannot overtake an earlier message
// with its envelope. So it is matched when it starts, and not when it arrives.
void Replay::match_send(uint32_t send) {
    if (!has_receives_) {
        return;
    }
    const Task& task = tasks_[send];
    auto oldest = receives_.end();
    for (const uint32_t sender : {task.rank, Task::any}) {
        for (const uint32_t tag : {task.tag, Task::any}) {
            const auto found = receives_.lower_bound({task.peer, sender, tag});
            if (found != receives_.end() && found->receiver == task.peer &&
                found->sender == sender && found->tag == tag &&
                (oldest == receives_.end() || found->age < oldest->age)) {
                oldest = found;
            }
        }
    }
    if (oldest == receives_.end()) {
        sends_.insert({task.peer, task.rank, task.tag, age_++, send});
        return;
    }
    progress_[send].receive = oldest->task;
    receives_.erase(oldest);
}

void Replay::match_receive(uint32_t receive) {
    const Task& task = tasks_[receive];
    const bool any_sender = task.peer == Task::any;
    const bool any_tag = task.tag == Task::any;
    auto oldest = sends_.end();
    // Each step looks at the oldest send of one envelope.
    auto each = sends_.lower_bound({task.rank, any_sender ? 0 : task.peer, any_tag ? 0 : task.tag});
    while (each != sends_.end() && each->receiver == task.rank &&
           (any_sender || (each->sender == task.peer && (any_tag || each->tag == task.tag)))) {
        if ((any_tag || each->tag == task.tag) &&
            (oldest == sends_.end() || each->age < oldest->age)) {
            oldest = each;
        }
        each = sends_.lower_bound({each->receiver, each->sender, each->tag + 1});
    }
    if (oldest == sends_.end()) {
        receives_.insert({task.rank, task.peer, task.tag, age_++, receive});
        return;
    }
    Progress& send = progress_[oldest->task];
    sends_.erase(oldest);
    send.receive = receive;
    if (send.has_arrived) {
        reach(receive, Moment::end);
    }
}

void Replay::arrive(uint32_t send) {
    progress_[send].has_arrived = true;
    reach(send, Moment::arrival);
    if (progress_[send].receive != unmatched) {
        reach(progress_[send].receive, Moment::end);
    }
}

}  // namespace mrc::sim
