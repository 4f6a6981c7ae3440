// SPDX-License-Identifier: BSD-2-Clause
#include "core/device.h"

#include <rdma/ib_user_ioctl_verbs.h>

#include <cstdio>
#include <cstring>

#include "core/command.h"

namespace mrc {

ib_uverbs_qp_dest to_kernel(const ibv_ah_attr& path) {
    ib_uverbs_qp_dest dest{
        .flow_label = path.grh.flow_label,
        .dlid = path.dlid,
        .sgid_index = path.grh.sgid_index,
        .hop_limit = path.grh.hop_limit,
        .traffic_class = path.grh.traffic_class,
        .sl = path.sl,
        .src_path_bits = path.src_path_bits,
        .static_rate = path.static_rate,
        .is_global = path.is_global,
        .port_num = path.port_num,
    };
    std::memcpy(dest.dgid, path.grh.dgid.raw, sizeof(dest.dgid));
    return dest;
}

ContextInfo Device::create_context() const {
    ContextInfo info{};
    Command command(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT);
    command.output(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, info.num_comp_vectors);
    command.output(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, info.core_support);
    command.output(UVERBS_ATTR_UHW_OUT, info.limits);
    command.run(fd_, "create context");
    return info;
}

bool Device::is_ours() const {
    const ib_uverbs_query_device request{};
    ib_uverbs_query_device_resp unused{};
    const int error = Command::legacy(IB_USER_VERBS_CMD_QUERY_DEVICE, request, unused).try_run(fd_);
    // The kernel compares the driver id before it runs anything.
    if (error && error != EINVAL && error != ENOTTY) {
        fail(error, "query device");
    }
    return !error;
}

mrc_alloc_context_resp Device::query_limits() const {
    const ib_uverbs_ex_query_device request{};
    ib_uverbs_ex_query_device_resp unused{};
    mrc_alloc_context_resp limits{};
    auto command = Command::legacy(
        IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE, request, unused);
    command.output(UVERBS_ATTR_UHW_OUT, limits);
    command.run(fd_, "query device");
    return limits;
}

ibv_device_attr Device::query() const {
    // The plain command answers from a copy made when the device was added, before any setting.
    const ib_uverbs_ex_query_device request{};
    ib_uverbs_ex_query_device_resp extended{};
    Command::legacy(IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE, request,
                    extended)
        .run(fd_, "query device");
    const ib_uverbs_query_device_resp& reply = extended.base;

    // Limits on what we lack, such as windows and multicast, stay zero.
    ibv_device_attr attr{
        .node_guid = reply.node_guid,
        .sys_image_guid = reply.sys_image_guid,
        .max_mr_size = reply.max_mr_size,
        .page_size_cap = reply.page_size_cap,
        .vendor_id = reply.vendor_id,
        .vendor_part_id = reply.vendor_part_id,
        .hw_ver = reply.hw_ver,
        .max_qp = static_cast<int>(reply.max_qp),
        .max_qp_wr = static_cast<int>(reply.max_qp_wr),
        .device_cap_flags = reply.device_cap_flags,
        .max_sge = static_cast<int>(reply.max_sge),
        .max_sge_rd = static_cast<int>(reply.max_sge_rd),
        .max_cq = static_cast<int>(reply.max_cq),
        .max_cqe = static_cast<int>(reply.max_cqe),
        .max_mr = static_cast<int>(reply.max_mr),
        .max_pd = static_cast<int>(reply.max_pd),
        .max_qp_rd_atom = static_cast<int>(reply.max_qp_rd_atom),
        .max_res_rd_atom = static_cast<int>(reply.max_res_rd_atom),
        .max_qp_init_rd_atom = static_cast<int>(reply.max_qp_init_rd_atom),
        .atomic_cap = static_cast<ibv_atomic_cap>(reply.atomic_cap),
        .max_mw = static_cast<int>(reply.max_mw),
        .max_mcast_grp = static_cast<int>(reply.max_mcast_grp),
        .max_mcast_qp_attach = static_cast<int>(reply.max_mcast_qp_attach),
        .max_total_mcast_qp_attach = static_cast<int>(reply.max_total_mcast_qp_attach),
        .max_ah = static_cast<int>(reply.max_ah),
        .max_srq = static_cast<int>(reply.max_srq),
        .max_srq_wr = static_cast<int>(reply.max_srq_wr),
        .max_srq_sge = static_cast<int>(reply.max_srq_sge),
        .max_pkeys = reply.max_pkeys,
        .local_ca_ack_delay = reply.local_ca_ack_delay,
        .phys_port_cnt = reply.phys_port_cnt,
    };
    const auto field = [&](int shift) { return static_cast<uint16_t>(reply.fw_ver >> shift); };
    std::snprintf(attr.fw_ver, sizeof(attr.fw_ver), "%u.%u.%u", field(32), field(16), field(0));
    return attr;
}

ibv_port_attr Device::query_port(uint8_t port) const {
    ib_uverbs_query_port_resp_ex extended{};
    Command command(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT);
    command.constant(UVERBS_ATTR_QUERY_PORT_PORT_NUM, port);
    command.output(UVERBS_ATTR_QUERY_PORT_RESP, extended);
    command.run(fd_, "query port");

    // LIDs and the subnet manager mean nothing on Ethernet, and stay zero.
    const ib_uverbs_query_port_resp& reply = extended.legacy_resp;
    return {
        .state = static_cast<ibv_port_state>(reply.state),
        .max_mtu = static_cast<ibv_mtu>(reply.max_mtu),
        .active_mtu = static_cast<ibv_mtu>(reply.active_mtu),
        .gid_tbl_len = static_cast<int>(reply.gid_tbl_len),
        .port_cap_flags = reply.port_cap_flags,
        .max_msg_sz = reply.max_msg_sz,
        .bad_pkey_cntr = reply.bad_pkey_cntr,
        .qkey_viol_cntr = reply.qkey_viol_cntr,
        .pkey_tbl_len = reply.pkey_tbl_len,
        .max_vl_num = reply.max_vl_num,
        .active_width = reply.active_width,
        .active_speed = reply.active_speed,
        .phys_state = reply.phys_state,
        .link_layer = reply.link_layer,
        .flags = reply.flags,
        .port_cap_flags2 = extended.port_cap_flags2,
    };
}

File Device::create_channel() const {
    const ib_uverbs_create_comp_channel request{};
    ib_uverbs_create_comp_channel_resp reply{};
    Command::legacy(IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, request, reply)
        .run(fd_, "create channel");
    return {static_cast<int>(reply.fd), "create channel"};
}

File Device::create_event_file() const {
    Command command(UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC);
    const __u64& fd = command.new_handle(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE);
    command.run(fd_, "create event file");
    return {static_cast<int>(fd), "create event file"};
}

uint32_t Device::allocate_pd() const {
    const ib_uverbs_alloc_pd request{};
    ib_uverbs_alloc_pd_resp reply{};
    Command::legacy(IB_USER_VERBS_CMD_ALLOC_PD, request, reply).run(fd_, "allocate PD");
    return reply.pd_handle;
}

void Device::free_pd(uint32_t handle) const {
    Command command(UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY);
    command.handle(UVERBS_ATTR_DESTROY_PD_HANDLE, handle);
    command.run_destroy(fd_, "free PD");
}

ib_uverbs_reg_mr_resp Device::register_mr(uint32_t pd, const void* start, size_t length,
                                          uint64_t iova, uint32_t access) const {
    const ib_uverbs_reg_mr request{
        .start = reinterpret_cast<uintptr_t>(start),
        .length = length,
        .hca_va = iova,
        .pd_handle = pd,
        .access_flags = access,
    };
    ib_uverbs_reg_mr_resp reply{};
    Command::legacy(IB_USER_VERBS_CMD_REG_MR, request, reply).run(fd_, "register memory");
    return reply;
}

ib_uverbs_rereg_mr_resp Device::reregister_mr(uint32_t handle, uint32_t changes, uint32_t pd,
                                              const void* start, size_t length,
                                              uint32_t access) const {
    const ib_uverbs_rereg_mr request{
        .mr_handle = handle,
        .flags = changes,
        .start = reinterpret_cast<uintptr_t>(start),
        .length = length,
        .hca_va = reinterpret_cast<uintptr_t>(start),
        .pd_handle = pd,
        .access_flags = access,
    };
    ib_uverbs_rereg_mr_resp reply{};
    Command::legacy(IB_USER_VERBS_CMD_REREG_MR, request, reply).run(fd_, "re-register memory");
    return reply;
}

void Device::deregister_mr(uint32_t handle) const {
    Command command(UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY);
    command.handle(UVERBS_ATTR_DESTROY_MR_HANDLE, handle);
    command.run_destroy(fd_, "deregister memory");
}

ib_uverbs_alloc_mw_resp Device::allocate_mw(uint32_t pd, ibv_mw_type type) const {
    const ib_uverbs_alloc_mw request{.pd_handle = pd, .mw_type = static_cast<__u8>(type)};
    ib_uverbs_alloc_mw_resp reply{};
    Command::legacy(IB_USER_VERBS_CMD_ALLOC_MW, request, reply).run(fd_, "allocate window");
    return reply;
}

void Device::free_mw(uint32_t handle) const {
    Command command(UVERBS_OBJECT_MW, UVERBS_METHOD_MW_DESTROY);
    command.handle(UVERBS_ATTR_DESTROY_MW_HANDLE, handle);
    command.run_destroy(fd_, "free window");
}

mrc_av Device::resolve(const ibv_ah_attr& address) const {
    const ib_uverbs_qp_dest request = to_kernel(address);
    mrc_av reply{};
    Command command(UVERBS_OBJECT_DEVICE, MRC_METHOD_DEVICE_RESOLVE);
    command.input(MRC_ATTR_RESOLVE_ADDRESS, request);
    command.output(MRC_ATTR_RESOLVE_RESP, reply);
    command.run(fd_, "create address handle");
    return reply;
}

}  // namespace mrc
