// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The names and sums of a device's counters; see Documentation/counters.md. */

#include "base/base.h"

const struct rdma_stat_desc mrc_counter_descs[] = {
#define MRC_COUNTER(id, text) \
	[MRC_CNT_##id] = { .name = text },
#include "proto/counter_list.h"
#undef MRC_COUNTER
};

u64 mrc_counter_read(const struct mrc_device *dev, unsigned int counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(dev->counters, cpu)->value[counter]);
	return sum;
}
