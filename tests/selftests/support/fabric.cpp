// SPDX-License-Identifier: BSD-2-Clause
#include "support/fabric.h"

#include <unistd.h>

#include <sstream>
#include <utility>

#include "support/process.h"
#include "support/wait.h"

namespace selftest::fabric {
namespace {

struct State {
    std::string arguments;  // empty if no fabric is up
    std::string undo;
    bool shaped = false;
    bool altered = false;
};
State state;

constexpr const char* kLoadModule = R"([ -d /sys/module/rdma_mrc ] || insmod "$MRC_MODULE")";

}  // namespace

void use(const std::string& arguments) {
    // Shaping the direct link turns its GSO off, and repairing it does not turn it back on.
    const bool repairable = !state.shaped || !arguments.starts_with("direct");
    if (state.arguments != arguments || state.altered || !repairable) {
        // One call, as starting the tool is much of its time in an emulated guest.
        const std::string undo =
            std::exchange(state, {.arguments = arguments, .altered = true}).undo;
        run(undo + kLoadModule + "; fabric up --replace --attach mrc " + arguments);
        state.altered = false;
    } else if (state.shaped) {
        run("fabric repair all");
        state.shaped = false;
    }
}

void shape(const std::string& arguments) {
    state.shaped = true;
    run("fabric " + arguments);
}

void alter(const std::string& commands) {
    state.altered = true;
    run(commands);
}

void extend(const std::string& commands, const std::string& undo) {
    state.undo = "{ " + undo + "; } || true; " + state.undo;
    alter(commands);
}

void remove() {
    if (!state.arguments.empty()) {
        run(state.undo + "fabric down; " + kLoadModule);
        state = {};
    }
}

std::vector<PathLoad> forward_load() {
    // The table, as jq takes half a second to start in an emulated guest.
    std::istringstream table(run("fabric stats"));
    std::vector<PathLoad> paths;
    for (std::string row, number, direction, bytes; std::getline(table, row);) {
        PathLoad path{};
        std::istringstream(row) >> number >> direction >> path.packets >> bytes >> path.dropped >>
            path.marked >> path.trimmed;
        if (direction == "forward") {
            paths.push_back(path);
        }
    }
    return paths;
}

std::vector<PathLoad> forward_load_since(const std::vector<PathLoad>& before) {
    std::vector<PathLoad> paths = forward_load();
    for (size_t index = 0; index < paths.size(); index++) {
        paths[index].packets -= before.at(index).packets;
        paths[index].dropped -= before.at(index).dropped;
        paths[index].marked -= before.at(index).marked;
        paths[index].trimmed -= before.at(index).trimmed;
    }
    return paths;
}

PathLoad total(const std::vector<PathLoad>& paths) {
    PathLoad sum{};
    for (const PathLoad& path : paths) {
        sum.packets += path.packets;
        sum.dropped += path.dropped;
        sum.marked += path.marked;
        sum.trimmed += path.trimmed;
    }
    return sum;
}

bool has_device(const std::string& device) {
    return access(("/sys/class/infiniband/" + device).c_str(), F_OK) == 0;
}

void await_removal(const std::string& device) {
    await(device + " to go", [&] { return !has_device(device); });
}

void await_gid(const std::string& device, const std::string& address) {
    await(device + " to get a GID for " + address,
          [&] { return try_run("fabric gid " + device + " " + address).succeeded; });
}

}  // namespace selftest::fabric
