// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The operations that formats, EV profiles and CC profiles share (spec 10.2.2). */

#include "control/family.h"

static_assert((int)MRC_A_EV_PROFILE_VENDOR_CONFIG == MRC_A_VENDOR_CONFIG);
static_assert((int)MRC_A_CC_PROFILE_VENDOR_CONFIG == MRC_A_VENDOR_CONFIG);

static const struct mrc_profile_ops *const mrc_profile_kinds[] = {
	[MRC_KIND_FORMAT] = &mrc_format_ops,
	[MRC_KIND_EV] = &mrc_ev_profile_ops,
	[MRC_KIND_CC] = &mrc_cc_profile_ops,
};

static const char *const mrc_profile_states[] = {
	[MRC_PROFILE_STATE_INIT] = "init",
	[MRC_PROFILE_STATE_OFFLINE] = "offline",
	[MRC_PROFILE_STATE_ONLINE] = "online",
};

struct mrc_profile_view {
	const struct mrc_profile_ops *ops;
	const struct mrc_profile *profile;	/* NULL if the id is unused */
	u64 id;
};

static int mrc_profile_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_profile_view *view = object;
	const struct mrc_profile *profile = view->profile;

	if (nla_put_uint(skb, MRC_A_ID, view->id) ||
	    nla_put_u8(skb, MRC_A_STATE, profile ? profile->state : MRC_PROFILE_STATE_INIT) ||
	    nla_put_u32(skb, MRC_A_USERS, profile ? profile->users : 0))
		return -EMSGSIZE;
	if (!profile)
		return 0;
	if (profile->given & BIT(MRC_A_VENDOR_CONFIG) &&
	    nla_put(skb, MRC_A_VENDOR_CONFIG, MRC_VENDOR_CONFIG_SIZE, profile->vendor_config))
		return -EMSGSIZE;
	return view->ops->put(skb, dev, profile);
}

static int mrc_profile_read_id(struct genl_info *info, u64 *id)
{
	if (GENL_REQ_ATTR_CHECK(info, MRC_A_ID))
		return mrc_nl_refuse(info, NULL, -EINVAL, "the id is missing");
	*id = nla_get_uint(info->attrs[MRC_A_ID]);
	return 0;
}

static int mrc_nl_profile_get(struct genl_info *info, enum mrc_profile_kind kind)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(info);
	struct mrc_profile_view view = { .ops = mrc_profile_kinds[kind] };
	int err = PTR_ERR_OR_ZERO(dev) ?: mrc_profile_read_id(info, &view.id);

	if (err)
		return err;
	guard(mutex)(&dev->profiles->mutex);
	view.profile = mrc_profile_find(dev, kind, view.id);
	return mrc_nl_reply(info, GENLMSG_DEFAULT_SIZE, dev, mrc_profile_fill, &view);
}

static int mrc_nl_profile_dump(struct sk_buff *skb, struct netlink_callback *cb,
			       enum mrc_profile_kind kind)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(genl_info_dump(cb));
	u64 *last_id = (u64 *)cb->ctx;
	struct mrc_profile *profile;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	guard(mutex)(&dev->profiles->mutex);
	list_for_each_entry(profile, &dev->profiles->list[kind], node) {
		const struct mrc_profile_view view = { mrc_profile_kinds[kind], profile,
						       profile->id };

		if (profile->id <= get_unaligned(last_id))
			continue;
		if (mrc_nl_put(skb, genl_info_dump(cb), dev, mrc_profile_fill, &view))
			return -EMSGSIZE;
		put_unaligned(profile->id, last_id);
	}
	return 0;
}

static u32 mrc_profile_given(const struct genl_info *info, const struct mrc_profile_ops *ops)
{
	u32 attr, given = 0;

	for (attr = MRC_A_VENDOR_CONFIG; attr <= ops->last_attribute; attr++)
		if (info->attrs[attr])
			given |= BIT(attr);
	return given;
}

static int mrc_profile_check_step(struct mrc_device *dev, enum mrc_profile_kind kind,
				  const struct mrc_profile *profile, struct genl_info *info, u8 to)
{
	const struct nlattr *expected = info->attrs[MRC_A_EXPECTED_STATE];
	const struct nlattr *state = info->attrs[MRC_A_STATE];
	u8 from = profile ? profile->state : MRC_PROFILE_STATE_INIT;

	if (mrc_nl_u8(expected, from) != from)
		return mrc_nl_refuse(info, expected, -EINVAL, "it is %s, not %s",
				     mrc_profile_states[from],
				     mrc_profile_states[nla_get_u8(expected)]);
	if (abs(to - from) > 1)
		return mrc_nl_refuse(info, state, -EINVAL, "it must go offline between %s and %s",
				     mrc_profile_states[from], mrc_profile_states[to]);
	if (to == MRC_PROFILE_STATE_ONLINE || !profile || !profile->users)
		return 0;

	if (dev->profiles->chosen[kind] == profile)
		return mrc_nl_refuse(info, state, -EBUSY,
				     "it is the device's default; choose another first");
	if (kind == MRC_KIND_EV && container_of(profile, struct mrc_ev_profile, base)->prefixes)
		return mrc_nl_refuse(info, state, -EBUSY, "a prefix has it; delete that first");
	return mrc_nl_refuse(info, state, -EBUSY, "it is in use by %u %s%s", profile->users,
			     kind == MRC_KIND_FORMAT ? "online EV profile" : "QP",
			     str_plural(profile->users));
}

