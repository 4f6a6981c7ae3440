// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Maps local addresses to devices. The RDMA core makes a GID of each address
 * on a device's netdev or on one stacked above it, in whatever namespace, and
 * follows them as they move. While a namespace has a GID, it has our hooks,
 * and we hold the device's UDP port there.
 */

#include <linux/hashtable.h>
#include <linux/if_vlan.h>
#include <net/netns/generic.h>
#include <rdma/ib_cache.h>

#include "net/rx.h"

struct mrc_address {
	struct hlist_node node;
	struct in6_addr address;
	struct mrc_device *dev;
	struct net *net;	/* not counted; valid while node is hashed */
	const struct net_device *netdev;	/* the core holds it for as long, under RCU */
	int ifindex;
	u16 vlan_id;		/* or 0 */
	u8 port;
	u16 udp_port;		/* 0 while we cannot hold it, and so take no packets */
	struct mrc_socket *socket;
	struct mrc_socket *next_socket;	/* during a change of port */
	struct rcu_head rcu;
};

struct mrc_namespace {
	unsigned int addresses;
	struct mrc_input_routes *input_routes;	/* while it has any */
};

/* Covers changes to the table and its entries, each namespace, and mrc_netif.udp_port. */
static DEFINE_MUTEX(mrc_addresses_mutex);
static DEFINE_READ_MOSTLY_HASHTABLE(mrc_addresses, 8);
static unsigned int mrc_namespace_id __read_mostly;

static bool mrc_address_matches(const struct mrc_address *entry, const struct net *net,
				const struct in6_addr *address)
{
	return net_eq(entry->net, net) && ipv6_addr_equal(&entry->address, address);
}

static int mrc_address_score(const struct mrc_address *entry, int ifindex, u32 qpn)
{
	return 2 * mrc_net_client->has_qp(entry->dev, qpn) + (entry->ifindex == ifindex);
}

struct mrc_device *mrc_address_find(const struct mrc_rx *rx, const u8 *bytes, u32 qpn)
{
	const struct mrc_address *entry, *best = NULL;
	u16 udp_port = rx->frame.destination_port;
	int ifindex = rx->ifindex;
	struct in6_addr address;

	if (!udp_port)
		return NULL;
	memcpy(&address, bytes, sizeof(address));
	hash_for_each_possible_rcu(mrc_addresses, entry, node, ipv6_addr_hash(&address)) {
		if (!mrc_address_matches(entry, rx->net, &address) ||
		    READ_ONCE(entry->udp_port) != udp_port)
			continue;
		/* A reply may come by another interface than its request left by, in one VRF. */
		if (entry->ifindex != ifindex &&
		    (ipv6_addr_type(&address) & IPV6_ADDR_LINKLOCAL ||
		     l3mdev_master_ifindex_rcu(entry->netdev) != rx->l3mdev))
			continue;
		if (!best ||
		    (entry->dev == best->dev ? entry->ifindex == ifindex :
					       mrc_address_score(entry, ifindex, qpn) >
						       mrc_address_score(best, ifindex, qpn)))
			best = entry;
	}
	return best ? best->dev : NULL;
}

bool mrc_address_belongs(const struct mrc_device *dev, const struct net *net, const u8 *bytes)
{
	const struct mrc_address *entry;
	struct in6_addr address;

	memcpy(&address, bytes, sizeof(address));
	hash_for_each_possible_rcu(mrc_addresses, entry, node, ipv6_addr_hash(&address))
		if (entry->dev == dev && mrc_address_matches(entry, net, &address))
			return true;
	return false;
}

int mrc_addresses_visit(const struct net *net,
			int (*visit)(const struct mrc_address_info *info, void *context),
			void *context)
{
	const struct mrc_address *entry;
	unsigned int bucket;

	hash_for_each_rcu(mrc_addresses, bucket, entry, node) {
		const struct mrc_address_info info = { entry->dev, &entry->address, entry->netdev };
		int result = net_eq(entry->net, net) ? visit(&info, context) : 0;

		if (result)
			return result;
	}
	return 0;
}

/* A dummy netdev only holds addresses: what it sends goes nowhere. */
static bool mrc_netdev_is_dummy(const struct net_device *netdev)
{
	return netdev->rtnl_link_ops && !strcmp(netdev->rtnl_link_ops->kind, "dummy");
}

