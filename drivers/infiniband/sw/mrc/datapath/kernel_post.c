// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts for the kernel's users, as the provider does for a program. They may post with
 * interrupts off, or from a completion handler that runs under the QP's lock. So a post
 * only writes to the ring, and a softirq rings the doorbell.
 */

#include "datapath/qp.h"

struct mrc_kernel_qp {
	struct mrc_qp *qp;
	/* Covers the producing end of the send ring. Taken last, with interrupts off. */
	spinlock_t send_lock;
	/* The same for the receive ring. */
	spinlock_t recv_lock;
	struct work_struct doorbell;
};

static void mrc_kernel_doorbell_work(struct work_struct *work)
{
	mrc_qp_doorbell(container_of(work, struct mrc_kernel_qp, doorbell)->qp);
}

int mrc_kernel_qp_create(struct mrc_qp *qp)
{
	struct mrc_kernel_qp *kernel = kzalloc(sizeof(*kernel), GFP_KERNEL);

	if (!kernel)
		return -ENOMEM;
	kernel->qp = qp;
	spin_lock_init(&kernel->send_lock);
	spin_lock_init(&kernel->recv_lock);
	INIT_WORK(&kernel->doorbell, mrc_kernel_doorbell_work);
	qp->kernel = kernel;
	return 0;
}

void mrc_kernel_qp_destroy(struct mrc_qp *qp)
{
	if (qp->kernel)
		disable_work_sync(&qp->kernel->doorbell);
	kfree(qp->kernel);
}

/* The entry for the next WQE, or an error pointer. */
static void *mrc_ring_reserve(const struct mrc_ring *ring)
{
	const struct mrc_ring_header *header = ring->header;

	if (!(READ_ONCE(header->driver_flags) & MRC_RING_OPEN))
		return ERR_PTR(-EINVAL);
	/* Pairs with the release in mrc_ring_advance(). */
	if (header->user_index - smp_load_acquire(&header->driver_index) >= ring->entries)
		return ERR_PTR(-ENOMEM);
	return mrc_ring_entry(ring, header->user_index);
}

static void mrc_ring_produce(struct mrc_ring *ring)
{
	/* Pairs with the acquire in mrc_ring_user_index(). */
	smp_store_release(&ring->header->user_index, ring->header->user_index + 1);
}

static void mrc_kernel_ring_doorbell(struct mrc_qp *qp, const struct mrc_ring *ring)
{
	/* Pairs with the barrier in mrc_sq_sleep(): it sees our WQE, or we see its flag. */
	smp_mb();
	if (READ_ONCE(ring->header->driver_flags) & MRC_RING_DOORBELL)
		queue_work(system_bh_wq, &qp->kernel->doorbell);
}

static int mrc_copy_sges(struct mrc_sge *to, const struct ib_sge *from, int count, u32 max)
{
	if (count < 0 || count > max)
		return -EINVAL;
	for (; count; count--, from++)
		*to++ = (struct mrc_sge){ from->addr, from->length, from->lkey };
	return 0;
}

static int mrc_wqe_set_inline(struct mrc_send_wqe *wqe, const struct ib_send_wr *wr, u32 max)
{
	int i;

	wqe->flags |= MRC_WQE_INLINE;
	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > max - wqe->inline_length)
			return -EINVAL;
		memcpy((void *)(wqe + 1) + wqe->inline_length, ib_virt_dma_to_ptr(sge->addr),
		       sge->length);
		wqe->inline_length += sge->length;
	}
	return 0;
}

static void mrc_wqe_set_rdma(struct mrc_send_wqe *wqe, u8 opcode, const struct ib_send_wr *wr)
{
	wqe->opcode = opcode;
	wqe->remote_addr = rdma_wr(wr)->remote_addr;
	wqe->rkey = rdma_wr(wr)->rkey;
}

static void mrc_wqe_set_atomic(struct mrc_send_wqe *wqe, const struct ib_atomic_wr *wr)
{
	bool swaps = wr->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP;

	wqe->opcode = swaps ? MRC_WQE_COMPARE_SWAP : MRC_WQE_FETCH_ADD;
	wqe->remote_addr = wr->remote_addr;
	wqe->rkey = wr->rkey;
	wqe->swap_add = cpu_to_be64(swaps ? wr->swap : wr->compare_add);
	wqe->compare = cpu_to_be64(swaps ? wr->compare_add : 0);
}

static void mrc_wqe_set_registration(struct mrc_send_wqe *wqe, const struct ib_reg_wr *wr)
{
	struct mrc_wqe_binding *binding = (void *)(wqe + 1);

	wqe->opcode = MRC_WQE_FAST_REGISTER;
	wqe->remote_addr = wr->mr->iova;
	wqe->rkey = wr->key;
	*binding = (struct mrc_wqe_binding){ .length = wr->mr->length, .access = wr->access };
}

