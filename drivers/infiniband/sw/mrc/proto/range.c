// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/range.h"

#define MRC_MAX_RANGE	(255 * MRC_MPR_UNIT)
/* The range regains this fraction of itself each time that it has been used. */
#define MRC_REGAIN_DIVISOR	16

static void mrc_range_set_usable(struct mrc_range *range, u32 usable)
{
	range->usable = clamp_t(u32, usable, 1, MRC_MAX_RANGE);
	range->progress = 0;
	range->limit = min_t(u16, range->granted, range->usable);
}

void mrc_range_init(struct mrc_range *range, u8 mpr)
{
	*range = (struct mrc_range){ .usable = MRC_MAX_RANGE };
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
	u32 usable = min_t(u32, range->limit, outstanding) / 2;

	/* It left under the former range. So there is one halving per round trip. */
	if (sent_ns < range->halved_ns)
		return;
	range->halved_ns = now;
	/* A short flight says little, so from there on the range only halves itself. */
	usable = max_t(u32, usable, min_t(u32, MRC_MIN_RANGE, range->usable / 2));
	/* A refusal never widens the range, even one that is below the floor. */
	mrc_range_set_usable(range, min_t(u32, max_t(u32, usable, floor), range->usable));
}

void mrc_range_on_progress(struct mrc_range *range, u32 packets)
{
	u32 regained = max_t(u32, range->usable / MRC_REGAIN_DIVISOR, 1);

	if (range->usable == MRC_MAX_RANGE)
		return;
	if (range->progress + packets < range->usable)
		range->progress += packets;
	else
		mrc_range_set_usable(range, range->usable + regained);
}
