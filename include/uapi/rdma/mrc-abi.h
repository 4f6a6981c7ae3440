/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause) */
/*
 * The verbs and ring ABI of the rdma_mrc driver.
 *
 * It is private between the module and the libraries of the same release.
 * Programs use libibverbs or libmrc. Any part may change, and a release that
 * changes it raises MRC_UVERBS_ABI_VERSION. The libraries refuse a module of
 * any other version.
 *
 * Reserved and unknown input must be zero, else the call fails with
 * EOPNOTSUPP.
 */
#ifndef MRC_ABI_USER_H
#define MRC_ABI_USER_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>

#define MRC_UVERBS_ABI_VERSION 2

/* "MRC". Stands in for a member of enum rdma_driver_id. */
#define MRC_DRIVER_ID 0x4d5243

/* Response to GET_CONTEXT, and optional UHW_OUT of EX_QUERY_DEVICE. */
struct mrc_alloc_context_resp {
	__u32 max_inline_data;
	__u32 qp_options;	/* the enum mrc_uapi_qp_option bits that exist */
	__u16 max_wimm;		/* bounds max_wimm and max_wimm_dest */
	__u16 max_mpr;		/* bounds mpr and mpr_dest */
};

/*
 * Rings
 *
 * A ring is a header followed by a power of two of entries. Indices run free
 * and wrap at 2^32; they are not reset with the QP. Entry i starts at
 * sizeof(struct mrc_ring_header) + (i & (entries - 1)) * stride. An index is
 * stored with release and loaded with acquire ordering.
 *
 * User space produces into send and receive rings. A slot is free once
 * driver_index has passed it, which happens before its completion shows.
 * The driver produces into completion rings.
 */
struct mrc_ring_header {
	/* Written by user space. */
	__u32 user_index;
	__u32 notify;		/* completion rings: enum mrc_ring_notify */
	__u32 user_reserved[14];
	/* Written by the driver, which never reads it back. */
	__u32 driver_index;
	__u32 driver_flags;	/* enum mrc_ring_flags */
	__u32 driver_reserved[14];
};

enum mrc_ring_flags {
	/* The QP's state allows posting to this ring. */
	MRC_RING_OPEN = 1 << 0,
	/*
	 * The driver will not look at this ring by itself. After storing
	 * user_index, issue a full barrier, load the flags, and call
	 * MRC_METHOD_QP_DOORBELL if this is set.
	 */
	MRC_RING_DOORBELL = 1 << 1,
	/* The object is gone, as after device removal. Entries stay valid. */
	MRC_RING_DEAD = 1 << 2,
	/* A completion found the ring full. No more will be written. */
	MRC_RING_OVERFLOW = 1 << 3,
};

/*
 * To arm a CQ, set a bit in notify atomically and issue a full barrier. The
 * driver clears the word when it raises the event.
 */
enum mrc_ring_notify {
	MRC_NOTIFY_SOLICITED = 1 << 0,
	MRC_NOTIFY_ANY = 1 << 1,
};

/*
 * Where a ring lives. Many rings share an arena, because a process may hold
 * only so many mappings. Map an arena whole and MAP_SHARED, once per
 * arena_id; it lasts while it holds a ring. An id is never used twice in a
 * context, but an mmap_offset is.
 */
struct mrc_ring_info {
	__aligned_u64 arena_id;
	__aligned_u64 mmap_offset;
	__u32 arena_size;
	__u32 offset;		/* of the header, within the arena */
	__u32 entries;
	__u32 stride;
};

enum mrc_wqe_opcode {
	MRC_WQE_WRITE = 1,
	MRC_WQE_WRITE_IMM = 2,
	/* A QP of MRC_QP_KIND_MRC has only those, and one of MRC_QP_KIND_UD only these two. */
	MRC_WQE_SEND = 3,
	MRC_WQE_SEND_IMM = 4,
	MRC_WQE_READ = 5,
	MRC_WQE_COMPARE_SWAP = 6,
	MRC_WQE_FETCH_ADD = 7,
	/* In these, rkey is the key to be invalidated, or the one to be given. */
	MRC_WQE_SEND_INV = 8,
	MRC_WQE_LOCAL_INV = 9,
	MRC_WQE_BIND = 10,
	MRC_WQE_FAST_REGISTER = 11,	/* only the kernel has such regions */
};

enum mrc_wqe_flags {
	MRC_WQE_SIGNALED = 1 << 0,
	MRC_WQE_SOLICITED = 1 << 1,
	MRC_WQE_INLINE = 1 << 2,
	/* Its payload is not read or sent until all earlier WQEs have completed. */
	MRC_WQE_FENCE = 1 << 3,
};

/* Laid out as struct ibv_sge. A length of 0 means no bytes. */
struct mrc_sge {
	__aligned_u64 addr;
	__u32 length;
	__u32 lkey;
};

