// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Adds devices, and removes them with their netdevs or with the module. */

#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/platform_device.h>
#include <net/addrconf.h>
#include <rdma/rdma_netlink.h>

#include "datapath/datapath.h"
#include "device.h"
#include "verbs/verbs.h"

/* Turns the ff:fe in the middle of an EUI-64 into ff:fd. */
#define GUID_MARK (3ULL << 24)

/* Makes the test for a second device on a netdev and its registration one step. */
static DEFINE_MUTEX(mrc_links_mutex);
static bool mrc_links_accepting;

/* As the specification prints it, which leaves RoCE's 4791 to rxe. */
static struct mrc_param mrc_first_udp_port = { 4971, 1, U16_MAX };
module_param_cb(udp_port, &mrc_param_ops, &mrc_first_udp_port, 0644);
MODULE_PARM_DESC(udp_port, "The UDP port of a new device (default 4971)");

static void mrc_device_port_changed(struct mrc_device *dev, u8 port, bool active, bool was_active)
{
	struct ib_event event = {
		.device = &dev->ibdev,
		.element.port_num = port,
		.event = active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR,
	};

	if (was_active && !active) {
		local_bh_disable();
		mrc_device_count(dev, MRC_CNT_PORT(port, MRC_PORT_DOWNS));
		local_bh_enable();
	}
	if (active != was_active) {
		ib_dispatch_event(&event);
		mrc_announce_ports(dev);
	}
	mrc_notify_change(dev, MRC_OBJECT_PORT, port, active);
}

const struct mrc_net_client mrc_device_client = {
	.receive = mrc_datapath_receive,
	.has_qp = mrc_datapath_has_qp,
	.port_changed = mrc_device_port_changed,
};

/*
 * The core has destroyed all objects and removed all GIDs. Each floor also takes
 * a device for which it has made nothing.
 */
static void mrc_device_release(struct ib_device *ibdev)
{
	struct mrc_device *dev = to_mrc_device(ibdev);

	/* The last reference may be dropped after the module has gone. */
	ibdev->dev.type = NULL;
	mrc_notify_removal(dev, NULL);
	mrc_datapath_stop(dev);
	/* A packet may have found the device just before its address went. */
	synchronize_net();
	/* First, as it is the last that can call up. */
	mrc_netif_destroy(dev);
	mrc_verbs_destroy(dev);
	mrc_datapath_destroy(dev);
	mrc_profiles_destroy(dev);
	mrc_events_destroy(dev);
	platform_device_unregister(dev->parent);
	free_percpu(dev->counters);
	kfree(rcu_access_pointer(dev->settings));
}

static int mrc_device_init_base(struct mrc_device *dev, u16 udp_port)
{
	struct mrc_settings *settings = kmemdup(&mrc_default_settings, sizeof(*settings),
						GFP_KERNEL);

	RCU_INIT_POINTER(dev->settings, settings);
	dev->counters = alloc_percpu(struct mrc_counters);
	if (!dev->counters || !settings)
		return -ENOMEM;
	settings->udp_port = udp_port;
	/* Clients want a "device" link in sysfs, and the provider its modalias. */
	dev->parent = platform_device_register_simple("mrc", PLATFORM_DEVID_AUTO, NULL, 0);
	return PTR_ERR_OR_ZERO(dev->parent);
}

static int mrc_device_init_ibdev(struct mrc_device *dev, struct net_device *const *netdevs)
{
	struct ib_device *ibdev = &dev->ibdev;
	struct net *net = dev_net(netdevs[0]);
	int err = 0;
	u32 port;

	ibdev->dev.parent = &dev->parent->dev;
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->num_comp_vectors = num_possible_cpus();
	strscpy(ibdev->node_desc, "Soft-MRC");
	addrconf_addr_eui48((u8 *)&ibdev->node_guid, netdevs[0]->dev_addr);
	/* The connection manager tells peers apart by it, and rxe may have made the same one. */
	ibdev->node_guid ^= cpu_to_be64(GUID_MARK);

	/* In exclusive mode, only the owning namespace can open a device. */
	if (!rdma_dev_access_netns(ibdev, net))
		write_pnet(&ibdev->coredev.rdma_net, net);
	rdma_for_each_port(ibdev, port)
		err = err ?: ib_device_set_netdev(ibdev, netdevs[port - 1], port);
	return err;
}

