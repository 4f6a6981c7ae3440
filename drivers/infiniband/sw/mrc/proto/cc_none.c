// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* No congestion control: only the PSN range limits the requester. */

#include "proto/cc.h"

static void mrc_cc_none_init(struct mrc_cc *cc, const struct mrc_env *env,
			     const struct mrc_cc_setup *setup)
{
	(void)env;
	(void)setup;
	cc->window = MRC_CC_MAX_WINDOW;
}

const struct mrc_cc_ops mrc_cc_none = {
	.name = "none",
	.init = mrc_cc_none_init,
};
