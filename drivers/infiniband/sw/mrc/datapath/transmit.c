// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends one packet: its EV comes from paths/, its payload from the QP, and the rest from net/. */

#include "datapath/qp.h"

static u8 mrc_traffic_class(const struct mrc_settings *settings,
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

void mrc_transmit_once(const struct mrc_flow *flow, const struct mrc_ev_encap *encap, u8 dscp,
		       const struct mrc_output *out)
{
	const struct mrc_connection connection = { .dscp = dscp };
	struct mrc_tx tx = { .flow = flow, .out = out, .encap = *encap };

	tx.traffic_class =
		mrc_traffic_class(mrc_device_settings(flow->dev), &connection, out->traffic);
	if (mrc_tx_begin(&tx))
		mrc_tx_send(&tx);
}

static bool mrc_read_payload(const struct mrc_qp *qp, const struct mrc_output *out, void *to)
{
	const struct mrc_packet *packet = &out->packet;

	switch (mrc_opcode_operation(packet->opcode)) {
	case MRC_READ_RESPONSE:
		return READ_ONCE(qp->remote_access) & IB_ACCESS_REMOTE_READ &&
		       mrc_mr_read(mrc_mr_find(qp->pd, packet->data.rkey), IB_ACCESS_REMOTE_READ,
				   packet->data.va, to, packet->payload_length);
	case MRC_ATOMIC_RESPONSE:
		put_unaligned_be64(packet->data.va, to);
		return true;
	default:
		return mrc_sq_read_payload(qp, out->message, out->offset, to,
					   packet->payload_length);
	}
}

bool mrc_transmit(const struct mrc_qp *qp, const struct mrc_connection *connection,
		  const struct mrc_output *out)
{
	struct mrc_dest *dest = connection->dest;
	struct mrc_device *dev = dest->flow.dev;
	struct mrc_tx tx __uninitialized;
	void *payload;

	/* Answers to probes are no traffic, or two idle nodes could keep each other probing. */
	if (dest->verifier && out->packet.dest_qpn != MRC_ENDPOINT_QPN)
		mrc_verifier_on_traffic(dest->verifier);
	if (!mrc_encap_to_peer(&tx.encap, &dest->peer, out)) {
		mrc_device_count(dev, MRC_CNT_TX_NO_PATH);
		return true;
	}

	tx.flow = &dest->flow;
	tx.routes = &dest->routes;
	tx.out = out;
	tx.traffic_class = mrc_traffic_class(mrc_device_settings(dev), connection, out->traffic);
	tx.priority = connection->priority;
	tx.hop_limit = connection->hop_limit;
	payload = mrc_tx_begin(&tx);
	if (!payload)
		return true;

	if (out->packet.payload_length && !mrc_read_payload(qp, out, payload)) {
		mrc_tx_cancel(&tx);
		return false;
	}
	if (!mrc_tx_send(&tx))
		mrc_ev_report(&dest->peer.ev_set, out->ev_index, MRC_FATE_PORT_FULL, 0);
	return true;
}
