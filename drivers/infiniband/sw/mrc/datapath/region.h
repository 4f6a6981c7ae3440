/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Within the floor: what a key gives access to. Regions of every kind and windows
 * are the same to a packet.
 *
 * Every span or burst looks its key up under RCU, and holds the read lock while it lasts.
 * So whoever has held the write lock knows that nothing uses the old rights or pages,
 * and needs no sleep for that: a Send invalidates a key in softirq.
 */
#ifndef MRC_DATAPATH_REGION_H
#define MRC_DATAPATH_REGION_H

#include <linux/rhashtable-types.h>

#include "datapath/qp.h"

/* The right to be named by an lkey, which windows lack. */
#define MRC_ACCESS_LOCAL BIT(30)

enum mrc_region_kind {
	MRC_REGION_USER,
	MRC_REGION_DMA,		/* all of the kernel's memory, by its own addresses */
	MRC_REGION_FAST,
	MRC_REGION_WINDOW_1,
	MRC_REGION_WINDOW_2,
};

/* Where a range of I/O addresses lies in memory. */
struct mrc_extent {
	void **blocks;		/* NULL if they are the kernel's own addresses */
	u64 iova;
	u64 length;
	u32 first_offset;	/* of iova, in blocks[0] */
	u8 block_shift;
};

struct mrc_region {
	struct rhash_head node;
	u32 index;		/* the upper bits of all its keys */
	u8 kind;		/* enum mrc_region_kind */
	/*
	 * Covers all below, but a user region's access and pd change under RCU.
	 * Taken with softirqs off, and before a route cache's lock.
	 */
	rwlock_t lock;
	/* 0 if it has none. It is cleared before the lock is taken, so that readers let go. */
	u32 key;
	bool bound;		/* it has an extent */
	int access;
	u32 qpn;		/* if not 0, the only QP that may use it */
	const struct ib_pd *pd;
	struct mrc_extent extent;
	struct mrc_region *parent;	/* of a window that is bound */
	atomic_t windows;	/* those bound to it, or -1 while none may be; needs no lock */
};

/* A key, and who would use it for what. */
struct mrc_key {
	const struct ib_pd *pd;
	u32 value;
	u32 qpn;
	int access;
};

static inline struct mrc_key mrc_lkey(const struct ib_pd *pd, u32 value, int access)
{
	return (struct mrc_key){ .pd = pd, .value = value, .access = access | MRC_ACCESS_LOCAL };
}

static inline struct mrc_key mrc_rkey(const struct mrc_qp *qp, u32 value, int access)
{
	return (struct mrc_key){ .pd = qp->pd, .value = value, .qpn = qp->qpn, .access = access };
}

/* region.c. The first two may sleep, and the others need RCU with softirqs off. */
/* Gives a region its index and returns its first key, which is valid if it is bound. 0 fails. */
u32 mrc_region_publish(struct mrc_region *region, const struct ib_pd *pd,
		       enum mrc_region_kind kind);
/* Once it returns, nothing touches the pages. The region may be freed after a grace period. */
void mrc_region_withdraw(struct mrc_region *region);
/* The region of a domain with a key's index, whatever its state, or NULL. */
struct mrc_region *mrc_region_find(const struct ib_pd *pd, u32 key);
/* Needs the write lock. */
void mrc_region_unbind(struct mrc_region *region);

static inline enum mrc_fault mrc_region_check(const struct mrc_region *region,
					      const struct mrc_key *key, u64 va, u64 length)
{
	const struct mrc_extent *extent = &region->extent;

	lockdep_assert_held(&region->lock);

	if (READ_ONCE(region->key) != key->value || READ_ONCE(region->pd) != key->pd ||
	    (region->qpn && region->qpn != key->qpn))
		return MRC_FAULT_RKEY;
	if (key->access & ~READ_ONCE(region->access))
		return MRC_FAULT_ACCESS;
	if (va < extent->iova || length > extent->length ||
	    va - extent->iova > extent->length - length)
		return MRC_FAULT_BOUNDS;
	return MRC_FAULT_NONE;
}

/* The region that has this very key just now, or NULL. */
static inline struct mrc_region *mrc_key_region(const struct mrc_key *key)
{
	struct mrc_region *region = mrc_region_find(key->pd, key->value);

	return region && READ_ONCE(region->key) == key->value ? region : NULL;
}

/* Maps a checked address, and cuts length to what is contiguous there. */
static inline void *mrc_region_map(const struct mrc_region *region, u64 va, u32 *length)
{
	const struct mrc_extent *extent = &region->extent;
	u64 offset = va - extent->iova + extent->first_offset;
	u64 within = offset & (BIT_ULL(extent->block_shift) - 1);

	if (unlikely(!extent->blocks))
		return ib_virt_dma_to_ptr(va);
	*length = min_t(u64, *length, BIT_ULL(extent->block_shift) - within);
	return extent->blocks[offset >> extent->block_shift] + within;
}

enum mrc_fault mrc_key_check(const struct mrc_key *key, u64 va, u32 length);
/* A region that can be invalidated never is, so that no Write passes its invalidation. */
bool mrc_key_is_relaxed(const struct ib_pd *pd, u32 key);
/* Takes the key of a fast region or a type 2 window. For a peer, qpn is that of its QP; else 0. */
bool mrc_key_invalidate(const struct ib_pd *pd, u32 key, u32 qpn);

/*
 * Copies out of regions. It keeps the last one's read lock, as the packets of a burst
 * nearly all come from one. It starts zeroed, and must be closed before anything is sent.
 */
struct mrc_reader {
	struct mrc_region *region;
	u32 key;
};

bool mrc_reader_open(struct mrc_reader *reader, const struct mrc_key *key);
void mrc_reader_close(struct mrc_reader *reader);

static __always_inline bool mrc_reader_copy(struct mrc_reader *reader, const struct mrc_key *key,
					    u64 va, void *to, u32 length)
{
	if ((!reader->region || reader->key != key->value) && !mrc_reader_open(reader, key))
		return false;
	if (mrc_region_check(reader->region, key, va, length))
		return false;

	while (length) {
		u32 size = length;
		const void *from = mrc_region_map(reader->region, va, &size);

		/* If the user or a peer changes it meanwhile, either version may be sent. */
		data_race(memcpy(to, from, size));
		to += size;
		va += size;
		length -= size;
	}
	return true;
}

/* wqe.c */
bool mrc_sq_read_payload(const struct mrc_qp *qp, struct mrc_reader *reader, u32 message,
			 u32 offset, void *to, u32 length);

/* mr.c and mw.c. Each executes a WQE, and returns false if it is not allowed. */
bool mrc_mr_fast_register(const struct mrc_qp *qp, const struct mrc_send_wqe *wqe,
			  const struct mrc_wqe_binding *binding);
bool mrc_mw_bind(const struct mrc_qp *qp, const struct mrc_send_wqe *wqe,
		 const struct mrc_wqe_binding *binding);

#endif /* MRC_DATAPATH_REGION_H */
