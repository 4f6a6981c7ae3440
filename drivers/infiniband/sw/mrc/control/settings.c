// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A device's settings over generic netlink; see Documentation/netlink/specs/mrc.yaml. */

#include <linux/sizes.h>

#include "control/netlink_gen.h"
#include "net/net.h"

#define MAX_DSCP 63

const struct mrc_settings mrc_default_settings = {
	/* As the specification prints it, which leaves RoCE's 4791 to rxe. */
	.udp_port = 4971,
	.dscp = {
		[MRC_DSCP_NO_TRIM] = MRC_DSCP_UNSET,
		[MRC_DSCP_TRIMMABLE] = MRC_DSCP_UNSET,
		[MRC_DSCP_RESEND] = MRC_DSCP_UNSET,
		[MRC_DSCP_CONTROL] = 48,
		[MRC_DSCP_TRIMMED] = 49,
		[MRC_DSCP_TRIMMED_LASTHOP] = 50,
	},
	.responder.sack_threshold = MRC_DEFAULT_SACK_THRESHOLD,
	.responder.trim_nacks = true,
	.chaos.delay_us = 1000,
	.chaos.nack_reason = MRC_NACK_NO_PKT_BUFFER,
};

#define FIELD(...) { offsetof(struct mrc_settings, __VA_ARGS__), \
		     sizeof_field(struct mrc_settings, __VA_ARGS__) }

/* Each attribute has the size of its member, and the policy keeps a bool to 0 or 1. */
static const struct {
	u8 offset;
	u8 size;
} fields[MRC_A_DEVICE_MAX + 1] = {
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
};

/* Serialises changes to all devices. */
static DEFINE_MUTEX(settings_mutex);

/* Returns a counted device whose netdev is in the caller's namespace. */
static struct mrc_device *get_named_device(struct genl_info *info, int *ifindex)
{
	struct nlattr *name = info->attrs[MRC_A_DEVICE_NAME];
	struct net_device *netdev = NULL;
	struct ib_device *ibdev;
	bool visible = false;

	if (GENL_REQ_ATTR_CHECK(info, MRC_A_DEVICE_NAME))
		return ERR_PTR(-EINVAL);

	ibdev = ib_device_get_by_name(nla_data(name), MRC_DRIVER_ID);
	if (ibdev)
		netdev = ib_device_get_netdev(ibdev, MRC_PORT);
	if (netdev) {
		visible = net_eq(dev_net(netdev), genl_info_net(info));
		*ifindex = READ_ONCE(netdev->ifindex);
		dev_put(netdev);
	}
	if (visible)
		return to_mrc_device(ibdev);

	if (ibdev)
		ib_device_put(ibdev);
	NL_SET_ERR_MSG_ATTR(info->extack, name, "no such MRC device in this network namespace");
	return ERR_PTR(-ENODEV);
}

static int put_device_message(struct sk_buff *skb, const struct genl_info *info,
			      const struct mrc_device *dev, int ifindex)
{
	void *header = genlmsg_iput(skb, info);
	const void *settings;
	int attr, err;

	if (!header)
		return -EMSGSIZE;

	err = nla_put_string(skb, MRC_A_DEVICE_NAME, dev->ibdev.name) ?:
	      nla_put_u32(skb, MRC_A_DEVICE_IFINDEX, ifindex);
	rcu_read_lock();
	settings = mrc_device_settings(dev);
	for (attr = 0; !err && attr < ARRAY_SIZE(fields); attr++)
		if (fields[attr].size)
			err = nla_put(skb, attr, fields[attr].size, settings + fields[attr].offset);
	rcu_read_unlock();

	if (err)
		genlmsg_cancel(skb, header);
	else
		genlmsg_end(skb, header);
	return err;
}

int mrc_nl_device_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev;
	struct sk_buff *reply;
	int ifindex, err;

	dev = get_named_device(info, &ifindex);
	if (IS_ERR(dev))
		return PTR_ERR(dev);

	reply = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	err = reply ? put_device_message(reply, info, dev, ifindex) : -ENOMEM;
	ib_device_put(&dev->ibdev);
	if (!err)
		return genlmsg_reply(reply, info);
	nlmsg_free(reply);
	return err;
}

