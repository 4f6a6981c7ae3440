// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <optional>

#include "support/wait.h"
#include "verbs/endpoint.h"

// Waiting for completions and events. Whatever waits throws if it waits in vain.
namespace selftest {

std::optional<ibv_wc> poll_completion(ibv_cq* cq);
ibv_wc await_completion(ibv_cq* cq, Duration timeout = scaled(kPatience));
// Also throws if the next is another request's, or has another status.
ibv_wc await_in_turn(ibv_cq* cq, uint64_t due, ibv_wc_status status,
                     Duration timeout = scaled(kPatience));

bool is_readable(int fd);

// Passes over events of other types. The caller acknowledges the result.
ibv_async_event take_event(const mrc::verbs::Port& port, ibv_event_type type);
// The same, acknowledged.
ibv_async_event await_event(const mrc::verbs::Port& port, ibv_event_type type);

// Returns the CQ whose event came next on the channel. The caller acknowledges it.
ibv_cq* take_cq_event(ibv_comp_channel* channel);

}  // namespace selftest