static int mrc_wqe_set_operation(struct mrc_send_wqe *wqe, const struct ib_send_wr *wr)
{
	switch (wr->opcode) {
	case IB_WR_RDMA_WRITE:
		mrc_wqe_set_rdma(wqe, MRC_WQE_WRITE, wr);
		return 0;
	case IB_WR_RDMA_WRITE_WITH_IMM:
		mrc_wqe_set_rdma(wqe, MRC_WQE_WRITE_IMM, wr);
		wqe->imm_data = wr->ex.imm_data;
		return 0;
	case IB_WR_RDMA_READ:
		mrc_wqe_set_rdma(wqe, MRC_WQE_READ, wr);
		return 0;
	case IB_WR_SEND:
		wqe->opcode = MRC_WQE_SEND;
		return 0;
	case IB_WR_SEND_WITH_IMM:
		wqe->opcode = MRC_WQE_SEND_IMM;
		wqe->imm_data = wr->ex.imm_data;
		return 0;
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		wqe->opcode = wr->opcode == IB_WR_LOCAL_INV ? MRC_WQE_LOCAL_INV : MRC_WQE_SEND_INV;
		wqe->rkey = wr->ex.invalidate_rkey;
		return 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		mrc_wqe_set_atomic(wqe, atomic_wr(wr));
		return 0;
	case IB_WR_REG_MR:
		mrc_wqe_set_registration(wqe, reg_wr(wr));
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

/* A drain posts a Write to a QP of any kind, which is flushed unchecked. */
static int mrc_wqe_set_target(const struct mrc_qp *qp, struct mrc_send_wqe *wqe,
			      const struct ib_send_wr *wr)
{
	struct mrc_datagram_target *target = mrc_wqe_target(&qp->sq.ring, wqe);

	if (qp->kind != MRC_QP_KIND_UD ||
	    (wqe->opcode != MRC_WQE_SEND && wqe->opcode != MRC_WQE_SEND_IMM))
		return 0;
	if (!ud_wr(wr)->ah)
		return -EINVAL;
	*target = (struct mrc_datagram_target){
		.av = to_mrc_ah(ud_wr(wr)->ah)->av,
		.qpn = ud_wr(wr)->remote_qpn,
		.qkey = ud_wr(wr)->remote_qkey,
	};
	return 0;
}

static int mrc_sq_append(struct mrc_qp *qp, const struct ib_send_wr *wr)
{
	struct mrc_send_wqe *wqe = mrc_ring_reserve(&qp->sq.ring);
	int err;

	if (IS_ERR(wqe))
		return PTR_ERR(wqe);

	*wqe = (struct mrc_send_wqe){
		.wr_id = wr->wr_id,
		.flags = (wr->send_flags & IB_SEND_SIGNALED ? MRC_WQE_SIGNALED : 0) |
			 (wr->send_flags & IB_SEND_SOLICITED ? MRC_WQE_SOLICITED : 0) |
			 (wr->send_flags & IB_SEND_FENCE ? MRC_WQE_FENCE : 0),
	};
	err = mrc_wqe_set_operation(wqe, wr) ?: mrc_wqe_set_target(qp, wqe, wr);
	if (err || mrc_wqe_is_local(wqe))
		return err;
	if (wr->send_flags & IB_SEND_INLINE)
		return mrc_wqe_set_inline(wqe, wr, qp->sq.max_inline);
	wqe->num_sge = wr->num_sge;
	return mrc_copy_sges((void *)(wqe + 1), wr->sg_list, wr->num_sge, qp->sq.max_sge);
}

int mrc_qp_post_send(struct mrc_qp *qp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **refused)
{
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&qp->kernel->send_lock, flags);
	for (; wr; wr = wr->next) {
		err = mrc_sq_append(qp, wr);
		if (err) {
			*refused = wr;
			break;
		}
		mrc_ring_produce(&qp->sq.ring);
	}
	spin_unlock_irqrestore(&qp->kernel->send_lock, flags);
	mrc_kernel_ring_doorbell(qp, &qp->sq.ring);
	return err;
}

static int mrc_ring_post_recv(struct mrc_ring *ring, u32 max_sge, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **refused)
{
	for (; wr; wr = wr->next) {
		struct mrc_recv_wqe *wqe = mrc_ring_reserve(ring);
		int err = PTR_ERR_OR_ZERO(wqe) ?:
			  mrc_copy_sges((void *)(wqe + 1), wr->sg_list, wr->num_sge, max_sge);

		if (err) {
			*refused = wr;
			return err;
		}
		*wqe = (struct mrc_recv_wqe){ .wr_id = wr->wr_id, .num_sge = wr->num_sge };
		mrc_ring_produce(ring);
	}
	return 0;
}

int mrc_qp_post_recv(struct mrc_qp *qp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **refused)
{
	unsigned long flags;
	int err;

	spin_lock_irqsave(&qp->kernel->recv_lock, flags);
	err = mrc_ring_post_recv(&qp->rq.ring, qp->rq.max_sge, wr, refused);
	spin_unlock_irqrestore(&qp->kernel->recv_lock, flags);
	mrc_kernel_ring_doorbell(qp, &qp->rq.ring);
	return err;
}

int mrc_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
		      const struct ib_recv_wr **refused)
{
	struct mrc_srq *srq = to_mrc_srq(ibsrq);
	unsigned long flags;
	int err;

	spin_lock_irqsave(&srq->post_lock, flags);
	err = mrc_ring_post_recv(&srq->ring, srq->max_sge, wr, refused);
	spin_unlock_irqrestore(&srq->post_lock, flags);
	return err;
}
