// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Routes, cached per peer.
 *
 * There are too many EVs to cache a route for each, so an EV selects one of a
 * few slots, and the slot selects among the host's equal-cost next hops. The
 * host thus spreads packets whatever its own hash policy is. On a device with
 * several ports, each port has its share of the slots and a route must leave
 * by it: else a dead plane's packets would leak on to another.
 */

#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/route.h>
#include <net/xfrm.h>

#include "net/net.h"

#define PORT_BITS ilog2(MRC_MAX_PORTS)
#define SLOTS BIT(MRC_ROUTE_SLOT_BITS)
#define MULTIPATH_SAMPLES 16

struct mrc_route {
	struct dst_entry *dst;
	struct in6_addr destination;
	unsigned long born;
	u32 cookie;
	u16 udp_port;
	struct rcu_head rcu;
};

static u32 hop_bits(const struct mrc_flow *flow)
{
	return MRC_ROUTE_SLOT_BITS - (mrc_device_has_planes(flow->dev) ? PORT_BITS : 0);
}

static u32 hop_of(const struct mrc_flow *flow, const struct mrc_way *way)
{
	return hash_32(way->entropy, hop_bits(flow));
}

static const struct in6_addr *destination_of(const struct mrc_flow *flow, const struct mrc_way *way)
{
	return way->srv6 ? &way->outer : &flow->remote;
}

static struct dst_entry *route_ipv4(const struct mrc_flow *flow, const struct mrc_way *way, int oif)
{
	struct flowi4 fl4 = {
		.saddr = flow->local.s6_addr32[3],
		.daddr = flow->remote.s6_addr32[3],
		.flowi4_proto = IPPROTO_UDP,
		.fl4_dport = htons(mrc_device_settings(flow->dev)->udp_port),
		.flowi4_oif = oif,
		.flowi4_multipath_hash = way->entropy,
	};
	struct fib_result result;
	struct rtable *route;
	int err;

	/* Given an interface and no route, IPv4 would take the peer to be on the link. */
	fl4.flowi4_iif = LOOPBACK_IFINDEX;
	err = oif ? fib_lookup(flow->net, &fl4, &result, 0) : 0;
	if (err)
		return ERR_PTR(err);
	route = ip_route_output_key(flow->net, &fl4);
	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

static struct dst_entry *route_ipv6(const struct mrc_flow *flow, const struct mrc_way *way, int oif)
{
	struct flowi6 fl6 = {
		.saddr = flow->local,
		.daddr = *destination_of(flow, way),
		.flowi6_proto = way->srv6 ? IPPROTO_IPV6 : IPPROTO_UDP,
		.fl6_dport = way->srv6 ? 0 : htons(mrc_device_settings(flow->dev)->udp_port),
		.flowi6_oif = oif,
		/* Evenly spaced over the 31 bits that the next hops share out. */
		.mp_hash = (2 * hop_of(flow, way) + 1) << (30 - hop_bits(flow)),
	};
	/* Without the flag, the interface would be a mere preference. */
	struct dst_entry *dst = ip6_route_output_flags(flow->net, NULL, &fl6,
						       oif ? RT6_LOOKUP_F_IFACE : 0);
	int err = dst->error;

	if (!err)
		return xfrm_lookup_route(flow->net, dst, flowi6_to_flowi(&fl6), NULL, 0);
	dst_release(dst);
	return ERR_PTR(err);
}

static struct dst_entry *route_by(const struct mrc_flow *flow, const struct mrc_way *way, int oif)
{
	return ipv6_addr_v4mapped(&flow->remote) ? route_ipv4(flow, way, oif) :
						   route_ipv6(flow, way, oif);
}

static struct dst_entry *route_through(const struct mrc_flow *flow, const struct mrc_way *way,
				       int oif, const struct net_device *netdev)
{
	struct dst_entry *dst = route_by(flow, way, oif);

	if (IS_ERR(dst) || READ_ONCE(dst->dev) == netdev)
		return dst;
	dst_release(dst);
	return ERR_PTR(-ENETUNREACH);
}

struct dst_entry *mrc_route_lookup(const struct mrc_flow *flow, const struct mrc_way *way)
{
	const struct net_device *netdev;
	struct dst_entry *dst;

