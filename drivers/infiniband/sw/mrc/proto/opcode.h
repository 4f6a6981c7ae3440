/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What each opcode means. The rest of the driver asks this table for a property
 * and does not list the opcodes that have it, so a new operation needs its rows,
 * and code only for what no present one does.
 */
#ifndef MRC_PROTO_OPCODE_H
#define MRC_PROTO_OPCODE_H

#include "proto/types.h"

enum mrc_opcode {
	MRC_OP_WRITE_FIRST = 0xc6,
	MRC_OP_WRITE_MIDDLE = 0xc7,
	MRC_OP_WRITE_LAST = 0xc8,
	MRC_OP_WRITE_LAST_IMM = 0xc9,
	MRC_OP_WRITE_ONLY = 0xca,
	MRC_OP_WRITE_ONLY_IMM = 0xcb,
	MRC_OP_ACK = 0xd1,
	MRC_OP_ENDPOINT_REQUEST = 0xd8,
	MRC_OP_ENDPOINT_RESPONSE = 0xd9,
	MRC_OP_SACK = 0xdc,
	MRC_OP_NACK = 0xdd,
	MRC_OP_PROBE = 0xde,

	/* The rest is not MRC but our RC extension; see Documentation/extension.md. */
	MRC_OP_SEND_FIRST = 0xe0,
	MRC_OP_SEND_MIDDLE = 0xe1,
	MRC_OP_SEND_LAST = 0xe2,
	MRC_OP_SEND_LAST_IMM = 0xe3,
	MRC_OP_SEND_ONLY = 0xe4,
	MRC_OP_SEND_ONLY_IMM = 0xe5,
	MRC_OP_SEND_LAST_INV = 0xe6,
	MRC_OP_SEND_ONLY_INV = 0xe7,
	MRC_OP_DATAGRAM = 0xe8,
	MRC_OP_DATAGRAM_IMM = 0xe9,
	MRC_OP_DATAGRAM_ACK = 0xea,
	MRC_OP_READ = 0xec,
	MRC_OP_READ_RESPONSE_FIRST = 0xed,
	MRC_OP_READ_RESPONSE_MIDDLE = 0xee,
	MRC_OP_READ_RESPONSE_LAST = 0xef,
	MRC_OP_READ_RESPONSE_ONLY = 0xf0,
	MRC_OP_RESPONSE_ACK = 0xf1,
	MRC_OP_ATOMIC_RESPONSE = 0xf2,
	MRC_OP_COMPARE_SWAP = 0xf3,
	MRC_OP_FETCH_ADD = 0xf4,
	MRC_OP_RNR_NAK = 0xf5,
	MRC_OP_READ_RESPONSE_DENIED = 0xf6,
	MRC_OP_RECEIPT_REQUEST = 0xf8,
	MRC_OP_RECEIPT = 0xf9,
	MRC_OP_RESPONSE_SACK = 0xfc,
	MRC_OP_RESPONSE_NACK = 0xfd,
	MRC_OP_RESPONSE_PROBE = 0xfe,
};

/* It also turns the opcode of an ACK, a SACK, a NACK or a probe into the response stream's. */
#define MRC_OP_EXTENSION_BIT 0x20

/* What a message does. Each of its packets has an opcode for its place in it. */
enum mrc_operation {
	MRC_WRITE,
	MRC_WRITE_IMM,
	MRC_SEND,
	MRC_SEND_IMM,
	MRC_READ,
	MRC_COMPARE_SWAP,
	MRC_FETCH_ADD,
	MRC_READ_RESPONSE,
	MRC_ATOMIC_RESPONSE,
	MRC_SEND_INV,
};

/* Who takes a packet. */
enum mrc_packet_kind {
	MRC_PACKET_UNSUPPORTED,	/* the responder, which answers with a NAK */
	MRC_PACKET_DATA,	/* the responder; it is part of a message and has a PSN */
	MRC_PACKET_PROBE,	/* the responder, which answers with a SACK */
	MRC_PACKET_REPLY,	/* the requester */
	MRC_PACKET_ENDPOINT,	/* the device, as it belongs to no QP */
	MRC_PACKET_DATAGRAM,	/* a UD QP; see datagram.h */
};

/* The headers that can follow the BTH, in their order on the wire. */
enum mrc_header {
	MRC_HEADER_METH = BIT(0),
	MRC_HEADER_TSETH = BIT(1),	/* only in a packet whose BTH announces it */
	MRC_HEADER_RETH = BIT(2),
	MRC_HEADER_OETH = BIT(3),
	MRC_HEADER_RSETH = BIT(4),
	MRC_HEADER_IMMDT = BIT(5),
	MRC_HEADER_IETH = BIT(6),
	MRC_HEADER_AETH = BIT(7),
	MRC_HEADER_SETH = BIT(8),
	MRC_HEADER_NETH = BIT(9),
	MRC_HEADER_PETH = BIT(10),
	MRC_HEADER_ERTH = BIT(11),
	MRC_HEADER_EETH = BIT(12),
	MRC_HEADER_DETH = BIT(13),
};

