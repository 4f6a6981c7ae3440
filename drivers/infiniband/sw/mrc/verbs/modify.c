// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* QP attributes and state transitions. A modify takes effect whole or not at all. */

#include <linux/random.h>

#include "net/frame.h"
#include "verbs/verbs.h"

#define DEFAULT_MPR		32
#define DEFAULT_IMMEDIATES	128
/* Verbs cannot learn the peer's limit, and spec 11.1 asks a responder for no more. */
#define PEER_IMMEDIATES		32
/* 67 ms, and with these retries 17.6 s to give up. */
#define DEFAULT_TIMEOUT		16
#define DEFAULT_RETRIES		7
/* 1 ms. Verbs programs choose shorter ones with hardware in mind. */
#define MIN_VERBS_TIMEOUT	10
/* Softirqs are often later than this, so a shorter silence means nothing. */
#define TIMER_FLOOR_NS		(500 * NSEC_PER_USEC)

#define UNSUPPORTED_ATTRS	(IB_QP_ALT_PATH | IB_QP_PATH_MIG_STATE | IB_QP_CAP | \
				 ~IB_QP_ATTR_STANDARD_BITS)
#define RESPONDER_ATTRS		(MRC_UAPI_QP_MPR_DEST | MRC_UAPI_QP_MAX_WIMM_DEST | \
				 MRC_UAPI_QP_OPTIONS)
#define PROFILE_ATTRS		(MRC_UAPI_QP_EV_PROFILE | MRC_UAPI_QP_CC_PROFILE)
#define REQUESTER_ATTRS		(MRC_UAPI_QP_MPR | MRC_UAPI_QP_MAX_WIMM | MRC_UAPI_QP_HINT)
#define RETRY_ATTRS		(MRC_UAPI_QP_TIMEOUT | MRC_UAPI_QP_RETRY)

static_assert(MRC_UAPI_MAX_TIMEOUT == MRC_MAX_TIMEOUT);
static_assert(MRC_UAPI_RETRY_FOREVER == MRC_RETRY_FOREVER);

void mrc_qp_default_attributes(struct mrc_qp_attributes *attributes)
{
	*attributes = (struct mrc_qp_attributes){
		.ah.type = RDMA_AH_ATTR_TYPE_ROCE,
		.path_mtu = IB_MTU_256,
		.port = 1,
		.mrc = {
			.max_wimm = PEER_IMMEDIATES,
			.max_wimm_dest = DEFAULT_IMMEDIATES,
			.mpr = DEFAULT_MPR,
			.mpr_dest = DEFAULT_MPR,
			.timeout = DEFAULT_TIMEOUT,
			.linear_retries = DEFAULT_RETRIES,
			.exp_retries = DEFAULT_RETRIES,
		},
	};
}

static int check_path(struct mrc_device *dev, const struct ib_qp_attr *attr)
{
	u8 dscp = rdma_ah_read_grh(&attr->ah_attr)->traffic_class >> MRC_DSCP_SHIFT;
	enum ib_mtu active_mtu = mrc_device_active_mtu(dev);
	bool reads_as_trimmed;

	if (attr->path_mtu < IB_MTU_256 || attr->path_mtu > IB_MTU_4096 ||
	    attr->dest_qp_num > IB_MULTICAST_QPN)
		return -EINVAL;
	if (attr->path_mtu > active_mtu) {
		int mtu = ib_mtu_enum_to_int(attr->path_mtu);

		mrc_log_refusal(&dev->ibdev,
				"path MTU %d needs a link MTU of %d; use a smaller one or raise the link's\n",
				mtu, mtu + MRC_MAX_OVERHEAD);
		return -EINVAL;
	}

	rcu_read_lock();
	reads_as_trimmed = mrc_settings_trim_reason(mrc_device_settings(dev), dscp);
	rcu_read_unlock();
	if (reads_as_trimmed) {
		mrc_log_refusal(&dev->ibdev,
				"DSCP %u marks trimmed packets; use another traffic class\n",
				dscp);
		return -EINVAL;
	}
	return 0;
}

