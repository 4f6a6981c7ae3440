// SPDX-License-Identifier: BSD-2-Clause
//
// The driver's protocol engine.

#pragma once

#include "mrc_kernel_shim.h"

extern "C" {
#include "proto/requester.h"
#include "proto/responder.h"
#include "proto/response.h"
}
