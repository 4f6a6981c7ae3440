// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The attributes of an EV profile, and whether they fit together (spec 9.4). */

#include "control/family.h"

static int mrc_ev_config_read_field(struct genl_info *info, const struct nlattr *nest,
				    struct mrc_ev_layout *layout)
{
	struct nlattr *attrs[MRC_A_FIELD_MAX + 1];
	struct mrc_ev_field *field;
	const char *fault;
	u32 width;
	int err;

	if (layout->field_count == MRC_EV_FIELDS)
		return mrc_nl_refuse(info, nest, -E2BIG, "a profile has at most %d fields",
				     MRC_EV_FIELDS);
	err = nla_parse_nested(attrs, MRC_A_FIELD_MAX, nest, mrc_field_nl_policy, info->extack);
	if (err)
		return err;

	width = mrc_nl_u32(attrs[MRC_A_FIELD_WIDTH], 0);
	field = &layout->fields[layout->field_count++];
	field->width = min_t(u32, width, U8_MAX);
	field->init = mrc_nl_u32(attrs[MRC_A_FIELD_INIT], 0);
	field->mask = mrc_nl_u32(attrs[MRC_A_FIELD_MASK], 0);
	field->low = mrc_nl_u32(attrs[MRC_A_FIELD_LOW], 0);
	field->high = mrc_nl_u32(attrs[MRC_A_FIELD_HIGH], 0);
	fault = mrc_ev_field_fault(field, U8_MAX);
	if (fault)
		return mrc_nl_refuse(info, nest, width > 32 ? -E2BIG : -EINVAL, "field %u: %s",
				     layout->field_count, fault);
	return 0;
}

static int mrc_ev_config_read(struct genl_info *info, struct mrc_ev_config *draft)
{
	struct nlattr **attrs = info->attrs;
	const struct nlattr *nest = NULL;
	int err;

	draft->source = mrc_nl_u8(attrs[MRC_A_EV_PROFILE_SOURCE], draft->source);
	draft->policy = mrc_nl_u8(attrs[MRC_A_EV_PROFILE_POLICY], draft->policy);
	draft->count = mrc_nl_u32(attrs[MRC_A_EV_PROFILE_COUNT], draft->count);
	draft->min_active = mrc_nl_u32(attrs[MRC_A_EV_PROFILE_MIN_ACTIVE], draft->min_active);
	draft->event_mask = mrc_nl_u32(attrs[MRC_A_EV_PROFILE_EVENT_MASK], draft->event_mask);
	draft->seed = mrc_nl_u32(attrs[MRC_A_EV_PROFILE_SEED], draft->seed);
	if (attrs[MRC_A_EV_PROFILE_FORMAT])
		draft->format = nla_get_uint(attrs[MRC_A_EV_PROFILE_FORMAT]);
	if (draft->count > MRC_MAX_PROFILE_EVS)
		return mrc_nl_refuse(info, attrs[MRC_A_EV_PROFILE_COUNT], -EINVAL,
				     "count must be 1 to %d", MRC_MAX_PROFILE_EVS);

	if (attrs[MRC_A_EV_PROFILE_FIELD] || attrs[MRC_A_EV_PROFILE_NO_FIELDS]) {
		memset(draft->layout.fields, 0, sizeof(draft->layout.fields));
		draft->layout.field_count = 0;
	}
	while ((nest = mrc_nl_next(info, MRC_A_EV_PROFILE_FIELD, nest))) {
		err = mrc_ev_config_read_field(info, nest, &draft->layout);
		if (err)
			return err;
	}
	return 0;
}

