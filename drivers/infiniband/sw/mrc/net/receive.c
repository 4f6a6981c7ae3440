// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks a packet and takes it to its QP. */

#include <net/ip6_checksum.h>

#include "net/respond.h"
#include "net/trace.h"

#define PKEY_PARTITION 0x7fff

bool mrc_rx_parse_frame(struct mrc_rx *rx)
{
	struct sk_buff *skb = rx->skb;

	rx->headers = skb_header_pointer(skb, 0, min_t(u32, skb->len, sizeof(rx->copy)), rx->copy);
	return rx->headers && mrc_frame_parse(&rx->frame, rx->headers, skb->len);
}

static bool drop(const struct mrc_rx *rx, enum mrc_counter reason)
{
	mrc_device_count(rx->dev, reason);
	return false;
}

/* A plane that has just been disabled still takes what is on its way, and says so. */
static bool port_admits(struct mrc_rx *rx)
{
	const struct mrc_ports *ports = &rx->dev->ports;

	rx->port = mrc_port_of(rx->dev, rx->net, rx->ifindex);
	rx->always_skip = rx->port && !(READ_ONCE(ports->enabled) & BIT(rx->port));
	if (unlikely(rx->always_skip) &&
	    !(READ_ONCE(ports->open) &&
	      time_before(jiffies, READ_ONCE(ports->port[rx->port].drains_until))))
		return drop(rx, MRC_CNT_RX_PORT_DISABLED);
	mrc_device_count(rx->dev, MRC_CNT_PORT_RX(rx->port));
	return true;
}

/* MRC sends no checksum (spec 7.5.5.2), but a right one does no harm. */
static bool checksum_is_right(const struct mrc_rx *rx)
{
	const struct mrc_frame *frame = &rx->frame;
	struct in6_addr source, destination;
	__wsum sum;

	if (likely(!frame->checksum) || rx->skb->ip_summed == CHECKSUM_PARTIAL)
		return true;

	memcpy(&source, frame->ip.source, sizeof(source));
	memcpy(&destination, frame->ip.destination, sizeof(destination));
	sum = skb_checksum(rx->skb, frame->udp_offset, frame->length, 0);
	/* Mapping adds only 0xffff to an IPv4 address, which the sum ignores. */
	return !csum_ipv6_magic(&source, &destination, frame->udp_length, IPPROTO_UDP, sum);
}

static bool check_udp_length(const struct mrc_rx *rx)
{
	const struct mrc_packet *packet = &rx->packet;
	const struct mrc_frame *frame = &rx->frame;

	if (likely(frame->udp_length == frame->length))
		return true;
	if (frame->udp_length < frame->length)
		return drop(rx, MRC_CNT_RX_BAD_LENGTH);
	/* It gives the length of the packet that was trimmed (spec 7.5.5.6). */
	if (packet->opcode == MRC_OP_NACK && mrc_nack_is_trim(packet->nack.reason))
		return true;
	return drop(rx, MRC_CNT_RX_TRUNCATED);
}

static bool check_packet(struct mrc_rx *rx, bool trimmed)
{
	const u8 *bth = rx->headers + rx->frame.udp_offset + MRC_UDP_SIZE;
	u32 length = rx->frame.length - MRC_UDP_SIZE;
	struct mrc_packet *packet = &rx->packet;

	switch (trimmed ? mrc_wire_parse_trimmed(packet, bth, length) :
			  mrc_wire_parse(packet, bth, length)) {
	case MRC_PARSED:
		break;
	case MRC_PARSE_TRUNCATED:
		return drop(rx, MRC_CNT_RX_TRUNCATED);
	case MRC_PARSE_BAD_LENGTH:
		return drop(rx, rx->frame.udp_length > rx->frame.length ? MRC_CNT_RX_TRUNCATED :
									   MRC_CNT_RX_BAD_LENGTH);
	case MRC_PARSE_BAD_VERSION:
		return drop(rx, MRC_CNT_RX_BAD_VERSION);
	}

	if (trimmed && !mrc_opcode_is_write(packet->opcode))
		return drop(rx, MRC_CNT_RX_TRIMMED);
	if (!trimmed) {
		if (!check_udp_length(rx))
			return false;
		if (!checksum_is_right(rx))
			return drop(rx, MRC_CNT_RX_BAD_CHECKSUM);
		if (!mrc_icrc_is_right(rx))
			return drop(rx, MRC_CNT_RX_BAD_ICRC);
	}

	/* The specification names no key for the packets that MRC adds. */
	if ((mrc_opcode_is_write(packet->opcode) || packet->opcode == MRC_OP_ACK) &&
	    (packet->pkey ^ MRC_DEFAULT_PKEY) & PKEY_PARTITION)
		return drop(rx, MRC_CNT_RX_BAD_PKEY);
	return true;
}

