// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The files that an adapter has in sysfs, and that the core leaves to its driver.
 * Monitoring relies on them: node_exporter reports no adapter at all if one lacks them.
 */

#include <rdma/ib_sysfs.h>

#include "verbs/ops.h"

static DEVICE_STRING_ATTR_RO(hca_type, 0444, "Soft-MRC");
static DEVICE_STRING_ATTR_RO(board_id, 0444, "Soft-MRC");
static DEVICE_STRING_ATTR_RO(hw_rev, 0444, "0");

static struct attribute *mrc_identity_attrs[] = {
	&dev_attr_hca_type.attr.attr,
	&dev_attr_board_id.attr.attr,
	&dev_attr_hw_rev.attr.attr,
	NULL
};
ATTRIBUTE_GROUPS(mrc_identity);

/* The core takes only one group for the device, which is that of the tracker's blocks. */
const struct device_type mrc_device_type = {
	.groups = mrc_identity_groups,
};

struct mrc_port_attribute {
	struct ib_port_attribute base;
	enum mrc_port_counter counter;
	u8 unit;
};

static ssize_t mrc_port_counter_show(struct ib_device *ibdev, u32 port,
				     struct ib_port_attribute *base, char *text)
{
	const struct mrc_port_attribute *attr = container_of(base, struct mrc_port_attribute, base);
	u64 value = mrc_counter_read(to_mrc_device(ibdev), MRC_CNT_PORT(port, attr->counter));

	return sysfs_emit(text, "%llu\n", div_u64(value, attr->unit));
}

#define PORT_COUNTER(name, which, in_units_of)				\
	struct mrc_port_attribute mrc_##name = {			\
		.base = __ATTR(name, 0444, mrc_port_counter_show, NULL),	\
		.counter = which,					\
		.unit = in_units_of,					\
	}

/* InfiniBand counts data in words of four bytes. */
static PORT_COUNTER(port_xmit_data, MRC_PORT_TX_BYTES, 4);
static PORT_COUNTER(port_rcv_data, MRC_PORT_RX_BYTES, 4);
static PORT_COUNTER(port_xmit_packets, MRC_PORT_TX_PACKETS, 1);
static PORT_COUNTER(port_rcv_packets, MRC_PORT_RX_PACKETS, 1);
static PORT_COUNTER(link_downed, MRC_PORT_DOWNS, 1);

static struct attribute *mrc_port_counter_attrs[] = {
	&mrc_port_xmit_data.base.attr,
	&mrc_port_rcv_data.base.attr,
	&mrc_port_xmit_packets.base.attr,
	&mrc_port_rcv_packets.base.attr,
	&mrc_link_downed.base.attr,
	NULL
};

static const struct attribute_group mrc_port_counter_group = {
	.name = "counters",
	.attrs = mrc_port_counter_attrs,
};

const struct attribute_group *mrc_port_groups[] = {
	&mrc_port_counter_group,
	NULL
};
