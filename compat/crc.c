// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stands in for crc32_le() where that would be left with its tables. */

#include <crypto/hash.h>

#include "crc.h"
#include "crc_fold.h"

/* Until crc32_le() got x86's carry-less multiply, only this hash had it. */
#define NEEDS_SHASH IS_ENABLED(CONFIG_CRYPTO_CRC32_PCLMUL)

/* NULL where crc32_le() is as fast. */
static struct crypto_shash *accelerator __read_mostly;
static bool folds __read_mostly;

void mrc_crc_init(void)
{
	struct crypto_shash *hash;

#ifdef CONFIG_X86_64
	folds = !boot_cpu_has(X86_FEATURE_PCLMULQDQ);
#endif
	if (NEEDS_SHASH && !folds) {
		hash = crypto_alloc_shash("crc32-pclmul", 0, 0);
		if (!IS_ERR(hash) && crypto_shash_descsize(hash) == sizeof(u32))
			accelerator = hash;
		else if (!IS_ERR(hash))
			crypto_free_shash(hash);
		folds = !accelerator;
	}
	pr_info("iCRC by %s\n", accelerator ? crypto_shash_driver_name(accelerator) :
				folds ? "folding" : "crc32_le");
}

void mrc_crc_exit(void)
{
	if (NEEDS_SHASH)
		crypto_free_shash(accelerator);
}

static u32 mrc_crc_accelerated(u32 crc, const u8 *bytes, u32 length)
{
	u8 memory[sizeof(struct shash_desc) + sizeof(crc)] __aligned(ARCH_SLAB_MINALIGN);
	struct shash_desc *desc = (void *)memory;
	u32 *state = shash_desc_ctx(desc);

	/* The state of this hash is the CRC register, and no call can fail. */
	desc->tfm = accelerator;
	*state = crc;
	crypto_shash_update(desc, bytes, length);
	return *state;
}

/*
 * QEMU runs a loop that crosses a page several times slower, and the linker
 * would decide that. In a shared section, the assembler would jump over the
 * padding, and objtool takes that jump for dead code.
 */
noinline __aligned(1024) __section(".text.mrc_crc")
u32 mrc_crc_long(u32 crc, const u8 *bytes, u32 length)
{
	u8 rest[MRC_MIN_FOLD] __aligned(8) __uninitialized;

	if (NEEDS_SHASH && accelerator)
		return mrc_crc_accelerated(crc, bytes, length);
	if (folds)
		return crc32_le(0, rest, mrc_crc_fold(crc, bytes, length, rest));
	return crc32_le(crc, bytes, length);
}
