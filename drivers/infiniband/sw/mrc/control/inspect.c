// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What QPs, their paths and the counters look like just now. */

#include "control/family.h"

/* A nest with a name of up to 27 letters and a value. */
#define COUNTER_SIZE 48

static int mrc_qp_fill_connection(struct sk_buff *skb, const struct mrc_qp_info *qp)
{
	return nla_put_u32(skb, MRC_A_QP_PEER_QPN, qp->peer_qpn) ?:
	       nla_put_in6_addr(skb, MRC_A_QP_LOCAL, &qp->local) ?:
	       nla_put_in6_addr(skb, MRC_A_QP_REMOTE, &qp->remote) ?:
	       nla_put_uint(skb, MRC_A_QP_EV_PROFILE, qp->ev_profile) ?:
	       nla_put_uint(skb, MRC_A_QP_CC_PROFILE, qp->cc_profile) ?:
	       nla_put_u32(skb, MRC_A_QP_PEER_PORTS, qp->peer_ports) ?:
	       (qp->verifies_evs ? nla_put_flag(skb, MRC_A_QP_VERIFIES_EVS) : 0);
}

static int mrc_qp_fill_requester(struct sk_buff *skb, const struct mrc_requester_info *info)
{
	return nla_put_u32(skb, MRC_A_QP_EV_COUNT, info->ev_count) ?:
	       nla_put_u32(skb, MRC_A_QP_WINDOW, info->cc.window) ?:
	       nla_put_u32(skb, MRC_A_QP_INFLIGHT, info->inflight) ?:
	       nla_put_uint(skb, MRC_A_QP_SRTT_NS, info->srtt_ns) ?:
	       nla_put_uint(skb, MRC_A_QP_BASE_RTT_NS, info->cc.base_rtt_ns) ?:
	       nla_put_uint(skb, MRC_A_QP_PACKETS, info->packets) ?:
	       nla_put_uint(skb, MRC_A_QP_RESENDS, info->resends);
}

static int mrc_qp_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_qp_info *qp = object;

	return nla_put_u32(skb, MRC_A_QP_QPN, qp->qpn) ||
	       nla_put_u8(skb, MRC_A_QP_STATE, qp->state) ||
	       (qp->connected && mrc_qp_fill_connection(skb, qp)) ||
	       (qp->sends && mrc_qp_fill_requester(skb, &qp->requester));
}

int mrc_nl_qp_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(genl_info_dump(cb));
	struct mrc_qp_info info;
	struct mrc_qp *qp;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	guard(rcu)();
	while ((qp = mrc_qp_find_next(dev, cb->args[0]))) {
		mrc_qp_query(qp, &info);
		if (mrc_nl_sees(genl_info_dump(cb), dev, info.connected ? info.netns_cookie : 0) &&
		    mrc_nl_put(skb, genl_info_dump(cb), dev, mrc_qp_fill, &info))
			return -EMSGSIZE;
		cb->args[0] = info.qpn + 1;
	}
	return 0;
}

struct mrc_path_view {
	const struct mrc_peer *peer;
	u32 qpn;
	u32 slot;
};

static enum mrc_ev_status mrc_path_status(const struct mrc_ev *ev, const struct mrc_ev_info *info)
{
	if (READ_ONCE(ev->denied))
		return MRC_EV_STATUS_DENIED;
	if (info->unverified)
		return MRC_EV_STATUS_UNVERIFIED;
	if (info->bad)
		return MRC_EV_STATUS_ASSUMED_BAD;
	return info->skip ? MRC_EV_STATUS_SKIP : MRC_EV_STATUS_GOOD;
}

static int mrc_path_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_path_view *view = object;
	const struct mrc_ev_profile *profile = view->peer->profile;
	struct mrc_ev_info info;

	mrc_ev_query(&view->peer->ev_set, view->slot, &info);
	return mrc_nl_put_slot(skb, profile, view->slot,
			       mrc_path_status(&profile->table.evs[view->slot], &info)) ?:
	       nla_put_u32(skb, MRC_A_EV_QPN, view->qpn) ?:
	       nla_put_uint(skb, MRC_A_EV_PACKETS, info.packets) ?:
	       nla_put_u32(skb, MRC_A_EV_MARKS, info.marks) ?:
	       nla_put_u32(skb, MRC_A_EV_LOSSES, info.losses);
}

int mrc_nl_path_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	const struct genl_info *info = genl_info_dump(cb);
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(info);
	struct mrc_path_view view;
	struct mrc_qp *qp;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	guard(rcu)();
	view.qpn = mrc_nl_u32(info->attrs[MRC_A_EV_QPN], 0);
	qp = mrc_qp_find(dev, view.qpn);
	view.peer = qp ? mrc_qp_peer(qp) : NULL;
	if (!qp || !mrc_nl_sees(info, dev, view.peer ? view.peer->netns_cookie : 0))
		return mrc_nl_refuse(info, info->attrs[MRC_A_EV_QPN], -ENOENT, "no QP %u",
				     view.qpn);

	for (; view.peer && cb->args[0] < view.peer->profile->table.count; cb->args[0]++) {
		view.slot = cb->args[0];
		if (mrc_nl_put(skb, info, dev, mrc_path_fill, &view))
			return -EMSGSIZE;
	}
	return 0;
}

static int mrc_counters_fill(struct sk_buff *skb, struct mrc_device *dev, const void *unused)
{
	int counter;

	for (counter = 0; counter < MRC_COUNTERS; counter++) {
		struct nlattr *nest = nla_nest_start(skb, MRC_A_STATS_COUNTER);

		if (!nest ||
		    nla_put_string(skb, MRC_A_COUNTER_NAME, mrc_counter_descs[counter].name) ||
		    nla_put_uint(skb, MRC_A_COUNTER_VALUE, mrc_counter_read(dev, counter)))
			return -EMSGSIZE;
		nla_nest_end(skb, nest);
	}
	return 0;
}

int mrc_nl_stats_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(info);

	return PTR_ERR_OR_ZERO(dev) ?:
	       mrc_nl_reply(info, nla_total_size(IB_DEVICE_NAME_MAX) + MRC_COUNTERS * COUNTER_SIZE,
			    dev, mrc_counters_fill, NULL);
}
