// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the requester learns from SACKs, NACKs, ACKs and NAKs. */

#include "proto/requester.h"

/* Keeps products of times and 16-bit fractions within 64 bits. */
#define MAX_RTT (60 * NSEC_PER_SEC)
/* Even a live way is seldom answered while most replies die. */
#define TRUSTED_PRODS 128

static bool was_sent(const struct mrc_requester *snd, u32 psn)
{
	return mrc_psn_before(psn, snd->flight.next);
}

static void note_progress(struct mrc_requester *snd, u64 now)
{
	snd->progress_ns = now;
	snd->timeouts = 0;
	snd->prods = 0;
	snd->backoffs = 0;
	snd->refused = false;
	snd->ack_overdue = false;
	snd->force_resend = false;
	snd->oldest_written_off = false;
	mrc_requester_restart_timeout(snd, now);
}

/* The resend restarts the timeout (spec 7.4.4), which must not expire while it waits to go. */
static void note_loss_of_oldest(struct mrc_requester *snd, u64 now)
{
	snd->oldest_written_off = true;
	mrc_requester_restart_timeout(snd, now);
}

static void note_mistake(struct mrc_requester *snd, const struct mrc_env *env, u32 packets,
			 u32 bytes)
{
	mrc_count_many(env, MRC_CNT_LOSSES_SPURIOUS, packets);
	mrc_loss_on_mistake(&snd->loss);
	mrc_cc_undo_loss(&snd->congestion, bytes);
}

/* A path counts as slow if its packet was still on the way a quarter RTT after it was due. */
static void set_prompt(struct mrc_requester *snd, u64 unheard_until_ns)
{
	u64 allowance = snd->loss.srtt + snd->loss.srtt / 4;

	snd->flight.prompt_ns = allowance && unheard_until_ns > allowance ?
				unheard_until_ns - allowance : 0;
}

/* All up to cack has arrived, and so have the bitmap's packets and trigger. */
static void enter_arrivals(struct mrc_requester *snd, const struct mrc_env *env, u32 cack, u32 base,
			   u64 bitmap, u32 trigger)
{
	struct mrc_flight *flight = &snd->flight;
	u32 arrived_bytes = flight->arrived_bytes;
	u32 cancelled_bytes = flight->cancelled_bytes;
	u32 cancelled = flight->cancelled;

	if (mrc_psn_after(cack, flight->cack)) {
		note_progress(snd, env->now);
		mrc_range_on_progress(&snd->range, cack - flight->cack);
	}
	/* Whatever triggered no SACK may have arrived at any time since the last one. */
	set_prompt(snd, snd->sacked_ns);
	mrc_flight_advance(flight, env, cack);
	if (bitmap && mrc_psn_after(base + fls64(bitmap) - 1, cack))
		mrc_flight_arrive(flight, base, bitmap);
	if (mrc_psn_after(trigger, cack))
		mrc_flight_arrive(flight, trigger, 1);

	if (flight->arrived_bytes != arrived_bytes)
		snd->prods = 0;
	snd->unmatched_bytes = clamp_t(s64, (s64)snd->unmatched_bytes -
				       (flight->arrived_bytes - arrived_bytes),
				       -(s64)MRC_NSCC_MAX_WINDOW, MRC_NSCC_MAX_WINDOW);
	if (flight->cancelled != cancelled)
		note_mistake(snd, env, flight->cancelled - cancelled,
			     flight->cancelled_bytes - cancelled_bytes);
}

/* Spec 7.5.5.8: the field holds the time itself, or our stamp plus the time. */
static u64 less_service_time(const struct mrc_requester *snd, const struct mrc_packet *packet,
			     u64 sent_ns, u64 rtt)
{
	u16 stamp = snd->config.timestamps ? (u16)(sent_ns >> MRC_TIMESTAMP_SHIFT) : 0;
	u64 service = (u64)(u16)(packet->timestamp.value - stamp) << MRC_TIMESTAMP_SHIFT;

	if (snd->tag && packet->timestamp.value == snd->tag)
		return rtt;
	return snd->config.peer_service_time && service < rtt ? rtt - service : rtt;
}

