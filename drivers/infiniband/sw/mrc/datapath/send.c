// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One turn of sending. A stream plans a run of packets under the QP's lock, and
 * they are built and sent outside it. Replies that come meanwhile only change the
 * stream's state, which each sending CPU looks at again before it leaves. A QP's
 * requests and its responses take turns, a run at a time.
 */

#include "datapath/datagram.h"

/* A turn with no budget left still sends so many. */
#define MIN_RUN 4U
#define MAX_RUN 64U
/* A short packet costs nearly as much to send as this many bytes do. */
#define MIN_PACKET_COST 1024U
#define TIMER_SLACK_NS (50 * NSEC_PER_USEC)

/* Too large for the stack. */
struct mrc_run {
	struct mrc_output packets[MAX_RUN];
	bool in_use;
};

static struct mrc_run __percpu *mrc_runs __read_mostly;

int mrc_send_init(void)
{
	mrc_runs = alloc_percpu(struct mrc_run);
	return mrc_runs ? 0 : -ENOMEM;
}

void mrc_send_exit(void)
{
	free_percpu(mrc_runs);
}

static u32 mrc_packet_cost(u32 payload_length)
{
	return max(payload_length, MIN_PACKET_COST);
}

/* Returns count, or the number of a request's packet whose local memory has gone. */
static u32 mrc_qp_send_packets(const struct mrc_qp *qp, const struct mrc_connection *connection,
			       struct mrc_output *run, u32 count)
{
	u32 sent = 0;

	for (;;) {
		sent += mrc_transmit(qp, connection, run + sent, count - sent);
		if (sent == count ||
		    !mrc_opcode_has(run[sent].packet.opcode, MRC_OPCODE_RESPONSE_STREAM))
			return sent;
		mrc_responses_deny(&run[sent]);
	}
}

static void mrc_qp_send_run(struct mrc_qp *qp, struct mrc_env *env, struct mrc_output *run,
			    u32 count, struct mrc_turn *turn)
	__must_hold(&qp->lock)
{
	struct mrc_connection connection = qp->connection;
	u32 i, sent, sender = ffz(qp->transmitting);

	/* This CPU takes the pin over, as the requester has only one. */
	qp->sq.pinned[sender] = mrc_requester_unpin(&qp->requester);
	qp->transmitting |= BIT(sender);
	mrc_sq_stay_awake(qp);
	spin_unlock(&qp->lock);
	sent = mrc_qp_send_packets(qp, &connection, run, count);
	for (i = 0; i < sent; i++) {
		turn->bytes += run[i].packet.payload_length;
		turn->cost += mrc_packet_cost(run[i].packet.payload_length);
	}
	spin_lock(&qp->lock);
	qp->transmitting &= ~BIT(sender);

	mrc_qp_read_clock(qp, env);
	qp->sched.sent_ns = env->now;
	if (sent < count && mrc_qp_sends(qp))
		mrc_sq_fail_message(qp, run[sent].message);
	mrc_qp_settle(qp, env);
}

/* Returns false if there is nothing to send until a post, a reply or the timer. */
static bool mrc_qp_try_requests(struct mrc_qp *qp, struct mrc_env *env, struct mrc_output *run,
				u32 room, bool pauses, struct mrc_turn *turn)
	__must_hold(&qp->lock)
{
	u32 count;

	/* One more than is sent, so that the requester knows when it will run out. */
	mrc_sq_fetch(qp, room + 1);
	if (!mrc_qp_sends(qp))
		return false;

	count = mrc_requester_is_idle(&qp->requester) ?
		0 : mrc_requester_plan(&qp->requester, env, run, room, pauses);
	if (count) {
		mrc_qp_send_run(qp, env, run, count, turn);
		return true;
	}
	if (!mrc_requester_awaits_post(&qp->requester)) {
		mrc_sq_stay_awake(qp);
		return false;
	}
	if (qp->sched.polled || mrc_sq_sleep(qp))
		return false;
	/* A ring that keeps changing its index must not keep us here. */
	turn->cost += MIN_PACKET_COST;
	return true;
}