#define MRC_BTH_SIZE	12
#define MRC_METH_SIZE	4
#define MRC_TSETH_SIZE	4
#define MRC_RETH_SIZE	16
#define MRC_OETH_SIZE	8
#define MRC_RSETH_SIZE	4
#define MRC_IMMDT_SIZE	4
#define MRC_IETH_SIZE	4
#define MRC_AETH_SIZE	4
#define MRC_SETH_SIZE	36	/* with CC_STATE */
#define MRC_NETH_SIZE	20
#define MRC_PETH_SIZE	16
#define MRC_ERTH_SIZE	16
#define MRC_EETH_SIZE	36
#define MRC_DETH_SIZE	16

/* The size of one header, if a mask has it. */
#define MRC_SIZE_IN(mask, header) ((mask) & MRC_HEADER_##header ? MRC_##header##_SIZE : 0)

enum mrc_opcode_flag {
	MRC_OPCODE_FIRST = BIT(0),	/* it starts a message */
	MRC_OPCODE_LAST = BIT(1),	/* it ends a message */
	MRC_OPCODE_PAYLOAD = BIT(2),
	/* It may be placed early, but its immediate is stashed until its turn (spec 6.3.3). */
	MRC_OPCODE_STASHED = BIT(3),
	/* Its P_Key is checked. The specification names no key for the packets that MRC adds. */
	MRC_OPCODE_PKEY = BIT(4),
	MRC_OPCODE_TRIMMABLE = BIT(5),	/* a switch may trim it (spec 7.5.3) */
	/*
	 * It is a whole message of which the responder's application hears nothing,
	 * so its ACK may wait for the next SACK.
	 */
	MRC_OPCODE_DELAYED_ACK = BIT(6),
	MRC_OPCODE_IN_TURN = BIT(7),	/* nothing of it is executed before all earlier packets */
	MRC_OPCODE_ANSWERED = BIT(8),	/* it is a request that gets a response */
	MRC_OPCODE_ATOMIC = BIT(9),	/* its payload is the two operands */
	MRC_OPCODE_RESPONSE_STREAM = BIT(10),	/* its PSN is of that stream */
	MRC_OPCODE_SOLICITS = BIT(11),	/* it completes a receive, so it may ask for an event */
};

struct mrc_opcode_info {
	u16 headers;		/* enum mrc_header */
	u16 flags;		/* enum mrc_opcode_flag */
	u8 extension_size;	/* of those headers, without the TSETH */
	u8 kind;		/* enum mrc_packet_kind */
	u8 operation;		/* of data: enum mrc_operation, as far as the packet shows */
};

/* Every byte has a row, so no look-up needs a check. An unsupported opcode's is all zeros. */
extern const struct mrc_opcode_info mrc_opcodes[256];
/* Indexed by the operation, then by whether a packet is its first, and its last. */
extern const u8 mrc_operation_opcodes[][2][2];

/* MRC owns the opcodes from 0xc0 to 0xdf and the extension takes the rest, defined or not. */
static inline bool mrc_opcode_is_ours(u8 opcode)
{
	return opcode >= 0xc0;
}

static inline bool mrc_opcode_is_extension(u8 opcode)
{
	return opcode >= 0xe0;
}

/* For an ACK, a SACK, a NACK or a probe. */
static inline u8 mrc_opcode_on_stream(u8 opcode, bool responses)
{
	return responses ? opcode | MRC_OP_EXTENSION_BIT : opcode;
}

static inline enum mrc_operation mrc_opcode_operation(u8 opcode)
{
	return (enum mrc_operation)mrc_opcodes[opcode].operation;
}

static inline bool mrc_opcode_carries(u8 opcode, enum mrc_header header)
{
	return mrc_opcodes[opcode].headers & header;
}

static inline u8 mrc_opcode_for(enum mrc_operation operation, bool first, bool last)
{
	return mrc_operation_opcodes[operation][first][last];
}

static inline enum mrc_packet_kind mrc_opcode_kind(u8 opcode)
{
	return (enum mrc_packet_kind)mrc_opcodes[opcode].kind;
}

static inline bool mrc_opcode_has(u8 opcode, enum mrc_opcode_flag flag)
{
	return mrc_opcodes[opcode].flags & flag;
}

/* Whether the last packet of such a message has the flag. */
static inline bool mrc_operation_has(enum mrc_operation operation, enum mrc_opcode_flag flag)
{
	return mrc_opcode_has(mrc_opcode_for(operation, true, true), flag);
}

/* The mask of the headers that follow the BTH in a packet with or without a timestamp. */
static inline u32 mrc_opcode_headers(u8 opcode, bool timestamp)
{
	u32 headers = mrc_opcodes[opcode].headers;

	return timestamp ? headers : headers & ~MRC_HEADER_TSETH;
}

/* The size of the BTH and of the headers that mrc_opcode_headers() has given. */
static inline u32 mrc_opcode_header_size(u8 opcode, u32 headers)
{
	return MRC_BTH_SIZE + mrc_opcodes[opcode].extension_size + MRC_SIZE_IN(headers, TSETH);
}

#endif /* MRC_PROTO_OPCODE_H */
