// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Cuts messages into packets, and decides which goes next. */

#include "proto/requester.h"

/* A host whose timers mean nothing below 500 us adds 100 us of delay by itself. */
#define JITTERS_PER_TIMER_FLOOR 5

void mrc_requester_init(struct mrc_requester *snd, const struct mrc_env *env,
			const struct mrc_requester_config *config)
{
	u64 rivals = (u64)max_t(u32, config->qps_per_peer, 1) * max_t(u32, config->peers, 1);
	u32 first_psn = mrc_psn_first(config->first_psn);
	struct mrc_packet largest = {
		.opcode = MRC_OP_WRITE_ONLY_IMM,
		.payload_length = config->path_mtu,
		.timestamp.present = config->timestamps,
	};
	const struct mrc_cc_setup setup = {
		.rivals = rivals,
		.mtu = mrc_wire_udp_length(&largest) + MRC_NOMINAL_OVERHEAD,
		.jitter = config->timer_floor_ns / JITTERS_PER_TIMER_FLOOR,
		.link_mbps = config->link_mbps,
	};

	*snd = (struct mrc_requester){
		.config = *config,
		.executed = first_psn - 1,
		.acked = first_psn - 1,
		.last_ack_request = first_psn - 1,
	};
	if (config->timewait && env->now < config->timewait->replies_until_ns)
		snd->tag = config->timewait->tag;
	mrc_range_init(&snd->range, config->mpr);
	mrc_flight_init(&snd->flight, &snd->path, first_psn, snd->range.granted);
	mrc_loss_init(&snd->loss, first_psn);
	mrc_cc_init(&snd->congestion, env, &setup);
	mrc_ev_cursor_init(&snd->path, config->paths, config->seed, config->qps_per_peer);
}

void mrc_requester_release(struct mrc_requester *snd, const struct mrc_env *env)
{
	mrc_flight_release(&snd->flight, env);
}

void mrc_requester_post(struct mrc_requester *snd, const struct mrc_message *message)
{
	*mrc_requester_message(snd, snd->posted++) = *message;
}

u32 mrc_requester_message_end(const struct mrc_requester *snd, u32 index)
{
	const struct mrc_message *message = mrc_requester_message(snd, index);

	if (!message->length)
		return message->first_psn + 1;
	return message->first_psn + 1 + ((message->length - 1) >> __ffs64(snd->config.path_mtu));
}

bool mrc_requester_complete(struct mrc_requester *snd)
{
	if (snd->completed == snd->sending || (snd->is_pinned && snd->pinned == snd->completed) ||
	    mrc_psn_after(mrc_requester_message_end(snd, snd->completed), snd->executed + 1))
		return false;

	snd->immediates -= mrc_requester_message(snd, snd->completed)->has_immediate;
	snd->completed++;
	return true;
}

static u8 write_opcode(const struct mrc_message *message, bool first, bool last)
{
	if (!last)
		return first ? MRC_OP_WRITE_FIRST : MRC_OP_WRITE_MIDDLE;
	if (message->has_immediate)
		return first ? MRC_OP_WRITE_ONLY_IMM : MRC_OP_WRITE_LAST_IMM;
	return first ? MRC_OP_WRITE_ONLY : MRC_OP_WRITE_LAST;
}

static struct mrc_ev_choice next_pick(struct mrc_requester *snd, const struct mrc_env *env)
{
	return mrc_policy_choose(&snd->path, env->avoided_ports, NULL);
}

static inline void begin_request(struct mrc_requester *snd, u64 now, struct mrc_ev_choice pick,
				 u8 opcode, struct mrc_output *out)
{
	mrc_output_begin(out, opcode, snd->config.peer_qpn, MRC_CLASS_DATA);
	out->packet.timestamp.present = snd->config.timestamps;
	out->packet.timestamp.value = (u16)(now >> MRC_TIMESTAMP_SHIFT);
	if (mrc_requester_is_tagging(snd, now))
		out->packet.timestamp = (struct mrc_timestamp){
			.value = snd->tag,
			.present = true,
			.opaque = true,
		};
	out->ev_index = pick.ev_index;
	out->entropy = pick.entropy;
	atomic64_inc(&snd->config.paths->health[pick.ev_index].packets);
	snd->quiet_since_ns = now;
}

static __always_inline void build_write(struct mrc_requester *snd, u64 now,
					struct mrc_ev_choice pick, u32 index, u32 psn,
					struct mrc_output *out)
{
	const struct mrc_message *message = mrc_requester_message(snd, index);
	u32 offset = (psn - message->first_psn) * snd->config.path_mtu;
	u32 length = min_t(u32, message->length - offset, snd->config.path_mtu);
	bool last = offset + length == message->length;

