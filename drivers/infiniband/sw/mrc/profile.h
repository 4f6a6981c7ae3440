/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Profiles, where control/ meets the data path.
 *
 * A QP uses only online profiles, and counts itself among their users, which
 * keeps them online. Packets read them under RCU, so a profile that leaves
 * that state waits for a grace period before anything else changes.
 *
 * Lock order: mrc_user_qp.mutex, mrc_profiles.mutex, mrc_qp.lock,
 * mrc_ev_profile.lock, mrc_device.event_lock. The lock of a device's endpoint
 * requests also comes before mrc_ev_profile.lock.
 */
#ifndef MRC_PROFILE_H
#define MRC_PROFILE_H

#include <linux/in6.h>
#include <linux/mutex.h>
#include <linux/seqlock.h>
#include <linux/wait.h>
#include <uapi/rdma/mrc_netlink.h>

#include "proto/cc.h"
#include "proto/expand.h"
#include "proto/ev_cursor.h"

#define MRC_VENDOR_CONFIG_SIZE 128

struct mrc_device;

enum mrc_profile_kind {
	MRC_KIND_FORMAT,
	MRC_KIND_EV,
	MRC_KIND_CC,
	MRC_PROFILE_KINDS
};

struct mrc_profiles {
	/* Covers all here, what has no other lock in a profile, and changes of settings. */
	struct mutex mutex;
	struct list_head list[MRC_PROFILE_KINDS];	/* sorted by id */
	u32 count[MRC_PROFILE_KINDS];			/* without the built-in one */
	struct mrc_profile *chosen[MRC_PROFILE_KINDS];	/* the default; one of its users */
	u32 evs;
	u32 suspended;		/* enum mrc_default_mask: defaults that no QP may take just now */
	wait_queue_head_t resumed;
};

struct mrc_profile {
	struct list_head node;
	u64 id;
	u32 users;
	u32 given;		/* bit N: attribute N has been set */
	u8 state;		/* enum mrc_profile_state */
	u8 vendor_config[MRC_VENDOR_CONFIG_SIZE];
};

struct mrc_ev_slot {
	u8 value[MRC_EV_SIZE];
	u8 wire[MRC_EV_SIZE];
	struct hlist_node node;
	u32 bad_peers;
};

/* An auto profile has a slot for each port, without a value. */
struct mrc_ev_table {
	struct mrc_ev *evs;
	struct mrc_ev_slot *slots;
	struct hlist_head *buckets;	/* as many as slots; by value and port */
	u32 count;
	u32 filled;
	u32 denied;
	u32 allowed[MRC_MAX_PORTS + 1];	/* slots on each port that are not denied */
	u32 allowed_ports;
};

struct mrc_ev_config {
	struct mrc_ev_layout layout;	/* its widths are the format's */
	u64 format;
	u32 count;
	u32 min_active;
	u32 event_mask;
	u32 seed;
	u8 source;		/* enum mrc_ev_source */
	u8 policy;		/* enum mrc_path_policy */
	u8 mode;		/* the format's enum mrc_format_mode */
	u8 size;		/* bytes of an EV in that format */
};

struct mrc_ev_profile {
	struct mrc_profile base;
	struct mrc_device *dev;
	struct mrc_ev_config config;
	/* Covers peers, their bad slots, and what the table holds. */
	spinlock_t lock;
	seqcount_spinlock_t sequence;	/* lets packets read a slot unlocked */
	struct mrc_ev_table table;
	struct list_head peers;
	/* What mrc_ev_entropy() needs. Written under the profiles' mutex, and read unlocked. */
	u32 label_only_ports;	/* bit N: the EVs of port N differ in their flow labels alone */
	u16 spare_port_bits;	/* those of the source port that are in no field */
};

/* Never changed once published. */
struct mrc_cc_version {
	struct mrc_cc_config config;
	struct rcu_head rcu;
};

struct mrc_cc_profile {
	struct mrc_profile base;
	u64 values[MRC_A_CC_PROFILE_MAX + 1];	/* by attribute, as written */
	struct mrc_cc_version __rcu *version;
};

/* How one packet is to travel: an EV, taken apart. */
struct mrc_way {
	struct in6_addr outer;
	struct in6_addr segment;
	u32 entropy;
	u8 port;		/* 0 for whichever the route says */
	bool srv6;
	bool with_srh;
};

static inline struct mrc_ev_profile *to_mrc_ev_profile(struct mrc_profile *profile)
{
	return container_of(profile, struct mrc_ev_profile, base);
}

static inline struct mrc_cc_profile *to_mrc_cc_profile(struct mrc_profile *profile)
{
	return container_of(profile, struct mrc_cc_profile, base);
}

/* control/profile.c */
int mrc_profiles_init(struct mrc_device *dev);
void mrc_profiles_free(struct mrc_device *dev);
/*
 * Adds a user to an online profile, or to the default if id is 0. Else NULL.
 * It waits a while for a default that is suspended, and logs if that is in vain.
 */
struct mrc_profile *mrc_profile_get(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id);
void mrc_profile_put(struct mrc_device *dev, struct mrc_profile *profile);

/* control/events.c. These do not sleep. */
void mrc_notify_ev(const struct mrc_ev_profile *profile, u32 slot, enum mrc_ev_status status);
void mrc_notify_change(struct mrc_device *dev, enum mrc_object object, u64 id, u8 state);
/* For a device whose last netdev is leaving this namespace. */
void mrc_notify_removal(struct mrc_device *dev, struct net *net);

/* net/health.c. The profile's lock must be held. */
void mrc_health_forget(struct mrc_ev_profile *profile, u32 slot, bool is_new);
void mrc_health_spread_policy(struct mrc_ev_profile *profile);
/* This one takes the lock. Has the peers that verify their EVs probe those that have changed. */
void mrc_health_rescan(struct mrc_ev_profile *profile);

#endif /* MRC_PROFILE_H */
