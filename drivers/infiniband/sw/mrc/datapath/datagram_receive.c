// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Acknowledges datagrams, and delivers each once to its UD QP. Anyone may have sent them. */

#include <rdma/ib_mad.h>

#include "datapath/datagram.h"
#include "datapath/respond.h"

/* The verbs put the IP header where InfiniBand has its GRH, and an IPv4 one at the end of that. */
static void mrc_datagram_grh(const struct mrc_rx *rx, union rdma_network_hdr *grh)
{
	const u8 *ip = rx->headers + rx->frame.ip_offset;

	if (rx->frame.framing == MRC_FRAME_IPV4) {
		memset(grh, 0, sizeof(*grh));
		memcpy(&grh->roce4grh, ip, sizeof(grh->roce4grh));
	} else {
		memcpy(grh, ip, sizeof(*grh));
	}
}

/* It copies under the QP's lock, so that receives complete in the order of their posts. */
static bool mrc_datagram_place(struct mrc_qp *qp, const struct mrc_rx *rx)
{
	const struct mrc_source payload = mrc_source_of_span(rx, 1);
	const struct mrc_sge *sges = qp->rq.receive.sges;
	union rdma_network_hdr grh;

	mrc_datagram_grh(rx, &grh);
	return mrc_scatter(mrc_rq_pd(qp), sges, 0,
			   (struct mrc_source){ .buffer = (u8 *)&grh, .length = sizeof(grh) }) &&
	       mrc_scatter(mrc_rq_pd(qp), sges, sizeof(grh), payload);
}

/* Returns false if the QP must fail. A sender must not cause that, so a short receive does not. */
static bool mrc_datagram_complete(struct mrc_qp *qp, const struct mrc_rx *rx, u16 vlan_id)
{
	const struct mrc_packet *packet = &rx->packet;
	u32 length = sizeof(union rdma_network_hdr) + packet->payload_length;
	struct mrc_cqe cqe = {
		.src_qp = packet->datagram.source_qpn,
		.wc_flags = MRC_CQE_GRH,
		.vlan_id = vlan_id,
		.over_ipv4 = rx->frame.framing == MRC_FRAME_IPV4,
	};
	enum mrc_fault fault;

	qp->rq.receive.failed = false;
	fault = mrc_rq_open(qp, length);
	if (fault == MRC_FAULT_LOCAL)
		return false;
	if (fault) {
		mrc_rx_drop(rx, fault == MRC_FAULT_NO_RECEIVE ? MRC_CNT_EXT_RX_DATAGRAM_NO_RECEIVE :
								MRC_CNT_EXT_RX_SEND_TOO_LONG);
		return true;
	}
	if (!mrc_datagram_place(qp, rx)) {
		mrc_device_count(qp->dev, MRC_CNT_LOCAL_ERRORS);
		mrc_rq_close(qp, &(struct mrc_cqe){ .status = IB_WC_LOC_PROT_ERR }, false);
		return false;
	}

	if (packet->opcode == MRC_OP_DATAGRAM_IMM) {
		cqe.wc_flags |= MRC_CQE_WITH_IMM;
		cqe.imm_data = cpu_to_be32(packet->datagram.immediate);
	}
	qp->rq.receive.placed = length;
	mrc_device_count(qp->dev, MRC_CNT_EXT_RX_DATAGRAMS);
	return mrc_rq_close(qp, &cqe, packet->solicited);
}

/*
 * The management layer never replaces a receive that has failed, so only a whole MAD takes one.
 * It also logs each MAD of another version, with no limit on the rate.
 */
static bool mrc_datagram_is_mad(const struct mrc_rx *rx)
{
	u8 version;

	if (rx->packet.payload_length != IB_MGMT_MAD_SIZE)
		return mrc_rx_drop(rx, MRC_CNT_RX_BAD_PAYLOAD_SIZE);
	if (skb_copy_bits(rx->skb, mrc_rx_payload_offset(rx), &version, sizeof(version)) ||
	    version != IB_MGMT_BASE_VERSION)
		return mrc_rx_drop(rx, MRC_CNT_RX_BAD_VERSION);
	return true;
}

