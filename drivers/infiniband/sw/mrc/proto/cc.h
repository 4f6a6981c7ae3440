/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Congestion controllers (spec 8). A controller is told what is sent and what
 * becomes of it, and answers with a window and a time to send. One window
 * covers all paths. Sizes are nominal bytes, times are ns, and a delay is an
 * RTT less the base RTT.
 *
 * A controller is one file and one row in cc.c.
 */
#ifndef MRC_PROTO_CC_H
#define MRC_PROTO_CC_H

#include "proto/cc_peer.h"
#include "proto/env.h"

/* Keeps the product of two sizes, times 256, within 64 bits. */
#define MRC_CC_MAX_WINDOW	((1U << 27) - 1)
/* Over 4 s. Controllers take any longer RTT for this one, so that it fits 32 bits. */
#define MRC_CC_MAX_TIME		0xffffffffU
/* The unit of fractions. */
#define MRC_CC_ONE		65536
/* Every QP pays for the largest controller's state, even while it is idle. */
#define MRC_CC_PRIV_SIZE	256

/* These have the values of netlink's enum mrc_cc_algorithm. */
enum mrc_cc_id {
	MRC_CC_NONE,
	MRC_CC_NSCC,
	MRC_CC_MEASURED,
	MRC_CC_IDS
};

/* What a CC profile fixes, in the units of struct mrc_cc_gains. */
struct mrc_cc_config {
	/* The controller derives each of these that is 0. */
	u32 base_rtt;
	u32 target_delay;
	u32 adjust_period;
	u32 quick_adapt_delay;
	u32 max_window;
	u32 adjust_bytes;
	u32 fair;
	u32 eta;
	u32 fast_scale;

	u32 gamma;
	u32 max_jump;
	u8 quick_adapt_gate;
	bool no_quick_adapt;
	enum mrc_cc_id algorithm;	/* read only at the start */
};

/* What a controller is told of its QP at the start. */
struct mrc_cc_setup {
	u64 sharers;		/* QPs that share the first window, this one among them */
	u32 mtu;
	u32 jitter;		/* a delay below this is the host's own */
	u32 link_mbps;		/* or 0 if that is unknown */
	u32 seed;
	struct mrc_cc_peer *peer;	/* or NULL; it must outlast the controller */
};

/* One SACK. */
struct mrc_cc_ack {
	u64 rtt;		/* less service time; 0 if unknown */
	u64 srtt;
	u32 bytes;		/* newly received; at most MRC_CC_MAX_WINDOW */
	u32 inflight;		/* without them */
	u16 trigger_size;
	u8 penalty;
	bool restore;
	bool marked;
	bool within_turn;	/* its trigger left in a turn of the host that is not over */
};

/* A NACK, after its packet has left the flight. */
struct mrc_cc_nack {
	u64 rtt;		/* less service time; 0 if unknown */
	u32 inflight;
	u16 size;		/* of the packet as it was sent */
	bool trimmed;
};

struct mrc_cc_info {
	const char *name;
	/* Each is 0 if the controller has none. */
	u64 base_rtt_ns;
	u64 target_delay_ns;
	u32 window;
};

struct mrc_cc {
	const struct mrc_cc_ops *ops;
	/* The controller keeps its answers here, so that asking for them costs no call. */
	u64 send_ns;
	u32 window;
	u32 mtu;		/* the largest packet */
	u64 priv[MRC_CC_PRIV_SIZE / sizeof(u64)];
};

/* Each operation is described at the function that calls it. All but init may be NULL. */
struct mrc_cc_ops {
	const char *name;
	bool needs_link_rate;	/* else a host may spare itself asking its links */
	/* Finds mtu set and all else cleared, and must set the window. */
	void (*init)(struct mrc_cc *cc, const struct mrc_env *env,
		     const struct mrc_cc_setup *setup);
	/* Finds the name and the window filled in. */
	void (*query)(const struct mrc_cc *cc, struct mrc_cc_info *info);
	void (*on_send)(struct mrc_cc *cc, const struct mrc_env *env, u32 bytes);
	void (*on_blocked)(struct mrc_cc *cc);
	void (*on_ack)(struct mrc_cc *cc, const struct mrc_env *env, const struct mrc_cc_ack *ack);
	void (*on_nack)(struct mrc_cc *cc, const struct mrc_env *env,
			const struct mrc_cc_nack *nack);
	void (*on_loss)(struct mrc_cc *cc, const struct mrc_env *env, u32 bytes, u32 path_bytes);
	void (*undo_loss)(struct mrc_cc *cc, u32 bytes);
};

