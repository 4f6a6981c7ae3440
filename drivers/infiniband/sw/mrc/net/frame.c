// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "net/frame.h"

#define PROTOCOL_UDP		17
#define PROTOCOL_IPV6		41
#define PROTOCOL_ROUTING	43
#define ROUTING_TYPE_SRH	4
#define FLOW_LABEL_MASK		0xfffff
#define IPV4_DONT_FRAGMENT	0x4000
#define IPV4_FRAGMENT_MASK	0x3fff
/* Where the four bytes of an IPv4 address lie in its mapped form. */
#define MAPPED			12

static u32 inner_offset(const struct mrc_frame *frame)
{
	if (!mrc_frame_is_encapsulated(frame))
		return 0;
	return MRC_IPV6_SIZE + (frame->framing == MRC_FRAME_SRV6_SRH ? MRC_SRH_SIZE : 0);
}

u32 mrc_frame_size(const struct mrc_frame *frame)
{
	return inner_offset(frame) + MRC_UDP_SIZE +
	       (frame->framing == MRC_FRAME_IPV4 ? MRC_IPV4_SIZE : MRC_IPV6_SIZE);
}

static void build_ipv6(const struct mrc_ip *ip, u8 next_header, u32 payload, u8 *header)
{
	put_unaligned_be32(6U << 28 | ip->traffic_class << 20 | ip->flow_label, header);
	put_unaligned_be16(payload, header + 4);
	header[6] = next_header;
	header[7] = ip->hop_limit;
	memcpy(header + 8, ip->source, 16);
	memcpy(header + 24, ip->destination, 16);
}

/* The iCRC covers the identification, so it stays 0, as RFC 6864 allows. */
static void build_ipv4(const struct mrc_ip *ip, u32 payload, u8 *header)
{
	header[0] = 0x40 | MRC_IPV4_SIZE / 4;
	header[1] = ip->traffic_class;
	put_unaligned_be16(MRC_IPV4_SIZE + payload, header + 2);
	put_unaligned_be32(IPV4_DONT_FRAGMENT, header + 4);
	header[8] = ip->hop_limit;
	header[9] = PROTOCOL_UDP;
	put_unaligned_be16(0, header + 10);
	memcpy(header + 12, ip->source + MAPPED, 4);
	memcpy(header + 16, ip->destination + MAPPED, 4);
}

static void build_outer(const struct mrc_frame *frame, u8 *header)
{
	bool with_srh = frame->framing == MRC_FRAME_SRV6_SRH;
	u8 *srh = header + MRC_IPV6_SIZE;

	build_ipv6(&frame->outer, with_srh ? PROTOCOL_ROUTING : PROTOCOL_IPV6,
		   frame->udp_offset - MRC_IPV6_SIZE + frame->length, header);
	if (!with_srh)
		return;

	srh[0] = PROTOCOL_IPV6;
	srh[1] = MRC_SRH_SIZE / 8 - 1;
	srh[2] = ROUTING_TYPE_SRH;
	srh[3] = frame->segments_left;
	put_unaligned_be32(0, srh + 4);
	memcpy(srh + 8, frame->segment, 16);
}

void mrc_frame_build(struct mrc_frame *frame, u8 *bytes)
{
	u8 *udp;

	frame->ip_offset = inner_offset(frame);
	frame->udp_offset = mrc_frame_size(frame) - MRC_UDP_SIZE;
	if (mrc_frame_is_encapsulated(frame))
		build_outer(frame, bytes);
	if (frame->framing == MRC_FRAME_IPV4)
		build_ipv4(&frame->ip, frame->length, bytes);
	else
		build_ipv6(&frame->ip, PROTOCOL_UDP, frame->length, bytes + frame->ip_offset);

	udp = bytes + frame->udp_offset;
	put_unaligned_be16(frame->source_port, udp);
	put_unaligned_be16(frame->destination_port, udp + 2);
	put_unaligned_be16(frame->udp_length, udp + 4);
	put_unaligned_be16(frame->checksum, udp + 6);
}

static void parse_ipv6(struct mrc_ip *ip, const u8 *header)
{
	u32 first = get_unaligned_be32(header);

	ip->traffic_class = first >> 20 & 0xff;
	ip->flow_label = first & FLOW_LABEL_MASK;
	ip->hop_limit = header[7];
	memcpy(ip->source, header + 8, 16);
	memcpy(ip->destination, header + 24, 16);
}

static void map_ipv4(u8 *mapped, const u8 *address)
{
	memset(mapped, 0, MAPPED - 2);
	memset(mapped + MAPPED - 2, 0xff, 2);
	memcpy(mapped + MAPPED, address, 4);
}

