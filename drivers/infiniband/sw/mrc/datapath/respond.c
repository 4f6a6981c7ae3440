// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Executes a QP's requests and sends its replies.
 *
 * RC promises that writes land in order, and spraying makes them arrive in any.
 * So an RC QP holds a packet that comes early, unless its region has relaxed
 * ordering. Whoever then fills the hole places the held packets, one at a time.
 */

#include "datapath/respond.h"

/* Held packets that one arrival, or one run of the resumer, places. */
#define RESUME_BUDGET 64

/* Drops the lock for the copy, after which the QP may have stopped. */
static enum mrc_fault mrc_qp_place(struct mrc_qp *qp, struct mrc_env *env, struct mrc_mr *mr,
				   const struct sk_buff *skb, const struct mrc_payload *payload)
	__must_hold(&qp->lock)
{
	enum mrc_fault fault;

	if (!qp->remote_write)
		return MRC_FAULT_ACCESS;

	qp->placing++;
	spin_unlock(&qp->lock);
	fault = mrc_place(mr, skb, payload);
	spin_lock(&qp->lock);
	qp->placing--;
	env->now = ktime_get_ns();
	return fault;
}

static void mrc_qp_deliver_due(struct mrc_qp *qp, const struct mrc_env *env,
			       struct mrc_request *request)
{
	const struct mrc_immediate *immediate;

	while ((immediate = mrc_responder_due(&qp->responder)))
		mrc_responder_delivered(&qp->responder, env, request,
					mrc_rq_deliver(qp, immediate));
}

static void mrc_qp_resume(struct mrc_qp *qp, struct mrc_env *env, struct mrc_request *request)
	__must_hold(&qp->lock)
{
	struct mrc_responder *responder = &qp->responder;
	unsigned int budget = RESUME_BUDGET;
	struct mrc_held *held;

	while (mrc_qp_receives(qp) && mrc_responder_can_resume(responder)) {
		const struct mrc_payload *payload;
		enum mrc_fault fault;

		if (!budget--) {
			queue_work(system_unbound_wq, &qp->resumer);
			return;
		}

		held = mrc_responder_resume(responder);
		payload = &to_mrc_held_packet(held)->payload;
		fault = mrc_qp_place(qp, env, mrc_mr_find(qp, payload->rkey), mrc_held_skb(held),
				     payload);
		if (mrc_qp_receives(qp)) {
			mrc_responder_resumed(responder, env, request, held, fault);
			mrc_qp_deliver_due(qp, env, request);
		}
		mrc_held_free(qp, held);
	}
}

/* A bad key waits too, so that it is checked as it stands in its turn. */
static bool mrc_qp_must_hold(const struct mrc_qp *qp, const struct mrc_request *request,
			     const struct mrc_payload *payload, const struct mrc_mr *mr)
{
	return mrc_responder_is_early(&qp->responder, request) && qp->kind == MRC_QP_KIND_RC &&
	       payload->length && !mrc_mr_is_relaxed(mr);
}

/* Closes the request's claim. */
static void mrc_qp_execute(struct mrc_qp *qp, struct mrc_env *env, const struct mrc_rx *rx,
			   struct mrc_request *request)
	__must_hold(&qp->lock)
{
	const struct mrc_payload payload = {
		.va = rx->packet.data.va,
		.rkey = rx->packet.data.rkey,
		.offset = mrc_rx_payload_offset(rx),
		.length = rx->packet.payload_length,
	};
	struct mrc_mr *mr = mrc_mr_find(qp, payload.rkey);
	struct mrc_responder *responder = &qp->responder;

	if (mrc_qp_must_hold(qp, request, &payload, mr)) {
		mrc_responder_hold(responder, env, request, mrc_held_keep(qp, rx->skb, &payload));
	} else {
		enum mrc_fault fault = mrc_qp_place(qp, env, mr, rx->skb, &payload);

		if (!mrc_qp_receives(qp)) {
			mrc_responder_abandon(responder, env, request);
			return;
		}
		mrc_responder_commit(responder, env, request, fault);
		mrc_qp_deliver_due(qp, env, request);
	}
	if (mrc_responder_holds_packets(responder))
		mrc_qp_resume(qp, env, request);
}

static enum ib_event_type mrc_failure_event(u8 syndrome)
{
	switch (syndrome) {
	case MRC_SYNDROME_INVALID_REQUEST:
		return IB_EVENT_QP_REQ_ERR;
	case MRC_SYNDROME_REMOTE_ACCESS:
		return IB_EVENT_QP_ACCESS_ERR;
	default:
		return IB_EVENT_QP_FATAL;
	}
}

/*
 * The replies go out even if the application has seen its completion and left,
 * so the connection is the copy from before the lock was first dropped.
 */
static void mrc_qp_reply_and_unlock(struct mrc_qp *qp, struct mrc_env *env,
				    const struct mrc_connection *connection,
				    const struct mrc_request *request)
	__releases(&qp->lock) __releases(RCU)
{
	struct mrc_replies replies;
	unsigned int i;

	replies.count = 0;
	replies.failure = 0;
	/* A QP that has stopped meanwhile keeps its responder until it is settled below. */
	if (mrc_qp_receives(qp) || mrc_request_owes_ack(request))
		mrc_responder_reply(&qp->responder, env, request, &replies);
	if (replies.failure && mrc_qp_receives(qp))
		mrc_qp_fail(qp, mrc_failure_event(replies.failure));
	if (!mrc_qp_receives(qp))
		mrc_qp_settle(qp, env);
	mrc_qp_unlock(qp);

	for (i = 0; i < replies.count; i++)
		mrc_transmit(qp, connection, &replies.output[i]);
}

void mrc_qp_respond_and_unlock(struct mrc_qp *qp, struct mrc_env *env, const struct mrc_rx *rx)
	__releases(&qp->lock) __releases(RCU)
{
	const struct mrc_connection connection = qp->connection;
	struct mrc_request request = {
		.packet = &rx->packet,
		.policy = &mrc_device_settings(rx->dev)->responder,
		.arrived_ns = env->now,
		.entropy = mrc_rx_entropy(rx),
		.udp_length = rx->frame.udp_length,
		.port = rx->port,
		.marked = (rx->frame.ip.traffic_class & MRC_ECN_MASK) == MRC_ECN_CE,
		.always_skip = rx->always_skip,
		.refusal = rx->refusal,
	};
	bool claimed = mrc_responder_claim(&qp->responder, env, &request);

	if (unlikely(!qp->established) && !mrc_request_was_refused(&request)) {
		qp->established = true;
		if (qp->state == IB_QPS_RTR)
			mrc_qp_event(qp, IB_EVENT_COMM_EST);
	}
	if (claimed)
		mrc_qp_execute(qp, env, rx, &request);
	mrc_qp_reply_and_unlock(qp, env, &connection, &request);
}

void mrc_qp_resume_work(struct work_struct *work)
{
	struct mrc_qp *qp = container_of(work, struct mrc_qp, resumer);
	struct mrc_connection connection;
	struct mrc_request request = {};
	struct mrc_env env;

	local_bh_disable();
	rcu_read_lock();
	mrc_qp_lock(qp, &env);
	if (mrc_qp_receives(qp)) {
		connection = qp->connection;
		mrc_qp_resume(qp, &env, &request);
		mrc_qp_reply_and_unlock(qp, &env, &connection, &request);
	} else {
		mrc_qp_unlock(qp);
	}
	rcu_read_unlock();
	local_bh_enable();
}
