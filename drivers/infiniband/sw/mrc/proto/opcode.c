// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/opcode.h"

/* Sets a row's headers together with their size, so that the two cannot disagree. */
#define MRC_HEADERS(mask)								\
	.headers = (mask),								\
	.extension_size = MRC_SIZE_IN(mask, METH) + MRC_SIZE_IN(mask, RETH) +		\
			  MRC_SIZE_IN(mask, IMMDT) + MRC_SIZE_IN(mask, AETH) +		\
			  MRC_SIZE_IN(mask, SETH) + MRC_SIZE_IN(mask, NETH) +		\
			  MRC_SIZE_IN(mask, PETH) + MRC_SIZE_IN(mask, ERTH) +		\
			  MRC_SIZE_IN(mask, EETH)

/* Every packet of a Write has a RETH, so that it can be placed whenever it arrives. */
#define MRC_WRITE_HEADERS	(MRC_HEADER_METH | MRC_HEADER_TSETH | MRC_HEADER_RETH)
#define MRC_WRITE_FLAGS		(MRC_OPCODE_PAYLOAD | MRC_OPCODE_PKEY | MRC_OPCODE_TRIMMABLE)

const struct mrc_opcode_info mrc_opcodes[256] = {
	[MRC_OP_WRITE_FIRST] = {
		.name = "write_first",
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS | MRC_OPCODE_FIRST,
		MRC_HEADERS(MRC_WRITE_HEADERS),
	},
	[MRC_OP_WRITE_MIDDLE] = {
		.name = "write_middle",
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS,
		MRC_HEADERS(MRC_WRITE_HEADERS),
	},
	[MRC_OP_WRITE_LAST] = {
		.name = "write_last",
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS | MRC_OPCODE_LAST,
		MRC_HEADERS(MRC_WRITE_HEADERS),
	},
	[MRC_OP_WRITE_LAST_IMM] = {
		.name = "write_last_imm",
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS | MRC_OPCODE_LAST | MRC_OPCODE_RECEIVE,
		MRC_HEADERS(MRC_WRITE_HEADERS | MRC_HEADER_IMMDT),
	},
	[MRC_OP_WRITE_ONLY] = {
		.name = "write_only",
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS | MRC_OPCODE_FIRST | MRC_OPCODE_LAST |
			 MRC_OPCODE_DELAYED_ACK,
		MRC_HEADERS(MRC_WRITE_HEADERS),
	},
	[MRC_OP_WRITE_ONLY_IMM] = {
		.name = "write_only_imm",
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS | MRC_OPCODE_FIRST | MRC_OPCODE_LAST | MRC_OPCODE_RECEIVE,
		MRC_HEADERS(MRC_WRITE_HEADERS | MRC_HEADER_IMMDT),
	},
	[MRC_OP_ACK] = {
		.name = "ack",
		.kind = MRC_PACKET_REPLY,
		.flags = MRC_OPCODE_PKEY,
		MRC_HEADERS(MRC_HEADER_AETH),
	},
	[MRC_OP_ENDPOINT_REQUEST] = {
		.name = "endpoint_request",
		.kind = MRC_PACKET_ENDPOINT,
		MRC_HEADERS(MRC_HEADER_ERTH),
	},
	[MRC_OP_ENDPOINT_RESPONSE] = {
		.name = "endpoint_response",
		.kind = MRC_PACKET_ENDPOINT,
		MRC_HEADERS(MRC_HEADER_EETH),
	},
	[MRC_OP_SACK] = {
		.name = "sack",
		.kind = MRC_PACKET_REPLY,
		MRC_HEADERS(MRC_HEADER_SETH),
	},
	[MRC_OP_NACK] = {
		.name = "nack",
		.kind = MRC_PACKET_REPLY,
		MRC_HEADERS(MRC_HEADER_NETH),
	},
	[MRC_OP_PROBE] = {
		.name = "probe",
		.kind = MRC_PACKET_PROBE,
		MRC_HEADERS(MRC_HEADER_PETH),
	},
};

const u8 mrc_operation_opcodes[][2][2] = {
	[MRC_WRITE] = {
		{ MRC_OP_WRITE_MIDDLE, MRC_OP_WRITE_LAST },
		{ MRC_OP_WRITE_FIRST, MRC_OP_WRITE_ONLY },
	},
	[MRC_WRITE_IMM] = {
		{ MRC_OP_WRITE_MIDDLE, MRC_OP_WRITE_LAST_IMM },
		{ MRC_OP_WRITE_FIRST, MRC_OP_WRITE_ONLY_IMM },
	},
};
