// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What formats, EV profiles and CC profiles share: ids, states and users (spec 10.2.2). */

#include "control/control.h"

static_assert((int)MRC_A_EV_PROFILE_VENDOR_CONFIG == MRC_A_VENDOR_CONFIG);
static_assert((int)MRC_A_CC_PROFILE_VENDOR_CONFIG == MRC_A_VENDOR_CONFIG);

static const struct mrc_profile_ops *const kinds[] = {
	[MRC_KIND_FORMAT] = &mrc_format_ops,
	[MRC_KIND_EV] = &mrc_ev_profile_ops,
	[MRC_KIND_CC] = &mrc_cc_profile_ops,
};

/* Ample for a tool to rebuild a profile. */
#define SUSPENSION_WAIT (5 * HZ)

static const struct {
	u32 mask;
	u8 attribute;
} defaults[MRC_PROFILE_KINDS] = {
	[MRC_KIND_EV] = { MRC_DEFAULT_MASK_EV_PROFILE, MRC_A_DEVICE_DEFAULT_EV_PROFILE },
	[MRC_KIND_CC] = { MRC_DEFAULT_MASK_CC_PROFILE, MRC_A_DEVICE_DEFAULT_CC_PROFILE },
};

static const char *const state_names[] = {
	[MRC_PROFILE_STATE_INIT] = "init",
	[MRC_PROFILE_STATE_OFFLINE] = "offline",
	[MRC_PROFILE_STATE_ONLINE] = "online",
};

struct mrc_profile *mrc_profile_find(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id)
{
	struct mrc_profile *profile;

	lockdep_assert_held(&dev->profiles.mutex);

	list_for_each_entry(profile, &dev->profiles.list[kind], node)
		if (profile->id >= id)
			return profile->id == id ? profile : NULL;
	return NULL;
}

static bool mrc_default_is_suspended(const struct mrc_device *dev, enum mrc_profile_kind kind)
{
	return READ_ONCE(dev->profiles.suspended) & defaults[kind].mask;
}

/* A QP keeps its profiles for life, so it must not take one that only stands in. */
static bool mrc_default_await(struct mrc_device *dev, enum mrc_profile_kind kind)
{
	struct mrc_profiles *profiles = &dev->profiles;
	long left = SUSPENSION_WAIT;

	while (mrc_default_is_suspended(dev, kind) && left > 0 && !READ_ONCE(dev->leaving)) {
		mutex_unlock(&profiles->mutex);
		left = wait_event_killable_timeout(profiles->resumed,
						   !mrc_default_is_suspended(dev, kind) ||
						   READ_ONCE(dev->leaving), left);
		mutex_lock(&profiles->mutex);
	}
	if (!mrc_default_is_suspended(dev, kind))
		return true;
	if (!left)
		mrc_log_refusal(&dev->ibdev,
				"cannot connect: a change of the default %s is unfinished; run mrcctl apply again, or set the default\n",
				kinds[kind]->name);
	return false;
}

void mrc_defaults_suspend(struct mrc_device *dev, const struct genl_info *info)
{
	u32 suspended = dev->profiles.suspended;
	int kind;

	lockdep_assert_held(&dev->profiles.mutex);

	for (kind = MRC_KIND_EV; kind < MRC_PROFILE_KINDS; kind++)
		if (info->attrs[defaults[kind].attribute])
			suspended &= ~defaults[kind].mask;
	WRITE_ONCE(dev->profiles.suspended,
		   mrc_nl_u32(info->attrs[MRC_A_DEVICE_SUSPENDED_DEFAULTS], suspended));
	wake_up_all(&dev->profiles.resumed);
}

struct mrc_profile *mrc_profile_get(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id)
{
	struct mrc_profile *profile;

	guard(mutex)(&dev->profiles.mutex);
	if (!id && !mrc_default_await(dev, kind))
		return NULL;
	profile = id ? mrc_profile_find(dev, kind, id) : dev->profiles.chosen[kind];
	if (!profile || profile->state != MRC_PROFILE_STATE_ONLINE)
		return NULL;
	profile->users++;
	return profile;
}

void mrc_profile_put(struct mrc_device *dev, struct mrc_profile *profile)
{
	if (!profile)
		return;
	mutex_lock(&dev->profiles.mutex);
	profile->users--;
	mutex_unlock(&dev->profiles.mutex);
}

void mrc_profile_choose(struct mrc_device *dev, enum mrc_profile_kind kind,
			struct mrc_profile *profile)
{
	struct mrc_profile **chosen = &dev->profiles.chosen[kind];

	if (*chosen)
		(*chosen)->users--;
	profile->users++;
	/* Pairs with the load in mrc_default_ev_profile(). */
	smp_store_release(chosen, profile);
}