static int mrc_ev_config_check_complete(struct genl_info *info, const struct mrc_ev_config *draft,
					u32 given)
{
	if (!(given & BIT(MRC_A_EV_PROFILE_SOURCE)))
		return mrc_nl_refuse(info, NULL, -EINVAL, "an EV profile needs a source");
	if (draft->source == MRC_EV_SOURCE_AUTO)
		return 0;

	if (!(given & BIT(MRC_A_EV_PROFILE_FORMAT)))
		return mrc_nl_refuse(info, NULL, -EINVAL,
				     "a profile that is not auto needs a format");
	if (!draft->count)
		return mrc_nl_refuse(info, info->attrs[MRC_A_EV_PROFILE_COUNT], -EINVAL,
				     "count must be 1 to %d", MRC_MAX_PROFILE_EVS);
	if (draft->min_active > draft->count)
		return mrc_nl_refuse(info, info->attrs[MRC_A_EV_PROFILE_MIN_ACTIVE], -EINVAL,
				     "min-active is above the count of %u", draft->count);
	if (draft->source == MRC_EV_SOURCE_GENERATED && !draft->layout.field_count)
		return mrc_nl_refuse(info, NULL, -EINVAL, "a generated profile needs fields");
	return 0;
}

/* A format can change while its profiles are offline, so each change looks at it anew. */
static int mrc_ev_config_adopt_format(struct mrc_device *dev, struct genl_info *info,
				      struct mrc_ev_config *draft, u8 state)
{
	const struct mrc_profile *base = mrc_profile_find(dev, MRC_KIND_FORMAT, draft->format);
	const struct nlattr *attr = info->attrs[MRC_A_EV_PROFILE_FORMAT];
	struct mrc_ev_layout *layout = &draft->layout;
	const struct mrc_format *format;
	u32 i;

	if (!base || base->state == MRC_PROFILE_STATE_INIT)
		return mrc_nl_refuse(info, attr, -EINVAL, "no format %llu", draft->format);
	if (base->state < state)
		return mrc_nl_refuse(info, attr, -EINVAL, "format %llu is not online",
				     draft->format);

	format = container_of(base, struct mrc_format, base);
	if (draft->source == MRC_EV_SOURCE_AUTO && format->mode == MRC_FORMAT_MODE_SRV6)
		return mrc_nl_refuse(info, attr, -EINVAL,
				     "SRv6 EVs cannot be auto; list or generate them");
	if (layout->field_count > format->width_count)
		return mrc_nl_refuse(info, NULL, -E2BIG, "%u fields, and format %llu has %u",
				     layout->field_count, draft->format, format->width_count);
	for (i = 0; i < layout->field_count; i++) {
		const char *fault = mrc_ev_field_fault(&layout->fields[i], format->widths[i]);

		if (fault)
			return mrc_nl_refuse(info, NULL, -E2BIG, "field %u: %s", i + 1, fault);
	}

	draft->mode = format->mode;
	draft->size = mrc_format_ev_size(format);
	memcpy(layout->widths, format->widths, sizeof(layout->widths));
	return 0;
}

static int mrc_ev_config_check_explicit(const struct mrc_ev_profile *profile,
					struct genl_info *info, const struct mrc_ev_config *draft,
					u8 state)
{
	const struct mrc_ev_table *table = &profile->table;
	u32 filled = mrc_ev_profile_is_reshaped(profile, draft) ? 0 : table->filled;
	u32 slot;

	if (state == MRC_PROFILE_STATE_ONLINE && filled < draft->count)
		return mrc_nl_refuse(info, NULL, -EINVAL, "%u of its %u slots are still empty",
				     draft->count - filled, draft->count);
	if (!filled || draft->size >= profile->config.size)
		return 0;

	for (slot = 0; slot < table->count; slot++)
		if (!mrc_ev_fits(draft, table->slots[slot].value))
			return mrc_nl_refuse(info, NULL, -EINVAL,
					     "the EV in slot %u is wider than the format's %u bits",
					     slot, draft->size * BITS_PER_BYTE);
	return 0;
}

static int mrc_ev_config_check(struct mrc_ev_profile *profile, struct genl_info *info,
			       struct mrc_ev_config *draft, u8 state, u32 given)
{
	u32 others = profile->dev->profiles->evs - mrc_listed_evs(profile);
	int err;

