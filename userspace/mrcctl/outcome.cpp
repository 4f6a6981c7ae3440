// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/outcome.h"

#include "mrcctl/terminal.h"

namespace mrc::ctl {
namespace {

bool reports(const Invocation& invocation, Report when) {
    return when == Report::always || invocation.json || invocation.has("--dry-run");
}

}  // namespace

void report(const Invocation& invocation, std::span<const Difference> differences, Report when) {
    if (invocation.json) {
        print(to_json(Value::map({{"dry-run", invocation.has("--dry-run")},
                                  {"changes", differences_as_value(differences)}})));
    } else if (reports(invocation, when)) {
        print(differences_as_text(differences));
    }
}

int carry_out(const Invocation& invocation, control::Client& client,
              std::span<DeviceChange> changes, Report when) {
    std::vector<Difference> differences;
    for (DeviceChange& change : changes) {
        for (auto& [id, profile] : change.wanted.ev_profiles) {
            if (!profile.evs.empty() || !profile.is(control::EvSource::generated)) {
                profile.settle_denials();
            }
        }
        if (reports(invocation, when)) {
            add_differences(differences, change.current ? &*change.current : nullptr, change.wanted,
                            audience_of(invocation));
        }
    }
    if (!invocation.has("--dry-run")) {
        commit(client, changes);
    }
    report(invocation, differences, when);
    return kSuccess;
}

}  // namespace mrc::ctl
