// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/cc.h"

#define FIRST_WINDOW_PACKETS	16
/*
 * Random spraying keeps every path busy only if some packets queue on each,
 * however small the bandwidth-delay product is.
 */
#define SPRAY_PACKETS		32
/* The target delay is at least the time of this many packets. */
#define TARGET_PACKETS		4
/* The gains scale with the BDP, but no lower than for this one. */
#define MIN_GAIN_BDP		150000
#define BASE_RTT_LIFETIME	(10 * NSEC_PER_SEC)
#define DRAIN_ROUNDS		3
#define MAX_SKEW_RTTS		4
#define BDP_ROUNDS		5
#define ECN_ROUNDS		8
/* Loss beyond this is a full buffer, not a bad link. It is a mean over so many packets. */
#define HEAVY_LOSS		(MRC_NSCC_ONE / 10)
#define LOSS_MEMORY_PACKETS	256
/* After an overflow, the window follows loss alone for so many rounds. */
#define OVERFLOW_ROUNDS		16
#define OVERFLOW_COST		(MRC_NSCC_ONE * 3 / 10)
/* With more of the traffic marked, changing path cannot be the cure. */
#define HEAVY_MARKING		(MRC_NSCC_ONE * 3 / 4)
#define MARK_MEMORY_PACKETS	16

static void begin_round(struct mrc_cc *cc, u64 now)
{
	cc->was_limited = cc->round.limited;
	cc->round = (struct mrc_round){ .start_ns = now, .low_delay = MRC_NEVER };
}

static u64 base_rtt(const struct mrc_cc *cc)
{
	return cc->base[1].rtt ? cc->base[1].rtt : cc->base[0].rtt;
}

static u32 measured_bdp(const struct mrc_cc *cc)
{
	return max_t(u32, cc->bdp[0], cc->bdp[1]);
}

/* The RTT of a CC profile is the truth, and NSCC then needs no help in reading delay. */
static bool knows_base_rtt(const struct mrc_env *env)
{
	return env->cc && env->cc->base_rtt;
}

static u64 given_or(u32 given, u64 derived)
{
	return given ? given : derived;
}

/* The first packets meet no queue of ours, so they show how much longer some paths are. */
static u64 path_skew(const struct mrc_cc *cc)
{
	return min_t(u64, min_t(u64, cc->skew, MAX_SKEW_RTTS * base_rtt(cc)), NSEC_PER_SEC);
}

/* To keep the longest path busy, the others must queue that much. */
static u64 skew_bytes(const struct mrc_cc *cc)
{
	return div64_u64(measured_bdp(cc) * path_skew(cc), max_t(u64, base_rtt(cc), 1));
}

static u64 target_delay(const struct mrc_cc *cc, u32 mtu, u64 base)
{
	u64 bdp = measured_bdp(cc);
	/* Delay that differs from packet to packet is not one queue's. */
	u64 target = max_t(u64, max_t(u64, base, cc->jitter),
			   max_t(u64, cc->spread, path_skew(cc)));

	/* The rate of a flow that sends little says nothing of the link. */
	if (bdp && cc->was_limited)
		target = max_t(u64, target, div64_u64(base * TARGET_PACKETS * mtu, bdp));
	return min_t(u64, target, NSEC_PER_SEC);
}

static void override_gains(const struct mrc_cc_config *config, struct mrc_nscc_params *params)
{
	params->adjust_period = given_or(config->adjust_period, params->adjust_period);
	params->quick_adapt_delay = given_or(config->quick_adapt_delay, params->quick_adapt_delay);
	params->adjust_bytes = min_t(u64, given_or(config->adjust_bytes, params->adjust_bytes),
				     MRC_NSCC_MAX_WINDOW);
	params->fair = given_or(config->fair, params->fair);
	params->eta = given_or(config->eta, params->eta);
	params->fast_scale = given_or(config->fast_scale, params->fast_scale);
	params->gamma = config->gamma;
	params->max_jump = config->max_jump;
	params->quick_adapt_gate = config->quick_adapt_gate;
	params->no_quick_adapt = config->no_quick_adapt;
}

