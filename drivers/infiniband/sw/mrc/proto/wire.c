// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Converts between struct mrc_packet and the headers on the wire. The opcode
 * table says which headers a packet has. The functions for a header that others
 * can follow return the address of the next.
 */

#include "proto/wire.h"

/* A packet has at most one of these, and it comes last. */
#define MRC_FINAL_HEADERS	(MRC_HEADER_AETH | MRC_HEADER_SETH | MRC_HEADER_NETH | \
				 MRC_HEADER_PETH | MRC_HEADER_ERTH | MRC_HEADER_EETH | \
				 MRC_HEADER_IETH | MRC_HEADER_DETH)
/* What a switch that trims a packet should leave behind the BTH. */
#define MRC_UNTRIMMED_HEADERS	(MRC_HEADER_METH | MRC_HEADER_TSETH)

u16 mrc_wire_reply_timestamp(const struct mrc_timestamp *request, u64 held_ns)
{
	u64 held = held_ns >> MRC_TIMESTAMP_SHIFT;

	if (!request->present)
		return min_t(u64, held, 0xffff);
	return request->opaque ? request->value : (u16)(request->value + held);
}

static void *mrc_bth_build(const struct mrc_packet *packet, u32 headers, struct mrc_bth *bth)
{
	bth->opcode = packet->opcode;
	bth->flags = FIELD_PREP(MRC_BTH_SOLICITED, packet->solicited) |
		     FIELD_PREP(MRC_BTH_PAD, mrc_wire_padding(packet->payload_length));
	bth->pkey = cpu_to_be16(packet->pkey);
	bth->qpn = cpu_to_be32(FIELD_PREP(MRC_BTH_QPN, packet->dest_qpn));
	bth->psn = cpu_to_be32(FIELD_PREP(MRC_BTH_ACK_REQUEST, packet->ack_request) |
			       FIELD_PREP(MRC_BTH_RESENT, packet->resent) |
			       (headers & MRC_HEADER_TSETH ? MRC_BTH_HAS_TSETH : 0) |
			       FIELD_PREP(MRC_BTH_PSN, packet->psn));
	return bth + 1;
}

/* Starts the packet afresh, so that the fields of absent headers are zero. */
static __always_inline enum mrc_parse_result mrc_bth_parse(struct mrc_packet *packet,
							   const struct mrc_bth *bth, u32 length)
{
	u32 psn;

	memset(packet, 0, sizeof(*packet));
	if (length < sizeof(*bth))
		return MRC_PARSE_TRUNCATED;
	if (FIELD_GET(MRC_BTH_VERSION, bth->flags))
		return MRC_PARSE_BAD_VERSION;

	psn = be32_to_cpu(bth->psn);
	packet->opcode = bth->opcode;
	packet->solicited = FIELD_GET(MRC_BTH_SOLICITED, bth->flags);
	packet->pkey = be16_to_cpu(bth->pkey);
	packet->dest_qpn = FIELD_GET(MRC_BTH_QPN, be32_to_cpu(bth->qpn));
	packet->ack_request = FIELD_GET(MRC_BTH_ACK_REQUEST, psn);
	packet->resent = FIELD_GET(MRC_BTH_RESENT, psn);
	packet->psn = FIELD_GET(MRC_BTH_PSN, psn);
	return MRC_PARSED;
}

/* The headers that follow this BTH. */
static u32 mrc_bth_headers(const struct mrc_bth *bth)
{
	return mrc_opcode_headers(bth->opcode, bth->psn & cpu_to_be32(MRC_BTH_HAS_TSETH));
}

static void *mrc_meth_build(const struct mrc_packet *packet, struct mrc_meth *meth)
{
	meth->rqmsn = cpu_to_be16(packet->data.rqmsn);
	meth->msn = cpu_to_be16(packet->data.msn);
	return meth + 1;
}

static const void *mrc_meth_parse(struct mrc_packet *packet, const struct mrc_meth *meth)
{
	packet->data.rqmsn = be16_to_cpu(meth->rqmsn);
	packet->data.msn = be16_to_cpu(meth->msn);
	return meth + 1;
}

static void *mrc_tseth_build(const struct mrc_packet *packet, struct mrc_tseth *tseth)
{
	tseth->timestamp = cpu_to_be16(packet->timestamp.value);
	tseth->flags = cpu_to_be16(FIELD_PREP(MRC_TSETH_OPAQUE, packet->timestamp.opaque) |
				   FIELD_PREP(MRC_TSETH_TYPE, MRC_TSETH_TYPE_TIMESTAMP));
	return tseth + 1;
}

