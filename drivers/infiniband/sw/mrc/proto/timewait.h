/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Keeps the packets of a QP's last connection out of its next.
 *
 * A QP that is reset keeps its number and may be given the same PSNs again, and
 * nothing else in a packet names its connection. On one path the old packets
 * arrive before the new. On many, one can still be on a slow path long after a
 * resend has completed its request. So, as TCP does in TIME-WAIT, a QP remembers
 * for a packet's lifetime what may still come. Neither end knows all of that:
 *
 *  - A first transmission that has not arrived is known only to the requester.
 *    It lets those land before its QP stops, and resends too if the peer has
 *    not answered for a lifetime.
 *  - A first transmission whose resend has arrived in its place is known to the
 *    responder, which refuses first transmissions for a lifetime. The requester
 *    waits that long too, or its resends would begin the next such wait.
 *  - A needless resend is unknown to the responder, but has the rtx bit. It
 *    refuses those for as long as one may come.
 *  - A reply that a later one has overtaken is known to neither. The requester
 *    puts a tag in its requests, as an opaque timestamp, and takes only the SACKs
 *    that echo it (spec 7.5.5.8). An ACK echoes nothing, so it is believed only as
 *    far as those SACKs bear it out.
 *
 * The waits hold only for PSNs that the earlier connection may have used.
 */
#ifndef MRC_PROTO_TIMEWAIT_H
#define MRC_PROTO_TIMEWAIT_H

#include "proto/psn.h"

/* The longest that a packet is taken to stay in the network. */
#define MRC_PACKET_LIFETIME_NS (500 * NSEC_PER_MSEC)

/* The PSNs from first to first + span, as on the wire, for a time. */
struct mrc_quarantine {
	u64 until_ns;
	u32 first;
	u32 span;
};

/* It starts zeroed, and outlives the QP's connections. */
struct mrc_timewait {
	struct mrc_quarantine originals;	/* that the responder refuses */
	struct mrc_quarantine resends;		/* likewise */
	struct mrc_quarantine sends;		/* that the requester puts off */
	u64 replies_until_ns;	/* an old reply may come until then */
	u64 landed_ns;		/* the QP should not be seen to stop before this */
	u16 tag;		/* for the next connection, or 0 before the first has sent */
};

/* The QP should not be seen to stop before then. */
static inline u64 mrc_timewait_landed_ns(const struct mrc_timewait *timewait)
{
	return timewait->landed_ns;
}

static inline bool mrc_quarantine_covers(const struct mrc_quarantine *quarantine, u64 now, u32 psn)
{
	return now < quarantine->until_ns &&
	       ((psn - quarantine->first) & MRC_PSN_MASK) <= quarantine->span;
}

/* The PSNs that one direction of a connection has used. */
struct mrc_timewait_psns {
	u64 packets;
	u32 first_psn;
	u8 mpr;
};

/* What the sending end knows as it stops. */
struct mrc_timewait_sent {
	struct mrc_timewait_psns psns;
	u64 active_ns;		/* when it last sent or heard anything */
	u64 landed_ns;		/* when all has landed, or 0 if all is acknowledged */
	u64 repaired_ns;	/* when a resend was last known to be needed, or 0 */
	bool peer_failed;
};

/* What the receiving end knows as it stops. */
struct mrc_timewait_received {
	struct mrc_timewait_psns psns;
	u64 originals_until_ns;	/* one that a resend has overtaken may come until then */
	bool failed;		/* it has sent a NAK */
	bool incomplete;	/* packets are missing, or the peer did not let its own land */
};

/* Each is called once, as that end stops. */
void mrc_timewait_add_sent(struct mrc_timewait *timewait, const struct mrc_timewait_sent *sent,
			   u64 now);
void mrc_timewait_add_received(struct mrc_timewait *timewait,
			       const struct mrc_timewait_received *received, u64 now);
/* A responder begins to take packets. */
void mrc_timewait_open_responder(struct mrc_timewait *timewait, u64 now);

#endif /* MRC_PROTO_TIMEWAIT_H */
