/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The network side. Packets are handled under RCU, with softirqs off. */
#ifndef MRC_NET_NET_H
#define MRC_NET_NET_H

#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/skbuff.h>
#include <net/dst.h>
#include <net/ipv6.h>

#include "net/frame.h"
#include "net/peer.h"
#include "qp.h"

#define MRC_ICMP_HEADER_SIZE 8

/* A packet that is ours. */
struct mrc_rx {
	struct mrc_device *dev;
	struct net *net;
	struct sk_buff *skb;	/* its data starts at the first IP header */
	int ifindex;
	int l3mdev;		/* the ifindex of its VRF, or 0 */
	u8 port;		/* on which it came, or 0 */
	bool always_skip;		/* that port is disabled and draining */
	u8 refusal;		/* enum mrc_nack_reason: chaos wants it NACKed */
	struct mrc_frame frame;
	struct mrc_packet packet;
	const u8 *headers;	/* in the skb if they are linear, else in copy */
	u8 copy[MRC_MAX_FRAME + MRC_MAX_HEADERS];
};

/* address.c: which device a local address belongs to. */
int mrc_addresses_init(void);
void mrc_addresses_exit(void);
/*
 * The device that has the address, in the packet's VRF, and its UDP port. Of several,
 * prefers one that has the QP, then the interface.
 */
struct mrc_device *mrc_address_find(const struct mrc_rx *rx, const u8 *address, u32 qpn);
bool mrc_address_belongs(const struct mrc_device *dev, const struct net *net, const u8 *address);
/* A counted reference to the namespace of a GID's netdev, or NULL. */
struct net *mrc_gid_get_net(const struct ib_gid_attr *attr, int *ifindex);
/*
 * Sets oif and l3mdev from the netdev that has the local address. Of several, prefers
 * ifindex, then its VRF. Needs RCU. Returns false if the address is not the device's.
 */
bool mrc_flow_bind(struct mrc_flow *flow, int ifindex);
/* The flow on which to answer a packet. */
void mrc_rx_flow(const struct mrc_rx *rx, struct mrc_flow *flow);
/* These two may sleep, and give -EADDRINUSE if another socket has the UDP port. */
int mrc_flow_hold_port(const struct mrc_flow *flow);
int mrc_addresses_move_port(struct mrc_device *dev, u16 udp_port);

/* socket.c: holds UDP ports. The caller must put a socket before its namespace is taken apart. */
struct mrc_socket *mrc_socket_get(struct net *net, u16 port);
void mrc_socket_put(struct mrc_socket *socket);

/* RoCE's is never held, as rxe could not be loaded after us. */
static inline bool mrc_udp_port_is_shared(u16 port)
{
	return port == ROCE_V2_UDP_DPORT;
}

/* hook.c: takes our packets from the stack. */
int mrc_hook_register(struct net *net);
void mrc_hook_unregister(struct net *net);
/* These need skb, net, ifindex and l3mdev. If they return true, dev and frame are set. */
bool mrc_hook_is_our_packet(struct mrc_rx *rx, bool ipv6);
/* The frame is that of the packet which the error quotes. icmp gets the ICMP header. */
bool mrc_hook_is_our_error(struct mrc_rx *rx, bool ipv6, u8 *icmp);
/* Whether we sent a packet whose frame has been parsed. */
bool mrc_hook_is_our_own(struct mrc_rx *rx);

/* untrack.c */
int mrc_untrack_register(struct net *net);
void mrc_untrack_unregister(struct net *net);

static inline void mrc_untrack(struct sk_buff *skb)
{
	nf_reset_ct(skb);
	skb_set_nfct(skb, IP_CT_UNTRACKED);
}

/* decap.c */
/* Whether the wrapper is that of an ip6tnl netdev, which must take it off itself. */
bool mrc_decap_is_for_a_tunnel(const struct mrc_rx *rx);
/* Consumes the skb. The inner packet comes to the hook anew. */
void mrc_decap_receive(const struct mrc_rx *rx);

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

