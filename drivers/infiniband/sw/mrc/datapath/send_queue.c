// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's send queue: from posted WQE to completion. */

#include "datapath/qp.h"

#define WQE_FLAGS (MRC_WQE_SIGNALED | MRC_WQE_SOLICITED | MRC_WQE_INLINE | MRC_WQE_FENCE)
#define WQE_ALIGN 64

static const struct {
	u8 operation;		/* enum mrc_operation */
	u8 completion;		/* enum ib_wc_opcode */
} mrc_wqe_opcodes[] = {
	[MRC_WQE_WRITE] = { MRC_WRITE, IB_WC_RDMA_WRITE },
	[MRC_WQE_WRITE_IMM] = { MRC_WRITE_IMM, IB_WC_RDMA_WRITE },
	[MRC_WQE_SEND] = { MRC_SEND, IB_WC_SEND },
	[MRC_WQE_SEND_IMM] = { MRC_SEND_IMM, IB_WC_SEND },
	[MRC_WQE_READ] = { MRC_READ, IB_WC_RDMA_READ },
	[MRC_WQE_COMPARE_SWAP] = { MRC_COMPARE_SWAP, IB_WC_COMP_SWAP },
	[MRC_WQE_FETCH_ADD] = { MRC_FETCH_ADD, IB_WC_FETCH_ADD },
};

/* For a WQE that is well formed. */
static bool mrc_wqe_has(const struct mrc_send_wqe *wqe, enum mrc_opcode_flag flag)
{
	return mrc_operation_has(mrc_wqe_opcodes[wqe->opcode].operation, flag);
}

/* A WQE that is flushed may never have been checked. */
static u8 mrc_wqe_completion(u8 opcode)
{
	if (opcode >= ARRAY_SIZE(mrc_wqe_opcodes))
		return IB_WC_SEND;
	return mrc_wqe_opcodes[opcode].completion;
}

void mrc_sq_destroy(struct mrc_send_queue *sq)
{
	kvfree(sq->wqes);
	mrc_ring_destroy(&sq->ring);
}

int mrc_sq_create(struct mrc_send_queue *sq, struct mrc_ring_heap *heap,
		  const struct ib_qp_cap *cap, struct mrc_ring_info *info)
{
	u32 body = max_t(u32, cap->max_send_sge * sizeof(struct mrc_sge), cap->max_inline_data);
	u32 stride = ALIGN(sizeof(struct mrc_send_wqe) + body, WQE_ALIGN);
	int err = mrc_ring_create(&sq->ring, heap, cap->max_send_wr, stride, info);

	if (err)
		return err;

	sq->max_sge = cap->max_send_sge;
	sq->max_inline = min_t(u32, stride - sizeof(struct mrc_send_wqe), MRC_MAX_INLINE);
	sq->wqes = kvmalloc_array(sq->ring.entries, stride + sizeof(*sq->messages),
				  GFP_KERNEL_ACCOUNT);
	if (!sq->wqes) {
		mrc_ring_destroy(&sq->ring);
		return -ENOMEM;
	}
	sq->messages = sq->wqes + (size_t)sq->ring.entries * stride;
	return 0;
}

static struct mrc_send_wqe *mrc_sq_wqe(const struct mrc_send_queue *sq, u32 message)
{
	return sq->wqes + (size_t)(message & (sq->ring.entries - 1)) * sq->ring.stride;
}

static void mrc_sq_set_fault(struct mrc_qp *qp, u32 message, enum ib_wc_status status)
{
	mrc_device_count(qp->dev, MRC_CNT_LOCAL_ERRORS);
	qp->sq.fault = status;
	qp->sq.fault_message = message;
}

void mrc_sq_fail_message(struct mrc_qp *qp, u32 message)
{
	mrc_sq_complete(qp);
	mrc_sq_set_fault(qp, message, IB_WC_LOC_PROT_ERR);
	if (!mrc_qp_sends(qp))
		return;
	/* Earlier messages will be flushed, and a program may look no further. */
	if (message != mrc_requester_completed(&qp->requester))
		mrc_qp_fail(qp, IB_EVENT_QP_FATAL);
	else
		mrc_qp_enter_error(qp);
}

