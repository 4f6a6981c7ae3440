/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The sending half of a UD QP, which is part of our extension and not of MRC.
 *
 * UD may lose datagrams, but its users expect that to be rare: many never resend,
 * and the connection manager waits for seconds. One dead path in four would defeat
 * them. So the peer's device acknowledges each datagram, and we resend it for a
 * while, on another path if this one has fallen silent. Its users also expect order,
 * so the datagrams to one peer keep to one path for as long as that works.
 *
 * A send never waits. Only the latest MRC_DATAGRAM_WINDOW datagrams are kept, so a
 * dead peer holds up no other, and a sender that floods a path gets few resends.
 */
#ifndef MRC_PROTO_DATAGRAM_H
#define MRC_PROTO_DATAGRAM_H

#include "proto/env.h"

#define MRC_DATAGRAM_WINDOW	256
/* No copy of a datagram is sent later than this after the first. */
#define MRC_DATAGRAM_PATIENCE_NS (2 * NSEC_PER_SEC)
/* Peers that share one share its RTT, and change their paths together. */
#define MRC_DATAGRAM_ROUTES	64

/* One that awaits its ACK. The host's own bytes follow it. */
struct mrc_datagram {
	u64 first_sent_ns;
	u64 sent_ns;
	u32 peer;
	u32 psn;
	u32 size;
	u8 draw;
	u8 resends;
};

struct mrc_datagram_route {
	u64 heard_ns;		/* when the latest ACK came */
	u32 acked_psn;		/* and what it was for */
	u32 acked_peer;		/* and who sent it */
	u32 srtt_ns;		/* 0 until it is measured */
	u8 draw;		/* the number of the path in use */
};

struct mrc_datagram_sender {
	struct mrc_datagram *kept[MRC_DATAGRAM_WINDOW];	/* by PSN */
	struct mrc_datagram_route routes[MRC_DATAGRAM_ROUTES];
	struct mrc_datagram *pinned;
	u64 wake_ns;		/* no resend is due before this */
	u32 count;
	u32 next_psn;
	u32 session;
};

void mrc_datagrams_init(struct mrc_datagram_sender *sender, u32 session, u32 first_psn);
/* None may be pinned. It is also safe on a sender that is zeroed or released. */
void mrc_datagrams_release(struct mrc_datagram_sender *sender, const struct mrc_env *env);

/*
 * Each gives a datagram that now counts as sent, or NULL. It stays pinned in memory until
 * mrc_datagrams_unpin(), and only one can be. peer is a hash of the destination's address.
 */
struct mrc_datagram *mrc_datagrams_add(struct mrc_datagram_sender *sender,
				       const struct mrc_env *env, u32 peer, u32 host_bytes);
struct mrc_datagram *mrc_datagrams_resend(struct mrc_datagram_sender *sender,
					  const struct mrc_env *env);
void mrc_datagrams_unpin(struct mrc_datagram_sender *sender, const struct mrc_env *env);

/* Fills in the packet's numbers and its entropy. ev_index counts the paths that have been tried. */
void mrc_datagram_stamp(const struct mrc_datagram_sender *sender,
			const struct mrc_datagram *datagram, struct mrc_output *out);
/* For the pinned datagram, once it is stamped. A group's members are unknown, so none answers. */
void mrc_datagrams_send_once(struct mrc_datagram_sender *sender, const struct mrc_env *env,
			     struct mrc_output *out);
/* The ACK of a datagram. Its path, too, changes only with the sender's draw. */
void mrc_datagram_answer(const struct mrc_packet *packet, u32 entropy, struct mrc_output *out);
/* Returns false if the ACK is of another session. */
bool mrc_datagrams_on_ack(struct mrc_datagram_sender *sender, const struct mrc_env *env,
			  const struct mrc_packet *packet, u32 peer);

static inline void *mrc_datagram_host_bytes(struct mrc_datagram *datagram)
{
	return datagram + 1;
}

static inline bool mrc_datagrams_are_out(const struct mrc_datagram_sender *sender)
{
	return sender->count;
}

static inline u64 mrc_datagrams_wake_ns(const struct mrc_datagram_sender *sender)
{
	return sender->count ? sender->wake_ns : MRC_NEVER;
}

#endif /* MRC_PROTO_DATAGRAM_H */
