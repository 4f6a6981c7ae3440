// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/blocks.h"

/* The last quarter of the pool is kept for trackers that need no more than this. */
#define MRC_MODEST_BLOCKS 8U

void mrc_block_pool_init(struct mrc_block_pool *pool, union mrc_block *blocks, u16 size)
{
	*pool = (struct mrc_block_pool){
		.take = mrc_block_pool_take,
		.give = mrc_block_pool_give,
		.blocks = blocks,
		.size = size,
	};
}

u32 mrc_block_pool_share(const struct mrc_block_pool *pool, u32 owned)
{
	return mrc_fair_share(pool->size, READ_ONCE(pool->used) - owned, MRC_MODEST_BLOCKS);
}

void mrc_block_pool_query(const struct mrc_block_pool *pool, struct mrc_block_pool_info *info)
{
	info->size = pool->size;
	info->used = READ_ONCE(pool->used);
	info->peak = READ_ONCE(pool->peak);
}

u16 mrc_block_pool_take(struct mrc_block_pool *pool, u32 owned)
{
	u16 number = pool->first_free;

	if (owned >= mrc_block_pool_share(pool, owned))
		return 0;

	WRITE_ONCE(pool->used, pool->used + 1);
	if (!number) {
		WRITE_ONCE(pool->peak, pool->used);
		return pool->peak;
	}
	pool->first_free = mrc_block(pool, number)->entry[0];
	return number;
}

void mrc_block_pool_give(struct mrc_block_pool *pool, u16 number)
{
	mrc_block(pool, number)->entry[0] = pool->first_free;
	pool->first_free = number;
	WRITE_ONCE(pool->used, pool->used - 1);
}
