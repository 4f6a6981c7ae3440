// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's send and receive queues: from posted WQE to completion. */

#include <linux/wait_bit.h>

#include "verbs/verbs.h"

#define WQE_FLAGS (MRC_WQE_SIGNALED | MRC_WQE_SOLICITED | MRC_WQE_INLINE | MRC_WQE_FENCE)

static struct mrc_send_wqe *held_wqe(const struct mrc_send_queue *sq, u32 message)
{
	return sq->wqes + (size_t)(message & (sq->ring.entries - 1)) * sq->ring.stride;
}

/* The ring's index stands at the oldest of these. */
static u32 held_wqes(const struct mrc_qp *qp)
{
	return mrc_requester_posted(&qp->requester) - mrc_requester_completed(&qp->requester);
}

void mrc_qp_set_state(struct mrc_qp *qp, enum ib_qp_state state)
{
	const u32 attended = MRC_RING_OPEN | MRC_RING_DOORBELL;

	lockdep_assert_held(&qp->lock);

	qp->state = state;
	WRITE_ONCE(qp->nudged, true);
	if (state == IB_QPS_ERR) {
		mrc_ring_set_flags(&qp->sq.ring, attended);
		mrc_ring_set_flags(&qp->rq, attended);
		/* Pairs with the barrier in a post: it is flushed, or it rings. */
		smp_mb();
	} else {
		mrc_ring_set_flags(&qp->sq.ring, mrc_qp_sends(qp) ? attended : 0);
		mrc_ring_set_flags(&qp->rq, state == IB_QPS_RESET ? 0 : MRC_RING_OPEN);
	}
}

void mrc_qp_event(struct mrc_qp *qp, enum ib_event_type type)
{
	struct ib_qp *ibqp = qp->ibqp;
	struct ib_event event = { .device = ibqp->device, .element.qp = ibqp, .event = type };

	lockdep_assert_held(&qp->lock);

	if (ibqp->event_handler)
		ibqp->event_handler(&event, ibqp->qp_context);
}

static void enter_error(struct mrc_qp *qp)
{
	mrc_device_count(qp->dev, MRC_CNT_QP_ERRORS);
	mrc_qp_set_state(qp, IB_QPS_ERR);
}

void mrc_qp_fail(struct mrc_qp *qp, enum ib_event_type type)
{
	if (qp->state == IB_QPS_ERR)
		return;
	enter_error(qp);
	mrc_qp_event(qp, type);
}

static void blame_message(struct mrc_qp *qp, u32 message, enum ib_wc_status status)
{
	mrc_device_count(qp->dev, MRC_CNT_LOCAL_ERRORS);
	qp->sq.fault = status;
	qp->sq.fault_message = message;
}

void mrc_qp_fail_message(struct mrc_qp *qp, u32 message)
{
	blame_message(qp, message, IB_WC_LOC_PROT_ERR);
	/* Earlier messages will be flushed, and a program may look no further. */
	if (message != mrc_requester_completed(&qp->requester))
		mrc_qp_fail(qp, IB_EVENT_QP_FATAL);
	else
		enter_error(qp);
}

static enum ib_wc_status measure_sges(const struct mrc_qp *qp, const struct mrc_send_wqe *wqe,
				      u32 *length)
{
	const struct mrc_sge *sge = (const void *)(wqe + 1);
	u64 total = 0;
	u32 i;

	for (i = 0; i < wqe->num_sge; i++)
		total += sge[i].length;
	if (total > MRC_MAX_MESSAGE)
		return IB_WC_LOC_LEN_ERR;

	for (i = 0; i < wqe->num_sge; i++)
		if (sge[i].length && !mrc_sge_is_readable(qp, &sge[i]))
			return IB_WC_LOC_PROT_ERR;
	*length = total;
	return IB_WC_SUCCESS;
}

static bool wqe_is_well_formed(const struct mrc_qp *qp, const struct mrc_send_wqe *wqe)
{
	if (wqe->opcode != MRC_WQE_WRITE &&
	    (wqe->opcode != MRC_WQE_WRITE_IMM || !qp->requester.immediates.max))
		return false;
	if (wqe->flags & ~WQE_FLAGS || wqe->reserved[0] || wqe->reserved[1])
		return false;
	if (wqe->flags & MRC_WQE_INLINE)
		return !wqe->num_sge && wqe->inline_length <= qp->sq.max_inline;
	return !wqe->inline_length && wqe->num_sge <= qp->sq.max_sge;
}

