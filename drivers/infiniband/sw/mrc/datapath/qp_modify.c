// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes a QP from one state to another: connects it, starts its halves, and stops it. */

#include <linux/random.h>
#include <linux/wait_bit.h>

#include "datapath/datagram.h"

#define REMOTE_ACCESS (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC)

static_assert(MRC_UAPI_MAX_TIMEOUT == MRC_MAX_TIMEOUT);
static_assert(MRC_UAPI_RETRY_FOREVER == MRC_RETRY_FOREVER);

static bool mrc_qp_is_idle(struct mrc_qp *qp)
{
	bool busy;

	spin_lock_bh(&qp->lock);
	busy = mrc_qp_busy(qp);
	spin_unlock_bh(&qp->lock);
	return !busy;
}

/* The time until all that the QP has sent has arrived or died. */
static u64 mrc_qp_time_to_land(struct mrc_qp *qp)
{
	u64 landed_ns, now = ktime_get_ns();

	spin_lock_bh(&qp->lock);
	if (mrc_requester_is_started(&qp->requester))
		landed_ns = mrc_requester_landed_ns(&qp->requester);
	else
		landed_ns = mrc_timewait_landed_ns(&qp->timewait);
	/* The peer's Reads may be earlier than the Send that has made the program stop. */
	if (mrc_qp_answers(qp) && mrc_responses_are_out(qp->responses.sender))
		landed_ns = max(landed_ns, mrc_requester_landed_ns(qp->responses.sender) ?:
					   now + MRC_PACKET_LIFETIME_NS);
	/* The last datagram may be all that lets the peer's program end. */
	if (qp->datagrams && mrc_datagrams_are_out(&qp->datagrams->sender))
		landed_ns = now + MRC_PACKET_LIFETIME_NS;
	spin_unlock_bh(&qp->lock);
	return landed_ns > now ? landed_ns - now : 0;
}

/*
 * Once the QP is seen to have stopped, its peer may be connected anew, and would
 * take a packet that is still on its way; see proto/timewait.h. With a live peer
 * this takes a few round trips, and it never takes more than a packet's lifetime.
 */
static void mrc_qp_let_packets_land(struct mrc_qp *qp)
{
	u64 wait_ns;

	spin_lock_bh(&qp->lock);
	if (mrc_qp_requests(qp))
		mrc_requester_close(&qp->requester);
	qp->stopping = true;
	spin_unlock_bh(&qp->lock);

	wait_ns = mrc_qp_time_to_land(qp);
	/* A device that is being removed has any number of QPs to stop, one by one. */
	if (!wait_ns || READ_ONCE(qp->dev->leaving))
		return;
	wait_var_event_timeout(qp, !mrc_qp_time_to_land(qp), nsecs_to_jiffies(wait_ns) + 1);
}

void mrc_qp_stop(struct mrc_qp *qp, enum ib_qp_state state)
{
	struct mrc_connection connection = {};
	struct mrc_env env;

	mrc_qp_let_packets_land(qp);
	spin_lock_bh(&qp->lock);
	mrc_qp_set_state(qp, state);
	spin_unlock_bh(&qp->lock);
	wait_var_event(qp, mrc_qp_is_idle(qp));

	mrc_qp_lock(qp, &env);
	if (state == IB_QPS_RESET) {
		mrc_qp_discard(qp, &env);
		swap(connection, qp->connection);
	} else {
		mrc_qp_settle(qp, &env);
	}
	mrc_qp_unlock(qp);
	mrc_dest_put(connection.dest);
}

static int mrc_qp_get_profile(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id,
			      const struct mrc_qp_transition *move, struct mrc_profile **profile)
{
	struct in6_addr remote = {};

	if (move->to == IB_QPS_RTR)
		memcpy(&remote, move->route->dgid.raw, sizeof(remote));
	else if (!id)
		return 0;
	*profile = mrc_profile_get(dev, kind, id, &remote);
	if (*profile)
		return 0;
	if (!id)
		return -EAGAIN;
	mrc_log_refusal(&dev->ibdev, "a QP names %s profile %llu, which is not online\n",
			kind == MRC_KIND_EV ? "EV" : "CC", id);
	return -EINVAL;
}

static int mrc_qp_get_profiles(struct mrc_device *dev, const struct mrc_qp_transition *move,
			       struct mrc_qp_profiles *profiles)
{
	const struct mrc_uapi_qp_attr *mrc = &move->attributes.mrc;

	return mrc_qp_get_profile(dev, MRC_KIND_EV, mrc->ev_profile, move, &profiles->ev) ?:
	       mrc_qp_get_profile(dev, MRC_KIND_CC, mrc->cc_profile, move, &profiles->cc);
}

void mrc_qp_put_profiles(struct mrc_device *dev, const struct mrc_qp_profiles *profiles)
{
	mrc_profile_put(dev, profiles->ev);
	mrc_profile_put(dev, profiles->cc);
}

