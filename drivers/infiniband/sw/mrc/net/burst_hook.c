// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The firewall takes a burst for one packet, and acts on the headers of its first. Once
 * it has had its say, this hook makes what it did hold for the others too.
 */

#include <linux/netfilter_ipv4.h>
#include <linux/netfilter_ipv6.h>
#include <net/dsfield.h>
#include <net/gso.h>
#include <net/ip.h>

#include "net/netif.h"

/* The stack's own lists all come from GRO, and so have an incoming interface. */
static bool mrc_skb_is_our_burst(const struct sk_buff *skb)
{
	return skb_is_gso(skb) && skb_shinfo(skb)->gso_type & SKB_GSO_FRAGLIST && !skb->skb_iif &&
	       !skb->sk && !skb->encapsulation;
}

/* The iCRC covers neither field. An IPv4 header gets its checksum when the burst is cut up. */
static void mrc_burst_spread_class_and_hops(struct sk_buff *head, bool ipv6)
{
	struct sk_buff *skb;

	skb_walk_frags(head, skb) {
		if (ipv6) {
			ipv6_change_dsfield(ipv6_hdr(skb), 0, ipv6_get_dsfield(ipv6_hdr(head)));
			ipv6_hdr(skb)->hop_limit = ipv6_hdr(head)->hop_limit;
		} else {
			ip_hdr(skb)->tos = ip_hdr(head)->tos;
			ip_hdr(skb)->ttl = ip_hdr(head)->ttl;
		}
	}
}

static unsigned int mrc_burst_send_apart(struct sk_buff *head, const struct nf_hook_state *state)
{
	struct sk_buff *skb, *next, *packets = skb_gso_segment(head, NETIF_F_SG | NETIF_F_HW_CSUM);

	if (IS_ERR_OR_NULL(packets))
		return NF_DROP;

	consume_skb(head);
	skb_list_walk_safe(packets, skb, next) {
		skb_mark_not_on_list(skb);
		state->okfn(state->net, state->sk, skb);
	}
	return NF_STOLEN;
}

static unsigned int mrc_burst_hook(void *priv, struct sk_buff *skb,
				   const struct nf_hook_state *state)
{
	if (!mrc_skb_is_our_burst(skb))
		return NF_ACCEPT;

	mrc_burst_spread_class_and_hops(skb, state->pf == NFPROTO_IPV6);
	/* A mark may have given it another route, into a tunnel perhaps. */
	return mrc_route_takes_bursts(skb_dst(skb)) ? NF_ACCEPT : mrc_burst_send_apart(skb, state);
}

static const struct nf_hook_ops mrc_burst_hooks[] = {
	{
		.hook = mrc_burst_hook,
		.pf = NFPROTO_IPV6,
		.hooknum = NF_INET_POST_ROUTING,
		.priority = NF_IP6_PRI_LAST,
	},
	{
		.hook = mrc_burst_hook,
		.pf = NFPROTO_IPV4,
		.hooknum = NF_INET_POST_ROUTING,
		.priority = NF_IP_PRI_LAST,
	},
};

int mrc_burst_hook_register(struct net *net)
{
	return nf_register_net_hooks(net, mrc_burst_hooks, ARRAY_SIZE(mrc_burst_hooks));
}

void mrc_burst_hook_unregister(struct net *net)
{
	nf_unregister_net_hooks(net, mrc_burst_hooks, ARRAY_SIZE(mrc_burst_hooks));
}
