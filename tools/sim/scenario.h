// SPDX-License-Identifier: BSD-2-Clause
//
// All that describes a run. The members are named as the keys of a scenario file, which
// Documentation/simulator.md explains.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "units.h"

namespace mrc::sim {

class Flow;
class Qp;
class Tap;
struct SizeCdf;
struct Trace;

constexpr uint32_t max_hosts = 1 << 20;
constexpr Time longest_run = 3600 * second;

enum class Routing { ecmp, source, adaptive, flowlet, conga, drill, conweave };
enum class Overflow { trim, drop, pause, credit };
// Named for a link's upper end, except that host links join hosts to leaves.
enum class Tier { host, spine, core };
enum class Direction { up, down };
enum class Pattern {
    permutation,
    incast,
    all_to_all,
    ring_all_reduce,
    listed,
    poisson,
    matrix,
    goal
};
enum class Operation { write, send, read };
enum class Protocol { mrc, roce, irn, uet_rod, uet_rud, uet_rudi, uet_uud, srd, strack, mp_rdma };
enum class Policy { recycle, skip, oblivious, single };
enum class Controller { measured, nscc, rccc, nscc_rccc, dcqcn, swift, csig, srd, mp_rdma };
enum class Congestion { measured, configured, off, driver_default };

constexpr bool is_lossless(Overflow overflow) {
    return overflow == Overflow::pause || overflow == Overflow::credit;
}

// One direction of a link, and the queue before it. Depths are in full frames.
struct LinkSettings {
    double rate = 100e9;
    Time delay = us;
    Time jitter = 0;
    double queue = 29;
    double ecn_min = 6;
    double ecn_max = 24;
    double loss = 0;
    float ecn_pmax = 1;
    Overflow overflow = Overflow::trim;
    bool ecn = true;
    bool priority = true;
    bool dead = false;
    bool withdrawn = false;
    bool retry = false;
};

struct LinkChange {
    std::optional<double> rate;
    std::optional<Time> delay;
    std::optional<Time> jitter;
    std::optional<double> queue;
    std::optional<double> ecn_min;
    std::optional<double> ecn_max;
    std::optional<double> loss;
    std::optional<float> ecn_pmax;
    std::optional<Overflow> overflow;
    std::optional<bool> ecn;
    std::optional<bool> priority;
    std::optional<bool> dead;
    std::optional<bool> withdrawn;
    std::optional<bool> retry;

    void apply_to(LinkSettings& settings) const;
};

// Changes the links that match all that it names. Later rules prevail.
struct LinkRule {
    std::optional<Tier> tier;
    std::optional<Direction> direction;
    std::vector<uint32_t> plane;
    std::vector<uint32_t> pod;
    std::vector<uint32_t> host;
    std::vector<uint32_t> leaf;
    std::vector<uint32_t> spine;
    std::vector<uint32_t> core;
    Time at = 0;
    Time lasts = never;
    Time every = never;
    LinkChange change;
};

struct Fabric {
    uint32_t planes = 1;
    uint32_t pods = 1;
    uint32_t leaves = 8;  // in a pod
    uint32_t hosts_per_leaf = 16;
    uint32_t spines = 16;  // in a pod
    uint32_t cores = 1;    // above each spine; unused with one pod
    uint32_t rails = 1;    // hosts in a server, each on a leaf of its own
    Routing routing = Routing::ecmp;
    Time flowlet_gap = 5 * us;
    uint32_t framing = 14;   // bytes around an IP packet
    uint32_t nic_queue = 8;  // frames for each port, shared among them
    LinkSettings link;
    uint64_t shared_buffer = 0;  // of each switch; 0 gives PFC fixed thresholds
    double pause_alpha = 0.125;

