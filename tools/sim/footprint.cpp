// SPDX-License-Identifier: BSD-2-Clause

#include "footprint.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

#include "simulation.h"
#include "trace.h"
#include "workload.h"

namespace mrc::sim {
namespace {

// What no sizeof gives is measured, with the allocator's overhead.
constexpr double program_bytes = 16 << 20;
constexpr double host_bytes = 1400;
constexpr double qp_bytes = 2600;
constexpr double peer_bytes = sizeof(mrc_ev_set) + 200;
constexpr double ev_bytes = sizeof(mrc_ev) + sizeof(mrc_ev_health);
constexpr double flow_bytes = sizeof(Flow) + sizeof(FlowResult) + 100;
// With its event, and the sender's record of it.
constexpr double packet_bytes = sizeof(Packet) + 90;

struct Need {
    double total() const { return program_bytes + links + flows + qps + paths + packets; }

    double links = 0;
    double flows = 0;
    double qps = 0;
    double paths = 0;
    double packets = 0;
};

// A host's links are full for a round trip, unless its flows are too short or share a receiver.
double packets_on_their_way(const Scenario& scenario, const Census& census) {
    const Fabric& fabric = scenario.fabric;
    const double mtu = scenario.transport.mtu;
    const double hops = fabric.pods > 1 ? 6 : fabric.leaves > 1 ? 4 : 2;
    const double frames_per_second = fabric.link.rate / 8 / mtu;
    const double in_round_trip = hops * (2 * in_seconds(fabric.link.delay) * frames_per_second + 1);
    return std::min(census.at_once * std::ceil(census.mean_size / mtu),
                    (census.senders + census.receivers) / 2 * fabric.planes * in_round_trip);
}

// A flow that has ended keeps its QPs until their last timeout would have fired.
double flows_with_qps(const Scenario& scenario, const Census& census) {
    const Fabric& fabric = scenario.fabric;
    const Workload& workload = scenario.workload;
    const double load = workload.pattern == Pattern::poisson ? workload.load : 1;
    const double per_second =
        load * census.senders * fabric.planes * fabric.link.rate / 8 / census.mean_size;
    const double timeout = std::ldexp(1.024e-6, static_cast<int>(scenario.transport.timeout));
    const bool is_mrc = scenario.transport.protocol == Protocol::mrc;
    return std::min(census.flows, census.at_once + (is_mrc ? 2 * per_second * timeout : 0));
}

void add_workload(const Scenario& scenario, Need& need) {
    const Fabric& fabric = scenario.fabric;
    const Transport& transport = scenario.transport;
    const Census census = census_of(scenario);
    const double hosts = fabric.hosts();
    const double qps = std::min<double>(transport.qps, std::ceil(census.mean_size / transport.mtu));
    const double ring = std::bit_ceil(scenario.workload.queue_depth) * sizeof(mrc_message);
    const bool is_mrc = transport.protocol == Protocol::mrc;
    need.flows += census.flows * flow_bytes;
    if (const auto& trace = scenario.workload.trace) {
        need.flows += static_cast<double>(trace->tasks.size() * (sizeof(Task) + 24) +
                                          trace->edges.size() * 2 * sizeof(Edge));
    }
    need.qps += flows_with_qps(scenario, census) * qps * (qp_bytes + (is_mrc ? ring : 0));
    need.packets += packets_on_their_way(scenario, census) * packet_bytes;
    if (is_mrc) {
        const uint32_t evs = fabric.routing == Routing::source
                                 ? fabric.routes(0, fabric.hosts() - 1)
                                 : std::max(transport.evs, 1U);
        need.paths += hosts * host_bytes + std::min(2 * census.flows, hosts * (hosts - 1)) *
                                               (peer_bytes + ev_bytes * fabric.planes * evs);
    }
}

Need need_of(const Scenario& scenario) {
    Need need;
    // Each has two directions, and a bit in each rule.
    need.links = 2 * static_cast<double>(scenario.fabric.links()) *
                 (sizeof(Link) + static_cast<double>(scenario.links.size()) / 8);
    for (const Scenario& job : split_jobs(scenario)) {
        add_workload(job, need);
    }
    return need;
}

// A batch system such as Slurm sets its limit on a group somewhere above the process's own.
double control_group_limit() {
    double least = INFINITY;
    std::ifstream groups("/proc/self/cgroup");
    for (std::string path; std::getline(groups, path);) {
        if (!path.starts_with("0::/")) {
            continue;
        }
        for (path.erase(0, 3);; path.resize(path.rfind('/'))) {
            if (double limit = 0; std::ifstream("/sys/fs/cgroup" + path + "/memory.max") >> limit) {
                least = std::min(least, limit);
            }
            if (path.empty()) {
                break;
            }
        }
    }
    return least;
}

}  // namespace

double estimate_memory(const Scenario& scenario) {
    return need_of(scenario).total();
}

double available_memory() {
    double least = std::min(control_group_limit(), static_cast<double>(sysconf(_SC_PHYS_PAGES)) *
                                                       static_cast<double>(sysconf(_SC_PAGESIZE)));
    for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
        if (rlimit limit{}; getrlimit(resource, &limit) == 0) {
            least = std::min(least, static_cast<double>(limit.rlim_cur));
        }
    }
    return least;
}

void require_memory(const Scenario& scenario, double limit) {
    struct Part {
        double bytes;
        const char* key;
        const char* name;
    };
    const Need need = need_of(scenario);
    if (need.total() <= limit) {
        return;
    }
    const Part largest =
        std::max<Part>({{need.links, "fabric", "links"},
                        {need.flows, "workload", "flows"},
                        {need.qps, "workload", "QPs and their posted messages"},
                        {need.paths, "transport", "each host's EVs to each of its peers"},
                        {need.packets, "fabric", "the packets on their way"}},
                       [](const Part& one, const Part& other) { return one.bytes < other.bytes; });
    throw ScenarioError(
        largest.key,
        fmt::format("the run needs about {} of memory, {} of it for {}, and the limit is {}",
                    show_memory(need.total()), show_memory(largest.bytes), largest.name,
                    show_memory(limit)));
}

// getrusage() would count what the parent had before it started this program.
double peak_memory() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;) {
        if (double kib = 0; word == "VmHWM:" && status >> kib) {
            return 1024 * kib;
        }
    }
    return 0;
}

std::string show_memory(double bytes) {
    return bytes < 0x1p30 ? fmt::format("{:.0f} MiB", bytes / 0x1p20)
                          : fmt::format("{:.1f} GiB", bytes / 0x1p30);
}

}  // namespace mrc::sim