static int mrc_profile_change(struct mrc_device *dev, enum mrc_profile_kind kind,
			      struct mrc_profile *profile, struct genl_info *info, u8 state)
{
	const struct nlattr *vendor_config = info->attrs[MRC_A_VENDOR_CONFIG];
	u32 given = profile->given | mrc_profile_given(info, mrc_profile_kinds[kind]);
	int err;

	/* It has no user, but packets of its last may still be reading it. */
	if (profile->state == MRC_PROFILE_STATE_ONLINE && state != MRC_PROFILE_STATE_ONLINE)
		synchronize_net();
	err = mrc_profile_kinds[kind]->change(dev, profile, info, state, given);
	if (err)
		return err;

	if (vendor_config)
		nla_memcpy(profile->vendor_config, vendor_config, MRC_VENDOR_CONFIG_SIZE);
	profile->given = given;
	profile->state = state;
	return 0;
}

static int mrc_profile_create(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id,
			      struct genl_info *info, u8 state)
{
	struct mrc_profile *profile;
	int err;

	if (dev->profiles->count[kind] == MRC_MAX_PROFILES)
		return mrc_nl_refuse(info, NULL, -ENOMEM, "all %d %ss are in use", MRC_MAX_PROFILES,
				     mrc_profile_names[kind]);
	profile = mrc_profile_alloc(dev, kind, id);
	if (!profile)
		return -ENOMEM;
	err = mrc_profile_change(dev, kind, profile, info, state);
	if (err) {
		mrc_profile_free(kind, profile);
		return err;
	}

	mrc_profile_add(dev, kind, profile);
	return 0;
}

static int mrc_profile_set(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id,
			   struct genl_info *info)
{
	struct mrc_profile *profile = mrc_profile_find(dev, kind, id);
	u8 from = profile ? profile->state : MRC_PROFILE_STATE_INIT;
	u8 to = mrc_nl_u8(info->attrs[MRC_A_STATE], from);
	bool sets_more = mrc_profile_given(info, mrc_profile_kinds[kind]);
	int err = mrc_profile_check_step(dev, kind, profile, info, to);

	if (err)
		return err;
	if (to == from && !sets_more && !(profile && to == MRC_PROFILE_STATE_INIT &&
					  info->attrs[MRC_A_STATE]))
		return 0;

	if (!profile)
		err = mrc_profile_create(dev, kind, id, info, to);
	else if (to == MRC_PROFILE_STATE_INIT && (from != to || !sets_more))
		mrc_profile_delete(dev, kind, profile);
	else
		err = mrc_profile_change(dev, kind, profile, info, to);
	if (!err)
		mrc_notify_change(dev, mrc_profile_kinds[kind]->object, id, to);
	return err;
}

static int mrc_nl_profile_set(struct genl_info *info, enum mrc_profile_kind kind)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(info);
	u64 id = 0;
	int err = PTR_ERR_OR_ZERO(dev) ?: mrc_profile_read_id(info, &id);

	if (err)
		return err;
	if (!id)
		return mrc_nl_refuse(info, info->attrs[MRC_A_ID], -EINVAL,
				     "%s 0 is built in and cannot be changed",
				     mrc_profile_names[kind]);
	guard(mutex)(&dev->profiles->mutex);
	return mrc_profile_set(dev, kind, id, info);
}

int mrc_nl_format_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	return mrc_nl_profile_get(info, MRC_KIND_FORMAT);
}

int mrc_nl_format_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return mrc_nl_profile_dump(skb, cb, MRC_KIND_FORMAT);
}

int mrc_nl_format_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	return mrc_nl_profile_set(info, MRC_KIND_FORMAT);
}

int mrc_nl_ev_profile_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	return mrc_nl_profile_get(info, MRC_KIND_EV);
}

int mrc_nl_ev_profile_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return mrc_nl_profile_dump(skb, cb, MRC_KIND_EV);
}

int mrc_nl_ev_profile_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	return mrc_nl_profile_set(info, MRC_KIND_EV);
}

int mrc_nl_cc_profile_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	return mrc_nl_profile_get(info, MRC_KIND_CC);
}

int mrc_nl_cc_profile_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return mrc_nl_profile_dump(skb, cb, MRC_KIND_CC);
}

int mrc_nl_cc_profile_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	return mrc_nl_profile_set(info, MRC_KIND_CC);
}
