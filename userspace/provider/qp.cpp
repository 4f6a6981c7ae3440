// SPDX-License-Identifier: BSD-2-Clause
//
// Queue pairs and address handles. An RC QP on our device has the default MRC attributes, and our
// RC extension.

#include <memory>

#include "core/error.h"
#include "provider/objects.h"
#include "provider/operations.h"

namespace mrc::provider {
namespace {

constexpr uint64_t kWrites = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
constexpr uint64_t kSends = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
constexpr uint64_t kExtension = kSends | IBV_QP_EX_WITH_RDMA_READ |
                                IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                                IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_SEND_WITH_INV |
                                IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW;

uint64_t opcodes_of(const ibv_qp_init_attr_ex& attr) {
    return (attr.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) ? attr.send_ops_flags : 0;
}

bool is_supported(const ibv_qp_init_attr_ex& attr) {
    constexpr uint32_t kKnownFields =
        IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;

    const bool has_flags = (attr.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && attr.create_flags;
    const bool datagrams = attr.qp_type == IBV_QPT_UD;
    return (attr.qp_type == IBV_QPT_RC || datagrams) && !(attr.comp_mask & ~kKnownFields) &&
           !has_flags && !(opcodes_of(attr) & ~(datagrams ? kSends : kWrites | kExtension));
}

// Handles are numbered per context, so another context's would name the wrong object.
bool has_its_objects(const ibv_context* context, const ibv_qp_init_attr_ex& attr) {
    const auto is_ours = [&](const auto* object) { return object && object->context == context; };
    return (attr.comp_mask & IBV_QP_INIT_ATTR_PD) && is_ours(attr.pd) && is_ours(attr.send_cq) &&
           is_ours(attr.recv_cq) && (!attr.srq || is_ours(attr.srq));
}

}  // namespace

Qp::Qp(const ibv_qp_init_attr_ex& attr)
    : LibraryQp{},
      pair(device_of(attr.pd->context),
           {
               .type = attr.qp_type,
               .pd = attr.pd->handle,
               .send_cq = attr.send_cq->handle,
               .recv_cq = attr.recv_cq->handle,
               .cap = attr.cap,
               .signal_all = attr.sq_sig_all != 0,
               .owner = &verbs.qp_base,
               .srq = attr.srq ? std::optional(attr.srq->handle) : std::nullopt,
           }),
      signal_all(attr.sq_sig_all != 0) {
    verbs.qp_base = {
        .context = attr.pd->context,
        .qp_context = attr.qp_context,
        .pd = attr.pd,
        .send_cq = attr.send_cq,
        .recv_cq = attr.recv_cq,
        .srq = attr.srq,
        .handle = pair.handle(),
        .qp_num = pair.number(),
        .state = IBV_QPS_RESET,
        .qp_type = attr.qp_type,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .cond = PTHREAD_COND_INITIALIZER,
    };
    if (attr.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) {
        features = kExtended;
        install_wr_calls(verbs);
    }
}

ibv_qp* create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* attr) noexcept {
    return object_or_null([&] {
        if (!is_supported(*attr)) {
            fail(EOPNOTSUPP, "create QP");
        }
        if (!has_its_objects(context, *attr)) {
            fail(EINVAL, "create QP");
        }
        auto qp = std::make_unique<Qp>(*attr);
        if ((opcodes_of(*attr) & kExtension) && qp->pair.sends().kind() == MRC_QP_KIND_MRC) {
            fail(EOPNOTSUPP,
                 "create a QP for more than writes on a device that is set to MRC only");
        }
        attr->cap = qp->pair.cap();
        return &qp.release()->verbs.qp_base;
    });
}

ibv_qp* create_qp(ibv_pd* pd, ibv_qp_init_attr* attr) noexcept {
    ibv_qp_init_attr_ex extended{
        .qp_context = attr->qp_context,
        .send_cq = attr->send_cq,
        .recv_cq = attr->recv_cq,
        .srq = attr->srq,
        .cap = attr->cap,
        .qp_type = attr->qp_type,
        .sq_sig_all = attr->sq_sig_all,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = pd,
    };
    ibv_qp* qp = create_qp_ex(pd->context, &extended);
    attr->cap = extended.cap;
    return qp;
}

int destroy_qp(ibv_qp* qp) noexcept {
    return errno_of([&] {
        const uint32_t given = Qp::of(qp).pair.destroy();
        await_acknowledgements(*qp, [&] { return qp->events_completed >= given; });
        delete &Qp::of(qp);
    });
}

int modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int mask) noexcept {
    return errno_of([&] { Qp::of(qp).pair.modify(*attr, mask); });
}

int query_qp(ibv_qp* qp, ibv_qp_attr* attr, int mask, ibv_qp_init_attr* init_attr) noexcept {
    return errno_of([&] {
        *attr = Qp::of(qp).pair.query(mask);
        *init_attr = {
            .qp_context = qp->qp_context,
            .send_cq = qp->send_cq,
            .recv_cq = qp->recv_cq,
            .srq = qp->srq,
            .cap = attr->cap,
            .qp_type = qp->qp_type,
            .sq_sig_all = Qp::of(qp).signal_all,
        };
    });
}

int post_send(ibv_qp* qp, ibv_send_wr* chain, ibv_send_wr** refused) noexcept {
    return Qp::of(qp).pair.sends().post(chain, refused);
}

int post_recv(ibv_qp* qp, ibv_recv_wr* chain, ibv_recv_wr** refused) noexcept {
    return Qp::of(qp).pair.receives().post(chain, refused);
}

int attach_mcast(ibv_qp* qp, const ibv_gid* group, uint16_t lid) noexcept {
    return errno_of([&] { Qp::of(qp).pair.attach(*group, lid); });
}

int detach_mcast(ibv_qp* qp, const ibv_gid* group, uint16_t lid) noexcept {
    return errno_of([&] { Qp::of(qp).pair.detach(*group, lid); });
}

ibv_ah* create_ah(ibv_pd* pd, ibv_ah_attr* attr) noexcept {
    return object_or_null([&] {
        const mrc_av av = device_of(pd->context).resolve(*attr);
        return new AddressHandle{{}, av};
    });
}

int destroy_ah(ibv_ah* address) noexcept {
    delete static_cast<AddressHandle*>(address);
    return 0;
}

}  // namespace mrc::provider
