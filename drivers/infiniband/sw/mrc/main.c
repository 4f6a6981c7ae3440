// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loading and unloading, and how devices come and go with their netdevs. */

#include <linux/module.h>
#include <linux/netdevice.h>
#include <rdma/rdma_netlink.h>

#include "control/netlink_gen.h"
#include "net/net.h"
#include "verbs/verbs.h"

static int mrc_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct ib_device *ibdev = ib_device_get_by_netdev(netdev, MRC_DRIVER_ID);

	if (!ibdev)
		return NOTIFY_DONE;

	switch (event) {
	case NETDEV_UNREGISTER:
		/* One that is still registered is only changing its namespace. */
		if (netdev->reg_state != NETREG_REGISTERED)
			ib_unregister_device_queued(ibdev);
		break;
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
		mrc_device_update_port(to_mrc_device(ibdev), netdev);
		break;
	}
	ib_device_put(ibdev);
	return NOTIFY_OK;
}

static struct notifier_block mrc_netdev_notifier = {
	.notifier_call = mrc_netdev_event,
};

static struct rdma_link_ops mrc_link_ops = {
	.type = "mrc",
	.newlink = mrc_device_add,
};

static int __init mrc_init(void)
{
	int err;

	mrc_icrc_init();
	err = mrc_addresses_init();
	if (err)
		goto exit_icrc;
	err = register_netdevice_notifier(&mrc_netdev_notifier);
	if (err)
		goto exit_addresses;
	err = genl_register_family(&mrc_nl_family);
	if (err)
		goto exit_notifier;
	rdma_link_register(&mrc_link_ops);
	return 0;

exit_notifier:
	unregister_netdevice_notifier(&mrc_netdev_notifier);
exit_addresses:
	mrc_addresses_exit();
exit_icrc:
	mrc_icrc_exit();
	return err;
}

/* RCU frees our objects through kfree_rcu() alone, so no callback is ours. */
static void __exit mrc_exit(void)
{
	rdma_link_unregister(&mrc_link_ops);
	genl_unregister_family(&mrc_nl_family);
	ib_unregister_driver(MRC_DRIVER_ID);
	unregister_netdevice_notifier(&mrc_netdev_notifier);
	mrc_addresses_exit();
	mrc_icrc_exit();
}

module_init(mrc_init);
module_exit(mrc_exit);

MODULE_DESCRIPTION("Software Multipath Reliable Connection (MRC) RDMA driver");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RDMA_LINK("mrc");
