// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <mrc_ctl.h>

#include "control/client.h"
#include "libmrc/context.h"

namespace mrc::api {

// A context's way to its device over netlink.
class Controller {
public:
    Controller(const Device& device, const ibv_device& verbs);

    // Netlink knows a device by name, which can change, or pass to another device once ours is
    // gone. So ask for each request. Throws EIO only if ours is gone.
    std::string device_name() const;

    // Runs action(client, device name), one thread at a time.
    template <typename Action>
    auto call(Action&& action) {
        const std::lock_guard lock(mutex_);
        const std::string name = device_name();
        if (!client_) {
            client_.emplace();
        }
        return action(*client_, name);
    }

private:
    const Device& device_;
    const std::string name_file_;
    std::mutex mutex_;
    std::optional<control::Client> client_;  // most programs never need one
};

// Throws unless there is a context and the thread has CAP_NET_ADMIN. The driver guards changes by
// itself; the API also denies queries, and a program should find that out here and not on a NIC.
Controller& privileged(mrc_context* context);

}  // namespace mrc::api
