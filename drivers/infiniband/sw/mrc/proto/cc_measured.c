// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The controller for a fabric that nobody has described. NSCC expects to be
 * told the base RTT and the link's rate, and expects ECN. A software device may
 * sit on loopback or a 50 ms path, behind a shaper or a busy CPU, and may never
 * see a mark. So this controller measures the fabric, one round trip ("round")
 * at a time, and reads congestion from delay and loss as well as from marks.
 * Within a round it moves its window by the same steps as NSCC.
 */

#include "proto/cc_estimator.h"
#include "proto/cc_steps.h"

#define FIRST_WINDOW_PACKETS	16
/*
 * A host handles packets in bursts, which is a delay that no smaller window
 * cures. So delay alone leaves room for one.
 */
#define BURST_PACKETS		16
/*
 * Random spraying keeps every path busy only if some packets queue on each,
 * however small the bandwidth-delay product is.
 */
#define SPRAY_PACKETS		32
/* The target delay is at least the time of this many packets. */
/* Where the CPU is the bottleneck, a window of several bursts lets them share one reply. */
#define HOST_BOUND_WINDOW	(4 * 65536)
#define TARGET_PACKETS		4
#define DRAIN_ROUNDS		3
#define MAX_SKEW_RTTS		4
#define ECN_ROUNDS		8
/* Loss beyond this is a full buffer, not a bad link. It is a mean over so many packets. */
#define HEAVY_LOSS		(MRC_CC_ONE / 10)
#define LOSS_MEMORY_PACKETS	256
/* After an overflow, the window follows loss alone for so many rounds. */
#define OVERFLOW_ROUNDS		16
#define OVERFLOW_COST		(MRC_CC_ONE * 3 / 10)
/* With more of the traffic marked, changing path cannot be the cure. */
#define HEAVY_MARKING		(MRC_CC_ONE * 3 / 4)
#define MARK_MEMORY_PACKETS	16

struct mrc_rtt_round {
	u64 start_ns;
	u32 low_delay;
	u32 high_delay;
	u32 bytes;
	u32 lost_bytes;
	u32 marked_bytes;
	bool limited;		/* the window held something back */
	bool within_turn;	/* a packet was answered while its host was still sending */
};

struct mrc_measured {
	struct mrc_cc_steps steps;
	struct mrc_estimator est;
	struct mrc_rtt_round round;
	u64 first_rtt_ns;	/* when the first was measured */
	u32 skew;		/* the longest delay of the packets sent before that */
	u32 spread;		/* mean range of the delays within a round */
	u32 jitter;
	/* Recent means, in units of 1 / MRC_CC_ONE. */
	u32 loss_share;
	u32 mark_share;
	u32 drained_window;	/* to restore, while the base RTT is measured anew */
	u8 drain_rounds;
	u8 ecn_rounds;		/* for which marks are still expected */
	u8 overflow_rounds;	/* for which a full queue is remembered */
	bool was_limited;	/* in the round before */
	bool host_bound;	/* the last round had an answer within a turn */
	bool standing_queue;
	bool slow_start;
};

MRC_CC_ASSERT_PRIV(struct mrc_measured);

/* The first packets meet no queue of ours, so they show how much longer some paths are. */
static u64 mrc_measured_skew(const struct mrc_measured *m)
{
	u64 limit = (u64)MAX_SKEW_RTTS * mrc_estimator_base_rtt(&m->est);

	return min_t(u64, min_t(u64, m->skew, limit), NSEC_PER_SEC);
}

static u64 mrc_measured_max_window(const struct mrc_measured *m, u32 mtu)
{
	u64 bdp = mrc_estimator_bdp(&m->est);
	/* To keep the longest path busy, the others must queue this much. */
	u64 skew_bytes = div64_u64(bdp * mrc_measured_skew(m),
				   mrc_estimator_base_rtt(&m->est) ?: 1);

	return 2 * bdp + max_t(u64, skew_bytes,
			       m->host_bound ? HOST_BOUND_WINDOW : SPRAY_PACKETS * mtu);
}

static u32 mrc_measured_target_delay(const struct mrc_measured *m, u32 mtu, u64 base_rtt)
{
	u64 bdp = mrc_estimator_bdp(&m->est);
	/* Delay that differs from packet to packet is not one queue's. */
	u64 noise = max_t(u64, max_t(u32, m->jitter, m->spread), mrc_measured_skew(m));
	u64 target = max_t(u64, base_rtt, noise);

	/* The rate of a flow that sends little says nothing of the link. */
	if (bdp && m->was_limited)
		target = max_t(u64, target, div64_u64(base_rtt * TARGET_PACKETS * mtu, bdp));
	return min_t(u64, target, NSEC_PER_SEC);
}

