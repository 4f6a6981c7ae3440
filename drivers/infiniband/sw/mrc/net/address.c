// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Maps local addresses to devices. The RDMA core makes a GID of each address
 * on a device's netdev or on one stacked above it, in whatever namespace, and
 * follows them as they move. A namespace has our hook while it has a GID.
 */

#include <linux/hashtable.h>
#include <net/netns/generic.h>
#include <rdma/ib_cache.h>

#include "net/net.h"

struct mrc_address {
	struct hlist_node node;
	struct in6_addr address;
	struct mrc_device *dev;
	struct net *net;	/* not counted; valid while node is hashed */
	int ifindex;
	struct rcu_head rcu;
};

struct mrc_namespace {
	unsigned int addresses;
};

/* Covers changes to the table, and each namespace's count and hook. */
static DEFINE_MUTEX(addresses_mutex);
static DEFINE_READ_MOSTLY_HASHTABLE(addresses, 8);
static unsigned int namespace_id __read_mostly;

static bool is_match(const struct mrc_address *entry, const struct net *net,
		     const struct in6_addr *address)
{
	return net_eq(entry->net, net) && ipv6_addr_equal(&entry->address, address);
}

static int merit(const struct mrc_address *entry, int ifindex, u32 qpn)
{
	return 2 * !!xa_load(&entry->dev->qps, qpn) + (entry->ifindex == ifindex);
}

struct mrc_device *mrc_address_find(const struct net *net, const u8 *bytes, int ifindex, u32 qpn)
{
	const struct mrc_address *entry, *best = NULL;
	struct in6_addr address;

	memcpy(&address, bytes, sizeof(address));
	hash_for_each_possible_rcu(addresses, entry, node, ipv6_addr_hash(&address)) {
		/* A reply may come by another interface than its request left by. */
		if (!is_match(entry, net, &address) ||
		    (entry->ifindex != ifindex && ipv6_addr_type(&address) & IPV6_ADDR_LINKLOCAL))
			continue;
		if (!best || (entry->dev == best->dev ? entry->ifindex == ifindex :
			      merit(entry, ifindex, qpn) > merit(best, ifindex, qpn)))
			best = entry;
	}
	return best ? best->dev : NULL;
}

bool mrc_address_belongs(const struct mrc_device *dev, const struct net *net, const u8 *bytes)
{
	const struct mrc_address *entry;
	struct in6_addr address;

	memcpy(&address, bytes, sizeof(address));
	hash_for_each_possible_rcu(addresses, entry, node, ipv6_addr_hash(&address))
		if (entry->dev == dev && is_match(entry, net, &address))
			return true;
	return false;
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

static int publish(struct mrc_address *entry)
{
	struct mrc_namespace *namespace = net_generic(entry->net, namespace_id);

	guard(mutex)(&addresses_mutex);
	if (!namespace->addresses) {
		int err = mrc_hook_register(entry->net);

		if (err)
			return err;
	}
	namespace->addresses++;
	hash_add_rcu(addresses, &entry->node, ipv6_addr_hash(&entry->address));
	return 0;
}

static void unpublish(struct mrc_address *entry)
{
	struct mrc_namespace *namespace = net_generic(entry->net, namespace_id);

	lockdep_assert_held(&addresses_mutex);

	hash_del_rcu(&entry->node);
	if (!--namespace->addresses)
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
	/* The GID of a dying namespace is about to go, and needs no packets. */
	entry->net = mrc_gid_get_net(attr, &entry->ifindex);
	if (entry->net) {
		err = publish(entry);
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

	mutex_lock(&addresses_mutex);
	if (hash_hashed(&entry->node))
		unpublish(entry);
	mutex_unlock(&addresses_mutex);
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

	mutex_lock(&addresses_mutex);
	hash_for_each_safe(addresses, bucket, next, entry, node)
		if (net_eq(entry->net, net))
			unpublish(entry);
	mutex_unlock(&addresses_mutex);
	mrc_peers_leave(net);
}

static struct pernet_operations mrc_namespace_ops = {
	.pre_exit = mrc_namespace_pre_exit,
	.id = &namespace_id,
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
