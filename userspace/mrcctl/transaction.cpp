// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/transaction.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "mrcctl/network.h"
#include "mrcctl/updater.h"
#include "mrcctl/validate.h"
#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

class SignalsDeferred {
public:
    SignalsDeferred() {
        sigset_t signals;
        sigemptyset(&signals);
        for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
            sigaddset(&signals, signal);
        }
        sigprocmask(SIG_BLOCK, &signals, &before_);
    }
    SignalsDeferred(const SignalsDeferred&) = delete;
    SignalsDeferred& operator=(const SignalsDeferred&) = delete;
    ~SignalsDeferred() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_;
};

std::vector<uint32_t> ifindexes_for(const DeviceConfig& device) {
    if (device.ports.empty()) {
        throw Fault({device.name}, "no such MRC device, and no ports to make it from");
    }

    if (device.name.find_first_of("%/") != std::string::npos) {
        throw Fault({device.name}, "a device's name cannot have % or /");
    }
    std::vector<uint32_t> ifindexes;
    for (const PortConfig& port : device.ports) {
        const auto ifindex = port.netdev ? netdev_index(*port.netdev) : std::nullopt;
        if (!ifindex) {
            throw Fault({device.name, Object::port, ifindexes.size() + 1},
                        port.netdev ? "no netdev " + *port.netdev + " in this network namespace"
                                    : "a new device needs a netdev for each port");
        }
        ifindexes.push_back(*ifindex);
    }
    return ifindexes;
}

void adopt_ports(const DeviceConfig& current, DeviceConfig& wanted) {
    constexpr std::string_view kWayOut = "to change that, delete the link first";
    if (wanted.ports.empty()) {
        wanted.ports.resize(current.ports.size());
    }
    if (wanted.ports.size() != current.ports.size()) {
        throw Fault(Place{wanted.name}.at("ports"),
                    fmt::format("it has {}; {}", counted(current.ports.size(), "port"), kWayOut));
    }
    for (size_t index = 0; index < wanted.ports.size(); ++index) {
        const std::optional<std::string>& netdev = current.ports[index].netdev;
        if (wanted.ports[index].netdev && wanted.ports[index].netdev != netdev) {
            throw Fault({wanted.name, Object::port, index + 1},
                        fmt::format("its netdev is {}; {}", netdev.value_or("gone"), kWayOut));
        }
        wanted.ports[index].netdev = netdev;
    }
}

// Takes only these parts from `before`, so that the work of others in the meantime stays.
DeviceConfig with_parts_of(DeviceConfig now, const DeviceConfig& before,
                           const Updater::Touched& parts) {
    const auto restore = [](auto& profiles, const auto& originals, uint64_t id) {
        profiles.erase(id);
        if (const auto* original = find_id(originals, id)) {
            profiles[id] = *original;
        }
    };
    for (const auto& [object, id] : parts) {
        switch (object) {
        case Object::device:
            if (id == MRC_A_DEVICE_SUSPENDED_DEFAULTS) {
                now.suspended_defaults = before.suspended_defaults;
            } else if (id != Updater::kPrefixes) {
                now.settings[id] = before.settings.at(id);
            }
            break;
        case Object::port:
            now.ports[id - 1].enabled = before.ports[id - 1].enabled;
            break;
        case Object::format:
            restore(now.formats, before.formats, id);
            break;
        case Object::ev_profile:
            restore(now.ev_profiles, before.ev_profiles, id);
            break;
        case Object::cc_profile:
            restore(now.cc_profiles, before.cc_profiles, id);
            break;
        }
    }
    return now;
}

// Likewise for prefixes: those that neither configuration has are the work of others.
void restore_prefixes(control::PrefixTable& now, const DeviceChange& change) {
    for (const auto& [prefix, id] : change.wanted.prefixes) {
        now.erase(prefix);
    }
    for (const auto& [prefix, id] : change.current->prefixes) {
        now[prefix] = id;
    }
}

// Whether the format of that profile can stay as it is, and still suit the others that name it.
bool format_can_wait(const control::Format& now, const DeviceConfig& wanted, uint64_t profile) {
    const control::Format* then = find_id(wanted.formats, now.id);
    return !then || (!is_online(*then) && then->mode == now.mode && then->widths == now.widths) ||
           std::ranges::none_of(wanted.ev_profiles, [&](const auto& entry) {
               return entry.first != profile && entry.second.format == now.id;
           });
}