static void derive_params(const struct mrc_cc *cc, const struct mrc_env *env, u32 mtu,
			  struct mrc_nscc_params *params)
{
	static const struct mrc_cc_config nothing_given;
	const struct mrc_cc_config *config = env->cc ? env->cc : &nothing_given;
	u64 max_window = 2ULL * measured_bdp(cc) +
			 max_t(u64, skew_bytes(cc), SPRAY_PACKETS * mtu);
	u64 base = given_or(config->base_rtt, base_rtt(cc));
	u32 bdp;

	if (base_rtt(cc))
		base = min_t(u64, base, base_rtt(cc));
	max_window = clamp_t(u64, given_or(config->max_window, max_window), mtu,
			     MRC_NSCC_MAX_WINDOW);
	bdp = config->max_window ? (u32)max_window / 3 * 2 :
				   max_t(u32, measured_bdp(cc), MIN_GAIN_BDP);
	mrc_nscc_derive(params, mtu, bdp, base,
			given_or(config->target_delay, target_delay(cc, mtu, base)));
	params->max_window = max_window;
	if (env->cc)
		override_gains(config, params);
}

void mrc_cc_init(struct mrc_cc *cc, const struct mrc_env *env, const struct mrc_cc_setup *setup)
{
	u32 mtu = setup->mtu, jitter = setup->jitter;
	u64 rivals = setup->rivals;
	bool known_fabric = env->cc && env->cc->max_window;
	struct mrc_nscc_params params;
	u32 window;

	*cc = (struct mrc_cc){
		.jitter = max_t(u32, jitter, 1),
		.slow_start = !known_fabric,
		.off = env->cc && env->cc->off,
	};
	begin_round(cc, env->now);
	derive_params(cc, env, mtu, &params);
	window = div64_u64(known_fabric ? params.max_window : FIRST_WINDOW_PACKETS * mtu, rivals);
	if (cc->off) {
		params.max_window = MRC_NSCC_MAX_WINDOW;
		window = MRC_NSCC_MAX_WINDOW;
	}
	mrc_nscc_init(&cc->nscc, &params, window, env->now);
}

static struct mrc_base_rtt *base_for(struct mrc_cc *cc, u16 size)
{
	return &cc->base[size > cc->nscc.params.mtu / 2];
}

static void mrc_cc_on_nack_rtt(struct mrc_cc *cc, u64 now, u64 rtt, u16 size)
{
	struct mrc_base_rtt *base = base_for(cc, size);

	if (rtt < base->rtt)
		*base = (struct mrc_base_rtt){ rtt, now };
}

/*
 * NSCC's base RTT can only fall, so a longer route would read as a lasting
 * queue. One that no packet has come near for a while is measured anew, with
 * half the window in case the delay was our own.
 */
static u64 measure_delay(struct mrc_cc *cc, const struct mrc_env *env,
			 const struct mrc_cc_ack *feedback)
{
	struct mrc_base_rtt *base = base_for(cc, feedback->trigger_size);
	u64 rtt = feedback->rtt;
	u64 now = env->now;

	if (!base->rtt || rtt < base->rtt)
		base->rtt = rtt;
	if (knows_base_rtt(env))
		return rtt - min_t(u64, base->rtt, env->cc->base_rtt);

	if (rtt <= base->rtt + base->rtt / 8) {
		base->confirmed_ns = now;
	} else if (now - base->confirmed_ns > BASE_RTT_LIFETIME) {
		*base = (struct mrc_base_rtt){ rtt, now };
		if (!cc->drain_rounds)
			cc->drained_window = mrc_cc_window(cc);
		cc->drain_rounds = DRAIN_ROUNDS;
		mrc_nscc_set_window(&cc->nscc, cc->drained_window / 2);
	}
	return rtt - base->rtt;
}

static void measure_bdp(struct mrc_cc *cc, u64 now)
{
	const struct mrc_round *round = &cc->round;
	u64 elapsed = max_t(u64, now - round->start_ns, base_rtt(cc));
	u64 bdp = div64_u64(round->bytes * min_t(u64, base_rtt(cc), NSEC_PER_SEC), elapsed);

	/* Only a round that was free to go faster can show that the rate fell. */
	if (round->limited && !cc->nscc.saved_window && ++cc->bdp_rounds > BDP_ROUNDS) {
		cc->bdp[1] = cc->bdp[0];
		cc->bdp[0] = 0;
		cc->bdp_rounds = 0;
	}
	cc->bdp[0] = max_t(u32, cc->bdp[0], bdp);
}

