// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Turns two GIDs into a flow, if the host can send between them. */

#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <rdma/ib_addr.h>

#include "net/netif.h"

/* A link-local address is on one plane only. */
u32 mrc_flow_off_link_ports(const struct mrc_flow *flow)
{
	u8 port;

	if (!flow->ifindex)
		return 0;
	rcu_read_lock();
	port = mrc_port_of(flow->dev, flow->net, flow->ifindex);
	rcu_read_unlock();
	return port ? ~(1U << port) : 0;
}

static int mrc_flow_refuse(const struct mrc_flow *flow, int err, const char *why)
{
	mrc_log_refusal(&flow->dev->ibdev, "cannot connect %pI6c to %pI6c: %s\n",
			&flow->local, &flow->remote, why);
	return err;
}

/* Rules may lead to the peer only from a given port. */
static struct dst_entry *mrc_flow_any_route(const struct mrc_flow *flow, u8 dscp)
{
	struct mrc_ev_encap encap = {};
	struct dst_entry *dst;

	do {
		dst = mrc_route_lookup(flow, &encap, dscp);
	} while (IS_ERR(dst) && encap.port++ < flow->dev->ibdev.phys_port_cnt);
	return dst;
}

/* ifindex is that of the source GID's netdev. */
static int mrc_flow_bind_source(struct mrc_flow *flow, int ifindex)
{
	const struct net_device *netdev;
	int err = mrc_flow_hold_port(flow);

	if (err == -EADDRINUSE)
		return mrc_flow_refuse(flow, err,
				       "another socket has the UDP port; close it or set udp-port");
	if (err)
		return err;

	guard(rcu)();
	netdev = dev_get_by_index_rcu(flow->net, ifindex);
	if (!netdev || !mrc_flow_bind(flow, ifindex) ||
	    flow->l3mdev != l3mdev_master_ifindex_rcu(netdev))
		return mrc_flow_refuse(flow, -ENODEV, "the source's netdev is gone");
	if (!ipv6_addr_v4mapped(&flow->local) && !ipv6_chk_addr(flow->net, &flow->local, netdev, 0))
		return mrc_flow_refuse(flow, -EADDRNOTAVAIL,
				       "the source is tentative or not on the netdev; choose another GID");
	return 0;
}

static u8 mrc_flow_data_dscp(const struct mrc_device *dev, const struct ib_global_route *route)
{
	guard(rcu)();
	return mrc_settings_dscp_or(mrc_device_settings(dev), MRC_DSCP_NO_TRIM,
				    route->traffic_class >> MRC_DSCP_SHIFT);
}

static const char *mrc_flow_no_route(const struct mrc_flow *flow)
{
	return flow->oif ? "no route through the source's netdev" :
	       flow->l3mdev ? "no route in the source's VRF" : "no route";
}

static bool mrc_flow_leaves_its_link(const struct mrc_flow *flow, const struct dst_entry *dst)
{
	return ipv6_addr_type(&flow->local) & IPV6_ADDR_LINKLOCAL &&
	       dst_rt6_info(dst)->rt6i_flags & RTF_GATEWAY;
}

static int mrc_route_info_fault(struct mrc_route_info *info, int err, const char *fault)
{
	info->fault = fault;
	return err;
}

int mrc_flow_try(const struct mrc_flow *flow, const struct mrc_ev_encap *encap,
		 struct mrc_route_info *info)
{
	struct dst_entry *dst;
	bool off_link;

	if (mrc_flow_hold_port(flow) == -EADDRINUSE)
		return mrc_route_info_fault(info, -EADDRINUSE, "another socket has the UDP port");
	if (!ipv6_addr_v4mapped(&flow->local) && !ipv6_chk_addr(flow->net, &flow->local, NULL, 0))
		return mrc_route_info_fault(info, -EADDRNOTAVAIL, "the source is tentative");

	guard(rcu)();
	dst = mrc_route_lookup(flow, encap,
			       mrc_settings_dscp_or(mrc_device_settings(flow->dev),
						    MRC_DSCP_NO_TRIM, 0));
	if (IS_ERR(dst))
		return mrc_route_info_fault(info, PTR_ERR(dst), mrc_flow_no_route(flow));
	info->ifindex = READ_ONCE(READ_ONCE(dst->dev)->ifindex);
	info->mtu = dst_mtu(dst);
	off_link = mrc_flow_leaves_its_link(flow, dst);
	dst_release(dst);
	return off_link ? mrc_route_info_fault(info, -ENETUNREACH,
					       "a link-local source cannot cross a router") : 0;
}

