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
#include <net/ip.h>
#include <net/xfrm.h>

#include "net/rx.h"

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

/* Nothing may pass for IPv4. */
static bool mrc_hook_has_mapped_address(const struct mrc_ip *ip)
{
	struct in6_addr source, destination;

	memcpy(&source, ip->source, sizeof(source));
	memcpy(&destination, ip->destination, sizeof(destination));
	return ipv6_addr_v4mapped(&source) || ipv6_addr_v4mapped(&destination);
}

/* Consumes the skb. */
static void mrc_hook_take_packet(struct mrc_rx *rx, bool ipv6)
{
	struct sk_buff *skb = rx->skb;

	if (!xfrm_policy_check(NULL, XFRM_POLICY_IN, skb, ipv6 ? AF_INET6 : AF_INET)) {
		mrc_device_count(rx->dev, MRC_CNT_RX_POLICY_DENIED);
		consume_skb(skb);
	} else if (ipv6 && mrc_hook_has_mapped_address(&rx->frame.ip)) {
		mrc_device_count(rx->dev, MRC_CNT_RX_WRONG_ADDRESS);
		consume_skb(skb);
	} else if (!mrc_frame_is_encapsulated(&rx->frame)) {
		mrc_rx_accept(rx);
	} else {
		mrc_decap_receive(rx);
	}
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
	struct mrc_rx rx __uninitialized;

	mrc_hook_init_rx(&rx, skb, state->net, ipv6);
	/* A packet that NFQUEUE hands back comes in process context. */
	local_bh_disable();
	if (mrc_rx_is_our_packet(&rx, ipv6)) {
		mrc_hook_take_packet(&rx, ipv6);
		verdict = NF_STOLEN;
	} else if (mrc_rx_is_our_error(&rx, ipv6, icmp)) {
		verdict = mrc_hook_take_error(&rx, ipv6, icmp);
	}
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
	err = mrc_burst_hook_register(net);
	if (err)
		goto err_untrack;
	err = nf_register_net_hooks(net, mrc_hooks, ARRAY_SIZE(mrc_hooks));
	if (err)
		goto err_burst_hook;
	return 0;

err_burst_hook:
	mrc_burst_hook_unregister(net);
err_untrack:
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
	mrc_burst_hook_unregister(net);
	mrc_untrack_unregister(net);
}
