// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/validate.h"

#include <fmt/core.h>

#include <bit>
#include <numeric>

#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using control::EvSource;
using control::FormatMode;

constexpr uint64_t kLargestDscp = 63;

struct Limit {
    uint16_t attribute;
    uint64_t lowest;
    uint64_t highest;
};

constexpr Limit kSettingLimits[] = {
    {MRC_A_DEVICE_UDP_PORT, 1, UINT16_MAX},
    {MRC_A_DEVICE_DSCP_NO_TRIM, 0, kLargestDscp},
    {MRC_A_DEVICE_DSCP_TRIMMABLE, 0, kLargestDscp},
    {MRC_A_DEVICE_DSCP_RESEND, 0, kLargestDscp},
    {MRC_A_DEVICE_DSCP_TRIMMED, 0, kLargestDscp},
    {MRC_A_DEVICE_DSCP_TRIMMED_LASTHOP, 0, kLargestDscp},
    {MRC_A_DEVICE_DSCP_CONTROL, 0, kLargestDscp},
    {MRC_A_DEVICE_TRIM_NACKS, 0, 1},
    {MRC_A_DEVICE_SACK_THRESHOLD, 0, 1U << 30},
    {MRC_A_DEVICE_WINDOW_PENALTY, 0, 127},
    {MRC_A_DEVICE_RESTORE_WINDOW, 0, 1},
    {MRC_A_DEVICE_CHAOS_DROP, 0, MRC_CHAOS_ALWAYS},
    {MRC_A_DEVICE_CHAOS_DUPLICATE, 0, MRC_CHAOS_ALWAYS},
    {MRC_A_DEVICE_CHAOS_REORDER, 0, MRC_CHAOS_ALWAYS},
    {MRC_A_DEVICE_CHAOS_DELAY_US, 1, MRC_CHAOS_MAX_DELAY_US},
    {MRC_A_DEVICE_CHAOS_NACK, 0, MRC_CHAOS_ALWAYS},
    {MRC_A_DEVICE_MRC_ONLY, 0, 1},
};

constexpr Limit kCcLimits[] = {
    {MRC_A_CC_PROFILE_QA_GATE, 0, 31},
    {MRC_A_CC_PROFILE_DISABLE_QA, 0, 1},
    {MRC_A_CC_PROFILE_FI, 0, uint64_t{16'000'000} * MRC_CC_UNIT},
    {MRC_A_CC_PROFILE_ETA, 0, uint64_t{16'000'000} * MRC_CC_UNIT},
    {MRC_A_CC_PROFILE_FI_SCALE, 0, uint64_t{1000} * MRC_CC_UNIT},
    {MRC_A_CC_PROFILE_GAMMA, 0, MRC_CC_UNIT},
    {MRC_A_CC_PROFILE_MAX_MD_JUMP, 0, MRC_CC_UNIT},
};

template <typename... Arguments>
void require(bool holds, const Place& place, fmt::format_string<Arguments...> cause,
             Arguments&&... arguments) {
    if (!holds) {
        throw Fault(place, fmt::format(cause, std::forward<Arguments>(arguments)...));
    }
}

void check_limits(const Place& place, control::SettingTable table, std::span<const Limit> limits,
                  const control::SettingValues& values) {
    for (const auto& [attribute, lowest, highest] : limits) {
        const control::Setting& setting = *control::find_setting(table, attribute);
        const uint64_t value = values.at(attribute);
        const bool unset =
            setting.kind == control::Setting::Kind::optional_dscp && value == MRC_DSCP_UNSET;
        require(unset || (lowest <= value && value <= highest), place.at(setting.name),
                "{} must be {} to {}", setting.name, format_setting(setting, lowest),
                format_setting(setting, highest));
    }
}

Place place_of_setting(const DeviceConfig& device, uint16_t attribute) {
    return Place{device.name}.at(
        control::find_setting(control::device_settings(), attribute)->name);
}

void check_code_points(const DeviceConfig& device) {
    for (const uint16_t trimmed : {MRC_A_DEVICE_DSCP_TRIMMED, MRC_A_DEVICE_DSCP_TRIMMED_LASTHOP}) {
        const Place place = place_of_setting(device, trimmed);
        const uint64_t dscp = device.settings.at(trimmed);
        for (const uint16_t whole : {MRC_A_DEVICE_DSCP_NO_TRIM, MRC_A_DEVICE_DSCP_TRIMMABLE,
                                     MRC_A_DEVICE_DSCP_RESEND, MRC_A_DEVICE_DSCP_CONTROL}) {
            const Place other = place_of_setting(device, whole);
            require(device.settings.at(whole) != dscp, other, "{} and {} must differ, but are {}",
                    other.key, place.key, dscp);
        }
        require(dscp != 0 || device.settings.at(MRC_A_DEVICE_DSCP_NO_TRIM) != MRC_DSCP_UNSET, place,
                "data has DSCP 0 until dscp-no-trim is set, so 0 cannot mean trimmed");
    }
}

