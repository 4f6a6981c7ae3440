/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A small generator that a seed repeats exactly. Not for secrets. */
#ifndef MRC_PROTO_RANDOM_H
#define MRC_PROTO_RANDOM_H

#include "proto/types.h"

/* A Weyl sequence through an avalanche mixer: every seed has period 2^32. */
static inline u32 mrc_random(u32 *state)
{
	u32 bits = *state += 0x9e3779b9;

	bits = (bits ^ bits >> 16) * 0x85ebca6b;
	bits = (bits ^ bits >> 13) * 0xc2b2ae35;
	return bits ^ bits >> 16;
}

#endif /* MRC_PROTO_RANDOM_H */