static u64 rtt_since(u64 sent_ns, u64 now)
{
	return clamp_t(u64, now - sent_ns, 1, MAX_RTT);
}

static enum mrc_ev_fate report_of(const struct mrc_sack *sack)
{
	return sack->mark == MRC_MARK_SKIP_ONCE ? MRC_FATE_MARKED : MRC_FATE_DELIVERED;
}

/* As of now, so that what is still in the air cannot speak for the slot. */
static void shun(struct mrc_requester *snd, u32 ev_index, u64 now)
{
	mrc_ev_report(snd->config.paths, ev_index, MRC_FATE_ALWAYS_SKIP, now);
}

/*
 * A probe is quicker than data, so it can only show that we wait too little.
 * That matters when every packet times out and so has no RTT.
 */
static void wait_longer_than_probe(struct mrc_requester *snd, u64 now, u64 sent_ns)
{
	if (sent_ns && rtt_since(sent_ns, now) > snd->loss.patience)
		mrc_loss_on_rtt(&snd->loss, now, rtt_since(sent_ns, now));
}

/* These two return when the SACK's trigger was sent, or 0 if that is in doubt (spec 8.4). */
static u64 time_probe(struct mrc_requester *snd, u64 now, const struct mrc_sack *sack)
{
	u16 id = sack->trigger_offset;
	struct mrc_ev_choice pick = snd->probe_pick[id % MRC_PROBES_TRACKED];
	u64 sent_ns = snd->probe_sent_ns[id % MRC_PROBES_TRACKED];

	if ((u16)(snd->probe_id - id) >= MRC_PROBES_TRACKED) {
		/* It has taken longer than the oldest that we remember. */
		sent_ns = snd->probe_sent_ns[(snd->probe_id + 1) % MRC_PROBES_TRACKED];
		if (snd->timeouts)
			wait_longer_than_probe(snd, now, sent_ns);
		return 0;
	}
	if (!sent_ns)
		return 0;

	if (sack->mark == MRC_MARK_ALWAYS_SKIP) {
		shun(snd, pick.ev_index, now);
	} else {
		mrc_ev_report(snd->config.paths, pick.ev_index, report_of(sack), sent_ns);
		if (snd->timeouts || snd->trust) {
			snd->answered = pick;
			snd->trust = TRUSTED_PRODS;
		}
	}
	wait_longer_than_probe(snd, now, sent_ns);
	return sent_ns;
}

/* The slot comes from our record and not the echo, which cannot hold every EV (spec 9.3.2). */
static u64 time_write(struct mrc_requester *snd, const struct mrc_env *env,
		      const struct mrc_packet *packet, u32 trigger, struct mrc_cc_ack *feedback)
{
	struct mrc_record *record = mrc_flight_record(&snd->flight, trigger);
	u64 rtt;

	if (!record)
		return 0;
	if (record->resends == 1 && !packet->resent && mrc_flight_in_air(&snd->flight, trigger) & 1)
		note_mistake(snd, env, 1, record->size);
	if (packet->resent && !mrc_flight_has_arrived(&snd->flight, trigger))
		snd->repaired_ns = env->now;
	if (record->resends != packet->resent)
		return 0;

	rtt = rtt_since(record->sent_ns, env->now);
	if (packet->sack.mark == MRC_MARK_ALWAYS_SKIP) {
		shun(snd, record->pick.ev_index, env->now);
		record->reported = true;
	} else {
		set_prompt(snd, env->now);
		mrc_flight_report(&snd->flight, record,
				  packet->sack.mark && rtt < snd->loss.srtt ?
				  MRC_FATE_MARKED_QUICK : report_of(&packet->sack));
	}
	mrc_loss_on_rtt(&snd->loss, env->now, rtt);
	feedback->rtt = less_service_time(snd, packet, record->sent_ns, rtt);
	feedback->srtt = snd->loss.srtt;
	feedback->trigger_size = record->size;
	feedback->within_turn = env->turn_ns && record->sent_ns >= env->turn_ns;
	return record->sent_ns;
}

