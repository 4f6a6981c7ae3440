// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multicasts events. Each takes the next number of its group whether or not it
 * gets anywhere, so that every listener can count those it has missed.
 */

#include "control/family.h"

#define EVENT_SIZE 256

struct mrc_event {
	const struct mrc_ev_profile *profile;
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
	       nla_put_u32(skb, MRC_A_EV_SEQUENCE, dev->events->ev_sequence);
}

static int mrc_event_fill_change(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_event *event = object;

	return nla_put_u8(skb, MRC_A_CHANGE_OBJECT, event->object) ?:
	       nla_put_uint(skb, MRC_A_CHANGE_ID, event->id) ?:
	       nla_put_u8(skb, MRC_A_CHANGE_STATE, event->state) ?:
	       nla_put_u32(skb, MRC_A_CHANGE_SEQUENCE, dev->events->change_sequence);
}

static void mrc_event_multicast(struct mrc_device *dev, struct net *net,
				const struct mrc_event *event)
{
	unsigned int group = event->profile ? MRC_NLGRP_EV : MRC_NLGRP_CHANGE;
	struct genl_info info;
	struct sk_buff *skb;

	if (!genl_has_listeners(&mrc_nl_family, net, group))
		return;
	skb = genlmsg_new(EVENT_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return;

	genl_info_init_ntf(&info, &mrc_nl_family,
			   event->profile ? MRC_CMD_EV_NTF : MRC_CMD_CHANGE_NTF);
	if (mrc_nl_put(skb, &info, dev, event->profile ? mrc_event_fill_ev : mrc_event_fill_change,
		       event))
		nlmsg_free(skb);
	else
		genlmsg_multicast_netns(&mrc_nl_family, net, skb, 0, group, GFP_ATOMIC);
}

/* net is NULL for the device's own. */
static void mrc_event_send(struct mrc_device *dev, struct net *net, const struct mrc_event *event)
{
	u32 *sequence = event->profile ? &dev->events->ev_sequence : &dev->events->change_sequence;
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

void mrc_notify_ev(const struct mrc_ev_profile *profile, u32 slot, enum mrc_ev_status status)
{
	const struct mrc_event event = { .profile = profile, .slot = slot, .state = status };
	u32 wanted = READ_ONCE(profile->config.event_mask);

	if (wanted & (status == MRC_EV_STATUS_GOOD ? MRC_EV_EVENT_MASK_GOOD :
						     MRC_EV_EVENT_MASK_ASSUMED_BAD))
		mrc_event_send(profile->dev, NULL, &event);
}

void mrc_notify_change(struct mrc_device *dev, enum mrc_object object, u64 id, u8 state)
{
	const struct mrc_event event = { .object = object, .id = id, .state = state };

	mrc_event_send(dev, NULL, &event);
}

void mrc_notify_removal(struct mrc_device *dev, struct net *net)
{
	const struct mrc_event event = { .object = MRC_OBJECT_DEVICE };

	/* One that failed to be added was never announced. */
	if (net || (dev->events && READ_ONCE(dev->events->change_sequence)))
		mrc_event_send(dev, net, &event);
}
