/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* crc32_le(), by the fastest means that the kernel and the CPU offer. */
#ifndef MRC_COMPAT_CRC_H
#define MRC_COMPAT_CRC_H

#include <linux/crc32.h>

/* Below this, entering the FPU or folding costs more than the tables do. */
#define MRC_CRC_MIN_LONG 128

void mrc_crc_init(void);
void mrc_crc_exit(void);
u32 mrc_crc_long(u32 crc, const u8 *bytes, u32 length);

static inline u32 mrc_crc32_le(u32 crc, const void *bytes, size_t length)
{
	if (length < MRC_CRC_MIN_LONG)
		return crc32_le(crc, bytes, length);
	return mrc_crc_long(crc, bytes, length);
}

#endif /* MRC_COMPAT_CRC_H */
