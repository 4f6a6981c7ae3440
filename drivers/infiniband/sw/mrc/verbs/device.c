// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ib_device: its registration, capabilities and port. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/if_arp.h>
#include <linux/platform_device.h>
#include <linux/random.h>
#include <linux/rhashtable.h>
#include <net/addrconf.h>

#include "net/net.h"
#include "verbs/verbs.h"

/* No OUI is ours. perftest picks its methods by these, so they match no NIC's. */
#define VENDOR_ID	0xffffff
#define VENDOR_PART_ID	0x4d52
#define GID_TABLE_SIZE	128

/* Makes the test for a second device on a netdev and its registration one step. */
static DEFINE_MUTEX(add_mutex);

int mrc_resource_get(struct ib_device *ibdev, enum mrc_resource resource)
{
	static const char *const names[] = {
		[MRC_RESOURCE_PD] = "protection domains",
		[MRC_RESOURCE_MR] = "memory regions",
		[MRC_RESOURCE_CQ] = "completion queues",
		[MRC_RESOURCE_QP] = "queue pairs",
	};

	if (atomic_add_unless(&to_mrc_device(ibdev)->resources[resource], 1, MRC_MAX_OBJECTS))
		return 0;
	ibdev_notice_ratelimited(ibdev, "all %d %s are in use\n", MRC_MAX_OBJECTS, names[resource]);
	return -ENOMEM;
}

void mrc_resource_put(struct ib_device *ibdev, enum mrc_resource resource)
{
	atomic_dec(&to_mrc_device(ibdev)->resources[resource]);
}

static int mrc_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			    struct ib_udata *udata)
{
	int err = udata ? mrc_udata_read(udata, NULL, 0) : 0;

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
	};
	return 0;
}

static enum ib_mtu largest_mtu(const struct net_device *netdev)
{
	int room = READ_ONCE(netdev->mtu) - MRC_MAX_OVERHEAD;

	return room < ib_mtu_enum_to_int(IB_MTU_256) ? 0 : ib_mtu_int_to_enum(room);
}

enum ib_mtu mrc_device_active_mtu(struct mrc_device *dev)
{
	struct net_device *netdev = ib_device_get_netdev(&dev->ibdev, MRC_PORT);
	enum ib_mtu mtu = netdev ? largest_mtu(netdev) : 0;

	dev_put(netdev);
	return mtu;
}

static bool is_active(const struct net_device *netdev)
{
	return netif_running(netdev) && netif_carrier_ok(netdev);
}

static int mrc_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct net_device *netdev = ib_device_get_netdev(ibdev, port);

	if (!netdev)
		return -ENODEV;

	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = largest_mtu(netdev) ?: IB_MTU_256;
	attr->max_msg_sz = MRC_MAX_MESSAGE;
	attr->gid_tbl_len = GID_TABLE_SIZE;
	attr->pkey_tbl_len = 1;
	attr->max_vl_num = 1;
	attr->ip_gids = true;
	if (is_active(netdev)) {
		attr->state = IB_PORT_ACTIVE;
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	} else {
		attr->state = IB_PORT_DOWN;
		attr->phys_state = netif_running(netdev) ? IB_PORT_PHYS_STATE_POLLING :
							   IB_PORT_PHYS_STATE_DISABLED;
	}
	dev_put(netdev);
	return ib_get_eth_speed(ibdev, port, &attr->active_speed, &attr->active_width);
}

void mrc_device_update_port(struct mrc_device *dev, const struct net_device *netdev)
{
	struct ib_event event = { .device = &dev->ibdev, .element.port_num = MRC_PORT };

	if (dev->port_active == is_active(netdev))
		return;
	dev->port_active = !dev->port_active;
	event.event = dev->port_active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR;
	ib_dispatch_event(&event);
}

