/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The host's network: ports, addresses and routes, and the way of a packet
 * into and out of the IP stack. Nothing here knows of a QP or of a profile.
 */
#ifndef MRC_NET_NET_H
#define MRC_NET_NET_H

#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/skbuff.h>
#include <net/dst.h>
#include <net/ipv6.h>
#include <rdma/ib_addr.h>

#include "base/base.h"
#include "net/frame.h"

#define MRC_ROUTE_BUCKET_BITS 6
/* The most packets that are handed up together. */
#define MRC_MAX_GATHERED 240
/* The QPs in one multicast group, and in all of a device's. */
#define MRC_MAX_GROUP_QPS 64
#define MRC_MAX_MEMBERS 4096

struct mrc_route;
struct mrc_socket;

/* The two ends of a conversation. IPv4 addresses are mapped. */
struct mrc_flow {
	struct mrc_device *dev;
	struct net *net;
	struct in6_addr local;
	struct in6_addr remote;
	int ifindex;		/* only if remote is link-local or a group */
	int oif;		/* the netdev that packets must leave by, or 0 */
	int l3mdev;		/* the ifindex of the VRF that they must stay in, or 0 */
	/* Of the GID that has the local address. */
	u16 vlan_id;		/* or 0 */
	u8 port;
	bool datagrams;		/* so remote may be a group */
};

/* It is embedded by its user, and its members are the floor's own. */
struct mrc_route_cache {
	/* Covers closed and changes to routes. Taken last, with softirqs off. */
	spinlock_t lock;
	bool closed;
	bool bypassed;
	/* Control packets have a DSCP of their own, and so the second half. */
	struct mrc_route __rcu *routes[2 * BIT(MRC_ROUTE_BUCKET_BITS)];
};

/* A packet that is ours. */
struct mrc_rx {
	struct mrc_device *dev;
	struct net *net;
	struct sk_buff *skb;	/* its data starts at the first IP header */
	int ifindex;
	int l3mdev;		/* the ifindex of its VRF, or 0 */
	u8 port;		/* on which it came, or 0 */
	bool always_skip;	/* that port is disabled and draining */
	u8 refusal;		/* enum mrc_nack_reason: it was trimmed, or chaos refuses it */
	struct mrc_frame frame;
	struct mrc_packet packet;
	const u8 *headers;	/* in the skb if they are linear, else in copy */
	u8 copy[MRC_MAX_FRAME + MRC_MAX_HEADERS];
};

/* Packets that are built and wait to enter the stack as one. */
struct mrc_burst {
	struct sk_buff *head;	/* NULL while there are none */
	struct sk_buff **link;
	u32 packets;
	u32 max_length;
	u16 length;		/* from the UDP header on, of all but the last */
	u8 framing;
	u8 traffic_class;
};

/*
 * Packets of one flow on their way out, one after the other. The caller fills in the first
 * part, and zeroes burst.head before the first packet.
 */
struct mrc_tx {
	const struct mrc_flow *flow;
	struct mrc_route_cache *routes;	/* of that flow, or NULL */
	const struct mrc_output *out;
	struct mrc_ev_encap encap;
	u8 traffic_class;
	u8 priority;
	u8 hop_limit;		/* or 0 for the route's */

	struct sk_buff *skb;
	struct mrc_frame frame;
	struct mrc_burst burst;
	u16 headroom;
	u16 tailroom;
	bool joins;		/* the packet is to be appended to the burst */
};

/* All that this floor has to tell or ask of those above it. */
struct mrc_net_client {
	/*
	 * Takes sound packets, under RCU and with softirqs off. The skbs stay the caller's. If
	 * there are several, all are data of one stream, and came between the same addresses by
	 * the same netdev. Data may have waited, so its net can be compared but not followed.
	 */
	void (*receive)(const struct mrc_rx *rx, u32 count);
	/* Decides between devices that have the same address. Likewise called. */
	bool (*has_qp)(const struct mrc_device *dev, u32 qpn);
	/* A port has been enabled, disabled or unplugged, or has gone up or down. May sleep. */
	void (*port_changed)(struct mrc_device *dev, u8 port, bool active, bool was_active);
};