/* A mean of part / whole in which a round weighs by its share of memory bytes. */
static u32 blend(u32 mean, u64 part, u64 whole, u64 memory)
{
	return div64_u64(mean * memory + min_t(u64, part, whole) * MRC_NSCC_ONE, memory + whole);
}

static bool is_heavy_loss(const struct mrc_cc *cc, const struct mrc_round *round)
{
	return round->lost_bytes > round->bytes / 8 && cc->loss_share > HEAVY_LOSS;
}

/* A bad link loses packets at any delay. A full queue delays all of a round, and all alike. */
static bool is_overflow(const struct mrc_cc *cc, const struct mrc_round *round)
{
	return round->lost_bytes && round->low_delay > cc->nscc.params.target_delay / 8 &&
	       round->low_delay > cc->spread * 3 / 4;
}

/*
 * One who joins a standing queue takes it for part of the base RTT, and would
 * crowd the others out. But all see its losses and marks alike. So those decide
 * when they are plain enough: this returns the share of the window that they cost.
 */
static u32 weigh_round(struct mrc_cc *cc, const struct mrc_env *env,
		       const struct mrc_round *round)
{
	u64 mtu = cc->nscc.params.mtu;

	cc->loss_share = blend(cc->loss_share, round->lost_bytes,
			       (u64)round->bytes + round->lost_bytes, LOSS_MEMORY_PACKETS * mtu);
	cc->mark_share = blend(cc->mark_share, round->marked_bytes, round->bytes,
			       MARK_MEMORY_PACKETS * mtu);
	if (cc->overflow_rounds)
		cc->overflow_rounds--;

	if (knows_base_rtt(env))
		return is_heavy_loss(cc, round) ? OVERFLOW_COST : 0;
	if (is_heavy_loss(cc, round) || is_overflow(cc, round)) {
		cc->overflow_rounds = OVERFLOW_ROUNDS;
		return OVERFLOW_COST;
	}
	if (round->marked_bytes > round->bytes / 2 && cc->mark_share > HEAVY_MARKING)
		return cc->mark_share - HEAVY_MARKING;
	return 0;
}

static void end_round(struct mrc_cc *cc, const struct mrc_env *env)
{
	struct mrc_nscc *nscc = &cc->nscc;
	const struct mrc_round round = cc->round;
	u64 window = mrc_nscc_window(nscc);
	u32 cost;

	/* Until the queue has drained, the base RTT is too high to trust. */
	if (!cc->drain_rounds)
		measure_bdp(cc, env->now);
	cc->spread = (7 * cc->spread + round.high_delay - round.low_delay) / 8;
	if (cc->ecn_rounds)
		cc->ecn_rounds--;
	begin_round(cc, env->now);

	if (cc->drain_rounds && --cc->drain_rounds)
		return;
	if (cc->drained_window)
		window = cc->drained_window;
	cc->drained_window = 0;

	derive_params(cc, env, nscc->params.mtu, &nscc->params);
	/* A stall delays many packets, but not all of a round. */
	cc->standing_queue = round.low_delay > nscc->params.target_delay / 2;
	if (cc->standing_queue)
		cc->slow_start = false;

	cost = weigh_round(cc, env, &round);
	if (cost) {
		window -= window * cost / MRC_NSCC_ONE;
		mrc_count(env, MRC_CNT_WINDOW_DECREASES);
	} else if (cc->overflow_rounds && round.limited && !nscc->saved_window) {
		window += nscc->params.fair / 4;
	}
	if (window != mrc_nscc_window(nscc) || window > nscc->params.max_window)
		mrc_nscc_set_window(nscc, window);
}

/*
 * A host handles packets in bursts, which is a delay that no smaller window
 * cures. So delay alone leaves room for one.
 */
static u32 burst(const struct mrc_cc *cc)
{
	return FIRST_WINDOW_PACKETS * cc->nscc.params.mtu;
}

