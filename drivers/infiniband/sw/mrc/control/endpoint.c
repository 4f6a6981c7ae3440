// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Endpoint requests on behalf of a controller (spec 7.4.7, 7.4.8). */

#include <rdma/ib_addr.h>

#include "control/family.h"

#define ANSWER_SIZE 40
/* How soon a request whose sender has gone lets go of its namespace. */
#define ABANDONMENT_CHECK_US (100 * USEC_PER_MSEC)
/* They share one more timeout. */
#define RECEIPT_ROUNDS 8

/*
 * It holds the device's memory but not its registration, so removal does not
 * wait for the timeout: it cancels the batch.
 */
struct mrc_exchange {
	struct mrc_nl_deferred deferred;
	struct mrc_device *dev;
	struct mrc_endpoint_batch *batch;
	u32 timeout_us;
	u32 rate;		/* requests per second, or 0 for all at once */
	u32 rounds;		/* of asking for receipts, so far */
	ktime_t deadline;	/* of the present wait */
};

static int mrc_exchange_read_flow(struct genl_info *info, const struct nlattr *nest,
				  struct nlattr **attrs, struct mrc_endpoint_request *request)
{
	struct mrc_flow *flow = &request->flow;
	const struct net_device *netdev;
	int ifindex;

	if (!attrs[MRC_A_REQUEST_LOCAL] || !attrs[MRC_A_REQUEST_REMOTE])
		return mrc_nl_refuse(info, nest, -EINVAL, "a request needs both addresses");
	flow->net = genl_info_net(info);
	flow->local = nla_get_in6_addr(attrs[MRC_A_REQUEST_LOCAL]);
	flow->remote = nla_get_in6_addr(attrs[MRC_A_REQUEST_REMOTE]);
	if (ipv6_addr_any(&flow->remote) || rdma_is_multicast_addr(&flow->remote))
		return mrc_nl_refuse(info, nest, -EINVAL, "the destination is not one host");
	if (ipv6_addr_v4mapped(&flow->local) != ipv6_addr_v4mapped(&flow->remote))
		return mrc_nl_refuse(info, nest, -EINVAL, "one address is IPv4 and the other IPv6");
	if (ipv6_addr_v4mapped(&flow->local) && request->encap.srv6)
		return mrc_nl_refuse(info, nest, -EINVAL, "SRv6 needs IPv6 addresses");

	guard(rcu)();
	netdev = mrc_port_netdev(flow->dev, request->encap.port);
	ifindex = netdev && net_eq(dev_net(netdev), flow->net) ? READ_ONCE(netdev->ifindex) : 0;
	if (!mrc_flow_bind(flow, ifindex))
		return mrc_nl_refuse(info, nest, -EINVAL, "%pI6c is no address of the device",
				     &flow->local);
	if (ipv6_addr_type(&flow->remote) & IPV6_ADDR_LINKLOCAL)
		flow->ifindex = ifindex ?: flow->oif;
	return 0;
}

int mrc_nl_read_request(struct genl_info *info, struct mrc_device *dev, const struct nlattr *nest,
			u32 index, struct mrc_endpoint_request *request)
{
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

	mrc_encap_from_ev(&request->encap, mode, value, size, index);
	request->encap.port = port;
	request->port_mask = mrc_nl_u32(attrs[MRC_A_REQUEST_PORT_MASK], 0);
	request->flow.dev = dev;
	request->mode = mode;
	return mrc_exchange_read_flow(info, nest, attrs, request);
}

static struct mrc_endpoint_batch *mrc_exchange_alloc_batch(struct genl_info *info)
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

static int mrc_exchange_fill_receipts(struct sk_buff *skb, const struct mrc_endpoint_batch *batch)
{
	u32 i;

	for (i = 0; i < batch->count; i++) {
		const struct mrc_endpoint_request *request = &batch->requests[i];
		struct nlattr *nest;

		if (request->answered || !request->settled)
			continue;
		nest = nla_nest_start(skb, MRC_A_ENDPOINT_RECEIPT);
		if (!nest || nla_put_u32(skb, MRC_A_ANSWER_INDEX, i) ||
		    (request->arrived && nla_put_flag(skb, MRC_A_ANSWER_ARRIVED)))
			return -EMSGSIZE;
		nla_nest_end(skb, nest);
	}
	return 0;
}

static int mrc_exchange_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object)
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
	return mrc_exchange_fill_receipts(skb, batch);
}

