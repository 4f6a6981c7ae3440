// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>
#include <string>
#include <vector>

// tools/fabric, with the devices mrc_a and mrc_b. Building a fabric takes longer than most cases,
// so one that a case leaves as it was serves the next case too.
namespace selftest::fabric {

// Takes the arguments of `fabric up`. Loads the module if an earlier case unloaded it.
void use(const std::string& arguments);

// Runs `fabric impair`, `cut` or `repair`. The next use() repairs the paths.
void shape(const std::string& arguments);

// Runs commands that change the fabric for good. The next use() builds a new one.
void alter(const std::string& commands);

// As alter(), for what `fabric down` knows nothing of and `undo` removes.
void extend(const std::string& commands, const std::string& undo);

void remove();

// From A to B, since the fabric was built.
struct PathLoad {
    uint64_t packets;
    uint64_t dropped;
    uint64_t marked;
    uint64_t trimmed;
};
std::vector<PathLoad> forward_load();
std::vector<PathLoad> forward_load_since(const std::vector<PathLoad>& before);
PathLoad total(const std::vector<PathLoad>& paths);

bool has_device(const std::string& device);
void await_removal(const std::string& device);
void await_gid(const std::string& device, const std::string& address);

}  // namespace selftest::fabric
