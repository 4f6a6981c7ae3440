// SPDX-License-Identifier: BSD-2-Clause

#include "workload.h"

#include <cmath>
#include <numeric>

#include "trace.h"

namespace mrc::sim {
namespace {

using Plans = std::vector<FlowPlan>;

// Each host's successor.
std::vector<uint32_t> successors(uint32_t hosts, uint32_t offset, Random& random) {
    std::vector<uint32_t> next(hosts);
    for (uint32_t host = 0; host < hosts; host++) {
        next[host] = (host + offset) % hosts;
    }
    // Sattolo's shuffle, which gives one cycle through all.
    for (uint32_t host = hosts - 1; offset == 0 && host > 0; host--) {
        std::swap(next[host], next[random.below(host)]);
    }
    return next;
}

Plans permutation(const Workload& workload, uint32_t hosts, Random& random) {
    Plans plans;
    for (const uint32_t next : successors(hosts, workload.offset, random)) {
        plans.push_back({{static_cast<uint32_t>(plans.size()), next}, workload.size});
    }
    return plans;
}

Plans incast(const Workload& workload, const Fabric& fabric) {
    Plans plans;
    const uint32_t hosts = workload.ranks(fabric);
    const uint32_t next_leaf = workload.receiver / fabric.hosts_per_leaf + 1;
    uint32_t host = workload.first_sender.value_or(next_leaf * fabric.hosts_per_leaf);
    for (; plans.size() < workload.senders; host++) {
        if (host % hosts != workload.receiver) {
            plans.push_back({{host % hosts, workload.receiver}, workload.size});
        }
    }
    return plans;
}

// Host i sends to i + 1, i + 2 and so on, to a few at a time. Endless flows all run at once.
Plans all_to_all(const Workload& workload, uint32_t hosts) {
    const uint32_t parallel = workload.size == endless ? hosts : workload.parallel;
    Plans plans;
    for (uint32_t host = 0; host < hosts; host++) {
        for (uint32_t distance = 1; distance < hosts; distance++) {
            plans.push_back({
                .hosts = {host, (host + distance) % hosts},
                .bytes_per_step = workload.size,
                .start = distance <= parallel ? 0 : never,
                .precedes = distance + parallel < hosts ? plans.size() + parallel : FlowPlan::none,
            });
        }
    }
    return plans;
}

// Reduce-scatter, then all-gather: a host passes on each chunk when all of it has come.
Plans ring_all_reduce(const Workload& workload, uint32_t hosts, Random& random) {
    const std::vector<uint32_t> next = successors(hosts, workload.offset, random);
    const uint32_t ring = workload.offset == 0 ? hosts : hosts / std::gcd(hosts, workload.offset);
    const uint64_t chunks = uint64_t{ring} * workload.channels;
    Plans plans;
    for (size_t channel = 0; channel < workload.channels; channel++) {
        for (uint32_t host = 0; host < hosts; host++) {
            plans.push_back({.hosts = {host, next[host]},
                             .bytes_per_step = (workload.size + chunks - 1) / chunks,
                             .steps = 2 * (ring - 1),
                             .feeds = channel * hosts + next[host]});
        }
    }
    return plans;
}

double mean_size_of(const Workload& workload) {
    return workload.sizes ? workload.sizes->mean() : static_cast<double>(workload.size);
}

// Before any rule that singles some hosts out, or a time.
double host_rate(const Scenario& scenario) {
    LinkSettings link = scenario.fabric.link;
    for (const LinkRule& rule : scenario.links) {
        if (rule.tier.value_or(Tier::host) == Tier::host && rule.direction != Direction::down &&
            rule.at == 0 && rule.lasts == never && rule.plane.empty() && rule.pod.empty() &&
            rule.host.empty() && rule.leaf.empty() && rule.spine.empty() && rule.core.empty()) {
            rule.change.apply_to(link);
        }
    }
    return link.rate * scenario.fabric.planes;
}

// One process for all hosts, with senders drawn evenly, is the same as one for each.
Plans poisson(const Scenario& scenario, uint32_t hosts, Random& random) {
    const Workload& workload = scenario.workload;
    const double mean_gap =
        8 * mean_size_of(workload) * second / (workload.load * host_rate(scenario) * hosts);
    const auto end = static_cast<double>(std::min(scenario.duration, longest_run));
    Plans plans;
    for (double time = 0; plans.size() < workload.arrivals && time < end;
         time -= mean_gap * std::log(1 - random.fraction())) {
        const uint32_t source = random.below(hosts);
        const uint32_t destination = (source + 1 + random.below(hosts - 1)) % hosts;
        const uint64_t size = workload.sizes
                                  ? std::llround(workload.sizes->size_at(random.fraction()))
                                  : workload.size;
        plans.push_back({.hosts = {source, destination},
                         .bytes_per_step = std::max<uint64_t>(size, 1),
                         .start = static_cast<Time>(time)});
    }
    return plans;
}

Plans transfers(const Trace& trace) {
    Plans plans;
    for (uint32_t number = 0; number < trace.tasks.size(); number++) {
        if (const Task& task = trace.tasks[number]; task.is_flow()) {
            plans.push_back({.hosts = {task.rank, task.peer},
                             .bytes_per_step = task.size,
                             .start = task.needs == 0 ? task.time : never,
                             .task = number});
        }
    }
    return plans;
}

Census census_of(const Trace& trace) {
    Census census{};
    for (const Task& task : trace.tasks) {
        if (task.is_flow()) {
            census.flows++;
            census.at_once += task.needs == 0 && task.time == 0;
            census.mean_size += (static_cast<double>(task.size) - census.mean_size) / census.flows;
        }
    }
    census.senders = census.receivers = std::min<double>(census.flows, trace.ranks);
    census.at_once = std::max(census.at_once, census.senders);
    return census;
}

// Between ranks.
Plans lay_out(const Scenario& scenario, Random& random) {
    const Workload& workload = scenario.workload;
    const uint32_t hosts = workload.ranks(scenario.fabric);
    switch (workload.pattern) {
    case Pattern::permutation:
        return permutation(workload, hosts, random);
    case Pattern::incast:
        return incast(workload, scenario.fabric);
    case Pattern::all_to_all:
        return all_to_all(workload, hosts);
    case Pattern::ring_all_reduce:
        return ring_all_reduce(workload, hosts, random);
    case Pattern::poisson:
        return poisson(scenario, hosts, random);
    case Pattern::matrix:
    case Pattern::goal:
        return transfers(*workload.trace);
    case Pattern::listed:
        break;
    }
    Plans plans;
    for (const ListedFlow& flow : workload.flows) {
        plans.push_back({.hosts = {flow.from, flow.to},
                         .bytes_per_step = flow.size.value_or(workload.size),
                         .start = flow.start});
    }
    return plans;
}

}  // namespace

Census census_of(const Scenario& scenario) {
    const Workload& workload = scenario.workload;
    const double hosts = workload.ranks(scenario.fabric);
    const auto size = static_cast<double>(workload.size);
    const auto all_at_once = [&](double flows, double receivers, double mean_size) {
        return Census{flows, flows, std::min(flows, hosts), std::min(flows, receivers), mean_size};
    };
    switch (workload.pattern) {
    case Pattern::permutation:
        return all_at_once(hosts, hosts, size);
    case Pattern::incast:
        return all_at_once(workload.senders, 1, size);
    case Pattern::all_to_all: {
        const double each = workload.size == endless ? hosts : workload.parallel;
        return {hosts * (hosts - 1), hosts * std::min(each, hosts - 1), hosts, hosts, size};
    }
    case Pattern::ring_all_reduce:
        return all_at_once(hosts * workload.channels, hosts, size / hosts / workload.channels);
    case Pattern::poisson: {
        // Those that have ended wait a while to be freed.
        const double flows = workload.arrivals;
        return {flows, std::min(flows, 16 * hosts), hosts, hosts, mean_size_of(workload)};
    }
    case Pattern::matrix:
    case Pattern::goal:
        return census_of(*workload.trace);
    case Pattern::listed:
        break;
    }
    return all_at_once(static_cast<double>(workload.flows.size()), hosts, size);
}

std::vector<FlowPlan> plan_flows(const Scenario& scenario) {
    Random random(~scenario.seed);
    Plans plans = lay_out(scenario, random);
    for (FlowPlan& plan : plans) {
        plan.hosts = {scenario.workload.host_of(plan.hosts.source),
                      scenario.workload.host_of(plan.hosts.destination)};
        if (plan.start != never && scenario.workload.start_spread > 0) {
            plan.start += static_cast<Time>(random.bits() % scenario.workload.start_spread);
        }
    }
    return plans;
}

}  // namespace mrc::sim