static int check_verbs(struct mrc_device *dev, enum ib_qp_state from, enum ib_qp_state to,
		       const struct ib_qp_attr *attr, int mask)
{
	if (mask & UNSUPPORTED_ATTRS)
		return -EOPNOTSUPP;
	if ((unsigned int)to > IB_QPS_ERR || !ib_modify_qp_is_ok(from, to, IB_QPT_RC, mask) ||
	    (mask & IB_QP_CUR_STATE && attr->cur_qp_state != from))
		return -EINVAL;
	if ((mask & IB_QP_PKEY_INDEX && attr->pkey_index) ||
	    (mask & IB_QP_TIMEOUT && attr->timeout > 31) ||
	    (mask & IB_QP_RETRY_CNT && attr->retry_cnt > MRC_UAPI_MAX_LINEAR_RETRIES))
		return -EINVAL;

	if (!(mask & IB_QP_AV))
		return 0;
	/* RC lets a drained QP change its peer's address; we do not. */
	return from == IB_QPS_INIT ? check_path(dev, attr) : -EOPNOTSUPP;
}

static int check_mrc(enum ib_qp_state from, const struct mrc_uapi_qp_attr *attr)
{
	u32 mask = attr->mask;

	if (mask & ~(RESPONDER_ATTRS | PROFILE_ATTRS | REQUESTER_ATTRS | RETRY_ATTRS) ||
	    (mask & MRC_UAPI_QP_OPTIONS && attr->options & ~MRC_QP_OPTIONS) ||
	    memchr_inv(attr->reserved, 0, sizeof(attr->reserved)) || attr->reserved2)
		return -EOPNOTSUPP;
	if ((mask & (RESPONDER_ATTRS | PROFILE_ATTRS) && from > IB_QPS_INIT) ||
	    (mask & REQUESTER_ATTRS && from > IB_QPS_RTR))
		return -EINVAL;

	if ((mask & MRC_UAPI_QP_MPR && (!attr->mpr || attr->mpr > MRC_MAX_MPR)) ||
	    (mask & MRC_UAPI_QP_MPR_DEST && (!attr->mpr_dest || attr->mpr_dest > MRC_MAX_MPR)) ||
	    (mask & MRC_UAPI_QP_MAX_WIMM && attr->max_wimm > MRC_MAX_IMMEDIATES) ||
	    (mask & MRC_UAPI_QP_MAX_WIMM_DEST && attr->max_wimm_dest > MRC_MAX_IMMEDIATES) ||
	    (mask & MRC_UAPI_QP_TIMEOUT && attr->timeout > MRC_UAPI_MAX_TIMEOUT) ||
	    (mask & MRC_UAPI_QP_RETRY && (attr->linear_retries > MRC_UAPI_MAX_LINEAR_RETRIES ||
					  attr->exp_retries > MRC_UAPI_RETRY_FOREVER)))
		return -EINVAL;
	return 0;
}

static void merge_mrc(struct mrc_uapi_qp_attr *to, const struct mrc_uapi_qp_attr *attr)
{
	to->mask |= attr->mask;
	if (attr->mask & MRC_UAPI_QP_OPTIONS)
		to->options = attr->options;
	if (attr->mask & MRC_UAPI_QP_MPR)
		to->mpr = attr->mpr;
	if (attr->mask & MRC_UAPI_QP_MPR_DEST)
		to->mpr_dest = attr->mpr_dest;
	if (attr->mask & MRC_UAPI_QP_MAX_WIMM)
		to->max_wimm = attr->max_wimm;
	if (attr->mask & MRC_UAPI_QP_MAX_WIMM_DEST)
		to->max_wimm_dest = attr->max_wimm_dest;
	if (attr->mask & MRC_UAPI_QP_TIMEOUT)
		to->timeout = attr->timeout;
	if (attr->mask & MRC_UAPI_QP_RETRY) {
		to->linear_retries = attr->linear_retries;
		to->exp_retries = attr->exp_retries;
	}
	if (attr->mask & MRC_UAPI_QP_EV_PROFILE)
		to->ev_profile = attr->ev_profile;
	if (attr->mask & MRC_UAPI_QP_CC_PROFILE)
		to->cc_profile = attr->cc_profile;
	if (attr->mask & MRC_UAPI_QP_HINT) {
		to->qps_per_peer = attr->qps_per_peer;
		to->send_peers = attr->send_peers;
		to->remote_recv_peers = attr->remote_recv_peers;
	}
}

