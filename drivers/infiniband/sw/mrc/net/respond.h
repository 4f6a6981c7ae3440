/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* From a checked request to the user's memory. */
#ifndef MRC_NET_RESPOND_H
#define MRC_NET_RESPOND_H

#include "net/net.h"

/* Where a write's bytes lie in its skb, and where they are to go. */
struct mrc_payload {
	u64 va;
	u32 rkey;
	u16 offset;
	u16 length;
};

/* In the cb of an skb that awaits its turn. */
struct mrc_held_packet {
	struct mrc_held held;
	struct mrc_payload payload;
};

static inline struct mrc_held_packet *to_mrc_held_packet(struct mrc_held *held)
{
	return container_of(held, struct mrc_held_packet, held);
}

static inline struct sk_buff *mrc_held_skb(struct mrc_held *held)
{
	return container_of((void *)to_mrc_held_packet(held), struct sk_buff, cb);
}

static inline u32 mrc_rx_entropy(const struct mrc_rx *rx)
{
	return mrc_entropy(rx->frame.ip.flow_label, rx->frame.source_port);
}

/* respond.c. Replies are sent without the lock, so RCU and softirqs must be held apart from it. */
void mrc_qp_respond_and_unlock(struct mrc_qp *qp, struct mrc_env *env, const struct mrc_rx *rx,
			       u8 refusal) __releases(&qp->lock) __releases(RCU);

/* place.c */
enum mrc_fault mrc_place(const struct mrc_qp *qp, const struct sk_buff *skb,
			 const struct mrc_payload *payload);

/* held.c. These need the QP's lock. The first returns NULL if the QP may hold no more. */
struct mrc_held *mrc_held_keep(struct mrc_qp *qp, struct sk_buff *skb,
			       const struct mrc_payload *payload);
void mrc_held_free(struct mrc_qp *qp, struct mrc_held *held);

#endif /* MRC_NET_RESPOND_H */
