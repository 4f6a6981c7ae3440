/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Within the floor: the QP.
 *
 * Lock order: mrc_verbs_qp.mutex, mrc_qp.lock, then a CQ's, an SRQ's or the scheduler's.
 * The spinlocks are always taken with softirqs off. Nothing is sent under them,
 * and the only payloads copied under them are those of datagrams that arrive.
 *
 * Why teardown is safe. Packets and workers find a QP under RCU and hold no
 * reference. They act only after seeing a live state under the lock, and what
 * they then do outside it is recorded in placing and transmitting. So to stop a QP:
 *  1. set RESET or ERR under the lock: nothing new begins, and the timer is not
 *     armed again;
 *  2. wait until it is no longer busy: no CPU touches its queues or the
 *     user's memory. In ERR nobody need wait, as the last one out flushes.
 * Destroy then unpublishes it, cancels its timer and its tickets, and frees it
 * after a grace period. A latecomer finds just the lock and RESET.
 */
#ifndef MRC_DATAPATH_QP_H
#define MRC_DATAPATH_QP_H

#include <linux/hrtimer.h>
#include <linux/sizes.h>
#include <linux/workqueue.h>

#include "datapath/dest.h"
#include "datapath/ring.h"

/* The CPUs that can send for one QP at a time. */
#define MRC_QP_SENDERS 2
/* The cost of one turn of sending: its payload, with short packets rounded up. */
#define MRC_QUANTUM SZ_64K

/* Softirqs are often later than this, so a shorter silence means nothing. */
#define MRC_TIMER_FLOOR_NS (500 * NSEC_PER_USEC)

struct mrc_kernel_qp;
struct mrc_process;
struct mrc_qp_datagrams;

/* A QP's place in the scheduler's queue. Its members change without the QP's lock. */
struct mrc_ticket {
	/* These two are under the scheduler's lock. */
	struct list_head node;
	bool queued;
	u8 index;
	u64 turn_ns;		/* when the worker began that is serving it, or 0 */
};

struct mrc_qp_sched {
	struct mrc_ticket tickets[MRC_QP_SENDERS];
	struct mrc_process *process;	/* under the scheduler's lock; NULL once it is detached */
	u64 sent_ns;		/* the latest packet */
	s32 allowance;
	u8 issued;		/* bit N: ticket N is queued or being served */
	bool polled;		/* a worker watches the send ring, so no doorbell is asked for */
	/* The doorbell writes these two without the lock, once its packets are delivered. */
	bool ringing;
	u64 rested_ns;		/* the allowance is renewed from then on */
};

/* What one turn has sent. */
struct mrc_turn {
	u32 cost;
	u32 bytes;
	bool more;		/* only its budget has stopped it */
};

/*
 * A WQE that the requester has no part in, such as a bind, is done as it is fetched. It stays
 * in the ring until the messages before it have completed.
 */
struct mrc_send_queue {
	struct mrc_ring ring;
	/*
	 * A checked copy of each WQE that the requester holds, by message number.
	 * None changes until it completes, so a sending CPU reads them unlocked.
	 */
	void *wqes;
	/* The requester's ring. It is in the same allocation, and so is each WQE's index. */
	struct mrc_message *messages;
	u32 pinned[MRC_QP_SENDERS];	/* the oldest message that each CPU is copying */
	u32 fetched;		/* the index of the next WQE to be taken */
	/* The ring's index and the CQ's, just after the latest completion that was signalled. */
	u32 signalled_index;
	u32 signalled_cq_index;
	u32 fault_index;
	u16 max_sge;
	u16 max_inline;
	u8 fault;		/* enum ib_wc_status: if not 0, how that WQE is to fail */
	bool stalled;		/* the next WQE waits until all before it have completed */
	bool is_small;		/* wqes is the creator's memory */
	bool signal_all;
	bool takes_immediates;
};

/* The receive that a Send is filling. Only the packet that is next in order touches it. */
struct mrc_receive {
	u32 placed;
	u32 length;		/* of the Send */
	bool open;
	bool failed;		/* its completion has told the program why the QP is to fail */
	struct mrc_recv_wqe wqe;	/* a checked copy */
	struct mrc_sge *sges;
	struct mrc_sge only_sge;	/* spares most QPs an allocation */
};

struct mrc_recv_queue {
	struct mrc_ring ring;
	struct mrc_srq *srq;	/* if not NULL, receives come from there */
	struct mrc_receive receive;
	u32 max_sge;
	bool last_wqe_reported;
};

