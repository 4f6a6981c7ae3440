// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/config.h"

// From a configuration to what a file has: the inverse of reader.h.
namespace mrc::ctl {

// For people, 0.5% and 0xff00. For programs, plain numbers.
enum class Audience { people, programs };

Value write_document(std::span<const DeviceConfig> devices, Audience audience);
Value write_settings(const control::SettingValues& settings, Audience audience);
Value write_prefix(const control::Prefix& prefix, uint64_t ev_profile);
Value write_port(const PortConfig& port);
Value write_profile(const DeviceConfig& device, const control::Format& format, Audience audience);
Value write_profile(const DeviceConfig& device, const EvConfig& profile, Audience audience);
Value write_profile(const DeviceConfig& device, const control::CcProfile& profile,
                    Audience audience);

// On one line, as a command takes it, but with long lists cut short.
std::string to_words(const Value& value);

}  // namespace mrc::ctl
