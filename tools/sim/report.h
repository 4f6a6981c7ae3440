// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include <iosfwd>

#include "simulation.h"

namespace mrc::sim {

struct Run {
    Scenario scenario;
    Result result;
    bool in_lab = false;  // measured on the real driver, by tools/fabric run
};

enum class Table { runs, flows, rate, paths, jobs, slowdown, queues, windows };

inline const std::map<std::string, Table> tables{
    {"runs", Table::runs},     {"flows", Table::flows},    {"rate", Table::rate},
    {"paths", Table::paths},   {"jobs", Table::jobs},      {"slowdown", Table::slowdown},
    {"queues", Table::queues}, {"windows", Table::windows}};

// One run in full, or several at a line each.
std::string as_text(std::span<const Run> runs);
void write_json(std::span<const Run> runs, std::ostream& out);
void write_csv(std::span<const Run> runs, Table table, std::ostream& out);

}  // namespace mrc::sim
