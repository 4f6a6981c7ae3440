/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Within the floor: its state for a device, and addresses and routes. */
#ifndef MRC_NET_NETIF_H
#define MRC_NET_NETIF_H

#include <linux/hrtimer.h>
#include <linux/static_call.h>

#include "net/net.h"

struct mrc_chaos {
	/* Covers all here. Taken with softirqs off, and with no other lock. */
	spinlock_t lock;
	u32 generator;
	struct sk_buff_head delayed;	/* the first due first */
	struct hrtimer timer;
};

struct mrc_port {
	struct net_device __rcu *netdev;	/* NULL once it is deleted */
	netdevice_tracker tracker;
	unsigned long drains_until;	/* if it is disabled */
};

struct mrc_netif {
	struct mrc_device *dev;
	u16 udp_port;		/* the one that its addresses hold; under their mutex */
	u32 members;		/* of multicast groups */
	struct mrc_chaos chaos;
	struct work_struct carrier_check;
	/* Covers changes to masks and ports. Taken after RTNL. */
	struct mutex mutex;
	struct mrc_port_masks masks;
	struct mrc_port port[MRC_MAX_PORTS + 1];
};

/* RoCE's is never held, as rxe could not be loaded after us. */
static inline bool mrc_udp_port_is_shared(u16 port)
{
	return port == ROCE_V2_UDP_DPORT;
}

static inline void mrc_untrack(struct sk_buff *skb)
{
	nf_reset_ct(skb);
	skb_set_nfct(skb, IP_CT_UNTRACKED);
}

/* As mrc_net_init() was given it. Each packet is spared an indirect call. */
extern const struct mrc_net_client *mrc_net_client;
DECLARE_STATIC_CALL(mrc_net_receive, *mrc_net_client->receive);

/* port.c */
void mrc_ports_init(struct mrc_device *dev, struct net_device *const *netdevs);
void mrc_ports_free(struct mrc_device *dev);
/* Needs RCU. Gives 0 if the netdev is none of the device's. */
u8 mrc_port_of(const struct mrc_device *dev, const struct net *net, int ifindex);

/* address.c */
int mrc_addresses_init(void);
void mrc_addresses_exit(void);
/*
 * The device that has the address, in the packet's VRF, and its UDP port. Of several,
 * prefers one that has the QP, then the interface.
 */
struct mrc_device *mrc_address_find(const struct mrc_rx *rx, const u8 *address, u32 qpn);
bool mrc_address_belongs(const struct mrc_device *dev, const struct net *net, const u8 *address);
/* Needs RCU. The namespace with this cookie, if the device has the flow's local address there. */
struct net *mrc_address_net(const struct mrc_flow *flow, u64 netns_cookie);
/* A counted reference to the namespace of a GID's netdev, or NULL. */
struct net *mrc_gid_get_net(const struct ib_gid_attr *attr, int *ifindex);
/* May sleep, and gives -EADDRINUSE if another socket has the UDP port. */
int mrc_flow_hold_port(const struct mrc_flow *flow);

/* route.c */
/* A counted route, or an error pointer. */
struct dst_entry *mrc_route_lookup(const struct mrc_flow *flow, const struct mrc_ev_encap *encap,
				   u8 dscp);
/* Whether an arriving IPv6 packet is for this host. If so, the second gives it its route. */
bool mrc_route_is_local(const struct sk_buff *skb);
bool mrc_route_set_local(struct sk_buff *skb);

/* An EV selects one of so many bits' worth of next hops. Each plane has its own. */
static inline u32 mrc_route_hop_bits(const struct mrc_flow *flow)
{
	return MRC_ROUTE_BUCKET_BITS -
	       (mrc_device_has_planes(flow->dev) ? ilog2(MRC_MAX_PORTS) : 0);
}

static inline u32 mrc_route_hop(const struct mrc_flow *flow, const struct mrc_ev_encap *encap)
{
	return hash_32(encap->entropy, mrc_route_hop_bits(flow));
}

static inline const struct in6_addr *mrc_route_destination(const struct mrc_flow *flow,
							   const struct mrc_ev_encap *encap)
{
	return encap->srv6 ? &encap->outer : &flow->remote;
}

/* route_cache.c */
/* Unless it sets counted, the route is the cache's and lasts while RCU does. */
struct dst_entry *mrc_route_cached(struct mrc_route_cache *cache, const struct mrc_flow *flow,
				   const struct mrc_ev_encap *encap, u8 dscp, bool *counted);
/* The route that an EV has had lately, or NULL. It is not checked, so it is only to be compared. */
const struct dst_entry *mrc_route_recent(struct mrc_route_cache *cache, const struct mrc_flow *flow,
					 const struct mrc_ev_encap *encap, u8 dscp);

/* buffer.c. The first needs softirqs off, and does not clear the bytes. */
struct sk_buff *mrc_skb_alloc(u32 length);
void mrc_buffers_free(void);

/* burst.c */
void mrc_bursts_init(void);
/* Needs RCU. */
bool mrc_route_takes_bursts(const struct dst_entry *dst);
/* Needs RCU. Whether a packet with this frame and route can be appended. */
bool mrc_burst_takes(const struct mrc_burst *burst, const struct mrc_frame *frame,
		     const struct dst_entry *dst);
void mrc_burst_begin(struct mrc_burst *burst, struct sk_buff *skb, const struct mrc_frame *frame);
void mrc_burst_append(struct mrc_burst *burst, struct sk_buff *skb, const struct mrc_frame *frame);
/* Makes the head of several packets ready for the stack. */
void mrc_burst_close(const struct mrc_burst *burst);

/* burst_hook.c */
int mrc_burst_hook_register(struct net *net);
void mrc_burst_hook_unregister(struct net *net);

/* icrc.c */
/* Fills in the last four bytes of a linear packet. */
void mrc_icrc_seal(const struct mrc_frame *frame, u8 *bytes);
bool mrc_icrc_is_right(const struct mrc_rx *rx);

#endif /* MRC_NET_NETIF_H */
