/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The QP, where verbs/ and net/ meet.
 *
 * Lock order: mrc_user_qp.mutex, mrc_qp.lock, mrc_cq.lock. The two spinlocks
 * are always taken with softirqs off. Nothing is sent or copied under them.
 *
 * Why teardown is safe. Packets find a QP under RCU and hold no reference.
 * They act only after seeing a live state under the lock, and what they then
 * do outside it is recorded in placing and transmitting. So to stop a QP:
 *  1. set RESET or ERR under the lock: nothing new begins, and neither the
 *     timer nor a worker is armed again;
 *  2. wait until it is no longer busy: no CPU touches its queues or the
 *     user's memory. In ERR nobody need wait, as the last one out flushes.
 * Destroy then unpublishes it, cancels the timer and the workers, and
 * frees it after a grace period. A latecomer finds just the lock and RESET.
 */
#ifndef MRC_QP_H
#define MRC_QP_H

#include <linux/hrtimer.h>
#include <linux/workqueue.h>

#include "device.h"
#include "proto/responder.h"
#include "proto/requester.h"
#include "verbs/ring.h"

/* The CPUs that can send for one QP at a time. */
#define MRC_LANES 2
/* Payload that one CPU sends before softirqs get their turn. */
#define MRC_ROUND_BYTES 65536

struct mrc_cq;
struct mrc_mr;
struct mrc_peer;

/* What a packet needs of its QP. A copy stays usable until RCU is left. */
struct mrc_connection {
	struct mrc_peer *peer;
	const struct mrc_cc_profile *cc_profile;
	u8 dscp;
	u8 priority;		/* the service level, for queueing disciplines */
	u8 hop_limit;
	bool trimmable;
};

/* How a process has been posting. Its QPs share this without a lock, as it only guides. */
struct mrc_poster {
	u64 eager_until_ns;	/* a doorbell by then follows on the heels of the last */
	s32 streak;		/* of such doorbells; below 0, a pause */
	u32 handed;		/* messages that workers have sent since there was none */
	atomic_t workers;
};

struct mrc_worker {
	struct work_struct work;
	u64 round_ns;		/* when its latest round began, or MRC_NEVER */
	u32 last_psn;		/* of that round */
};

/* The time that sending has taken lately. */
struct mrc_duty {
	u64 since_ns;
	u64 busy_ns;
	u64 sent_ns;		/* the latest packet */
	u32 packets;
};

struct mrc_sent {
	u32 packets;
	u32 bytes;
	u32 last_psn;
	bool more;		/* only the round's end has stopped it */
};

struct mrc_send_queue {
	struct mrc_ring ring;
	/*
	 * A checked copy of each WQE that the sender holds, by message number.
	 * None changes until it completes, so a lane reads them unlocked.
	 */
	void *wqes;
	u32 pinned[MRC_LANES];	/* the oldest message that each is copying */
	struct mrc_message *messages;
	u32 max_sge;
	u32 max_inline;
	/* If not IB_WC_SUCCESS, how this message is to fail. */
	u32 fault_message;
	enum ib_wc_status fault;
	bool signal_all;
};

struct mrc_qp {
	/* Covers all below but dev, pd, qpn, kind and the queues' sizes. */
	spinlock_t lock;
	enum ib_qp_state state;
	u32 placing;		/* payloads that are being copied */
	u8 transmitting;	/* bit N: a CPU is sending in lane N */
	u8 working;		/* bit N: worker N is queued or running */
	bool nudged;		/* the workers have something new to look at */
	bool polled;		/* a worker watches the send ring, so no doorbell is asked for */
	bool timer_deferred;	/* it fired while a worker was waiting for its turn */
	bool established;	/* a request has arrived */
	bool draining;
	bool announce_drain;
	bool remote_write;

	struct mrc_device *dev;
	struct ib_qp *ibqp;	/* not to be followed in RESET */
	const struct ib_pd *pd;
	u32 qpn;
	enum mrc_qp_kind kind;
	struct mrc_connection connection;

	struct mrc_cq *send_cq;
	struct mrc_cq *recv_cq;
	struct mrc_send_queue sq;
	struct mrc_ring rq;
	struct mrc_requester requester;
	struct mrc_responder responder;
	struct mrc_timewait timewait;
	u32 held_bytes;		/* its part of the device's */
	u32 traced_window;

