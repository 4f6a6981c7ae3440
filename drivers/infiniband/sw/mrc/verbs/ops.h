/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Within the floor: its objects, and the calls that the RDMA core makes. */
#ifndef MRC_VERBS_OPS_H
#define MRC_VERBS_OPS_H

#include <rdma/uverbs_ioctl.h>

#include "datapath/datapath.h"
#include "verbs/verbs.h"

/* Of each kind of object, per device. */
#define MRC_MAX_OBJECTS		131072
#define MRC_GID_TABLE_SIZE	128
#define MRC_MAX_WR		32768
#define MRC_MAX_CQE		1048576
#define MRC_MAX_SGE		32
#define MRC_MAX_FAST_BLOCKS	8192
#define MRC_MAX_MPR		255
#define MRC_MAX_IMMEDIATES	1024
#define MRC_QP_OPTIONS		(MRC_UAPI_QP_DYNAMIC_MPR | MRC_UAPI_QP_PEER_NO_TRIM_NACK | \
				 MRC_UAPI_QP_PEER_NO_SERVICE_TIME | MRC_UAPI_QP_TIMESTAMPS | \
				 MRC_UAPI_QP_NO_FLOW_CONTROL)

enum mrc_resource {
	MRC_RESOURCE_PD,
	MRC_RESOURCE_MR,
	MRC_RESOURCE_CQ,
	MRC_RESOURCE_QP,
	MRC_RESOURCE_SRQ,
	MRC_RESOURCE_MW,
	MRC_RESOURCES
};

/* The floor's state for a device. */
struct mrc_verbs {
	atomic_t resources[MRC_RESOURCES];
	/* For each port, by index, or NULL; see av.c. */
	union ib_gid *last_gids[MRC_MAX_PORTS + 1];
};

struct mrc_context {
	struct ib_ucontext ibcontext;
	struct mrc_ring_heap heap;
};

struct mrc_pd {
	struct ib_pd ibpd;
};

/*
 * The core frees this as soon as destroy returns, so packets never see it. It
 * comes from kmalloc(), where a byte above 512 would cost 512 more.
 */
struct mrc_verbs_qp {
	struct ib_qp ibqp;
	struct mrc_qp *qp;
	/* Serialises modify and query. */
	struct mutex mutex;
	/* kmalloc() would waste this room. It spares a QP that only receives an allocation. */
	struct mrc_small_sq small_sq;
};

static inline struct mrc_context *to_mrc_context(struct ib_ucontext *ibcontext)
{
	return container_of(ibcontext, struct mrc_context, ibcontext);
}

static inline struct mrc_verbs_qp *to_mrc_verbs_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct mrc_verbs_qp, ibqp);
}

static inline struct mrc_ring_heap *mrc_udata_heap(struct ib_udata *udata)
{
	if (!udata)
		return NULL;
	return &rdma_udata_to_drv_context(udata, struct mrc_context, ibcontext)->heap;
}

/* device.c */
int mrc_resource_get(struct ib_device *ibdev, enum mrc_resource resource);
void mrc_resource_put(struct ib_device *ibdev, enum mrc_resource resource);
/* Fails with EINVAL, and logs why, if more is asked for than the limit. */
int mrc_check_limit(struct ib_device *ibdev, const char *what, u32 asked, u32 limit);
/* Whether the device's setting allows the RC extension to new QPs. */
bool mrc_offers_extension(struct ib_device *ibdev);

/* sysfs.c */
extern const struct device_type mrc_device_type;
extern const struct attribute_group *mrc_port_groups[];

/* stats.c */
struct rdma_hw_stats *mrc_alloc_device_stats(struct ib_device *ibdev);
struct rdma_hw_stats *mrc_alloc_port_stats(struct ib_device *ibdev, u32 port);
int mrc_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index);

/* restrack.c */
int mrc_fill_res_qp_entry(struct sk_buff *msg, struct ib_qp *ibqp);

/* methods.c */
extern const struct uapi_definition mrc_uapi_definitions[];

/* context.c. The kernel's users have no udata: their input is zeros, and they get no output. */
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

/* av.c */
int mrc_add_gid(const struct ib_gid_attr *attr, void **context);
/* On success the caller must release ah with rdma_destroy_ah_attr(). */
int mrc_av_import(struct mrc_device *dev, const struct ib_uverbs_qp_dest *av,
		  struct rdma_ah_attr *ah);
/* Fails, and logs why, if a peer would take packets of this class for trimmed ones. */
int mrc_check_traffic_class(struct mrc_device *dev, u8 traffic_class);
/* Makes a program's address handle, if the host can send there. */
int mrc_av_resolve(struct mrc_device *dev, const struct ib_uverbs_qp_dest *dest, struct mrc_av *av);
int mrc_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata);
int mrc_destroy_ah(struct ib_ah *ibah, u32 flags);

/* mr.c */
struct ib_mr *mrc_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova, int access,
			      struct ib_dmah *dmah, struct ib_udata *udata);
struct ib_mr *mrc_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				int access, struct ib_pd *ibpd, struct ib_udata *udata);
struct ib_mr *mrc_get_dma_mr(struct ib_pd *ibpd, int access);
struct ib_mr *mrc_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_blocks);
int mrc_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);
int mrc_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata);
int mrc_dealloc_mw(struct ib_mw *ibmw);

/* cq.c */
int mrc_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		  struct uverbs_attr_bundle *attrs);
int mrc_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);

/* srq.c */
int mrc_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata);
int mrc_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		   struct ib_udata *udata);
int mrc_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr);
int mrc_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata);

/* qp.c */
int mrc_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata);
int mrc_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
int mrc_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init);
int mrc_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int mrc_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int mrc_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		  const struct ib_send_wr **refused);
int mrc_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **refused);

/* modify.c */
extern const struct mrc_qp_attributes mrc_qp_default_attributes;
int mrc_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);

#endif /* MRC_VERBS_OPS_H */
