// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/config.h"

// The kernel's rules, so that a dry run finds what it would refuse, and a real one does not have
// to be undone. The kernel still has the last word. All throw Fault.
namespace mrc::ctl {

void validate(const DeviceConfig& device);
void validate_totals(const DeviceConfig& device);
void validate_prefix(const DeviceConfig& device, const control::Prefix& prefix);
void validate_settings(const DeviceConfig& device);
void validate_profile(const DeviceConfig& device, const control::Format& format);
void validate_profile(const DeviceConfig& device, const EvConfig& profile);
void validate_profile(const DeviceConfig& device, const control::CcProfile& profile);

}  // namespace mrc::ctl