int mrc_nl_device_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct net_device *netdev;

	guard(rcu)();
	for_each_netdev_dump(sock_net(skb->sk), netdev, cb->args[0]) {
		struct ib_device *ibdev = ib_device_get_by_netdev(netdev, MRC_DRIVER_ID);
		int err;

		if (!ibdev)
			continue;
		err = put_device_message(skb, genl_info_dump(cb), to_mrc_device(ibdev),
					 netdev->ifindex);
		ib_device_put(ibdev);
		if (err)
			return err;
	}
	return 0;
}

static const char *find_fault_in_code_points(const struct mrc_settings *settings)
{
	static const u8 untrimmed[] = {
		MRC_DSCP_NO_TRIM, MRC_DSCP_TRIMMABLE, MRC_DSCP_RESEND, MRC_DSCP_CONTROL,
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(untrimmed); i++) {
		u8 dscp = settings->dscp[untrimmed[i]];

		if (dscp > MAX_DSCP && dscp != MRC_DSCP_UNSET)
			return "a data DSCP must be 0 to 63, or 255 for unset";
		if (mrc_settings_trim_reason(settings, dscp))
			return "data and control DSCPs must differ from the trimmed ones";
	}
	if (settings->dscp[MRC_DSCP_NO_TRIM] == MRC_DSCP_UNSET &&
	    mrc_settings_trim_reason(settings, 0))
		return "data has DSCP 0 until dscp-no-trim is set, so 0 cannot mean trimmed";
	return NULL;
}

static const char *find_fault(const struct mrc_settings *settings)
{
	const struct mrc_chaos_settings *chaos = &settings->chaos;

	if (settings->responder.sack_threshold > SZ_1G)
		return "sack-threshold must be at most 1073741824 bytes";
	if (max(max(chaos->drop, chaos->duplicate), max(chaos->reorder, chaos->nack)) >
	    MRC_CHAOS_ALWAYS)
		return "a chaos rate must be at most 1000000 per million";
	if (!chaos->delay_us || chaos->delay_us > MRC_CHAOS_MAX_DELAY_US)
		return "chaos-delay-us must be 1 to 1000000";
	if (!mrc_nack_is_known(chaos->nack_reason) || mrc_nack_is_trim(chaos->nack_reason))
		return "chaos-nack-reason must be 0x06, 0x07, 0x0a, 0x0b or 0x19";
	return find_fault_in_code_points(settings);
}

static int change_settings(struct mrc_device *dev, struct genl_info *info)
{
	struct mrc_settings *old, *new;
	bool chaos_changed = false;
	const char *fault;
	int attr;

	guard(mutex)(&settings_mutex);
	old = rcu_dereference_protected(dev->settings, lockdep_is_held(&settings_mutex));
	new = kmemdup(old, sizeof(*old), GFP_KERNEL);
	if (!new)
		return -ENOMEM;

	for (attr = 0; attr < ARRAY_SIZE(fields); attr++) {
		if (!fields[attr].size || !info->attrs[attr])
			continue;
		nla_memcpy((void *)new + fields[attr].offset, info->attrs[attr], fields[attr].size);
		chaos_changed |= attr >= MRC_A_DEVICE_CHAOS_SEED &&
				 attr <= MRC_A_DEVICE_CHAOS_NACK_REASON;
	}

	fault = find_fault(new);
	if (fault) {
		GENL_SET_ERR_MSG_FMT(info, "%s", fault);
		kfree(new);
		return -EINVAL;
	}

	if (chaos_changed)
		mrc_chaos_seed(dev, new->chaos.seed);
	rcu_assign_pointer(dev->settings, new);
	kfree_rcu(old, rcu);
	return 0;
}

int mrc_nl_device_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev;
	int ifindex, err;

	dev = get_named_device(info, &ifindex);
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	err = change_settings(dev, info);
	ib_device_put(&dev->ibdev);
	return err;
}
