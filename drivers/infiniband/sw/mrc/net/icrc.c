// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The invariant CRC. */

#include <linux/crc32.h>

#include "net/netif.h"

static u32 mrc_icrc_of_prefix(const struct mrc_frame *frame, const u8 *bytes)
{
	u8 prefix[MRC_MAX_ICRC_PREFIX] __aligned(8);

	return crc32_le(MRC_ICRC_SEED, prefix, mrc_frame_icrc_prefix(frame, bytes, prefix));
}

static u32 mrc_icrc_prefix_end(const struct mrc_frame *frame)
{
	return frame->udp_offset + MRC_UDP_SIZE + MRC_BTH_SIZE;
}

static u32 mrc_icrc_offset(const struct mrc_frame *frame)
{
	return frame->udp_offset + frame->length - MRC_ICRC_SIZE;
}

/* Nobody else may be looking at the bytes. */
static u32 mrc_icrc_in_place(const struct mrc_frame *frame, u8 *bytes)
{
	struct mrc_variant_fields saved __uninitialized;
	u32 crc;

	mrc_frame_mask(frame, bytes, &saved);
	crc = crc32_le(MRC_ICRC_SEED, bytes + frame->ip_offset,
		       mrc_icrc_offset(frame) - frame->ip_offset);
	mrc_frame_unmask(frame, bytes, &saved);
	return ~crc;
}

void mrc_icrc_seal(const struct mrc_frame *frame, u8 *bytes)
{
	put_unaligned_le32(mrc_icrc_in_place(frame, bytes), bytes + mrc_icrc_offset(frame));
}

static u32 mrc_icrc_of_fragments(u32 crc, struct sk_buff *skb, u32 from, u32 to)
{
	struct skb_seq_state walk;
	u32 done = 0, length;
	const u8 *bytes;

	skb_prepare_seq_read(skb, from, to, &walk);
	while ((length = skb_seq_read(done, &bytes, &walk))) {
		/* The last block may reach past the end that was asked for. */
		length = min(length, to - from - done);
		crc = crc32_le(crc, bytes, length);
		done += length;
	}
	return crc;
}

static noinline bool mrc_icrc_is_right_in_parts(const struct mrc_rx *rx)
{
	u32 from = mrc_icrc_prefix_end(&rx->frame), to = mrc_icrc_offset(&rx->frame);
	u32 crc = mrc_icrc_of_prefix(&rx->frame, rx->headers);
	struct sk_buff *skb = rx->skb;
	__le32 copy, *sent;

	if (to <= skb_headlen(skb))
		crc = crc32_le(crc, skb->data + from, to - from);
	else
		crc = mrc_icrc_of_fragments(crc, skb, from, to);

	sent = skb_header_pointer(skb, to, sizeof(copy), &copy);
	return sent && get_unaligned_le32(sent) == ~crc;
}

bool mrc_icrc_is_right(const struct mrc_rx *rx)
{
	u32 offset = mrc_icrc_offset(&rx->frame);
	struct sk_buff *skb = rx->skb;

	if (offset + MRC_ICRC_SIZE > skb_headlen(skb) || skb_cloned(skb) || skb_shared(skb))
		return mrc_icrc_is_right_in_parts(rx);
	return get_unaligned_le32(skb->data + offset) == mrc_icrc_in_place(&rx->frame, skb->data);
}
