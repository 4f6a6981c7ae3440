// SPDX-License-Identifier: BSD-2-Clause
#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "mrcctl/device.h"

namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

int report(const std::string& cause, int status) {
    fmt::print(stderr, "mrcctl: {}\n", cause);
    return status;
}

}  // namespace

int main(int argc, char** argv) {
    using namespace mrc::ctl;
    bool json = false;
    std::string name;
    std::vector<std::string> words;

    CLI::App app("Show and change Soft-MRC devices. With no command, show them all.", "mrcctl");
    app.add_flag("-j,--json", json, "Print JSON");
    app.fallthrough()->require_subcommand(0, 1);
    CLI::App* device = app.add_subcommand("device", "Devices and their settings");
    CLI::App* show = device->add_subcommand("show", "Show one device, or all");
    const CLI::Option* shown = show->add_option("DEV", name, "The RDMA device");
    CLI::App* set = device->add_subcommand("set", "Change settings: all that are given, or none");
    set->add_option("DEV", name, "The RDMA device")->required();
    set->add_option("SETTING", words, "NAME VALUE [NAME VALUE...]")->required();
    set->footer("Names: " + setting_names());
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : kBadUsage;
    }

    try {
        if (set->parsed()) {
            set_device(name, words);
        } else {
            show_devices(*shown ? std::optional(name) : std::nullopt,
                         json ? Format::json : Format::text);
        }
    } catch (const std::invalid_argument& error) {
        return report(error.what(), kBadUsage);
    } catch (const std::exception& error) {
        return report(error.what(), kFailure);
    }
    if (std::fflush(stdout) != 0) {
        return report("cannot write: " + std::generic_category().message(errno), kFailure);
    }
    return 0;
}
