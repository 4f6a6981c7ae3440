// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/device.h"

#include <fmt/core.h>

#include "control/client.h"
#include "mrcctl/values.h"

namespace mrc::ctl {
namespace {

control::SettingValues parse_changes(const std::vector<std::string>& words) {
    control::SettingValues changes;
    for (size_t index = 0; index < words.size(); index += 2) {
        const std::string& name = words[index];
        const control::Setting* setting = control::find_setting(control::device_settings(), name);
        if (!setting) {
            throw std::invalid_argument(
                fmt::format("no setting '{}'; there are: {}", name, setting_names()));
        }
        if (index + 1 == words.size()) {
            throw std::invalid_argument(name + " needs a value");
        }
        if (!changes.emplace(setting->attribute, parse_value(*setting, words[index + 1])).second) {
            throw std::invalid_argument(name + " is given twice");
        }
    }
    return changes;
}

std::runtime_error explain(const std::string& device, const control::Error& error) {
    const control::Setting* setting =
        error.attribute ? control::find_setting(control::device_settings(), *error.attribute)
                        : nullptr;
    if (!setting) {
        return std::runtime_error(fmt::format("{}: {}", device, error.what()));
    }
    if (error.allowed) {
        return std::runtime_error(fmt::format("{}: {} must be {} to {}", device, setting->name,
                                              error.allowed->lowest, error.allowed->highest));
    }
    return std::runtime_error(fmt::format("{}: {}: {}", device, setting->name, error.what()));
}

control::Device get_device(control::Client& client, const std::string& name) {
    try {
        return client.device(name);
    } catch (const control::Error& error) {
        throw explain(name, error);
    }
}

}  // namespace

void show_devices(const std::optional<std::string>& name, Format format) {
    control::Client client;
    const auto devices = name ? std::vector{get_device(client, *name)} : client.devices();
    fmt::print("{}", format == Format::json ? to_json(devices) : to_text(devices));
}

void set_device(const std::string& name, const std::vector<std::string>& words) {
    const control::SettingValues changes = parse_changes(words);
    control::Client client;
    try {
        client.set_device(name, changes);
    } catch (const control::Error& error) {
        throw explain(name, error);
    }
}

std::string setting_names() {
    std::string names;
    for (const control::Setting& setting : control::device_settings()) {
        names += fmt::format("{}{}", names.empty() ? "" : ", ", setting.name);
    }
    return names;
}

}  // namespace mrc::ctl
