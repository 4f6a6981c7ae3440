// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/psn.h"
#include "proto/stash.h"

struct mrc_immediate *mrc_stash_alloc(struct mrc_stash *stash, struct mrc_pool *pool, bool early)
{
	struct mrc_immediate *immediate = &stash->in_order;

	if (early)
		immediate = pool->take(pool, sizeof(*immediate));
	if (immediate)
		stash->count++;
	return immediate;
}

void mrc_stash_free(struct mrc_stash *stash, struct mrc_pool *pool, struct mrc_immediate *immediate)
{
	if (immediate != &stash->in_order)
		pool->give(pool, immediate, sizeof(*immediate));
	stash->count--;
}

void mrc_stash_add(struct mrc_stash *stash, struct mrc_immediate *immediate)
{
	struct mrc_immediate **link = &stash->first;

	if (stash->first && mrc_psn_after(immediate->psn, stash->last->psn))
		link = &stash->last->next;
	while (*link && mrc_psn_before((*link)->psn, immediate->psn))
		link = &(*link)->next;

	immediate->next = *link;
	*link = immediate;
	if (!immediate->next)
		stash->last = immediate;
}

void mrc_stash_pop(struct mrc_stash *stash, struct mrc_pool *pool)
{
	struct mrc_immediate *first = stash->first;

	stash->first = first->next;
	mrc_stash_free(stash, pool, first);
}