static enum ib_wc_status fetch_one(struct mrc_qp *qp)
{
	struct mrc_send_queue *sq = &qp->sq;
	const struct mrc_send_wqe *shared = mrc_ring_entry(&sq->ring,
							   sq->ring.index + held_wqes(qp));
	struct mrc_send_wqe *wqe = held_wqe(sq, mrc_requester_posted(&qp->requester));
	struct mrc_message message = {};
	enum ib_wc_status status;

	/* The user may be writing to it, so the copy is checked. */
	data_race(memcpy(wqe, shared, sizeof(*wqe)));
	/* From here on only the copy may be read. */
	barrier();
	if (!wqe_is_well_formed(qp, wqe))
		return IB_WC_LOC_QP_OP_ERR;
	/* Likewise. */
	data_race(memcpy(wqe + 1, shared + 1,
			 wqe->inline_length + wqe->num_sge * sizeof(struct mrc_sge)));
	barrier();

	status = measure_sges(qp, wqe, &message.length);
	if (status != IB_WC_SUCCESS)
		return status;

	message.length += wqe->inline_length;
	message.va = wqe->remote_addr;
	message.rkey = wqe->rkey;
	message.immediate = be32_to_cpu(wqe->imm_data);
	message.operation = wqe->opcode == MRC_WQE_WRITE_IMM ? MRC_WRITE_IMM : MRC_WRITE;
	message.solicited = wqe->flags & MRC_WQE_SOLICITED;
	message.fenced = wqe->flags & MRC_WQE_FENCE;
	mrc_requester_post(&qp->requester, &message);
	return IB_WC_SUCCESS;
}

static bool takes_new_wqes(const struct mrc_qp *qp)
{
	return qp->state == IB_QPS_RTS && qp->sq.fault == IB_WC_SUCCESS;
}

void mrc_qp_fetch(struct mrc_qp *qp, u32 lookahead)
{
	struct mrc_requester *requester = &qp->requester;
	u32 posted;

	lockdep_assert_held(&qp->lock);

	if (!takes_new_wqes(qp) || mrc_requester_unsent(requester) >= lookahead)
		return;

	posted = mrc_ring_posted(&qp->sq.ring);
	if (posted > qp->sq.ring.entries || posted < held_wqes(qp)) {
		mrc_device_count(qp->dev, MRC_CNT_RING_ERRORS);
		mrc_qp_fail(qp, IB_EVENT_QP_FATAL);
		return;
	}

	while (held_wqes(qp) < posted && mrc_requester_unsent(requester) < lookahead) {
		enum ib_wc_status status = fetch_one(qp);

		if (status != IB_WC_SUCCESS) {
			/* It fails in its turn, once those before it are done. */
			blame_message(qp, mrc_requester_posted(requester), status);
			return;
		}
	}
}

void mrc_qp_stay_awake(struct mrc_qp *qp)
{
	if (mrc_qp_sends(qp))
		mrc_ring_set_flags(&qp->sq.ring, MRC_RING_OPEN);
}

bool mrc_qp_sleep(struct mrc_qp *qp)
{
	lockdep_assert_held(&qp->lock);

	if (!takes_new_wqes(qp))
		return true;

	mrc_ring_set_flags(&qp->sq.ring, MRC_RING_OPEN | MRC_RING_DOORBELL);
	/* Pairs with the barrier in a post: we see its WQE, or it sees the flag. */
	smp_mb();
	return mrc_ring_posted(&qp->sq.ring) == held_wqes(qp);
}

bool mrc_qp_read_payload(const struct mrc_qp *qp, u32 message, u32 offset, void *to, u32 length)
{
	const struct mrc_send_wqe *wqe = held_wqe(&qp->sq, message);
	const struct mrc_sge *sge = (const void *)(wqe + 1);

	if (wqe->flags & MRC_WQE_INLINE) {
		memcpy(to, (const void *)(wqe + 1) + offset, length);
		return true;
	}

	for (; length; sge++) {
		u32 size;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		size = min(length, sge->length - offset);
		if (!mrc_sge_read(qp, sge, offset, to, size))
			return false;
		to += size;
		length -= size;
		offset = 0;
	}
	return true;
}

