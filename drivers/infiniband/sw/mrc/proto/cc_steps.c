// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/cc_steps.h"

/* This much, divided by any window, opens it fully, so to owe more would change nothing. */
#define MRC_CC_MAX_INCREASE	((u64)MRC_CC_MAX_WINDOW * MRC_CC_MAX_WINDOW)

static u64 mrc_cc_scale(u64 value, u64 factor)
{
	return value * factor / MRC_CC_ONE;
}

void mrc_cc_gains_set_times(struct mrc_cc_gains *gains, u32 base_rtt, u32 target_delay)
{
	gains->base_rtt = base_rtt;
	gains->target_delay = target_delay;
	gains->adjust_period = base_rtt;
	gains->quick_adapt_delay = mrc_cc_time(4ULL * target_delay);
}

/* With an MTU under 2^16, size under 2^26 and time under 2^35, no product passes 2^63. */
void mrc_cc_gains_scale(struct mrc_cc_gains *gains, u32 mtu, u32 bdp, u32 target_delay)
{
	u64 size = div64_u64((u64)bdp * MRC_CC_ONE, MRC_CC_REFERENCE_BDP);
	u64 time = div64_u64((u64)target_delay * MRC_CC_ONE, MRC_CC_REFERENCE_RTT);

	gains->proportional = mrc_cc_scale(mrc_cc_scale(4ULL * mtu, size), time);
	gains->fair = mrc_cc_scale(5ULL * mtu, size);
	gains->eta = mrc_cc_scale(mtu * 256 * 15 / 100, size);
	gains->fast_scale = size / 4;
	gains->adjust_bytes = 8 * mtu;
}

void mrc_cc_gains_override(struct mrc_cc_gains *gains, const struct mrc_cc_config *config)
{
	gains->adjust_period = config->adjust_period ?: gains->adjust_period;
	gains->quick_adapt_delay = config->quick_adapt_delay ?: gains->quick_adapt_delay;
	gains->adjust_bytes = min_t(u32, config->adjust_bytes ?: gains->adjust_bytes,
				    MRC_CC_MAX_WINDOW);
	gains->fair = config->fair ?: gains->fair;
	gains->eta = config->eta ?: gains->eta;
	gains->fast_scale = config->fast_scale ?: gains->fast_scale;
	gains->gamma = config->gamma;
	gains->max_jump = config->max_jump;
	gains->quick_adapt_gate = config->quick_adapt_gate;
	gains->no_quick_adapt = config->no_quick_adapt;
}

/* A fine window is one in 1/256 bytes. */
static u64 mrc_cc_steps_fine(const struct mrc_cc_steps *steps, const struct mrc_cc *cc)
{
	return (u64)cc->window << 8 | steps->fraction;
}

static void mrc_cc_steps_set_fine(struct mrc_cc_steps *steps, struct mrc_cc *cc, s64 fine)
{
	fine = max_t(s64, fine, (s64)cc->mtu << 8);
	cc->window = fine >> 8;
	steps->fraction = fine & 0xff;
}

static void mrc_cc_steps_add_fine(struct mrc_cc_steps *steps, struct mrc_cc *cc, u64 step)
{
	u64 fine = mrc_cc_steps_fine(steps, cc) + step;

	mrc_cc_steps_set_fine(steps, cc, min_t(u64, fine, (u64)steps->gains.max_window << 8));
}

void mrc_cc_steps_set_window(struct mrc_cc_steps *steps, struct mrc_cc *cc, u64 bytes)
{
	mrc_cc_steps_set_fine(steps, cc, min_t(u64, bytes, steps->gains.max_window) << 8);
}

void mrc_cc_steps_start(struct mrc_cc_steps *steps, struct mrc_cc *cc, u64 now, u32 window,
			u64 sharers)
{
	steps->adjusted_ns = now;
	steps->decreased_ns = now;
	mrc_cc_steps_set_window(steps, cc, div64_u64(window, sharers));
}

/* Counts are only compared with windows, so they may stop well above the largest. */
static void mrc_cc_add_bounded(u32 *count, u32 bytes)
{
	*count = min_t(u32, *count + bytes, 2 * MRC_CC_MAX_WINDOW);
}

void mrc_cc_steps_count_lost(struct mrc_cc_steps *steps, u32 bytes)
{
	steps->ignore -= min_t(u32, steps->ignore, bytes);
}

void mrc_cc_steps_count_received(struct mrc_cc_steps *steps, u32 bytes)
{
	mrc_cc_add_bounded(&steps->received, bytes);
	mrc_cc_add_bounded(&steps->achieved, bytes);
	steps->ignore -= min_t(u32, steps->ignore, bytes);
}

/* A sample weighs by its share of the window, so the mean spans one RTT. */
void mrc_cc_steps_average_delay(struct mrc_cc_steps *steps, const struct mrc_cc *cc, u32 delay,
				u32 bytes)
{
	u64 weight = div64_u64((u64)min_t(u32, bytes, cc->window) * MRC_CC_ONE, cc->window);
	u64 sum = steps->mean_delay * (MRC_CC_ONE - weight) + delay * weight;

	steps->mean_delay = (sum + MRC_CC_ONE / 2) / MRC_CC_ONE;
}

