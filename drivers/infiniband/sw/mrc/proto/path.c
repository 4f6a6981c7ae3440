// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Every packet draws fresh entropy. A small fixed set would hash unevenly:
 * 64 EVs used in turn fill four paths to about 80 %.
 */

#include "proto/path.h"
#include "proto/random.h"

/* The dynamic port range, which RoCE also keeps to. */
#define SOURCE_PORT_BASE 0xc000

void mrc_path_init(struct mrc_path *path, u32 seed)
{
	path->generator = seed;
}

u32 mrc_path_pick(struct mrc_path *path)
{
	u32 entropy;

	/* Label 0 means "unlabelled", and a switch may put its own there. */
	do {
		entropy = mrc_random(&path->generator) | SOURCE_PORT_BASE;
	} while (!mrc_entropy_label(entropy));
	return entropy;
}
