/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Checks that the SRv6 EVs of a default profile lead to the peer; see verify.c. */
#ifndef MRC_NET_VERIFY_H
#define MRC_NET_VERIFY_H

#include "net/net.h"

/* It is freed by RCU, as its peer is. */
struct mrc_verifier {
	struct mrc_peer *peer;
	/* Those that await an answer, the oldest first. Under the lock of the device's requests. */
	struct list_head probes;
	u32 outstanding;

	struct delayed_work work;
	/* The work's own: its pass over the slots. */
	u32 position;
	u32 left;
	/* Written by the work alone. */
	u32 rounds;
	u32 passes;

	/* These only guide the work, and have no lock. */
	u32 eager_until;	/* it goes on by itself until passes gets here */
	unsigned long next_round;
	bool round_due;
	u8 dscp;

	atomic_t connecting;	/* QPs that wait for the first answer */
	wait_queue_head_t wait;
	struct rcu_head rcu;
	/* Under the profile's lock: the verified slots, and where each slot is among them. */
	u16 *places;
	u16 verified[];
};

static inline bool mrc_needs_verifying(const struct mrc_ev_profile *profile, bool by_default)
{
	return by_default && profile->config.mode == MRC_FORMAT_MODE_SRV6;
}

/* These three may sleep. The first comes before mrc_health_join(). */
int mrc_verifier_create(struct mrc_peer *peer);
void mrc_verifier_destroy(struct mrc_verifier *verifier);
/* Waits until some EV may carry data. If none does, disconnects, and logs the cause. */
int mrc_verify_connection(struct mrc_connection *connection);

/* The slot has a new value, or is denied. Needs the profile's lock. */
void mrc_verifier_revoke(struct mrc_verifier *verifier, u32 slot);
/* The slot may now be worth a probe. */
void mrc_verifier_rescan(struct mrc_verifier *verifier);
/* These two are for packets. */
void mrc_verifier_on_traffic(struct mrc_verifier *verifier);
/* Returns false if the response answers no probe of a verifier's. */
bool mrc_verifier_on_response(const struct mrc_flow *flow, u16 id);

#endif /* MRC_NET_VERIFY_H */
