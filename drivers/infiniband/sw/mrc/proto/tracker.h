/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The responder's record of which PSNs have arrived. It has the same size at
 * every PSN range. It holds the 64 PSNs after cack by itself, and borrows from
 * the device's pool for the rest; see Documentation/reordering.md.
 */
#ifndef MRC_PROTO_TRACKER_H
#define MRC_PROTO_TRACKER_H

#include "proto/blocks.h"
#include "proto/psn.h"

/* What the responder must do when the cumulative PSN passes a packet. */
struct mrc_passed {
	u32 messages;		/* that ended */
	bool ack_request;
};

enum mrc_arrival {
	MRC_ARRIVAL_MIDDLE,	/* its message goes on */
	MRC_ARRIVAL_END,
	MRC_ARRIVAL_STOP,	/* cack must wait for its execution; counts as an end */
};

enum mrc_psn_state {
	MRC_PSN_HAS_ROOM,	/* it is missing, and marking it cannot fail */
	MRC_PSN_NEEDS_ROOM,
	MRC_PSN_ARRIVED,
};

struct mrc_tracker {
	/* With no levels, the marks from cack + 1 on. Else the top of a tree. */
	union mrc_block root;
	u32 cack;		/* the highest PSN with no hole at or below it */
	u32 received_bytes;	/* nominal; wraps with the 24-bit count of 256s */
	u32 unsacked_bytes;

	/* These four are distances from cack. */
	u16 highest;		/* max_rcv_psn */
	u16 lowest_unsacked;
	u16 first_request;	/* of the marked packets that have AR, or 0 */
	u16 last_request;

	u16 ooo_count;		/* packets marked above cack */
	u16 blocks : 12;
	u16 levels : 4;
};

/* Documentation/reordering.md states this size, and promises at most 96. */
static_assert(sizeof(struct mrc_tracker) == 40, "the record of arrivals has changed its size");

void mrc_tracker_init(struct mrc_tracker *tracker, u32 first_psn);
/* Forgets all above cack. */
void mrc_tracker_release(struct mrc_tracker *tracker, struct mrc_block_pool *pool);

/* The slow halves of the inline functions below, which traffic in order does not reach. */
enum mrc_psn_state mrc_tracker_find_in_tree(const struct mrc_tracker *tracker,
					    const struct mrc_block_pool *pool, u32 psn);
void mrc_tracker_advance_marked(struct mrc_tracker *tracker, struct mrc_block_pool *pool,
				struct mrc_passed *passed);

/* PSNs lie in (cack, cack + 255 * MRC_MPR_UNIT]. cack + 1 never needs room. */
static inline enum mrc_psn_state mrc_tracker_find(const struct mrc_tracker *tracker,
						  const struct mrc_block_pool *pool, u32 psn)
{
	const struct mrc_marks *marks = &tracker->root.marks;
	u32 bit = psn - tracker->cack - 1;

	if (tracker->levels)
		return mrc_tracker_find_in_tree(tracker, pool, psn);
	if (bit >= MRC_BLOCK_PSNS)
		return MRC_PSN_NEEDS_ROOM;
	return (marks->passable | marks->ends) >> bit & 1 ? MRC_PSN_ARRIVED : MRC_PSN_HAS_ROOM;
}

/* For a PSN that needs room. Returns false if the pool refuses. */
bool mrc_tracker_make_room(struct mrc_tracker *tracker, struct mrc_block_pool *pool, u32 psn);
/* For a PSN that has room and is not cack + 1. */
void mrc_tracker_mark(struct mrc_tracker *tracker, struct mrc_block_pool *pool, u32 psn,
		      enum mrc_arrival arrival);
/*
 * A marked packet is to be answered when cack passes it. Of three or more, those
 * between the first and the last share the answer to a later one; the example
 * in spec 7.5.2 answers only the last.
 */
void mrc_tracker_request_ack(struct mrc_tracker *tracker, u32 psn);

/*
 * Moves cack over one packet, marked or not, and on to the next hole or
 * stop. Adds only marked packets to passed.
 */
static inline void mrc_tracker_advance(struct mrc_tracker *tracker, struct mrc_block_pool *pool,
				       struct mrc_passed *passed)
{
	if (tracker->ooo_count || tracker->levels) {
		mrc_tracker_advance_marked(tracker, pool, passed);
		return;
	}
	tracker->cack++;
	tracker->lowest_unsacked -= !!tracker->lowest_unsacked;
}

/* Returns all blocks if the record can do without. Only this takes a PSN's room away. */
void mrc_tracker_shrink(struct mrc_tracker *tracker, struct mrc_block_pool *pool);

/* The state of 64 PSNs from base, which is not below cack. */
u64 mrc_tracker_bitmap(const struct mrc_tracker *tracker, const struct mrc_block_pool *pool,
		       u32 base);
/* How many PSNs it could track in any order, as full as the pool is now. */
u32 mrc_tracker_capacity(const struct mrc_tracker *tracker, const struct mrc_block_pool *pool);

#endif /* MRC_PROTO_TRACKER_H */
