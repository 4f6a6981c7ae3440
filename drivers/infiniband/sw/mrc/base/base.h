/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What all floors above the engine share: the device with its settings and
 * counters, the causes of refusals, and the tracepoints.
 */
#ifndef MRC_BASE_BASE_H
#define MRC_BASE_BASE_H

#include <linux/in6.h>
#include <linux/moduleparam.h>
#include <rdma/ib_verbs.h>
#include <uapi/rdma/mrc-abi.h>

#include "base/refusal.h"
#include "base/settings.h"

/* Bytes count from the first IP header on. */
enum mrc_port_counter {
	MRC_PORT_TX_PACKETS,
	MRC_PORT_TX_BYTES,
	MRC_PORT_RX_PACKETS,
	MRC_PORT_RX_BYTES,
	MRC_PORT_DOWNS,
	MRC_PORT_COUNTERS
};

/* After the counters of the device come those of each port, from port 0, which is none. */
#define MRC_CNT_PORT(port, counter) (MRC_COUNTERS + MRC_PORT_COUNTERS * (port) + (counter))

struct mrc_counters {
	u64 value[MRC_CNT_PORT(MRC_MAX_PORTS + 1, 0)];
};

/* Packets reach a device under RCU, through its addresses. */
struct mrc_device {
	struct ib_device ibdev;
	struct mrc_settings __rcu *settings;	/* replaced under the profiles' mutex */
	struct mrc_counters __percpu *counters;
	bool leaving;			/* removal waits for the verbs, so they must not wait */

	/* Each floor's own state. None changes while the device is registered. */
	struct mrc_netif *netif;
	struct mrc_profiles *profiles;
	struct mrc_datapath *datapath;
	struct mrc_verbs *verbs;
	struct mrc_events *events;

	struct platform_device *parent;
	struct mrc_refusals refusals;
};

/* An EV as it goes into a packet's headers: paths/ makes it, and net/ follows it. */
struct mrc_ev_encap {
	struct in6_addr outer;
	struct in6_addr segment;
	u32 entropy;
	u8 port;		/* 0 for whichever the route says */
	bool srv6;
	bool with_srh;
};

/* For module_param_cb() with mrc_param_ops. */
struct mrc_param {
	unsigned int value;	/* first, where the kernel's helpers expect it */
	unsigned int min;
	unsigned int max;
};

extern const struct kernel_param_ops mrc_param_ops;

static inline struct mrc_device *to_mrc_device(struct ib_device *ibdev)
{
	return container_of(ibdev, struct mrc_device, ibdev);
}

/* Softirqs must be off: the engine adds to the same counters without atomics. */
static inline void mrc_device_count(struct mrc_device *dev, unsigned int counter)
{
	__this_cpu_inc(dev->counters->value[counter]);
}

static inline void mrc_device_count_many(struct mrc_device *dev, unsigned int counter, u32 amount)
{
	__this_cpu_add(dev->counters->value[counter], amount);
}

static inline const struct mrc_settings *mrc_device_settings(const struct mrc_device *dev)
{
	return rcu_dereference(dev->settings);
}

static inline bool mrc_device_has_planes(const struct mrc_device *dev)
{
	return dev->ibdev.phys_port_cnt > 1;
}

/* Bit N is port N. */
static inline u32 mrc_device_all_ports(const struct mrc_device *dev)
{
	return GENMASK(dev->ibdev.phys_port_cnt, 1);
}

/* By enum mrc_counter. */
extern const struct rdma_stat_desc mrc_counter_descs[];

/* Takes an enum mrc_counter, or a port's. */
u64 mrc_counter_read(const struct mrc_device *dev, unsigned int counter);

/* The events read the device, so they come last. */
#include "base/trace.h"

#endif /* MRC_BASE_BASE_H */
