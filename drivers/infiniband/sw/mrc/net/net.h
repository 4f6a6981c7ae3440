/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The network side. Packets are handled under RCU, with softirqs off. */
#ifndef MRC_NET_NET_H
#define MRC_NET_NET_H

#include <linux/skbuff.h>
#include <net/ipv6.h>

#include "net/frame.h"
#include "qp.h"

/* The two ends of a conversation. IPv4 addresses are mapped. */
struct mrc_flow {
	struct net *net;
	struct in6_addr local;
	struct in6_addr remote;
	int ifindex;		/* only if remote is link-local */
};

/* A packet that is ours. */
struct mrc_rx {
	struct mrc_device *dev;
	struct net *net;
	struct sk_buff *skb;	/* its data starts at the first IP header */
	int ifindex;
	u8 refusal;		/* enum mrc_nack_reason: chaos wants it NACKed */
	struct mrc_frame frame;
	struct mrc_packet packet;
	const u8 *headers;	/* in the skb if they are linear, else in copy */
	u8 copy[MRC_MAX_FRAME + MRC_MAX_HEADERS];
};

/* address.c: which device a local address belongs to. */
int mrc_addresses_init(void);
void mrc_addresses_exit(void);
int mrc_address_add(const struct ib_gid_attr *attr, void **context);
int mrc_address_del(const struct ib_gid_attr *attr, void **context);
struct mrc_device *mrc_address_find(const struct net *net, const u8 *address, int ifindex);
/* A counted reference to the namespace of a GID's netdev, or NULL. */
struct net *mrc_gid_get_net(const struct ib_gid_attr *attr, int *ifindex);

/* hook.c: takes our packets from the stack. */
int mrc_hook_register(struct net *net);
void mrc_hook_unregister(struct net *net);

/* receive.c */
/* Fills in frame and headers. Returns false if the skb is not framed as MRC. */
bool mrc_rx_parse_frame(struct mrc_rx *rx);
/* Leaves the skb to the caller. */
void mrc_receive(struct mrc_rx *rx);

static inline u32 mrc_rx_payload_offset(const struct mrc_rx *rx)
{
	u32 padded = rx->packet.payload_length + mrc_wire_padding(rx->packet.payload_length);

	return rx->frame.udp_offset + rx->frame.length - MRC_ICRC_SIZE - padded;
}

/* chaos.c */
void mrc_chaos_init(struct mrc_device *dev);
void mrc_chaos_stop(struct mrc_device *dev);
void mrc_chaos_seed(struct mrc_device *dev, u32 seed);
/* As mrc_receive(), but late, twice or not at all. */
void mrc_chaos_receive(struct mrc_rx *rx);

/* place.c */
enum mrc_fault mrc_place(const struct mrc_qp *qp, const struct mrc_rx *rx);

/* endpoint.c */
void mrc_endpoint_receive(const struct mrc_rx *rx, u64 arrived_ns);

/* peer.c: routes. */
const struct mrc_flow *mrc_peer_flow(const struct mrc_peer *peer);
/* The cached route for an EV, valid until RCU is left, or NULL. */
struct dst_entry *mrc_peer_route(struct mrc_peer *peer, u32 entropy);
/* A counted route, or an error pointer. */
struct dst_entry *mrc_flow_route(const struct mrc_flow *flow, u32 entropy);
void mrc_peers_leave(const struct net *net);

/* transmit.c */
/* Sends a packet that has no payload along a given route. */
void mrc_transmit_on(struct mrc_device *dev, const struct mrc_flow *flow, struct dst_entry *dst,
		     const struct mrc_output *out);
/* Returns false only if the payload's memory is gone. */
bool mrc_transmit(const struct mrc_qp *qp, const struct mrc_connection *connection,
		  const struct mrc_output *out);

/* icrc.c */
void mrc_icrc_init(void);
void mrc_icrc_exit(void);
/* Fills in the last four bytes of a linear packet. */
void mrc_icrc_seal(const struct mrc_frame *frame, u8 *bytes);
bool mrc_icrc_is_right(const struct mrc_rx *rx);

#endif /* MRC_NET_NET_H */