	begin_request(snd, now, pick, write_opcode(message, !offset, last), out);
	out->message = index;
	out->offset = offset;
	out->packet.psn = psn & MRC_PSN_MASK;
	out->packet.payload_length = length;
	out->packet.solicited = last && message->has_immediate && message->solicited;
	out->packet.write = (struct mrc_write){
		.va = message->va + offset,
		.rkey = message->rkey,
		.length = message->length,
		.immediate = message->immediate,
		.msn = (u16)(index + 1),
		.rqmsn = message->rqmsn,
	};

	if (!snd->is_pinned || (s32)(index - snd->pinned) < 0)
		snd->pinned = index;
	snd->is_pinned = true;
}

static void build_resend(struct mrc_requester *snd, const struct mrc_env *env,
			 struct mrc_ev_choice pick, u32 index, u32 psn, struct mrc_output *out)
{
	build_write(snd, env->now, pick, index, psn, out);
	out->packet.resent = true;
	out->packet.ack_request = true;
	out->traffic = MRC_CLASS_RESEND;
	snd->resends++;
	mrc_count(env, MRC_CNT_TX_RESENDS);
}

static void build_probe(struct mrc_requester *snd, const struct mrc_env *env,
			struct mrc_ev_choice pick, struct mrc_output *out)
{
	begin_request(snd, env->now, pick, MRC_OP_PROBE, out);
	out->packet.probe_id = ++snd->probe_id;
	out->packet.requester_id = (u16)snd->config.qpn;
	out->packet.responder_id = (u16)snd->config.peer_qpn;
	snd->probe_sent_ns[snd->probe_id % MRC_PROBES_TRACKED] = env->now;
	snd->probe_pick[snd->probe_id % MRC_PROBES_TRACKED] = pick;
	mrc_count(env, MRC_CNT_TX_PROBES);
}

static bool within_range(const struct mrc_requester *snd, u32 psn)
{
	return psn - snd->flight.cack <= snd->range.limit;
}

static bool window_open(const struct mrc_requester *snd)
{
	return mrc_cc_is_open(&snd->congestion, mrc_requester_inflight(snd));
}

/* A fence, or the peer's limit on immediates, keeps a message from beginning. */
static inline bool mrc_requester_may_go_on(const struct mrc_requester *snd)
{
	const struct mrc_message *message = mrc_requester_message(snd, snd->sending);

	if (snd->offset)
		return true;
	if (message->fenced && mrc_requester_awaits_ack(snd))
		return false;
	return !message->has_immediate || snd->immediates < snd->config.max_immediates;
}

static inline bool mrc_requester_is_quarantined(const struct mrc_requester *snd, u64 now)
{
	return snd->config.timewait &&
	       mrc_quarantine_covers(&snd->config.timewait->sends, now, snd->flight.next);
}

/* The last packet before any pause asks for an answer (spec 7.5.2). */
static bool must_request_ack(const struct mrc_requester *snd, u64 now)
{
	const struct mrc_flight *flight = &snd->flight;
	u32 since_request = flight->next - 1 - snd->last_ack_request;

	if (snd->sending == snd->posted || !mrc_requester_may_go_on(snd) ||
	    !within_range(snd, flight->next) || mrc_requester_is_quarantined(snd, now))
		return true;
	if (window_open(snd))
		return false;

	/*
	 * A full window reopens with every SACK. Asking each time would break
	 * it into ever smaller pieces, with two replies to every packet, so a
	 * recent request that is still to be answered will do.
	 */
	return !(mrc_flight_in_air(flight, snd->last_ack_request) & 1) ||
	       since_request * snd->config.path_mtu >= mrc_cc_window(&snd->congestion) / 4;
}

static void begin_message(struct mrc_requester *snd, struct mrc_message *message)
{
	message->first_psn = snd->flight.next;
	message->rqmsn = message->has_immediate ? ++snd->rqmsn : 0;
	snd->immediates += message->has_immediate;
}

static bool wait_for(struct mrc_requester *snd, enum mrc_requester_wait event)
{
	snd->wait = event;
	return false;
}

/* Out of line, as many calls of its caller find that they must wait. */
static noinline bool build_new(struct mrc_requester *snd, const struct mrc_env *env,
			       struct mrc_output *out)
{
	struct mrc_packet *packet = &out->packet;
	u32 psn = snd->flight.next;
	struct mrc_ev_choice pick;

