// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Routes, cached per pair of addresses and shared by their QPs.
 *
 * There are too many EVs to cache a route for each, so an EV selects one of a
 * few slots, and the slot selects among the host's equal-cost next hops. The
 * host thus spreads packets whatever its own hash policy is.
 */

#include <linux/hashtable.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <rdma/ib_addr.h>

#include "net/net.h"

#define SLOT_BITS 6
#define SLOTS BIT(SLOT_BITS)

struct mrc_route {
	struct dst_entry *dst;
	u32 cookie;
	struct rcu_head rcu;
};

struct mrc_peer {
	/* flow.net is not counted: it is valid under RCU until gone is set. */
	struct mrc_flow flow;
	bool gone;
	/* Covers gone and changes to routes. Taken last, with softirqs off. */
	spinlock_t lock;
	struct mrc_route __rcu *routes[SLOTS];
	unsigned int users;
	struct hlist_node node;
	struct rcu_head rcu;
};

/* Covers the table and each peer's users. */
static DEFINE_MUTEX(peers_mutex);
static DEFINE_HASHTABLE(peers, 10);

const struct mrc_flow *mrc_peer_flow(const struct mrc_peer *peer)
{
	return &peer->flow;
}

static u32 slot_of(u32 entropy)
{
	return hash_32(entropy, SLOT_BITS);
}

static struct dst_entry *route_ipv4(const struct mrc_flow *flow, u32 slot)
{
	struct flowi4 fl4 = {
		.saddr = flow->local.s6_addr32[3],
		.daddr = flow->remote.s6_addr32[3],
		.flowi4_proto = IPPROTO_UDP,
		.flowi4_multipath_hash = slot + 1,
	};
	struct rtable *route = ip_route_output_key(flow->net, &fl4);

	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

static struct dst_entry *route_ipv6(const struct mrc_flow *flow, u32 slot)
{
	struct flowi6 fl6 = {
		.saddr = flow->local,
		.daddr = flow->remote,
		.flowi6_proto = IPPROTO_UDP,
		/* Naming an interface would switch ECMP off. */
		.flowi6_oif = flow->ifindex,
		/* Evenly spaced over the 31 bits that the next hops share out. */
		.mp_hash = (2 * slot + 1) << (30 - SLOT_BITS),
	};

	return ip6_dst_lookup_flow(flow->net, NULL, &fl6, NULL);
}

struct dst_entry *mrc_flow_route(const struct mrc_flow *flow, u32 entropy)
{
	if (ipv6_addr_v4mapped(&flow->remote))
		return route_ipv4(flow, slot_of(entropy));
	return route_ipv6(flow, slot_of(entropy));
}

static void free_route(struct mrc_route *route)
{
	if (!route)
		return;
	/* A dst is itself freed by RCU, so readers may go on using it. */
	dst_release(route->dst);
	kfree_rcu(route, rcu);
}

static struct dst_entry *refresh_route(struct mrc_peer *peer, u32 entropy)
{
	struct mrc_route *route;
	struct dst_entry *dst;

	if (READ_ONCE(peer->gone))
		return NULL;
	dst = mrc_flow_route(&peer->flow, entropy);
	if (IS_ERR(dst))
		return NULL;

	route = kmalloc(sizeof(*route), GFP_ATOMIC | __GFP_NOWARN);
	if (!route) {
		dst_release(dst);
		return NULL;
	}
	route->dst = dst;
	route->cookie = dst->ops->family == AF_INET6 ? rt6_get_cookie(dst_rt6_info(dst)) : 0;

	spin_lock(&peer->lock);
	if (peer->gone)
		dst = NULL;
	else
		route = rcu_replace_pointer(peer->routes[slot_of(entropy)], route,
					    lockdep_is_held(&peer->lock));
	spin_unlock(&peer->lock);
	free_route(route);
	return dst;
}

struct dst_entry *mrc_peer_route(struct mrc_peer *peer, u32 entropy)
{
	const struct mrc_route *route = rcu_dereference(peer->routes[slot_of(entropy)]);

