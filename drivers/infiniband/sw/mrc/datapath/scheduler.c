// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides who sends for a QP, and when.
 *
 * Sending at once, in the doorbell or on a reply, is quickest for one message.
 * But a program that streams would pay a system call and two replies for each,
 * and one CPU would do all the work. So a QP has an allowance of one quantum to
 * send at once, which is renewed whenever it has rested. When that is spent, it
 * takes a ticket, and its posts gather while it waits. Workers serve the
 * processes in turn, and the tickets of each process in turn, a quantum at a time.
 */

#include <linux/module.h>

#include "datapath/qp.h"

/* Sending at once costs a system call or an interrupt, and two replies, however little is sent. */
#define MIN_KICK_COST (MRC_QUANTUM / 4)
/* A burst is a little short of a quantum, and a turn is not to begin another for the rest. */
#define TURN_BUDGET (MRC_QUANTUM - MRC_QUANTUM / 10)
/* While nobody waits, a turn is longer, and its bursts share the peer's reply. */
#define LONE_TURN_BUDGET (4 * TURN_BUDGET)
/* A program with so many completions waiting is not waiting for one. */
#define MIN_UNPOLLED 16

static unsigned int mrc_poll_us __read_mostly;
module_param_named(poll_us, mrc_poll_us, uint, 0644);
MODULE_PARM_DESC(poll_us, "Microseconds for which a thread polls an idle send queue (default 0)");

/* The QPs that one process has created. The kernel's own count as those of process 0. */
struct mrc_process {
	struct list_head node;		/* empty while it has no ticket waiting */
	struct list_head tickets;
	pid_t id;
	unsigned int qps;
};

/* Covers the table, and each process's count of QPs. */
static DEFINE_MUTEX(mrc_processes_mutex);
static DEFINE_XARRAY(mrc_processes);

static struct {
	/* Covers the lists, queued and busy. Taken last, with softirqs off. */
	spinlock_t lock;
	struct list_head waiting;	/* processes, the next to be served first */
	int queued;			/* their tickets */
	/* There are as many workers as CPUs, but none is bound to one. */
	struct work_struct *workers;
	struct cpumask busy;		/* those that are queued or running */
	struct workqueue_struct *wq;
} mrc_sched;

/* A CPU's last doorbell. The QP may be gone, and is only compared. */
struct mrc_ringer {
	const struct mrc_qp *qp;
	u64 rested_ns;
};

static DEFINE_PER_CPU(struct mrc_ringer, mrc_ringers);

/* Whether another QP's ticket is waiting. It only guides, so a stale answer does no harm. */
static bool mrc_sched_is_contended(const struct mrc_qp *qp)
{
	int others = READ_ONCE(mrc_sched.queued);
	u32 i;

	for (i = 0; others && i < MRC_QP_SENDERS; i++)
		others -= READ_ONCE(qp->sched.tickets[i].queued);
	return others > 0;
}

static struct mrc_qp *mrc_ticket_qp(struct mrc_ticket *ticket)
{
	return container_of(ticket - ticket->index, struct mrc_qp, sched.tickets[0]);
}

static void mrc_sched_enqueue(struct mrc_ticket *ticket)
{
	struct mrc_process *process = mrc_ticket_qp(ticket)->sched.process;

	lockdep_assert_held(&mrc_sched.lock);

	if (!process)
		return;
	WRITE_ONCE(ticket->queued, true);
	WRITE_ONCE(mrc_sched.queued, mrc_sched.queued + 1);
	list_add_tail(&ticket->node, &process->tickets);
	if (list_empty(&process->node))
		list_add_tail(&process->node, &mrc_sched.waiting);
}

static void mrc_sched_remove(struct mrc_ticket *ticket, struct mrc_process *process)
{
	lockdep_assert_held(&mrc_sched.lock);

	if (!ticket->queued)
		return;
	WRITE_ONCE(ticket->queued, false);
	WRITE_ONCE(mrc_sched.queued, mrc_sched.queued - 1);
	list_del(&ticket->node);
	if (list_empty(&process->tickets))
		list_del_init(&process->node);
}

/* Returns NULL if none is waiting, and the worker then counts as idle. Needs RCU. */
static struct mrc_ticket *mrc_sched_dequeue(u32 worker)
{
	struct mrc_ticket *ticket = NULL;
	struct mrc_process *process;