static bool mrc_profile_adjusts(struct mrc_profile *base,
				const struct mrc_endpoint_request *request)
{
	const struct mrc_ev_profile *profile = to_mrc_ev_profile(base);
	u8 wire[MRC_EV_SIZE] = {};

	if (request->mode == MRC_FORMAT_MODE_UDP)
		put_unaligned_be16(request->encap.entropy, wire);
	else
		put_unaligned_be32(request->encap.entropy, wire);
	return (profile->spare_port_bits || profile->label_only_ports) &&
	       profile->config.mode == request->mode &&
	       mrc_ev_is_listed(profile, wire, request->encap.port);
}

/* A probe of a profile's EV must take the path that its data takes. Its default's, if in doubt. */
static void mrc_request_follow_profile(struct mrc_endpoint_request *request)
{
	struct mrc_profiles *profiles = request->flow.dev->profiles;
	struct mrc_profile *profile, *preferred, *found = NULL;

	if (request->encap.srv6)
		return;
	cond_resched();
	guard(mutex)(&profiles->mutex);
	preferred = mrc_default_for(request->flow.dev, MRC_KIND_EV, &request->flow.remote);
	list_for_each_entry(profile, &profiles->list[MRC_KIND_EV], node)
		if ((!found || profile == preferred) && mrc_profile_adjusts(profile, request))
			found = profile;
	if (found)
		request->encap.entropy = mrc_ev_entropy(to_mrc_ev_profile(found), &request->encap,
							ipv6_addr_v4mapped(&request->flow.remote));
}

/* The device's own namespace sees the bad paths of all, and outlives them. */
static void mrc_exchange_clear_paths(const struct mrc_exchange *exchange)
{
	const struct mrc_endpoint_batch *batch = exchange->batch;
	u32 i;

	for (i = 0; i < batch->count; i++) {
		const struct mrc_endpoint_request *request = &batch->requests[i];
		const struct net *net = request->flow.net;
		u64 cookie = mrc_device_is_in(exchange->dev, net) ? 0 : net->net_cookie;

		if (READ_ONCE(request->arrived))
			mrc_bad_paths_disprove(exchange->dev, cookie, &request->flow.remote,
					       &request->encap);
		cond_resched();
	}
}

static int mrc_exchange_reply(struct mrc_exchange *exchange)
{
	const struct mrc_endpoint_batch *batch = exchange->batch;
	struct genl_info *info = &exchange->deferred.info;

	if (batch->cancelled)
		return mrc_nl_refuse(info, NULL, -ENODEV, "the device has been deleted");
	if (mrc_nl_is_abandoned(&exchange->deferred))
		return 0;
	return mrc_nl_reply(info, nla_total_size(IB_DEVICE_NAME_MAX) +
			    batch->settled * ANSWER_SIZE, exchange->dev, mrc_exchange_fill, batch);
}

/* Sends the requests of one tick. Returns the jiffies until the next, or 0 if none are left. */
static unsigned long mrc_exchange_send(struct mrc_exchange *exchange)
{
	struct mrc_endpoint_batch *batch = exchange->batch;
	u32 i, most = batch->count - batch->sent;

	if (exchange->rate)
		most = clamp(exchange->rate / HZ, 1, most);
	for (i = 0; i < most && !READ_ONCE(batch->cancelled); i++)
		mrc_request_follow_profile(&batch->requests[batch->sent + i]);
	mrc_endpoint_send(batch, most);
	exchange->deadline = ktime_add_us(ktime_get(), exchange->timeout_us);
	return exchange->rate && batch->sent < batch->count ? DIV_ROUND_UP(HZ, exchange->rate) : 0;
}

/* Does what is due. Returns the jiffies until there is more to do, or 0 at the end. */
static unsigned long mrc_exchange_step(struct mrc_exchange *exchange)
{
	struct mrc_endpoint_batch *batch = exchange->batch;
	unsigned long pause;
	s64 left_us;

	if (READ_ONCE(batch->cancelled))
		return 0;
	pause = batch->sent < batch->count ? mrc_exchange_send(exchange) : 0;
	if (pause)
		return pause;
	if (READ_ONCE(batch->settled) == batch->count)
		return 0;

	left_us = ktime_us_delta(exchange->deadline, ktime_get());
	if (left_us <= 0) {
		if (!batch->receipts || exchange->rounds++ == RECEIPT_ROUNDS)
			return 0;
		mrc_endpoint_ask_receipts(batch);
		left_us = exchange->timeout_us / RECEIPT_ROUNDS + 1;
		exchange->deadline = ktime_add_us(ktime_get(), left_us);
	}
	return usecs_to_jiffies(min_t(s64, left_us, ABANDONMENT_CHECK_US));
}

