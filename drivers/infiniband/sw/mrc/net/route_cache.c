// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The routes of one flow. There are too many EVs to cache a route for each, so
 * an EV selects one of a few buckets. Each port has its share of those.
 */

#include <net/ip6_route.h>
#include <net/route.h>

#include "net/netif.h"

#define MULTIPATH_SAMPLES 16
/* The stack chooses among next hops by their neighbours' state, and tells of no change in that. */
#define ROUTE_LIFETIME HZ

struct mrc_route {
	struct dst_entry *dst;
	struct in6_addr destination;
	unsigned long born;
	u32 cookie;
	u16 udp_port;
	u8 dscp;
	struct rcu_head rcu;
};

static void mrc_route_free(struct mrc_route *route)
{
	if (!route)
		return;
	/* A dst is itself freed by RCU, so readers may go on using it. */
	dst_release(route->dst);
	kfree_rcu(route, rcu);
}

/* Takes over the count of dst, if it returns true. */
static bool mrc_route_cache_add(struct mrc_route_cache *cache, const struct mrc_flow *flow,
				u32 bucket, const struct mrc_ev_encap *encap, u8 dscp,
				struct dst_entry *dst)
{
	struct mrc_route *route = kmalloc(sizeof(*route), GFP_ATOMIC | __GFP_NOWARN);
	bool closed;

	if (!route)
		return false;
	*route = (struct mrc_route){
		.dst = dst,
		.destination = *mrc_route_destination(flow, encap),
		.born = jiffies,
		.cookie = dst->ops->family == AF_INET6 ? rt6_get_cookie(dst_rt6_info(dst)) : 0,
		.udp_port = mrc_device_settings(flow->dev)->udp_port,
		.dscp = dscp,
	};

	spin_lock(&cache->lock);
	closed = cache->closed;
	if (closed)
		kfree(route);
	else
		mrc_route_free(rcu_replace_pointer(cache->routes[bucket], route,
						   lockdep_is_held(&cache->lock)));
	spin_unlock(&cache->lock);
	return !closed;
}

static u32 mrc_route_bucket(const struct mrc_flow *flow, const struct mrc_ev_encap *encap, u8 dscp)
{
	bool control = dscp == mrc_device_settings(flow->dev)->dscp[MRC_DSCP_CONTROL];

	return control << MRC_ROUTE_BUCKET_BITS | (encap->port - 1) << mrc_route_hop_bits(flow) |
	       mrc_route_hop(flow, encap);
}

const struct dst_entry *mrc_route_recent(struct mrc_route_cache *cache, const struct mrc_flow *flow,
					 const struct mrc_ev_encap *encap, u8 dscp)
{
	const struct mrc_route *route =
		rcu_dereference(cache->routes[mrc_route_bucket(flow, encap, dscp)]);

	return route && time_before(jiffies, route->born + ROUTE_LIFETIME) ? route->dst : NULL;
}

struct dst_entry *mrc_route_cached(struct mrc_route_cache *cache, const struct mrc_flow *flow,
				   const struct mrc_ev_encap *encap, u8 dscp, bool *counted)
{
	const struct mrc_settings *settings = mrc_device_settings(flow->dev);
	u32 bucket = mrc_route_bucket(flow, encap, dscp);
	const struct mrc_route *route = rcu_dereference(cache->routes[bucket]);
	bool valid = route && route->udp_port == settings->udp_port &&
		     time_before(jiffies, route->born + ROUTE_LIFETIME) &&
		     dst_check(route->dst, route->cookie);
	struct dst_entry *dst;

	*counted = false;
	if (likely(valid && route->dscp == dscp &&
		   ipv6_addr_equal(&route->destination, mrc_route_destination(flow, encap))))
		return route->dst;
	if (READ_ONCE(cache->closed))
		return ERR_PTR(-ENETDOWN);

	dst = mrc_route_lookup(flow, encap, dscp);
	/* SRv6 EVs or DSCPs that share a bucket would else evict each other with every packet. */
	if (!IS_ERR(dst))
		*counted = cache->bypassed || valid ||
			   !mrc_route_cache_add(cache, flow, bucket, encap, dscp, dst);
	return dst;
}

static bool mrc_flow_has_several_hops(const struct mrc_flow *flow)
{
	struct mrc_ev_encap encap = {};
	u64 hop, first = 0;

	while (encap.entropy++ < MULTIPATH_SAMPLES) {
		struct dst_entry *dst = mrc_route_lookup(flow, &encap, 0);

		if (IS_ERR(dst))
			return false;
		hop = (u64)READ_ONCE(dst->dev)->ifindex << 32 | ntohl(dst_rtable(dst)->rt_gw4);
		dst_release(dst);
		if (first && hop != first)
			return true;
		first = hop;
	}
	return false;
}

/* IPv4 hashes our hash again, so a few buckets would load its next hops unevenly. */
void mrc_route_cache_init(struct mrc_route_cache *cache, const struct mrc_flow *flow)
{
	spin_lock_init(&cache->lock);
	guard(rcu)();
	cache->bypassed = ipv6_addr_v4mapped(&flow->remote) && !mrc_device_has_planes(flow->dev) &&
			  mrc_flow_has_several_hops(flow);
}

void mrc_route_cache_close(struct mrc_route_cache *cache)
{
	unsigned int bucket;

	spin_lock_bh(&cache->lock);
	WRITE_ONCE(cache->closed, true);
	for (bucket = 0; bucket < ARRAY_SIZE(cache->routes); bucket++)
		mrc_route_free(rcu_replace_pointer(cache->routes[bucket], NULL,
						   lockdep_is_held(&cache->lock)));
	spin_unlock_bh(&cache->lock);
}
