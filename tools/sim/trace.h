// SPDX-License-Identifier: BSD-2-Clause
//
// Workloads that come from files: a distribution of flow sizes, or a graph of tasks.

#pragma once

#include <stdexcept>
#include <string_view>
#include <vector>

#include "units.h"

namespace mrc::sim {

// Sizes are uniform between two points.
struct SizeCdf {
    struct Point {
        double size;
        double share;  // of flows that are no larger; the last is 1
    };

    double mean() const;
    double size_at(double share) const;

    std::vector<Point> points;
};

// A transfer has arrived when its receiver has it all, and ends when its sender knows that.
enum class Moment : uint8_t { start, arrival, end };

struct Task {
    enum class Kind : uint8_t {
        transfer,
        receive,
        compute,
        barrier,    // takes no time
        turnstile,  // each edge that leads to it opens the next that leaves it
    };
    static constexpr uint32_t any = ~0U;

    bool is_flow() const { return kind == Kind::transfer && rank != peer; }

    Kind kind;
    uint32_t needs = 0;  // how many edges must open before it starts
    uint32_t rank = 0;
    uint32_t peer = 0;  // of a receive, may be any
    uint32_t tag = 0;   // likewise
    uint32_t cpu = 0;
    uint64_t size = 0;
    Time time = 0;  // that a computation takes, or at which a transfer that needs nothing starts
};

struct Edge {
    uint32_t from;
    uint32_t to;
    Moment opens;
};

// The transfers between two ranks are the flows, in the same order.
struct Trace {
    uint32_t ranks = 0;
    std::vector<Task> tasks;
    std::vector<Edge> edges;
};

class BadLine : public std::runtime_error {
public:
    BadLine(size_t number, const std::string& cause) : std::runtime_error(cause), line(number) {}

    size_t line;
};

// All throw BadLine. The unit is that of the file's times.
SizeCdf parse_cdf(std::string_view text);
Trace parse_matrix(std::string_view text, Time unit);
Trace parse_goal(std::string_view text, Time unit);

}  // namespace mrc::sim
