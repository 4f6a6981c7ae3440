// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The counters as `rdma statistic` sees them; see Documentation/counters.md. */

#include "verbs/verbs.h"

#define MRC_COUNTER_DESC(id, text) { .name = text },

static const struct rdma_stat_desc mrc_counter_names[] = { MRC_ALL_COUNTERS(MRC_COUNTER_DESC) };

struct rdma_hw_stats *mrc_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	/* No lifespan: a reader never gets a cached value. */
	return rdma_alloc_hw_stats_struct(mrc_counter_names, MRC_COUNTERS, 0);
}

const char *mrc_counter_name(enum mrc_counter counter)
{
	return mrc_counter_names[counter].name;
}

u64 mrc_counter_read(const struct mrc_device *dev, unsigned int counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(dev->counters, cpu)->value[counter]);
	return sum;
}

/* A QP uses all ports at once, so each shows the counters of the whole device. */
int mrc_get_port_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats,
		       u32 port, int index)
{
	int counter;

	for (counter = 0; counter < MRC_COUNTERS; counter++)
		stats->value[counter] = mrc_counter_read(to_mrc_device(ibdev), counter);
	return MRC_COUNTERS;
}
