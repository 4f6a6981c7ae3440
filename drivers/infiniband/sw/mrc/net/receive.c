// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Splits bursts, checks each packet, and hands up those that are sound. */

#include <net/gso.h>
#include <net/ip6_checksum.h>

#include "net/rx.h"

#define PKEY_PARTITION 0x7fff

/* A plane that has just been disabled still takes what is on its way, and says so. */
static bool mrc_rx_port_admits(struct mrc_rx *rx)
{
	const struct mrc_netif *netif = rx->dev->netif;

	rx->port = mrc_port_of(rx->dev, rx->net, rx->ifindex);
	rx->always_skip = rx->port && !(READ_ONCE(netif->masks.enabled) & BIT(rx->port));
	if (unlikely(rx->always_skip) &&
	    !(READ_ONCE(netif->masks.open) &&
	      time_before(jiffies, READ_ONCE(netif->port[rx->port].drains_until))))
		return mrc_rx_drop(rx, MRC_CNT_RX_PORT_DISABLED);
	mrc_device_count(rx->dev, MRC_CNT_PORT_RX(rx->port));
	return true;
}

/* MRC sends no checksum (spec 7.5.5.2), but a right one does no harm. */
static bool mrc_rx_checksum_is_right(const struct mrc_rx *rx)
{
	const struct mrc_frame *frame = &rx->frame;
	struct in6_addr source, destination;
	__wsum sum;

	if (likely(!frame->checksum) || rx->skb->ip_summed == CHECKSUM_PARTIAL)
		return true;

	memcpy(&source, frame->ip.source, sizeof(source));
	memcpy(&destination, frame->ip.destination, sizeof(destination));
	sum = skb_checksum(rx->skb, frame->udp_offset, frame->length, 0);
	/* Mapping adds only 0xffff to an IPv4 address, which the sum ignores. */
	return !csum_ipv6_magic(&source, &destination, frame->udp_length, IPPROTO_UDP, sum);
}

static bool mrc_rx_check_length(const struct mrc_rx *rx)
{
	const struct mrc_packet *packet = &rx->packet;
	const struct mrc_frame *frame = &rx->frame;

	if (likely(frame->udp_length == frame->length))
		return true;
	if (frame->udp_length < frame->length)
		return mrc_rx_drop(rx, MRC_CNT_RX_BAD_LENGTH);
	/* It gives the length of the packet that was trimmed (spec 7.5.5.6). */
	if (mrc_packet_is_trim_nack(packet))
		return true;
	return mrc_rx_drop(rx, MRC_CNT_RX_TRUNCATED);
}

static bool mrc_rx_check(struct mrc_rx *rx, bool trimmed)
{
	const u8 *bth = mrc_rx_bth(rx);
	u32 length = rx->frame.length - MRC_UDP_SIZE;
	struct mrc_packet *packet = &rx->packet;

	switch (trimmed ? mrc_wire_parse_trimmed(packet, bth, length) :
			  mrc_wire_parse(packet, bth, length)) {
	case MRC_PARSED:
		break;
	case MRC_PARSE_TRUNCATED:
		return mrc_rx_drop(rx, MRC_CNT_RX_TRUNCATED);
	case MRC_PARSE_BAD_LENGTH:
		return mrc_rx_drop(rx, rx->frame.udp_length > rx->frame.length ?
				   MRC_CNT_RX_TRUNCATED :
				   MRC_CNT_RX_BAD_LENGTH);
	case MRC_PARSE_BAD_VERSION:
		return mrc_rx_drop(rx, MRC_CNT_RX_BAD_VERSION);
	}

	if (trimmed && !mrc_opcode_has(packet->opcode, MRC_OPCODE_TRIMMABLE))
		return mrc_rx_drop(rx, MRC_CNT_RX_TRIMMED);
	if (!trimmed) {
		if (!mrc_rx_check_length(rx))
			return false;
		if (!mrc_rx_checksum_is_right(rx))
			return mrc_rx_drop(rx, MRC_CNT_RX_BAD_CHECKSUM);
		if (!mrc_icrc_is_right(rx))
			return mrc_rx_drop(rx, MRC_CNT_RX_BAD_ICRC);
	}

	/* The specification names no key for the packets that MRC adds. */
	if (mrc_opcode_has(packet->opcode, MRC_OPCODE_PKEY) &&
	    (packet->pkey ^ MRC_DEFAULT_PKEY) & PKEY_PARTITION)
		return mrc_rx_drop(rx, MRC_CNT_RX_BAD_PKEY);
	return true;
}

void mrc_rx_deliver(struct mrc_rx *rx)
{
	u8 trim = mrc_settings_trim_reason(mrc_device_settings(rx->dev),
					   rx->frame.ip.traffic_class >> MRC_DSCP_SHIFT);

	if (!mrc_rx_port_admits(rx) || !mrc_rx_check(rx, trim))
		return;
	if (trim)
		rx->refusal = trim;
	if (mrc_opcode_is_extension(rx->packet.opcode))
		mrc_device_count(rx->dev, MRC_CNT_EXT_RX_PACKETS);
	trace_mrc_receive(rx->dev, &rx->packet, mrc_rx_entropy(rx), rx->frame.ip.traffic_class);
	static_call(mrc_net_receive)(rx);
}

static void mrc_rx_accept_one(struct mrc_rx *rx)
{
	rx->refusal = MRC_NACK_NONE;
	if (unlikely(mrc_settings_has_chaos(mrc_device_settings(rx->dev))))
		mrc_chaos_receive(rx);
	else
		mrc_rx_deliver(rx);
}

/* GRO, or a sender on this host, has put several packets under one header. */
static void mrc_rx_accept_burst(struct mrc_rx *rx)
{
	struct sk_buff *segments = skb_gso_segment(rx->skb, NETIF_F_SG | NETIF_F_HW_CSUM);
	struct sk_buff *segment, *next;

	if (IS_ERR_OR_NULL(segments)) {
		mrc_device_count(rx->dev, MRC_CNT_RX_NO_MEMORY);
		return;
	}

	skb_list_walk_safe(segments, segment, next) {
		skb_mark_not_on_list(segment);
		rx->skb = segment;
		if (mrc_rx_parse_frame(rx))
			mrc_rx_accept_one(rx);
		/* List GRO returns the burst's own skb first, with a reference added. */
		consume_skb(segment);
	}
}

void mrc_rx_accept(struct mrc_rx *rx)
{
	if (unlikely(skb_is_gso(rx->skb)))
		mrc_rx_accept_burst(rx);
	else
		mrc_rx_accept_one(rx);
}
