// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/nscc.h"

/* The fabric for which UET gives its gains: 100 Gb/s and 12 us. */
#define REFERENCE_BDP	150000
#define REFERENCE_RTT	12000

static u64 scale(u64 value, u64 factor)
{
	return value * factor / MRC_NSCC_ONE;
}

void mrc_nscc_derive(struct mrc_nscc_params *params, u32 mtu, u32 bdp, u64 base_rtt,
		     u64 target_delay)
{
	u64 size = div64_u64((u64)bdp * MRC_NSCC_ONE, REFERENCE_BDP);
	/* Uncapped, a target of 1 ms would add nine BDPs in one RTT. */
	u64 time = div64_u64(min_t(u64, target_delay, REFERENCE_RTT) * MRC_NSCC_ONE, REFERENCE_RTT);

	*params = (struct mrc_nscc_params){
		.base_rtt = base_rtt,
		.target_delay = target_delay,
		.adjust_period = base_rtt,
		.quick_adapt_delay = 4 * target_delay,
		.mtu = mtu,
		.max_window = min_t(u32, bdp + bdp / 2, MRC_NSCC_MAX_WINDOW),
		.proportional = scale(scale(4ULL * mtu, size), time),
		.fair = scale(5ULL * mtu, size),
		.eta = scale(mtu * 256 * 15 / 100, size),
		.adjust_bytes = 8 * mtu,
		.fast_scale = min_t(u64, size / 4, MRC_NSCC_ONE),
		.gamma = MRC_NSCC_ONE * 4 / 5,
		.max_jump = MRC_NSCC_ONE / 2,
		.quick_adapt_gate = 3,
	};
}

static void set_fine_window(struct mrc_nscc *nscc, s64 window)
{
	nscc->window = clamp_t(s64, window, (s64)nscc->params.mtu << 8,
			       (s64)nscc->params.max_window << 8);
}

void mrc_nscc_set_window(struct mrc_nscc *nscc, s64 bytes)
{
	set_fine_window(nscc, bytes * 256);
}

void mrc_nscc_init(struct mrc_nscc *nscc, const struct mrc_nscc_params *params, u32 window,
		   u64 now)
{
	*nscc = (struct mrc_nscc){ .params = *params, .adjusted_ns = now, .decreased_ns = now };
	mrc_nscc_set_window(nscc, window);
}

static void add_bounded(u32 *count, u32 bytes)
{
	*count = min_t(u32, *count + bytes, 2 * MRC_NSCC_MAX_WINDOW);
}

static void pass_ignored(struct mrc_nscc *nscc, u32 bytes)
{
	nscc->ignore -= min_t(u32, nscc->ignore, bytes);
}

/* A sample weighs by its share of the window, so the mean spans one RTT. */
static void average_delay(struct mrc_nscc *nscc, u64 delay, u32 bytes)
{
	u32 window = mrc_nscc_window(nscc);
	u64 weight = div64_u64((u64)min_t(u32, bytes, window) * MRC_NSCC_ONE, window);
	u64 sum = nscc->mean_delay * (MRC_NSCC_ONE - weight) + delay * weight;

	nscc->mean_delay = (sum + MRC_NSCC_ONE / 2) / MRC_NSCC_ONE;
}

/* Returns true if the receiver forbids any increase. */
static bool apply_penalty(struct mrc_nscc *nscc, const struct mrc_nscc_ack *ack)
{
	u32 window = mrc_nscc_window(nscc);

	if (!ack->penalty) {
		if (ack->restore && nscc->saved_window)
			mrc_nscc_set_window(nscc, nscc->saved_window);
		nscc->saved_window = 0;
		return false;
	}

	if (!nscc->saved_window)
		nscc->saved_window = window;
	/* The bytes of this SACK were in flight too, and take their cut once. */
	mrc_nscc_set_window(nscc, (s64)min_t(u32, window, ack->inflight + ack->bytes) -
				  (s64)((u64)ack->penalty * ack->bytes / 128));
	return true;
}

/* Sets the window to what really got through. Returns true if it claims the event. */
static bool quick_adapt(struct mrc_nscc *nscc, const struct mrc_env *env, bool marked,
			u32 inflight)
{
	const struct mrc_nscc_params *params = &nscc->params;
	u64 period = params->base_rtt + params->target_delay;
	bool claimed = marked && nscc->ignore;

	if (!claimed && env->now >= nscc->quick_adapt_ns) {
		/* A period that ran into idleness or a stall measured nothing. */
		bool measured = nscc->quick_adapt_ns && env->now - nscc->quick_adapt_ns < period;

		claimed = measured && !params->no_quick_adapt &&
			  (nscc->armed || nscc->mean_delay > params->quick_adapt_delay) &&
			  nscc->achieved < params->max_window >> params->quick_adapt_gate;
		if (claimed) {
			mrc_nscc_set_window(nscc, nscc->achieved);
			nscc->ignore = inflight;
			nscc->armed = false;
			mrc_count(env, MRC_CNT_WINDOW_DECREASES);
		}
		nscc->achieved = 0;
		nscc->quick_adapt_ns = env->now + period;
	}

	if (claimed) {
		nscc->increase = 0;
		nscc->received = 0;
	}
	return claimed;
}

