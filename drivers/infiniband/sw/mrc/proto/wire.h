/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A packet's transport headers in the host's form, which is all that the engine works on. */
#ifndef MRC_PROTO_WIRE_H
#define MRC_PROTO_WIRE_H

#include "proto/headers.h"

#define MRC_UDP_SIZE		8
#define MRC_ICRC_SIZE		4
/* A SACK's or an endpoint response's. */
#define MRC_MAX_HEADERS		48
/* The most ahead of a payload: BTH, METH, TSETH, RETH and ImmDt. */
#define MRC_MAX_DATA_HEADERS	40
/* Congestion control counts this much above the UDP length (spec 8.3.1). */
#define MRC_NOMINAL_OVERHEAD	40
#define MRC_MAX_MESSAGE		0x80000000U
#define MRC_ATOMIC_SIZE		8
#define MRC_DEFAULT_PKEY	0xffff
#define MRC_GSI_QPN		1
#define MRC_ENDPOINT_QPN	2
/* A key's upper bits name its region or window. Each registration may change the rest. */
#define MRC_KEY_INDEX_SHIFT	8
#define MRC_SACK_BITS		64
/* Timestamps and service times count in 128 ns. */
#define MRC_TIMESTAMP_SHIFT	7
/* rcvd_bytes counts in 256 bytes. */
#define MRC_RCVD_BYTES_SHIFT	8

enum mrc_syndrome {
	MRC_SYNDROME_ACK = 0x1f,
	MRC_SYNDROME_RNR = 0x20,	/* with the code of a wait in MRC_RNR_TIMER */
	MRC_SYNDROME_INVALID_REQUEST = 0x61,
	MRC_SYNDROME_REMOTE_ACCESS = 0x62,
	MRC_SYNDROME_REMOTE_OPERATION = 0x63,
};

#define MRC_RNR_TIMER 0x1f

enum mrc_nack_reason {
	MRC_NACK_NONE = 0,
	MRC_NACK_TRIMMED = 0x01,
	MRC_NACK_TRIMMED_LASTHOP = 0x02,
	MRC_NACK_NO_BITMAP = 0x06,
	MRC_NACK_NO_PKT_BUFFER = 0x07,
	MRC_NACK_NO_RESOURCE = 0x0a,
	MRC_NACK_PSN_OOR_WINDOW = 0x0b,
	MRC_NACK_UNEXP_EVENT = 0x19,
};

enum mrc_sack_mark {
	MRC_MARK_NONE,
	MRC_MARK_SKIP_ONCE,
	MRC_MARK_ALWAYS_SKIP,
};

enum mrc_endpoint_op {
	MRC_ENDPOINT_PORT_STATUS,
	MRC_ENDPOINT_EV_PROBE,
};

/*
 * In a request, the TSETH or its likeness in the PETH and ERTH. In a reply
 * only value counts.
 */
struct mrc_timestamp {
	u16 value;
	bool present;
	bool opaque;		/* tsr: in the requester's own unit */
};

struct mrc_data {
	u64 va;			/* of this packet's first byte */
	u32 rkey;		/* of the RETH or the IETH */
	u32 length;		/* of the whole message */
	u32 immediate;
	u32 offset;		/* in the message, if there is an OETH */
	u32 response_psn;	/* the RSETH */
	u16 msn;
	u16 rqmsn;		/* in a response, the MSN of its request */
};

struct mrc_ack {
	u32 msn;
	u8 syndrome;
};

struct mrc_sack {
	u64 bitmap;		/* bit i: cack_psn + bitmap_offset + i arrived */
	u32 cack_psn;
	u32 entropy;
	u32 rcvd_bytes;
	s16 trigger_offset;	/* from cack_psn; in a probe reply, its id */
	s16 bitmap_offset;
	u16 ooo_count;
	u8 mpr;
	u8 mark;		/* enum mrc_sack_mark */
	u8 penalty;
	bool restore_window;
	bool probe_reply;
};

struct mrc_nack {
	u32 psn;
	u32 entropy;
	u8 reason;
};

struct mrc_endpoint {
	u32 port_mask;
	u8 op;
};

