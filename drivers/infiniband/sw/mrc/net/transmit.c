// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Builds packets and hands them to the IP stack, so that the firewall,
 * neighbours and queueing disciplines all apply. A packet may stay queued for
 * ever, so it holds a copy of its payload and nothing of the driver's.
 */

#include <linux/jhash.h>
#include <net/ip.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <net/sch_generic.h>

#include "net/netif.h"

/*
 * Where a burst is cut up, the headers that its first packet has gained are copied in front
 * of the others, with no check for room. Behind a veth, those may be tags or a tunnel's.
 */
#define BURST_HEADROOM 128U

static void mrc_tx_encapsulate(struct mrc_frame *frame, const struct mrc_ev_encap *encap)
{
	frame->framing = encap->with_srh ? MRC_FRAME_SRV6_SRH : MRC_FRAME_SRV6;
	frame->outer = frame->ip;
	memcpy(frame->outer.destination, &encap->outer, sizeof(encap->outer));
	memcpy(frame->segment, &encap->segment, sizeof(encap->segment));
	/* A segment that repeats the destination only records it (spec 9.3.5). */
	frame->segments_left = !ipv6_addr_equal(&encap->outer, &encap->segment);
}

static void mrc_tx_set_varying(struct mrc_tx *tx)
{
	struct mrc_frame *frame = &tx->frame;

	frame->ip.flow_label =
		frame->framing == MRC_FRAME_IPV4 ? 0 : mrc_entropy_label(tx->encap.entropy);
	frame->ip.traffic_class = tx->traffic_class;
	frame->source_port = mrc_entropy_port(tx->encap.entropy);
	frame->length = mrc_wire_udp_length(&tx->out->packet);
	frame->udp_length = max(tx->out->udp_length, frame->length);
}

static void mrc_tx_address(struct mrc_tx *tx, struct dst_entry *dst)
{
	const struct mrc_flow *flow = tx->flow;
	struct mrc_frame *frame = &tx->frame;
	bool ipv4 = ipv6_addr_v4mapped(&flow->remote);

	frame->framing = ipv4 ? MRC_FRAME_IPV4 : MRC_FRAME_IPV6;
	memcpy(frame->ip.source, &flow->local, sizeof(frame->ip.source));
	memcpy(frame->ip.destination, &flow->remote, sizeof(frame->ip.destination));
	mrc_tx_set_varying(tx);
	frame->ip.hop_limit = tx->hop_limit;
	if (!frame->ip.hop_limit)
		frame->ip.hop_limit = ipv4 ? ip4_dst_hoplimit(dst) : ip6_dst_hoplimit(dst);
	if (tx->encap.srv6)
		mrc_tx_encapsulate(frame, &tx->encap);

	frame->destination_port = mrc_device_settings(flow->dev)->udp_port;
	frame->checksum = 0;
}

static void *mrc_tx_drop(const struct mrc_tx *tx, enum mrc_counter reason)
{
	mrc_device_count(tx->flow->dev, reason);
	return NULL;
}

/* Makes an skb that lacks only its payload, its iCRC and its route. */
static void *mrc_tx_build(struct mrc_tx *tx)
{
	const struct mrc_packet *packet = &tx->out->packet;
	struct mrc_frame *frame = &tx->frame;
	u32 length = mrc_frame_size(frame) - MRC_UDP_SIZE + frame->length;
	u32 padding = mrc_wire_padding(packet->payload_length);
	u32 headroom = tx->joins ? max_t(u32, tx->headroom, BURST_HEADROOM) : tx->headroom;
	u8 *bytes, *end;

	/* The stack numbers the packets of a burst in this way. */
	frame->ipv4_id = tx->joins ? tx->burst.packets : 0;
	tx->skb = mrc_skb_alloc(headroom + length + tx->tailroom);
	if (!tx->skb)
		return mrc_tx_drop(tx, MRC_CNT_TX_NO_MEMORY);

	skb_reserve(tx->skb, headroom);
	bytes = __skb_put(tx->skb, length);
	end = bytes + length - MRC_ICRC_SIZE;
	/* The padding comes first, as the headers or the payload cover the rest of its word. */
	put_unaligned(0, (u32 *)end - 1);
	mrc_frame_build(frame, bytes);
	mrc_wire_build(packet, bytes + frame->udp_offset + MRC_UDP_SIZE);
	skb_reset_network_header(tx->skb);
	skb_set_transport_header(tx->skb, frame->udp_offset);
	return end - padding - packet->payload_length;
}

static void *mrc_tx_build_for(struct mrc_tx *tx, struct dst_entry *dst)
{
	const struct net_device *netdev = READ_ONCE(dst->dev);
	struct mrc_frame *frame = &tx->frame;

	mrc_tx_address(tx, dst);
	/* The peer would not reassemble fragments. */
	if (mrc_frame_size(frame) - MRC_UDP_SIZE + frame->length > dst_mtu(dst))
		return mrc_tx_drop(tx, MRC_CNT_TX_TOO_BIG);

	tx->headroom = LL_RESERVED_SPACE(netdev) + dst->header_len;
	tx->tailroom = READ_ONCE(netdev->needed_tailroom);
	tx->joins = tx->out->follows && mrc_burst_takes(&tx->burst, frame, dst);
	return mrc_tx_build(tx);
}

