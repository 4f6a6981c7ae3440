/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Packet sequence numbers. The wire carries 24 bits (spec 7.5); the engine
 * counts in 32, and compares only through these helpers.
 */
#ifndef MRC_PROTO_PSN_H
#define MRC_PROTO_PSN_H

#include "proto/types.h"

#define MRC_PSN_MASK	0xffffffU
/* The PSN range is agreed in units of this many packets. */
#define MRC_MPR_UNIT	128

/* Makes both counts wrap together, so that a test of one tests the other. */
static inline u32 mrc_psn_first(u32 wire_psn)
{
	return wire_psn | ~MRC_PSN_MASK;
}

/* The PSN in [near - 2^23, near + 2^23) that reads as wire_psn. */
static inline u32 mrc_psn_extend(u32 near, u32 wire_psn)
{
	return near + (u32)((s32)((wire_psn - near) << 8) >> 8);
}

static inline s32 mrc_psn_diff(u32 a, u32 b)
{
	return (s32)(a - b);
}

static inline bool mrc_psn_before(u32 a, u32 b)
{
	return mrc_psn_diff(a, b) < 0;
}

static inline bool mrc_psn_after(u32 a, u32 b)
{
	return mrc_psn_diff(a, b) > 0;
}

static inline u32 mrc_psn_later(u32 a, u32 b)
{
	return mrc_psn_after(a, b) ? a : b;
}

/* Bitmaps hold one PSN per bit, lowest first. */
static inline u64 mrc_low_bits(u32 count)
{
	return count >= 64 ? ~0ULL : (1ULL << count) - 1;
}

/* The 64 bits that start shift bits into low and run on into high. */
static inline u64 mrc_join_bits(u64 low, u64 high, u32 shift)
{
	return shift ? low >> shift | high << (64 - shift) : low;
}

#endif /* MRC_PROTO_PSN_H */
