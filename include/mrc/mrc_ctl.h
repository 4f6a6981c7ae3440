/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The controller interface of OCP MRC, API 1.0.1. See mrc_ctl(7).
 *
 * All but the version and device queries need CAP_NET_ADMIN. A call that returns int gives 0, or
 * -1 with errno set, unless it says otherwise.
 */
#ifndef _MRC_CTL_API_H_
#define _MRC_CTL_API_H_

#include <infiniband/verbs.h>
#include <mrc.h>
#include <mrc_ctl_api_ver.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Soft-MRC stores vendor bytes and returns them. They have no effect. */
#define MRC_CTL_MAX_VENDOR_CFG_SIZE 128
#define MRC_CTL_EV_MAX_BYTES 32

/* Devices and ports */

enum mrc_ctl_protocol_version {
    MRC_CTL_PROTOCOL_VERSION_0 = 0, /* left to the library */
    MRC_CTL_PROTOCOL_VERSION_1 = 1 << 0,
};

enum mrc_ctl_attr_opt {
    MRC_CTL_OPT_CAP_EV_PROFILE_MODIFY_ONLINE = 1 << 0,
    MRC_CTL_OPT_CAP_CC_PROFILE_MODIFY_ONLINE = 1 << 1,
    MRC_CTL_OPT_CAP_EV_EVENT = 1 << 2,
    MRC_CTL_OPT_CAP_EV_EXPLICIT_RANGE = 1 << 3, /* a restriction: explicit EVs are consecutive */
    MRC_CTL_OPT_CAP_EV_EVENT_PRECISE_DROP_CNT = 1 << 4,
    MRC_CTL_OPT_CAP_EP_OP_EV_PROBE = 1 << 5,
};

struct mrc_ctl_device_attr {
    uint32_t mrc_ctl_protocol_version; /* bits of enum mrc_ctl_protocol_version */
    struct {
        uint32_t ev_max_fmt_profiles;
        uint32_t ev_max_profiles;
        uint32_t ev_max_count;  /* EVs in all profiles together */
        uint32_t ev_free_count; /* what is left of them */
        uint32_t ev_max_count_profile;
        uint32_t ev_count_align;    /* a profile holds a multiple of this */
        uint32_t ev_max_width;      /* in bits */
        uint32_t ev_fmt_mode_mask;  /* bits of enum mrc_ctl_ev_fmt_mode */
        uint32_t ev_mode_mask;      /* bits of enum mrc_ctl_ev_mode */
        uint32_t ev_op_max_entries; /* 0 means no limit */
    } ev;
    struct {
        uint32_t cc_max_profiles;
        const char **algorithms; /* ends with NULL, and belongs to the library */
    } cc;
    uint32_t phy_port_mask; /* bit N is port N, and ports count from 1 */
    uint32_t opt_attr;      /* bits of enum mrc_ctl_attr_opt */
};

/* The versions of the library itself. Any output may be NULL. */
void mrc_ctl_query_version(uint32_t *current, uint32_t *oldest, uint32_t *vendor_current,
                           uint32_t *vendor_oldest);

/* A device without MRC gives EOPNOTSUPP. */
int mrc_ctl_query_device(struct ibv_context *verbs, struct mrc_ctl_device_attr *attr);

#if MRC_CTL_API_VER_USED >= MRC_CTL_API_VER(1, 0, 1)
/* A device without MRC sets *supported to 0. context may be NULL. */
int mrc_ctl_query_device_ex(struct ibv_context *verbs, struct mrc_context *context,
                            struct mrc_ctl_device_attr *attr, int *supported);
#endif

enum mrc_ctl_port_admin_state {
    MRC_CTL_PORT_ADMIN_DISABLED = 0, /* carries nothing, and shows as IBV_PORT_DOWN */
    MRC_CTL_PORT_ADMIN_ENABLED = 1,
};

struct mrc_ctl_port_attr {
    enum mrc_ctl_port_admin_state port_admin_state;
};

enum mrc_ctl_port_attr_mask {
    MRC_CTL_PORT_ADMIN_STATE = 1 << 0,
};

int mrc_ctl_query_port(struct mrc_context *context, uint8_t port, struct mrc_ctl_port_attr *attr,
                       int mask);
int mrc_ctl_modify_port(struct mrc_context *context, uint8_t port, struct mrc_ctl_port_attr *attr,
                        int mask);

