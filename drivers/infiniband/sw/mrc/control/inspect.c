// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What QPs, their paths and the counters look like just now. */

#include "control/control.h"

/* A nest with a name of up to 27 letters and a value. */
#define COUNTER_SIZE 48

static int put_connection(struct sk_buff *skb, const struct mrc_qp *qp)
{
	const struct mrc_peer *peer = qp->connection.peer;
	u32 ports = mrc_device_all_ports(qp->dev);

	return nla_put_u32(skb, MRC_A_QP_PEER_QPN, qp->responder.config.peer_qpn) ?:
	       nla_put_in6_addr(skb, MRC_A_QP_LOCAL, &peer->flow.local) ?:
	       nla_put_in6_addr(skb, MRC_A_QP_REMOTE, &peer->flow.remote) ?:
	       nla_put_uint(skb, MRC_A_QP_EV_PROFILE, peer->profile->base.id) ?:
	       nla_put_uint(skb, MRC_A_QP_CC_PROFILE, qp->connection.cc_profile->base.id) ?:
	       nla_put_u32(skb, MRC_A_QP_PEER_PORTS, ports & ~mrc_peer_down_ports(peer)) ?:
	       (peer->verifier ? nla_put_flag(skb, MRC_A_QP_VERIFIES_EVS) : 0);
}

static int put_requester(struct sk_buff *skb, const struct mrc_requester *requester)
{
	struct mrc_requester_info info;

	mrc_requester_query(requester, &info);
	return nla_put_u32(skb, MRC_A_QP_EV_COUNT, info.ev_count) ?:
	       nla_put_u32(skb, MRC_A_QP_WINDOW, info.cc.window) ?:
	       nla_put_u32(skb, MRC_A_QP_INFLIGHT, info.inflight) ?:
	       nla_put_uint(skb, MRC_A_QP_SRTT_NS, info.srtt_ns) ?:
	       nla_put_uint(skb, MRC_A_QP_BASE_RTT_NS, info.cc.base_rtt_ns) ?:
	       nla_put_uint(skb, MRC_A_QP_PACKETS, info.packets) ?:
	       nla_put_uint(skb, MRC_A_QP_RESENDS, info.resends);
}

static int put_qp(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_qp *qp = object;

	return nla_put_u32(skb, MRC_A_QP_QPN, qp->qpn) ||
	       nla_put_u8(skb, MRC_A_QP_STATE, qp->state) ||
	       (qp->connection.peer && put_connection(skb, qp)) ||
	       (mrc_qp_sends(qp) && put_requester(skb, &qp->requester));
}

int mrc_nl_qp_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(genl_info_dump(cb));
	struct mrc_qp *qp;
	unsigned long qpn;
	int err;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	guard(rcu)();
	xa_for_each_start(&dev->qps, qpn, qp, cb->args[0]) {
		spin_lock_bh(&qp->lock);
		err = mrc_nl_put(skb, genl_info_dump(cb), dev, put_qp, qp);
		spin_unlock_bh(&qp->lock);
		if (err)
			return err;
		cb->args[0] = qpn + 1;
	}
	return 0;
}

struct path_view {
	const struct mrc_peer *peer;
	u32 qpn;
	u32 slot;
};

static enum mrc_ev_status status_of(const struct mrc_ev_set *paths, u32 slot)
{
	if (READ_ONCE(paths->evs[slot].denied))
		return MRC_EV_STATUS_DENIED;
	if (READ_ONCE(paths->health[slot].unverified))
		return MRC_EV_STATUS_UNVERIFIED;
	if (READ_ONCE(paths->health[slot].bad))
		return MRC_EV_STATUS_ASSUMED_BAD;
	return READ_ONCE(paths->health[slot].skip) ? MRC_EV_STATUS_SKIP : MRC_EV_STATUS_GOOD;
}

static int put_path(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct path_view *view = object;
	const struct mrc_peer *peer = view->peer;
	const struct mrc_ev_health *health = &peer->health[view->slot];
	enum mrc_ev_status status = status_of(&peer->paths, view->slot);

	return mrc_nl_put_slot(skb, peer->profile, view->slot, status) ?:
	       nla_put_u32(skb, MRC_A_EV_QPN, view->qpn) ?:
	       nla_put_uint(skb, MRC_A_EV_PACKETS, atomic64_read(&health->packets)) ?:
	       nla_put_u32(skb, MRC_A_EV_MARKS, atomic_read(&health->marks)) ?:
	       nla_put_u32(skb, MRC_A_EV_LOSSES, atomic_read(&health->losses));
}

int mrc_nl_path_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	const struct genl_info *info = genl_info_dump(cb);
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(info);
	struct path_view view;
	struct mrc_qp *qp;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	guard(rcu)();
	view.qpn = mrc_nl_u32(info->attrs[MRC_A_EV_QPN], 0);
	qp = xa_load(&dev->qps, view.qpn);
	if (!qp)
		return mrc_nl_refuse(info, info->attrs[MRC_A_EV_QPN], -ENOENT, "no QP %u",
				     view.qpn);
	spin_lock_bh(&qp->lock);
	view.peer = qp->connection.peer;
	spin_unlock_bh(&qp->lock);

	for (; view.peer && cb->args[0] < view.peer->paths.count; cb->args[0]++) {
		view.slot = cb->args[0];
		if (mrc_nl_put(skb, info, dev, put_path, &view))
			return -EMSGSIZE;
	}
	return 0;
}

static int put_counters(struct sk_buff *skb, struct mrc_device *dev, const void *unused)
{
	int counter;

	for (counter = 0; counter < MRC_COUNTERS; counter++) {
		struct nlattr *nest = nla_nest_start(skb, MRC_A_STATS_COUNTER);

		if (!nest || nla_put_string(skb, MRC_A_COUNTER_NAME, mrc_counter_name(counter)) ||
		    nla_put_uint(skb, MRC_A_COUNTER_VALUE, mrc_counter_read(dev, counter)))
			return -EMSGSIZE;
		nla_nest_end(skb, nest);
	}
	return 0;
}

int mrc_nl_stats_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(info);

	return PTR_ERR_OR_ZERO(dev) ?:
	       mrc_nl_reply(info, nla_total_size(IB_DEVICE_NAME_MAX) + MRC_COUNTERS * COUNTER_SIZE,
			    dev, put_counters, NULL);
}