/* Both ends of a QP's response streams, which are NULL until they are needed. */
struct mrc_qp_responses {
	struct mrc_requester *sender;	/* answers the peer's Reads and atomics */
	struct mrc_message *messages;	/* its ring */
	struct mrc_responder *receiver;	/* takes the answers to ours */
	u32 first_psn;			/* of those, in the next connection */
	/* What the sender needs of the QP's attributes. */
	u32 link_mbps;
	struct mrc_retry_config retry;
};

/* A QP is a user of those that it has named, and from RTR on of the defaults. */
struct mrc_qp_profiles {
	struct mrc_profile *ev;
	struct mrc_profile *cc;
};

struct mrc_qp {
	/* Covers all below that can change, unless its comment says otherwise. */
	spinlock_t lock;
	enum ib_qp_state state;
	u32 placing;		/* payloads that are being copied */
	u8 transmitting;	/* bit N: a CPU is sending, and has sq.pinned[N] */
	bool established;	/* a request has arrived */
	bool draining;
	bool announce_drain;
	bool stopping;		/* it is to stop once its responses or datagrams have landed */
	u8 remote_access;	/* enum ib_access_flags */

	struct mrc_device *dev;
	struct ib_qp *ibqp;	/* not to be followed in RESET */
	const struct ib_pd *pd;
	u32 qpn;
	enum mrc_qp_kind kind;
	struct mrc_connection connection;

	struct mrc_cq *send_cq;
	struct mrc_cq *recv_cq;
	struct mrc_send_queue sq;
	struct mrc_recv_queue rq;
	struct mrc_requester requester;
	struct mrc_responder responder;
	struct mrc_qp_responses responses;
	struct mrc_qp_datagrams *datagrams;	/* a UD QP has this in place of those three */
	struct mrc_kernel_qp *kernel;	/* if the kernel posts to it */
	struct mrc_timewait timewait;
	u32 held_bytes;		/* its part of the device's */
	u32 traced_window;

	u64 now_ns;		/* the latest time that the engine has been told */
	struct hrtimer timer;
	u64 timer_ns;		/* when it will fire, or MRC_NEVER */
	struct mrc_qp_sched sched;
	struct work_struct resumer;	/* places the held packets that arrivals have left */
	struct rcu_head rcu;

	/* These belong to whoever may call mrc_qp_modify(). */
	struct mrc_qp_attributes attributes;
	struct mrc_qp_profiles profiles;
};

static inline bool mrc_qp_sends(const struct mrc_qp *qp)
{
	return qp->state == IB_QPS_RTS || qp->state == IB_QPS_SQD;
}

/* Whether its requester is running. */
static inline bool mrc_qp_requests(const struct mrc_qp *qp)
{
	return mrc_qp_sends(qp) && qp->kind != MRC_QP_KIND_UD;
}

static inline bool mrc_qp_receives(const struct mrc_qp *qp)
{
	return qp->state == IB_QPS_RTR || mrc_qp_sends(qp);
}

static inline bool mrc_qp_answers(const struct mrc_qp *qp)
{
	return qp->responses.sender && mrc_qp_receives(qp);
}

/* Whether it has a stream for the scheduler to serve. */
static inline bool mrc_qp_transmits(const struct mrc_qp *qp)
{
	return mrc_qp_sends(qp) || mrc_qp_answers(qp);
}

static inline bool mrc_qp_busy(const struct mrc_qp *qp)
{
	return qp->placing || qp->transmitting;
}

/* Under the lock, so that the engine never sees time go back. */
static inline void mrc_qp_read_clock(struct mrc_qp *qp, struct mrc_env *env)
{
	qp->now_ns = ktime_get_ns();
	env->now = qp->now_ns;
}

/* qp.c */
int mrc_qps_init(void);
void mrc_qps_exit(void);
/* Takes RCU and the lock, with softirqs off, and reads the clock. */
void mrc_qp_lock(struct mrc_qp *qp, struct mrc_env *env) __acquires(&qp->lock) __acquires(RCU);
void mrc_qp_unlock(struct mrc_qp *qp) __releases(&qp->lock) __releases(RCU);

/* qp_modify.c. These may sleep. */
/* Enters RESET or ERR, and returns once its packets have landed and no CPU uses the queues. */
void mrc_qp_stop(struct mrc_qp *qp, enum ib_qp_state state);
void mrc_qp_put_profiles(struct mrc_device *dev, const struct mrc_qp_profiles *profiles);