	guard(rcu)();
	if (!way->port || !mrc_device_has_planes(flow->dev) || flow->ifindex)
		return route_by(flow, way, flow->ifindex);

	netdev = mrc_port_netdev(flow->dev, way->port);
	if (!netdev)
		return ERR_PTR(-ENODEV);
	dst = route_through(flow, way, READ_ONCE(netdev->ifindex), netdev);
	/* What stays on this host is on no plane. */
	return IS_ERR(dst) ? route_through(flow, way, 0, flow->net->loopback_dev) : dst;
}

static void free_route(struct mrc_route *route)
{
	if (!route)
		return;
	/* A dst is itself freed by RCU, so readers may go on using it. */
	dst_release(route->dst);
	kfree_rcu(route, rcu);
}

/* Takes over the count of dst, if it returns true. */
static bool keep(struct mrc_peer *peer, u32 slot, const struct mrc_way *way, struct dst_entry *dst)
{
	struct mrc_route *route = kmalloc(sizeof(*route), GFP_ATOMIC | __GFP_NOWARN);
	struct mrc_route_cache *cache = &peer->cache;
	bool closed;

	if (!route)
		return false;
	*route = (struct mrc_route){
		.dst = dst,
		.destination = *destination_of(&peer->flow, way),
		.born = jiffies,
		.cookie = dst->ops->family == AF_INET6 ? rt6_get_cookie(dst_rt6_info(dst)) : 0,
		.udp_port = mrc_device_settings(peer->flow.dev)->udp_port,
	};

	spin_lock(&cache->lock);
	closed = cache->closed;
	if (closed)
		kfree(route);
	else
		free_route(rcu_replace_pointer(cache->routes[slot], route,
					       lockdep_is_held(&cache->lock)));
	spin_unlock(&cache->lock);
	return !closed;
}

struct dst_entry *mrc_route_of_peer(struct mrc_peer *peer, const struct mrc_way *way, bool *counted)
{
	const struct mrc_flow *flow = &peer->flow;
	u32 slot = (way->port - 1) << hop_bits(flow) | hop_of(flow, way);
	const struct mrc_route *route = rcu_dereference(peer->cache.routes[slot]);
	bool valid = route && route->udp_port == mrc_device_settings(flow->dev)->udp_port &&
		     dst_check(route->dst, route->cookie);
	struct dst_entry *dst;

	*counted = false;
	if (likely(valid && ipv6_addr_equal(&route->destination, destination_of(flow, way))))
		return route->dst;
	if (READ_ONCE(peer->cache.closed))
		return ERR_PTR(-ENETDOWN);

	dst = mrc_route_lookup(flow, way);
	/* SRv6 EVs that share a slot would otherwise evict each other with every packet. */
	if (!IS_ERR(dst))
		*counted = peer->cache.bypassed ||
			   (valid && time_before(jiffies, route->born + HZ)) ||
			   !keep(peer, slot, way, dst);
	return dst;
}

static bool has_several_ipv4_hops(const struct mrc_flow *flow)
{
	struct mrc_way way = {};
	u64 hop, first = 0;

	while (way.entropy++ < MULTIPATH_SAMPLES) {
		struct dst_entry *dst = mrc_route_lookup(flow, &way);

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

/* IPv4 hashes our hash again, so a few slots would load its next hops unevenly. */
void mrc_route_cache_init(struct mrc_route_cache *cache, const struct mrc_flow *flow)
{
	spin_lock_init(&cache->lock);
	guard(rcu)();
	cache->bypassed = ipv6_addr_v4mapped(&flow->remote) && !mrc_device_has_planes(flow->dev) &&
			  has_several_ipv4_hops(flow);
}

void mrc_route_cache_close(struct mrc_route_cache *cache)
{
	unsigned int slot;

	spin_lock_bh(&cache->lock);
	WRITE_ONCE(cache->closed, true);
	for (slot = 0; slot < SLOTS; slot++)
		free_route(rcu_replace_pointer(cache->routes[slot], NULL,
					       lockdep_is_held(&cache->lock)));
	spin_unlock_bh(&cache->lock);
}
