// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include "simulation.h"

namespace mrc::sim {

struct Run {
    Scenario scenario;
    Result result;
    bool in_lab = false;  // measured on the real driver, by tools/fabric run
};

enum class Table { runs, flows, rate, paths };

// One run in full, or several at a line each.
std::string as_text(std::span<const Run> runs);
std::string as_json(std::span<const Run> runs);
std::string as_csv(std::span<const Run> runs, Table table);

}  // namespace mrc::sim
