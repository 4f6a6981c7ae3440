// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loading and unloading. */

#include <linux/module.h>
#include <rdma/rdma_netlink.h>

#include "control/control.h"
#include "net/net.h"
#include "verbs/verbs.h"

static int __init mrc_init(void)
{
	int err;

	err = mrc_records_init();
	if (err)
		return err;
	err = mrc_qps_init();
	if (err)
		goto exit_records;
	err = mrc_workers_init();
	if (err)
		goto exit_qps;
	err = mrc_addresses_init();
	if (err)
		goto exit_workers;
	err = mrc_nl_init();
	if (err)
		goto exit_addresses;
	err = mrc_links_init();
	if (err)
		goto exit_family;
	return 0;

exit_family:
	mrc_nl_exit();
exit_addresses:
	mrc_addresses_exit();
exit_workers:
	mrc_workers_exit();
exit_qps:
	mrc_qps_exit();
exit_records:
	mrc_records_exit();
	return err;
}

/* Devices send events to the end, so the family outlasts them. */
static void __exit mrc_exit(void)
{
	mrc_links_exit();
	mrc_nl_exit();
	rcu_barrier();
	mrc_addresses_exit();
	mrc_workers_exit();
	mrc_qps_exit();
	mrc_records_exit();
}

module_init(mrc_init);
module_exit(mrc_exit);

MODULE_DESCRIPTION("Software Multipath Reliable Connection (MRC) RDMA driver");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RDMA_LINK("mrc");
