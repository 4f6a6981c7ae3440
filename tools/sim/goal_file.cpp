// SPDX-License-Identifier: BSD-2-Clause
//
// Schedules in the text form of GOAL, the language of LogGOPSim and ATLAHS:
//
//   num_ranks 2
//   rank 0 {
//   l1: calc 1000
//   l2: send 4096b to 1 tag 7
//   l2 requires l1
//   }
//   rank 1 {
//   l1: recv 4096b from 0 tag 7
//   }

#include <unordered_map>

#include "quoting.h"
#include "scanner.h"
#include "scenario.h"

namespace mrc::sim {
namespace {

class GoalReader {
public:
    GoalReader(std::string_view text, Time unit) : words_(text), unit_(unit) {}
    Trace read();

private:
    static constexpr uint32_t repeated = ~0U;

    // It may come before the operations that it names.
    struct Dependency {
        std::string_view later;
        std::string_view earlier;
        Moment opens;
        size_t line;
    };

    uint32_t read_rank() { return words_.count(trace_.ranks - 1); }
    bool read_operation(uint32_t rank);
    void read_statement(uint32_t rank);
    void add_dependencies(uint32_t rank);

    Scanner words_;
    const Time unit_;
    Trace trace_;
    // Of the present rank.
    std::unordered_map<std::string_view, uint32_t> labels_;
    std::vector<Dependency> dependencies_;
};

// Returns false if none is next.
bool GoalReader::read_operation(uint32_t rank) {
    Task task{.kind = Task::Kind::compute, .rank = rank};
    const bool sends = words_.accept("send");
    if (sends || words_.accept("recv")) {
        task.kind = sends ? Task::Kind::transfer : Task::Kind::receive;
        task.size = words_.size();
        words_.accept("b");
        words_.expect(sends ? "to" : "from");
        task.peer = !sends && words_.accept("-1") ? Task::any : read_rank();
    } else if (words_.accept("calc")) {
        task.time = words_.time(unit_);
    } else {
        return false;
    }
    while (words_.line_has_more()) {
        if (words_.accept("tag")) {
            task.tag = !sends && words_.accept("-1") ? Task::any : words_.count(Task::any - 1);
        } else if (words_.accept("cpu")) {
            task.cpu = words_.count();
        } else if (words_.accept("nic")) {
            words_.count();
        } else {
            break;
        }
    }
    trace_.tasks.push_back(task);
    return true;
}

void GoalReader::read_statement(uint32_t rank) {
    if (read_operation(rank)) {
        return;
    }
    const std::string_view label = words_.take();
    if (words_.accept(":")) {
        // Published traces repeat labels that no dependency names.
        if (const auto [entry, is_new] = labels_.try_emplace(label, trace_.tasks.size()); !is_new) {
            entry->second = repeated;
        }
        if (!read_operation(rank)) {
            words_.refuse_next("send, recv or calc");
        }
    } else if (words_.accept("requires")) {
        dependencies_.push_back({label, words_.take(), Moment::end, words_.line()});
    } else if (words_.accept("irequires")) {
        dependencies_.push_back({label, words_.take(), Moment::start, words_.line()});
    } else {
        words_.refuse(in_quotes(label) + " begins neither an operation nor a dependency");
    }
}

void GoalReader::add_dependencies(uint32_t rank) {
    for (const Dependency& dependency : dependencies_) {
        const auto task_of = [&](std::string_view label) {
            const auto found = labels_.find(label);
            if (found == labels_.end()) {
                throw BadLine(dependency.line,
                              fmt::format("rank {} has no label {}", rank, in_quotes(label)));
            }
            if (found->second == repeated) {
                throw BadLine(dependency.line, fmt::format("rank {} has the label {} twice", rank,
                                                           in_quotes(label)));
            }
            return found->second;
        };
        const uint32_t later = task_of(dependency.later);
        trace_.edges.push_back({task_of(dependency.earlier), later, dependency.opens});
        trace_.tasks[later].needs++;
    }
    dependencies_.clear();
    // clear() would keep the buckets of the largest rank, and sweep them for each of the others.
    labels_ = decltype(labels_)();
}

Trace GoalReader::read() {
    words_.expect("num_ranks");
    trace_.ranks = words_.count(max_hosts);
    if (trace_.ranks == 0) {
        words_.refuse("there are no ranks");
    }
    std::vector<bool> seen(trace_.ranks);
    while (!words_.peek().empty()) {
        words_.expect("rank");
        const uint32_t rank = read_rank();
        if (seen[rank]) {
            words_.refuse(fmt::format("rank {} is given twice", rank));
        }
        seen[rank] = true;
        words_.expect("{");
        while (!words_.accept("}")) {
            read_statement(rank);
        }
        add_dependencies(rank);
    }
    return std::move(trace_);
}

}  // namespace

Trace parse_goal(std::string_view text, Time unit) {
    return GoalReader(text, unit).read();
}

}  // namespace mrc::sim