/* Spec 8.3.1: only an advance of rcvd_bytes is news. */
static u32 newly_received(struct mrc_requester *snd, const struct mrc_sack *sack)
{
	s32 advance = mrc_psn_diff(mrc_psn_extend(snd->rcvd_bytes, sack->rcvd_bytes),
				   snd->rcvd_bytes);

	if (advance <= 0)
		return 0;
	snd->rcvd_bytes = sack->rcvd_bytes;
	return min_t(u32, (u32)advance << MRC_RCVD_BYTES_SHIFT, MRC_NSCC_MAX_WINDOW);
}

/* Spec 7.5.4: a SACK that advances cack cannot be an old one. */
static void adopt_mpr(struct mrc_requester *snd, const struct mrc_env *env,
		      const struct mrc_sack *sack, u32 cack)
{
	if (!snd->config.dynamic_mpr)
		return;
	if (!sack->mpr)
		mrc_count(env, MRC_CNT_RX_BAD_REPLIES);
	else if (mrc_psn_after(cack, snd->flight.cack))
		mrc_range_grant(&snd->range, min_t(u8, sack->mpr, snd->config.mpr));
}

static bool names_unsent(const struct mrc_requester *snd, u32 cack, u32 base, u64 bitmap,
			 u32 trigger)
{
	return !was_sent(snd, cack) || !was_sent(snd, trigger) ||
	       (bitmap && !was_sent(snd, base + fls64(bitmap) - 1));
}

struct mrc_blame {
	const struct mrc_ev_cursor *cursor;
	u32 path_bytes;
};

static void mrc_blame_add(void *context, const struct mrc_record *record)
{
	struct mrc_blame *blame = context;

	if (mrc_policy_blames_path(blame->cursor, record->pick))
		blame->path_bytes += record->size;
}

static void detect_loss(struct mrc_requester *snd, const struct mrc_env *env,
			struct mrc_evidence *evidence)
{
	struct mrc_blame blame = { .cursor = &snd->path };
	struct mrc_verdict verdict;

	evidence->on_lost = mrc_blame_add;
	evidence->context = &blame;
	verdict = mrc_loss_judge(&snd->loss, env, &snd->flight, evidence);
	if (verdict.bytes)
		mrc_cc_on_loss(&snd->congestion, verdict.bytes, blame.path_bytes);
	if (verdict.oldest)
		note_loss_of_oldest(snd, env->now);
}

static void mrc_requester_execute(struct mrc_requester *snd, const struct mrc_env *env, u32 psn)
{
	if (!mrc_psn_after(psn, snd->executed))
		return;

	snd->executed = psn;
	snd->quiet_since_ns = env->now;
	note_progress(snd, env->now);
	if (mrc_psn_after(psn, snd->flight.cack))
		enter_arrivals(snd, env, psn, psn, 0, psn);
}

/* An ACK that may be an earlier connection's holds as far as SACKs show that all has arrived. */
static void mrc_requester_confirm_acks(struct mrc_requester *snd, const struct mrc_env *env)
{
	const struct mrc_flight *flight = &snd->flight;
	bool whole = flight->cack + flight->arrived + 1 == flight->next;

	mrc_requester_execute(snd, env, whole || mrc_psn_before(snd->acked, flight->cack) ?
					snd->acked : flight->cack);
}

