// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "control/device.h"

// The values of settings as people write them. What is formatted parses to the same value.
namespace mrc::ctl {

// Throws std::invalid_argument, naming the forms that the setting takes.
uint32_t parse_value(const control::Setting& setting, std::string_view text);
std::string format_value(const control::Setting& setting, uint32_t value);

}  // namespace mrc::ctl
