// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Gathers the data of one stream into runs, so that they share the QP's look-up and one
 * reply. GRO cannot do that, as sprayed packets look like different flows.
 *
 * Each CPU has one run. It is handed up when a packet asks for an answer or does not
 * belong to it, and else by a softirq that follows the one which is receiving.
 */

#include <linux/sizes.h>

#include "net/rx.h"

#define MAX_GATHERED_BYTES SZ_256K

struct mrc_gather {
	struct work_struct flush;
	struct mrc_rx *run;
	u32 count;
	u32 bytes;
	bool flushing;
};

static DEFINE_PER_CPU(struct mrc_gather, mrc_gathers);

static void mrc_hand_up(const struct mrc_rx *rx, u32 count)
{
	static_call(mrc_net_receive)(rx, count);
	for (; count; count--, rx++)
		napi_consume_skb(rx->skb, 1);
}

static void mrc_gather_hand_up(struct mrc_gather *gather, const struct mrc_rx *rx, u32 count)
{
	gather->flushing = true;
	mrc_hand_up(rx, count);
	gather->count = 0;
	gather->bytes = 0;
	gather->flushing = false;
}

static void mrc_gather_flush(struct mrc_gather *gather)
{
	if (gather->count > 1) {
		mrc_device_count(gather->run->dev, MRC_CNT_RX_RUNS);
		mrc_device_count_many(gather->run->dev, MRC_CNT_RX_RUN_PACKETS, gather->count);
	}
	if (gather->count)
		mrc_gather_hand_up(gather, gather->run, gather->count);
}

/* Another CPU runs it only if its own has gone offline. */
static void mrc_gather_work(struct work_struct *work)
{
	rcu_read_lock();
	mrc_gather_flush(container_of(work, struct mrc_gather, flush));
	rcu_read_unlock();
}

static bool mrc_rx_is_data(const struct mrc_rx *rx)
{
	return mrc_opcode_kind(rx->packet.opcode) == MRC_PACKET_DATA;
}

static bool mrc_rx_continues(const struct mrc_rx *first, const struct mrc_rx *rx)
{
	return rx->packet.dest_qpn == first->packet.dest_qpn && rx->dev == first->dev &&
	       mrc_rx_is_data(rx) &&
	       mrc_opcode_has(rx->packet.opcode, MRC_OPCODE_RESPONSE_STREAM) ==
		       mrc_opcode_has(first->packet.opcode, MRC_OPCODE_RESPONSE_STREAM) &&
	       net_eq(rx->net, first->net) && rx->ifindex == first->ifindex &&
	       rx->l3mdev == first->l3mdev &&
	       mrc_address_pairs_equal(&rx->frame.ip, &first->frame.ip);
}

/* It may outlast the RCU section in which it came, so it lets go of its route and any socket. */
static void mrc_gather_add(struct mrc_gather *gather, const struct mrc_rx *rx)
{
	struct mrc_rx *place = &gather->run[gather->count++];

	gather->bytes += rx->packet.payload_length;
	skb_dst_drop(rx->skb);
	skb_orphan(rx->skb);
	if (rx != place)
		memcpy(place, rx, offsetof(struct mrc_rx, headers));
}

struct mrc_rx *mrc_gather_place(struct mrc_rx *like)
{
	struct mrc_gather *gather = this_cpu_ptr(&mrc_gathers);
	struct mrc_rx *place = &gather->run[gather->count];

	if (unlikely(gather->flushing))
		return like;
	place->dev = like->dev;
	place->net = like->net;
	place->ifindex = like->ifindex;
	place->l3mdev = like->l3mdev;
	return place;
}

void mrc_gather_receive(const struct mrc_rx *rx, bool more)
{
	struct mrc_gather *gather = this_cpu_ptr(&mrc_gathers);
	bool waits = more || !rx->packet.ack_request;

	/* A reply that is turned back at once comes here while the run is being handed up. */
	if (unlikely(gather->flushing)) {
		mrc_hand_up(rx, 1);
		return;
	}

	/* A probe must not overtake the packets that it asks after. */
	if (gather->count && !mrc_rx_continues(gather->run, rx))
		mrc_gather_flush(gather);
	if (!gather->count && !(waits && mrc_rx_is_data(rx))) {
		mrc_gather_hand_up(gather, rx, 1);
		return;
	}
	mrc_gather_add(gather, rx);
	if (!waits || gather->count == MRC_MAX_GATHERED || gather->bytes >= MAX_GATHERED_BYTES)
		mrc_gather_flush(gather);
}

void mrc_gather_pause(void)
{
	struct mrc_gather *gather = this_cpu_ptr(&mrc_gathers);

	if (!gather->count || gather->flushing)
		return;
	if (gather->run[gather->count - 1].packet.ack_request)
		mrc_gather_flush(gather);
	else if (!work_pending(&gather->flush))
		queue_work(system_bh_wq, &gather->flush);
}

void mrc_gather_drain(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		flush_work(&per_cpu_ptr(&mrc_gathers, cpu)->flush);
}

void mrc_gather_exit(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		kvfree(per_cpu(mrc_gathers, cpu).run);
}

int mrc_gather_init(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct mrc_gather *gather = per_cpu_ptr(&mrc_gathers, cpu);

		INIT_WORK(&gather->flush, mrc_gather_work);
		gather->run = kvmalloc_node(MRC_MAX_GATHERED * sizeof(*gather->run), GFP_KERNEL,
					    cpu_to_node(cpu));
		if (!gather->run) {
			mrc_gather_exit();
			return -ENOMEM;
		}
	}
	return 0;
}
