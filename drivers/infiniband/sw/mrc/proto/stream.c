// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A stream's life: how it starts, what it shows of itself, and how it ends. */

#include "proto/stream_internal.h"

void mrc_stream_init(struct mrc_stream *stream, const struct mrc_env *env,
		     const struct mrc_stream_config *config, const struct mrc_stream_setup *setup)
{
	u32 first_psn = mrc_psn_first(config->first_psn);
	const struct mrc_cc_setup cc_setup = {
		.sharers = (u64)max_t(u32, setup->qps_per_peer, 1) * max_t(u32, setup->peers, 1),
		.mtu = mrc_stream_nominal_size(setup->max_length, config->timestamps),
		.jitter = mrc_stream_jitter(config),
		.link_mbps = setup->link_mbps,
		.seed = ~setup->seed,
		.peer = &config->ev_set->cc,
	};

	*stream = (struct mrc_stream){
		.config = *config,
		.acks.psn = first_psn - 1,
		.acks.unconfirmed_psn = first_psn - 1,
		.acks.requested_psn = first_psn - 1,
	};
	if (config->timewait && env->now < config->timewait->replies_until_ns)
		stream->acks.timewait_tag = config->timewait->tag;
	mrc_range_init(&stream->range, config->mpr);
	mrc_flight_init(&stream->flight, &stream->cursor, first_psn, stream->range.granted);
	mrc_loss_init(&stream->loss, first_psn);
	mrc_cc_init(&stream->cc, env, &cc_setup);
	mrc_ev_cursor_init(&stream->cursor, config->ev_set, setup->seed, setup->qps_per_peer);
}

void mrc_stream_release(struct mrc_stream *stream, const struct mrc_env *env)
{
	mrc_flight_release(&stream->flight, env);
}

static const char *mrc_stream_state_name(const struct mrc_stream *stream)
{
	static const char *const names[] = {
		[MRC_STREAM_OPEN] = "open",
		[MRC_STREAM_RECOVERY] = "recovery",
		[MRC_STREAM_LOSS] = "loss",
		[MRC_STREAM_BACKOFF] = "backoff",
		[MRC_STREAM_PAUSED] = "paused",
	};

	if (mrc_stream_has_failed(stream))
		return "failed";
	return mrc_stream_is_closing(stream) ? "closing" : names[stream->state];
}

void mrc_stream_query(const struct mrc_stream *stream, struct mrc_stream_info *info,
		      struct mrc_cc_info *cc)
{
	mrc_cc_query(&stream->cc, cc);
	info->srtt_ns = stream->rtt.srtt;
	info->packets = stream->history.packets;
	info->resends = stream->history.resends;
	info->ev_count = stream->cursor.span;
	info->state = mrc_stream_state_name(stream);
}

void mrc_stream_close(struct mrc_stream *stream)
{
	if (stream->phase == MRC_STREAM_ACTIVE)
		stream->phase = MRC_STREAM_CLOSING;
}

void mrc_stream_give_up(struct mrc_stream *stream, const struct mrc_env *env)
{
	mrc_count(env, MRC_CNT_RETRIES_EXCEEDED);
	stream->phase = MRC_STREAM_EXHAUSTED;
}

void mrc_stream_revive(struct mrc_stream *stream, u64 now)
{
	if (stream->phase != MRC_STREAM_EXHAUSTED)
		return;

	stream->phase = MRC_STREAM_ACTIVE;
	stream->timers.progress_ns = now;
	stream->timers.probe_timeouts = 0;
	mrc_stream_renew_retries(stream);
	mrc_stream_restart_timeout(stream, now);
}

void mrc_stream_abort(struct mrc_stream *stream, u32 psn)
{
	stream->acks.psn = mrc_psn_later(stream->acks.psn, psn);
	stream->phase = MRC_STREAM_ABORTED;
}

void mrc_stream_enter_timewait(const struct mrc_stream *stream, struct mrc_timewait *timewait,
			       u64 now)
{
	const struct mrc_timewait_sent sent = {
		.psns.packets = stream->history.packets,
		.psns.first_psn = stream->config.first_psn,
		.psns.mpr = stream->config.mpr,
		.active_ns = stream->timers.quiet_since_ns,
		.landed_ns = mrc_stream_landed_ns(stream),
		.repaired_ns = stream->history.repaired_ns,
		.peer_failed = mrc_stream_is_aborted(stream),
	};

	mrc_timewait_add_sent(timewait, &sent, now);
}
