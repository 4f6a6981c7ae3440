// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, stopping and destroying QPs, and the driver's own methods on them. */

#include <linux/wait_bit.h>

#include "verbs/verbs.h"

#define UVERBS_MODULE_NAME rdma_mrc
#include <rdma/uverbs_named_ioctl.h>

/* 0 and 1 are InfiniBand's, 2 is for endpoint operations, all ones is multicast. */
#define QPN_LIMIT XA_LIMIT(0x10, 0xfffffe)
#define WQE_ALIGN 64

/* The attributes lie here, and not in struct mrc_user_qp, to keep that small. */
struct mrc_qp_memory {
	struct mrc_qp qp;
	struct mrc_qp_attributes attributes;
};

/* kmalloc() would round the size up to a power of two. */
static struct kmem_cache *qp_cache;

int mrc_qps_init(void)
{
	qp_cache = KMEM_CACHE(mrc_qp_memory, SLAB_HWCACHE_ALIGN | SLAB_ACCOUNT);
	return qp_cache ? 0 : -ENOMEM;
}

/* Waits for the QPs that kfree_rcu() still holds. */
void mrc_qps_exit(void)
{
	kmem_cache_destroy(qp_cache);
}

static int check_init(struct ib_device *ibdev, const struct ib_qp_init_attr *init)
{
	const struct ib_qp_cap *cap = &init->cap;

	if (init->qp_type != IB_QPT_RC || init->create_flags || init->srq || init->rwq_ind_tbl)
		return -EOPNOTSUPP;
	if (!init->send_cq || !init->recv_cq)
		return -EINVAL;
	return mrc_check_limit(ibdev, "send requests", cap->max_send_wr, MRC_MAX_WR) ?:
	       mrc_check_limit(ibdev, "receive requests", cap->max_recv_wr, MRC_MAX_WR) ?:
	       mrc_check_limit(ibdev, "send SGEs", cap->max_send_sge, MRC_MAX_SGE) ?:
	       mrc_check_limit(ibdev, "receive SGEs", cap->max_recv_sge, MRC_MAX_SGE) ?:
	       mrc_check_limit(ibdev, "inline bytes", cap->max_inline_data, MRC_MAX_INLINE);
}

static int read_request(struct ib_udata *udata, struct mrc_create_qp_req *request)
{
	int err = mrc_udata_read(udata, request, sizeof(*request));

	if (!err && (request->kind > MRC_QP_KIND_MRC || request->reserved))
		return -EOPNOTSUPP;
	return err;
}

static void destroy_send_queue(struct mrc_send_queue *sq)
{
	kvfree(sq->messages);
	kvfree(sq->wqes);
	mrc_ring_destroy(&sq->ring);
}

static int create_send_queue(struct mrc_send_queue *sq, struct mrc_context *context,
			     const struct ib_qp_cap *cap, struct mrc_ring_info *info)
{
	u32 body = max_t(u32, cap->max_send_sge * sizeof(struct mrc_sge), cap->max_inline_data);
	u32 stride = ALIGN(sizeof(struct mrc_send_wqe) + body, WQE_ALIGN);
	int err = mrc_ring_create(&sq->ring, context, cap->max_send_wr, stride, info);

	if (err)
		return err;

	sq->max_sge = cap->max_send_sge;
	sq->max_inline = min_t(u32, stride - sizeof(struct mrc_send_wqe), MRC_MAX_INLINE);
	sq->wqes = kvmalloc_array(sq->ring.entries, stride, GFP_KERNEL_ACCOUNT);
	sq->messages = kvmalloc_array(sq->ring.entries, sizeof(*sq->messages), GFP_KERNEL_ACCOUNT);
	if (sq->wqes && sq->messages)
		return 0;
	destroy_send_queue(sq);
	return -ENOMEM;
}

static int create_queues(struct mrc_qp *qp, const struct ib_qp_cap *cap, struct ib_udata *udata)
{
	struct mrc_context *context = mrc_udata_context(udata);
	struct mrc_create_qp_resp response;
	int err;

	err = create_send_queue(&qp->sq, context, cap, &response.send);
	if (err)
		return err;
	err = mrc_ring_create(&qp->rq, context, cap->max_recv_wr, sizeof(struct mrc_recv_wqe),
			      &response.recv);
	if (err)
		goto destroy_sq;
	err = mrc_udata_write(udata, &response, sizeof(response));
	if (err)
		goto destroy_rq;
	return 0;

destroy_rq:
	mrc_ring_destroy(&qp->rq);
destroy_sq:
	destroy_send_queue(&qp->sq);
	return err;
}

static void destroy_queues(struct mrc_qp *qp)
{
	mrc_ring_destroy(&qp->rq);
	destroy_send_queue(&qp->sq);
}

static struct mrc_qp_memory *memory_of(struct mrc_qp *qp)
{
	return container_of(qp, struct mrc_qp_memory, qp);
}

static struct mrc_qp *alloc_qp(struct ib_qp *ibqp, const struct ib_qp_init_attr *init)
{
	struct mrc_qp_memory *memory = kmem_cache_zalloc(qp_cache, GFP_KERNEL);
	struct mrc_qp *qp;

	if (!memory)
		return NULL;

	qp = &memory->qp;
	spin_lock_init(&qp->lock);
	qp->state = IB_QPS_RESET;
	qp->dev = to_mrc_device(ibqp->device);
	qp->ibqp = ibqp;
	qp->pd = ibqp->pd;
	qp->send_cq = to_mrc_cq(init->send_cq);
	qp->recv_cq = to_mrc_cq(init->recv_cq);
	qp->sq.signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	mrc_qp_init_pump(qp);
	return qp;
}

