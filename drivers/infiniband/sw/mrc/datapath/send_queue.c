// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's send queue: from posted WQE to completion. */

#include "datapath/qp.h"

#define WQE_ALIGN 64

void mrc_sq_destroy(struct mrc_send_queue *sq)
{
	if (!sq->is_small)
		kvfree(sq->wqes);
	mrc_ring_destroy(&sq->ring);
}

int mrc_sq_create(struct mrc_send_queue *sq, const struct mrc_qp_setup *setup,
		  struct mrc_ring_info *info)
{
	bool datagrams = setup->kind == MRC_QP_KIND_UD;
	const struct ib_qp_cap *cap = &setup->init->cap;
	u32 fixed = sizeof(struct mrc_send_wqe) +
		    (datagrams ? sizeof(struct mrc_datagram_target) : 0);
	u32 body = max_t(u32, cap->max_send_sge * sizeof(struct mrc_sge), cap->max_inline_data);
	u32 copies, each, stride = ALIGN(fixed + body, WQE_ALIGN);
	int err = mrc_ring_create(&sq->ring, setup->heap, cap->max_send_wr, stride, info);

	if (err)
		return err;

	sq->max_sge = cap->max_send_sge;
	sq->max_inline = min_t(u32, stride - fixed, MRC_MAX_INLINE);
	copies = datagrams ? 1 : sq->ring.entries;
	each = stride + sizeof(*sq->messages) + sizeof(u32);
	sq->is_small = copies == 1 && each <= sizeof(*setup->small_sq);
	sq->wqes = sq->is_small ? setup->small_sq :
				  kvmalloc_array(copies, each, GFP_KERNEL_ACCOUNT);
	if (!sq->wqes) {
		mrc_ring_destroy(&sq->ring);
		return -ENOMEM;
	}
	sq->messages = sq->wqes + (size_t)copies * stride;
	return 0;
}

/* Where a message's WQE is in the ring. */
static u32 *mrc_sq_index(const struct mrc_send_queue *sq, u32 message)
{
	return (u32 *)(sq->messages + sq->ring.entries) + (message & (sq->ring.entries - 1));
}

static bool mrc_sq_is_oldest(const struct mrc_qp *qp, u32 message)
{
	return message != mrc_requester_posted(&qp->requester) &&
	       *mrc_sq_index(&qp->sq, message) == qp->sq.ring.index;
}

static void mrc_sq_set_fault(struct mrc_qp *qp, u32 index, enum ib_wc_status status)
{
	mrc_device_count(qp->dev, MRC_CNT_LOCAL_ERRORS);
	qp->sq.fault = status;
	qp->sq.fault_index = index;
}

void mrc_sq_fail_next(struct mrc_qp *qp, enum ib_wc_status status)
{
	mrc_sq_set_fault(qp, qp->sq.fetched, status);
}

void mrc_sq_fail_message(struct mrc_qp *qp, u32 message)
{
	mrc_sq_complete(qp);
	mrc_sq_set_fault(qp, *mrc_sq_index(&qp->sq, message), IB_WC_LOC_PROT_ERR);
	if (!mrc_qp_sends(qp))
		return;
	/* Earlier messages will be flushed, and a program may look no further. */
	if (message != mrc_requester_completed(&qp->requester))
		mrc_qp_fail(qp, IB_EVENT_QP_FATAL);
	else
		mrc_qp_enter_error(qp);
}

static bool mrc_sq_takes_wqes(const struct mrc_qp *qp)
{
	return qp->state == IB_QPS_RTS && qp->sq.fault == IB_WC_SUCCESS &&
	       !(qp->sq.stalled && mrc_sq_held(qp));
}

/* The WQEs that are posted and have not been taken. */
static u32 mrc_sq_waiting(struct mrc_qp *qp)
{
	u32 posted = mrc_ring_posted(&qp->sq.ring);

	if (posted <= qp->sq.ring.entries && posted >= mrc_sq_held(qp))
		return posted - mrc_sq_held(qp);
	mrc_device_count(qp->dev, MRC_CNT_RING_ERRORS);
	mrc_qp_fail(qp, IB_EVENT_QP_FATAL);
	return 0;
}

