// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One turn of sending. A stream plans a run of packets under the QP's lock, and
 * they are built and sent outside it. Replies that come meanwhile only change the
 * stream's state, which each sending CPU looks at again before it leaves. A QP's
 * requests and its responses take turns, a run at a time.
 */

#include "datapath/datagram.h"

#define RUN_PACKETS 8U
/* A short packet costs nearly as much to send as this many bytes do. */
#define MIN_PACKET_COST 1024U
#define TIMER_SLACK_NS (50 * NSEC_PER_USEC)

static u32 mrc_packet_cost(u32 payload_length)
{
	return max(payload_length, MIN_PACKET_COST);
}

/* Returns false if a request's local memory has gone. */
static bool mrc_qp_send_packet(const struct mrc_qp *qp, const struct mrc_connection *connection,
			       struct mrc_output *out)
{
	if (mrc_transmit(qp, connection, out))
		return true;
	if (!mrc_opcode_has(out->packet.opcode, MRC_OPCODE_RESPONSE_STREAM))
		return false;
	mrc_responses_deny(out);
	return mrc_transmit(qp, connection, out);
}

static void mrc_qp_send_run(struct mrc_qp *qp, struct mrc_env *env, struct mrc_output *run,
			    u32 count, struct mrc_turn *turn)
	__must_hold(&qp->lock)
{
	struct mrc_connection connection = qp->connection;
	u32 sent, sender = ffz(qp->transmitting);

	/* This CPU takes the pin over, as the requester has only one. */
	qp->sq.pinned[sender] = mrc_requester_unpin(&qp->requester);
	qp->transmitting |= BIT(sender);
	mrc_sq_stay_awake(qp);
	spin_unlock(&qp->lock);
	for (sent = 0; sent < count && mrc_qp_send_packet(qp, &connection, &run[sent]); sent++) {
		turn->bytes += run[sent].packet.payload_length;
		turn->cost += mrc_packet_cost(run[sent].packet.payload_length);
	}
	spin_lock(&qp->lock);
	qp->transmitting &= ~BIT(sender);

	env->now = ktime_get_ns();
	qp->sched.sent_ns = env->now;
	if (sent < count && mrc_qp_sends(qp))
		mrc_sq_fail_message(qp, run[sent].message);
	mrc_qp_settle(qp, env);
}

/* Returns false if there is nothing to send until a post, a reply or the timer. */
static bool mrc_qp_try_requests(struct mrc_qp *qp, struct mrc_env *env, struct mrc_output *run,
				bool pauses, struct mrc_turn *turn)
	__must_hold(&qp->lock)
{
	u32 count;

	/* One more than is sent, so that the requester knows when it will run out. */
	mrc_sq_fetch(qp, RUN_PACKETS + 1);
	if (!mrc_qp_sends(qp))
		return false;

	count = mrc_requester_plan(&qp->requester, env, run, RUN_PACKETS, pauses);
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

static bool mrc_qp_try_run(struct mrc_qp *qp, struct mrc_env *env, bool pauses,
			   struct mrc_turn *turn)
	__must_hold(&qp->lock)
{
	/* A stream fills in what it yields, and clearing all would slow each message. */
	struct mrc_output run[RUN_PACKETS] __uninitialized;
	u32 count = 0;

	if (mrc_qp_answers(qp))
		count = mrc_responses_plan(qp->responses.sender, env, run, RUN_PACKETS, pauses);
	if (count)
		mrc_qp_send_run(qp, env, run, count, turn);
	return mrc_qp_try_requests(qp, env, run, pauses, turn) || count;
}

static bool mrc_qp_try_send(struct mrc_qp *qp, struct mrc_env *env, bool pauses,
			    struct mrc_turn *turn)
	__must_hold(&qp->lock)
{
	u32 length;

	if (qp->kind != MRC_QP_KIND_UD)
		return mrc_qp_try_run(qp, env, pauses, turn);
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

struct mrc_turn mrc_qp_send_turn(struct mrc_qp *qp, struct mrc_env *env, s32 budget, bool contended)
	__must_hold(&qp->lock)
{
	/* A run is expected to cost what the last one did. */
	s32 run_cost = RUN_PACKETS * mrc_packet_cost(qp->connection.path_mtu);
	struct mrc_turn turn = {};

	while (!turn.more && mrc_qp_transmits(qp) && ffz(qp->transmitting) < MRC_QP_SENDERS) {
		s32 left = budget - turn.cost;
		bool spent = turn.cost && left <= 0;

		/* With no message waiting, only one more try can show that nothing is left. */
		if ((!spent || !mrc_qp_has_unsent(qp)) &&
		    !mrc_qp_try_send(qp, env, contended && left <= run_cost, &turn))
			break;
		turn.more = spent;
		run_cost = turn.cost - (budget - left);
	}

	mrc_qp_settle(qp, env);
	mrc_qp_arm_timer(qp);
	return turn;
}

/* Reprogramming is costly, so a deadline that moves on lets the timer fire early. */
void mrc_qp_arm_timer(struct mrc_qp *qp)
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
