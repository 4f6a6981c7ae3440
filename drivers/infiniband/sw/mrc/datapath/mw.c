// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory windows. A bound one has a part of its region's pages, and keeps that registered. */

#include "datapath/region.h"

#define REMOTE_WRITES (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)
#define WINDOW_ACCESS (REMOTE_WRITES | IB_ACCESS_REMOTE_READ)
/* Programs pass these along with the others, and they mean nothing for a window. */
#define IGNORED_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_MW_BIND | IB_ACCESS_OPTIONAL)

/* The core frees its own object at once, while packets may still be looking at this. */
struct mrc_window {
	struct mrc_region region;
	struct rcu_head rcu;
};

int mrc_mw_init(struct mrc_mw *mw)
{
	struct mrc_window *window = kzalloc(sizeof(*window), GFP_KERNEL_ACCOUNT);
	bool type_1 = mw->ibmw.type == IB_MW_TYPE_1;

	if (!window)
		return -ENOMEM;
	mw->ibmw.rkey = mrc_region_publish(&window->region, mw->ibmw.pd,
					   type_1 ? MRC_REGION_WINDOW_1 : MRC_REGION_WINDOW_2);
	if (!mw->ibmw.rkey) {
		kfree(window);
		return -ENOMEM;
	}
	mw->window = window;
	return 0;
}

void mrc_mw_cleanup(struct mrc_mw *mw)
{
	mrc_region_withdraw(&mw->window->region);
	kfree_rcu(mw->window, rcu);
}

/* Returns the region, which then counts one more window, or NULL. */
static struct mrc_region *mrc_mw_take_part(const struct mrc_qp *qp, u64 va,
					   const struct mrc_wqe_binding *binding,
					   struct mrc_extent *part)
{
	int needed = binding->access & REMOTE_WRITES ? IB_ACCESS_LOCAL_WRITE : 0;
	const struct mrc_key key = mrc_lkey(qp->pd, binding->lkey, needed | IB_ACCESS_MW_BIND);
	struct mrc_region *parent = mrc_key_region(&key);
	bool allowed;
	u64 offset;

	if (!parent || parent->kind != MRC_REGION_USER)
		return NULL;

	read_lock(&parent->lock);
	allowed = !mrc_region_check(parent, &key, va, binding->length) &&
		  atomic_inc_unless_negative(&parent->windows);
	*part = parent->extent;
	read_unlock(&parent->lock);
	if (!allowed)
		return NULL;

	offset = va - part->iova + part->first_offset;
	part->blocks += offset >> part->block_shift;
	part->first_offset = offset & (BIT(part->block_shift) - 1);
	part->iova = binding->access & IB_ZERO_BASED ? 0 : va;
	part->length = binding->length;
	return parent;
}

static bool mrc_mw_takes(const struct mrc_region *window, const struct mrc_wqe_binding *binding)
{
	if (binding->access & ~(WINDOW_ACCESS | IGNORED_ACCESS | IB_ZERO_BASED))
		return false;
	if (window->kind == MRC_REGION_WINDOW_1)
		return !(binding->access & IB_ZERO_BASED);
	return window->kind == MRC_REGION_WINDOW_2 && binding->length;
}

/* One of type 1 is bound anew, or to nothing. One of type 2 must be invalidated first. */
bool mrc_mw_bind(const struct mrc_qp *qp, const struct mrc_send_wqe *wqe,
		 const struct mrc_wqe_binding *binding)
{
	struct mrc_region *window = mrc_region_find(qp->pd, wqe->rkey);
	struct mrc_region *parent = NULL;
	struct mrc_extent part;
	bool type_1, allowed;

	if (!window || !mrc_mw_takes(window, binding))
		return false;
	/* Readers of a key that is still valid could keep a writer waiting for ever. */
	type_1 = window->kind == MRC_REGION_WINDOW_1;
	if (!type_1 && READ_ONCE(window->key))
		return false;
	if (binding->length) {
		parent = mrc_mw_take_part(qp, wqe->remote_addr, binding, &part);
		if (!parent)
			return false;
	}

	if (type_1)
		WRITE_ONCE(window->key, 0);
	write_lock(&window->lock);
	allowed = window->pd == qp->pd && (type_1 || !window->bound);
	if (allowed)
		mrc_region_unbind(window);
	if (allowed && parent) {
		window->bound = true;
		window->parent = parent;
		window->extent = part;
		window->qpn = type_1 ? 0 : qp->qpn;
		WRITE_ONCE(window->access, binding->access & WINDOW_ACCESS);
		WRITE_ONCE(window->key, wqe->rkey);
	}
	write_unlock(&window->lock);
	if (!allowed && parent)
		atomic_dec(&parent->windows);
	return allowed;
}
