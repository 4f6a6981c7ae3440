// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Passes several packets through the IP stack as one. All but the first hang on its
 * frag_list, each whole with its own headers and iCRC, as list GRO leaves them. Where the
 * burst is cut up, at the latest before a NIC, the stack adds only the link's header.
 */

#include <linux/if_arp.h>
#include <linux/module.h>
#include <linux/udp.h>
#include <net/gso.h>
#include <net/ip.h>
#include <net/ip6_route.h>
#include <net/route.h>

#include "net/netif.h"

#define SAMPLE_PACKETS 4

static bool mrc_bursts_wanted __read_mostly = true;
module_param_named(bursts, mrc_bursts_wanted, bool, 0644);
MODULE_PARM_DESC(bursts, "Pass runs of packets through the IP stack as one (default Y)");

static bool mrc_bursts_work __ro_after_init;

/* Planes take a QP's packets in turn, so no two in a row could be one burst. */
bool mrc_device_sends_bursts(const struct mrc_device *dev)
{
	return mrc_bursts_work && READ_ONCE(mrc_bursts_wanted) && !mrc_device_has_planes(dev);
}

/* It would see only the first packet, and might pull more. */
static bool mrc_netdev_has_program(const struct net_device *netdev)
{
#ifdef CONFIG_NET_XGRESS
	return rcu_access_pointer(netdev->tcx_egress);
#else
	return false;
#endif
}

/* A tunnel that poses as Ethernet still asks for room for another IP header and a link's. */
static bool mrc_netdev_wraps_bursts(const struct net_device *netdev)
{
	if (!(netdev->features & NETIF_F_GSO_FRAGLIST) || netdev->flags & IFF_LOOPBACK)
		return false;
	return netdev->type != ARPHRD_ETHER ||
	       READ_ONCE(netdev->needed_headroom) >= ETH_HLEN + MRC_IPV4_SIZE;
}

static int mrc_netdev_spoils_bursts(struct net_device *netdev, struct netdev_nested_priv *unused)
{
	return mrc_netdev_has_program(netdev) || mrc_netdev_wraps_bursts(netdev);
}

/*
 * Once a list has been pulled or wrapped, the stack makes all its packets anew from the
 * first one's headers, and with a checksum.
 */
bool mrc_route_takes_bursts(const struct dst_entry *dst)
{
	struct net_device *netdev = READ_ONCE(dst->dev);
	struct netdev_nested_priv priv = {};

	return !dst_xfrm(dst) && !dst->lwtstate && !mrc_netdev_spoils_bursts(netdev, &priv) &&
	       !netdev_walk_all_lower_dev_rcu(netdev, mrc_netdev_spoils_bursts, &priv);
}

/* IPv6 has a copy of a route for each CPU, so the pointers do not tell. */
static bool mrc_routes_agree(const struct dst_entry *a, const struct dst_entry *b, bool ipv4)
{
	if (a == b)
		return true;
	if (READ_ONCE(a->dev) != READ_ONCE(b->dev) || dst_xfrm(b) || b->lwtstate)
		return false;
	if (ipv4)
		return dst_rtable(a)->rt_gw_family != AF_INET6 &&
		       dst_rtable(a)->rt_gw_family == dst_rtable(b)->rt_gw_family &&
		       dst_rtable(a)->rt_gw4 == dst_rtable(b)->rt_gw4;
	return ipv6_addr_equal(&dst_rt6_info(a)->rt6i_gateway, &dst_rt6_info(b)->rt6i_gateway);
}

bool mrc_burst_takes(const struct mrc_burst *burst, const struct mrc_frame *frame,
		     const struct dst_entry *dst)
{
	const struct sk_buff *head = burst->head;

	if (!head || mrc_frame_is_encapsulated(frame) || frame->framing != burst->framing ||
	    frame->ip.traffic_class != burst->traffic_class || frame->length > burst->length ||
	    head->len + frame->length > burst->max_length)
		return false;
	/* See mrc_stream_take_offered(). */
	if (burst->packets == 1 && (frame->source_port != ntohs(udp_hdr(head)->source) ||
				    !mrc_route_takes_bursts(skb_dst(head))))
		return false;
	return mrc_routes_agree(skb_dst(head), dst, frame->framing == MRC_FRAME_IPV4);
}

void mrc_burst_begin(struct mrc_burst *burst, struct sk_buff *skb, const struct mrc_frame *frame)
{
	burst->head = skb;
	burst->link = &skb_shinfo(skb)->frag_list;
	burst->packets = 1;
	burst->length = frame->length;
	burst->max_length = IP_MAX_MTU;
	burst->framing = frame->framing;
	burst->traffic_class = frame->ip.traffic_class;
}

