// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends packets: an EV comes from paths/, a payload from the QP, and the rest from net/. */

#include "datapath/region.h"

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

static bool mrc_choose_datagram_ev(struct mrc_tx *tx, u8 port)
{
	const struct mrc_flow *flow = tx->flow;
	u32 closed = ~READ_ONCE(mrc_port_masks(flow->dev)->open) | mrc_flow_off_link_ports(flow);

	if (port &&
	    mrc_encap_to_anyone(&tx->encap, flow->dev, &flow->remote, tx->out, closed | ~BIT(port)))
		return true;
	return mrc_encap_to_anyone(&tx->encap, flow->dev, &flow->remote, tx->out, closed);
}

/* It has no congestion control and no NACK, so it is to be neither marked nor trimmed. */
void mrc_transmit_datagram(const struct mrc_flow *flow, const struct mrc_av *av, u8 port,
			   const struct mrc_output *out, const void *payload)
{
	const struct mrc_connection connection = { .dscp = av->traffic_class >> MRC_DSCP_SHIFT };
	struct mrc_tx tx = { .flow = flow, .out = out, .priority = av->sl & TC_PRIO_CONTROL };
	void *room;

	if (!mrc_choose_datagram_ev(&tx, port)) {
		mrc_device_count(flow->dev, MRC_CNT_TX_NO_PATH);
		return;
	}

	tx.traffic_class =
		mrc_traffic_class(mrc_device_settings(flow->dev), &connection, out->traffic) &
		~MRC_ECN_MASK;
	room = mrc_tx_begin(&tx);
	if (!room)
		return;
	if (payload)
		memcpy(room, payload, out->packet.payload_length);
	mrc_tx_send(&tx);
}

static bool mrc_read_payload(const struct mrc_qp *qp, struct mrc_reader *reader,
			     const struct mrc_output *out, void *to)
{
	const struct mrc_packet *packet = &out->packet;
	struct mrc_key key;

	switch (mrc_opcode_operation(packet->opcode)) {
	case MRC_READ_RESPONSE:
		key = mrc_rkey(qp, packet->data.rkey, IB_ACCESS_REMOTE_READ);
		return READ_ONCE(qp->remote_access) & IB_ACCESS_REMOTE_READ &&
		       mrc_reader_copy(reader, &key, packet->data.va, to, packet->payload_length);
	case MRC_ATOMIC_RESPONSE:
		put_unaligned_be64(packet->data.va, to);
		return true;
	default:
		return mrc_sq_read_payload(qp, reader, out->message, out->offset, to,
					   packet->payload_length);
	}
}

/* A peer that has all of a message may invalidate its key before we have seen the ACK. */
static bool mrc_fill_payload(const struct mrc_qp *qp, struct mrc_reader *reader,
			     const struct mrc_output *out, void *to)
{
	if (likely(mrc_read_payload(qp, reader, out, to)))
		return true;
	memset(to, 0, out->packet.payload_length);
	return out->has_arrived;
}

/* Only the first packet of a burst has met the host's queue. */
static void mrc_transmit_flush(struct mrc_tx *tx, struct mrc_dest *dest, u32 first_ev_index)
{
	if (!mrc_tx_flush(tx))
		mrc_ev_report(&dest->peer.ev_set, first_ev_index, MRC_FATE_PORT_FULL, 0);
}

/* Returns where the payload goes, or NULL if the packet is dropped. */
static void *mrc_transmit_begin(struct mrc_tx *tx, const struct mrc_connection *connection,
				const struct mrc_output *out)
{
	struct mrc_dest *dest = connection->dest;
	struct mrc_device *dev = dest->flow.dev;

	if (!mrc_encap_to_peer(&tx->encap, &dest->peer, out)) {
		mrc_device_count(dev, MRC_CNT_TX_NO_PATH);
		return NULL;
	}
	if (unlikely(out->traffic == MRC_CLASS_RESEND))
		atomic64_inc(&dest->resends);
	tx->out = out;
	tx->traffic_class = mrc_traffic_class(mrc_device_settings(dev), connection, out->traffic);
	return mrc_tx_begin(tx);
}

u32 mrc_transmit(const struct mrc_qp *qp, const struct mrc_connection *connection,
		 const struct mrc_output *run, u32 count)
{
	struct mrc_dest *dest = connection->dest;
	struct mrc_tx tx __uninitialized;
	struct mrc_reader reader = {};
	u32 sent, first_ev_index = 0;

	if (!count)
		return 0;
	/* Answers to probes are no traffic, or two idle nodes could keep each other probing. */
	if (dest->verifier && run->packet.dest_qpn != MRC_ENDPOINT_QPN)
		mrc_verifier_on_traffic(dest->verifier);

	tx.flow = &dest->flow;
	tx.routes = &dest->routes;
	tx.priority = connection->priority;
	tx.hop_limit = connection->hop_limit;
	tx.burst.head = NULL;
	for (sent = 0; sent < count; sent++) {
		const struct mrc_output *out = &run[sent];
		void *payload = mrc_transmit_begin(&tx, connection, out);

		if (!payload)
			continue;
		if (!tx.joins) {
			mrc_reader_close(&reader);
			mrc_transmit_flush(&tx, dest, first_ev_index);
			first_ev_index = out->ev_index;
		}
		if (out->packet.payload_length && !mrc_fill_payload(qp, &reader, out, payload)) {
			mrc_tx_cancel(&tx);
			break;
		}
		mrc_tx_finish(&tx);
	}
	mrc_reader_close(&reader);
	mrc_transmit_flush(&tx, dest, first_ev_index);
	return sent;
}