/*
 * Profiles
 *
 * They live in the driver and outlast the process. The caller picks any id but 0, which is built
 * in. A call moves a profile at most one step, and a return to INIT frees it. With a CUR_STATE
 * bit, a change fails unless the profile is in cur_profile_state.
 *
 * A query into an array that is too short fails with E2BIG. Either way it stores the length.
 */
enum mrc_ctl_profile_state {
    MRC_CTL_PROFILE_INIT = 0,    /* blank */
    MRC_CTL_PROFILE_OFFLINE = 1, /* editable */
    MRC_CTL_PROFILE_ONLINE = 2,  /* usable */
};

/* EV formats: where in a packet the entropy value goes, and how it divides into fields */

enum mrc_ctl_ev_fmt_mode {
    MRC_CTL_EV_FMT_MODE_STEV = 1 << 0, /* 32 bits: flow label and source port */
    MRC_CTL_EV_FMT_MODE_SRV6 = 1 << 1, /* 128 bits of address, and up to 128 of SRH */
    MRC_CTL_EV_FMT_MODE_UDP = 1 << 2,  /* 16 bits: source port */
};

enum mrc_ctl_ev_fmt_op {
    MRC_CTL_EV_FMT_OP_MODIFY_FIELDS = 0,
    MRC_CTL_EV_FMT_OP_QUERY_FIELDS = 1,
};

struct mrc_ctl_ev_fmt_field {
    uint8_t width; /* in bits */
};

struct mrc_ctl_ev_fmt_profile_attr {
    enum mrc_ctl_profile_state profile_state;
    enum mrc_ctl_profile_state cur_profile_state;
    enum mrc_ctl_ev_fmt_mode ev_fmt_mode;
    struct {
        enum mrc_ctl_ev_fmt_op op;
        struct mrc_ctl_ev_fmt_field *fmt_fields; /* from the top bit of the EV down */
        int fmt_field_count;
    } ev_fmt_op;
    uint8_t vendor_cfg[MRC_CTL_MAX_VENDOR_CFG_SIZE];
};

enum mrc_ctl_ev_fmt_profile_attr_mask {
    MRC_CTL_EV_FMT_PROFILE_STATE = 1 << 0,
    MRC_CTL_EV_FMT_PROFILE_CUR_STATE = 1 << 1,
    MRC_CTL_EV_FMT_PROFILE_MODE = 1 << 2,
    MRC_CTL_EV_FMT_PROFILE_OP = 1 << 3,
    MRC_CTL_EV_FMT_VENDOR_CFG = INT32_MIN,
};

int mrc_ctl_modify_ev_fmt_profile(struct mrc_context *context, uint64_t id,
                                  struct mrc_ctl_ev_fmt_profile_attr *attr, int mask);
int mrc_ctl_query_ev_fmt_profile(struct mrc_context *context, uint64_t id,
                                 struct mrc_ctl_ev_fmt_profile_attr *attr, int mask);

/* EV profiles: the paths that a QP sprays over */

/* In wire order, from byte 0, and padded with zeros. */
typedef uint8_t mrc_ctl_ev_t[MRC_CTL_EV_MAX_BYTES];

struct mrc_ctl_ev {
    mrc_ctl_ev_t val;
    uint8_t port; /* from 1 */
};

/* What an empty slot holds. An explicit profile is filled by replacing it. */
#ifdef __cplusplus
#define MRC_CTL_EV_UNPOPULATED (mrc_ctl_ev{})
#else
#define MRC_CTL_EV_UNPOPULATED ((struct mrc_ctl_ev){{0}, 0})
#endif

enum mrc_ctl_ev_state {
    MRC_CTL_EV_GOOD = 1 << 0,
    MRC_CTL_EV_ASSUMED_BAD = 1 << 1, /* by the device, which probes it until it answers */
    MRC_CTL_EV_DENIED = 1 << 2,      /* by the controller; nothing is sent on it */
    MRC_CTL_EV_UNKNOWN = INT32_MIN,
};

enum mrc_ctl_ev_mode {
    MRC_CTL_EV_MODE_AUTO = 1 << 0, /* the device chooses */
    MRC_CTL_EV_MODE_EXP = 1 << 1,  /* the controller lists them */
    MRC_CTL_EV_MODE_GEN = 1 << 2,  /* the device draws them from the fields */
};

