// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes our packets from the stack, after the firewall. A UDP socket would
 * not do: UDP input drops trimmed packets and their NACKs, whose UDP length
 * exceeds the bytes present, and on port 4791 it would collide with rxe's.
 */

#include <linux/icmp.h>
#include <linux/icmpv6.h>
#include <linux/netfilter.h>
#include <linux/netfilter_ipv4.h>
#include <linux/netfilter_ipv6.h>
#include <net/gso.h>
#include <net/ip.h>
#include <net/xfrm.h>

#include "net/net.h"

#define BTH_QPN_OFFSET 5

static u8 mrc_hook_protocol(const struct sk_buff *skb, bool ipv6)
{
	return ipv6 ? ipv6_hdr(skb)->nexthdr : ip_hdr(skb)->protocol;
}

static bool mrc_hook_has_our_opcode(const struct mrc_rx *rx)
{
	const struct mrc_frame *frame = &rx->frame;

	/* An ICMP error need quote no more than the UDP header. */
	if (frame->length == MRC_UDP_SIZE)
		return !mrc_udp_port_is_shared(frame->destination_port);
	return mrc_opcode_is_mrc(rx->headers[frame->udp_offset + MRC_UDP_SIZE]);
}

bool mrc_hook_is_our_own(struct mrc_rx *rx)
{
	rx->dev = mrc_hook_has_our_opcode(rx) ? mrc_address_find(rx, rx->frame.ip.source, 0) : NULL;
	return rx->dev;
}

/* Not so if it is about a tunnel's packet, which has one of ours inside. */
static bool mrc_hook_error_is_for_source(const struct mrc_rx *rx, bool ipv6)
{
	struct in6_addr destination;

	if (ipv6)
		destination = ipv6_hdr(rx->skb)->daddr;
	else
		ipv6_addr_set_v4mapped(ip_hdr(rx->skb)->daddr, &destination);
	return !memcmp(&destination, rx->frame.ip.source, sizeof(destination));
}

bool mrc_hook_is_our_error(struct mrc_rx *rx, bool ipv6, u8 *icmp)
{
	struct sk_buff *skb = rx->skb;
	u32 offset = ipv6 ? sizeof(struct ipv6hdr) : ip_hdrlen(skb);
	u32 length;

	if (mrc_hook_protocol(skb, ipv6) != (ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP) ||
	    skb_copy_bits(skb, offset, icmp, MRC_ICMP_HEADER_SIZE) ||
	    !(ipv6 ? icmpv6_is_err(icmp[0]) : icmp_is_err(icmp[0])))
		return false;

	offset += MRC_ICMP_HEADER_SIZE;
	length = min_t(u32, skb->len - offset, sizeof(rx->copy));
	rx->headers = skb_header_pointer(skb, offset, length, rx->copy);
	return rx->headers && mrc_frame_parse(&rx->frame, rx->headers, length) &&
	       mrc_hook_error_is_for_source(rx, ipv6) && mrc_hook_is_our_own(rx);
}

/*
 * Any program may have bound a port that we do not hold, and its datagrams may
 * begin like ours. They have a checksum, which MRC leaves out, and no iCRC.
 */
static bool mrc_hook_is_for_a_socket(const struct mrc_rx *rx)
{
	const struct mrc_frame *frame = &rx->frame;

	if (!mrc_udp_port_is_shared(frame->destination_port) || !frame->checksum ||
	    frame->udp_length > frame->length)
		return false;
	return frame->length < MRC_UDP_SIZE + MRC_BTH_SIZE + MRC_ICRC_SIZE ||
	       !mrc_icrc_is_right(rx);
}

bool mrc_hook_is_our_packet(struct mrc_rx *rx, bool ipv6)
{
	u8 protocol = mrc_hook_protocol(rx->skb, ipv6);
	const struct mrc_frame *frame = &rx->frame;
	u32 qpn = 0;

	if ((protocol != IPPROTO_UDP && protocol != IPPROTO_IPV6 && protocol != IPPROTO_ROUTING) ||
	    !mrc_rx_parse_frame(rx) || frame->segments_left || !mrc_hook_has_our_opcode(rx))
		return false;

	if (frame->length >= MRC_UDP_SIZE + MRC_BTH_SIZE)
		qpn = get_unaligned_be24(rx->headers + frame->udp_offset + MRC_UDP_SIZE +
					 BTH_QPN_OFFSET);
	rx->dev = mrc_address_find(rx, frame->ip.destination, qpn);
	return rx->dev && !mrc_hook_is_for_a_socket(rx) && !mrc_decap_is_for_a_tunnel(rx);
}

/*
 * No socket would hear of an error about one of our packets. "Too big" is
 * kept from the stack, which would lower the MTU of every path to the peer
 * for the fault of one, while a connection's packet size cannot change.
 */