void check_default(const DeviceConfig& device, uint16_t attribute, const auto& profiles) {
    const uint64_t id = device.settings.at(attribute);
    const Place place = place_of_setting(device, attribute);
    const auto* profile = find_id(profiles, id);
    require(id == 0 || (profile && is_online(*profile)), place, "{}: profile {} {}", place.key, id,
            profile ? "is not online" : "does not exist");
}

Place checked_place(const DeviceConfig& device, Object object, uint64_t id) {
    Place place{device.name, object, id};
    require(id != 0, place.at("id"), "0 is built in and cannot be changed");
    return place;
}

unsigned total_width(const control::Format& format) {
    return format.widths ? std::accumulate(format.widths->begin(), format.widths->end(), 0U) : 0;
}

void check_field(const Place& place, const control::Field& field, unsigned room) {
    const auto fits = [](uint64_t value, unsigned bits) { return value >> bits == 0; };
    const size_t number = *place.entry + 1;
    require(field.width <= room, place, "field {} has {} bits, and the format's only {}", number,
            field.width, room);
    require(fits(field.init, field.width), place, "field {}: init is wider than the field", number);
    require(fits(field.mask, field.width), place, "field {}: mask is wider than the field", number);
    require(fits(field.high, std::popcount(field.mask)), place,
            "field {}: high needs more bits than mask has set", number);
    require(field.low <= field.high, place, "field {}: low is above high", number);
}

void check_fields(const Place& place, const EvConfig& profile, const control::Format& format) {
    const std::vector<control::Field>& fields = *profile.fields;
    require(!fields.empty() || !profile.is(EvSource::generated), place,
            "a generated profile needs fields");

    for (size_t index = 0; index < fields.size(); ++index) {
        require(format.widths && index < format.widths->size(), place.at("fields", index),
                "there are more fields than format {} has", format.id);
        check_field(place.at("fields", index), fields[index], (*format.widths)[index]);
    }
}

void check_evs(const DeviceConfig& device, const Place& place, const EvConfig& profile,
               const control::Format& format) {
    const uint32_t count = profile.count.value_or(0);
    const EvNotation notation = device.notation(profile);
    require(count > 0, place, "an explicit profile needs evs, or a count of empty slots");
    require(profile.evs.size() <= count, place.at("count"), "count is {}, but there are {} EVs",
            count, profile.evs.size());
    const bool lacks_srh = format.mode == FormatMode::srv6 && total_width(format) <= kAddressBits;
    const size_t bytes = lacks_srh ? kAddressBits / 8 : bytes_of(*format.mode);
    // One empty slot at the end stands for all of them.
    for (size_t slot = 0; slot < count && slot <= profile.evs.size(); ++slot) {
        const control::Ev ev = profile.ev_at(slot);
        std::string cause;
        if (ev.port == 0 && is_online(profile)) {
            cause = fmt::format("slot {} of {} is empty, so it cannot be online", slot, count);
        } else if (!device.ports.empty() && ev.port > device.ports.size()) {
            cause = fmt::format("EV {}: the device has {}", notation.format(ev),
                                counted(device.ports.size(), "port"));
        } else if (!is_zero_from(ev.value, bytes)) {
            cause = fmt::format("EV {} is wider than the {} bits of format {}", notation.format(ev),
                                8 * bytes, *profile.format);
        }
        if (!cause.empty()) {
            throw Fault(place.at("evs", slot), cause);
        }
    }
}

void check_denials(const DeviceConfig& device, const Place& place, const EvConfig& profile) {
    if (profile.denials_inherited) {
        return;
    }
    const bool known = profile.is(EvSource::explicit_list) || !profile.evs.empty();
    for (const uint32_t slot : profile.denied_slots) {
        if (slot >= profile.count.value_or(0) || (known && profile.ev_at(slot).port == 0)) {
            throw Fault(place.at("denied-slots"), fmt::format("slot {} holds no EV to deny", slot));
        }
    }
    if (const auto missing = known ? EvConfig(profile).settle_denials() : std::nullopt) {
        throw no_such_ev(device, profile, *missing);
    }
}

}  // namespace

