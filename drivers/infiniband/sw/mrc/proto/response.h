/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The response stream, which carries the data of Reads and the results of atomics.
 * It is part of our RC extension, and not of MRC.
 *
 * Responses are sprayed, acknowledged and repaired as Writes are, by a second
 * requester and responder that face the other way. The QP that is read, the
 * target, has that requester. The QP that reads, the initiator, has that
 * responder. They have PSNs of their own, so a QP in RTR can answer, and no
 * answer waits behind a Send that has no receive. A host makes each on first use.
 *
 * A request is executed once, as the responder shuts out duplicates. So is an
 * atomic, whose result stays in its response until that has been acknowledged.
 */
#ifndef MRC_PROTO_RESPONSE_H
#define MRC_PROTO_RESPONSE_H

#include "proto/requester.h"
#include "proto/responder.h"

/* The PSN range of every response stream, as the ends have no way to agree on one. */
#define MRC_RESPONSE_MPR 32

/* The target */

/*
 * Starts the requester of responses, as the first Read or atomic is executed. Of the
 * configuration it takes only what is not fixed here. Its ring has MRC_MAX_RD_ATOMIC entries.
 */
void mrc_responses_init(struct mrc_requester *responses, const struct mrc_env *env,
			const struct mrc_requester_config *config, u32 response_psn);
/* Takes the RSETH of a request whose turn has come. Without a fault, its response has room. */
enum mrc_fault mrc_responses_admit(struct mrc_requester *responses, const struct mrc_env *env,
				   u32 response_psn);
/*
 * These two answer the request that the responder is about to commit. A resend reads its
 * bytes anew, so an earlier Read could see newer memory than a later one. Hence an ordered
 * response begins only when all before it have been acknowledged.
 */
void mrc_responses_post_read(struct mrc_requester *responses, const struct mrc_responder *resp,
			     u64 va, u32 rkey, u32 length, bool ordered);
void mrc_responses_post_atomic(struct mrc_requester *responses, const struct mrc_responder *resp,
			       u64 original);
/*
 * As mrc_requester_plan(), but it pins nothing. An output's data.va and data.rkey say
 * what to read. For an atomic, data.va is the value to send in network order.
 */
u32 mrc_responses_plan(struct mrc_requester *responses, const struct mrc_env *env,
		       struct mrc_output *run, u32 room, bool pauses);
/*
 * Changes a planned packet whose bytes may not be read. The target cannot know that this
 * is a fault: the Read may have completed, and only its ACK be lost. So the initiator decides.
 */
void mrc_responses_deny(struct mrc_output *out);

/* It is false once the retries have run out. The next request starts them again. */
static inline bool mrc_responses_are_out(const struct mrc_requester *responses)
{
	return !mrc_stream_has_failed(&responses->stream) &&
	       (mrc_requester_unsent(responses) || mrc_stream_awaits_ack(&responses->stream));
}

/* Whether the initiator has all that was sent, and has asked for at most one more. */
static inline bool mrc_responses_are_lone(const struct mrc_requester *responses)
{
	const struct mrc_message_ring *ring = &responses->ring;

	return ring->sending == ring->offered && ring->posted - ring->offered <= 1 &&
	       !mrc_stream_awaits_ack(&responses->stream);
}

/* Whether a request has been admitted since the last call, so that it may have more to send. */
static inline bool mrc_responses_take_news(struct mrc_requester *responses)
{
	bool news = responses->admitted;

	responses->admitted = false;
	return news;
}

/* Before the replies to a request: a response that can leave at once is its ACK. */
static inline void mrc_responses_spare_replies(const struct mrc_requester *responses,
					       const struct mrc_responder *resp,
					       struct mrc_request *req)
{
	if (responses->admitted && mrc_responses_are_lone(responses))
		mrc_responder_imply_ack(resp, req);
}

/* The initiator */

/* Starts the responder for responses. It takes the QP's numbers, EVs, seed and MTU. */
void mrc_response_receiver_init(struct mrc_responder *receiver,
				const struct mrc_responder_config *config,
				const struct mrc_requester *requester);

static inline bool mrc_requester_expects_responses(const struct mrc_requester *requester)
{
	return requester->awaited.count;
}

/*
 * Finds the message that a claimed response belongs to, whose buffer takes its payload at
 * data.offset. That message cannot complete before the commit. If there is none, the host
 * abandons the claim. For MRC_OP_READ_RESPONSE_DENIED it commits with MRC_FAULT_DENIED.
 */
bool mrc_requester_match_response(struct mrc_requester *requester, const struct mrc_env *env,
				  const struct mrc_request *req, u32 *message);
/* Before the replies to a response: if it is the last awaited, the next RSETH is its ACK. */
static inline void mrc_requester_spare_replies(const struct mrc_requester *requester,
					       const struct mrc_responder *receiver,
					       struct mrc_request *req)
{
	if (receiver->tracker.cack + 1 == requester->awaited.end_psn)
		mrc_responder_imply_ack(receiver, req);
}

/*
 * It follows each arrival at the receiver, with the failure of its replies. Returns
 * false if the requester has nothing new to complete or to send, and no earlier timer.
 */
bool mrc_requester_on_responses(struct mrc_requester *requester, const struct mrc_env *env,
				const struct mrc_responder *receiver, const struct mrc_request *req,
				u8 failure);

/*
 * The first_response_psn for the QP's next connection. It lies beyond all that this
 * one may still have on its way, so late responses are duplicates and late replies ghosts.
 */
static inline u32 mrc_requester_next_response_psn(const struct mrc_requester *requester)
{
	return (requester->awaited.next_psn + 2 * MRC_RESPONSE_MPR * MRC_MPR_UNIT) & MRC_PSN_MASK;
}

#endif /* MRC_PROTO_RESPONSE_H */
