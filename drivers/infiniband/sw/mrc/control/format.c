// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* EV formats: a mode and the widths of its fields (spec 9.4). */

#include "control/control.h"

#define SRV6_SIZE 16

static_assert(MRC_EV_FIELDS == MRC_MAX_EV_FIELDS);

u32 mrc_ev_size(enum mrc_format_mode mode, u32 bits)
{
	if (mode == MRC_FORMAT_MODE_UDP)
		return sizeof(u16);
	if (mode == MRC_FORMAT_MODE_STRUCTURED)
		return sizeof(u32);
	return bits > SRV6_SIZE * BITS_PER_BYTE ? MRC_EV_SIZE : SRV6_SIZE;
}

static u32 total_width(const struct mrc_format *format)
{
	u32 i, bits = 0;

	for (i = 0; i < format->width_count; i++)
		bits += format->widths[i];
	return bits;
}

u32 mrc_format_ev_size(const struct mrc_format *format)
{
	return mrc_ev_size(format->mode, total_width(format));
}

static int init(struct mrc_device *dev, struct mrc_profile *profile)
{
	struct mrc_format *format = container_of(profile, struct mrc_format, base);

	if (!profile->id) {
		format->mode = MRC_FORMAT_MODE_STRUCTURED;
		format->width_count = 2;
		memset(format->widths, BITS_PER_TYPE(u16), format->width_count);
	}
	return 0;
}

static int read_widths(struct genl_info *info, const struct nlattr *attr, struct mrc_format *draft)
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

static int change(struct mrc_device *dev, struct mrc_profile *profile, struct genl_info *info,
		  u8 state, u32 given)
{
	struct mrc_format *format = container_of(profile, struct mrc_format, base);
	const struct nlattr *widths = info->attrs[MRC_A_FORMAT_WIDTHS];
	bool has_mode = given & BIT(MRC_A_FORMAT_MODE);
	struct mrc_format draft = *format;
	u32 room;
	int err;

	draft.mode = mrc_nl_u8(info->attrs[MRC_A_FORMAT_MODE], format->mode);
	err = widths ? read_widths(info, widths, &draft) : 0;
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
	if (has_mode && total_width(&draft) > room)
		return mrc_nl_refuse(info, widths, -E2BIG,
				     "the widths add up to %u bits, and this mode has %u",
				     total_width(&draft), room);
	*format = draft;
	return 0;
}

static int put(struct sk_buff *skb, struct mrc_device *dev, const void *profile)
{
	const struct mrc_format *format = container_of(profile, struct mrc_format, base);

	return (format->base.given & BIT(MRC_A_FORMAT_MODE) &&
		nla_put_u8(skb, MRC_A_FORMAT_MODE, format->mode)) ||
	       (format->width_count &&
		nla_put(skb, MRC_A_FORMAT_WIDTHS, format->width_count, format->widths));
}

const struct mrc_profile_ops mrc_format_ops = {
	.name = "format",
	.size = sizeof(struct mrc_format),
	.object = MRC_OBJECT_FORMAT,
	.last_attribute = MRC_A_FORMAT_WIDTHS,
	.init = init,
	.change = change,
	.put = put,
};
