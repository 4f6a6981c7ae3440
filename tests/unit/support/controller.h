// SPDX-License-Identifier: BSD-2-Clause
//
// A congestion controller on its own, fed with events through the table.

#pragma once

#include "support/host.h"

extern "C" {
#include "proto/cc_steps.h"
}

namespace mrc::test {

inline mrc_cc_config profile_of(mrc_cc_id algorithm) {
    mrc_cc_config profile = mrc_cc_defaults;
    profile.algorithm = algorithm;
    return profile;
}

// The private state of nscc begins with this.
inline mrc_cc_steps steps_of(const mrc_cc& cc) {
    mrc_cc_steps steps;
    memcpy(&steps, cc.priv, sizeof(steps));
    return steps;
}

struct Controller {
    static constexpr u32 mtu = 4180;

    explicit Controller(mrc_cc_id algorithm) : profile(profile_of(algorithm)) {
        host.cc = &profile;
    }

    void start() { mrc_cc_init(&cc, host.env(), &setup); }

    // Unless the event says otherwise, it is for one packet of a full window.
    void ack(u64 after, mrc_cc_ack event) {
        host.now += after;
        event.srtt = event.srtt ? event.srtt : event.rtt;
        event.bytes = event.bytes ? event.bytes : mtu;
        event.inflight = event.inflight ? event.inflight : window() - mtu;
        event.trigger_size = mtu;
        mrc_cc_on_blocked(&cc);
        mrc_cc_on_ack(&cc, host.env(), &event);
    }

    void trim(u32 inflight) {
        const mrc_cc_nack event{.inflight = inflight, .size = mtu, .trimmed = true};
        mrc_cc_on_nack(&cc, host.env(), &event);
    }

    u32 window() const { return mrc_cc_window(&cc); }
    u64 decreases() const { return host.counters[MRC_CNT_WINDOW_DECREASES]; }

    Host host;
    mrc_cc_config profile;
    mrc_cc_setup setup{.sharers = 1, .mtu = mtu};
    mrc_cc cc{};
};

}  // namespace mrc::test
