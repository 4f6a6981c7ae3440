// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loading and unloading. */

#include <linux/module.h>
#include <rdma/rdma_netlink.h>

#include "datapath/datapath.h"
#include "device.h"

static int __init mrc_init(void)
{
	int err = mrc_net_init(&mrc_device_client);

	if (err)
		return err;
	err = mrc_datapath_init();
	if (err)
		goto exit_net;
	err = mrc_control_init(mrc_link_add);
	if (err)
		goto exit_datapath;
	err = mrc_links_init();
	if (err)
		goto exit_control;
	return 0;

exit_control:
	mrc_control_exit();
exit_datapath:
	mrc_datapath_exit();
exit_net:
	mrc_net_exit();
	return err;
}

/* Devices send events to the end, so the family outlasts them. */
static void __exit mrc_exit(void)
{
	mrc_links_exit();
	mrc_control_exit();
	mrc_datapath_exit();
	mrc_net_exit();
}

module_init(mrc_init);
module_exit(mrc_exit);

MODULE_DESCRIPTION("Software Multipath Reliable Connection (MRC) RDMA driver");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RDMA_LINK("mrc");