static void mrc_flow_bind_to(struct mrc_flow *flow, const struct net_device *netdev)
{
	flow->l3mdev = l3mdev_master_ifindex_rcu(netdev);
	flow->oif = 0;
	if (mrc_device_has_planes(flow->dev))
		return;

	/* A VRF is stacked above its netdevs, so its own addresses are GIDs too. */
	if (netif_is_l3_master(netdev)) {
		netdev = mrc_port_netdev(flow->dev, 1);
		if (l3mdev_master_ifindex_rcu(netdev) != flow->l3mdev)
			return;
	}
	if (!mrc_netdev_is_dummy(netdev))
		flow->oif = READ_ONCE(netdev->ifindex);
}

static bool mrc_address_is_source(const struct mrc_address *entry, const struct mrc_flow *flow)
{
	return entry->dev == flow->dev && mrc_address_matches(entry, flow->net, &flow->local);
}

bool mrc_flow_bind(struct mrc_flow *flow, int ifindex)
{
	int l3mdev = l3mdev_master_ifindex_by_index(flow->net, ifindex);
	const struct mrc_address *entry, *best = NULL;

	hash_for_each_possible_rcu(mrc_addresses, entry, node, ipv6_addr_hash(&flow->local)) {
		if (!mrc_address_is_source(entry, flow))
			continue;
		if (!best || l3mdev_master_ifindex_rcu(entry->netdev) == l3mdev)
			best = entry;
		if (entry->ifindex == ifindex)
			break;
	}
	if (!best)
		return false;
	flow->port = best->port;
	flow->vlan_id = best->vlan_id;
	mrc_flow_bind_to(flow, best->netdev);
	return true;
}

struct net *mrc_address_net(const struct mrc_flow *flow, u64 netns_cookie)
{
	const struct mrc_address *entry;

	hash_for_each_possible_rcu(mrc_addresses, entry, node, ipv6_addr_hash(&flow->local))
		if (entry->dev == flow->dev && entry->net->net_cookie == netns_cookie &&
		    ipv6_addr_equal(&entry->address, &flow->local))
			return entry->net;
	return NULL;
}

void mrc_rx_flow(const struct mrc_rx *rx, struct mrc_flow *flow)
{
	*flow = (struct mrc_flow){ .dev = rx->dev, .net = rx->net, .oif = rx->ifindex };
	memcpy(&flow->local, rx->frame.ip.destination, sizeof(flow->local));
	memcpy(&flow->remote, rx->frame.ip.source, sizeof(flow->remote));
	if (ipv6_addr_type(&flow->remote) & IPV6_ADDR_LINKLOCAL)
		flow->ifindex = rx->ifindex;
	mrc_flow_bind(flow, rx->ifindex);
	/* Even if the address has just gone from there. */
	flow->l3mdev = rx->l3mdev;
}

static void mrc_address_set_socket(struct mrc_address *entry, struct mrc_socket *socket)
{
	lockdep_assert_held(&mrc_addresses_mutex);

	WRITE_ONCE(entry->udp_port, socket ? entry->dev->netif->udp_port : 0);
	swap(entry->socket, socket);
	mrc_socket_put(socket);
}

static int mrc_address_hold_port(struct mrc_address *entry)
{
	struct mrc_socket *socket;

	if (entry->socket)
		return 0;
	socket = mrc_socket_get(entry->net, entry->dev->netif->udp_port);
	if (IS_ERR(socket))
		return PTR_ERR(socket);
	mrc_address_set_socket(entry, socket);
	return 0;
}

int mrc_flow_hold_port(const struct mrc_flow *flow)
{
	struct mrc_address *entry;
	int err = 0;

	guard(mutex)(&mrc_addresses_mutex);
	hash_for_each_possible(mrc_addresses, entry, node, ipv6_addr_hash(&flow->local))
		if (mrc_address_is_source(entry, flow))
			err = err ?: mrc_address_hold_port(entry);
	return err;
}

int mrc_addresses_move_port(struct mrc_device *dev, u16 udp_port)
{
	struct mrc_address *entry;
	struct mrc_socket *socket;
	unsigned int bucket;
	int err = 0;

	guard(mutex)(&mrc_addresses_mutex);
	hash_for_each(mrc_addresses, bucket, entry, node) {
		if (entry->dev != dev || err)
			continue;
		socket = mrc_socket_get(entry->net, udp_port);
		err = PTR_ERR_OR_ZERO(socket);
		entry->next_socket = err ? NULL : socket;
	}
	if (!err)
		dev->netif->udp_port = udp_port;

	hash_for_each(mrc_addresses, bucket, entry, node) {
		if (entry->dev != dev)
			continue;
		if (err)
			mrc_socket_put(entry->next_socket);
		else
			mrc_address_set_socket(entry, entry->next_socket);
		entry->next_socket = NULL;
	}
	return err;
}

