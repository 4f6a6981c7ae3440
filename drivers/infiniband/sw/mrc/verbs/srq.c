// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates, arms, queries and destroys shared receive queues. */

#include "verbs/ops.h"

int mrc_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	struct ib_device *ibdev = ibsrq->device;
	struct mrc_create_srq_resp response;
	struct mrc_srq *srq = to_mrc_srq(ibsrq);
	int err;

	if (init->srq_type != IB_SRQT_BASIC || (udata && !mrc_offers_extension(ibdev)))
		return -EOPNOTSUPP;
	if (!init->attr.max_wr)
		return -EINVAL;
	err = mrc_check_limit(ibdev, "receive requests", init->attr.max_wr, MRC_MAX_WR) ?:
	      mrc_check_limit(ibdev, "receive SGEs", init->attr.max_sge, MRC_MAX_SGE) ?:
	      mrc_udata_read(udata, NULL, 0) ?: mrc_resource_get(ibdev, MRC_RESOURCE_SRQ);
	if (err)
		return err;

	init->attr.max_sge = max(init->attr.max_sge, 1U);
	err = mrc_srq_init(srq, mrc_udata_heap(udata), &init->attr, &response.ring);
	if (!err) {
		err = mrc_udata_write(udata, &response, sizeof(response));
		if (err)
			mrc_srq_cleanup(srq);
	}
	if (err)
		mrc_resource_put(ibdev, MRC_RESOURCE_SRQ);
	return err;
}

int mrc_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		   struct ib_udata *udata)
{
	/* The device does not claim IB_DEVICE_SRQ_RESIZE. */
	if (mask & ~IB_SRQ_LIMIT)
		return -EOPNOTSUPP;
	return mask ? mrc_srq_arm(to_mrc_srq(ibsrq), attr->srq_limit) : 0;
}

int mrc_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	mrc_srq_query(to_mrc_srq(ibsrq), attr);
	return 0;
}

/* The core has seen to it that no QP is left to take from it. */
int mrc_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	mrc_srq_cleanup(to_mrc_srq(ibsrq));
	mrc_resource_put(ibsrq->device, MRC_RESOURCE_SRQ);
	return 0;
}
