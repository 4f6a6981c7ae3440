// SPDX-License-Identifier: BSD-2-Clause

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <fstream>
#include <iostream>

#include "capture.h"
#include "describe.h"
#include "footprint.h"
#include "quantity.h"
#include "report.h"
#include "scenario_file.h"

namespace mrc::sim {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

struct Options {
    std::vector<std::string> files;
    std::vector<std::string> overrides;
    std::optional<uint32_t> seed;
    uint32_t runs = 1;
    bool json = false;
    bool describe = false;
    bool check = false;
    std::string table;
    std::string pcap;
    double memory = available_memory();
};

// Shown only on a terminal.
class ProgressBar {
public:
    ~ProgressBar() {
        if (shown_ >= 0) {
            std::fputs("\r\033[K", stderr);
        }
    }

    void show(double share) {
        constexpr int width = 40;
        const int percent = std::clamp(static_cast<int>(100 * share), 0, 100);
        if (on_terminal_ && percent != shown_) {
            shown_ = percent;
            fmt::print(stderr, "\r[{:<{}}] {:3} %", std::string(percent * width / 100, '#'), width,
                       percent);
        }
    }

private:
    const bool on_terminal_ = isatty(STDERR_FILENO) == 1;
    int shown_ = -1;
};

void require_watching(const Options& options, const Watch& watch) {
    if ((options.table == "queues" || !options.pcap.empty()) && watch.links.empty()) {
        throw ScenarioError("watch.links", "must name links, as in [{host: 0}]");
    }
    if (options.table == "windows" && watch.flows.empty()) {
        throw ScenarioError("watch.flows", "must name flows, as in [0, 1]");
    }
}

// All are read first, so that a mistake in the last does not cost the runs before it.
std::vector<ScenarioFile> read_all(const Options& options) {
    std::vector<ScenarioFile> files;
    for (const std::string& path : options.files) {
        ScenarioFile& file = files.emplace_back(read_scenario(path, options.overrides));
        file.scenario.seed = options.seed.value_or(file.scenario.seed);
        try {
            require_watching(options, file.scenario.watch);
            require_memory(file.scenario, options.memory);
        } catch (const ScenarioError& error) {
            throw std::runtime_error(file.explain(error));
        }
    }
    return files;
}

// No estimate foresees how far flows or queues pile up. This stops them before the kernel does.
Result simulate_within(double memory, const Scenario& scenario,
                       const std::function<void(double)>& progress, Capture* capture) try {
    return simulate(
        scenario,
        [&](double share) {
            if (peak_memory() > 0.95 * memory) {
                throw std::bad_alloc();
            }
            progress(share);
        },
        capture);
} catch (const std::bad_alloc&) {
    throw ScenarioError("workload",
                        fmt::format("the run has outgrown the limit of {} of memory, as flows or "
                                    "queues piled up; lower the load or the duration",
                                    show_memory(memory)));
}

std::vector<Run> run_all(const Options& options) {
    const std::vector<ScenarioFile> files = read_all(options);
    std::ofstream pcap;
    std::optional<Capture> capture;
    const auto check_pcap = [&] {
        if (!options.pcap.empty() && !pcap.flush()) {
            throw std::system_error(errno, std::generic_category(), "cannot write " + options.pcap);
        }
    };
    if (!options.pcap.empty()) {
        pcap.open(options.pcap, std::ios::binary);
        check_pcap();
        capture.emplace(pcap, files[0].scenario.fabric.framing);
    }

    std::vector<Run> runs;
    ProgressBar bar;
    const auto total = static_cast<double>(files.size() * options.runs);
    const auto progress = [&](double share) {
        bar.show((static_cast<double>(runs.size()) + share) / total);
    };
    for (const ScenarioFile& file : files) {
        Scenario scenario = file.scenario;
        for (uint32_t i = 0; i < options.runs; i++, scenario.seed++) {
            progress(0);
            try {
                runs.push_back({scenario, simulate_within(options.memory, scenario, progress,
                                                          capture ? &*capture : nullptr)});
            } catch (const ScenarioError& error) {
                throw std::runtime_error(file.explain(error));
            }
        }
    }
    check_pcap();
    return runs;
}

std::string describe_all(const Options& options) {
    std::string text;
    for (const ScenarioFile& file : read_all(options)) {
        try {
            text += options.check ? describe_needs(file) : describe(file);
        } catch (const ScenarioError& error) {
            throw std::runtime_error(file.explain(error));
        }
    }
    return text;
}

double memory_from(const std::string& text) {
    const std::optional<double> size = parse_quantity(text, a_size);
    if (!size || *size <= 0) {
        throw CLI::ValidationError("--memory", explain_quantity(text, a_size));
    }
    return *size;
}

int run_command(int argc, char** argv) {
    Options options;
    CLI::App app("Simulates MRC, on the driver's own engine, and models of other transports.",
                 "mrc-sim");
    app.add_option("scenario", options.files, "YAML files; see Documentation/simulator.md")
        ->required();
    app.add_option("--set", options.overrides, "Change a value, as in transport.protocol=roce")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    app.add_option("--seed", options.seed, "In place of the scenario's seed");
    app.add_option("--runs", options.runs, "Run each scenario with this many seeds in a row")
        ->check(CLI::Range(1, 1000));
    CLI::Option* json = app.add_flag("--json", options.json, "Print all results as JSON");
    app.add_option("--csv", options.table, "Print one table as CSV")
        ->check(CLI::IsMember(tables))
        ->excludes(json);
    app.add_flag("--describe", options.describe, "Run nothing; print each fabric as JSON");
    app.add_flag("--check", options.check, "Run nothing; print what each run needs as JSON");
    app.add_option("--pcap", options.pcap, "Write the packets of the links under watch.links")
        ->type_name("FILE");
    app.add_option_function<std::string>(
           "--memory", [&](const std::string& text) { options.memory = memory_from(text); },
           "Refuse a run that needs more, such as 12GiB; by default, all that there is")
        ->type_name("SIZE");
    try {
        app.parse(argc, argv);
        if (!options.pcap.empty() && options.files.size() * options.runs > 1) {
            throw CLI::ValidationError("--pcap", "takes one run");
        }
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : exit_usage;
    }

    if (options.describe || options.check) {
        std::cout << describe_all(options);
    } else if (options.json) {
        write_json(run_all(options), std::cout);
    } else if (!options.table.empty()) {
        write_csv(run_all(options), tables.at(options.table), std::cout);
    } else {
        std::cout << as_text(run_all(options));
    }
    if (!std::cout.flush()) {
        throw std::system_error(errno, std::generic_category(), "cannot write the results");
    }
    return 0;
}

}  // namespace
}  // namespace mrc::sim

int main(int argc, char** argv) {
    try {
        return mrc::sim::run_command(argc, argv);
    } catch (const std::exception& error) {
        fmt::print(stderr, "mrc-sim: {}\n", error.what());
        return mrc::sim::exit_failure;
    }
}
