// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which requests are placed, and when they count as executed. */

#include "proto/responder.h"

/* A packet counts at least this much towards the next SACK (spec 7.5.2). */
#define MIN_ACK_PACKET_SIZE 1024
/* Messages further apart than this are too few for their ACKs to matter. */
#define STREAM_GAP_NS (500 * NSEC_PER_USEC)

static const struct {
	u8 syndrome;
	u8 counter;
} faults[] = {
	[MRC_FAULT_OPCODE] = { MRC_SYNDROME_INVALID_REQUEST, MRC_CNT_RX_BAD_OPCODE },
	[MRC_FAULT_PAYLOAD_SIZE] = { MRC_SYNDROME_INVALID_REQUEST, MRC_CNT_RX_BAD_PAYLOAD_SIZE },
	[MRC_FAULT_RKEY] = { MRC_SYNDROME_REMOTE_ACCESS, MRC_CNT_RX_BAD_RKEY },
	[MRC_FAULT_ACCESS] = { MRC_SYNDROME_REMOTE_ACCESS, MRC_CNT_RX_ACCESS_DENIED },
	[MRC_FAULT_BOUNDS] = { MRC_SYNDROME_REMOTE_ACCESS, MRC_CNT_RX_OUT_OF_BOUNDS },
	[MRC_FAULT_TOO_MANY_IMMEDIATES] = { MRC_SYNDROME_INVALID_REQUEST,
					    MRC_CNT_RX_TOO_MANY_IMMEDIATES },
	[MRC_FAULT_NO_RECEIVE] = { MRC_SYNDROME_REMOTE_OPERATION, MRC_CNT_RX_NO_RECEIVE },
	[MRC_FAULT_LOCAL] = { MRC_SYNDROME_REMOTE_OPERATION, MRC_CNT_LOCAL_ERRORS },
};

void mrc_responder_init(struct mrc_responder *rcv, const struct mrc_responder_config *config)
{
	*rcv = (struct mrc_responder){ .config = *config, .started = true };
	mrc_tracker_init(&rcv->tracker, mrc_psn_first(config->first_psn));
	mrc_ev_cursor_init(&rcv->path, config->paths, config->seed, 0);
}

static void free_immediate(struct mrc_responder *rcv, const struct mrc_env *env,
			   struct mrc_immediate *immediate)
{
	if (immediate != &rcv->next_immediate)
		env->pool->give(env->pool, immediate, sizeof(*immediate));
	rcv->immediates--;
}

static void pop_immediate(struct mrc_responder *rcv, const struct mrc_env *env)
{
	struct mrc_immediate *first = rcv->stash;

	rcv->stash = first->next;
	free_immediate(rcv, env, first);
}

static void stash_immediate(struct mrc_responder *rcv, struct mrc_immediate *immediate)
{
	struct mrc_immediate **link = &rcv->stash;

	if (rcv->stash && mrc_psn_after(immediate->psn, rcv->stash_last->psn))
		link = &rcv->stash_last->next;
	while (*link && mrc_psn_before((*link)->psn, immediate->psn))
		link = &(*link)->next;

	immediate->next = *link;
	*link = immediate;
	if (!immediate->next)
		rcv->stash_last = immediate;
}

void mrc_responder_release(struct mrc_responder *rcv, const struct mrc_env *env)
{
	while (rcv->stash)
		pop_immediate(rcv, env);
	mrc_tracker_release(&rcv->tracker, env->blocks);
	rcv->started = false;
}

u8 mrc_responder_mpr(const struct mrc_responder *rcv, const struct mrc_responder_policy *policy)
{
	if (!rcv->config.dynamic_mpr || !policy->mpr_limit)
		return rcv->config.mpr;
	return min_t(u8, rcv->config.mpr, policy->mpr_limit);
}

static bool behind_fault(const struct mrc_responder *rcv, u32 psn)
{
	return rcv->fault_syndrome && !mrc_psn_before(psn, rcv->fault_psn);
}

/*
 * A NAK acknowledges all earlier PSNs, so it waits until they have arrived.
 * One of them may yet fail too, and then takes its place.
 */
static void hold_fault(struct mrc_responder *rcv, const struct mrc_env *env, u32 psn,
		       enum mrc_fault fault)
{
	mrc_count(env, faults[fault].counter);
	if (behind_fault(rcv, psn))
		return;
	rcv->fault_psn = psn;
	rcv->fault_syndrome = faults[fault].syndrome;
}

