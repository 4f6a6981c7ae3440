/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Fits NSCC to a fabric that nobody has described. NSCC expects to be told
 * the base RTT and the link's rate, and expects ECN. A software device may
 * sit on loopback or a 50 ms path, behind a shaper or a busy CPU, so it
 * measures them, one round trip ("round") at a time.
 */
#ifndef MRC_PROTO_CC_H
#define MRC_PROTO_CC_H

#include "proto/nscc.h"

/* What a CC profile fixes, in the units of struct mrc_nscc_params. */
struct mrc_cc_config {
	/* Each of these is derived if it is 0. */
	u32 base_rtt;
	u32 target_delay;
	u32 adjust_period;
	u32 quick_adapt_delay;
	u32 max_window;
	u32 adjust_bytes;
	u32 fair;
	u32 eta;
	u32 fast_scale;

	u32 gamma;
	u32 max_jump;
	u8 quick_adapt_gate;
	bool no_quick_adapt;
	bool off;		/* read only at the start */
};

/* The least RTT seen lately. */
struct mrc_base_rtt {
	u64 rtt;		/* 0 until measured */
	u64 confirmed_ns;
};

struct mrc_round {
	u64 start_ns;
	u64 low_delay;
	u64 high_delay;
	u32 bytes;
	u32 lost_bytes;
	u32 marked_bytes;
	bool limited;		/* the window held something back */
};

struct mrc_cc {
	struct mrc_nscc nscc;
	/* Of short and of long packets: on a slow link they differ widely. */
	struct mrc_base_rtt base[2];
	struct mrc_round round;
	u64 send_ns;
	u64 first_rtt_ns;	/* when the first was measured */
	u64 skew;		/* the longest delay of the packets sent before that */
	u64 spread;		/* mean range of the delays within a round */
	u32 bdp[2];		/* the highest of this and the previous rounds */
	u32 jitter;
	/* Recent means, in units of 1 / MRC_NSCC_ONE. */
	u32 loss_share;
	u32 mark_share;
	u32 drained_window;	/* to restore, while the base RTT is rechecked */
	u8 drain_rounds;
	u8 bdp_rounds;
	u8 ecn_rounds;		/* for which marks are still expected */
	u8 overflow_rounds;	/* for which a full queue is remembered */
	bool was_limited;
	bool standing_queue;
	bool slow_start;
	bool off;
};

/* One SACK. */
struct mrc_cc_ack {
	u64 rtt;		/* less service time; 0 if unknown */
	u64 srtt;
	u32 bytes;
	u32 inflight;
	u16 trigger_size;
	u8 penalty;
	bool restore;
	bool marked;
	bool within_turn;	/* its trigger left in a turn of the host that is not over */
};

/* A NACK, after its packet has left the flight. */
struct mrc_cc_nack {
	u64 rtt;		/* less service time; 0 if unknown */
	u32 inflight;
	u16 size;		/* of the packet as it was sent */
	bool trimmed;
};

struct mrc_cc_setup {
	u64 rivals;		/* QPs that share the first window, this one among them */
	u32 mtu;
	u32 jitter;		/* a delay below this is the host's own */
	u32 link_mbps;		/* or 0 if that is unknown */
};

struct mrc_cc_info {
	const char *name;
	u64 base_rtt_ns;
	u64 target_delay_ns;
	u32 window;
};

void mrc_cc_init(struct mrc_cc *cc, const struct mrc_env *env, const struct mrc_cc_setup *setup);
void mrc_cc_query(const struct mrc_cc *cc, struct mrc_cc_info *info);

static inline u32 mrc_cc_window(const struct mrc_cc *cc)
{
	return mrc_nscc_window(&cc->nscc);
}

/* Whether a packet of the largest size fits the window. */
static inline bool mrc_cc_is_open(const struct mrc_cc *cc, u32 inflight)
{
	return inflight + cc->nscc.params.mtu <= mrc_cc_window(cc);
}

/* No data is to be sent before then. */
static inline u64 mrc_cc_send_ns(const struct mrc_cc *cc)
{
	return cc->send_ns;
}

/* A packet that counts against the window has been planned. */
static inline void mrc_cc_on_send(struct mrc_cc *cc, const struct mrc_env *env, u32 bytes)
{
	(void)cc;
	(void)env;
	(void)bytes;
}

/* The window grows only while it is what limits sending. */
static inline void mrc_cc_on_blocked(struct mrc_cc *cc)
{
	cc->round.limited = true;
}

void mrc_cc_on_ack(struct mrc_cc *cc, const struct mrc_env *env, const struct mrc_cc_ack *ack);
void mrc_cc_on_nack(struct mrc_cc *cc, const struct mrc_env *env, const struct mrc_cc_nack *nack);
/* Of bytes, path_bytes may well have met a dead path, and so say nothing of a queue. */
void mrc_cc_on_loss(struct mrc_cc *cc, u32 bytes, u32 path_bytes);
/* Gives back what a loss that was none has cost. */
void mrc_cc_undo_loss(struct mrc_cc *cc, u32 bytes);

#endif /* MRC_PROTO_CC_H */
