// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Endpoint requests on behalf of a controller (spec 7.4.7, 7.4.8). */

#include <rdma/ib_addr.h>

#include "control/control.h"

#define ANSWER_SIZE 40

static int read_flow(struct genl_info *info, const struct nlattr *nest, struct nlattr **attrs,
		     struct mrc_endpoint_request *request)
{
	struct mrc_flow *flow = &request->flow;
	const struct net_device *netdev;

	if (!attrs[MRC_A_REQUEST_LOCAL] || !attrs[MRC_A_REQUEST_REMOTE])
		return mrc_nl_refuse(info, nest, -EINVAL, "a request needs both addresses");
	flow->net = genl_info_net(info);
	flow->local = nla_get_in6_addr(attrs[MRC_A_REQUEST_LOCAL]);
	flow->remote = nla_get_in6_addr(attrs[MRC_A_REQUEST_REMOTE]);
	if (ipv6_addr_any(&flow->remote) || rdma_is_multicast_addr(&flow->remote))
		return mrc_nl_refuse(info, nest, -EINVAL, "the destination is not one host");
	if (ipv6_addr_v4mapped(&flow->local) != ipv6_addr_v4mapped(&flow->remote))
		return mrc_nl_refuse(info, nest, -EINVAL, "one address is IPv4 and the other IPv6");
	if (ipv6_addr_v4mapped(&flow->local) && request->way.srv6)
		return mrc_nl_refuse(info, nest, -EINVAL, "SRv6 needs IPv6 addresses");

	guard(rcu)();
	netdev = mrc_port_netdev(flow->dev, request->way.port);
	if (!mrc_flow_bind(flow, netdev ? READ_ONCE(netdev->ifindex) : 0))
		return mrc_nl_refuse(info, nest, -EINVAL, "%pI6c is no address of the device",
				     &flow->local);
	if (netdev && ipv6_addr_type(&flow->remote) & IPV6_ADDR_LINKLOCAL)
		flow->ifindex = READ_ONCE(netdev->ifindex);
	return 0;
}

static int read_request(struct genl_info *info, struct mrc_device *dev, const struct nlattr *nest,
			struct mrc_endpoint_batch *batch)
{
	struct mrc_endpoint_request *request = &batch->requests[batch->count];
	struct nlattr *attrs[MRC_A_REQUEST_MAX + 1];
	u8 value[MRC_EV_SIZE], mode;
	u32 size;
	int port;

	port = nla_parse_nested(attrs, MRC_A_REQUEST_MAX, nest, mrc_request_nl_policy,
				info->extack) ?:
	       mrc_nl_ev_value(info, attrs[MRC_A_REQUEST_VALUE], value) ?:
	       mrc_nl_port(info, dev, attrs[MRC_A_REQUEST_PORT]);
	if (port < 0)
		return port;

	mode = mrc_nl_u8(attrs[MRC_A_REQUEST_MODE], MRC_FORMAT_MODE_STRUCTURED);
	size = mrc_ev_size(mode, 0);
	if (memchr_inv(value + size, 0, MRC_EV_SIZE - size)) {
		if (mode != MRC_FORMAT_MODE_SRV6)
			return mrc_nl_refuse(info, nest, -EINVAL,
					     "the EV is wider than the mode's %u bits",
					     size * BITS_PER_BYTE);
		size = MRC_EV_SIZE;
	}

	mrc_way_from_ev(&request->way, mode, value, size, batch->count++);
	request->way.port = port;
	request->port_mask = mrc_nl_u32(attrs[MRC_A_REQUEST_PORT_MASK], 0);
	request->flow.dev = dev;
	return read_flow(info, nest, attrs, request);
}

static struct mrc_endpoint_batch *alloc_batch(struct genl_info *info)
{
	struct mrc_endpoint_batch *batch;
	const struct nlattr *nest = NULL;
	u32 count = 0;

	while ((nest = mrc_nl_next(info, MRC_A_ENDPOINT_REQUEST, nest)))
		count++;
	if (!count || count > MRC_MAX_ENDPOINT_REQUESTS)
		return ERR_PTR(mrc_nl_refuse(info, NULL, -EINVAL, "there must be 1 to %d requests",
					     MRC_MAX_ENDPOINT_REQUESTS));
	batch = kvzalloc(struct_size(batch, requests, count), GFP_KERNEL);
	return batch ?: ERR_PTR(-ENOMEM);
}

static int put_answers(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_endpoint_batch *batch = object;
	u32 i;

	for (i = 0; i < batch->answered; i++) {
		const struct mrc_endpoint_request *request = &batch->requests[batch->arrivals[i]];
		struct nlattr *nest = nla_nest_start(skb, MRC_A_ENDPOINT_ANSWER);

		if (!nest || nla_put_u32(skb, MRC_A_ANSWER_INDEX, batch->arrivals[i]) ||
		    nla_put_u8(skb, MRC_A_ANSWER_PORT, request->arrival_port) ||
		    nla_put_uint(skb, MRC_A_ANSWER_RTT_NS, request->rtt_ns) ||
		    nla_put_u32(skb, MRC_A_ANSWER_SERVICE_NS, request->service_ns))
			return -EMSGSIZE;
		nla_nest_end(skb, nest);
	}
	return 0;
}

static int exchange(struct genl_info *info, struct mrc_device *dev,
		    struct mrc_endpoint_batch *batch)
{
	const struct nlattr *nest = NULL, *timeout = info->attrs[MRC_A_ENDPOINT_TIMEOUT_US];
	u8 kind = mrc_nl_u8(info->attrs[MRC_A_ENDPOINT_KIND], MRC_ENDPOINT_KIND_EV_PROBE);
	int err;

	if (!timeout || nla_get_u32(timeout) > MRC_MAX_ENDPOINT_TIMEOUT_US)
		return mrc_nl_refuse(info, timeout, -EINVAL, "timeout-us must be 0 to %d",
				     MRC_MAX_ENDPOINT_TIMEOUT_US);
	batch->op = kind == MRC_ENDPOINT_KIND_EV_PROBE ? MRC_ENDPOINT_EV_PROBE :
							 MRC_ENDPOINT_PORT_STATUS;
	batch->dscp = mrc_nl_u8(info->attrs[MRC_A_ENDPOINT_DSCP], 0);
	while ((nest = mrc_nl_next(info, MRC_A_ENDPOINT_REQUEST, nest))) {
		err = read_request(info, dev, nest, batch);
		if (err)
			return err;
	}

	err = mrc_endpoint_exchange(dev, batch, nla_get_u32(timeout));
	if (err == -EBUSY)
		return mrc_nl_refuse(info, NULL, -EAGAIN, "too many requests are outstanding");
	return err ?: mrc_nl_reply(info, nla_total_size(IB_DEVICE_NAME_MAX) +
				   batch->answered * ANSWER_SIZE, dev, put_answers, batch);
}

int mrc_nl_endpoint_send_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(info);
	struct mrc_endpoint_batch *batch = IS_ERR(dev) ? ERR_CAST(dev) : alloc_batch(info);
	int err;

	if (IS_ERR(batch))
		return PTR_ERR(batch);
	err = exchange(info, dev, batch);
	kvfree(batch);
	return err;
}