static inline bool payload_size_is_right(const struct mrc_packet *packet, u32 path_mtu)
{
	u32 message = packet->write.length;

	if (packet->opcode >= MRC_OP_WRITE_ONLY)
		return message <= path_mtu && packet->payload_length == message;
	if (message <= path_mtu || message > MRC_MAX_MESSAGE)
		return false;
	if (mrc_opcode_ends_message(packet->opcode))
		return packet->payload_length == ((message - 1) & (path_mtu - 1)) + 1;
	return packet->payload_length == path_mtu;
}

static enum mrc_fault check_request(const struct mrc_responder *rcv,
				    const struct mrc_packet *packet)
{
	if (!mrc_opcode_is_write(packet->opcode))
		return MRC_FAULT_OPCODE;
	if (!payload_size_is_right(packet, rcv->config.path_mtu))
		return MRC_FAULT_PAYLOAD_SIZE;
	if (mrc_opcode_has_immediate(packet->opcode) &&
	    rcv->immediates >= rcv->config.max_immediates)
		return MRC_FAULT_TOO_MANY_IMMEDIATES;
	return MRC_FAULT_NONE;
}

static struct mrc_request *find_claim(const struct mrc_responder *rcv, u32 psn)
{
	struct mrc_request *claim = rcv->claims;

	while (claim && claim->psn != psn)
		claim = claim->next_claim;
	return claim;
}

static inline enum mrc_psn_state state_of(const struct mrc_responder *rcv,
					  const struct mrc_env *env, u32 psn)
{
	if (!mrc_psn_after(psn, rcv->tracker.cack) || find_claim(rcv, psn))
		return MRC_PSN_HELD;
	return mrc_tracker_find(&rcv->tracker, env->blocks, psn);
}

/* An open claim may count on a block that is still empty. */
static void return_spare_blocks(struct mrc_responder *rcv, const struct mrc_env *env)
{
	if (rcv->tracker.levels && !rcv->claims)
		mrc_tracker_shrink(&rcv->tracker, env->blocks);
}

static void take_duplicate(struct mrc_responder *rcv, const struct mrc_env *env,
			   struct mrc_request *req)
{
	struct mrc_request *original = find_claim(rcv, req->psn);

	mrc_count(env, MRC_CNT_RX_DUPLICATES);
	/* With no resend to explain it, the network itself makes copies. */
	if (!req->packet->resent && env->now >= rcv->originals_until_ns)
		rcv->originals_until_ns = env->now + MRC_PACKET_LIFETIME_NS;
	if (original) {
		/* Still being copied, so its commit must answer for both. */
		original->owes_sack = true;
		original->ack_request |= req->ack_request;
		return;
	}

	if (req->ack_request && mrc_psn_after(req->psn, rcv->tracker.cack))
		mrc_tracker_request_ack(&rcv->tracker, req->psn);
	req->is_repeat = true;
	req->owes_sack = true;
	req->owes_ack = true;
}

/* Returns the reason for a NACK, if the packet cannot be taken now. */
static u8 reserve(struct mrc_responder *rcv, const struct mrc_env *env, struct mrc_request *req,
		  bool needs_room)
{
	const struct mrc_packet *packet = req->packet;

	if (req->psn - rcv->tracker.cack > mrc_responder_mpr(rcv, req->policy) * MRC_MPR_UNIT)
		return MRC_NACK_PSN_OOR_WINDOW;
	if (needs_room && !mrc_tracker_make_room(&rcv->tracker, env->blocks, req->psn)) {
		mrc_count(env, MRC_CNT_RX_NO_BITMAP);
		return MRC_NACK_NO_BITMAP;
	}
	if (!mrc_opcode_has_immediate(packet->opcode))
		return MRC_NACK_NONE;

	req->immediate = mrc_responder_is_early(rcv, req) ?
			 env->pool->take(env->pool, sizeof(*req->immediate)) : &rcv->next_immediate;
	if (!req->immediate) {
		mrc_count(env, MRC_CNT_RX_NO_BUFFER);
		return MRC_NACK_NO_RESOURCE;
	}
	*req->immediate = (struct mrc_immediate){
		.psn = req->psn,
		.value = packet->write.immediate,
		.length = packet->write.length,
		.solicited = packet->solicited,
	};
	rcv->immediates++;
	return MRC_NACK_NONE;
}