static bool mrc_qp_admits_datagram(const struct mrc_qp *qp, const struct mrc_rx *rx)
{
	const struct mrc_packet *packet = &rx->packet;

	if (qp->kind != MRC_QP_KIND_UD || !mrc_qp_receives(qp))
		return mrc_rx_drop(rx, MRC_CNT_RX_BAD_STATE);
	if (packet->datagram.qkey != qp->datagrams->qkey)
		return mrc_rx_drop(rx, MRC_CNT_EXT_RX_BAD_QKEY);
	if (packet->payload_length > MRC_MAX_DATAGRAM)
		return mrc_rx_drop(rx, MRC_CNT_RX_BAD_PAYLOAD_SIZE);
	return qp->qpn != MRC_GSI_QPN || mrc_datagram_is_mad(rx);
}

static void mrc_datagram_deliver(struct mrc_qp *qp, const struct mrc_rx *rx, u16 vlan_id)
{
	struct mrc_env env;

	mrc_qp_lock(qp, &env);
	if (mrc_qp_admits_datagram(qp, rx) && !mrc_datagram_complete(qp, rx, vlan_id)) {
		if (qp->rq.receive.failed)
			mrc_qp_enter_error(qp);
		else
			mrc_qp_fail(qp, IB_EVENT_QP_FATAL);
		mrc_qp_settle(qp, &env);
	}
	mrc_qp_unlock(qp);
}

static bool mrc_datagram_is_new(const struct mrc_rx *rx)
{
	const struct mrc_datagram_header *header = &rx->packet.datagram;
	u64 id = mrc_datagram_hash(rx->frame.ip.source,
				   (u64)header->session << 32 | header->source_qpn);
	struct mrc_datapath *datapath = rx->dev->datapath;
	bool is_new;

	spin_lock(&datapath->filter_lock);
	is_new = mrc_datagram_filter_admit(datapath->filter, ktime_get_ns(), id, &rx->packet);
	spin_unlock(&datapath->filter_lock);
	return is_new || mrc_rx_drop(rx, MRC_CNT_EXT_RX_DATAGRAM_REPEATS);
}

/* The ACK says only that the network has done its part, so it is sent whatever the QP does. */
static void mrc_datagram_take(const struct mrc_rx *rx)
{
	u32 qpn = rx->packet.dest_qpn;
	struct mrc_output ack;
	struct mrc_flow flow;
	struct mrc_qp *qp;

	/* The connection manager answers from its GSI QP's port, which must have the address. */
	mrc_rx_flow(rx, &flow);
	qp = qpn == MRC_GSI_QPN ? rcu_dereference(rx->dev->datapath->gsi[flow.port]) :
				  mrc_qp_find(rx->dev, qpn);
	if (!qp)
		mrc_rx_drop(rx, MRC_CNT_RX_UNKNOWN_QP);
	else if (!rx->packet.ack_request || mrc_datagram_is_new(rx))
		mrc_datagram_deliver(qp, rx, flow.vlan_id);

	if (!rx->packet.ack_request)
		return;
	mrc_datagram_answer(&rx->packet, mrc_rx_entropy(rx), &ack);
	mrc_transmit_datagram(&flow, &(struct mrc_av){}, rx->port, &ack, NULL);
}

/* Any port may bring the ACK for a GSI QP, and its session tells which one it is for. */
static bool mrc_datagram_take_ack(const struct mrc_rx *rx)
{
	struct mrc_qp *qp;
	u32 port;

	if (rx->packet.dest_qpn != MRC_GSI_QPN) {
		qp = mrc_qp_find(rx->dev, rx->packet.dest_qpn);
		return qp && mrc_qp_take_datagram_ack(qp, rx);
	}
	rdma_for_each_port(&rx->dev->ibdev, port) {
		qp = rcu_dereference(rx->dev->datapath->gsi[port]);
		if (qp && mrc_qp_take_datagram_ack(qp, rx))
			return true;
	}
	return false;
}

static void mrc_datagram_take_for_member(const struct mrc_rx *rx, u32 qpn)
{
	struct mrc_qp *qp = mrc_qp_find(rx->dev, qpn);

	if (qp)
		mrc_datagram_deliver(qp, rx, 0);
}

void mrc_datagram_receive(const struct mrc_rx *rx)
{
	if (rx->packet.opcode == MRC_OP_DATAGRAM_ACK) {
		if (!mrc_datagram_take_ack(rx))
			mrc_rx_drop(rx, MRC_CNT_RX_GHOST_REPLIES);
	} else if (mrc_is_group(rx->frame.ip.destination)) {
		mrc_group_visit(rx, mrc_datagram_take_for_member);
	} else {
		mrc_datagram_take(rx);
	}
}
