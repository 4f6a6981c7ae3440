// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An EV probe that gets no answer does not show that its EV is at fault, as the
 * answer takes a path of the peer's choice. So a device remembers which probes
 * have come, and their sender may ask for a receipt. This is part of our
 * extension, and not of MRC; see Documentation/extension.md.
 *
 * A receipt is a bitmap of the block of 32 ids that holds the one asked after.
 */

#include <linux/random.h>

#include "datapath/datagram.h"

#define BLOCK_IDS	32
#define SETS		256
#define WAYS		8
#define CARRIER_DRAWS	20

/* Anyone may send probes, so the size is fixed. A new block displaces its set's oldest. */
struct mrc_arrivals {
	struct mrc_arrival_block {
		u32 tag;
		u32 bitmap;
	} sets[SETS][WAYS];
};

struct mrc_arrivals *mrc_arrivals_alloc(void)
{
	return kvzalloc(sizeof(struct mrc_arrivals), GFP_KERNEL);
}

static struct mrc_arrival_block *mrc_arrivals_find(struct mrc_arrivals *arrivals,
						   const struct mrc_rx *rx, bool add)
{
	u32 block = (u16)rx->packet.psn / BLOCK_IDS;
	u64 hash = mrc_datagram_hash(rx->frame.ip.source, block << 16 | rx->packet.timestamp.value);
	struct mrc_arrival_block *set = arrivals->sets[lower_32_bits(hash) % SETS];
	u32 way, tag = upper_32_bits(hash);

	for (way = 0; way < WAYS; way++)
		if (set[way].tag == tag)
			return &set[way];
	if (!add)
		return NULL;
	memmove(set + 1, set, (WAYS - 1) * sizeof(*set));
	*set = (struct mrc_arrival_block){ .tag = tag };
	return set;
}

void mrc_arrivals_note(struct mrc_arrivals *arrivals, const struct mrc_rx *probe)
{
	mrc_arrivals_find(arrivals, probe, true)->bitmap |= BIT(probe->packet.psn % BLOCK_IDS);
}

u32 mrc_arrivals_recall(struct mrc_arrivals *arrivals, const struct mrc_rx *request)
{
	const struct mrc_arrival_block *block = mrc_arrivals_find(arrivals, request, false);

	return block ? block->bitmap : 0;
}

static bool mrc_requests_share_ends(const struct mrc_endpoint_request *one,
				    const struct mrc_endpoint_request *other)
{
	return ipv6_addr_equal(&one->flow.remote, &other->flow.remote) &&
	       ipv6_addr_equal(&one->flow.local, &other->flow.local) &&
	       one->flow.ifindex == other->flow.ifindex;
}

bool mrc_receipt_covers(const struct mrc_endpoint_request *one,
			const struct mrc_endpoint_request *other)
{
	return one->id / BLOCK_IDS == other->id / BLOCK_IDS && mrc_requests_share_ends(one, other);
}

static bool mrc_receipt_has(u32 bitmap, const struct mrc_endpoint_request *request)
{
	return bitmap & BIT(request->id % BLOCK_IDS);
}

void mrc_receipt_apply(struct mrc_endpoint_request *request, u32 bitmap)
{
	struct mrc_endpoint_request *all = request->batch->requests;
	u32 index = request - all;
	u32 first = index - min_t(u32, index, BLOCK_IDS);
	u32 end = min(index + BLOCK_IDS, request->batch->count);
	u32 i;

	/* If it lacks a probe that was answered, the peer has had to forget the block. */
	for (i = first; i < end; i++)
		if (all[i].answered && mrc_receipt_covers(request, &all[i]) &&
		    !mrc_receipt_has(bitmap, &all[i]))
			return;
	for (i = first; i < end; i++)
		if (mrc_receipt_covers(request, &all[i]))
			mrc_endpoint_settle(&all[i], mrc_receipt_has(bitmap, &all[i]));
}

/* A peer's probes are neighbours in the batch as a rule, so draws come from near and far. */
const struct mrc_endpoint_request *mrc_receipt_carrier(const struct mrc_endpoint_request *request)
{
	const struct mrc_endpoint_batch *batch = request->batch;
	const struct mrc_endpoint_request *fallback = NULL;
	u32 draw, index = request - batch->requests;

	for (draw = 0; draw < CARRIER_DRAWS; draw++) {
		u32 reach = MRC_MAX_ENDPOINT_REQUESTS >> draw / 2;
		u32 other = get_random_u32_inclusive(index - min(index, reach),
						     min(index + reach, batch->count - 1));
		const struct mrc_endpoint_request *carrier = &batch->requests[other];

		if (!mrc_requests_share_ends(request, carrier))
			continue;
		if (READ_ONCE(carrier->answered))
			return carrier;
		fallback = fallback ?: carrier;
	}
	return fallback ?: request;
}
