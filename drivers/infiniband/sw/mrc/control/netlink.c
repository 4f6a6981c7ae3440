// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What all operations of the family have in common. */

#include "control/family.h"

mrc_link_adder_t *mrc_nl_add_link __ro_after_init;

int mrc_control_init(mrc_link_adder_t *add_link)
{
	int err = mrc_nl_deferred_init();

	if (err)
		return err;
	mrc_nl_add_link = add_link;
	err = genl_register_family(&mrc_nl_family);
	if (err)
		mrc_nl_deferred_exit();
	return err;
}

void mrc_control_exit(void)
{
	genl_unregister_family(&mrc_nl_family);
	mrc_nl_deferred_exit();
}

bool mrc_device_is_in(const struct mrc_device *dev, const struct net *net)
{
	const struct net_device *netdev;

	guard(rcu)();
	netdev = mrc_device_netdev(dev);
	return netdev && net_eq(dev_net(netdev), net);
}

struct mrc_device_search {
	const struct net *net;
	const char *name;	/* or NULL */
	unsigned long lowest;	/* index */
	struct mrc_device *found;
};

/* The device must be counted, or held by RCU. */
static void mrc_device_consider(struct mrc_device_search *search, struct mrc_device *dev)
{
	struct ib_device *ibdev = &dev->ibdev;

	if (ibdev->index < search->lowest ||
	    (search->found && search->found->ibdev.index <= ibdev->index) ||
	    (search->name && strncmp(ibdev->name, search->name, sizeof(ibdev->name))) ||
	    !ib_device_try_get(ibdev))
		return;
	mrc_nl_put_device(search->found);
	search->found = dev;
}

static int mrc_device_consider_owner(const struct mrc_address_info *info, void *context)
{
	struct mrc_device_search *search = context;

	if (rdma_dev_access_netns(&info->dev->ibdev, search->net))
		mrc_device_consider(search, info->dev);
	return 0;
}

/* Takes a reference. The RDMA core exports no look-up by name, but has one by netdev. */
static struct mrc_device *mrc_device_find(struct net *net, const char *name, unsigned long lowest)
{
	struct mrc_device_search search = { .net = net, .name = name, .lowest = lowest };
	struct net_device *netdev;

	guard(rcu)();
	for_each_netdev_rcu(net, netdev) {
		struct ib_device *ibdev = ib_device_get_by_netdev(netdev, MRC_DRIVER_ID);

		if (!ibdev)
			continue;
		if (mrc_device_is_in(to_mrc_device(ibdev), net))
			mrc_device_consider(&search, to_mrc_device(ibdev));
		ib_device_put(ibdev);
	}
	if (!name || !search.found)
		mrc_addresses_visit(net, mrc_device_consider_owner, &search);
	return search.found;
}

struct mrc_device *mrc_nl_next_device(struct net *net, unsigned long index)
{
	return mrc_device_find(net, NULL, index);
}

struct mrc_device *mrc_nl_visible_device(const struct genl_info *info)
{
	struct mrc_device *dev;
	struct nlattr *name;

	if (GENL_REQ_ATTR_CHECK(info, MRC_A_NAME)) {
		GENL_SET_ERR_MSG(info, "the device's name is missing");
		return ERR_PTR(-EINVAL);
	}

	name = info->attrs[MRC_A_NAME];
	dev = mrc_device_find(genl_info_net(info), nla_data(name), 0);
	if (dev)
		return dev;
	NL_SET_ERR_MSG_ATTR(info->extack, name, "no such MRC device in this network namespace");
	return ERR_PTR(-ENODEV);
}

struct mrc_device *mrc_nl_device(const struct genl_info *info)
{
	struct mrc_device *dev = mrc_nl_visible_device(info);

	if (IS_ERR(dev) || mrc_device_is_in(dev, genl_info_net(info)))
		return dev;
	mrc_nl_put_device(dev);
	GENL_SET_ERR_MSG(info, "it can be changed only from the network namespace of its netdev");
	return ERR_PTR(-EXDEV);
}

const struct nlattr *mrc_nl_next(const struct genl_info *info, int type,
				 const struct nlattr *after)
{
	const void *start = genlmsg_data(info->genlhdr);
	const void *next = after ? (const void *)after + nla_total_size(nla_len(after)) : start;

	return nla_find(next, genlmsg_len(info->genlhdr) - (next - start), type);
}

int mrc_nl_put(struct sk_buff *skb, const struct genl_info *info, struct mrc_device *dev,
	       mrc_nl_fill *fill, const void *object)
{
	void *header = genlmsg_iput(skb, info);

	if (!header)
		return -EMSGSIZE;
	if (nla_put_string(skb, MRC_A_NAME, dev->ibdev.name) || fill(skb, dev, object)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

int mrc_nl_reply(struct genl_info *info, size_t size, struct mrc_device *dev, mrc_nl_fill *fill,
		 const void *object)
{
	struct sk_buff *reply = genlmsg_new(size, GFP_KERNEL);
	int err = reply ? mrc_nl_put(reply, info, dev, fill, object) : -ENOMEM;

	if (!err)
		return genlmsg_reply(reply, info);
	nlmsg_free(reply);
	return err;
}

int mrc_nl_ev_value(const struct genl_info *info, const struct nlattr *attr, u8 *value)
{
	static_assert(MRC_EV_SIZE == MRC_MAX_EV_SIZE);

	if (attr && nla_len(attr) > MRC_EV_SIZE)
		return mrc_nl_refuse(info, attr, -EINVAL, "an EV has at most %d bytes",
				     MRC_EV_SIZE);
	if (attr)
		nla_memcpy(value, attr, MRC_EV_SIZE);
	else
		memset(value, 0, MRC_EV_SIZE);
	return 0;
}

int mrc_nl_refuse_port(const struct genl_info *info, const struct mrc_device *dev,
		       const struct nlattr *attr, u8 port)
{
	return mrc_nl_refuse(info, attr, -EINVAL, "no port %u; the device has ports 1 to %u", port,
			     dev->ibdev.phys_port_cnt);
}

int mrc_nl_port(const struct genl_info *info, const struct mrc_device *dev,
		const struct nlattr *attr)
{
	u8 port = mrc_nl_u8(attr, 0);

	if (rdma_is_port_valid(&dev->ibdev, port))
		return port;
	return mrc_nl_refuse_port(info, dev, attr, port);
}