static void end_fast_increase(struct mrc_nscc *nscc)
{
	nscc->fast = false;
	nscc->calm = 0;
}

static void increase(struct mrc_nscc *nscc, u64 delay, u32 bytes)
{
	const struct mrc_nscc_params *params = &nscc->params;
	u64 headroom;

	if (delay >= params->target_delay) {
		nscc->increase += (u64)params->fair * bytes;
		return;
	}

	if (delay < params->target_delay / 8) {
		add_bounded(&nscc->calm, bytes);
		nscc->fast |= nscc->calm > mrc_nscc_window(nscc);
	} else {
		end_fast_increase(nscc);
	}
	if (nscc->fast) {
		set_fine_window(nscc, nscc->window + scale((u64)bytes << 8, params->fast_scale));
		return;
	}

	headroom = div64_u64((params->target_delay - delay) * MRC_NSCC_ONE, params->target_delay);
	nscc->increase += scale(params->proportional, headroom) * bytes;
}

static void decrease(struct mrc_nscc *nscc, const struct mrc_env *env)
{
	const struct mrc_nscc_params *params = &nscc->params;
	u64 cut, factor;

	end_fast_increase(nscc);
	if (nscc->mean_delay <= params->target_delay ||
	    env->now - nscc->decreased_ns <= params->base_rtt)
		return;

	cut = div64_u64(params->gamma * (nscc->mean_delay - params->target_delay),
			nscc->mean_delay);
	factor = max_t(u64, params->max_jump, MRC_NSCC_ONE - cut);
	set_fine_window(nscc, scale(nscc->window, factor));
	nscc->decreased_ns = env->now;
	mrc_count(env, MRC_CNT_WINDOW_DECREASES);
}

/* One RTT adds the same bytes to any window, which makes shares converge. */
static void fulfil(struct mrc_nscc *nscc, u64 now, bool may_grow)
{
	bool period_over = now - nscc->adjusted_ns >= nscc->params.adjust_period;
	u64 step;

	if (!period_over && nscc->received <= nscc->params.adjust_bytes)
		return;

	step = div64_u64(nscc->increase << 8, mrc_nscc_window(nscc));
	if (period_over) {
		step += may_grow ? nscc->params.eta : 0;
		nscc->adjusted_ns = now;
	}
	set_fine_window(nscc, nscc->window + step);
	nscc->increase = 0;
	nscc->received = 0;
}

void mrc_nscc_on_ack(struct mrc_nscc *nscc, const struct mrc_env *env,
		     const struct mrc_nscc_ack *ack)
{
	u32 bytes = min_t(u32, ack->bytes, MRC_NSCC_MAX_WINDOW);
	bool may_grow = !apply_penalty(nscc, ack) && ack->may_grow;

	add_bounded(&nscc->received, bytes);
	add_bounded(&nscc->achieved, bytes);
	pass_ignored(nscc, bytes);
	if (!ack->has_delay)
		return;

	average_delay(nscc, ack->delay, bytes);
	if (quick_adapt(nscc, env, ack->marked, ack->inflight))
		return;

	/* A mark at low delay is one path's trouble, for path choice to cure. */
	if (!ack->marked && may_grow)
		increase(nscc, ack->delay, min_t(u32, bytes, mrc_nscc_window(nscc)));
	else if (ack->marked && ack->delay >= nscc->params.target_delay)
		decrease(nscc, env);
	fulfil(nscc, env->now, may_grow);
}

void mrc_nscc_on_trim(struct mrc_nscc *nscc, const struct mrc_env *env, u32 bytes, u32 inflight)
{
	average_delay(nscc, nscc->params.base_rtt, bytes);
	pass_ignored(nscc, bytes);
	nscc->armed = true;
	if (!quick_adapt(nscc, env, true, inflight))
		set_fine_window(nscc, (s64)nscc->window - ((s64)bytes << 8));
}

void mrc_nscc_on_loss(struct mrc_nscc *nscc, u32 bytes)
{
	pass_ignored(nscc, bytes);
	set_fine_window(nscc, (s64)nscc->window - ((s64)bytes << 8));
}