	if (!mrc_flight_reserve(&snd->flight, env)) {
		mrc_count(env, MRC_CNT_TX_NO_MEMORY);
		/* Replies and posts bring attempts too, which are no reason to wait longer. */
		if (env->now >= snd->resume_ns)
			mrc_requester_back_off(snd, env->now);
		return wait_for(snd, MRC_WAIT_FOR_TIMER);
	}

	pick = next_pick(snd, env);
	if (!mrc_requester_awaits_ack(snd)) {
		mrc_requester_restart_timeout(snd, env->now);
		snd->progress_ns = env->now;
	}
	if (!snd->offset)
		begin_message(snd, mrc_requester_message(snd, snd->sending));

	build_write(snd, env->now, pick, snd->sending, psn, out);
	mrc_flight_add(&snd->flight, env->now, pick, snd->sending,
		       mrc_wire_udp_length(packet) + MRC_NOMINAL_OVERHEAD);
	snd->offset += packet->payload_length;
	if (mrc_opcode_ends_message(packet->opcode)) {
		snd->sending++;
		snd->offset = 0;
	}

	packet->ack_request = must_request_ack(snd, env->now);
	if (packet->ack_request)
		snd->last_ack_request = psn;
	snd->packets++;
	snd->unknown_ns = env->now;
	mrc_count(env, MRC_CNT_TX_DATA_PACKETS);
	mrc_count_many(env, MRC_CNT_TX_DATA_BYTES, packet->payload_length);
	return true;
}

static bool wait_for_window(struct mrc_requester *snd)
{
	mrc_cc_on_blocked(&snd->congestion);
	return wait_for(snd, MRC_WAIT_FOR_PEER);
}

static bool trusts_answered(const struct mrc_requester *snd, const struct mrc_env *env)
{
	return snd->trust && mrc_ev_rank(snd->config.paths, snd->answered.ev_index,
					 env->avoided_ports) == MRC_RANK_GOOD;
}

/* After a timeout the policy knows few good ways, and most draws may be dead. */
static struct mrc_ev_choice pick_for_resend(struct mrc_requester *snd, const struct mrc_env *env,
					    const struct mrc_record *record)
{
	if ((snd->timeouts || record->resends) && trusts_answered(snd, env) &&
	    !mrc_ev_choice_equal(snd->config.paths, snd->answered, record->pick))
		return snd->answered;
	return mrc_policy_choose(&snd->path, env->avoided_ports, &record->pick);
}

/* Silence after a prod may be the fault of the very paths that we trust. */
static struct mrc_ev_choice pick_for_prod(struct mrc_requester *snd, const struct mrc_env *env)
{
	if (trusts_answered(snd, env)) {
		if (snd->trust-- % 2 == 0)
			return snd->answered;
	} else if (snd->prods % 2) {
		return next_pick(snd, env);
	}
	return mrc_ev_cursor_draw(&snd->path, env->avoided_ports, MRC_NO_EV, true);
}

static bool next_resend(struct mrc_requester *snd, const struct mrc_env *env,
			struct mrc_output *out)
{
	u32 psn = mrc_flight_first_lost(&snd->flight);
	const struct mrc_record *record = mrc_flight_record(&snd->flight, psn);
	struct mrc_ev_choice pick;

	if (snd->refused && env->now < snd->resume_ns)
		return wait_for(snd, MRC_WAIT_FOR_TIMER);
	if (!within_range(snd, psn) ||
	    (snd->closing && mrc_requester_has_lost_touch(snd, env->now)))
		return wait_for(snd, MRC_WAIT_FOR_PEER);
	if (!snd->force_resend && !window_open(snd))
		return wait_for_window(snd);

	if (snd->oldest_written_off && !snd->force_resend)
		mrc_requester_restart_timeout(snd, env->now);
	snd->oldest_written_off = false;
	if (mrc_requester_has_lost_touch(snd, env->now))
		snd->unknown_ns = env->now;
	snd->force_resend = false;
	pick = pick_for_resend(snd, env, record);
	mrc_flight_resend(&snd->flight, env->now, pick, psn);
	build_resend(snd, env, pick, snd->completed + (u16)(record->message - snd->completed), psn,
		     out);
	return true;
}

static inline bool next_new(struct mrc_requester *snd, const struct mrc_env *env,
			    struct mrc_output *out)
{
	if (snd->sending == snd->posted)
		return wait_for(snd, MRC_WAIT_FOR_POST);
	if (!mrc_requester_may_go_on(snd) || !within_range(snd, snd->flight.next) || snd->closing)
		return wait_for(snd, MRC_WAIT_FOR_PEER);
	if (mrc_requester_is_quarantined(snd, env->now)) {
		snd->resume_ns = snd->config.timewait->sends.until_ns;
		return wait_for(snd, MRC_WAIT_FOR_TIMER);
	}
	if (!window_open(snd))
		return wait_for_window(snd);
	return build_new(snd, env, out);
}