    uint32_t hosts() const { return pods * leaves * hosts_per_leaf; }
    uint32_t leaf_of(uint32_t host) const {
        return rails == 1 ? host / hosts_per_leaf
                          : host / (rails * hosts_per_leaf) * rails + host % rails;
    }
    // In all planes. The two directions count as one.
    uint64_t links() const;
    // In one plane.
    uint32_t routes(uint32_t source, uint32_t destination) const;
};

constexpr uint64_t endless = ~uint64_t{0};

struct ListedFlow {
    uint32_t from = 0;
    uint32_t to = 0;
    std::optional<uint64_t> size;
    Time start = 0;
};

struct Workload {
    Pattern pattern = Pattern::permutation;
    Operation operation = Operation::write;
    uint64_t size = 2'000'000;
    uint32_t offset = 0;  // 0 draws a random cycle
    uint32_t senders = 15;
    std::optional<uint32_t> first_sender;
    uint32_t receiver = 0;
    uint32_t parallel = 4;
    uint32_t channels = 1;
    Time start_spread = 0;
    uint64_t message = 1 << 20;
    uint32_t queue_depth = 16;
    std::vector<ListedFlow> flows;
    double load = 0.5;
    uint32_t arrivals = 10'000;
    std::string file;
    std::optional<Time> time_unit;
    // A pattern's numbers are ranks, which these three place on hosts.
    uint32_t first_host = 0;
    uint32_t host_stride = 1;
    uint32_t hosts = 0;  // 0 is as many as fit

    // What the file holds.
    std::shared_ptr<const SizeCdf> sizes;
    std::shared_ptr<const Trace> trace;

    uint32_t ranks(const Fabric& fabric) const {
        return hosts > 0 ? hosts : (fabric.hosts() - first_host - 1) / host_stride + 1;
    }
    uint32_t host_of(uint32_t rank) const { return first_host + rank * host_stride; }
};

// What is 0 is derived from the fabric.
struct Nscc {
    Time base_rtt = 0;
    Time target_delay = 0;
    Time quick_adapt_delay = 0;
    uint64_t max_window = 0;
};

// The paper's values. Its rates are for 40 Gb/s, so an increase of 0 scales them to the link.
struct Dcqcn {
    Time cnp_interval = 50 * us;
    Time timer = 55 * us;
    uint64_t byte_counter = 10'000'000;
    double increase = 0;
    double gain = 1.0 / 256;
    bool clamp_target = true;
};

struct Transport {
    Protocol protocol = Protocol::mrc;
    uint32_t qps = 1;
    uint32_t mtu = 4096;
    Congestion congestion = Congestion::configured;
    std::optional<Controller> cc;  // see controller_of()
    Nscc nscc;
    Dcqcn dcqcn;

    // MRC alone, except that the models have the same timers and retries.
    Policy policy = Policy::recycle;
    uint32_t evs = 0;  // listed for each plane, under hashing
    uint32_t mpr = 32;
    uint32_t reorder_blocks = 4096;
    bool dynamic_mpr = false;
    bool timestamps = false;
    bool hints = false;
    uint64_t sack_threshold = 16384;
    Time timer_floor = us;
    uint32_t timeout = 8;
    uint32_t linear_retries = 7;
    uint32_t exponential_retries = 7;
    // Called for each QP. No file can set it.
    std::function<std::unique_ptr<Tap>(Flow& flow, Qp& qp, uint32_t first_psn)> tap;

    // The models alone; 0 derives it.
    Time min_timeout = 0;
};

// The one that the scenario names, or else the protocol's own.
Controller controller_of(const Transport& transport);

// The driver has these, and only the simulator has the others.
constexpr bool is_in_engine(Controller controller) {
    return controller == Controller::measured || controller == Controller::nscc;
}

// What is followed over time.
struct Watch {
    std::vector<LinkRule> links;  // only their selectors
    std::vector<uint32_t> flows;
};

// One of several workloads that share the fabric.
struct Job {
    std::string name;
    Workload workload;
    Transport transport;
};

struct Scenario {
    std::string name;
    uint64_t seed = 1;
    Time duration = never;
    Time warmup = 0;
    Time sample = 0;  // 0 is one base RTT
    Fabric fabric;
    std::vector<LinkRule> links;
    // With jobs, these two are the first one's.
    Workload workload;
    Transport transport;
    std::vector<Job> jobs;
    Watch watch;
};

// For each job a scenario that has it alone, under its name. Without jobs, the scenario itself.
std::vector<Scenario> split_jobs(const Scenario& scenario);

class ScenarioError : public std::runtime_error {
public:
    ScenarioError(std::string culprit, const std::string& cause)
        : std::runtime_error(cause), key(std::move(culprit)) {}

    std::string key;  // such as links.2.spine
};

// Refuses values that contradict each other, or together pass a limit. The range of each by itself
// is for whoever builds the scenario to keep.
void validate(const Scenario& scenario);

}  // namespace mrc::sim