/* The active MTU leaves room for SRv6. The connection manager does not ask for it, and need not. */
static int mrc_qp_check_mtu(struct mrc_device *dev, enum ib_mtu path_mtu, bool srv6)
{
	int mtu = ib_mtu_enum_to_int(path_mtu);
	int needed = mtu + (srv6 ? MRC_MAX_OVERHEAD : MRC_PLAIN_OVERHEAD);

	if (needed <= mrc_ports_link_mtu(dev))
		return 0;
	mrc_log_refusal(&dev->ibdev,
			"path MTU %d needs a link MTU of %d; use a smaller one or raise the link's\n",
			mtu, needed);
	return -EINVAL;
}

/* The caller puts connection->dest, even after a failure. */
static int mrc_qp_connect(struct mrc_device *dev, const struct mrc_qp_transition *move,
			  const struct mrc_qp_profiles *profiles, struct mrc_connection *connection)
{
	struct mrc_ev_profile *profile = to_mrc_ev_profile(profiles->ev);
	const struct mrc_qp_attributes *attributes = &move->attributes;
	bool verify = mrc_needs_verifying(profile, !attributes->mrc.ev_profile);
	bool srv6 = profile->config.mode == MRC_FORMAT_MODE_SRV6;
	struct mrc_flow flow = { .dev = dev };
	int err;

	err = mrc_qp_check_mtu(dev, attributes->path_mtu, srv6) ?:
	      mrc_flow_resolve(&flow, move->route, srv6);
	if (err)
		return err;

	*connection = (struct mrc_connection){
		.dest = mrc_dest_get(&flow, profile, verify),
		.cc_profile = to_mrc_cc_profile(profiles->cc),
		.peer_qpn = attributes->peer_qpn,
		.path_mtu = ib_mtu_enum_to_int(attributes->path_mtu),
		.dscp = move->route->traffic_class >> MRC_DSCP_SHIFT,
		.priority = rdma_ah_get_sl(&attributes->ah) & TC_PRIO_CONTROL,
		.hop_limit = move->route->hop_limit,
		.trimmable = !(attributes->mrc.options & MRC_UAPI_QP_PEER_NO_TRIM_NACK),
	};
	if (!connection->dest)
		err = -ENOMEM;
	else if (verify)
		err = mrc_verifier_await(connection->dest->verifier, connection->dscp);
	put_net(flow.net);
	return err;
}

static void mrc_qp_start_responder(struct mrc_qp *qp, const struct mrc_env *env,
				   const struct mrc_qp_attributes *attributes)
{
	const struct mrc_uapi_qp_attr *mrc = &attributes->mrc;
	const struct mrc_responder_config config = {
		.ev_set = &qp->connection.dest->peer.ev_set,
		.timewait = &qp->timewait,
		.qpn = qp->qpn,
		.peer_qpn = attributes->peer_qpn,
		.first_psn = attributes->rq_psn,
		.seed = get_random_u32(),
		.path_mtu = qp->connection.path_mtu,
		.max_immediates = mrc->max_wimm_dest,
		.mpr = mrc->mpr_dest,
		.dynamic_mpr = mrc->options & MRC_UAPI_QP_DYNAMIC_MPR,
		.flow_control = !(mrc->options & MRC_UAPI_QP_NO_FLOW_CONTROL),
		.extension = qp->kind == MRC_QP_KIND_RC,
	};

	mrc_timewait_open_responder(&qp->timewait, env->now);
	mrc_responder_init(&qp->responder, &config);
}

static void mrc_qp_start_requester(struct mrc_qp *qp, const struct mrc_env *env,
				   const struct mrc_qp_attributes *attributes, u32 link_mbps)
{
	const struct mrc_uapi_qp_attr *mrc = &attributes->mrc;
	const struct mrc_requester_config config = {
		.messages = qp->sq.messages,
		.message_mask = qp->sq.ring.entries - 1,
		.ev_set = &qp->connection.dest->peer.ev_set,
		.timewait = &qp->timewait,
		.qps_per_peer = mrc->qps_per_peer,
		.peers = max(mrc->send_peers, mrc->remote_recv_peers),
		.qpn = qp->qpn,
		.peer_qpn = attributes->peer_qpn,
		.first_psn = attributes->sq_psn,
		.first_response_psn = qp->responses.first_psn,
		.seed = get_random_u32(),
		.link_mbps = link_mbps,
		.timer_floor_ns = MRC_TIMER_FLOOR_NS,
		.path_mtu = qp->connection.path_mtu,
		.max_immediates = mrc->max_wimm,
		.mpr = mrc->mpr,
		.dynamic_mpr = mrc->options & MRC_UAPI_QP_DYNAMIC_MPR,
		.timestamps = mrc->options & MRC_UAPI_QP_TIMESTAMPS,
		.peer_service_time = !(mrc->options & MRC_UAPI_QP_PEER_NO_SERVICE_TIME),
		.extension = qp->kind == MRC_QP_KIND_RC,
	};

	qp->sq.takes_immediates = mrc->max_wimm;
	mrc_requester_init(&qp->requester, env, &config);
}