static void free_profile(struct mrc_device *dev, enum mrc_profile_kind kind,
			 struct mrc_profile *profile)
{
	if (kinds[kind]->release)
		kinds[kind]->release(dev, profile);
	kfree(profile);
}

static struct mrc_profile *alloc_profile(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id)
{
	struct mrc_profile *profile = kzalloc(kinds[kind]->size, GFP_KERNEL);

	if (!profile)
		return NULL;
	profile->id = id;
	if (!kinds[kind]->init(dev, profile))
		return profile;
	kfree(profile);
	return NULL;
}

int mrc_profiles_init(struct mrc_device *dev)
{
	struct mrc_profiles *profiles = &dev->profiles;
	int kind;

	mutex_init(&profiles->mutex);
	init_waitqueue_head(&profiles->resumed);
	for (kind = 0; kind < MRC_PROFILE_KINDS; kind++)
		INIT_LIST_HEAD(&profiles->list[kind]);

	for (kind = 0; kind < MRC_PROFILE_KINDS; kind++) {
		struct mrc_profile *built_in = alloc_profile(dev, kind, 0);

		if (!built_in)
			return -ENOMEM;
		built_in->state = MRC_PROFILE_STATE_ONLINE;
		built_in->given = ~BIT(MRC_A_VENDOR_CONFIG) & U32_MAX;
		list_add(&built_in->node, &profiles->list[kind]);
		mrc_profile_choose(dev, kind, built_in);
	}
	return 0;
}

void mrc_profiles_free(struct mrc_device *dev)
{
	struct mrc_profile *profile, *next;
	int kind;

	for (kind = 0; kind < MRC_PROFILE_KINDS; kind++) {
		list_for_each_entry_safe(profile, next, &dev->profiles.list[kind], node) {
			/* No QP is left, so only the device can be a user of these. */
			WARN_ON(kind != MRC_KIND_FORMAT &&
				profile->users != (profile == dev->profiles.chosen[kind]));
			free_profile(dev, kind, profile);
		}
	}
	mutex_destroy(&dev->profiles.mutex);
}

struct view {
	const struct mrc_profile_ops *ops;
	const struct mrc_profile *profile;	/* NULL if the id is unused */
	u64 id;
};

static int put_profile(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct view *view = object;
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

static int require_id(struct genl_info *info, u64 *id)
{
	if (GENL_REQ_ATTR_CHECK(info, MRC_A_ID))
		return mrc_nl_refuse(info, NULL, -EINVAL, "the id is missing");
	*id = nla_get_uint(info->attrs[MRC_A_ID]);
	return 0;
}

static int get(struct genl_info *info, enum mrc_profile_kind kind)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(info);
	struct view view = { .ops = kinds[kind] };
	int err = PTR_ERR_OR_ZERO(dev) ?: require_id(info, &view.id);

	if (err)
		return err;
	guard(mutex)(&dev->profiles.mutex);
	view.profile = mrc_profile_find(dev, kind, view.id);
	return mrc_nl_reply(info, GENLMSG_DEFAULT_SIZE, dev, put_profile, &view);
}

static int dump(struct sk_buff *skb, struct netlink_callback *cb, enum mrc_profile_kind kind)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(genl_info_dump(cb));
	u64 *last_id = (u64 *)cb->ctx;
	struct mrc_profile *profile;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	guard(mutex)(&dev->profiles.mutex);
	list_for_each_entry(profile, &dev->profiles.list[kind], node) {
		const struct view view = { kinds[kind], profile, profile->id };

		if (profile->id <= get_unaligned(last_id))
			continue;
		if (mrc_nl_put(skb, genl_info_dump(cb), dev, put_profile, &view))
			return -EMSGSIZE;
		put_unaligned(profile->id, last_id);
	}
	return 0;
}

static u32 given_in(const struct genl_info *info, const struct mrc_profile_ops *ops)
{
	u32 attr, given = 0;

	for (attr = MRC_A_VENDOR_CONFIG; attr <= ops->last_attribute; attr++)
		if (info->attrs[attr])
			given |= BIT(attr);
	return given;
}

static int check_step(struct mrc_device *dev, enum mrc_profile_kind kind,
		      const struct mrc_profile *profile, struct genl_info *info, u8 to)
{
	const struct nlattr *expected = info->attrs[MRC_A_EXPECTED_STATE];
	const struct nlattr *state = info->attrs[MRC_A_STATE];
	u8 from = profile ? profile->state : MRC_PROFILE_STATE_INIT;

	if (mrc_nl_u8(expected, from) != from)
		return mrc_nl_refuse(info, expected, -EINVAL, "it is %s, not %s", state_names[from],
				     state_names[nla_get_u8(expected)]);
	if (abs(to - from) > 1)
		return mrc_nl_refuse(info, state, -EINVAL, "it must go offline between %s and %s",
				     state_names[from], state_names[to]);
	if (to == MRC_PROFILE_STATE_ONLINE || !profile || !profile->users)
		return 0;

	if (dev->profiles.chosen[kind] == profile)
		return mrc_nl_refuse(info, state, -EBUSY,
				     "it is the device's default; choose another first");
	return mrc_nl_refuse(info, state, -EBUSY, "it is in use by %u %s%s", profile->users,
			     kind == MRC_KIND_FORMAT ? "online EV profile" : "QP",
			     str_plural(profile->users));
}

