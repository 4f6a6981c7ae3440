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

#include "profile.h"
#include "refusal.h"
#include "settings.h"

/* After the counters of the device come those of each port, from port 0, which is none. */
#define MRC_CNT_PORT_TX(port) (MRC_COUNTERS + 2 * (port))
#define MRC_CNT_PORT_RX(port) (MRC_CNT_PORT_TX(port) + 1)

struct mrc_counters {
	u64 value[MRC_CNT_PORT_TX(MRC_MAX_PORTS + 1)];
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

struct mrc_reorder {
	/* Covers the pool, not the blocks in use. Taken last, with softirqs off. */
	spinlock_t lock;
	struct mrc_block_pool pool;
} ____cacheline_aligned_in_smp;

struct mrc_port {
	struct net_device __rcu *netdev;	/* NULL once it is deleted */
	netdevice_tracker tracker;
	unsigned long drains_until;	/* if it is disabled */
	union ib_gid *last_gids;	/* by index, or NULL; see verbs/av.c */
};

/* In the masks, bit N is port N. */
struct mrc_ports {
	/* Covers changes to all here. Taken after RTNL. */
	struct mutex mutex;
	struct mrc_port port[MRC_MAX_PORTS + 1];
	u32 enabled;
	u32 active;		/* enabled, up and with a carrier */
	u32 open;		/* may be sent on */
	struct work_struct checker;
	struct delayed_work announcer;
};

struct mrc_endpoint_state {
	struct xarray requests;	/* awaiting an answer; used under its lock alone */
	u32 next_id;
	u32 next_probe_id;
	u32 probes;		/* of verifiers, among the requests */
	/* The requests answered in one period. Races only blur it. */
	unsigned long period;
	atomic_t answers;
};

/* Packets reach a device under RCU, through its addresses. */
struct mrc_device {
	struct ib_device ibdev;
	struct platform_device *parent;
	bool leaving;			/* removal waits for the verbs, so they must not wait */
	struct mrc_settings __rcu *settings;
	u16 udp_port;			/* the one that its addresses hold; under their mutex */
	struct mrc_counters __percpu *counters;
	struct xarray qps;		/* by QPN; read under RCU */
	u32 next_qpn;			/* under the lock of qps */
	struct rhashtable regions;	/* by key; read under RCU */
	atomic_t resources[MRC_RESOURCES];
	struct mrc_reorder reorder;
	atomic_long_t held_bytes;	/* of packets that await their turn */
	struct mrc_chaos chaos;
	struct mrc_ports ports;
	struct mrc_profiles profiles;
	struct mrc_endpoint_state endpoint;
	struct mrc_refusals refusals;
	/* Keeps events in the order of their numbers. Taken last, with softirqs off. */
	spinlock_t event_lock;
	u32 ev_sequence;
	u32 change_sequence;
};

static inline struct mrc_device *to_mrc_device(struct ib_device *ibdev)
{
	return container_of(ibdev, struct mrc_device, ibdev);
}

/* Softirqs must be off: the engine adds to the same counters without atomics. */
static inline void mrc_device_count(struct mrc_device *dev, unsigned int counter)
{
	__this_cpu_inc(dev->counters->value[counter]);
}

static inline const struct mrc_settings *mrc_device_settings(const struct mrc_device *dev)
{
	return rcu_dereference(dev->settings);
}

/* Needs RCU, which a profile that leaves the online state waits for. */
static inline const struct mrc_ev_profile *mrc_default_ev_profile(const struct mrc_device *dev)
{
	/* Pairs with the store in mrc_profile_choose(). */
	return to_mrc_ev_profile(smp_load_acquire(&dev->profiles.chosen[MRC_KIND_EV]));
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

static inline struct net_device *mrc_port_netdev(const struct mrc_device *dev, u32 port)
{
	return rcu_dereference(dev->ports.port[port].netdev);
}

/* device.c */
int mrc_links_init(void);
void mrc_links_exit(void);
/* Says why it refuses in extack or, without one, in the log. */
int mrc_link_add(const char *name, struct net_device *const *netdevs, u32 count,
		 u32 suspended_defaults, struct netlink_ext_ack *extack);

/* From verbs/. */
/* Takes an enum mrc_counter, or a port's. */
u64 mrc_counter_read(const struct mrc_device *dev, unsigned int counter);
const char *mrc_counter_name(enum mrc_counter counter);

/* From net/, for the RDMA core to call. */
extern const struct attribute_group mrc_reorder_group;
int mrc_address_add(const struct ib_gid_attr *attr, void **context);
int mrc_address_del(const struct ib_gid_attr *attr, void **context);

#endif /* MRC_DEVICE_H */
