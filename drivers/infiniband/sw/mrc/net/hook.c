// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes our packets from the stack, after the firewall. A UDP socket would
 * not do: UDP input drops trimmed packets and their NACKs, whose UDP length
 * exceeds the bytes present, and on port 4791 it would collide with rxe's.
 */

#include <linux/icmp.h>
#include <linux/icmpv6.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter_ipv4.h>
#include <linux/netfilter_ipv6.h>
#include <net/gso.h>
#include <net/inet_ecn.h>
#include <net/ip.h>
#include <net/ip_tunnels.h>
#include <net/xfrm.h>

#include "net/net.h"

#define ICMP_HEADER_SIZE 8
#define BTH_QPN_OFFSET 5

static bool is_our_port(const struct mrc_device *dev, const struct mrc_frame *frame)
{
	return dev && frame->destination_port == mrc_device_settings(dev)->udp_port;
}

/* On port 4791 the opcode is all that tells us from rxe, so without one a packet is ours. */
static bool has_foreign_opcode(const struct mrc_frame *frame, const u8 *bytes)
{
	return frame->length > MRC_UDP_SIZE &&
	       !mrc_opcode_is_mrc(bytes[frame->udp_offset + MRC_UDP_SIZE]);
}

/*
 * No socket would hear of an error about one of our packets. "Too big" is
 * kept from the stack, which would lower the MTU of every path to the peer
 * for the fault of one, while a connection's packet size cannot change.
 */
static unsigned int take_icmp_error(struct sk_buff *skb, struct net *net, bool ipv6)
{
	u32 offset = ipv6 ? sizeof(struct ipv6hdr) : ip_hdrlen(skb);
	u8 copy[ICMP_HEADER_SIZE + MRC_MAX_FRAME + MRC_BTH_SIZE];
	u32 length = min_t(u32, skb->len - offset, sizeof(copy));
	const u8 *icmp = skb_header_pointer(skb, offset, length, copy);
	struct mrc_device *dev;
	struct mrc_frame quoted;
	bool too_big;

	if (!icmp || length < ICMP_HEADER_SIZE ||
	    !(ipv6 ? icmpv6_is_err(icmp[0]) : icmp_is_err(icmp[0])) ||
	    !mrc_frame_parse(&quoted, icmp + ICMP_HEADER_SIZE, length - ICMP_HEADER_SIZE) ||
	    has_foreign_opcode(&quoted, icmp + ICMP_HEADER_SIZE))
		return NF_ACCEPT;

	dev = mrc_address_find(net, quoted.ip.source, skb->skb_iif, 0);
	if (!is_our_port(dev, &quoted))
		return NF_ACCEPT;
	too_big = ipv6 ? icmp[0] == ICMPV6_PKT_TOOBIG :
			 icmp[0] == ICMP_DEST_UNREACH && icmp[1] == ICMP_FRAG_NEEDED;
	mrc_device_count(dev, too_big ? MRC_CNT_ICMP_TOO_BIG : MRC_CNT_ICMP_ERRORS);
	return too_big ? NF_DROP : NF_ACCEPT;
}

