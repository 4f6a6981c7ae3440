/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The application interface of OCP MRC, API 1.0.1. See libmrc(7).
 *
 * Devices, protection domains, memory regions and GIDs come from libibverbs. Any thread may make
 * any call, and none needs privilege. Each declaration says how it reports a failure; errno is
 * set in every case.
 */
#ifndef _MRC_API_H_
#define _MRC_API_H_

#include <infiniband/verbs.h>
#include <mrc_api_ver.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Soft-MRC stores vendor bytes and returns them. Only those of mrc_soft.h have an effect. */
#define MRC_MAX_VENDOR_CFG_SIZE 128

struct mrc_context;
struct mrc_comp_channel;
struct mrc_cq;
struct mrc_qp_hint;
struct mrc_qp;

/* Devices and contexts */

/* Versions of the wire protocol, as bits. */
enum mrc_protocol_version {
    MRC_PROTOCOL_VERSION_0 = 0, /* left to the library */
    MRC_PROTOCOL_VERSION_1 = 1 << 0,
};

enum mrc_device_cap {
    MRC_DEVICE_CAP_TRIM_NACK = 1 << 0,   /* answers a trimmed packet with a NACK */
    MRC_DEVICE_CAP_DYNAMIC_MPR = 1 << 1, /* can change the PSN range of a live QP */
    MRC_DEVICE_CAP_SVC_TIME = 1 << 2,    /* reports how long it held a packet before replying */
};

struct mrc_device_attr {
    uint32_t mrc_protocol_version; /* bits of enum mrc_protocol_version */
    /* Limits on the Writes with Immediate that a QP has in flight. */
    struct {
        uint16_t max_wimm;      /* as requester */
        uint16_t max_wimm_dest; /* as responder */
    } wimm_attr;
    /* The largest PSN range, and its step, in units of 128 packets. */
    struct {
        uint8_t max_mpr;
        uint8_t mpr_resolution;
    } mpr_attr;
    struct {
        uint32_t max_qp_hint; /* per context */
    } qp_attr;
    uint32_t cap; /* bits of enum mrc_device_cap */
};

/* The versions that the program was written for. 0 means the current one. */
struct mrc_context_attr {
    uint32_t mrc_api_version_used;
    uint32_t mrc_vendor_api_version_used;
};

/* The versions of the library itself. Any output may be NULL. */
void mrc_query_version(uint32_t *current, uint32_t *oldest, uint32_t *vendor_current,
                       uint32_t *vendor_oldest);

/* Returns 0 or -1. A device without MRC is no failure: it sets *supported to 0. */
int mrc_query_device(struct ibv_context *verbs, struct mrc_device_attr *attr, int *supported);

#if MRC_API_VER_USED >= MRC_API_VER(1, 0, 1)
/* The same, under the version of a context, which may be NULL. */
int mrc_query_device_ex(struct ibv_context *verbs, struct mrc_context *context,
                        struct mrc_device_attr *attr, int *supported);
#endif

/* Returns NULL on failure. attr may be NULL. */
struct mrc_context *mrc_create_context(struct ibv_context *verbs, struct mrc_context_attr *attr);

/* Returns 0 or -1. Destroys the context's remaining objects, and leaves the device open. */
int mrc_destroy_context(struct mrc_context *context);

/* Completions */

/* Returns 0 or an errno. */
int mrc_create_comp_channel(struct mrc_context *context, struct mrc_comp_channel **channel);

/* Returns 0 or -1. The descriptor is for poll() and O_NONBLOCK; do not read or close it. */
int mrc_get_comp_channel_fd(struct mrc_comp_channel *channel, int *fd);

/* Returns 0 or an errno: EBUSY while a CQ uses the channel. */
int mrc_destroy_comp_channel(struct mrc_comp_channel *channel);

/* Returns NULL on failure. The CQ holds at least cqe entries. channel may be NULL. */
struct mrc_cq *mrc_create_cq(struct mrc_context *context, int cqe, void *cq_context,
                             struct mrc_comp_channel *channel, int comp_vector);

/* Returns the number of completions, or -1. Fewer than num_entries means that the CQ is empty. */
int mrc_poll_cq(struct mrc_cq *cq, int num_entries, struct ibv_wc *wc);

/* Returns 0 or an errno. Asks for one event on the CQ's channel, at the next completion. */
int mrc_req_notify_cq(struct mrc_cq *cq, int solicited_only);

/* Returns 0 or -1. Waits for an event, which must then be acknowledged. */
int mrc_get_cq_event(struct mrc_comp_channel *channel, struct mrc_cq **cq, void **cq_context);

void mrc_ack_cq_events(struct mrc_cq *cq, unsigned int count);

/* Returns 0 or an errno: EBUSY while a QP uses the CQ. Waits until its events are acknowledged. */
int mrc_destroy_cq(struct mrc_cq *cq);

/* Hints */

/* How many will send at the same time. 0 means unknown. */
struct mrc_qp_hint_attr {
    int num_qps_per_peer;      /* QPs from this host to one address */
    int num_send_peers;        /* addresses that this host sends to */
    int num_remote_recv_peers; /* hosts that send to the peer */
    uint8_t vendor_cfg[MRC_MAX_VENDOR_CFG_SIZE];
};

struct mrc_qp_hint_init_attr {
    struct mrc_qp_hint_attr attr;
};

enum mrc_qp_hint_attr_mask {
    MRC_QP_HINT_NUM_QPS_PER_PEER = 1 << 0,
    MRC_QP_HINT_NUM_SEND_PEERS = 1 << 1,
    MRC_QP_HINT_NUM_REMOTE_RECV_PEERS = 1 << 2,
    MRC_QP_HINT_VENDOR_CFG = INT32_MIN,
};

