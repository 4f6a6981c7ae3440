// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates, queries and destroys QPs, and posts to the kernel's own. */

#include "verbs/ops.h"

static int mrc_qp_check_init(struct ib_device *ibdev, const struct ib_qp_init_attr *init)
{
	/* With an SRQ, the sizes of the receive queue are ignored. */
	const struct ib_qp_cap *own = init->srq ? &(struct ib_qp_cap){} : &init->cap;
	const struct ib_qp_cap *cap = &init->cap;

	if (init->create_flags || init->rwq_ind_tbl)
		return -EOPNOTSUPP;
	if (!init->send_cq || !init->recv_cq)
		return -EINVAL;
	return mrc_check_limit(ibdev, "send requests", cap->max_send_wr, MRC_MAX_WR) ?:
	       mrc_check_limit(ibdev, "receive requests", own->max_recv_wr, MRC_MAX_WR) ?:
	       mrc_check_limit(ibdev, "send SGEs", cap->max_send_sge, MRC_MAX_SGE) ?:
	       mrc_check_limit(ibdev, "receive SGEs", own->max_recv_sge, MRC_MAX_SGE) ?:
	       mrc_check_limit(ibdev, "inline bytes", cap->max_inline_data, MRC_MAX_INLINE);
}

/* The device's setting is for testing programs, so the kernel's users get the extension anyway. */
static int mrc_qp_choose_kind(struct mrc_qp_setup *setup, struct ib_udata *udata)
{
	bool extension = !udata || mrc_offers_extension(setup->ibqp->device);
	enum ib_qp_type type = setup->init->qp_type;
	struct mrc_create_qp_req request;
	int err = mrc_udata_read(udata, &request, sizeof(request));

	if (err)
		return err;
	if (request.kind > MRC_QP_KIND_MRC || request.reserved)
		return -EOPNOTSUPP;

	if (type == IB_QPT_RC) {
		setup->kind = extension ? request.kind : MRC_QP_KIND_MRC;
		return setup->init->srq && setup->kind == MRC_QP_KIND_MRC ? -EOPNOTSUPP : 0;
	}
	setup->kind = MRC_QP_KIND_UD;
	if (type == IB_QPT_GSI && !udata)
		return rdma_is_port_valid(setup->ibqp->device, setup->ibqp->port) ? 0 : -EINVAL;
	return type == IB_QPT_UD && extension && request.kind == MRC_QP_KIND_RC ? 0 : -EOPNOTSUPP;
}

/* NCCL asks for the inline size of one record, and posts up to eight at a time. */
static u32 mrc_qp_generous_inline(u32 asked)
{
	return min(8 * asked, MRC_MAX_INLINE);
}

int mrc_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct mrc_verbs_qp *verbs = to_mrc_verbs_qp(ibqp);
	struct mrc_create_qp_resp response = {};
	struct mrc_qp_setup setup = {
		.ibqp = ibqp,
		.init = init,
		.heap = mrc_udata_heap(udata),
		.attributes = &mrc_qp_default_attributes,
		.small_sq = &verbs->small_sq,
	};
	int err;

	err = mrc_qp_check_init(ibqp->device, init) ?: mrc_qp_choose_kind(&setup, udata) ?:
	      mrc_resource_get(ibqp->device, MRC_RESOURCE_QP);
	if (err)
		return err;

	if (setup.kind == MRC_QP_KIND_RC)
		init->cap.max_inline_data = mrc_qp_generous_inline(init->cap.max_inline_data);
	response.kind = setup.kind;
	verbs->qp = mrc_qp_create(&setup, &response);
	if (IS_ERR(verbs->qp)) {
		err = PTR_ERR(verbs->qp);
		goto put_resource;
	}
	err = mrc_udata_write(udata, &response, sizeof(response));
	if (err)
		goto destroy_qp;

	mutex_init(&verbs->mutex);
	return 0;

destroy_qp:
	mrc_qp_destroy(verbs->qp);
put_resource:
	mrc_resource_put(ibqp->device, MRC_RESOURCE_QP);
	return err;
}

int mrc_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct mrc_verbs_qp *verbs = to_mrc_verbs_qp(ibqp);

	mrc_qp_destroy(verbs->qp);
	mutex_destroy(&verbs->mutex);
	mrc_resource_put(ibqp->device, MRC_RESOURCE_QP);
	return 0;
}

int mrc_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init)
{
	struct mrc_verbs_qp *verbs = to_mrc_verbs_qp(ibqp);
	const struct mrc_qp_attributes *attributes = mrc_qp_attributes(verbs->qp);
	struct mrc_qp_info info;

	guard(mutex)(&verbs->mutex);
	mrc_qp_query(verbs->qp, &info);
	*attr = (struct ib_qp_attr){
		.qp_state = info.state,
		.cur_qp_state = info.state,
		.sq_draining = info.draining,
		.ah_attr = attributes->ah,
		.path_mtu = attributes->path_mtu,
		.qp_access_flags = attributes->access,
		.qkey = attributes->qkey,
		.dest_qp_num = attributes->peer_qpn,
		.rq_psn = info.receives ? info.rq_psn : attributes->rq_psn,
		.sq_psn = info.sends ? info.requester.next_psn : attributes->sq_psn,
		.timeout = attributes->timeout,
		.retry_cnt = attributes->retry_cnt,
		.rnr_retry = attributes->rnr_retry,
		.min_rnr_timer = attributes->min_rnr_timer,
		.max_rd_atomic = attributes->max_rd_atomic,
		.max_dest_rd_atomic = attributes->max_dest_rd_atomic,
		.port_num = attributes->port,
	};
	*init = (struct ib_qp_init_attr){
		.qp_type = ibqp->qp_type,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
	};
	mrc_qp_query_init(verbs->qp, init);
	attr->cap = init->cap;
	return 0;
}

/* The core has checked that the QP is for datagrams, and that the GID is a group's. */
int mrc_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return mrc_group_join(to_mrc_device(ibqp->device), (struct in6_addr *)gid, ibqp->qp_num);
}

int mrc_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return mrc_group_leave(to_mrc_device(ibqp->device), (struct in6_addr *)gid, ibqp->qp_num);
}

int mrc_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		  const struct ib_send_wr **refused)
{
	return mrc_qp_post_send(to_mrc_verbs_qp(ibqp)->qp, wr, refused);
}

int mrc_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **refused)
{
	return mrc_qp_post_recv(to_mrc_verbs_qp(ibqp)->qp, wr, refused);
}
