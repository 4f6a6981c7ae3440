// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <mrc.h>

// Which attributes each change of a QP's state takes.
namespace mrc::api {

// RC's attributes that mean nothing to MRC. Every known program passes some, with values chosen
// for hardware, so they are accepted and echoed but have no effect.
inline constexpr int kInertAttributes = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                        IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_QP_RD_ATOMIC |
                                        IBV_QP_MAX_DEST_RD_ATOMIC;

struct Transition {
    ibv_qp_state from;
    ibv_qp_state to;
    int verbs_mask;
    int mrc_mask;
};

// Throws if it is not allowed. Strictness adds the rules that the official API states.
void check_transition(const Transition& transition, bool strict);

}  // namespace mrc::api
