/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The transport headers as they lie on the wire. They are packed because a
 * packet may start at any address.
 *
 * Layouts follow the specification's field tables. Where those are silent or
 * do not add up, Documentation/conformance.md gives our reading.
 */
#ifndef MRC_PROTO_HEADERS_H
#define MRC_PROTO_HEADERS_H

#include "proto/opcode.h"

/* Base transport header */
struct mrc_bth {
	u8 opcode;
	u8 flags;
	__be16 pkey;
	__be32 qpn;
	__be32 psn;
} __packed;

/* In flags */
#define MRC_BTH_SOLICITED	BIT(7)
#define MRC_BTH_PAD		GENMASK(5, 4)
#define MRC_BTH_VERSION		GENMASK(3, 0)
/* In qpn */
#define MRC_BTH_VARIANT		GENMASK(31, 24)	/* has FECN and BECN, so the iCRC skips it */
#define MRC_BTH_QPN		GENMASK(23, 0)
/* In psn */
#define MRC_BTH_ACK_REQUEST	BIT(31)
#define MRC_BTH_RESENT		BIT(29)
#define MRC_BTH_HAS_TSETH	BIT(28)
#define MRC_BTH_PSN		GENMASK(23, 0)

/* The numbers of the packet's message */
struct mrc_meth {
	__be16 rqmsn;
	__be16 msn;
} __packed;

/* A request's timestamp. The PETH and the ERTH end with the same fields. */
struct mrc_tseth {
	__be16 timestamp;
	__be16 flags;
} __packed;

#define MRC_TSETH_OPAQUE	BIT(15)
#define MRC_TSETH_TYPE		GENMASK(3, 0)
#define MRC_TSETH_TYPE_TIMESTAMP 1

/* The target in the responder's memory */
struct mrc_reth {
	__be64 va;
	__be32 rkey;
	__be32 length;
} __packed;

/* The extension's: where a packet lies in a Send or a response, which has no address */
struct mrc_oeth {
	__be32 offset;
	__be32 length;
} __packed;

/* The extension's: the first PSN of the response stream that the requester still awaits */
struct mrc_rseth {
	__be32 psn;
} __packed;

#define MRC_RSETH_PSN		GENMASK(23, 0)

/* The extension's: the payload of an atomic request */
struct mrc_operands {
	__be64 swap_add;
	__be64 compare;
} __packed;

struct mrc_immdt {
	__be32 immediate;
} __packed;

/* The extension's: the key that a Send invalidates */
struct mrc_ieth {
	__be32 rkey;
} __packed;

/* The extension's: a datagram, or its ACK */
struct mrc_deth {
	__be32 qkey;
	__be32 source;
	__be32 session;
	__be32 immediate;
} __packed;

/* In source */
#define MRC_DETH_DRAW		GENMASK(31, 24)
#define MRC_DETH_QPN		GENMASK(23, 0)

/* A transport ACK or NAK */
struct mrc_aeth {
	__be32 syndrome_msn;
} __packed;

#define MRC_AETH_SYNDROME	GENMASK(31, 24)
#define MRC_AETH_MSN		GENMASK(23, 0)

/* A SACK */
struct mrc_seth {
	u8 reserved;
	u8 flags;
	__be16 trigger_offset;
	__be32 entropy;
	__be16 requester_id;
	__be16 responder_id;
	__be32 cack_psn;
	u8 cc;
	u8 mpr;
	__be16 bitmap_offset;
	__be64 bitmap;
	/* The rest is CC_STATE. */
	__be16 timestamp;
	__be16 ooo_count;
	__be32 window;
} __packed;

/* In flags */
#define MRC_SETH_MARK		GENMASK(6, 5)
#define MRC_SETH_PROBE_REPLY	BIT(1)
/* In cack_psn */
#define MRC_SETH_CACK_PSN	GENMASK(23, 0)
/* In ooo_count */
#define MRC_SETH_OOO_COUNT	GENMASK(14, 0)
/* In window */
#define MRC_SETH_RESTORE	BIT(31)
#define MRC_SETH_PENALTY	GENMASK(30, 24)
#define MRC_SETH_RCVD_BYTES	GENMASK(23, 0)

/* A NACK */
struct mrc_neth {
	u8 reserved1[2];
	u8 reason;
	u8 vendor_info;
	__be32 entropy;
	__be16 requester_id;
	__be16 responder_id;
	__be32 psn;
	u8 cc;
	u8 reserved2;
	__be16 timestamp;
} __packed;

/* In psn */
#define MRC_NETH_PSN		GENMASK(23, 0)
/* In cc */
#define MRC_NETH_CC_TYPE	GENMASK(7, 4)
#define MRC_NETH_CC_TIMESTAMP	2

/* A reliability probe */
struct mrc_peth {
	u8 reserved1[3];
	u8 vendor_info;
	__be16 probe_id;
	u8 reserved2[2];
	__be16 requester_id;
	__be16 responder_id;
	struct mrc_tseth tseth;
} __packed;

/* An endpoint request */
struct mrc_erth {
	u8 reserved1;
	u8 op;
	u8 reserved2;
	u8 vendor_info;
	__be32 port_mask;
	u8 reserved3[4];
	struct mrc_tseth tseth;
} __packed;

#define MRC_ERTH_OP		GENMASK(1, 0)

/* An endpoint response */
struct mrc_eeth {
	u8 reserved1;
	u8 op;
	u8 reserved2[26];
	__be16 timestamp;
	u8 reserved3[6];
} __packed;

#define MRC_EETH_OP		GENMASK(3, 2)

static_assert(sizeof(struct mrc_bth) == MRC_BTH_SIZE, "size of the BTH");
static_assert(sizeof(struct mrc_meth) == MRC_METH_SIZE, "size of the METH");
static_assert(sizeof(struct mrc_tseth) == MRC_TSETH_SIZE, "size of the TSETH");
static_assert(sizeof(struct mrc_reth) == MRC_RETH_SIZE, "size of the RETH");
static_assert(sizeof(struct mrc_oeth) == MRC_OETH_SIZE, "size of the OETH");
static_assert(sizeof(struct mrc_rseth) == MRC_RSETH_SIZE, "size of the RSETH");
static_assert(sizeof(struct mrc_immdt) == MRC_IMMDT_SIZE, "size of the ImmDt");
static_assert(sizeof(struct mrc_ieth) == MRC_IETH_SIZE, "size of the IETH");
static_assert(sizeof(struct mrc_deth) == MRC_DETH_SIZE, "size of the DETH");
static_assert(sizeof(struct mrc_aeth) == MRC_AETH_SIZE, "size of the AETH");
static_assert(sizeof(struct mrc_seth) == MRC_SETH_SIZE, "size of the SETH");
static_assert(sizeof(struct mrc_neth) == MRC_NETH_SIZE, "size of the NETH");
static_assert(sizeof(struct mrc_peth) == MRC_PETH_SIZE, "size of the PETH");
static_assert(sizeof(struct mrc_erth) == MRC_ERTH_SIZE, "size of the ERTH");
static_assert(sizeof(struct mrc_eeth) == MRC_EETH_SIZE, "size of the EETH");

#endif /* MRC_PROTO_HEADERS_H */