static void observe(struct mrc_cc *cc, const struct mrc_env *env,
		    const struct mrc_cc_ack *feedback, struct mrc_nscc_ack *ack)
{
	struct mrc_round *round = &cc->round;
	bool first = !base_rtt(cc);

	ack->has_delay = true;
	ack->delay = measure_delay(cc, env, feedback);
	if (first)
		cc->first_rtt_ns = env->now;
	/* A known fabric gets its whole window at once, so those packets do queue. */
	if (!knows_base_rtt(env) && env->now - feedback->rtt < cc->first_rtt_ns)
		cc->skew = max_t(u64, cc->skew, ack->delay);
	round->low_delay = min_t(u64, round->low_delay, ack->delay);
	round->high_delay = max_t(u64, round->high_delay, ack->delay);
	if (first || env->now - round->start_ns >= feedback->srtt)
		end_round(cc, env);

	/* Without marks NSCC never decreases, so a standing queue stands in. */
	if (!cc->ecn_rounds && !cc->overflow_rounds && cc->standing_queue &&
	    mrc_cc_window(cc) > burst(cc) && ack->delay >= cc->nscc.params.target_delay)
		ack->marked = true;
}

void mrc_cc_on_ack(struct mrc_cc *cc, const struct mrc_env *env,
		   const struct mrc_cc_ack *feedback)
{
	struct mrc_nscc_ack ack = {
		.bytes = feedback->bytes,
		.inflight = feedback->inflight,
		.penalty = feedback->penalty,
		.restore = feedback->restore,
		.marked = feedback->marked,
	};
	u32 floor = 0;

	if (cc->off)
		return;

	cc->round.bytes = min_t(u64, (u64)cc->round.bytes + ack.bytes, MRC_NSCC_MAX_WINDOW);
	if (ack.marked) {
		cc->ecn_rounds = ECN_ROUNDS;
		/* Each marked packet brings a SACK of its own. */
		cc->round.marked_bytes += feedback->trigger_size;
	}
	if (ack.penalty)
		mrc_count(env, MRC_CNT_WINDOW_PENALTIES);
	if (ack.marked || ack.penalty)
		cc->slow_start = false;
	if (feedback->within_turn) {
		cc->standing_queue = false;
		cc->round.low_delay = 0;
	}
	if (feedback->rtt)
		observe(cc, env, feedback, &ack);

	ack.may_grow = (cc->round.limited || cc->was_limited) && !cc->drain_rounds &&
		       !cc->overflow_rounds;
	if (cc->slow_start && ack.may_grow)
		mrc_nscc_set_window(&cc->nscc, (s64)mrc_cc_window(cc) + ack.bytes);

	if (!cc->ecn_rounds && !ack.penalty && !cc->nscc.armed)
		floor = min_t(u32, mrc_cc_window(cc), burst(cc));
	mrc_nscc_on_ack(&cc->nscc, env, &ack);
	if (mrc_cc_window(cc) < floor)
		mrc_nscc_set_window(&cc->nscc, floor);
}

void mrc_cc_on_nack(struct mrc_cc *cc, const struct mrc_env *env, const struct mrc_cc_nack *nack)
{
	if (nack->rtt)
		mrc_cc_on_nack_rtt(cc, env->now, nack->rtt, nack->trimmed ? 0 : nack->size);
	if (cc->off || !nack->trimmed)
		return;
	cc->slow_start = false;
	mrc_nscc_on_trim(&cc->nscc, env, nack->size, nack->inflight);
}

void mrc_cc_query(const struct mrc_cc *cc, struct mrc_cc_info *info)
{
	info->name = cc->off ? "none" : "nscc";
	info->base_rtt_ns = cc->nscc.params.base_rtt;
	info->target_delay_ns = cc->nscc.params.target_delay;
	info->window = mrc_cc_window(cc);
}

/* Overflow is charged by the round, and without a queue a loss may well be a bad link's. */
static u32 cost_of_loss(const struct mrc_cc *cc, u32 bytes)
{
	if (cc->overflow_rounds)
		return 0;
	return cc->standing_queue ? bytes : bytes / 2;
}

void mrc_cc_on_loss(struct mrc_cc *cc, u32 bytes, u32 path_bytes)
{
	if (cc->off)
		return;
	cc->slow_start = false;
	cc->round.lost_bytes += bytes - path_bytes;
	mrc_nscc_on_loss(&cc->nscc, cost_of_loss(cc, bytes));
}

void mrc_cc_undo_loss(struct mrc_cc *cc, u32 bytes)
{
	cc->round.lost_bytes -= min_t(u32, cc->round.lost_bytes, bytes);
	mrc_nscc_set_window(&cc->nscc, (s64)mrc_cc_window(cc) + cost_of_loss(cc, bytes));
}
