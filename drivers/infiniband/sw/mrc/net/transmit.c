// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Builds packets and hands them to the IP stack, so that the firewall,
 * neighbours and queueing disciplines all apply. A packet may stay queued for
 * ever, so it holds a copy of its payload and nothing of the driver's.
 */

#include <net/ip.h>
#include <net/ip6_route.h>
#include <net/route.h>

#include "net/net.h"
#include "net/trace.h"

struct envelope {
	const struct mrc_flow *flow;
	const struct mrc_connection *connection;
	struct mrc_way way;
	u8 traffic_class;
	struct dst_entry *dst;
	struct mrc_frame frame;
};

static u8 traffic_class(const struct mrc_settings *settings,
			const struct mrc_connection *connection, enum mrc_class traffic)
{
	u8 dscp;

	if (traffic == MRC_CLASS_CONTROL)
		return settings->dscp[MRC_DSCP_CONTROL] << MRC_DSCP_SHIFT;
	if (traffic == MRC_CLASS_PROBE)
		return connection->dscp << MRC_DSCP_SHIFT | MRC_ECN_ECT0;

	dscp = mrc_settings_dscp_or(settings, MRC_DSCP_NO_TRIM, connection->dscp);
	if (connection->trimmable)
		dscp = mrc_settings_dscp_or(settings, MRC_DSCP_TRIMMABLE, dscp);
	if (traffic == MRC_CLASS_RESEND)
		dscp = mrc_settings_dscp_or(settings, MRC_DSCP_RESEND, dscp);
	return dscp << MRC_DSCP_SHIFT | MRC_ECN_ECT0;
}

static void encapsulate(struct mrc_frame *frame, const struct mrc_way *way)
{
	frame->framing = way->with_srh ? MRC_FRAME_SRV6_SRH : MRC_FRAME_SRV6;
	frame->outer = frame->ip;
	memcpy(frame->outer.destination, &way->outer, sizeof(way->outer));
	memcpy(frame->segment, &way->segment, sizeof(way->segment));
	/* A segment that repeats the destination only records it (spec 9.3.5). */
	frame->segments_left = !ipv6_addr_equal(&way->outer, &way->segment);
}

static void address(struct envelope *envelope, const struct mrc_output *out)
{
	const struct mrc_connection *connection = envelope->connection;
	const struct mrc_settings *settings = mrc_device_settings(envelope->flow->dev);
	const struct mrc_flow *flow = envelope->flow;
	struct mrc_frame *frame = &envelope->frame;
	bool ipv4 = ipv6_addr_v4mapped(&flow->remote);

	frame->framing = ipv4 ? MRC_FRAME_IPV4 : MRC_FRAME_IPV6;
	memcpy(frame->ip.source, &flow->local, sizeof(frame->ip.source));
	memcpy(frame->ip.destination, &flow->remote, sizeof(frame->ip.destination));
	frame->ip.flow_label = ipv4 ? 0 : mrc_entropy_label(envelope->way.entropy);
	frame->ip.traffic_class = envelope->traffic_class;
	frame->ip.hop_limit = connection->hop_limit;
	if (!frame->ip.hop_limit)
		frame->ip.hop_limit = ipv4 ? ip4_dst_hoplimit(envelope->dst) :
					     ip6_dst_hoplimit(envelope->dst);
	if (envelope->way.srv6)
		encapsulate(frame, &envelope->way);

	frame->source_port = mrc_entropy_port(envelope->way.entropy);
	frame->destination_port = settings->udp_port;
	frame->length = mrc_wire_udp_length(&out->packet);
	frame->udp_length = max(out->udp_length, frame->length);
	frame->checksum = 0;
}

/* Returns a packet that lacks only its payload and iCRC, or NULL. */
static struct sk_buff *build(struct envelope *envelope, const struct mrc_packet *packet)
{
	struct mrc_frame *frame = &envelope->frame;
	struct dst_entry *dst = envelope->dst;
	const struct net_device *netdev = READ_ONCE(dst->dev);
	u32 headroom = LL_RESERVED_SPACE(netdev) + dst->header_len;
	u32 length = mrc_frame_size(frame) - MRC_UDP_SIZE + frame->length;
	u32 padding = mrc_wire_padding(packet->payload_length);
	struct sk_buff *skb;
	u8 *bytes;

	/* The peer would not reassemble fragments. */
	if (length > dst_mtu(dst)) {
		mrc_device_count(envelope->flow->dev, MRC_CNT_TX_TOO_BIG);
		return NULL;
	}

	skb = alloc_skb(headroom + length + READ_ONCE(netdev->needed_tailroom),
			GFP_ATOMIC | __GFP_NOWARN);
	if (!skb) {
		mrc_device_count(envelope->flow->dev, MRC_CNT_TX_NO_MEMORY);
		return NULL;
	}

	skb_reserve(skb, headroom);
	bytes = skb_put(skb, length);
	mrc_frame_build(frame, bytes);
	mrc_wire_build(packet, bytes + frame->udp_offset + MRC_UDP_SIZE);
	memset(bytes + length - MRC_ICRC_SIZE - padding, 0, padding);
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, frame->udp_offset);
	return skb;
}

