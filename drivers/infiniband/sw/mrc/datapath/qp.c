// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates, finds, locks, queries and destroys QPs. */

#include <linux/random.h>

#include "datapath/datagram.h"
#include "datapath/respond.h"

/* 0 and 1 are InfiniBand's, 2 is for endpoint operations, all ones is multicast. */
#define QPN_LIMIT XA_LIMIT(0x10, 0xfffffe)

/* kmalloc() would round the size up to a power of two. */
static struct kmem_cache *mrc_qp_cache;

int mrc_qps_init(void)
{
	mrc_qp_cache = KMEM_CACHE(mrc_qp, SLAB_HWCACHE_ALIGN | SLAB_ACCOUNT);
	return mrc_qp_cache ? 0 : -ENOMEM;
}

/* Waits for the QPs that kfree_rcu() still holds. */
void mrc_qps_exit(void)
{
	kmem_cache_destroy(mrc_qp_cache);
}

void mrc_qp_lock(struct mrc_qp *qp, struct mrc_env *env)
	__acquires(&qp->lock) __acquires(RCU)
{
	const struct mrc_dest *dest;

	rcu_read_lock();
	spin_lock_bh(&qp->lock);
	dest = qp->connection.dest;
	mrc_qp_read_clock(qp, env);
	env->counters = this_cpu_ptr(qp->dev->counters)->value;
	env->pool = &mrc_records;
	env->blocks = &qp->dev->datapath->reorder.pool;
	env->bursts = false;
	env->turn_ns = mrc_qp_turn_ns(qp);
	env->cc = dest ? mrc_cc_profile_config(qp->connection.cc_profile) : NULL;
	env->avoided_ports = dest ? mrc_dest_avoided_ports(dest) : 0;
}

void mrc_qp_unlock(struct mrc_qp *qp)
	__releases(&qp->lock) __releases(RCU)
{
	spin_unlock_bh(&qp->lock);
	rcu_read_unlock();
}

/* A latecomer finds RESET, and so follows none of the QP's pointers. */
static void mrc_qp_free(struct mrc_qp *qp)
{
	mrc_kernel_qp_destroy(qp);
	kfree(qp->datagrams);
	kfree_rcu(qp, rcu);
}

static struct mrc_qp *mrc_qp_alloc(const struct mrc_qp_setup *setup)
{
	struct mrc_qp *qp = kmem_cache_zalloc(mrc_qp_cache, GFP_KERNEL);

	if (!qp)
		return NULL;

	spin_lock_init(&qp->lock);
	qp->state = IB_QPS_RESET;
	qp->dev = to_mrc_device(setup->ibqp->device);
	qp->ibqp = setup->ibqp;
	qp->pd = setup->ibqp->pd;
	qp->kind = setup->kind;
	qp->send_cq = to_mrc_cq(setup->init->send_cq);
	qp->recv_cq = to_mrc_cq(setup->init->recv_cq);
	qp->sq.signal_all = setup->init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->attributes = *setup->attributes;
	qp->responses.first_psn = get_random_u32() & MRC_PSN_MASK;
	INIT_WORK(&qp->resumer, mrc_qp_resume_work);
	if (qp->kind == MRC_QP_KIND_UD)
		qp->datagrams = kzalloc(sizeof(*qp->datagrams), GFP_KERNEL_ACCOUNT);
	if ((qp->datagrams || qp->kind != MRC_QP_KIND_UD) &&
	    (setup->heap || !mrc_kernel_qp_create(qp)))
		return qp;
	mrc_qp_free(qp);
	return NULL;
}

static struct mrc_qp __rcu **mrc_qp_gsi_place(const struct mrc_qp *qp)
{
	return &qp->dev->datapath->gsi[qp->ibqp->port];
}

static int mrc_qp_publish(struct mrc_qp *qp)
{
	struct mrc_datapath *datapath = qp->dev->datapath;

	if (qp->ibqp->qp_type == IB_QPT_GSI) {
		qp->qpn = MRC_GSI_QPN;
		return cmpxchg(mrc_qp_gsi_place(qp), NULL, RCU_INITIALIZER(qp)) ? -EEXIST : 0;
	}
	/* Numbers go round, so that late packets do not meet a new connection. */
	return min(xa_alloc_cyclic(&datapath->qps, &qp->qpn, qp, QPN_LIMIT, &datapath->next_qpn,
				   GFP_KERNEL), 0);
}

