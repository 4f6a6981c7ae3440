// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "control/profiles.h"

namespace mrc::ctl {

// How the EVs of a profile are written: VALUE or VALUE@PORT, or "empty". VALUE is hex:BYTES, or
//   udp         SOURCE-PORT
//   structured  FLOW-LABEL:SOURCE-PORT
//   srv6        ADDRESS or ADDRESS+SEGMENT
struct EvNotation {
    // Throws BadInput.
    control::Ev parse(std::string_view text) const;
    std::string format(const control::Ev& ev) const;
    std::string format_value(const control::EvValue& value) const;

    // None for bits that have yet to be expanded, which have only the hex form.
    std::optional<control::FormatMode> mode;
    bool always_with_port = false;  // else @1 is left out
};

// The most that the mode puts on the wire.
size_t bytes_of(control::FormatMode mode);
bool is_zero_from(const control::EvValue& value, size_t first_byte);

}  // namespace mrc::ctl