	if (likely(route && dst_check(route->dst, route->cookie)))
		return route->dst;
	return refresh_route(peer, entropy);
}

static void retire(struct mrc_peer *peer)
{
	unsigned int slot;

	lockdep_assert_held(&peers_mutex);

	hash_del(&peer->node);
	spin_lock_bh(&peer->lock);
	WRITE_ONCE(peer->gone, true);
	for (slot = 0; slot < SLOTS; slot++)
		free_route(rcu_replace_pointer(peer->routes[slot], NULL,
					       lockdep_is_held(&peer->lock)));
	spin_unlock_bh(&peer->lock);
}

/* A QP does not keep its namespace alive: it just finds no route any more. */
void mrc_peers_leave(const struct net *net)
{
	struct hlist_node *next;
	struct mrc_peer *peer;
	unsigned int bucket;

	guard(mutex)(&peers_mutex);
	hash_for_each_safe(peers, bucket, next, peer, node)
		if (net_eq(peer->flow.net, net))
			retire(peer);
}

static struct mrc_peer *get_peer(const struct mrc_flow *flow)
{
	u32 key = ipv6_addr_hash(&flow->remote);
	struct mrc_peer *peer;

	guard(mutex)(&peers_mutex);
	hash_for_each_possible(peers, peer, node, key) {
		if (net_eq(peer->flow.net, flow->net) && peer->flow.ifindex == flow->ifindex &&
		    ipv6_addr_equal(&peer->flow.local, &flow->local) &&
		    ipv6_addr_equal(&peer->flow.remote, &flow->remote)) {
			peer->users++;
			return peer;
		}
	}

	peer = kzalloc(sizeof(*peer), GFP_KERNEL_ACCOUNT);
	if (!peer)
		return NULL;
	peer->flow = *flow;
	peer->users = 1;
	spin_lock_init(&peer->lock);
	hash_add(peers, &peer->node, key);
	return peer;
}

void mrc_disconnect(struct mrc_connection *connection)
{
	struct mrc_peer *peer = connection->peer;

	if (!peer)
		return;

	guard(mutex)(&peers_mutex);
	if (--peer->users)
		return;
	retire(peer);
	kfree_rcu(peer, rcu);
}

static int refuse(struct mrc_device *dev, const struct mrc_flow *flow, int err, const char *why)
{
	ibdev_notice_ratelimited(&dev->ibdev, "cannot connect %pI6c to %pI6c: %s\n", &flow->local,
				 &flow->remote, why);
	return err;
}

static int check_flow(struct mrc_device *dev, const struct mrc_flow *flow)
{
	bool ipv4 = ipv6_addr_v4mapped(&flow->local);
	struct dst_entry *dst;
	bool off_link;

	if (ipv4 != ipv6_addr_v4mapped(&flow->remote))
		return refuse(dev, flow, -EINVAL, "one is IPv4 and the other IPv6");
	if (!ipv4 && !ipv6_chk_addr(flow->net, &flow->local, NULL, 0))
		return refuse(dev, flow, -EADDRNOTAVAIL,
			      "the source is tentative or not on the netdev; choose another GID");

	dst = mrc_flow_route(flow, 0);
	if (IS_ERR(dst))
		return refuse(dev, flow, PTR_ERR(dst), "no route");
	off_link = !ipv4 && dst_rt6_info(dst)->rt6i_flags & RTF_GATEWAY;
	dst_release(dst);

	if (off_link && ipv6_addr_type(&flow->local) & IPV6_ADDR_LINKLOCAL)
		return refuse(dev, flow, -ENETUNREACH,
			      "a link-local source cannot cross a router; choose another GID");
	return 0;
}

int mrc_connect(struct mrc_device *dev, const struct ib_global_route *route,
		struct mrc_connection *connection)
{
	struct mrc_flow flow = {};
	int ifindex, err;

	memcpy(&flow.local, route->sgid_attr->gid.raw, sizeof(flow.local));
	memcpy(&flow.remote, route->dgid.raw, sizeof(flow.remote));
	if (ipv6_addr_any(&flow.remote) || rdma_is_multicast_addr(&flow.remote))
		return refuse(dev, &flow, -EINVAL, "the destination is not one host");

	flow.net = mrc_gid_get_net(route->sgid_attr, &ifindex);
	if (!flow.net)
		return refuse(dev, &flow, -ENODEV, "the source's netdev is gone");
	if (ipv6_addr_type(&flow.remote) & IPV6_ADDR_LINKLOCAL)
		flow.ifindex = ifindex;

	err = check_flow(dev, &flow);
	if (!err) {
		*connection = (struct mrc_connection){
			.peer = get_peer(&flow),
			.dscp = route->traffic_class >> MRC_DSCP_SHIFT,
			.hop_limit = route->hop_limit,
		};
		err = connection->peer ? 0 : -ENOMEM;
	}
	put_net(flow.net);
	return err;
}