static unsigned int mrc_hook_take_error(const struct mrc_rx *rx, bool ipv6, const u8 *icmp)
{
	bool too_big = ipv6 ? icmp[0] == ICMPV6_PKT_TOOBIG :
			      icmp[0] == ICMP_DEST_UNREACH && icmp[1] == ICMP_FRAG_NEEDED;

	mrc_device_count(rx->dev, too_big ? MRC_CNT_ICMP_TOO_BIG : MRC_CNT_ICMP_ERRORS);
	return too_big ? NF_DROP : NF_ACCEPT;
}

static void receive_one(struct mrc_rx *rx)
{
	rx->refusal = MRC_NACK_NONE;
	if (unlikely(mrc_settings_has_chaos(mrc_device_settings(rx->dev))))
		mrc_chaos_receive(rx);
	else
		mrc_receive(rx);
}

/* GRO, or a sender on this host, has put several packets under one header. */
static void receive_burst(struct mrc_rx *rx)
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
			receive_one(rx);
		/* List GRO returns the burst's own skb first, with a reference added. */
		consume_skb(segment);
	}
}

/* Nothing may pass for IPv4. */
static bool mrc_hook_has_mapped_address(const struct mrc_ip *ip)
{
	struct in6_addr source, destination;

	memcpy(&source, ip->source, sizeof(source));
	memcpy(&destination, ip->destination, sizeof(destination));
	return ipv6_addr_v4mapped(&source) || ipv6_addr_v4mapped(&destination);
}

static unsigned int mrc_hook_take_packet(struct mrc_rx *rx, bool ipv6)
{
	struct sk_buff *skb = rx->skb;

	if (!xfrm_policy_check(NULL, XFRM_POLICY_IN, skb, ipv6 ? AF_INET6 : AF_INET)) {
		mrc_device_count(rx->dev, MRC_CNT_RX_POLICY_DENIED);
	} else if (ipv6 && mrc_hook_has_mapped_address(&rx->frame.ip)) {
		mrc_device_count(rx->dev, MRC_CNT_RX_WRONG_ADDRESS);
	} else if (mrc_frame_is_encapsulated(&rx->frame)) {
		mrc_decap_receive(rx);
		return NF_STOLEN;
	} else if (unlikely(skb_is_gso(skb))) {
		receive_burst(rx);
	} else {
		receive_one(rx);
	}
	consume_skb(skb);
	return NF_STOLEN;
}

/* By now skb->dev may be a VRF or the loopback device, in place of the packet's own netdev. */
static void mrc_hook_init_rx(struct mrc_rx *rx, struct sk_buff *skb, struct net *net, bool ipv6)
{
	rx->skb = skb;
	rx->net = net;
	rx->ifindex = ipv6 ? IP6CB(skb)->iif : inet_sdif(skb) ?: inet_iif(skb);
	rx->l3mdev = l3mdev_master_ifindex_rcu(skb->dev->flags & IFF_LOOPBACK ?
					       dev_get_by_index_rcu(net, rx->ifindex) : skb->dev);
}

static unsigned int mrc_hook(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	bool ipv6 = state->pf == NFPROTO_IPV6;
	unsigned int verdict = NF_ACCEPT;
	u8 icmp[MRC_ICMP_HEADER_SIZE];
	struct mrc_rx rx;

	mrc_hook_init_rx(&rx, skb, state->net, ipv6);
	/* A packet that NFQUEUE hands back comes in process context. */
	local_bh_disable();
	if (mrc_hook_is_our_packet(&rx, ipv6))
		verdict = mrc_hook_take_packet(&rx, ipv6);
	else if (mrc_hook_is_our_error(&rx, ipv6, icmp))
		verdict = mrc_hook_take_error(&rx, ipv6, icmp);
	local_bh_enable();
	return verdict;
}

static const struct nf_hook_ops mrc_hooks[] = {
	{
		.hook = mrc_hook,
		.pf = NFPROTO_IPV6,
		.hooknum = NF_INET_LOCAL_IN,
		.priority = NF_IP6_PRI_LAST,
	},
	{
		.hook = mrc_hook,
		.pf = NFPROTO_IPV4,
		.hooknum = NF_INET_LOCAL_IN,
		.priority = NF_IP_PRI_LAST,
	},
};

int mrc_hook_register(struct net *net)
{
	int err = mrc_untrack_register(net);

	if (err)
		return err;
	err = nf_register_net_hooks(net, mrc_hooks, ARRAY_SIZE(mrc_hooks));
	if (err)
		mrc_untrack_unregister(net);
	return err;
}

/*
 * A decapsulated packet that waits in NFQUEUE points to our code. Removing any
 * hook empties those queues, so the last go once no more can be decapsulated.
 */
void mrc_hook_unregister(struct net *net)
{
	nf_unregister_net_hooks(net, mrc_hooks, ARRAY_SIZE(mrc_hooks));
	synchronize_net();
	mrc_untrack_unregister(net);
}
