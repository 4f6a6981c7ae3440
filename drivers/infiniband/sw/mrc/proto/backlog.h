/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The packets that a responder holds until their turn. They leave in PSN order
 * but come in any, so they form a skew heap: it needs no memory of its own, and
 * takes logarithmic time on average whatever order a peer chooses.
 */
#ifndef MRC_PROTO_BACKLOG_H
#define MRC_PROTO_BACKLOG_H

#include "proto/psn.h"

/* The host embeds this in its own record of the packet. */
struct mrc_held {
	struct mrc_held *left;
	struct mrc_held *right;
	u32 psn;
	u8 opcode;
};

struct mrc_backlog {
	struct mrc_held *first;		/* the lowest PSN, or NULL */
};

void mrc_backlog_add(struct mrc_backlog *backlog, struct mrc_held *held);
/* Removes the first, and returns it or NULL. */
struct mrc_held *mrc_backlog_take(struct mrc_backlog *backlog);

#endif /* MRC_PROTO_BACKLOG_H */
