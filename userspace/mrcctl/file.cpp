// SPDX-License-Identifier: BSD-2-Clause
//
// apply, check and export.

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <system_error>

#include "mrcctl/merge.h"
#include "mrcctl/outcome.h"
#include "mrcctl/reader.h"
#include "mrcctl/terminal.h"
#include "mrcctl/validate.h"

namespace mrc::ctl {
namespace {

std::string read_file(const std::string& path) {
    const std::unique_ptr<FILE, int (*)(FILE*)> file(
        path == "-" ? stdin : std::fopen(path.c_str(), "re"), std::fclose);
    struct stat status {};
    if (!file || fstat(fileno(file.get()), &status) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot read " + path);
    }
    std::string text;
    char block[65536];
    while (const size_t size = std::fread(block, 1, sizeof(block), file.get())) {
        text.append(block, size);
        if (std::max<size_t>(text.size(), status.st_size) > kLargestFile) {
            throw BadInput(
                fmt::format("the file is larger than the limit of {} MiB", kLargestFile >> 20));
        }
    }
    if (std::ferror(file.get())) {
        throw std::system_error(errno, std::generic_category(), "cannot read " + path);
    }
    return text;
}

// Reads and validates the file, and puts its name and line before any fault, also of `use`.
int with_file(const std::string& path, const std::function<int(std::vector<DeviceConfig>&)>& use) {
    const auto located = [&](int line, const char* cause) {
        return std::runtime_error(fmt::format("{}{}: {}", path == "-" ? "standard input" : path,
                                              line ? fmt::format(":{}", line) : "", cause));
    };
    Value document;
    try {
        document = yaml::parse(read_file(path), kMostValues);
        std::vector<DeviceConfig> devices = read_document(document);
        std::ranges::for_each(devices, validate);
        return use(devices);
    } catch (const BadInput& error) {
        throw located(error.line, error.what());
    } catch (const Fault& fault) {
        throw located(line_of(document, fault.place), fault.what());
    }
}

// The file's EV profiles are checked again, now that ports and generated EVs are known. Those of
// others are not, as the kernel lets a controller leave one unfit.
void prepare_from_file(DeviceChange& change, bool prune) {
    std::vector<uint64_t> named;
    for (const auto& [id, profile] : change.wanted.ev_profiles) {
        named.push_back(id);
    }
    if (change.current && !prune) {
        keep_unnamed(*change.current, change.wanted);
    }
    prepare(change, Dependants::step_aside);
    for (const uint64_t id : named) {
        validate_profile(change.wanted, change.wanted.ev_profiles.at(id));
    }
    for (const auto& [prefix, id] : change.wanted.prefixes) {
        validate_prefix(change.wanted, prefix);
    }
}

int print_document(const Invocation& invocation, std::span<const DeviceConfig> devices) {
    const Value document = write_document(devices, audience_of(invocation));
    print(invocation.json ? to_json(document) : to_yaml(document));
    return kSuccess;
}

}  // namespace

int apply_file(const Invocation& invocation) {
    return with_file(invocation.words[0], [&](std::vector<DeviceConfig>& devices) {
        control::Client client;
        const std::vector<std::string> existing = device_names(client, {});
        std::vector<DeviceChange> changes;
        for (DeviceConfig& device : devices) {
            DeviceChange& change = changes.emplace_back(
                DeviceChange{.wanted = std::move(device), .scope = EvScope::everything()});
            if (std::ranges::count(existing, change.wanted.name) > 0) {
                change.current = load_config(client, change.wanted.name, change.scope);
            }
            prepare_from_file(change, invocation.has("--prune"));
        }
        return carry_out(invocation, client, changes, Report::always);
    });
}

int check_file(const Invocation& invocation) {
    return with_file(invocation.words[0], [&](const std::vector<DeviceConfig>& devices) {
        return print_document(invocation, devices);
    });
}

int export_file(const Invocation& invocation) {
    control::Client client;
    std::vector<DeviceConfig> devices;
    for (const std::string& name : device_names(client, invocation.word(0))) {
        devices.push_back(load_config(client, name, EvScope::everything()));
    }
    // Printed in any case, as it can be mended. The kernel lets a controller delete or narrow the
    // format of an offline profile.
    print_document(invocation, devices);
    try {
        std::ranges::for_each(devices, validate);
    } catch (const Fault& fault) {
        throw Fault(fault.place, fault.cause + "; apply will refuse this export");
    }
    return kSuccess;
}

}  // namespace mrc::ctl