/*
 * Followed by inline_length bytes if MRC_WQE_INLINE is set, else by num_sge
 * of struct mrc_sge. The count that does not apply is zero. In the ring of a
 * UD QP, each entry ends with a struct mrc_datagram_target.
 */
struct mrc_send_wqe {
	__aligned_u64 wr_id;
	__aligned_u64 remote_addr;
	__u32 rkey;
	__be32 imm_data;
	__u8 opcode;		/* enum mrc_wqe_opcode */
	__u8 flags;		/* enum mrc_wqe_flags */
	__u16 num_sge;
	__u32 inline_length;
	/* The operands of an atomic, in network order. */
	__aligned_be64 swap_add;
	__aligned_be64 compare;
};

/* Follows a WQE that binds a window at remote_addr, or that registers a region. */
struct mrc_wqe_binding {
	__aligned_u64 length;
	__u32 lkey;		/* of the region under a window */
	__u32 access;		/* enum ib_uverbs_access_flags */
};

/* An address handle. It is checked for each datagram, so the driver keeps no object for it. */
struct mrc_av {
	__u8 source[16];
	__u8 destination[16];
	/* Of the netdev that has the source. */
	__aligned_u64 netns_cookie;
	__u32 ifindex;
	__u8 traffic_class;
	__u8 sl;
	__u16 reserved;
};

struct mrc_datagram_target {
	struct mrc_av av;
	__u32 qpn;
	__u32 qkey;
};

/* Followed by num_sge of struct mrc_sge. */
struct mrc_recv_wqe {
	__aligned_u64 wr_id;
	__u32 num_sge;
	__u32 reserved;
};

/* As in ibv_wc. The kernel's own enum differs. */
enum mrc_cqe_flags {
	MRC_CQE_GRH = 1 << 0,
	MRC_CQE_WITH_IMM = 1 << 1,
	MRC_CQE_WITH_INV = 1 << 3,
};

/* status and opcode hold the values of the same ibv_wc members. */
struct mrc_cqe {
	__aligned_u64 wr_id;
	__u32 byte_len;
	union {
		__be32 imm_data;
		__u32 invalidated_rkey;
	};
	__u32 qp_num;
	__u32 src_qp;
	__u8 status;
	__u8 opcode;
	__u16 wc_flags;		/* enum mrc_cqe_flags */
	__u16 vlan_id;		/* of the address that a datagram came to, or 0 */
	__u8 over_ipv4;		/* whether a datagram came that way */
	__u8 reserved;
};

/* UHW_OUT of CQ_CREATE. */
struct mrc_create_cq_resp {
	struct mrc_ring_info ring;
};

/* UHW_OUT of SRQ_CREATE. Its ring needs no doorbell. */
struct mrc_create_srq_resp {
	struct mrc_ring_info ring;
};

enum mrc_qp_kind {
	/* All that RC promises, by our extension of MRC. */
	MRC_QP_KIND_RC,
	/* MRC 1.0 as a NIC has it: each packet lands as it arrives. */
	MRC_QP_KIND_MRC,
	/* Datagrams, by our extension. The QP's type asks for this kind. */
	MRC_QP_KIND_UD,
};

/* UHW_IN of QP_CREATE. */
struct mrc_create_qp_req {
	__u32 kind;		/* enum mrc_qp_kind */
	__u32 reserved;
};

/* UHW_OUT of QP_CREATE. */
struct mrc_create_qp_resp {
	struct mrc_ring_info send;
	struct mrc_ring_info recv;	/* never open if the QP has an SRQ */
	__u32 kind;		/* the device may allow only MRC_QP_KIND_MRC */
	__u32 reserved;
};

enum mrc_uapi_qp_attr_mask {
	/* Up to and including the move to RTR. */
	MRC_UAPI_QP_MPR_DEST = 1 << 0,
	MRC_UAPI_QP_MAX_WIMM_DEST = 1 << 1,
	MRC_UAPI_QP_OPTIONS = 1 << 2,
	/* Up to and including the move to RTS. */
	MRC_UAPI_QP_MPR = 1 << 3,
	MRC_UAPI_QP_MAX_WIMM = 1 << 4,
	/* In any state. They win over the verbs timeout and retry_cnt. */
	MRC_UAPI_QP_TIMEOUT = 1 << 5,
	MRC_UAPI_QP_RETRY = 1 << 6,
	/* Up to and including the move to RTR. A profile must be online. */
	MRC_UAPI_QP_EV_PROFILE = 1 << 7,
	MRC_UAPI_QP_CC_PROFILE = 1 << 8,
	/* Up to and including the move to RTS. */
	MRC_UAPI_QP_HINT = 1 << 9,
	/* With the move to RTR, in place of IB_QP_AV. */
	MRC_UAPI_QP_AV = 1 << 10,
};

