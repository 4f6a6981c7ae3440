// SPDX-License-Identifier: BSD-2-Clause
#include "core/shared_receive_queue.h"

#include <rdma/ib_user_ioctl_verbs.h>

namespace mrc {

struct SharedReceiveQueue::Created {
    uint32_t handle;
    uint32_t max_wr;
    uint32_t max_sge;
    mrc_create_srq_resp driver;
};

SharedReceiveQueue::Created SharedReceiveQueue::create(int fd, uint32_t pd,
                                                       const ibv_srq_attr& attr,
                                                       const void* owner) {
    Created created{};
    Command command(UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_CREATE);
    const __u64& handle = command.new_handle(UVERBS_ATTR_CREATE_SRQ_HANDLE);
    command.constant(UVERBS_ATTR_CREATE_SRQ_TYPE, IB_UVERBS_SRQT_BASIC);
    command.handle(UVERBS_ATTR_CREATE_SRQ_PD_HANDLE, pd);
    command.constant(UVERBS_ATTR_CREATE_SRQ_USER_HANDLE, reinterpret_cast<uintptr_t>(owner));
    command.input(UVERBS_ATTR_CREATE_SRQ_MAX_WR, attr.max_wr);
    command.input(UVERBS_ATTR_CREATE_SRQ_MAX_SGE, attr.max_sge);
    command.input(UVERBS_ATTR_CREATE_SRQ_LIMIT, attr.srq_limit);
    command.output(UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR, created.max_wr);
    command.output(UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE, created.max_sge);
    command.output(UVERBS_ATTR_UHW_OUT, created.driver);
    command.run(fd, "create SRQ");
    created.handle = handle;
    return created;
}

SharedReceiveQueue::SharedReceiveQueue(Device& device, uint32_t pd, const ibv_srq_attr& attr,
                                       const void* owner)
    : SharedReceiveQueue(device, create(device.fd(), pd, attr, owner)) {}

SharedReceiveQueue::SharedReceiveQueue(Device& device, const Created& created)
    : object_(device.fd(), created.handle),
      receives_(Ring(device.arenas(), created.driver.ring), device.fd(), 0, created.max_sge) {}

void SharedReceiveQueue::modify(const ibv_srq_attr& attr, int mask) {
    const ib_uverbs_modify_srq request{
        .srq_handle = handle(),
        .attr_mask = static_cast<__u32>(mask),
        .max_wr = attr.max_wr,
        .srq_limit = attr.srq_limit,
    };
    Command::legacy(IB_USER_VERBS_CMD_MODIFY_SRQ, request).run(object_.fd(), "modify SRQ");
}

ibv_srq_attr SharedReceiveQueue::query() const {
    const ib_uverbs_query_srq request{.srq_handle = handle()};
    ib_uverbs_query_srq_resp reply{};
    Command::legacy(IB_USER_VERBS_CMD_QUERY_SRQ, request, reply).run(object_.fd(), "query SRQ");
    return {.max_wr = reply.max_wr, .max_sge = reply.max_sge, .srq_limit = reply.srq_limit};
}

}  // namespace mrc
