/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Within the floor: what only a UD QP has. */
#ifndef MRC_DATAPATH_DATAGRAM_H
#define MRC_DATAPATH_DATAGRAM_H

#include "datapath/qp.h"

#define MRC_MAX_DATAGRAM 4096

struct mrc_qp_datagrams {
	struct mrc_datagram_sender sender;
	u32 qkey;
};

/* datagram.c */
/* Peers choose their addresses, and must not be able to choose whose state they meet. */
u64 mrc_datagram_hash(const u8 *address, u64 more);
/*
 * Sends or resends one datagram, and drops the lock for that. Returns false if there is
 * nothing to do until a post or the timer.
 */
bool mrc_qp_try_datagram(struct mrc_qp *qp, struct mrc_env *env, u32 *length)
	__must_hold(&qp->lock);
/* Returns false if the ACK is not for this QP as it now is. */
bool mrc_qp_take_datagram_ack(struct mrc_qp *qp, const struct mrc_rx *rx);

/* datagram_receive.c. Takes a datagram or an ACK. */
void mrc_datagram_receive(const struct mrc_rx *rx);

#endif /* MRC_DATAPATH_DATAGRAM_H */