/* All are off by default. Peers agree on the first three out of band. */
enum mrc_uapi_qp_option {
	/* Both ends have dynamic MPR. */
	MRC_UAPI_QP_DYNAMIC_MPR = 1 << 0,
	/* The peer answers no trimmed packet: send data as not trimmable. */
	MRC_UAPI_QP_PEER_NO_TRIM_NACK = 1 << 1,
	/* The peer reports no service time. */
	MRC_UAPI_QP_PEER_NO_SERVICE_TIME = 1 << 2,
	/* Put a TSETH in each write. */
	MRC_UAPI_QP_TIMESTAMPS = 1 << 3,
	/* Never ask the peer to shrink its window. */
	MRC_UAPI_QP_NO_FLOW_CONTROL = 1 << 4,
};

#define MRC_UAPI_MAX_TIMEOUT 24
#define MRC_UAPI_MAX_LINEAR_RETRIES 7
#define MRC_UAPI_RETRY_FOREVER 25

/*
 * What MRC adds to a QP's attributes. UHW_IN of EX_MODIFY_QP, where mask
 * names the members to apply, and the result of MRC_METHOD_QP_QUERY.
 * RESET restores the defaults.
 */
struct mrc_uapi_qp_attr {
	__u32 mask;		/* enum mrc_uapi_qp_attr_mask */
	__u32 options;		/* enum mrc_uapi_qp_option */
	__u16 max_wimm;		/* immediates in flight, as requester */
	__u16 max_wimm_dest;	/* the same, as responder */
	__u16 mpr;		/* PSN range / 128, as requester; at least 1 */
	__u16 mpr_dest;		/* the same, as responder */
	__u8 timeout;		/* 1.024 us * 2^timeout */
	__u8 linear_retries;
	__u8 exp_retries;	/* up to MRC_UAPI_RETRY_FOREVER */
	__u8 reserved[5];
	/* 0 stands for the device's default. */
	__aligned_u64 ev_profile;
	__aligned_u64 cc_profile;
	/*
	 * The hint: how many will send at once, or 0 if that is unknown. They
	 * share out the first window, and the first also a large EV profile.
	 */
	__u32 qps_per_peer;	/* QPs from here to the same peer */
	__u32 send_peers;	/* peers that this host sends to */
	__u32 remote_recv_peers;	/* hosts that send to the peer */
	__u32 reserved2;
	/*
	 * The RDMA core takes an address only if the QP's own port has the
	 * source GID and a next hop that answers. This one needs neither.
	 * A query leaves it zero.
	 */
	struct ib_uverbs_qp_dest av;
};

/* Methods on UVERBS_OBJECT_DEVICE. */
enum mrc_device_methods {
	/* Yields, once, why the calling thread was last refused on this device. */
	MRC_METHOD_DEVICE_TAKE_REFUSAL = (1U << UVERBS_ID_NS_SHIFT),
	/* Checks that an address can be reached, and makes a handle of it. */
	MRC_METHOD_DEVICE_RESOLVE,
};

enum mrc_resolve_attrs {
	MRC_ATTR_RESOLVE_ADDRESS = (1U << UVERBS_ID_NS_SHIFT),	/* struct ib_uverbs_qp_dest */
	MRC_ATTR_RESOLVE_RESP,	/* struct mrc_av */
};

enum mrc_take_refusal_attrs {
	MRC_ATTR_TAKE_REFUSAL_RESP = (1U << UVERBS_ID_NS_SHIFT),
};

struct mrc_refusal_resp {
	char cause[256];	/* for people; terminated, and empty if none is known */
};

/* Methods on UVERBS_OBJECT_CQ. */
enum mrc_cq_methods {
	/*
	 * Resizes a CQ, by swapping its ring for that of a spare CQ that no QP uses.
	 * The new ring is thus mapped before the old one goes. It goes on with the
	 * indices, entries and notify of the old. Nobody may poll or arm meanwhile.
	 */
	MRC_METHOD_CQ_SWAP = (1U << UVERBS_ID_NS_SHIFT),
};

enum mrc_cq_swap_attrs {
	MRC_ATTR_CQ_SWAP_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
	MRC_ATTR_CQ_SWAP_SPARE,
};

/* Methods on UVERBS_OBJECT_QP. */
enum mrc_qp_methods {
	MRC_METHOD_QP_DOORBELL = (1U << UVERBS_ID_NS_SHIFT),
	MRC_METHOD_QP_QUERY,
};

enum mrc_qp_doorbell_attrs {
	MRC_ATTR_QP_DOORBELL_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
};

enum mrc_qp_query_attrs {
	MRC_ATTR_QP_QUERY_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
	MRC_ATTR_QP_QUERY_RESP,	/* struct mrc_uapi_qp_attr */
};

#endif /* MRC_ABI_USER_H */