/* The verbs timeout counts in 4.096 us, four of MRC's units, and 0 means none. */
static void translate_retries(struct mrc_qp_attributes *to)
{
	struct mrc_uapi_qp_attr *mrc = &to->mrc;

	if (!(mrc->mask & MRC_UAPI_QP_TIMEOUT))
		mrc->timeout = to->timeout ? clamp(to->timeout + 2, MIN_VERBS_TIMEOUT,
						   MRC_UAPI_MAX_TIMEOUT) : DEFAULT_TIMEOUT;
	if (!(mrc->mask & MRC_UAPI_QP_RETRY)) {
		mrc->linear_retries = to->retry_cnt;
		mrc->exp_retries = to->timeout ? DEFAULT_RETRIES : MRC_UAPI_RETRY_FOREVER;
	}
}

static void merge_verbs(struct mrc_qp_attributes *to, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_AV) {
		to->ah = attr->ah_attr;
		to->ah.grh.sgid_attr = NULL;
	}
	if (mask & IB_QP_PORT)
		to->port = attr->port_num;
	if (mask & IB_QP_PATH_MTU)
		to->path_mtu = attr->path_mtu;
	if (mask & IB_QP_ACCESS_FLAGS)
		to->access = attr->qp_access_flags;
	if (mask & IB_QP_DEST_QPN)
		to->peer_qpn = attr->dest_qp_num;
	if (mask & IB_QP_RQ_PSN)
		to->rq_psn = attr->rq_psn;
	if (mask & IB_QP_SQ_PSN)
		to->sq_psn = attr->sq_psn;
	if (mask & IB_QP_TIMEOUT)
		to->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		to->retry_cnt = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		to->rnr_retry = attr->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		to->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		to->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		to->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	if (mask & (IB_QP_TIMEOUT | IB_QP_RETRY_CNT))
		translate_retries(to);
}

static void start_responder(struct mrc_qp *qp, const struct mrc_env *env,
			    const struct mrc_qp_attributes *attributes)
{
	const struct mrc_uapi_qp_attr *mrc = &attributes->mrc;
	const struct mrc_responder_config config = {
		.paths = mrc_connection_paths(&qp->connection),
		.timewait = &qp->timewait,
		.qpn = qp->qpn,
		.peer_qpn = attributes->peer_qpn,
		.first_psn = attributes->rq_psn,
		.seed = get_random_u32(),
		.path_mtu = ib_mtu_enum_to_int(attributes->path_mtu),
		.max_immediates = mrc->max_wimm_dest,
		.mpr = mrc->mpr_dest,
		.dynamic_mpr = mrc->options & MRC_UAPI_QP_DYNAMIC_MPR,
		.flow_control = !(mrc->options & MRC_UAPI_QP_NO_FLOW_CONTROL),
	};

	qp->connection.trimmable = !(mrc->options & MRC_UAPI_QP_PEER_NO_TRIM_NACK);
	mrc_timewait_open_responder(&qp->timewait, env->now);
	mrc_responder_init(&qp->responder, &config);
}

static void start_requester(struct mrc_qp *qp, const struct mrc_env *env,
			    const struct mrc_qp_attributes *attributes)
{
	const struct mrc_uapi_qp_attr *mrc = &attributes->mrc;
	const struct mrc_requester_config config = {
		.messages = qp->sq.messages,
		.message_mask = qp->sq.ring.entries - 1,
		.paths = mrc_connection_paths(&qp->connection),
		.timewait = &qp->timewait,
		.qps_per_peer = mrc->qps_per_peer,
		.peers = max(mrc->send_peers, mrc->remote_recv_peers),
		.qpn = qp->qpn,
		.peer_qpn = attributes->peer_qpn,
		.first_psn = attributes->sq_psn,
		.seed = get_random_u32(),
		.timer_floor_ns = TIMER_FLOOR_NS,
		.path_mtu = ib_mtu_enum_to_int(attributes->path_mtu),
		.max_immediates = mrc->max_wimm,
		.mpr = mrc->mpr,
		.dynamic_mpr = mrc->options & MRC_UAPI_QP_DYNAMIC_MPR,
		.timestamps = mrc->options & MRC_UAPI_QP_TIMESTAMPS,
		.peer_service_time = !(mrc->options & MRC_UAPI_QP_PEER_NO_SERVICE_TIME),
	};

	mrc_requester_init(&qp->requester, env, &config);
}

