// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's receives, from its own ring or an SRQ's: from posted WQE to completion. */

#include "datapath/qp.h"

static void mrc_receive_free(struct mrc_receive *receive)
{
	if (receive->sges != &receive->only_sge)
		kfree(receive->sges);
}

int mrc_rq_create(struct mrc_recv_queue *rq, struct mrc_ring_heap *heap,
		  struct ib_qp_init_attr *init, struct mrc_ring_info *info)
{
	struct ib_qp_cap *cap = &init->cap;
	int err;

	if (init->srq) {
		rq->srq = to_mrc_srq(init->srq);
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
	}
	rq->max_sge = rq->srq ? rq->srq->max_sge : cap->max_recv_sge;
	rq->receive.sges = &rq->receive.only_sge;
	if (rq->max_sge > 1)
		rq->receive.sges = kcalloc(rq->max_sge, sizeof(struct mrc_sge), GFP_KERNEL_ACCOUNT);
	if (!rq->receive.sges)
		return -ENOMEM;

	err = mrc_ring_create(&rq->ring, heap, cap->max_recv_wr,
			      mrc_recv_wqe_stride(cap->max_recv_sge), info);
	if (err)
		mrc_receive_free(&rq->receive);
	return err;
}

void mrc_rq_destroy(struct mrc_recv_queue *rq)
{
	mrc_ring_destroy(&rq->ring);
	mrc_receive_free(&rq->receive);
}

static bool mrc_recv_wqe_is_well_formed(const struct mrc_qp *qp, const struct mrc_recv_wqe *wqe)
{
	return !wqe->reserved && wqe->num_sge <= qp->rq.max_sge;
}

/* The entry is freed at once, so that a program may post again as soon as it has polled. */
static enum mrc_fault mrc_rq_take_from(struct mrc_qp *qp, struct mrc_ring *ring,
				       struct mrc_recv_wqe *wqe, struct mrc_sge *sges)
{
	const struct mrc_recv_wqe *shared = mrc_ring_entry(ring, ring->index);
	u32 posted = mrc_ring_posted(ring);

	if (!posted)
		return MRC_FAULT_NO_RECEIVE;
	if (posted > ring->entries) {
		mrc_device_count(qp->dev, MRC_CNT_RING_ERRORS);
		return MRC_FAULT_LOCAL;
	}

	/* The user may be writing to it, so the copy is checked. */
	data_race(memcpy(wqe, shared, sizeof(*wqe)));
	/* From here on only the copy may be read. */
	barrier();
	if (sges && mrc_recv_wqe_is_well_formed(qp, wqe)) {
		/* Likewise. */
		data_race(memcpy(sges, shared + 1, wqe->num_sge * sizeof(*sges)));
		barrier();
	}
	mrc_ring_advance(ring, 1);
	return MRC_FAULT_NONE;
}

/* Copies the oldest receive, and its buffers unless sges is NULL. */
static enum mrc_fault mrc_rq_take(struct mrc_qp *qp, struct mrc_recv_wqe *wqe, struct mrc_sge *sges)
{
	struct mrc_srq *srq = qp->rq.srq;
	enum mrc_fault fault;

	lockdep_assert_held(&qp->lock);

	if (!srq)
		return mrc_rq_take_from(qp, &qp->rq.ring, wqe, sges);

	spin_lock(&srq->lock);
	fault = mrc_rq_take_from(qp, &srq->ring, wqe, sges);
	if (!fault)
		mrc_srq_check_limit(srq);
	spin_unlock(&srq->lock);
	return fault;
}

bool mrc_rq_is_empty(struct mrc_recv_queue *rq)
{
	bool empty;

	if (!rq->srq)
		return !mrc_ring_posted(&rq->ring);

	spin_lock(&rq->srq->lock);
	empty = !mrc_ring_posted(&rq->srq->ring);
	spin_unlock(&rq->srq->lock);
	return empty;
}

