// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides which requests the responder takes. A new packet within the PSN range
 * gets a claim, with all the memory that its commit will need. Any other is
 * marked for a reply, or dropped.
 */

#include "proto/responder_priv.h"

/* Each packet has the length of its message, so its size can be checked in any order. */
static inline bool mrc_claim_size_is_right(const struct mrc_packet *packet, u32 path_mtu)
{
	bool last = mrc_opcode_has(packet->opcode, MRC_OPCODE_LAST);
	u32 message = packet->data.length;

	if (last && mrc_opcode_has(packet->opcode, MRC_OPCODE_FIRST))
		return message <= path_mtu && packet->payload_length == message;
	if (message <= path_mtu || message > MRC_MAX_MESSAGE)
		return false;
	if (last)
		return packet->payload_length == ((message - 1) & (path_mtu - 1)) + 1;
	return packet->payload_length == path_mtu;
}

static bool mrc_claim_offset_is_right(const struct mrc_packet *packet, u32 path_mtu)
{
	u64 end = (u64)packet->data.offset + packet->payload_length;

	return !(packet->data.offset & (path_mtu - 1)) && end <= packet->data.length &&
	       mrc_opcode_has(packet->opcode, MRC_OPCODE_FIRST) == !packet->data.offset &&
	       mrc_opcode_has(packet->opcode, MRC_OPCODE_LAST) == (end == packet->data.length);
}

static bool mrc_claim_extension_is_right(const struct mrc_packet *packet, u32 path_mtu)
{
	if (mrc_opcode_has(packet->opcode, MRC_OPCODE_ATOMIC))
		return packet->payload_length == sizeof(struct mrc_operands) &&
		       packet->data.length == MRC_ATOMIC_SIZE;
	if (!mrc_opcode_has(packet->opcode, MRC_OPCODE_PAYLOAD))
		return packet->data.length <= MRC_MAX_MESSAGE;
	return mrc_claim_size_is_right(packet, path_mtu) &&
	       mrc_claim_offset_is_right(packet, path_mtu);
}

static inline bool mrc_claim_takes_opcode(const struct mrc_responder *resp, u8 opcode)
{
	return mrc_opcode_kind(opcode) == MRC_PACKET_DATA &&
	       (!mrc_opcode_is_extension(opcode) || resp->config.extension);
}

static inline bool mrc_claim_is_well_sized(const struct mrc_responder *resp,
					   const struct mrc_packet *packet)
{
	if (mrc_opcode_is_extension(packet->opcode))
		return mrc_claim_extension_is_right(packet, resp->config.path_mtu);
	return mrc_claim_size_is_right(packet, resp->config.path_mtu);
}

static enum mrc_fault mrc_claim_check(const struct mrc_responder *resp,
				      const struct mrc_packet *packet)
{
	if (!mrc_claim_takes_opcode(resp, packet->opcode))
		return MRC_FAULT_OPCODE;
	if (!mrc_claim_is_well_sized(resp, packet))
		return MRC_FAULT_PAYLOAD_SIZE;
	if (mrc_opcode_has(packet->opcode, MRC_OPCODE_STASHED) &&
	    resp->stash.count >= resp->config.max_immediates)
		return MRC_FAULT_TOO_MANY_IMMEDIATES;
	return MRC_FAULT_NONE;
}

static struct mrc_request *mrc_claim_find(const struct mrc_responder *resp, u32 psn)
{
	struct mrc_request *claim = resp->claims;

	while (claim && claim->psn - psn > claim->leading)
		claim = claim->next_claim;
	return claim;
}

static inline enum mrc_psn_state mrc_claim_psn_state(const struct mrc_responder *resp,
						     const struct mrc_env *env, u32 psn)
{
	if (!mrc_psn_after(psn, resp->tracker.cack) || mrc_claim_find(resp, psn))
		return MRC_PSN_ARRIVED;
	return mrc_tracker_find(&resp->tracker, env->blocks, psn);
}

/* A requester that has had an RNR NAK, or has missed it, asks again in either of these ways. */
static void mrc_claim_take_repeat(struct mrc_responder *resp, struct mrc_request *req)
{
	resp->not_ready = false;
	req->is_repeat = true;
	req->owes_sack = true;
}

