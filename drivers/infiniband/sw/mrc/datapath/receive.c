// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes a sound packet to its QP, if that is connected to where it came from. */

#include "datapath/datagram.h"
#include "datapath/respond.h"

static bool mrc_qp_admits(const struct mrc_qp *qp, const struct mrc_rx *rx, bool state_fits)
{
	const struct mrc_flow *flow;

	lockdep_assert_held(&qp->lock);

	if (!state_fits || qp->kind == MRC_QP_KIND_UD)
		return mrc_rx_drop(rx, MRC_CNT_RX_BAD_STATE);

	/* Once the cache is closed, another namespace may have taken the memory of flow->net. */
	flow = &qp->connection.dest->flow;
	if (mrc_route_cache_is_closed(&qp->connection.dest->routes) ||
	    !net_eq(flow->net, rx->net) || flow->l3mdev != rx->l3mdev ||
	    (flow->ifindex && flow->ifindex != rx->ifindex) ||
	    memcmp(&flow->remote, rx->frame.ip.source, sizeof(flow->remote)) ||
	    memcmp(&flow->local, rx->frame.ip.destination, sizeof(flow->local)))
		return mrc_rx_drop(rx, MRC_CNT_RX_WRONG_ADDRESS);
	return true;
}

/* Spec 9.3.1. The last hop is common to all paths, so its trims blame none. */
static void mrc_qp_trace_ev_state(const struct mrc_qp *qp, const struct mrc_packet *packet)
{
	if (mrc_opcode_carries(packet->opcode, MRC_HEADER_SETH) && packet->sack.mark)
		trace_mrc_ev_state(qp->dev, qp->qpn, packet->sack.entropy,
				   packet->sack.mark == MRC_MARK_ALWAYS_SKIP);
	else if (mrc_packet_is_trim_nack(packet) && packet->nack.reason == MRC_NACK_TRIMMED)
		trace_mrc_ev_state(qp->dev, qp->qpn, packet->nack.entropy, false);
}

static void mrc_qp_receive_reply(struct mrc_qp *qp, const struct mrc_rx *rx)
{
	bool of_responses = mrc_opcode_has(rx->packet.opcode, MRC_OPCODE_RESPONSE_STREAM);
	struct mrc_env env;

	mrc_qp_lock(qp, &env);
	if (mrc_qp_admits(qp, rx, of_responses ? mrc_qp_answers(qp) : mrc_qp_sends(qp))) {
		if (of_responses)
			mrc_qp_take_response_reply(qp, &env, &rx->packet);
		else
			mrc_requester_on_reply(&qp->requester, &env, &rx->packet);
		mrc_qp_trace_ev_state(qp, &rx->packet);
		mrc_sched_kick(qp, &env);
	}
	mrc_qp_unlock(qp);
}

/* Returns how many of the packets it has taken or dropped, which is at least one. */
static u32 mrc_qp_receive_run(struct mrc_qp *qp, const struct mrc_rx *rx, u32 count)
{
	bool responses = mrc_opcode_has(rx->packet.opcode, MRC_OPCODE_RESPONSE_STREAM);
	struct mrc_env env;

	mrc_qp_lock(qp, &env);
	if (!mrc_qp_admits(qp, rx, responses ? mrc_qp_sends(qp) : mrc_qp_receives(qp))) {
		mrc_qp_unlock(qp);
		return 1;
	}
	if (responses)
		return mrc_qp_take_responses_and_unlock(qp, &env, rx, count);
	return mrc_qp_respond_and_unlock(qp, &env, rx, count);
}

void mrc_datapath_receive(const struct mrc_rx *rx, u32 count)
{
	enum mrc_packet_kind kind = mrc_opcode_kind(rx->packet.opcode);
	struct mrc_qp *qp;
	u32 done = 0;

	if (kind == MRC_PACKET_ENDPOINT) {
		mrc_endpoint_receive(rx, ktime_get_ns());
		return;
	}
	if (kind == MRC_PACKET_DATAGRAM) {
		mrc_datagram_receive(rx);
		return;
	}

	qp = mrc_qp_find(rx->dev, rx->packet.dest_qpn);
	if (!qp)
		mrc_device_count_many(rx->dev, MRC_CNT_RX_UNKNOWN_QP, count);
	else if (kind == MRC_PACKET_REPLY)
		mrc_qp_receive_reply(qp, rx);
	else
		while (done < count)
			done += mrc_qp_receive_run(qp, rx + done, count - done);
}

bool mrc_datapath_has_qp(const struct mrc_device *dev, u32 qpn)
{
	return mrc_qp_find(dev, qpn);
}