/* What the profile leaves at 0 follows from what has been measured so far. */
static void mrc_measured_derive(struct mrc_measured *m, const struct mrc_cc_config *config, u32 mtu)
{
	struct mrc_cc_gains *gains = &m->steps.gains;
	u32 least = mrc_estimator_base_rtt(&m->est);
	u32 base_rtt = min_t(u32, config->base_rtt ?: least, least ?: config->base_rtt);
	u32 target = config->target_delay ?: mrc_measured_target_delay(m, mtu, base_rtt);
	u64 max_window = config->max_window ?: mrc_measured_max_window(m, mtu);
	u32 bdp;

	gains->max_window = clamp_t(u64, max_window, mtu, MRC_CC_MAX_WINDOW);
	/* The gains scale with a measured BDP, but no lower than for UET's own fabric. */
	bdp = config->max_window ? gains->max_window / 3 * 2 :
				   max_t(u32, mrc_estimator_bdp(&m->est), MRC_CC_REFERENCE_BDP);
	mrc_cc_gains_set_times(gains, base_rtt, target);
	/* Without these two caps, a target of 1 ms would add nine BDPs in one RTT. */
	mrc_cc_gains_scale(gains, mtu, bdp, min_t(u32, target, MRC_CC_REFERENCE_RTT));
	gains->fast_scale = min_t(u32, gains->fast_scale, MRC_CC_ONE);
	mrc_cc_gains_override(gains, config);
}

static void mrc_measured_begin_round(struct mrc_measured *m, u64 now)
{
	m->was_limited = m->round.limited;
	m->host_bound = m->round.within_turn;
	m->round = (struct mrc_rtt_round){ .start_ns = now, .low_delay = MRC_CC_MAX_TIME };
}

/* A profile that gives the largest window knows the fabric, which then needs no probing. */
static void mrc_measured_init(struct mrc_cc *cc, const struct mrc_env *env,
			      const struct mrc_cc_setup *setup)
{
	const struct mrc_cc_config *config = mrc_cc_config_of(env);
	struct mrc_measured *m = mrc_cc_priv(cc);
	u32 window;

	m->jitter = max_t(u32, setup->jitter, 1);
	m->slow_start = !config->max_window;
	mrc_measured_begin_round(m, env->now);
	mrc_measured_derive(m, config, cc->mtu);
	window = m->slow_start ? FIRST_WINDOW_PACKETS * cc->mtu : m->steps.gains.max_window;
	mrc_cc_steps_start(&m->steps, cc, env->now, window, setup->sharers);
}

static void mrc_measured_query(const struct mrc_cc *cc, struct mrc_cc_info *info)
{
	const struct mrc_measured *m = mrc_cc_priv(cc);
	u32 base_rtt = m->steps.gains.base_rtt;

	/* The gains hear of a lower RTT only when the round ends. */
	info->base_rtt_ns = min_t(u32, base_rtt, mrc_estimator_base_rtt(&m->est) ?: base_rtt);
	info->target_delay_ns = m->steps.gains.target_delay;
}

/* A mean of part / whole in which a round weighs by its share of memory bytes. */
static u32 mrc_measured_blend(u32 mean, u64 part, u64 whole, u64 memory)
{
	return div64_u64(mean * memory + min_t(u64, part, whole) * MRC_CC_ONE, memory + whole);
}

static void mrc_measured_average_round(struct mrc_measured *m, const struct mrc_rtt_round *round,
				       u64 mtu)
{
	m->loss_share = mrc_measured_blend(m->loss_share, round->lost_bytes,
					   (u64)round->bytes + round->lost_bytes,
					   LOSS_MEMORY_PACKETS * mtu);
	m->mark_share = mrc_measured_blend(m->mark_share, round->marked_bytes, round->bytes,
					   MARK_MEMORY_PACKETS * mtu);
}

/* A bad link loses packets at any delay. A full queue delays all of a round, and all alike. */
static bool mrc_measured_is_overflow(const struct mrc_measured *m,
				     const struct mrc_rtt_round *round)
{
	return round->lost_bytes && round->low_delay > m->steps.gains.target_delay / 8 &&
	       round->low_delay > m->spread * 3ULL / 4;
}

/*
 * One who joins a standing queue takes it for part of the base RTT, and would
 * crowd the others out. But all see its losses and marks alike. So those decide
 * when they are plain enough: this returns the share of the window that they cost.
 * A profile's base RTT is the truth, and delay then needs no such help.
 */
