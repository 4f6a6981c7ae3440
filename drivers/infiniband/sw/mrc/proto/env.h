/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What passes between the engine and its host. The engine has no clock,
 * allocator, lock or global: each call is handed them here.
 */
#ifndef MRC_PROTO_ENV_H
#define MRC_PROTO_ENV_H

#include "proto/counters.h"
#include "proto/wire.h"

#define MRC_NEVER (~0ULL)

/* Memory that follows traffic. take() does not clear it, and may fail. */
struct mrc_pool {
	void *(*take)(struct mrc_pool *pool, size_t size);
	void (*give)(struct mrc_pool *pool, void *memory, size_t size);
};

struct mrc_block_pool;
struct mrc_cc_config;

struct mrc_env {
	u64 now;		/* ns; never goes back */
	u64 *counters;		/* indexed by enum mrc_counter */
	struct mrc_pool *pool;
	const struct mrc_cc_config *cc;	/* or NULL for every default */
	u32 avoided_ports;	/* bit N: port N is down, here or at the peer */
	struct mrc_block_pool *blocks;	/* the device's, for its responders */
	/*
	 * If not 0, the host's turn of sending that began then is not over. Its packets may
	 * still be inside the host, and one that is answered already has met no queue.
	 */
	u64 turn_ns;
	bool bursts;		/* the host can send several packets as one; see burst.h */
};

/* Nobody else writes these counters meanwhile, but others read them. */
static inline void mrc_count_many(const struct mrc_env *env, enum mrc_counter counter, u32 amount)
{
	WRITE_ONCE(env->counters[counter], env->counters[counter] + amount);
}

static inline void mrc_count(const struct mrc_env *env, enum mrc_counter counter)
{
	mrc_count_many(env, counter, 1);
}

/* Selects the DSCP and the ECN field (spec 7.5.5.1). */
enum mrc_class {
	MRC_CLASS_DATA,
	MRC_CLASS_RESEND,
	MRC_CLASS_CONTROL,
	MRC_CLASS_PROBE,	/* of an EV, in a class that its caller names */
};

/* A packet for the host to send. */
struct mrc_output {
	struct mrc_packet packet;
	u32 ev_index;
	u32 entropy;		/* for an EV that has none of its own */
	enum mrc_class traffic;
	/* If not 0, goes in the UDP header for the true length (spec 7.5.5.6). */
	u16 udp_length;
	bool follows;		/* it may join the burst of the packet before it */
	bool has_arrived;	/* it only asks for an ACK, and the peer will ignore its payload */
	u32 tag;		/* of data: what the owner of its stream has offered it with */
	/* Of data: where the payload comes from. */
	u32 message;
	u32 offset;
};

/* In parts, as compilers clear the whole with a string instruction that is slow to start. */
static inline void mrc_output_begin(struct mrc_output *out, u8 opcode, u32 dest_qpn,
				    enum mrc_class traffic)
{
	out->packet = (struct mrc_packet){
		.dest_qpn = dest_qpn,
		.pkey = MRC_DEFAULT_PKEY,
		.opcode = opcode,
	};
	out->traffic = traffic;
	out->udp_length = 0;
	out->follows = false;
	out->has_arrived = false;
	out->message = 0;
	out->offset = 0;
}

#endif /* MRC_PROTO_ENV_H */