static bool qp_admits(const struct mrc_qp *qp, const struct mrc_rx *rx, bool state_fits)
{
	const struct mrc_flow *flow;

	lockdep_assert_held(&qp->lock);

	if (!state_fits)
		return drop(rx, MRC_CNT_RX_BAD_STATE);

	/* Once the cache is closed, another namespace may have taken the memory of flow->net. */
	flow = &qp->connection.peer->flow;
	if (READ_ONCE(qp->connection.peer->cache.closed) || !net_eq(flow->net, rx->net) ||
	    flow->l3mdev != rx->l3mdev || (flow->ifindex && flow->ifindex != rx->ifindex) ||
	    memcmp(&flow->remote, rx->frame.ip.source, sizeof(flow->remote)) ||
	    memcmp(&flow->local, rx->frame.ip.destination, sizeof(flow->local)))
		return drop(rx, MRC_CNT_RX_WRONG_ADDRESS);
	return true;
}

/* Spec 9.3.1. The last hop is common to all paths, so its trims blame none. */
static void trace_path_feedback(const struct mrc_qp *qp, const struct mrc_packet *packet)
{
	if (packet->opcode == MRC_OP_SACK && packet->sack.mark)
		trace_mrc_ev_state(qp, packet->sack.entropy,
				   packet->sack.mark == MRC_MARK_ALWAYS_SKIP);
	else if (packet->opcode == MRC_OP_NACK && packet->nack.reason == MRC_NACK_TRIMMED)
		trace_mrc_ev_state(qp, packet->nack.entropy, false);
}

static void receive_reply(struct mrc_qp *qp, const struct mrc_rx *rx)
{
	struct mrc_env env;

	mrc_qp_lock(qp, &env);
	if (qp_admits(qp, rx, mrc_qp_sends(qp))) {
		mrc_requester_on_reply(&qp->requester, &env, &rx->packet);
		trace_path_feedback(qp, &rx->packet);
		mrc_qp_pump(qp, &env);
	}
	mrc_qp_unlock(qp);
}

static void receive_request(struct mrc_qp *qp, const struct mrc_rx *rx, u8 refusal)
{
	struct mrc_env env;

	mrc_qp_lock(qp, &env);
	if (qp_admits(qp, rx, mrc_qp_receives(qp)))
		mrc_qp_respond_and_unlock(qp, &env, rx, refusal);
	else
		mrc_qp_unlock(qp);
}

void mrc_receive(struct mrc_rx *rx)
{
	u8 trim = mrc_settings_trim_reason(mrc_device_settings(rx->dev),
					   rx->frame.ip.traffic_class >> MRC_DSCP_SHIFT);
	struct mrc_qp *qp;
	u8 opcode;

	if (!port_admits(rx) || !check_packet(rx, trim))
		return;
	trace_mrc_receive(rx->dev, &rx->packet, mrc_rx_entropy(rx), rx->frame.ip.traffic_class);

	opcode = rx->packet.opcode;
	if (opcode == MRC_OP_ENDPOINT_REQUEST || opcode == MRC_OP_ENDPOINT_RESPONSE) {
		mrc_endpoint_receive(rx, ktime_get_ns());
		return;
	}

	qp = xa_load(&rx->dev->qps, rx->packet.dest_qpn);
	if (!qp)
		drop(rx, MRC_CNT_RX_UNKNOWN_QP);
	else if (opcode == MRC_OP_SACK || opcode == MRC_OP_NACK || opcode == MRC_OP_ACK)
		receive_reply(qp, rx);
	else
		receive_request(qp, rx, trim ?: rx->refusal);
}
