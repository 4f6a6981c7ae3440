// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * NSCC, the congestion control that MRC takes from Ultra Ethernet (spec 8.2),
 * step by step as the pseudocode of UET 3.6.13 has it. It expects a fabric that
 * marks packets, and to be told that fabric's base RTT and rate.
 *
 * The pseudocode leaves two things open. The mean delay weighs each sample by
 * its share of the window, and a delay is "about 0" below an eighth of the
 * target. Integers need bounds: a window or a BDP stops at MRC_CC_MAX_WINDOW,
 * and a time at MRC_CC_MAX_TIME.
 */

#include "proto/cc_steps.h"

struct mrc_nscc {
	struct mrc_cc_steps steps;
	u64 derived_ns;		/* when the profile was last read */
	u32 config_base_rtt;	/* the profile's, or what stands in for it */
	u32 least_rtt;		/* 0 until measured */
	u32 link_mbps;
};

MRC_CC_ASSERT_PRIV(struct mrc_nscc);

/* The bytes that the link carries in this time. */
static u64 mrc_nscc_link_bytes(const struct mrc_nscc *nscc, u32 time)
{
	return div64_u64((u64)(nscc->link_mbps ?: MRC_CC_REFERENCE_MBPS) * time, 8000);
}

/*
 * The largest window is 1.5 BDP, and follows a base RTT that proves lower than
 * the configured one. The profile's stays the limit, and is also the best guide
 * to the rate of a link that tells none.
 */
static u64 mrc_nscc_max_window(const struct mrc_nscc *nscc, u32 given, u32 base_rtt)
{
	u64 window = mrc_nscc_link_bytes(nscc, base_rtt) * 3 / 2;

	if (!given)
		return window;
	if (base_rtt == nscc->config_base_rtt || !nscc->link_mbps)
		return div64_u64((u64)given * base_rtt, nscc->config_base_rtt);
	return min_t(u64, given, window);
}

/*
 * What the profile leaves at 0 gets the default of UET 3.6.13.3. Nothing tells
 * us whether the fabric trims, so those are the defaults for one that does not.
 */
static void mrc_nscc_derive(struct mrc_cc *cc, const struct mrc_env *env)
{
	const struct mrc_cc_config *config = mrc_cc_config_of(env);
	struct mrc_nscc *nscc = mrc_cc_priv(cc);
	struct mrc_cc_gains *gains = &nscc->steps.gains;
	u32 rtt = config->base_rtt ?: nscc->least_rtt ?: MRC_CC_REFERENCE_RTT;
	u64 bdp = config->max_window ? config->max_window * 2ULL / 3 :
				       mrc_nscc_link_bytes(nscc, rtt);
	u64 max_window;

	nscc->config_base_rtt = rtt;
	nscc->derived_ns = env->now;
	mrc_cc_gains_set_times(gains, rtt, config->target_delay ?: rtt);
	mrc_cc_gains_scale(gains, cc->mtu, min_t(u64, bdp, MRC_CC_MAX_WINDOW), gains->target_delay);
	mrc_cc_gains_override(gains, config);

	gains->base_rtt = min_t(u32, rtt, nscc->least_rtt ?: rtt);
	max_window = mrc_nscc_max_window(nscc, config->max_window, gains->base_rtt);
	gains->max_window = clamp_t(u64, max_window, cc->mtu, MRC_CC_MAX_WINDOW);
}

static void mrc_nscc_init(struct mrc_cc *cc, const struct mrc_env *env,
			  const struct mrc_cc_setup *setup)
{
	struct mrc_nscc *nscc = mrc_cc_priv(cc);

	nscc->link_mbps = setup->link_mbps;
	mrc_nscc_derive(cc, env);
	mrc_cc_steps_start(&nscc->steps, cc, env->now, nscc->steps.gains.max_window,
			   setup->sharers);
}

static void mrc_nscc_query(const struct mrc_cc *cc, struct mrc_cc_info *info)
{
	const struct mrc_nscc *nscc = mrc_cc_priv(cc);

	info->base_rtt_ns = nscc->steps.gains.base_rtt;
	info->target_delay_ns = nscc->steps.gains.target_delay;
}