struct mrc_datagram_header {
	u32 qkey;
	u32 source_qpn;
	u32 session;		/* random, for each time that the sender's QP starts */
	u32 immediate;
	u8 draw;		/* changes when the sender tries another path */
};

struct mrc_packet {
	u32 dest_qpn;
	u32 psn;
	u32 payload_length;	/* without padding */
	u16 pkey;
	u8 opcode;
	bool solicited;
	bool ack_request;
	bool resent;
	u8 vendor_info;
	struct mrc_timestamp timestamp;
	/* spdcid and dpdcid. Peers disagree on their order: never check them. */
	u16 requester_id;
	u16 responder_id;
	union {
		struct mrc_data data;
		struct mrc_ack ack;
		struct mrc_sack sack;
		struct mrc_nack nack;
		struct mrc_endpoint endpoint;
		struct mrc_datagram_header datagram;
		u16 probe_id;
	};
};

enum mrc_parse_result {
	MRC_PARSED,
	MRC_PARSE_TRUNCATED,
	MRC_PARSE_BAD_LENGTH,
	MRC_PARSE_BAD_VERSION,
};

static inline bool mrc_nack_is_trim(u8 reason)
{
	return reason == MRC_NACK_TRIMMED || reason == MRC_NACK_TRIMMED_LASTHOP;
}

static inline bool mrc_packet_is_trim_nack(const struct mrc_packet *packet)
{
	return mrc_opcode_carries(packet->opcode, MRC_HEADER_NETH) &&
	       mrc_nack_is_trim(packet->nack.reason);
}

static inline bool mrc_nack_is_shortage(u8 reason)
{
	return reason == MRC_NACK_NO_BITMAP || reason == MRC_NACK_NO_PKT_BUFFER ||
	       reason == MRC_NACK_NO_RESOURCE;
}

static inline bool mrc_nack_is_known(u8 reason)
{
	return mrc_nack_is_trim(reason) || mrc_nack_is_shortage(reason) ||
	       reason == MRC_NACK_PSN_OOR_WINDOW || reason == MRC_NACK_UNEXP_EVENT;
}

static inline u32 mrc_wire_padding(u32 payload_length)
{
	return -payload_length & 3;
}

/* Size of the packet's transport headers. An unsupported opcode has only a BTH. */
static inline u32 mrc_wire_headers(const struct mrc_packet *packet)
{
	u32 headers = mrc_opcode_headers(packet->opcode, packet->timestamp.present);

	return mrc_opcode_header_size(packet->opcode, headers);
}

/* From the UDP header to the iCRC. */
static inline u32 mrc_wire_udp_length(const struct mrc_packet *packet)
{
	return MRC_UDP_SIZE + mrc_wire_headers(packet) + packet->payload_length +
	       mrc_wire_padding(packet->payload_length) + MRC_ICRC_SIZE;
}

/* These two let the host find a packet's owner before it is parsed. This one reads a byte. */
static inline u8 mrc_wire_peek_opcode(const u8 *bth)
{
	return ((const struct mrc_bth *)bth)->opcode;
}

/* This one needs the whole BTH. */
static inline u32 mrc_wire_peek_qpn(const u8 *bth)
{
	return FIELD_GET(MRC_BTH_QPN, be32_to_cpu(((const struct mrc_bth *)bth)->qpn));
}

/* Writes mrc_wire_headers() bytes. */
void mrc_wire_build(const struct mrc_packet *packet, u8 *bytes);

/*
 * length runs from the BTH to the end of the iCRC; bytes holds that much or
 * MRC_MAX_HEADERS, whichever is less. Of an unsupported opcode only the BTH
 * is read.
 */
enum mrc_parse_result mrc_wire_parse(struct mrc_packet *packet, const u8 *bytes,
				     u32 length);

/* Reads the BTH, and the METH and TSETH if the switch left them. */
enum mrc_parse_result mrc_wire_parse_trimmed(struct mrc_packet *packet,
					     const u8 *bytes, u32 length);

/* The timestamp that answers a request held for held_ns (spec 7.5.5.8). */
u16 mrc_wire_reply_timestamp(const struct mrc_timestamp *request, u64 held_ns);

#endif /* MRC_PROTO_WIRE_H */
