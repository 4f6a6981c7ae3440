// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the responder says: SACK, NACK, transport ACK and NAK. */

#include "proto/responder.h"

/* So many probes or duplicates in a row suggest that our replies die. */
#define REPEATS_TO_MOVE	4
/* Requests that are then answered the way that has ended the repeats. */
#define KEPT_REPLIES	255

static struct mrc_output *add_reply(struct mrc_responder *rcv, struct mrc_replies *replies,
				    u8 opcode, u32 psn)
{
	struct mrc_output *reply = &replies->output[replies->count++];

	mrc_output_begin(reply, opcode, rcv->config.peer_qpn, MRC_CLASS_CONTROL);
	reply->packet.psn = psn & MRC_PSN_MASK;
	reply->entropy = mrc_fresh_entropy(&rcv->path.generator);
	return reply;
}

/* What a SACK and a NACK both take from their request (spec 7.5.2.1). */
static void reflect(const struct mrc_responder *rcv, const struct mrc_env *env,
		    const struct mrc_request *req, struct mrc_packet *reply)
{
	reply->resent = req->packet->resent;
	reply->requester_id = (u16)rcv->config.peer_qpn;
	reply->responder_id = (u16)rcv->config.qpn;
	reply->timestamp.value =
		mrc_wire_reply_timestamp(&req->packet->timestamp, env->now - req->arrived_ns);
}

/* Shows the oldest arrivals not yet reported, else the newest (spec 7.5.2.2). */
static u16 choose_bitmap_offset(struct mrc_tracker *tracker)
{
	u16 newest = max_t(u16, tracker->highest, MRC_SACK_BITS) - MRC_SACK_BITS;
	u16 offset = min_t(u16, tracker->lowest_unsacked, newest);

	tracker->lowest_unsacked = offset + MRC_SACK_BITS;
	return offset;
}

/*
 * Asks for no more than the pool could track. This is not enforced: what is
 * already on its way is taken if there is room.
 */
static u8 wanted_mpr(const struct mrc_responder *rcv, const struct mrc_env *env,
		     const struct mrc_responder_policy *policy)
{
	u32 affordable = mrc_tracker_capacity(&rcv->tracker, env->blocks) / MRC_MPR_UNIT;
	u8 allowed = mrc_responder_mpr(rcv, policy);

	return clamp_t(u32, affordable, 1, allowed);
}

static enum mrc_sack_mark mark_of(const struct mrc_request *req)
{
	if (req->always_skip)
		return MRC_MARK_ALWAYS_SKIP;
	return req->marked ? MRC_MARK_SKIP_ONCE : MRC_MARK_NONE;
}

static void add_sack(struct mrc_responder *rcv, const struct mrc_env *env,
		     const struct mrc_request *req, struct mrc_replies *replies)
{
	bool probe = req->packet->opcode == MRC_OP_PROBE;
	u32 cack = rcv->tracker.cack;
	s32 trigger = probe ? (s16)req->packet->probe_id : mrc_psn_diff(req->psn, cack);
	struct mrc_packet *packet;
	u16 offset;

	/* A duplicate too old to be named gets the ACK alone. */
	if (trigger != (s16)trigger)
		return;

	offset = choose_bitmap_offset(&rcv->tracker);
	packet = &add_reply(rcv, replies, MRC_OP_SACK, probe ? 0 : cack)->packet;
	reflect(rcv, env, req, packet);
	packet->sack = (struct mrc_sack){
		.cack_psn = cack & MRC_PSN_MASK,
		.trigger_offset = (s16)trigger,
		.probe_reply = probe,
		.entropy = req->entropy,
		.mark = mark_of(req),
		.bitmap_offset = (s16)offset,
		.bitmap = mrc_tracker_bitmap(&rcv->tracker, env->blocks, cack + offset),
		.ooo_count = rcv->tracker.held,
		.rcvd_bytes = (rcv->tracker.received_bytes + 255) >> MRC_RCVD_BYTES_SHIFT,
		.mpr = rcv->config.dynamic_mpr ? wanted_mpr(rcv, env, req->policy) : 0,
	};
	if (rcv->config.flow_control) {
		packet->sack.penalty = req->policy->window_penalty;
		packet->sack.restore_window = req->policy->restore_window;
	}
	rcv->tracker.unsacked_bytes = 0;
	mrc_count(env, MRC_CNT_TX_SACKS);
}