static int mrc_flow_check(const struct mrc_flow *flow, bool srv6, u8 dscp)
{
	bool ipv4 = ipv6_addr_v4mapped(&flow->local);
	struct dst_entry *dst;
	bool off_link;

	if (ipv4 != ipv6_addr_v4mapped(&flow->remote))
		return mrc_flow_refuse(flow, -EINVAL, "one is IPv4 and the other IPv6");
	if (ipv4 && srv6)
		return mrc_flow_refuse(flow, -EINVAL,
				       "the EV profile is SRv6, which needs IPv6 GIDs");

	dst = mrc_flow_any_route(flow, dscp);
	if (IS_ERR(dst))
		return mrc_flow_refuse(flow, PTR_ERR(dst), mrc_flow_no_route(flow));
	off_link = mrc_flow_leaves_its_link(flow, dst);
	dst_release(dst);

	if (off_link)
		return mrc_flow_refuse(flow, -ENETUNREACH,
				       "a link-local source cannot cross a router; choose another GID");
	return 0;
}

static bool mrc_flow_has_destination(const struct mrc_flow *flow)
{
	return !ipv6_addr_any(&flow->remote) && (flow->datagrams || !mrc_is_group(&flow->remote));
}

static bool mrc_flow_is_on_one_link(const struct mrc_flow *flow)
{
	return ipv6_addr_type(&flow->remote) & IPV6_ADDR_LINKLOCAL || mrc_is_group(&flow->remote);
}

int mrc_flow_resolve(struct mrc_flow *flow, const struct ib_global_route *route, bool srv6)
{
	int ifindex, err;

	memcpy(&flow->local, route->sgid_attr->gid.raw, sizeof(flow->local));
	memcpy(&flow->remote, route->dgid.raw, sizeof(flow->remote));
	if (!mrc_flow_has_destination(flow))
		return mrc_flow_refuse(flow, -EINVAL, "the destination is not one host");

	flow->net = mrc_gid_get_net(route->sgid_attr, &ifindex);
	if (!flow->net)
		return mrc_flow_refuse(flow, -ENODEV, "the source's netdev is gone");
	if (mrc_flow_is_on_one_link(flow))
		flow->ifindex = ifindex;

	err = mrc_flow_bind_source(flow, ifindex) ?:
	      mrc_flow_check(flow, srv6, mrc_flow_data_dscp(flow->dev, route));
	if (err)
		put_net(flow->net);
	return err;
}

int mrc_av_from_route(struct mrc_av *av, const struct ib_global_route *route, u8 sl)
{
	const struct net_device *netdev;

	guard(rcu)();
	netdev = rcu_dereference(route->sgid_attr->ndev);
	if (!netdev)
		return -ENODEV;

	*av = (struct mrc_av){
		.netns_cookie = dev_net(netdev)->net_cookie,
		.ifindex = READ_ONCE(netdev->ifindex),
		.traffic_class = route->traffic_class,
		.sl = sl,
	};
	memcpy(av->source, route->sgid_attr->gid.raw, sizeof(av->source));
	memcpy(av->destination, route->dgid.raw, sizeof(av->destination));
	return 0;
}

bool mrc_flow_from_av(struct mrc_flow *flow, const struct mrc_av *av)
{
	flow->datagrams = true;
	memcpy(&flow->local, av->source, sizeof(flow->local));
	memcpy(&flow->remote, av->destination, sizeof(flow->remote));
	if (!mrc_flow_has_destination(flow) ||
	    ipv6_addr_v4mapped(&flow->local) != ipv6_addr_v4mapped(&flow->remote))
		return false;

	flow->net = mrc_address_net(flow, av->netns_cookie);
	if (!flow->net || !mrc_flow_bind(flow, av->ifindex))
		return false;
	/* A program can name any netdev, so the source's own has the last word. */
	if (mrc_flow_is_on_one_link(flow))
		flow->ifindex = flow->oif ?: av->ifindex;
	return true;
}
