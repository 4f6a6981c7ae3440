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

		/* Two packets may write the same bytes, and either may then stay. */
		if (offset + size <= skb_headlen(skb))
			data_race(memcpy(to, skb->data + offset, size));
		else
			skb_copy_bits(skb, offset, to, size);
		va += size;
		offset += size;
		length -= size;
	}
}

enum mrc_fault mrc_place(const struct mrc_key *key, u64 va, const struct mrc_source *source,
			 u32 length)
{
	u32 bulk = length > MAX_ASCENDING ? length - sizeof(u64) : 0;
	struct mrc_region *region;
	enum mrc_fault fault;

	/* As in RC, an empty write needs no valid key. */
	if (!length)
		return MRC_FAULT_NONE;
	region = mrc_key_region(key);
	if (!region)
		return MRC_FAULT_RKEY;

	read_lock(&region->lock);
	fault = mrc_region_check(region, key, va, length);
	if (!fault) {
		mrc_place_unordered(region, va, source->skb, source->offset, bulk);
		mrc_place_ascending(region, va + bulk, source, source->offset + bulk,
				    length - bulk);
	}
	read_unlock(&region->lock);
	return fault;
}

bool mrc_scatter(const struct ib_pd *pd, const struct mrc_sge *sge, u32 offset,
		 struct mrc_source source, u32 length)
{
	for (; length; sge++) {
		const struct mrc_key key = mrc_lkey(pd, sge->lkey, IB_ACCESS_LOCAL_WRITE);
		u32 size;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		size = min(length, sge->length - offset);
		if (mrc_place(&key, sge->addr + offset, &source, size))
			return false;
		source.offset += size;
		length -= size;
		offset = 0;
	}
	return true;
}
