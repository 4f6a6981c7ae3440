// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of peers, which QPs join as they connect. */

#include <linux/hashtable.h>
#include <linux/once.h>
#include <linux/siphash.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <rdma/ib_addr.h>

#include "net/net.h"
#include "net/verify.h"

/* Covers changes to the table, and each peer's users. */
static DEFINE_MUTEX(peers_mutex);
static DEFINE_HASHTABLE(peers, 10);

/* Users choose the address, and must not be able to fill one chain. */
static u32 key_of(const struct mrc_flow *flow)
{
	static siphash_aligned_key_t secret;

	get_random_once(&secret, sizeof(secret));
	return siphash_2u64(get_unaligned((const u64 *)flow->remote.s6_addr),
			    get_unaligned((const u64 *)flow->remote.s6_addr + 1), &secret);
}

static bool is_same_flow(const struct mrc_flow *a, const struct mrc_flow *b)
{
	return a->dev == b->dev && net_eq(a->net, b->net) && a->ifindex == b->ifindex &&
	       a->l3mdev == b->l3mdev && ipv6_addr_equal(&a->local, &b->local) &&
	       ipv6_addr_equal(&a->remote, &b->remote);
}

struct mrc_peer *mrc_peer_find(const struct mrc_flow *flow)
{
	struct mrc_peer *peer;

	hash_for_each_possible_rcu(peers, peer, node, key_of(flow))
		if (is_same_flow(&peer->flow, flow))
			return peer;
	return NULL;
}

void mrc_peers_hear_ports(const struct mrc_flow *flow, u32 reachable)
{
	struct mrc_peer *peer;

	hash_for_each_possible_rcu(peers, peer, node, key_of(flow))
		if (is_same_flow(&peer->flow, flow))
			mrc_port_status_hear(peer, reachable);
}

void mrc_peers_take_answer(const struct mrc_flow *flow, u8 op, u16 id)
{
	struct mrc_peer *peer;

	hash_for_each_possible_rcu(peers, peer, node, key_of(flow))
		if (is_same_flow(&peer->flow, flow))
			mrc_port_status_take_answer(peer, op, id);
}

void mrc_peers_visit(struct mrc_device *dev, void (*visit)(struct mrc_peer *peer))
{
	struct mrc_peer *peer;
	unsigned int bucket;

	guard(mutex)(&peers_mutex);
	hash_for_each(peers, bucket, peer, node) {
		if (peer->flow.dev != dev)
			continue;
		local_bh_disable();
		rcu_read_lock();
		visit(peer);
		rcu_read_unlock();
		local_bh_enable();
		cond_resched();
	}
}

/* A QP does not keep its namespace alive: it just finds no route any more. */
void mrc_peers_leave(const struct net *net)
{
	struct hlist_node *next;
	struct mrc_peer *peer;
	unsigned int bucket;

	guard(mutex)(&peers_mutex);
	hash_for_each_safe(peers, bucket, next, peer, node) {
		if (net_eq(peer->flow.net, net)) {
			hash_del_rcu(&peer->node);
			mrc_route_cache_close(&peer->cache);
		}
	}
}

/* A link-local address is on one plane only. */
static u32 find_off_link_ports(const struct mrc_flow *flow)
{
	u8 port;

	if (!flow->ifindex)
		return 0;
	rcu_read_lock();
	port = mrc_port_of(flow->dev, flow->net, flow->ifindex);
	rcu_read_unlock();
	return port ? ~(1U << port) : 0;
}

static struct mrc_peer *get_peer(const struct mrc_flow *flow, struct mrc_ev_profile *profile,
				 bool verify)
{
	struct mrc_peer *peer, *sibling = NULL;

	guard(mutex)(&peers_mutex);
	hash_for_each_possible(peers, peer, node, key_of(flow)) {
		if (!is_same_flow(&peer->flow, flow))
			continue;
		if (peer->profile == profile && peer->flow.oif == flow->oif &&
		    !!peer->verifier == verify) {
			peer->users++;
			return peer;
		}
		sibling = peer;
	}

	peer = kvzalloc(struct_size(peer, health, profile->table.count), GFP_KERNEL_ACCOUNT);
	if (!peer)
		return NULL;
	peer->flow = *flow;
	peer->profile = profile;
	if (verify && mrc_verifier_create(peer)) {
		kvfree(peer);
		return NULL;
	}
	peer->users = 1;
	peer->off_link_ports = find_off_link_ports(flow);
	mrc_route_cache_init(&peer->cache, flow);
	mrc_port_status_init(peer, sibling);
	mrc_health_join(peer);
	hash_add_rcu(peers, &peer->node, key_of(flow));
	return peer;
}

static void free_peer(struct rcu_head *rcu)
{
	struct mrc_peer *peer = container_of(rcu, struct mrc_peer, rcu);

	mrc_route_cache_close(&peer->cache);
	kvfree(peer);
}

void mrc_disconnect(struct mrc_connection *connection)
{
	struct mrc_peer *peer = connection->peer;

	if (!peer)
		return;

	guard(mutex)(&peers_mutex);
	if (--peer->users)
		return;
	hash_del_rcu(&peer->node);
	mrc_health_leave(peer);
	/* The routes stay too, as the QP's last ACK may not have left yet. */
	call_rcu_hurry(&peer->rcu, free_peer);
}

