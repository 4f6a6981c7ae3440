// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The multicast groups that UD QPs have joined. They are IP groups of the device's netdevs. */

#include <linux/hashtable.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "net/rx.h"

struct mrc_member {
	struct hlist_node node;
	struct in6_addr group;
	struct mrc_device *dev;
	u32 qpn;
	/* By port, the namespace in which its netdev has joined, or 0. A move ends that. */
	u64 netns_cookies[MRC_MAX_PORTS + 1];
	struct rcu_head rcu;
};

/* It changes under RTNL, and so does mrc_netif.members. */
static DEFINE_READ_MOSTLY_HASHTABLE(mrc_members, 8);

#define mrc_for_each_member(member, address)						\
	hash_for_each_possible_rcu(mrc_members, member, node, ipv6_addr_hash(address),	\
				   lockdep_rtnl_is_held())

static int mrc_netdev_join(struct net_device *netdev, const struct in6_addr *group)
{
	struct in_device *ipv4 = __in_dev_get_rtnl(netdev);

	if (!ipv6_addr_v4mapped(group))
		return ipv6_dev_mc_inc(netdev, group);
	if (!ipv4)
		return -ENODEV;
	ip_mc_inc_group(ipv4, group->s6_addr32[3]);
	return 0;
}

static void mrc_netdev_leave(struct net_device *netdev, const struct in6_addr *group)
{
	struct in_device *ipv4 = __in_dev_get_rtnl(netdev);

	if (!ipv6_addr_v4mapped(group))
		ipv6_dev_mc_dec(netdev, group);
	else if (ipv4)
		ip_mc_dec_group(ipv4, group->s6_addr32[3]);
}

/* Succeeds if any port has joined. */
static int mrc_member_join(struct mrc_member *member)
{
	struct ib_device *ibdev = &member->dev->ibdev;
	int err = -ENODEV;
	u32 port;

	rdma_for_each_port(ibdev, port) {
		struct net_device *netdev = ib_device_get_netdev(ibdev, port);
		int result = netdev ? mrc_netdev_join(netdev, &member->group) : -ENODEV;

		if (!result)
			member->netns_cookies[port] = dev_net(netdev)->net_cookie;
		if (err)
			err = result;
		dev_put(netdev);
	}
	return err;
}

static void mrc_member_leave(const struct mrc_member *member)
{
	struct ib_device *ibdev = &member->dev->ibdev;
	u32 port;

	rdma_for_each_port(ibdev, port) {
		struct net_device *netdev = ib_device_get_netdev(ibdev, port);

		if (netdev && dev_net(netdev)->net_cookie == member->netns_cookies[port])
			mrc_netdev_leave(netdev, &member->group);
		dev_put(netdev);
	}
}

/* Counts the group's members on the device, and gives the one with this QP number, or NULL. */
static struct mrc_member *mrc_member_find(const struct mrc_device *dev,
					  const struct in6_addr *group, u32 qpn, u32 *count)
{
	struct mrc_member *member, *found = NULL;

	*count = 0;
	mrc_for_each_member(member, group) {
		if (member->dev != dev || !ipv6_addr_equal(&member->group, group))
			continue;
		++*count;
		if (member->qpn == qpn)
			found = member;
	}
	return found;
}

static int mrc_group_add(struct mrc_device *dev, const struct in6_addr *group, u32 qpn)
{
	struct mrc_member *member;
	u32 count;
	int err;

	if (mrc_member_find(dev, group, qpn, &count))
		return 0;
	if (count == MRC_MAX_GROUP_QPS || dev->netif->members == MRC_MAX_MEMBERS) {
		mrc_log_refusal(&dev->ibdev,
				"a multicast group takes %d QPs, and all groups together %d\n",
				MRC_MAX_GROUP_QPS, MRC_MAX_MEMBERS);
		return -ENOMEM;
	}

	member = kmalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member)
		return -ENOMEM;
	*member = (struct mrc_member){ .group = *group, .dev = dev, .qpn = qpn };
	err = mrc_member_join(member);
	if (err) {
		kfree(member);
		return err;
	}
	dev->netif->members++;
	hash_add_rcu(mrc_members, &member->node, ipv6_addr_hash(group));
	return 0;
}

int mrc_group_join(struct mrc_device *dev, const struct in6_addr *group, u32 qpn)
{
	int err;

	rtnl_lock();
	err = mrc_group_add(dev, group, qpn);
	rtnl_unlock();
	return err;
}

int mrc_group_leave(struct mrc_device *dev, const struct in6_addr *group, u32 qpn)
{
	struct mrc_member *member;
	u32 count;

	rtnl_lock();
	member = mrc_member_find(dev, group, qpn, &count);
	if (member) {
		hash_del_rcu(&member->node);
		dev->netif->members--;
		mrc_member_leave(member);
	}
	rtnl_unlock();
	if (!member)
		return -EINVAL;
	kfree_rcu(member, rcu);
	return 0;
}

/* A device with one port takes what comes by any netdev, but a group is one link's. */
static bool mrc_rx_came_by_port(const struct mrc_rx *rx, const struct mrc_device *dev)
{
	u8 port = mrc_port_of(dev, rx->net, rx->ifindex);
	const struct net_device *netdev = mrc_port_netdev(dev, port);

	return netdev && READ_ONCE(netdev->ifindex) == rx->ifindex &&
	       net_eq(dev_net(netdev), rx->net);
}

struct mrc_device *mrc_group_device(const struct mrc_rx *rx)
{
	const struct mrc_member *member;
	struct in6_addr group;

	memcpy(&group, rx->frame.ip.destination, sizeof(group));
	mrc_for_each_member(member, &group)
		if (ipv6_addr_equal(&member->group, &group) &&
		    mrc_device_settings(member->dev)->udp_port == rx->frame.destination_port &&
		    mrc_rx_came_by_port(rx, member->dev))
			return member->dev;
	return NULL;
}

void mrc_group_visit(const struct mrc_rx *rx, void (*visit)(const struct mrc_rx *rx, u32 qpn))
{
	const struct mrc_member *member;
	struct in6_addr group;

	memcpy(&group, rx->frame.ip.destination, sizeof(group));
	mrc_for_each_member(member, &group)
		if (member->dev == rx->dev && ipv6_addr_equal(&member->group, &group))
			visit(rx, member->qpn);
}
