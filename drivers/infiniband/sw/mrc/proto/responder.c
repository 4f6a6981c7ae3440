// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Executes the requests that claim.c has taken. A packet counts as executed when
 * the cumulative PSN passes it, and that waits at each hole, each held payload
 * and each immediate that has yet to be delivered.
 */

#include "proto/responder_priv.h"

/* A packet counts at least this much towards the next SACK (spec 7.5.2). */
#define MRC_MIN_ACK_PACKET_SIZE 1024
/* Messages further apart than this are too few for their ACKs to matter. */
#define MRC_DELAYED_ACK_GAP_NS (500 * NSEC_PER_USEC)

static const struct {
	u8 syndrome;
	u8 counter;
} mrc_faults[] = {
	[MRC_FAULT_OPCODE] = { MRC_SYNDROME_INVALID_REQUEST, MRC_CNT_RX_BAD_OPCODE },
	[MRC_FAULT_PAYLOAD_SIZE] = { MRC_SYNDROME_INVALID_REQUEST, MRC_CNT_RX_BAD_PAYLOAD_SIZE },
	[MRC_FAULT_RKEY] = { MRC_SYNDROME_REMOTE_ACCESS, MRC_CNT_RX_BAD_RKEY },
	[MRC_FAULT_ACCESS] = { MRC_SYNDROME_REMOTE_ACCESS, MRC_CNT_RX_ACCESS_DENIED },
	[MRC_FAULT_BOUNDS] = { MRC_SYNDROME_REMOTE_ACCESS, MRC_CNT_RX_OUT_OF_BOUNDS },
	[MRC_FAULT_TOO_MANY_IMMEDIATES] = { MRC_SYNDROME_INVALID_REQUEST,
					    MRC_CNT_RX_TOO_MANY_IMMEDIATES },
	[MRC_FAULT_NO_RECEIVE] = { MRC_SYNDROME_REMOTE_OPERATION, MRC_CNT_RX_NO_RECEIVE },
	[MRC_FAULT_LOCAL] = { MRC_SYNDROME_REMOTE_OPERATION, MRC_CNT_LOCAL_ERRORS },
	[MRC_FAULT_SEND_TOO_LONG] = { MRC_SYNDROME_INVALID_REQUEST, MRC_CNT_EXT_RX_SEND_TOO_LONG },
	[MRC_FAULT_SEQUENCE] = { MRC_SYNDROME_INVALID_REQUEST, MRC_CNT_EXT_RX_BAD_SEQUENCE },
	[MRC_FAULT_MISALIGNED] = { MRC_SYNDROME_INVALID_REQUEST, MRC_CNT_EXT_RX_MISALIGNED },
	[MRC_FAULT_TOO_MANY_READS] = { MRC_SYNDROME_INVALID_REQUEST,
				       MRC_CNT_EXT_RX_TOO_MANY_READS },
	[MRC_FAULT_DENIED] = { MRC_SYNDROME_REMOTE_ACCESS, MRC_CNT_EXT_RX_DENIED_RESPONSES },
};

void mrc_responder_init(struct mrc_responder *resp, const struct mrc_responder_config *config)
{
	*resp = (struct mrc_responder){ .config = *config, .started = true };
	mrc_tracker_init(&resp->tracker, mrc_psn_first(config->first_psn));
	mrc_ev_cursor_init(&resp->cursor, config->ev_set, config->seed, 0);
}

void mrc_responder_release(struct mrc_responder *resp, const struct mrc_env *env)
{
	while (resp->stash.first)
		mrc_stash_pop(&resp->stash, env->pool);
	mrc_tracker_release(&resp->tracker, env->blocks);
	resp->started = false;
}

u8 mrc_responder_mpr(const struct mrc_responder *resp, const struct mrc_responder_policy *policy)
{
	if (!resp->config.dynamic_mpr || !policy->mpr_limit)
		return resp->config.mpr;
	return min_t(u8, resp->config.mpr, policy->mpr_limit);
}

/*
 * A NAK acknowledges all earlier PSNs, so it waits until they have arrived.
 * One of them may yet fail too, and then takes its place.
 */
void mrc_responder_record_fault(struct mrc_responder *resp, const struct mrc_env *env, u32 psn,
				enum mrc_fault fault)
{
	mrc_count(env, mrc_faults[fault].counter);
	if (mrc_responder_is_behind_fault(resp, psn))
		return;
	resp->fault_psn = psn;
	resp->fault_syndrome = mrc_faults[fault].syndrome;
}

/* Returns true if the request is only to wait for a receive. Else it has failed. */
static bool mrc_responder_on_fault(struct mrc_responder *resp, const struct mrc_env *env,
				   struct mrc_request *req, u32 psn, enum mrc_fault fault)
{
	if (fault == MRC_FAULT_NO_RECEIVE && resp->config.extension) {
		req->owes_rnr_nak = true;
		return true;
	}
	mrc_responder_record_fault(resp, env, psn, fault);
	return false;
}

