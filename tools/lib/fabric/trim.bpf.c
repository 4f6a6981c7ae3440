// SPDX-License-Identifier: BSD-2-Clause
// Copyright The Soft-MRC authors
//
// A tc action for packets that found their queue full. It trims a packet of MRC, or of Soft-MRC's
// RC extension, as section 7.5.3 of the specification describes, and passes it to the next action.
// Anything else is dropped.

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ipv6.h>
#include <linux/pkt_cls.h>
#include <linux/udp.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

// The driver's defaults.
#define DSCP_TRIMMED 49
#define DSCP_TRIMMED_LASTHOP 50

// The UDP header, BTH, METH, TSETH and RETH.
#define KEPT_OF_DATAGRAM 44

// MRC has the opcodes from here to 0xdf, and the extension has the rest.
#define FIRST_OPCODE 0xc0

// Returns the offset of the IPv6 header that carries MRC, or 0. With SRv6 it is the inner one.
static __always_inline __u32 find_mrc(struct __sk_buff* skb) {
    struct ipv6hdr ip;
    struct ipv6_opt_hdr srh;
    __u32 offset = ETH_HLEN;
    __u8 opcode;

    if (skb->protocol != bpf_htons(ETH_P_IPV6) ||
        bpf_skb_load_bytes(skb, offset, &ip, sizeof(ip))) {
        return 0;
    }
    if (ip.nexthdr == IPPROTO_ROUTING) {
        if (bpf_skb_load_bytes(skb, offset + sizeof(ip), &srh, sizeof(srh)) ||
            srh.nexthdr != IPPROTO_IPV6) {
            return 0;
        }
        offset += (srh.hdrlen + 1) * 8;
    }
    if (ip.nexthdr == IPPROTO_ROUTING || ip.nexthdr == IPPROTO_IPV6) {
        offset += sizeof(ip);
        if (bpf_skb_load_bytes(skb, offset, &ip, sizeof(ip))) {
            return 0;
        }
    }
    if (ip.nexthdr != IPPROTO_UDP ||
        bpf_skb_load_bytes(skb, offset + sizeof(ip) + sizeof(struct udphdr), &opcode, 1)) {
        return 0;
    }
    return opcode >= FIRST_OPCODE ? offset : 0;
}

static __always_inline bool correct_payload_length(struct __sk_buff* skb, __u32 ip_offset) {
    const __be16 length = bpf_htons(skb->len - ip_offset - sizeof(struct ipv6hdr));

    return !bpf_skb_store_bytes(skb, ip_offset + offsetof(struct ipv6hdr, payload_len), &length,
                                sizeof(length), 0);
}

// The DSCP is bits 11:6 of the header's first 16.
static __always_inline bool set_dscp(struct __sk_buff* skb, __u8 dscp) {
    __be16 word;

    if (bpf_skb_load_bytes(skb, ETH_HLEN, &word, sizeof(word))) {
        return false;
    }
    word = bpf_htons((bpf_ntohs(word) & ~(0x3f << 6)) | dscp << 6);
    return !bpf_skb_store_bytes(skb, ETH_HLEN, &word, sizeof(word), 0);
}

// The UDP length stays: it tells the receiver how much was lost.
static __always_inline int trim(struct __sk_buff* skb, __u8 dscp) {
    const __u32 ip_offset = find_mrc(skb);
    const __u32 kept = ip_offset + sizeof(struct ipv6hdr) + KEPT_OF_DATAGRAM;

    if (!ip_offset || (skb->len > kept && bpf_skb_change_tail(skb, kept, 0))) {
        return TC_ACT_SHOT;
    }
    return correct_payload_length(skb, ETH_HLEN) && correct_payload_length(skb, ip_offset) &&
                   set_dscp(skb, dscp)
               ? TC_ACT_PIPE
               : TC_ACT_SHOT;
}

SEC("action/plain")
int trim_plain(struct __sk_buff* skb) {
    return trim(skb, DSCP_TRIMMED);
}

SEC("action/last-hop")
int trim_last_hop(struct __sk_buff* skb) {
    return trim(skb, DSCP_TRIMMED_LASTHOP);
}

char program_license[] SEC("license") = "BSD-2-Clause";