struct net *mrc_gid_get_net(const struct ib_gid_attr *attr, int *ifindex)
{
	struct net_device *netdev;
	struct net *net = NULL;

	rcu_read_lock();
	netdev = rcu_dereference(attr->ndev);
	if (netdev) {
		net = maybe_get_net(dev_net(netdev));
		*ifindex = READ_ONCE(netdev->ifindex);
	}
	rcu_read_unlock();
	return net;
}

static int mrc_namespace_open(struct mrc_namespace *namespace, struct net *net)
{
	int err = mrc_hook_register(net);

	if (err)
		return err;
	namespace->input_routes = mrc_input_routes_create(net);
	if (IS_ERR(namespace->input_routes))
		mrc_hook_unregister(net);
	return PTR_ERR_OR_ZERO(namespace->input_routes);
}

static int mrc_address_publish(struct mrc_address *entry)
{
	struct mrc_namespace *namespace = net_generic(entry->net, mrc_namespace_id);

	guard(mutex)(&mrc_addresses_mutex);
	if (!namespace->addresses) {
		int err = mrc_namespace_open(namespace, entry->net);

		if (err)
			return err;
	}
	namespace->addresses++;
	/* The core would not offer the GID again, so keep it, and try again for each connection. */
	if (mrc_address_hold_port(entry) == -EADDRINUSE)
		mrc_log_refusal(&entry->dev->ibdev,
				"cannot receive on %pI6c: another socket has UDP port %u\n",
				&entry->address, entry->dev->netif->udp_port);
	hash_add_rcu(mrc_addresses, &entry->node, ipv6_addr_hash(&entry->address));
	return 0;
}

static void mrc_address_unpublish(struct mrc_address *entry)
{
	struct mrc_namespace *namespace = net_generic(entry->net, mrc_namespace_id);

	lockdep_assert_held(&mrc_addresses_mutex);

	hash_del_rcu(&entry->node);
	mrc_address_set_socket(entry, NULL);
	if (--namespace->addresses)
		return;
	mrc_input_routes_destroy(entry->net, namespace->input_routes);
	mrc_hook_unregister(entry->net);
}

int mrc_address_add(const struct ib_gid_attr *attr, void **context)
{
	struct mrc_address *entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	int err;

	if (!entry)
		return -ENOMEM;

	memcpy(&entry->address, attr->gid.raw, sizeof(entry->address));
	entry->dev = to_mrc_device(attr->device);
	entry->port = attr->port_num;
	if (rdma_read_gid_l2_fields(attr, &entry->vlan_id, NULL) || entry->vlan_id >= VLAN_N_VID)
		entry->vlan_id = 0;
	/* It cannot change during this call. */
	entry->netdev = rcu_dereference_protected(attr->ndev, true);
	/* The GID of a dying namespace is about to go, and needs no packets. */
	entry->net = mrc_gid_get_net(attr, &entry->ifindex);
	if (entry->net) {
		err = mrc_address_publish(entry);
		put_net(entry->net);
		if (err) {
			kfree(entry);
			return err;
		}
	}
	*context = entry;
	return 0;
}

int mrc_address_del(const struct ib_gid_attr *attr, void **context)
{
	struct mrc_address *entry = *context;

	mutex_lock(&mrc_addresses_mutex);
	if (hash_hashed(&entry->node))
		mrc_address_unpublish(entry);
	mutex_unlock(&mrc_addresses_mutex);
	kfree_rcu(entry, rcu);
	return 0;
}

/*
 * The core removes GIDs from a workqueue, possibly after their namespace has
 * gone. A grace period follows this call before the namespace is taken apart.
 */
static void __net_exit mrc_namespace_pre_exit(struct net *net)
{
	struct mrc_address *entry;
	struct hlist_node *next;
	unsigned int bucket;

	mutex_lock(&mrc_addresses_mutex);
	hash_for_each_safe(mrc_addresses, bucket, next, entry, node)
		if (net_eq(entry->net, net))
			mrc_address_unpublish(entry);
	mutex_unlock(&mrc_addresses_mutex);
}

static struct pernet_operations mrc_namespace_ops = {
	.pre_exit = mrc_namespace_pre_exit,
	.id = &mrc_namespace_id,
	.size = sizeof(struct mrc_namespace),
};

int mrc_addresses_init(void)
{
	return register_pernet_subsys(&mrc_namespace_ops);
}

void mrc_addresses_exit(void)
{
	unregister_pernet_subsys(&mrc_namespace_ops);
}
