// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ib_device: its operations, capabilities and port. */

#include <rdma/ib_mad.h>

#include "verbs/ops.h"

/* No OUI is ours. perftest picks its methods by these, so they match no NIC's. */
#define VENDOR_ID	0xffffff
#define VENDOR_PART_ID	0x4d52
/* 4.096 us * 2^10, in which a busy host answers. The connection manager adds it to timeouts. */
#define ACK_DELAY	10

int mrc_resource_get(struct ib_device *ibdev, enum mrc_resource resource)
{
	static const char *const names[] = {
		[MRC_RESOURCE_PD] = "protection domains",
		[MRC_RESOURCE_MR] = "memory regions",
		[MRC_RESOURCE_CQ] = "completion queues",
		[MRC_RESOURCE_QP] = "queue pairs",
		[MRC_RESOURCE_SRQ] = "shared receive queues",
		[MRC_RESOURCE_MW] = "memory windows",
	};

	if (atomic_add_unless(&to_mrc_device(ibdev)->verbs->resources[resource], 1,
			      MRC_MAX_OBJECTS))
		return 0;
	mrc_log_refusal(ibdev, "all %d %s are in use\n", MRC_MAX_OBJECTS, names[resource]);
	return -ENOMEM;
}

void mrc_resource_put(struct ib_device *ibdev, enum mrc_resource resource)
{
	atomic_dec(&to_mrc_device(ibdev)->verbs->resources[resource]);
}

int mrc_check_limit(struct ib_device *ibdev, const char *what, u32 asked, u32 limit)
{
	if (asked <= limit)
		return 0;
	mrc_log_refusal(ibdev, "%u %s were asked for; the limit is %u\n", asked, what, limit);
	return -EINVAL;
}

bool mrc_offers_extension(struct ib_device *ibdev)
{
	guard(rcu)();
	return !mrc_device_settings(to_mrc_device(ibdev))->mrc_only;
}

static void mrc_query_extension(struct ib_device_attr *attr)
{
	attr->device_cap_flags |= IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_MEM_MGT_EXTENSIONS |
				  IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B;
	attr->max_sge_rd = MRC_MAX_SGE;
	attr->max_qp_rd_atom = MRC_MAX_RD_ATOMIC;
	attr->max_qp_init_rd_atom = MRC_MAX_RD_ATOMIC;
	attr->max_res_rd_atom = MRC_MAX_RD_ATOMIC * MRC_MAX_OBJECTS;
	attr->atomic_cap = IB_ATOMIC_HCA;
	attr->max_srq = MRC_MAX_OBJECTS;
	attr->max_srq_wr = MRC_MAX_WR;
	attr->max_srq_sge = MRC_MAX_SGE;
	attr->max_mw = MRC_MAX_OBJECTS;
	attr->max_fast_reg_page_list_len = MRC_MAX_FAST_BLOCKS;
	attr->max_mcast_grp = MRC_MAX_MEMBERS;
	attr->max_mcast_qp_attach = MRC_MAX_GROUP_QPS;
	attr->max_total_mcast_qp_attach = MRC_MAX_MEMBERS;
	/* An address handle takes nothing of the device's. */
	attr->max_ah = INT_MAX;
}

static int mrc_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			    struct ib_udata *udata)
{
	int err = udata ? mrc_udata_read(udata, NULL, 0) : 0;

	if (!err && udata && udata->outlen)
		err = mrc_udata_write_limits(udata);
	if (err)
		return err;

	*attr = (struct ib_device_attr){
		.sys_image_guid = ibdev->node_guid,
		.vendor_id = VENDOR_ID,
		.vendor_part_id = VENDOR_PART_ID,
		.device_cap_flags = IB_DEVICE_SYS_IMAGE_GUID | IB_DEVICE_PORT_ACTIVE_EVENT |
				    IB_DEVICE_CURR_QP_STATE_MOD,
		.kernel_cap_flags = IBK_ALLOW_USER_UNREG,
		.max_mr_size = U64_MAX,
		.page_size_cap = PAGE_MASK,
		.max_qp = MRC_MAX_OBJECTS,
		.max_cq = MRC_MAX_OBJECTS,
		.max_mr = MRC_MAX_OBJECTS,
		.max_pd = MRC_MAX_OBJECTS,
		.max_qp_wr = MRC_MAX_WR,
		.max_send_sge = MRC_MAX_SGE,
		.max_recv_sge = MRC_MAX_SGE,
		.max_cqe = MRC_MAX_CQE,
		.atomic_cap = IB_ATOMIC_NONE,
		.max_pkeys = 1,
		.local_ca_ack_delay = ACK_DELAY,
	};
	if (mrc_offers_extension(ibdev))
		mrc_query_extension(attr);
	return 0;
}

