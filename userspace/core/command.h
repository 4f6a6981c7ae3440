// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <rdma/ib_user_verbs.h>
#include <rdma/mrc-abi.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include <cstddef>
#include <cstdint>

namespace mrc {

// One RDMA_VERBS_IOCTL call, built on the stack. What is passed by reference must outlive it.
class Command {
public:
    Command(uint16_t object, uint16_t method) noexcept;

    // One of the commands that predate the ioctl interface and have no method of their own.
    template <typename Request>
    static Command legacy(uint32_t number, const Request& request) noexcept {
        Command command(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE);
        command.constant(UVERBS_ATTR_WRITE_CMD, number);
        command.input(UVERBS_ATTR_CORE_IN, request);
        return command;
    }

    template <typename Request, typename Response>
    static Command legacy(uint32_t number, const Request& request, Response& response) noexcept {
        Command command = legacy(number, request);
        command.output(UVERBS_ATTR_CORE_OUT, response);
        return command;
    }

    template <typename T>
    void input(uint16_t id, const T& value) noexcept {
        add_input(id, &value, sizeof(value));
    }

    template <typename T>
    void output(uint16_t id, T& value) noexcept {
        add(id, sizeof(value), reinterpret_cast<uintptr_t>(&value));
    }

    void constant(uint16_t id, uint64_t value) noexcept { add(id, sizeof(value), value); }

    // An existing object or file.
    void handle(uint16_t id, uint64_t handle) noexcept { add(id, 0, handle); }

    // The result holds the new object's handle once the command has run.
    const __u64& new_handle(uint16_t id) noexcept { return add(id, 0, 0).data; }

    // Returns 0 or an errno.
    [[nodiscard]] int try_run(int fd) noexcept;
    void run(int fd, const char* what);

    // Removing a device destroys its objects and fails later commands with EIO. The object is
    // then gone as wished, so that is success, and the outputs keep their values.
    void run_destroy(int fd, const char* what);

private:
    static constexpr size_t kMaxAttributes = 16;

    ib_uverbs_ioctl_hdr& header() noexcept;
    ib_uverbs_attr& add(uint16_t id, uint16_t length, uint64_t data) noexcept;
    void add_input(uint16_t id, const void* value, uint16_t length) noexcept;

    alignas(ib_uverbs_ioctl_hdr)
        std::byte storage_[sizeof(ib_uverbs_ioctl_hdr) + kMaxAttributes * sizeof(ib_uverbs_attr)];
};

}  // namespace mrc
