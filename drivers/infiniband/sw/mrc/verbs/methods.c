// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The driver's own ioctl methods. */

#include "verbs/ops.h"

#define UVERBS_MODULE_NAME rdma_mrc
#include <rdma/uverbs_named_ioctl.h>

static int UVERBS_HANDLER(MRC_METHOD_DEVICE_TAKE_REFUSAL)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *ibcontext = ib_uverbs_get_ucontext(attrs);
	struct mrc_refusal_resp text;

	if (IS_ERR(ibcontext))
		return PTR_ERR(ibcontext);

	mrc_take_refusal(to_mrc_device(ibcontext->device), &text);
	return uverbs_copy_to_struct_or_zero(attrs, MRC_ATTR_TAKE_REFUSAL_RESP, &text,
					     sizeof(text));
}

DECLARE_UVERBS_NAMED_METHOD(MRC_METHOD_DEVICE_TAKE_REFUSAL,
			    UVERBS_ATTR_PTR_OUT(MRC_ATTR_TAKE_REFUSAL_RESP,
						UVERBS_ATTR_STRUCT(struct mrc_refusal_resp, cause),
						UA_MANDATORY));

static int UVERBS_HANDLER(MRC_METHOD_DEVICE_RESOLVE)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *ibcontext = ib_uverbs_get_ucontext(attrs);
	struct ib_uverbs_qp_dest dest;
	struct mrc_av av;

	if (IS_ERR(ibcontext))
		return PTR_ERR(ibcontext);
	return uverbs_copy_from(&dest, attrs, MRC_ATTR_RESOLVE_ADDRESS) ?:
	       mrc_av_resolve(to_mrc_device(ibcontext->device), &dest, &av) ?:
	       uverbs_copy_to(attrs, MRC_ATTR_RESOLVE_RESP, &av, sizeof(av));
}

DECLARE_UVERBS_NAMED_METHOD(MRC_METHOD_DEVICE_RESOLVE,
			    UVERBS_ATTR_PTR_IN(MRC_ATTR_RESOLVE_ADDRESS,
					       UVERBS_ATTR_TYPE(struct ib_uverbs_qp_dest),
					       UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(MRC_ATTR_RESOLVE_RESP,
						UVERBS_ATTR_TYPE(struct mrc_av), UA_MANDATORY));

ADD_UVERBS_METHODS(mrc_device_methods, UVERBS_OBJECT_DEVICE,
		   &UVERBS_METHOD(MRC_METHOD_DEVICE_TAKE_REFUSAL),
		   &UVERBS_METHOD(MRC_METHOD_DEVICE_RESOLVE));

/* The core has given us the spare alone, so no QP can begin to use it. */
static int UVERBS_HANDLER(MRC_METHOD_CQ_SWAP)(struct uverbs_attr_bundle *attrs)
{
	struct ib_cq *ibcq = uverbs_attr_get_obj(attrs, MRC_ATTR_CQ_SWAP_HANDLE);
	struct ib_cq *spare = uverbs_attr_get_obj(attrs, MRC_ATTR_CQ_SWAP_SPARE);

	if (atomic_read(&spare->usecnt))
		return -EBUSY;
	return mrc_cq_swap(to_mrc_cq(ibcq), to_mrc_cq(spare));
}

DECLARE_UVERBS_NAMED_METHOD(MRC_METHOD_CQ_SWAP,
			    UVERBS_ATTR_IDR(MRC_ATTR_CQ_SWAP_HANDLE, UVERBS_OBJECT_CQ,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_IDR(MRC_ATTR_CQ_SWAP_SPARE, UVERBS_OBJECT_CQ,
					    UVERBS_ACCESS_WRITE, UA_MANDATORY));

ADD_UVERBS_METHODS(mrc_cq_methods, UVERBS_OBJECT_CQ, &UVERBS_METHOD(MRC_METHOD_CQ_SWAP));

static int UVERBS_HANDLER(MRC_METHOD_QP_DOORBELL)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ibqp = uverbs_attr_get_obj(attrs, MRC_ATTR_QP_DOORBELL_HANDLE);

	mrc_qp_doorbell(to_mrc_verbs_qp(ibqp)->qp);
	return 0;
}

static int UVERBS_HANDLER(MRC_METHOD_QP_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ibqp = uverbs_attr_get_obj(attrs, MRC_ATTR_QP_QUERY_HANDLE);
	struct mrc_verbs_qp *verbs = to_mrc_verbs_qp(ibqp);
	struct mrc_uapi_qp_attr attr;

	mutex_lock(&verbs->mutex);
	attr = mrc_qp_attributes(verbs->qp)->mrc;
	mutex_unlock(&verbs->mutex);
	return uverbs_copy_to_struct_or_zero(attrs, MRC_ATTR_QP_QUERY_RESP, &attr, sizeof(attr));
}

DECLARE_UVERBS_NAMED_METHOD(MRC_METHOD_QP_DOORBELL,
			    UVERBS_ATTR_IDR(MRC_ATTR_QP_DOORBELL_HANDLE, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(MRC_METHOD_QP_QUERY,
			    UVERBS_ATTR_IDR(MRC_ATTR_QP_QUERY_HANDLE, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(MRC_ATTR_QP_QUERY_RESP,
						UVERBS_ATTR_STRUCT(struct mrc_uapi_qp_attr,
								   exp_retries),
						UA_MANDATORY));

ADD_UVERBS_METHODS(mrc_qp_methods, UVERBS_OBJECT_QP, &UVERBS_METHOD(MRC_METHOD_QP_DOORBELL),
		   &UVERBS_METHOD(MRC_METHOD_QP_QUERY));

const struct uapi_definition mrc_uapi_definitions[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &mrc_qp_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_CQ, &mrc_cq_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &mrc_device_methods),
	{}
};