static enum ib_wc_status mrc_wqe_measure(const struct mrc_qp *qp, const struct mrc_send_wqe *wqe,
					 u32 *length)
{
	const struct mrc_sge *sge = (const void *)(wqe + 1);
	int access = mrc_wqe_has(wqe, MRC_OPCODE_ANSWERED) ? IB_ACCESS_LOCAL_WRITE : 0;
	bool atomic = mrc_wqe_has(wqe, MRC_OPCODE_ATOMIC);
	u64 total = 0;
	u32 i;

	for (i = 0; i < wqe->num_sge; i++)
		total += sge[i].length;
	if (total > MRC_MAX_MESSAGE || (atomic && total < MRC_ATOMIC_SIZE))
		return IB_WC_LOC_LEN_ERR;

	for (i = 0; i < wqe->num_sge; i++)
		if (sge[i].length &&
		    mrc_mr_check(mrc_mr_find(qp->pd, sge[i].lkey), access, sge[i].addr,
				 sge[i].length))
			return IB_WC_LOC_PROT_ERR;
	*length = atomic ? MRC_ATOMIC_SIZE : total;
	return IB_WC_SUCCESS;
}

static bool mrc_sq_takes_opcode(const struct mrc_qp *qp, u8 opcode)
{
	if (opcode == MRC_WQE_WRITE)
		return true;
	if (opcode == MRC_WQE_WRITE_IMM)
		return qp->sq.takes_immediates;
	return opcode && opcode < ARRAY_SIZE(mrc_wqe_opcodes) && qp->kind == MRC_QP_KIND_RC;
}

static bool mrc_wqe_is_well_formed(const struct mrc_qp *qp, const struct mrc_send_wqe *wqe)
{
	if (!mrc_sq_takes_opcode(qp, wqe->opcode) || wqe->flags & ~WQE_FLAGS)
		return false;
	if ((wqe->swap_add || wqe->compare) && !mrc_wqe_has(wqe, MRC_OPCODE_ATOMIC))
		return false;
	if (wqe->flags & MRC_WQE_INLINE)
		return !wqe->num_sge && wqe->inline_length <= qp->sq.max_inline &&
		       !mrc_wqe_has(wqe, MRC_OPCODE_ANSWERED);
	return !wqe->inline_length && wqe->num_sge <= qp->sq.max_sge;
}

static enum ib_wc_status mrc_sq_fetch_one(struct mrc_qp *qp)
{
	struct mrc_send_queue *sq = &qp->sq;
	const struct mrc_send_wqe *shared = mrc_ring_entry(&sq->ring,
							   sq->ring.index + mrc_sq_held(qp));
	struct mrc_send_wqe *wqe = mrc_sq_wqe(sq, mrc_requester_posted(&qp->requester));
	struct mrc_message message = {};
	enum ib_wc_status status;

	/* The user may be writing to it, so the copy is checked. */
	data_race(memcpy(wqe, shared, sizeof(*wqe)));
	/* From here on only the copy may be read. */
	barrier();
	if (!mrc_wqe_is_well_formed(qp, wqe))
		return IB_WC_LOC_QP_OP_ERR;
	/* Likewise. */
	data_race(memcpy(wqe + 1, shared + 1,
			 wqe->inline_length + wqe->num_sge * sizeof(struct mrc_sge)));
	barrier();

	status = mrc_wqe_measure(qp, wqe, &message.length);
	if (status != IB_WC_SUCCESS)
		return status;

	message.length += wqe->inline_length;
	message.va = wqe->remote_addr;
	message.rkey = wqe->rkey;
	message.immediate = be32_to_cpu(wqe->imm_data);
	message.operation = mrc_wqe_opcodes[wqe->opcode].operation;
	message.solicited = wqe->flags & MRC_WQE_SOLICITED;
	message.fenced = wqe->flags & MRC_WQE_FENCE;
	mrc_requester_post(&qp->requester, &message);
	return IB_WC_SUCCESS;
}

static bool mrc_sq_takes_wqes(const struct mrc_qp *qp)
{
	return qp->state == IB_QPS_RTS && qp->sq.fault == IB_WC_SUCCESS;
}

