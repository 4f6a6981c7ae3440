// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues. User space polls and arms them without a system call. */

#include "verbs/verbs.h"

int mrc_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		  struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = &attrs->driver_udata;
	struct mrc_create_cq_resp response;
	struct mrc_cq *cq = to_mrc_cq(ibcq);
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	if (!attr->cqe)
		return -EINVAL;
	err = mrc_check_limit(ibcq->device, "CQ entries", attr->cqe, MRC_MAX_CQE) ?:
	      mrc_udata_read(udata, NULL, 0) ?: mrc_resource_get(ibcq->device, MRC_RESOURCE_CQ);
	if (err)
		return err;

	err = mrc_ring_create(&cq->ring, mrc_udata_context(udata), attr->cqe,
			      sizeof(struct mrc_cqe), &response.ring);
	if (err)
		goto put_resource;
	err = mrc_udata_write(udata, &response, sizeof(response));
	if (err)
		goto destroy_ring;

	spin_lock_init(&cq->lock);
	ibcq->cqe = cq->ring.entries;
	return 0;

destroy_ring:
	mrc_ring_destroy(&cq->ring);
put_resource:
	mrc_resource_put(ibcq->device, MRC_RESOURCE_CQ);
	return err;
}

/* The core has seen to it that no QP is left to push a completion. */
int mrc_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	mrc_ring_destroy(&to_mrc_cq(ibcq)->ring);
	mrc_resource_put(ibcq->device, MRC_RESOURCE_CQ);
	return 0;
}

static void overflow(struct mrc_cq *cq)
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

static void notify(struct mrc_cq *cq, bool solicited)
{
	u32 wanted = MRC_NOTIFY_ANY | (solicited ? MRC_NOTIFY_SOLICITED : 0);
	u32 *armed = &cq->ring.header->notify;

	/* For a user CQ, this is its completion channel. */
	if (!cq->ibcq.cq_context)
		return;

	/* The user arms, then polls: it sees the entry, or we see it armed. */
	smp_mb();
	if (READ_ONCE(*armed) & wanted && xchg(armed, 0))
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

static bool push(struct mrc_cq *cq, const struct mrc_cqe *cqe, bool solicited)
{
	struct mrc_ring *ring = &cq->ring;

	lockdep_assert_held(&cq->lock);

	if (ring->flags & MRC_RING_OVERFLOW)
		return false;
	if (ring->index - mrc_ring_user_index(ring) >= ring->entries) {
		overflow(cq);
		return false;
	}

	/* A program that writes there too spoils only its own completions. */
	data_race(memcpy(mrc_ring_entry(ring, ring->index), cqe, sizeof(*cqe)));
	mrc_ring_advance(ring, 1);
	notify(cq, solicited || cqe->status != IB_WC_SUCCESS);
	return true;
}

bool mrc_cq_push(struct mrc_cq *cq, const struct mrc_cqe *cqe, bool solicited)
{
	bool pushed;

	spin_lock(&cq->lock);
	pushed = push(cq, cqe, solicited);
	spin_unlock(&cq->lock);
	return pushed;
}