static void mrc_cc_steps_owe(struct mrc_cc_steps *steps, u64 gain, u64 bytes)
{
	u64 owed;

	if (check_mul_overflow(gain, bytes, &owed) || owed > MRC_CC_MAX_INCREASE - steps->increase)
		steps->increase = MRC_CC_MAX_INCREASE;
	else
		steps->increase += owed;
}

static void mrc_cc_steps_end_fast_increase(struct mrc_cc_steps *steps)
{
	steps->fast = false;
	steps->calm = 0;
}

void mrc_cc_steps_increase(struct mrc_cc_steps *steps, struct mrc_cc *cc, u32 delay, u32 bytes)
{
	const struct mrc_cc_gains *gains = &steps->gains;
	u64 headroom;

	if (delay >= gains->target_delay) {
		mrc_cc_steps_owe(steps, gains->fair, bytes);
		return;
	}

	if (delay < gains->target_delay / 8) {
		mrc_cc_add_bounded(&steps->calm, bytes);
		steps->fast |= steps->calm > cc->window;
	} else {
		mrc_cc_steps_end_fast_increase(steps);
	}
	if (steps->fast) {
		mrc_cc_steps_add_fine(steps, cc, mrc_cc_scale((u64)bytes << 8, gains->fast_scale));
		return;
	}

	headroom = div64_u64((u64)(gains->target_delay - delay) * MRC_CC_ONE, gains->target_delay);
	mrc_cc_steps_owe(steps, mrc_cc_scale(gains->proportional, headroom), bytes);
}

/* One RTT adds the same bytes to any window, which makes shares converge. */
void mrc_cc_steps_fulfil(struct mrc_cc_steps *steps, struct mrc_cc *cc, u64 now, u32 eta)
{
	bool period_over = now - steps->adjusted_ns >= steps->gains.adjust_period;
	u64 step;

	if (!period_over && steps->received <= steps->gains.adjust_bytes)
		return;

	step = div64_u64(steps->increase << 8, cc->window);
	if (period_over) {
		step += eta;
		steps->adjusted_ns = now;
	}
	mrc_cc_steps_add_fine(steps, cc, step);
	steps->increase = 0;
	steps->received = 0;
}

void mrc_cc_steps_decrease(struct mrc_cc_steps *steps, struct mrc_cc *cc, const struct mrc_env *env)
{
	const struct mrc_cc_gains *gains = &steps->gains;
	u64 cut, factor;

	mrc_cc_steps_end_fast_increase(steps);
	if (steps->mean_delay <= gains->target_delay ||
	    env->now - steps->decreased_ns <= gains->base_rtt)
		return;

	cut = div64_u64((u64)gains->gamma * (steps->mean_delay - gains->target_delay),
			steps->mean_delay);
	factor = max_t(u64, gains->max_jump, MRC_CC_ONE - cut);
	mrc_cc_steps_set_fine(steps, cc, mrc_cc_scale(mrc_cc_steps_fine(steps, cc), factor));
	steps->decreased_ns = env->now;
	mrc_count(env, MRC_CNT_WINDOW_DECREASES);
}

void mrc_cc_steps_subtract(struct mrc_cc_steps *steps, struct mrc_cc *cc, u32 bytes)
{
	mrc_cc_steps_set_fine(steps, cc, (s64)mrc_cc_steps_fine(steps, cc) - ((s64)bytes << 8));
}

bool mrc_cc_steps_quick_adapt(struct mrc_cc_steps *steps, struct mrc_cc *cc,
			      const struct mrc_env *env, bool congested, bool triggered,
			      u32 inflight)
{
	const struct mrc_cc_gains *gains = &steps->gains;
	bool claimed = congested && steps->ignore;

	if (!claimed && env->now >= steps->quick_adapt_ns) {
		claimed = triggered && steps->quick_adapt_ns &&
			  steps->achieved < gains->max_window >> gains->quick_adapt_gate;
		if (claimed) {
			mrc_cc_steps_set_window(steps, cc, steps->achieved);
			steps->ignore = inflight;
			steps->trimmed = false;
			mrc_count(env, MRC_CNT_WINDOW_DECREASES);
		}
		steps->achieved = 0;
		steps->quick_adapt_ns = env->now + mrc_cc_steps_quick_adapt_period(steps);
	}

	if (claimed) {
		steps->increase = 0;
		steps->received = 0;
	}
	return claimed;
}

void mrc_cc_steps_penalize(struct mrc_cc_steps *steps, struct mrc_cc *cc,
			   const struct mrc_env *env, const struct mrc_cc_ack *ack, u32 ceiling)
{
	s64 cut = (u64)ack->penalty * ack->bytes / 128;

	if (!steps->saved_window)
		steps->saved_window = cc->window;
	mrc_cc_steps_set_fine(steps, cc, (min_t(s64, cc->window, ceiling) - cut) * 256);
	mrc_count(env, MRC_CNT_WINDOW_PENALTIES);
}

void mrc_cc_steps_restore(struct mrc_cc_steps *steps, struct mrc_cc *cc)
{
	if (steps->saved_window)
		mrc_cc_steps_set_fine(steps, cc, (s64)steps->saved_window << 8);
	steps->saved_window = 0;
}