struct mrc_ev_set *mrc_connection_paths(const struct mrc_connection *connection)
{
	return &connection->peer->paths;
}

static int refuse(const struct mrc_flow *flow, int err, const char *why)
{
	mrc_log_refusal(&flow->dev->ibdev, "cannot connect %pI6c to %pI6c: %s\n",
			&flow->local, &flow->remote, why);
	return err;
}

/* Rules may lead to the peer only from a given port. */
static struct dst_entry *any_route(const struct mrc_flow *flow, u8 dscp)
{
	struct mrc_way way = {};
	struct dst_entry *dst;

	do {
		dst = mrc_route_lookup(flow, &way, dscp);
	} while (IS_ERR(dst) && way.port++ < flow->dev->ibdev.phys_port_cnt);
	return dst;
}

/* ifindex is that of the source GID's netdev. */
static int mrc_peer_bind_source(struct mrc_flow *flow, int ifindex)
{
	const struct net_device *netdev;
	int err = mrc_flow_hold_port(flow);

	if (err == -EADDRINUSE)
		return refuse(flow, err,
			      "another socket has the UDP port; close it or set udp-port");
	if (err)
		return err;

	guard(rcu)();
	netdev = dev_get_by_index_rcu(flow->net, ifindex);
	if (!netdev || !mrc_flow_bind(flow, ifindex) ||
	    flow->l3mdev != l3mdev_master_ifindex_rcu(netdev))
		return refuse(flow, -ENODEV, "the source's netdev is gone");
	if (!ipv6_addr_v4mapped(&flow->local) && !ipv6_chk_addr(flow->net, &flow->local, netdev, 0))
		return refuse(flow, -EADDRNOTAVAIL,
			      "the source is tentative or not on the netdev; choose another GID");
	return 0;
}

static u8 mrc_peer_data_dscp(const struct mrc_device *dev, const struct ib_global_route *route)
{
	guard(rcu)();
	return mrc_settings_dscp_or(mrc_device_settings(dev), MRC_DSCP_NO_TRIM,
				    route->traffic_class >> MRC_DSCP_SHIFT);
}

static int check_flow(const struct mrc_flow *flow, const struct mrc_ev_profile *profile, u8 dscp)
{
	bool ipv4 = ipv6_addr_v4mapped(&flow->local);
	struct dst_entry *dst;
	bool off_link;

	if (ipv4 != ipv6_addr_v4mapped(&flow->remote))
		return refuse(flow, -EINVAL, "one is IPv4 and the other IPv6");
	if (ipv4 && profile->config.mode == MRC_FORMAT_MODE_SRV6)
		return refuse(flow, -EINVAL, "the EV profile is SRv6, which needs IPv6 GIDs");

	dst = any_route(flow, dscp);
	if (IS_ERR(dst))
		return refuse(flow, PTR_ERR(dst),
			      flow->oif ? "no route through the source's netdev" :
			      flow->l3mdev ? "no route in the source's VRF" : "no route");
	off_link = !ipv4 && dst_rt6_info(dst)->rt6i_flags & RTF_GATEWAY;
	dst_release(dst);

	if (off_link && ipv6_addr_type(&flow->local) & IPV6_ADDR_LINKLOCAL)
		return refuse(flow, -ENETUNREACH,
			      "a link-local source cannot cross a router; choose another GID");
	return 0;
}

int mrc_connect(struct mrc_ev_profile *profile, bool by_default, const struct rdma_ah_attr *ah,
		struct mrc_connection *connection)
{
	const struct ib_global_route *route = rdma_ah_read_grh(ah);
	struct mrc_flow flow = { .dev = profile->dev };
	int ifindex, err;

	memcpy(&flow.local, route->sgid_attr->gid.raw, sizeof(flow.local));
	memcpy(&flow.remote, route->dgid.raw, sizeof(flow.remote));
	if (ipv6_addr_any(&flow.remote) || rdma_is_multicast_addr(&flow.remote))
		return refuse(&flow, -EINVAL, "the destination is not one host");

	flow.net = mrc_gid_get_net(route->sgid_attr, &ifindex);
	if (!flow.net)
		return refuse(&flow, -ENODEV, "the source's netdev is gone");
	if (ipv6_addr_type(&flow.remote) & IPV6_ADDR_LINKLOCAL)
		flow.ifindex = ifindex;

	err = mrc_peer_bind_source(&flow, ifindex) ?:
	      check_flow(&flow, profile, mrc_peer_data_dscp(flow.dev, route));
	if (!err) {
		*connection = (struct mrc_connection){
			.peer = get_peer(&flow, profile, mrc_needs_verifying(profile, by_default)),
			.dscp = route->traffic_class >> MRC_DSCP_SHIFT,
			.priority = rdma_ah_get_sl(ah) & TC_PRIO_CONTROL,
			.hop_limit = route->hop_limit,
		};
		err = connection->peer ? mrc_verify_connection(connection) : -ENOMEM;
	}
	put_net(flow.net);
	return err;
}
