/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Which new packets a host may pass through its stack as one burst. Each keeps its own EV,
 * and on a wire they are single packets again.
 *
 * But a software router that is handed a whole burst sends all of it down the path of the
 * first packet. The fate of the others then says nothing about their EVs. That does no harm
 * while all paths work, and so bursts pause after a loss, until single packets have shown
 * which EVs are good. They are also kept to what a stream sends in a millisecond, as TCP's
 * are, so that they do not clump on slow paths.
 */
#ifndef MRC_PROTO_BURST_H
#define MRC_PROTO_BURST_H

#include "proto/types.h"

/* The nominal sizes of a burst's packets add up to no more, so it fits in one IP datagram. */
#define MRC_MAX_BURST_BYTES	65000U
/* A stream that is too slow for this leaves the CPU time to spare. */
#define MRC_MIN_BURST_BYTES	16384U
/* The packets that go singly after a loss. It doubles while bursts keep meeting one. */
#define MRC_BURST_PAUSE		1024U
#define MRC_MAX_PAUSE_DOUBLINGS	6

/* It starts zeroed. */
struct mrc_burst_gate {
	u32 paused;		/* packets that have yet to go singly */
	u16 on_trial;		/* packets that must then go without a loss */
	u8 doublings;
};

/* The burst that is being planned. */
struct mrc_burst_plan {
	u32 limit;
	u32 room;		/* bytes that may still join */
	u32 size;		/* of each packet but the last */
	u32 packets;
};

static inline void mrc_burst_on_loss(struct mrc_burst_gate *gate)
{
	if (!gate->paused && !gate->on_trial)
		gate->doublings = 0;
	else if (!gate->paused && gate->doublings < MRC_MAX_PAUSE_DOUBLINGS)
		gate->doublings++;
	gate->paused = MRC_BURST_PAUSE << gate->doublings;
	gate->on_trial = MRC_BURST_PAUSE;
}

static inline void mrc_burst_on_sent(struct mrc_burst_gate *gate, u32 packets)
{
	if (gate->paused)
		gate->paused -= min_t(u32, gate->paused, packets);
	else
		gate->on_trial -= min_t(u32, gate->on_trial, packets);
}

/* Whether a packet has been lost of late. */
static inline bool mrc_burst_is_paused(const struct mrc_burst_gate *gate)
{
	return gate->paused;
}

/* The bytes that a burst may have just now, or 0. */
static inline u32 mrc_burst_limit(const struct mrc_burst_gate *gate, u32 window, u64 srtt_ns)
{
	u64 bytes;

	if (gate->paused || !srtt_ns)
		return 0;
	bytes = div64_u64((u64)window * NSEC_PER_MSEC, srtt_ns);
	return bytes < MRC_MIN_BURST_BYTES ? 0 : min_t(u64, bytes, MRC_MAX_BURST_BYTES);
}

/* Returns the packet's place in its burst, from 0. A shorter one than the others ends it. */
static inline u32 mrc_burst_add(struct mrc_burst_plan *burst, u32 size)
{
	if (size > burst->size || size > burst->room) {
		burst->room = burst->limit;
		burst->size = size;
		burst->packets = 0;
	}
	burst->room = size < burst->size || size > burst->room ? 0 : burst->room - size;
	return burst->packets++;
}

#endif /* MRC_PROTO_BURST_H */