static int mrc_link_check_netdev(struct net_device *netdev, char *why, size_t size)
{
	struct ib_device *existing;

	if (netdev->type != ARPHRD_ETHER) {
		snprintf(why, size,
			 "%s is not an Ethernet device; on a single host, use a dummy one",
			 netdev->name);
		return -EOPNOTSUPP;
	}
	/* The core gives a VLAN's addresses only to a device on its parent. */
	if (is_vlan_dev(netdev)) {
		snprintf(why, size, "%s is a VLAN; use %s, which gets its addresses", netdev->name,
			 vlan_dev_real_dev(netdev)->name);
		return -EOPNOTSUPP;
	}

	existing = ib_device_get_by_netdev(netdev, MRC_DRIVER_ID);
	if (existing) {
		snprintf(why, size, "%s already has the MRC device %s", netdev->name,
			 dev_name(&existing->dev));
		ib_device_put(existing);
		return -EEXIST;
	}
	return 0;
}

static void mrc_link_follow_netdev(struct net_device *netdev)
{
	struct ib_device *ibdev = ib_device_get_by_netdev(netdev, MRC_DRIVER_ID);
	struct mrc_device *dev;

	ASSERT_RTNL();
	if (!ibdev)
		return;

	dev = to_mrc_device(ibdev);
	/* One that is still registered may be changing its namespace. */
	if (netdev->reg_state == NETREG_REGISTERED) {
		mrc_ports_update(dev);
	} else if (!mrc_ports_unplug(dev, netdev)) {
		mrc_notify_removal(dev, dev_net(netdev));
		mrc_datapath_fail_kernel_qps(dev);
		ib_unregister_device_queued(ibdev);
	}
	ib_device_put(ibdev);
}

/* The notifier could not find the device until it was registered. */
static void mrc_link_catch_up(struct net_device *const *netdevs, u32 count)
{
	struct ib_device *ibdev = ib_device_get_by_netdev(netdevs[0], MRC_DRIVER_ID);
	u32 i;

	if (ibdev) {
		mrc_notify_change(to_mrc_device(ibdev), MRC_OBJECT_DEVICE, 0, 1);
		ib_device_put(ibdev);
	}
	rtnl_lock();
	for (i = 0; i < count; i++)
		mrc_link_follow_netdev(netdevs[i]);
	rtnl_unlock();
}

static int mrc_link_register(const char *name, struct net_device *const *netdevs, u32 count,
			     u32 suspended_defaults, u16 udp_port)
{
	struct mrc_device *dev = ib_alloc_device(mrc_device, ibdev);
	int err;

	if (!dev)
		return -ENOMEM;
	dev->ibdev.phys_port_cnt = count;
	/* From here on, ib_dealloc_device() undoes whatever has been done. */
	dev->ibdev.ops.dealloc_driver = mrc_device_release;
	err = mrc_device_init_base(dev, udp_port) ?:
	      mrc_netif_create(dev, netdevs, udp_port) ?:
	      mrc_profiles_create(dev, suspended_defaults, &mrc_path_events) ?:
	      mrc_datapath_create(dev) ?:
	      mrc_verbs_create(dev) ?:
	      mrc_events_create(dev) ?:
	      mrc_device_init_ibdev(dev, netdevs) ?:
	      ib_register_device(&dev->ibdev, name, NULL);
	if (err)
		ib_dealloc_device(&dev->ibdev);
	else
		mrc_link_catch_up(netdevs, count);
	return err;
}