static u32 mrc_measured_weigh_round(struct mrc_measured *m, const struct mrc_cc_config *config,
				    const struct mrc_rtt_round *round)
{
	bool heavy_loss = round->lost_bytes > round->bytes / 8 && m->loss_share > HEAVY_LOSS;

	if (m->overflow_rounds)
		m->overflow_rounds--;

	if (config->base_rtt)
		return heavy_loss ? OVERFLOW_COST : 0;
	if (heavy_loss || mrc_measured_is_overflow(m, round)) {
		m->overflow_rounds = OVERFLOW_ROUNDS;
		return OVERFLOW_COST;
	}
	if (round->marked_bytes > round->bytes / 2 && m->mark_share > HEAVY_MARKING)
		return m->mark_share - HEAVY_MARKING;
	return 0;
}

/* Brings the gains up to date, and sets the window for what the round as a whole has shown. */
static void mrc_measured_act_on_round(struct mrc_cc *cc, const struct mrc_env *env,
				      const struct mrc_rtt_round *round)
{
	const struct mrc_cc_config *config = mrc_cc_config_of(env);
	struct mrc_measured *m = mrc_cc_priv(cc);
	const struct mrc_cc_gains *gains = &m->steps.gains;
	u64 window = m->drained_window ?: cc->window;
	u32 cost;

	m->drained_window = 0;
	mrc_measured_derive(m, config, cc->mtu);
	/* A stall delays many packets, but not all of a round. */
	m->standing_queue = round->low_delay > gains->target_delay / 2;
	if (m->standing_queue)
		m->slow_start = false;

	mrc_measured_average_round(m, round, cc->mtu);
	cost = mrc_measured_weigh_round(m, config, round);
	if (cost) {
		window -= window * cost / MRC_CC_ONE;
		mrc_count(env, MRC_CNT_WINDOW_DECREASES);
	} else if (m->overflow_rounds && round->limited && !m->steps.saved_window) {
		window += gains->fair / 4;
	}
	if (window != cc->window || window > gains->max_window)
		mrc_cc_steps_set_window(&m->steps, cc, window);
}

static void mrc_measured_end_round(struct mrc_cc *cc, const struct mrc_env *env)
{
	struct mrc_measured *m = mrc_cc_priv(cc);
	const struct mrc_rtt_round round = m->round;

	/* Until the queue has drained, the base RTT is too high to trust. */
	if (m->drain_rounds)
		m->drain_rounds--;
	else
		mrc_estimator_on_round(&m->est, round.bytes, env->now - round.start_ns,
				       round.limited && !m->steps.saved_window);
	m->spread = (7ULL * m->spread + round.high_delay - round.low_delay) / 8;
	if (m->ecn_rounds)
		m->ecn_rounds--;
	mrc_measured_begin_round(m, env->now);

	if (!m->drain_rounds)
		mrc_measured_act_on_round(cc, env, &round);
}

/* The base RTT is measured anew with half the window, in case the delay was our own. */
static void mrc_measured_drain(struct mrc_cc *cc)
{
	struct mrc_measured *m = mrc_cc_priv(cc);

	if (!m->drain_rounds)
		m->drained_window = cc->window;
	m->drain_rounds = DRAIN_ROUNDS;
	mrc_cc_steps_set_window(&m->steps, cc, m->drained_window / 2);
}

static bool mrc_measured_is_long(const struct mrc_cc *cc, u16 size)
{
	return size > cc->mtu / 2;
}

/* Enters a SACK's RTT, and returns its delay. */
static u32 mrc_measured_take_rtt(struct mrc_cc *cc, const struct mrc_env *env,
				 const struct mrc_cc_ack *ack)
{
	bool is_long = mrc_measured_is_long(cc, ack->trigger_size);
	u32 given = mrc_cc_config_of(env)->base_rtt;
	struct mrc_measured *m = mrc_cc_priv(cc);
	u32 rtt = mrc_cc_time(ack->rtt);
	u32 delay;

	mrc_estimator_on_rtt(&m->est, env->now, rtt, is_long);
	if (given)
		return rtt - min_t(u32, mrc_estimator_least_rtt(&m->est, is_long), given);

	if (mrc_estimator_renew_rtt(&m->est, env->now, rtt, is_long))
		mrc_measured_drain(cc);
	delay = rtt - mrc_estimator_least_rtt(&m->est, is_long);
	/* A known fabric gets its whole window at once, so only here do these meet no queue. */
	if (env->now - ack->rtt < m->first_rtt_ns)
		m->skew = max_t(u32, m->skew, delay);
	return delay;
}

