// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Joins the two ends of a response stream to the requests that it answers. */

#include "proto/requester_priv.h"
#include "proto/response.h"

void mrc_responses_init(struct mrc_requester *responses, const struct mrc_env *env,
			const struct mrc_requester_config *config, u32 response_psn)
{
	struct mrc_requester_config fixed = *config;

	fixed.message_mask = MRC_MAX_RD_ATOMIC - 1;
	fixed.timewait = NULL;
	/* Nothing has been answered yet, so the first that is awaited is the first of all. */
	fixed.first_psn = response_psn;
	fixed.mpr = MRC_RESPONSE_MPR;
	fixed.dynamic_mpr = false;
	fixed.responses = true;
	mrc_requester_init(responses, env, &fixed);
}

/*
 * The initiator sends a request as soon as an earlier one has completed, and its ACK of
 * that may be lost. So the request says how far it has got, which frees the room.
 */
enum mrc_fault mrc_responses_admit(struct mrc_requester *responses, const struct mrc_env *env,
				   u32 response_psn)
{
	struct mrc_stream *stream = &responses->stream;
	u32 acked = mrc_stream_extend_psn(stream, response_psn) - 1;

	responses->admitted = true;
	mrc_stream_revive(stream, env->now);
	if (mrc_stream_has_sent(stream, acked) && !mrc_stream_has_failed(stream))
		mrc_stream_on_implied_ack(stream, env, acked);
	while (mrc_requester_complete(responses))
		;
	if (responses->ring.posted - responses->ring.completed >= MRC_MAX_RD_ATOMIC)
		return MRC_FAULT_TOO_MANY_READS;
	return MRC_FAULT_NONE;
}

void mrc_responses_post_read(struct mrc_requester *responses, const struct mrc_responder *resp,
			     u64 va, u32 rkey, u32 length, bool ordered)
{
	const struct mrc_message message = {
		.operation = MRC_READ_RESPONSE,
		.rqmsn = (u16)(resp->messages + 1),
		.va = va,
		.rkey = rkey,
		.length = length,
		.fenced = ordered,
	};

	mrc_requester_post(responses, &message);
}

void mrc_responses_post_atomic(struct mrc_requester *responses, const struct mrc_responder *resp,
			       u64 original)
{
	const struct mrc_message message = {
		.operation = MRC_ATOMIC_RESPONSE,
		.rqmsn = (u16)(resp->messages + 1),
		.va = original,
		.length = MRC_ATOMIC_SIZE,
	};

	mrc_requester_post(responses, &message);
}

u32 mrc_responses_plan(struct mrc_requester *responses, const struct mrc_env *env,
		       struct mrc_output *run, u32 room, bool pauses)
{
	u32 count = mrc_requester_plan(responses, env, run, room, pauses);

	mrc_requester_unpin(responses);
	return count;
}

void mrc_responses_deny(struct mrc_output *out)
{
	out->packet.opcode = MRC_OP_READ_RESPONSE_DENIED;
	out->packet.payload_length = 0;
}

void mrc_response_receiver_init(struct mrc_responder *receiver,
				const struct mrc_responder_config *config,
				const struct mrc_requester *requester)
{
	const struct mrc_responder_config fixed = {
		.ev_set = config->ev_set,
		.qpn = config->qpn,
		.peer_qpn = config->peer_qpn,
		.first_psn = requester->awaited.next_psn & MRC_PSN_MASK,
		.seed = config->seed,
		.path_mtu = config->path_mtu,
		.mpr = MRC_RESPONSE_MPR,
		.flow_control = config->flow_control,
		.extension = true,
		.responses = true,
	};

	mrc_responder_init(receiver, &fixed);
}

bool mrc_requester_is_owed_response(const struct mrc_requester *requester)
{
	const struct mrc_message_ring *ring = &requester->ring;
	u32 index;

	if (requester->awaited.next_psn == requester->awaited.end_psn)
		return false;

	/* The host retires what has succeeded, so this passes only what one packet has ended. */
	for (index = ring->completed;
	     index != ring->sending && mrc_requester_is_executed(requester, index); index++) {
		const struct mrc_message *message = mrc_requester_message(requester, index);

		if (mrc_message_is_answered(message) &&
		    mrc_psn_after(mrc_requester_response_end(requester, message),
				  requester->awaited.next_psn))
			return true;
	}
	return false;
}

/*
 * Once a request has its ACK, the stream watches it no longer, and it is the target that
 * repairs the response. A target that has gone is given as long as the retries would take.
 */
void mrc_requester_watch_responses(struct mrc_requester *requester, u64 now)
{
	u64 patience_ns;

	requester->awaited.deadline_ns = 0;
	if (!mrc_requester_is_owed_response(requester))
		return;
	patience_ns = mrc_stream_patience_ns(&requester->stream);
	requester->awaited.deadline_ns = patience_ns == MRC_NEVER ? MRC_NEVER : now + patience_ns;
}

static bool mrc_response_fits(const struct mrc_requester *requester,
			      const struct mrc_message *message, const struct mrc_request *req)
{
	const struct mrc_packet *packet = req->packet;
	u32 position = req->psn - message->response_psn;

	return mrc_message_is_answered(message) &&
	       mrc_message_is_atomic(message) == (packet->opcode == MRC_OP_ATOMIC_RESPONSE) &&
	       packet->data.length == message->length &&
	       position < mrc_requester_packets_for(requester, message->length) &&
	       packet->data.offset == position << requester->mtu_shift;
}

bool mrc_requester_match_response(struct mrc_requester *requester, const struct mrc_env *env,
				  const struct mrc_request *req, u32 *message)
{
	const struct mrc_message_ring *ring = &requester->ring;
	u32 age = (u16)(req->packet->data.rqmsn - 1 - ring->completed);
	const struct mrc_message *found = mrc_requester_message(requester, ring->completed + age);

	if (age >= ring->sending - ring->completed || !mrc_response_fits(requester, found, req) ||
	    mrc_stream_has_failed(&requester->stream)) {
		mrc_count(env, MRC_CNT_EXT_RX_STRAY_RESPONSES);
		return false;
	}

	*message = ring->completed + age;
	/* Requests are executed in order, so a response acknowledges all up to its own. */
	requester->awaited.implied_ack |= !mrc_requester_is_executed(requester, *message);
	mrc_stream_on_implied_ack(&requester->stream, env, found->first_psn);
	return true;
}

bool mrc_requester_on_responses(struct mrc_requester *requester, const struct mrc_env *env,
				const struct mrc_responder *receiver, const struct mrc_request *req,
				u8 failure)
{
	struct mrc_stream *stream = &requester->stream;
	struct mrc_awaited *awaited = &requester->awaited;
	bool news = awaited->implied_ack || !awaited->deadline_ns || req->passed.messages;

	if (mrc_stream_has_failed(stream))
		return true;

	/* The NAK of a later request waits for these responses, and must not be given up on. */
	if (awaited->next_psn != receiver->tracker.cack + 1)
		mrc_stream_renew_retries(stream);
	awaited->implied_ack = false;
	awaited->next_psn = receiver->tracker.cack + 1;
	mrc_requester_watch_responses(requester, env->now);
	if (!failure)
		return news;

	requester->abort_cause = failure == MRC_SYNDROME_REMOTE_ACCESS ?
				 MRC_REQUESTER_REMOTE_ACCESS : MRC_REQUESTER_BAD_RESPONSE;
	mrc_stream_abort(stream, mrc_stream_acked_psn(stream));
	return true;
}
