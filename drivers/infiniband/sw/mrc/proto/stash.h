/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Payloads are placed in any order, but receives must complete in the order of
 * their messages. So a responder stashes each immediate until all earlier
 * packets are in place (spec 6.3.3).
 */
#ifndef MRC_PROTO_STASH_H
#define MRC_PROTO_STASH_H

#include "proto/env.h"

struct mrc_immediate {
	struct mrc_immediate *next;
	u32 psn;
	u32 value;
	u32 length;
	bool solicited;
};

/* A zeroed stash is empty. */
struct mrc_stash {
	struct mrc_immediate *first;	/* of a list in PSN order */
	struct mrc_immediate *last;
	/* The packet that is next in order uses this, and so is never refused for memory. */
	struct mrc_immediate in_order;
	u16 count;			/* allocated, whether or not in the list yet */
};

/* Returns NULL if the packet is early and the host has no memory. */
struct mrc_immediate *mrc_stash_alloc(struct mrc_stash *stash, struct mrc_pool *pool, bool early);
/* For an immediate that has not been added. */
void mrc_stash_free(struct mrc_stash *stash, struct mrc_pool *pool,
		    struct mrc_immediate *immediate);
void mrc_stash_add(struct mrc_stash *stash, struct mrc_immediate *immediate);
/* Removes and frees the first. */
void mrc_stash_pop(struct mrc_stash *stash, struct mrc_pool *pool);

#endif /* MRC_PROTO_STASH_H */