static int mrc_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct net_device *netdev = ib_device_get_netdev(ibdev, port);
	struct mrc_device *dev = to_mrc_device(ibdev);

	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = ib_mtu_int_to_enum(mrc_ports_link_mtu(dev) - MRC_MAX_OVERHEAD);
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->max_msg_sz = MRC_MAX_MESSAGE;
	attr->gid_tbl_len = MRC_GID_TABLE_SIZE;
	attr->pkey_tbl_len = 1;
	attr->max_vl_num = 1;
	attr->ip_gids = true;
	attr->state = IB_PORT_DOWN;
	attr->phys_state = IB_PORT_PHYS_STATE_DISABLED;
	attr->active_speed = IB_SPEED_SDR;
	attr->active_width = IB_WIDTH_1X;
	if (!netdev)
		return 0;

	if (READ_ONCE(mrc_port_masks(dev)->enabled) & BIT(port) && netif_running(netdev)) {
		bool linked = netif_carrier_ok(netdev);

		attr->state = linked ? IB_PORT_ACTIVE : IB_PORT_DOWN;
		attr->phys_state = linked ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_POLLING;
	}
	dev_put(netdev);
	/* The core would log a warning for each query, and anyone may query. */
	if (mrc_port_speed(dev, port))
		ib_get_eth_speed(ibdev, port, &attr->active_speed, &attr->active_width);
	return 0;
}

static int mrc_get_port_immutable(struct ib_device *ibdev, u32 port,
				  struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	immutable->gid_tbl_len = MRC_GID_TABLE_SIZE;
	immutable->pkey_tbl_len = 1;
	return 0;
}

static int mrc_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	if (index)
		return -EINVAL;
	*pkey = MRC_DEFAULT_PKEY;
	return 0;
}

static enum rdma_link_layer mrc_get_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static const struct ib_device_ops mrc_device_ops = {
	.owner = THIS_MODULE,
	.driver_id = MRC_DRIVER_ID,
	.uverbs_abi_ver = MRC_UVERBS_ABI_VERSION,
	.device_group = &mrc_reorder_group,
	.port_groups = mrc_port_groups,

	.add_gid = mrc_add_gid,
	.alloc_hw_device_stats = mrc_alloc_device_stats,
	.alloc_hw_port_stats = mrc_alloc_port_stats,
	.alloc_mr = mrc_alloc_mr,
	.alloc_mw = mrc_alloc_mw,
	.alloc_pd = mrc_alloc_pd,
	.alloc_ucontext = mrc_alloc_ucontext,
	.attach_mcast = mrc_attach_mcast,
	.create_ah = mrc_create_ah,
	.create_cq = mrc_create_cq,
	.create_qp = mrc_create_qp,
	.create_srq = mrc_create_srq,
	.dealloc_mw = mrc_dealloc_mw,
	.dealloc_pd = mrc_dealloc_pd,
	.dealloc_ucontext = mrc_dealloc_ucontext,
	.del_gid = mrc_address_del,
	.dereg_mr = mrc_dereg_mr,
	.destroy_ah = mrc_destroy_ah,
	.destroy_cq = mrc_destroy_cq,
	.destroy_qp = mrc_destroy_qp,
	.destroy_srq = mrc_destroy_srq,
	.detach_mcast = mrc_detach_mcast,
	.disassociate_ucontext = mrc_disassociate_ucontext,
	.fill_res_qp_entry = mrc_fill_res_qp_entry,
	.get_dma_mr = mrc_get_dma_mr,
	.get_hw_stats = mrc_get_stats,
	.get_link_layer = mrc_get_link_layer,
	.get_port_immutable = mrc_get_port_immutable,
	.map_mr_sg = mrc_map_mr_sg,
	.mmap = mrc_mmap,
	.mmap_free = mrc_mmap_free,
	.modify_qp = mrc_modify_qp,
	.modify_srq = mrc_modify_srq,
	.poll_cq = mrc_poll_cq,
	.post_recv = mrc_post_recv,
	.post_send = mrc_post_send,
	.post_srq_recv = mrc_post_srq_recv,
	.query_device = mrc_query_device,
	.query_pkey = mrc_query_pkey,
	.query_port = mrc_query_port,
	.query_qp = mrc_query_qp,
	.query_srq = mrc_query_srq,
	.reg_user_mr = mrc_reg_user_mr,
	.req_notify_cq = mrc_req_notify_cq,
	.rereg_user_mr = mrc_rereg_user_mr,

	INIT_RDMA_OBJ_SIZE(ib_ah, mrc_ah, ibah),
	INIT_RDMA_OBJ_SIZE(ib_cq, mrc_cq, ibcq),
	INIT_RDMA_OBJ_SIZE(ib_mw, mrc_mw, ibmw),
	INIT_RDMA_OBJ_SIZE(ib_pd, mrc_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_qp, mrc_verbs_qp, ibqp),
	INIT_RDMA_OBJ_SIZE(ib_srq, mrc_srq, ibsrq),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, mrc_context, ibcontext),
};

int mrc_verbs_create(struct mrc_device *dev)
{
	dev->verbs = kzalloc(sizeof(*dev->verbs), GFP_KERNEL);
	if (!dev->verbs)
		return -ENOMEM;
	dev->ibdev.dev.type = &mrc_device_type;
	dev->ibdev.driver_def = mrc_uapi_definitions;
	ib_set_device_ops(&dev->ibdev, &mrc_device_ops);
	return 0;
}

void mrc_verbs_destroy(struct mrc_device *dev)
{
	struct mrc_verbs *verbs = dev->verbs;
	u32 port;

	if (!verbs)
		return;
	WARN_ON(memchr_inv(verbs->resources, 0, sizeof(verbs->resources)));
	rdma_for_each_port(&dev->ibdev, port)
		kfree(verbs->last_gids[port]);
	kfree(verbs);
}
