// SPDX-License-Identifier: BSD-2-Clause
// Creating, destroying and posting to QPs.

#include "libmrc/qp.h"

using namespace mrc::api;

namespace {

constexpr uint64_t kWrites = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;

uint32_t handle_of(const mrc_cq* cq, const mrc_context& context) {
    require(cq && cq->completions && &cq->context == &context,
            "needs CQs that mrc_create_cq() made in this context");
    return cq->completions->handle();
}

mrc::QpOptions options_for(const mrc_qp* qp, const mrc_context& context,
                           const mrc_qp_init_attr& attr) {
    // Handles are numbered per open device, so another's would name the wrong object.
    require(attr.pd && attr.pd->context == context.verbs, "needs a PD of the same ibv_context");
    require(!(attr.send_ops_flags & ~kWrites), "MRC has only the two writes", EOPNOTSUPP);
    require(attr.protocol_version == MRC_PROTOCOL_VERSION_0 ||
                attr.protocol_version == MRC_PROTOCOL_VERSION_1,
            "the device lacks this protocol version");
    // The kernel insists on a receive CQ.
    const bool receives = attr.recv_cq || attr.cap.max_recv_wr > 0;
    return {
        .type = IBV_QPT_RC,
        .pd = attr.pd->handle,
        .send_cq = handle_of(attr.send_cq, context),
        .recv_cq = handle_of(receives ? attr.recv_cq : attr.send_cq, context),
        .cap = attr.cap,
        .signal_all = attr.sq_sig_all != 0,
        .owner = qp,
        .event_fd = context.async_events.fd(),
        .kind = MRC_QP_KIND_MRC,
    };
}

mrc_qp_init_attr grant(mrc_qp_init_attr attr, const ibv_qp_cap& cap) {
    attr.cap = cap;
    if (!attr.recv_cq) {
        attr.cap.max_recv_wr = 0;
    }
    if (attr.send_ops_flags == 0) {
        attr.send_ops_flags = kWrites;
    }
    attr.protocol_version = MRC_PROTOCOL_VERSION_1;
    return attr;
}

const char* explain_refusal(int error) {
    switch (error) {
    case ENOMEM:
        return "the queue is full";
    case EOPNOTSUPP:
        return "MRC lacks this opcode or flag";
    case EINVAL:
        return "a NULL pointer, too many SGEs or bytes, or a state that allows no posting";
    default:
        return "the device is gone";
    }
}

template <typename Request>
int refuse(int error, Request* refused, Request** bad_wr,
           const char* caller = __builtin_FUNCTION()) {
    store(bad_wr, refused);
    return report(error, explain_refusal(error), caller);
}

}  // namespace

mrc_qp::mrc_qp(mrc_context& context, const mrc_qp_init_attr& wanted)
    : pair(context.device, options_for(this, context, wanted)),
      context(context),
      granted(grant(wanted, pair.cap())) {}

mrc_qp* mrc_create_qp(mrc_context* context, mrc_qp_init_attr* init_attr) {
    return pointer_or_null([&] {
        require_all(context, init_attr);
        mrc_qp* qp = context->qps.add(std::make_unique<mrc_qp>(*context, *init_attr));
        init_attr->cap = qp->granted.cap;
        return qp;
    });
}

int mrc_get_qpn(mrc_qp* qp, uint32_t* qpn) {
    return zero_or_minus_one([&] {
        require_all(qp, qpn);
        *qpn = qp->pair.number();
    });
}

int mrc_destroy_qp(mrc_qp* qp) {
    return zero_or_errno([&] {
        require_all(qp);
        qp->async_acks.await(qp->pair.destroy());
        qp->context.qps.erase(qp);
    });
}

int mrc_post_send(mrc_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
    ibv_send_wr* refused = wr;
    const int error = qp && wr ? qp->pair.sends().post(wr, &refused) : EINVAL;
    return error ? refuse(error, refused, bad_wr) : 0;
}

int mrc_post_recv(mrc_qp* qp, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
    ibv_recv_wr* refused = wr;
    int error = EINVAL;
    if (qp && wr) {
        error = qp->granted.recv_cq ? qp->pair.receives().post(wr, &refused) : ENOMEM;
    }
    if (!error) {
        return 0;
    }
    // The official header has -1 here, and an error number for mrc_post_send().
    refuse(error, refused, bad_wr);
    return -1;
}
