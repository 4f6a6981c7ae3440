// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds, lists, replaces, denies and allows the single EVs of a profile. */

#include <linux/sched/signal.h>

#include "control/family.h"

struct mrc_ev_change {
	const struct nlattr *nest;
	u8 value[MRC_EV_SIZE];
	u8 new_value[MRC_EV_SIZE];
	u32 slot;
	u8 port;
	u8 new_port;
	bool by_slot;
	bool replaces;
	bool denies;
	bool all_copies;
};

struct mrc_slot_view {
	const struct mrc_ev_profile *profile;
	u32 slot;
};

int mrc_nl_put_slot(struct sk_buff *skb, const struct mrc_ev_profile *profile, u32 slot,
		    enum mrc_ev_status status)
{
	u32 size = profile->config.size;
	struct mrc_ev_slot entry;
	unsigned int sequence;
	u8 port;

	do {
		sequence = read_seqcount_begin(&profile->sequence);
		memcpy(entry.value, profile->table.slots[slot].value, MRC_EV_SIZE);
		memcpy(entry.wire, profile->table.slots[slot].wire, MRC_EV_SIZE);
		port = profile->table.evs[slot].port;
	} while (read_seqcount_retry(&profile->sequence, sequence));

	if (nla_put_uint(skb, MRC_A_EV_PROFILE, profile->base.id) ||
	    nla_put_u32(skb, MRC_A_EV_SLOT, slot) || nla_put_u8(skb, MRC_A_EV_PORT, port) ||
	    nla_put_u8(skb, MRC_A_EV_STATUS, status))
		return -EMSGSIZE;
	if (profile->config.source == MRC_EV_SOURCE_AUTO)
		return 0;
	return nla_put(skb, MRC_A_EV_VALUE, size, entry.value) ?:
	       nla_put(skb, MRC_A_EV_WIRE, size, entry.wire);
}

static int mrc_ev_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_slot_view *view = object;
	const struct mrc_ev_table *table = &view->profile->table;
	enum mrc_ev_status status = MRC_EV_STATUS_GOOD;

	if (table->evs[view->slot].denied)
		status = MRC_EV_STATUS_DENIED;
	else if (READ_ONCE(table->slots[view->slot].bad_peers))
		status = MRC_EV_STATUS_ASSUMED_BAD;
	return mrc_nl_put_slot(skb, view->profile, view->slot, status);
}

static struct mrc_ev_profile *mrc_ev_find_profile(const struct genl_info *info,
						  struct mrc_device *dev)
{
	const struct nlattr *id = info->attrs[MRC_A_EV_PROFILE];
	struct mrc_profile *base;

	if (!id)
		return ERR_PTR(mrc_nl_refuse(info, NULL, -EINVAL, "the profile's id is missing"));
	base = mrc_profile_find(dev, MRC_KIND_EV, nla_get_uint(id));
	if (!base || base->state == MRC_PROFILE_STATE_INIT)
		return ERR_PTR(mrc_nl_refuse(info, id, -EINVAL, "no EV profile %llu",
					     nla_get_uint(id)));
	return to_mrc_ev_profile(base);
}

static int mrc_ev_refuse_unknown(const struct genl_info *info, const struct nlattr *attr, u8 port)
{
	return mrc_nl_refuse(info, attr, -ENOENT, "the profile has no %s",
			     port ? "such EV on that port" : "empty slot");
}

int mrc_nl_ev_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(info);
	u8 port = mrc_nl_u8(info->attrs[MRC_A_EV_PORT], 0);
	struct mrc_slot_view view;
	u8 value[MRC_EV_SIZE];
	int err;

	err = PTR_ERR_OR_ZERO(dev) ?: mrc_nl_ev_value(info, info->attrs[MRC_A_EV_VALUE], value);
	if (err)
		return err;

	guard(mutex)(&dev->profiles->mutex);
	view.profile = mrc_ev_find_profile(info, dev);
	if (IS_ERR(view.profile))
		return PTR_ERR(view.profile);
	view.slot = mrc_ev_table_find(&view.profile->table, value, port, MRC_NO_EV);
	if (view.slot >= mrc_listed_evs(view.profile))
		return mrc_ev_refuse_unknown(info, info->attrs[MRC_A_EV_VALUE], port);
	return mrc_nl_reply(info, GENLMSG_DEFAULT_SIZE, dev, mrc_ev_fill, &view);
}