/* A duplicate always brings an ACK. It is not counted, so it takes no window. */
static bool next_ack_reminder(struct mrc_requester *snd, const struct mrc_env *env,
			      struct mrc_output *out)
{
	struct mrc_record *record = mrc_flight_record(&snd->flight, snd->executed + 1);
	u32 index = snd->completed;

	snd->ack_overdue = false;
	if (!mrc_requester_awaits_ack(snd))
		return false;

	/* Or its SACK would pass for that of the one resend, and the whole wait for an RTT. */
	if (record && record->resends == 1)
		record->resends++;

	while (!mrc_psn_after(mrc_requester_message_end(snd, index), snd->executed + 1))
		index++;
	build_resend(snd, env, pick_for_prod(snd, env), index, snd->executed + 1, out);
	return true;
}

/* Only while there is traffic, so that an idle QP needs no timer. */
static bool next_probe_of_bad_slot(struct mrc_requester *snd, const struct mrc_env *env,
				   struct mrc_output *out)
{
	u64 rtt = max_t(u64, snd->loss.srtt, snd->config.timer_floor_ns);
	u32 ev_index = mrc_ev_probe_due(snd->config.paths, env->avoided_ports, env->now, rtt);

	if (ev_index == MRC_NO_EV)
		return false;
	build_probe(snd, env,
		    (struct mrc_ev_choice){ mrc_fresh_entropy(&snd->path.generator), ev_index },
		    out);
	return true;
}

static noinline bool next_in_recovery(struct mrc_requester *snd, const struct mrc_env *env,
				      struct mrc_output *out)
{
	if (snd->failure)
		return wait_for(snd, MRC_WAIT_FOR_PEER);
	if (snd->ack_overdue && next_ack_reminder(snd, env, out))
		return true;
	if (READ_ONCE(snd->config.paths->bad) && mrc_requester_awaits_ack(snd) &&
	    next_probe_of_bad_slot(snd, env, out))
		return true;
	if (snd->flight.lost ? next_resend(snd, env, out) : next_new(snd, env, out))
		return true;
	if (!snd->probe_due)
		return false;

	snd->probe_due = false;
	build_probe(snd, env, pick_for_prod(snd, env), out);
	return true;
}

bool mrc_requester_next(struct mrc_requester *snd, const struct mrc_env *env,
			struct mrc_output *out)
{
	if (snd->failure || snd->ack_overdue || snd->probe_due || snd->flight.lost ||
	    READ_ONCE(snd->config.paths->bad))
		return next_in_recovery(snd, env, out);
	return next_new(snd, env, out);
}

u32 mrc_requester_plan(struct mrc_requester *snd, const struct mrc_env *env,
		       struct mrc_output *run, u32 room, bool pauses)
{
	u32 count = 0;

	while (count < room && mrc_requester_next(snd, env, &run[count]))
		count++;
	if (pauses && count == room && run[count - 1].packet.opcode != MRC_OP_PROBE &&
	    !run[count - 1].packet.resent) {
		run[count - 1].packet.ack_request = true;
		snd->last_ack_request = snd->flight.next - 1;
	}
	return count;
}

void mrc_requester_query(const struct mrc_requester *snd, struct mrc_requester_info *info)
{
	mrc_cc_query(&snd->congestion, &info->cc);
	info->srtt_ns = snd->loss.srtt;
	info->packets = snd->packets;
	info->resends = snd->resends;
	info->next_psn = snd->flight.next & MRC_PSN_MASK;
	info->inflight = mrc_requester_inflight(snd);
	info->ev_count = snd->path.span;
	info->state = snd->failure ? "failed" : snd->timeouts ? "timeout" : "open";
}

void mrc_timewait_close_requester(struct mrc_timewait *timewait, const struct mrc_requester *snd,
				  u64 now)
{
	const struct mrc_timewait_sent sent = {
		.psns.packets = snd->packets,
		.psns.first_psn = snd->config.first_psn,
		.psns.mpr = snd->config.mpr,
		.active_ns = snd->quiet_since_ns,
		.landed_ns = mrc_requester_landed_ns(snd),
		.repaired_ns = snd->repaired_ns,
		.peer_failed = mrc_requester_peer_failed(snd),
	};

	mrc_timewait_add_sent(timewait, &sent, now);
}
