// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The requester's two timers. The configured one (spec 7.4.2) watches the
 * oldest packet and alone spends retries. The early one ends a silence after
 * a few RTTs by prodding the peer, which is how a lost tail is found.
 */

#include "proto/requester.h"

#define TIMEOUT_UNIT_NS		1024ULL
#define MAX_PRODS		48
/* With half of the paths dead, every second reply is lost whatever way we probe. */
#define PRODS_PER_BACKOFF	2
#define EAGER_PRODS		4
/*
 * With one path in eight alive, a request and its reply both survive one time
 * in 64. So the longer timeouts hold more prods, at no higher a rate.
 */
#define PRODS_PER_TIMEOUT	16
#define PRODS_PER_LONG_TIMEOUT	256
/* A wait for memory, here or at the peer, doubles from 1 ms to 128 ms. */
#define FIRST_BACKOFF_NS	NSEC_PER_MSEC
#define MAX_BACKOFFS		7
/* How long an idle QP keeps its records, in case more is about to be sent. */
#define LINGER_NS		(10 * NSEC_PER_MSEC)

/* The wait after this many timeouts in a row. */
static u64 timeout_wait(const struct mrc_requester *snd, u32 timeouts)
{
	const struct mrc_retry_config *retry = &snd->config.retry;
	u32 doublings = timeouts > retry->linear ? timeouts - retry->linear : 0;
	u64 wait = TIMEOUT_UNIT_NS << min_t(u32, retry->timeout + doublings, MRC_MAX_TIMEOUT);

	return max_t(u64, wait, snd->loss.patience);
}

void mrc_requester_restart_timeout(struct mrc_requester *snd, u64 now)
{
	snd->timeout_ns = now + timeout_wait(snd, 0);
}

void mrc_requester_back_off(struct mrc_requester *snd, u64 now)
{
	snd->resume_ns = now + (FIRST_BACKOFF_NS << snd->backoffs);
	if (snd->backoffs < MAX_BACKOFFS)
		snd->backoffs++;
}

bool mrc_requester_retries_exceeded(const struct mrc_requester *snd, u32 retries)
{
	const struct mrc_retry_config *retry = &snd->config.retry;

	return retry->exponential != MRC_RETRY_FOREVER &&
	       retries > (u32)retry->linear + retry->exponential;
}

bool mrc_requester_is_starved(const struct mrc_requester *snd, u64 now)
{
	return snd->config.retry.exponential != MRC_RETRY_FOREVER &&
	       now - snd->progress_ns > TIMEOUT_UNIT_NS << MRC_MAX_TIMEOUT;
}

/* A probe decides a hole only if it is sent a reordering window after the missing packet. */
static u64 until_hole_is_decidable(const struct mrc_requester *snd)
{
	const struct mrc_record *oldest = mrc_flight_record(&snd->flight, snd->flight.cack + 1);
	u64 window = snd->loss.reorder_window;

	if (snd->prods || !oldest)
		return window;
	return window - min_t(u64, window, snd->quiet_since_ns - oldest->sent_ns);
}

static u64 prod_ns(const struct mrc_requester *snd)
{
	const struct mrc_loss *loss = &snd->loss;
	u32 backoff;
	u64 wait, longest;

	if (!loss->srtt)
		wait = timeout_wait(snd, 0) / 4;
	else if (snd->flight.arrived || snd->flight.lost)
		wait = until_hole_is_decidable(snd) + loss->srtt / 2;
	else
		wait = loss->patience;

	/*
	 * A resend waits for a SACK to open the window. The queue that trimmed
	 * it may trim the probe too, which gets no answer: so try more often.
	 */
	backoff = snd->flight.lost ? snd->prods / EAGER_PRODS : snd->prods / PRODS_PER_BACKOFF;
	wait = max_t(u64, wait, snd->config.timer_floor_ns);
	if (!snd->timeouts)
		return snd->quiet_since_ns + (wait << backoff);

	longest = max_t(u64, timeout_wait(snd, 0) / PRODS_PER_TIMEOUT,
			timeout_wait(snd, snd->timeouts) / PRODS_PER_LONG_TIMEOUT);
	return snd->quiet_since_ns + clamp_t(u64, longest, wait, wait << backoff);
}