// A default profile that is being replaced stays until its successor is ready, so that no QP has
// to wait. None if there is no such profile, or no room for it.
std::optional<DeviceConfig> with_old_defaults(const DeviceConfig& current, DeviceConfig wanted) {
    const Plan plan(current, wanted);
    const auto keep = [&](auto& profiles, const auto& old, const Plan::Descents& descents,
                          uint16_t attribute) {
        const uint64_t id = current.settings.at(attribute);
        const uint64_t successor = wanted.settings.at(attribute);
        if (successor == id || successor == 0 || !descents.contains(id)) {
            return false;
        }
        profiles[id] = old.at(id);
        return true;
    };
    const uint64_t ev = current.settings.at(MRC_A_DEVICE_DEFAULT_EV_PROFILE);
    const bool keeps_ev = keep(wanted.ev_profiles, current.ev_profiles, plan.ev_profiles,
                               MRC_A_DEVICE_DEFAULT_EV_PROFILE);
    const bool keeps_cc = keep(wanted.cc_profiles, current.cc_profiles, plan.cc_profiles,
                               MRC_A_DEVICE_DEFAULT_CC_PROFILE);
    const control::Format* format =
        keeps_ev ? find_id(current.formats, current.ev_profiles.at(ev).format.value_or(0))
                 : nullptr;
    if (format && format_can_wait(*format, wanted, ev)) {
        wanted.formats[format->id] = *format;
    }
    const bool fits = slots_of(wanted) <= MRC_MAX_DEVICE_EVS &&
                      std::max({wanted.formats.size(), wanted.ev_profiles.size(),
                                wanted.cc_profiles.size()}) <= MRC_MAX_PROFILES;
    if (!(keeps_ev || keeps_cc) || !fits || Plan(current, wanted).ev_profiles.contains(ev)) {
        return std::nullopt;
    }
    return wanted;
}

// What with_old_defaults() may have put off.
Updater::Touched old_defaults(const DeviceConfig& current) {
    const uint64_t ev = current.settings.at(MRC_A_DEVICE_DEFAULT_EV_PROFILE);
    const EvConfig* profile = find_id(current.ev_profiles, ev);
    return {{Object::ev_profile, ev},
            {Object::format, profile ? profile->format.value_or(0) : 0},
            {Object::cc_profile, current.settings.at(MRC_A_DEVICE_DEFAULT_CC_PROFILE)}};
}

class Attempt {
public:
    Attempt(control::Client& client, const DeviceChange& change)
        : client_(client), change_(change) {}

    void make() {
        const DeviceConfig& wanted = change_.wanted;
        if (!change_.current) {
            add_link();
        }
        const DeviceConfig current = change_.current ? *change_.current : load();
        const auto halfway = with_old_defaults(current, wanted);
        Updater(client_, touched_, current, halfway ? *halfway : wanted).run();
        if (halfway) {
            const DeviceConfig now = load();
            const DeviceConfig rest = with_parts_of(now, wanted, old_defaults(current));
            Updater(client_, touched_, now, rest).run();
        }
    }

    void undo() {
        if (added_) {
            client_.delete_link(change_.wanted.name);
        } else if (!touched_.empty()) {
            const DeviceConfig now = load();
            DeviceConfig before = with_parts_of(now, *change_.current, touched_);
            if (touched_.contains({Object::device, Updater::kPrefixes})) {
                restore_prefixes(before.prefixes, change_);
            }
            Updater(client_, touched_, now, before).run();
        }
    }

private:
    DeviceConfig load() { return load_config(client_, change_.wanted.name, change_.scope); }

    void add_link() {
        uint32_t suspended = change_.wanted.prefixes.empty() ? 0 : kEvDefault.mask;
        for (const auto& [attribute, mask] : kDefaultKinds) {
            suspended |= change_.wanted.settings.at(attribute) != 0 ? mask : 0;
        }
        try {
            client_.add_link(change_.wanted.name, ifindexes_for(change_.wanted), suspended);
        } catch (const control::Error& error) {
            const bool about_name = error.attribute == MRC_A_DEVICE_NAME;
            throw Fault(Place{change_.wanted.name}.at(about_name ? "name" : "ports"), error.what());
        }
        added_ = true;
    }

    control::Client& client_;
    const DeviceChange& change_;
    Updater::Touched touched_;
    bool added_ = false;
};

// Returns what to add to the message.
std::string undo_all(std::vector<Attempt>& attempts) {
    std::string failures;
    for (; !attempts.empty(); attempts.pop_back()) {
        try {
            attempts.back().undo();
        } catch (const std::exception& error) {
            failures += fmt::format("; and undoing the changes so far failed: {}", error.what());
        }
    }
    return failures;
}

}  // namespace

void prepare(DeviceChange& change, Dependants dependants) {
    DeviceConfig& wanted = change.wanted;
    validate_totals(wanted);
    if (!change.current) {
        ifindexes_for(wanted);
        return;
    }
    if (change.current->foreign) {
        throw Fault({wanted.name},
                    "it can be changed only from the network namespace of its netdev");
    }
    adopt_ports(*change.current, wanted);
    for (auto& [id, profile] : wanted.ev_profiles) {
        if (keeps_generated_evs(*change.current, wanted, profile)) {
            profile.evs = change.current->ev_profiles.at(id).evs;
        } else if (profile.is(control::EvSource::generated)) {
            profile.evs.clear();
        }
    }
    Plan(*change.current, wanted).check(*change.current, dependants);
}

void commit(control::Client& client, std::span<const DeviceChange> changes) {
    const SignalsDeferred deferred;
    std::vector<Attempt> attempts;
    try {
        for (const DeviceChange& change : changes) {
            attempts.emplace_back(client, change).make();
        }
    } catch (const Fault& fault) {
        throw Fault(fault.place, fault.cause + undo_all(attempts));
    } catch (const std::exception& error) {
        throw std::runtime_error(error.what() + undo_all(attempts));
    }
}

}  // namespace mrc::ctl
