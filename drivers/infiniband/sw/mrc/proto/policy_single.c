// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps each QP on one path, and moves it only when that path fails. */

#include "proto/policy.h"

#define LOSSES_TO_MOVE 3

static struct mrc_ev_choice pick(struct mrc_ev_cursor *path, u32 avoided_ports,
				 const struct mrc_ev_choice *failed)
{
	if (!path->kept.entropy || path->count >= LOSSES_TO_MOVE ||
	    mrc_ev_rank(path->paths, path->kept.ev_index, avoided_ports) != MRC_RANK_GOOD) {
		failed = path->kept.entropy ? &path->kept : failed;
		path->kept = mrc_ev_cursor_draw(path, avoided_ports, mrc_failed_ev(failed), false);
		path->count = 0;
	}
	return path->kept;
}

static void learn(struct mrc_ev_cursor *path, struct mrc_ev_choice way, enum mrc_ev_fate report)
{
	if (!mrc_ev_choice_equal(path->paths, way, path->kept))
		return;
	if (report == MRC_FATE_TIMED_OUT)
		path->count = LOSSES_TO_MOVE;
	else
		path->count = report == MRC_FATE_LOST ? path->count + 1 : 0;
}

const struct mrc_policy_ops mrc_policy_single = { .pick = pick, .learn = learn };
