/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * NSCC, the congestion control that MRC takes from Ultra Ethernet (spec 8,
 * UET 3.6.13), in integers. One window covers all paths. Sizes are nominal
 * bytes, times are ns, and a delay is an RTT less the base RTT.
 */
#ifndef MRC_PROTO_NSCC_H
#define MRC_PROTO_NSCC_H

#include "proto/env.h"

/* Keeps the product of two sizes, times 256, within 64 bits. */
#define MRC_NSCC_MAX_WINDOW	((1U << 27) - 1)
#define MRC_NSCC_ONE		65536

struct mrc_nscc_params {
	u64 base_rtt;
	u64 target_delay;
	u64 adjust_period;
	u64 quick_adapt_delay;
	u32 mtu;		/* the largest packet, and the least window */
	u32 max_window;
	u32 proportional;	/* alpha * target_delay */
	u32 fair;		/* fi */
	u32 eta;		/* in 1/256 bytes */
	u32 adjust_bytes;
	/* In units of 1 / MRC_NSCC_ONE. */
	u32 fast_scale;
	u32 gamma;
	u32 max_jump;
	u8 quick_adapt_gate;
	bool no_quick_adapt;
};

struct mrc_nscc {
	struct mrc_nscc_params params;
	u64 window;		/* in 1/256 bytes: a step can be under a byte */
	u64 increase;		/* bytes squared, owed to the window */
	u64 mean_delay;
	u64 adjusted_ns;
	u64 decreased_ns;
	u64 quick_adapt_ns;	/* 0 if no period is running */
	u32 received;
	u32 achieved;
	u32 calm;
	u32 ignore;		/* bytes to come that describe an old window */
	u32 saved_window;
	bool fast;
	bool armed;
};

/* One SACK. */
struct mrc_nscc_ack {
	u64 delay;
	u32 bytes;		/* newly received */
	u32 inflight;		/* without them */
	u8 penalty;
	bool restore;
	bool has_delay;
	bool marked;
	bool may_grow;
};

/* The default gains for a fabric with this bandwidth-delay product. */
void mrc_nscc_derive(struct mrc_nscc_params *params, u32 mtu, u32 bdp, u64 base_rtt,
		     u64 target_delay);
void mrc_nscc_init(struct mrc_nscc *nscc, const struct mrc_nscc_params *params, u32 window,
		   u64 now);

static inline u32 mrc_nscc_window(const struct mrc_nscc *nscc)
{
	return (u32)(nscc->window >> 8);
}

/* Clamps it between the MTU and the largest window. */
void mrc_nscc_set_window(struct mrc_nscc *nscc, s64 bytes);

void mrc_nscc_on_ack(struct mrc_nscc *nscc, const struct mrc_env *env,
		     const struct mrc_nscc_ack *ack);
void mrc_nscc_on_trim(struct mrc_nscc *nscc, const struct mrc_env *env, u32 bytes, u32 inflight);
void mrc_nscc_on_loss(struct mrc_nscc *nscc, u32 bytes);

#endif /* MRC_PROTO_NSCC_H */
