// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Answers EV probes and port status updates, which need no QP (spec 7.3). */

#include <linux/random.h>
#include <rdma/ib_addr.h>

#include "net/net.h"

/* Anyone may ask, so the answers are bounded. */
#define ANSWERS_PER_SECOND 100000

static bool may_answer(struct mrc_device *dev)
{
	unsigned long now = jiffies;

	if (READ_ONCE(dev->endpoint_jiffy) != now) {
		WRITE_ONCE(dev->endpoint_jiffy, now);
		atomic_set(&dev->endpoint_answers, 0);
	}
	return atomic_inc_return(&dev->endpoint_answers) <= ANSWERS_PER_SECOND / HZ;
}

static void answer(const struct mrc_rx *rx, const struct mrc_flow *flow, u64 arrived_ns)
{
	const struct mrc_packet *request = &rx->packet;
	struct mrc_output out = {
		.packet.opcode = MRC_OP_ENDPOINT_RESPONSE,
		.packet.pkey = MRC_DEFAULT_PKEY,
		.packet.dest_qpn = MRC_ENDPOINT_QPN,
		.packet.psn = (u16)request->psn,
		.packet.endpoint.op = request->endpoint.op,
		.traffic = MRC_CLASS_CONTROL,
	};
	struct dst_entry *dst;
	struct mrc_path path;

	mrc_path_init(&path, get_random_u32());
	out.entropy = mrc_path_pick(&path);
	dst = mrc_flow_route(flow, out.entropy);
	if (IS_ERR(dst)) {
		mrc_device_count(rx->dev, MRC_CNT_TX_NO_ROUTE);
		return;
	}

	out.packet.timestamp.value =
		mrc_wire_reply_timestamp(&request->timestamp, ktime_get_ns() - arrived_ns);
	mrc_device_count(rx->dev, MRC_CNT_TX_ENDPOINT_RESPONSES);
	mrc_transmit_on(rx->dev, flow, dst, &out);
	dst_release(dst);
}

void mrc_endpoint_receive(const struct mrc_rx *rx, u64 arrived_ns)
{
	const struct mrc_packet *packet = &rx->packet;
	struct mrc_flow flow = { .net = rx->net };

	memcpy(&flow.local, rx->frame.ip.destination, sizeof(flow.local));
	memcpy(&flow.remote, rx->frame.ip.source, sizeof(flow.remote));
	if (ipv6_addr_type(&flow.remote) & IPV6_ADDR_LINKLOCAL)
		flow.ifindex = rx->ifindex;

	if (packet->dest_qpn != MRC_ENDPOINT_QPN) {
		mrc_device_count(rx->dev, MRC_CNT_RX_UNKNOWN_QP);
	} else if (packet->opcode != MRC_OP_ENDPOINT_REQUEST ||
		   packet->endpoint.op > MRC_ENDPOINT_EV_PROBE) {
		mrc_device_count(rx->dev, MRC_CNT_RX_BAD_ENDPOINT_OP);
	} else if (rdma_is_multicast_addr(&flow.remote) ||
		   ipv6_addr_v4mapped(&flow.remote) != ipv6_addr_v4mapped(&flow.local)) {
		/* The stack has not checked the inner header of an SRv6 packet. */
		mrc_device_count(rx->dev, MRC_CNT_RX_WRONG_ADDRESS);
	} else if (!may_answer(rx->dev)) {
		mrc_device_count(rx->dev, MRC_CNT_RX_RATE_LIMITED);
	} else {
		mrc_device_count(rx->dev, MRC_CNT_RX_ENDPOINT_REQUESTS);
		answer(rx, &flow, arrived_ns);
	}
}