struct transition {
	enum ib_qp_state from;
	enum ib_qp_state to;
	struct mrc_qp_attributes attributes;
	struct mrc_qp_profiles profiles;
	struct mrc_connection connection;
	bool announce_drain;
};

/* Takes the transition's connection. Fails if a fault has moved the QP meanwhile. */
static int apply(struct mrc_qp *qp, struct mrc_env *env, struct transition *move)
	__must_hold(&qp->lock)
{
	const struct mrc_qp_attributes *attributes = &move->attributes;

	if (qp->state != move->from ||
	    (move->from == IB_QPS_SQD && move->to == IB_QPS_RTS && qp->draining))
		return -EINVAL;

	if (move->to == IB_QPS_RTR) {
		swap(qp->connection, move->connection);
		start_responder(qp, env, attributes);
	} else if (move->from == IB_QPS_RTR) {
		start_requester(qp, env, attributes);
	} else if (move->from == IB_QPS_RTS && move->to == IB_QPS_SQD) {
		qp->draining = true;
		qp->announce_drain = move->announce_drain;
	}

	qp->remote_write = attributes->access & IB_ACCESS_REMOTE_WRITE;
	mrc_requester_set_retry(&qp->requester, (struct mrc_retry_config){
		.timeout = attributes->mrc.timeout,
		.linear = attributes->mrc.linear_retries,
		.exponential = attributes->mrc.exp_retries,
	});
	mrc_qp_set_state(qp, move->to);
	mrc_qp_pump(qp, env);
	return 0;
}

static int advance(struct mrc_qp *qp, struct transition *move, const struct ib_qp_attr *attr)
{
	struct mrc_env env;
	int err;

	if (move->to == IB_QPS_RTR) {
		err = mrc_connect(to_mrc_ev_profile(move->profiles.ev),
				  !move->attributes.mrc.ev_profile, &attr->ah_attr,
				  &move->connection);
		if (err)
			return err;
		move->connection.cc_profile = to_mrc_cc_profile(move->profiles.cc);
	}

	mrc_qp_lock(qp, &env);
	err = apply(qp, &env, move);
	mrc_qp_unlock(qp);
	mrc_disconnect(&move->connection);
	return err;
}

static int get_profile(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id, bool connecting,
		       struct mrc_profile **profile)
{
	if (!id && !connecting)
		return 0;
	*profile = mrc_profile_get(dev, kind, id);
	if (*profile)
		return 0;
	if (!id)
		return -EAGAIN;
	mrc_log_refusal(&dev->ibdev, "a QP names %s profile %llu, which is not online\n",
			kind == MRC_KIND_EV ? "EV" : "CC", id);
	return -EINVAL;
}

static int get_profiles(struct mrc_device *dev, struct transition *move)
{
	const struct mrc_uapi_qp_attr *mrc = &move->attributes.mrc;
	bool connecting = move->to == IB_QPS_RTR;

	return get_profile(dev, MRC_KIND_EV, mrc->ev_profile, connecting, &move->profiles.ev) ?:
	       get_profile(dev, MRC_KIND_CC, mrc->cc_profile, connecting, &move->profiles.cc);
}

void mrc_qp_put_profiles(struct mrc_device *dev, const struct mrc_qp_profiles *profiles)
{
	mrc_profile_put(dev, profiles->ev);
	mrc_profile_put(dev, profiles->cc);
}

static enum ib_qp_state current_state(struct mrc_qp *qp)
{
	enum ib_qp_state state;

	spin_lock_bh(&qp->lock);
	state = qp->state;
	spin_unlock_bh(&qp->lock);
	return state;
}