/* The slot is freed first: a program may post again as soon as it has polled. */
static bool complete_entry(struct mrc_qp *qp, struct mrc_ring *ring, struct mrc_cqe *cqe,
			   bool solicited)
{
	cqe->qp_num = qp->qpn;
	mrc_ring_advance(ring, 1);
	if (cqe->status == IB_WC_WR_FLUSH_ERR)
		mrc_device_count(qp->dev, MRC_CNT_FLUSHED_REQUESTS);
	return mrc_cq_push(ring == &qp->rq ? qp->recv_cq : qp->send_cq, cqe, solicited);
}

enum mrc_fault mrc_qp_deliver(struct mrc_qp *qp, const struct mrc_immediate *immediate)
{
	const struct mrc_recv_wqe *wqe = mrc_ring_entry(&qp->rq, qp->rq.index);
	u32 posted = mrc_ring_posted(&qp->rq);
	struct mrc_cqe cqe = {
		.status = IB_WC_SUCCESS,
		.opcode = IB_WC_RECV_RDMA_WITH_IMM,
		.wc_flags = IB_WC_WITH_IMM,
		.byte_len = immediate->length,
		.imm_data = cpu_to_be32(immediate->value),
		.src_qp = qp->responder.config.peer_qpn,
	};

	lockdep_assert_held(&qp->lock);

	if (!posted)
		return MRC_FAULT_NO_RECEIVE;
	if (posted > qp->rq.entries) {
		mrc_device_count(qp->dev, MRC_CNT_RING_ERRORS);
		return MRC_FAULT_LOCAL;
	}

	cqe.wr_id = READ_ONCE(wqe->wr_id);
	if (READ_ONCE(wqe->reserved))
		cqe.status = IB_WC_LOC_QP_OP_ERR;
	if (!complete_entry(qp, &qp->rq, &cqe, immediate->solicited) || cqe.status != IB_WC_SUCCESS)
		return MRC_FAULT_LOCAL;
	return MRC_FAULT_NONE;
}

static bool is_being_copied(const struct mrc_qp *qp, u32 message)
{
	u32 lane;

	for (lane = 0; lane < MRC_LANES; lane++)
		if (qp->transmitting & BIT(lane) && qp->sq.pinned[lane] == message)
			return true;
	return false;
}

static void complete_successes(struct mrc_qp *qp)
{
	struct mrc_send_queue *sq = &qp->sq;

	while (!is_being_copied(qp, mrc_requester_completed(&qp->requester)) &&
	       mrc_requester_complete(&qp->requester)) {
		u32 message = mrc_requester_completed(&qp->requester) - 1;
		const struct mrc_send_wqe *wqe = held_wqe(sq, message);
		struct mrc_cqe cqe = {
			.wr_id = wqe->wr_id,
			.status = IB_WC_SUCCESS,
			.opcode = IB_WC_RDMA_WRITE,
			.byte_len = mrc_requester_message(&qp->requester, message)->length,
		};

		if (!sq->signal_all && !(wqe->flags & MRC_WQE_SIGNALED))
			mrc_ring_advance(&sq->ring, 1);
		else if (!complete_entry(qp, &sq->ring, &cqe, false))
			mrc_qp_fail(qp, IB_EVENT_QP_FATAL);
	}
}

static enum ib_wc_status flush_status(const struct mrc_qp *qp, u32 message)
{
	static const enum ib_wc_status failures[] = {
		[MRC_REQUESTER_RETRY_EXCEEDED] = IB_WC_RETRY_EXC_ERR,
		[MRC_REQUESTER_INVALID_REQUEST] = IB_WC_REM_INV_REQ_ERR,
		[MRC_REQUESTER_REMOTE_ACCESS] = IB_WC_REM_ACCESS_ERR,
		[MRC_REQUESTER_REMOTE_OPERATION] = IB_WC_REM_OP_ERR,
	};