/* Enters a SACK's delay in the round, ends the round if it is time, and returns the delay. */
static u32 mrc_measured_time_round(struct mrc_cc *cc, const struct mrc_env *env,
				   const struct mrc_cc_ack *ack)
{
	struct mrc_measured *m = mrc_cc_priv(cc);
	bool first = !mrc_estimator_base_rtt(&m->est);
	u32 delay;

	if (first)
		m->first_rtt_ns = env->now;
	delay = mrc_measured_take_rtt(cc, env, ack);
	m->round.low_delay = min_t(u32, m->round.low_delay, delay);
	m->round.high_delay = max_t(u32, m->round.high_delay, delay);
	if (first || env->now - m->round.start_ns >= ack->srtt)
		mrc_measured_end_round(cc, env);
	return delay;
}

static void mrc_measured_count_ack(struct mrc_measured *m, const struct mrc_cc_ack *ack)
{
	m->round.bytes = min_t(u32, m->round.bytes + ack->bytes, MRC_CC_MAX_WINDOW);
	mrc_cc_steps_count_received(&m->steps, ack->bytes);
	if (ack->marked) {
		m->ecn_rounds = ECN_ROUNDS;
		/* Each marked packet brings a SACK of its own. */
		m->round.marked_bytes += ack->trigger_size;
	}
	if (ack->marked || ack->penalty)
		m->slow_start = false;
	/* A packet that is answered within its turn has met no queue but the host's own. */
	if (ack->within_turn) {
		m->standing_queue = false;
		m->round.low_delay = 0;
		m->round.within_turn = true;
	}
}

/* A fabric without ECN shows congestion only as a queue that stands for a whole round. */
static bool mrc_measured_is_congested(const struct mrc_cc *cc, const struct mrc_cc_ack *ack,
				      u32 delay)
{
	const struct mrc_measured *m = mrc_cc_priv(cc);

	return ack->marked ||
	       (m->standing_queue && !m->ecn_rounds && !m->overflow_rounds &&
		cc->window > BURST_PACKETS * cc->mtu && delay >= m->steps.gains.target_delay);
}

/* A window that does not limit sending is not put to the test, and so must not grow. */
static bool mrc_measured_may_grow(const struct mrc_measured *m, const struct mrc_cc_ack *ack)
{
	return (m->round.limited || m->was_limited) && !m->drain_rounds && !m->overflow_rounds &&
	       !ack->penalty;
}

/* What a SACK must leave of the window: a burst, if delay is the only sign of congestion. */
static u32 mrc_measured_floor(const struct mrc_cc *cc, const struct mrc_cc_ack *ack)
{
	const struct mrc_measured *m = mrc_cc_priv(cc);

	if (m->ecn_rounds || ack->penalty || m->steps.trimmed)
		return 0;
	return min_t(u32, cc->window, BURST_PACKETS * cc->mtu);
}

static void mrc_measured_obey_responder(struct mrc_cc *cc, const struct mrc_env *env,
					const struct mrc_cc_ack *ack)
{
	struct mrc_measured *m = mrc_cc_priv(cc);
	struct mrc_cc_steps *steps = &m->steps;

	if (ack->penalty) {
		/* The bytes of this SACK were in flight too, and take their cut once. */
		mrc_cc_steps_penalize(steps, cc, env, ack, ack->inflight + ack->bytes);
	} else if (steps->saved_window) {
		if (ack->restore)
			mrc_cc_steps_set_window(steps, cc, steps->saved_window);
		steps->saved_window = 0;
	}
}

/*
 * A host that stalls must not collapse the window. So it takes the mean delay to
 * trigger quick adapt, not one sample, and a period that ran into idleness or a
 * stall has measured nothing.
 */
static bool mrc_measured_quick_adapt(struct mrc_cc *cc, const struct mrc_env *env, bool congested,
				     u32 inflight)
{
	struct mrc_measured *m = mrc_cc_priv(cc);
	struct mrc_cc_steps *steps = &m->steps;
	bool triggered = (steps->trimmed || steps->mean_delay > steps->gains.quick_adapt_delay) &&
			 !steps->gains.no_quick_adapt &&
			 env->now - steps->quick_adapt_ns < mrc_cc_steps_quick_adapt_period(steps);

	return mrc_cc_steps_quick_adapt(steps, cc, env, congested, triggered, inflight);
}

