// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The addresses and routes that the driver would use in the caller's namespace. Sysfs
 * shows another namespace's if it was mounted there, and a socket looks routes up otherwise.
 */

#include <net/addrconf.h>

#include "control/family.h"

struct mrc_address_dump {
	struct sk_buff *skb;
	struct netlink_callback *cb;
	struct mrc_device *dev;
	long index;
};

static int mrc_address_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_address_info *info = object;
	bool usable = ipv6_addr_v4mapped(info->address) ||
		      ipv6_chk_addr(dev_net(info->netdev), info->address, info->netdev, 1);

	return nla_put_in6_addr(skb, MRC_A_ADDRESS_ADDRESS, info->address) ?:
	       nla_put_u32(skb, MRC_A_ADDRESS_IFINDEX, READ_ONCE(info->netdev->ifindex)) ?:
	       nla_put_u32(skb, MRC_A_ADDRESS_MTU, READ_ONCE(info->netdev->mtu)) ?:
	       (usable ? nla_put_flag(skb, MRC_A_ADDRESS_USABLE) : 0);
}

static int mrc_address_put(const struct mrc_address_info *info, void *context)
{
	struct mrc_address_dump *dump = context;

	if (info->dev != dump->dev || dump->index++ < dump->cb->args[0])
		return 0;
	if (mrc_nl_put(dump->skb, genl_info_dump(dump->cb), dump->dev, mrc_address_fill, info))
		return -EMSGSIZE;
	dump->cb->args[0]++;
	return 0;
}

int mrc_nl_address_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(genl_info_dump(cb));
	struct mrc_address_dump dump = { .skb = skb, .cb = cb, .dev = dev };

	if (IS_ERR(dev))
		return PTR_ERR(dev);
	guard(rcu)();
	return mrc_addresses_visit(sock_net(cb->skb->sk), mrc_address_put, &dump);
}

static int mrc_route_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_route_info *route = object;

	return nla_put_u32(skb, MRC_A_ENDPOINT_IFINDEX, route->ifindex) ?:
	       nla_put_u32(skb, MRC_A_ENDPOINT_MTU, route->mtu);
}

int mrc_nl_route_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(info);
	const struct nlattr *nest = info->attrs[MRC_A_ENDPOINT_REQUEST];
	struct mrc_endpoint_request request = {};
	struct mrc_route_info route;
	int err;

	if (IS_ERR(dev))
		return PTR_ERR(dev);
	if (!nest)
		return mrc_nl_refuse(info, NULL, -EINVAL, "the request is missing");
	err = mrc_nl_read_request(info, dev, nest, 0, &request);
	if (err)
		return err;

	err = mrc_flow_try(&request.flow, &request.encap, &route);
	if (err)
		return mrc_nl_refuse(info, NULL, err, "%s", route.fault);
	return mrc_nl_reply(info, GENLMSG_DEFAULT_SIZE, dev, mrc_route_fill, &route);
}