/* In the masks, bit N is port N. */
struct mrc_port_masks {
	u32 enabled;
	u32 active;		/* enabled, up and with a carrier */
	u32 open;		/* may be sent on */
};

/* An address of a device, as seen under RCU. */
struct mrc_address_info {
	struct mrc_device *dev;
	const struct in6_addr *address;
	const struct net_device *netdev;
};

struct mrc_route_info {
	int ifindex;
	u32 mtu;
	const char *fault;	/* if there is an error */
};

int mrc_net_init(const struct mrc_net_client *client);
void mrc_net_exit(void);

/* A device */

int mrc_netif_create(struct mrc_device *dev, struct net_device *const *netdevs, u16 udp_port);
/* Neither packets nor netlink may be able to reach the device any more. */
void mrc_netif_destroy(struct mrc_device *dev);
void mrc_chaos_seed(struct mrc_device *dev, u32 seed);

/* Its ports */

/* It may change at any time, so each member is read with READ_ONCE(). */
const struct mrc_port_masks *mrc_port_masks(const struct mrc_device *dev);
/* The least MTU of their netdevs. */
int mrc_ports_link_mtu(const struct mrc_device *dev);
/* These two take RTNL. The speed is in Mb/s, and 0 if it is unknown. */
u32 mrc_port_speed(struct mrc_device *dev, u32 port);
u32 mrc_ports_speed(struct mrc_device *dev);
/* These three need a registered device. */
void mrc_ports_update(struct mrc_device *dev);
void mrc_port_enable(struct mrc_device *dev, u8 port, bool enabled);
/* Lets go of a netdev that is being deleted, unless it is the last: then returns false. */
bool mrc_ports_unplug(struct mrc_device *dev, const struct net_device *netdev);
/* These two need RCU, and may give NULL. The first netdev's namespace is the device's. */
struct net_device *mrc_port_netdev(const struct mrc_device *dev, u32 port);
struct net_device *mrc_device_netdev(const struct mrc_device *dev);

/* Its addresses and UDP port */

/* For the RDMA core to call, as GIDs come and go. */
int mrc_address_add(const struct ib_gid_attr *attr, void **context);
int mrc_address_del(const struct ib_gid_attr *attr, void **context);
/* Needs RCU. Visits those of all devices in a namespace, until visit does not give 0. */
int mrc_addresses_visit(const struct net *net,
			int (*visit)(const struct mrc_address_info *info, void *context),
			void *context);
/* May sleep, and gives -EADDRINUSE if another socket has the port. */
int mrc_addresses_move_port(struct mrc_device *dev, u16 udp_port);
/* Holds a UDP port. The caller must put it before its namespace is taken apart. */
struct mrc_socket *mrc_socket_get(struct net *net, u16 port);
void mrc_socket_put(struct mrc_socket *socket);

/* Multicast groups. The first two take RTNL, and the last needs RCU. */

int mrc_group_join(struct mrc_device *dev, const struct in6_addr *group, u32 qpn);
int mrc_group_leave(struct mrc_device *dev, const struct in6_addr *group, u32 qpn);
/* Calls visit for each QP that is in the group to which a packet was sent. */
void mrc_group_visit(const struct mrc_rx *rx, void (*visit)(const struct mrc_rx *rx, u32 qpn));

/* Flows */

/*
 * Checks that a connection's addresses are usable, and logs the cause if not.
 * On success the caller must put flow->net. May sleep.
 */
int mrc_flow_resolve(struct mrc_flow *flow, const struct ib_global_route *route, bool srv6);
/*
 * Sets all from oif on by the netdev that has the local address. Of several, prefers
 * ifindex, then its VRF. Needs RCU. Returns false if the address is not the device's.
 */
