// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The attributes of an EV format (spec 9.4). */

#include "control/family.h"

static_assert(MRC_EV_FIELDS == MRC_MAX_EV_FIELDS);

static int mrc_format_read_widths(struct genl_info *info, const struct nlattr *attr,
				  struct mrc_format *draft)
{
	if (nla_len(attr) > MRC_EV_FIELDS)
		return mrc_nl_refuse(info, attr, -E2BIG, "a format has at most %d fields",
				     MRC_EV_FIELDS);
	if (memchr(nla_data(attr), 0, nla_len(attr)))
		return mrc_nl_refuse(info, attr, -EINVAL, "a field cannot be 0 bits wide");
	draft->width_count = nla_len(attr);
	nla_memcpy(draft->widths, attr, MRC_EV_FIELDS);
	return 0;
}

static int mrc_format_change(struct mrc_device *dev, struct mrc_profile *profile,
			     struct genl_info *info, u8 state, u32 given)
{
	struct mrc_format *format = to_mrc_format(profile);
	const struct nlattr *widths = info->attrs[MRC_A_FORMAT_WIDTHS];
	bool has_mode = given & BIT(MRC_A_FORMAT_MODE);
	struct mrc_format draft = *format;
	u32 room;
	int err;

	draft.mode = mrc_nl_u8(info->attrs[MRC_A_FORMAT_MODE], format->mode);
	err = widths ? mrc_format_read_widths(info, widths, &draft) : 0;
	if (err)
		return err;

	if (profile->state == MRC_PROFILE_STATE_ONLINE && state == MRC_PROFILE_STATE_ONLINE &&
	    (draft.mode != format->mode || memcmp(draft.widths, format->widths, MRC_EV_FIELDS)))
		return mrc_nl_refuse(info, NULL, -EINVAL, "an online format cannot be changed");
	if (state != MRC_PROFILE_STATE_INIT && !has_mode)
		return mrc_nl_refuse(info, NULL, -EINVAL, "a format needs a mode");
	if (state == MRC_PROFILE_STATE_ONLINE && !draft.width_count)
		return mrc_nl_refuse(info, NULL, -EINVAL, "a format needs widths to go online");
	room = mrc_format_ev_size(&draft) * BITS_PER_BYTE;
	if (has_mode && mrc_format_bits(&draft) > room)
		return mrc_nl_refuse(info, widths, -E2BIG,
				     "the widths add up to %u bits, and this mode has %u",
				     mrc_format_bits(&draft), room);
	*format = draft;
	return 0;
}

static int mrc_format_fill(struct sk_buff *skb, struct mrc_device *dev, const void *profile)
{
	const struct mrc_format *format = container_of(profile, struct mrc_format, base);

	return (format->base.given & BIT(MRC_A_FORMAT_MODE) &&
		nla_put_u8(skb, MRC_A_FORMAT_MODE, format->mode)) ||
	       (format->width_count &&
		nla_put(skb, MRC_A_FORMAT_WIDTHS, format->width_count, format->widths));
}

const struct mrc_profile_ops mrc_format_ops = {
	.object = MRC_OBJECT_FORMAT,
	.last_attribute = MRC_A_FORMAT_WIDTHS,
	.change = mrc_format_change,
	.put = mrc_format_fill,
};