static void on_sack(struct mrc_requester *snd, const struct mrc_env *env,
		    const struct mrc_packet *packet)
{
	const struct mrc_sack *sack = &packet->sack;
	struct mrc_flight *flight = &snd->flight;
	u32 cack = mrc_psn_extend(flight->cack, sack->cack_psn);
	u32 trigger = sack->probe_reply ? cack : cack + sack->trigger_offset;
	struct mrc_evidence evidence = {
		.cack = cack,
		.bitmap_base = cack + sack->bitmap_offset,
		.held = sack->ooo_count,
	};
	struct mrc_cc_ack feedback = {
		.penalty = sack->penalty,
		.restore = sack->restore_window,
		.marked = sack->mark == MRC_MARK_SKIP_ONCE,
	};

	if (names_unsent(snd, cack, evidence.bitmap_base, sack->bitmap, trigger) ||
	    mrc_psn_diff(flight->cack, cack) > snd->config.mpr * MRC_MPR_UNIT ||
	    (mrc_requester_is_tagging(snd, env->now) && packet->timestamp.value != snd->tag)) {
		mrc_count(env, MRC_CNT_RX_GHOST_REPLIES);
		return;
	}

	mrc_count(env, MRC_CNT_RX_SACKS);
	snd->quiet_since_ns = env->now;
	adopt_mpr(snd, env, sack, cack);
	evidence.trigger_sent_ns = sack->probe_reply ? time_probe(snd, env->now, sack) :
				   time_write(snd, env, packet, trigger, &feedback);
	feedback.bytes = newly_received(snd, sack);
	snd->unmatched_bytes += feedback.bytes;
	enter_arrivals(snd, env, cack, evidence.bitmap_base, sack->bitmap, trigger);
	snd->sacked_ns = env->now;
	/* We know of every arrival, so any difference is drift. */
	if (cack + sack->ooo_count == flight->cack + flight->arrived)
		snd->unmatched_bytes = 0;

	feedback.inflight = mrc_requester_inflight(snd);
	mrc_cc_on_ack(&snd->congestion, env, &feedback);
	detect_loss(snd, env, &evidence);
	if (snd->acked != snd->executed)
		mrc_requester_confirm_acks(snd, env);
}

/*
 * A responder that is short of memory gains it as earlier packets arrive, so it
 * helps to send less far ahead. If it refuses even the oldest, only time can help.
 */
static void mrc_requester_on_shortage(struct mrc_requester *snd, u64 now, u8 reason, u32 psn,
				      u64 sent_ns)
{
	/* After progress, the oldest may have been refused as one of the later ones. */
	if (psn == snd->flight.cack + 1 && snd->progress_ns <= sent_ns) {
		snd->refused = true;
		mrc_requester_back_off(snd, now);
		mrc_requester_restart_timeout(snd, snd->resume_ns);
	} else if (!snd->refused) {
		mrc_range_on_refusal(&snd->range, now, sent_ns,
				     snd->flight.next - 1 - snd->flight.cack,
				     reason == MRC_NACK_NO_BITMAP ? MRC_MIN_RANGE : 1);
	} else if (now >= snd->resume_ns) {
		mrc_requester_back_off(snd, now);
	}
}

static void resend_nacked(struct mrc_requester *snd, const struct mrc_env *env,
			  const struct mrc_packet *packet, u32 psn)
{
	struct mrc_record *record = mrc_flight_record(&snd->flight, psn);
	u64 rtt = rtt_since(record->sent_ns, env->now);
	u8 reason = packet->nack.reason;
	bool trimmed = mrc_nack_is_trim(reason);
	bool shortage = mrc_nack_is_shortage(reason);
	struct mrc_cc_nack nack = { .size = record->size, .trimmed = trimmed };

	/*
	 * Congestion and shortages pass, so they spend no retry. But a DSCP that the
	 * peer mistakes for the trimmed one must not keep us resending for ever.
	 */
	if (trimmed || shortage ? mrc_requester_is_starved(snd, env->now) :
				  mrc_requester_retries_exceeded(snd, ++record->retries)) {
		mrc_count(env, MRC_CNT_RETRIES_EXCEEDED);
		snd->failure = MRC_REQUESTER_RETRY_EXCEEDED;
		return;
	}

	if (record->resends == packet->resent)
		nack.rtt = less_service_time(snd, packet, record->sent_ns, rtt);
	/* A resend will take its place, whether or not we see the SACK of that. */
	if (!packet->resent)
		snd->repaired_ns = env->now;
	mrc_count(env, MRC_CNT_LOSSES_NACKED);
	mrc_flight_write_off(&snd->flight, psn);
	nack.inflight = mrc_requester_inflight(snd);
	mrc_cc_on_nack(&snd->congestion, env, &nack);
	if (trimmed) {
		mrc_flight_report(&snd->flight, record,
				  reason == MRC_NACK_TRIMMED ? MRC_FATE_TRIMMED :
							       MRC_FATE_TRIMMED_LAST);
	}
	if (psn == snd->flight.cack + 1)
		note_loss_of_oldest(snd, env->now);
	if (shortage)
		mrc_requester_on_shortage(snd, env->now, reason, psn, record->sent_ns);
}