	if (profile->base.state == MRC_PROFILE_STATE_ONLINE && state == MRC_PROFILE_STATE_ONLINE &&
	    (mrc_ev_profile_is_reshaped(profile, draft) || draft->format != profile->config.format))
		return mrc_nl_refuse(info, NULL, -EINVAL,
				     "source, format and count cannot be changed online");
	err = mrc_ev_config_check_complete(info, draft, given) ?:
		      mrc_ev_config_adopt_format(profile->dev, info, draft, state);
	if (err || draft->source == MRC_EV_SOURCE_AUTO)
		return err;

	if (others + draft->count > MRC_MAX_DEVICE_EVS)
		return mrc_nl_refuse(info, info->attrs[MRC_A_EV_PROFILE_COUNT], -ENOMEM,
				     "the device has only %u EVs left",
				     MRC_MAX_DEVICE_EVS - others);
	if (draft->source == MRC_EV_SOURCE_EXPLICIT)
		return mrc_ev_config_check_explicit(profile, info, draft, state);
	return 0;
}

static int mrc_ev_profile_change(struct mrc_device *dev, struct mrc_profile *base,
				 struct genl_info *info, u8 state, u32 given)
{
	struct mrc_ev_profile *profile = to_mrc_ev_profile(base);
	struct mrc_ev_config *draft __free(kfree) =
		kmemdup(&profile->config, sizeof(*draft), GFP_KERNEL);
	int err = draft ? mrc_ev_config_read(info, draft) : -ENOMEM;

	if (!err && state != MRC_PROFILE_STATE_INIT)
		err = mrc_ev_config_check(profile, info, draft, state, given);
	return err ?: mrc_ev_profile_configure(profile, draft, state);
}

static int mrc_ev_field_fill(struct sk_buff *skb, const struct mrc_ev_field *field)
{
	struct nlattr *nest = nla_nest_start(skb, MRC_A_EV_PROFILE_FIELD);

	if (!nest || nla_put_u32(skb, MRC_A_FIELD_WIDTH, field->width) ||
	    nla_put_u32(skb, MRC_A_FIELD_INIT, field->init) ||
	    nla_put_u32(skb, MRC_A_FIELD_MASK, field->mask) ||
	    nla_put_u32(skb, MRC_A_FIELD_LOW, field->low) ||
	    nla_put_u32(skb, MRC_A_FIELD_HIGH, field->high))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int mrc_ev_profile_fill(struct sk_buff *skb, struct mrc_device *dev, const void *base)
{
	const struct mrc_ev_profile *profile = container_of(base, struct mrc_ev_profile, base);
	const struct mrc_ev_config *config = &profile->config;
	u32 i, given = profile->base.given;

	for (i = 0; i < config->layout.field_count; i++)
		if (mrc_ev_field_fill(skb, &config->layout.fields[i]))
			return -EMSGSIZE;

	return (given & BIT(MRC_A_EV_PROFILE_SOURCE) &&
		nla_put_u8(skb, MRC_A_EV_PROFILE_SOURCE, config->source)) ||
	       (given & BIT(MRC_A_EV_PROFILE_FORMAT) &&
		nla_put_uint(skb, MRC_A_EV_PROFILE_FORMAT, config->format)) ||
	       (config->count && nla_put_u32(skb, MRC_A_EV_PROFILE_COUNT, config->count)) ||
	       nla_put_u32(skb, MRC_A_EV_PROFILE_MIN_ACTIVE, config->min_active) ||
	       nla_put_u32(skb, MRC_A_EV_PROFILE_EVENT_MASK, config->event_mask) ||
	       nla_put_u32(skb, MRC_A_EV_PROFILE_SEED, config->seed) ||
	       nla_put_u32(skb, MRC_A_EV_PROFILE_FILLED,
			   mrc_listed_evs(profile) ? profile->table.filled : 0) ||
	       nla_put_u32(skb, MRC_A_EV_PROFILE_DENIED, profile->table.denied) ||
	       nla_put_u8(skb, MRC_A_EV_PROFILE_POLICY, config->policy);
}

const struct mrc_profile_ops mrc_ev_profile_ops = {
	.object = MRC_OBJECT_EV_PROFILE,
	.last_attribute = MRC_A_EV_PROFILE_POLICY,
	.change = mrc_ev_profile_change,
	.put = mrc_ev_profile_fill,
};
