// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Devices and their ports. */

#include "control/family.h"

struct mrc_netdevs {
	struct net_device *netdev[MRC_MAX_PORTS];
	u32 count;
};

static int mrc_link_read_netdev(struct genl_info *info, const struct nlattr *attr,
				struct mrc_netdevs *netdevs)
{
	struct net_device *netdev;
	u32 i;

	if (netdevs->count == MRC_MAX_PORTS)
		return mrc_nl_refuse(info, attr, -EINVAL, "a device has at most %d ports",
				     MRC_MAX_PORTS);
	netdev = dev_get_by_index(genl_info_net(info), nla_get_u32(attr));
	if (!netdev)
		return mrc_nl_refuse(info, attr, -ENODEV, "no netdev has index %u",
				     nla_get_u32(attr));

	netdevs->netdev[netdevs->count++] = netdev;
	for (i = 0; i < netdevs->count - 1; i++)
		if (netdevs->netdev[i] == netdev)
			return mrc_nl_refuse(info, attr, -EINVAL, "%s is given twice",
					     netdev->name);
	return 0;
}

static int mrc_link_read_and_add(struct genl_info *info, struct mrc_netdevs *netdevs)
{
	const struct nlattr *attr = NULL, *name = info->attrs[MRC_A_NAME];
	int err;

	if (!name || !info->attrs[MRC_A_DEVICE_PORT_IFINDEX])
		return mrc_nl_refuse(info, NULL, -EINVAL, "a device needs a name and a netdev");
	/* The core would take a percent sign for a format. */
	if (!*(char *)nla_data(name) || strpbrk(nla_data(name), "%/") ||
	    !strcmp(nla_data(name), ".") || !strcmp(nla_data(name), ".."))
		return mrc_nl_refuse(info, name, -EINVAL,
				     "a name cannot be empty, . or .., or hold %% or /");

	while ((attr = mrc_nl_next(info, MRC_A_DEVICE_PORT_IFINDEX, attr))) {
		err = mrc_link_read_netdev(info, attr, netdevs);
		if (err)
			return err;
	}
	err = mrc_nl_add_link(nla_data(name), netdevs->netdev, netdevs->count,
			      mrc_nl_u32(info->attrs[MRC_A_DEVICE_SUSPENDED_DEFAULTS], 0),
			      info->extack);
	if (err == -ENFILE)
		return mrc_nl_refuse(info, name, -EEXIST, "an RDMA device has that name already");
	return err;
}

int mrc_nl_link_add_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_netdevs netdevs = {};
	int err = mrc_link_read_and_add(info, &netdevs);

	while (netdevs.count)
		dev_put(netdevs.netdev[--netdevs.count]);
	return err;
}

struct mrc_link_removal {
	struct mrc_nl_deferred deferred;
	struct mrc_device *dev;
};

static void mrc_link_remove(struct work_struct *work)
{
	struct mrc_link_removal *removal = container_of(work, struct mrc_link_removal,
							deferred.work.work);

	ib_unregister_device_and_put(&removal->dev->ibdev);
	mrc_nl_complete(&removal->deferred, 0);
	kfree(removal);
}

/* The core waits for every verb that is under way, and frees all that processes have made. */
int mrc_nl_link_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(info);
	struct mrc_link_removal *removal;

	if (IS_ERR(dev))
		return PTR_ERR(dev);
	removal = kzalloc(sizeof(*removal), GFP_KERNEL);
	if (!removal)
		return -ENOMEM;

	removal->dev = no_free_ptr(dev);
	mrc_nl_defer(&removal->deferred, skb, info, mrc_link_remove);
	mrc_nl_run_now(&removal->deferred);
	return MRC_NL_DEFERRED;
}

struct mrc_port_view {
	const struct net *net;
	u32 port;
};

static int mrc_port_fill_netdev(struct sk_buff *skb, const struct net_device *netdev,
				const struct net *net)
{
	return nla_put_u32(skb, MRC_A_PORT_MTU, READ_ONCE(netdev->mtu)) ?:
	       net_eq(dev_net(netdev), net) ?
		       nla_put_u32(skb, MRC_A_PORT_IFINDEX, READ_ONCE(netdev->ifindex)) :
		       nla_put_flag(skb, MRC_A_PORT_FOREIGN);
}

static int mrc_port_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_port_masks *masks = mrc_port_masks(dev);
	const struct mrc_port_view *view = object;
	const struct net_device *netdev;
	u32 port = view->port;

	guard(rcu)();
	netdev = mrc_port_netdev(dev, port);
	return nla_put_u8(skb, MRC_A_PORT_PORT, port) ||
	       (netdev && mrc_port_fill_netdev(skb, netdev, view->net)) ||
	       nla_put_u8(skb, MRC_A_PORT_ENABLED, READ_ONCE(masks->enabled) >> port & 1) ||
	       nla_put_u8(skb, MRC_A_PORT_ACTIVE, READ_ONCE(masks->active) >> port & 1) ||
	       nla_put_uint(skb, MRC_A_PORT_TX_PACKETS,
			    mrc_counter_read(dev, MRC_CNT_PORT(port, MRC_PORT_TX_PACKETS))) ||
	       nla_put_uint(skb, MRC_A_PORT_RX_PACKETS,
			    mrc_counter_read(dev, MRC_CNT_PORT(port, MRC_PORT_RX_PACKETS)));
}

int mrc_nl_port_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(info);
	int port = PTR_ERR_OR_ZERO(dev) ?: mrc_nl_port(info, dev, info->attrs[MRC_A_PORT_PORT]);

	if (port < 0)
		return port;
	mrc_ports_update(dev);
	return mrc_nl_reply(info, GENLMSG_DEFAULT_SIZE, dev, mrc_port_fill,
			    &(struct mrc_port_view){ genl_info_net(info), port });
}

int mrc_nl_port_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(genl_info_dump(cb));

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	mrc_ports_update(dev);
	for (; cb->args[0] < dev->ibdev.phys_port_cnt; cb->args[0]++) {
		const struct mrc_port_view view = { sock_net(cb->skb->sk), cb->args[0] + 1 };
		int err = mrc_nl_put(skb, genl_info_dump(cb), dev, mrc_port_fill, &view);

		if (err)
			return err;
	}
	return 0;
}

int mrc_nl_port_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(info);
	int port = PTR_ERR_OR_ZERO(dev) ?: mrc_nl_port(info, dev, info->attrs[MRC_A_PORT_PORT]);

	if (port < 0)
		return port;
	if (info->attrs[MRC_A_PORT_ENABLED]) {
		mrc_port_enable(dev, port, nla_get_u8(info->attrs[MRC_A_PORT_ENABLED]));
		/* So that nothing is being sent on a disabled port when we return. */
		synchronize_net();
	}
	return 0;
}