static bool open_claim(struct mrc_responder *rcv, struct mrc_request *req)
{
	req->next_claim = rcv->claims;
	rcv->claims = req;
	return true;
}

static bool mrc_responder_quarantines(struct mrc_responder *rcv, u64 now,
				      const struct mrc_request *req)
{
	const struct mrc_timewait *timewait = rcv->config.timewait;

	if (!timewait)
		return false;
	if (now >= timewait->originals.until_ns && now >= timewait->resends.until_ns)
		rcv->config.timewait = NULL;
	return mrc_quarantine_covers(req->packet->resent ? &timewait->resends :
							   &timewait->originals, now, req->psn);
}

static bool claim_new(struct mrc_responder *rcv, const struct mrc_env *env,
		      struct mrc_request *req, bool needs_room)
{
	enum mrc_fault fault = check_request(rcv, req->packet);

	/* Not even its faults count. The NACK has a live requester try again. */
	if (mrc_responder_quarantines(rcv, env->now, req)) {
		mrc_count(env, MRC_CNT_RX_TIME_WAIT);
		req->nack = MRC_NACK_NO_RESOURCE;
		return false;
	}
	if (fault) {
		hold_fault(rcv, env, req->psn, fault);
		return false;
	}

	req->nack = req->refusal ? req->refusal : reserve(rcv, env, req, needs_room);
	if (req->nack) {
		return_spare_blocks(rcv, env);
		return false;
	}

	return open_claim(rcv, req);
}

static bool claim_in_window(struct mrc_responder *rcv, const struct mrc_env *env,
			    struct mrc_request *req)
{
	enum mrc_psn_state state = state_of(rcv, env, req->psn);

	if (state != MRC_PSN_HELD)
		return claim_new(rcv, env, req, state == MRC_PSN_NEEDS_ROOM);
	if (mrc_opcode_is_write(req->packet->opcode))
		take_duplicate(rcv, env, req);
	else
		mrc_count(env, MRC_CNT_RX_BAD_OPCODE);
	return false;
}

static bool in_window_or_duplicate(const struct mrc_responder *rcv, u32 psn)
{
	s32 ahead = mrc_psn_diff(psn, rcv->tracker.cack + 1);

	return ahead > -(1 << 23) && ahead < rcv->config.mpr * MRC_MPR_UNIT;
}

/*
 * A trimmed packet is never executed and changes no state (spec 7.5.3). A probe
 * gets no NACK, as that would have to name a PSN and a probe has none (spec 7.4.6).
 */
static void take_trimmed(const struct mrc_responder *rcv, struct mrc_request *req)
{
	if (req->policy->trim_nacks && mrc_opcode_is_write(req->packet->opcode) &&
	    in_window_or_duplicate(rcv, req->psn))
		req->nack = req->refusal;
}

static noinline bool claim_any(struct mrc_responder *rcv, const struct mrc_env *env,
			       struct mrc_request *req)
{
	if (mrc_nack_is_trim(req->refusal)) {
		mrc_count(env, MRC_CNT_RX_TRIMMED);
		take_trimmed(rcv, req);
	} else if (req->packet->opcode == MRC_OP_PROBE) {
		mrc_count(env, MRC_CNT_RX_PROBES);
		req->is_repeat = true;
		req->owes_sack = true;
	} else if (!in_window_or_duplicate(rcv, req->psn)) {
		mrc_count(env, MRC_CNT_RX_OUT_OF_WINDOW);
	} else if (behind_fault(rcv, req->psn)) {
		mrc_count(env, MRC_CNT_RX_BEHIND_ERROR);
	} else {
		return claim_in_window(rcv, env, req);
	}
	return false;
}

/* cack + 1 needs no room, and has arrived only if it is claimed, stashed or held. */
static bool is_plainly_next(const struct mrc_responder *rcv, const struct mrc_request *req)
{
	const struct mrc_packet *packet = req->packet;

	return req->psn == rcv->tracker.cack + 1 && !rcv->claims && !rcv->stash &&
	       !rcv->backlog.first && !rcv->resuming && !rcv->config.timewait &&
	       !rcv->fault_syndrome && !req->refusal && mrc_opcode_is_write(packet->opcode) &&
	       !mrc_opcode_has_immediate(packet->opcode) &&
	       payload_size_is_right(packet, rcv->config.path_mtu);
}

