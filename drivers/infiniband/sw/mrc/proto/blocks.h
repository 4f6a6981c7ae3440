/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The blocks in which a device's trackers record deep reordering. What can be
 * out of order is bounded by the link's rate and the fabric's delay, so their
 * number does not depend on that of QPs.
 */
#ifndef MRC_PROTO_BLOCKS_H
#define MRC_PROTO_BLOCKS_H

#include "proto/types.h"

#define MRC_BLOCK_PSNS		64
#define MRC_BLOCK_ENTRIES	8
/* Blocks are numbered from 1, in 15 bits. */
#define MRC_MAX_BLOCKS		32767
/*
 * 100 Gb/s for 8 ms is 24,400 packets of 4 KiB. Holes keep up to three such
 * round trips open, and 64 PSNs take three blocks if a QP has just outgrown
 * its record: 3,400 blocks.
 */
#define MRC_DEFAULT_BLOCKS	4096

/*
 * 64 PSNs. A packet with an immediate or a held payload stops the cumulative PSN
 * until it has been executed, so it is marked as an end that is not passable.
 */
struct mrc_marks {
	u64 passable;
	u64 ends;		/* of messages */
};

union mrc_block {
	struct mrc_marks marks;
	u16 entry[MRC_BLOCK_ENTRIES];
};

/*
 * A block belongs to its tracker from take() to give(). A host with several
 * CPUs wraps those two in its own, which call ours under a lock.
 */
struct mrc_block_pool {
	/* For a tracker that has owned blocks already. Returns 0 to refuse. */
	u16 (*take)(struct mrc_block_pool *pool, u32 owned);
	void (*give)(struct mrc_block_pool *pool, u16 number);
	union mrc_block *blocks;
	u16 size;
	u16 used;
	u16 peak;
	u16 first_free;		/* or 0: then those above peak are free */
};

struct mrc_block_pool_info {
	u32 size;
	u32 used;
	u32 peak;
};

/*
 * How much of a pool one QP may have, while others have so much. None gets more
 * than it leaves free, so n busy ones settle at equal shares, with one more share
 * to spare. Nothing can be taken back, so stalled QPs could still use up that spare
 * one by one: hence the last quarter is kept for those that need a modest amount.
 */
static inline u32 mrc_fair_share(u32 size, u32 others, u32 modest)
{
	u32 reach = size - others;
	u32 unreserved = reach - min_t(u32, reach, size / 4);

	return min_t(u32, (reach + 1) / 2, max_t(u32, unreserved, modest));
}

void mrc_block_pool_init(struct mrc_block_pool *pool, union mrc_block *blocks, u16 size);

static inline void mrc_block_pool_wrap(struct mrc_block_pool *pool,
				       u16 (*take)(struct mrc_block_pool *pool, u32 owned),
				       void (*give)(struct mrc_block_pool *pool, u16 number))
{
	pool->take = take;
	pool->give = give;
}

u16 mrc_block_pool_take(struct mrc_block_pool *pool, u32 owned);
void mrc_block_pool_give(struct mrc_block_pool *pool, u16 number);
/* How many blocks in all a tracker could have now. Needs no lock. */
u32 mrc_block_pool_share(const struct mrc_block_pool *pool, u32 owned);
/* Needs no lock, so the numbers may be of slightly different moments. */
void mrc_block_pool_query(const struct mrc_block_pool *pool, struct mrc_block_pool_info *info);

static inline union mrc_block *mrc_block(const struct mrc_block_pool *pool, u16 number)
{
	return &pool->blocks[number - 1];
}

#endif /* MRC_PROTO_BLOCKS_H */
