/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Loss detection (spec 7.4.5). Paths differ in delay, so a hole proves
 * nothing. A packet is lost when a SACK shows it missing although one sent
 * more than the reordering window later has arrived. That compares two send
 * times and never the present, so neither a slow return path nor a stalled
 * host can fake a loss. Where no later packet comes, a probe serves as one.
 */
#ifndef MRC_PROTO_LOSS_H
#define MRC_PROTO_LOSS_H

#include "proto/flight.h"

struct mrc_rtt_range {
	u64 low;
	u64 high;
};

struct mrc_loss {
	u64 srtt;		/* 0 until measured */
	u64 rttvar;
	/* These two follow from the rest, and are read more often than it changes. */
	u64 reorder_window;
	u64 patience;		/* how long an answer may take; 0 until the RTT is known */
	/* RTTs seen in this epoch and the one before: the paths' spread. */
	struct mrc_rtt_range range[2];
	u64 epoch_ns;
	u64 census_ns;		/* no scan of the whole flight before this */
	u32 scanned;		/* first sends below this PSN have been judged */
	u8 epochs;		/* saturates */
	u8 widening;		/* steps added to the window by mistakes */
	u8 widening_epochs;
};

/* What one SACK shows, after its arrivals have been entered in the flight. */
struct mrc_evidence {
	u64 trigger_sent_ns;
	u32 cack;
	u32 bitmap_base;
	u32 held;		/* its ooo_count */
	/* Hears of each packet that is found lost. */
	void (*on_lost)(void *context, const struct mrc_record *record);
	void *context;
};

struct mrc_verdict {
	u32 bytes;
	bool oldest;		/* among them is the first send of cack + 1 */
};

void mrc_loss_init(struct mrc_loss *loss, u32 first_psn);
void mrc_loss_on_rtt(struct mrc_loss *loss, u64 now, u64 rtt);
/* A packet that was taken for lost has arrived. */
void mrc_loss_on_mistake(struct mrc_loss *loss);

/* Writes off the packets that the evidence shows to be lost. */
struct mrc_verdict mrc_loss_judge(struct mrc_loss *loss, const struct mrc_env *env,
				  struct mrc_flight *flight, const struct mrc_evidence *evidence);

#endif /* MRC_PROTO_LOSS_H */
