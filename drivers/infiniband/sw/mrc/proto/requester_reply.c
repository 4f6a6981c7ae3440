// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a requester makes of ACKs and NAKs. SACKs and NACKs are its stream's. */

#include "proto/requester_priv.h"

/*
 * A peer may NAK a packet that overtook others, so its PSN proves nothing of
 * those. Only the messages that it counts as complete have succeeded.
 */
static void mrc_requester_on_nak(struct mrc_requester *requester, u32 psn, u32 msn)
{
	const struct mrc_message_ring *ring = &requester->ring;
	u32 succeeded = mrc_psn_extend(ring->completed, msn);
	u32 executed = mrc_stream_acked_psn(&requester->stream);
	u32 index;

	for (index = ring->completed; index != ring->sending && (s32)(succeeded - index) > 0;
	     index++) {
		u32 end = mrc_requester_end_psn(requester, mrc_requester_message(requester, index));

		if (mrc_psn_after(end, psn))
			break;
		executed = end - 1;
	}
	mrc_stream_abort(&requester->stream, executed);
}

static enum mrc_requester_failure mrc_requester_failure_of(u8 syndrome)
{
	switch (syndrome) {
	case MRC_SYNDROME_INVALID_REQUEST:
		return MRC_REQUESTER_INVALID_REQUEST;
	case MRC_SYNDROME_REMOTE_ACCESS:
		return MRC_REQUESTER_REMOTE_ACCESS;
	case MRC_SYNDROME_REMOTE_OPERATION:
		return MRC_REQUESTER_REMOTE_OPERATION;
	default:
		return MRC_REQUESTER_OK;
	}
}

static void mrc_requester_on_aeth(struct mrc_requester *requester, const struct mrc_env *env,
				  const struct mrc_packet *packet)
{
	struct mrc_stream *stream = &requester->stream;
	u32 psn = mrc_stream_extend_psn(stream, packet->psn);
	/* Bit 7 is reserved. Bits 4:0 of an ACK are credits, which MRC lacks. */
	u8 syndrome = packet->ack.syndrome & 0x7f;
	enum mrc_requester_failure failure = mrc_requester_failure_of(syndrome);

	if (!mrc_stream_has_sent(stream, psn) ||
	    (failure && !mrc_psn_after(psn, mrc_stream_acked_psn(stream)))) {
		mrc_count(env, MRC_CNT_RX_GHOST_REPLIES);
	} else if (failure) {
		mrc_count(env, MRC_CNT_RX_NAKS);
		requester->abort_cause = failure;
		mrc_requester_on_nak(requester, psn, packet->ack.msn);
	} else if (syndrome <= MRC_SYNDROME_ACK) {
		mrc_stream_on_ack(stream, env, psn);
	} else {
		mrc_count(env, MRC_CNT_RX_BAD_REPLIES);
	}
}

/* InfiniBand's codes run 0.01, 0.02, 0.03, 0.04, 0.06, 0.08 ms and so on, and 0 comes last. */
static u64 mrc_rnr_wait_ns(u8 code)
{
	u32 step = code ?: 32;

	if (step == 1)
		return 10 * NSEC_PER_USEC;
	return (u64)(step & 1 ? 15 : 10) * NSEC_PER_USEC << step / 2;
}

/* Each NAK that counts begins a whole wait, so copies of one cannot use the retries up early. */
static void mrc_requester_on_rnr_nak(struct mrc_requester *requester, const struct mrc_env *env,
				     const struct mrc_packet *packet)
{
	struct mrc_stream *stream = &requester->stream;
	u32 psn = mrc_stream_extend_psn(stream, packet->psn);
	bool trusted = !mrc_stream_fears_old_replies(stream, env->now);
	struct mrc_rnr *rnr = &requester->rnr;

	if (!requester->extension || (packet->ack.syndrome & ~MRC_RNR_TIMER) != MRC_SYNDROME_RNR) {
		mrc_count(env, MRC_CNT_RX_BAD_REPLIES);
		return;
	}
	if (!mrc_stream_has_sent(stream, psn) ||
	    !mrc_psn_after(psn, mrc_stream_acked_psn(stream))) {
		mrc_count(env, MRC_CNT_RX_GHOST_REPLIES);
		return;
	}

	mrc_count(env, MRC_CNT_EXT_RX_RNR_NAKS);
	/* One that may be an earlier connection's can delay a packet, and do no more. */
	if (trusted)
		mrc_stream_on_implied_ack(stream, env, psn - 1);
	if (!mrc_stream_can_pause(stream, env->now, psn))
		return;

	if (rnr->psn != psn)
		rnr->count = 0;
	rnr->psn = psn;
	if (trusted && rnr->count <= rnr->retries)
		rnr->count++;
	/* A failure is charged to the oldest message, so earlier Reads must complete first. */
	if (trusted && rnr->retries != MRC_RNR_RETRY_FOREVER && rnr->count > rnr->retries &&
	    !mrc_requester_is_owed_response(requester)) {
		mrc_count(env, MRC_CNT_EXT_RNR_RETRIES_EXCEEDED);
		requester->abort_cause = MRC_REQUESTER_RNR_RETRY_EXCEEDED;
		mrc_stream_abort(stream, psn - 1);
		return;
	}
	mrc_stream_pause(stream, env->now, mrc_rnr_wait_ns(packet->ack.syndrome & MRC_RNR_TIMER));
}

void mrc_requester_on_reply(struct mrc_requester *requester, const struct mrc_env *env,
			    const struct mrc_packet *packet)
{
	if (mrc_stream_has_failed(&requester->stream))
		mrc_count(env, MRC_CNT_RX_BAD_STATE);
	else if (mrc_opcode_carries(packet->opcode, MRC_HEADER_SETH))
		mrc_stream_on_sack(&requester->stream, env, packet);
	else if (mrc_opcode_carries(packet->opcode, MRC_HEADER_NETH))
		mrc_stream_on_nack(&requester->stream, env, packet);
	else if (packet->opcode == MRC_OP_RNR_NAK)
		mrc_requester_on_rnr_nak(requester, env, packet);
	else
		mrc_requester_on_aeth(requester, env, packet);

	if (requester->awaited.count && !requester->awaited.deadline_ns)
		mrc_requester_watch_responses(requester, env->now);
}