void validate(const DeviceConfig& device) {
    require(!has_space_or_control(device.name), {device.name},
            "a device's name cannot have a space or a control character");
    std::set<std::string> netdevs;
    for (size_t index = 0; index < device.ports.size(); ++index) {
        const std::optional<std::string>& netdev = device.ports[index].netdev;
        require(!netdev || netdevs.insert(*netdev).second, {device.name, Object::port, index + 1},
                "the netdev {} is given twice", netdev.value_or(""));
    }
    const auto validate_each = [&](const auto& profiles) {
        for (const auto& [id, profile] : profiles) {
            validate_profile(device, profile);
        }
    };
    validate_each(device.formats);
    validate_each(device.ev_profiles);
    validate_each(device.cc_profiles);
    validate_settings(device);
    validate_totals(device);
    for (const auto& [prefix, id] : device.prefixes) {
        validate_prefix(device, prefix);
    }
}

void validate_totals(const DeviceConfig& device) {
    require(slots_of(device) <= MRC_MAX_DEVICE_EVS, Place{device.name}.at("ev-profiles"),
            "the profiles would have {} EVs; the limit is {}", slots_of(device),
            static_cast<uint64_t>(MRC_MAX_DEVICE_EVS));
    require(device.prefixes.size() <= MRC_MAX_PREFIXES, Place{device.name}.at("prefixes"),
            "it would have {} prefixes; the limit is {}", device.prefixes.size(),
            static_cast<uint64_t>(MRC_MAX_PREFIXES));
}

void validate_prefix(const DeviceConfig& device, const control::Prefix& prefix) {
    const Place place = place_of(device.name, prefix);
    const uint64_t id = device.prefixes.at(prefix);
    const EvConfig* profile = find_id(device.ev_profiles, id);
    require(id == 0 || (profile && is_online(*profile)), place, "ev-profile {} {}", id,
            profile ? "is not online" : "does not exist");
    require(!profile || !is_ipv4(prefix.address) ||
                device.wire_notation(*profile).mode != FormatMode::srv6,
            place, "ev-profile {} is SRv6, which needs IPv6 addresses", id);
}

void validate_settings(const DeviceConfig& device) {
    check_limits({device.name}, control::device_settings(), kSettingLimits, device.settings);
    check_code_points(device);
    const control::Setting& reason =
        *control::find_setting(control::device_settings(), MRC_A_DEVICE_CHAOS_NACK_REASON);
    const bool has_name = !to_number(format_setting(reason, device.settings.at(reason.attribute)));
    require(has_name, place_of_setting(device, reason.attribute),
            "chaos-nack-reason must be 0x06, 0x07, 0x0a, 0x0b or 0x19");
    check_default(device, MRC_A_DEVICE_DEFAULT_EV_PROFILE, device.ev_profiles);
    check_default(device, MRC_A_DEVICE_DEFAULT_CC_PROFILE, device.cc_profiles);
}

void validate_profile(const DeviceConfig& device, const control::Format& format) {
    const Place place = checked_place(device, Object::format, format.id);
    const size_t room = 8 * bytes_of(*format.mode);
    require(total_width(format) <= room, place.at("widths"),
            "the widths add up to {} bits, and {} has {}", total_width(format),
            name_of(kModeNames, *format.mode), room);
}

void validate_profile(const DeviceConfig& device, const EvConfig& profile) {
    const Place place = checked_place(device, Object::ev_profile, profile.id);
    const uint64_t id = profile.format.value_or(0);
    const control::Format* format = device.find_format(id);
    require(format && format->state >= profile.state, place.at("format"), "format {} {}", id,
            format ? "is not online" : "does not exist");
    check_fields(place, profile, *format);
    if (profile.is(EvSource::automatic)) {
        require(format->mode != FormatMode::srv6, place.at("format"),
                "SRv6 EVs cannot be auto; list or generate them");
        return;
    }
    if (profile.is(EvSource::explicit_list)) {
        check_evs(device, place, profile, *format);
    }
    require(profile.min_active <= profile.count, place.at("min-active"),
            "min-active is {}, but there are only {} slots", *profile.min_active, *profile.count);
    check_denials(device, place, profile);
}

void validate_profile(const DeviceConfig& device, const control::CcProfile& profile) {
    check_limits(checked_place(device, Object::cc_profile, profile.id), control::cc_parameters(),
                 kCcLimits, profile.parameters);
}

}  // namespace mrc::ctl
