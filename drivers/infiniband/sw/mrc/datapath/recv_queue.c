// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's receive queue: from posted WQE to completion. */

#include "datapath/qp.h"

enum mrc_fault mrc_rq_deliver(struct mrc_qp *qp, const struct mrc_immediate *immediate)
{
	const struct mrc_recv_wqe *wqe = mrc_ring_entry(&qp->rq, qp->rq.index);
	u32 posted = mrc_ring_posted(&qp->rq);
	struct mrc_cqe cqe = {
		.status = IB_WC_SUCCESS,
		.opcode = IB_WC_RECV_RDMA_WITH_IMM,
		.wc_flags = IB_WC_WITH_IMM,
		.byte_len = immediate->length,
		.imm_data = cpu_to_be32(immediate->value),
		.src_qp = qp->connection.peer_qpn,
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
	if (!mrc_cq_complete(qp, &qp->rq, &cqe, immediate->solicited) ||
	    cqe.status != IB_WC_SUCCESS)
		return MRC_FAULT_LOCAL;
	return MRC_FAULT_NONE;
}

void mrc_rq_flush(struct mrc_qp *qp)
{
	u32 count;

	for (count = mrc_ring_plausibly_posted(&qp->rq); count; count--) {
		const struct mrc_recv_wqe *wqe = mrc_ring_entry(&qp->rq, qp->rq.index);
		struct mrc_cqe cqe = {
			.wr_id = READ_ONCE(wqe->wr_id),
			.status = IB_WC_WR_FLUSH_ERR,
			.opcode = IB_WC_RECV,
		};

		mrc_cq_complete(qp, &qp->rq, &cqe, false);
	}
}
