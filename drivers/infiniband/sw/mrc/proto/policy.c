// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of policies, and oblivious spraying, which is the bare walk. */

#include "proto/policy.h"

static struct mrc_ev_choice spray(struct mrc_ev_cursor *path, u32 avoided_ports,
				  const struct mrc_ev_choice *failed)
{
	return mrc_ev_cursor_draw(path, avoided_ports, mrc_failed_ev(failed), false);
}

static void ignore(struct mrc_ev_cursor *path, struct mrc_ev_choice pick, enum mrc_ev_fate report)
{
	(void)path;
	(void)pick;
	(void)report;
}

static const struct mrc_policy_ops oblivious = { .pick = spray, .learn = ignore };

const struct mrc_policy_ops *const mrc_policies[MRC_POLICIES] = {
	[MRC_POLICY_RECYCLE] = &mrc_policy_recycle,
	[MRC_POLICY_SKIP] = &mrc_policy_skip,
	[MRC_POLICY_OBLIVIOUS] = &oblivious,
	[MRC_POLICY_SINGLE] = &mrc_policy_single,
};