static void mrc_exchange_work(struct work_struct *work)
{
	struct mrc_exchange *exchange = container_of(work, struct mrc_exchange, deferred.work.work);
	struct mrc_endpoint_batch *batch = exchange->batch;
	unsigned long pause = mrc_exchange_step(exchange);

	if (pause && !mrc_nl_is_abandoned(&exchange->deferred)) {
		mrc_nl_run_after(&exchange->deferred, pause);
		return;
	}

	/* The profiles last only until it is withdrawn. */
	mrc_exchange_clear_paths(exchange);
	mrc_endpoint_withdraw(exchange->dev, batch);
	mrc_nl_complete(&exchange->deferred, mrc_exchange_reply(exchange));
	put_device(&exchange->dev->ibdev.dev);
	kvfree(batch);
	kfree(exchange);
}

static void mrc_exchange_wake(struct mrc_endpoint_batch *batch)
{
	mrc_nl_run_now(batch->context);
}

static int mrc_exchange_read(struct genl_info *info, struct mrc_exchange *exchange)
{
	const struct nlattr *nest = NULL, *timeout = info->attrs[MRC_A_ENDPOINT_TIMEOUT_US];
	u8 kind = mrc_nl_u8(info->attrs[MRC_A_ENDPOINT_KIND], MRC_ENDPOINT_KIND_EV_PROBE);
	struct mrc_endpoint_batch *batch = exchange->batch;
	int err;

	if (!timeout || nla_get_u32(timeout) > MRC_MAX_ENDPOINT_TIMEOUT_US)
		return mrc_nl_refuse(info, timeout, -EINVAL, "timeout-us must be 0 to %d",
				     MRC_MAX_ENDPOINT_TIMEOUT_US);
	exchange->timeout_us = nla_get_u32(timeout);
	batch->op = kind == MRC_ENDPOINT_KIND_EV_PROBE ? MRC_ENDPOINT_EV_PROBE :
							 MRC_ENDPOINT_PORT_STATUS;
	batch->dscp = mrc_nl_u8(info->attrs[MRC_A_ENDPOINT_DSCP], 0);
	batch->receipts = nla_get_flag(info->attrs[MRC_A_ENDPOINT_RECEIPTS]);
	if (batch->receipts && batch->op != MRC_ENDPOINT_EV_PROBE)
		return mrc_nl_refuse(info, info->attrs[MRC_A_ENDPOINT_RECEIPTS], -EINVAL,
				     "only probes have receipts");
	exchange->rate = mrc_nl_u32(info->attrs[MRC_A_ENDPOINT_RATE], 0);
	while ((nest = mrc_nl_next(info, MRC_A_ENDPOINT_REQUEST, nest))) {
		err = mrc_nl_read_request(info, exchange->dev, nest, batch->count,
					  &batch->requests[batch->count]);
		if (err)
			return err;
		batch->count++;
	}
	return 0;
}

static int mrc_exchange_start(struct sk_buff *skb, struct genl_info *info, struct mrc_device *dev,
			      struct mrc_endpoint_batch *batch)
{
	struct mrc_exchange *exchange = kzalloc(sizeof(*exchange), GFP_KERNEL);
	int err;

	if (!exchange)
		return -ENOMEM;
	exchange->dev = dev;
	exchange->batch = batch;
	batch->wake = mrc_exchange_wake;
	batch->context = &exchange->deferred;

	err = mrc_exchange_read(info, exchange) ?: mrc_endpoint_enter(dev, batch);
	if (err) {
		kfree(exchange);
		if (err == -EBUSY)
			return mrc_nl_refuse(info, NULL, -EAGAIN,
					     "too many requests are outstanding");
		return err;
	}

	/* Nothing wakes it yet: none of it is sent, and the caller keeps the device registered. */
	get_device(&dev->ibdev.dev);
	mrc_nl_defer(&exchange->deferred, skb, info, mrc_exchange_work);
	mrc_nl_run_now(&exchange->deferred);
	return 0;
}

int mrc_nl_endpoint_send_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(info);
	struct mrc_endpoint_batch *batch = IS_ERR(dev) ? ERR_CAST(dev) :
							 mrc_exchange_alloc_batch(info);
	int err;

	if (IS_ERR(batch))
		return PTR_ERR(batch);
	err = mrc_exchange_start(skb, info, dev, batch);
	if (!err)
		return MRC_NL_DEFERRED;
	kvfree(batch);
	return err;
}
