// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/config.h"

// From a file, or the words of a command, to a configuration. All throw BadInput.
namespace mrc::ctl {

// A file's devices. What it leaves out has its default.
std::vector<DeviceConfig> read_document(const Value& document);
// Of the nearest part that the document has.
int line_of(const Value& document, const Place& place);

// KEY VALUE pairs as the map that a file would have.
Value map_from_words(std::span<const std::string> words);

// These change what the map names, and keep the rest.
void read_settings(const Value& map, control::SettingValues& settings);
void read_profile(const Value& map, const DeviceConfig& device, control::Format& format);
void read_profile(const Value& map, const DeviceConfig& device, EvConfig& profile);
void read_profile(const Value& map, const DeviceConfig& device, control::CcProfile& profile);

uint64_t read_profile_of_prefix(const Value& map);

std::vector<std::string_view> names_in(control::SettingTable table);

}  // namespace mrc::ctl