static const void *mrc_tseth_parse(struct mrc_packet *packet, const struct mrc_tseth *tseth)
{
	u16 flags = be16_to_cpu(tseth->flags);

	packet->timestamp.value = be16_to_cpu(tseth->timestamp);
	packet->timestamp.opaque = FIELD_GET(MRC_TSETH_OPAQUE, flags);
	packet->timestamp.present = FIELD_GET(MRC_TSETH_TYPE, flags) == MRC_TSETH_TYPE_TIMESTAMP;
	return tseth + 1;
}

static void *mrc_reth_build(const struct mrc_packet *packet, struct mrc_reth *reth)
{
	reth->va = cpu_to_be64(packet->data.va);
	reth->rkey = cpu_to_be32(packet->data.rkey);
	reth->length = cpu_to_be32(packet->data.length);
	return reth + 1;
}

static const void *mrc_reth_parse(struct mrc_packet *packet, const struct mrc_reth *reth)
{
	packet->data.va = be64_to_cpu(reth->va);
	packet->data.rkey = be32_to_cpu(reth->rkey);
	packet->data.length = be32_to_cpu(reth->length);
	return reth + 1;
}

static void *mrc_oeth_build(const struct mrc_packet *packet, struct mrc_oeth *oeth)
{
	oeth->offset = cpu_to_be32(packet->data.offset);
	oeth->length = cpu_to_be32(packet->data.length);
	return oeth + 1;
}

static const void *mrc_oeth_parse(struct mrc_packet *packet, const struct mrc_oeth *oeth)
{
	packet->data.offset = be32_to_cpu(oeth->offset);
	packet->data.length = be32_to_cpu(oeth->length);
	return oeth + 1;
}

static void *mrc_rseth_build(const struct mrc_packet *packet, struct mrc_rseth *rseth)
{
	rseth->psn = cpu_to_be32(FIELD_PREP(MRC_RSETH_PSN, packet->data.response_psn));
	return rseth + 1;
}

static const void *mrc_rseth_parse(struct mrc_packet *packet, const struct mrc_rseth *rseth)
{
	packet->data.response_psn = FIELD_GET(MRC_RSETH_PSN, be32_to_cpu(rseth->psn));
	return rseth + 1;
}

static void *mrc_immdt_build(const struct mrc_packet *packet, struct mrc_immdt *immdt)
{
	immdt->immediate = cpu_to_be32(packet->data.immediate);
	return immdt + 1;
}

static const void *mrc_immdt_parse(struct mrc_packet *packet, const struct mrc_immdt *immdt)
{
	packet->data.immediate = be32_to_cpu(immdt->immediate);
	return immdt + 1;
}

static void mrc_aeth_build(const struct mrc_packet *packet, struct mrc_aeth *aeth)
{
	aeth->syndrome_msn = cpu_to_be32(FIELD_PREP(MRC_AETH_SYNDROME, packet->ack.syndrome) |
					 FIELD_PREP(MRC_AETH_MSN, packet->ack.msn));
}

static void mrc_aeth_parse(struct mrc_packet *packet, const struct mrc_aeth *aeth)
{
	u32 syndrome_msn = be32_to_cpu(aeth->syndrome_msn);

	packet->ack.syndrome = FIELD_GET(MRC_AETH_SYNDROME, syndrome_msn);
	packet->ack.msn = FIELD_GET(MRC_AETH_MSN, syndrome_msn);
}

static void mrc_seth_build(const struct mrc_packet *packet, struct mrc_seth *seth)
{
	const struct mrc_sack *sack = &packet->sack;

	*seth = (struct mrc_seth){
		.flags = FIELD_PREP(MRC_SETH_MARK, sack->mark) |
			 FIELD_PREP(MRC_SETH_PROBE_REPLY, sack->probe_reply),
		.trigger_offset = cpu_to_be16(sack->trigger_offset),
		.entropy = cpu_to_be32(sack->entropy),
		.requester_id = cpu_to_be16(packet->requester_id),
		.responder_id = cpu_to_be16(packet->responder_id),
		.cack_psn = cpu_to_be32(FIELD_PREP(MRC_SETH_CACK_PSN, sack->cack_psn)),
		.mpr = sack->mpr,
		.bitmap_offset = cpu_to_be16(sack->bitmap_offset),
		.bitmap = cpu_to_be64(sack->bitmap),
		.timestamp = cpu_to_be16(packet->timestamp.value),
		.ooo_count = cpu_to_be16(FIELD_PREP(MRC_SETH_OOO_COUNT, sack->ooo_count)),
		.window = cpu_to_be32(FIELD_PREP(MRC_SETH_RESTORE, sack->restore_window) |
				      FIELD_PREP(MRC_SETH_PENALTY, sack->penalty) |
				      FIELD_PREP(MRC_SETH_RCVD_BYTES, sack->rcvd_bytes)),
	};
}