/* The peer has answered, so the silence while we back off from its refusal is our own. */
static bool mrc_requester_is_paused(const struct mrc_requester *snd)
{
	return snd->wait == MRC_WAIT_FOR_TIMER && snd->refused && snd->flight.lost;
}

u64 mrc_requester_wake_ns(const struct mrc_requester *snd)
{
	u64 wake = MRC_NEVER;

	if (snd->failure)
		return MRC_NEVER;

	if (mrc_requester_is_paused(snd))
		return snd->resume_ns;

	if (mrc_requester_awaits_ack(snd))
		wake = min_t(u64, snd->timeout_ns, prod_ns(snd));
	else if (snd->flight.blocks && snd->wait != MRC_WAIT_FOR_TIMER)
		wake = snd->quiet_since_ns + LINGER_NS;
	if (snd->wait == MRC_WAIT_FOR_TIMER)
		wake = min_t(u64, wake, snd->resume_ns);
	return wake;
}

static void prod(struct mrc_requester *snd, const struct mrc_env *env)
{
	if (mrc_flight_all_arrived(&snd->flight)) {
		snd->ack_overdue = true;
		mrc_count(env, MRC_CNT_EARLY_TIMEOUTS);
	} else {
		snd->probe_due = true;
	}
	if (snd->prods < MAX_PRODS)
		snd->prods++;
	snd->quiet_since_ns = env->now;
}

/* Resends the oldest packet, not the window. The probe asks after the rest. */
static void time_out(struct mrc_requester *snd, const struct mrc_env *env)
{
	struct mrc_flight *flight = &snd->flight;
	u32 oldest = flight->cack + 1;

	mrc_count(env, MRC_CNT_TIMEOUTS);
	if (snd->timeouts < 0xff)
		snd->timeouts++;
	if (mrc_requester_retries_exceeded(snd, snd->timeouts)) {
		mrc_count(env, MRC_CNT_RETRIES_EXCEEDED);
		snd->failure = MRC_REQUESTER_RETRY_EXCEEDED;
		return;
	}

	snd->timeout_ns = env->now + timeout_wait(snd, snd->timeouts);
	snd->quiet_since_ns = env->now;
	/* The oldest can be SACKed and still not executed, as when it fails. */
	if (mrc_flight_has_arrived(flight, oldest) || mrc_flight_all_arrived(flight)) {
		snd->ack_overdue = true;
		return;
	}

	if (mrc_flight_in_air(flight, oldest) & 1) {
		struct mrc_record *record = mrc_flight_record(flight, oldest);

		mrc_flight_write_off(flight, oldest);
		mrc_cc_on_loss(&snd->congestion, record->size,
			       mrc_policy_blames_path(&snd->path, record->pick) ? record->size : 0);
		mrc_flight_report(flight, record, MRC_FATE_TIMED_OUT);
	}
	snd->force_resend = true;
	snd->probe_due = true;
}

void mrc_requester_on_timer(struct mrc_requester *snd, const struct mrc_env *env)
{
	bool paused = mrc_requester_is_paused(snd);

	/* The host's next call of mrc_requester_next() is the new attempt. */
	if (snd->wait == MRC_WAIT_FOR_TIMER)
		snd->wait = MRC_WAIT_FOR_PEER;
	if (snd->failure)
		return;
	/* The silence begins only now. */
	if (paused) {
		snd->quiet_since_ns = env->now;
		mrc_requester_restart_timeout(snd, env->now);
		return;
	}

	if (!mrc_requester_awaits_ack(snd)) {
		if (env->now >= snd->quiet_since_ns + LINGER_NS)
			mrc_flight_release(&snd->flight, env);
	} else if (env->now >= snd->timeout_ns) {
		time_out(snd, env);
	} else if (env->now >= prod_ns(snd)) {
		prod(snd, env);
	}
}
