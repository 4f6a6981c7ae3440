// SPDX-License-Identifier: BSD-2-Clause
#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "write-check/check.h"

int main(int argc, char** argv) {
    mrc::write_check::Options options;
    CLI::App app("Write a pattern from device A to device B on one RC QP, and check every byte.",
                 "mrc-write-check");
    app.add_option("-d,--device", options.source_device, "Device A")->required();
    app.add_option("-x,--gid", options.source_gid,
                   "A's GID index or address; by default a routable IPv6 address");
    app.add_option("-D,--peer-device", options.target_device, "Device B; by default A");
    app.add_option("-X,--peer-gid", options.target_gid,
                   "B's GID index or address; by default A's if B is A, else as for -x");
    app.add_option("--bytes", options.bytes, "How much to write, such as 100 or 8M")
        ->transform(CLI::AsSizeValue(false).description(""))
        ->type_name("SIZE")
        ->check(CLI::Range(size_t{1}, size_t{1} << 40).description(""))
        ->capture_default_str();
    app.add_option("--seed", options.seed, "Picks the pattern")->capture_default_str();
    app.add_option("--timeout", options.timeout_seconds, "Seconds allowed for the transfer")
        ->check(CLI::Range(1, 86400).description(""))
        ->capture_default_str();
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : 1;
    }

    if (options.target_device.empty()) {
        options.target_device = options.source_device;
    }
    if (options.target_gid.empty() && options.target_device == options.source_device) {
        options.target_gid = options.source_gid;
    }
    try {
        fmt::print("ok: {}\n", mrc::write_check::run(options));
        return 0;
    } catch (const std::exception& failure) {
        fmt::print(stderr, "mrc-write-check: {}\n", failure.what());
        return 1;
    }
}