void mrc_qp_query_init(const struct mrc_qp *qp, struct ib_qp_init_attr *init)
{
	init->cap.max_send_wr = qp->sq.ring.entries;
	init->cap.max_send_sge = qp->sq.max_sge;
	init->cap.max_inline_data = qp->sq.max_inline;
	init->cap.max_recv_wr = qp->rq.srq ? 0 : qp->rq.ring.entries;
	init->cap.max_recv_sge = qp->rq.srq ? 0 : qp->rq.max_sge;
	init->sq_sig_type = qp->sq.signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR;
}

struct mrc_qp *mrc_qp_create(const struct mrc_qp_setup *setup, struct mrc_create_qp_resp *rings)
{
	struct mrc_qp *qp = mrc_qp_alloc(setup);
	int err;

	if (!qp)
		return ERR_PTR(-ENOMEM);
	err = mrc_sched_attach(qp);
	if (err)
		goto free_qp;
	err = mrc_sq_create(&qp->sq, setup, &rings->send);
	if (err)
		goto detach;
	err = mrc_rq_create(&qp->rq, setup->heap, setup->init, &rings->recv);
	if (err)
		goto destroy_sq;
	err = mrc_qp_publish(qp);
	if (err)
		goto destroy_rq;

	setup->ibqp->qp_num = qp->qpn;
	mrc_qp_query_init(qp, setup->init);
	return qp;

destroy_rq:
	mrc_rq_destroy(&qp->rq);
destroy_sq:
	mrc_sq_destroy(&qp->sq);
detach:
	mrc_sched_detach(qp);
free_qp:
	mrc_qp_free(qp);
	return ERR_PTR(err);
}

void mrc_qp_destroy(struct mrc_qp *qp)
{
	mrc_qp_stop(qp, IB_QPS_RESET);
	if (qp->qpn == MRC_GSI_QPN)
		RCU_INIT_POINTER(*mrc_qp_gsi_place(qp), NULL);
	else
		xa_erase(&qp->dev->datapath->qps, qp->qpn);
	mrc_sched_detach(qp);
	disable_work_sync(&qp->resumer);
	mrc_qp_put_profiles(qp->dev, &qp->profiles);
	mrc_rq_destroy(&qp->rq);
	mrc_sq_destroy(&qp->sq);
	mrc_qp_free(qp);
}

struct mrc_qp *mrc_qp_find(const struct mrc_device *dev, u32 qpn)
{
	return xa_load(&dev->datapath->qps, qpn);
}

struct mrc_qp *mrc_qp_find_next(const struct mrc_device *dev, unsigned long qpn)
{
	return xa_find(&dev->datapath->qps, &qpn, ULONG_MAX, XA_PRESENT);
}

const struct mrc_qp_attributes *mrc_qp_attributes(const struct mrc_qp *qp)
{
	return &qp->attributes;
}

const struct mrc_peer *mrc_qp_peer(struct mrc_qp *qp)
{
	const struct mrc_dest *dest;

	spin_lock_bh(&qp->lock);
	dest = qp->connection.dest;
	spin_unlock_bh(&qp->lock);
	return dest ? &dest->peer : NULL;
}

static void mrc_qp_query_connection(const struct mrc_qp *qp, struct mrc_qp_info *info)
{
	const struct mrc_dest *dest = qp->connection.dest;

	info->local = dest->flow.local;
	info->remote = dest->flow.remote;
	info->ev_profile = dest->peer.profile->base.id;
	info->cc_profile = qp->connection.cc_profile->base.id;
	info->peer_qpn = qp->connection.peer_qpn;
	info->peer_ports = mrc_peer_up_ports(&dest->peer);
	info->netns_cookie = dest->peer.netns_cookie;
	info->verifies_evs = dest->verifier;
}

void mrc_qp_query(struct mrc_qp *qp, struct mrc_qp_info *info)
{
	spin_lock_bh(&qp->lock);
	info->qpn = qp->qpn;
	info->kind = qp->kind;
	info->state = qp->state;
	info->draining = qp->draining;
	info->connected = qp->connection.dest;
	info->receives = info->connected && mrc_qp_receives(qp);
	info->sends = mrc_qp_requests(qp);
	if (info->connected)
		mrc_qp_query_connection(qp, info);
	if (info->receives)
		info->rq_psn = mrc_responder_next_psn(&qp->responder);
	if (info->sends)
		mrc_requester_query(&qp->requester, &info->requester);
	spin_unlock_bh(&qp->lock);
}
