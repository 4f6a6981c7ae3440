// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/loss.h"

#define RTTS_PER_EPOCH		4
#define MAX_WIDENING		8
#define WIDENING_EPOCHS		8
#define MAX_RESEND_BACKOFF	4

struct trial {
	const struct mrc_env *env;
	struct mrc_flight *flight;
	const struct mrc_evidence *evidence;
	u64 overdue_before;	/* sent earlier, it should have arrived */
	struct mrc_verdict verdict;
};

void mrc_loss_init(struct mrc_loss *loss, u32 first_psn)
{
	*loss = (struct mrc_loss){ .scanned = first_psn };
}

static void begin_epoch(struct mrc_loss *loss, u64 now, u64 rtt)
{
	loss->range[1] = loss->range[0];
	loss->range[0] = (struct mrc_rtt_range){ rtt, rtt };
	loss->epoch_ns = now;
	if (loss->epochs < 0xff)
		loss->epochs++;
	if (loss->widening && !--loss->widening_epochs) {
		loss->widening /= 2;
		loss->widening_epochs = WIDENING_EPOCHS;
	}
}

static void derive_waits(struct mrc_loss *loss)
{
	u64 low = min_t(u64, loss->range[0].low, loss->range[1].low);
	u64 spread = max_t(u64, loss->range[0].high, loss->range[1].high) - low;
	/* Only some packets yield an RTT, so the true spread is wider. */
	u64 window = max_t(u64, low / 4, spread + spread / 8);

	/* At first the slow paths have not answered yet. */
	if (loss->epochs < 2)
		window = max_t(u64, window, 2 * loss->srtt);
	loss->reorder_window = window + loss->widening * (loss->srtt / 4);
	loss->patience = max_t(u64, 2 * loss->srtt + loss->reorder_window,
			       loss->srtt + 4 * loss->rttvar);
}

void mrc_loss_on_rtt(struct mrc_loss *loss, u64 now, u64 rtt)
{
	struct mrc_rtt_range *range = &loss->range[0];
	u64 deviation;

	if (!loss->srtt) {
		loss->srtt = rtt;
		loss->rttvar = rtt / 2;
		*range = (struct mrc_rtt_range){ rtt, rtt };
		begin_epoch(loss, now, rtt);
		derive_waits(loss);
		return;
	}

	/* The gains of RFC 6298. */
	deviation = rtt > loss->srtt ? rtt - loss->srtt : loss->srtt - rtt;
	loss->rttvar = (3 * loss->rttvar + deviation) / 4;
	loss->srtt = (7 * loss->srtt + rtt) / 8;

	if (now - loss->epoch_ns > RTTS_PER_EPOCH * loss->srtt)
		begin_epoch(loss, now, rtt);
	range->low = min_t(u64, range->low, rtt);
	range->high = max_t(u64, range->high, rtt);
	derive_waits(loss);
}

void mrc_loss_on_mistake(struct mrc_loss *loss)
{
	if (loss->widening < MAX_WIDENING)
		loss->widening++;
	loss->widening_epochs = WIDENING_EPOCHS;
	derive_waits(loss);
}

static void convict(struct trial *trial, u32 psn, enum mrc_counter counter)
{
	struct mrc_record *record = mrc_flight_record(trial->flight, psn);

	trial->verdict.bytes += record->size;
	trial->evidence->on_lost(trial->evidence->context, record);
	mrc_flight_report(trial->flight, record, MRC_FATE_LOST);
	mrc_flight_write_off(trial->flight, psn);
	mrc_count(trial->env, counter);
}

/*
 * Judges a packet that is in the air and known to be missing. Returns false
 * if it is a first send and too young, as all first sends after it are then.
 * SACK evidence resends a packet at most once.
 */
static bool judge_missing(struct trial *trial, u32 psn)
{
	const struct mrc_record *record = mrc_flight_record(trial->flight, psn);

	if (record->resends)
		return true;
	if (record->sent_ns >= trial->overdue_before)
		return false;

	trial->verdict.oldest |= psn == trial->flight->cack + 1;
	convict(trial, psn, MRC_CNT_LOSSES_INFERRED);
	return true;
}

