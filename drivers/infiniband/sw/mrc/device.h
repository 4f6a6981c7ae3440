/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The device: what all its QPs and packets share. */
#ifndef MRC_DEVICE_H
#define MRC_DEVICE_H

#include <linux/hrtimer.h>
#include <linux/rhashtable-types.h>
#include <linux/skbuff.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>
#include <uapi/rdma/mrc-abi.h>

#include "settings.h"

#define MRC_PORT 1

struct mrc_counters {
	u64 value[MRC_COUNTERS];
};

enum mrc_resource {
	MRC_RESOURCE_PD,
	MRC_RESOURCE_MR,
	MRC_RESOURCE_CQ,
	MRC_RESOURCE_QP,
	MRC_RESOURCES
};

struct mrc_chaos {
	/* Covers all here. Taken with softirqs off, and with no other lock. */
	spinlock_t lock;
	u32 generator;
	struct sk_buff_head held;	/* the first due first */
	struct hrtimer timer;
};

/* Packets reach a device under RCU, through its addresses. */
struct mrc_device {
	struct ib_device ibdev;
	struct platform_device *parent;
	struct mrc_settings __rcu *settings;
	struct mrc_counters __percpu *counters;
	struct xarray qps;		/* by QPN; read under RCU */
	u32 next_qpn;			/* under the lock of qps */
	struct rhashtable regions;	/* by key; read under RCU */
	atomic_t resources[MRC_RESOURCES];
	struct mrc_chaos chaos;
	bool port_active;		/* as last announced; under RTNL */
	/* The endpoint requests answered in one jiffy. Races only blur it. */
	unsigned long endpoint_jiffy;
	atomic_t endpoint_answers;
};

static inline struct mrc_device *to_mrc_device(struct ib_device *ibdev)
{
	return container_of(ibdev, struct mrc_device, ibdev);
}

/* Softirqs must be off: the engine adds to the same counters with plain stores. */
static inline void mrc_device_count(struct mrc_device *dev, enum mrc_counter counter)
{
	__this_cpu_inc(dev->counters->value[counter]);
}

static inline const struct mrc_settings *mrc_device_settings(const struct mrc_device *dev)
{
	return rcu_dereference(dev->settings);
}

#endif /* MRC_DEVICE_H */
