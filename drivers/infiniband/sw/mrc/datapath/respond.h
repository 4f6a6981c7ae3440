/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* From a checked request to the user's memory. */
/* Within the floor: how a request's payload is placed, or held until its turn. */
#ifndef MRC_DATAPATH_RESPOND_H
#define MRC_DATAPATH_RESPOND_H

#include "datapath/qp.h"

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

/* respond.c. Replies are sent without the lock, so RCU and softirqs must be held apart from it. */
void mrc_qp_respond_and_unlock(struct mrc_qp *qp, struct mrc_env *env, const struct mrc_rx *rx)
	__releases(&qp->lock) __releases(RCU);
void mrc_qp_resume_work(struct work_struct *work);

/* place.c. Takes what mrc_mr_find() gives for the key. */
enum mrc_fault mrc_place(struct mrc_mr *mr, const struct sk_buff *skb,
			 const struct mrc_payload *payload);

/* held.c. These need the QP's lock. The first returns NULL if the QP may hold no more. */
struct mrc_held *mrc_held_keep(struct mrc_qp *qp, struct sk_buff *skb,
			       const struct mrc_payload *payload);
void mrc_held_free(struct mrc_qp *qp, struct mrc_held *held);
/* For an idle QP. */
void mrc_qp_drop_held(struct mrc_qp *qp);

#endif /* MRC_DATAPATH_RESPOND_H */