int mrc_nl_ev_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	const struct genl_info *info = genl_info_dump(cb);
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(info);
	struct mrc_slot_view view;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	guard(mutex)(&dev->profiles->mutex);
	view.profile = mrc_ev_find_profile(info, dev);
	if (IS_ERR(view.profile))
		return PTR_ERR(view.profile);
	for (; cb->args[0] < mrc_listed_evs(view.profile); cb->args[0]++) {
		view.slot = cb->args[0];
		if (mrc_nl_put(skb, info, dev, mrc_ev_fill, &view))
			return -EMSGSIZE;
	}
	return 0;
}

static int mrc_ev_change_read(struct genl_info *info, const struct nlattr *nest,
			      struct mrc_ev_change *change)
{
	struct nlattr *attrs[MRC_A_EV_CHANGE_MAX + 1];
	int err = nla_parse_nested(attrs, MRC_A_EV_CHANGE_MAX, nest, mrc_ev_change_nl_policy,
				   info->extack);
	u8 status;

	if (err)
		return err;
	status = mrc_nl_u8(attrs[MRC_A_EV_CHANGE_STATUS], MRC_EV_STATUS_GOOD);
	if (status != MRC_EV_STATUS_GOOD && status != MRC_EV_STATUS_DENIED)
		return mrc_nl_refuse(info, nest, -EINVAL,
				     "an EV can be set only to good or denied");
	if (attrs[MRC_A_EV_CHANGE_NEW_VALUE] && !attrs[MRC_A_EV_CHANGE_NEW_PORT])
		return mrc_nl_refuse(info, nest, -EINVAL, "a new value needs a new port");

	*change = (struct mrc_ev_change){
		.nest = nest,
		.slot = mrc_nl_u32(attrs[MRC_A_EV_CHANGE_SLOT], 0),
		.port = mrc_nl_u8(attrs[MRC_A_EV_CHANGE_PORT], 0),
		.new_port = mrc_nl_u8(attrs[MRC_A_EV_CHANGE_NEW_PORT], 0),
		.by_slot = attrs[MRC_A_EV_CHANGE_SLOT],
		.replaces = attrs[MRC_A_EV_CHANGE_NEW_PORT],
		.denies = status == MRC_EV_STATUS_DENIED,
		.all_copies = attrs[MRC_A_EV_CHANGE_ALL_COPIES],
	};
	return mrc_nl_ev_value(info, attrs[MRC_A_EV_CHANGE_VALUE], change->value) ?:
	       mrc_nl_ev_value(info, attrs[MRC_A_EV_CHANGE_NEW_VALUE], change->new_value);
}

static int mrc_ev_change_check(const struct mrc_ev_profile *profile, struct genl_info *info,
			       const struct mrc_ev_change *change)
{
	const struct nlattr *nest = change->nest;

	if (profile->config.source != MRC_EV_SOURCE_EXPLICIT)
		return mrc_nl_refuse(info, nest, -EINVAL,
				     "only the EVs of an explicit profile can be replaced");
	if (change->new_port > profile->dev->ibdev.phys_port_cnt ||
	    (!change->new_port && memchr_inv(change->new_value, 0, MRC_EV_SIZE)))
		return mrc_nl_refuse_port(info, profile->dev, nest, change->new_port);
	if (!change->new_port && profile->base.state == MRC_PROFILE_STATE_ONLINE)
		return mrc_nl_refuse(info, nest, -EINVAL,
				     "an online profile can have no empty slot");
	if (!mrc_ev_fits(&profile->config, change->new_value))
		return mrc_nl_refuse(info, nest, -EINVAL,
				     "the EV is wider than the format's %u bits",
				     profile->config.size * BITS_PER_BYTE);
	return 0;
}

