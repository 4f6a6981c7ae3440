/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The protocol engine, as its hosts see it. It decides and they act: it has no
 * packet buffer, lock, allocator, clock or global. Its structures are complete
 * here so that a host can embed them, but their members are its own.
 */
#ifndef MRC_PROTO_PROTO_H
#define MRC_PROTO_PROTO_H

#include "proto/datagram.h"
#include "proto/datagram_filter.h"
#include "proto/expand.h"
#include "proto/random.h"
#include "proto/requester.h"
#include "proto/responder.h"
#include "proto/response.h"

#endif /* MRC_PROTO_PROTO_H */
