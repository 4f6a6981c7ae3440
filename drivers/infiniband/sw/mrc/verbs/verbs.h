/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The verbs objects, as the RDMA core sees them. All belong to user space. */
#ifndef MRC_VERBS_VERBS_H
#define MRC_VERBS_VERBS_H

#include <rdma/uverbs_ioctl.h>

#include "qp.h"

/* Of each kind of object, per device. */
#define MRC_MAX_OBJECTS		131072
#define MRC_GID_TABLE_SIZE	128
#define MRC_MAX_WR		32768
#define MRC_MAX_CQE		1048576
#define MRC_MAX_SGE		32
#define MRC_MAX_INLINE		512
#define MRC_MAX_MPR		255
#define MRC_MAX_IMMEDIATES	1024
#define MRC_QP_OPTIONS		(MRC_UAPI_QP_DYNAMIC_MPR | MRC_UAPI_QP_PEER_NO_TRIM_NACK | \
				 MRC_UAPI_QP_PEER_NO_SERVICE_TIME | MRC_UAPI_QP_TIMESTAMPS | \
				 MRC_UAPI_QP_NO_FLOW_CONTROL)

struct mrc_context {
	struct ib_ucontext ibcontext;
	struct mrc_poster poster;
	/* Covers the arenas and what is carved from them. */
	struct mutex mutex;
	struct rb_root arenas;
	u64 arena_bytes;
	u64 last_arena_id;
};

struct mrc_pd {
	struct ib_pd ibpd;
};

struct mrc_cq {
	struct ib_cq ibcq;
	/* Covers ring. */
	spinlock_t lock;
	struct mrc_ring ring;
};

/* What modify has set and query returns. */
struct mrc_qp_attributes {
	struct mrc_uapi_qp_attr mrc;	/* its mask names those set by the user */
	struct rdma_ah_attr ah;		/* without sgid_attr */
	enum ib_mtu path_mtu;
	u32 port;
	u32 access;
	u32 peer_qpn;
	u32 rq_psn;
	u32 sq_psn;
	u8 timeout;
	u8 retry_cnt;
	/* These have no effect in MRC. */
	u8 rnr_retry;
	u8 min_rnr_timer;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
};

/* A QP is a user of those that it has named, and from RTR on of the defaults. */
struct mrc_qp_profiles {
	struct mrc_profile *ev;
	struct mrc_profile *cc;
};

/*
 * The core frees this as soon as destroy returns, so packets never see it. It
 * comes from kmalloc(), where a byte above 512 would cost 512 more.
 */
struct mrc_user_qp {
	struct ib_qp ibqp;
	struct mrc_qp *qp;
	/* Serialises modify and query, and covers attributes and profiles. */
	struct mutex mutex;
	struct mrc_qp_attributes *attributes;
	struct mrc_qp_profiles profiles;
	u32 max_recv_sge;
};

static inline struct mrc_context *to_mrc_context(struct ib_ucontext *ibcontext)
{
	return container_of(ibcontext, struct mrc_context, ibcontext);
}

static inline struct mrc_context *mrc_udata_context(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct mrc_context, ibcontext);
}

static inline struct mrc_cq *to_mrc_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct mrc_cq, ibcq);
}

static inline struct mrc_user_qp *to_mrc_user_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct mrc_user_qp, ibqp);
}

/* device.c */
extern const struct ib_device_ops mrc_device_ops;
/* The largest that fits every port. 0 if one is too narrow for any. */
enum ib_mtu mrc_device_active_mtu(struct mrc_device *dev);
int mrc_resource_get(struct ib_device *ibdev, enum mrc_resource resource);
void mrc_resource_put(struct ib_device *ibdev, enum mrc_resource resource);
/* Fails with EINVAL, and logs why, if more is asked for than the limit. */
int mrc_check_limit(struct ib_device *ibdev, const char *what, u32 asked, u32 limit);

/* stats.c */
struct rdma_hw_stats *mrc_alloc_port_stats(struct ib_device *ibdev, u32 port);
int mrc_get_port_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index);

/* context.c */
/* Reads driver input that may be shorter or longer than we know it. */
int mrc_udata_read(struct ib_udata *udata, void *input, size_t size);
/* Fails if there is no room for size bytes. Zeroes any room beyond. */
int mrc_udata_write(struct ib_udata *udata, const void *output, size_t size);
int mrc_udata_write_limits(struct ib_udata *udata);
int mrc_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata);
void mrc_dealloc_ucontext(struct ib_ucontext *ibcontext);
void mrc_disassociate_ucontext(struct ib_ucontext *ibcontext);
int mrc_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int mrc_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);

/* arena.c */
int mrc_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma);
void mrc_mmap_free(struct rdma_user_mmap_entry *entry);

/* av.c */
int mrc_add_gid(const struct ib_gid_attr *attr, void **context);
void mrc_last_gids_free(struct mrc_device *dev);
/* On success the caller must release ah with rdma_destroy_ah_attr(). */
int mrc_av_import(struct ib_qp *ibqp, const struct ib_uverbs_qp_dest *av, struct rdma_ah_attr *ah);

/* mr.c */
int mrc_regions_init(struct mrc_device *dev);
struct ib_mr *mrc_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova, int access,
			      struct ib_dmah *dmah, struct ib_udata *udata);
int mrc_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);
/* These two need RCU. */
bool mrc_sge_is_readable(const struct mrc_qp *qp, const struct mrc_sge *sge);
bool mrc_sge_read(const struct mrc_qp *qp, const struct mrc_sge *sge, u32 offset, void *to,
		  u32 length);

/* cq.c */
int mrc_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		  struct uverbs_attr_bundle *attrs);
int mrc_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);
/* Softirqs must be off. Returns false if the CQ has overflowed. */
bool mrc_cq_push(struct mrc_cq *cq, const struct mrc_cqe *cqe, bool solicited);

/* qp.c */
extern const struct uapi_definition mrc_uapi_definitions[];
int mrc_qps_init(void);
void mrc_qps_exit(void);
int mrc_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata);
int mrc_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
/* Enters RESET or ERR, and returns once its packets have landed and no CPU uses the queues. */
void mrc_qp_stop(struct mrc_qp *qp, enum ib_qp_state state);

/* modify.c */
void mrc_qp_default_attributes(struct mrc_qp_attributes *attributes);
void mrc_qp_put_profiles(struct mrc_device *dev, const struct mrc_qp_profiles *profiles);
int mrc_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);
int mrc_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init);

/* queues.c */
/* Empties the queues of an idle QP without completions, and forgets its peer's state. */
void mrc_qp_discard(struct mrc_qp *qp, const struct mrc_env *env);

#endif /* MRC_VERBS_VERBS_H */
