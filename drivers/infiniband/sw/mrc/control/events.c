// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multicasts events. Each takes the next number of its group whether or not it
 * gets anywhere, so that every listener can count those it has missed.
 */

#include "control/control.h"

#define EVENT_SIZE 256

struct event {
	const struct mrc_ev_profile *profile;
	u64 id;
	u32 slot;
	u8 object;
	u8 state;
};

static int put_ev_event(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct event *event = object;

	return mrc_nl_put_slot(skb, event->profile, event->slot, event->state) ?:
	       nla_put_u32(skb, MRC_A_EV_SEQUENCE, dev->ev_sequence);
}

static int put_change_event(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct event *event = object;

	return nla_put_u8(skb, MRC_A_CHANGE_OBJECT, event->object) ?:
	       nla_put_uint(skb, MRC_A_CHANGE_ID, event->id) ?:
	       nla_put_u8(skb, MRC_A_CHANGE_STATE, event->state) ?:
	       nla_put_u32(skb, MRC_A_CHANGE_SEQUENCE, dev->change_sequence);
}

static void multicast(struct mrc_device *dev, struct net *net, const struct event *event)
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
	if (mrc_nl_put(skb, &info, dev, event->profile ? put_ev_event : put_change_event, event))
		nlmsg_free(skb);
	else
		genlmsg_multicast_netns(&mrc_nl_family, net, skb, 0, group, GFP_ATOMIC);
}

/* net is NULL for the device's own. */
static void notify(struct mrc_device *dev, struct net *net, const struct event *event)
{
	u32 *sequence = event->profile ? &dev->ev_sequence : &dev->change_sequence;
	const struct net_device *netdev;

	guard(rcu)();
	netdev = net ? NULL : mrc_device_netdev(dev);
	if (netdev)
		net = dev_net(netdev);

	spin_lock_bh(&dev->event_lock);
	WRITE_ONCE(*sequence, *sequence + 1);
	if (net)
		multicast(dev, net, event);
	spin_unlock_bh(&dev->event_lock);
}

void mrc_notify_ev(const struct mrc_ev_profile *profile, u32 slot, enum mrc_ev_status status)
{
	const struct event event = { .profile = profile, .slot = slot, .state = status };
	u32 wanted = READ_ONCE(profile->config.event_mask);

	if (wanted & (status == MRC_EV_STATUS_GOOD ? MRC_EV_EVENT_MASK_GOOD :
						     MRC_EV_EVENT_MASK_ASSUMED_BAD))
		notify(profile->dev, NULL, &event);
}

void mrc_notify_change(struct mrc_device *dev, enum mrc_object object, u64 id, u8 state)
{
	const struct event event = { .object = object, .id = id, .state = state };

	notify(dev, NULL, &event);
}

void mrc_notify_removal(struct mrc_device *dev, struct net *net)
{
	const struct event event = { .object = MRC_OBJECT_DEVICE };

	notify(dev, net, &event);
}
