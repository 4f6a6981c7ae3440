// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registers and deregisters memory regions. */

#include "verbs/ops.h"

/* MRC has no reads or atomics, but programs ask for them out of habit. */
#define SUPPORTED_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | \
			  IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC | \
			  IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

struct ib_mr *mrc_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova, int access,
			      struct ib_dmah *dmah, struct ib_udata *udata)
{
	struct ib_mr *ibmr;
	int err;

	if (access & ~SUPPORTED_ACCESS || dmah)
		return ERR_PTR(-EOPNOTSUPP);
	if (!length || iova + length - 1 < iova)
		return ERR_PTR(-EINVAL);
	err = mrc_udata_read(udata, NULL, 0) ?: mrc_resource_get(ibpd->device, MRC_RESOURCE_MR);
	if (err)
		return ERR_PTR(err);

	ibmr = mrc_mr_register(ibpd, start, length, iova, access);
	if (IS_ERR(ibmr))
		mrc_resource_put(ibpd->device, MRC_RESOURCE_MR);
	return ibmr;
}

int mrc_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct ib_device *ibdev = ibmr->device;

	mrc_mr_deregister(ibmr);
	mrc_resource_put(ibdev, MRC_RESOURCE_MR);
	return 0;
}
