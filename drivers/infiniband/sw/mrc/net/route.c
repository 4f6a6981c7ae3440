// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds a packet's route. The EV selects among the host's equal-cost next hops,
 * so the host spreads packets whatever its own hash policy is.
 *
 * A route must stay in the flow's VRF and leave by the flow's netdev. On a
 * device with several ports it must leave by the EV's port: else a dead plane's
 * packets would leak on to another.
 */

#include <net/dst_metadata.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/route.h>
#include <net/xfrm.h>

#include "net/netif.h"

static struct dst_entry *mrc_route_ipv4(const struct mrc_flow *flow,
					const struct mrc_ev_encap *encap, u8 dscp, int oif)
{
	struct flowi4 fl4 = {
		.saddr = flow->local.s6_addr32[3],
		.daddr = flow->remote.s6_addr32[3],
		.flowi4_proto = IPPROTO_UDP,
		.fl4_dport = htons(mrc_device_settings(flow->dev)->udp_port),
		.flowi4_oif = oif ?: flow->l3mdev,
		.flowi4_multipath_hash = encap->entropy,
	};
	struct fib_result result;
	struct rtable *route;
	int err;

	fl4.flowi4_dscp = inet_dsfield_to_dscp(dscp << MRC_DSCP_SHIFT);
	/* Given an interface and no route, IPv4 would take the peer to be on the link. */
	fl4.flowi4_iif = LOOPBACK_IFINDEX;
	err = oif && !ipv4_is_multicast(fl4.daddr) ? fib_lookup(flow->net, &fl4, &result, 0) : 0;
	if (err)
		return ERR_PTR(err);
	route = ip_route_output_key(flow->net, &fl4);
	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

static struct dst_entry *mrc_route_ipv6(const struct mrc_flow *flow,
					const struct mrc_ev_encap *encap, u8 dscp, int oif)
{
	struct flowi6 fl6 = {
		.saddr = flow->local,
		.daddr = *mrc_route_destination(flow, encap),
		.flowi6_proto = encap->srv6 ? IPPROTO_IPV6 : IPPROTO_UDP,
		.fl6_dport = encap->srv6 ? 0 : htons(mrc_device_settings(flow->dev)->udp_port),
		.flowi6_oif = oif ?: flow->l3mdev,
		.flowlabel = ip6_make_flowinfo(dscp << MRC_DSCP_SHIFT, 0),
		/* Evenly spaced over the 31 bits that the next hops share out. */
		.mp_hash = (2 * mrc_route_hop(flow, encap) + 1) << (30 - mrc_route_hop_bits(flow)),
	};
	/* Without the flag, the interface would be a mere preference. */
	struct dst_entry *dst = ip6_route_output_flags(flow->net, NULL, &fl6,
						       oif ? RT6_LOOKUP_F_IFACE : 0);
	int err = dst->error;

	if (!err)
		return xfrm_lookup_route(flow->net, dst, flowi6_to_flowi(&fl6), NULL, 0);
	dst_release(dst);
	return ERR_PTR(err);
}

static struct dst_entry *mrc_route_by(const struct mrc_flow *flow, const struct mrc_ev_encap *encap,
				      u8 dscp, int oif)
{
	return ipv6_addr_v4mapped(&flow->remote) ? mrc_route_ipv4(flow, encap, dscp, oif) :
						   mrc_route_ipv6(flow, encap, dscp, oif);
}

/* Passes on a route only if it is good, and an error in any case. */
static struct dst_entry *mrc_route_if(struct dst_entry *dst, bool good)
{
	if (good || IS_ERR(dst))
		return dst;
	dst_release(dst);
	return ERR_PTR(-ENETUNREACH);
}

/* A look-up that finds nothing in a VRF's table goes on to the main one. */
static struct dst_entry *mrc_route_in_vrf(const struct mrc_flow *flow,
					  const struct mrc_ev_encap *encap, u8 dscp, int oif)
{
	struct dst_entry *dst = mrc_route_by(flow, encap, dscp, oif);

	return mrc_route_if(dst, !IS_ERR(dst) &&
			    l3mdev_master_ifindex_rcu(READ_ONCE(dst->dev)) == flow->l3mdev);
}

static bool mrc_route_leaves_by(const struct dst_entry *dst, int ifindex)
{
	return !IS_ERR(dst) && READ_ONCE(READ_ONCE(dst->dev)->ifindex) == ifindex;
}

/* A VRF is its own loopback device. */
static bool mrc_route_stays_here(const struct mrc_flow *flow, const struct dst_entry *dst)
{
	return mrc_route_leaves_by(dst, flow->l3mdev ?: LOOPBACK_IFINDEX);
}

static struct dst_entry *mrc_route_through(const struct mrc_flow *flow,
					   const struct mrc_ev_encap *encap, u8 dscp, int oif)
{
	struct dst_entry *dst = mrc_route_in_vrf(flow, encap, dscp, oif);

	return mrc_route_if(dst, mrc_route_leaves_by(dst, oif) || mrc_route_stays_here(flow, dst));
}

static struct dst_entry *mrc_route_on_plane(const struct mrc_flow *flow,
					    const struct mrc_ev_encap *encap, u8 dscp)
{
	const struct net_device *netdev = mrc_port_netdev(flow->dev, encap->port);
	struct dst_entry *dst;

	if (!netdev)
		return ERR_PTR(-ENODEV);
	dst = mrc_route_through(flow, encap, dscp, READ_ONCE(netdev->ifindex));
	if (!IS_ERR(dst))
		return dst;
	/* What stays on this host is on no plane. */
	dst = mrc_route_in_vrf(flow, encap, dscp, 0);
	return mrc_route_if(dst, mrc_route_stays_here(flow, dst));
}

static bool mrc_route_is_stacked_on(const struct mrc_flow *flow, const struct dst_entry *dst)
{
	struct net_device *netdev = dev_get_by_index_rcu(flow->net, flow->oif);

	return netdev && !IS_ERR(dst) && netdev_has_upper_dev_all_rcu(netdev, READ_ONCE(dst->dev));
}

/*
 * The host's own choice comes first, as a look-up that names an interface takes
 * only its first next hop, and misses the local addresses of other netdevs.
 */
static struct dst_entry *mrc_route_on_netdev(const struct mrc_flow *flow,
					     const struct mrc_ev_encap *encap, u8 dscp)
{
	struct dst_entry *dst = mrc_route_in_vrf(flow, encap, dscp, 0);
	struct dst_entry *bound;

	if (mrc_route_leaves_by(dst, flow->oif) || mrc_route_stays_here(flow, dst))
		return dst;
	/* Such a look-up would also miss a route that forbids the peer. */
	if (IS_ERR(dst) && PTR_ERR(dst) != -ENETUNREACH)
		return dst;

	bound = mrc_route_through(flow, encap, dscp, flow->oif);
	if (IS_ERR(bound))
		return mrc_route_if(dst, mrc_route_is_stacked_on(flow, dst));
	if (!IS_ERR(dst))
		dst_release(dst);
	return bound;
}

struct dst_entry *mrc_route_lookup(const struct mrc_flow *flow, const struct mrc_ev_encap *encap,
				   u8 dscp)
{
	guard(rcu)();
	if (flow->ifindex)
		return mrc_route_by(flow, encap, dscp, flow->ifindex);
	if (flow->oif)
		return mrc_route_on_netdev(flow, encap, dscp);
	if (encap->port && mrc_device_has_planes(flow->dev))
		return mrc_route_on_plane(flow, encap, dscp);
	return mrc_route_in_vrf(flow, encap, dscp, 0);
}

/* Uncounted, or NULL. */
static struct dst_entry *mrc_route_find_local(const struct sk_buff *skb)
{
	const struct ipv6hdr *header = ipv6_hdr(skb);
	struct flowi6 fl6 = {
		.flowi6_iif = skb->dev->ifindex,
		.flowi6_mark = skb->mark,
		.flowi6_proto = header->nexthdr,
		.saddr = header->saddr,
		.daddr = header->daddr,
		.flowlabel = ip6_flowinfo(header),
	};
	struct dst_entry *dst;

	dst = ip6_route_input_lookup(dev_net(skb->dev), skb->dev, &fl6, skb,
				     RT6_LOOKUP_F_HAS_SADDR | RT6_LOOKUP_F_DST_NOREF);
	return dst_rt6_info(dst)->rt6i_flags & RTF_LOCAL ? dst : NULL;
}

bool mrc_route_is_local(const struct sk_buff *skb)
{
	return mrc_route_find_local(skb);
}

bool mrc_route_set_local(struct sk_buff *skb)
{
	struct dst_entry *dst;

	/* A VRF routes link-local packets itself. */
	if (skb_valid_dst(skb))
		return dst_rt6_info(skb_dst(skb))->rt6i_flags & RTF_LOCAL;

	dst = mrc_route_find_local(skb);
	if (!dst)
		return false;
	skb_dst_drop(skb);
	skb_dst_set_noref(skb, dst);
	return true;
}
