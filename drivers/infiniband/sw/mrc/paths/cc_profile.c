// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* CC profiles, from the values that a controller writes to the engine's units. */

#include "paths/profile.h"

/* The engine indexes its table with the number that netlink has checked. */
static_assert((int)MRC_CC_NONE == MRC_CC_ALGORITHM_NONE);
static_assert((int)MRC_CC_NSCC == MRC_CC_ALGORITHM_NSCC);
static_assert((int)MRC_CC_MEASURED == MRC_CC_ALGORITHM_MEASURED);

/* Only 0 becomes 0, which would mean "derive it". */
static u32 mrc_cc_in_units_of(u64 value, u32 one)
{
	return value ? max_t(u64, div_u64(value * one, MRC_CC_UNIT), 1) : 0;
}

int mrc_cc_profile_publish(struct mrc_cc_profile *cc, const u64 *values)
{
	struct mrc_cc_version *version = kmalloc(sizeof(*version), GFP_KERNEL);

	if (!version)
		return -ENOMEM;

	version->config = (struct mrc_cc_config){
		.algorithm = values[MRC_A_CC_PROFILE_ALGORITHM],
		.base_rtt = values[MRC_A_CC_PROFILE_BASE_RTT_NS],
		.target_delay = values[MRC_A_CC_PROFILE_TARGET_DELAY_NS],
		.max_window = values[MRC_A_CC_PROFILE_MAX_CWND],
		.adjust_bytes = values[MRC_A_CC_PROFILE_ADJUST_BYTES],
		.adjust_period = values[MRC_A_CC_PROFILE_ADJUST_PERIOD_NS],
		.quick_adapt_delay = values[MRC_A_CC_PROFILE_QA_THRESHOLD_NS],
		.quick_adapt_gate = values[MRC_A_CC_PROFILE_QA_GATE],
		.no_quick_adapt = values[MRC_A_CC_PROFILE_DISABLE_QA],
		.fair = mrc_cc_in_units_of(values[MRC_A_CC_PROFILE_FI], 1),
		.eta = mrc_cc_in_units_of(values[MRC_A_CC_PROFILE_ETA], 256),
		.fast_scale = mrc_cc_in_units_of(values[MRC_A_CC_PROFILE_FI_SCALE], MRC_CC_ONE),
		.gamma = mrc_cc_in_units_of(values[MRC_A_CC_PROFILE_GAMMA], MRC_CC_ONE),
		.max_jump = mrc_cc_in_units_of(values[MRC_A_CC_PROFILE_MAX_MD_JUMP], MRC_CC_ONE),
	};
	memcpy(cc->values, values, sizeof(cc->values));
	version = rcu_replace_pointer(cc->version, version, true);
	if (version)
		kfree_rcu(version, rcu);
	return 0;
}

int mrc_cc_profile_init(struct mrc_device *dev, struct mrc_profile *profile)
{
	static const u64 defaults[MRC_A_CC_PROFILE_MAX + 1] = {
		[MRC_A_CC_PROFILE_ALGORITHM] = MRC_CC_ALGORITHM_MEASURED,
		[MRC_A_CC_PROFILE_QA_GATE] = 3,
		[MRC_A_CC_PROFILE_GAMMA] = MRC_CC_UNIT / 5 * 4,
		[MRC_A_CC_PROFILE_MAX_MD_JUMP] = MRC_CC_UNIT / 2,
	};

	return mrc_cc_profile_publish(to_mrc_cc_profile(profile), defaults);
}

void mrc_cc_profile_release(struct mrc_profile *profile)
{
	kfree(rcu_access_pointer(to_mrc_cc_profile(profile)->version));
}