static void mrc_seth_parse(struct mrc_packet *packet, const struct mrc_seth *seth)
{
	u8 mark = FIELD_GET(MRC_SETH_MARK, seth->flags);
	u32 window = be32_to_cpu(seth->window);
	struct mrc_sack *sack = &packet->sack;

	sack->mark = mark > MRC_MARK_ALWAYS_SKIP ? MRC_MARK_NONE : mark;
	sack->probe_reply = FIELD_GET(MRC_SETH_PROBE_REPLY, seth->flags);
	sack->trigger_offset = (s16)be16_to_cpu(seth->trigger_offset);
	sack->entropy = be32_to_cpu(seth->entropy);
	packet->requester_id = be16_to_cpu(seth->requester_id);
	packet->responder_id = be16_to_cpu(seth->responder_id);
	sack->cack_psn = FIELD_GET(MRC_SETH_CACK_PSN, be32_to_cpu(seth->cack_psn));
	sack->mpr = seth->mpr;
	sack->bitmap_offset = (s16)be16_to_cpu(seth->bitmap_offset);
	sack->bitmap = be64_to_cpu(seth->bitmap);
	packet->timestamp.value = be16_to_cpu(seth->timestamp);
	sack->ooo_count = FIELD_GET(MRC_SETH_OOO_COUNT, be16_to_cpu(seth->ooo_count));
	sack->restore_window = FIELD_GET(MRC_SETH_RESTORE, window);
	sack->penalty = FIELD_GET(MRC_SETH_PENALTY, window);
	sack->rcvd_bytes = FIELD_GET(MRC_SETH_RCVD_BYTES, window);
}

static void mrc_neth_build(const struct mrc_packet *packet, struct mrc_neth *neth)
{
	*neth = (struct mrc_neth){
		.reason = packet->nack.reason,
		.vendor_info = packet->vendor_info,
		.entropy = cpu_to_be32(packet->nack.entropy),
		.requester_id = cpu_to_be16(packet->requester_id),
		.responder_id = cpu_to_be16(packet->responder_id),
		.psn = cpu_to_be32(FIELD_PREP(MRC_NETH_PSN, packet->nack.psn)),
		.cc = FIELD_PREP(MRC_NETH_CC_TYPE, MRC_NETH_CC_TIMESTAMP),
		.timestamp = cpu_to_be16(packet->timestamp.value),
	};
}

static void mrc_neth_parse(struct mrc_packet *packet, const struct mrc_neth *neth)
{
	packet->nack.reason = neth->reason;
	packet->vendor_info = neth->vendor_info;
	packet->nack.entropy = be32_to_cpu(neth->entropy);
	packet->requester_id = be16_to_cpu(neth->requester_id);
	packet->responder_id = be16_to_cpu(neth->responder_id);
	packet->nack.psn = FIELD_GET(MRC_NETH_PSN, be32_to_cpu(neth->psn));
	packet->timestamp.value = be16_to_cpu(neth->timestamp);
}

static void mrc_peth_build(const struct mrc_packet *packet, struct mrc_peth *peth)
{
	*peth = (struct mrc_peth){
		.vendor_info = packet->vendor_info,
		.probe_id = cpu_to_be16(packet->probe_id),
		.requester_id = cpu_to_be16(packet->requester_id),
		.responder_id = cpu_to_be16(packet->responder_id),
	};
	if (packet->timestamp.present)
		mrc_tseth_build(packet, &peth->tseth);
}

static void mrc_peth_parse(struct mrc_packet *packet, const struct mrc_peth *peth)
{
	packet->vendor_info = peth->vendor_info;
	packet->probe_id = be16_to_cpu(peth->probe_id);
	packet->requester_id = be16_to_cpu(peth->requester_id);
	packet->responder_id = be16_to_cpu(peth->responder_id);
	mrc_tseth_parse(packet, &peth->tseth);
}