/* qp_state.c. These need the lock. */
void mrc_qp_set_state(struct mrc_qp *qp, enum ib_qp_state state);
void mrc_qp_event(struct mrc_qp *qp, enum ib_event_type type);
/* Both enter ERR. The second is for a fault that no completion will explain. */
void mrc_qp_enter_error(struct mrc_qp *qp);
void mrc_qp_fail(struct mrc_qp *qp, enum ib_event_type type);
/* Completes, fails, flushes and wakes as the last event demands. */
void mrc_qp_settle(struct mrc_qp *qp, const struct mrc_env *env);
/* Empties the queues of an idle QP without completions, and forgets its peer's state. */
void mrc_qp_discard(struct mrc_qp *qp, const struct mrc_env *env);

/* wqe.c. These need RCU, and the last three a busy QP or its lock. */
/* Copies a WQE from the ring, and checks it. Gives the length of its message. */
enum ib_wc_status mrc_wqe_copy(const struct mrc_qp *qp, struct mrc_send_wqe *wqe, u32 index,
			       u32 *length);
/* Takes any byte, as a WQE that is flushed may never have been checked. */
u8 mrc_wqe_completion(u8 opcode);
/* These take a checked WQE. A local one makes no message, and is executed in its stead. */
bool mrc_wqe_is_local(const struct mrc_send_wqe *wqe);
enum ib_wc_status mrc_wqe_execute(const struct mrc_qp *qp, const struct mrc_send_wqe *wqe);
struct mrc_message mrc_wqe_message(const struct mrc_send_wqe *wqe, u32 length);
/* The buffers of a Read or an atomic that cannot complete meanwhile. */
const struct mrc_sge *mrc_sq_sges(const struct mrc_qp *qp, u32 message);
/* Whether any of them is in a region without relaxed ordering. */
bool mrc_sq_is_ordered(const struct mrc_qp *qp, u32 message);

static inline struct mrc_send_wqe *mrc_sq_wqe(const struct mrc_send_queue *sq, u32 message)
{
	return sq->wqes + (size_t)(message & (sq->ring.entries - 1)) * sq->ring.stride;
}

/* For a WQE of a UD QP, in its ring or copied. */
static inline void *mrc_wqe_target(const struct mrc_ring *ring, const struct mrc_send_wqe *wqe)
{
	return (void *)wqe + ring->stride - sizeof(struct mrc_datagram_target);
}

/* send_queue.c. All but the first two need the lock. */
int mrc_sq_create(struct mrc_send_queue *sq, const struct mrc_qp_setup *setup,
		  struct mrc_ring_info *info);
void mrc_sq_destroy(struct mrc_send_queue *sq);
/* Hands posted WQEs to the requester, until this many messages are waiting. */
void mrc_sq_fetch(struct mrc_qp *qp, u32 lookahead);
/* For a UD QP: the next WQE, which is message 0 until it is passed or has failed. Or NULL. */
const struct mrc_send_wqe *mrc_sq_peek(struct mrc_qp *qp, u32 *length);
void mrc_sq_pass(struct mrc_qp *qp);
/* The next WQE fails in its turn, once those before it are done. */
void mrc_sq_fail_next(struct mrc_qp *qp, enum ib_wc_status status);
/* Asks for the doorbell. Returns false if a WQE was posted meanwhile. */
bool mrc_sq_sleep(struct mrc_qp *qp);
/* The driver will look at the ring unasked. */
void mrc_sq_stay_awake(struct mrc_qp *qp);
/* A message's local memory has gone. */
void mrc_sq_fail_message(struct mrc_qp *qp, u32 message);
void mrc_sq_complete(struct mrc_qp *qp);
void mrc_sq_flush(struct mrc_qp *qp);
void mrc_sq_discard(struct mrc_send_queue *sq);
/* Whether the program has polled the completion of all that the driver has taken. */
bool mrc_sq_is_reaped(const struct mrc_qp *qp);

/* The WQEs that have been taken and have not completed. The ring's index stands at the oldest. */
static inline u32 mrc_sq_held(const struct mrc_qp *qp)
{
	return qp->sq.fetched - qp->sq.ring.index;
}

/* When the oldest turn of a worker began that is not over, or 0. */
static inline u64 mrc_qp_turn_ns(const struct mrc_qp *qp)
{
	u64 oldest = 0;
	u32 i;

	for (i = 0; i < MRC_QP_SENDERS; i++) {
		u64 turn_ns = READ_ONCE(qp->sched.tickets[i].turn_ns);

		oldest = min_not_zero(oldest, turn_ns);
	}
	return oldest;
}