	struct hrtimer timer;
	u64 timer_ns;		/* when it will fire, or MRC_NEVER */
	struct mrc_poster *poster;
	struct mrc_worker workers[MRC_LANES];
	struct work_struct resumer;	/* places the held packets that arrivals have left */
	struct mrc_duty duty;
	struct rcu_head rcu;
};

static inline bool mrc_qp_sends(const struct mrc_qp *qp)
{
	return qp->state == IB_QPS_RTS || qp->state == IB_QPS_SQD;
}

static inline bool mrc_qp_receives(const struct mrc_qp *qp)
{
	return qp->state == IB_QPS_RTR || mrc_qp_sends(qp);
}

static inline bool mrc_qp_busy(const struct mrc_qp *qp)
{
	return qp->placing || qp->transmitting;
}

/* From verbs/. These need the lock. */

void mrc_qp_set_state(struct mrc_qp *qp, enum ib_qp_state state);
void mrc_qp_event(struct mrc_qp *qp, enum ib_event_type type);
/* Enters ERR for a fault that no completion will explain. */
void mrc_qp_fail(struct mrc_qp *qp, enum ib_event_type type);
/* Hands posted WQEs to the sender, until this many messages are waiting. */
void mrc_qp_fetch(struct mrc_qp *qp, u32 lookahead);
/* Asks for the doorbell. Returns false if a WQE was posted meanwhile. */
bool mrc_qp_sleep(struct mrc_qp *qp);
/* The engine will look at the send ring unasked. */
void mrc_qp_stay_awake(struct mrc_qp *qp);
/* Consumes a receive for an immediate. */
enum mrc_fault mrc_qp_deliver(struct mrc_qp *qp, const struct mrc_immediate *immediate);
/* A message's local memory has gone. */
void mrc_qp_fail_message(struct mrc_qp *qp, u32 message);
/* Completes, fails, flushes and wakes as the last event demands. */
void mrc_qp_settle(struct mrc_qp *qp, const struct mrc_env *env);

/* From verbs/. These need RCU and a busy QP, and not the lock. */

bool mrc_qp_read_payload(const struct mrc_qp *qp, u32 message, u32 offset, void *to, u32 length);
/* On success the region cannot be deregistered until mrc_mr_put(). */
enum mrc_fault mrc_qp_get_target(const struct mrc_qp *qp, u32 rkey, u64 va, u32 length,
				 struct mrc_mr **mr);
/* Whether the key is valid, and its region lets writes land in any order. */
bool mrc_qp_target_is_relaxed(const struct mrc_qp *qp, u32 rkey);
/* Maps a checked address, and cuts length to what is contiguous there. */
void *mrc_mr_map(const struct mrc_mr *mr, u64 va, u32 *length);
void mrc_mr_put(struct mrc_mr *mr);

/* From net/. */

/* Takes RCU and the lock, with softirqs off, and reads the clock. */
void mrc_qp_lock(struct mrc_qp *qp, struct mrc_env *env) __acquires(&qp->lock) __acquires(RCU);
void mrc_qp_unlock(struct mrc_qp *qp) __releases(&qp->lock) __releases(RCU);
/* Sends what may be sent and settles the QP. Drops the lock in between. */
void mrc_qp_pump(struct mrc_qp *qp, struct mrc_env *env) __must_hold(&qp->lock);
/* The doorbell. */
void mrc_qp_ring(struct mrc_qp *qp);
void mrc_qp_init_pump(struct mrc_qp *qp);
void mrc_qp_stop_pump(struct mrc_qp *qp);
/* The work of resumer. */
void mrc_qp_resume_work(struct work_struct *work);
/* Needs the lock and an idle QP. */
void mrc_qp_drop_held(struct mrc_qp *qp);

/* Checks that the path is usable. May sleep. */
int mrc_connect(struct mrc_ev_profile *profile, bool by_default, const struct rdma_ah_attr *ah,
		struct mrc_connection *connection);
void mrc_disconnect(struct mrc_connection *connection);
struct mrc_ev_set *mrc_connection_paths(const struct mrc_connection *connection);

#endif /* MRC_QP_H */
