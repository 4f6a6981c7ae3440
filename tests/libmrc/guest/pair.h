// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <algorithm>
#include <cstring>

#include "control/client.h"
#include "node.h"
#include "support/fixture.h"

// The three conventions for a failure. Each also sets errno.
#define EXPECT_FAILURE(call, result, error) \
    do {                                    \
        errno = 0;                          \
        const auto returned = (call);       \
        const int errno_after = errno;      \
        EXPECT_EQ(returned, result);        \
        EXPECT_EQ(errno_after, error);      \
    } while (false)
#define EXPECT_NULL(call, error) EXPECT_FAILURE(call, nullptr, error)
#define EXPECT_MINUS_ONE(call, error) EXPECT_FAILURE(call, -1, error)
#define EXPECT_ERRNO(call, error) EXPECT_FAILURE(call, error, error)

namespace selftest {

ibv_wc await_wc(mrc_cq* cq, ibv_wc_status status = IBV_WC_SUCCESS);
// Passes over events of other types. The caller acknowledges the result.
mrc_async_event take_async_event(const Node& node, ibv_event_type type);
int channel_fd(const Node& node);
// What netlink says of the node's QP.
mrc::control::Qp driver_view(const Node& node);
// Expects that `destroy` returns 0, but not before `ack` has run.
void expect_to_wait_for(const std::function<int()>& destroy, const std::function<void()>& ack);
// Gives up root for good, in a Child.
void become_nobody();

// A's buffer holds a pattern, and B's starts blank. Both QPs start in RESET.
struct Pair {
    explicit Pair(const NodeOptions& options = {});

    void connect(const Choices& choices = {}) const;
    bool arrived(size_t offset, size_t length) const;
    // Writes the whole buffer with an immediate, and checks the bytes and both completions.
    void expect_transfer() const;

    Node a;
    Node b;
    Counters sent{a.port};
    Counters received{b.port};
};

}  // namespace selftest
