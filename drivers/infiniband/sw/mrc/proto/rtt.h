/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A stream's estimate of its round-trip time. One mean cannot describe many
 * paths, so it also keeps the least and the greatest of the recent samples.
 * They are gathered in epochs of a few RTTs, and the last two epochs count.
 */
#ifndef MRC_PROTO_RTT_H
#define MRC_PROTO_RTT_H

#include "proto/types.h"

/* This limit keeps products of times and 16-bit fractions within 64 bits. */
#define MRC_MAX_RTT_NS (60 * NSEC_PER_SEC)

struct mrc_rtt_range {
	u64 low;
	u64 high;
};

/* It starts zeroed. */
struct mrc_rtt {
	u64 srtt;		/* 0 until measured */
	u64 rttvar;
	struct mrc_rtt_range range[2];	/* of this epoch and the one before */
	u64 epoch_ns;		/* when this epoch began */
	u8 epochs;		/* saturates */
};

/* Returns whether the sample has begun a new epoch. */
bool mrc_rtt_update(struct mrc_rtt *rtt, u64 now, u64 sample);

/* A sample is never 0, which stands for an unknown RTT. */
static inline u64 mrc_rtt_sample(u64 sent_ns, u64 now)
{
	return clamp_t(u64, now - sent_ns, 1, MRC_MAX_RTT_NS);
}

static inline u64 mrc_rtt_min(const struct mrc_rtt *rtt)
{
	return min_t(u64, rtt->range[0].low, rtt->range[1].low);
}

static inline u64 mrc_rtt_max(const struct mrc_rtt *rtt)
{
	return max_t(u64, rtt->range[0].high, rtt->range[1].high);
}

/* During the first epoch the slow paths may not have answered yet. */
static inline bool mrc_rtt_knows_spread(const struct mrc_rtt *rtt)
{
	return rtt->epochs >= 2;
}

#endif /* MRC_PROTO_RTT_H */
