// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Memory for the engine's records of packets in flight and of waiting
 * immediates. It is taken in softirqs, where no cgroup can be charged, and a
 * peer decides how long it is held. So the module has one bound on all of it.
 */

#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/percpu_counter.h>
#include <linux/sizes.h>

#include "datapath/qp.h"

#define DEFAULT_SHARE_OF_RAM 8
/* Each CPU may overshoot the bound by this much. */
#define BATCH_BYTES SZ_64K

static unsigned long mrc_records_kib __read_mostly;
module_param_named(records_kib, mrc_records_kib, ulong, 0644);
MODULE_PARM_DESC(records_kib, "Most memory for records of packets in flight (default: RAM / 8)");

static struct percpu_counter mrc_records_used;

static void *mrc_records_take(struct mrc_pool *pool, size_t size)
{
	u64 wanted = percpu_counter_read_positive(&mrc_records_used) + size;
	void *memory;

	if (DIV_ROUND_UP(wanted, SZ_1K) > READ_ONCE(mrc_records_kib))
		return NULL;
	memory = kmalloc(size, GFP_ATOMIC | __GFP_NOWARN);
	if (memory)
		percpu_counter_add_batch(&mrc_records_used, size, BATCH_BYTES);
	return memory;
}

static void mrc_records_give(struct mrc_pool *pool, void *memory, size_t size)
{
	kfree(memory);
	percpu_counter_add_batch(&mrc_records_used, -(s64)size, BATCH_BYTES);
}

struct mrc_pool mrc_records __ro_after_init = { .take = mrc_records_take,
						.give = mrc_records_give };

int mrc_records_init(void)
{
	if (!mrc_records_kib)
		mrc_records_kib = totalram_pages() / DEFAULT_SHARE_OF_RAM * (PAGE_SIZE / SZ_1K);
	return percpu_counter_init(&mrc_records_used, 0, GFP_KERNEL);
}

void mrc_records_exit(void)
{
	WARN_ON(percpu_counter_sum(&mrc_records_used));
	percpu_counter_destroy(&mrc_records_used);
}
