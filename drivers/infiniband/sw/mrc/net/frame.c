// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/seg6.h>
#include <linux/udp.h>

#include "net/frame.h"

/*
 * The kernel's structures assume that a header is aligned, and ours may lie at
 * any address. Inside a packed structure they assume nothing.
 */
struct mrc_ipv4_header {
	struct iphdr ip;
} __packed;

union mrc_ipv6_header {
	struct ipv6hdr ip;
	__be32 flow;		/* its first word, whose fields straddle bytes */
} __packed;

struct mrc_srh_header {
	struct ipv6_sr_hdr sr;
} __packed;

struct mrc_udp_header {
	struct udphdr udp;
} __packed;

#define MRC_IPV4_DONT_FRAGMENT	BIT(14)
/* The flag for more fragments, and the offset. */
#define MRC_IPV4_FRAGMENT	GENMASK(13, 0)
#define MRC_IPV6_VERSION	GENMASK(31, 28)
#define MRC_IPV6_TRAFFIC_CLASS	GENMASK(27, 20)
#define MRC_IPV6_FLOW_LABEL	GENMASK(19, 0)
#define MRC_ADDRESS_SIZE	sizeof(struct in6_addr)
/* Where the four bytes of an IPv4 address lie in its mapped form. */
#define MRC_MAPPED_OFFSET	12

static_assert(sizeof(struct mrc_ipv4_header) == MRC_IPV4_SIZE, "size of the IPv4 header");
static_assert(sizeof(union mrc_ipv6_header) == MRC_IPV6_SIZE, "size of the IPv6 header");
static_assert(sizeof(struct mrc_srh_header) + MRC_ADDRESS_SIZE == MRC_SRH_SIZE, "size of the SRH");
static_assert(sizeof(struct mrc_udp_header) == MRC_UDP_SIZE, "size of the UDP header");

/* The iCRC covers the identification, so the stack must not choose it. RFC 6864 allows any. */
static void mrc_ipv4_build(const struct mrc_frame *frame, struct mrc_ipv4_header *header)
{
	const struct mrc_ip *ip = &frame->ip;

	header->ip.version = 4;
	header->ip.ihl = MRC_IPV4_SIZE / 4;
	header->ip.tos = ip->traffic_class;
	header->ip.tot_len = cpu_to_be16(MRC_IPV4_SIZE + frame->length);
	header->ip.id = cpu_to_be16(frame->ipv4_id);
	header->ip.frag_off = cpu_to_be16(MRC_IPV4_DONT_FRAGMENT);
	header->ip.ttl = ip->hop_limit;
	header->ip.protocol = IPPROTO_UDP;
	header->ip.check = 0;
	memcpy(&header->ip.saddr, ip->source + MRC_MAPPED_OFFSET, sizeof(__be32));
	memcpy(&header->ip.daddr, ip->destination + MRC_MAPPED_OFFSET, sizeof(__be32));
}

static void mrc_ipv6_build(const struct mrc_ip *ip, u8 next_header, u32 payload,
			   union mrc_ipv6_header *header)
{
	header->flow = cpu_to_be32(FIELD_PREP(MRC_IPV6_VERSION, 6) |
				   FIELD_PREP(MRC_IPV6_TRAFFIC_CLASS, ip->traffic_class) |
				   FIELD_PREP(MRC_IPV6_FLOW_LABEL, ip->flow_label));
	header->ip.payload_len = cpu_to_be16(payload);
	header->ip.nexthdr = next_header;
	header->ip.hop_limit = ip->hop_limit;
	memcpy(&header->ip.saddr, ip->source, MRC_ADDRESS_SIZE);
	memcpy(&header->ip.daddr, ip->destination, MRC_ADDRESS_SIZE);
}

static void mrc_srh_build(const struct mrc_frame *frame, struct mrc_srh_header *header)
{
	header->sr.nexthdr = IPPROTO_IPV6;
	header->sr.hdrlen = MRC_ADDRESS_SIZE / 8;
	header->sr.type = IPV6_SRCRT_TYPE_4;
	header->sr.segments_left = frame->segments_left;
	header->sr.first_segment = 0;
	header->sr.flags = 0;
	header->sr.tag = 0;
	memcpy(header->sr.segments, frame->segment, MRC_ADDRESS_SIZE);
}

static void mrc_udp_build(const struct mrc_frame *frame, struct mrc_udp_header *header)
{
	header->udp.source = cpu_to_be16(frame->source_port);
	header->udp.dest = cpu_to_be16(frame->destination_port);
	header->udp.len = cpu_to_be16(frame->udp_length);
	header->udp.check = (__force __sum16)cpu_to_be16(frame->checksum);
}

