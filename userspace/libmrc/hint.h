// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "libmrc/context.h"

// Lives in the process alone. A QP hands its numbers to the driver on the way to RTS.
struct mrc_qp_hint : mrc::api::Used {
    explicit mrc_qp_hint(mrc_context& context) : context(context) {}

    mrc_qp_hint_attr read();
    void write(const mrc_qp_hint_attr& changes, int mask);

    mrc_context& context;

private:
    std::mutex mutex_;
    mrc_qp_hint_attr attr_{};
};