static void mrc_qp_apply_datagrams(struct mrc_qp *qp, const struct mrc_qp_transition *move)
{
	qp->datagrams->qkey = move->attributes.qkey;
	if (move->from == IB_QPS_RTR)
		mrc_datagrams_init(&qp->datagrams->sender, get_random_u32(),
				   move->attributes.sq_psn);
}

/* To RTR, it swaps the connection for the QP's. Fails if a fault has moved the QP meanwhile. */
static int mrc_qp_apply(struct mrc_qp *qp, struct mrc_env *env,
			const struct mrc_qp_transition *move, struct mrc_connection *connection,
			u32 link_mbps) __must_hold(&qp->lock)
{
	const struct mrc_qp_attributes *attributes = &move->attributes;
	const struct mrc_retry_config retry = {
		.timeout = attributes->mrc.timeout,
		.linear = attributes->mrc.linear_retries,
		.exponential = attributes->mrc.exp_retries,
	};

	if (qp->state != move->from ||
	    (move->from == IB_QPS_SQD && move->to == IB_QPS_RTS && qp->draining))
		return -EINVAL;

	if (qp->kind == MRC_QP_KIND_UD) {
		mrc_qp_apply_datagrams(qp, move);
	} else if (move->to == IB_QPS_RTR) {
		swap(qp->connection, *connection);
		mrc_qp_start_responder(qp, env, attributes);
		qp->responses.link_mbps = link_mbps;
	} else if (move->from == IB_QPS_RTR) {
		mrc_qp_start_requester(qp, env, attributes, link_mbps);
	}
	if (move->from == IB_QPS_RTS && move->to == IB_QPS_SQD) {
		qp->draining = true;
		qp->announce_drain = move->announce_drain;
	}

	/* A CPU that sends a response reads this without the lock. */
	WRITE_ONCE(qp->remote_access, attributes->access & REMOTE_ACCESS);
	mrc_requester_set_retry(&qp->requester, retry);
	mrc_requester_set_rc_limits(&qp->requester, attributes->max_rd_atomic,
				    attributes->rnr_retry);
	mrc_responder_set_rnr_timer(&qp->responder, attributes->min_rnr_timer);
	qp->responses.retry = retry;
	if (qp->responses.sender)
		mrc_requester_set_retry(qp->responses.sender, retry);
	mrc_qp_set_state(qp, move->to);
	mrc_sched_kick(qp, env);
	return 0;
}

/* The answer takes RTNL, so it is asked for only if the controller has a use for it. */
static u32 mrc_qp_link_speed(struct mrc_qp *qp, struct mrc_profile *cc)
{
	bool wanted;

	rcu_read_lock();
	wanted = mrc_cc_needs_link_rate(mrc_cc_profile_config(to_mrc_cc_profile(cc)));
	rcu_read_unlock();
	return wanted ? mrc_ports_speed(qp->dev) : 0;
}

static int mrc_qp_advance(struct mrc_qp *qp, const struct mrc_qp_transition *move,
			  const struct mrc_qp_profiles *profiles)
{
	struct mrc_connection connection = {};
	struct mrc_env env;
	u32 link_mbps = 0;
	int err = 0;

	/* Responses can be sent from RTR on, and requests from RTS on. */
	if (move->to == IB_QPS_RTR && qp->kind == MRC_QP_KIND_RC)
		link_mbps = mrc_qp_link_speed(qp, profiles->cc);
	else if (move->from == IB_QPS_RTR && qp->kind != MRC_QP_KIND_UD)
		link_mbps = mrc_qp_link_speed(qp, qp->profiles.cc);

	if (move->to == IB_QPS_RTR && qp->kind != MRC_QP_KIND_UD)
		err = mrc_qp_connect(qp->dev, move, profiles, &connection);
	if (!err) {
		mrc_qp_lock(qp, &env);
		err = mrc_qp_apply(qp, &env, move, &connection, link_mbps);
		mrc_qp_unlock(qp);
	}
	mrc_dest_put(connection.dest);
	return err;
}

int mrc_qp_modify(struct mrc_qp *qp, const struct mrc_qp_transition *move)
{
	struct mrc_qp_profiles profiles = {};
	int err = 0;

	if (move->to == IB_QPS_RESET || move->to == IB_QPS_ERR)
		mrc_qp_stop(qp, move->to);
	else if (move->to <= IB_QPS_RTR && qp->kind != MRC_QP_KIND_UD)
		err = mrc_qp_get_profiles(qp->dev, move, &profiles) ?:
			      mrc_qp_advance(qp, move, &profiles);
	else
		err = mrc_qp_advance(qp, move, &profiles);

	if (!err) {
		qp->attributes = move->attributes;
		if (move->to <= IB_QPS_RTR)
			swap(qp->profiles, profiles);
	}
	mrc_qp_put_profiles(qp->dev, &profiles);
	return err;
}
