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
};

struct mrc_route;

struct mrc_route_cache {
	/* Covers closed and changes to routes. Taken last, with softirqs off. */
	spinlock_t lock;
	bool closed;
	bool bypassed;
	struct mrc_route __rcu *routes[BIT(MRC_ROUTE_SLOT_BITS)];
};

/* What the QPs with one flow and one EV profile share. It is freed by RCU. */
struct mrc_peer {
	/* flow.net is not counted: it is valid under RCU until the cache is closed. */
	struct mrc_flow flow;
	struct mrc_ev_profile *profile;
	struct mrc_verifier *verifier;	/* if its QPs have an SRv6 profile by default */
	struct mrc_route_cache cache;
	u32 off_link_ports;
	/* Its latest port status update. The two are not read as one. */
	u32 down_ports;
	unsigned long heard;
	unsigned int users;
	struct hlist_node node;
	struct list_head profile_node;
	struct rcu_head rcu;
	struct mrc_paths paths;
	struct mrc_ev_health health[];
};

/* peer.c. These need RCU. */
u32 mrc_peer_down_ports(const struct mrc_peer *peer);
u32 mrc_peer_avoided_ports(const struct mrc_peer *peer);
struct mrc_peer *mrc_peer_find(const struct mrc_flow *flow);
void mrc_peers_hear_ports(const struct mrc_flow *flow, u32 reachable);

/* These may sleep. visit is called under RCU, with softirqs off. */
void mrc_peers_visit(struct mrc_device *dev, void (*visit)(struct mrc_peer *peer));
void mrc_peers_leave(const struct net *net);

/* route.c */
void mrc_route_cache_init(struct mrc_route_cache *cache, const struct mrc_flow *flow);
void mrc_route_cache_close(struct mrc_route_cache *cache);
/* A counted route, or an error pointer. */
struct dst_entry *mrc_route_lookup(const struct mrc_flow *flow, const struct mrc_way *way);
/* The same, but unless it sets counted, the route is the cache's and lasts while RCU does. */
struct dst_entry *mrc_route_of_peer(struct mrc_peer *peer, const struct mrc_way *way,
				    bool *counted);

/* health.c */
void mrc_health_join(struct mrc_peer *peer);
void mrc_health_leave(struct mrc_peer *peer);
/* Needs the profile's lock. */
void mrc_health_reset(struct mrc_peer *peer, u32 slot);

#endif /* MRC_NET_PEER_H */
