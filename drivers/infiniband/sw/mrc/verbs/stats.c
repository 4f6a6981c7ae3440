// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The counters as sysfs and `rdma statistic` see them; see Documentation/counters.md. */

#include <net/netlink.h>

#include "verbs/ops.h"

/* The core answers `rdma statistic` in one page, and fails if a port's counters do not fit. */
static int mrc_stats_fitting_netlink(void)
{
	/* The device's index and name, the port's index, and the table. */
	int room = NLMSG_DEFAULT_SIZE - 2 * nla_total_size(sizeof(u32)) -
		   nla_total_size(IB_DEVICE_NAME_MAX) - nla_total_size(0);
	int count;

	for (count = 0; count < MRC_COUNTERS; count++) {
		room -= nla_total_size(nla_total_size(strlen(mrc_counter_descs[count].name) + 1) +
				       nla_total_size_64bit(sizeof(u64)));
		if (room < 0)
			break;
	}
	return count;
}

/* No lifespan: a reader never gets a cached value. */
struct rdma_hw_stats *mrc_alloc_device_stats(struct ib_device *ibdev)
{
	return rdma_alloc_hw_stats_struct(mrc_counter_descs, MRC_COUNTERS, 0);
}

struct rdma_hw_stats *mrc_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	return rdma_alloc_hw_stats_struct(mrc_counter_descs, mrc_stats_fitting_netlink(), 0);
}

/* A QP uses all ports at once, so each shows the counts of the whole device. */
int mrc_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index)
{
	int counter;

	for (counter = 0; counter < stats->num_counters; counter++)
		stats->value[counter] = mrc_counter_read(to_mrc_device(ibdev), counter);
	return stats->num_counters;
}
