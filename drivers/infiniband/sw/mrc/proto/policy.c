// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of policies, and oblivious spraying, which adds nothing to the cursor's walk. */

#include "proto/policy.h"

static struct mrc_ev_choice mrc_oblivious_choose(struct mrc_ev_cursor *cursor, u32 avoided_ports,
						 const struct mrc_ev_choice *failed)
{
	return mrc_ev_cursor_draw(cursor, avoided_ports, mrc_failed_ev(failed), false);
}

static const struct mrc_policy_ops mrc_policy_oblivious = {
	.choose = mrc_oblivious_choose,
};

const struct mrc_policy_ops *const mrc_policies[MRC_POLICIES] = {
	[MRC_POLICY_RECYCLE] = &mrc_policy_recycle,
	[MRC_POLICY_SKIP] = &mrc_policy_skip,
	[MRC_POLICY_OBLIVIOUS] = &mrc_policy_oblivious,
	[MRC_POLICY_SINGLE] = &mrc_policy_single,
};
