// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Moves sending off the caller's CPU when that CPU is the limit.
 *
 * Sending inside the doorbell is quickest for one message. But a program that
 * streams then pays a system call and two replies for each, and one CPU does
 * everything. A worker lets posts gather into batches, and a second one joins
 * it while there is enough to copy. While a QP has a worker, nobody else sends
 * for it. A worker leaves as soon as it would have to wait for the peer.
 */

#include <linux/module.h>

#include "net/net.h"

/* Doorbells in a row, each on the heels of the last, that make a stream. */
#define STREAM_DOORBELLS	4
/* Workers that got fewer messages only added a wake-up to a round trip... */
#define WORTHWHILE_MESSAGES	4
/* ...and are not tried again for this many doorbells. */
#define PAUSE_DOORBELLS		1024
/* Rounds before a worker returns to the workqueue, even if no other is waiting. */
#define ROUNDS			8
/* A round of less is mostly spent under the QP's lock, which two cannot share. */
#define SHAREABLE_BYTES		(MRC_ROUND_BYTES / 2)
#define MAX_POLL_US		USEC_PER_SEC

static unsigned int poll_us __read_mostly;
module_param(poll_us, uint, 0644);
MODULE_PARM_DESC(poll_us, "Microseconds for which a thread polls an idle send queue (default 0)");

static struct workqueue_struct *workers __read_mostly;
/* Workers that are queued or running, and those of them that poll. */
static atomic_t employed, pollers;

int mrc_workers_init(void)
{
	workers = alloc_workqueue("mrc_send", WQ_UNBOUND | WQ_SYSFS, num_online_cpus());
	return workers ? 0 : -ENOMEM;
}

void mrc_workers_exit(void)
{
	destroy_workqueue(workers);
}

void mrc_qp_add_worker(struct mrc_qp *qp)
{
	u32 index = ffz(qp->working);

	lockdep_assert_held(&qp->lock);

	if (index >= min_t(u32, MRC_LANES, num_online_cpus()) || !mrc_qp_sends(qp))
		return;
	qp->working |= BIT(index);
	atomic_inc(&employed);
	atomic_inc(&qp->poster->workers);
	mrc_qp_stay_awake(qp);
	mrc_device_count(qp->dev, MRC_CNT_WORKER_STARTS);
	queue_work(workers, &qp->workers[index].work);
}

/* While the QP queues behind others, the silence is its own and must spend no retry. */
bool mrc_qp_defer_timer(struct mrc_qp *qp)
{
	lockdep_assert_held(&qp->lock);

	if (!work_pending(&qp->workers[0].work) && !work_pending(&qp->workers[1].work))
		return false;
	qp->timer_deferred = true;
	WRITE_ONCE(qp->nudged, true);
	return true;
}

static void dismiss(struct mrc_qp *qp, u32 index)
{
	struct mrc_poster *poster = qp->poster;

	qp->working &= ~BIT(index);
	qp->workers[index].round_ns = MRC_NEVER;
	atomic_dec(&employed);
	if (!atomic_dec_and_test(&poster->workers))
		return;
	if (READ_ONCE(poster->handed) < WORTHWHILE_MESSAGES)
		WRITE_ONCE(poster->streak, -PAUSE_DOORBELLS);
	WRITE_ONCE(poster->handed, 0);
}

/* One place in the workqueue is always left for the QPs that have work. */
static bool begin_polling(const struct mrc_qp *qp, u64 now, u64 until_ns)
{
	if (now >= until_ns || !mrc_qp_sends(qp))
		return false;
	return atomic_add_unless(&pollers, 1, num_online_cpus() - 1);
}

/* Spins without the lock, until there may be something to send or the time is up. */
static void poll_ring(struct mrc_qp *qp, u32 user_index, u64 until_ns)
{
	while (mrc_ring_user_index(&qp->sq.ring) == user_index && !READ_ONCE(qp->nudged) &&
	       !need_resched() && ktime_get_ns() < until_ns)
		cpu_relax();
	atomic_dec(&pollers);
}

static int spare_cpus(void)
{
	return (int)num_online_cpus() - atomic_read(&employed);
}

