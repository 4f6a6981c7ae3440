/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Which paths there are, and what is known of them: a device's profiles, and for
 * each peer the health of its EVs and ports. Nothing here sends a packet.
 *
 * A QP uses only online profiles, and counts itself among their users, which
 * keeps them online. Packets read them under RCU, so a profile that leaves
 * that state waits for a grace period before anything else changes.
 *
 * Lock order: mrc_verbs_qp.mutex, mrc_profiles.mutex, mrc_qp.lock,
 * mrc_ev_profile.lock, mrc_events.lock. The lock of a device's endpoint
 * requests also comes before mrc_ev_profile.lock.
 */
#ifndef MRC_PATHS_PATHS_H
#define MRC_PATHS_PATHS_H

#include <linux/mutex.h>
#include <linux/rhashtable-types.h>
#include <linux/seqlock.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include "base/base.h"

#define MRC_VENDOR_CONFIG_SIZE 128
#define MRC_ADDRESS_BITS 128
#define MRC_PORT_STATUS_INTERVAL (HZ / 4)

struct mrc_ev_profile;
struct mrc_peer;

enum mrc_profile_kind {
	MRC_KIND_FORMAT,
	MRC_KIND_EV,
	MRC_KIND_CC,
	MRC_PROFILE_KINDS
};

/* All that this floor has to tell those above it. None of these may sleep. */
struct mrc_paths_client {
	/* An EV has become ASSUMED_BAD for a first peer, or GOOD for all. */
	void (*ev_changed)(const struct mrc_ev_profile *profile, u32 slot,
			   enum mrc_ev_status status);
	/* It has become so for this peer. Both are called under the profile's lock. */
	void (*path_changed)(const struct mrc_peer *peer, u32 slot, enum mrc_ev_status status);
	void (*peer_ports_changed)(const struct mrc_peer *peer);
};

/* An EV that was last known to be ASSUMED_BAD towards a peer. It outlives the peer's QPs. */
struct mrc_bad_path {
	struct list_head node;
	u64 serial;
	u64 netns_cookie;
	struct in6_addr address;
	u64 profile;
	u32 slot;
	struct mrc_ev_encap encap;
	bool whole_port;	/* the slot is an auto profile's */
	u64 seen_ns;		/* by the boot clock; in a copy, U64_MAX while a QP has it so */
};

struct mrc_bad_paths {
	/* Covers all here, and the entries. Taken last, with softirqs off. */
	spinlock_t lock;
	struct list_head list;	/* the oldest first */
	u32 count;
	u64 serial;
};

/* IPv4 is mapped, and so has a length of 96 or more. */
struct mrc_prefix_key {
	struct in6_addr address;
	u32 length;
};

struct mrc_prefix {
	struct mrc_prefix_key key;
	struct mrc_ev_profile *profile;	/* the prefix is one of its users */
	struct rhash_head node;
	u32 index;
	struct rcu_head rcu;
};

/* Changed under the profiles' mutex. Packets read the hash and the counts under RCU. */
struct mrc_prefixes {
	struct rhashtable by_key;
	struct xarray by_index;		/* so that a dump can be resumed */
	u16 count[MRC_ADDRESS_BITS + 1];	/* by length */
};

struct mrc_profiles {
	/* Covers all here, what has no other lock in a profile, and changes of settings. */
	struct mutex mutex;
	struct list_head list[MRC_PROFILE_KINDS];	/* sorted by id */
	u32 count[MRC_PROFILE_KINDS];			/* without the built-in one */
	struct mrc_profile *chosen[MRC_PROFILE_KINDS];	/* the default; one of its users */
	struct mrc_prefixes prefixes;
	u32 evs;
	u32 suspended;		/* enum mrc_default_mask: defaults that no QP may take just now */
	wait_queue_head_t resumed;
	struct mrc_bad_paths bad_paths;
	const struct mrc_paths_client *client;
};

struct mrc_profile {
	struct list_head node;
	u64 id;
	u32 users;
	u32 given;		/* bit N: attribute N has been set */
	u8 state;		/* enum mrc_profile_state */
	u8 vendor_config[MRC_VENDOR_CONFIG_SIZE];
};