/* Sets rx->dev if the packet has our address, our port and an MRC opcode. */
static bool is_ours(struct mrc_rx *rx)
{
	const struct mrc_frame *frame = &rx->frame;
	u32 qpn = 0;

	if (!mrc_rx_parse_frame(rx) || frame->segments_left ||
	    has_foreign_opcode(frame, rx->headers))
		return false;

	if (frame->length >= MRC_UDP_SIZE + MRC_BTH_SIZE)
		qpn = get_unaligned_be24(rx->headers + frame->udp_offset + MRC_UDP_SIZE +
					 BTH_QPN_OFFSET);
	rx->dev = mrc_address_find(rx->net, frame->ip.destination, rx->ifindex, qpn);
	return is_our_port(rx->dev, frame);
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

/* Nothing may pass for IPv4, and the stack has not checked the inner header of an SRv6 packet. */
static bool has_impossible_address(const struct mrc_ip *ip)
{
	struct in6_addr source, destination;

	memcpy(&source, ip->source, sizeof(source));
	memcpy(&destination, ip->destination, sizeof(destination));
	return ipv6_addr_v4mapped(&source) || ipv6_addr_v4mapped(&destination) ||
	       ipv6_addr_is_multicast(&source) || ipv6_addr_loopback(&source);
}

/* Switches mark and trim by the outer header alone. */
static u8 inner_traffic_class(const struct mrc_rx *rx)
{
	u8 outer = rx->frame.outer.traffic_class, inner = rx->frame.ip.traffic_class;

	if (mrc_settings_trim_reason(mrc_device_settings(rx->dev), outer >> MRC_DSCP_SHIFT))
		inner = (outer & ~MRC_ECN_MASK) | (inner & MRC_ECN_MASK);
	return INET_ECN_is_ce(outer) ? inner | MRC_ECN_CE : inner;
}

/*
 * Leaves the inner packet of an SRv6 one (spec 9.3.5.1). It must then pass the
 * firewall and IPsec's policy itself, or a wrapper would get anything by them.
 */
static bool decapsulate(struct mrc_rx *rx)
{
	const struct mrc_frame *frame = &rx->frame;
	struct sk_buff *skb = rx->skb;

	if (skb_ensure_writable(skb, frame->udp_offset) || iptunnel_pull_offloads(skb))
		return false;

	__skb_pull(skb, frame->ip_offset);
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, MRC_IPV6_SIZE);
	skb_checksum_complete_unset(skb);
	/* The tracker's verdict was on the wrapper. */
	nf_reset_ct(skb);
	skb_set_nfct(skb, IP_CT_UNTRACKED);
	IP6CB(skb)->nhoff = offsetof(struct ipv6hdr, nexthdr);
	ipv6_hdr(skb)->payload_len = htons(frame->length);
	ipv6_change_dsfield(ipv6_hdr(skb), 0, inner_traffic_class(rx));
	mrc_device_count(rx->dev, MRC_CNT_RX_DECAPSULATED);
	return true;
}

static unsigned int take_packet(struct sk_buff *skb, struct net *net, bool ipv6)
{
	struct mrc_rx rx;

	rx.skb = skb;
	rx.net = net;
	rx.ifindex = ipv6 ? inet6_iif(skb) : inet_iif(skb);
	if (!is_ours(&rx))
		return NF_ACCEPT;

	if (!xfrm_policy_check(NULL, XFRM_POLICY_IN, skb, ipv6 ? AF_INET6 : AF_INET)) {
		mrc_device_count(rx.dev, MRC_CNT_RX_POLICY_DENIED);
	} else if (ipv6 && has_impossible_address(&rx.frame.ip)) {
		mrc_device_count(rx.dev, MRC_CNT_RX_WRONG_ADDRESS);
	} else if (mrc_frame_is_encapsulated(&rx.frame)) {
		if (decapsulate(&rx)) {
			ip6_input(skb);
			return NF_STOLEN;
		}
		mrc_device_count(rx.dev, MRC_CNT_RX_NO_MEMORY);
	} else if (unlikely(skb_is_gso(skb))) {
		receive_burst(&rx);
	} else {
		receive_one(&rx);
	}
	consume_skb(skb);
	return NF_STOLEN;
}

static unsigned int mrc_hook(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	bool ipv6 = state->pf == NFPROTO_IPV6;
	u8 protocol = ipv6 ? ipv6_hdr(skb)->nexthdr : ip_hdr(skb)->protocol;
	unsigned int verdict = NF_ACCEPT;

	/* A packet that NFQUEUE hands back comes in process context. */
	local_bh_disable();
	if (protocol == IPPROTO_UDP || protocol == IPPROTO_IPV6 || protocol == IPPROTO_ROUTING)
		verdict = take_packet(skb, state->net, ipv6);
	else if (protocol == (ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP))
		verdict = take_icmp_error(skb, state->net, ipv6);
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
	return nf_register_net_hooks(net, mrc_hooks, ARRAY_SIZE(mrc_hooks));
}

/* Running hooks are awaited when their device is freed. */
void mrc_hook_unregister(struct net *net)
{
	nf_unregister_net_hooks(net, mrc_hooks, ARRAY_SIZE(mrc_hooks));
}
