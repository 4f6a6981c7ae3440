// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a QP's state means for its rings, and what follows when it fails or drains. */

#include <linux/wait_bit.h>

#include "datapath/datagram.h"
#include "datapath/respond.h"

void mrc_qp_set_state(struct mrc_qp *qp, enum ib_qp_state state)
{
	const u32 attended = MRC_RING_OPEN | MRC_RING_DOORBELL;
	const u32 own_receives = qp->rq.srq ? 0 : attended;

	lockdep_assert_held(&qp->lock);

	qp->state = state;
	if (state == IB_QPS_ERR) {
		mrc_ring_set_flags(&qp->sq.ring, attended);
		mrc_ring_set_flags(&qp->rq.ring, own_receives);
	} else {
		mrc_ring_set_flags(&qp->sq.ring, mrc_qp_sends(qp) ? attended : 0);
		mrc_ring_set_flags(&qp->rq.ring,
				   state == IB_QPS_RESET ? 0 : own_receives & MRC_RING_OPEN);
	}
	/* Pairs with the barrier in a post: we see its WQE, or it rings. */
	smp_mb();
}

void mrc_qp_event(struct mrc_qp *qp, enum ib_event_type type)
{
	struct ib_qp *ibqp = qp->ibqp;
	struct ib_event event = { .device = ibqp->device, .element.qp = ibqp, .event = type };

	lockdep_assert_held(&qp->lock);

	if (ibqp->event_handler)
		ibqp->event_handler(&event, ibqp->qp_context);
}

void mrc_qp_enter_error(struct mrc_qp *qp)
{
	mrc_device_count(qp->dev, MRC_CNT_QP_ERRORS);
	mrc_qp_set_state(qp, IB_QPS_ERR);
}

void mrc_qp_fail(struct mrc_qp *qp, enum ib_event_type type)
{
	if (qp->state == IB_QPS_ERR)
		return;
	mrc_qp_enter_error(qp);
	mrc_qp_event(qp, type);
}

static void mrc_qp_forget_transport(struct mrc_qp *qp, const struct mrc_env *env)
{
	/* A half that has not been started, or is forgotten already, leaves nothing behind. */
	if (mrc_requester_is_started(&qp->requester))
		mrc_timewait_close_requester(&qp->timewait, &qp->requester, env->now);
	if (mrc_responder_is_started(&qp->responder))
		mrc_timewait_close_responder(&qp->timewait, &qp->responder, env->now,
					     mrc_requester_peer_failed(&qp->requester));

	if (qp->datagrams)
		mrc_datagrams_release(&qp->datagrams->sender, env);
	mrc_qp_drop_held(qp, &qp->responder);
	mrc_qp_forget_responses(qp, env);
	mrc_requester_release(&qp->requester, env);
	mrc_responder_release(&qp->responder, env);
	memset(&qp->requester, 0, sizeof(qp->requester));
	qp->sq.fault = IB_WC_SUCCESS;
	qp->sq.stalled = false;
	qp->draining = false;
	qp->stopping = false;
}

void mrc_qp_discard(struct mrc_qp *qp, const struct mrc_env *env)
{
	lockdep_assert_held(&qp->lock);

	mrc_qp_forget_transport(qp, env);
	mrc_sq_discard(&qp->sq);
	mrc_rq_discard(&qp->rq);
	qp->established = false;
}

static void mrc_qp_settle_sends(struct mrc_qp *qp)
{
	if (mrc_sq_held(qp))
		mrc_sq_complete(qp);
	if (!mrc_qp_sends(qp))
		return;

	if (mrc_requester_failure(&qp->requester) ||
	    (qp->sq.fault != IB_WC_SUCCESS && !mrc_sq_held(qp))) {
		mrc_qp_enter_error(qp);
	} else if (qp->draining && !mrc_sq_held(qp)) {
		qp->draining = false;
		if (qp->announce_drain)
			mrc_qp_event(qp, IB_EVENT_SQ_DRAINED);
	}
}

/*
 * An initiator that refuses a response has failed, and so must this QP. One that is
 * silent may only have left, which an RC responder never notices.
 */
static void mrc_qp_settle_responses(struct mrc_qp *qp)
{
	const struct mrc_requester *sender = qp->responses.sender;

	if (mrc_requester_peer_failed(sender))
		mrc_qp_fail(qp, mrc_requester_failure(sender) == MRC_REQUESTER_REMOTE_ACCESS ?
				IB_EVENT_QP_ACCESS_ERR : IB_EVENT_QP_FATAL);
}

void mrc_qp_settle(struct mrc_qp *qp, const struct mrc_env *env)
{
	lockdep_assert_held(&qp->lock);

	if (mrc_qp_sends(qp))
		mrc_qp_settle_sends(qp);
	if (mrc_qp_answers(qp))
		mrc_qp_settle_responses(qp);
	if (unlikely(mrc_requester_is_closing(&qp->requester)) &&
	    !mrc_requester_landed_ns(&qp->requester))
		wake_up_var(qp);
	if (mrc_qp_receives(qp) || mrc_qp_busy(qp))
		return;

	if (qp->state == IB_QPS_ERR) {
		mrc_sq_complete(qp);
		mrc_sq_flush(qp);
		mrc_rq_flush(qp);
		mrc_qp_forget_transport(qp, env);
	}
	/* The waiter tests under the lock, which orders this after its queueing. */
	wake_up_var(qp);
}
