// SPDX-License-Identifier: BSD-2-Clause
//
// Runs one cell of the grid in Documentation/reordering.md, and prints a row of CSV for each
// design.

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <string_view>

#include "models.h"
#include "mrc_qp.h"
#include "simulation.h"

namespace mrc::sim::reorder {
namespace {

constexpr u32 paths = 16;
constexpr u32 reply_frame = 126;
constexpr u32 warmup_rtts = 8;
constexpr u32 least_measured_rtts = 25;
constexpr u32 least_measured_packets = 30'000;
// cack, the highest and the lowest unreported PSN, the counts of bytes and of held packets, and
// the SACK trigger.
constexpr double scalars = 20;
constexpr double run_length_record = 68;
constexpr u32 small_pool = 64;

struct Cell {
    u32 bdp;      // packets
    double skew;  // base RTTs
    double loss;
    u32 qps;
    u32 seed;

    u32 mpr() const { return (3 * bdp + MRC_MPR_UNIT - 1) / MRC_MPR_UNIT; }
    // NSCC's.
    u32 largest_window() const { return bdp * 3 / 2; }
};

// Senders on one leaf, the receiver on the other, and a spine for each of the fastest paths.
Scenario scenario_of(const Cell& cell, u32 used_paths = paths) {
    Scenario scenario{.seed = cell.seed};
    Fabric& fabric = scenario.fabric;
    const auto time_of = [&](u32 bytes) { return 8.0 * bytes * second / fabric.link.rate; };
    const double frame = time_of(fabric.framing + ip_header + mrc_udp_length(scenario));
    const double rtt = cell.bdp * frame;

    fabric.leaves = 2;
    fabric.hosts_per_leaf = cell.qps;
    fabric.spines = used_paths;
    fabric.link.delay = static_cast<Time>((rtt - 4 * (frame + time_of(reply_frame))) / 8);
    fabric.link.queue = cell.bdp;
    fabric.link.ecn_min = 0.2 * cell.bdp;
    fabric.link.ecn_max = 0.8 * cell.bdp;
    scenario.links.push_back(
        {.tier = Tier::spine, .direction = Direction::up, .change = {.loss = cell.loss}});
    for (u32 path = 0; path < used_paths; path++) {
        const auto extra = static_cast<Time>(cell.skew * rtt * path / (paths - 1));
        scenario.links.push_back({.direction = Direction::down,
                                  .leaf = {0},
                                  .spine = {path},
                                  .change = {.delay = fabric.link.delay + extra}});
    }

    scenario.workload = {.pattern = Pattern::incast,
                         .size = endless,
                         .senders = cell.qps,
                         .message = 1 << 16,
                         .queue_depth = 1024};
    scenario.transport.mpr = cell.mpr();
    scenario.transport.hints = true;
    scenario.transport.timeout = std::lround(std::log2(16 * rtt / us));
    scenario.warmup = static_cast<Time>(warmup_rtts * rtt);
    scenario.duration =
        scenario.warmup +
        static_cast<Time>(std::max(least_measured_rtts * rtt, least_measured_packets * frame));
    return scenario;
}

struct Run {
    Usage usage;
    Result result;
};

// make_tap takes the usage, and then what Transport::tap does.
Run run(Scenario scenario, u32 blocks, const auto& make_tap) {
    Run done;
    scenario.transport.reorder_blocks = blocks;
    scenario.transport.tap = [&](Flow& flow, Qp& qp, u32 first_psn) {
        return make_tap(done.usage, flow, qp, first_psn);
    };
    done.result = simulate(scenario);
    return done;
}

Run run_engine(const Scenario& scenario, u32 blocks) {
    return run(scenario, blocks,
               [](Usage& usage, Flow&, Qp&, u32) { return std::make_unique<PoolGauge>(usage); });
}

void print(const char* design, const Run& run, double bytes) {
    const Result& result = run.result;
    const auto nacked = result.counters.find("rx_no_bitmap");
    fmt::print(
        "{},{:.1f},{:.5f},{:.5f},{},{}\n", design, bytes, result.total_rate / result.line_rate,
        static_cast<double>(result.totals.resends) / static_cast<double>(result.totals.packets),
        run.usage.dropped + (nacked == result.counters.end() ? 0 : nacked->second),
        result.totals.failed_qps);
}

// A limit that a run never came near would change nothing, so that run is not repeated.
Run compare_ours(const Cell& cell) {
    const auto bytes = [&](const Run& run) {
        return sizeof(mrc_tracker) +
               run.usage.peak_blocks * double{sizeof(union mrc_block)} / cell.qps;
    };
    Run ours = run_engine(scenario_of(cell), MRC_DEFAULT_BLOCKS);
    print("ours", ours, bytes(ours));
    const Run cramped =
        ours.usage.peak_blocks <= small_pool / 2 ? ours : run_engine(scenario_of(cell), small_pool);
    print("small_pool", cramped, bytes(cramped));
    return ours;
}

// These three refuse nothing, and so share a run.
Run compare_unbounded(const Cell& cell) {
    const Scenario scenario = scenario_of(cell);
    Run flat = run(scenario, MRC_MAX_BLOCKS, [](Usage& usage, Flow&, Qp&, u32 first_psn) {
        return std::make_unique<RunLength>(usage, first_psn);
    });
    const auto per_qp = [&](uint64_t sum) { return static_cast<double>(sum) / cell.qps; };
    const Usage& usage = flat.usage;
    const u32 borrowed = usage.peak_overflowed * cell.mpr() * MRC_MPR_UNIT / 8;
    if (borrowed > MRC_DEFAULT_BLOCKS * sizeof(union mrc_block)) {
        throw std::runtime_error("the run-length model would have exhausted its pool");
    }
    print("flat", flat, scalars + 16 * per_qp(usage.sum_of_peak_lines));
    print("run_length", flat, scalars + run_length_record + per_qp(borrowed));
    print("buffer", flat,
          scalars + (scenario.transport.mtu + 16) * per_qp(usage.sum_of_peak_spans));
    return flat;
}

void compare_strack(const Cell& cell, const Run& flat) {
    const u32 words = (cell.largest_window() + 63) / 64;
    const auto bounded = [&](Usage& usage, Flow&, Qp&, u32) {
        return std::make_unique<BoundedBitmap>(usage, 64 * words);
    };
    print(
        "strack",
        flat.usage.farthest <= 64 * words ? flat : run(scenario_of(cell), MRC_MAX_BLOCKS, bounded),
        scalars + 8 * words);
}

// Without a pool the engine has just its bitmap: 64 slots of 2 bits. Slow paths are pruned from
// the start, down to those that put a QP no more than half the bitmap out of order.
void compare_mp_rdma(const Cell& cell, const Run& ours) {
    const double depth_per_path = cell.skew * cell.bdp / cell.qps / (paths - 1);
    const auto kept = static_cast<u32>(std::min<double>(paths, 1 + 32 / depth_per_path));
    print("mp_rdma",
          kept == paths && ours.usage.peak_blocks == 0 ? ours
                                                       : run_engine(scenario_of(cell, kept), 0),
          scalars + sizeof(mrc_marks));
}

void compare_clear_to_send(const Cell& cell) {
    const u32 chunks = (cell.largest_window() + chunk_packets - 1) / chunk_packets;
    const auto granting = [&](Usage& usage, Flow& flow, Qp& qp, u32 first_psn) {
        return std::make_unique<ClearToSend>(usage, flow, qp, first_psn, chunks);
    };
    print("cts", run(scenario_of(cell), MRC_MAX_BLOCKS, granting),
          scalars + chunks * (4 + chunk_packets / 8.0));
}

template <typename Number>
Number parse(const char* name, std::string_view text, Number least, Number most) {
    Number number{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end != text.end() || !(number >= least && number <= most)) {
        throw std::invalid_argument(
            fmt::format("{} must be from {} to {}, not '{}'", name, least, most, text));
    }
    return number;
}

void compare(char** arguments) {
    const Cell cell{.bdp = parse("BDP", arguments[0], 16U, 255U * MRC_MPR_UNIT / 3),
                    .skew = parse("SKEW", arguments[1], 0.01, 10.0),
                    .loss = parse("LOSS", arguments[2], 0.0, 10.0) / 100,
                    .qps = parse("QPS", arguments[3], 1U, 1024U),
                    .seed = parse("SEED", arguments[4], 0U, ~0U)};
    fmt::print("design,bytes,goodput,resends,refused,failed_qps\n");
    compare_mp_rdma(cell, compare_ours(cell));
    compare_strack(cell, compare_unbounded(cell));
    compare_clear_to_send(cell);
}

}  // namespace
}  // namespace mrc::sim::reorder

int main(int argc, char** argv) try {
    if (argc != 6) {
        std::fputs(
            "usage: mrc-reorder-cell BDP SKEW LOSS QPS SEED\n"
            "BDP is in packets, SKEW in base RTTs and LOSS in percent.\n",
            stderr);
        return 2;
    }
    mrc::sim::reorder::compare(argv + 1);
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "mrc-reorder-cell: %s\n", error.what());
    return 1;
}