/* The two below return the IP header's count of the bytes after it, or 0. */
static u32 parse_ipv4_frame(struct mrc_frame *frame, const u8 *header)
{
	u32 size = (header[0] & 0xf) * 4;
	u32 total = get_unaligned_be16(header + 2);

	if (header[9] != PROTOCOL_UDP || size < MRC_IPV4_SIZE || total < size ||
	    get_unaligned_be16(header + 6) & IPV4_FRAGMENT_MASK)
		return 0;

	frame->framing = MRC_FRAME_IPV4;
	frame->udp_offset = size;
	frame->ip.traffic_class = header[1];
	frame->ip.flow_label = 0;
	frame->ip.hop_limit = header[8];
	map_ipv4(frame->ip.source, header + 12);
	map_ipv4(frame->ip.destination, header + 16);
	return total - size;
}

static u32 parse_ipv6_frame(struct mrc_frame *frame, const u8 *bytes, u32 length)
{
	const u8 *srh = bytes + MRC_IPV6_SIZE;
	const u8 *inner;

	if (length < MRC_IPV6_SIZE)
		return 0;

	frame->framing = MRC_FRAME_IPV6;
	if (bytes[6] == PROTOCOL_IPV6) {
		frame->framing = MRC_FRAME_SRV6;
		frame->ip_offset = MRC_IPV6_SIZE;
	} else if (bytes[6] == PROTOCOL_ROUTING) {
		if (length < MRC_IPV6_SIZE + MRC_SRH_SIZE || srh[0] != PROTOCOL_IPV6 ||
		    srh[1] < 2 || srh[1] > 2 * MRC_MAX_SRH_SEGMENTS || srh[2] != ROUTING_TYPE_SRH)
			return 0;
		frame->framing = MRC_FRAME_SRV6_SRH;
		frame->ip_offset = MRC_IPV6_SIZE + (srh[1] + 1) * 8;
		frame->segments_left = srh[3];
		memcpy(frame->segment, srh + 8, 16);
	}

	inner = bytes + frame->ip_offset;
	frame->udp_offset = frame->ip_offset + MRC_IPV6_SIZE;
	if (length < frame->udp_offset || inner[0] >> 4 != 6 || inner[6] != PROTOCOL_UDP)
		return 0;

	if (mrc_frame_is_encapsulated(frame))
		parse_ipv6(&frame->outer, bytes);
	parse_ipv6(&frame->ip, inner);
	return get_unaligned_be16(inner + 4);
}

bool mrc_frame_parse(struct mrc_frame *frame, const u8 *bytes, u32 length)
{
	const u8 *udp;
	u32 payload;

	if (length < MRC_IPV4_SIZE)
		return false;

	frame->ip_offset = 0;
	frame->segments_left = 0;
	payload = bytes[0] >> 4 == 4 ? parse_ipv4_frame(frame, bytes) :
				       parse_ipv6_frame(frame, bytes, length);
	if (payload < MRC_UDP_SIZE || length < (u32)frame->udp_offset + MRC_UDP_SIZE)
		return false;

	/* A switch that trims corrects only the outermost length. */
	frame->length = min_t(u32, payload, length - frame->udp_offset);
	udp = bytes + frame->udp_offset;
	frame->source_port = get_unaligned_be16(udp);
	frame->destination_port = get_unaligned_be16(udp + 2);
	frame->udp_length = get_unaligned_be16(udp + 4);
	frame->checksum = get_unaligned_be16(udp + 6);
	return true;
}

u32 mrc_frame_icrc_prefix(const struct mrc_frame *frame, const u8 *bytes, u8 *prefix)
{
	u32 ip_size = frame->udp_offset - frame->ip_offset;
	u32 size = ip_size + MRC_UDP_SIZE + MRC_BTH_SIZE;
	u8 *udp = prefix + ip_size;

	memcpy(prefix, bytes + frame->ip_offset, size);
	if (frame->framing == MRC_FRAME_IPV4) {
		prefix[1] = 0xff;			/* type of service */
		prefix[8] = 0xff;			/* time to live */
		memset(prefix + 10, 0xff, 2);		/* checksum */
	} else {
		put_unaligned_be32(0x6fffffff, prefix);	/* traffic class, flow label */
		prefix[7] = 0xff;			/* hop limit */
	}
	memset(udp + 6, 0xff, 2);			/* checksum */
	udp[MRC_UDP_SIZE + 4] = 0xff;			/* the BTH's FECN and BECN */
	return size;
}
