// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The invariant CRC, by the fastest means that the kernel offers. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <crypto/hash.h>
#include <linux/crc32.h>

#include "compat.h"
#include "net/crc_fold.h"
#include "net/net.h"

/* Below this, entering the FPU or folding costs more than the tables do. */
#define MIN_ACCELERATED 128

/* NULL where crc32_le() is as fast. */
static struct crypto_shash *accelerator __read_mostly;
static bool folds __read_mostly;

void mrc_icrc_init(void)
{
	struct crypto_shash *hash;

	folds = mrc_crc32_is_slow();
	if (MRC_CRC32_NEEDS_SHASH && !folds) {
		hash = crypto_alloc_shash("crc32-pclmul", 0, 0);
		accelerator = IS_ERR(hash) ? NULL : hash;
		folds = !accelerator;
	}
	pr_info("iCRC by %s\n", accelerator ? crypto_shash_driver_name(accelerator) :
				folds ? "folding" : "crc32_le");
}

void mrc_icrc_exit(void)
{
	crypto_free_shash(accelerator);
}

static u32 crc_accelerated(u32 crc, const u8 *bytes, u32 length)
{
	SHASH_DESC_ON_STACK(desc, accelerator);

	/* The state of this hash is the CRC register, and no call can fail. */
	desc->tfm = accelerator;
	crypto_shash_import(desc, &crc);
	crypto_shash_update(desc, bytes, length);
	crypto_shash_export(desc, &crc);
	return crc;
}

/*
 * QEMU runs a loop that crosses a page several times slower, and the linker
 * would decide that. In a shared section, the assembler would jump over the
 * padding, and objtool takes that jump for dead code.
 */
static noinline __aligned(1024) __section(".text.mrc_crc")
u32 crc_update(u32 crc, const u8 *bytes, u32 length)
{
	u8 rest[MRC_MIN_FOLD] __aligned(8);

	if (accelerator && length >= MIN_ACCELERATED)
		return crc_accelerated(crc, bytes, length);
	if (folds && length >= MIN_ACCELERATED)
		return crc32_le(0, rest, mrc_crc_fold(crc, bytes, length, rest));
	return crc32_le(crc, bytes, length);
}

static u32 crc_prefix(const struct mrc_frame *frame, const u8 *bytes)
{
	u8 prefix[MRC_MAX_ICRC_PREFIX] __aligned(8);

	return crc32_le(MRC_ICRC_SEED, prefix, mrc_frame_icrc_prefix(frame, bytes, prefix));
}

static u32 after_prefix(const struct mrc_frame *frame)
{
	return frame->udp_offset + MRC_UDP_SIZE + MRC_BTH_SIZE;
}

static u32 icrc_offset(const struct mrc_frame *frame)
{
	return frame->udp_offset + frame->length - MRC_ICRC_SIZE;
}

void mrc_icrc_seal(const struct mrc_frame *frame, u8 *bytes)
{
	u32 from = after_prefix(frame), to = icrc_offset(frame);

	put_unaligned_le32(~crc_update(crc_prefix(frame, bytes), bytes + from, to - from),
			   bytes + to);
}

static u32 crc_fragments(u32 crc, struct sk_buff *skb, u32 from, u32 to)
{
	struct skb_seq_state walk;
	u32 done = 0, length;
	const u8 *bytes;

	skb_prepare_seq_read(skb, from, to, &walk);
	while ((length = skb_seq_read(done, &bytes, &walk))) {
		/* The last block may reach past the end that was asked for. */
		length = min(length, to - from - done);
		crc = crc_update(crc, bytes, length);
		done += length;
	}
	return crc;
}

bool mrc_icrc_is_right(const struct mrc_rx *rx)
{
	u32 from = after_prefix(&rx->frame), to = icrc_offset(&rx->frame);
	u32 crc = crc_prefix(&rx->frame, rx->headers);
	struct sk_buff *skb = rx->skb;
	__le32 copy, *sent;

	if (to <= skb_headlen(skb))
		crc = crc_update(crc, skb->data + from, to - from);
	else
		crc = crc_fragments(crc, skb, from, to);

	sent = skb_header_pointer(skb, to, sizeof(copy), &copy);
	return sent && get_unaligned_le32(sent) == ~crc;
}
