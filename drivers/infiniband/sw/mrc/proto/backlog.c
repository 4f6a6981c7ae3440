// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/backlog.h"

/* Walks down the right edges, and swaps the children on the way so that those stay short. */
static struct mrc_held *mrc_backlog_merge(struct mrc_held *a, struct mrc_held *b)
{
	struct mrc_held *root, **link = &root;

	while (a && b) {
		struct mrc_held *lower = mrc_psn_before(a->psn, b->psn) ? a : b;

		b = lower == a ? b : a;
		a = lower->right;
		lower->right = lower->left;
		*link = lower;
		link = &lower->left;
	}
	*link = a ? a : b;
	return root;
}

void mrc_backlog_add(struct mrc_backlog *backlog, struct mrc_held *held)
{
	held->left = NULL;
	held->right = NULL;
	backlog->first = mrc_backlog_merge(backlog->first, held);
}

struct mrc_held *mrc_backlog_take(struct mrc_backlog *backlog)
{
	struct mrc_held *first = backlog->first;

	if (first)
		backlog->first = mrc_backlog_merge(first->left, first->right);
	return first;
}