/* What is still in the air after a SACK was missing from its bitmap. */
static void judge_bitmap(struct trial *trial, u32 base, u64 shown)
{
	u64 holes = mrc_flight_in_air(trial->flight, base) & shown;

	while (holes && judge_missing(trial, base + __ffs64(holes)))
		holes &= holes - 1;
}

static void judge_all(struct mrc_loss *loss, struct trial *trial)
{
	u32 psn = mrc_flight_next_in_air(trial->flight, loss->scanned);

	while (psn != trial->flight->next && judge_missing(trial, psn))
		psn = mrc_flight_next_in_air(trial->flight, psn + 1);
	loss->scanned = psn;
}

static u32 count_overdue(const struct mrc_loss *loss, const struct trial *trial)
{
	const struct mrc_flight *flight = trial->flight;
	u32 psn, overdue = 0;

	for (psn = mrc_flight_next_in_air(flight, loss->scanned); psn != flight->next;
	     psn = mrc_flight_next_in_air(flight, psn + 1)) {
		const struct mrc_record *record = mrc_flight_record(flight, psn);

		if (record->resends)
			continue;
		if (record->sent_ns >= trial->overdue_before)
			break;
		overdue++;
	}
	return overdue;
}

/*
 * A lost resend is left to a timer, but applications configure up to seconds.
 * So each resend has a short one of its own. It is looked at only when a later
 * packet has arrived, so that it never beats a queued SACK. It doubles only a
 * few times, as such news may be rare and must not go unused.
 */
static void judge_resends(const struct mrc_loss *loss, struct trial *trial)
{
	const struct mrc_flight *flight = trial->flight;
	u64 patience = loss->patience - loss->srtt;
	u32 psn, left = flight->resent;

	for (psn = mrc_flight_next_in_air(flight, flight->cack); left && psn != flight->next;
	     psn = mrc_flight_next_in_air(flight, psn + 1)) {
		const struct mrc_record *record = mrc_flight_record(flight, psn);
		u32 backoff;

		if (!record->resends)
			continue;
		left--;
		backoff = min_t(u32, record->resends - 1, MAX_RESEND_BACKOFF);
		if (record->sent_ns < trial->overdue_before &&
		    trial->env->now - record->sent_ns >= patience << backoff)
			convict(trial, psn, MRC_CNT_EARLY_TIMEOUTS);
	}
}

struct mrc_verdict mrc_loss_judge(struct mrc_loss *loss, const struct mrc_env *env,
				  struct mrc_flight *flight, const struct mrc_evidence *evidence)
{
	u64 window = loss->reorder_window;
	struct trial trial = { .env = env, .flight = flight, .evidence = evidence };
	/* Arrivals that the peer has counted and whose SACK we never got. */
	s32 unheard = mrc_psn_diff(evidence->cack + evidence->held, flight->cack + flight->arrived);
	bool census = env->now >= loss->census_ns;

	loss->scanned = mrc_psn_later(loss->scanned, flight->cack + 1);
	/* A later SACK has overtaken this one. */
	if (unheard < 0 || evidence->trigger_sent_ns <= window)
		return trial.verdict;
	trial.overdue_before = evidence->trigger_sent_ns - window;
	if (env->turn_ns)
		trial.overdue_before = min_t(u64, trial.overdue_before, env->turn_ns);

	/* If at least half of the overdue are truly lost, resend them all. */
	if (!unheard || (census && count_overdue(loss, &trial) >= 2 * (u32)unheard)) {
		judge_all(loss, &trial);
	} else {
		judge_bitmap(&trial, evidence->cack + 1, 1);
		judge_bitmap(&trial, evidence->bitmap_base, ~0ULL);
	}

	if (census) {
		loss->census_ns = env->now + loss->srtt / 4;
		judge_resends(loss, &trial);
	}
	return trial.verdict;
}