static void mrc_responder_close_claim(struct mrc_responder *resp, const struct mrc_request *req)
{
	struct mrc_request **link = &resp->claims;

	while (*link != req)
		link = &(*link)->next_claim;
	*link = req->next_claim;
}

void mrc_responder_abandon(struct mrc_responder *resp, const struct mrc_env *env,
			   struct mrc_request *req)
{
	mrc_responder_close_claim(resp, req);
	if (req->immediate)
		mrc_stash_free(&resp->stash, env->pool, req->immediate);
	req->owes_sack = false;
	mrc_responder_return_blocks(resp, env);
}

/*
 * An ACK for each of a stream of one-packet messages would double its packets,
 * so theirs goes with the next SACK. The last asks for one (spec 7.5.2). That
 * of an immediate never waits, as the application may now destroy the QP.
 */
static void mrc_responder_end_messages(struct mrc_responder *resp, const struct mrc_env *env,
				       struct mrc_request *req)
{
	bool delayed = req->passed.messages == 1 && req->may_delay_ack &&
		       env->now < resp->delay_acks_until_ns;

	resp->delay_acks_until_ns = env->now + MRC_DELAYED_ACK_GAP_NS;
	resp->unacked = true;
	req->ack_delayed = delayed;
	req->owes_ack |= !delayed;
}

/*
 * Executes cack + 1, and what has arrived behind it up to the next stop. ends
 * corrects the tracker's count of messages for that first packet.
 */
static __always_inline void mrc_responder_advance(struct mrc_responder *resp,
						  const struct mrc_env *env,
						  struct mrc_request *req, int ends)
{
	u32 messages = req->passed.messages;

	req->passed.messages += ends;
	mrc_tracker_advance(&resp->tracker, env->blocks, &req->passed);
	mrc_responder_return_blocks(resp, env);

	resp->messages += req->passed.messages - messages;
	if (req->passed.ack_request) {
		req->owes_sack = true;
		req->owes_ack = true;
	}
	if (req->passed.messages)
		mrc_responder_end_messages(resp, env, req);
}

/* The packet that fills the first hole is never marked. */
static __always_inline void mrc_responder_fill_hole(struct mrc_responder *resp,
						    const struct mrc_env *env,
						    struct mrc_request *req)
{
	u8 opcode = req->packet->opcode;
	u32 i;

	/* Nothing within a span can have been marked, so each of these passes one packet. */
	for (i = 0; i < req->leading; i++)
		mrc_tracker_advance(&resp->tracker, env->blocks, &req->passed);
	req->may_delay_ack = mrc_opcode_has(opcode, MRC_OPCODE_DELAYED_ACK);
	req->passed.ack_request |= req->ack_request;
	mrc_responder_advance(resp, env, req, mrc_opcode_has(opcode, MRC_OPCODE_LAST));
}

static void mrc_responder_account(struct mrc_responder *resp, const struct mrc_env *env,
				  struct mrc_request *req)
{
	const struct mrc_packet *packet = req->packet;
	struct mrc_tracker *tracker = &resp->tracker;
	u32 packets = req->leading + 1;

	mrc_count_many(env, MRC_CNT_RX_DATA_PACKETS, packets);
	mrc_count_many(env, MRC_CNT_RX_DATA_BYTES, packets * packet->payload_length);
	resp->packets += packets;
	if (packet->resent)
		resp->originals_until_ns = env->now + MRC_PACKET_LIFETIME_NS;
	tracker->received_bytes += packets * (req->udp_length + MRC_NOMINAL_OVERHEAD);
	tracker->unsacked_bytes +=
		packets * max_t(u32, packet->payload_length, MRC_MIN_ACK_PACKET_SIZE);
	if (req->ack_request || req->marked || req->always_skip || packet->resent ||
	    tracker->unsacked_bytes > req->policy->sack_threshold)
		req->owes_sack = true;
}

static void mrc_responder_close_arrived(struct mrc_responder *resp, const struct mrc_request *req)
{
	mrc_responder_close_claim(resp, req);
	if (req->immediate)
		mrc_stash_add(&resp->stash, req->immediate);
}

static void mrc_responder_mark(struct mrc_tracker *tracker, const struct mrc_env *env,
			       struct mrc_request *req, bool stops)
{
	enum mrc_arrival arrival = MRC_ARRIVAL_MIDDLE;

	if (stops)
		arrival = MRC_ARRIVAL_STOP;
	else if (mrc_opcode_has(req->packet->opcode, MRC_OPCODE_LAST))
		arrival = MRC_ARRIVAL_END;

	mrc_count(env, MRC_CNT_RX_OUT_OF_ORDER);
	mrc_tracker_mark(tracker, env->blocks, req->psn, arrival);
	if (req->ack_request)
		mrc_tracker_request_ack(tracker, req->psn);
	if (!req->owes_sack && req->psn - tracker->cack < tracker->lowest_unsacked)
		tracker->lowest_unsacked = req->psn - tracker->cack;
}

