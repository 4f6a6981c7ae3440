// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <mrc.h>

#include "core/device.h"
#include "libmrc/lifetime.h"

namespace mrc::api {

class Controller;

inline constexpr const char* kForeignDevice = "not a Soft-MRC device";

// False for another driver's device. Throws for a module of another ABI version.
bool is_supported(const ibv_context& verbs);

// Programs make one for each connection and may never free it, so they outnumber QPs.
inline constexpr uint32_t kMaxHints = 1 << 22;

}  // namespace mrc::api

// The library calls nothing in libibverbs, where a shim may have put verbs that call it in turn.
// It sends its own commands on the device's file.
struct mrc_context {
    mrc_context(ibv_context& verbs, uint32_t api_version);
    ~mrc_context();

    const ibv_context* const verbs;  // only compared
    const int comp_vectors;
    const uint32_t api_version;
    const bool strict;

    // Each member may use those above it.
    mrc::File file;
    mrc::Device device;
    mrc::File async_events;
    const std::unique_ptr<mrc::api::Controller> controller;
    mrc::api::Owned<mrc_comp_channel> channels;
    mrc::api::Owned<mrc_cq> cqs;
    mrc::api::Owned<mrc_qp_hint> hints;
    mrc::api::Owned<mrc_qp> qps;
};