struct mrc_format {
	struct mrc_profile base;
	u8 mode;		/* enum mrc_format_mode */
	u8 width_count;
	u8 widths[MRC_EV_FIELDS];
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
	u32 prefixes;		/* among its users */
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

/* In the masks, bit N is port N. */
struct mrc_port_status {
	/* Covers changes to all here. Taken last, with softirqs off. */
	spinlock_t lock;
	/* What the peer has told us. */
	u32 down;
	u16 probe_sequence;
	unsigned long probe_due;
	/* What we are telling it. */
	u32 announced;
	u16 update_sequence;
	u8 updates;
	bool answered;
	unsigned long update_due;
};

/* The endpoint requests that are due to a peer, one on each of these ports. */
struct mrc_port_requests {
	u32 ports;
	u16 id;			/* the port's number is to be added */
};

/* What is known of the paths to one address under one EV profile. */
struct mrc_peer {
	struct mrc_ev_profile *profile;
	struct in6_addr address;
	u64 netns_cookie;
	/*
	 * If it is set, an EV carries nothing until mrc_peer_verify(). This is then
	 * called, under the profile's lock, when EVs have changed and are worth a probe.
	 */
	void (*rescan)(struct mrc_peer *peer);
	u8 *unanswered;		/* then by slot: probes in vain, under that lock */
	struct mrc_port_status status;
	struct list_head node;		/* among the profile's */
	struct mrc_ev_set ev_set;
	struct mrc_ev_health health[];
};

static inline struct mrc_format *to_mrc_format(struct mrc_profile *profile)
{
	return container_of(profile, struct mrc_format, base);
}

static inline struct mrc_ev_profile *to_mrc_ev_profile(struct mrc_profile *profile)
{
	return container_of(profile, struct mrc_ev_profile, base);
}

static inline struct mrc_cc_profile *to_mrc_cc_profile(struct mrc_profile *profile)
{
	return container_of(profile, struct mrc_cc_profile, base);
}

/* Profiles of every kind */

extern const char *const mrc_profile_names[MRC_PROFILE_KINDS];

int mrc_profiles_create(struct mrc_device *dev, u32 suspended,
			const struct mrc_paths_client *client);
void mrc_profiles_destroy(struct mrc_device *dev);
/*
 * Adds a user to an online profile, or to the default for remote if id is 0. Else NULL.
 * It waits a while for a default that is suspended, and logs if that is in vain.
 */
struct mrc_profile *mrc_profile_get(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id,
				    const struct in6_addr *remote);
void mrc_profile_put(struct mrc_device *dev, struct mrc_profile *profile);
/* Ends those waits, once the device is leaving. */
void mrc_profiles_wake(struct mrc_device *dev);

/* The rest of these need the profiles' mutex. */
struct mrc_profile *mrc_profile_find(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id);
struct mrc_profile *mrc_default_for(struct mrc_device *dev, enum mrc_profile_kind kind,
				    const struct in6_addr *remote);
/* A new profile is the caller's until it is added. The last frees one that has been. */
struct mrc_profile *mrc_profile_alloc(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id);
void mrc_profile_free(enum mrc_profile_kind kind, struct mrc_profile *profile);
void mrc_profile_add(struct mrc_device *dev, enum mrc_profile_kind kind,
		     struct mrc_profile *profile);
void mrc_profile_delete(struct mrc_device *dev, enum mrc_profile_kind kind,
			struct mrc_profile *profile);
void mrc_profile_choose(struct mrc_device *dev, enum mrc_profile_kind kind,
			struct mrc_profile *profile);
/* Takes an enum mrc_default_mask. */
void mrc_defaults_suspend(struct mrc_device *dev, u32 suspended);

/* Needs RCU, which a profile that leaves the online state waits for. */
static inline const struct mrc_ev_profile *mrc_default_ev_profile(const struct mrc_device *dev)
{
	/* Pairs with the store in mrc_profile_choose(). */
	return to_mrc_ev_profile(smp_load_acquire(&dev->profiles->chosen[MRC_KIND_EV]));
}

/* Prefixes, which give their destinations another default EV profile */

/* Needs RCU, or the profiles' mutex. That of the longest prefix that covers it, or NULL. */
struct mrc_ev_profile *mrc_prefix_lookup(const struct mrc_device *dev,
					 const struct in6_addr *remote);
/* These two need the mutex. The first gives -EBUSY if the table is full. */
int mrc_prefix_set(struct mrc_device *dev, const struct mrc_prefix_key *key,
		   struct mrc_ev_profile *profile);
int mrc_prefix_delete(struct mrc_device *dev, const struct mrc_prefix_key *key);

/* Formats and CC profiles */

/* The bytes that an EV of this mode has, given that it must hold so many bits. */
u32 mrc_ev_size(enum mrc_format_mode mode, u32 bits);
u32 mrc_format_bits(const struct mrc_format *format);
u32 mrc_format_ev_size(const struct mrc_format *format);
/* Takes checked values, by attribute. */
int mrc_cc_profile_publish(struct mrc_cc_profile *cc, const u64 *values);

/* Needs RCU. */
static inline const struct mrc_cc_config *mrc_cc_profile_config(const struct mrc_cc_profile *cc)
{
	return &rcu_dereference(cc->version)->config;
}

/* EV profiles. Their slots are changed under the profiles' mutex, and safely under traffic. */

/* The slots that a controller sees, and that count against the device's limit. */
static inline u32 mrc_listed_evs(const struct mrc_ev_profile *profile)
{
	return profile->config.source == MRC_EV_SOURCE_AUTO ? 0 : profile->table.count;
}

/* Whether a configuration needs other slots than the profile has. */
bool mrc_ev_profile_is_reshaped(const struct mrc_ev_profile *profile,
				const struct mrc_ev_config *draft);
/* Takes a checked configuration for a state, or fails and changes nothing. */
int mrc_ev_profile_configure(struct mrc_ev_profile *profile, const struct mrc_ev_config *draft,
			     u8 state);
/* The next slot after one, or the first after MRC_NO_EV, that holds this EV. */
u32 mrc_ev_table_find(const struct mrc_ev_table *table, const u8 *value, u8 port, u32 after);
/* Whether some slot sends this value on this port. */
bool mrc_ev_is_listed(const struct mrc_ev_profile *profile, const u8 *wire, u8 port);
/* Whether it has no bit that the format would drop. */
bool mrc_ev_fits(const struct mrc_ev_config *config, const u8 *value);
void mrc_ev_store(struct mrc_ev_profile *profile, u32 slot, const u8 *value, u8 port, bool denied);
void mrc_ev_deny(struct mrc_ev_profile *profile, u32 slot, bool denied);
/* To be called after a series of those two. */
void mrc_ev_profile_on_change(struct mrc_ev_profile *profile);

/* From an EV to its headers */

/* Sets all but the port. wire has MRC_EV_SIZE bytes, of which the format uses size. */
void mrc_encap_from_ev(struct mrc_ev_encap *encap, enum mrc_format_mode mode, const u8 *wire,
		       u32 size, u32 slot);
/* What goes into the headers for an EV of a profile that is neither auto nor SRv6. */
u32 mrc_ev_entropy(const struct mrc_ev_profile *profile, const struct mrc_ev_encap *encap,
		   bool ipv4);
/* For a profile that is not auto. Returns false if the slot is denied. */
bool mrc_encap_from_slot(struct mrc_ev_encap *encap, const struct mrc_ev_profile *profile,
			 u32 slot);
/* Returns false if the packet's EV is denied, or not yet known to lead to the peer. */
bool mrc_encap_to_peer(struct mrc_ev_encap *encap, const struct mrc_peer *peer,
		       const struct mrc_output *out);

/*
 * For a packet that has no peer, from the EV that is so many steps along, and in none of the
 * avoided ports. Needs RCU. An SRv6 EV of the device's default might lead to another host, so
 * unlike one of a prefix it gives only its port.
 */
bool mrc_encap_to_anyone(struct mrc_ev_encap *encap, const struct mrc_device *dev,
			 const struct in6_addr *remote, const struct mrc_output *out,
			 u32 avoided_ports);

/* Peers */

/* The bytes of a peer, with what follows the structure. */
size_t mrc_peer_size(const struct mrc_ev_profile *profile, bool verifies);
/* Takes a zeroed one whose first four members are set. It has those ports down. */
void mrc_peer_join(struct mrc_peer *peer, u32 down_ports);
/* No QP may be using it. May sleep. */
void mrc_peer_leave(struct mrc_peer *peer);
/* An unverified EV is about to be probed, so no earlier probe of it has been answered. */
void mrc_peer_count_probe(struct mrc_peer *peer, u32 slot);
/* The peer has answered a probe that went this way. Softirqs must be off. */
void mrc_peer_verify(struct mrc_peer *peer, u32 slot, const struct mrc_ev_encap *probed);

/* Tells of it if the peer's reports have changed from these down ports. Does not sleep. */
void mrc_peer_compare_ports(const struct mrc_peer *peer, u32 down_before);

/* Bad paths */

/*
 * Copies the next one after this serial number that still holds, and gives its profile, or NULL.
 * Needs the profiles' mutex.
 */
const struct mrc_ev_profile *mrc_bad_path_next(struct mrc_device *dev, u64 after,
					       struct mrc_bad_path *copy);
/* A probe has reached that address in this way. A cookie of 0 stands for every namespace. */
void mrc_bad_paths_disprove(struct mrc_device *dev, u64 netns_cookie,
			    const struct in6_addr *address, const struct mrc_ev_encap *encap);

/* Port status updates (spec 7.4.8). Softirqs must be off. */

void mrc_port_status_hear(struct mrc_port_status *status, u32 reachable);
void mrc_port_status_take_answer(struct mrc_port_status *status, u8 op, u16 id);
/* For a host to call every MRC_PORT_STATUS_INTERVAL, until both return false. */
bool mrc_port_status_updates(struct mrc_port_status *status, u32 active, u32 all,
			     struct mrc_port_requests *due);
bool mrc_port_status_probes(struct mrc_port_status *status, u32 active,
			    struct mrc_port_requests *due);

/* Those that the peer has reported down. */
static inline u32 mrc_peer_down_ports(const struct mrc_peer *peer)
{
	return READ_ONCE(peer->status.down);
}

/* Bit N: the peer has not reported our port N down. */
static inline u32 mrc_peer_up_ports(const struct mrc_peer *peer)
{
	return mrc_device_all_ports(peer->profile->dev) & ~mrc_peer_down_ports(peer);
}

#endif /* MRC_PATHS_PATHS_H */
