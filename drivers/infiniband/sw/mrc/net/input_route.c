// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Spares our IPv6 packets the stack's look-up of their input route, which a socket would
 * have remembered. The hook is the last before that look-up, so it sees the packet as the
 * look-up would, and the firewall still applies before it and after it.
 */

#include <linux/netfilter_ipv6.h>
#include <net/dsfield.h>
#include <net/ip6_route.h>

#include "net/rx.h"

#define INPUT_ROUTE_BITS 3

/* All that a routing rule can ask about, but for ports and the flow label. */
struct mrc_input_route {
	struct in6_addr addresses[2];
	struct dst_entry *dst;
	u32 cookie;
	/* The cookie knows only of its own table, and not of one that a rule tries earlier. */
	int generation;
	u32 mark;
	int ifindex;
	u8 dscp;
};

struct mrc_input_cache {
	struct mrc_input_route routes[BIT(INPUT_ROUTE_BITS)];
};

/* Of one namespace. */
struct mrc_input_routes {
	struct nf_hook_ops hook;
	struct mrc_input_cache __percpu *caches;
};

static bool mrc_rules_need_ports(const struct net *net)
{
#ifdef CONFIG_IPV6_MULTIPLE_TABLES
	return READ_ONCE(net->ipv6.fib6_rules_require_fldissect);
#else
	return false;
#endif
}

/* A tunnel, a bridge, a VRF or a socket that has had a say is left to the stack. */
static bool mrc_input_is_plain(struct sk_buff *skb, const struct nf_hook_state *state)
{
	return ipv6_hdr(skb)->nexthdr == IPPROTO_UDP && !skb_dst(skb) && !skb->sk &&
	       !skb_has_extensions(skb) && !netif_is_l3_slave(skb->dev) &&
	       !netif_is_l3_master(skb->dev) && !mrc_rules_need_ports(state->net);
}

static bool mrc_input_route_fits(const struct mrc_input_route *route, const struct sk_buff *skb,
				 u8 dscp)
{
	return route->dst && route->ifindex == skb->dev->ifindex && route->mark == skb->mark &&
	       route->dscp == dscp && route->generation == rt_genid_ipv6(dev_net(skb->dev)) &&
	       mrc_address_pairs_equal(route->addresses, &ipv6_hdr(skb)->addrs) &&
	       dst_check(route->dst, route->cookie);
}

static noinline void mrc_input_route_learn(struct mrc_input_route *route, struct sk_buff *skb,
					   u8 dscp)
{
	int generation = rt_genid_ipv6(dev_net(skb->dev));
	struct mrc_rx rx __uninitialized;
	struct dst_entry *dst;

	rx.skb = skb;
	rx.net = dev_net(skb->dev);
	rx.ifindex = skb->dev->ifindex;
	rx.l3mdev = 0;
	if (!mrc_rx_is_our_packet(&rx, true) || !mrc_route_set_local(skb))
		return;
	dst = skb_dst(skb);
	if (!dst_hold_safe(dst))
		return;

	dst_release(route->dst);
	*route = (struct mrc_input_route){
		.addresses = { ipv6_hdr(skb)->saddr, ipv6_hdr(skb)->daddr },
		.dst = dst,
		.cookie = rt6_get_cookie(dst_rt6_info(dst)),
		.generation = generation,
		.mark = skb->mark,
		.ifindex = skb->dev->ifindex,
		.dscp = dscp,
	};
}

static unsigned int mrc_input_route_hook(void *priv, struct sk_buff *skb,
					 const struct nf_hook_state *state)
{
	const struct mrc_input_routes *routes = priv;
	const struct ipv6hdr *ip = ipv6_hdr(skb);
	u8 dscp = ipv6_get_dsfield(ip) >> MRC_DSCP_SHIFT;
	struct mrc_input_route *route;
	u32 hash;

	/* A packet that NFQUEUE hands back comes in process context. */
	if (!in_serving_softirq() || !mrc_input_is_plain(skb, state))
		return NF_ACCEPT;

	hash = hash_32(ipv6_addr_hash(&ip->saddr) + skb->dev->ifindex, INPUT_ROUTE_BITS) ^ !dscp;
	route = &this_cpu_ptr(routes->caches)->routes[hash];
	if (mrc_input_route_fits(route, skb, dscp))
		skb_dst_set_noref(skb, route->dst);
	else
		mrc_input_route_learn(route, skb, dscp);
	return NF_ACCEPT;
}

struct mrc_input_routes *mrc_input_routes_create(struct net *net)
{
	struct mrc_input_routes *routes = kzalloc(sizeof(*routes), GFP_KERNEL);
	int err;

	if (!routes)
		return ERR_PTR(-ENOMEM);
	routes->hook = (struct nf_hook_ops){
		.hook = mrc_input_route_hook,
		.priv = routes,
		.pf = NFPROTO_IPV6,
		.hooknum = NF_INET_PRE_ROUTING,
		.priority = NF_IP6_PRI_LAST,
	};
	routes->caches = alloc_percpu(struct mrc_input_cache);
	err = routes->caches ? nf_register_net_hook(net, &routes->hook) : -ENOMEM;
	if (!err)
		return routes;
	free_percpu(routes->caches);
	kfree(routes);
	return ERR_PTR(err);
}

void mrc_input_routes_destroy(struct net *net, struct mrc_input_routes *routes)
{
	unsigned int cpu, i;

	nf_unregister_net_hook(net, &routes->hook);
	synchronize_net();
	for_each_possible_cpu(cpu)
		for (i = 0; i < BIT(INPUT_ROUTE_BITS); i++)
			dst_release(per_cpu_ptr(routes->caches, cpu)->routes[i].dst);
	free_percpu(routes->caches);
	kfree(routes);
}
