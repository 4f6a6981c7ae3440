// SPDX-License-Identifier: BSD-2-Clause

#include "simulation.h"

#include "mrc_qp.h"
#include "replay.h"
#include "rivals/stack.h"
#include "workload.h"

namespace mrc::sim {
namespace {

constexpr uint64_t events_per_report = 1 << 18;
// A run with no more QPs than this makes them all before it starts, so that each draws the same
// random numbers whatever the order in which flows come to start.
constexpr size_t qps_made_ahead = 1 << 14;
constexpr size_t least_flows_freed = 1024;
constexpr double recovered_share = 0.95;

double payload_share(const Scenario& scenario) {
    return double{1} * scenario.transport.mtu / frame_of(scenario);
}

double rate_of(uint64_t bytes, Time time) {
    return time > 0 ? 8 * static_cast<double>(bytes) / in_seconds(time) : 0;
}

// Percentiles are by nearest rank.
Distribution distribution_of(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    const auto percentile = [&](size_t rank) { return values[(values.size() * rank - 1) / 100]; };
    double sum = 0;
    for (const double value : values) {
        sum += value;
    }
    return {.min = values.front(),
            .p1 = percentile(1),
            .median = percentile(50),
            .mean = sum / static_cast<double>(values.size()),
            .p95 = percentile(95),
            .p99 = percentile(99),
            .max = values.back()};
}

double jain_index_of(const std::vector<double>& rates) {
    double sum = 0;
    double squares = 0;
    for (const double rate : rates) {
        sum += rate;
        squares += rate * rate;
    }
    return squares > 0 ? sum * sum / squares / static_cast<double>(rates.size()) : 0;
}

void summarize_flows(std::span<const FlowResult> flows, Time measured, FlowSummary& result) {
    std::vector<double> times;
    std::vector<double> rates;
    Time last_finish = result.unfinished_tasks > 0 ? never : result.last_task_end;
    for (const FlowResult& flow : flows) {
        rates.push_back(flow.rate);
        if (flow.finished != never) {
            times.push_back(in_us(flow.finished - flow.started));
        }
        if (!flow.is_endless) {
            result.unfinished_flows += flow.finished == never;
            last_finish = std::max(last_finish, flow.finished);
        }
        result.totals.bytes += flow.counts.bytes;
        result.totals.measured_bytes += flow.counts.measured_bytes;
        result.totals.packets += flow.counts.packets;
        result.totals.resends += flow.counts.resends;
        result.totals.needless_resends += flow.counts.needless_resends;
        result.totals.failed_qps += flow.counts.failed_qps;
    }
    result.last_finish = times.empty() ? never : last_finish;
    if (!times.empty()) {
        result.completion_us = distribution_of(times);
    }
    result.flow_count = flows.size();
    result.total_rate = rate_of(result.totals.measured_bytes, measured);
    result.rates = distribution_of(rates);
    result.jain_index = jain_index_of(rates);
}

void summarize_slowdown(std::span<const FlowResult> flows, Time warmup, FlowSummary& result) {
    struct Bin {
        std::vector<double> slowdowns;
        uint64_t flows = 0;
    };
    std::map<uint64_t, Bin> bins;
    std::vector<double> all;
    for (const FlowResult& flow : flows) {
        if (flow.ideal == 0 || flow.started < warmup) {
            continue;
        }
        Bin& bin = bins[std::bit_ceil(flow.size)];
        bin.flows++;
        if (const auto slowdown = flow.slowdown()) {
            bin.slowdowns.push_back(*slowdown);
            all.push_back(*slowdown);
        }
    }
    const auto distribution_if_any = [](const std::vector<double>& values) {
        return values.empty() ? std::nullopt : std::optional(distribution_of(values));
    };
    result.slowdown = distribution_if_any(all);
    for (const auto& [size, bin] : bins) {
        result.by_size.push_back({size, bin.flows, bin.flows - bin.slowdowns.size(),
                                  distribution_if_any(bin.slowdowns)});
    }
}

// Only samples that lie wholly within the epoch count.
Time recovery_of(const Result& result, const Epoch& epoch, Time end) {
    const Time interval = result.sample_interval;
    const Time first = (epoch.start + interval - 1) / interval;
    const Time last = end / interval;
    Time good = last;
    while (good > first && result.rate_samples[good - 1] >= recovered_share * epoch.ceiling) {
        good--;
    }
    return good == last ? never : good * interval - epoch.start;
}

void summarize_epochs(Result& result, Time warmup) {
    for (size_t i = 0; i < result.epochs.size(); i++) {
        Epoch& epoch = result.epochs[i];
        const Time end = i + 1 < result.epochs.size() ? result.epochs[i + 1].start : result.end;
        epoch.recovery = recovery_of(result, epoch, end);
        if (end > warmup) {
            result.ceiling += epoch.ceiling * in_seconds(end - std::max(epoch.start, warmup)) /
                              in_seconds(result.end - warmup);
        }
    }
}

// Queues are measured in the longest frame of any job.
uint32_t longest_frame(const std::vector<Scenario>& jobs) {
    uint32_t frame = 0;
    for (const Scenario& job : jobs) {
        frame = std::max(frame, frame_of(job));
    }
    return frame;
}

class Simulation {
public:
    Simulation(const Scenario& scenario, Capture* capture);
    void run(const std::function<void(double)>& progress);
    Result result() const;

private:
    // Each has its own protocol's state on every host.
    struct RunningJob {
        std::unique_ptr<Stack> stack;
        std::vector<Flow*> flows;
        std::optional<Replay> replay;
    };

