// SPDX-License-Identifier: BSD-2-Clause
//
// htsim's connection matrices:
//
//   Nodes 4
//   Connections 2
//   Triggers 1
//   0->1 id 1 start 0 size 2000000 send_done_trigger 1
//   1->2 id 2 trigger 1 size 2000000
//   trigger id 1 oneshot

#include <map>
#include <utility>

#include "quoting.h"
#include "scanner.h"
#include "scenario.h"

namespace mrc::sim {
namespace {

class MatrixReader {
public:
    MatrixReader(std::string_view text, Time unit) : words_(text), unit_(unit) {}
    Trace read();

private:
    struct Trigger {
        uint32_t task;
        size_t first_named;  // a line
        bool is_defined = false;
    };
    // The heading's number of something, which shows that a file has been cut short.
    struct Promise {
        void check(const char* what) const {
            if (line > 0 && stated != found) {
                throw BadLine(line, fmt::format("{} {} are announced, and the file has {}", stated,
                                                what, found));
            }
        }

        uint32_t stated = 0;
        uint32_t found = 0;
        size_t line = 0;
    };

    void read_promise(Promise& promise) {
        promise.stated = words_.count();
        promise.line = words_.line();
    }
    uint32_t read_node();
    Trigger& trigger(uint32_t id);
    void read_done_trigger(uint32_t task, Moment opens);
    void read_connection();
    void read_trigger();

    Scanner words_;
    const Time unit_;
    Trace trace_;
    std::map<uint32_t, Trigger> triggers_;
    Promise nodes_;
    Promise connections_;
    Promise definitions_;
};

uint32_t MatrixReader::read_node() {
    const uint32_t node = words_.count(max_hosts - 1);
    if (nodes_.line > 0 && node >= nodes_.stated) {
        words_.refuse(fmt::format("there is no node {} among {}", node, nodes_.stated));
    }
    trace_.ranks = std::max(trace_.ranks, node + 1);
    return node;
}

MatrixReader::Trigger& MatrixReader::trigger(uint32_t id) {
    const Trigger fresh{static_cast<uint32_t>(trace_.tasks.size()), words_.line()};
    const auto [entry, is_new] = triggers_.try_emplace(id, fresh);
    if (is_new) {
        trace_.tasks.push_back({.kind = Task::Kind::barrier, .needs = 1});
    }
    return entry->second;
}

void MatrixReader::read_done_trigger(uint32_t task, Moment opens) {
    if (const uint32_t id = words_.count(); id != 0) {
        trace_.edges.push_back({task, trigger(id).task, opens});
    }
}

void MatrixReader::read_connection() {
    const auto number = static_cast<uint32_t>(trace_.tasks.size());
    trace_.tasks.emplace_back();
    Task task{.kind = Task::Kind::transfer, .rank = read_node(), .size = endless};
    words_.expect("->");
    task.peer = read_node();
    if (task.peer == task.rank) {
        words_.refuse(fmt::format("node {} cannot send to itself", task.rank));
    }
    uint32_t starts = 0;
    while (words_.line_has_more()) {
        if (words_.accept("start")) {
            task.time = words_.time(unit_);
            starts++;
        } else if (words_.accept("trigger")) {
            trace_.edges.push_back({trigger(words_.count()).task, number, Moment::end});
            task.needs = 1;
            starts++;
        } else if (words_.accept("size")) {
            task.size = words_.accept("0") ? endless : words_.size();
        } else if (words_.accept("send_done_trigger")) {
            read_done_trigger(number, Moment::end);
        } else if (words_.accept("recv_done_trigger")) {
            read_done_trigger(number, Moment::arrival);
        } else if (words_.accept("id") || words_.accept("prio")) {
            words_.count();
        } else if (!words_.accept("msg")) {
            words_.refuse_next(
                "id, start, trigger, size, send_done_trigger, recv_done_trigger, prio or msg");
        } else if (words_.line_has_more() && parse_quantity(words_.peek(), a_count)) {
            words_.take();
        }
    }
    if (starts != 1) {
        words_.refuse("a connection needs one 'start' or one 'trigger'");
    }
    trace_.tasks[number] = task;
    connections_.found++;
}

void MatrixReader::read_trigger() {
    std::optional<uint32_t> id;
    std::optional<Task> task;
    uint32_t count = 0;
    while (words_.line_has_more()) {
        if (words_.accept("id")) {
            id = words_.count();
        } else if (words_.accept("count")) {
            count = words_.count();
        } else if (words_.accept("oneshot")) {
            task = Task{.kind = Task::Kind::barrier, .needs = 1};
        } else if (words_.accept("multishot")) {
            task = Task{.kind = Task::Kind::turnstile, .needs = 1};
        } else if (words_.accept("barrier")) {
            task = Task{.kind = Task::Kind::barrier};
        } else {
            words_.refuse_next("id, oneshot, multishot, barrier or count");
        }
    }
    if (!id || !task || task->needs + count == 0) {
        words_.refuse("a trigger needs an id, and oneshot, multishot, or barrier with a count");
    }
    task->needs = task->needs > 0 ? task->needs : count;
    Trigger& defined = trigger(*id);
    if (std::exchange(defined.is_defined, true)) {
        words_.refuse(fmt::format("trigger {} is defined twice", *id));
    }
    trace_.tasks[defined.task] = *task;
    definitions_.found++;
}

Trace MatrixReader::read() {
    while (!words_.peek().empty()) {
        if (parse_quantity(words_.peek(), a_count)) {
            read_connection();
        } else if (words_.accept("trigger")) {
            read_trigger();
        } else if (words_.accept("nodes")) {
            read_promise(nodes_);
        } else if (words_.accept("connections")) {
            read_promise(connections_);
        } else if (words_.accept("triggers")) {
            read_promise(definitions_);
        } else if (words_.accept("failures")) {
            words_.count();
        } else if (words_.accept("failure")) {
            words_.refuse("a failure names htsim's own switches; give it as a rule under 'links'");
        } else {
            words_.refuse_next("Nodes, Connections, Triggers, FROM->TO or trigger");
        }
    }
    connections_.check("connections");
    definitions_.check("triggers");
    for (const auto& [id, each] : triggers_) {
        if (!each.is_defined) {
            throw BadLine(each.first_named, fmt::format("trigger {} is never defined", id));
        }
    }
    return std::move(trace_);
}

}  // namespace

Trace parse_matrix(std::string_view text, Time unit) {
    return MatrixReader(text, unit).read();
}

}  // namespace mrc::sim
