// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks a modify of a QP, and merges its attributes with those that the QP has. */

#include "verbs/ops.h"

#define DEFAULT_MPR		32
#define DEFAULT_IMMEDIATES	128
/* Verbs cannot learn the peer's limit, and spec 11.1 asks a responder for no more. */
#define PEER_IMMEDIATES		32
/* 67 ms, and with these retries 17.6 s to give up. */
#define DEFAULT_TIMEOUT		16
#define DEFAULT_RETRIES		7
/* 1 ms. Verbs programs choose shorter ones with hardware in mind. */
#define MIN_VERBS_TIMEOUT	10

#define UNSUPPORTED_ATTRS	(IB_QP_ALT_PATH | IB_QP_PATH_MIG_STATE | IB_QP_CAP | \
				 ~IB_QP_ATTR_STANDARD_BITS)
#define RESPONDER_ATTRS		(MRC_UAPI_QP_MPR_DEST | MRC_UAPI_QP_MAX_WIMM_DEST | \
				 MRC_UAPI_QP_OPTIONS)
#define PROFILE_ATTRS		(MRC_UAPI_QP_EV_PROFILE | MRC_UAPI_QP_CC_PROFILE)
#define REQUESTER_ATTRS		(MRC_UAPI_QP_MPR | MRC_UAPI_QP_MAX_WIMM | MRC_UAPI_QP_HINT)
#define RETRY_ATTRS		(MRC_UAPI_QP_TIMEOUT | MRC_UAPI_QP_RETRY)

const struct mrc_qp_attributes mrc_qp_default_attributes = {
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

static int mrc_modify_check_path(struct mrc_device *dev, const struct ib_qp_attr *attr)
{
	if (attr->path_mtu < IB_MTU_256 || attr->path_mtu > IB_MTU_4096 ||
	    attr->dest_qp_num > IB_MULTICAST_QPN)
		return -EINVAL;
	return mrc_check_traffic_class(dev, rdma_ah_read_grh(&attr->ah_attr)->traffic_class);
}

static int mrc_modify_check_verbs(const struct ib_qp *ibqp, enum ib_qp_state from,
				  enum ib_qp_state to, const struct ib_qp_attr *attr, int mask)
{
	if (mask & UNSUPPORTED_ATTRS)
		return -EOPNOTSUPP;
	if ((unsigned int)to > IB_QPS_ERR || to == IB_QPS_SQE ||
	    !ib_modify_qp_is_ok(from, to, ibqp->qp_type, mask) ||
	    (mask & IB_QP_CUR_STATE && attr->cur_qp_state != from))
		return -EINVAL;
	if ((mask & IB_QP_PKEY_INDEX && attr->pkey_index) ||
	    (mask & IB_QP_TIMEOUT && attr->timeout > 31) ||
	    (mask & IB_QP_RETRY_CNT && attr->retry_cnt > MRC_UAPI_MAX_LINEAR_RETRIES))
		return -EINVAL;

	if (!(mask & IB_QP_AV))
		return 0;
	/* RC lets a drained QP change its peer's address; we do not. */
	if (from != IB_QPS_INIT)
		return -EOPNOTSUPP;
	return mrc_modify_check_path(to_mrc_device(ibqp->device), attr);
}

static int mrc_modify_check_rc(struct mrc_device *dev, const struct ib_qp_attr *attr, int mask)
{
	if ((!(mask & IB_QP_MAX_QP_RD_ATOMIC) || attr->max_rd_atomic <= MRC_MAX_RD_ATOMIC) &&
	    (!(mask & IB_QP_MAX_DEST_RD_ATOMIC) || attr->max_dest_rd_atomic <= MRC_MAX_RD_ATOMIC))
		return 0;
	mrc_log_refusal(&dev->ibdev, "at most %d Reads and atomics can be outstanding\n",
			MRC_MAX_RD_ATOMIC);
	return -EINVAL;
}

static int mrc_modify_check_mrc(enum ib_qp_state from, const struct mrc_uapi_qp_attr *attr)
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

static void mrc_modify_merge_mrc(struct mrc_uapi_qp_attr *to, const struct mrc_uapi_qp_attr *attr)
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
static void mrc_modify_translate_retries(struct mrc_qp_attributes *to)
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

static void mrc_modify_merge_verbs(struct mrc_qp_attributes *to, const struct ib_qp_attr *attr,
				   int mask)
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
	if (mask & IB_QP_QKEY)
		to->qkey = attr->qkey;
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
		mrc_modify_translate_retries(to);
}

static int mrc_modify(struct mrc_verbs_qp *verbs, const struct ib_qp_attr *attr, int mask,
		      const struct mrc_uapi_qp_attr *mrc)
{
	struct mrc_device *dev = to_mrc_device(verbs->ibqp.device);
	struct mrc_qp_transition move;
	struct mrc_qp_info info;
	int err;

	guard(mutex)(&verbs->mutex);
	mrc_qp_query(verbs->qp, &info);
	move.from = info.state;
	move.to = mask & IB_QP_STATE ? attr->qp_state : move.from;
	err = mrc_modify_check_verbs(&verbs->ibqp, move.from, move.to, attr, mask) ?:
		      mrc_modify_check_mrc(move.from, mrc);
	if (!err && info.kind == MRC_QP_KIND_RC)
		err = mrc_modify_check_rc(dev, attr, mask);
	if (err)
		return err;

	move.route = rdma_ah_read_grh(&attr->ah_attr);
	move.announce_drain = mask & IB_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify;
	if (move.to == IB_QPS_RESET && mask & IB_QP_STATE)
		move.attributes = mrc_qp_default_attributes;
	else
		move.attributes = *mrc_qp_attributes(verbs->qp);
	mrc_modify_merge_mrc(&move.attributes.mrc, mrc);
	mrc_modify_merge_verbs(&move.attributes, attr, mask);
	return mrc_qp_modify(verbs->qp, &move);
}

int mrc_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct mrc_verbs_qp *verbs = to_mrc_verbs_qp(ibqp);
	struct mrc_uapi_qp_attr mrc;
	int err;

	err = mrc_udata_read(udata, &mrc, sizeof(mrc));
	if (err)
		return err;
	if (!(mrc.mask & MRC_UAPI_QP_AV))
		return mrc_modify(verbs, attr, mask, &mrc);

	if (mask & IB_QP_AV || mrc.av.port_num != READ_ONCE(ibqp->port))
		return -EINVAL;
	err = mrc_av_import(to_mrc_device(ibqp->device), &mrc.av, &attr->ah_attr);
	if (err)
		return err;
	mrc.mask &= ~MRC_UAPI_QP_AV;
	err = mrc_modify(verbs, attr, mask | IB_QP_AV, &mrc);
	rdma_destroy_ah_attr(&attr->ah_attr);
	return err;
}
