// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of a device's keys, and the checks on their use. */

#include <linux/random.h>
#include <linux/rhashtable.h>

#include "datapath/region.h"

/* We draw each index at random, so it needs no mixing. */
static u32 mrc_region_hash(const void *index, u32 length, u32 seed)
{
	return *(const u32 *)index;
}

static int mrc_region_compare(struct rhashtable_compare_arg *wanted, const void *region)
{
	return *(const u32 *)wanted->key != ((const struct mrc_region *)region)->index;
}

static const struct rhashtable_params mrc_region_params = {
	.hashfn = mrc_region_hash,
	.obj_cmpfn = mrc_region_compare,
	.head_offset = offsetof(struct mrc_region, node),
	.key_offset = offsetof(struct mrc_region, index),
	.key_len = sizeof(u32),
	.automatic_shrinking = true,
};

int mrc_regions_init(struct mrc_datapath *datapath)
{
	return rhashtable_init(&datapath->regions, &mrc_region_params);
}

static struct rhashtable *mrc_regions_of(const struct ib_pd *pd)
{
	return &to_mrc_device(pd->device)->datapath->regions;
}

/* All 32 bits are random: hard to guess, and no late packet meets its key again. */
u32 mrc_region_publish(struct mrc_region *region, const struct ib_pd *pd,
		       enum mrc_region_kind kind)
{
	u32 key;
	int err;

	rwlock_init(&region->lock);
	region->pd = pd;
	region->kind = kind;
	do {
		key = get_random_u32_inclusive(BIT(MRC_KEY_INDEX_SHIFT), U32_MAX);
		region->index = key >> MRC_KEY_INDEX_SHIFT;
		region->key = region->bound ? key : 0;
		err = rhashtable_lookup_insert_fast(mrc_regions_of(pd), &region->node,
						    mrc_region_params);
	} while (err == -EEXIST);
	return err ? 0 : key;
}

void mrc_region_unbind(struct mrc_region *region)
{
	lockdep_assert_held_write(&region->lock);

	WRITE_ONCE(region->key, 0);
	region->bound = false;
	region->qpn = 0;
	/* The window's copies are over before its region can see that it is free to go. */
	if (region->parent)
		atomic_dec_return_release(&region->parent->windows);
	region->parent = NULL;
}

void mrc_region_withdraw(struct mrc_region *region)
{
	rhashtable_remove_fast(mrc_regions_of(region->pd), &region->node, mrc_region_params);
	WRITE_ONCE(region->key, 0);
	write_lock_bh(&region->lock);
	mrc_region_unbind(region);
	/* A WQE that has found it already cannot bind it again. */
	WRITE_ONCE(region->pd, NULL);
	write_unlock_bh(&region->lock);
}

struct mrc_region *mrc_region_find(const struct ib_pd *pd, u32 key)
{
	u32 index = key >> MRC_KEY_INDEX_SHIFT;
	struct mrc_region *region;

	region = rhashtable_lookup(mrc_regions_of(pd), &index, mrc_region_params);
	return region && READ_ONCE(region->pd) == pd ? region : NULL;
}

enum mrc_fault mrc_key_check(const struct mrc_key *key, u64 va, u32 length)
{
	struct mrc_region *region = mrc_key_region(key);
	enum mrc_fault fault;

	if (!region)
		return MRC_FAULT_RKEY;
	read_lock(&region->lock);
	fault = mrc_region_check(region, key, va, length);
	read_unlock(&region->lock);
	return fault;
}

bool mrc_key_is_relaxed(const struct ib_pd *pd, u32 key)
{
	const struct mrc_region *region = mrc_region_find(pd, key);

	return region && region->kind == MRC_REGION_USER && READ_ONCE(region->key) == key &&
	       READ_ONCE(region->access) & IB_ACCESS_RELAXED_ORDERING;
}

bool mrc_reader_open(struct mrc_reader *reader, const struct mrc_key *key)
{
	mrc_reader_close(reader);
	reader->region = mrc_key_region(key);
	if (!reader->region)
		return false;
	reader->key = key->value;
	read_lock(&reader->region->lock);
	/* Sparse cannot follow a lock that is held for as long as a pointer is set. */
	__release(&reader->region->lock);
	return true;
}

void mrc_reader_close(struct mrc_reader *reader)
{
	if (!reader->region)
		return;
	__acquire(&reader->region->lock);
	read_unlock(&reader->region->lock);
	reader->region = NULL;
}

bool mrc_key_invalidate(const struct ib_pd *pd, u32 key, u32 qpn)
{
	struct mrc_region *region = mrc_region_find(pd, key);
	bool allowed;

	if (!region || (region->kind != MRC_REGION_FAST && region->kind != MRC_REGION_WINDOW_2))
		return false;

	/* As in InfiniBand, it is no fault to invalidate one that is not bound. */
	read_lock(&region->lock);
	allowed = !region->bound || ((!qpn || !region->qpn || region->qpn == qpn) &&
				     (cmpxchg(&region->key, key, 0) ?: key) == key);
	read_unlock(&region->lock);
	if (!allowed)
		return false;

	write_lock(&region->lock);
	if (!READ_ONCE(region->key))
		mrc_region_unbind(region);
	write_unlock(&region->lock);
	return true;
}
