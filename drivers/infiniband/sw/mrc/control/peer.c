// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A device's peers, and the paths to them that are bad or were so when last used. */

#include "control/family.h"

struct mrc_peer_dump {
	struct sk_buff *skb;
	const struct genl_info *info;
	struct mrc_device *dev;
};

static int mrc_peer_fill_evs(struct sk_buff *skb, const struct mrc_peer *peer)
{
	const struct mrc_ev_table *table = &peer->profile->table;
	u64 packets = 0, losses = 0;
	u32 slot, unverified = 0;

	for (slot = 0; slot < table->count; slot++) {
		struct mrc_ev_info info;

		mrc_ev_query(&peer->ev_set, slot, &info);
		packets += info.packets;
		losses += info.losses;
		unverified += info.unverified && !READ_ONCE(table->evs[slot].denied);
	}
	cond_resched();
	return nla_put_u32(skb, MRC_A_PEER_EV_COUNT, table->count) ?:
	       nla_put_u32(skb, MRC_A_PEER_BAD_EVS, mrc_ev_set_bad_count(&peer->ev_set)) ?:
	       nla_put_u32(skb, MRC_A_PEER_UNVERIFIED_EVS, unverified) ?:
	       nla_put_uint(skb, MRC_A_PEER_PACKETS, packets) ?:
	       nla_put_uint(skb, MRC_A_PEER_LOSSES, losses);
}

static int mrc_peer_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_peer_info *info = object;
	const struct mrc_peer *peer = info->peer;

	return nla_put_in6_addr(skb, MRC_A_PEER_LOCAL, &info->local) ?:
	       nla_put_in6_addr(skb, MRC_A_PEER_REMOTE, &peer->address) ?:
	       nla_put_uint(skb, MRC_A_PEER_EV_PROFILE, peer->profile->base.id) ?:
	       nla_put_u32(skb, MRC_A_PEER_QP_COUNT, info->qps) ?:
	       nla_put_u32(skb, MRC_A_PEER_PEER_PORTS, mrc_peer_up_ports(peer)) ?:
	       nla_put_uint(skb, MRC_A_PEER_RESENDS, info->resends) ?:
	       mrc_peer_fill_evs(skb, peer);
}

static int mrc_peer_put(const struct mrc_peer_info *info, void *context)
{
	const struct mrc_peer_dump *dump = context;

	if (!mrc_nl_sees(dump->info, dump->dev, info->peer->netns_cookie))
		return 0;
	return mrc_nl_put(dump->skb, dump->info, dump->dev, mrc_peer_fill, info);
}

int mrc_nl_peer_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(genl_info_dump(cb));
	struct mrc_peer_dump dump = { .skb = skb, .info = genl_info_dump(cb), .dev = dev };

	return PTR_ERR_OR_ZERO(dev) ?:
	       mrc_peers_walk(dev, (struct mrc_peer_cursor *)cb->ctx, mrc_peer_put, &dump);
}

struct mrc_bad_path_view {
	const struct mrc_ev_profile *profile;
	struct mrc_bad_path path;
};

static int mrc_bad_path_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_bad_path_view *view = object;
	u64 now = ktime_get_boottime_ns();
	u64 age_ns = now - min(now, view->path.seen_ns);

	return mrc_nl_put_slot(skb, view->profile, view->path.slot, MRC_EV_STATUS_ASSUMED_BAD) ?:
	       nla_put_in6_addr(skb, MRC_A_EV_REMOTE, &view->path.address) ?:
	       nla_put_uint(skb, MRC_A_EV_AGE_MS, DIV_ROUND_UP_ULL(age_ns, NSEC_PER_MSEC));
}

int mrc_nl_bad_path_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	const struct genl_info *info = genl_info_dump(cb);
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(info);
	u64 *last_serial = (u64 *)cb->ctx;
	struct mrc_bad_path_view view;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	guard(mutex)(&dev->profiles->mutex);
	while ((view.profile = mrc_bad_path_next(dev, get_unaligned(last_serial), &view.path))) {
		if (mrc_nl_sees(info, dev, view.path.netns_cookie) &&
		    mrc_nl_put(skb, info, dev, mrc_bad_path_fill, &view))
			return -EMSGSIZE;
		put_unaligned(view.path.serial, last_serial);
	}
	return 0;
}