void mrc_burst_append(struct mrc_burst *burst, struct sk_buff *skb, const struct mrc_frame *frame)
{
	struct sk_buff *head = burst->head;

	skb->protocol = htons(frame->framing == MRC_FRAME_IPV4 ? ETH_P_IP : ETH_P_IPV6);
	__skb_pull(skb, frame->udp_offset + MRC_UDP_SIZE);
	*burst->link = skb;
	burst->link = &skb->next;
	burst->packets++;
	head->len += skb->len;
	head->data_len += skb->len;
	head->truesize += skb->truesize;
	/* Only the last may be shorter. */
	if (frame->length < burst->length)
		burst->max_length = 0;
}

void mrc_burst_close(const struct mrc_burst *burst)
{
	struct skb_shared_info *info = skb_shinfo(burst->head);

	info->gso_type = SKB_GSO_UDP_L4 | SKB_GSO_FRAGLIST;
	info->gso_size = burst->length - MRC_UDP_SIZE;
	info->gso_segs = burst->packets;
	burst->head->ip_summed = CHECKSUM_UNNECESSARY;
}

/* As in any burst, the first two share a port. */
static struct sk_buff *mrc_sample_packet(struct mrc_frame *frame, u8 framing, u32 place)
{
	struct sk_buff *skb = alloc_skb(ETH_HLEN + MRC_MAX_OVERHEAD, GFP_KERNEL);

	if (!skb)
		return NULL;
	*frame = (struct mrc_frame){
		.framing = framing,
		.ip.flow_label = place + 1,
		.ipv4_id = place,
		.source_port = MRC_SOURCE_PORT_BASE + max(place, 1U),
		.length = MRC_UDP_SIZE + MRC_BTH_SIZE + MRC_ICRC_SIZE,
		.udp_length = MRC_UDP_SIZE + MRC_BTH_SIZE + MRC_ICRC_SIZE,
	};
	skb_reserve(skb, ETH_HLEN);
	skb_put_zero(skb, mrc_frame_size(frame) + MRC_BTH_SIZE + MRC_ICRC_SIZE);
	mrc_frame_build(frame, skb->data);
	mrc_icrc_seal(frame, skb->data);
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, frame->udp_offset);
	if (framing == MRC_FRAME_IPV4)
		ip_send_check(ip_hdr(skb));
	return skb;
}

static struct sk_buff *mrc_sample_burst(u8 framing)
{
	struct mrc_burst burst = {};
	struct mrc_frame frame;
	u32 place;

	for (place = 0; place < SAMPLE_PACKETS; place++) {
		struct sk_buff *skb = mrc_sample_packet(&frame, framing, place);

		if (!skb) {
			kfree_skb(burst.head);
			return NULL;
		}
		if (place)
			mrc_burst_append(&burst, skb, &frame);
		else
			mrc_burst_begin(&burst, skb, &frame);
	}
	mrc_burst_close(&burst);
	burst.head->protocol = skb_shinfo(burst.head)->frag_list->protocol;
	burst.head->dev = init_net.loopback_dev;
	memset(skb_push(burst.head, ETH_HLEN), 0, ETH_HLEN);
	return burst.head;
}

static bool mrc_sample_is_intact(const struct sk_buff *segment, u8 framing, u32 place)
{
	struct mrc_frame frame;
	struct sk_buff *sent = mrc_sample_packet(&frame, framing, place);
	bool intact = sent && skb_headlen(segment) == ETH_HLEN + sent->len &&
		      !memcmp(segment->data + ETH_HLEN, sent->data, sent->len) &&
		      segment->ip_summed != CHECKSUM_PARTIAL;

	consume_skb(sent);
	return intact;
}

static bool mrc_stack_keeps_headers(u8 framing)
{
	struct sk_buff *segments, *segment, *next, *burst = mrc_sample_burst(framing);
	u32 place = 0, intact = 0;

	if (!burst)
		return false;
	segments = skb_gso_segment(burst, NETIF_F_SG | NETIF_F_HW_CSUM);
	consume_skb(burst);
	if (IS_ERR_OR_NULL(segments))
		return false;

	skb_list_walk_safe(segments, segment, next) {
		skb_mark_not_on_list(segment);
		intact += mrc_sample_is_intact(segment, framing, place++);
		consume_skb(segment);
	}
	return place == SAMPLE_PACKETS && intact == SAMPLE_PACKETS;
}

/* No kernel promises to leave the packets of a list as they are, so a sample is cut up. */
void mrc_bursts_init(void)
{
	mrc_bursts_work =
		mrc_stack_keeps_headers(MRC_FRAME_IPV6) && mrc_stack_keeps_headers(MRC_FRAME_IPV4);
	if (!mrc_bursts_work)
		pr_notice("this kernel changes the packets of a burst, so each is sent alone\n");
}