static int mrc_get_port_immutable(struct ib_device *ibdev, u32 port,
				  struct ib_port_immutable *immutable)
{
	/* The usual RoCE flags would promise MADs and the connection manager. */
	immutable->core_cap_flags = RDMA_CORE_CAP_PROT_ROCE_UDP_ENCAP | RDMA_CORE_CAP_ETH_AH;
	immutable->gid_tbl_len = GID_TABLE_SIZE;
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

/* The core has destroyed all objects and removed all GIDs. */
static void mrc_dealloc_driver(struct ib_device *ibdev)
{
	struct mrc_device *dev = to_mrc_device(ibdev);

	/* A packet may have found the device just before its address went. */
	synchronize_net();
	mrc_chaos_stop(dev);
	platform_device_unregister(dev->parent);
	rhashtable_destroy(&dev->regions);
	xa_destroy(&dev->qps);
	free_percpu(dev->counters);
	kfree(rcu_access_pointer(dev->settings));
}

/* Without get_dma_mr and the posting verbs, no client but uverbs attaches. */
static const struct ib_device_ops mrc_device_ops = {
	.owner = THIS_MODULE,
	.driver_id = MRC_DRIVER_ID,
	.uverbs_abi_ver = MRC_UVERBS_ABI_VERSION,

	.add_gid = mrc_address_add,
	.alloc_hw_port_stats = mrc_alloc_port_stats,
	.alloc_pd = mrc_alloc_pd,
	.alloc_ucontext = mrc_alloc_ucontext,
	.create_cq = mrc_create_cq,
	.create_qp = mrc_create_qp,
	.dealloc_pd = mrc_dealloc_pd,
	.dealloc_ucontext = mrc_dealloc_ucontext,
	.del_gid = mrc_address_del,
	.dereg_mr = mrc_dereg_mr,
	.destroy_cq = mrc_destroy_cq,
	.destroy_qp = mrc_destroy_qp,
	.disassociate_ucontext = mrc_disassociate_ucontext,
	.get_hw_stats = mrc_get_port_stats,
	.get_link_layer = mrc_get_link_layer,
	.get_port_immutable = mrc_get_port_immutable,
	.mmap = mrc_mmap,
	.mmap_free = mrc_mmap_free,
	.modify_qp = mrc_modify_qp,
	.query_device = mrc_query_device,
	.query_pkey = mrc_query_pkey,
	.query_port = mrc_query_port,
	.query_qp = mrc_query_qp,
	.reg_user_mr = mrc_reg_user_mr,

	INIT_RDMA_OBJ_SIZE(ib_cq, mrc_cq, ibcq),
	INIT_RDMA_OBJ_SIZE(ib_pd, mrc_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_qp, mrc_user_qp, ibqp),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, mrc_context, ibcontext),
};

static int init_device(struct mrc_device *dev, struct net_device *netdev)
{
	struct ib_device *ibdev = &dev->ibdev;
	int err;

	err = mrc_regions_init(dev);
	if (err)
		return err;
	xa_init_flags(&dev->qps, XA_FLAGS_ALLOC);
	mrc_chaos_init(dev);
	/* From here on, ib_dealloc_device() undoes whatever has been done. */
	ibdev->ops.dealloc_driver = mrc_dealloc_driver;

	dev->counters = alloc_percpu(struct mrc_counters);
	RCU_INIT_POINTER(dev->settings,
			 kmemdup(&mrc_default_settings, sizeof(mrc_default_settings), GFP_KERNEL));
	if (!dev->counters || !rcu_access_pointer(dev->settings))
		return -ENOMEM;
	/* Clients want a "device" link in sysfs, and the provider its modalias. */
	dev->parent = platform_device_register_simple("mrc", PLATFORM_DEVID_AUTO, NULL, 0);
	if (IS_ERR(dev->parent))
		return PTR_ERR(dev->parent);

	/* A device that is added again should not repeat its QP numbers. */
	dev->next_qpn = get_random_u16();
	dev->port_active = is_active(netdev);
	ibdev->dev.parent = &dev->parent->dev;
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = num_possible_cpus();
	ibdev->driver_def = mrc_uapi_definitions;
	strscpy(ibdev->node_desc, "Soft-MRC");
	addrconf_addr_eui48((u8 *)&ibdev->node_guid, netdev->dev_addr);
	ib_set_device_ops(ibdev, &mrc_device_ops);

	/* In exclusive mode, only the owning namespace can open a device. */
	if (!rdma_dev_access_netns(ibdev, dev_net(netdev)))
		write_pnet(&ibdev->coredev.rdma_net, dev_net(netdev));
	return ib_device_set_netdev(ibdev, netdev, MRC_PORT);
}

/* `rdma link add` has no way to pass a message on, so the reason is logged. */
static int check_netdev(struct net_device *netdev)
{
	struct ib_device *existing;

	if (netdev->type != ARPHRD_ETHER) {
		pr_notice("%s is not an Ethernet device; on a single host, use a dummy one\n",
			  netdev->name);
		return -EOPNOTSUPP;
	}

	existing = ib_device_get_by_netdev(netdev, MRC_DRIVER_ID);
	if (existing) {
		pr_notice("%s already has the MRC device %s\n", netdev->name,
			  dev_name(&existing->dev));
		ib_device_put(existing);
		return -EEXIST;
	}
	return 0;
}

int mrc_device_add(const char *name, struct net_device *netdev)
{
	struct mrc_device *dev;
	int err;

	guard(mutex)(&add_mutex);
	err = check_netdev(netdev);
	if (err)
		return err;

	dev = ib_alloc_device(mrc_device, ibdev);
	if (!dev)
		return -ENOMEM;
	err = init_device(dev, netdev) ?: ib_register_device(&dev->ibdev, name, NULL);
	if (err)
		ib_dealloc_device(&dev->ibdev);
	return err;
}
