// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A device's settings and default profiles. */

#include "control/family.h"

#define FIELD(...) { offsetof(struct mrc_settings, __VA_ARGS__), \
		     sizeof_field(struct mrc_settings, __VA_ARGS__) }

/* Each attribute has the size of its member, and the policy keeps a bool to 0 or 1. */
static const struct {
	u8 offset;
	u8 size;
} mrc_setting_fields[MRC_A_DEVICE_MAX + 1] = {
	[MRC_A_DEVICE_UDP_PORT] = FIELD(udp_port),
	[MRC_A_DEVICE_DSCP_NO_TRIM] = FIELD(dscp[MRC_DSCP_NO_TRIM]),
	[MRC_A_DEVICE_DSCP_TRIMMABLE] = FIELD(dscp[MRC_DSCP_TRIMMABLE]),
	[MRC_A_DEVICE_DSCP_RESEND] = FIELD(dscp[MRC_DSCP_RESEND]),
	[MRC_A_DEVICE_DSCP_TRIMMED] = FIELD(dscp[MRC_DSCP_TRIMMED]),
	[MRC_A_DEVICE_DSCP_TRIMMED_LASTHOP] = FIELD(dscp[MRC_DSCP_TRIMMED_LASTHOP]),
	[MRC_A_DEVICE_DSCP_CONTROL] = FIELD(dscp[MRC_DSCP_CONTROL]),
	[MRC_A_DEVICE_TRIM_NACKS] = FIELD(responder.trim_nacks),
	[MRC_A_DEVICE_SACK_THRESHOLD] = FIELD(responder.sack_threshold),
	[MRC_A_DEVICE_MPR_LIMIT] = FIELD(responder.mpr_limit),
	[MRC_A_DEVICE_WINDOW_PENALTY] = FIELD(responder.window_penalty),
	[MRC_A_DEVICE_RESTORE_WINDOW] = FIELD(responder.restore_window),
	[MRC_A_DEVICE_CHAOS_SEED] = FIELD(chaos.seed),
	[MRC_A_DEVICE_CHAOS_DROP] = FIELD(chaos.drop),
	[MRC_A_DEVICE_CHAOS_DUPLICATE] = FIELD(chaos.duplicate),
	[MRC_A_DEVICE_CHAOS_REORDER] = FIELD(chaos.reorder),
	[MRC_A_DEVICE_CHAOS_DELAY_US] = FIELD(chaos.delay_us),
	[MRC_A_DEVICE_CHAOS_NACK] = FIELD(chaos.nack),
	[MRC_A_DEVICE_CHAOS_NACK_REASON] = FIELD(chaos.nack_reason),
	[MRC_A_DEVICE_MRC_ONLY] = FIELD(mrc_only),
};

static const u8 mrc_default_attrs[MRC_PROFILE_KINDS] = {
	[MRC_KIND_EV] = MRC_A_DEVICE_DEFAULT_EV_PROFILE,
	[MRC_KIND_CC] = MRC_A_DEVICE_DEFAULT_CC_PROFILE,
};

static int mrc_settings_fill(struct sk_buff *skb, const struct mrc_device *dev,
			     const struct net *net)
{
	const struct net_device *netdev;
	const void *settings;
	int attr, err;

	guard(rcu)();
	netdev = mrc_device_netdev(dev);
	settings = mrc_device_settings(dev);
	if (netdev && !net_eq(dev_net(netdev), net))
		err = nla_put_flag(skb, MRC_A_DEVICE_FOREIGN);
	else
		err = nla_put_u32(skb, MRC_A_DEVICE_IFINDEX,
				  netdev ? READ_ONCE(netdev->ifindex) : 0);
	for (attr = 0; !err && attr < ARRAY_SIZE(mrc_setting_fields); attr++)
		if (mrc_setting_fields[attr].size)
			err = nla_put(skb, attr, mrc_setting_fields[attr].size,
				      settings + mrc_setting_fields[attr].offset);
	return err;
}

static int mrc_device_fill(struct sk_buff *skb, struct mrc_device *dev, const void *net)
{
	const u32 *sequence = dev->events->sequence;
	struct mrc_profiles *profiles = dev->profiles;

	guard(mutex)(&profiles->mutex);
	return mrc_settings_fill(skb, dev, net) ?:
	       nla_put_u8(skb, MRC_A_DEVICE_PORT_COUNT, dev->ibdev.phys_port_cnt) ?:
	       nla_put_uint(skb, MRC_A_DEVICE_DEFAULT_EV_PROFILE,
			    profiles->chosen[MRC_KIND_EV]->id) ?:
	       nla_put_uint(skb, MRC_A_DEVICE_DEFAULT_CC_PROFILE,
			    profiles->chosen[MRC_KIND_CC]->id) ?:
	       nla_put_u32(skb, MRC_A_DEVICE_SUSPENDED_DEFAULTS, profiles->suspended) ?:
	       nla_put_u32(skb, MRC_A_DEVICE_FREE_EVS, MRC_MAX_DEVICE_EVS - profiles->evs) ?:
	       nla_put_u32(skb, MRC_A_DEVICE_EV_SEQUENCE, READ_ONCE(sequence[MRC_NLGRP_EV])) ?:
	       nla_put_u32(skb, MRC_A_DEVICE_PATH_SEQUENCE, READ_ONCE(sequence[MRC_NLGRP_PATH])) ?:
	       nla_put_u32(skb, MRC_A_DEVICE_CHANGE_SEQUENCE,
			   READ_ONCE(sequence[MRC_NLGRP_CHANGE]));
}

