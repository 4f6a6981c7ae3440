// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>

#include "core/command.h"

namespace mrc {

// How to destroy one kind of object.
struct DestroyMethod {
    uint16_t object;
    uint16_t method;
    uint16_t handle_attribute;
    uint16_t reply_attribute;
};

// Owns the handle of a queue, so that one whose rings cannot be mapped does not stay behind.
template <DestroyMethod kDestroy, typename Reply>
class KernelObject {
public:
    KernelObject(int fd, uint32_t handle) noexcept : fd_(fd), handle_(handle) {}
    KernelObject(const KernelObject&) = delete;
    KernelObject& operator=(const KernelObject&) = delete;

    ~KernelObject() {
        if (!destroyed_) {
            Reply unused{};
            // Should even this fail, closing the device frees the object.
            static_cast<void>(destroy_command(unused).try_run(fd_));
        }
    }

    int fd() const noexcept { return fd_; }
    uint32_t handle() const noexcept { return handle_; }

    Reply destroy() {
        Reply reply{};
        destroy_command(reply).run_destroy(fd_, "destroy");
        destroyed_ = true;
        return reply;
    }

private:
    Command destroy_command(Reply& reply) const noexcept {
        Command command(kDestroy.object, kDestroy.method);
        command.handle(kDestroy.handle_attribute, handle_);
        command.output(kDestroy.reply_attribute, reply);
        return command;
    }

    int fd_;
    uint32_t handle_;
    bool destroyed_ = false;
};

}  // namespace mrc
