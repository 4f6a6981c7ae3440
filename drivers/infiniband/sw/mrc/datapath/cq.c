// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues. User space polls and arms them without a system call. */

#include "datapath/qp.h"

int mrc_cq_init(struct mrc_cq *cq, struct mrc_ring_heap *heap, u32 entries,
		struct mrc_ring_info *info)
{
	u32 stride = heap ? sizeof(struct mrc_cqe) : sizeof(struct mrc_kernel_cqe);
	int err;

	spin_lock_init(&cq->lock);
	spin_lock_init(&cq->poll_lock);
	err = mrc_ring_create(&cq->ring, heap, entries, stride, info);
	cq->ibcq.cqe = cq->ring.entries;
	return err;
}

void mrc_cq_cleanup(struct mrc_cq *cq)
{
	mrc_ring_destroy(&cq->ring);
}

static void mrc_cq_overflow(struct mrc_cq *cq)
{
	struct ib_event event = {
		.device = cq->ibcq.device,
		.element.cq = &cq->ibcq,
		.event = IB_EVENT_CQ_ERR,
	};

	mrc_ring_set_flags(&cq->ring, MRC_RING_OVERFLOW);
	mrc_device_count(to_mrc_device(cq->ibcq.device), MRC_CNT_CQ_OVERFLOWS);
	if (cq->ibcq.event_handler)
		cq->ibcq.event_handler(&event, cq->ibcq.cq_context);
}

static void mrc_cq_notify(struct mrc_cq *cq, bool solicited)
{
	u32 wanted = MRC_NOTIFY_ANY | (solicited ? MRC_NOTIFY_SOLICITED : 0);
	u32 *armed = &cq->ring.header->notify;

	/* For a user CQ, the context is its completion channel. */
	if (!cq->ibcq.comp_handler || (mrc_ring_is_shared(&cq->ring) && !cq->ibcq.cq_context))
		return;

	/* The user arms, then polls: it sees the entry, or we see it armed. */
	smp_mb();
	if (READ_ONCE(*armed) & wanted && xchg(armed, 0))
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

static bool mrc_cq_push(struct mrc_cq *cq, struct ib_qp *ibqp, const struct mrc_cqe *cqe,
			bool solicited)
{
	struct mrc_ring *ring = &cq->ring;
	void *entry = mrc_ring_entry(ring, ring->index);

	lockdep_assert_held(&cq->lock);

	if (ring->flags & MRC_RING_OVERFLOW)
		return false;
	if (ring->index - mrc_ring_user_index(ring) >= ring->entries) {
		mrc_cq_overflow(cq);
		return false;
	}

	if (mrc_ring_is_shared(ring))
		/* A program that writes there too spoils only its own completions. */
		data_race(memcpy(entry, cqe, sizeof(*cqe)));
	else
		*(struct mrc_kernel_cqe *)entry =
			(struct mrc_kernel_cqe){ *cqe, ibqp, READ_ONCE(ibqp->port) };
	mrc_ring_advance(ring, 1);
	mrc_cq_notify(cq, solicited || cqe->status != IB_WC_SUCCESS);
	return true;
}

static void mrc_cqe_finish(struct mrc_qp *qp, struct mrc_cqe *cqe)
{
	cqe->qp_num = qp->qpn;
	if (cqe->status == IB_WC_WR_FLUSH_ERR)
		mrc_device_count(qp->dev, MRC_CNT_FLUSHED_REQUESTS);
}

/* The WQE's entry is freed first: a program may post again as soon as it has polled. */
bool mrc_cq_complete_send(struct mrc_qp *qp, struct mrc_cqe *cqe)
{
	struct mrc_cq *cq = qp->send_cq;
	bool pushed;

	mrc_cqe_finish(qp, cqe);
	mrc_ring_advance(&qp->sq.ring, 1);

	spin_lock(&cq->lock);
	pushed = mrc_cq_push(cq, qp->ibqp, cqe, false);
	qp->sq.signalled_index = qp->sq.ring.index;
	qp->sq.signalled_cq_index = cq->ring.index;
	spin_unlock(&cq->lock);
	return pushed;
}

bool mrc_cq_complete_recv(struct mrc_qp *qp, struct mrc_cqe *cqe, bool solicited)
{
	bool pushed;

	mrc_cqe_finish(qp, cqe);
	spin_lock(&qp->recv_cq->lock);
	pushed = mrc_cq_push(qp->recv_cq, qp->ibqp, cqe, solicited);
	spin_unlock(&qp->recv_cq->lock);
	return pushed;
}

bool mrc_cq_is_polled(struct mrc_cq *cq, u32 index)
{
	u32 polled;

	/* The lock keeps the ring from being replaced. */
	spin_lock(&cq->lock);
	polled = mrc_ring_user_index(&cq->ring);
	spin_unlock(&cq->lock);
	return (s32)(polled - index) >= 0;
}

u32 mrc_cq_unpolled(struct mrc_cq *cq)
{
	u32 unpolled;

	spin_lock(&cq->lock);
	unpolled = cq->ring.index - mrc_ring_user_index(&cq->ring);
	spin_unlock(&cq->lock);
	return unpolled;
}

int mrc_cq_swap(struct mrc_cq *cq, struct mrc_cq *spare)
{
	struct mrc_ring *from = &cq->ring, *to = &spare->ring;
	u32 index;
	int err = -EINVAL;

	spin_lock_bh(&cq->lock);
	index = mrc_ring_user_index(from);
	if (from->index - index <= min(from->entries, to->entries)) {
		WRITE_ONCE(to->header->user_index, index);
		WRITE_ONCE(to->header->notify, READ_ONCE(from->header->notify));
		for (; index != from->index; index++)
			/* A program that writes there too spoils only its own completions. */
			data_race(memcpy(mrc_ring_entry(to, index), mrc_ring_entry(from, index),
					 sizeof(struct mrc_cqe)));
		mrc_ring_advance(to, index - to->index);
		mrc_ring_set_flags(to, from->flags);
		swap(*from, *to);
		swap(cq->ibcq.cqe, spare->ibcq.cqe);
		err = 0;
	}
	spin_unlock_bh(&cq->lock);
	return err;
}
