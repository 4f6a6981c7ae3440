/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Within the floor: the way in. A packet passes untrack.c and hook.c, which both
 * ask classify.c whether it is ours, then decap.c if it is wrapped, receive.c and gather.c.
 */
#ifndef MRC_NET_RX_H
#define MRC_NET_RX_H

#include "net/netif.h"

#define MRC_ICMP_HEADER_SIZE 8

struct mrc_input_routes;

/* The frame must reach beyond the UDP header. */
static inline const u8 *mrc_rx_bth(const struct mrc_rx *rx)
{
	return rx->headers + rx->frame.udp_offset + MRC_UDP_SIZE;
}

/* Compares two pairs of IPv6 addresses, each a source and then a destination. */
static inline bool mrc_address_pairs_equal(const void *a, const void *b)
{
	const u64 *x = a, *y = b;

	return !((get_unaligned(x) ^ get_unaligned(y)) |
		 (get_unaligned(x + 1) ^ get_unaligned(y + 1)) |
		 (get_unaligned(x + 2) ^ get_unaligned(y + 2)) |
		 (get_unaligned(x + 3) ^ get_unaligned(y + 3)));
}

/* input_route.c. Both may sleep. The first fails with an error pointer. */
struct mrc_input_routes *mrc_input_routes_create(struct net *net);
void mrc_input_routes_destroy(struct net *net, struct mrc_input_routes *routes);

/* hook.c and untrack.c */
int mrc_hook_register(struct net *net);
void mrc_hook_unregister(struct net *net);
int mrc_untrack_register(struct net *net);
void mrc_untrack_unregister(struct net *net);

/* classify.c */
/* Fills in frame and headers. Returns false if the skb is not framed as MRC. */
bool mrc_rx_parse_frame(struct mrc_rx *rx);
/* These need skb, net, ifindex and l3mdev. If they return true, dev and frame are set. */
bool mrc_rx_is_our_packet(struct mrc_rx *rx, bool ipv6);
/* The frame is that of the packet which the error quotes. icmp gets the ICMP header. */
bool mrc_rx_is_our_error(struct mrc_rx *rx, bool ipv6, u8 *icmp);
/* Whether we sent a packet whose frame has been parsed. */
bool mrc_rx_is_our_own(struct mrc_rx *rx);

/* group.c. The device on whose netdev a packet has come for a group that it is in, or NULL. */
struct mrc_device *mrc_group_device(const struct mrc_rx *rx);

/* decap.c */
/* Whether the wrapper is that of an ip6tnl netdev, which must take it off itself. */
bool mrc_decap_is_for_a_tunnel(const struct mrc_rx *rx);
/* Consumes the skb. The inner packet comes to the hook anew. */
void mrc_decap_receive(const struct mrc_rx *rx);

/* receive.c */
/* Takes what the hook has found, which may be a burst. Consumes the skb. */
void mrc_rx_accept(struct mrc_rx *rx);
/* Checks one packet, and hands it up at once if it is sound. The skb stays the caller's. */
void mrc_rx_deliver(struct mrc_rx *rx);

/* gather.c */
int mrc_gather_init(void);
void mrc_gather_exit(void);
/* Where to parse the next packet of a burst, so that it need not be copied to be gathered. */
struct mrc_rx *mrc_gather_place(struct mrc_rx *like);
/* Hands up a sound packet, now or soon, and consumes its skb. more says that another follows. */
void mrc_gather_receive(const struct mrc_rx *rx, bool more);
/* Must follow the last of those, before softirqs are on again. */
void mrc_gather_pause(void);
/* Waits until all that has been received so far has been handed up. */
void mrc_gather_drain(void);

/* chaos.c */
void mrc_chaos_init(struct mrc_chaos *chaos);
void mrc_chaos_stop(struct mrc_chaos *chaos);
/* As mrc_rx_deliver(), but late, twice or not at all. */
void mrc_chaos_receive(struct mrc_rx *rx);

#endif /* MRC_NET_RX_H */