	if (mrc_requester_failure(&qp->requester))
		return message == mrc_requester_completed(&qp->requester) ?
			failures[mrc_requester_failure(&qp->requester)] :
							    IB_WC_WR_FLUSH_ERR;
	if (qp->sq.fault != IB_WC_SUCCESS && message == qp->sq.fault_message)
		return qp->sq.fault;
	return IB_WC_WR_FLUSH_ERR;
}

/* An impossible index counts as an empty ring. */
static u32 plausibly_posted(const struct mrc_ring *ring)
{
	u32 posted = mrc_ring_posted(ring);

	return posted <= ring->entries ? posted : 0;
}

static void flush_sends(struct mrc_qp *qp)
{
	struct mrc_ring *ring = &qp->sq.ring;
	u32 i, count = max(held_wqes(qp), plausibly_posted(ring));

	for (i = 0; i < count; i++) {
		u32 message = mrc_requester_completed(&qp->requester) + i;
		const struct mrc_send_wqe *wqe = i < held_wqes(qp) ? held_wqe(&qp->sq, message) :
						 mrc_ring_entry(ring, ring->index);
		struct mrc_cqe cqe = {
			.wr_id = READ_ONCE(wqe->wr_id),
			.status = flush_status(qp, message),
			.opcode = IB_WC_RDMA_WRITE,
		};

		complete_entry(qp, ring, &cqe, false);
	}
}

static void flush_receives(struct mrc_qp *qp)
{
	u32 count;

	for (count = plausibly_posted(&qp->rq); count; count--) {
		const struct mrc_recv_wqe *wqe = mrc_ring_entry(&qp->rq, qp->rq.index);
		struct mrc_cqe cqe = {
			.wr_id = READ_ONCE(wqe->wr_id),
			.status = IB_WC_WR_FLUSH_ERR,
			.opcode = IB_WC_RECV,
		};

		complete_entry(qp, &qp->rq, &cqe, false);
	}
}

static void forget_transport(struct mrc_qp *qp, const struct mrc_env *env)
{
	/* A half that has not been started, or is forgotten already, has no paths. */
	if (mrc_requester_is_started(&qp->requester))
		mrc_timewait_close_requester(&qp->timewait, &qp->requester, env->now);
	if (qp->responder.config.paths)
		mrc_timewait_close_responder(&qp->timewait, &qp->responder, env->now,
					     mrc_requester_peer_failed(&qp->requester));

	mrc_qp_drop_held(qp);
	mrc_requester_release(&qp->requester, env);
	mrc_responder_release(&qp->responder, env);
	memset(&qp->requester, 0, sizeof(qp->requester));
	qp->responder.config.paths = NULL;
	qp->sq.fault = IB_WC_SUCCESS;
	qp->draining = false;
}

void mrc_qp_discard(struct mrc_qp *qp, const struct mrc_env *env)
{
	lockdep_assert_held(&qp->lock);

	forget_transport(qp, env);
	mrc_ring_advance(&qp->sq.ring, mrc_ring_posted(&qp->sq.ring));
	mrc_ring_advance(&qp->rq, mrc_ring_posted(&qp->rq));
	qp->established = false;
}

static void settle_sends(struct mrc_qp *qp)
{
	complete_successes(qp);
	if (!mrc_qp_sends(qp))
		return;

	if (mrc_requester_failure(&qp->requester) ||
	    (qp->sq.fault != IB_WC_SUCCESS && !held_wqes(qp))) {
		enter_error(qp);
	} else if (qp->draining && !held_wqes(qp)) {
		qp->draining = false;
		if (qp->announce_drain)
			mrc_qp_event(qp, IB_EVENT_SQ_DRAINED);
	}
}

void mrc_qp_settle(struct mrc_qp *qp, const struct mrc_env *env)
{
	lockdep_assert_held(&qp->lock);

	if (mrc_qp_sends(qp))
		settle_sends(qp);
	if (unlikely(mrc_requester_is_closing(&qp->requester)) &&
	    !mrc_requester_landed_ns(&qp->requester))
		wake_up_var(qp);
	if (mrc_qp_receives(qp) || mrc_qp_busy(qp))
		return;

	if (qp->state == IB_QPS_ERR) {
		complete_successes(qp);
		flush_sends(qp);
		flush_receives(qp);
		forget_transport(qp, env);
	}
	/* The waiter tests under the lock, which orders this after its queueing. */
	wake_up_var(qp);
}
