// SPDX-License-Identifier: BSD-2-Clause
#include "core/queue_pair.h"

#include <netinet/in.h>
#include <rdma/ib_user_ioctl_verbs.h>

#include <cstring>

namespace mrc {
namespace {

static_assert(sizeof(ibv_qp_cap) == sizeof(ib_uverbs_qp_cap));

// The RDMA core would cut a wider PSN too, but logs a warning each time.
constexpr uint32_t kPsnMask = 0xffffff;

ibv_ah_attr from_kernel(const ib_uverbs_qp_dest& dest) {
    ibv_ah_attr path{
        .grh = {.flow_label = dest.flow_label,
                .sgid_index = dest.sgid_index,
                .hop_limit = dest.hop_limit,
                .traffic_class = dest.traffic_class},
        .dlid = dest.dlid,
        .sl = dest.sl,
        .src_path_bits = dest.src_path_bits,
        .static_rate = dest.static_rate,
        .is_global = dest.is_global,
        .port_num = dest.port_num,
    };
    std::memcpy(path.grh.dgid.raw, dest.dgid, sizeof(dest.dgid));
    return path;
}

// The RDMA core would fail the connection unless one next hop on the QP's own port answered at the
// first try, although any path will do. A link-local peer, however, is on that port's link alone.
bool bypasses_core_resolution(const ibv_qp_attr& attr, int mask) {
    in6_addr peer{};
    std::memcpy(&peer, attr.ah_attr.grh.dgid.raw, sizeof(peer));
    return (mask & IBV_QP_AV) && (mask & IBV_QP_STATE) && attr.qp_state == IBV_QPS_RTR &&
           !IN6_IS_ADDR_LINKLOCAL(&peer);
}

}  // namespace

struct QueuePair::Created {
    uint32_t handle;
    uint32_t number;
    ibv_qp_cap cap;
    mrc_create_qp_resp driver;
};

QueuePair::Created QueuePair::create(int fd, const QpOptions& options) {
    Created created{};
    Command command(UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE);
    const __u64& handle = command.new_handle(UVERBS_ATTR_CREATE_QP_HANDLE);
    command.constant(UVERBS_ATTR_CREATE_QP_TYPE, options.type);
    command.handle(UVERBS_ATTR_CREATE_QP_PD_HANDLE, options.pd);
    command.handle(UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, options.send_cq);
    command.handle(UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, options.recv_cq);
    command.input(UVERBS_ATTR_CREATE_QP_CAP, options.cap);
    command.constant(UVERBS_ATTR_CREATE_QP_USER_HANDLE, reinterpret_cast<uintptr_t>(options.owner));
    if (options.signal_all) {
        command.constant(UVERBS_ATTR_CREATE_QP_FLAGS, IB_UVERBS_QP_CREATE_SQ_SIG_ALL);
    }
    if (options.event_fd) {
        command.handle(UVERBS_ATTR_CREATE_QP_EVENT_FD, *options.event_fd);
    }
    if (options.srq) {
        command.handle(UVERBS_ATTR_CREATE_QP_SRQ_HANDLE, *options.srq);
    }
    const mrc_create_qp_req request{.kind = options.kind};
    command.input(UVERBS_ATTR_UHW_IN, request);
    command.output(UVERBS_ATTR_CREATE_QP_RESP_CAP, created.cap);
    command.output(UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, created.number);
    command.output(UVERBS_ATTR_UHW_OUT, created.driver);
    command.run(fd, "create QP");
    created.handle = handle;
    return created;
}

QueuePair::QueuePair(Device& device, const QpOptions& options)
    : QueuePair(device, create(device.fd(), options)) {}

QueuePair::QueuePair(Device& device, const Created& created)
    : object_(device.fd(), created.handle),
      number_(created.number),
      cap_(created.cap),
      sends_(Ring(device.arenas(), created.driver.send), device.fd(), created.handle, cap_,
             static_cast<mrc_qp_kind>(created.driver.kind)),
      receives_(Ring(device.arenas(), created.driver.recv), device.fd(), created.handle,
                cap_.max_recv_sge) {}

void QueuePair::modify(const ibv_qp_attr& attr, int mask, const mrc_uapi_qp_attr* mrc_attr) {
    ib_uverbs_ex_modify_qp request{.rate_limit = (mask & IBV_QP_RATE_LIMIT) ? attr.rate_limit : 0};
    request.base = {
        .dest = to_kernel(attr.ah_attr),
        .alt_dest = to_kernel(attr.alt_ah_attr),
        .qp_handle = handle(),
        .attr_mask = static_cast<__u32>(mask),
        .qkey = attr.qkey,
        .rq_psn = attr.rq_psn & kPsnMask,
        .sq_psn = attr.sq_psn & kPsnMask,
        .dest_qp_num = attr.dest_qp_num,
        .qp_access_flags = attr.qp_access_flags,
        .pkey_index = attr.pkey_index,
        .alt_pkey_index = attr.alt_pkey_index,
        .qp_state = static_cast<__u8>(attr.qp_state),
        .cur_qp_state = static_cast<__u8>(attr.cur_qp_state),
        .path_mtu = static_cast<__u8>(attr.path_mtu),
        .path_mig_state = static_cast<__u8>(attr.path_mig_state),
        .en_sqd_async_notify = attr.en_sqd_async_notify,
        .max_rd_atomic = attr.max_rd_atomic,
        .max_dest_rd_atomic = attr.max_dest_rd_atomic,
        .min_rnr_timer = attr.min_rnr_timer,
        .port_num = attr.port_num,
        .timeout = attr.timeout,
        .retry_cnt = attr.retry_cnt,
        .rnr_retry = attr.rnr_retry,
        .alt_port_num = attr.alt_port_num,
        .alt_timeout = attr.alt_timeout,
    };
    mrc_uapi_qp_attr driver = mrc_attr ? *mrc_attr : mrc_uapi_qp_attr{};
    if (bypasses_core_resolution(attr, mask)) {
        request.base.attr_mask &= ~IBV_QP_AV;
        driver.mask |= MRC_UAPI_QP_AV;
        driver.av = request.base.dest;
    }
    ib_uverbs_ex_modify_qp_resp reply{};
    auto command = Command::legacy(IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_MODIFY_QP,
                                   request, reply);
    command.input(UVERBS_ATTR_UHW_IN, driver);
    command.run(object_.fd(), "modify QP");
}

ibv_qp_attr QueuePair::query(int mask) const {
    const ib_uverbs_query_qp request{.qp_handle = handle(), .attr_mask = static_cast<__u32>(mask)};
    ib_uverbs_query_qp_resp reply{};
    Command::legacy(IB_USER_VERBS_CMD_QUERY_QP, request, reply).run(object_.fd(), "query QP");
    return {
        .qp_state = static_cast<ibv_qp_state>(reply.qp_state),
        .cur_qp_state = static_cast<ibv_qp_state>(reply.cur_qp_state),
        .path_mtu = static_cast<ibv_mtu>(reply.path_mtu),
        .path_mig_state = static_cast<ibv_mig_state>(reply.path_mig_state),
        .qkey = reply.qkey,
        .rq_psn = reply.rq_psn,
        .sq_psn = reply.sq_psn,
        .dest_qp_num = reply.dest_qp_num,
        .qp_access_flags = reply.qp_access_flags,
        .cap = cap_,
        .ah_attr = from_kernel(reply.dest),
        .pkey_index = reply.pkey_index,
        .sq_draining = reply.sq_draining,
        .max_rd_atomic = reply.max_rd_atomic,
        .max_dest_rd_atomic = reply.max_dest_rd_atomic,
        .min_rnr_timer = reply.min_rnr_timer,
        .port_num = reply.port_num,
        .timeout = reply.timeout,
        .retry_cnt = reply.retry_cnt,
        .rnr_retry = reply.rnr_retry,
    };
}

mrc_uapi_qp_attr QueuePair::query_mrc() const {
    mrc_uapi_qp_attr attr{};
    Command command(UVERBS_OBJECT_QP, MRC_METHOD_QP_QUERY);
    command.handle(MRC_ATTR_QP_QUERY_HANDLE, handle());
    command.output(MRC_ATTR_QP_QUERY_RESP, attr);
    command.run(object_.fd(), "query QP");
    return attr;
}

void QueuePair::attach(const ibv_gid& group, uint16_t lid) const {
    ib_uverbs_attach_mcast request{.qp_handle = handle(), .mlid = lid};
    std::memcpy(request.gid, group.raw, sizeof(request.gid));
    Command::legacy(IB_USER_VERBS_CMD_ATTACH_MCAST, request).run(object_.fd(), "join group");
}

void QueuePair::detach(const ibv_gid& group, uint16_t lid) const {
    ib_uverbs_detach_mcast request{.qp_handle = handle(), .mlid = lid};
    std::memcpy(request.gid, group.raw, sizeof(request.gid));
    Command::legacy(IB_USER_VERBS_CMD_DETACH_MCAST, request)
        .run_destroy(object_.fd(), "leave group");
}

}  // namespace mrc