bool mrc_responder_claim(struct mrc_responder *rcv, const struct mrc_env *env,
			 struct mrc_request *req)
{
	req->psn = mrc_psn_extend(rcv->tracker.cack + 1, req->packet->psn);
	req->ack_request = req->packet->ack_request;
	if (req->marked)
		mrc_count(env, MRC_CNT_RX_ECN_MARKED);
	return is_plainly_next(rcv, req) ? open_claim(rcv, req) : claim_any(rcv, env, req);
}

static void close_claim(struct mrc_responder *rcv, const struct mrc_request *req)
{
	struct mrc_request **link = &rcv->claims;

	while (*link != req)
		link = &(*link)->next_claim;
	*link = req->next_claim;
}

void mrc_responder_abandon(struct mrc_responder *rcv, const struct mrc_env *env,
			   struct mrc_request *req)
{
	close_claim(rcv, req);
	if (req->immediate)
		free_immediate(rcv, env, req->immediate);
	req->owes_sack = false;
	return_spare_blocks(rcv, env);
}

/*
 * An ACK for each of a stream of one-packet messages would double its packets,
 * so theirs goes with the next SACK. The last asks for one (spec 7.5.2). That
 * of an immediate never waits, as the application may now destroy the QP.
 */
static void end_messages(struct mrc_responder *rcv, const struct mrc_env *env,
			 struct mrc_request *req)
{
	bool streams = req->passed.messages == 1 && req->packet && !req->is_early &&
		       req->packet->opcode == MRC_OP_WRITE_ONLY && env->now < rcv->streams_until_ns;

	rcv->streams_until_ns = env->now + STREAM_GAP_NS;
	rcv->unacked = true;
	req->owes_ack |= !streams;
}

/*
 * Executes cack + 1, and what has arrived behind it up to the next stop. ends
 * corrects the tracker's count of messages for that first packet.
 */
static __always_inline void advance(struct mrc_responder *rcv, const struct mrc_env *env,
				    struct mrc_request *req, int ends)
{
	u32 messages = req->passed.messages;

	req->passed.messages += ends;
	mrc_tracker_advance(&rcv->tracker, env->blocks, &req->passed);
	return_spare_blocks(rcv, env);

	rcv->messages += req->passed.messages - messages;
	if (req->passed.ack_request) {
		req->owes_sack = true;
		req->owes_ack = true;
	}
	if (req->passed.messages)
		end_messages(rcv, env, req);
}

/* The packet that fills the first hole is never marked. */
static __always_inline void mrc_responder_fill_hole(struct mrc_responder *rcv,
						    const struct mrc_env *env,
						    struct mrc_request *req)
{
	req->passed.ack_request |= req->ack_request;
	advance(rcv, env, req, mrc_opcode_ends_message(req->packet->opcode));
}

static void account_arrival(struct mrc_responder *rcv, const struct mrc_env *env,
			    struct mrc_request *req)
{
	const struct mrc_packet *packet = req->packet;
	struct mrc_tracker *tracker = &rcv->tracker;

	mrc_count(env, MRC_CNT_RX_DATA_PACKETS);
	mrc_count_many(env, MRC_CNT_RX_DATA_BYTES, packet->payload_length);
	rcv->packets++;
	if (packet->resent)
		rcv->originals_until_ns = env->now + MRC_PACKET_LIFETIME_NS;
	tracker->received_bytes += req->udp_length + MRC_NOMINAL_OVERHEAD;
	tracker->unsacked_bytes += max_t(u32, packet->payload_length, MIN_ACK_PACKET_SIZE);
	if (req->ack_request || req->marked || req->always_skip || packet->resent ||
	    tracker->unsacked_bytes > req->policy->sack_threshold)
		req->owes_sack = true;
	if (req->immediate)
		stash_immediate(rcv, req->immediate);
}

static void mrc_responder_mark(struct mrc_tracker *tracker, const struct mrc_env *env,
			       struct mrc_request *req, bool stops)
{
	enum mrc_arrival arrival = MRC_ARRIVAL_STOP;

