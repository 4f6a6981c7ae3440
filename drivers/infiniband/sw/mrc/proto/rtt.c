// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/rtt.h"

#define MRC_RTTS_PER_EPOCH 4

static void mrc_rtt_begin_epoch(struct mrc_rtt *rtt, u64 now, u64 sample)
{
	rtt->range[1] = rtt->range[0];
	rtt->range[0] = (struct mrc_rtt_range){ sample, sample };
	rtt->epoch_ns = now;
	if (rtt->epochs < 0xff)
		rtt->epochs++;
}

bool mrc_rtt_update(struct mrc_rtt *rtt, u64 now, u64 sample)
{
	struct mrc_rtt_range *range = &rtt->range[0];
	u64 deviation;

	if (!rtt->srtt) {
		rtt->srtt = sample;
		rtt->rttvar = sample / 2;
		*range = (struct mrc_rtt_range){ sample, sample };
		mrc_rtt_begin_epoch(rtt, now, sample);
		return true;
	}

	/* The gains are those of RFC 6298. */
	deviation = sample > rtt->srtt ? sample - rtt->srtt : rtt->srtt - sample;
	rtt->rttvar = (3 * rtt->rttvar + deviation) / 4;
	rtt->srtt = (7 * rtt->srtt + sample) / 8;

	if (now - rtt->epoch_ns > MRC_RTTS_PER_EPOCH * rtt->srtt) {
		mrc_rtt_begin_epoch(rtt, now, sample);
		return true;
	}
	range->low = min_t(u64, range->low, sample);
	range->high = max_t(u64, range->high, sample);
	return false;
}
