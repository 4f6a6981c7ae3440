// SPDX-License-Identifier: BSD-2-Clause

#include "scenario.h"

#include <fmt/core.h>

#include "names.h"
#include "trace.h"

namespace mrc::sim {
namespace {

constexpr uint64_t max_links = 1 << 24;
constexpr uint64_t max_qps = 1 << 24;
constexpr uint64_t max_evs_per_peer = 65536;
constexpr uint64_t max_flaps = 100'000;

template <typename... Args>
void require(bool holds, const std::string& key, fmt::format_string<Args...> cause,
             Args&&... args) {
    if (!holds) {
        throw ScenarioError(key, fmt::format(cause, std::forward<Args>(args)...));
    }
}

void require_index(uint32_t index, uint32_t count, const std::string& key) {
    require(count > 0, key, "this fabric has none");
    require(index < count, key, "there is no number {}; they run from 0 to {}", index, count - 1);
}

void validate_fabric(const Fabric& fabric) {
    const uint64_t leaves = uint64_t{fabric.pods} * fabric.leaves;
    const uint64_t hosts = leaves * fabric.hosts_per_leaf;
    require(hosts >= 2 && hosts <= max_hosts, "fabric", "has {} hosts; 2 to {} are possible", hosts,
            max_hosts);
    require(fabric.leaves % fabric.rails == 0, "fabric.rails",
            "{} rails do not divide a pod's {} leaves", fabric.rails, fabric.leaves);
    const uint64_t links = fabric.links();
    require(links <= max_links, "fabric", "has {} links; the limit is {}", links, max_links);
    require(fabric.link.ecn_min <= fabric.link.ecn_max, "fabric.link.ecn_min",
            "{} is above ecn_max, {}", fabric.link.ecn_min, fabric.link.ecn_max);
    require(fabric.shared_buffer == 0 || fabric.link.overflow == Overflow::pause,
            "fabric.shared_buffer", "sets PFC's thresholds, so it needs 'overflow: pause'");
}

void validate_rule(const Scenario& scenario, const LinkRule& rule, const std::string& key) {
    const Fabric& fabric = scenario.fabric;
    const uint32_t leaves = fabric.pods * fabric.leaves;
    const auto require_indices = [&](const auto& indices, uint32_t count, const char* name) {
        for (const uint32_t index : indices) {
            require_index(index, count, key + name);
        }
    };
    require_indices(rule.plane, fabric.planes, ".plane");
    require_indices(rule.pod, fabric.pods, ".pod");
    require_indices(rule.host, fabric.hosts(), ".host");
    require_indices(rule.leaf, leaves, ".leaf");
    require_indices(rule.spine, leaves > 1 ? fabric.spines : 0, ".spine");
    require_indices(rule.core, fabric.pods > 1 ? fabric.cores : 0, ".core");

    LinkSettings link = fabric.link;
    rule.change.apply_to(link);
    require(link.ecn_min <= link.ecn_max, key, "its ecn_min, {}, is above its ecn_max, {}",
            link.ecn_min, link.ecn_max);
    require((link.overflow == Overflow::credit) == (fabric.link.overflow == Overflow::credit),
            key + ".overflow", "either all links have credits or none; set it in fabric.link");

    if (rule.every != never) {
        require(rule.lasts < rule.every, key + ".every", "needs 'for', with a shorter time");
        require(scenario.duration != never, key + ".every", "needs the scenario's 'duration'");
        require(static_cast<uint64_t>(scenario.duration / rule.every) <= max_flaps, key + ".every",
                "repeats {} times; the limit is {}", scenario.duration / rule.every, max_flaps);
    }
}

void validate_size(const Scenario& scenario, uint64_t size, const std::string& key) {
    require(size != endless || scenario.duration != never, key,
            "an endless flow needs the scenario's 'duration'");
}

// Returns the number of ranks.
uint32_t validate_placement(const Workload& workload, const Fabric& fabric) {
    require_index(workload.first_host, fabric.hosts(), "workload.first_host");
    const uint32_t ranks = workload.ranks(fabric);
    const uint64_t last = workload.first_host + uint64_t{ranks - 1} * workload.host_stride;
    require(last < fabric.hosts(), "workload.hosts", "the last would be host {}; the fabric has {}",
            last, fabric.hosts());
    require(ranks >= 2, "workload", "'first_host' and 'host_stride' leave it only one host");
    return ranks;
}

// Both return the number of flows.
uint64_t validate_trace(const Scenario& scenario, uint32_t ranks) {
    const Trace* trace = scenario.workload.trace.get();
    require(trace != nullptr, "workload.pattern", "'{}' needs 'file'",
            name_of(scenario.workload.pattern));
    require(trace->ranks <= ranks, "workload.file", "needs {} hosts, and has {}", trace->ranks,
            ranks);
    uint64_t flows = 0;
    bool is_endless = false;
    for (const Task& task : trace->tasks) {
        flows += task.is_flow();
        is_endless |= task.size == endless;
    }
    require(flows > 0, "workload.file", "sends nothing from one host to another");
    require(!is_endless || scenario.duration != never, "workload.file",
            "a connection without a size is endless, and needs the scenario's 'duration'");
    return flows;
}

uint64_t validate_workload(const Scenario& scenario) {
    const Workload& workload = scenario.workload;
    const uint32_t hosts = validate_placement(workload, scenario.fabric);
    validate_size(scenario, workload.size, "workload.size");
    require(workload.start_spread < scenario.duration, "workload.start_spread",
            "is not within 'duration'");
    require(workload.flows.empty() || workload.pattern == Pattern::listed, "workload.flows",
            "needs 'pattern: listed'");

    switch (workload.pattern) {
    case Pattern::permutation:
        require_index(workload.offset, hosts, "workload.offset");
        return hosts;
    case Pattern::ring_all_reduce:
        require_index(workload.offset, hosts, "workload.offset");
        require(workload.size != endless, "workload.size", "an all-reduce cannot be endless");
        return uint64_t{hosts} * workload.channels;
    case Pattern::incast:
        require_index(workload.receiver, hosts, "workload.receiver");
        require_index(workload.first_sender.value_or(0), hosts, "workload.first_sender");
        require(workload.senders < hosts, "workload.senders",
                "{} senders and a receiver do not fit {} hosts", workload.senders, hosts);
        return workload.senders;
    case Pattern::all_to_all:
        return uint64_t{hosts} * (hosts - 1);
    case Pattern::poisson:
        require(workload.size != endless, "workload.size", "flows that arrive cannot be endless");
        return workload.arrivals;
    case Pattern::matrix:
    case Pattern::goal:
        return validate_trace(scenario, hosts);
    case Pattern::listed:
        break;
    }

    require(!workload.flows.empty(), "workload.pattern", "'listed' needs 'flows'");
    for (size_t i = 0; i < workload.flows.size(); i++) {
        const ListedFlow& flow = workload.flows[i];
        const std::string key = fmt::format("workload.flows.{}", i);
        require_index(flow.from, hosts, key + ".from");
        require_index(flow.to, hosts, key + ".to");
        require(flow.from != flow.to, key + ".to", "host {} cannot send to itself", flow.to);
        require(flow.start < scenario.duration, key + ".start", "is not before 'duration'");
        validate_size(scenario, flow.size.value_or(workload.size), key + ".size");
    }
    return workload.flows.size();
}

// Those that need no more than MRC's replies carry can also run on the engine.
void validate_controller(const Transport& transport) {
    const Controller cc = controller_of(transport);
    require(transport.protocol != Protocol::uet_uud || !transport.cc, "transport.cc",
            "nothing answers a datagram of uet-uud, so it has no congestion control");
    if (transport.protocol != Protocol::mrc || is_in_engine(cc)) {
        return;
    }
    require(cc != Controller::rccc && cc != Controller::nscc_rccc && cc != Controller::csig,
            "transport.cc", "MRC's packets have no field for what '{}' needs; use 'uet-rud'",
            name_of(cc));
    require(
        transport.congestion == Congestion::configured || transport.congestion == Congestion::off,
        "transport.congestion", "'{}' must be told its fabric; use 'configured'", name_of(cc));
}

void validate_transport(const Scenario& scenario, uint64_t flows) {
    const Transport& transport = scenario.transport;
    const Fabric& fabric = scenario.fabric;
    const uint64_t qps = flows * transport.qps;
    require((transport.mtu & (transport.mtu - 1)) == 0, "transport.mtu",
            "must be 256, 512, 1024, 2048 or 4096");
    require(qps <= max_qps, transport.qps > 1 ? "transport.qps" : "workload",
            "{} flows need {} QPs; the limit is {}", flows, qps, max_qps);
    validate_controller(transport);
    if (transport.protocol != Protocol::mrc) {
        require(transport.congestion == Congestion::configured ||
                    transport.congestion == Congestion::off,
                "transport.congestion", "only MRC measures its fabric; use 'configured' or 'off'");
        require(scenario.workload.operation == Operation::write, "workload.operation",
                "the model of {} has only writes; use 'write', or the protocol 'mrc'",
                name_of(transport.protocol));
        return;
    }

    const bool routed = fabric.routing == Routing::source;
    require(!routed || transport.evs == 0, "transport.evs",
            "under source routing the EVs are the routes");
    const char* key = routed ? "fabric.routing" : "transport.evs";
    const uint64_t evs =
        uint64_t{fabric.planes} * (routed ? fabric.routes(0, fabric.hosts() - 1) : transport.evs);
    require(evs <= max_evs_per_peer, key, "gives {} EVs for a peer; the limit is {}", evs,
            max_evs_per_peer);
}

}  // namespace

void LinkChange::apply_to(LinkSettings& settings) const {
    settings.rate = rate.value_or(settings.rate);
    settings.delay = delay.value_or(settings.delay);
    settings.jitter = jitter.value_or(settings.jitter);
    settings.queue = queue.value_or(settings.queue);
    settings.ecn_min = ecn_min.value_or(settings.ecn_min);
    settings.ecn_max = ecn_max.value_or(settings.ecn_max);
    settings.loss = loss.value_or(settings.loss);
    settings.overflow = overflow.value_or(settings.overflow);
    settings.ecn = ecn.value_or(settings.ecn);
    settings.priority = priority.value_or(settings.priority);
    settings.dead = dead.value_or(settings.dead);
    settings.withdrawn = withdrawn.value_or(settings.withdrawn);
    settings.ecn_pmax = ecn_pmax.value_or(settings.ecn_pmax);
    settings.retry = retry.value_or(settings.retry);
}

Controller controller_of(const Transport& transport) {
    switch (transport.protocol) {
    case Protocol::mrc:
        return transport.cc.value_or(Controller::measured);
    case Protocol::roce:
    case Protocol::irn:
        return transport.cc.value_or(Controller::dcqcn);
    case Protocol::srd:
        return transport.cc.value_or(Controller::srd);
    case Protocol::mp_rdma:
        return transport.cc.value_or(Controller::mp_rdma);
    default:
        return transport.cc.value_or(Controller::nscc);
    }
}

uint64_t Fabric::links() const {
    const uint64_t below_and_above_spines = uint64_t{pods} * (leaves + (pods > 1 ? cores : 0));
    return planes * (hosts() + below_and_above_spines * spines);
}

uint32_t Fabric::routes(uint32_t source, uint32_t destination) const {
    const uint32_t from = leaf_of(source);
    const uint32_t to = leaf_of(destination);
    if (from == to) {
        return 1;
    }
    return from / leaves == to / leaves ? spines : spines * cores;
}

std::vector<Scenario> split_jobs(const Scenario& scenario) {
    Scenario shared = scenario;
    shared.jobs.clear();
    std::vector<Scenario> each(std::max<size_t>(scenario.jobs.size(), 1), shared);
    for (size_t i = 0; i < scenario.jobs.size(); i++) {
        each[i].name = scenario.jobs[i].name;
        // Jobs of one pattern must not draw the same flows.
        each[i].seed += i << 32;
        each[i].workload = scenario.jobs[i].workload;
        each[i].transport = scenario.jobs[i].transport;
    }
    return each;
}

void validate(const Scenario& scenario) {
    validate_fabric(scenario.fabric);
    require(scenario.warmup < scenario.duration, "warmup", "is not before 'duration'");
    for (size_t i = 0; i < scenario.links.size(); i++) {
        validate_rule(scenario, scenario.links[i], fmt::format("links.{}", i));
    }
    for (size_t i = 0; i < scenario.watch.links.size(); i++) {
        validate_rule(scenario, scenario.watch.links[i], fmt::format("watch.links.{}", i));
    }
    const std::vector<Scenario> jobs = split_jobs(scenario);
    for (size_t i = 0; i < jobs.size(); i++) {
        try {
            validate_transport(jobs[i], validate_workload(jobs[i]));
        } catch (const ScenarioError& error) {
            const bool is_shared = scenario.jobs.empty() || error.key.starts_with("fabric");
            throw ScenarioError(is_shared ? error.key : fmt::format("jobs.{}.{}", i, error.key),
                                error.what());
        }
    }
}

}  // namespace mrc::sim