bool mrc_flow_bind(struct mrc_flow *flow, int ifindex);
/* What a packet of a bound flow would meet. It logs nothing, and may sleep. */
int mrc_flow_try(const struct mrc_flow *flow, const struct mrc_ev_encap *encap,
		 struct mrc_route_info *info);
/* An address handle for a route with a source GID. Neither of these two sleeps. */
int mrc_av_from_route(struct mrc_av *av, const struct ib_global_route *route, u8 sl);
/* Needs RCU, and flow->dev. Returns false if the handle is not, or no longer, usable. */
bool mrc_flow_from_av(struct mrc_flow *flow, const struct mrc_av *av);
/* The flow on which to answer a packet. */
void mrc_rx_flow(const struct mrc_rx *rx, struct mrc_flow *flow);
/* Bit N: port N cannot reach the peer, which is link-local to another. */
u32 mrc_flow_off_link_ports(const struct mrc_flow *flow);

static inline bool mrc_is_group(const void *address)
{
	struct in6_addr copy;

	memcpy(&copy, address, sizeof(copy));
	return rdma_is_multicast_addr(&copy);
}

void mrc_route_cache_init(struct mrc_route_cache *cache, const struct mrc_flow *flow);
void mrc_route_cache_close(struct mrc_route_cache *cache);

static inline bool mrc_route_cache_is_closed(const struct mrc_route_cache *cache)
{
	return READ_ONCE(cache->closed);
}

/* Packets. All of these need RCU, and softirqs off. */

bool mrc_device_sends_bursts(const struct mrc_device *dev);
/* Builds all but the payload, and returns the place for that. NULL is a drop, and is counted. */
void *mrc_tx_begin(struct mrc_tx *tx);
/* Keeps the packet, in case the next can join it. Unless it joins, a flush must come first. */
void mrc_tx_finish(struct mrc_tx *tx);
/* Sends what is kept. Returns false if the host's own queue is full or congested. */
bool mrc_tx_flush(struct mrc_tx *tx);

static inline void mrc_tx_send(struct mrc_tx *tx)
{
	mrc_tx_finish(tx);
	mrc_tx_flush(tx);
}

static inline void mrc_tx_cancel(struct mrc_tx *tx)
{
	kfree_skb(tx->skb);
}

/* Counts why a packet goes no further. Returns false, for a check to pass on. */
static inline bool mrc_rx_drop(const struct mrc_rx *rx, enum mrc_counter reason)
{
	mrc_device_count(rx->dev, reason);
	return false;
}

static inline u32 mrc_rx_payload_offset(const struct mrc_rx *rx)
{
	u32 padded = rx->packet.payload_length + mrc_wire_padding(rx->packet.payload_length);

	return rx->frame.udp_offset + rx->frame.length - MRC_ICRC_SIZE - padded;
}

/* A clone that may be kept for any time, as it keeps no netdev or namespace from going. */
static inline struct sk_buff *mrc_skb_keep(struct sk_buff *skb)
{
	/* It is charged by its truesize, so it must not keep a far larger page. */
	if (skb->head_frag && page_size(virt_to_head_page(skb->head)) > 2 * skb->truesize)
		skb = skb_copy(skb, GFP_ATOMIC | __GFP_NOWARN);
	else
		skb = skb_clone(skb, GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return NULL;
	skb_dst_drop(skb);
	nf_reset_ct(skb);
	skb_ext_reset(skb);
	skb->dev = NULL;
	return skb;
}

static inline bool mrc_rx_is_marked(const struct mrc_rx *rx)
{
	return (rx->frame.ip.traffic_class & MRC_ECN_MASK) == MRC_ECN_CE;
}

static inline u32 mrc_rx_entropy(const struct mrc_rx *rx)
{
	return mrc_entropy(rx->frame.ip.flow_label, rx->frame.source_port);
}

#endif /* MRC_NET_NET_H */