/* A clone that may be kept for any time, as it keeps no netdev or namespace from going. */
static inline struct sk_buff *mrc_skb_keep(struct sk_buff *skb)
{
	skb = skb_clone(skb, GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return NULL;
	skb_dst_drop(skb);
	nf_reset_ct(skb);
	skb_ext_reset(skb);
	skb->dev = NULL;
	return skb;
}

/* chaos.c */
void mrc_chaos_init(struct mrc_device *dev);
void mrc_chaos_stop(struct mrc_device *dev);
void mrc_chaos_seed(struct mrc_device *dev, u32 seed);
/* As mrc_receive(), but late, twice or not at all. */
void mrc_chaos_receive(struct mrc_rx *rx);

/* records.c */
extern struct mrc_pool mrc_records;
int mrc_records_init(void);
void mrc_records_exit(void);

/* reorder.c */
int mrc_reorder_init(struct mrc_device *dev);
void mrc_reorder_free(struct mrc_device *dev);

/* endpoint.c */
void mrc_endpoint_receive(const struct mrc_rx *rx, u64 arrived_ns);
/* Cancels the requests that await an answer, and waits until they are withdrawn. */
void mrc_endpoint_stop(struct mrc_device *dev);
/* Sends a request that nobody awaits, unless the peer's profile has no EV on the port. */
void mrc_endpoint_send_on_port(struct mrc_peer *peer, u8 op, u16 id, u8 port, u32 port_mask);

/* pump.c */
struct mrc_sent mrc_qp_send_round(struct mrc_qp *qp, struct mrc_env *env) __must_hold(&qp->lock);

/* worker.c */
int mrc_workers_init(void);
void mrc_workers_exit(void);
void mrc_qp_init_workers(struct mrc_qp *qp);
void mrc_qp_stop_workers(struct mrc_qp *qp);
/* Needs the lock. Does nothing if the QP has all that it can use. */
void mrc_qp_add_worker(struct mrc_qp *qp);
/* Needs the lock. Returns true if a worker will restart the timer that has fired. */
bool mrc_qp_defer_timer(struct mrc_qp *qp);

/* port.c */
void mrc_ports_init(struct mrc_device *dev, struct net_device *const *netdevs);
void mrc_ports_free(struct mrc_device *dev);
/* These three need a registered device. */
void mrc_ports_update(struct mrc_device *dev);
void mrc_port_enable(struct mrc_device *dev, u8 port, bool enabled);
/* Lets go of a netdev that is being deleted, unless it is the last: then returns false. */
bool mrc_ports_unplug(struct mrc_device *dev, const struct net_device *netdev);
/* These two need RCU. The first netdev, whose namespace is the device's, or NULL. */
struct net_device *mrc_device_netdev(const struct mrc_device *dev);
u8 mrc_port_of(const struct mrc_device *dev, const struct net *net, int ifindex);

/* way.c */
/* Sets all but the port. wire has MRC_EV_SIZE bytes, of which the format uses size. */
void mrc_way_from_ev(struct mrc_way *way, enum mrc_format_mode mode, const u8 *wire, u32 size,
		     u32 slot);
/* What goes into the headers for an EV of a profile that is neither auto nor SRv6. */
u32 mrc_ev_entropy(const struct mrc_ev_profile *profile, const struct mrc_way *way, bool ipv4);
/* For a profile that is not auto. Returns false if the slot is denied. */
bool mrc_way_from_slot(struct mrc_way *way, const struct mrc_ev_profile *profile, u32 slot);
/* Returns false if the packet's slot is denied, or not yet known to lead to the peer. */
bool mrc_way_to_peer(struct mrc_way *way, const struct mrc_peer *peer,
		     const struct mrc_output *out);

/* transmit.c */
/* Sends a packet that has no payload, with no connection and no cached route. */
void mrc_transmit_once(const struct mrc_flow *flow, const struct mrc_way *way, u8 dscp,
		       const struct mrc_output *out);
/* Only a payload needs the QP. Returns false only if the payload's memory is gone. */
bool mrc_transmit(const struct mrc_qp *qp, const struct mrc_connection *connection,
		  const struct mrc_output *out);

/* icrc.c */
/* Fills in the last four bytes of a linear packet. */
void mrc_icrc_seal(const struct mrc_frame *frame, u8 *bytes);
bool mrc_icrc_is_right(const struct mrc_rx *rx);

#endif /* MRC_NET_NET_H */
