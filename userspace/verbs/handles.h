// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

// Plain libibverbs for our programs and tests. It works on any RoCE device, and throws on failure.
namespace mrc::verbs {

template <auto kRelease>
struct Releaser {
    void operator()(auto* object) const noexcept { kRelease(object); }
};

using Context = std::unique_ptr<ibv_context, Releaser<ibv_close_device>>;
using Pd = std::unique_ptr<ibv_pd, Releaser<ibv_dealloc_pd>>;
using Mr = std::unique_ptr<ibv_mr, Releaser<ibv_dereg_mr>>;
using Channel = std::unique_ptr<ibv_comp_channel, Releaser<ibv_destroy_comp_channel>>;
using Cq = std::unique_ptr<ibv_cq, Releaser<ibv_destroy_cq>>;
using Qp = std::unique_ptr<ibv_qp, Releaser<ibv_destroy_qp>>;

// For calls that return 0 or an errno.
inline void check(int error, std::string_view what) {
    if (error != 0) {
        throw std::system_error(error, std::generic_category(), std::string(what));
    }
}

// For calls that return an object, or null with errno set.
template <typename Object>
Object* check(Object* object, const char* what) {
    if (!object) {
        throw std::system_error(errno, std::generic_category(), what);
    }
    return object;
}

}  // namespace mrc::verbs
