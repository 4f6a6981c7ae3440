// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Describes arriving packets to the engine, for requests and responses alike. */

#include "datapath/respond.h"

struct mrc_payload mrc_payload_from(const struct mrc_rx *rx)
{
	const struct mrc_packet *packet = &rx->packet;
	const struct mrc_data *data = &packet->data;
	u8 opcode = packet->opcode;

	return (struct mrc_payload){
		.va = mrc_opcode_carries(opcode, MRC_HEADER_OETH) ? data->offset : data->va,
		.rkey = data->rkey,
		.message_length = data->length,
		.immediate = mrc_opcode_carries(opcode, MRC_HEADER_RSETH) ? data->response_psn :
									    data->immediate,
		.offset = mrc_rx_payload_offset(rx),
		.length = packet->payload_length,
		.solicited = packet->solicited,
	};
}

struct mrc_request *mrc_request_from(struct mrc_request_run *run, const struct mrc_rx *rx, u64 now)
{
	struct mrc_request *request = mrc_request_next(run);

	*request = (struct mrc_request){
		.packet = &rx->packet,
		.policy = &mrc_device_settings(rx->dev)->responder,
		.arrived_ns = now,
		.entropy = mrc_rx_entropy(rx),
		.udp_length = rx->frame.udp_length,
		.port = rx->port,
		.marked = mrc_rx_is_marked(rx),
		.always_skip = rx->always_skip,
		.refusal = rx->refusal,
	};
	mrc_request_join(run, request);
	return request;
}

static_assert(MRC_MAX_GATHERED <= U8_MAX, "a span must fit mrc_request.leading");

static bool mrc_rx_is_plain(const struct mrc_rx *rx)
{
	return !rx->refusal && !rx->always_skip && !mrc_rx_is_marked(rx);
}

u32 mrc_span_length(const struct mrc_responder *responder, const struct mrc_rx *rx, u32 count)
{
	u32 span = 1;

	if (count == 1 || !mrc_rx_is_plain(rx) ||
	    !mrc_responder_begins_span(responder, &rx->packet))
		return 1;
	while (span < count && mrc_rx_is_plain(&rx[span]) &&
	       rx[span].frame.udp_offset == rx->frame.udp_offset &&
	       rx[span].frame.length == rx->frame.length &&
	       mrc_packet_extends_span(&rx[span - 1].packet, &rx[span].packet))
		span++;
	return span;
}