enum mrc_fault mrc_rq_deliver(struct mrc_qp *qp, const struct mrc_immediate *immediate)
{
	struct mrc_cqe cqe = {
		.status = IB_WC_SUCCESS,
		.opcode = IB_WC_RECV_RDMA_WITH_IMM,
		.wc_flags = MRC_CQE_WITH_IMM,
		.byte_len = immediate->length,
		.imm_data = cpu_to_be32(immediate->value),
		.src_qp = qp->connection.peer_qpn,
	};
	struct mrc_recv_wqe wqe;
	enum mrc_fault fault;

	if (qp->rq.receive.open)
		return MRC_FAULT_SEQUENCE;
	fault = mrc_rq_take(qp, &wqe, NULL);
	if (fault)
		return fault;

	cqe.wr_id = wqe.wr_id;
	if (!mrc_recv_wqe_is_well_formed(qp, &wqe))
		cqe.status = IB_WC_LOC_QP_OP_ERR;
	if (!mrc_cq_complete_recv(qp, &cqe, immediate->solicited) || cqe.status != IB_WC_SUCCESS)
		return MRC_FAULT_LOCAL;
	return MRC_FAULT_NONE;
}

static u64 mrc_receive_capacity(const struct mrc_receive *receive)
{
	u64 capacity = 0;
	u32 i;

	for (i = 0; i < receive->wqe.num_sge; i++)
		capacity += receive->sges[i].length;
	return capacity;
}

enum mrc_fault mrc_rq_open(struct mrc_qp *qp, u32 length)
{
	struct mrc_receive *receive = &qp->rq.receive;
	enum mrc_fault fault = mrc_rq_take(qp, &receive->wqe, receive->sges);
	struct mrc_cqe cqe = {};

	if (fault)
		return fault;

	receive->open = true;
	receive->placed = 0;
	receive->length = length;
	if (!mrc_recv_wqe_is_well_formed(qp, &receive->wqe))
		cqe.status = IB_WC_LOC_QP_OP_ERR;
	else if (length > mrc_receive_capacity(receive))
		cqe.status = IB_WC_LOC_LEN_ERR;
	else
		return MRC_FAULT_NONE;

	mrc_rq_close(qp, &cqe, false);
	return cqe.status == IB_WC_LOC_LEN_ERR ? MRC_FAULT_SEND_TOO_LONG : MRC_FAULT_LOCAL;
}

bool mrc_rq_close(struct mrc_qp *qp, struct mrc_cqe *cqe, bool solicited)
{
	struct mrc_receive *receive = &qp->rq.receive;
	bool pushed;

	cqe->wr_id = receive->wqe.wr_id;
	cqe->opcode = IB_WC_RECV;
	cqe->byte_len = receive->placed;
	if (qp->kind != MRC_QP_KIND_UD)
		cqe->src_qp = qp->connection.peer_qpn;
	pushed = mrc_cq_complete_recv(qp, cqe, solicited);
	receive->open = false;
	receive->failed = pushed && cqe->status != IB_WC_SUCCESS;
	return pushed;
}

/* What an SRQ holds is left for its other QPs. */
void mrc_rq_flush(struct mrc_qp *qp)
{
	struct mrc_recv_queue *rq = &qp->rq;
	struct mrc_cqe cqe = { .status = IB_WC_WR_FLUSH_ERR, .opcode = IB_WC_RECV };
	u32 count;

	if (rq->receive.open) {
		struct mrc_cqe first = cqe;

		mrc_rq_close(qp, &first, false);
	}
	if (rq->srq) {
		if (!rq->last_wqe_reported)
			mrc_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
		rq->last_wqe_reported = true;
		return;
	}

	for (count = mrc_ring_plausibly_posted(&rq->ring); count; count--) {
		const struct mrc_recv_wqe *wqe = mrc_ring_entry(&rq->ring, rq->ring.index);

		cqe.wr_id = READ_ONCE(wqe->wr_id);
		mrc_ring_advance(&rq->ring, 1);
		mrc_cq_complete_recv(qp, &cqe, false);
	}
}

void mrc_rq_discard(struct mrc_recv_queue *rq)
{
	mrc_ring_advance(&rq->ring, mrc_ring_posted(&rq->ring));
	rq->receive.open = false;
	rq->receive.failed = false;
	rq->last_wqe_reported = false;
}