static void mrc_frame_build_outer(const struct mrc_frame *frame, void *start)
{
	bool with_srh = frame->framing == MRC_FRAME_SRV6_SRH;

	mrc_ipv6_build(&frame->outer, with_srh ? IPPROTO_ROUTING : IPPROTO_IPV6,
		       frame->udp_offset - MRC_IPV6_SIZE + frame->length, start);
	if (with_srh)
		mrc_srh_build(frame, start + MRC_IPV6_SIZE);
}

void mrc_frame_build(struct mrc_frame *frame, u8 *bytes)
{
	void *start = bytes;

	frame->ip_offset = mrc_frame_inner_offset(frame);
	frame->udp_offset = mrc_frame_size(frame) - MRC_UDP_SIZE;
	if (mrc_frame_is_encapsulated(frame))
		mrc_frame_build_outer(frame, start);
	if (frame->framing == MRC_FRAME_IPV4)
		mrc_ipv4_build(frame, start);
	else
		mrc_ipv6_build(&frame->ip, IPPROTO_UDP, frame->length, start + frame->ip_offset);
	mrc_udp_build(frame, start + frame->udp_offset);
}

static void mrc_ipv4_map(u8 *mapped, __be32 address)
{
	memset(mapped, 0, MRC_MAPPED_OFFSET - 2);
	memset(mapped + MRC_MAPPED_OFFSET - 2, 0xff, 2);
	memcpy(mapped + MRC_MAPPED_OFFSET, &address, sizeof(address));
}

static void mrc_ipv4_parse(struct mrc_ip *ip, const struct mrc_ipv4_header *header)
{
	ip->traffic_class = header->ip.tos;
	ip->flow_label = 0;
	ip->hop_limit = header->ip.ttl;
	mrc_ipv4_map(ip->source, header->ip.saddr);
	mrc_ipv4_map(ip->destination, header->ip.daddr);
}

static void mrc_ipv6_parse(struct mrc_ip *ip, const union mrc_ipv6_header *header)
{
	u32 flow = be32_to_cpu(header->flow);

	ip->traffic_class = FIELD_GET(MRC_IPV6_TRAFFIC_CLASS, flow);
	ip->flow_label = FIELD_GET(MRC_IPV6_FLOW_LABEL, flow);
	ip->hop_limit = header->ip.hop_limit;
	memcpy(ip->source, &header->ip.saddr, MRC_ADDRESS_SIZE);
	memcpy(ip->destination, &header->ip.daddr, MRC_ADDRESS_SIZE);
}

/* Returns false unless it is a segment routing header of a size that we accept, around IPv6. */
static bool mrc_srh_parse(struct mrc_frame *frame, const struct mrc_srh_header *header)
{
	u32 size = header->sr.hdrlen * 8;

	if (header->sr.nexthdr != IPPROTO_IPV6 || header->sr.type != IPV6_SRCRT_TYPE_4 ||
	    size < MRC_ADDRESS_SIZE || size > MRC_MAX_SRH_SEGMENTS * MRC_ADDRESS_SIZE)
		return false;

	frame->framing = MRC_FRAME_SRV6_SRH;
	frame->ip_offset = MRC_IPV6_SIZE + sizeof(*header) + size;
	frame->segments_left = header->sr.segments_left;
	memcpy(frame->segment, header->sr.segments, MRC_ADDRESS_SIZE);
	return true;
}

static void mrc_udp_parse(struct mrc_frame *frame, const struct mrc_udp_header *header)
{
	frame->source_port = be16_to_cpu(header->udp.source);
	frame->destination_port = be16_to_cpu(header->udp.dest);
	frame->udp_length = be16_to_cpu(header->udp.len);
	frame->checksum = be16_to_cpu((__force __be16)header->udp.check);
}

/* The two below return the IP header's count of the bytes after it, or 0. */
static u32 mrc_frame_parse_ipv4(struct mrc_frame *frame, const struct mrc_ipv4_header *header)
{
	u32 total = be16_to_cpu(header->ip.tot_len);
	u32 size = header->ip.ihl * 4;

	if (header->ip.protocol != IPPROTO_UDP || size < MRC_IPV4_SIZE || total < size ||
	    header->ip.frag_off & cpu_to_be16(MRC_IPV4_FRAGMENT))
		return 0;

	frame->framing = MRC_FRAME_IPV4;
	frame->udp_offset = size;
	frame->ipv4_id = be16_to_cpu(header->ip.id);
	mrc_ipv4_parse(&frame->ip, header);
	return total - size;
}

