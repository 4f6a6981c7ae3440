// SPDX-License-Identifier: BSD-2-Clause
//
// Lets an experiment watch an MRC QP, and stand in the way of its packets.

#pragma once

#include "engine.h"
#include "flow.h"

namespace mrc::sim {

// PSNs are the engine's, of 32 bits.
class Tap {
public:
    virtual ~Tap() = default;

    // If not, the write is dropped without a word.
    virtual bool admits(const mrc_responder& /*receiver*/, u32 /*psn*/) { return true; }
    // After any commit, and before the replies are made.
    virtual void on_request(const mrc_responder& /*receiver*/, const mrc_env& /*env*/,
                            mrc_request& /*request*/, bool /*placed*/) {}
    virtual void before_sending(mrc_requester& /*sender*/) {}
};

}  // namespace mrc::sim
