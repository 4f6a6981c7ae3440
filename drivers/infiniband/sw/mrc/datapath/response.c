// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP's two ends of the response streams; see proto/response.h. Each is made when
 * it is first needed, so a QP that neither reads nor is read pays for neither.
 */

#include <linux/random.h>
#include <linux/wait_bit.h>

#include "datapath/respond.h"

#define GFP_SOFTIRQ (GFP_ATOMIC | __GFP_NOWARN)

static void mrc_qp_free_sender(struct mrc_qp_responses *responses)
{
	kfree(responses->sender);
	kfree(responses->messages);
	responses->sender = NULL;
	responses->messages = NULL;
}

bool mrc_qp_prepare_to_answer(struct mrc_qp *qp, const struct mrc_env *env,
			      const struct mrc_packet *request)
{
	struct mrc_qp_responses *responses = &qp->responses;
	struct mrc_requester_config config;

	if (responses->sender)
		return true;

	responses->sender = kmalloc(sizeof(*responses->sender), GFP_SOFTIRQ);
	responses->messages =
		kmalloc_array(MRC_MAX_RD_ATOMIC, sizeof(*responses->messages), GFP_SOFTIRQ);
	if (!responses->sender || !responses->messages) {
		mrc_qp_free_sender(responses);
		return false;
	}

	config = (struct mrc_requester_config){
		.messages = responses->messages,
		.ev_set = &qp->connection.dest->peer.ev_set,
		.qpn = qp->qpn,
		.peer_qpn = qp->connection.peer_qpn,
		.seed = get_random_u32(),
		.link_mbps = responses->link_mbps,
		.timer_floor_ns = MRC_TIMER_FLOOR_NS,
		.path_mtu = qp->connection.path_mtu,
		.retry = responses->retry,
		.peer_service_time = true,
	};
	mrc_responses_init(responses->sender, env, &config, request->data.response_psn);
	return true;
}

void mrc_qp_take_response_reply(struct mrc_qp *qp, const struct mrc_env *env,
				const struct mrc_packet *packet)
{
	struct mrc_requester *sender = qp->responses.sender;

	mrc_requester_on_reply(sender, env, packet);
	if (mrc_responses_are_out(sender))
		return;

	/* The NAK of a later request may have waited for this, or the QP's reset. */
	if (mrc_responder_has_fault(&qp->responder))
		mrc_sched_resume(qp);
	if (qp->stopping)
		wake_up_var(qp);
}

/* Returns false if the packet is to be dropped. */
static bool mrc_qp_prepare_for_responses(struct mrc_qp *qp, const struct mrc_rx *rx)
{
	struct mrc_responder_config config;

	if (qp->responses.receiver)
		return true;
	if (!mrc_requester_expects_responses(&qp->requester))
		return mrc_rx_drop(rx, MRC_CNT_EXT_RX_STRAY_RESPONSES);

	qp->responses.receiver = kmalloc(sizeof(*qp->responses.receiver), GFP_SOFTIRQ);
	if (!qp->responses.receiver)
		return mrc_rx_drop(rx, MRC_CNT_RX_NO_MEMORY);

	config = (struct mrc_responder_config){
		.ev_set = &qp->connection.dest->peer.ev_set,
		.qpn = qp->qpn,
		.peer_qpn = qp->connection.peer_qpn,
		.seed = get_random_u32(),
		.path_mtu = qp->connection.path_mtu,
		.flow_control = true,
	};
	mrc_response_receiver_init(qp->responses.receiver, &config, &qp->requester);
	return true;
}

/* Drops the lock for the copy. Returns false if the QP has stopped, or must for want of buffers. */
static bool mrc_qp_place_response(struct mrc_qp *qp, struct mrc_env *env, u8 opcode,
				  struct mrc_source source, const struct mrc_payload *payload)
	__must_hold(&qp->lock)
{
	u64 original;
	__be64 word;
	bool placed;

	if (mrc_opcode_operation(opcode) == MRC_ATOMIC_RESPONSE) {
		skb_copy_bits(source.skb, source.offset, &word, sizeof(word));
		original = be64_to_cpu(word);
		source = (struct mrc_source){ .buffer = (u8 *)&original, .length = source.length };
	}

	mrc_qp_begin_placing(qp);
	placed = mrc_scatter(qp->pd, mrc_sq_sges(qp, payload->message), payload->va, source);
	mrc_qp_end_placing(qp, env);
	if (!placed && mrc_qp_sends(qp))
		mrc_sq_fail_message(qp, payload->message);
	return mrc_qp_sends(qp);
}