	spin_lock_bh(&mrc_sched.lock);
	process = list_first_entry_or_null(&mrc_sched.waiting, struct mrc_process, node);
	if (process) {
		ticket = list_first_entry(&process->tickets, struct mrc_ticket, node);
		list_move_tail(&process->node, &mrc_sched.waiting);
		mrc_sched_remove(ticket, process);
	} else {
		__cpumask_clear_cpu(worker, &mrc_sched.busy);
	}
	spin_unlock_bh(&mrc_sched.lock);
	return ticket;
}

/* A QP's second ticket is issued only if a worker is idle to serve it. */
static void mrc_sched_issue(struct mrc_qp *qp)
{
	u32 worker, workers = num_online_cpus();
	u32 index = ffz(qp->sched.issued);

	lockdep_assert_held(&qp->lock);

	if (index >= MRC_QP_SENDERS || !mrc_qp_transmits(qp))
		return;

	spin_lock(&mrc_sched.lock);
	worker = find_first_zero_bit(cpumask_bits(&mrc_sched.busy), workers);
	if (worker < workers || !qp->sched.issued) {
		qp->sched.issued |= BIT(index);
		mrc_sched_enqueue(&qp->sched.tickets[index]);
		mrc_sq_stay_awake(qp);
		mrc_device_count(qp->dev, MRC_CNT_WORKER_STARTS);
	}
	if (worker < workers)
		__cpumask_set_cpu(worker, &mrc_sched.busy);
	spin_unlock(&mrc_sched.lock);

	if (worker < workers)
		queue_work(mrc_sched.wq, &mrc_sched.workers[worker]);
}

/* The last worker never polls, so that one CPU is left to the programs. */
static bool mrc_sched_polls(const struct mrc_qp *qp, u64 now, u32 worker)
{
	u64 poll_ns = min_t(u64, READ_ONCE(mrc_poll_us), USEC_PER_SEC) * NSEC_PER_USEC;

	return now < qp->sched.sent_ns + poll_ns && worker + 1 < num_online_cpus();
}

/* Returns whether the ticket is to wait for another turn. */
static bool mrc_sched_take_turn(struct mrc_qp *qp, struct mrc_env *env, u32 index, u32 worker)
	__must_hold(&qp->lock)
{
	bool contended = mrc_sched_is_contended(qp);
	bool alone = qp->sched.issued == BIT(index);
	struct mrc_turn turn;

	/* No QP is served twice in one round. */
	if (!mrc_qp_transmits(qp) || (contended && !alone))
		return false;

	qp->sched.polled = mrc_sched_polls(qp, env->now, worker);
	turn = mrc_qp_send_turn(qp, env, contended ? TURN_BUDGET : LONE_TURN_BUDGET, true);
	/* A turn of fewer bytes is mostly spent under the QP's lock, which two cannot share. */
	if (turn.more && turn.bytes >= MRC_QUANTUM / 2)
		mrc_sched_issue(qp);
	return turn.cost || (qp->sched.polled && qp->sched.issued == BIT(index));
}

static void mrc_sched_serve(struct mrc_ticket *ticket, u32 worker)
{
	struct mrc_qp *qp = mrc_ticket_qp(ticket);
	struct mrc_env env;
	bool again;

	mrc_qp_lock(qp, &env);
	WRITE_ONCE(ticket->turn_ns, env.now);
	again = mrc_sched_take_turn(qp, &env, ticket->index, worker);
	if (!again) {
		qp->sched.issued &= ~BIT(ticket->index);
		WRITE_ONCE(ticket->turn_ns, 0);
		if (!qp->sched.issued)
			qp->sched.polled = false;
		mrc_qp_set_timer(qp);
	}
	/* On a virtual link, this is when the peer receives and answers. */
	mrc_qp_unlock(qp);
	if (!again)
		return;

	spin_lock_bh(&qp->lock);
	WRITE_ONCE(ticket->turn_ns, 0);
	mrc_qp_set_timer(qp);
	spin_lock(&mrc_sched.lock);
	mrc_sched_enqueue(ticket);
	spin_unlock(&mrc_sched.lock);
	spin_unlock_bh(&qp->lock);
}

/* It returns to the workqueue at each tick, which lets that move it to other CPUs. */
static void mrc_sched_work(struct work_struct *work)
{
	u32 worker = work - mrc_sched.workers;
	unsigned long tick = jiffies;
	struct mrc_ticket *ticket;

	do {
		rcu_read_lock();
		ticket = mrc_sched_dequeue(worker);
		if (ticket)
			mrc_sched_serve(ticket, worker);
		rcu_read_unlock();
		cond_resched();
	} while (ticket && !time_after(jiffies, tick));

	if (ticket)
		queue_work(mrc_sched.wq, work);
}

