// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/opcode.h"

/* Every packet of a Write has a RETH, so that it can be placed whenever it arrives. */
#define MRC_WRITE_HEADERS	(MRC_HEADER_METH | MRC_HEADER_TSETH | MRC_HEADER_RETH)
#define MRC_WRITE_SIZE		(MRC_METH_SIZE + MRC_RETH_SIZE)
#define MRC_WRITE_FLAGS		(MRC_OPCODE_PAYLOAD | MRC_OPCODE_PKEY | MRC_OPCODE_TRIMMABLE)

const struct mrc_opcode_info mrc_opcodes[256] = {
	[MRC_OP_WRITE_FIRST] = {
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS | MRC_OPCODE_FIRST,
		.headers = MRC_WRITE_HEADERS,
		.extension_size = MRC_WRITE_SIZE,
	},
	[MRC_OP_WRITE_MIDDLE] = {
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS,
		.headers = MRC_WRITE_HEADERS,
		.extension_size = MRC_WRITE_SIZE,
	},
	[MRC_OP_WRITE_LAST] = {
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS | MRC_OPCODE_LAST,
		.headers = MRC_WRITE_HEADERS,
		.extension_size = MRC_WRITE_SIZE,
	},
	[MRC_OP_WRITE_LAST_IMM] = {
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS | MRC_OPCODE_LAST | MRC_OPCODE_RECEIVE,
		.headers = MRC_WRITE_HEADERS | MRC_HEADER_IMMDT,
		.extension_size = MRC_WRITE_SIZE + MRC_IMMDT_SIZE,
	},
	[MRC_OP_WRITE_ONLY] = {
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS | MRC_OPCODE_FIRST | MRC_OPCODE_LAST |
			 MRC_OPCODE_DELAYED_ACK,
		.headers = MRC_WRITE_HEADERS,
		.extension_size = MRC_WRITE_SIZE,
	},
	[MRC_OP_WRITE_ONLY_IMM] = {
		.kind = MRC_PACKET_DATA,
		.flags = MRC_WRITE_FLAGS | MRC_OPCODE_FIRST | MRC_OPCODE_LAST | MRC_OPCODE_RECEIVE,
		.headers = MRC_WRITE_HEADERS | MRC_HEADER_IMMDT,
		.extension_size = MRC_WRITE_SIZE + MRC_IMMDT_SIZE,
	},
	[MRC_OP_ACK] = {
		.kind = MRC_PACKET_REPLY,
		.flags = MRC_OPCODE_PKEY,
		.headers = MRC_HEADER_AETH,
		.extension_size = MRC_AETH_SIZE,
	},
	[MRC_OP_ENDPOINT_REQUEST] = {
		.kind = MRC_PACKET_ENDPOINT,
		.headers = MRC_HEADER_ERTH,
		.extension_size = MRC_ERTH_SIZE,
	},
	[MRC_OP_ENDPOINT_RESPONSE] = {
		.kind = MRC_PACKET_ENDPOINT,
		.headers = MRC_HEADER_EETH,
		.extension_size = MRC_EETH_SIZE,
	},
	[MRC_OP_SACK] = {
		.kind = MRC_PACKET_REPLY,
		.headers = MRC_HEADER_SETH,
		.extension_size = MRC_SETH_SIZE,
	},
	[MRC_OP_NACK] = {
		.kind = MRC_PACKET_REPLY,
		.headers = MRC_HEADER_NETH,
		.extension_size = MRC_NETH_SIZE,
	},
	[MRC_OP_PROBE] = {
		.kind = MRC_PACKET_PROBE,
		.headers = MRC_HEADER_PETH,
		.extension_size = MRC_PETH_SIZE,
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
