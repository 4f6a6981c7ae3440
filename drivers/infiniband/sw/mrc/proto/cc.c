// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of congestion controllers. */

#include "proto/cc.h"

static const struct mrc_cc_ops *const mrc_cc_table[] = {
	[MRC_CC_NONE] = &mrc_cc_none,
	[MRC_CC_NSCC] = &mrc_cc_nscc,
	[MRC_CC_MEASURED] = &mrc_cc_measured,
};

static_assert(sizeof(mrc_cc_table) == MRC_CC_IDS * sizeof(mrc_cc_table[0]),
	      "every controller needs a row");
static_assert(sizeof(struct mrc_cc) <= 280, "an idle QP must stay small");

/* The three numbers are UET's defaults. */
const struct mrc_cc_config mrc_cc_defaults = {
	.gamma = MRC_CC_ONE * 4 / 5,
	.max_jump = MRC_CC_ONE / 2,
	.quick_adapt_gate = 3,
	.algorithm = MRC_CC_MEASURED,
};

bool mrc_cc_needs_link_rate(const struct mrc_cc_config *config)
{
	return mrc_cc_table[config->algorithm]->needs_link_rate;
}

void mrc_cc_init(struct mrc_cc *cc, const struct mrc_env *env, const struct mrc_cc_setup *setup)
{
	*cc = (struct mrc_cc){
		.ops = mrc_cc_table[mrc_cc_config_of(env)->algorithm],
		.mtu = setup->mtu,
	};
	cc->ops->init(cc, env, setup);
}

void mrc_cc_query(const struct mrc_cc *cc, struct mrc_cc_info *info)
{
	*info = (struct mrc_cc_info){ .name = cc->ops->name, .window = cc->window };
	if (cc->ops->query)
		cc->ops->query(cc, info);
}
