// SPDX-License-Identifier: BSD-2-Clause
//
// How much memory a run will need, and how much there is. All sizes are in bytes.

#pragma once

#include "scenario.h"

namespace mrc::sim {

double estimate_memory(const Scenario& scenario);
// The least that the machine, the process's limits and its control groups allow.
double available_memory();
// Throws ScenarioError, which names the largest part of the need.
void require_memory(const Scenario& scenario, double limit);
// The most that this process has had.
double peak_memory();
std::string show_memory(double bytes);

}  // namespace mrc::sim
