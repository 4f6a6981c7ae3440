// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Drives the sender. Whoever opens the window sends: a doorbell, a reply or
 * the timer, unless the QP has workers (worker.c). Others only change the
 * engine's state, which each sending CPU looks at again before it leaves.
 */

#include "net/net.h"
#include "net/trace.h"

/* Packets planned under one hold of the lock. */
#define BATCH 8
/* Packets sent before softirqs get their turn, as MRC_ROUND_BYTES. */
#define ROUND_PACKETS 64
/* A QP that spends one part in this many on sending is limited by its CPU. */
#define CPU_BOUND_DUTY 4
#define TIMER_SLACK_NS (50 * NSEC_PER_USEC)

static void read_control(const struct mrc_qp *qp, struct mrc_env *env)
{
	env->cc = &rcu_dereference(qp->connection.cc_profile->version)->config;
	env->avoided_ports = mrc_peer_avoided_ports(qp->connection.peer);
}

void mrc_qp_lock(struct mrc_qp *qp, struct mrc_env *env)
	__acquires(&qp->lock) __acquires(RCU)
{
	rcu_read_lock();
	spin_lock_bh(&qp->lock);
	/* Under the lock, so that the engine never sees time go back. */
	env->now = ktime_get_ns();
	env->counters = this_cpu_ptr(qp->dev->counters)->value;
	env->pool = &mrc_records;
	env->blocks = &qp->dev->reorder.pool;
	env->turn_ns = min(qp->workers[0].round_ns, qp->workers[1].round_ns);
	env->cc = NULL;
	env->avoided_ports = 0;
	if (qp->connection.peer)
		read_control(qp, env);
}

void mrc_qp_unlock(struct mrc_qp *qp)
	__releases(&qp->lock) __releases(RCU)
{
	spin_unlock_bh(&qp->lock);
	rcu_read_unlock();
}

static unsigned int plan_batch(struct mrc_qp *qp, const struct mrc_env *env,
			       struct mrc_output *batch)
{
	/* One more than is sent, so that the sender knows when it will pause. */
	mrc_qp_fetch(qp, BATCH + 1);
	return mrc_qp_sends(qp) ? mrc_requester_plan(&qp->requester, env, batch, BATCH, false) : 0;
}

/* Returns the bytes of payload. */
static u32 send_batch(struct mrc_qp *qp, struct mrc_env *env, const struct mrc_output *batch,
		      unsigned int count)
	__must_hold(&qp->lock)
{
	struct mrc_connection connection = qp->connection;
	u32 lane = ffz(qp->transmitting);
	unsigned int sent = 0;
	u64 begun = env->now;
	u32 bytes = 0;

	/* The lane takes the pin over, as the engine has only one. */
	qp->sq.pinned[lane] = mrc_requester_unpin(&qp->requester);
	qp->transmitting |= BIT(lane);
	mrc_qp_stay_awake(qp);
	spin_unlock(&qp->lock);
	while (sent < count && mrc_transmit(qp, &connection, &batch[sent]))
		bytes += batch[sent++].packet.payload_length;
	spin_lock(&qp->lock);
	qp->transmitting &= ~BIT(lane);

	env->now = ktime_get_ns();
	qp->duty.sent_ns = env->now;
	qp->duty.busy_ns += env->now - begun;
	qp->duty.packets += count;
	if (sent < count && mrc_qp_sends(qp))
		mrc_qp_fail_message(qp, batch[sent].message);
	return bytes;
}