void mrc_sq_fetch(struct mrc_qp *qp, u32 lookahead)
{
	struct mrc_requester *requester = &qp->requester;
	u32 posted;

	lockdep_assert_held(&qp->lock);

	if (!mrc_sq_takes_wqes(qp) || mrc_requester_unsent(requester) >= lookahead)
		return;

	posted = mrc_ring_posted(&qp->sq.ring);
	if (posted > qp->sq.ring.entries || posted < mrc_sq_held(qp)) {
		mrc_device_count(qp->dev, MRC_CNT_RING_ERRORS);
		mrc_qp_fail(qp, IB_EVENT_QP_FATAL);
		return;
	}

	while (mrc_sq_held(qp) < posted && mrc_requester_unsent(requester) < lookahead) {
		enum ib_wc_status status = mrc_sq_fetch_one(qp);

		if (status != IB_WC_SUCCESS) {
			/* It fails in its turn, once those before it are done. */
			mrc_sq_set_fault(qp, mrc_requester_posted(requester), status);
			return;
		}
	}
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

const struct mrc_sge *mrc_sq_sges(const struct mrc_qp *qp, u32 message)
{
	return (const void *)(mrc_sq_wqe(&qp->sq, message) + 1);
}

bool mrc_sq_is_ordered(const struct mrc_qp *qp, u32 message)
{
	const struct mrc_sge *sge = mrc_sq_sges(qp, message);
	u32 i;

	for (i = 0; i < mrc_sq_wqe(&qp->sq, message)->num_sge; i++)
		if (sge[i].length && !mrc_mr_is_relaxed(mrc_mr_find(qp->pd, sge[i].lkey)))
			return true;
	return false;
}

bool mrc_sq_read_payload(const struct mrc_qp *qp, u32 message, u32 offset, void *to, u32 length)
{
	const struct mrc_send_wqe *wqe = mrc_sq_wqe(&qp->sq, message);
	const struct mrc_sge *sge = (const void *)(wqe + 1);

	if (wqe->flags & MRC_WQE_INLINE) {
		memcpy(to, (const void *)(wqe + 1) + offset, length);
		return true;
	}
	if (unlikely(mrc_wqe_has(wqe, MRC_OPCODE_ATOMIC))) {
		*(struct mrc_operands *)to = (struct mrc_operands){ wqe->swap_add, wqe->compare };
		return true;
	}

	for (; length; sge++) {
		u32 size;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		size = min(length, sge->length - offset);
		if (!mrc_mr_read(mrc_mr_find(qp->pd, sge->lkey), 0, sge->addr + offset, to, size))
			return false;
		to += size;
		length -= size;
		offset = 0;
	}
	return true;
}

static bool mrc_sq_is_pinned(const struct mrc_qp *qp, u32 message)
{
	u32 sender;

	for (sender = 0; sender < MRC_QP_SENDERS; sender++)
		if (qp->transmitting & BIT(sender) && qp->sq.pinned[sender] == message)
			return true;
	return false;
}

void mrc_sq_complete(struct mrc_qp *qp)
{
	struct mrc_send_queue *sq = &qp->sq;

	while (!mrc_sq_is_pinned(qp, mrc_requester_completed(&qp->requester)) &&
	       mrc_requester_complete(&qp->requester)) {
		u32 message = mrc_requester_completed(&qp->requester) - 1;
		const struct mrc_send_wqe *wqe = mrc_sq_wqe(sq, message);
		struct mrc_cqe cqe = {
			.wr_id = wqe->wr_id,
			.status = IB_WC_SUCCESS,
			.opcode = mrc_wqe_completion(wqe->opcode),
			.byte_len = mrc_requester_message(&qp->requester, message)->length,
		};

		if (!sq->signal_all && !(wqe->flags & MRC_WQE_SIGNALED))
			mrc_ring_advance(&sq->ring, 1);
		else if (!mrc_cq_complete_send(qp, &cqe))
			mrc_qp_fail(qp, IB_EVENT_QP_FATAL);
	}
}

static enum ib_wc_status mrc_sq_flush_status(const struct mrc_qp *qp, u32 message)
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

	if (failure && message == mrc_requester_completed(&qp->requester))
		return failures[failure];
	if (!failure && qp->sq.fault != IB_WC_SUCCESS && message == qp->sq.fault_message)
		return qp->sq.fault;
	return IB_WC_WR_FLUSH_ERR;
}

void mrc_sq_flush(struct mrc_qp *qp)
{
	struct mrc_ring *ring = &qp->sq.ring;
	u32 held = mrc_sq_held(qp);
	u32 i, count = max(held, mrc_ring_plausibly_posted(ring));

	for (i = 0; i < count; i++) {
		u32 message = mrc_requester_completed(&qp->requester) + i;
		const struct mrc_send_wqe *wqe = i < held ? mrc_sq_wqe(&qp->sq, message) :
							    mrc_ring_entry(ring, ring->index);
		struct mrc_cqe cqe = {
			.wr_id = READ_ONCE(wqe->wr_id),
			.status = mrc_sq_flush_status(qp, message),
			.opcode = mrc_wqe_completion(READ_ONCE(wqe->opcode)),
		};

		mrc_cq_complete_send(qp, &cqe);
	}
}

bool mrc_sq_is_reaped(const struct mrc_qp *qp)
{
	const struct mrc_send_queue *sq = &qp->sq;

	return !mrc_sq_held(qp) && sq->signalled_index == sq->ring.index &&
	       mrc_cq_is_polled(qp->send_cq, sq->signalled_cq_index);
}