/* A field is init_val, with the next bits of the EV deposited where mask is set. */
struct mrc_ctl_ev_field {
    uint32_t width; /* at most 32 bits */
    uint32_t init_val;
    uint32_t min_val; /* these two bound the generated bits; 0 and 0 allow any */
    uint32_t max_val;
    uint32_t mask;
};

enum mrc_ctl_ev_fields_op {
    MRC_CTL_EV_FIELDS_OP_MODIFY_FIELDS = 0,
    MRC_CTL_EV_FIELDS_OP_QUERY_FIELDS = 1,
};

/* An operation takes its entries in order. It stops at a failure, and keeps what it has done. */
enum mrc_ctl_ev_op {
    MRC_CTL_EV_OP_REPLACE_EV = 0,      /* ev becomes ev_new, in state; 0 means GOOD */
    MRC_CTL_EV_OP_MODIFY_EV_STATE = 1, /* ev becomes GOOD or DENIED */
    MRC_CTL_EV_OP_QUERY_EV_STATE = 2,  /* reads ev, writes state */
    MRC_CTL_EV_OP_QUERY_EV_ARRAY = 3,  /* writes ev and state for each slot */
};

enum mrc_ctl_ev_op_flags {
    MRC_CTL_EV_OP_F_ALL_COPIES = 1 << 0, /* every slot that holds ev, and not just one */
};

struct mrc_ctl_ev_op_entry {
    struct mrc_ctl_ev ev;
    struct mrc_ctl_ev ev_new;
    enum mrc_ctl_ev_state state;
    uint32_t flags; /* bits of enum mrc_ctl_ev_op_flags */
};

struct mrc_ctl_ev_profile_attr {
    enum mrc_ctl_profile_state profile_state;
    enum mrc_ctl_profile_state cur_profile_state;
    enum mrc_ctl_ev_mode ev_mode;
    uint64_t ev_fmt_profile_id;
    uint32_t ev_count;
    uint32_t ev_min_active; /* no EV is assumed bad if fewer would be left */
    int ev_event_mask;      /* the states that raise events: GOOD, ASSUMED_BAD or both */
    struct {
        enum mrc_ctl_ev_op op;
        struct mrc_ctl_ev_op_entry *entries;
        int entry_count;
    } ev_op;
    struct {
        enum mrc_ctl_ev_fields_op op;
        struct mrc_ctl_ev_field *fields;
        int field_count;
    } ev_fields_op;
    uint8_t vendor_cfg[MRC_CTL_MAX_VENDOR_CFG_SIZE];
};

/* EV_OP and EV_FIELDS_OP exclude each other. */
enum mrc_ctl_ev_profile_attr_mask {
    MRC_CTL_EV_PROFILE_STATE = 1 << 0,
    MRC_CTL_EV_PROFILE_CUR_STATE = 1 << 1,
    MRC_CTL_EV_PROFILE_MODE = 1 << 2,
    MRC_CTL_EV_PROFILE_FMT_ID = 1 << 3,
    MRC_CTL_EV_PROFILE_COUNT = 1 << 4,
    MRC_CTL_EV_PROFILE_MIN_ACTIVE = 1 << 5,
    MRC_CTL_EV_PROFILE_EVENT_MASK = 1 << 6,
    MRC_CTL_EV_PROFILE_EV_OP = 1 << 7,
    MRC_CTL_EV_PROFILE_EV_FIELDS_OP = 1 << 8,
    MRC_CTL_EV_PROFILE_VENDOR_CFG = INT32_MIN,
};

int mrc_ctl_modify_ev_profile(struct mrc_context *context, uint64_t id,
                              struct mrc_ctl_ev_profile_attr *attr, int mask);
int mrc_ctl_query_ev_profile(struct mrc_context *context, uint64_t id,
                             struct mrc_ctl_ev_profile_attr *attr, int mask);

/* Congestion-control profiles */

/*
 * For "uet-1.0-nscc" and "soft-mrc-measured". Times are in ns and sizes in bytes. Except in
 * disable_qa, gamma, max_md_jump and qa_gate, 0 leaves the algorithm to derive the value.
 */