static void mrc_erth_build(const struct mrc_packet *packet, struct mrc_erth *erth)
{
	*erth = (struct mrc_erth){
		.op = FIELD_PREP(MRC_ERTH_OP, packet->endpoint.op),
		.vendor_info = packet->vendor_info,
		.port_mask = cpu_to_be32(packet->endpoint.port_mask),
	};
	if (packet->timestamp.present)
		mrc_tseth_build(packet, &erth->tseth);
}

static void mrc_erth_parse(struct mrc_packet *packet, const struct mrc_erth *erth)
{
	packet->endpoint.op = FIELD_GET(MRC_ERTH_OP, erth->op);
	packet->vendor_info = erth->vendor_info;
	packet->endpoint.port_mask = be32_to_cpu(erth->port_mask);
	mrc_tseth_parse(packet, &erth->tseth);
}

static void mrc_eeth_build(const struct mrc_packet *packet, struct mrc_eeth *eeth)
{
	*eeth = (struct mrc_eeth){
		.op = FIELD_PREP(MRC_EETH_OP, packet->endpoint.op),
		.timestamp = cpu_to_be16(packet->timestamp.value),
	};
}

static void mrc_eeth_parse(struct mrc_packet *packet, const struct mrc_eeth *eeth)
{
	packet->endpoint.op = FIELD_GET(MRC_EETH_OP, eeth->op);
	packet->timestamp.value = be16_to_cpu(eeth->timestamp);
}

static void mrc_ieth_build(const struct mrc_packet *packet, struct mrc_ieth *ieth)
{
	ieth->rkey = cpu_to_be32(packet->data.rkey);
}

static void mrc_ieth_parse(struct mrc_packet *packet, const struct mrc_ieth *ieth)
{
	packet->data.rkey = be32_to_cpu(ieth->rkey);
}

static void mrc_deth_build(const struct mrc_packet *packet, struct mrc_deth *deth)
{
	const struct mrc_datagram_header *datagram = &packet->datagram;

	deth->qkey = cpu_to_be32(datagram->qkey);
	deth->source = cpu_to_be32(FIELD_PREP(MRC_DETH_DRAW, datagram->draw) |
				   FIELD_PREP(MRC_DETH_QPN, datagram->source_qpn));
	deth->session = cpu_to_be32(datagram->session);
	deth->immediate = cpu_to_be32(datagram->immediate);
}

static void mrc_deth_parse(struct mrc_packet *packet, const struct mrc_deth *deth)
{
	struct mrc_datagram_header *datagram = &packet->datagram;
	u32 source = be32_to_cpu(deth->source);

	datagram->qkey = be32_to_cpu(deth->qkey);
	datagram->draw = FIELD_GET(MRC_DETH_DRAW, source);
	datagram->source_qpn = FIELD_GET(MRC_DETH_QPN, source);
	datagram->session = be32_to_cpu(deth->session);
	datagram->immediate = be32_to_cpu(deth->immediate);
}

static void mrc_wire_build_final(const struct mrc_packet *packet, u32 headers, void *next)
{
	if (headers & MRC_HEADER_SETH)
		mrc_seth_build(packet, next);
	else if (headers & MRC_HEADER_AETH)
		mrc_aeth_build(packet, next);
	else if (headers & MRC_HEADER_NETH)
		mrc_neth_build(packet, next);
	else if (headers & MRC_HEADER_PETH)
		mrc_peth_build(packet, next);
	else if (headers & MRC_HEADER_ERTH)
		mrc_erth_build(packet, next);
	else if (headers & MRC_HEADER_EETH)
		mrc_eeth_build(packet, next);
	else if (headers & MRC_HEADER_IETH)
		mrc_ieth_build(packet, next);
	else if (headers & MRC_HEADER_DETH)
		mrc_deth_build(packet, next);
}

static void mrc_wire_parse_final(struct mrc_packet *packet, u32 headers, const void *next)
{
	if (headers & MRC_HEADER_SETH)
		mrc_seth_parse(packet, next);
	else if (headers & MRC_HEADER_AETH)
		mrc_aeth_parse(packet, next);
	else if (headers & MRC_HEADER_NETH)
		mrc_neth_parse(packet, next);
	else if (headers & MRC_HEADER_PETH)
		mrc_peth_parse(packet, next);
	else if (headers & MRC_HEADER_ERTH)
		mrc_erth_parse(packet, next);
	else if (headers & MRC_HEADER_EETH)
		mrc_eeth_parse(packet, next);
	else if (headers & MRC_HEADER_IETH)
		mrc_ieth_parse(packet, next);
	else if (headers & MRC_HEADER_DETH)
		mrc_deth_parse(packet, next);
}

