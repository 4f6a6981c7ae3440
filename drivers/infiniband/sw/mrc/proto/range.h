/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * How far beyond the cumulative PSN a stream may send. The peer grants a
 * range (spec 7.5.4), but may lack the memory to track or hold it. Each packet
 * that it refuses is one more hole, so only sending less far ahead ends that.
 */
#ifndef MRC_PROTO_RANGE_H
#define MRC_PROTO_RANGE_H

#include "proto/psn.h"

/* What our responder tracks without its pool. */
#define MRC_MIN_RANGE 64U

struct mrc_range {
	u64 halved_ns;
	u16 granted;
	u16 usable;		/* as refusals have shown */
	u16 progress;		/* packets since usable last changed */
	u16 limit;		/* in force: the lesser of the two */
};

void mrc_range_init(struct mrc_range *range, u8 mpr);
void mrc_range_grant(struct mrc_range *range, u8 mpr);
/* A packet sent at sent_ns was refused, while this many PSNs are outstanding. */
void mrc_range_on_refusal(struct mrc_range *range, u64 now, u64 sent_ns, u32 outstanding,
			  u32 floor);
/* The cumulative PSN has moved on by this much. */
void mrc_range_on_progress(struct mrc_range *range, u32 packets);

#endif /* MRC_PROTO_RANGE_H */