void mrc_sq_pass(struct mrc_qp *qp)
{
	qp->sq.fetched++;
	if (qp->state != IB_QPS_RESET)
		mrc_sq_complete(qp);
}

/* Earlier messages read their memory as late as their last resend, so an invalidation waits. */
static enum ib_wc_status mrc_sq_execute(struct mrc_qp *qp, const struct mrc_send_wqe *wqe)
{
	enum ib_wc_status status;

	qp->sq.stalled = mrc_sq_held(qp) &&
			 (wqe->opcode == MRC_WQE_LOCAL_INV || wqe->flags & MRC_WQE_FENCE);
	if (qp->sq.stalled)
		return IB_WC_SUCCESS;

	status = mrc_wqe_execute(qp, wqe);
	if (status == IB_WC_SUCCESS)
		mrc_sq_pass(qp);
	return status;
}

static enum ib_wc_status mrc_sq_fetch_one(struct mrc_qp *qp)
{
	u32 length, number = mrc_requester_posted(&qp->requester);
	struct mrc_send_queue *sq = &qp->sq;
	struct mrc_send_wqe *wqe = mrc_sq_wqe(sq, number);
	enum ib_wc_status status = mrc_wqe_copy(qp, wqe, sq->fetched, &length);
	struct mrc_message message;

	sq->stalled = false;
	if (status != IB_WC_SUCCESS)
		return status;
	if (unlikely(mrc_wqe_is_local(wqe)))
		return mrc_sq_execute(qp, wqe);

	message = mrc_wqe_message(wqe, length);
	*mrc_sq_index(sq, number) = sq->fetched++;
	mrc_requester_post(&qp->requester, &message);
	return IB_WC_SUCCESS;
}

void mrc_sq_fetch(struct mrc_qp *qp, u32 lookahead)
{
	const struct mrc_requester *requester = &qp->requester;
	u32 left;

	lockdep_assert_held(&qp->lock);

	if (!mrc_sq_takes_wqes(qp) || mrc_requester_unsent(requester) >= lookahead)
		return;

	/* Local WQEs do not count towards the messages, but they too must have a bound. */
	for (left = min(mrc_sq_waiting(qp), 4 * lookahead); left; left--) {
		enum ib_wc_status status = mrc_sq_fetch_one(qp);

		if (status != IB_WC_SUCCESS)
			mrc_sq_fail_next(qp, status);
		if (!mrc_sq_takes_wqes(qp) || mrc_requester_unsent(requester) >= lookahead)
			return;
	}
}

const struct mrc_send_wqe *mrc_sq_peek(struct mrc_qp *qp, u32 *length)
{
	struct mrc_send_wqe *wqe = mrc_sq_wqe(&qp->sq, 0);
	enum ib_wc_status status;

	if (!mrc_sq_takes_wqes(qp) || !mrc_sq_waiting(qp))
		return NULL;
	status = mrc_wqe_copy(qp, wqe, qp->sq.fetched, length);
	if (status == IB_WC_SUCCESS)
		return wqe;
	mrc_sq_fail_next(qp, status);
	return NULL;
}

void mrc_sq_stay_awake(struct mrc_qp *qp)
{
	if (mrc_qp_sends(qp))
		mrc_ring_set_flags(&qp->sq.ring, MRC_RING_OPEN);
}

bool mrc_sq_sleep(struct mrc_qp *qp)
{
	lockdep_assert_held(&qp->lock);

	if (!mrc_sq_takes_wqes(qp))
		return true;

	mrc_ring_set_flags(&qp->sq.ring, MRC_RING_OPEN | MRC_RING_DOORBELL);
	/* Pairs with the barrier in a post: we see its WQE, or it sees the flag. */
	smp_mb();
	return mrc_ring_posted(&qp->sq.ring) == mrc_sq_held(qp);
}

static bool mrc_sq_is_pinned(const struct mrc_qp *qp, u32 message)
{
	u32 sender;

	for (sender = 0; sender < MRC_QP_SENDERS; sender++)
		if (qp->transmitting & BIT(sender) && qp->sq.pinned[sender] == message)
			return true;
	return false;
}

