// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include <map>

#include "scenario.h"

namespace mrc::sim {

struct ScenarioFile {
    // The message for an error that was found later, led by where its key was given.
    std::string explain(const ScenarioError& error) const;

    Scenario scenario;
    std::map<std::string, std::string> origins;  // of each key; "" is the file itself
    std::vector<std::string> paths;              // of all the files that were read
};

// Gives the start of a file, up to that many bytes. Throws std::system_error.
using FileReader = std::function<std::string(const std::string& path, size_t most)>;
std::string read_from_disk(const std::string& path, size_t most);

// Each override is KEY.PATH=VALUE. Throws std::runtime_error, which names the line and the cause.
ScenarioFile read_scenario(const std::string& path, const std::vector<std::string>& overrides,
                           const FileReader& reader = read_from_disk);

}  // namespace mrc::sim