void mrc_wire_build(const struct mrc_packet *packet, u8 *bytes)
{
	u32 headers = mrc_opcode_headers(packet->opcode, packet->timestamp.present);
	void *next = mrc_bth_build(packet, headers, (struct mrc_bth *)bytes);

	if (headers & MRC_HEADER_METH)
		next = mrc_meth_build(packet, next);
	if (headers & MRC_HEADER_TSETH)
		next = mrc_tseth_build(packet, next);
	if (headers & MRC_HEADER_RETH)
		next = mrc_reth_build(packet, next);
	if (headers & MRC_HEADER_OETH)
		next = mrc_oeth_build(packet, next);
	if (headers & MRC_HEADER_RSETH)
		next = mrc_rseth_build(packet, next);
	if (headers & MRC_HEADER_IMMDT)
		next = mrc_immdt_build(packet, next);
	if (headers & MRC_FINAL_HEADERS)
		mrc_wire_build_final(packet, headers, next);
}

static __always_inline void mrc_wire_parse_headers(struct mrc_packet *packet, u32 headers,
						   const void *next)
{
	if (headers & MRC_HEADER_METH)
		next = mrc_meth_parse(packet, next);
	if (headers & MRC_HEADER_TSETH)
		next = mrc_tseth_parse(packet, next);
	if (headers & MRC_HEADER_RETH)
		next = mrc_reth_parse(packet, next);
	if (headers & MRC_HEADER_OETH)
		next = mrc_oeth_parse(packet, next);
	if (headers & MRC_HEADER_RSETH)
		next = mrc_rseth_parse(packet, next);
	if (headers & MRC_HEADER_IMMDT)
		next = mrc_immdt_parse(packet, next);
	if (headers & MRC_FINAL_HEADERS)
		mrc_wire_parse_final(packet, headers, next);
}

/* Checks the packet's length against its headers, and finds that of its payload. */
static enum mrc_parse_result mrc_wire_parse_length(struct mrc_packet *packet,
						   const struct mrc_bth *bth, u32 headers,
						   u32 length)
{
	u32 overhead = mrc_opcode_header_size(bth->opcode, headers) + MRC_ICRC_SIZE;

	if (mrc_opcode_has(bth->opcode, MRC_OPCODE_PAYLOAD)) {
		overhead += FIELD_GET(MRC_BTH_PAD, bth->flags);
		if (length < overhead)
			return MRC_PARSE_TRUNCATED;
		/* Headers are whole words, so this is the padded payload's fault. */
		if (length & 3)
			return MRC_PARSE_BAD_LENGTH;
		packet->payload_length = length - overhead;
		return MRC_PARSED;
	}

	if (length < overhead)
		return MRC_PARSE_TRUNCATED;
	/* We cannot know how long an unsupported packet should be, and it must get its NAK. */
	if (length > overhead && mrc_opcode_kind(bth->opcode) != MRC_PACKET_UNSUPPORTED)
		return MRC_PARSE_BAD_LENGTH;
	return MRC_PARSED;
}

enum mrc_parse_result mrc_wire_parse(struct mrc_packet *packet, const u8 *bytes, u32 length)
{
	const struct mrc_bth *bth = (const struct mrc_bth *)bytes;
	enum mrc_parse_result result = mrc_bth_parse(packet, bth, length);
	u32 headers;

	if (result != MRC_PARSED)
		return result;

	headers = mrc_bth_headers(bth);
	result = mrc_wire_parse_length(packet, bth, headers, length);
	if (result == MRC_PARSED)
		mrc_wire_parse_headers(packet, headers, bth + 1);
	return result;
}

enum mrc_parse_result mrc_wire_parse_trimmed(struct mrc_packet *packet, const u8 *bytes,
					     u32 length)
{
	const struct mrc_bth *bth = (const struct mrc_bth *)bytes;
	enum mrc_parse_result result = mrc_bth_parse(packet, bth, length);
	u32 headers;

	if (result != MRC_PARSED)
		return result;

	headers = mrc_bth_headers(bth) & MRC_UNTRIMMED_HEADERS;
	if (length >= sizeof(*bth) + MRC_SIZE_IN(headers, METH) + MRC_SIZE_IN(headers, TSETH))
		mrc_wire_parse_headers(packet, headers, bth + 1);
	return MRC_PARSED;
}