static void add_nack(struct mrc_responder *rcv, const struct mrc_env *env,
		     const struct mrc_request *req, struct mrc_replies *replies)
{
	struct mrc_output *reply = add_reply(rcv, replies, MRC_OP_NACK, req->psn);

	reflect(rcv, env, req, &reply->packet);
	reply->packet.nack = (struct mrc_nack){
		.psn = reply->packet.psn,
		.entropy = req->entropy,
		.reason = req->nack,
	};
	if (mrc_nack_is_trim(req->nack))
		reply->udp_length = req->udp_length;
	mrc_count(env, MRC_CNT_TX_NACKS);
}

static void add_ack(struct mrc_responder *rcv, struct mrc_replies *replies, u32 psn, u8 syndrome)
{
	add_reply(rcv, replies, MRC_OP_ACK, psn)->packet.ack = (struct mrc_ack){
		.msn = rcv->messages & MRC_PSN_MASK,
		.syndrome = syndrome,
	};
}

/*
 * Replies are sprayed, and nothing reports their fate. But a requester that
 * hears none repeats itself, and sends data again once it has heard one. So the
 * way that answered the last of many repeats is likely to work (spec 7.5.2.1).
 */
static void keep_to_heard_way(struct mrc_responder *rcv, const struct mrc_env *env,
			      const struct mrc_request *req, struct mrc_replies *replies)
{
	const struct mrc_ev_set *paths = rcv->config.paths;
	struct mrc_ev_choice *kept = &rcv->path.kept;
	u32 i;

	if (rcv->repeats == REPEATS_TO_MOVE) {
		kept->entropy = replies->output[0].entropy;
		kept->ev_index = replies->output[0].ev_index;
		rcv->keeps = KEPT_REPLIES;
		return;
	}

	rcv->keeps--;
	if (mrc_ev_rank(paths, kept->ev_index, env->avoided_ports) != MRC_RANK_GOOD ||
	    (req->port && req->port != READ_ONCE(paths->evs[kept->ev_index].port)))
		return;
	for (i = 0; i < replies->count; i++) {
		replies->output[i].entropy = kept->entropy;
		replies->output[i].ev_index = kept->ev_index;
	}
}

void mrc_responder_add_replies(struct mrc_responder *rcv, const struct mrc_env *env,
			       const struct mrc_request *req, struct mrc_replies *replies)
{
	u32 i;

	if (req->nack)
		add_nack(rcv, env, req, replies);
	else if (req->owes_sack && req->packet)
		add_sack(rcv, env, req, replies);

	if (rcv->fault_syndrome && rcv->fault_psn == rcv->tracker.cack + 1) {
		add_ack(rcv, replies, rcv->fault_psn, rcv->fault_syndrome);
		replies->failure = rcv->fault_syndrome;
		mrc_count(env, MRC_CNT_TX_NAKS);
	} else if (req->owes_ack || (req->owes_sack && rcv->unacked)) {
		rcv->unacked = false;
		add_ack(rcv, replies, rcv->tracker.cack, MRC_SYNDROME_ACK);
		mrc_count(env, MRC_CNT_TX_ACKS);
	}

	for (i = 0; i < replies->count; i++)
		replies->output[i].ev_index =
			mrc_ev_cursor_for_reply(&rcv->path, env->avoided_ports, req->port);

	if (!req->is_repeat)
		rcv->repeats = 0;
	else if (rcv->repeats < REPEATS_TO_MOVE)
		rcv->repeats++;
	if (replies->count && (rcv->keeps || rcv->repeats == REPEATS_TO_MOVE))
		keep_to_heard_way(rcv, env, req, replies);
}
