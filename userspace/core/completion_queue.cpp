// SPDX-License-Identifier: BSD-2-Clause
#include "core/completion_queue.h"

namespace mrc {

struct CompletionQueue::Created {
    uint32_t handle;
    uint32_t capacity;
    mrc_create_cq_resp driver;
};

CompletionQueue::Created CompletionQueue::create(int fd, const CqOptions& options) {
    Created created{};
    Command command(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE);
    const __u64& handle = command.new_handle(UVERBS_ATTR_CREATE_CQ_HANDLE);
    command.input(UVERBS_ATTR_CREATE_CQ_CQE, options.entries);
    command.constant(UVERBS_ATTR_CREATE_CQ_USER_HANDLE, reinterpret_cast<uintptr_t>(options.owner));
    command.input(UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, options.vector);
    if (options.channel_fd) {
        command.handle(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, *options.channel_fd);
    }
    if (options.event_fd) {
        command.handle(UVERBS_ATTR_CREATE_CQ_EVENT_FD, *options.event_fd);
    }
    command.output(UVERBS_ATTR_CREATE_CQ_RESP_CQE, created.capacity);
    command.output(UVERBS_ATTR_UHW_OUT, created.driver);
    command.run(fd, "create CQ");
    created.handle = handle;
    return created;
}

CompletionQueue::CompletionQueue(Device& device, const CqOptions& options)
    : CompletionQueue(device, create(device.fd(), options)) {}

CompletionQueue::CompletionQueue(Device& device, const Created& created)
    : object_(device.fd(), created.handle),
      capacity_(created.capacity),
      completions_(Ring(device.arenas(), created.driver.ring)) {}

void CompletionQueue::resize(Device& device, uint32_t entries) {
    CompletionQueue spare(device, {.entries = entries});
    completions_.swap_with(spare.completions_, [&] {
        Command command(UVERBS_OBJECT_CQ, MRC_METHOD_CQ_SWAP);
        command.handle(MRC_ATTR_CQ_SWAP_HANDLE, handle());
        command.handle(MRC_ATTR_CQ_SWAP_SPARE, spare.handle());
        command.run(object_.fd(), "resize CQ");
        capacity_ = spare.capacity_;
    });
}

}  // namespace mrc