/* Most packets of a burst go the way of the one before, and differ only in entropy and length. */
static bool mrc_tx_goes_along(struct mrc_tx *tx, u8 dscp)
{
	struct mrc_frame *frame = &tx->frame;
	const struct dst_entry *dst;

	if (!tx->out->follows || !tx->burst.head || !tx->routes || tx->encap.srv6)
		return false;
	dst = mrc_route_recent(tx->routes, tx->flow, &tx->encap, dscp);
	if (!dst)
		return false;

	mrc_tx_set_varying(tx);
	tx->joins = mrc_burst_takes(&tx->burst, frame, dst);
	return tx->joins;
}

static bool mrc_tx_port_is_open(const struct mrc_tx *tx)
{
	u8 port = tx->encap.port;

	return !port || READ_ONCE(tx->flow->dev->netif->masks.open) & BIT(port);
}

/* Some routes choose the port themselves. Returns false if it is closed. */
static bool mrc_tx_follow_route(struct mrc_tx *tx, const struct dst_entry *dst)
{
	const struct net_device *netdev = READ_ONCE(dst->dev);
	struct mrc_device *dev = tx->flow->dev;

	if (!netif_carrier_ok(netdev))
		queue_work(system_highpri_wq, &dev->netif->carrier_check);
	if (tx->encap.port && !tx->flow->ifindex)
		return true;

	tx->encap.port = mrc_port_of(dev, tx->flow->net, netdev->ifindex);
	return mrc_tx_port_is_open(tx);
}

void *mrc_tx_begin(struct mrc_tx *tx)
{
	u8 dscp = tx->traffic_class >> MRC_DSCP_SHIFT;
	struct dst_entry *dst;
	bool counted = true;
	void *payload;

	if (!mrc_tx_port_is_open(tx))
		return mrc_tx_drop(tx, MRC_CNT_TX_NO_PATH);
	if (mrc_tx_goes_along(tx, dscp))
		return mrc_tx_build(tx);

	dst = tx->routes ? mrc_route_cached(tx->routes, tx->flow, &tx->encap, dscp, &counted) :
			   mrc_route_lookup(tx->flow, &tx->encap, dscp);
	if (IS_ERR(dst))
		return mrc_tx_drop(tx, MRC_CNT_TX_NO_ROUTE);

	if (mrc_device_has_planes(tx->flow->dev) && !mrc_tx_follow_route(tx, dst))
		payload = mrc_tx_drop(tx, MRC_CNT_TX_NO_PATH);
	else
		payload = mrc_tx_build_for(tx, dst);

	if (!payload || tx->joins) {
		if (counted)
			dst_release(dst);
	} else if (counted) {
		skb_dst_set(tx->skb, dst);
	} else {
		skb_dst_set_noref(tx->skb, dst);
	}
	return payload;
}

/*
 * To a queueing discipline that shares by flow, as fq_codel does, each EV is a new flow, so one
 * QP would crowd out all others. With a hash of their own, its requests are one flow there.
 * Behind a veth or a tunnel, which have no queue, that hash would choose the path instead.
 */
static void mrc_tx_name_flow(const struct mrc_tx *tx)
{
	struct netdev_queue *queue = netdev_get_tx_queue(skb_dst(tx->skb)->dev, 0);
	u32 hash;

	guard(rcu)();
	if (!rcu_dereference(queue->qdisc)->enqueue || tx->out->traffic == MRC_CLASS_CONTROL)
		return;
	hash = jhash_2words(tx->out->packet.dest_qpn, ipv6_addr_hash(&tx->flow->remote), 0);
	__skb_set_sw_hash(tx->skb, hash ?: 1, false);
}

void mrc_tx_finish(struct mrc_tx *tx)
{
	u32 entropy = mrc_entropy(tx->frame.ip.flow_label, tx->frame.source_port);
	struct mrc_device *dev = tx->flow->dev;

	trace_mrc_send(dev, &tx->out->packet, entropy, tx->traffic_class);
	if (tx->out->traffic == MRC_CLASS_RESEND)
		trace_mrc_resend(dev, &tx->out->packet, entropy, tx->traffic_class);
	mrc_device_count(dev, MRC_CNT_PORT(tx->encap.port, MRC_PORT_TX_PACKETS));
	mrc_device_count_many(dev, MRC_CNT_PORT(tx->encap.port, MRC_PORT_TX_BYTES),
			      tx->frame.udp_offset + tx->frame.length);
	if (mrc_opcode_is_extension(tx->out->packet.opcode))
		mrc_device_count(dev, MRC_CNT_EXT_TX_PACKETS);

	mrc_icrc_seal(&tx->frame, tx->skb->data);
	if (tx->joins) {
		mrc_burst_append(&tx->burst, tx->skb, &tx->frame);
	} else {
		mrc_tx_name_flow(tx);
		mrc_burst_begin(&tx->burst, tx->skb, &tx->frame);
	}
}

bool mrc_tx_flush(struct mrc_tx *tx)
{
	struct mrc_device *dev = tx->flow->dev;
	struct mrc_burst *burst = &tx->burst;
	struct sk_buff *skb = burst->head;
	int result;

	if (!skb)
		return true;
	if (burst->packets > 1) {
		mrc_burst_close(burst);
		mrc_device_count(dev, MRC_CNT_TX_BURSTS);
		mrc_device_count_many(dev, MRC_CNT_TX_BURST_PACKETS, burst->packets);
	}

	burst->head = NULL;
	skb->priority = tx->priority;
	mrc_untrack(skb);
	if (burst->framing == MRC_FRAME_IPV4)
		result = ip_local_out(tx->flow->net, NULL, skb);
	else
		result = ip6_local_out(tx->flow->net, NULL, skb);
	if (net_xmit_eval(result))
		mrc_device_count_many(dev, MRC_CNT_TX_DROPPED, burst->packets);
	return !result;
}
