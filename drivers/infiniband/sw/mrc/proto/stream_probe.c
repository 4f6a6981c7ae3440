// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reliability probes, and the search for a live path. When most paths are dead,
 * a resend on a random path is usually lost too. So once a probe is answered
 * after a timeout, the stream sends its resends on that probe's EV.
 */

#include "proto/stream_internal.h"

/* Even a live EV is seldom answered while most replies die, so it is kept for this many tries. */
#define MRC_ANSWERED_TTL 128

void mrc_stream_plan_probe(struct mrc_stream *stream, const struct mrc_env *env,
			   struct mrc_ev_choice choice, struct mrc_output *out)
{
	struct mrc_stream_probes *probes = &stream->probes;

	mrc_stream_begin_output(stream, mrc_stream_timestamp(stream, env->now), choice, out);
	out->packet.opcode = mrc_opcode_on_stream(MRC_OP_PROBE, stream->config.responses);
	out->packet.probe_id = ++probes->id;
	out->packet.requester_id = (u16)stream->config.qpn;
	out->packet.responder_id = (u16)stream->config.peer_qpn;
	probes->sent_ns[probes->id % MRC_PROBES_TRACKED] = env->now;
	probes->choice[probes->id % MRC_PROBES_TRACKED] = choice;
	mrc_count(env, MRC_CNT_TX_PROBES);
}

/* Returns false if no ASSUMED_BAD EV is due for a probe. */
bool mrc_stream_probe_bad_ev(struct mrc_stream *stream, const struct mrc_env *env,
			     struct mrc_output *out)
{
	u64 rtt = max_t(u64, stream->rtt.srtt, stream->config.timer_floor_ns);
	u32 ev_index = mrc_ev_probe_due(stream->config.ev_set, env->avoided_ports, env->now, rtt);
	struct mrc_ev_choice choice = { .ev_index = ev_index };

	if (ev_index == MRC_NO_EV)
		return false;
	choice.entropy = mrc_fresh_entropy(&stream->cursor.generator);
	mrc_stream_plan_probe(stream, env, choice, out);
	return true;
}

/*
 * A probe is quicker than data, so it can only show that we wait too little.
 * That matters when every packet times out and so has no RTT.
 */
static void mrc_stream_time_probe(struct mrc_stream *stream, u64 now, u64 sent_ns)
{
	u64 rtt = mrc_rtt_sample(sent_ns, now);

	if (sent_ns && rtt > stream->loss.probe_timeout)
		mrc_stream_sample_rtt(stream, now, rtt);
}

static void mrc_stream_on_live_ev(struct mrc_stream *stream, struct mrc_ev_choice choice, u8 mark,
				  u64 sent_ns)
{
	mrc_ev_report(stream->config.ev_set, choice.ev_index,
		      mark == MRC_MARK_SKIP_ONCE ? MRC_FATE_MARKED : MRC_FATE_DELIVERED, sent_ns);
	if (mrc_stream_has_timed_out(stream) || stream->probes.answered_ttl) {
		stream->probes.answered = choice;
		stream->probes.answered_ttl = MRC_ANSWERED_TTL;
	}
}

/* Returns when the probe was sent, or 0 if that is not known. */
u64 mrc_stream_on_probe_reply(struct mrc_stream *stream, u64 now, const struct mrc_sack *sack)
{
	const struct mrc_stream_probes *probes = &stream->probes;
	u16 id = sack->trigger_offset;
	struct mrc_ev_choice choice = probes->choice[id % MRC_PROBES_TRACKED];
	u64 sent_ns = probes->sent_ns[id % MRC_PROBES_TRACKED];

	if ((u16)(probes->id - id) >= MRC_PROBES_TRACKED) {
		/* It has taken longer than the oldest that we remember. */
		sent_ns = probes->sent_ns[(probes->id + 1) % MRC_PROBES_TRACKED];
		if (mrc_stream_has_timed_out(stream))
			mrc_stream_time_probe(stream, now, sent_ns);
		return 0;
	}
	if (!sent_ns)
		return 0;

	if (sack->mark == MRC_MARK_ALWAYS_SKIP)
		mrc_stream_on_always_skip(stream, choice.ev_index, now);
	else
		mrc_stream_on_live_ev(stream, choice, sack->mark, sent_ns);
	mrc_stream_time_probe(stream, now, sent_ns);
	return sent_ns;
}

static bool mrc_stream_knows_live_ev(const struct mrc_stream *stream, const struct mrc_env *env)
{
	return stream->probes.answered_ttl &&
	       mrc_ev_rank(stream->config.ev_set, stream->probes.answered.ev_index,
			   env->avoided_ports) == MRC_RANK_GOOD;
}

/* After a timeout or a lost resend the policy knows few good EVs, and most draws may be dead. */
struct mrc_ev_choice mrc_stream_ev_for_resend(struct mrc_stream *stream, const struct mrc_env *env,
					      const struct mrc_record *record)
{
	if ((mrc_stream_has_timed_out(stream) || record->resends) &&
	    mrc_stream_knows_live_ev(stream, env) &&
	    !mrc_ev_choice_equal(stream->config.ev_set, stream->probes.answered, record->choice))
		return stream->probes.answered;
	return mrc_policy_choose(&stream->cursor, env->avoided_ports, &record->choice);
}

/*
 * The silence may be the fault of the very EVs that we take for good. So every
 * other tail-loss probe or duplicate goes on a new draw.
 */
struct mrc_ev_choice mrc_stream_ev_for_probe(struct mrc_stream *stream, const struct mrc_env *env)
{
	if (mrc_stream_knows_live_ev(stream, env)) {
		if (stream->probes.answered_ttl-- % 2 == 0)
			return stream->probes.answered;
	} else if (stream->timers.probe_timeouts % 2) {
		return mrc_policy_choose(&stream->cursor, env->avoided_ports, NULL);
	}
	return mrc_ev_cursor_draw(&stream->cursor, env->avoided_ports, MRC_NO_EV, true);
}