static void send(const struct envelope *envelope, const struct mrc_output *out,
		 struct sk_buff *skb)
{
	u32 entropy = mrc_entropy(envelope->frame.ip.flow_label, envelope->frame.source_port);
	u8 class = envelope->frame.ip.traffic_class;
	struct mrc_device *dev = envelope->flow->dev;
	struct net *net = envelope->flow->net;
	int result;

	trace_mrc_send(dev, &out->packet, entropy, class);
	if (out->traffic == MRC_CLASS_RESEND)
		trace_mrc_resend(dev, &out->packet, entropy, class);
	mrc_device_count(dev, MRC_CNT_PORT_TX(envelope->way.port));

	mrc_icrc_seal(&envelope->frame, skb->data);
	skb->priority = envelope->connection->priority;
	mrc_untrack(skb);
	skb_dst_set_noref(skb, envelope->dst);
	if (envelope->frame.framing == MRC_FRAME_IPV4)
		result = ip_local_out(net, NULL, skb);
	else
		result = ip6_local_out(net, NULL, skb);
	if (net_xmit_eval(result))
		mrc_device_count(dev, MRC_CNT_TX_DROPPED);
	if (result && envelope->connection->peer)
		mrc_ev_report(&envelope->connection->peer->paths, out->ev_index, MRC_FATE_PORT_FULL,
			      0);
}

static bool port_is_open(const struct envelope *envelope)
{
	u8 port = envelope->way.port;

	return !port || READ_ONCE(envelope->flow->dev->ports.open) & BIT(port);
}

/* Some routes choose the port themselves. Returns false if it is closed. */
static bool settle_port(struct envelope *envelope)
{
	const struct net_device *netdev = READ_ONCE(envelope->dst->dev);
	struct mrc_device *dev = envelope->flow->dev;

	if (!netif_carrier_ok(netdev))
		queue_work(system_highpri_wq, &dev->ports.checker);
	if (envelope->way.port && !envelope->flow->ifindex)
		return true;

	envelope->way.port = mrc_port_of(dev, envelope->flow->net, netdev->ifindex);
	return port_is_open(envelope);
}

static bool send_routed(struct envelope *envelope, const struct mrc_qp *qp,
			const struct mrc_output *out)
{
	const struct mrc_packet *packet = &out->packet;
	struct mrc_device *dev = envelope->flow->dev;
	struct sk_buff *skb;
	u8 *payload;

	if (IS_ERR(envelope->dst)) {
		mrc_device_count(dev, MRC_CNT_TX_NO_ROUTE);
		return true;
	}
	if (mrc_device_has_planes(dev) && !settle_port(envelope)) {
		mrc_device_count(dev, MRC_CNT_TX_NO_PATH);
		return true;
	}

	address(envelope, out);
	skb = build(envelope, packet);
	if (!skb)
		return true;

	payload = skb_transport_header(skb) + MRC_UDP_SIZE + mrc_wire_headers(packet);
	if (packet->payload_length &&
	    !mrc_qp_read_payload(qp, out->message, out->offset, payload, packet->payload_length)) {
		kfree_skb(skb);
		return false;
	}
	send(envelope, out, skb);
	return true;
}

void mrc_transmit_once(const struct mrc_flow *flow, const struct mrc_way *way, u8 dscp,
		       const struct mrc_output *out)
{
	const struct mrc_connection connection = { .dscp = dscp };
	struct envelope envelope = {
		.flow = flow,
		.connection = &connection,
		.way = *way,
		.traffic_class = traffic_class(mrc_device_settings(flow->dev), &connection,
					       out->traffic),
	};

	if (!port_is_open(&envelope)) {
		mrc_device_count(flow->dev, MRC_CNT_TX_NO_PATH);
		return;
	}
	envelope.dst = mrc_route_lookup(flow, way, envelope.traffic_class >> MRC_DSCP_SHIFT);
	send_routed(&envelope, NULL, out);
	if (!IS_ERR(envelope.dst))
		dst_release(envelope.dst);
}

bool mrc_transmit(const struct mrc_qp *qp, const struct mrc_connection *connection,
		  const struct mrc_output *out)
{
	struct mrc_peer *peer = connection->peer;
	struct envelope envelope;
	bool counted, readable;

	envelope.flow = &peer->flow;
	envelope.connection = connection;
	if (!mrc_way_to_peer(&envelope.way, peer, out) || !port_is_open(&envelope)) {
		mrc_device_count(peer->flow.dev, MRC_CNT_TX_NO_PATH);
		return true;
	}

	envelope.traffic_class = traffic_class(mrc_device_settings(peer->flow.dev), connection,
					       out->traffic);
	envelope.dst = mrc_route_of_peer(peer, &envelope.way,
					 envelope.traffic_class >> MRC_DSCP_SHIFT, &counted);
	readable = send_routed(&envelope, qp, out);
	if (counted)
		dst_release(envelope.dst);
	return readable;
}
