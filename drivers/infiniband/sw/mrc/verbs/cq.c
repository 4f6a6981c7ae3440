// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates and destroys completion queues. */

#include "verbs/ops.h"

int mrc_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		  struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = attrs ? &attrs->driver_udata : NULL;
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

	err = mrc_cq_init(cq, mrc_udata_heap(udata), attr->cqe, &response.ring);
	if (err)
		goto put_resource;
	err = mrc_udata_write(udata, &response, sizeof(response));
	if (err)
		goto cleanup;
	return 0;

cleanup:
	mrc_cq_cleanup(cq);
put_resource:
	mrc_resource_put(ibcq->device, MRC_RESOURCE_CQ);
	return err;
}

/* The core has seen to it that no QP is left to push a completion. */
int mrc_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	mrc_cq_cleanup(to_mrc_cq(ibcq));
	mrc_resource_put(ibcq->device, MRC_RESOURCE_CQ);
	return 0;
}
