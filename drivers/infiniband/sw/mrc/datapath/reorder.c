// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The device's pool of tracker blocks: its memory, its lock and its files in sysfs. */

#include "datapath/qp.h"

static struct mrc_param mrc_reorder_blocks = { MRC_DEFAULT_BLOCKS, 0, MRC_MAX_BLOCKS };
module_param_cb(reorder_blocks, &mrc_param_ops, &mrc_reorder_blocks, 0644);
MODULE_PARM_DESC(reorder_blocks,
		 "Blocks of 16 bytes in which each device added from now on tracks reordering (0 to "
		 __stringify(MRC_MAX_BLOCKS) ", default " __stringify(MRC_DEFAULT_BLOCKS) ")");

static u16 mrc_reorder_take(struct mrc_block_pool *pool, u32 owned)
{
	struct mrc_reorder *reorder = container_of(pool, struct mrc_reorder, pool);
	u16 number;

	spin_lock(&reorder->lock);
	number = mrc_block_pool_take(pool, owned);
	spin_unlock(&reorder->lock);
	return number;
}

static void mrc_reorder_give(struct mrc_block_pool *pool, u16 number)
{
	struct mrc_reorder *reorder = container_of(pool, struct mrc_reorder, pool);

	spin_lock(&reorder->lock);
	mrc_block_pool_give(pool, number);
	spin_unlock(&reorder->lock);
}

int mrc_reorder_init(struct mrc_reorder *reorder)
{
	unsigned int size = READ_ONCE(mrc_reorder_blocks.value);

	reorder->blocks = kvmalloc_array(size, sizeof(*reorder->blocks), GFP_KERNEL);
	if (!reorder->blocks)
		return -ENOMEM;
	spin_lock_init(&reorder->lock);
	mrc_block_pool_init(&reorder->pool, reorder->blocks, size);
	mrc_block_pool_wrap(&reorder->pool, mrc_reorder_take, mrc_reorder_give);
	return 0;
}

void mrc_reorder_free(struct mrc_reorder *reorder)
{
	struct mrc_block_pool_info info;

	mrc_block_pool_query(&reorder->pool, &info);
	WARN_ON(info.used);
	kvfree(reorder->blocks);
}

static struct mrc_block_pool_info mrc_reorder_info(struct device *device)
{
	struct mrc_device *dev = rdma_device_to_drv_device(device, struct mrc_device, ibdev);
	struct mrc_block_pool_info info;

	mrc_block_pool_query(&dev->datapath->reorder.pool, &info);
	return info;
}

static ssize_t mrc_reorder_size_show(struct device *device, struct device_attribute *attr,
				     char *text)
{
	return sysfs_emit(text, "%u\n", mrc_reorder_info(device).size);
}

static struct device_attribute mrc_reorder_size = __ATTR(size, 0444, mrc_reorder_size_show, NULL);

static ssize_t mrc_reorder_used_show(struct device *device, struct device_attribute *attr,
				     char *text)
{
	return sysfs_emit(text, "%u\n", mrc_reorder_info(device).used);
}

static struct device_attribute mrc_reorder_used = __ATTR(used, 0444, mrc_reorder_used_show, NULL);

static ssize_t mrc_reorder_peak_show(struct device *device, struct device_attribute *attr,
				     char *text)
{
	return sysfs_emit(text, "%u\n", mrc_reorder_info(device).peak);
}

static struct device_attribute mrc_reorder_peak = __ATTR(peak, 0444, mrc_reorder_peak_show, NULL);

static struct attribute *mrc_reorder_attrs[] = {
	&mrc_reorder_size.attr,
	&mrc_reorder_used.attr,
	&mrc_reorder_peak.attr,
	NULL
};

const struct attribute_group mrc_reorder_group = {
	.name = "reorder_blocks",
	.attrs = mrc_reorder_attrs,
};