int mrc_nl_device_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(info);

	return PTR_ERR_OR_ZERO(dev) ?:
	       mrc_nl_reply(info, GENLMSG_DEFAULT_SIZE, dev, mrc_device_fill, genl_info_net(info));
}

int mrc_nl_device_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	const struct genl_info *info = genl_info_dump(cb);
	struct net *net = genl_info_net(info);
	struct mrc_device *dev;

	while ((dev = mrc_nl_next_device(net, cb->args[0]))) {
		int err = mrc_nl_put(skb, info, dev, mrc_device_fill, net);

		cb->args[0] = dev->ibdev.index + !err;
		ib_device_put(&dev->ibdev);
		if (err)
			return err;
	}
	return 0;
}

static int mrc_settings_move_port(struct mrc_device *dev, struct genl_info *info, u16 udp_port)
{
	const struct nlattr *attr = info->attrs[MRC_A_DEVICE_UDP_PORT];
	int err = attr ? mrc_addresses_move_port(dev, udp_port) : 0;

	if (err == -EADDRINUSE)
		return mrc_nl_refuse(info, attr, err, "another socket has UDP port %u", udp_port);
	if (err == -EACCES)
		return mrc_nl_refuse(info, attr, err, "UDP port %u needs CAP_NET_BIND_SERVICE",
				     udp_port);
	return err;
}

static int mrc_settings_change(struct mrc_device *dev, struct genl_info *info)
{
	struct mrc_settings *old, *new;
	bool chaos_changed = false;
	const char *fault;
	int attr, err;

	old = rcu_dereference_protected(dev->settings, lockdep_is_held(&dev->profiles->mutex));
	new = kmemdup(old, sizeof(*old), GFP_KERNEL);
	if (!new)
		return -ENOMEM;

	for (attr = 0; attr < ARRAY_SIZE(mrc_setting_fields); attr++) {
		if (!mrc_setting_fields[attr].size || !info->attrs[attr])
			continue;
		nla_memcpy((void *)new + mrc_setting_fields[attr].offset, info->attrs[attr],
			   mrc_setting_fields[attr].size);
		chaos_changed |= attr >= MRC_A_DEVICE_CHAOS_SEED &&
				 attr <= MRC_A_DEVICE_CHAOS_NACK_REASON;
	}

	fault = mrc_settings_fault(new);
	if (fault)
		GENL_SET_ERR_MSG_FMT(info, "%s", fault);
	err = fault ? -EINVAL : mrc_settings_move_port(dev, info, new->udp_port);
	if (err) {
		kfree(new);
		return err;
	}

	if (chaos_changed)
		mrc_chaos_seed(dev, new->chaos.seed);
	rcu_assign_pointer(dev->settings, new);
	kfree_rcu(old, rcu);
	return 0;
}

static int mrc_defaults_find(struct mrc_device *dev, struct genl_info *info,
			     struct mrc_profile **defaults)
{
	int kind;

	for (kind = MRC_KIND_EV; kind < MRC_PROFILE_KINDS; kind++) {
		const struct nlattr *id = info->attrs[mrc_default_attrs[kind]];

		defaults[kind] = id ? mrc_profile_find(dev, kind, nla_get_uint(id)) :
				      dev->profiles->chosen[kind];
		if (!defaults[kind] || defaults[kind]->state != MRC_PROFILE_STATE_ONLINE)
			return mrc_nl_refuse(info, id, -EINVAL, "profile %llu %s", nla_get_uint(id),
					     defaults[kind] ? "is not online" : "does not exist");
	}
	return 0;
}

/* Choosing a default ends its suspension, unless the request says otherwise. */
static u32 mrc_defaults_suspended_after(const struct mrc_device *dev, const struct genl_info *info)
{
	u32 suspended = dev->profiles->suspended;

	if (info->attrs[MRC_A_DEVICE_DEFAULT_EV_PROFILE])
		suspended &= ~MRC_DEFAULT_MASK_EV_PROFILE;
	if (info->attrs[MRC_A_DEVICE_DEFAULT_CC_PROFILE])
		suspended &= ~MRC_DEFAULT_MASK_CC_PROFILE;
	return mrc_nl_u32(info->attrs[MRC_A_DEVICE_SUSPENDED_DEFAULTS], suspended);
}

int mrc_nl_device_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(info);
	struct mrc_profile *defaults[MRC_PROFILE_KINDS];
	int err;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	guard(mutex)(&dev->profiles->mutex);
	err = mrc_defaults_find(dev, info, defaults) ?: mrc_settings_change(dev, info);
	if (err)
		return err;
	mrc_profile_choose(dev, MRC_KIND_EV, defaults[MRC_KIND_EV]);
	mrc_profile_choose(dev, MRC_KIND_CC, defaults[MRC_KIND_CC]);
	mrc_defaults_suspend(dev, mrc_defaults_suspended_after(dev, info));
	mrc_notify_change(dev, MRC_OBJECT_DEVICE, 0, 1);
	return 0;
}
