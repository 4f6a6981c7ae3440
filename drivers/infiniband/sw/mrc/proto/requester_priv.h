/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What requester.c, requester_reply.c and response.c share. The host has no use for it. */
#ifndef MRC_PROTO_REQUESTER_PRIV_H
#define MRC_PROTO_REQUESTER_PRIV_H

#include "proto/requester.h"

/* An empty message takes one packet too. */
static inline u32 mrc_requester_packets_for(const struct mrc_requester *requester, u32 bytes)
{
	return bytes ? ((bytes - 1) >> requester->mtu_shift) + 1 : 1;
}

static inline bool mrc_message_is_answered(const struct mrc_message *message)
{
	return mrc_operation_has(message->operation, MRC_OPCODE_ANSWERED);
}

static inline bool mrc_message_is_atomic(const struct mrc_message *message)
{
	return mrc_operation_has(message->operation, MRC_OPCODE_ATOMIC);
}

/* The bytes that the message's own packets carry. */
static inline u32 mrc_message_payload(const struct mrc_message *message)
{
	if (!mrc_message_is_answered(message))
		return message->length;
	return mrc_message_is_atomic(message) ? sizeof(struct mrc_operands) : 0;
}

/* The PSN after a message's last. */
static inline u32 mrc_requester_end_psn(const struct mrc_requester *requester,
					const struct mrc_message *message)
{
	return message->first_psn +
	       mrc_requester_packets_for(requester, mrc_message_payload(message));
}

/* The same for its response. */
static inline u32 mrc_requester_response_end(const struct mrc_requester *requester,
					     const struct mrc_message *message)
{
	return message->response_psn + mrc_requester_packets_for(requester, message->length);
}

/* The message must have begun, or its PSNs may be too far off to compare. */
static inline bool mrc_requester_is_executed(const struct mrc_requester *requester, u32 index)
{
	u32 end = mrc_requester_end_psn(requester, mrc_requester_message(requester, index));

	return !mrc_psn_after(end, mrc_stream_acked_psn(&requester->stream) + 1);
}

/* Whether a request has been executed whose response is not yet whole. */
bool mrc_requester_is_owed_response(const struct mrc_requester *requester);
/* Sets the deadline anew, as the peer has shown that it lives. */
void mrc_requester_watch_responses(struct mrc_requester *requester, u64 now);

#endif /* MRC_PROTO_REQUESTER_PRIV_H */