static struct mrc_sent transmit(struct mrc_qp *qp, struct mrc_env *env)
	__must_hold(&qp->lock)
{
	struct mrc_output batch[BATCH];
	struct mrc_sent sent = {};
	unsigned int spent = 0;

	while (mrc_qp_sends(qp) && ffz(qp->transmitting) < MRC_LANES) {
		unsigned int count;

		if (spent >= ROUND_PACKETS || (sent.bytes >= MRC_ROUND_BYTES &&
					       mrc_requester_unsent(&qp->requester))) {
			sent.more = true;
			break;
		}

		count = plan_batch(qp, env, batch);
		if (count) {
			sent.bytes += send_batch(qp, env, batch, count);
			sent.packets += count;
			mrc_qp_settle(qp, env);
		} else if (!mrc_requester_awaits_post(&qp->requester)) {
			mrc_qp_stay_awake(qp);
			break;
		} else if (qp->polled || mrc_qp_sleep(qp)) {
			break;
		}
		/* A ring that keeps changing its index must not keep us here. */
		spent += max(count, 1U);
	}
	return sent;
}

static bool is_cpu_bound(struct mrc_qp *qp, u64 now)
{
	struct mrc_duty *duty = &qp->duty;
	bool bound = duty->busy_ns * CPU_BOUND_DUTY > now - duty->since_ns;

	if (duty->packets < ROUND_PACKETS)
		return false;
	duty->since_ns = now;
	duty->busy_ns = 0;
	duty->packets = 0;
	return bound && !mrc_requester_awaits_post(&qp->requester);
}

/* Reprogramming is costly, so a deadline that moves on lets the timer fire early. */
static void arm_timer(struct mrc_qp *qp)
{
	u64 wake_ns = mrc_requester_wake_ns(&qp->requester);

	if (wake_ns >= qp->timer_ns)
		return;
	qp->timer_ns = wake_ns;
	hrtimer_start_range_ns(&qp->timer, wake_ns, TIMER_SLACK_NS, HRTIMER_MODE_ABS_SOFT);
}

static void trace_window_change(struct mrc_qp *qp)
{
	u32 window = mrc_cc_window(&qp->requester.stream.cc);

	if (mrc_qp_sends(qp) && window != qp->traced_window)
		trace_mrc_window(qp);
	qp->traced_window = window;
}

struct mrc_sent mrc_qp_send_round(struct mrc_qp *qp, struct mrc_env *env)
	__must_hold(&qp->lock)
{
	struct mrc_sent sent = transmit(qp, env);

	mrc_qp_settle(qp, env);
	if (mrc_qp_sends(qp))
		arm_timer(qp);
	return sent;
}

void mrc_qp_pump(struct mrc_qp *qp, struct mrc_env *env)
	__must_hold(&qp->lock)
{
	lockdep_assert_held(&qp->lock);

	if (trace_mrc_window_enabled())
		trace_window_change(qp);
	mrc_qp_settle(qp, env);
	if (!mrc_qp_sends(qp))
		return;

	if (qp->working || qp->transmitting) {
		WRITE_ONCE(qp->nudged, true);
		arm_timer(qp);
	} else if (is_cpu_bound(qp, env->now) || mrc_qp_send_round(qp, env).more) {
		mrc_qp_add_worker(qp);
	}
}

static enum hrtimer_restart expire(struct hrtimer *timer)
{
	struct mrc_qp *qp = container_of(timer, struct mrc_qp, timer);
	struct mrc_env env;

	mrc_qp_lock(qp, &env);
	qp->timer_ns = MRC_NEVER;
	if (mrc_qp_sends(qp) && !mrc_qp_defer_timer(qp)) {
		mrc_requester_on_timer(&qp->requester, &env);
		mrc_qp_pump(qp, &env);
	}
	mrc_qp_unlock(qp);
	return HRTIMER_NORESTART;
}

void mrc_qp_init_pump(struct mrc_qp *qp)
{
	qp->timer_ns = MRC_NEVER;
	hrtimer_setup(&qp->timer, expire, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	INIT_WORK(&qp->resumer, mrc_qp_resume_work);
	mrc_qp_init_workers(qp);
}

/* The QP is in RESET for good, so none of these arms another again. */
void mrc_qp_stop_pump(struct mrc_qp *qp)
{
	hrtimer_cancel(&qp->timer);
	disable_work_sync(&qp->resumer);
	mrc_qp_stop_workers(qp);
}
