// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <vector>

#include "mrcctl/output.h"

// `mrcctl device`. Bad arguments throw std::invalid_argument, other failures std::runtime_error.
namespace mrc::ctl {

void show_devices(const std::optional<std::string>& name, Format format);
// The words are pairs of a setting's name and its value.
void set_device(const std::string& name, const std::vector<std::string>& words);

// For help and error messages.
std::string setting_names();

}  // namespace mrc::ctl