    void add_job(const Scenario& scenario);
    double share_done() const;
    void free_ended_flows();
    bool step(Time deadline);
    void collect_paths(Result& result) const;

    const Scenario& scenario_;
    const std::vector<Scenario> job_scenarios_;
    Network network_;
    const IdealFabric ideal_;
    Tally tally_;
    std::vector<HostPair> pairs_;
    std::deque<RunningJob> jobs_;
    std::deque<Flow> flows_;
    std::optional<Watcher> watcher_;
    std::vector<Epoch> epochs_;
    double planned_bytes_ = 0;
    size_t next_freeing_ = least_flows_freed;
    Time end_ = 0;
};

Simulation::Simulation(const Scenario& scenario, Capture* capture)
    : scenario_(scenario),
      job_scenarios_(split_jobs(scenario)),
      network_(scenario, longest_frame(job_scenarios_)),
      ideal_(network_),
      tally_(scenario.sample > 0 ? scenario.sample : network_.base_rtt()) {
    for (const Scenario& job : job_scenarios_) {
        add_job(job);
    }
    watcher_.emplace(World{scenario, network_, tally_}, flows_, capture);
}

void Simulation::add_job(const Scenario& scenario) {
    const World world{scenario, network_, tally_};
    const std::vector<FlowPlan> plans = plan_flows(scenario);
    for (const FlowPlan& plan : plans) {
        pairs_.push_back(plan.hosts);
        planned_bytes_ += static_cast<double>(plan.bytes_per_step) * plan.steps;
    }
    RunningJob& job = jobs_.emplace_back();
    job.stack = scenario.transport.protocol == Protocol::mrc
                    ? make_mrc_stack(world, std::span(pairs_).last(plans.size()))
                    : make_rival_stack(world);
    for (const FlowPlan& plan : plans) {
        job.flows.push_back(&flows_.emplace_back(world, plan, *job.stack));
    }
    for (Flow* flow : job.flows) {
        const auto at = [&](size_t i) { return i == FlowPlan::none ? nullptr : job.flows[i]; };
        flow->feeds = at(flow->plan.feeds);
        flow->precedes = at(flow->plan.precedes);
        if (plans.size() * scenario.transport.qps <= qps_made_ahead) {
            flow->connect();
        }
    }
    if (scenario.workload.trace) {
        job.replay.emplace(world, *scenario.workload.trace, job.flows);
    }
}

double Simulation::share_done() const {
    return std::max(static_cast<double>(tally_.bytes) / planned_bytes_,
                    in_seconds(network_.events.now()) / in_seconds(scenario_.duration));
}

// It looks at every packet, so it waits until there are enough flows to pay for that.
void Simulation::free_ended_flows() {
    std::vector<const Qp*> with_packets = network_.packets.owners();
    std::sort(with_packets.begin(), with_packets.end(), std::less());
    std::erase_if(tally_.ended_flows, [&](Flow* flow) { return flow->disconnect(with_packets); });
    next_freeing_ = 2 * tally_.ended_flows.size() + least_flows_freed + network_.packets.size() / 8;
}

bool Simulation::step(Time deadline) {
    while (!network_.events.step(std::min(deadline, watcher_->due()))) {
        if (watcher_->due() > deadline || network_.events.empty()) {
            return false;
        }
        watcher_->sample();
    }
    return true;
}

void Simulation::run(const std::function<void(double)>& progress) {
    const Time deadline = std::min(scenario_.duration, longest_run);
    uint64_t changes = 0;
    begin_epoch(scenario_, network_, pairs_, epochs_);
    while (tally_.open_flows + tally_.open_tasks > 0 && step(deadline)) {
        if (network_.changes() != changes) {
            changes = network_.changes();
            begin_epoch(scenario_, network_, pairs_, epochs_);
        }
        if (tally_.ended_flows.size() >= next_freeing_) {
            free_ended_flows();
        }
        if (network_.events.fired() % events_per_report == 0 && progress) {
            progress(share_done());
        }
    }
    const bool all_finished = tally_.open_tasks == 0 &&
                              std::all_of(flows_.begin(), flows_.end(),
                                          [](const Flow& flow) { return flow.finished != never; });
    end_ = all_finished || scenario_.duration == never ? network_.events.now() : deadline;
    tally_.add(end_, 0);
}

void Simulation::collect_paths(Result& result) const {
    const Fabric& fabric = scenario_.fabric;
    const bool has_spines = fabric.pods * fabric.leaves > 1;
    const uint32_t spines = has_spines ? fabric.spines : 1;
    result.paths.resize(size_t{fabric.planes} * fabric.pods * spines);
    for (const Link& link : network_.links()) {
        const Place& place = link.place;
        result.link_totals += link.counts;
        if (place.tier != (has_spines ? Tier::spine : Tier::host)) {
            continue;
        }
        const uint32_t spine = has_spines ? place.spine : 0;
        PathResult& path = result.paths[(place.plane * fabric.pods + place.pod) * spines + spine];
        path.plane = place.plane;
        path.pod = place.pod;
        path.spine = spine;
        path.data_bytes += place.direction == Direction::up ? link.counts.data_bytes : 0;
        path.counts += link.counts;
    }
}

Result Simulation::result() const {
    Result result{};
    result.end = end_;
    result.events = network_.events.fired();
    result.epochs = epochs_;
    result.watched = watcher_->series();
    result.flows.reserve(flows_.size());
    for (const RunningJob& job : jobs_) {
        for (const Flow* flow : job.flows) {
            FlowResult& row = result.flows.emplace_back(
                blank_result(flow->plan, ideal_, flow->world.scenario.transport.mtu));
            row.counts = flow->counts;
            row.started = flow->started;
            row.finished = flow->finished;
            row.job = result.jobs.size();
        }
        FlowSummary& summary = result.jobs.emplace_back();
        summary.counters = job.stack->counters();
        for (const auto& [name, value] : summary.counters) {
            result.counters[name] += value;
        }
        if (job.replay) {
            summary.unfinished_tasks = job.replay->unfinished_tasks();
            summary.last_task_end = job.replay->last_end();
            result.unfinished_tasks += summary.unfinished_tasks;
            result.last_task_end = std::max(result.last_task_end, summary.last_task_end);
        }
    }
    result.counters.insert(network_.counters.begin(), network_.counters.end());
    collect_paths(result);
    summarize(scenario_, network_, tally_, result);
    return result;
}

}  // namespace

uint32_t frame_of(const Scenario& scenario) {
    const Transport& transport = scenario.transport;
    return scenario.fabric.framing + ip_header +
           (transport.protocol == Protocol::mrc ? mrc_udp_length(scenario)
                                                : rival_udp_length(transport));
}

std::optional<double> FlowResult::slowdown() const {
    if (ideal == 0 || finished == never || counts.bytes < size) {
        return {};
    }
    return static_cast<double>(finished - started) / static_cast<double>(ideal);
}

FlowResult blank_result(const FlowPlan& plan, const IdealFabric& fabric, uint32_t mtu) {
    const bool is_endless = plan.bytes_per_step == endless;
    const uint64_t size = plan.bytes_per_step * plan.steps;
    return {.hosts = plan.hosts,
            .started = never,
            .finished = never,
            .is_endless = is_endless,
            .size = size,
            .ideal = is_endless || plan.steps > 1 ? 0 : fabric.completion(plan.hosts, size, mtu)};
}

void begin_epoch(const Scenario& scenario, Network& network, std::span<const HostPair> pairs,
                 std::vector<Epoch>& epochs) {
    const Time now = network.events.now();
    if (!epochs.empty() && epochs.back().start == now) {
        epochs.pop_back();
    }
    epochs.push_back({now, network.capacity(pairs) * payload_share(scenario)});
}

void summarize(const Scenario& scenario, const Network& network, const Tally& tally,
               Result& result) {
    result.base_rtt = network.base_rtt();
    result.line_rate = network.line_rate() * payload_share(scenario);
    for (FlowResult& flow : result.flows) {
        const Time from = flow.is_endless ? std::max(flow.started, scenario.warmup) : flow.started;
        flow.rate = rate_of(flow.is_endless ? flow.counts.measured_bytes : flow.counts.bytes,
                            std::min(flow.finished, result.end) - from);
    }
    result.sample_interval = tally.interval;
    // The last sample is not whole.
    for (size_t i = 0; i + 1 < tally.samples.size(); i++) {
        result.rate_samples.push_back(rate_of(tally.samples[i], tally.interval));
    }
    const Time measured = result.end - scenario.warmup;
    summarize_flows(result.flows, measured, result);
    summarize_slowdown(result.flows, scenario.warmup, result);
    result.jobs.resize(result.flows.back().job + 1);
    std::span<const FlowResult> rest = result.flows;
    for (uint32_t job = 0; job < result.jobs.size(); job++) {
        const auto is_ours = [&](const FlowResult& flow) { return flow.job == job; };
        const size_t count = std::partition_point(rest.begin(), rest.end(), is_ours) - rest.begin();
        summarize_flows(rest.first(count), measured, result.jobs[job]);
        summarize_slowdown(rest.first(count), scenario.warmup, result.jobs[job]);
        rest = rest.subspan(count);
    }
    summarize_epochs(result, scenario.warmup);
}

Result simulate(const Scenario& scenario, const std::function<void(double)>& progress,
                Capture* capture) {
    validate(scenario);
    Simulation simulation(scenario, capture);
    simulation.run(progress);
    return simulation.result();
}

}  // namespace mrc::sim
