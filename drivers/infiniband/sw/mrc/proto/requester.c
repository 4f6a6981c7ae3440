// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The messages above a stream. Each is offered to the stream in turn, with the
 * low bits of its number as the tag. The tag and the PSN of a planned packet
 * then say which part of which message it carries.
 */

#include "proto/requester.h"

/* A packet's length as the stream counts it. */
static u32 mrc_requester_length(u8 opcode, u32 payload_length)
{
	return mrc_opcodes[opcode].extension_size + payload_length +
	       mrc_wire_padding(payload_length);
}

/* An empty message takes one packet too. */
static u32 mrc_requester_packets(const struct mrc_requester *requester,
				 const struct mrc_message *message)
{
	return message->length ? ((message->length - 1) >> requester->mtu_shift) + 1 : 1;
}

/* The PSN after a message's last. */
static u32 mrc_requester_end_psn(const struct mrc_requester *requester,
				 const struct mrc_message *message)
{
	return message->first_psn + mrc_requester_packets(requester, message);
}

void mrc_requester_post(struct mrc_requester *requester, const struct mrc_message *message)
{
	struct mrc_message *posted = mrc_requester_message(requester, requester->ring.posted++);
	u8 last_opcode = mrc_opcode_for(message->operation, false, true);

	*posted = *message;
	posted->first_psn = requester->ring.end_psn;
	posted->consumes_receive = mrc_opcode_has(last_opcode, MRC_OPCODE_RECEIVE);
	posted->rqmsn = posted->consumes_receive ? ++requester->immediates.posted : 0;
	requester->ring.end_psn = mrc_requester_end_psn(requester, posted);
}

/* The message must have begun, or its PSNs may be too far off to compare. */
static bool mrc_requester_is_executed(const struct mrc_requester *requester, u32 index)
{
	u32 end = mrc_requester_end_psn(requester, mrc_requester_message(requester, index));

	return !mrc_psn_after(end, mrc_stream_acked_psn(&requester->stream) + 1);
}

bool mrc_requester_complete(struct mrc_requester *requester)
{
	u32 index = requester->ring.completed;

	if (index == requester->ring.sending || !mrc_requester_is_executed(requester, index) ||
	    (requester->is_pinned && requester->pinned == index))
		return false;

	requester->immediates.completed +=
		mrc_requester_message(requester, index)->consumes_receive;
	requester->ring.completed++;
	return true;
}

/* A fence, or the peer's limit on immediates, keeps a message from beginning. */
static bool mrc_requester_is_blocked(const struct mrc_requester *requester,
				     const struct mrc_message *message)
{
	const struct mrc_immediate_limit *immediates = &requester->immediates;

	if (message->fenced &&
	    mrc_psn_before(mrc_stream_acked_psn(&requester->stream), message->first_psn - 1))
		return true;
	return message->consumes_receive &&
	       (u16)(message->rqmsn - immediates->completed) > immediates->max;
}

/* Offers the next message. All but its last packet are alike. */
static void mrc_requester_renew_offer(struct mrc_stream *stream, struct mrc_offer *offer)
{
	struct mrc_requester *requester = container_of(stream, struct mrc_requester, stream);
	u32 index = requester->ring.offered;
	const struct mrc_message *message = mrc_requester_message(requester, index);
	u32 mtu = 1U << requester->mtu_shift;
	u32 full;

	requester->ring.sending = index;
	offer->blocked = index != requester->ring.posted &&
			 mrc_requester_is_blocked(requester, message);
	if (index == requester->ring.posted || offer->blocked)
		return;

	requester->ring.offered++;
	full = mrc_requester_packets(requester, message) - 1;
	offer->packets = full + 1;
	offer->tag = (u16)index;
	offer->last_length = mrc_requester_length(mrc_opcode_for(message->operation, !full, true),
						  message->length - full * mtu);
	if (full)
		offer->length =
			mrc_requester_length(mrc_opcode_for(message->operation, false, false), mtu);
}

