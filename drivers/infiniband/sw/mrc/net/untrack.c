// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps our packets out of connection tracking. Each has another source port,
 * so each would take an entry until the table was full for everybody, and a
 * trimmed one would be invalid. They are marked as a "notrack" rule marks them,
 * which needs nothing from nf_conntrack.
 */

#include <linux/netfilter_ipv4.h>
#include <linux/netfilter_ipv6.h>

#include "net/rx.h"

static bool mrc_may_be_tracked(const struct sk_buff *skb)
{
	return IS_ENABLED(CONFIG_NF_CONNTRACK) && rcu_access_pointer(nf_ct_hook) &&
	       skb_get_nfct(skb) != IP_CT_UNTRACKED;
}

static void mrc_rx_init_on(struct mrc_rx *rx, struct sk_buff *skb, const struct net_device *netdev)
{
	rx->skb = skb;
	rx->net = dev_net(netdev);
	rx->ifindex = netdev->ifindex;
	rx->l3mdev = l3mdev_master_ifindex_rcu(netdev);
}

static bool mrc_arrives_for_us(struct mrc_rx *rx, bool ipv6)
{
	u8 icmp[MRC_ICMP_HEADER_SIZE];

	/* With no entry to be related to, an error about our packet would be invalid. */
	if (mrc_rx_is_our_error(rx, ipv6, icmp))
		return true;
	if (!mrc_rx_is_our_packet(rx, ipv6))
		return false;
	/* Else any packet in transit could shed its tracking by wrapping one of ours. */
	return !mrc_frame_is_encapsulated(&rx->frame) || mrc_route_is_local(rx->skb);
}

static unsigned int mrc_untrack_in(void *priv, struct sk_buff *skb,
				   const struct nf_hook_state *state)
{
	struct mrc_rx rx __uninitialized;

	if (!mrc_may_be_tracked(skb))
		return NF_ACCEPT;

	mrc_rx_init_on(&rx, skb, state->in);
	/* A packet that NFQUEUE hands back comes in process context. */
	local_bh_disable();
	if (mrc_arrives_for_us(&rx, state->pf == NFPROTO_IPV6))
		mrc_untrack(skb);
	local_bh_enable();
	return NF_ACCEPT;
}

/* We send our packets marked, but a VRF takes the mark for its own and removes it. */
static unsigned int mrc_untrack_out(void *priv, struct sk_buff *skb,
				    const struct nf_hook_state *state)
{
	struct mrc_rx sent __uninitialized;

	if (state->sk || !netif_is_l3_slave(state->out) || !mrc_may_be_tracked(skb))
		return NF_ACCEPT;

	mrc_rx_init_on(&sent, skb, state->out);
	if (mrc_rx_parse_frame(&sent) && mrc_rx_is_our_own(&sent))
		mrc_untrack(skb);
	return NF_ACCEPT;
}

static const struct nf_hook_ops mrc_untrack_hooks[] = {
	{
		.hook = mrc_untrack_in,
		.pf = NFPROTO_IPV6,
		.hooknum = NF_INET_PRE_ROUTING,
		.priority = NF_IP6_PRI_CONNTRACK - 1,
	},
	{
		.hook = mrc_untrack_in,
		.pf = NFPROTO_IPV4,
		.hooknum = NF_INET_PRE_ROUTING,
		.priority = NF_IP_PRI_CONNTRACK - 1,
	},
	{
		.hook = mrc_untrack_out,
		.pf = NFPROTO_IPV6,
		.hooknum = NF_INET_LOCAL_OUT,
		.priority = NF_IP6_PRI_CONNTRACK - 1,
	},
	{
		.hook = mrc_untrack_out,
		.pf = NFPROTO_IPV4,
		.hooknum = NF_INET_LOCAL_OUT,
		.priority = NF_IP_PRI_CONNTRACK - 1,
	},
};

int mrc_untrack_register(struct net *net)
{
	return nf_register_net_hooks(net, mrc_untrack_hooks, ARRAY_SIZE(mrc_untrack_hooks));
}

void mrc_untrack_unregister(struct net *net)
{
	nf_unregister_net_hooks(net, mrc_untrack_hooks, ARRAY_SIZE(mrc_untrack_hooks));
}
