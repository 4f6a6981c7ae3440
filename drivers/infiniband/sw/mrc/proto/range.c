// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/range.h"

#define MAX_RANGE	(255 * MRC_MPR_UNIT)
/* The range regains this fraction of itself each time that it has been used. */
#define REGAIN_DIVISOR	16

static void set_usable(struct mrc_range *range, u32 usable)
{
	range->usable = clamp_t(u32, usable, 1, MAX_RANGE);
	range->progress = 0;
	range->limit = min_t(u16, range->granted, range->usable);
}

void mrc_range_init(struct mrc_range *range, u8 mpr)
{
	*range = (struct mrc_range){ .usable = MAX_RANGE };
	mrc_range_grant(range, mpr);
}

void mrc_range_grant(struct mrc_range *range, u8 mpr)
{
	range->granted = mpr * MRC_MPR_UNIT;
	range->limit = min_t(u16, range->granted, range->usable);
}

void mrc_range_on_refusal(struct mrc_range *range, u64 now, u64 sent_ns, u32 outstanding,
			  u32 floor)
{
	/* It left under the former range. So there is one halving per round trip. */
	if (sent_ns < range->halved_ns)
		return;
	range->halved_ns = now;
	/* A short flight says little, so from there on the range only halves itself. */
	floor = max_t(u32, floor, min_t(u32, MRC_MIN_RANGE, range->usable / 2));
	floor = min_t(u32, floor, range->usable);
	set_usable(range, max_t(u32, min_t(u32, range->limit, outstanding) / 2, floor));
}

void mrc_range_on_progress(struct mrc_range *range, u32 packets)
{
	if (range->usable == MAX_RANGE)
		return;
	if (range->progress + packets < range->usable)
		range->progress += packets;
	else
		set_usable(range, range->usable + max_t(u32, range->usable / REGAIN_DIVISOR, 1));
}
