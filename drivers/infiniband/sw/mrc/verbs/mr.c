// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registers, changes and deregisters memory regions. */

#include "verbs/ops.h"

#define SUPPORTED_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | \
			  IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC | \
			  IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

static struct ib_mr *mrc_mr_create(struct ib_pd *ibpd, const struct mrc_mr_info *info)
{
	struct ib_mr *ibmr;
	int err;

	if (!info->length || info->iova + info->length - 1 < info->iova)
		return ERR_PTR(-EINVAL);
	/* Else an aligned atomic could span two pages. */
	if (offset_in_page(info->iova) != offset_in_page(info->start))
		return ERR_PTR(-EINVAL);
	err = mrc_resource_get(ibpd->device, MRC_RESOURCE_MR);
	if (err)
		return ERR_PTR(err);

	ibmr = mrc_mr_register(ibpd, info->start, info->length, info->iova, info->access);
	if (IS_ERR(ibmr))
		mrc_resource_put(ibpd->device, MRC_RESOURCE_MR);
	return ibmr;
}

struct ib_mr *mrc_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova, int access,
			      struct ib_dmah *dmah, struct ib_udata *udata)
{
	const struct mrc_mr_info info = { start, length, iova, access };
	int err;

	if (access & ~SUPPORTED_ACCESS || dmah)
		return ERR_PTR(-EOPNOTSUPP);
	err = mrc_udata_read(udata, NULL, 0);
	return err ? ERR_PTR(err) : mrc_mr_create(ibpd, &info);
}

/* Returns NULL if the region has changed in place. Else the core puts the new one in its stead. */
struct ib_mr *mrc_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				int access, struct ib_pd *ibpd, struct ib_udata *udata)
{
	int err = mrc_udata_read(udata, NULL, 0);
	struct mrc_mr_info info;

	if (err)
		return ERR_PTR(err);

	mrc_mr_query(ibmr, &info);
	if (flags & IB_MR_REREG_ACCESS)
		info.access = access;
	if (flags & ~IB_MR_REREG_SUPPORTED || info.access & ~SUPPORTED_ACCESS)
		return ERR_PTR(-EOPNOTSUPP);

	if (flags & IB_MR_REREG_TRANS)
		info = (struct mrc_mr_info){ start, length, iova, info.access };
	else if (mrc_mr_change(ibmr, ibpd, info.access))
		return NULL;
	return mrc_mr_create(ibpd, &info);
}

int mrc_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct ib_device *ibdev = ibmr->device;

	mrc_mr_deregister(ibmr);
	mrc_resource_put(ibdev, MRC_RESOURCE_MR);
	return 0;
}