	if (!stops)
		arrival = mrc_opcode_ends_message(req->packet->opcode) ? MRC_ARRIVAL_END :
									 MRC_ARRIVAL_MIDDLE;
	req->is_early = true;
	mrc_count(env, MRC_CNT_RX_OUT_OF_ORDER);
	mrc_tracker_mark(tracker, env->blocks, req->psn, arrival);
	if (req->ack_request)
		mrc_tracker_request_ack(tracker, req->psn);
	if (!req->owes_sack && req->psn - tracker->cack < tracker->lowest_unsacked)
		tracker->lowest_unsacked = req->psn - tracker->cack;
}

void mrc_responder_commit(struct mrc_responder *rcv, const struct mrc_env *env,
			  struct mrc_request *req, enum mrc_fault fault)
{
	if (fault) {
		mrc_responder_abandon(rcv, env, req);
		hold_fault(rcv, env, req->psn, fault);
		return;
	}

	close_claim(rcv, req);
	account_arrival(rcv, env, req);
	if (mrc_responder_is_early(rcv, req))
		mrc_responder_mark(&rcv->tracker, env, req, req->immediate);
	else if (!req->immediate)
		mrc_responder_fill_hole(rcv, env, req);
}

void mrc_responder_hold(struct mrc_responder *rcv, const struct mrc_env *env,
			struct mrc_request *req, struct mrc_held *held)
{
	if (!held) {
		mrc_responder_abandon(rcv, env, req);
		mrc_count(env, MRC_CNT_RX_NO_BUFFER);
		req->nack = MRC_NACK_NO_PKT_BUFFER;
		return;
	}

	close_claim(rcv, req);
	account_arrival(rcv, env, req);
	mrc_responder_mark(&rcv->tracker, env, req, true);
	mrc_count(env, MRC_CNT_RX_HELD);
	held->psn = req->psn;
	held->opcode = req->packet->opcode;
	mrc_backlog_add(&rcv->backlog, held);
}

bool mrc_responder_can_resume(const struct mrc_responder *rcv)
{
	const struct mrc_held *first = rcv->backlog.first;

	return first && first->psn == rcv->tracker.cack + 1 && !behind_fault(rcv, first->psn);
}

struct mrc_held *mrc_responder_resume(struct mrc_responder *rcv)
{
	if (!mrc_responder_can_resume(rcv))
		return NULL;
	rcv->resuming = true;
	return mrc_backlog_take(&rcv->backlog);
}

void mrc_responder_resumed(struct mrc_responder *rcv, const struct mrc_env *env,
			   struct mrc_request *req, const struct mrc_held *held,
			   enum mrc_fault fault)
{
	rcv->resuming = false;
	if (fault)
		hold_fault(rcv, env, held->psn, fault);
	else if (!mrc_opcode_has_immediate(held->opcode))
		advance(rcv, env, req, mrc_opcode_ends_message(held->opcode) ? 0 : -1);
}

const struct mrc_immediate *mrc_responder_due(const struct mrc_responder *rcv)
{
	const struct mrc_immediate *first = rcv->stash;

	if (!first || first->psn != rcv->tracker.cack + 1 || behind_fault(rcv, first->psn))
		return NULL;
	/* Its own payload comes first. */
	return rcv->resuming || mrc_responder_can_resume(rcv) ? NULL : first;
}

void mrc_responder_delivered(struct mrc_responder *rcv, const struct mrc_env *env,
			     struct mrc_request *req, enum mrc_fault fault)
{
	bool fills_hole = req->packet && !req->is_early && req->psn == rcv->stash->psn;

	if (fault) {
		hold_fault(rcv, env, rcv->stash->psn, fault);
		return;
	}

	mrc_count(env, MRC_CNT_RX_IMMEDIATES);
	pop_immediate(rcv, env);
	if (fills_hole)
		mrc_responder_fill_hole(rcv, env, req);
	else
		advance(rcv, env, req, 0);
}

void mrc_timewait_close_responder(struct mrc_timewait *timewait, const struct mrc_responder *rcv,
				  u64 now, bool peer_failed)
{
	const struct mrc_timewait_received received = {
		.psns.packets = rcv->packets,
		.psns.first_psn = rcv->config.first_psn,
		.psns.mpr = rcv->config.mpr,
		.originals_until_ns = rcv->originals_until_ns,
		.failed = rcv->fault_syndrome,
		.incomplete = rcv->tracker.held || peer_failed,
	};

	mrc_timewait_add_received(timewait, &received, now);
}
