// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "verbs/handles.h"

// Owners of the objects that only tests make.
namespace selftest {

// ibv_dealloc_mw() is static, so as a template's argument it would give each file its own type.
struct WindowReleaser {
    void operator()(ibv_mw* window) const noexcept { ibv_dealloc_mw(window); }
};

using Ah = std::unique_ptr<ibv_ah, mrc::verbs::Releaser<ibv_destroy_ah>>;
using Mw = std::unique_ptr<ibv_mw, WindowReleaser>;
using SrqHandle = std::unique_ptr<ibv_srq, mrc::verbs::Releaser<ibv_destroy_srq>>;

}  // namespace selftest
