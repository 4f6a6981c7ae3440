// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include "scenario_file.h"

namespace mrc::sim {

// The scenario as JSON, with its layers merged and its defaults filled in, so that tools/fabric
// need not read the format itself. Times are in seconds, and null stands for never. Throws
// ScenarioError.
std::string describe(const ScenarioFile& file);

// What a run needs, as a line of JSON: its memory, and the files that it reads.
std::string describe_needs(const ScenarioFile& file);

}  // namespace mrc::sim