/* A QP that is back sooner than this spends over two thirds of its time on sending. */
static u64 mrc_sched_rest_after(u64 begun, u64 ended)
{
	return ended + (ended - begun) / 2;
}

static bool mrc_sched_has_rested(const struct mrc_qp *qp, u64 now)
{
	return !READ_ONCE(qp->sched.ringing) && now >= READ_ONCE(qp->sched.rested_ns);
}

static void mrc_sched_send_at_once(struct mrc_qp *qp, struct mrc_env *env, bool reaped)
	__must_hold(&qp->lock)
{
	struct mrc_qp_sched *sched = &qp->sched;
	u64 begun = env->now;
	struct mrc_turn turn;
	s32 allowance;

	if (reaped || mrc_sched_has_rested(qp, env->now))
		sched->allowance = MRC_QUANTUM;
	allowance = sched->allowance;

	if (!allowance && mrc_ring_posted(&qp->sq.ring) != mrc_sq_held(qp) &&
	    mrc_requester_awaits_post(&qp->requester)) {
		mrc_sched_issue(qp);
		mrc_qp_arm_timer(qp);
		return;
	}

	/* Else with none left it still sends one run, which shows if there is work for a ticket. */
	turn = mrc_qp_send_turn(qp, env, allowance, mrc_sched_is_contended(qp));
	if (!turn.cost)
		return;
	sched->allowance = max(allowance - max_t(s32, turn.cost, MIN_KICK_COST), 0);
	WRITE_ONCE(sched->rested_ns, mrc_sched_rest_after(begun, env->now));
	if (!sched->issued && (turn.more || !allowance || READ_ONCE(mrc_poll_us)))
		mrc_sched_issue(qp);
}

static void mrc_sched_trace_window(struct mrc_qp *qp)
{
	struct mrc_requester_info info;

	if (!mrc_qp_requests(qp))
		return;
	mrc_requester_query(&qp->requester, &info);
	if (info.cc.window != qp->traced_window)
		trace_mrc_window(qp->dev, qp->qpn, &info);
	qp->traced_window = info.cc.window;
}

static bool mrc_qp_is_quiet(const struct mrc_qp *qp)
{
	if (qp->kind == MRC_QP_KIND_UD)
		return false;
	if (mrc_qp_answers(qp) && !mrc_requester_is_idle(qp->responses.sender))
		return false;
	return !mrc_qp_sends(qp) || (mrc_requester_is_idle(&qp->requester) && mrc_sq_is_asleep(qp));
}

/* A program that has waited for its last completion is no stream, however quick it is. */
static bool mrc_qp_is_reaped(const struct mrc_qp *qp)
{
	if (mrc_qp_answers(qp) && !mrc_responses_are_lone(qp->responses.sender))
		return false;
	return mrc_sq_is_reaped(qp);
}

bool mrc_sched_kick(struct mrc_qp *qp, struct mrc_env *env)
	__must_hold(&qp->lock)
{
	bool reaped;

	lockdep_assert_held(&qp->lock);

	if (trace_mrc_window_enabled())
		mrc_sched_trace_window(qp);
	mrc_qp_settle(qp, env);
	if (!mrc_qp_transmits(qp))
		return true;

	/* So it is after most replies to a lone message. */
	if (mrc_qp_is_quiet(qp)) {
		mrc_qp_arm_timer(qp);
		return true;
	}

	reaped = mrc_qp_is_reaped(qp);
	if (qp->transmitting || (qp->sched.issued && !reaped)) {
		mrc_qp_arm_timer(qp);
		return false;
	}
	mrc_sched_send_at_once(qp, env, reaped);
	return true;
}

/*
 * A program may stream one message on each of many QPs, and never use up an allowance. It
 * shows by ringing for one after the other with no rest, while its completions pile up.
 */
static bool mrc_qp_is_one_of_many(const struct mrc_qp *qp, u64 now)
{
	const struct mrc_ringer *last = this_cpu_ptr(&mrc_ringers);

	return last->qp != qp && now < last->rested_ns && mrc_qp_sends(qp) &&
	       mrc_cq_unpolled(qp->send_cq) >= MIN_UNPOLLED;
}

