// SPDX-License-Identifier: BSD-2-Clause

#include "load.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include <bit>
#include <thread>

#include "names.h"
#include "workload.h"

namespace mrc::sim::lab {
namespace {

constexpr size_t max_streams = 4096;
constexpr Time shortest_duration = 100 * ms;
constexpr Time longest_duration = 3600 * second;

void enter(const std::string& netns) {
    const int file = open(netns.c_str(), O_RDONLY | O_CLOEXEC);
    const int error = file < 0 || setns(file, CLONE_NEWNET) != 0 ? errno : 0;
    if (file >= 0) {
        close(file);
    }
    verbs::check(error, "cannot enter " + netns);
}

verbs::PathOptions path_of(const ScenarioFile& file) {
    const Transport& transport = file.scenario.transport;
    verbs::PathOptions path{.mtu = static_cast<ibv_mtu>(std::countr_zero(transport.mtu / 128)),
                            .retry_count = static_cast<uint8_t>(transport.linear_retries)};
    // The verbs' unit is four times MRC's, and their 0 is no timeout.
    if (file.origins.contains("transport.timeout")) {
        path.timeout = std::max(transport.timeout, 3U) - 2;
    }
    return path;
}

void refuse_unless(bool holds, const std::string& key, const std::string& cause) {
    if (!holds) {
        throw ScenarioError(key, cause);
    }
}

}  // namespace

void Load::validate(const ScenarioFile& file) {
    const Scenario& scenario = file.scenario;
    const Transport& transport = scenario.transport;
    const Transport usual;
    refuse_unless(scenario.watch.links.empty() && scenario.watch.flows.empty(), "watch",
                  "only the simulator follows queues and windows");
    refuse_unless(scenario.jobs.empty(), "jobs", "only the simulator runs several jobs");
    refuse_unless(
        transport.protocol == Protocol::mrc, "transport.protocol",
        fmt::format("'{}' is a model, which only the simulator has", name_of(transport.protocol)));
    for (const auto& [key, is_usual] : std::initializer_list<std::pair<const char*, bool>>{
             {"mpr", transport.mpr == usual.mpr},
             {"dynamic_mpr", transport.dynamic_mpr == usual.dynamic_mpr},
             {"reorder_blocks", transport.reorder_blocks == usual.reorder_blocks},
             {"timestamps", transport.timestamps == usual.timestamps},
             {"hints", transport.hints == usual.hints},
             {"exponential_retries", transport.exponential_retries == usual.exponential_retries}}) {
        refuse_unless(is_usual, std::string("transport.") + key,
                      "the lab's QPs are made by plain verbs, which cannot set this");
    }
    refuse_unless(scenario.duration >= shortest_duration, "duration",
                  "the kernel cannot follow a run of less than 100ms");

    refuse_unless(!scenario.workload.trace, "workload.pattern",
                  fmt::format("only the simulator runs '{}'", name_of(scenario.workload.pattern)));
    const double flows = census_of(scenario).flows;
    refuse_unless(flows <= max_streams, "workload",
                  fmt::format("has {:.0f} flows; the lab's limit is {} QPs", flows, max_streams));

    size_t streams = 0;
    double bytes = static_cast<double>(scenario.workload.message) * scenario.fabric.hosts();
    for (const FlowPlan& plan : plan_flows(scenario)) {
        for (const uint64_t share : shares_of(transport, plan.bytes_per_step)) {
            bytes += static_cast<double>(Stream::room(scenario.workload, {share, plan.steps}));
            streams++;
        }
    }
    refuse_unless(streams <= max_streams, "workload",
                  fmt::format("needs {} QPs; the lab's limit is {}", streams, max_streams));
    const double memory =
        static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
    refuse_unless(bytes <= memory / 2, "workload",
                  fmt::format("needs {:.0f} MiB, over half of this machine's memory; lower its "
                              "message or queue_depth",
                              bytes / (1 << 20)));
}

Load::Load(const ScenarioFile& file, const std::vector<Site>& sites)
    : scenario_(file.scenario),
      network_(scenario_, frame_of(scenario_)),
      tally_(scenario_.sample > 0 ? scenario_.sample : network_.base_rtt()) {
    for (const Site& site : sites) {
        enter(site.netns);
        clients_.emplace_back();
        hosts_.emplace_back(site.device, site.address, scenario_.workload.message, hosts_.size());
    }
    const IdealFabric ideal(network_);
    for (const FlowPlan& plan : plan_flows(scenario_)) {
        RealFlow& flow = flows_.emplace_back();
        flow.plan = plan;
        flow.result = blank_result(plan, ideal, scenario_.transport.mtu);
        for (const uint64_t share : shares_of(scenario_.transport, plan.bytes_per_step)) {
            flow.streams.emplace_back(scenario_.workload, hosts_.at(plan.hosts.source),
                                      hosts_.at(plan.hosts.destination),
                                      Stream::Share{share, plan.steps}, path_of(file));
        }
    }
    tally_.open_flows = flows_.size();
}

Time Load::now() const {
    return std::chrono::nanoseconds(Clock::now() - start_).count() * ns;
}

void Load::release_steps(RealFlow& flow) {
    while (flow.result.started != never &&
           flow.steps_released < std::min(flow.steps_allowed, flow.plan.steps)) {
        flow.steps_released++;
        for (Stream& stream : flow.streams) {
            stream.release_step();
        }
    }
}

void Load::begin(RealFlow& flow) {
    flow.result.started = now();
    release_steps(flow);
}

// Returns when the next is due.
Time Load::start_due_flows() {
    Time next = never;
    for (RealFlow& flow : flows_) {
        if (flow.result.started == never && flow.plan.start <= now()) {
            begin(flow);
        } else if (flow.result.started == never) {
            next = std::min(next, flow.plan.start);
        }
    }
    return next;
}

void Load::advance(RealFlow& flow, Stream& stream) {
    const Time time = now();
    FlowCounts& counts = flow.result.counts;
    const uint64_t bytes = stream.advance();
    counts.bytes += bytes;
    counts.measured_bytes += time >= scenario_.warmup ? bytes : 0;
    tally_.add(time, bytes);

    const auto has_next = [&](const Stream& each) {
        return each.steps_arrived() > flow.steps_arrived;
    };
    while (flow.plan.feeds != FlowPlan::none && std::ranges::all_of(flow.streams, has_next)) {
        flow.steps_arrived++;
        flows_[flow.plan.feeds].steps_allowed++;
        release_steps(flows_[flow.plan.feeds]);
    }
    counts.failed_qps = std::ranges::count_if(flow.streams, &Stream::has_failed);
    if (flow.ended || !std::ranges::all_of(flow.streams, &Stream::has_ended)) {
        return;
    }
    flow.ended = true;
    flow.result.finished = counts.failed_qps == 0 ? time : never;
    tally_.open_flows--;
    if (flow.plan.precedes != FlowPlan::none) {
        begin(flows_[flow.plan.precedes]);
    }
}

void Load::run(Clock::time_point start) {
    std::vector<std::pair<RealFlow*, Stream*>> owners;
    std::vector<pollfd> waits;
    for (RealFlow& flow : flows_) {
        for (Stream& stream : flow.streams) {
            owners.emplace_back(&flow, &stream);
            waits.push_back({.fd = stream.descriptor(), .events = POLLIN});
        }
    }
    waits.push_back({.fd = STDIN_FILENO, .events = POLLIN});
    // In a ring, the flows behind a failed one wait for ever.
    const auto is_busy = [](const auto& owner) { return owner.second->is_busy(); };

    start_ = start;
    std::this_thread::sleep_until(start);
    const Time deadline = std::min(scenario_.duration, longest_duration);
    Time next_start = 0;
    while (tally_.open_flows > 0 && now() < deadline) {
        next_start = next_start <= now() ? start_due_flows() : next_start;
        if (next_start == never && std::ranges::none_of(owners, is_busy)) {
            break;
        }
        const Time wait = std::max<Time>(std::min(next_start, deadline) - now(), 0);
        const timespec timeout{.tv_sec = wait / second, .tv_nsec = wait % second / ns};
        if (ppoll(waits.data(), waits.size(), &timeout, nullptr) < 0 && errno != EINTR) {
            verbs::check(errno, "cannot wait");
        }
        if (waits.back().revents != 0) {
            throw std::runtime_error("the run was called off");
        }
        for (size_t i = 0; i < owners.size() && now() < deadline; i++) {
            if (waits[i].revents != 0) {
                advance(*owners[i].first, *owners[i].second);
            }
        }
    }
    const auto has_finished = [](const RealFlow& flow) { return flow.result.finished != never; };
    const bool ends_early =
        scenario_.duration == never || std::ranges::all_of(flows_, has_finished);
    end_ = ends_early ? now() : deadline;
    tally_.add(end_, 0);
}

// The devices are as new as the fabric.
Counters Load::counters() {
    Counters sums;
    for (size_t host = 0; host < hosts_.size(); host++) {
        for (const control::Counter& counter : clients_[host].stats(hosts_[host].port.name())) {
            if (counter.value != 0) {
                sums[counter.name] += counter.value;
            }
        }
    }
    return sums;
}

Result Load::result() {
    std::map<std::pair<uint32_t, uint32_t>, control::Qp> qps;
    for (uint32_t host = 0; host < hosts_.size(); host++) {
        for (const control::Qp& qp : clients_[host].qps(hosts_[host].port.name())) {
            qps[{host, qp.qpn}] = qp;
        }
    }

    Result result{};
    result.end = end_;
    result.counters = counters();
    std::vector<HostPair> pairs;
    for (const RealFlow& flow : flows_) {
        FlowResult& row = result.flows.emplace_back(flow.result);
        for (const Stream& stream : flow.streams) {
            const control::Qp& qp = qps[{flow.plan.hosts.source, stream.sending_qpn()}];
            row.counts.packets += qp.packets;
            row.counts.resends += qp.resends;
        }
        pairs.push_back(flow.plan.hosts);
    }
    const auto duplicates = result.counters.find("rx_duplicates");
    result.totals.needless_resends = duplicates == result.counters.end() ? 0 : duplicates->second;

    // The network has no packets, so its only events are those of the rules.
    do {
        begin_epoch(scenario_, network_, pairs, result.epochs);
    } while (network_.events.step(end_));
    summarize(scenario_, network_, tally_, result);
    return result;
}

}  // namespace mrc::sim::lab