/* Returns NULL on failure. Any number of QPs may share a hint. Each reads it on entering RTS. */
struct mrc_qp_hint *mrc_create_qp_hint(struct mrc_context *context,
                                       struct mrc_qp_hint_init_attr *init_attr);

/* These return 0 or -1. A hint that a QP refers to cannot be destroyed: EBUSY. */
int mrc_query_qp_hint(struct mrc_qp_hint *hint, struct mrc_qp_hint_attr *attr, int mask);
int mrc_modify_qp_hint(struct mrc_qp_hint *hint, struct mrc_qp_hint_attr *attr, int mask);
int mrc_destroy_qp_hint(struct mrc_qp_hint *hint);

/* Queue pairs */

struct mrc_qp_init_attr {
    void *qp_context;
    struct mrc_cq *send_cq;
    struct mrc_cq *recv_cq; /* may be NULL if cap.max_recv_wr is 0 */
    struct ibv_qp_cap cap;  /* overwritten with what was granted */
    int sq_sig_all;
    struct ibv_pd *pd;
    uint64_t send_ops_flags; /* the two IBV_QP_EX_WITH_RDMA_WRITE* bits; 0 means both */
    enum mrc_protocol_version protocol_version;
};

/* What the two ends have agreed on out of band. */
enum mrc_qp_cap {
    MRC_QP_CAP_TRIM_NACK_DEST_UNSUPPORTED = 1 << 0, /* the peer lacks MRC_DEVICE_CAP_TRIM_NACK */
    MRC_QP_CAP_DYNAMIC_MPR = 1 << 1,                /* takes effect if both set it */
    MRC_QP_CAP_SVC_TIME_DEST_UNSUPPORTED = 1 << 2,  /* the peer lacks MRC_DEVICE_CAP_SVC_TIME */
};

/* Every member has a default. mrc_modify_qp(3) says when each may be set. */
struct mrc_qp_attr {
    /* PSN ranges, in units of 128 packets. */
    struct {
        uint8_t mpr;      /* as requester; at most the peer's mpr_dest */
        uint8_t mpr_dest; /* as responder */
    } mpr;
    /* Writes with Immediate in flight. Further ones wait in the send queue. */
    struct {
        uint16_t max_wimm;      /* as requester; at most the peer's max_wimm_dest */
        uint16_t max_wimm_dest; /* as responder */
    } wimm;
    uint8_t timeout; /* 1.024 us * 2^timeout; at most 24 */
    /* Profiles that a controller has put online. 0 means the device's default. */
    struct {
        uint64_t ev_profile_id;
        uint64_t cc_profile_id;
    } profile;
    struct {
        uint8_t linear_cnt; /* retries at a fixed interval; at most 7 */
        uint8_t exp_cnt;    /* then with backoff; at most 25, which means for ever */
    } retry;
    struct mrc_qp_hint *qp_hint; /* or NULL */
    uint32_t cap;                /* bits of enum mrc_qp_cap */
    uint8_t vendor_cfg[MRC_MAX_VENDOR_CFG_SIZE];
};

enum mrc_qp_attr_mask {
    MRC_QP_MAX_WIMM = 1 << 0,
    MRC_QP_MAX_WIMM_DEST = 1 << 1,
    MRC_QP_MPR = 1 << 2,
    MRC_QP_MPR_DEST = 1 << 3,
    MRC_QP_TIMEOUT = 1 << 4,
    MRC_QP_EV_PROFILE_ID = 1 << 5,
    MRC_QP_CC_PROFILE_ID = 1 << 6,
    MRC_QP_HINT = 1 << 7,
    MRC_QP_RETRY_CNT = 1 << 8,
    MRC_QP_CAP = 1 << 9,
    MRC_QP_VENDOR_CFG = INT32_MIN,
};

/* Returns NULL on failure. The QP starts in RESET. */
struct mrc_qp *mrc_create_qp(struct mrc_context *context, struct mrc_qp_init_attr *init_attr);

/* Returns 0 or -1. */
int mrc_get_qpn(struct mrc_qp *qp, uint32_t *qpn);

/* Returns 0 or an errno, and then has changed nothing. Reads only what the masks name. */
int mrc_modify_qp(struct mrc_qp *qp, struct ibv_qp_attr *verbs_attr, int verbs_mask,
                  struct mrc_qp_attr *attr, int mask);

/* Returns 0 or an errno. Fills every structure that it is given. */
int mrc_query_qp(struct mrc_qp *qp, struct ibv_qp_attr *verbs_attr, int verbs_mask,
                 struct mrc_qp_attr *attr, int mask, struct mrc_qp_init_attr *init_attr);

/* Returns 0 or an errno. Waits until the QP's asynchronous events are acknowledged. */
int mrc_destroy_qp(struct mrc_qp *qp);

/*
 * On failure the first returns an errno and the second -1, with *bad_wr at the first request that
 * was not posted. A send is an RDMA Write, with or without an immediate. Each immediate takes one
 * receive, which must have been posted before it arrives, and whose buffers are not used.
 */
int mrc_post_send(struct mrc_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int mrc_post_recv(struct mrc_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

/* Asynchronous events */

struct mrc_async_event {
    /* The type says which, as in struct ibv_async_event. */
    union {
        struct mrc_cq *cq;
        struct mrc_qp *qp;
        int port_num;
    } element;
    enum ibv_event_type event_type;
};

/* Returns 0 or -1. Waits for an event, which must then be acknowledged. */
int mrc_get_async_event(struct mrc_context *context, struct mrc_async_event *event);

void mrc_ack_async_event(struct mrc_async_event *event);

#ifdef __cplusplus
}
#endif

#endif /* _MRC_API_H_ */
