/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The responder's record of which PSNs have arrived. */
#ifndef MRC_PROTO_TRACKER_H
#define MRC_PROTO_TRACKER_H

#include "proto/env.h"
#include "proto/psn.h"

/* What the responder must do when the cumulative PSN passes a packet. */
struct mrc_passed {
	u32 messages;		/* that ended */
	bool ack_request;
};

struct mrc_tracker_word;

struct mrc_tracker {
	/* A ring of bits, taken when the first packet overtakes another. */
	struct mrc_tracker_word *words;
	u32 cack;		/* the highest PSN with no hole at or below it */
	u16 word_mask;
	u16 held;		/* packets marked above cack */
};

void mrc_tracker_init(struct mrc_tracker *tracker, u32 first_psn, u32 range);
void mrc_tracker_release(struct mrc_tracker *tracker, const struct mrc_env *env);

/* These take a PSN in (cack, cack + range]. */
bool mrc_tracker_holds(const struct mrc_tracker *tracker, u32 psn);
/* Once this has succeeded, marking cannot fail. cack + 1 needs no room. */
bool mrc_tracker_reserve(struct mrc_tracker *tracker, const struct mrc_env *env, u32 psn);
/* Also adds an ack request to a packet that is already held. */
void mrc_tracker_mark(struct mrc_tracker *tracker, u32 psn, bool ends_message,
		      bool ack_request);

/* Moves cack on by one packet, held or not. Adds only a held one to passed. */
void mrc_tracker_step(struct mrc_tracker *tracker, struct mrc_passed *passed);
/* Moves cack over held packets, but no further than limit. */
void mrc_tracker_drain(struct mrc_tracker *tracker, u32 limit, struct mrc_passed *passed);

/* The state of 64 PSNs from base, which lies in [cack, cack + range - 64]. */
u64 mrc_tracker_bitmap(const struct mrc_tracker *tracker, u32 base);

#endif /* MRC_PROTO_TRACKER_H */