static void mrc_measured_act_on_delay(struct mrc_cc *cc, const struct mrc_env *env,
				      const struct mrc_cc_ack *ack, u32 delay, bool congested)
{
	struct mrc_measured *m = mrc_cc_priv(cc);
	bool may_grow = mrc_measured_may_grow(m, ack);
	struct mrc_cc_steps *steps = &m->steps;

	mrc_cc_steps_average_delay(steps, cc, delay, ack->bytes);
	if (mrc_measured_quick_adapt(cc, env, congested, ack->inflight))
		return;

	/* A mark at low delay is one path's trouble, for the path policy to cure. */
	if (!congested && may_grow)
		mrc_cc_steps_increase(steps, cc, delay, min_t(u32, ack->bytes, cc->window));
	else if (congested && delay >= steps->gains.target_delay)
		mrc_cc_steps_decrease(steps, cc, env);
	mrc_cc_steps_fulfil(steps, cc, env->now, may_grow ? steps->gains.eta : 0);
}

static void mrc_measured_on_ack(struct mrc_cc *cc, const struct mrc_env *env,
				const struct mrc_cc_ack *ack)
{
	struct mrc_measured *m = mrc_cc_priv(cc);
	bool congested = false;
	u32 delay = 0;
	u32 floor;

	mrc_measured_count_ack(m, ack);
	if (ack->rtt) {
		delay = mrc_measured_time_round(cc, env, ack);
		congested = mrc_measured_is_congested(cc, ack, delay);
	}
	if (m->slow_start && mrc_measured_may_grow(m, ack))
		mrc_cc_steps_set_window(&m->steps, cc, cc->window + ack->bytes);

	floor = mrc_measured_floor(cc, ack);
	mrc_measured_obey_responder(cc, env, ack);
	if (ack->rtt)
		mrc_measured_act_on_delay(cc, env, ack, delay, congested);
	if (cc->window < floor)
		mrc_cc_steps_set_window(&m->steps, cc, floor);
}

static void mrc_measured_on_nack(struct mrc_cc *cc, const struct mrc_env *env,
				 const struct mrc_cc_nack *nack)
{
	bool is_long = !nack->trimmed && mrc_measured_is_long(cc, nack->size);
	struct mrc_measured *m = mrc_cc_priv(cc);
	struct mrc_cc_steps *steps = &m->steps;

	/* The first RTT begins the rounds, so it has to be a SACK's. */
	if (nack->rtt && mrc_estimator_least_rtt(&m->est, is_long))
		mrc_estimator_on_rtt(&m->est, env->now, mrc_cc_time(nack->rtt), is_long);
	if (!nack->trimmed)
		return;

	m->slow_start = false;
	/* A trimmed packet skips the queue that was full, which we take to hold one BDP. */
	mrc_cc_steps_average_delay(steps, cc, steps->gains.base_rtt, nack->size);
	mrc_cc_steps_count_lost(steps, nack->size);
	steps->trimmed = true;
	if (!mrc_measured_quick_adapt(cc, env, true, nack->inflight))
		mrc_cc_steps_subtract(steps, cc, nack->size);
}

static void mrc_measured_on_blocked(struct mrc_cc *cc)
{
	struct mrc_measured *m = mrc_cc_priv(cc);

	m->round.limited = true;
}

/* Overflow is charged by the round, and without a queue a loss may well be a bad link's. */
static u32 mrc_measured_cost_of_loss(const struct mrc_measured *m, u32 bytes)
{
	if (m->overflow_rounds)
		return 0;
	return m->standing_queue ? bytes : bytes / 2;
}

static void mrc_measured_on_loss(struct mrc_cc *cc, u32 bytes, u32 path_bytes)
{
	struct mrc_measured *m = mrc_cc_priv(cc);
	u32 cost = mrc_measured_cost_of_loss(m, bytes);

	m->slow_start = false;
	m->round.lost_bytes += bytes - path_bytes;
	mrc_cc_steps_count_lost(&m->steps, cost);
	mrc_cc_steps_subtract(&m->steps, cc, cost);
}

static void mrc_measured_undo_loss(struct mrc_cc *cc, u32 bytes)
{
	struct mrc_measured *m = mrc_cc_priv(cc);
	u64 cost = mrc_measured_cost_of_loss(m, bytes);

	m->round.lost_bytes -= min_t(u32, m->round.lost_bytes, bytes);
	mrc_cc_steps_set_window(&m->steps, cc, cc->window + cost);
}

const struct mrc_cc_ops mrc_cc_measured = {
	.name = "measured",
	.init = mrc_measured_init,
	.query = mrc_measured_query,
	.on_blocked = mrc_measured_on_blocked,
	.on_ack = mrc_measured_on_ack,
	.on_nack = mrc_measured_on_nack,
	.on_loss = mrc_measured_on_loss,
	.undo_loss = mrc_measured_undo_loss,
};
