// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polls and arms a CQ for the kernel's users, as the provider does for a program. */

#include "datapath/ring.h"

static void mrc_wc_from_cqe(struct ib_wc *wc, const struct mrc_kernel_cqe *entry)
{
	const struct mrc_cqe *cqe = &entry->cqe;

	*wc = (struct ib_wc){
		.wr_id = cqe->wr_id,
		.status = cqe->status,
		.opcode = cqe->opcode,
		.byte_len = cqe->byte_len,
		.qp = entry->ibqp,
		.ex.imm_data = cqe->imm_data,
		.src_qp = cqe->src_qp,
		.port_num = entry->port,
		.vlan_id = cqe->vlan_id,
		.wc_flags = (cqe->wc_flags & MRC_CQE_GRH ? IB_WC_GRH : 0) |
			    (cqe->wc_flags & MRC_CQE_WITH_IMM ? IB_WC_WITH_IMM : 0) |
			    (cqe->wc_flags & MRC_CQE_WITH_INV ? IB_WC_WITH_INVALIDATE : 0) |
			    (cqe->vlan_id ? IB_WC_WITH_VLAN : 0),
	};
}

static u32 mrc_cq_unpolled(const struct mrc_ring *ring)
{
	/* Pairs with the release in mrc_ring_advance(). */
	return smp_load_acquire(&ring->header->driver_index) - READ_ONCE(ring->header->user_index);
}

int mrc_poll_cq(struct ib_cq *ibcq, int capacity, struct ib_wc *wc)
{
	struct mrc_cq *cq = to_mrc_cq(ibcq);
	struct mrc_ring *ring = &cq->ring;
	unsigned long flags;
	int i, count;
	u32 index;

	spin_lock_irqsave(&cq->poll_lock, flags);
	index = ring->header->user_index;
	count = clamp_t(int, capacity, 0, mrc_cq_unpolled(ring));
	for (i = 0; i < count; i++)
		mrc_wc_from_cqe(&wc[i], mrc_ring_entry(ring, index++));
	/* Pairs with the acquire in mrc_ring_user_index(). */
	smp_store_release(&ring->header->user_index, index);
	spin_unlock_irqrestore(&cq->poll_lock, flags);
	return count;
}

int mrc_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	struct mrc_ring *ring = &to_mrc_cq(ibcq)->ring;

	/* A request for any completion outranks one for solicited ones. */
	if ((flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED)
		cmpxchg(&ring->header->notify, 0, MRC_NOTIFY_SOLICITED);
	else
		WRITE_ONCE(ring->header->notify, MRC_NOTIFY_ANY);
	/* Pairs with the barrier in mrc_cq_notify(): it sees us armed, or we see its entry. */
	smp_mb();
	return flags & IB_CQ_REPORT_MISSED_EVENTS && mrc_cq_unpolled(ring);
}
