// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes the outer headers off SRv6 packets. A responder cannot know how its
 * peer routes, and must accept them (spec 9.3.5.1), so this is always on. It
 * is safe because a wrapper gains a packet nothing: the inner one passes all
 * that it would have passed had it arrived bare, and is never forwarded.
 */

#include <linux/if_arp.h>
#include <linux/netfilter.h>
#include <net/addrconf.h>
#include <net/inet_ecn.h>
#include <net/ip_tunnels.h>

#include "net/rx.h"

bool mrc_decap_is_for_a_tunnel(const struct mrc_rx *rx)
{
	const struct mrc_frame *frame = &rx->frame;
	const struct mrc_ev_encap encap = {};
	struct dst_entry *dst;
	struct mrc_flow flow;
	bool tunnel;

	/* An MRC sender wraps its own packets, which spares them the look-up. */
	if (frame->framing != MRC_FRAME_SRV6 ||
	    !memcmp(frame->outer.source, frame->ip.source, sizeof(frame->ip.source)))
		return false;

	mrc_rx_flow(rx, &flow);
	dst = mrc_route_lookup(&flow, &encap, 0);
	if (IS_ERR(dst))
		return false;
	tunnel = READ_ONCE(dst->dev)->type == ARPHRD_TUNNEL6;
	dst_release(dst);
	return tunnel;
}

/* The stack has checked only the outer header. */
static bool mrc_decap_has_possible_source(const struct mrc_frame *frame)
{
	struct in6_addr source, destination;

	memcpy(&source, frame->ip.source, sizeof(source));
	memcpy(&destination, frame->ip.destination, sizeof(destination));
	if (ipv6_addr_is_multicast(&source) || ipv6_addr_loopback(&source))
		return false;
	/* A wrapper must not carry a link-local packet across a router. */
	return !((ipv6_addr_type(&source) | ipv6_addr_type(&destination)) & IPV6_ADDR_LINKLOCAL) ||
	       !memcmp(frame->outer.source, &source, sizeof(source));
}

/* Switches mark and trim by the outer header alone. */
static u8 mrc_decap_traffic_class(const struct mrc_rx *rx)
{
	u8 outer = rx->frame.outer.traffic_class, inner = rx->frame.ip.traffic_class;

	if (mrc_settings_trim_reason(mrc_device_settings(rx->dev), outer >> MRC_DSCP_SHIFT))
		inner = (outer & ~MRC_ECN_MASK) | (inner & MRC_ECN_MASK);
	return INET_ECN_is_ce(outer) ? inner | MRC_ECN_CE : inner;
}

static bool mrc_decap_strip(const struct mrc_rx *rx)
{
	const struct mrc_frame *frame = &rx->frame;
	struct sk_buff *skb = rx->skb;
	struct ipv6hdr *inner;

	if (skb_ensure_writable(skb, frame->udp_offset) || iptunnel_pull_offloads(skb))
		return false;

	__skb_pull(skb, frame->ip_offset);
	skb_reset_network_header(skb);
	skb_mac_header_rebuild(skb);
	skb_set_transport_header(skb, MRC_IPV6_SIZE);
	skb_checksum_complete_unset(skb);
	skb_dst_drop(skb);
	mrc_untrack(skb);
	*IP6CB(skb) = (struct inet6_skb_parm){
		.iif = rx->ifindex,
		.nhoff = offsetof(struct ipv6hdr, nexthdr),
	};

	inner = ipv6_hdr(skb);
	inner->payload_len = htons(frame->length);
	/* Rules that tell neighbours by their hop limit must see the routers on its way. */
	inner->hop_limit = min(frame->ip.hop_limit, frame->outer.hop_limit);
	ipv6_change_dsfield(inner, 0, mrc_decap_traffic_class(rx));
	return true;
}

/* What the stack does after PREROUTING, but for forwarding. */
static int mrc_decap_finish(struct net *net, struct sock *sk, struct sk_buff *skb)
{
	skb = l3mdev_ip6_rcv(skb);
	if (!skb)
		return NET_RX_SUCCESS;
	if (mrc_route_set_local(skb))
		return ip6_input(skb);

	__IP6_INC_STATS(net, __in6_dev_get(skb->dev), IPSTATS_MIB_INADDRERRORS);
	kfree_skb_reason(skb, SKB_DROP_REASON_IP_INADDRERRORS);
	return NET_RX_DROP;
}

void mrc_decap_receive(const struct mrc_rx *rx)
{
	struct sk_buff *skb = rx->skb;

	if (!mrc_decap_has_possible_source(&rx->frame)) {
		mrc_device_count(rx->dev, MRC_CNT_RX_WRONG_ADDRESS);
		kfree_skb(skb);
		return;
	}
	if (!mrc_decap_strip(rx)) {
		mrc_device_count(rx->dev, MRC_CNT_RX_NO_MEMORY);
		kfree_skb(skb);
		return;
	}

	mrc_device_count(rx->dev, MRC_CNT_RX_DECAPSULATED);
	/* Rules see a packet in a VRF twice, and first with the netdev on which it came. */
	if (netif_is_l3_master(skb->dev))
		skb->dev = dev_get_by_index_rcu(rx->net, rx->ifindex) ?: skb->dev;
	NF_HOOK(NFPROTO_IPV6, NF_INET_PRE_ROUTING, rx->net, NULL, skb, skb->dev, NULL,
		mrc_decap_finish);
}
