// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tells our packets, and the ICMP errors about them, from all others. */

#include <linux/icmp.h>
#include <linux/icmpv6.h>
#include <net/ip.h>

#include "net/rx.h"

bool mrc_rx_parse_frame(struct mrc_rx *rx)
{
	struct sk_buff *skb = rx->skb;

	rx->headers = skb_header_pointer(skb, 0, min_t(u32, skb->len, sizeof(rx->copy)), rx->copy);
	return rx->headers && mrc_frame_parse(&rx->frame, rx->headers, skb->len);
}

static u8 mrc_rx_protocol(const struct sk_buff *skb, bool ipv6)
{
	return ipv6 ? ipv6_hdr(skb)->nexthdr : ip_hdr(skb)->protocol;
}

static bool mrc_rx_has_our_opcode(const struct mrc_rx *rx)
{
	const struct mrc_frame *frame = &rx->frame;

	/* An ICMP error need quote no more than the UDP header. */
	if (frame->length == MRC_UDP_SIZE)
		return !mrc_udp_port_is_shared(frame->destination_port);
	return mrc_opcode_is_ours(mrc_wire_peek_opcode(mrc_rx_bth(rx)));
}

bool mrc_rx_is_our_own(struct mrc_rx *rx)
{
	rx->dev = mrc_rx_has_our_opcode(rx) ? mrc_address_find(rx, rx->frame.ip.source, 0) : NULL;
	return rx->dev;
}

/* Not so if it is about a tunnel's packet, which has one of ours inside. */
static bool mrc_rx_error_is_for_source(const struct mrc_rx *rx, bool ipv6)
{
	struct in6_addr destination;

	if (ipv6)
		destination = ipv6_hdr(rx->skb)->daddr;
	else
		ipv6_addr_set_v4mapped(ip_hdr(rx->skb)->daddr, &destination);
	return !memcmp(&destination, rx->frame.ip.source, sizeof(destination));
}

bool mrc_rx_is_our_error(struct mrc_rx *rx, bool ipv6, u8 *icmp)
{
	struct sk_buff *skb = rx->skb;
	u32 offset = ipv6 ? sizeof(struct ipv6hdr) : ip_hdrlen(skb);
	u32 length;

	if (mrc_rx_protocol(skb, ipv6) != (ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP) ||
	    skb_copy_bits(skb, offset, icmp, MRC_ICMP_HEADER_SIZE) ||
	    !(ipv6 ? icmpv6_is_err(icmp[0]) : icmp_is_err(icmp[0])))
		return false;

	offset += MRC_ICMP_HEADER_SIZE;
	length = min_t(u32, skb->len - offset, sizeof(rx->copy));
	rx->headers = skb_header_pointer(skb, offset, length, rx->copy);
	return rx->headers && mrc_frame_parse(&rx->frame, rx->headers, length) &&
	       mrc_rx_error_is_for_source(rx, ipv6) && mrc_rx_is_our_own(rx);
}

/*
 * Any program may have bound a port that we do not hold, and its datagrams may
 * begin like ours. They have a checksum, which MRC leaves out, and no iCRC.
 */
static bool mrc_rx_is_for_a_socket(const struct mrc_rx *rx)
{
	const struct mrc_frame *frame = &rx->frame;

	if (!mrc_udp_port_is_shared(frame->destination_port) || !frame->checksum ||
	    frame->udp_length > frame->length)
		return false;
	return frame->length < MRC_UDP_SIZE + MRC_BTH_SIZE + MRC_ICRC_SIZE ||
	       !mrc_icrc_is_right(rx);
}

static bool mrc_rx_is_datagram(const struct mrc_rx *rx)
{
	return mrc_opcode_kind(mrc_wire_peek_opcode(mrc_rx_bth(rx))) == MRC_PACKET_DATAGRAM;
}

bool mrc_rx_is_our_packet(struct mrc_rx *rx, bool ipv6)
{
	u8 protocol = mrc_rx_protocol(rx->skb, ipv6);
	const struct mrc_frame *frame = &rx->frame;
	u32 qpn = 0;

	if ((protocol != IPPROTO_UDP && protocol != IPPROTO_IPV6 && protocol != IPPROTO_ROUTING) ||
	    !mrc_rx_parse_frame(rx) || frame->segments_left || !mrc_rx_has_our_opcode(rx))
		return false;

	if (frame->length >= MRC_UDP_SIZE + MRC_BTH_SIZE)
		qpn = mrc_wire_peek_qpn(mrc_rx_bth(rx));
	if (unlikely(qpn == IB_MULTICAST_QPN) && mrc_rx_is_datagram(rx) &&
	    mrc_is_group(frame->ip.destination))
		rx->dev = mrc_group_device(rx);
	else
		rx->dev = mrc_address_find(rx, frame->ip.destination, qpn);
	return rx->dev && !mrc_rx_is_for_a_socket(rx) && !mrc_decap_is_for_a_tunnel(rx);
}
