// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Memory regions. Every copy looks its key up anew and holds a reference
 * while it lasts, so once deregistration returns nothing touches the pages.
 */

#include <linux/random.h>
#include <linux/rhashtable.h>
#include <rdma/ib_umem.h>

#include "datapath/qp.h"

struct mrc_mr {
	struct ib_mr ibmr;
	struct rhash_head node;
	/* The core fills in ibmr only after the region has been published. */
	u32 key;
	int access;
	const struct ib_pd *pd;
	u64 iova;
	u64 length;
	u32 first_offset;	/* of iova, in pages[0] */
	struct page **pages;
	struct ib_umem *umem;
	refcount_t users;
	struct completion unused;
	struct rcu_head rcu;
};

static const struct rhashtable_params mrc_region_params = {
	.head_offset = offsetof(struct mrc_mr, node),
	.key_offset = offsetof(struct mrc_mr, key),
	.key_len = sizeof(u32),
	.automatic_shrinking = true,
};

int mrc_regions_init(struct mrc_datapath *datapath)
{
	return rhashtable_init(&datapath->regions, &mrc_region_params);
}

static int mrc_mr_pin(struct mrc_mr *mr, struct ib_device *ibdev, u64 start)
{
	struct sg_page_iter iter;
	size_t count = 0;

	mr->umem = ib_umem_get_va(ibdev, start, mr->length, mr->access);
	if (IS_ERR(mr->umem))
		return PTR_ERR(mr->umem);

	mr->pages = kvmalloc_array(ib_umem_num_pages(mr->umem), sizeof(*mr->pages),
				   GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mr->pages) {
		ib_umem_release(mr->umem);
		return -ENOMEM;
	}

	for_each_sgtable_page(&mr->umem->sgt_append.sgt, &iter, 0)
		mr->pages[count++] = sg_page_iter_page(&iter);
	mr->first_offset = ib_umem_offset(mr->umem);
	return 0;
}

static void mrc_mr_unpin(struct mrc_mr *mr)
{
	kvfree(mr->pages);
	ib_umem_release(mr->umem);
}

/* All 32 bits are random: hard to guess, and no late packet meets its key again. */
static int mrc_mr_publish(struct mrc_device *dev, struct mrc_mr *mr)
{
	int err;

	do {
		mr->key = get_random_u32_above(0);
		err = rhashtable_lookup_insert_fast(&dev->datapath->regions, &mr->node,
						    mrc_region_params);
	} while (err == -EEXIST);

	mr->ibmr.lkey = mr->key;
	mr->ibmr.rkey = mr->key;
	return err;
}

struct ib_mr *mrc_mr_register(struct ib_pd *ibpd, u64 start, u64 length, u64 iova, int access)
{
	struct mrc_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->access = access;
	mr->pd = ibpd;
	mr->iova = iova;
	mr->length = length;
	refcount_set(&mr->users, 1);
	init_completion(&mr->unused);

	err = mrc_mr_pin(mr, ibpd->device, start);
	if (err)
		goto free_mr;
	err = mrc_mr_publish(to_mrc_device(ibpd->device), mr);
	if (err)
		goto unpin;
	return &mr->ibmr;

unpin:
	mrc_mr_unpin(mr);
free_mr:
	kfree(mr);
	return ERR_PTR(err);
}

static struct mrc_mr *to_mrc_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct mrc_mr, ibmr);
}

void mrc_mr_query(struct ib_mr *ibmr, struct mrc_mr_info *info)
{
	const struct mrc_mr *mr = to_mrc_mr(ibmr);

	*info = (struct mrc_mr_info){
		.start = mr->umem->address,
		.length = mr->length,
		.iova = mr->iova,
		.access = mr->access,
	};
}

bool mrc_mr_change(struct ib_mr *ibmr, struct ib_pd *ibpd, int access)
{
	struct mrc_mr *mr = to_mrc_mr(ibmr);

	if (ib_access_writable(access) && !mr->umem->writable)
		return false;

	/* No packet may meet the new domain with the old rights, or the reverse. */
	if (mr->pd != ibpd) {
		WRITE_ONCE(mr->pd, NULL);
		synchronize_rcu();
	}
	WRITE_ONCE(mr->access, access);
	/* Each copy is checked and made within one RCU section. */
	synchronize_rcu();
	WRITE_ONCE(mr->pd, ibpd);
	return true;
}

void mrc_mr_put(struct mrc_mr *mr)
{
	if (refcount_dec_and_test(&mr->users))
		complete(&mr->unused);
}

void mrc_mr_deregister(struct ib_mr *ibmr)
{
	struct mrc_mr *mr = to_mrc_mr(ibmr);

	rhashtable_remove_fast(&to_mrc_device(ibmr->device)->datapath->regions, &mr->node,
			       mrc_region_params);
	mrc_mr_put(mr);
	wait_for_completion(&mr->unused);

	mrc_mr_unpin(mr);
	kfree_rcu(mr, rcu);
}

struct mrc_mr *mrc_mr_find(const struct ib_pd *pd, u32 key)
{
	struct rhashtable *regions = &to_mrc_device(pd->device)->datapath->regions;
	struct mrc_mr *mr = rhashtable_lookup(regions, &key, mrc_region_params);

	return mr && READ_ONCE(mr->pd) == pd ? mr : NULL;
}

bool mrc_mr_is_relaxed(const struct mrc_mr *mr)
{
	return mr && READ_ONCE(mr->access) & IB_ACCESS_RELAXED_ORDERING;
}

enum mrc_fault mrc_mr_check(const struct mrc_mr *mr, int access, u64 va, u32 length)
{
	if (!mr)
		return MRC_FAULT_RKEY;
	if (access & ~READ_ONCE(mr->access))
		return MRC_FAULT_ACCESS;
	if (va < mr->iova || length > mr->length || va - mr->iova > mr->length - length)
		return MRC_FAULT_BOUNDS;
	return MRC_FAULT_NONE;
}

enum mrc_fault mrc_mr_get(struct mrc_mr *mr, int access, u64 va, u32 length)
{
	enum mrc_fault fault = mrc_mr_check(mr, access, va, length);

	if (!fault && !refcount_inc_not_zero(&mr->users))
		return MRC_FAULT_RKEY;
	return fault;
}

void *mrc_mr_map(const struct mrc_mr *mr, u64 va, u32 *length)
{
	u64 offset = va - mr->iova + mr->first_offset;

	*length = min_t(u32, *length, PAGE_SIZE - offset_in_page(offset));
	return page_address(mr->pages[offset >> PAGE_SHIFT]) + offset_in_page(offset);
}

bool mrc_mr_read(struct mrc_mr *mr, int access, u64 va, void *to, u32 length)
{
	if (mrc_mr_get(mr, access, va, length))
		return false;

	while (length) {
		u32 size = length;
		const void *from = mrc_mr_map(mr, va, &size);

		/* If the user or a peer changes it meanwhile, either version may be sent. */
		data_race(memcpy(to, from, size));
		to += size;
		va += size;
		length -= size;
	}
	mrc_mr_put(mr);
	return true;
}
