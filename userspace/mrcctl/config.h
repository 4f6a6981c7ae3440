// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <set>

#include "control/client.h"
#include "control/listener.h"
#include "mrcctl/ev_text.h"
#include "mrcctl/value.h"

// All that can be configured on a device, whether it was read from the kernel or from the user.
// Members that have a default always hold a value, so two configurations can be compared.
namespace mrc::ctl {

using control::Object;

constexpr uint64_t kFileVersion = 1;

struct PortConfig {
    std::optional<std::string> netdev;  // none if it has gone, or if any will do
    bool enabled = true;
    bool enabled_given = false;  // by a file
};

struct EvConfig : control::EvProfile {
    bool is(control::EvSource kind) const { return source == kind; }
    control::Ev ev_at(size_t slot) const { return slot < evs.size() ? evs[slot] : control::Ev{}; }
    bool denies(size_t slot) const;
    // Once `evs` is known: names each denied slot in one way, and returns the first denied EV
    // that the profile lacks, which it forgets.
    std::optional<control::Ev> settle_denials();

    // The slots of an explicit profile, and of a generated one once the kernel has made them.
    // Empty ones at the end are left out.
    std::vector<control::Ev> evs;
    std::set<control::Ev> denied_evs;    // in every slot that holds them
    std::set<uint32_t> denied_slots;     // for an EV that is denied in some of its slots only
    bool denials_inherited = false;      // so it is no error if their EVs go
    std::set<control::Ev> kept_denials;  // those of denied_evs of which the same is true
    bool lifts_denials = false;          // a file has given it an empty `denied`
};

void drop_empty_tail(std::vector<control::Ev>& evs);

struct DeviceConfig {
    // With the built-in one. Null if there is none.
    const control::Format* find_format(std::optional<uint64_t> id) const;
    EvNotation wire_notation(const control::EvProfile& profile) const;
    EvNotation notation(const control::EvProfile& profile) const;
    // What a QP to that address gets if it names no EV profile.
    uint64_t ev_profile_for(const control::Address& remote) const;

    std::string name;
    std::vector<PortConfig> ports;  // empty if any will do
    control::SettingValues settings = control::initial_values(control::device_settings());
    std::map<uint64_t, control::Format> formats;
    std::map<uint64_t, EvConfig> ev_profiles;
    std::map<uint64_t, control::CcProfile> cc_profiles;
    control::PrefixTable prefixes;
    uint32_t suspended_defaults = 0;  // of MRC_DEFAULT_MASK_*
    uint32_t given_defaults = 0;      // likewise: those that a file names
    bool foreign = false;             // it belongs to another network namespace
};

uint64_t slots_of(const DeviceConfig& device);

// A default profile, as a setting and as a bit of the masks above.
struct DefaultKind {
    uint16_t attribute;
    uint32_t mask;
};

inline constexpr DefaultKind kEvDefault{MRC_A_DEVICE_DEFAULT_EV_PROFILE,
                                        MRC_DEFAULT_MASK_EV_PROFILE};
inline constexpr DefaultKind kCcDefault{MRC_A_DEVICE_DEFAULT_CC_PROFILE,
                                        MRC_DEFAULT_MASK_CC_PROFILE};
inline constexpr DefaultKind kDefaultKinds[] = {kEvDefault, kCcDefault};

inline bool is_online(const control::Profile& profile) {
    return profile.state == control::ProfileState::online;
}

// Null if there is none.
template <typename Profiles>
auto* find_id(Profiles& profiles, uint64_t id) {
    const auto found = profiles.find(id);
    return found == profiles.end() ? nullptr : &found->second;
}

// A part of a configuration, down to an entry of a list. A file's line can be found from it.
struct Place {
    Place at(std::string_view key, std::optional<size_t> entry = {}) const;
    // Such as "mrc0 ev-profile 1".
    std::string text() const;

    std::string device;
    Object object = Object::device;
    uint64_t id = 0;  // of a profile, or the number of a port
    std::string key;
    std::optional<size_t> entry;
    std::optional<control::Prefix> prefix;  // of the device, in place of all but the key
};

inline Place place_of(const std::string& device, const control::Prefix& prefix) {
    return {.device = device, .prefix = prefix};
}

// A configuration that can be understood, but not applied.
class Fault : public std::runtime_error {
public:
    Fault(const Place& place, const std::string& cause)
        : std::runtime_error(place.text() + ": " + cause), place(place), cause(cause) {}

    Place place;
    std::string cause;
};

Fault no_such_ev(const DeviceConfig& device, const EvConfig& profile, const control::Ev& ev);
// What the kernel said about that part.
Fault explain(Place place, const control::Error& error);

// Listing the EVs of every profile can take long, and most commands need those of one at most.
struct EvScope {
    static EvScope everything() { return {.all = true}; }

    bool all = false;
    std::optional<uint64_t> only;
};

void load_evs(control::Client& client, const std::string& device, EvConfig& profile);
DeviceConfig load_config(control::Client& client, const std::string& device, EvScope scope = {});

// The names of all devices, or the one that is given.
std::vector<std::string> device_names(control::Client& client,
                                      const std::optional<std::string>& only);

// These give a profile that the kernel has described its defaults.
control::Format with_defaults(control::Format format);
EvConfig with_defaults(const control::EvProfile& profile);
control::CcProfile with_defaults(control::CcProfile profile);

}  // namespace mrc::ctl
