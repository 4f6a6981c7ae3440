// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/command.h"
#include "mrcctl/diff.h"
#include "mrcctl/transaction.h"

// What the commands that change something have in common.
namespace mrc::ctl {

enum class Report { if_asked, always };

inline Audience audience_of(const Invocation& invocation) {
    return invocation.json ? Audience::programs : Audience::people;
}

void report(const Invocation& invocation, std::span<const Difference> differences,
            Report when = Report::if_asked);

// Commits changes that have been prepared and validated, unless it is a dry run, and reports them.
int carry_out(const Invocation& invocation, control::Client& client,
              std::span<DeviceChange> changes, Report when = Report::if_asked);

}  // namespace mrc::ctl
