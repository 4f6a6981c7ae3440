// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The messages above a stream. Each is offered to the stream in turn, with the
 * low bits of its number as the tag. The tag and the PSN of a planned packet
 * then say which part of which message it carries.
 */

#include "proto/requester_priv.h"

/* A packet's length as the stream counts it. */
static u32 mrc_requester_length(u8 opcode, u32 payload_length)
{
	return mrc_opcodes[opcode].extension_size + payload_length +
	       mrc_wire_padding(payload_length);
}

void mrc_requester_post(struct mrc_requester *requester, const struct mrc_message *message)
{
	struct mrc_message *posted = mrc_requester_message(requester, requester->ring.posted++);

	*posted = *message;
	posted->first_psn = requester->ring.end_psn;
	posted->stashed = mrc_operation_has(message->operation, MRC_OPCODE_STASHED);
	if (posted->stashed)
		posted->rqmsn = ++requester->immediates.posted;
	requester->ring.end_psn = mrc_requester_end_psn(requester, posted);
}

bool mrc_requester_complete(struct mrc_requester *requester)
{
	struct mrc_awaited *awaited = &requester->awaited;
	u32 index = requester->ring.completed;
	const struct mrc_message *message = mrc_requester_message(requester, index);

	if (index == requester->ring.sending || !mrc_requester_is_executed(requester, index) ||
	    (requester->is_pinned && requester->pinned == index))
		return false;

	if (mrc_message_is_answered(message)) {
		if (mrc_psn_after(mrc_requester_response_end(requester, message),
				  awaited->next_psn))
			return false;
		awaited->count--;
		awaited->atomics -= mrc_message_is_atomic(message);
	}
	requester->immediates.completed += message->stashed;
	requester->ring.completed++;
	return true;
}

/* A response is read as it is sent, or sent again, so its key must stay valid until it is whole. */
static bool mrc_requester_reads_key(const struct mrc_requester *requester, u32 rkey)
{
	u32 left = requester->awaited.count;
	u32 index;

	for (index = requester->ring.completed; left; index++) {
		const struct mrc_message *message = mrc_requester_message(requester, index);

		if (!mrc_message_is_answered(message))
			continue;
		if (message->rkey == rkey)
			return true;
		left--;
	}
	return false;
}

/*
 * A Write to a relaxed region lands as it arrives, but must not pass an atomic.
 * The responder cannot know what a missing packet is, so the Write waits here.
 */
static bool mrc_requester_awaits_responses(const struct mrc_requester *requester,
					   const struct mrc_message *message)
{
	const struct mrc_awaited *awaited = &requester->awaited;

	if (message->fenced)
		return true;
	if (message->operation == MRC_SEND_INV)
		return mrc_requester_reads_key(requester, message->rkey);
	if (mrc_message_is_answered(message))
		return awaited->count >= awaited->max;
	return awaited->atomics && !mrc_operation_has(message->operation, MRC_OPCODE_IN_TURN);
}

/* A fence, or a limit on what may be outstanding, keeps a message from beginning. */
static bool mrc_requester_is_blocked(const struct mrc_requester *requester,
				     const struct mrc_message *message)
{
	const struct mrc_immediate_limit *immediates = &requester->immediates;

	if (message->fenced &&
	    mrc_psn_before(mrc_stream_acked_psn(&requester->stream), message->first_psn - 1))
		return true;
	if (requester->awaited.count && mrc_requester_awaits_responses(requester, message))
		return true;
	return message->stashed && (u16)(message->rqmsn - immediates->completed) > immediates->max;
}

static void mrc_requester_await(struct mrc_requester *requester, struct mrc_message *message)
{
	struct mrc_awaited *awaited = &requester->awaited;

	message->response_psn = awaited->end_psn;
	awaited->end_psn = mrc_requester_response_end(requester, message);
	awaited->count++;
	awaited->atomics += mrc_message_is_atomic(message);
}

/* Offers the next message. All but its last packet are alike. */
static void mrc_requester_renew_offer(struct mrc_stream *stream, struct mrc_offer *offer)
{
	struct mrc_requester *requester = container_of(stream, struct mrc_requester, stream);
	u32 index = requester->ring.offered;
	struct mrc_message *message = mrc_requester_message(requester, index);
	u32 mtu = 1U << requester->mtu_shift;
	u32 bytes, full;

	requester->ring.sending = index;
	offer->blocked = index != requester->ring.posted &&
			 mrc_requester_is_blocked(requester, message);
	if (index == requester->ring.posted || offer->blocked)
		return;

	requester->ring.offered++;
	if (mrc_message_is_answered(message))
		mrc_requester_await(requester, message);
	bytes = mrc_message_payload(message);
	full = mrc_requester_packets_for(requester, bytes) - 1;
	offer->packets = full + 1;
	offer->tag = (u16)index;
	offer->last_length = mrc_requester_length(mrc_opcode_for(message->operation, !full, true),
						  bytes - full * mtu);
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
		.responses = config->responses,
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
		.awaited.next_psn = mrc_psn_first(config->first_response_psn),
		.awaited.end_psn = mrc_psn_first(config->first_response_psn),
		.awaited.max = 1,
		.extension = config->extension,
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
	u32 bytes = mrc_message_payload(message);
	u32 length = min_t(u32, bytes - offset, 1U << requester->mtu_shift);
	u8 opcode = mrc_opcode_for(message->operation, !offset, offset + length == bytes);

	packet->opcode = opcode;
	packet->payload_length = length;
	if (message->solicited)
		packet->solicited = mrc_opcode_has(opcode, MRC_OPCODE_SOLICITS);
	packet->data = (struct mrc_data){
		.va = message->va + offset,
		.rkey = message->rkey,
		.length = message->length,
		.immediate = message->immediate,
		.offset = offset,
		.response_psn = requester->awaited.next_psn & MRC_PSN_MASK,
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
		if (mrc_opcode_kind(run[i].packet.opcode) != MRC_PACKET_PROBE)
			mrc_requester_fill(requester, env, &run[i]);
	return count;
}

bool mrc_requester_on_timer(struct mrc_requester *requester, const struct mrc_env *env)
{
	u64 deadline_ns = requester->awaited.deadline_ns;

	if (deadline_ns && env->now >= deadline_ns && !mrc_stream_has_failed(&requester->stream)) {
		mrc_count(env, MRC_CNT_EXT_RESPONSE_TIMEOUTS);
		mrc_stream_give_up(&requester->stream, env);
	}
	return mrc_stream_on_timer(&requester->stream, env);
}
