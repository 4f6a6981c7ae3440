/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * CRC-32 for a CPU without carry-less multiply, as QEMU's default model is
 * even under KVM. Adding a multiple of the polynomial to a message leaves its
 * CRC alone, and x^300 + x^155 + x^117 + x^89 + 1 is such a multiple. So a bit
 * can be cleared by flipping those 145, 183, 211 and 300 places after it, and
 * a whole message folds into its last five words with shifts alone.
 */
#ifndef MRC_COMPAT_CRC_FOLD_H
#define MRC_COMPAT_CRC_FOLD_H

#include "proto/types.h"

#define MRC_FOLD_WORDS	5
#define MRC_MIN_FOLD	((MRC_FOLD_WORDS + 1) * 8)

/*
 * Takes at least MRC_MIN_FOLD bytes and the CRC register before them. Returns
 * how many bytes of rest, from a register of 0, give the register after them.
 */
static inline u32 mrc_crc_fold(u32 crc, const u8 *bytes, u32 length, u8 rest[MRC_MIN_FOLD])
{
	u64 owed[MRC_FOLD_WORDS];
	u64 a = crc, b = 0, c = 0, d = 0, e = 0;
	u32 i;

	for (; length >= MRC_MIN_FOLD; length -= 8, bytes += 8) {
		u64 word = get_unaligned_le64(bytes) ^ a;

		a = b;
		b = c ^ word << 17 ^ word << 55;
		c = d ^ word >> 47 ^ word >> 9 ^ word << 19;
		d = e ^ word >> 45 ^ word << 44;
		e = word >> 20;
	}

	owed[0] = a;
	owed[1] = b;
	owed[2] = c;
	owed[3] = d;
	owed[4] = e;
	memcpy(rest, bytes, length);
	for (i = 0; i < MRC_FOLD_WORDS; i++, rest += 8)
		put_unaligned_le64(get_unaligned_le64(rest) ^ owed[i], rest);
	return length;
}

#endif /* MRC_COMPAT_CRC_FOLD_H */
