/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The IP and UDP headers around a packet, and what the iCRC makes of them.
 * Like the engine, this works on plain bytes and also builds in user space.
 */
#ifndef MRC_NET_FRAME_H
#define MRC_NET_FRAME_H

#include "proto/proto.h"

#define MRC_IPV4_SIZE		20
#define MRC_IPV6_SIZE		40
/* With the one segment that MRC uses (spec 9.3.5). */
#define MRC_SRH_SIZE		24
#define MRC_MAX_SRH_SEGMENTS	4
/* The most that we put around a payload, without SRv6 and with it. */
#define MRC_PLAIN_OVERHEAD	(MRC_IPV6_SIZE + MRC_UDP_SIZE + MRC_MAX_DATA_HEADERS + \
				 MRC_ICRC_SIZE)
#define MRC_MAX_OVERHEAD	(MRC_IPV6_SIZE + MRC_SRH_SIZE + MRC_PLAIN_OVERHEAD)
/* The most that we accept ahead of the BTH. */
#define MRC_MAX_FRAME		(2 * MRC_IPV6_SIZE + 8 + 16 * MRC_MAX_SRH_SEGMENTS + MRC_UDP_SIZE)
/* An IPv4 header with all options, UDP and the BTH. */
#define MRC_MAX_ICRC_PREFIX	(60 + MRC_UDP_SIZE + MRC_BTH_SIZE)
/* The CRC-32 register after the eight bytes of ones that begin the iCRC. */
#define MRC_ICRC_SEED		0xdebb20e3

#define MRC_ECN_MASK		3
#define MRC_ECN_ECT0		2
#define MRC_ECN_CE		3
#define MRC_DSCP_SHIFT		2

/* An IPv4 address is held mapped into IPv6, as in a GID. */
struct mrc_ip {
	/* These two come first, as a pair. */
	u8 source[16];
	u8 destination[16];
	u32 flow_label;
	u8 traffic_class;
	u8 hop_limit;
};

enum mrc_framing {
	MRC_FRAME_IPV6,
	MRC_FRAME_IPV4,
	MRC_FRAME_SRV6,
	MRC_FRAME_SRV6_SRH,
};

struct mrc_frame {
	struct mrc_ip ip;
	struct mrc_ip outer;	/* SRv6 */
	u8 segment[16];
	u8 segments_left;
	u8 framing;		/* enum mrc_framing */
	u16 source_port;
	u16 destination_port;
	u16 udp_length;		/* as the header has it */
	u16 checksum;
	u16 ipv4_id;
	/* Bytes from the UDP header on. Trimming makes it differ from that. */
	u16 length;
	/* Results of parsing and of building. */
	u8 ip_offset;
	u8 udp_offset;
};

static inline bool mrc_frame_is_encapsulated(const struct mrc_frame *frame)
{
	return frame->framing >= MRC_FRAME_SRV6;
}

static inline u32 mrc_frame_inner_offset(const struct mrc_frame *frame)
{
	if (!mrc_frame_is_encapsulated(frame))
		return 0;
	return MRC_IPV6_SIZE + (frame->framing == MRC_FRAME_SRV6_SRH ? MRC_SRH_SIZE : 0);
}

/* Up to the end of the UDP header. */
static inline u32 mrc_frame_size(const struct mrc_frame *frame)
{
	return mrc_frame_inner_offset(frame) + MRC_UDP_SIZE +
	       (frame->framing == MRC_FRAME_IPV4 ? MRC_IPV4_SIZE : MRC_IPV6_SIZE);
}

/* Leaves the IPv4 header checksum to the stack. */
void mrc_frame_build(struct mrc_frame *frame, u8 *bytes);

/*
 * The packet has length bytes, of which bytes holds all or MRC_MAX_FRAME.
 * Returns false unless it is an unfragmented UDP datagram, framed as MRC may.
 */
bool mrc_frame_parse(struct mrc_frame *frame, const u8 *bytes, u32 length);

/*
 * Copies the IP header, UDP header and BTH of the packet at bytes, with all
 * that the network may change set to ones. Returns their size. The iCRC runs
 * from MRC_ICRC_SEED over these and on to the padding (spec 6.2.2.1).
 */
u32 mrc_frame_icrc_prefix(const struct mrc_frame *frame, const u8 *bytes, u8 *prefix);

/* What the network may change in a packet's headers. */
struct mrc_variant_fields {
	__be32 flow;
	__be32 qpn;
	__sum16 ip_checksum;
	__sum16 udp_checksum;
	u8 tos;
	u8 hop_limit;
};

/* The same in the packet itself, so that one pass can sum it all, and back again. */
void mrc_frame_mask(const struct mrc_frame *frame, u8 *bytes, struct mrc_variant_fields *saved);
void mrc_frame_unmask(const struct mrc_frame *frame, u8 *bytes,
		      const struct mrc_variant_fields *saved);

#endif /* MRC_NET_FRAME_H */
