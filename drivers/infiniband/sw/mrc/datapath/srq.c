// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues. A QP takes from one as it would from its own ring. */

#include "datapath/qp.h"

int mrc_srq_init(struct mrc_srq *srq, struct mrc_ring_heap *heap, struct ib_srq_attr *attr,
		 struct mrc_ring_info *info)
{
	int err = mrc_ring_create(&srq->ring, heap, attr->max_wr,
				  mrc_recv_wqe_stride(attr->max_sge), info);

	if (err)
		return err;

	spin_lock_init(&srq->lock);
	spin_lock_init(&srq->post_lock);
	srq->max_sge = attr->max_sge;
	mrc_ring_set_flags(&srq->ring, MRC_RING_OPEN);
	attr->max_wr = srq->ring.entries;
	return 0;
}

void mrc_srq_cleanup(struct mrc_srq *srq)
{
	mrc_ring_destroy(&srq->ring);
}

int mrc_srq_arm(struct mrc_srq *srq, u32 limit)
{
	if (limit > srq->ring.entries)
		return -EINVAL;

	spin_lock_bh(&srq->lock);
	srq->limit = limit;
	spin_unlock_bh(&srq->lock);
	return 0;
}

void mrc_srq_query(struct mrc_srq *srq, struct ib_srq_attr *attr)
{
	attr->max_wr = srq->ring.entries;
	attr->max_sge = srq->max_sge;
	spin_lock_bh(&srq->lock);
	attr->srq_limit = srq->limit;
	spin_unlock_bh(&srq->lock);
}

void mrc_srq_check_limit(struct mrc_srq *srq)
{
	struct ib_event event = {
		.device = srq->ibsrq.device,
		.element.srq = &srq->ibsrq,
		.event = IB_EVENT_SRQ_LIMIT_REACHED,
	};

	lockdep_assert_held(&srq->lock);

	if (!srq->limit || mrc_ring_posted(&srq->ring) >= srq->limit)
		return;
	srq->limit = 0;
	if (srq->ibsrq.event_handler)
		srq->ibsrq.event_handler(&event, srq->ibsrq.srq_context);
}