struct mrc_ctl_cc_nscc_cfg {
    uint8_t disable_qa;               /* turns quick adapt off */
    uint32_t adjust_bytes_threshold;  /* the window is adjusted after this much */
    uint32_t adjust_period_threshold; /* or after this long */
    uint32_t base_rtt;                /* of the longest path, when idle */
    float eta;                        /* the increase in each period */
    float fi;                         /* the fair increase */
    float fi_scale;                   /* the gain of fast increase */
    float gamma;                      /* the gain of a decrease, 0 to 1 */
    float max_md_jump;                /* the least that a decrease leaves, 0 to 1 */
    uint32_t max_cwnd;
    uint8_t qa_gate;       /* quick adapt acts below max_cwnd >> qa_gate */
    uint32_t qa_threshold; /* the delay that sets it off */
    uint32_t target_delay; /* of queueing */
};

struct mrc_ctl_cc_profile_attr {
    enum mrc_ctl_profile_state profile_state;
    enum mrc_ctl_profile_state cur_profile_state;
    const char *algorithm; /* one that the device lists, or NULL for no congestion control */
    /*
     * A query fills the structure that this points to. If it is NULL, the query points it at one
     * of the library's, which holds until the same thread's next query.
     */
    const void *cc_config;
    uint8_t vendor_cfg[MRC_CTL_MAX_VENDOR_CFG_SIZE];
};

enum mrc_ctl_cc_profile_attr_mask {
    MRC_CTL_CC_PROFILE_STATE = 1 << 0,
    MRC_CTL_CC_PROFILE_CUR_STATE = 1 << 1,
    MRC_CTL_CC_PROFILE_ALGORITHM = 1 << 2,
    MRC_CTL_CC_PROFILE_CONFIG = 1 << 3,
    MRC_CTL_CC_PROFILE_VENDOR_CFG = INT32_MIN,
};

int mrc_ctl_modify_cc_profile(struct mrc_context *context, uint64_t id,
                              struct mrc_ctl_cc_profile_attr *attr, int mask);
int mrc_ctl_query_cc_profile(struct mrc_context *context, uint64_t id,
                             struct mrc_ctl_cc_profile_attr *attr, int mask);

/* EV events */

/*
 * Its size depends on the version. A program that sets MRC_CTL_API_VER_USED below 1.0.1 must give
 * mrc_create_context() a version below 1.0.1, and no other program may.
 */
struct mrc_ctl_ev_event {
    uint64_t profile_id;
    struct mrc_ctl_ev ev;
    uint32_t drop_count; /* events lost since the previous one */
#if MRC_CTL_API_VER_USED >= MRC_CTL_API_VER(1, 0, 1)
    enum mrc_ctl_ev_state state;
#endif
};

/*
 * Returns NULL on failure. The CQ holds cqe events, and drops and counts further ones. It is
 * armed, waited for and destroyed like any other.
 */
struct mrc_cq *mrc_ctl_create_ev_event_cq(struct mrc_context *context, int cqe, void *cq_context,
                                          struct mrc_comp_channel *channel, int comp_vector);

/* Returns the number of events, or minus an errno. Does not wait. */
int mrc_ctl_poll_ev_event(struct mrc_cq *cq, int num_entries, struct mrc_ctl_ev_event *events);

/* Endpoint operations: no QP is needed, and no process at the other end */

enum mrc_ctl_ep_op_type {
    MRC_CTL_EP_OP_EV_PROBE = 0,
    MRC_CTL_EP_OP_PORT_STATUS_UPDATE = 1,
};

struct mrc_ctl_ep_req {
    uint16_t req_id; /* unique in the batch */
    union ibv_gid sgid;
    union ibv_gid dgid;
    enum mrc_ctl_ev_fmt_mode ev_fmt_mode;
    struct mrc_ctl_ev req_ev;
    union {
        struct {
            uint32_t port_status; /* bit N: port N is reachable */
        } port_status_update;
    } op;
};

struct mrc_ctl_ep_rsp {
    uint16_t req_id;
    uint8_t port;         /* where the answer arrived */
    unsigned int rtt;     /* in ns */
    uint8_t adj_svc_time; /* 1 if the responder's service time has been subtracted */
};

/*
 * Sends each request once and waits for all answers, which it stores in order of arrival. On
 * ETIMEDOUT those that came, and *num_responses, are valid.
 */
int mrc_ctl_ep_batch_send_wait(struct mrc_context *context, uint8_t dscp,
                               enum mrc_ctl_ep_op_type type, struct mrc_ctl_ep_req *requests,
                               int num_requests, uint32_t timeout_ns,
                               struct mrc_ctl_ep_rsp *responses, int *num_responses);

#ifdef __cplusplus
}
#endif

#endif /* _MRC_CTL_API_H_ */