static void mrc_qp_close_response_claim(struct mrc_qp *qp, struct mrc_env *env,
					const struct mrc_rx *rx, u32 span,
					struct mrc_request *request)
	__must_hold(&qp->lock)
{
	struct mrc_responder *receiver = qp->responses.receiver;
	struct mrc_payload payload = mrc_payload_from(rx);
	const struct mrc_source source = mrc_source_of_arrival(rx, span, &payload);
	u8 opcode = rx->packet.opcode;

	if (!mrc_requester_match_response(&qp->requester, env, request, &payload.message))
		mrc_responder_abandon(receiver, env, request);
	else if (opcode == MRC_OP_READ_RESPONSE_DENIED)
		mrc_responder_commit(receiver, env, request, MRC_FAULT_DENIED);
	else if (mrc_responder_is_early(receiver, request) &&
		 mrc_sq_is_ordered(qp, payload.message))
		mrc_responder_hold(receiver, env, request, mrc_held_keep(qp, rx->skb, &payload));
	else if (mrc_qp_place_response(qp, env, opcode, source, &payload))
		mrc_responder_commit(receiver, env, request, MRC_FAULT_NONE);
	else
		mrc_responder_abandon(receiver, env, request);
}

static void mrc_qp_place_held_responses(struct mrc_qp *qp, struct mrc_env *env,
					struct mrc_request *request)
	__must_hold(&qp->lock)
{
	struct mrc_responder *receiver = qp->responses.receiver;
	unsigned int budget = MRC_RESUME_BUDGET;

	while (mrc_qp_sends(qp) && mrc_responder_can_resume(receiver)) {
		const struct mrc_payload *payload;
		struct mrc_held *held;

		if (!budget--) {
			mrc_sched_resume(qp);
			return;
		}

		held = mrc_responder_resume(receiver);
		payload = &to_mrc_held_packet(held)->payload;
		if (mrc_qp_place_response(qp, env, held->opcode,
					  mrc_source_of(mrc_held_skb(held), payload), payload))
			mrc_responder_resumed(receiver, env, request, held, MRC_FAULT_NONE);
		mrc_held_free(qp, held);
	}
}

/* A QP that has stopped meanwhile keeps its receiver until it is settled here. */
static void mrc_qp_finish_response_and_unlock(struct mrc_qp *qp, struct mrc_env *env,
					      struct mrc_request *request, bool ends_run)
	__releases(&qp->lock) __releases(RCU)
{
	const struct mrc_connection connection = qp->connection;
	struct mrc_responder *receiver = qp->responses.receiver;
	struct mrc_replies replies __uninitialized;

	mrc_requester_spare_replies(&qp->requester, receiver, request);
	mrc_responder_reply(receiver, env, request, &replies);
	/* Most packets of a long Read complete nothing, and so let nothing be sent. */
	if (mrc_requester_on_responses(&qp->requester, env, receiver, request, replies.failure) ||
	    ends_run || !mrc_qp_sends(qp))
		mrc_sched_kick(qp, env);
	mrc_qp_unlock(qp);
	mrc_transmit(qp, &connection, replies.output, replies.count);
}

u32 mrc_qp_take_responses_and_unlock(struct mrc_qp *qp, struct mrc_env *env,
				     const struct mrc_rx *rx, u32 count)
	__releases(&qp->lock) __releases(RCU)
{
	struct mrc_request_run run __uninitialized;
	struct mrc_responder *receiver;
	struct mrc_request *request;
	u32 taken = 0;

	if (!mrc_qp_prepare_for_responses(qp, rx)) {
		mrc_qp_unlock(qp);
		return 1;
	}

	receiver = qp->responses.receiver;
	run.owing = NULL;
	do {
		u32 span = mrc_span_length(receiver, &rx[taken], count - taken);

		request = mrc_request_from(&run, &rx[taken + span - 1], env->now);
		if (mrc_claim(receiver, env, request, span))
			mrc_qp_close_response_claim(qp, env, &rx[taken], span, request);
		if (mrc_responder_holds_packets(receiver))
			mrc_qp_place_held_responses(qp, env, request);
		taken += span;
	} while (taken < count && mrc_qp_sends(qp) && mrc_responder_defer(receiver, &run, request));

	if (taken > 1)
		mrc_qp_read_clock(qp, env);
	mrc_qp_finish_response_and_unlock(qp, env, request, taken > 1);
	return taken;
}

void mrc_qp_resume_responses(struct mrc_qp *qp)
{
	struct mrc_request request = {};
	struct mrc_env env;

	mrc_qp_lock(qp, &env);
	if (mrc_qp_sends(qp) && qp->responses.receiver &&
	    mrc_responder_can_resume(qp->responses.receiver)) {
		mrc_qp_place_held_responses(qp, &env, &request);
		mrc_qp_finish_response_and_unlock(qp, &env, &request, false);
	} else {
		mrc_qp_unlock(qp);
	}
}

void mrc_qp_forget_responses(struct mrc_qp *qp, const struct mrc_env *env)
{
	struct mrc_qp_responses *responses = &qp->responses;

	if (mrc_requester_is_started(&qp->requester))
		responses->first_psn = mrc_requester_next_response_psn(&qp->requester);
	if (responses->sender)
		mrc_requester_release(responses->sender, env);
	if (responses->receiver) {
		mrc_qp_drop_held(qp, responses->receiver);
		mrc_responder_release(responses->receiver, env);
	}
	mrc_qp_free_sender(responses);
	kfree(responses->receiver);
	responses->receiver = NULL;
}