/* This is also where a change of the profile is taken up, once in a base RTT. */
static void mrc_nscc_update_base_rtt(struct mrc_cc *cc, const struct mrc_env *env, u32 rtt)
{
	struct mrc_nscc *nscc = mrc_cc_priv(cc);
	bool least = !nscc->least_rtt || rtt < nscc->least_rtt;

	if (least)
		nscc->least_rtt = rtt;
	if (least || env->now - nscc->derived_ns >= nscc->steps.gains.base_rtt)
		mrc_nscc_derive(cc, env);
}

static bool mrc_nscc_quick_adapt(struct mrc_cc *cc, const struct mrc_env *env, bool marked,
				 u32 delay, u32 inflight)
{
	struct mrc_nscc *nscc = mrc_cc_priv(cc);
	struct mrc_cc_steps *steps = &nscc->steps;
	bool triggered = steps->trimmed || delay > steps->gains.quick_adapt_delay;

	return !steps->gains.no_quick_adapt &&
	       mrc_cc_steps_quick_adapt(steps, cc, env, marked, triggered, inflight);
}

static void mrc_nscc_on_ack(struct mrc_cc *cc, const struct mrc_env *env,
			    const struct mrc_cc_ack *ack)
{
	struct mrc_nscc *nscc = mrc_cc_priv(cc);
	struct mrc_cc_steps *steps = &nscc->steps;
	u32 rtt = mrc_cc_time(ack->rtt);
	u32 delay;

	mrc_cc_steps_count_received(steps, ack->bytes);
	if (ack->penalty)
		mrc_cc_steps_penalize(steps, cc, env, ack, ack->inflight);
	else if (ack->restore)
		mrc_cc_steps_restore(steps, cc);
	if (!rtt)
		return;

	mrc_nscc_update_base_rtt(cc, env, rtt);
	delay = rtt - steps->gains.base_rtt;
	mrc_cc_steps_average_delay(steps, cc, delay, ack->bytes);
	if (mrc_nscc_quick_adapt(cc, env, ack->marked, delay, ack->inflight))
		return;

	/* A mark at low delay is one path's trouble, for the path policy to cure. */
	if (!ack->marked && !ack->penalty)
		mrc_cc_steps_increase(steps, cc, delay, ack->bytes);
	else if (ack->marked && delay >= steps->gains.target_delay)
		mrc_cc_steps_decrease(steps, cc, env);
	mrc_cc_steps_fulfil(steps, cc, env->now, steps->gains.eta);
}

static void mrc_nscc_on_nack(struct mrc_cc *cc, const struct mrc_env *env,
			     const struct mrc_cc_nack *nack)
{
	struct mrc_nscc *nscc = mrc_cc_priv(cc);
	struct mrc_cc_steps *steps = &nscc->steps;

	if (nack->rtt)
		mrc_nscc_update_base_rtt(cc, env, mrc_cc_time(nack->rtt));
	if (!nack->trimmed)
		return;

	/* A trimmed packet skips the queue that was full, which UET takes to hold one BDP. */
	mrc_cc_steps_average_delay(steps, cc, nscc->config_base_rtt, nack->size);
	mrc_cc_steps_count_lost(steps, nack->size);
	steps->trimmed = true;
	if (!mrc_nscc_quick_adapt(cc, env, true, 0, nack->inflight))
		mrc_cc_steps_subtract(steps, cc, nack->size);
}

/* NSCC charges every loss alike, and gives nothing back for one that was none. */
static void mrc_nscc_on_loss(struct mrc_cc *cc, const struct mrc_env *env, u32 bytes,
			     u32 path_bytes)
{
	struct mrc_nscc *nscc = mrc_cc_priv(cc);

	(void)env;
	(void)path_bytes;
	mrc_cc_steps_count_lost(&nscc->steps, bytes);
	mrc_cc_steps_subtract(&nscc->steps, cc, bytes);
}

const struct mrc_cc_ops mrc_cc_nscc = {
	.name = "nscc",
	.needs_link_rate = true,
	.init = mrc_nscc_init,
	.query = mrc_nscc_query,
	.on_ack = mrc_nscc_on_ack,
	.on_nack = mrc_nscc_on_nack,
	.on_loss = mrc_nscc_on_loss,
};
