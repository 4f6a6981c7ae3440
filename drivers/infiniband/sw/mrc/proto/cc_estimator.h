/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Measures a fabric's base RTT and delivery rate, for any controller that is
 * not told them. It starts cleared. The rate is kept as a bandwidth-delay
 * product (BDP): the bytes that are delivered in one base RTT.
 */
#ifndef MRC_PROTO_CC_ESTIMATOR_H
#define MRC_PROTO_CC_ESTIMATOR_H

#include "proto/types.h"

struct mrc_least_rtt {
	u64 confirmed_ns;	/* when a sample last came near it */
	u32 rtt;		/* 0 until measured */
};

struct mrc_estimator {
	/* Of short and of long packets: on a slow link they differ widely. */
	struct mrc_least_rtt least[2];
	struct minmax bdp;	/* the highest of recent rounds */
	u32 saturated_rounds;	/* its clock */
};

/* Each of these three is 0 until it has been measured. */
static inline u32 mrc_estimator_least_rtt(const struct mrc_estimator *est, bool is_long)
{
	return est->least[is_long].rtt;
}

static inline u32 mrc_estimator_base_rtt(const struct mrc_estimator *est)
{
	return est->least[true].rtt ? est->least[true].rtt : est->least[false].rtt;
}

static inline u32 mrc_estimator_bdp(const struct mrc_estimator *est)
{
	return minmax_get(&est->bdp);
}

void mrc_estimator_on_rtt(struct mrc_estimator *est, u64 now, u32 rtt, bool is_long);
/*
 * If the least RTT could only fall, a longer route would read as a lasting queue.
 * So when no sample has come near it for a while, this one takes its place, and
 * the function returns true. The caller should then let its own queue drain, for
 * the samples that follow to find the truth.
 */
bool mrc_estimator_renew_rtt(struct mrc_estimator *est, u64 now, u32 rtt, bool is_long);
/*
 * Takes what one round trip has delivered. There must be a base RTT. A round is
 * saturated if only the controller's view of the fabric kept it from going faster.
 */
void mrc_estimator_on_round(struct mrc_estimator *est, u32 bytes, u64 elapsed, bool saturated);

#endif /* MRC_PROTO_CC_ESTIMATOR_H */
