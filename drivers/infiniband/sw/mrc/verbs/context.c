// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* User contexts and protection domains, and driver data in commands. */

#include "verbs/ops.h"

int mrc_udata_read(struct ib_udata *udata, void *input, size_t size)
{
	int err;

	if (!udata) {
		if (size)
			memset(input, 0, size);
		return 0;
	}
	if (!size)
		return !udata->inlen || ib_is_udata_cleared(udata, 0, udata->inlen) ? 0 :
										     -EOPNOTSUPP;

	err = copy_struct_from_user(input, size, udata->inbuf, udata->inlen);
	return err == -E2BIG ? -EOPNOTSUPP : err;
}

int mrc_udata_write(struct ib_udata *udata, const void *output, size_t size)
{
	if (!udata)
		return 0;
	if (udata->outlen < size)
		return -EINVAL;
	if (ib_copy_to_udata(udata, (void *)output, size) ||
	    clear_user(udata->outbuf + size, udata->outlen - size))
		return -EFAULT;
	return 0;
}

int mrc_udata_write_limits(struct ib_udata *udata)
{
	const struct mrc_alloc_context_resp response = {
		.max_inline_data = MRC_MAX_INLINE,
		.qp_options = MRC_QP_OPTIONS,
		.max_wimm = MRC_MAX_IMMEDIATES,
		.max_mpr = MRC_MAX_MPR,
	};

	return mrc_udata_write(udata, &response, sizeof(response));
}

int mrc_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	mrc_ring_heap_init(&to_mrc_context(ibcontext)->heap, ibcontext);
	return mrc_udata_read(udata, NULL, 0) ?: mrc_udata_write_limits(udata);
}

void mrc_dealloc_ucontext(struct ib_ucontext *ibcontext)
{
	mrc_ring_heap_cleanup(&to_mrc_context(ibcontext)->heap);
}

/*
 * Having this lets the core remove a device that is in use. Nothing needs to
 * be revoked: a mapping holds its own references to plain pages.
 */
void mrc_disassociate_ucontext(struct ib_ucontext *ibcontext)
{
}

int mrc_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	return mrc_udata_read(udata, NULL, 0) ?: mrc_resource_get(ibpd->device, MRC_RESOURCE_PD);
}

int mrc_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	mrc_resource_put(ibpd->device, MRC_RESOURCE_PD);
	return 0;
}