static void mrc_claim_take_duplicate(struct mrc_responder *resp, const struct mrc_env *env,
				     struct mrc_request *req)
{
	struct mrc_request *original = mrc_claim_find(resp, req->psn);

	mrc_count(env, MRC_CNT_RX_DUPLICATES);
	/* With no resend to explain it, the network itself makes copies. */
	if (!req->packet->resent && env->now >= resp->originals_until_ns)
		resp->originals_until_ns = env->now + MRC_PACKET_LIFETIME_NS;
	if (original) {
		/* The original is still being copied, so its commit must answer for both. */
		original->owes_sack = true;
		original->ack_request |= req->ack_request;
		return;
	}

	if (req->ack_request && mrc_psn_after(req->psn, resp->tracker.cack))
		mrc_tracker_request_ack(&resp->tracker, req->psn);
	mrc_claim_take_repeat(resp, req);
	req->owes_ack = true;
}

/* Returns the reason for a NACK, if the packet cannot be taken now. */
static u8 mrc_claim_reserve(struct mrc_responder *resp, const struct mrc_env *env,
			    struct mrc_request *req, bool needs_room)
{
	const struct mrc_packet *packet = req->packet;

	if (req->psn - resp->tracker.cack > mrc_responder_mpr(resp, req->policy) * MRC_MPR_UNIT)
		return MRC_NACK_PSN_OOR_WINDOW;
	if (needs_room && !mrc_tracker_make_room(&resp->tracker, env->blocks, req->psn)) {
		mrc_count(env, MRC_CNT_RX_NO_BITMAP);
		return MRC_NACK_NO_BITMAP;
	}
	if (!mrc_opcode_has(packet->opcode, MRC_OPCODE_STASHED))
		return MRC_NACK_NONE;

	req->immediate =
		mrc_stash_alloc(&resp->stash, env->pool, mrc_responder_is_early(resp, req));
	if (!req->immediate) {
		mrc_count(env, MRC_CNT_RX_NO_BUFFER);
		return MRC_NACK_NO_RESOURCE;
	}
	*req->immediate = (struct mrc_immediate){
		.psn = req->psn,
		.value = packet->data.immediate,
		.length = packet->data.length,
		.solicited = packet->solicited,
	};
	return MRC_NACK_NONE;
}

static bool mrc_claim_open(struct mrc_responder *resp, struct mrc_request *req)
{
	req->next_claim = resp->claims;
	resp->claims = req;
	return true;
}

static bool mrc_claim_is_quarantined(struct mrc_responder *resp, u64 now,
				     const struct mrc_request *req)
{
	const struct mrc_timewait *timewait = resp->config.timewait;

	if (!timewait)
		return false;
	if (now >= timewait->originals.until_ns && now >= timewait->resends.until_ns)
		resp->config.timewait = NULL;
	return mrc_quarantine_covers(req->packet->resent ? &timewait->resends :
							   &timewait->originals, now, req->psn);
}

static bool mrc_claim_new(struct mrc_responder *resp, const struct mrc_env *env,
			  struct mrc_request *req, bool needs_room)
{
	enum mrc_fault fault = mrc_claim_check(resp, req->packet);

	/*
	 * The packet may be left over from an earlier connection, so not even its
	 * faults count. The NACK makes a live requester try again.
	 */
	if (mrc_claim_is_quarantined(resp, env->now, req)) {
		mrc_count(env, MRC_CNT_RX_TIME_WAIT);
		req->nack = MRC_NACK_NO_RESOURCE;
		return false;
	}
	if (fault) {
		mrc_responder_record_fault(resp, env, req->psn, fault);
		return false;
	}

	req->nack = req->refusal ? req->refusal : mrc_claim_reserve(resp, env, req, needs_room);
	if (req->nack) {
		mrc_responder_return_blocks(resp, env);
		return false;
	}

	return mrc_claim_open(resp, req);
}

static bool mrc_claim_in_window(struct mrc_responder *resp, const struct mrc_env *env,
				struct mrc_request *req)
{
	enum mrc_psn_state state = mrc_claim_psn_state(resp, env, req->psn);

