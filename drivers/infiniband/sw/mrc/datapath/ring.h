/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Rings shared with user space, which may write anything into them at any
 * time. So our index and flags have private originals, the user's index is
 * checked on each load, and an entry is copied before it is looked at.
 */
#ifndef MRC_DATAPATH_RING_H
#define MRC_DATAPATH_RING_H

#include "datapath/datapath.h"

/* Has room for at least this many entries. With no heap it is the kernel's, and has no info. */
int mrc_ring_create(struct mrc_ring *ring, struct mrc_ring_heap *heap, u32 entries, u32 stride,
		    struct mrc_ring_info *info);
void mrc_ring_destroy(struct mrc_ring *ring);

/* An entry of the kernel's own completion ring. */
struct mrc_kernel_cqe {
	struct mrc_cqe cqe;
	struct ib_qp *ibqp;
	u32 port;
};

static inline bool mrc_ring_is_shared(const struct mrc_ring *ring)
{
	return ring->arena;
}

static inline void *mrc_ring_entry(const struct mrc_ring *ring, u32 index)
{
	return (void *)(ring->header + 1) + (size_t)(index & (ring->entries - 1)) * ring->stride;
}

static inline u32 mrc_ring_user_index(const struct mrc_ring *ring)
{
	/* Pairs with the user's release, which follows its use of the entries. */
	return smp_load_acquire(&ring->header->user_index);
}

/* How many entries the user has produced. Above ring->entries it is a lie. */
static inline u32 mrc_ring_posted(const struct mrc_ring *ring)
{
	return mrc_ring_user_index(ring) - ring->index;
}

/* An impossible index counts as an empty ring. */
static inline u32 mrc_ring_plausibly_posted(const struct mrc_ring *ring)
{
	u32 posted = mrc_ring_posted(ring);

	return posted <= ring->entries ? posted : 0;
}

static inline void mrc_ring_advance(struct mrc_ring *ring, u32 count)
{
	ring->index += count;
	/* Pairs with the user's acquire, which precedes its use of the entries. */
	smp_store_release(&ring->header->driver_index, ring->index);
}

static inline void mrc_ring_set_flags(struct mrc_ring *ring, u32 flags)
{
	if (ring->flags == flags)
		return;
	ring->flags = flags;
	/* Pairs with the user's acquire: entries from before the change show. */
	smp_store_release(&ring->header->driver_flags, flags);
}

#endif /* MRC_DATAPATH_RING_H */
