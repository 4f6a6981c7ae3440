// SPDX-License-Identifier: BSD-2-Clause
#include "libmrc/hint.h"

#include <algorithm>

using namespace mrc::api;

namespace {

constexpr int kWholeHint = MRC_QP_HINT_NUM_QPS_PER_PEER | MRC_QP_HINT_NUM_SEND_PEERS |
                           MRC_QP_HINT_NUM_REMOTE_RECV_PEERS | MRC_QP_HINT_VENDOR_CFG;

void copy(const mrc_qp_hint_attr& from, mrc_qp_hint_attr& to, int mask) {
    require_known(mask, kWholeHint);
    if (mask & MRC_QP_HINT_NUM_QPS_PER_PEER) {
        to.num_qps_per_peer = from.num_qps_per_peer;
    }
    if (mask & MRC_QP_HINT_NUM_SEND_PEERS) {
        to.num_send_peers = from.num_send_peers;
    }
    if (mask & MRC_QP_HINT_NUM_REMOTE_RECV_PEERS) {
        to.num_remote_recv_peers = from.num_remote_recv_peers;
    }
    if (mask & MRC_QP_HINT_VENDOR_CFG) {
        std::ranges::copy(from.vendor_cfg, to.vendor_cfg);
    }
}

}  // namespace

mrc_qp_hint_attr mrc_qp_hint::read() {
    const std::lock_guard lock(mutex_);
    return attr_;
}

void mrc_qp_hint::write(const mrc_qp_hint_attr& changes, int mask) {
    const std::lock_guard lock(mutex_);
    mrc_qp_hint_attr next = attr_;
    copy(changes, next, mask);
    require(std::min({next.num_qps_per_peer, next.num_send_peers, next.num_remote_recv_peers}) >= 0,
            "a count is negative");
    attr_ = next;
}

mrc_qp_hint* mrc_create_qp_hint(mrc_context* context, mrc_qp_hint_init_attr* init_attr) {
    return pointer_or_null([&] {
        require_all(context, init_attr);
        auto hint = std::make_unique<mrc_qp_hint>(*context);
        hint->write(init_attr->attr, kWholeHint);
        return context->hints.add(std::move(hint));
    });
}

int mrc_query_qp_hint(mrc_qp_hint* hint, mrc_qp_hint_attr* attr, int mask) {
    return zero_or_minus_one([&] {
        require_all(hint, attr);
        copy(hint->read(), *attr, mask);
    });
}

int mrc_modify_qp_hint(mrc_qp_hint* hint, mrc_qp_hint_attr* attr, int mask) {
    return zero_or_minus_one([&] {
        require_all(hint, attr);
        hint->write(*attr, mask);
    });
}

int mrc_destroy_qp_hint(mrc_qp_hint* hint) {
    return zero_or_minus_one([&] {
        require_all(hint);
        require(hint->users == 0, "a QP refers to the hint", EBUSY);
        hint->context.hints.erase(hint);
    });
}
