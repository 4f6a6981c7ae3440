// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copies a payload into the user's memory.
 *
 * Programs poll on memory that is being written, and memcpy() may store in
 * any order. So a short payload becomes visible in ascending order, and of a
 * longer one the last word becomes visible last.
 */

#include "datapath/respond.h"

#define MAX_ASCENDING 512
#define CHUNK 64

static void mrc_store_ascending(u8 *to, const u8 *from, u32 length)
{
	while (length) {
		u32 size = IS_ALIGNED((unsigned long)to, sizeof(u64)) && length >= sizeof(u64) ?
			   sizeof(u64) : 1;

		/* Pairs with the acquire of a user-space reader that polls. */
		smp_wmb();
		if (size == 1)
			WRITE_ONCE(*to, *from);
		else
			WRITE_ONCE(*(u64 *)to, get_unaligned((const u64 *)from));
		to += size;
		from += size;
		length -= size;
	}
}

static void mrc_place_ascending(const struct mrc_region *region, u64 va,
				const struct mrc_source *source, u32 offset, u32 length)
{
	while (length) {
		u8 chunk[CHUNK] __uninitialized;
		u32 size = length;
		u8 *to = mrc_region_map(region, va, &size);
		const u8 *from;

		/* Cut at aligned addresses, so that no word is stored in two halves. */
		size = min_t(u32, size, CHUNK - (unsigned long)to % CHUNK);
		from = source->skb ? skb_header_pointer(source->skb, offset, size, chunk) :
				     source->buffer + offset;
		mrc_store_ascending(to, from, size);
		va += size;
		offset += size;
		length -= size;
	}
}

static void mrc_place_unordered(const struct mrc_region *region, u64 va, const struct sk_buff *skb,
				u32 offset, u32 length)
{
	while (length) {
		u32 size = length;
		void *to = mrc_region_map(region, va, &size);

		skb_copy_bits(skb, offset, to, size);
		va += size;
		offset += size;
		length -= size;
	}
}

static noinline void mrc_place_in_parts(const struct mrc_region *region, u64 va,
					const struct mrc_source *source)
{
	u32 bulk = source->length > MAX_ASCENDING ? source->length - sizeof(u64) : 0;

	mrc_place_unordered(region, va, source->skb, source->offset, bulk);
	mrc_place_ascending(region, va + bulk, source, source->offset + bulk,
			    source->length - bulk);
}

/* Most long payloads are in one piece at both ends, and end in a whole word. */
static __always_inline void mrc_place_packet(const struct mrc_region *region, u64 va,
					     const struct sk_buff *skb, u32 offset, u32 length)
{
	u32 size = length, bulk = length - sizeof(u64);
	u8 *to = mrc_region_map(region, va, &size);

	if (length <= MAX_ASCENDING || size != length || offset + length > skb_headlen(skb) ||
	    !IS_ALIGNED((unsigned long)to + length, sizeof(u64))) {
		const struct mrc_source source = { .skb = skb, .offset = offset, .length = length };

		mrc_place_in_parts(region, va, &source);
		return;
	}
	/* Two packets may write the same bytes, and either may then stay. */
	data_race(memcpy(to, skb->data + offset, bulk));
	/* Pairs with the acquire of a user-space reader that polls. */
	smp_wmb();
	WRITE_ONCE(*(u64 *)(to + bulk), get_unaligned((const u64 *)(skb->data + offset + bulk)));
}

static void mrc_place_span(const struct mrc_region *region, u64 va, const struct mrc_source *source)
{
	u32 each = source->span->packet.payload_length;
	const struct mrc_rx *rx = source->span + source->offset / each;
	u32 start = mrc_rx_payload_offset(rx);
	u32 skipped = source->offset % each;
	u32 left = source->length;

	for (; left; rx++, skipped = 0) {
		u32 size = min(left, each - skipped);

		mrc_place_packet(region, va, rx->skb, start + skipped, size);
		va += size;
		left -= size;
	}
}

enum mrc_fault mrc_place(const struct mrc_key *key, u64 va, const struct mrc_source *source)
{
	struct mrc_region *region;
	enum mrc_fault fault;

	/* As in RC, an empty write needs no valid key. */
	if (!source->length)
		return MRC_FAULT_NONE;
	region = mrc_key_region(key);
	if (!region)
		return MRC_FAULT_RKEY;

	read_lock(&region->lock);
	fault = mrc_region_check(region, key, va, source->length);
	if (!fault && source->span)
		mrc_place_span(region, va, source);
	else if (!fault && source->skb)
		mrc_place_packet(region, va, source->skb, source->offset, source->length);
	else if (!fault)
		mrc_place_in_parts(region, va, source);
	read_unlock(&region->lock);
	return fault;
}

bool mrc_scatter(const struct ib_pd *pd, const struct mrc_sge *sge, u32 offset,
		 struct mrc_source source)
{
	u32 length = source.length;

	for (; length; sge++) {
		const struct mrc_key key = mrc_lkey(pd, sge->lkey, IB_ACCESS_LOCAL_WRITE);

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		source.length = min(length, sge->length - offset);
		if (mrc_place(&key, sge->addr + offset, &source))
			return false;
		source.offset += source.length;
		length -= source.length;
		offset = 0;
	}
	return true;
}