/* Returns false if there was nothing to send. */
static bool work_one_round(struct mrc_qp *qp, struct mrc_env *env, u32 index)
	__must_hold(&qp->lock)
{
	u32 handed = READ_ONCE(qp->poster->handed) - qp->requester.ring.sending;
	struct mrc_sent sent;

	qp->timer_deferred = false;

	qp->workers[index].round_ns = env->now;
	sent = mrc_qp_send_round(qp, env);
	if (!sent.packets)
		qp->workers[index].round_ns = MRC_NEVER;
	qp->workers[index].last_psn = sent.last_psn;

	WRITE_ONCE(qp->poster->handed,
		   min_t(u32, handed + qp->requester.ring.sending, WORTHWHILE_MESSAGES));
	if (sent.more && sent.bytes >= SHAREABLE_BYTES && spare_cpus() > 0)
		mrc_qp_add_worker(qp);
	return sent.packets || sent.more;
}

static void work(struct mrc_qp *qp, u32 index)
{
	u64 poll_ns = index ? 0 : min_t(u64, READ_ONCE(poll_us), MAX_POLL_US) * NSEC_PER_USEC;
	u32 round, user_index;
	struct mrc_env env;
	u64 until_ns;
	bool idle;

	for (round = 0; round < ROUNDS; round++) {
		mrc_qp_lock(qp, &env);
		WRITE_ONCE(qp->nudged, false);
		user_index = mrc_ring_user_index(&qp->sq.ring);
		idle = !mrc_qp_sends(qp) || !work_one_round(qp, &env, index);
		until_ns = qp->duty.sent_ns + poll_ns;
		if (idle && begin_polling(qp, env.now, until_ns)) {
			qp->polled = true;
			mrc_qp_stay_awake(qp);
		} else if (idle && qp->polled) {
			/* One more round, which asks for the doorbell. */
			qp->polled = false;
			idle = false;
		} else if (idle) {
			dismiss(qp, index);
			mrc_qp_unlock(qp);
			return;
		}
		/* On a virtual link, this is when the peer receives and answers. */
		mrc_qp_unlock(qp);

		if (idle)
			poll_ring(qp, user_index, until_ns);
		cond_resched();
		/* Or a QP that is refilled during its turn would get many times its share. */
		if (spare_cpus() < 0)
			break;
	}
	queue_work(workers, &qp->workers[index].work);
}

static void first_work(struct work_struct *item)
{
	work(container_of(item, struct mrc_qp, workers[0].work), 0);
}

static void second_work(struct work_struct *item)
{
	work(container_of(item, struct mrc_qp, workers[1].work), 1);
}

void mrc_qp_init_workers(struct mrc_qp *qp)
{
	INIT_WORK(&qp->workers[0].work, first_work);
	INIT_WORK(&qp->workers[1].work, second_work);
	qp->workers[0].round_ns = MRC_NEVER;
	qp->workers[1].round_ns = MRC_NEVER;
}

void mrc_qp_stop_workers(struct mrc_qp *qp)
{
	u32 index;

	for (index = 0; index < MRC_LANES; index++)
		disable_work_sync(&qp->workers[index].work);

	spin_lock_bh(&qp->lock);
	for (index = 0; index < MRC_LANES; index++)
		if (qp->working & BIT(index))
			dismiss(qp, index);
	spin_unlock_bh(&qp->lock);
}

static bool is_streaming(struct mrc_poster *poster, u64 now)
{
	s32 streak = READ_ONCE(poster->streak);

	if (streak >= STREAM_DOORBELLS && atomic_read(&poster->workers))
		return true;
	if (streak >= 0 && now > READ_ONCE(poster->eager_until_ns))
		streak = 0;
	else if (streak < STREAM_DOORBELLS)
		streak++;
	WRITE_ONCE(poster->streak, streak);
	return streak >= STREAM_DOORBELLS && num_online_cpus() > 1;
}

void mrc_qp_ring(struct mrc_qp *qp)
{
	struct mrc_env env;
	u64 begun, ended;
	bool streaming;

	mrc_qp_lock(qp, &env);
	mrc_count(&env, MRC_CNT_DOORBELLS);
	begun = env.now;
	streaming = is_streaming(qp->poster, begun);
	if (streaming && !qp->working)
		mrc_qp_add_worker(qp);
	mrc_qp_pump(qp, &env);
	if (READ_ONCE(poll_us) && !qp->working)
		mrc_qp_add_worker(qp);
	mrc_qp_unlock(qp);
	if (streaming)
		return;

	/* A program that is back sooner spends two thirds of its time in here. */
	ended = ktime_get_ns();
	WRITE_ONCE(qp->poster->eager_until_ns, ended + (ended - begun) / 2);
}
