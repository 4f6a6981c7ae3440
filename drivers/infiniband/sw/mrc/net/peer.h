/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef MRC_NET_PEER_H
#define MRC_NET_PEER_H

#include <net/ipv6.h>

#include "device.h"

#define MRC_ROUTE_SLOT_BITS 6

/* The two ends of a conversation. IPv4 addresses are mapped. */
struct mrc_flow {
	struct mrc_device *dev;
	struct net *net;
	struct in6_addr local;
	struct in6_addr remote;
	int ifindex;		/* only if remote is link-local */
	int oif;		/* the netdev that packets must leave by, or 0 */
	int l3mdev;		/* the ifindex of the VRF that they must stay in, or 0 */
};

struct mrc_route;

struct mrc_route_cache {
	/* Covers closed and changes to routes. Taken last, with softirqs off. */
	spinlock_t lock;
	bool closed;
	bool bypassed;
	/* Control packets have a DSCP of their own, and so the second half. */
	struct mrc_route __rcu *routes[2 * BIT(MRC_ROUTE_SLOT_BITS)];
};

/* In the masks, bit N is port N. */
struct mrc_port_status {
	/* Covers changes to all here. Taken last, with softirqs off. */
	spinlock_t lock;
	/* What the peer has told us. */
	u32 down;
	u16 probe_sequence;
	unsigned long probe_due;
	/* What we are telling it. */
	u32 announced;
	u16 update_sequence;
	u8 updates;
	bool answered;
	unsigned long update_due;
};

/* What the QPs with one flow and one EV profile share. It is freed by RCU. */
struct mrc_peer {
	/* flow.net is not counted: it is valid under RCU until the cache is closed. */
	struct mrc_flow flow;
	struct mrc_ev_profile *profile;
	struct mrc_verifier *verifier;	/* if its QPs have an SRv6 profile by default */
	struct mrc_route_cache cache;
	u32 off_link_ports;
	struct mrc_port_status status;
	unsigned int users;
	struct hlist_node node;
	struct list_head profile_node;
	struct rcu_head rcu;
	struct mrc_ev_set paths;
	struct mrc_ev_health health[];
};

/* peer.c. These need RCU. */
struct mrc_peer *mrc_peer_find(const struct mrc_flow *flow);
void mrc_peers_hear_ports(const struct mrc_flow *flow, u32 reachable);
void mrc_peers_take_answer(const struct mrc_flow *flow, u8 op, u16 id);

/* These may sleep. visit is called under RCU, with softirqs off. */
void mrc_peers_visit(struct mrc_device *dev, void (*visit)(struct mrc_peer *peer));
void mrc_peers_leave(const struct net *net);

/* route.c */
void mrc_route_cache_init(struct mrc_route_cache *cache, const struct mrc_flow *flow);
void mrc_route_cache_close(struct mrc_route_cache *cache);
/* A counted route, or an error pointer. */
struct dst_entry *mrc_route_lookup(const struct mrc_flow *flow, const struct mrc_way *way, u8 dscp);
/* The same, but unless it sets counted, the route is the cache's and lasts while RCU does. */
struct dst_entry *mrc_route_of_peer(struct mrc_peer *peer, const struct mrc_way *way, u8 dscp,
				    bool *counted);
/* Whether an arriving IPv6 packet is for this host. If so, the second gives it its route. */
bool mrc_route_is_local(const struct sk_buff *skb);
bool mrc_route_set_local(struct sk_buff *skb);

/* port_status.c */
/* The sibling, if there is one, has the same flow and another profile. */
void mrc_port_status_init(struct mrc_peer *peer, const struct mrc_peer *sibling);
void mrc_port_status_hear(struct mrc_peer *peer, u32 reachable);
void mrc_port_status_take_answer(struct mrc_peer *peer, u8 op, u16 id);
void mrc_port_status_work(struct work_struct *work);
u32 mrc_peer_down_ports(const struct mrc_peer *peer);
/* Those that cannot reach it from this end, and then with those that it has reported down. */
u32 mrc_peer_closed_ports(const struct mrc_peer *peer);
u32 mrc_peer_avoided_ports(const struct mrc_peer *peer);

/* health.c */
void mrc_health_join(struct mrc_peer *peer);
void mrc_health_leave(struct mrc_peer *peer);
/* Needs the profile's lock. */
void mrc_health_reset(struct mrc_peer *peer, u32 slot);

#endif /* MRC_NET_PEER_H */