/* The WQE may be the one in the ring. What a program changes there spoils only its own CQE. */
static bool mrc_sq_retire(struct mrc_qp *qp, const struct mrc_send_wqe *wqe,
			  enum ib_wc_status status, u32 length)
{
	struct mrc_cqe cqe;

	if (status == IB_WC_SUCCESS && !qp->sq.signal_all &&
	    !(READ_ONCE(wqe->flags) & MRC_WQE_SIGNALED)) {
		mrc_ring_advance(&qp->sq.ring, 1);
		return true;
	}
	cqe = (struct mrc_cqe){
		.wr_id = READ_ONCE(wqe->wr_id),
		.status = status,
		.opcode = mrc_wqe_completion(READ_ONCE(wqe->opcode)),
		.byte_len = length,
	};
	return mrc_cq_complete_send(qp, &cqe);
}

void mrc_sq_complete(struct mrc_qp *qp)
{
	struct mrc_requester *requester = &qp->requester;
	struct mrc_send_queue *sq = &qp->sq;

	while (mrc_sq_held(qp)) {
		const struct mrc_send_wqe *wqe = mrc_ring_entry(&sq->ring, sq->ring.index);
		u32 length = 0, message = mrc_requester_completed(requester);

		if (mrc_sq_is_oldest(qp, message)) {
			if (mrc_sq_is_pinned(qp, message) || !mrc_requester_complete(requester))
				return;
			wqe = mrc_sq_wqe(sq, message);
			length = mrc_requester_message(requester, message)->length;
		}
		if (!mrc_sq_retire(qp, wqe, IB_WC_SUCCESS, length))
			mrc_qp_fail(qp, IB_EVENT_QP_FATAL);
	}
}

/* A failure of the requester is that of its oldest message, which is then the oldest WQE. */
static enum ib_wc_status mrc_sq_flush_status(const struct mrc_qp *qp, bool is_oldest)
{
	static const enum ib_wc_status failures[] = {
		[MRC_REQUESTER_RETRY_EXCEEDED] = IB_WC_RETRY_EXC_ERR,
		[MRC_REQUESTER_INVALID_REQUEST] = IB_WC_REM_INV_REQ_ERR,
		[MRC_REQUESTER_REMOTE_ACCESS] = IB_WC_REM_ACCESS_ERR,
		[MRC_REQUESTER_REMOTE_OPERATION] = IB_WC_REM_OP_ERR,
		[MRC_REQUESTER_RNR_RETRY_EXCEEDED] = IB_WC_RNR_RETRY_EXC_ERR,
		[MRC_REQUESTER_BAD_RESPONSE] = IB_WC_BAD_RESP_ERR,
	};
	enum mrc_requester_failure failure = mrc_requester_failure(&qp->requester);

	if (failure && is_oldest)
		return failures[failure];
	if (!failure && qp->sq.fault != IB_WC_SUCCESS && qp->sq.ring.index == qp->sq.fault_index)
		return qp->sq.fault;
	return IB_WC_WR_FLUSH_ERR;
}

void mrc_sq_flush(struct mrc_qp *qp)
{
	u32 message = mrc_requester_completed(&qp->requester);
	struct mrc_ring *ring = &qp->sq.ring;
	u32 i, count = max(mrc_sq_held(qp), mrc_ring_plausibly_posted(ring));

	for (i = 0; i < count; i++) {
		const struct mrc_send_wqe *wqe = mrc_ring_entry(ring, ring->index);

		if (mrc_sq_is_oldest(qp, message))
			wqe = mrc_sq_wqe(&qp->sq, message++);
		mrc_sq_retire(qp, wqe, mrc_sq_flush_status(qp, !i), 0);
	}
	qp->sq.fetched = ring->index;
}

void mrc_sq_discard(struct mrc_send_queue *sq)
{
	mrc_ring_advance(&sq->ring, mrc_ring_posted(&sq->ring));
	sq->fetched = sq->ring.index;
}

bool mrc_sq_is_reaped(const struct mrc_qp *qp)
{
	const struct mrc_send_queue *sq = &qp->sq;

	return !mrc_sq_held(qp) && sq->signalled_index == sq->ring.index &&
	       mrc_cq_is_polled(qp->send_cq, sq->signalled_cq_index);
}