extern const struct mrc_cc_ops mrc_cc_none;
extern const struct mrc_cc_ops mrc_cc_nscc;
extern const struct mrc_cc_ops mrc_cc_measured;

/* The built-in profile, which also stands in for an env->cc of NULL. */
extern const struct mrc_cc_config mrc_cc_defaults;

bool mrc_cc_needs_link_rate(const struct mrc_cc_config *config);
/* Starts the controller that the profile names. Only mrc_cc_window() may come before. */
void mrc_cc_init(struct mrc_cc *cc, const struct mrc_env *env, const struct mrc_cc_setup *setup);
void mrc_cc_query(const struct mrc_cc *cc, struct mrc_cc_info *info);

static inline u32 mrc_cc_window(const struct mrc_cc *cc)
{
	return cc->window;
}

/* Whether a packet of the largest size fits the window. */
static inline bool mrc_cc_is_open(const struct mrc_cc *cc, u32 inflight)
{
	return inflight + cc->mtu <= cc->window;
}

/* No data is to be sent before then. */
static inline u64 mrc_cc_send_ns(const struct mrc_cc *cc)
{
	return cc->send_ns;
}

/* A packet that counts against the window has been planned. */
static inline void mrc_cc_on_send(struct mrc_cc *cc, const struct mrc_env *env, u32 bytes)
{
	if (cc->ops->on_send)
		cc->ops->on_send(cc, env, bytes);
}

/* The window has held a packet back. */
static inline void mrc_cc_on_blocked(struct mrc_cc *cc)
{
	if (cc->ops->on_blocked)
		cc->ops->on_blocked(cc);
}

static inline void mrc_cc_on_ack(struct mrc_cc *cc, const struct mrc_env *env,
				 const struct mrc_cc_ack *ack)
{
	if (cc->ops->on_ack)
		cc->ops->on_ack(cc, env, ack);
}

static inline void mrc_cc_on_nack(struct mrc_cc *cc, const struct mrc_env *env,
				  const struct mrc_cc_nack *nack)
{
	if (cc->ops->on_nack)
		cc->ops->on_nack(cc, env, nack);
}

/* Of bytes, path_bytes may well have met a dead path, and so say nothing of a queue. */
static inline void mrc_cc_on_loss(struct mrc_cc *cc, const struct mrc_env *env, u32 bytes,
				  u32 path_bytes)
{
	if (cc->ops->on_loss)
		cc->ops->on_loss(cc, env, bytes, path_bytes);
}

/* Bytes that were reported lost have arrived after all. */
static inline void mrc_cc_undo_loss(struct mrc_cc *cc, u32 bytes)
{
	if (cc->ops->undo_loss)
		cc->ops->undo_loss(cc, bytes);
}

/* The rest is for the controllers themselves. */

#define MRC_CC_ASSERT_PRIV(type) \
	static_assert(sizeof(type) <= MRC_CC_PRIV_SIZE && __alignof__(type) <= __alignof__(u64), \
		      "a controller's state must fit struct mrc_cc")

static inline void *mrc_cc_priv(const struct mrc_cc *cc)
{
	return (void *)cc->priv;
}

/* The profile can change between any two calls, so a controller keeps no pointer to it. */
static inline const struct mrc_cc_config *mrc_cc_config_of(const struct mrc_env *env)
{
	return env->cc ? env->cc : &mrc_cc_defaults;
}

static inline u32 mrc_cc_time(u64 ns)
{
	return min_t(u64, ns, MRC_CC_MAX_TIME);
}

#endif /* MRC_PROTO_CC_H */
