// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <array>

#include "core/queue_pair.h"
#include "libmrc/cq.h"
#include "libmrc/hint.h"

namespace mrc::api {

// The attributes that the driver is not told, or not as they were given. RESET clears them.
struct LocalAttributes {
    uint8_t port = 1;
    Use<mrc_qp_hint> hint;
    std::array<uint8_t, MRC_MAX_VENDOR_CFG_SIZE> vendor_cfg{};
    ibv_qp_attr inert{};  // the members of kInertAttributes
};

}  // namespace mrc::api

struct mrc_qp {
    mrc_qp(mrc_context& context, const mrc_qp_init_attr& wanted);

    mrc::QueuePair pair;
    mrc_context& context;
    const mrc_qp_init_attr granted;
    mrc::api::Acknowledgements async_acks;

    std::mutex mutex;  // covers local, and makes the commands of one change a single step
    mrc::api::LocalAttributes local;
};