static u32 mrc_frame_parse_ipv6(struct mrc_frame *frame, const void *start, u32 length)
{
	const union mrc_ipv6_header *outer = start, *inner;

	if (length < MRC_IPV6_SIZE)
		return 0;

	frame->framing = MRC_FRAME_IPV6;
	if (outer->ip.nexthdr == IPPROTO_IPV6) {
		frame->framing = MRC_FRAME_SRV6;
		frame->ip_offset = MRC_IPV6_SIZE;
	} else if (outer->ip.nexthdr == IPPROTO_ROUTING) {
		if (length < MRC_IPV6_SIZE + MRC_SRH_SIZE ||
		    !mrc_srh_parse(frame, start + MRC_IPV6_SIZE))
			return 0;
	}

	inner = start + frame->ip_offset;
	frame->udp_offset = frame->ip_offset + MRC_IPV6_SIZE;
	if (length < frame->udp_offset || inner->ip.version != 6 ||
	    inner->ip.nexthdr != IPPROTO_UDP)
		return 0;

	if (mrc_frame_is_encapsulated(frame))
		mrc_ipv6_parse(&frame->outer, outer);
	mrc_ipv6_parse(&frame->ip, inner);
	return be16_to_cpu(inner->ip.payload_len);
}

bool mrc_frame_parse(struct mrc_frame *frame, const u8 *bytes, u32 length)
{
	const void *start = bytes;
	const struct mrc_ipv4_header *ipv4 = start;
	u32 payload;

	if (length < MRC_IPV4_SIZE)
		return false;

	frame->ip_offset = 0;
	frame->segments_left = 0;
	payload = ipv4->ip.version == 4 ? mrc_frame_parse_ipv4(frame, ipv4) :
					  mrc_frame_parse_ipv6(frame, start, length);
	if (payload < MRC_UDP_SIZE || length < (u32)frame->udp_offset + MRC_UDP_SIZE)
		return false;

	/* A switch that trims corrects only the outermost length. */
	frame->length = min_t(u32, payload, length - frame->udp_offset);
	mrc_udp_parse(frame, start + frame->udp_offset);
	return true;
}

static void mrc_headers_mask(bool is_ipv4, void *ip, u32 ip_size, struct mrc_variant_fields *saved)
{
	struct mrc_bth *bth = ip + ip_size + MRC_UDP_SIZE;
	struct mrc_udp_header *udp = ip + ip_size;
	struct mrc_ipv4_header *ipv4 = ip;
	union mrc_ipv6_header *ipv6 = ip;

	if (is_ipv4) {
		saved->tos = ipv4->ip.tos;
		saved->hop_limit = ipv4->ip.ttl;
		saved->ip_checksum = ipv4->ip.check;
		ipv4->ip.tos = 0xff;
		ipv4->ip.ttl = 0xff;
		ipv4->ip.check = (__force __sum16)0xffff;
	} else {
		saved->flow = ipv6->flow;
		saved->hop_limit = ipv6->ip.hop_limit;
		ipv6->flow = cpu_to_be32(FIELD_PREP(MRC_IPV6_VERSION, 6) | MRC_IPV6_TRAFFIC_CLASS |
					 MRC_IPV6_FLOW_LABEL);
		ipv6->ip.hop_limit = 0xff;
	}
	saved->udp_checksum = udp->udp.check;
	saved->qpn = bth->qpn;
	udp->udp.check = (__force __sum16)0xffff;
	bth->qpn |= cpu_to_be32(MRC_BTH_VARIANT);
}

void mrc_frame_mask(const struct mrc_frame *frame, u8 *bytes, struct mrc_variant_fields *saved)
{
	mrc_headers_mask(frame->framing == MRC_FRAME_IPV4, bytes + frame->ip_offset,
			 frame->udp_offset - frame->ip_offset, saved);
}

void mrc_frame_unmask(const struct mrc_frame *frame, u8 *bytes,
		      const struct mrc_variant_fields *saved)
{
	void *start = bytes;
	struct mrc_bth *bth = start + frame->udp_offset + MRC_UDP_SIZE;
	struct mrc_udp_header *udp = start + frame->udp_offset;
	union mrc_ipv6_header *ipv6 = start + frame->ip_offset;
	struct mrc_ipv4_header *ipv4 = start;

	if (frame->framing == MRC_FRAME_IPV4) {
		ipv4->ip.tos = saved->tos;
		ipv4->ip.ttl = saved->hop_limit;
		ipv4->ip.check = saved->ip_checksum;
	} else {
		ipv6->flow = saved->flow;
		ipv6->ip.hop_limit = saved->hop_limit;
	}
	udp->udp.check = saved->udp_checksum;
	bth->qpn = saved->qpn;
}

u32 mrc_frame_icrc_prefix(const struct mrc_frame *frame, const u8 *bytes, u8 *prefix)
{
	u32 ip_size = frame->udp_offset - frame->ip_offset;
	u32 size = ip_size + MRC_UDP_SIZE + MRC_BTH_SIZE;
	struct mrc_variant_fields unused;

	memcpy(prefix, bytes + frame->ip_offset, size);
	mrc_headers_mask(frame->framing == MRC_FRAME_IPV4, prefix, ip_size, &unused);
	return size;
}