/* As many packets as make one burst, if the turn has so much left. */
static u32 mrc_qp_run_room(const struct mrc_qp *qp, s32 left)
{
	u32 mtu = qp->connection.path_mtu;
	u32 burst = min_t(u32, MRC_MAX_BURST_BYTES / (mtu + MRC_PLAIN_OVERHEAD), MAX_RUN);

	return clamp(DIV_ROUND_UP(max(left, 0), mrc_packet_cost(mtu)), MIN_RUN, burst);
}

static bool mrc_qp_try_run(struct mrc_qp *qp, struct mrc_env *env, s32 left, bool rests,
			   struct mrc_turn *turn)
	__must_hold(&qp->lock)
{
	struct mrc_run *run = this_cpu_ptr(mrc_runs);
	u32 count = 0, room = mrc_qp_run_room(qp, left);
	bool pauses = rests && left <= (s32)(room * mrc_packet_cost(qp->connection.path_mtu));
	bool busy;

	/* A packet has been turned back at once, and has come here from within a run. */
	if (unlikely(run->in_use)) {
		turn->more = true;
		turn->cost += MIN_PACKET_COST;
		return false;
	}

	run->in_use = true;
	env->bursts =
		mrc_device_sends_bursts(qp->dev) && mrc_dest_takes_bursts(qp->connection.dest);
	if (mrc_qp_answers(qp) && !mrc_requester_is_idle(qp->responses.sender))
		count = mrc_responses_plan(qp->responses.sender, env, run->packets, room, pauses);
	if (count)
		mrc_qp_send_run(qp, env, run->packets, count, turn);
	busy = mrc_qp_try_requests(qp, env, run->packets, room, pauses, turn) || count;
	run->in_use = false;
	return busy;
}

static bool mrc_qp_try_send(struct mrc_qp *qp, struct mrc_env *env, s32 left, bool rests,
			    struct mrc_turn *turn)
	__must_hold(&qp->lock)
{
	u32 length;

	if (qp->kind != MRC_QP_KIND_UD)
		return mrc_qp_try_run(qp, env, left, rests, turn);
	if (!mrc_qp_try_datagram(qp, env, &length))
		return false;
	turn->cost += mrc_packet_cost(min_t(u32, length, MRC_MAX_DATAGRAM));
	return true;
}

static bool mrc_qp_has_unsent(const struct mrc_qp *qp)
{
	return mrc_requester_unsent(&qp->requester) ||
	       (mrc_qp_answers(qp) && mrc_requester_unsent(qp->responses.sender));
}

struct mrc_turn mrc_qp_send_turn(struct mrc_qp *qp, struct mrc_env *env, s32 budget, bool rests)
	__must_hold(&qp->lock)
{
	struct mrc_turn turn = {};

	while (!turn.more && mrc_qp_transmits(qp) && ffz(qp->transmitting) < MRC_QP_SENDERS) {
		s32 left = budget - turn.cost;
		bool spent = turn.cost && left <= 0;

		/* With no message waiting, only one more try can show that nothing is left. */
		if ((!spent || !mrc_qp_has_unsent(qp)) &&
		    !mrc_qp_try_send(qp, env, left, rests, &turn))
			break;
		turn.more = spent;
	}

	mrc_qp_settle(qp, env);
	mrc_qp_arm_timer(qp);
	return turn;
}

/* Reprogramming is costly, so a deadline that moves on lets the timer fire early. */
void mrc_qp_set_timer(struct mrc_qp *qp)
{
	u64 wake_ns = MRC_NEVER;

	if (mrc_qp_requests(qp))
		wake_ns = mrc_requester_wake_ns(&qp->requester);
	/* A datagram that is due waits for whoever is sending, who arms the timer afterwards. */
	else if (mrc_qp_sends(qp) && !qp->transmitting && !qp->sched.issued)
		wake_ns = mrc_datagrams_wake_ns(&qp->datagrams->sender);
	if (mrc_qp_answers(qp))
		wake_ns = min(wake_ns, mrc_requester_wake_ns(qp->responses.sender));
	if (wake_ns >= qp->timer_ns)
		return;
	qp->timer_ns = wake_ns;
	hrtimer_start_range_ns(&qp->timer, wake_ns, TIMER_SLACK_NS, HRTIMER_MODE_ABS_SOFT);
}

/* A worker sets it after its turn, by when the peer may have answered all. */
void mrc_qp_arm_timer(struct mrc_qp *qp)
{
	if (!mrc_qp_turn_ns(qp))
		mrc_qp_set_timer(qp);
}