static int change(struct mrc_device *dev, enum mrc_profile_kind kind, struct mrc_profile *profile,
		  struct genl_info *info, u8 state)
{
	const struct nlattr *vendor_config = info->attrs[MRC_A_VENDOR_CONFIG];
	u32 given = profile->given | given_in(info, kinds[kind]);
	int err;

	/* It has no user, but packets of its last may still be reading it. */
	if (profile->state == MRC_PROFILE_STATE_ONLINE && state != MRC_PROFILE_STATE_ONLINE)
		synchronize_net();
	err = kinds[kind]->change(dev, profile, info, state, given);
	if (err)
		return err;

	if (vendor_config)
		nla_memcpy(profile->vendor_config, vendor_config, MRC_VENDOR_CONFIG_SIZE);
	profile->given = given;
	profile->state = state;
	return 0;
}

static int create(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id,
		  struct genl_info *info, u8 state)
{
	struct mrc_profiles *profiles = &dev->profiles;
	struct mrc_profile *profile, *before;
	int err;

	if (profiles->count[kind] == MRC_MAX_PROFILES)
		return mrc_nl_refuse(info, NULL, -ENOMEM, "all %d %ss are in use", MRC_MAX_PROFILES,
				     kinds[kind]->name);
	profile = alloc_profile(dev, kind, id);
	if (!profile)
		return -ENOMEM;
	err = change(dev, kind, profile, info, state);
	if (err) {
		free_profile(dev, kind, profile);
		return err;
	}

	/* The built-in one comes before any. */
	list_for_each_entry_reverse(before, &profiles->list[kind], node) {
		if (before->id < id) {
			list_add(&profile->node, &before->node);
			break;
		}
	}
	profiles->count[kind]++;
	return 0;
}

static void delete(struct mrc_device *dev, enum mrc_profile_kind kind, struct mrc_profile *profile)
{
	list_del(&profile->node);
	dev->profiles.count[kind]--;
	free_profile(dev, kind, profile);
}

static int set_locked(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id,
		      struct genl_info *info)
{
	struct mrc_profile *profile = mrc_profile_find(dev, kind, id);
	u8 from = profile ? profile->state : MRC_PROFILE_STATE_INIT;
	u8 to = mrc_nl_u8(info->attrs[MRC_A_STATE], from);
	bool sets_more = given_in(info, kinds[kind]);
	int err = check_step(dev, kind, profile, info, to);

	if (err)
		return err;
	if (to == from && !sets_more && !(profile && to == MRC_PROFILE_STATE_INIT &&
					  info->attrs[MRC_A_STATE]))
		return 0;

	if (!profile)
		err = create(dev, kind, id, info, to);
	else if (to == MRC_PROFILE_STATE_INIT && (from != to || !sets_more))
		delete(dev, kind, profile);
	else
		err = change(dev, kind, profile, info, to);
	if (!err)
		mrc_notify_change(dev, kinds[kind]->object, id, to);
	return err;
}

static int set(struct genl_info *info, enum mrc_profile_kind kind)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(info);
	u64 id = 0;
	int err = PTR_ERR_OR_ZERO(dev) ?: require_id(info, &id);

	if (err)
		return err;
	if (!id)
		return mrc_nl_refuse(info, info->attrs[MRC_A_ID], -EINVAL,
				     "%s 0 is built in and cannot be changed", kinds[kind]->name);
	guard(mutex)(&dev->profiles.mutex);
	return set_locked(dev, kind, id, info);
}

int mrc_nl_format_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	return get(info, MRC_KIND_FORMAT);
}

int mrc_nl_format_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return dump(skb, cb, MRC_KIND_FORMAT);
}

int mrc_nl_format_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	return set(info, MRC_KIND_FORMAT);
}

int mrc_nl_ev_profile_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	return get(info, MRC_KIND_EV);
}

int mrc_nl_ev_profile_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return dump(skb, cb, MRC_KIND_EV);
}

int mrc_nl_ev_profile_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	return set(info, MRC_KIND_EV);
}

int mrc_nl_cc_profile_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	return get(info, MRC_KIND_CC);
}

int mrc_nl_cc_profile_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return dump(skb, cb, MRC_KIND_CC);
}

int mrc_nl_cc_profile_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	return set(info, MRC_KIND_CC);
}