int mrc_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct mrc_user_qp *user = to_mrc_user_qp(ibqp);
	struct mrc_create_qp_req request;
	struct mrc_qp *qp;
	int err;

	err = check_init(ibqp->device, init) ?: read_request(udata, &request) ?:
	      mrc_resource_get(ibqp->device, MRC_RESOURCE_QP);
	if (err)
		return err;

	qp = alloc_qp(ibqp, init);
	if (!qp) {
		err = -ENOMEM;
		goto put_resource;
	}
	qp->kind = request.kind;
	err = create_queues(qp, &init->cap, udata);
	if (err)
		goto free_qp;
	/* Numbers go round, so that late packets do not meet a new connection. */
	err = xa_alloc_cyclic(&qp->dev->qps, &qp->qpn, qp, QPN_LIMIT, &qp->dev->next_qpn,
			      GFP_KERNEL);
	if (err < 0)
		goto destroy_queues;

	qp->poster = &mrc_udata_context(udata)->poster;
	user->qp = qp;
	user->max_recv_sge = init->cap.max_recv_sge;
	mutex_init(&user->mutex);
	user->attributes = &memory_of(qp)->attributes;
	mrc_qp_default_attributes(user->attributes);
	ibqp->qp_num = qp->qpn;
	init->cap.max_send_wr = qp->sq.ring.entries;
	init->cap.max_recv_wr = qp->rq.entries;
	init->cap.max_inline_data = qp->sq.max_inline;
	return 0;

destroy_queues:
	destroy_queues(qp);
free_qp:
	kmem_cache_free(qp_cache, memory_of(qp));
put_resource:
	mrc_resource_put(ibqp->device, MRC_RESOURCE_QP);
	return err;
}

static bool is_idle(struct mrc_qp *qp)
{
	bool busy;

	spin_lock_bh(&qp->lock);
	busy = mrc_qp_busy(qp);
	spin_unlock_bh(&qp->lock);
	return !busy;
}

/* The time until all that the QP has sent has arrived or died. */
static u64 mrc_qp_time_to_land(struct mrc_qp *qp)
{
	u64 landed_ns, now = ktime_get_ns();

	spin_lock_bh(&qp->lock);
	landed_ns = mrc_requester_is_started(&qp->requester) ?
			    mrc_requester_landed_ns(&qp->requester) :
			    qp->timewait.landed_ns;
	spin_unlock_bh(&qp->lock);
	return landed_ns > now ? landed_ns - now : 0;
}

/*
 * Once the QP is seen to have stopped, its peer may be connected anew, and would
 * take a packet that is still on its way; see proto/timewait.h. With a live peer
 * this takes a few round trips, and it never takes more than a packet's lifetime.
 */
static void mrc_qp_let_packets_land(struct mrc_qp *qp)
{
	u64 wait_ns;

	spin_lock_bh(&qp->lock);
	if (mrc_qp_sends(qp))
		mrc_requester_close(&qp->requester);
	spin_unlock_bh(&qp->lock);

	wait_ns = mrc_qp_time_to_land(qp);
	/* A device that is being removed has any number of QPs to stop, one by one. */
	if (!wait_ns || READ_ONCE(qp->dev->leaving))
		return;
	wait_var_event_timeout(qp, !mrc_qp_time_to_land(qp), nsecs_to_jiffies(wait_ns) + 1);
}

void mrc_qp_stop(struct mrc_qp *qp, enum ib_qp_state state)
{
	struct mrc_connection connection = {};
	struct mrc_env env;

	mrc_qp_let_packets_land(qp);
	spin_lock_bh(&qp->lock);
	mrc_qp_set_state(qp, state);
	spin_unlock_bh(&qp->lock);
	wait_var_event(qp, is_idle(qp));

	mrc_qp_lock(qp, &env);
	if (state == IB_QPS_RESET) {
		mrc_qp_discard(qp, &env);
		swap(connection, qp->connection);
	} else {
		mrc_qp_settle(qp, &env);
	}
	mrc_qp_unlock(qp);
	mrc_disconnect(&connection);
}

int mrc_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct mrc_user_qp *user = to_mrc_user_qp(ibqp);
	struct mrc_qp *qp = user->qp;

	mrc_qp_stop(qp, IB_QPS_RESET);
	xa_erase(&qp->dev->qps, qp->qpn);
	mrc_qp_stop_pump(qp);
	mrc_qp_put_profiles(qp->dev, &user->profiles);
	destroy_queues(qp);
	kfree_rcu(memory_of(qp), qp.rcu);
	mutex_destroy(&user->mutex);
	mrc_resource_put(ibqp->device, MRC_RESOURCE_QP);
	return 0;
}

static int UVERBS_HANDLER(MRC_METHOD_QP_DOORBELL)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ibqp = uverbs_attr_get_obj(attrs, MRC_ATTR_QP_DOORBELL_HANDLE);

	mrc_qp_ring(to_mrc_user_qp(ibqp)->qp);
	return 0;
}

static int UVERBS_HANDLER(MRC_METHOD_QP_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ibqp = uverbs_attr_get_obj(attrs, MRC_ATTR_QP_QUERY_HANDLE);
	struct mrc_user_qp *user = to_mrc_user_qp(ibqp);
	struct mrc_uapi_qp_attr attr;

	mutex_lock(&user->mutex);
	attr = user->attributes->mrc;
	mutex_unlock(&user->mutex);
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
	UAPI_DEF_CHAIN(mrc_refusal_definitions),
	{}
};
