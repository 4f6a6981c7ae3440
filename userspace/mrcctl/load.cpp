// SPDX-License-Identifier: BSD-2-Clause
//
// The part of config.h that asks the kernel.

#include "mrcctl/config.h"
#include "mrcctl/network.h"

namespace mrc::ctl {
namespace {

// A controller may set attributes before it moves a profile out of init.
template <typename Profile>
std::vector<Profile> without_drafts(std::vector<Profile> profiles) {
    std::erase_if(profiles, [](const Profile& profile) {
        return profile.state == control::ProfileState::init;
    });
    return profiles;
}

}  // namespace

void load_evs(control::Client& client, const std::string& device, EvConfig& profile) {
    profile.evs.clear();
    profile.denied_evs.clear();
    profile.denied_slots.clear();
    for (const control::EvSlot& slot : client.evs(device, profile.id)) {
        profile.evs.push_back(slot.ev);
        if (slot.status == control::EvStatus::denied) {
            profile.denied_slots.insert(slot.slot);
        }
    }
    drop_empty_tail(profile.evs);
    profile.settle_denials();
}

DeviceConfig load_config(control::Client& client, const std::string& device, EvScope scope) try {
    const control::Device state = client.device(device);
    DeviceConfig config{
        .name = device, .settings = state.settings, .suspended_defaults = state.suspended_defaults};
    for (const control::Port& port : client.ports(device)) {
        config.ports.push_back({netdev_name(port.ifindex), port.enabled});
    }
    for (const control::Format& format : without_drafts(client.formats(device))) {
        config.formats[format.id] = with_defaults(format);
    }
    for (const control::EvProfile& profile : without_drafts(client.ev_profiles(device))) {
        EvConfig& loaded = config.ev_profiles[profile.id] = with_defaults(profile);
        if ((scope.all || scope.only == profile.id) && !loaded.is(control::EvSource::automatic)) {
            load_evs(client, device, loaded);
        }
    }
    for (const control::CcProfile& profile : without_drafts(client.cc_profiles(device))) {
        config.cc_profiles[profile.id] = with_defaults(profile);
    }
    config.foreign = state.foreign;
    config.prefixes = client.prefixes(device);
    return config;
} catch (const control::Error& error) {
    throw Fault({device}, error.what());
}

std::vector<std::string> device_names(control::Client& client,
                                      const std::optional<std::string>& only) {
    std::vector<std::string> names;
    try {
        for (const auto& device : only ? std::vector{client.device(*only)} : client.devices()) {
            names.push_back(device.name);
        }
    } catch (const control::Error& error) {
        throw Fault({only.value_or("devices")}, error.what());
    }
    return names;
}

}  // namespace mrc::ctl
