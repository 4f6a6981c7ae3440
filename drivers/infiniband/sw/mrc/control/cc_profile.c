// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The attributes of a CC profile. */

#include "control/family.h"

#define FIRST_VALUE MRC_A_CC_PROFILE_ALGORITHM
#define LAST_VALUE MRC_A_CC_PROFILE_MAX_MD_JUMP

/* These keep the engine's products within 64 bits. */
static const struct {
	const char *name;
	u32 highest;
} mrc_cc_limits[LAST_VALUE + 1] = {
	[MRC_A_CC_PROFILE_FI] = { "fi", 16000000 },
	[MRC_A_CC_PROFILE_ETA] = { "eta", 16000000 },
	[MRC_A_CC_PROFILE_FI_SCALE] = { "fi-scale", 1000 },
	[MRC_A_CC_PROFILE_GAMMA] = { "gamma", 1 },
	[MRC_A_CC_PROFILE_MAX_MD_JUMP] = { "max-md-jump", 1 },
};

static bool mrc_cc_attr_is_u8(u32 attr)
{
	return attr == MRC_A_CC_PROFILE_ALGORITHM || attr == MRC_A_CC_PROFILE_QA_GATE ||
	       attr == MRC_A_CC_PROFILE_DISABLE_QA;
}

static int mrc_cc_profile_change(struct mrc_device *dev, struct mrc_profile *profile,
				 struct genl_info *info, u8 state, u32 given)
{
	struct mrc_cc_profile *cc = to_mrc_cc_profile(profile);
	u64 values[ARRAY_SIZE(cc->values)];
	u32 type;

	memcpy(values, cc->values, sizeof(values));
	for (type = FIRST_VALUE; type <= LAST_VALUE; type++) {
		const struct nlattr *attr = info->attrs[type];

		if (!attr)
			continue;
		values[type] = mrc_cc_attr_is_u8(type) ? nla_get_u8(attr) : nla_get_uint(attr);
		if (mrc_cc_limits[type].name &&
		    values[type] > (u64)mrc_cc_limits[type].highest * MRC_CC_UNIT)
			return mrc_nl_refuse(info, attr, -EINVAL, "%s must be 0 to %u",
					     mrc_cc_limits[type].name, mrc_cc_limits[type].highest);
	}

	if (state != MRC_PROFILE_STATE_INIT && !(given & BIT(MRC_A_CC_PROFILE_ALGORITHM)))
		return mrc_nl_refuse(info, NULL, -EINVAL, "a CC profile needs an algorithm");
	if (profile->state == MRC_PROFILE_STATE_ONLINE && state == MRC_PROFILE_STATE_ONLINE &&
	    values[MRC_A_CC_PROFILE_ALGORITHM] != cc->values[MRC_A_CC_PROFILE_ALGORITHM])
		return mrc_nl_refuse(info, info->attrs[MRC_A_CC_PROFILE_ALGORITHM], -EINVAL,
				     "the algorithm of an online profile cannot be changed");
	return mrc_cc_profile_publish(cc, values);
}

static int mrc_cc_profile_fill(struct sk_buff *skb, struct mrc_device *dev, const void *profile)
{
	const struct mrc_cc_profile *cc = container_of(profile, struct mrc_cc_profile, base);
	int err = 0;
	u32 type;

	/* A uint that fits 32 bits is laid out as a u32. */
	for (type = FIRST_VALUE; !err && type <= LAST_VALUE; type++)
		if (type != MRC_A_CC_PROFILE_ALGORITHM || cc->base.given & BIT(type))
			err = mrc_cc_attr_is_u8(type) ? nla_put_u8(skb, type, cc->values[type]) :
							nla_put_uint(skb, type, cc->values[type]);
	return err;
}

const struct mrc_profile_ops mrc_cc_profile_ops = {
	.object = MRC_OBJECT_CC_PROFILE,
	.last_attribute = LAST_VALUE,
	.change = mrc_cc_profile_change,
	.put = mrc_cc_profile_fill,
};