static int mrc_modify(struct mrc_user_qp *user, const struct ib_qp_attr *attr, int mask,
		      const struct mrc_uapi_qp_attr *mrc)
{
	struct mrc_qp *qp = user->qp;
	struct transition move = {};
	int err;

	guard(mutex)(&user->mutex);
	move.from = current_state(qp);
	move.to = mask & IB_QP_STATE ? attr->qp_state : move.from;
	err = check_verbs(qp->dev, move.from, move.to, attr, mask) ?: check_mrc(move.from, mrc);
	if (err)
		return err;

	move.attributes = *user->attributes;
	move.announce_drain = mask & IB_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify;
	if (move.to == IB_QPS_RESET && mask & IB_QP_STATE)
		mrc_qp_default_attributes(&move.attributes);
	merge_mrc(&move.attributes.mrc, mrc);
	merge_verbs(&move.attributes, attr, mask);

	if (move.to == IB_QPS_RESET || move.to == IB_QPS_ERR)
		mrc_qp_stop(qp, move.to);
	else if (move.to <= IB_QPS_RTR)
		err = get_profiles(qp->dev, &move) ?: advance(qp, &move, attr);
	else
		err = advance(qp, &move, attr);

	if (!err) {
		*user->attributes = move.attributes;
		if (move.to <= IB_QPS_RTR)
			swap(user->profiles, move.profiles);
	}
	mrc_qp_put_profiles(qp->dev, &move.profiles);
	return err;
}

int mrc_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct mrc_user_qp *user = to_mrc_user_qp(ibqp);
	struct mrc_uapi_qp_attr mrc;
	int err;

	err = mrc_udata_read(udata, &mrc, sizeof(mrc));
	if (err)
		return err;
	if (!(mrc.mask & MRC_UAPI_QP_AV))
		return mrc_modify(user, attr, mask, &mrc);

	err = mask & IB_QP_AV ? -EINVAL : mrc_av_import(ibqp, &mrc.av, &attr->ah_attr);
	if (err)
		return err;
	mrc.mask &= ~MRC_UAPI_QP_AV;
	err = mrc_modify(user, attr, mask | IB_QP_AV, &mrc);
	rdma_destroy_ah_attr(&attr->ah_attr);
	return err;
}

int mrc_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init)
{
	struct mrc_user_qp *user = to_mrc_user_qp(ibqp);
	const struct mrc_qp_attributes *attributes = user->attributes;
	struct mrc_qp *qp = user->qp;

	guard(mutex)(&user->mutex);
	*attr = (struct ib_qp_attr){
		.ah_attr = attributes->ah,
		.path_mtu = attributes->path_mtu,
		.qp_access_flags = attributes->access,
		.dest_qp_num = attributes->peer_qpn,
		.rq_psn = attributes->rq_psn,
		.sq_psn = attributes->sq_psn,
		.timeout = attributes->timeout,
		.retry_cnt = attributes->retry_cnt,
		.rnr_retry = attributes->rnr_retry,
		.min_rnr_timer = attributes->min_rnr_timer,
		.max_rd_atomic = attributes->max_rd_atomic,
		.max_dest_rd_atomic = attributes->max_dest_rd_atomic,
		.port_num = attributes->port,
		.cap.max_send_wr = qp->sq.ring.entries,
		.cap.max_recv_wr = qp->rq.entries,
		.cap.max_send_sge = qp->sq.max_sge,
		.cap.max_recv_sge = user->max_recv_sge,
		.cap.max_inline_data = qp->sq.max_inline,
	};
	*init = (struct ib_qp_init_attr){
		.qp_type = ibqp->qp_type,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.cap = attr->cap,
		.sq_sig_type = qp->sq.signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
	};

	spin_lock_bh(&qp->lock);
	attr->qp_state = qp->state;
	attr->cur_qp_state = qp->state;
	attr->sq_draining = qp->draining;
	if (mrc_qp_receives(qp))
		attr->rq_psn = (qp->responder.tracker.cack + 1) & MRC_PSN_MASK;
	if (mrc_qp_sends(qp))
		attr->sq_psn = mrc_stream_next_psn(&qp->requester.stream) & MRC_PSN_MASK;
	spin_unlock_bh(&qp->lock);
	return 0;
}
