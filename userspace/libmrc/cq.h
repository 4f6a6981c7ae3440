// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "core/completion_queue.h"
#include "libmrc/channel.h"

namespace mrc::api {
class EvEventQueue;
}

// Holds either completions or EV events.
struct mrc_cq {
    // Holds neither yet.
    mrc_cq(mrc_context& context, void* user_context, mrc_comp_channel* channel);
    ~mrc_cq();

    mrc_context& context;
    void* const user_context;
    const mrc::api::Use<mrc_comp_channel> channel;
    mrc::api::Use<mrc::api::Used> kind;  // one of the channel's two counts

    std::optional<mrc::CompletionQueue> completions;
    std::unique_ptr<mrc::api::EvEventQueue> ev_events;

    mrc::api::Acknowledgements channel_acks;
    mrc::api::Acknowledgements async_acks;
};