static void mrc_ev_change_slot(struct mrc_ev_profile *profile, u32 slot,
			       const struct mrc_ev_change *change)
{
	const struct mrc_ev_table *table = &profile->table;

	/* To replace an EV by itself is to set its state. */
	if (change->replaces && (change->new_port != table->evs[slot].port ||
				 memcmp(change->new_value, table->slots[slot].value, MRC_EV_SIZE)))
		mrc_ev_store(profile, slot, change->new_value, change->new_port,
			     change->denies && change->new_port);
	else if (table->evs[slot].port)
		mrc_ev_deny(profile, slot, change->denies);
}

/* Of several copies, one that is not yet as asked, so that asking again gets further. */
static u32 mrc_ev_change_choose_copy(const struct mrc_ev_table *table, u32 first,
				     const struct mrc_ev_change *change)
{
	u32 slot = first;

	while (!change->replaces && slot != MRC_NO_EV &&
	       table->evs[slot].denied == change->denies)
		slot = mrc_ev_table_find(table, change->value, change->port, slot);
	return slot == MRC_NO_EV ? first : slot;
}

static int mrc_ev_change_apply(struct mrc_ev_profile *profile, struct genl_info *info,
			       const struct mrc_ev_change *change)
{
	const struct mrc_ev_table *table = &profile->table;
	u32 slot = change->by_slot ? change->slot :
		   mrc_ev_table_find(table, change->value, change->port, MRC_NO_EV);
	int err = change->replaces ? mrc_ev_change_check(profile, info, change) : 0;

	if (err)
		return err;
	if (slot >= mrc_listed_evs(profile))
		return mrc_ev_refuse_unknown(info, change->nest, change->by_slot || change->port);

	if (change->by_slot || !change->all_copies) {
		if (!change->by_slot)
			slot = mrc_ev_change_choose_copy(table, slot, change);
		mrc_ev_change_slot(profile, slot, change);
		return 0;
	}
	/* A changed slot goes to the head of its chain, and so is not met again. */
	while (slot != MRC_NO_EV) {
		u32 next = mrc_ev_table_find(table, change->value, change->port, slot);

		mrc_ev_change_slot(profile, slot, change);
		slot = next;
		cond_resched();
	}
	return 0;
}

static int mrc_ev_change_apply_all(struct mrc_device *dev, struct genl_info *info, bool *was_in_use)
{
	struct mrc_ev_profile *profile;
	const struct nlattr *nest = NULL;
	bool changed = false;
	int err = 0;

	guard(mutex)(&dev->profiles->mutex);
	profile = mrc_ev_find_profile(info, dev);
	if (IS_ERR(profile))
		return PTR_ERR(profile);

	while ((nest = mrc_nl_next(info, MRC_A_EV_CHANGE, nest))) {
		struct mrc_ev_change change;

		if (fatal_signal_pending(current))
			err = -EINTR;
		else
			err = mrc_ev_change_read(info, nest, &change) ?:
			      mrc_ev_change_apply(profile, info, &change);
		if (err)
			break;
		changed = true;
		cond_resched();
	}
	if (changed) {
		mrc_ev_profile_on_change(profile);
		mrc_notify_change(dev, MRC_OBJECT_EV_PROFILE, profile->base.id,
				  profile->base.state);
	}
	*was_in_use = changed && profile->base.users;
	return err;
}

int mrc_nl_ev_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(info);
	bool was_in_use = false;
	int err = PTR_ERR_OR_ZERO(dev) ?: mrc_ev_change_apply_all(dev, info, &was_in_use);

	/* A packet that has read its EV is then in a queue, or gone. */
	if (was_in_use)
		synchronize_net();
	return err;
}
