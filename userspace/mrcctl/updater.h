// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/plan.h"

namespace mrc::ctl {

// Takes a device from one configuration to another, with no request for what stays the same and
// no step down for what can change online.
class Updater {
public:
    // What requests have changed. For a device, the number is a setting's attribute.
    using Touched = std::set<std::pair<Object, uint64_t>>;
    // Stands for the device's prefixes there.
    static constexpr uint64_t kPrefixes = UINT64_MAX;

    Updater(control::Client& client, Touched& touched, DeviceConfig current,
            const DeviceConfig& wanted)
        : client_(client), touched_(touched), now_(std::move(current)), wanted_(wanted) {}

    // Throws Fault at the first refusal.
    void run();

private:
    void send(const control::Format& changes);
    void send(const control::EvProfile& changes);
    void send(const control::CcProfile& changes);
    void send(Object object, const control::Profile& changes, const std::function<void()>& request);

    template <typename Profile>
    void step(Profile& profile, control::ProfileState state);
    template <typename Profile>
    void descend(std::map<uint64_t, Profile>& profiles, const Plan::Descents& descents);
    template <typename Profile>
    void build(std::map<uint64_t, Profile>& profiles, const std::map<uint64_t, Profile>& wanted);

    void change_all(const Plan& plan);
    void release_defaults(const Plan& plan);
    void restore_defaults(const control::SettingValues& before, uint32_t suspended_before);
    void update_evs(const EvConfig* before, EvConfig wanted);
    void update_settings(const control::SettingValues& wanted, uint32_t suspended_defaults);
    void update_prefixes(const control::PrefixTable& wanted);
    void update_ports(bool enabling);

    control::Client& client_;
    Touched& touched_;
    DeviceConfig now_;
    const DeviceConfig& wanted_;
    std::set<uint64_t> same_generated_;
};

}  // namespace mrc::ctl