/* Whether the doorbell has been asked for, and nothing has been posted since. */
static inline bool mrc_sq_is_asleep(const struct mrc_qp *qp)
{
	return qp->sq.ring.flags & MRC_RING_DOORBELL &&
	       mrc_ring_posted(&qp->sq.ring) == mrc_sq_held(qp);
}

/* recv_queue.c. All but the first two need the lock. */
int mrc_rq_create(struct mrc_recv_queue *rq, struct mrc_ring_heap *heap,
		  struct ib_qp_init_attr *init, struct mrc_ring_info *info);
void mrc_rq_destroy(struct mrc_recv_queue *rq);
bool mrc_rq_is_empty(struct mrc_recv_queue *rq);
/* Consumes a receive for a Write's immediate. */
enum mrc_fault mrc_rq_deliver(struct mrc_qp *qp, const struct mrc_immediate *immediate);
/* Opens rq.receive for a Send of this length. */
enum mrc_fault mrc_rq_open(struct mrc_qp *qp, u32 length);
/* Completes it. The caller gives the status, and the immediate if there is one. */
bool mrc_rq_close(struct mrc_qp *qp, struct mrc_cqe *cqe, bool solicited);
void mrc_rq_flush(struct mrc_qp *qp);
void mrc_rq_discard(struct mrc_recv_queue *rq);

/* The domain of its receives' keys. */
static inline const struct ib_pd *mrc_rq_pd(const struct mrc_qp *qp)
{
	return qp->rq.srq ? qp->rq.srq->ibsrq.pd : qp->pd;
}

static inline u32 mrc_recv_wqe_stride(u32 max_sge)
{
	return sizeof(struct mrc_recv_wqe) + max_sge * sizeof(struct mrc_sge);
}

/* srq.c. Needs the SRQ's lock, and follows the taking of a receive. */
void mrc_srq_check_limit(struct mrc_srq *srq);

/* cq.c. These need the QP's lock, and return false if the CQ has overflowed. */
/* Retires the oldest WQE of the send ring. */
bool mrc_cq_complete_send(struct mrc_qp *qp, struct mrc_cqe *cqe);
bool mrc_cq_complete_recv(struct mrc_qp *qp, struct mrc_cqe *cqe, bool solicited);
/* Whether the program has polled all before this index. */
bool mrc_cq_is_polled(struct mrc_cq *cq, u32 index);
/* How many completions await the program, if it tells the truth. */
u32 mrc_cq_unpolled(struct mrc_cq *cq);

/* kernel_post.c */
int mrc_kernel_qp_create(struct mrc_qp *qp);
/* Takes any QP. */
void mrc_kernel_qp_destroy(struct mrc_qp *qp);

/* region.c */
int mrc_regions_init(struct mrc_datapath *datapath);

/* send.c */
int mrc_send_init(void);
void mrc_send_exit(void);
/* The next two need the lock, and the first drops it in between. */
/*
 * Sends what may be sent, up to about a budget but at least one run. If the QP
 * would then rest until its next turn, the last packet asks for an answer.
 */
struct mrc_turn mrc_qp_send_turn(struct mrc_qp *qp, struct mrc_env *env, s32 budget, bool rests)
	__must_hold(&qp->lock);
void mrc_qp_set_timer(struct mrc_qp *qp);
void mrc_qp_arm_timer(struct mrc_qp *qp);

/* scheduler.c */
int mrc_sched_init(void);
void mrc_sched_exit(void);
/* For the process that creates the QP, and then for a QP that is in RESET for good. */
int mrc_sched_attach(struct mrc_qp *qp);
void mrc_sched_detach(struct mrc_qp *qp);
/* Has a worker run the QP's resumer. */
void mrc_sched_resume(struct mrc_qp *qp);
/*
 * Settles the QP after an event, and has it send what it now may. Drops the lock in between.
 * Returns false if it has left the sending to a ticket, or to a CPU that is at it already.
 */
bool mrc_sched_kick(struct mrc_qp *qp, struct mrc_env *env) __must_hold(&qp->lock);

/* records.c and reorder.c */
extern struct mrc_pool mrc_records;
int mrc_records_init(void);
void mrc_records_exit(void);
int mrc_reorder_init(struct mrc_reorder *reorder);
void mrc_reorder_free(struct mrc_reorder *reorder);

#endif /* MRC_DATAPATH_QP_H */
