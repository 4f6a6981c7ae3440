/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The steps by which UET 3.6.13 moves a window, and their gains, in integers.
 * This is only the arithmetic. Which step to take, and when, is for the
 * controller that calls it to decide.
 */
#ifndef MRC_PROTO_CC_STEPS_H
#define MRC_PROTO_CC_STEPS_H

#include "proto/cc.h"

/* The fabric for which UET gives its gains: 100 Gb/s and 12 us. */
#define MRC_CC_REFERENCE_MBPS	100000
#define MRC_CC_REFERENCE_RTT	12000
#define MRC_CC_REFERENCE_BDP	150000

struct mrc_cc_gains {
	u64 proportional;	/* alpha * target_delay */
	u32 base_rtt;
	u32 target_delay;
	u32 adjust_period;
	u32 quick_adapt_delay;
	u32 max_window;
	u32 fair;		/* fi */
	u32 eta;		/* in 1/256 bytes */
	u32 adjust_bytes;
	/* In units of 1 / MRC_CC_ONE. */
	u32 fast_scale;
	u32 gamma;
	u32 max_jump;
	u8 quick_adapt_gate;
	bool no_quick_adapt;
};

/* What the steps remember from one event to the next. */
struct mrc_cc_steps {
	struct mrc_cc_gains gains;
	u64 increase;		/* bytes squared, owed to the window */
	u64 adjusted_ns;
	u64 decreased_ns;
	u64 quick_adapt_ns;	/* when its period ends; 0 before the first */
	u32 mean_delay;
	u32 received;		/* since the last adjustment */
	u32 achieved;		/* in this period of quick adapt */
	u32 calm;		/* received in a row with next to no delay */
	u32 ignore;		/* bytes to come that describe an old window */
	u32 saved_window;	/* from before the responder's penalty, or 0 */
	u8 fraction;		/* of the window, in 1/256 bytes: a step can be under a byte */
	bool fast;
	bool trimmed;		/* since quick adapt last fired */
};

/*
 * The gains are derived in three stages, between which a controller may bound
 * what it has so far. It sets max_window itself. The first stage gives what
 * follows from the two times, and the second the increases for a fabric of at
 * most MRC_CC_MAX_WINDOW bytes. The third puts in what the profile fixes.
 */
void mrc_cc_gains_set_times(struct mrc_cc_gains *gains, u32 base_rtt, u32 target_delay);
void mrc_cc_gains_scale(struct mrc_cc_gains *gains, u32 mtu, u32 bdp, u32 target_delay);
void mrc_cc_gains_override(struct mrc_cc_gains *gains, const struct mrc_cc_config *config);

/* The gains must be there. Gives this QP its share of the first window. */
void mrc_cc_steps_start(struct mrc_cc_steps *steps, struct mrc_cc *cc, u64 now, u32 window,
			u64 sharers);
/* Clamps it between the MTU and the largest window. */
void mrc_cc_steps_set_window(struct mrc_cc_steps *steps, struct mrc_cc *cc, u64 bytes);

void mrc_cc_steps_count_received(struct mrc_cc_steps *steps, u32 bytes);
void mrc_cc_steps_count_lost(struct mrc_cc_steps *steps, u32 bytes);
void mrc_cc_steps_average_delay(struct mrc_cc_steps *steps, const struct mrc_cc *cc, u32 delay,
				u32 bytes);

/* The fair, the proportional or the fast increase, as the delay decides. */
void mrc_cc_steps_increase(struct mrc_cc_steps *steps, struct mrc_cc *cc, u32 delay, u32 bytes);
/* If an adjustment is due, pays what the increases owe, and eta too once in a period. */
void mrc_cc_steps_fulfil(struct mrc_cc_steps *steps, struct mrc_cc *cc, u64 now, u32 eta);
/* The multiplicative decrease, which acts at most once in a base RTT. */
void mrc_cc_steps_decrease(struct mrc_cc_steps *steps, struct mrc_cc *cc,
			   const struct mrc_env *env);
void mrc_cc_steps_subtract(struct mrc_cc_steps *steps, struct mrc_cc *cc, u32 bytes);

static inline u64 mrc_cc_steps_quick_adapt_period(const struct mrc_cc_steps *steps)
{
	return (u64)steps->gains.base_rtt + steps->gains.target_delay;
}

/*
 * If triggered at the end of a period in which little got through, quick adapt
 * sets the window to that. Returns true if it has, or if the event is a sign of
 * congestion that the old window caused. No other step should then act on it.
 */
bool mrc_cc_steps_quick_adapt(struct mrc_cc_steps *steps, struct mrc_cc *cc,
			      const struct mrc_env *env, bool congested, bool triggered,
			      u32 inflight);

/* The responder's penalty (spec 7.5.1) is taken from the window, or from ceiling if less. */
void mrc_cc_steps_penalize(struct mrc_cc_steps *steps, struct mrc_cc *cc,
			   const struct mrc_env *env, const struct mrc_cc_ack *ack, u32 ceiling);
/* Brings back the window from before the penalty, even if the largest has fallen below it. */
void mrc_cc_steps_restore(struct mrc_cc_steps *steps, struct mrc_cc *cc);

#endif /* MRC_PROTO_CC_STEPS_H */
