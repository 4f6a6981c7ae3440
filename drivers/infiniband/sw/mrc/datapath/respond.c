// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Executes a QP's requests and sends its replies.
 *
 * RC promises that requests are executed in order, and spraying makes them arrive in
 * any. So an RC QP holds a packet that comes early, unless it writes to a region with
 * relaxed ordering. Whoever then fills the hole executes the held packets, one at a time.
 */

#include "datapath/respond.h"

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
	unsigned int budget = MRC_RESUME_BUDGET;
	struct mrc_held *held;

	while (mrc_qp_receives(qp) && mrc_responder_can_resume(responder)) {
		const struct mrc_payload *payload;
		struct mrc_source source;
		enum mrc_fault fault;

		if (!budget--) {
			mrc_sched_resume(qp);
			return;
		}

		held = mrc_responder_resume(responder);
		payload = &to_mrc_held_packet(held)->payload;
		source = mrc_source_of(mrc_held_skb(held), payload);
		fault = mrc_qp_execute(qp, env, held->opcode, &source, payload);
		if (mrc_qp_receives(qp)) {
			if (!mrc_responder_resumed(responder, env, request, held, fault))
				return;
			mrc_qp_deliver_due(qp, env, request);
		}
		mrc_held_free(qp, held);
	}
}

static bool mrc_qp_must_hold(const struct mrc_qp *qp, const struct mrc_request *request,
			     const struct mrc_packet *packet)
{
	if (!mrc_responder_is_early(&qp->responder, request) || qp->kind != MRC_QP_KIND_RC)
		return false;
	if (mrc_opcode_has(packet->opcode, MRC_OPCODE_IN_TURN))
		return true;
	/* A bad key waits too, so that it is checked as it stands in its turn. */
	return packet->payload_length && !mrc_key_is_relaxed(qp->pd, packet->data.rkey);
}

static void mrc_qp_close_claim(struct mrc_qp *qp, struct mrc_env *env, const struct mrc_rx *rx,
			       u32 span, struct mrc_request *request)
	__must_hold(&qp->lock)
{
	const struct mrc_payload payload = mrc_payload_from(rx);
	const struct mrc_source source = mrc_source_of_arrival(rx, span, &payload);
	struct mrc_responder *responder = &qp->responder;
	const struct mrc_packet *packet = &rx->packet;
	enum mrc_fault fault;

	/* Once a packet is held it cannot be refused, so its memory is found now. */
	if (mrc_opcode_has(packet->opcode, MRC_OPCODE_ANSWERED) &&
	    !mrc_qp_prepare_to_answer(qp, env, packet)) {
		mrc_responder_hold(responder, env, request, NULL);
		return;
	}
	if (mrc_qp_must_hold(qp, request, packet)) {
		mrc_responder_hold(responder, env, request, mrc_held_keep(qp, rx->skb, &payload));
		return;
	}

	/* It will be sent again, and a program that polls its bytes must see them come once. */
	if (mrc_opcode_has(packet->opcode, MRC_OPCODE_STASHED) && qp->kind == MRC_QP_KIND_RC &&
	    !mrc_responder_is_early(responder, request) && mrc_rq_is_empty(&qp->rq))
		fault = MRC_FAULT_NO_RECEIVE;
	else
		fault = mrc_qp_execute(qp, env, packet->opcode, &source, &payload);
	if (mrc_qp_receives(qp))
		mrc_responder_commit(responder, env, request, fault);
	else
		mrc_responder_abandon(responder, env, request);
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
				    struct mrc_request *request)
	__releases(&qp->lock) __releases(RCU)
{
	struct mrc_replies replies __uninitialized;

	replies.count = 0;
	replies.failure = 0;
	if (mrc_qp_answers(qp)) {
		request->responses_out = mrc_responses_are_out(qp->responses.sender);
		mrc_responses_spare_replies(qp->responses.sender, &qp->responder, request);
	}
	/* A QP that has stopped meanwhile keeps its responder until it is settled below. */
	if (mrc_qp_receives(qp) || mrc_request_owes_ack(request))
		mrc_responder_reply(&qp->responder, env, request, &replies);
	if (replies.failure && mrc_qp_receives(qp)) {
		if (qp->rq.receive.failed)
			mrc_qp_enter_error(qp);
		else
			mrc_qp_fail(qp, mrc_failure_event(replies.failure));
	}
	/* A response goes ahead of the replies, as the program at the other end waits for it. */
	if (!mrc_qp_receives(qp))
		mrc_qp_settle(qp, env);
	else if (mrc_qp_answers(qp) && mrc_responses_take_news(qp->responses.sender))
		mrc_sched_kick(qp, env);
	mrc_qp_unlock(qp);
	mrc_transmit(qp, connection, replies.output, replies.count);
}

static void mrc_qp_take_request(struct mrc_qp *qp, struct mrc_env *env, const struct mrc_rx *rx,
				u32 span, struct mrc_request *request)
	__must_hold(&qp->lock)
{
	bool claimed = mrc_claim(&qp->responder, env, request, span);

	if (unlikely(!qp->established) && !mrc_request_was_refused(request)) {
		qp->established = true;
		if (qp->state == IB_QPS_RTR)
			mrc_qp_event(qp, IB_EVENT_COMM_EST);
	}
	if (claimed)
		mrc_qp_close_claim(qp, env, rx, span, request);
	if (mrc_qp_receives(qp))
		mrc_qp_deliver_due(qp, env, request);
	if (mrc_responder_holds_packets(&qp->responder))
		mrc_qp_resume(qp, env, request);
}

u32 mrc_qp_respond_and_unlock(struct mrc_qp *qp, struct mrc_env *env, const struct mrc_rx *rx,
			      u32 count)
	__releases(&qp->lock) __releases(RCU)
{
	const struct mrc_connection connection = qp->connection;
	struct mrc_request_run run __uninitialized;
	struct mrc_request *request;
	u32 taken = 0;

	run.owing = NULL;
	do {
		u32 span = mrc_span_length(&qp->responder, &rx[taken], count - taken);

		request = mrc_request_from(&run, &rx[taken + span - 1], env->now);
		mrc_qp_take_request(qp, env, &rx[taken], span, request);
		taken += span;
	} while (taken < count && mrc_qp_receives(qp) &&
		 mrc_responder_defer(&qp->responder, &run, request));

	/* A SACK reports the time spent here, which is no part of the network's. */
	if (taken > 1 || request->owes_sack)
		mrc_qp_read_clock(qp, env);
	mrc_qp_reply_and_unlock(qp, env, &connection, request);
	return taken;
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
	mrc_qp_resume_responses(qp);
	rcu_read_unlock();
	local_bh_enable();
}
