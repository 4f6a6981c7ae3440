// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multicasts events. Each takes the next number of its group whether or not it
 * gets anywhere, so that every listener can count those it has missed.
 */

#include "control/family.h"

#define EVENT_SIZE 256

struct mrc_event {
	const struct mrc_ev_profile *profile;
	const struct mrc_peer *peer;
	mrc_nl_fill *fill;
	u8 group;
	u8 command;
	u64 id;
	u32 slot;
	u8 object;
	u8 state;
};

int mrc_events_create(struct mrc_device *dev)
{
	dev->events = kzalloc(sizeof(*dev->events), GFP_KERNEL);
	if (!dev->events)
		return -ENOMEM;
	spin_lock_init(&dev->events->lock);
	return 0;
}

void mrc_events_destroy(struct mrc_device *dev)
{
	kfree(dev->events);
}

static int mrc_event_fill_ev(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_event *event = object;

	return mrc_nl_put_slot(skb, event->profile, event->slot, event->state) ?:
	       nla_put_u32(skb, MRC_A_EV_SEQUENCE, dev->events->sequence[event->group]);
}

static int mrc_event_fill_path(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_event *event = object;

	return nla_put_in6_addr(skb, MRC_A_EV_REMOTE, &event->peer->address) ?:
	       mrc_event_fill_ev(skb, dev, event);
}

static int mrc_event_fill_ports(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_event *event = object;
	const struct mrc_peer *peer = event->peer;

	return nla_put_in6_addr(skb, MRC_A_EV_REMOTE, &peer->address) ?:
	       nla_put_uint(skb, MRC_A_EV_PROFILE, peer->profile->base.id) ?:
	       nla_put_u32(skb, MRC_A_EV_PEER_PORTS, mrc_peer_up_ports(peer)) ?:
	       nla_put_u32(skb, MRC_A_EV_SEQUENCE, dev->events->sequence[event->group]);
}

static int mrc_event_fill_change(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_event *event = object;

	return nla_put_u8(skb, MRC_A_CHANGE_OBJECT, event->object) ?:
	       nla_put_uint(skb, MRC_A_CHANGE_ID, event->id) ?:
	       nla_put_u8(skb, MRC_A_CHANGE_STATE, event->state) ?:
	       nla_put_u32(skb, MRC_A_CHANGE_SEQUENCE, dev->events->sequence[event->group]);
}

static void mrc_event_multicast(struct mrc_device *dev, struct net *net,
				const struct mrc_event *event)
{
	unsigned int group = event->group;
	struct genl_info info;
	struct sk_buff *skb;

	if (!genl_has_listeners(&mrc_nl_family, net, group))
		return;
	skb = genlmsg_new(EVENT_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return;

	genl_info_init_ntf(&info, &mrc_nl_family, event->command);
	if (mrc_nl_put(skb, &info, dev, event->fill, event))
		nlmsg_free(skb);
	else
		genlmsg_multicast_netns(&mrc_nl_family, net, skb, 0, group, GFP_ATOMIC);
}

/* net is NULL for the device's own. */
static void mrc_event_send(struct mrc_device *dev, struct net *net, const struct mrc_event *event)
{
	u32 *sequence = &dev->events->sequence[event->group];
	const struct net_device *netdev;

	guard(rcu)();
	netdev = net ? NULL : mrc_device_netdev(dev);
	if (netdev)
		net = dev_net(netdev);

	spin_lock_bh(&dev->events->lock);
	WRITE_ONCE(*sequence, *sequence + 1);
	if (net)
		mrc_event_multicast(dev, net, event);
	spin_unlock_bh(&dev->events->lock);
}

static void mrc_notify_ev(const struct mrc_ev_profile *profile, u32 slot, enum mrc_ev_status status)
{
	const struct mrc_event event = {
		.group = MRC_NLGRP_EV,
		.command = MRC_CMD_EV_NTF,
		.fill = mrc_event_fill_ev,
		.profile = profile,
		.slot = slot,
		.state = status,
	};
	u32 wanted = READ_ONCE(profile->config.event_mask);

	if (wanted & (status == MRC_EV_STATUS_GOOD ? MRC_EV_EVENT_MASK_GOOD :
						     MRC_EV_EVENT_MASK_ASSUMED_BAD))
		mrc_event_send(profile->dev, NULL, &event);
}

static void mrc_notify_path(const struct mrc_peer *peer, u32 slot, enum mrc_ev_status status)
{
	const struct mrc_event event = {
		.group = MRC_NLGRP_PATH,
		.command = MRC_CMD_PATH_NTF,
		.fill = mrc_event_fill_path,
		.profile = peer->profile,
		.peer = peer,
		.slot = slot,
		.state = status,
	};

	mrc_event_send(peer->profile->dev, NULL, &event);
}

static void mrc_notify_peer_ports(const struct mrc_peer *peer)
{
	const struct mrc_event event = {
		.group = MRC_NLGRP_PATH,
		.command = MRC_CMD_PATH_NTF,
		.fill = mrc_event_fill_ports,
		.peer = peer,
	};

	mrc_event_send(peer->profile->dev, NULL, &event);
}

const struct mrc_paths_client mrc_path_events = {
	.ev_changed = mrc_notify_ev,
	.path_changed = mrc_notify_path,
	.peer_ports_changed = mrc_notify_peer_ports,
};

static struct mrc_event mrc_change_event(enum mrc_object object, u64 id, u8 state)
{
	return (struct mrc_event){
		.group = MRC_NLGRP_CHANGE,
		.command = MRC_CMD_CHANGE_NTF,
		.fill = mrc_event_fill_change,
		.object = object,
		.id = id,
		.state = state,
	};
}

void mrc_notify_change(struct mrc_device *dev, enum mrc_object object, u64 id, u8 state)
{
	const struct mrc_event event = mrc_change_event(object, id, state);

	mrc_event_send(dev, NULL, &event);
}

void mrc_notify_removal(struct mrc_device *dev, struct net *net)
{
	const struct mrc_event event = mrc_change_event(MRC_OBJECT_DEVICE, 0, 0);

	/* One that failed to be added was never announced. */
	if (net || (dev->events && READ_ONCE(dev->events->sequence[MRC_NLGRP_CHANGE])))
		mrc_event_send(dev, net, &event);
}