void mrc_qp_doorbell(struct mrc_qp *qp)
{
	struct mrc_env env;
	u64 begun, rested_ns;

	mrc_qp_lock(qp, &env);
	mrc_count(&env, MRC_CNT_DOORBELLS);
	begun = env.now;
	if (!qp->sched.issued && mrc_qp_is_one_of_many(qp, begun))
		mrc_sched_issue(qp);
	/* Whoever is to send will look at the ring, so further posts can gather. */
	else if (!mrc_sched_kick(qp, &env))
		mrc_sq_stay_awake(qp);

	/* On a virtual link the peer receives and answers in the unlock, which is no rest. */
	WRITE_ONCE(qp->sched.ringing, true);
	mrc_qp_unlock(qp);
	rested_ns = mrc_sched_rest_after(begun, ktime_get_ns());
	WRITE_ONCE(qp->sched.rested_ns, rested_ns);
	WRITE_ONCE(qp->sched.ringing, false);
	this_cpu_write(mrc_ringers.qp, qp);
	this_cpu_write(mrc_ringers.rested_ns, rested_ns);
}

static enum hrtimer_restart mrc_sched_timer(struct hrtimer *timer)
{
	struct mrc_qp *qp = container_of(timer, struct mrc_qp, timer);
	struct mrc_env env;
	bool urgent;

	mrc_qp_lock(qp, &env);
	qp->timer_ns = MRC_NEVER;
	urgent = mrc_qp_requests(qp) && mrc_requester_on_timer(&qp->requester, &env);
	if (mrc_qp_answers(qp))
		urgent |= mrc_requester_on_timer(qp->responses.sender, &env);
	/* What ends a silence waits for no turn, or that wait would spend retries. */
	if (urgent && qp->sched.issued)
		mrc_qp_send_turn(qp, &env, 0, true);
	if (mrc_qp_transmits(qp))
		mrc_sched_kick(qp, &env);
	mrc_qp_unlock(qp);
	return HRTIMER_NORESTART;
}

static struct mrc_process *mrc_process_get(pid_t id)
{
	struct mrc_process *process;

	guard(mutex)(&mrc_processes_mutex);
	process = xa_load(&mrc_processes, id);
	if (!process) {
		process = kzalloc(sizeof(*process), GFP_KERNEL_ACCOUNT);
		if (!process || xa_insert(&mrc_processes, id, process, GFP_KERNEL)) {
			kfree(process);
			return NULL;
		}
		INIT_LIST_HEAD(&process->node);
		INIT_LIST_HEAD(&process->tickets);
		process->id = id;
	}
	process->qps++;
	return process;
}

static void mrc_process_put(struct mrc_process *process)
{
	guard(mutex)(&mrc_processes_mutex);
	if (!--process->qps)
		kfree(xa_erase(&mrc_processes, process->id));
}

int mrc_sched_attach(struct mrc_qp *qp)
{
	u32 i;

	qp->timer_ns = MRC_NEVER;
	hrtimer_setup(&qp->timer, mrc_sched_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	for (i = 0; i < MRC_QP_SENDERS; i++)
		qp->sched.tickets[i].index = i;
	qp->sched.process = mrc_process_get(qp->kernel ? 0 : task_tgid_nr(current));
	return qp->sched.process ? 0 : -ENOMEM;
}

/* A worker that has a ticket in hand holds RCU, finds RESET, and cannot queue it again. */
void mrc_sched_detach(struct mrc_qp *qp)
{
	struct mrc_process *process = qp->sched.process;
	u32 i;

	hrtimer_cancel(&qp->timer);
	spin_lock_bh(&mrc_sched.lock);
	qp->sched.process = NULL;
	for (i = 0; i < MRC_QP_SENDERS; i++)
		mrc_sched_remove(&qp->sched.tickets[i], process);
	spin_unlock_bh(&mrc_sched.lock);
	mrc_process_put(process);
}

void mrc_sched_resume(struct mrc_qp *qp)
{
	queue_work(mrc_sched.wq, &qp->resumer);
}

int mrc_sched_init(void)
{
	u32 i;

	mrc_sched.workers = kcalloc(nr_cpu_ids, sizeof(*mrc_sched.workers), GFP_KERNEL);
	if (!mrc_sched.workers)
		return -ENOMEM;
	/* Storage may be using a QP to free memory. */
	mrc_sched.wq = alloc_workqueue("mrc_send", WQ_UNBOUND | WQ_MEM_RECLAIM | WQ_SYSFS, 0);
	if (!mrc_sched.wq) {
		kfree(mrc_sched.workers);
		return -ENOMEM;
	}

	spin_lock_init(&mrc_sched.lock);
	INIT_LIST_HEAD(&mrc_sched.waiting);
	for (i = 0; i < nr_cpu_ids; i++)
		INIT_WORK(&mrc_sched.workers[i], mrc_sched_work);
	return 0;
}

void mrc_sched_exit(void)
{
	destroy_workqueue(mrc_sched.wq);
	kfree(mrc_sched.workers);
	xa_destroy(&mrc_processes);
}