static void on_nack(struct mrc_requester *snd, const struct mrc_env *env,
		    const struct mrc_packet *packet)
{
	u32 psn = mrc_psn_extend(snd->flight.cack, packet->nack.psn);
	u8 reason = packet->nack.reason;

	if (!mrc_nack_is_known(reason)) {
		mrc_count(env, MRC_CNT_RX_BAD_REPLIES);
		return;
	}
	if (!mrc_psn_after(psn, snd->executed) || !was_sent(snd, psn)) {
		mrc_count(env, MRC_CNT_RX_GHOST_REPLIES);
		return;
	}

	mrc_count(env, MRC_CNT_RX_NACKS);
	if (mrc_nack_is_trim(reason))
		mrc_count(env, MRC_CNT_RX_TRIM_NACKS);
	snd->quiet_since_ns = env->now;

	if (reason == MRC_NACK_UNEXP_EVENT)
		snd->failure = MRC_REQUESTER_REMOTE_OPERATION;
	/* Without rtx it is about the first copy, whatever was sent since. */
	else if (mrc_flight_in_air(&snd->flight, psn) & 1 &&
		 (packet->resent || !mrc_flight_record(&snd->flight, psn)->resends))
		resend_nacked(snd, env, packet, psn);
}

static void on_ack(struct mrc_requester *snd, const struct mrc_env *env, u32 psn)
{
	mrc_count(env, MRC_CNT_RX_ACKS);
	snd->acked = mrc_psn_later(snd->acked, psn);
	if (mrc_requester_is_tagging(snd, env->now))
		mrc_requester_confirm_acks(snd, env);
	else
		mrc_requester_execute(snd, env, psn);
}

/*
 * A peer may NAK a packet that overtook others, so its PSN proves nothing of
 * those. Only the messages that it counts as complete have succeeded.
 */
static void on_nak(struct mrc_requester *snd, const struct mrc_env *env, u32 psn, u32 msn,
		   enum mrc_requester_failure failure)
{
	u32 succeeded = mrc_psn_extend(snd->completed, msn);
	u32 index;

	mrc_count(env, MRC_CNT_RX_NAKS);
	snd->failure = failure;
	for (index = snd->completed; index != snd->sending && (s32)(succeeded - index) > 0;
	     index++) {
		u32 end = mrc_requester_message_end(snd, index);

		if (mrc_psn_after(end, psn))
			break;
		snd->executed = mrc_psn_later(snd->executed, end - 1);
	}
}

static enum mrc_requester_failure failure_of(u8 syndrome)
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

static void on_aeth(struct mrc_requester *snd, const struct mrc_env *env,
		    const struct mrc_packet *packet)
{
	u32 psn = mrc_psn_extend(snd->flight.cack, packet->psn);
	/* Bit 7 is reserved; bits 4:0 of an ACK are credits, which MRC lacks. */
	u8 syndrome = packet->ack.syndrome & 0x7f;
	enum mrc_requester_failure failure = failure_of(syndrome);

	if (!was_sent(snd, psn) || (failure && !mrc_psn_after(psn, snd->executed)))
		mrc_count(env, MRC_CNT_RX_GHOST_REPLIES);
	else if (failure)
		on_nak(snd, env, psn, packet->ack.msn, failure);
	else if (syndrome <= MRC_SYNDROME_ACK)
		on_ack(snd, env, psn);
	else
		mrc_count(env, MRC_CNT_RX_BAD_REPLIES);
}

void mrc_requester_on_reply(struct mrc_requester *snd, const struct mrc_env *env,
			    const struct mrc_packet *packet)
{
	if (snd->failure)
		mrc_count(env, MRC_CNT_RX_BAD_STATE);
	else if (packet->opcode == MRC_OP_SACK)
		on_sack(snd, env, packet);
	else if (packet->opcode == MRC_OP_NACK)
		on_nack(snd, env, packet);
	else
		on_aeth(snd, env, packet);
}