void mrc_requester_init(struct mrc_requester *requester, const struct mrc_env *env,
			const struct mrc_requester_config *config)
{
	const struct mrc_stream_config stream = {
		.renew_offer = mrc_requester_renew_offer,
		.ev_set = config->ev_set,
		.timewait = config->timewait,
		.qpn = config->qpn,
		.peer_qpn = config->peer_qpn,
		.first_psn = config->first_psn,
		.timer_floor_ns = config->timer_floor_ns,
		.path_mtu = config->path_mtu,
		.retry = config->retry,
		.mpr = config->mpr,
		.dynamic_mpr = config->dynamic_mpr,
		.timestamps = config->timestamps,
		.peer_service_time = config->peer_service_time,
	};
	const struct mrc_stream_setup setup = {
		.qps_per_peer = config->qps_per_peer,
		.peers = config->peers,
		.seed = config->seed,
		.link_mbps = config->link_mbps,
		/* No packet has longer headers. */
		.max_length = mrc_requester_length(MRC_OP_WRITE_ONLY_IMM, config->path_mtu),
	};

	*requester = (struct mrc_requester){
		.ring.messages = config->messages,
		.ring.mask = config->message_mask,
		.ring.end_psn = mrc_psn_first(config->first_psn),
		.immediates.max = config->max_immediates,
		.mtu_shift = __ffs64(config->path_mtu),
		/* This stands if the stream is ended by a NACK, which has no syndrome. */
		.abort_cause = MRC_REQUESTER_REMOTE_OPERATION,
	};
	mrc_stream_init(&requester->stream, env, &stream, &setup);
}

void mrc_requester_query(const struct mrc_requester *requester, struct mrc_requester_info *info)
{
	struct mrc_stream_info stream;

	mrc_stream_query(&requester->stream, &stream, &info->cc);
	info->srtt_ns = stream.srtt_ns;
	info->packets = stream.packets;
	info->resends = stream.resends;
	info->next_psn = mrc_stream_next_psn(&requester->stream) & MRC_PSN_MASK;
	info->inflight = mrc_requester_inflight(requester);
	info->ev_count = stream.ev_count;
	info->state = stream.state;
}

/* The number of the message that a planned packet belongs to. */
static u32 mrc_requester_find(const struct mrc_requester *requester, u32 tag)
{
	u32 index = requester->ring.completed;

	if (tag != MRC_NO_TAG)
		return index + (u16)(tag - index);

	/* A duplicate is of the first packet that has no transport ACK. */
	while (mrc_requester_is_executed(requester, index))
		index++;
	return index;
}

static void mrc_requester_pin(struct mrc_requester *requester, u32 index)
{
	if (!requester->is_pinned || (s32)(index - requester->pinned) < 0)
		requester->pinned = index;
	requester->is_pinned = true;
}

/* Gives a packet that the stream has planned its opcode, its headers and its payload. */
static void mrc_requester_fill(struct mrc_requester *requester, const struct mrc_env *env,
			       struct mrc_output *out)
{
	u32 index = mrc_requester_find(requester, out->tag);
	const struct mrc_message *message = mrc_requester_message(requester, index);
	struct mrc_packet *packet = &out->packet;
	u32 offset = ((packet->psn - message->first_psn) & MRC_PSN_MASK) << requester->mtu_shift;
	u32 length = min_t(u32, message->length - offset, 1U << requester->mtu_shift);
	u8 opcode = mrc_opcode_for(message->operation, !offset, offset + length == message->length);

	packet->opcode = opcode;
	packet->payload_length = length;
	if (message->solicited)
		packet->solicited = mrc_opcode_has(opcode, MRC_OPCODE_RECEIVE);
	packet->data = (struct mrc_data){
		.va = message->va + offset,
		.rkey = message->rkey,
		.length = message->length,
		.immediate = message->immediate,
		.msn = (u16)(index + 1),
		.rqmsn = message->rqmsn,
	};
	out->message = index;
	out->offset = offset;
	mrc_requester_pin(requester, index);
	if (!packet->resent)
		mrc_count_many(env, MRC_CNT_TX_DATA_BYTES, length);
}

u32 mrc_requester_plan(struct mrc_requester *requester, const struct mrc_env *env,
		       struct mrc_output *run, u32 room, bool pauses)
{
	u32 count = mrc_stream_plan(&requester->stream, env, run, room, pauses);
	u32 i;

	for (i = 0; i < count; i++)
		if (run[i].packet.opcode != MRC_OP_PROBE)
			mrc_requester_fill(requester, env, &run[i]);
	return count;
}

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

void mrc_requester_on_reply(struct mrc_requester *requester, const struct mrc_env *env,
			    const struct mrc_packet *packet)
{
	if (mrc_stream_has_failed(&requester->stream))
		mrc_count(env, MRC_CNT_RX_BAD_STATE);
	else if (packet->opcode == MRC_OP_SACK)
		mrc_stream_on_sack(&requester->stream, env, packet);
	else if (packet->opcode == MRC_OP_NACK)
		mrc_stream_on_nack(&requester->stream, env, packet);
	else
		mrc_requester_on_aeth(requester, env, packet);
}
