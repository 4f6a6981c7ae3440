// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The specification's policy (9.3.1, 11.2.2): walk a fixed set of EVs, and
 * pass over each one that has met congestion. For listed EVs the walk does just
 * that. Hashed slots get a set of their own here, shared out among the ports,
 * and the low byte of an EV's source port says which one it is.
 */

#include "proto/policy.h"
#include "proto/random.h"

/* Laps for which an EV is passed over. Its next packet then serves as the probe. */
#define CONGESTED_LAPS	1
#define LOST_LAPS	15
#define MAX_PASSED	32

static u32 entropy_of(const struct mrc_ev_set *paths, u32 index)
{
	u32 generator = paths->seed + index;

	return (mrc_fresh_entropy(&generator) & ~(MRC_HASHED_EVS - 1U)) | index;
}

static struct mrc_ev_choice pick(struct mrc_ev_cursor *path, u32 avoided_ports,
				 const struct mrc_ev_choice *failed)
{
	struct mrc_ev_set *paths = path->paths;
	struct mrc_ev_choice way = mrc_ev_cursor_draw(path, avoided_ports, mrc_failed_ev(failed),
						      !paths->hashed);
	u32 index, passed = 0;

	if (!paths->hashed)
		return way;

	/* A slot's turn comes once in each lap of the slots, which moves it on by one EV. */
	path->count = path->count ? path->count + 1 : mrc_random(&path->generator) / 2;
	for (;; path->count += paths->count) {
		u8 laps;

		index = path->count / paths->count % (MRC_HASHED_EVS / paths->count);
		index = index * paths->count + way.ev_index;
		laps = READ_ONCE(paths->penalties[index]);
		if (!laps || passed++ == MAX_PASSED)
			break;
		WRITE_ONCE(paths->penalties[index], laps - 1);
	}
	way.entropy = entropy_of(paths, index);
	return way;
}

static void learn(struct mrc_ev_cursor *path, struct mrc_ev_choice way, enum mrc_ev_fate report)
{
	u8 *laps = &path->paths->penalties[way.entropy % MRC_HASHED_EVS];

	if (mrc_fate_is_congested(report))
		WRITE_ONCE(*laps, CONGESTED_LAPS);
	else if (report == MRC_FATE_LOST || report == MRC_FATE_TIMED_OUT)
		WRITE_ONCE(*laps, LOST_LAPS);
}

const struct mrc_policy_ops mrc_policy_skip = { .pick = pick, .learn = learn };