/* Holds the UDP port until the device's addresses do, as those cannot refuse. */
static int mrc_link_create(const char *name, struct net_device *const *netdevs, u32 count,
			   u32 suspended_defaults, char *why, size_t size)
{
	u16 udp_port = READ_ONCE(mrc_first_udp_port.value);
	struct mrc_socket *socket;
	struct net *net;
	int err;

	rcu_read_lock();
	net = maybe_get_net(dev_net(netdevs[0]));
	rcu_read_unlock();
	if (!net)
		return -ENODEV;

	socket = mrc_socket_get(net, udp_port);
	err = PTR_ERR_OR_ZERO(socket);
	if (!err) {
		err = mrc_link_register(name, netdevs, count, suspended_defaults, udp_port);
		mrc_socket_put(socket);
	} else if (err == -EADDRINUSE) {
		snprintf(why, size,
			 "another socket has UDP port %u; close it or set the module's udp_port",
			 udp_port);
	}
	put_net(net);
	return err;
}

int mrc_link_add(const char *name, struct net_device *const *netdevs, u32 count,
		 u32 suspended_defaults, struct netlink_ext_ack *extack)
{
	char why[NETLINK_MAX_FMTMSG_LEN] = "";
	int err = 0;
	u32 i;

	guard(mutex)(&mrc_links_mutex);
	if (!mrc_links_accepting)
		return -EAGAIN;
	for (i = 0; i < count; i++)
		err = err ?: mrc_link_check_netdev(netdevs[i], why, sizeof(why));
	err = err ?: mrc_link_create(name, netdevs, count, suspended_defaults, why, sizeof(why));

	if (*why && extack)
		NL_SET_ERR_MSG_FMT(extack, "%s", why);
	else if (*why)
		pr_notice("%s\n", why);
	return err;
}

static int mrc_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	if (event == NETDEV_UP || event == NETDEV_DOWN || event == NETDEV_CHANGE ||
	    event == NETDEV_UNREGISTER)
		mrc_link_follow_netdev(netdev_notifier_info_to_dev(info));
	return NOTIFY_DONE;
}

static struct notifier_block mrc_netdev_notifier = {
	.notifier_call = mrc_netdev_event,
};

static int mrc_client_add(struct ib_device *ibdev)
{
	if (ibdev->ops.driver_id != MRC_DRIVER_ID)
		return -EOPNOTSUPP;
	WRITE_ONCE(to_mrc_device(ibdev)->leaving, false);
	return 0;
}

static void mrc_client_remove(struct ib_device *ibdev, void *data)
{
	struct mrc_device *dev = to_mrc_device(ibdev);

	WRITE_ONCE(dev->leaving, true);
	mrc_profiles_wake(dev);
}

/*
 * The core tells a driver of a removal only once uverbs has stopped every QP. But
 * it removes its clients last first, and this one is registered after uverbs.
 */
static struct ib_client mrc_client = {
	.name = "mrc",
	.add = mrc_client_add,
	.remove = mrc_client_remove,
	.no_kverbs_req = true,
};

/* `rdma link add` has no way to pass a message on. */
static int mrc_newlink(const char *name, struct net_device *netdev)
{
	return mrc_link_add(name, &netdev, 1, 0, NULL);
}

static struct rdma_link_ops mrc_link_ops = {
	.type = "mrc",
	.newlink = mrc_newlink,
};

static void mrc_links_set_accepting(bool value)
{
	guard(mutex)(&mrc_links_mutex);
	mrc_links_accepting = value;
}

int mrc_links_init(void)
{
	int err = ib_register_client(&mrc_client);

	if (err)
		return err;
	err = register_netdevice_notifier(&mrc_netdev_notifier);
	if (err) {
		ib_unregister_client(&mrc_client);
		return err;
	}
	mrc_links_set_accepting(true);
	rdma_link_register(&mrc_link_ops);
	return 0;
}

void mrc_links_exit(void)
{
	rdma_link_unregister(&mrc_link_ops);
	mrc_links_set_accepting(false);
	ib_unregister_driver(MRC_DRIVER_ID);
	unregister_netdevice_notifier(&mrc_netdev_notifier);
	ib_unregister_client(&mrc_client);
}
