/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Keeps a resent datagram from being delivered twice. A device remembers, for each
 * sender that it has heard lately, which of its latest PSNs have come.
 *
 * Anyone can pose as any number of senders, so the table has a fixed size. Where it
 * has had to forget a sender early, it takes no resends from new ones for a while.
 * Their datagrams are then as unreliable as UD allows. One is doubled only if its
 * first copy is so late that its sender has been forgotten since a later copy came.
 */
#ifndef MRC_PROTO_DATAGRAM_FILTER_H
#define MRC_PROTO_DATAGRAM_FILTER_H

#include "proto/datagram.h"

#define MRC_FILTER_SETS	256
#define MRC_FILTER_WAYS	4

struct mrc_datagram_source {
	u64 id;
	u64 until_ns;		/* no copy of what it has sent can come later */
	u64 seen[MRC_DATAGRAM_WINDOW / 64];	/* by PSN */
	u32 highest;
};

struct mrc_filter_set {
	struct mrc_datagram_source sources[MRC_FILTER_WAYS];
	u64 forgetful_until_ns;
};

/* It starts zeroed. */
struct mrc_datagram_filter {
	struct mrc_filter_set sets[MRC_FILTER_SETS];
};

/* Returns whether to deliver it. id is a hash of the sender's address, QP number and session. */
bool mrc_datagram_filter_admit(struct mrc_datagram_filter *filter, u64 now, u64 id,
			       const struct mrc_packet *packet);

#endif /* MRC_PROTO_DATAGRAM_FILTER_H */
