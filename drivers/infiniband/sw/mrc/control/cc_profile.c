// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* CC profiles: an algorithm and its parameters, as netlink has them and in the engine's units. */

#include "control/control.h"

#define FIRST_VALUE MRC_A_CC_PROFILE_ALGORITHM
#define LAST_VALUE MRC_A_CC_PROFILE_MAX_MD_JUMP

static_assert((int)MRC_CC_NONE == MRC_CC_ALGORITHM_NONE);
static_assert((int)MRC_CC_NSCC == MRC_CC_ALGORITHM_NSCC);
static_assert((int)MRC_CC_MEASURED == MRC_CC_ALGORITHM_MEASURED);

/* These keep the engine's products within 64 bits. */
static const struct {
	const char *name;
	u32 highest;
} limits[LAST_VALUE + 1] = {
	[MRC_A_CC_PROFILE_FI] = { "fi", 16000000 },
	[MRC_A_CC_PROFILE_ETA] = { "eta", 16000000 },
	[MRC_A_CC_PROFILE_FI_SCALE] = { "fi-scale", 1000 },
	[MRC_A_CC_PROFILE_GAMMA] = { "gamma", 1 },
	[MRC_A_CC_PROFILE_MAX_MD_JUMP] = { "max-md-jump", 1 },
};

static bool is_u8(u32 attr)
{
	return attr == MRC_A_CC_PROFILE_ALGORITHM || attr == MRC_A_CC_PROFILE_QA_GATE ||
	       attr == MRC_A_CC_PROFILE_DISABLE_QA;
}

/* Only 0 becomes 0, which would mean "derive it". */
static u32 in_units_of(u64 value, u32 one)
{
	return value ? max_t(u64, div_u64(value * one, MRC_CC_UNIT), 1) : 0;
}

static int publish(struct mrc_cc_profile *cc, const u64 *values)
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
		.fair = in_units_of(values[MRC_A_CC_PROFILE_FI], 1),
		.eta = in_units_of(values[MRC_A_CC_PROFILE_ETA], 256),
		.fast_scale = in_units_of(values[MRC_A_CC_PROFILE_FI_SCALE], MRC_CC_ONE),
		.gamma = in_units_of(values[MRC_A_CC_PROFILE_GAMMA], MRC_CC_ONE),
		.max_jump = in_units_of(values[MRC_A_CC_PROFILE_MAX_MD_JUMP], MRC_CC_ONE),
	};
	memcpy(cc->values, values, sizeof(cc->values));
	version = rcu_replace_pointer(cc->version, version, true);
	if (version)
		kfree_rcu(version, rcu);
	return 0;
}

static int init(struct mrc_device *dev, struct mrc_profile *profile)
{
	static const u64 defaults[MRC_A_CC_PROFILE_MAX + 1] = {
		[MRC_A_CC_PROFILE_ALGORITHM] = MRC_CC_ALGORITHM_MEASURED,
		[MRC_A_CC_PROFILE_QA_GATE] = 3,
		[MRC_A_CC_PROFILE_GAMMA] = MRC_CC_UNIT / 5 * 4,
		[MRC_A_CC_PROFILE_MAX_MD_JUMP] = MRC_CC_UNIT / 2,
	};

	return publish(to_mrc_cc_profile(profile), defaults);
}

static int change(struct mrc_device *dev, struct mrc_profile *profile, struct genl_info *info,
		  u8 state, u32 given)
{
	struct mrc_cc_profile *cc = to_mrc_cc_profile(profile);
	u64 values[ARRAY_SIZE(cc->values)];
	u32 type;

	memcpy(values, cc->values, sizeof(values));
	for (type = FIRST_VALUE; type <= LAST_VALUE; type++) {
		const struct nlattr *attr = info->attrs[type];

		if (!attr)
			continue;
		values[type] = is_u8(type) ? nla_get_u8(attr) : nla_get_uint(attr);
		if (limits[type].name && values[type] > (u64)limits[type].highest * MRC_CC_UNIT)
			return mrc_nl_refuse(info, attr, -EINVAL, "%s must be 0 to %u",
					     limits[type].name, limits[type].highest);
	}

	if (state != MRC_PROFILE_STATE_INIT && !(given & BIT(MRC_A_CC_PROFILE_ALGORITHM)))
		return mrc_nl_refuse(info, NULL, -EINVAL, "a CC profile needs an algorithm");
	if (profile->state == MRC_PROFILE_STATE_ONLINE && state == MRC_PROFILE_STATE_ONLINE &&
	    values[MRC_A_CC_PROFILE_ALGORITHM] != cc->values[MRC_A_CC_PROFILE_ALGORITHM])
		return mrc_nl_refuse(info, info->attrs[MRC_A_CC_PROFILE_ALGORITHM], -EINVAL,
				     "the algorithm of an online profile cannot be changed");
	return publish(cc, values);
}

static int put(struct sk_buff *skb, struct mrc_device *dev, const void *profile)
{
	const struct mrc_cc_profile *cc = container_of(profile, struct mrc_cc_profile, base);
	int err = 0;
	u32 type;

	/* A uint that fits 32 bits is laid out as a u32. */
	for (type = FIRST_VALUE; !err && type <= LAST_VALUE; type++)
		if (type != MRC_A_CC_PROFILE_ALGORITHM || cc->base.given & BIT(type))
			err = is_u8(type) ? nla_put_u8(skb, type, cc->values[type]) :
					    nla_put_uint(skb, type, cc->values[type]);
	return err;
}

static void release(struct mrc_device *dev, struct mrc_profile *profile)
{
	kfree(rcu_access_pointer(to_mrc_cc_profile(profile)->version));
}

const struct mrc_profile_ops mrc_cc_profile_ops = {
	.name = "CC profile",
	.size = sizeof(struct mrc_cc_profile),
	.object = MRC_OBJECT_CC_PROFILE,
	.last_attribute = LAST_VALUE,
	.init = init,
	.change = change,
	.put = put,
	.release = release,
};