void mrc_responder_commit(struct mrc_responder *resp, const struct mrc_env *env,
			  struct mrc_request *req, enum mrc_fault fault)
{
	if (fault) {
		mrc_responder_abandon(resp, env, req);
		mrc_responder_on_fault(resp, env, req, req->psn - req->leading, fault);
		return;
	}

	mrc_responder_close_arrived(resp, req);
	/* It does not count as arrived until it is known to have a receive. */
	req->awaits_delivery = req->immediate && !mrc_responder_is_early(resp, req);
	if (req->awaits_delivery)
		return;

	mrc_responder_account(resp, env, req);
	if (mrc_responder_is_early(resp, req))
		mrc_responder_mark(&resp->tracker, env, req, req->immediate);
	else
		mrc_responder_fill_hole(resp, env, req);
}

void mrc_responder_hold(struct mrc_responder *resp, const struct mrc_env *env,
			struct mrc_request *req, struct mrc_held *held)
{
	if (!held) {
		mrc_responder_abandon(resp, env, req);
		mrc_count(env, MRC_CNT_RX_NO_BUFFER);
		req->nack = MRC_NACK_NO_PKT_BUFFER;
		return;
	}

	mrc_responder_close_arrived(resp, req);
	mrc_responder_account(resp, env, req);
	mrc_responder_mark(&resp->tracker, env, req, true);
	mrc_count(env, MRC_CNT_RX_HELD);
	held->psn = req->psn;
	held->opcode = req->packet->opcode;
	mrc_backlog_add(&resp->backlog, held);
}

bool mrc_responder_can_resume(const struct mrc_responder *resp)
{
	const struct mrc_held *first = resp->backlog.first;

	return first && first->psn == resp->tracker.cack + 1 && !resp->not_ready &&
	       !mrc_responder_is_behind_fault(resp, first->psn);
}

struct mrc_held *mrc_responder_resume(struct mrc_responder *resp)
{
	if (!mrc_responder_can_resume(resp))
		return NULL;
	resp->resuming = true;
	return mrc_backlog_take(&resp->backlog);
}

/* The tracker has counted the held packet as the end of a message, whether or not it is one. */
bool mrc_responder_resumed(struct mrc_responder *resp, const struct mrc_env *env,
			   struct mrc_request *req, struct mrc_held *held, enum mrc_fault fault)
{
	resp->resuming = false;
	if (fault) {
		resp->not_ready = mrc_responder_on_fault(resp, env, req, held->psn, fault);
		if (resp->not_ready)
			mrc_backlog_add(&resp->backlog, held);
		return !resp->not_ready;
	}

	if (!mrc_opcode_has(held->opcode, MRC_OPCODE_STASHED))
		mrc_responder_advance(resp, env, req,
				      mrc_opcode_has(held->opcode, MRC_OPCODE_LAST) ? 0 : -1);
	return true;
}

const struct mrc_immediate *mrc_responder_due(const struct mrc_responder *resp)
{
	const struct mrc_immediate *first = resp->stash.first;

	if (!first || first->psn != resp->tracker.cack + 1 || resp->not_ready ||
	    mrc_responder_is_behind_fault(resp, first->psn))
		return NULL;
	/* Its own payload comes first. */
	return resp->resuming || mrc_responder_can_resume(resp) ? NULL : first;
}

void mrc_responder_delivered(struct mrc_responder *resp, const struct mrc_env *env,
			     struct mrc_request *req, enum mrc_fault fault)
{
	bool fills_hole = req->awaits_delivery && req->psn == resp->stash.first->psn;

	if (fault && mrc_responder_on_fault(resp, env, req, resp->stash.first->psn, fault)) {
		resp->not_ready = !fills_hole;
		if (fills_hole) {
			mrc_stash_pop(&resp->stash, env->pool);
			req->owes_sack = false;
		}
		return;
	}

	if (fills_hole)
		mrc_responder_account(resp, env, req);
	if (fault)
		return;

	mrc_count(env, MRC_CNT_RX_IMMEDIATES);
	mrc_stash_pop(&resp->stash, env->pool);
	if (fills_hole)
		mrc_responder_fill_hole(resp, env, req);
	else
		mrc_responder_advance(resp, env, req, 0);
}

void mrc_timewait_close_responder(struct mrc_timewait *timewait, const struct mrc_responder *resp,
				  u64 now, bool peer_failed)
{
	const struct mrc_timewait_received received = {
		.psns.packets = resp->packets,
		.psns.first_psn = resp->config.first_psn,
		.psns.mpr = resp->config.mpr,
		.originals_until_ns = resp->originals_until_ns,
		.failed = resp->fault_syndrome,
		.incomplete = resp->tracker.ooo_count || peer_failed,
	};

	mrc_timewait_add_received(timewait, &received, now);
}