	if (state != MRC_PSN_ARRIVED)
		return mrc_claim_new(resp, env, req, state == MRC_PSN_NEEDS_ROOM);
	if (mrc_claim_takes_opcode(resp, req->packet->opcode))
		mrc_claim_take_duplicate(resp, env, req);
	else
		mrc_count(env, MRC_CNT_RX_BAD_OPCODE);
	return false;
}

static bool mrc_claim_psn_is_valid(const struct mrc_responder *resp, u32 psn)
{
	s32 ahead = mrc_psn_diff(psn, resp->tracker.cack + 1);

	return ahead > -(1 << 23) && ahead < resp->config.mpr * MRC_MPR_UNIT;
}

/*
 * A trimmed packet is never executed and changes no state (spec 7.5.3). A probe
 * gets no NACK, as that would have to name a PSN and a probe has none (spec 7.4.6).
 */
static void mrc_claim_take_trimmed(const struct mrc_responder *resp, struct mrc_request *req)
{
	if (req->policy->trim_nacks && mrc_opcode_has(req->packet->opcode, MRC_OPCODE_TRIMMABLE) &&
	    mrc_claim_psn_is_valid(resp, req->psn))
		req->nack = req->refusal;
}

static noinline bool mrc_claim_slow(struct mrc_responder *resp, const struct mrc_env *env,
				    struct mrc_request *req)
{
	if (mrc_nack_is_trim(req->refusal)) {
		mrc_count(env, MRC_CNT_RX_TRIMMED);
		mrc_claim_take_trimmed(resp, req);
	} else if (mrc_opcode_kind(req->packet->opcode) == MRC_PACKET_PROBE) {
		mrc_count(env, MRC_CNT_RX_PROBES);
		mrc_claim_take_repeat(resp, req);
	} else if (!mrc_claim_psn_is_valid(resp, req->psn)) {
		mrc_count(env, MRC_CNT_RX_OUT_OF_WINDOW);
	} else if (mrc_responder_is_behind_fault(resp, req->psn)) {
		mrc_count(env, MRC_CNT_RX_BEHIND_ERROR);
	} else {
		return mrc_claim_in_window(resp, env, req);
	}
	return false;
}

/*
 * Most packets are the next in order, and can skip the tracker: cack + 1 needs no
 * room, and has arrived already only if it is claimed, stashed or held.
 */
static __always_inline bool mrc_claim_is_fast(const struct mrc_responder *resp,
					      const struct mrc_packet *packet)
{
	return packet->psn == mrc_responder_next_psn(resp) && !resp->claims &&
	       !resp->stash.first && !resp->backlog.first && !resp->resuming &&
	       !resp->config.timewait && !resp->fault_syndrome &&
	       mrc_claim_takes_opcode(resp, packet->opcode) &&
	       !mrc_opcode_has(packet->opcode, MRC_OPCODE_STASHED) &&
	       mrc_claim_is_well_sized(resp, packet);
}

/* The first packet of a Send may find no receive, and the others must then be held. */
bool mrc_responder_begins_span(const struct mrc_responder *resp, const struct mrc_packet *packet)
{
	u8 opcode = packet->opcode;

	return !resp->tracker.ooo_count && !packet->resent && packet->payload_length &&
	       !mrc_opcode_has(opcode, MRC_OPCODE_LAST) && opcode != MRC_OP_SEND_FIRST &&
	       mrc_claim_is_fast(resp, packet);
}

void mrc_responder_claim_span(struct mrc_responder *resp, struct mrc_request *req, u32 packets)
{
	req->psn = resp->tracker.cack + packets;
	req->leading = packets - 1;
	req->ack_request = req->packet->ack_request;
	mrc_claim_open(resp, req);
}

bool mrc_responder_claim(struct mrc_responder *resp, const struct mrc_env *env,
			 struct mrc_request *req)
{
	req->psn = mrc_psn_extend(resp->tracker.cack + 1, req->packet->psn);
	req->ack_request = req->packet->ack_request;
	if (req->marked)
		mrc_count(env, MRC_CNT_RX_ECN_MARKED);
	if (!req->refusal && mrc_claim_is_fast(resp, req->packet))
		return mrc_claim_open(resp, req);
	return mrc_claim_slow(resp, env, req);
}
