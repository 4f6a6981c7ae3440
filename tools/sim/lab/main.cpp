// SPDX-License-Identifier: BSD-2-Clause
//
// The workload of `fabric run`, which builds the network and makes its faults. The two exchange
// lines on standard output and input:
//
//   "valid"  ->  the hosts, as JSON
//   "ready"  ->  the start, in ns of CLOCK_MONOTONIC
//   "done"   ->  what the links have counted, as JSON
//
// The results follow, as mrc-sim prints them.

#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "load.h"
#include "report.h"

namespace mrc::sim::lab {
namespace {

using nlohmann::json;

json exchange(const char* word) {
    std::cout << word << std::endl;
    std::string line;
    if (!std::getline(std::cin, line)) {
        throw std::runtime_error("the run was called off");
    }
    return json::parse(line);
}

LinkCounts counts_of(const json& row) {
    return {.marks = row.at("marks"),
            .trims = row.at("trims"),
            .drops = row.at("drops"),
            .losses = row.at("losses")};
}

// Each end of a QP has a completion channel.
void allow_all_descriptors() {
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

Result measure(const ScenarioFile& file) {
    Load::validate(file);
    std::vector<Site> sites;
    for (const json& host : exchange("valid")) {
        sites.push_back({host.at("netns"), host.at("device"), host.at("address")});
    }
    allow_all_descriptors();
    Load load(file, sites);
    const std::chrono::nanoseconds start(exchange("ready").get<int64_t>());
    load.run(Load::Clock::time_point(start));
    Result result = load.result();
    const json links = exchange("done");
    result.link_totals = counts_of(links.at("total"));
    for (const json& path : links.at("paths")) {
        result.paths.push_back({path.at("plane"), path.at("pod"), path.at("spine"),
                                path.at("data_bytes"), counts_of(path)});
    }
    return result;
}

int parse_and_run(int argc, char** argv) {
    std::string path;
    std::vector<std::string> overrides;
    bool wants_json = false;
    CLI::App app("Runs a scenario's workload on the real driver, for tools/fabric run.");
    app.add_option("scenario", path)->required();
    app.add_option("--set", overrides)->allow_extra_args(false);
    app.add_flag("--json", wants_json);
    CLI11_PARSE(app, argc, argv);

    const ScenarioFile file = read_scenario(path, overrides);
    try {
        const Run runs[] = {{file.scenario, measure(file), true}};
        if (wants_json) {
            write_json(runs, std::cout);
        } else {
            std::cout << as_text(runs);
        }
    } catch (const ScenarioError& error) {
        throw std::runtime_error(file.explain(error));
    }
    return 0;
}

}  // namespace
}  // namespace mrc::sim::lab

int main(int argc, char** argv) {
    try {
        return mrc::sim::lab::parse_and_run(argc, argv);
    } catch (const std::exception& error) {
        std::cerr << error.what() << "\n";
        return 1;
    }
}
