// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Splits bursts, checks each packet, and hands up those that are sound. */

#include <linux/udp.h>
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
	mrc_device_count(rx->dev, MRC_CNT_PORT(rx->port, MRC_PORT_RX_PACKETS));
	mrc_device_count_many(rx->dev, MRC_CNT_PORT(rx->port, MRC_PORT_RX_BYTES),
			      rx->frame.udp_offset + rx->frame.length);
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

static bool mrc_rx_is_sound(struct mrc_rx *rx)
{
	u8 trim = mrc_settings_trim_reason(mrc_device_settings(rx->dev),
					   rx->frame.ip.traffic_class >> MRC_DSCP_SHIFT);

	if (!mrc_rx_port_admits(rx) || !mrc_rx_check(rx, trim))
		return false;
	if (trim)
		rx->refusal = trim;
	if (mrc_opcode_is_extension(rx->packet.opcode))
		mrc_device_count(rx->dev, MRC_CNT_EXT_RX_PACKETS);
	trace_mrc_receive(rx->dev, &rx->packet, mrc_rx_entropy(rx), rx->frame.ip.traffic_class);
	return true;
}

void mrc_rx_deliver(struct mrc_rx *rx)
{
	if (mrc_rx_is_sound(rx))
		static_call(mrc_net_receive)(rx, 1);
}

/* Consumes the skb. */
static __always_inline void mrc_rx_accept_one(struct mrc_rx *rx, bool chaos, bool more)
{
	rx->refusal = MRC_NACK_NONE;
	if (unlikely(chaos)) {
		mrc_chaos_receive(rx);
	} else if (mrc_rx_is_sound(rx)) {
		mrc_gather_receive(rx, more);
		return;
	}
	consume_skb(rx->skb);
}

/* The firewall has judged the first packet alone, so the others must be between the same ends. */
static bool mrc_rx_member_fits(const struct mrc_rx *rx, const struct sk_buff *member)
{
	const struct mrc_frame *frame = &rx->frame;
	const void *first = rx->skb->data, *own = skb_network_header(member);
	const struct udphdr *udp = own + frame->udp_offset;

	if (skb_shared(member) || skb_has_frag_list(member) ||
	    -skb_network_offset(member) != frame->udp_offset + MRC_UDP_SIZE ||
	    udp->dest != htons(frame->destination_port))
		return false;
	if (frame->framing == MRC_FRAME_IPV4)
		return !memcmp(own + offsetof(struct iphdr, addrs),
			       first + offsetof(struct iphdr, addrs), 2 * sizeof(__be32)) &&
		       ((const struct iphdr *)own)->version == 4;
	return mrc_address_pairs_equal(own + offsetof(struct ipv6hdr, addrs),
				       first + offsetof(struct ipv6hdr, addrs)) &&
	       ((const struct ipv6hdr *)own)->version == 6;
}

/* Whether it is a list of whole packets that nobody else is looking at. */
static bool mrc_rx_is_plain_list(const struct mrc_rx *rx)
{
	const struct sk_buff *member, *head = rx->skb;
	const struct skb_shared_info *info = skb_shinfo(head);
	u32 headers = rx->frame.udp_offset + MRC_UDP_SIZE;

	if (!(info->gso_type & SKB_GSO_FRAGLIST) || info->gso_type & SKB_GSO_DODGY ||
	    skb_cloned(head) || skb_shared(head) || head->sk || skb_headlen(head) < headers ||
	    skb_pagelen(head) != headers + info->gso_size)
		return false;
	skb_walk_frags(head, member)
		if (!mrc_rx_member_fits(rx, member))
			return false;
	return true;
}

/* As skb_gso_segment() does, but without the metadata and link headers that we have no use for. */
static struct sk_buff *mrc_rx_unhook_list(const struct mrc_rx *rx)
{
	u32 headers = rx->frame.udp_offset + MRC_UDP_SIZE;
	struct sk_buff *member, *head = rx->skb;
	struct udphdr *udp = (void *)head->data + rx->frame.udp_offset;

	skb_walk_frags(head, member) {
		head->len -= member->len;
		head->data_len -= member->len;
		head->truesize -= member->truesize;
		__skb_push(member, headers);
	}
	head->next = skb_shinfo(head)->frag_list;
	skb_frag_list_init(head);
	skb_gso_reset(head);

	udp->len = htons(head->len - rx->frame.udp_offset);
	if (rx->frame.framing == MRC_FRAME_IPV4)
		ip_hdr(head)->tot_len = htons(head->len);
	else
		ipv6_hdr(head)->payload_len = udp->len;
	return head;
}

static struct sk_buff *mrc_rx_split(const struct mrc_rx *rx)
{
	struct sk_buff *segments;

	if (mrc_rx_is_plain_list(rx))
		return mrc_rx_unhook_list(rx);

	/* For a list, it returns the burst's own skb first, with a reference added. */
	segments = skb_gso_segment(rx->skb, NETIF_F_SG | NETIF_F_HW_CSUM);
	consume_skb(rx->skb);
	if (!IS_ERR_OR_NULL(segments))
		return segments;
	mrc_device_count(rx->dev, MRC_CNT_RX_NO_MEMORY);
	return NULL;
}

/*
 * GRO, or a sender on this host, has put several packets under one header. A queue on the
 * way could mark only that one, so its mark stands for all.
 */
static void mrc_rx_accept_burst(struct mrc_rx *burst, bool chaos)
{
	bool marked = mrc_rx_is_marked(burst);
	struct sk_buff *segment, *next, *segments = mrc_rx_split(burst);

	skb_list_walk_safe(segments, segment, next) {
		struct mrc_rx *rx = chaos ? burst : mrc_gather_place(burst);

		skb_mark_not_on_list(segment);
		rx->skb = segment;
		if (!mrc_rx_parse_frame(rx)) {
			mrc_rx_drop(rx, MRC_CNT_RX_TRUNCATED);
			consume_skb(segment);
			continue;
		}
		if (marked)
			rx->frame.ip.traffic_class |= MRC_ECN_CE;
		mrc_rx_accept_one(rx, chaos, true);
	}
}

void mrc_rx_accept(struct mrc_rx *rx)
{
	bool chaos = mrc_settings_has_chaos(mrc_device_settings(rx->dev));

	if (skb_is_gso(rx->skb))
		mrc_rx_accept_burst(rx, chaos);
	else
		mrc_rx_accept_one(rx, chaos, false);
	mrc_gather_pause();
}
