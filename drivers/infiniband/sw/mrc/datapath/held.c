// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Memory for the packets that wait their turn. A peer decides how long they stay,
 * and one that has been reported in a SACK cannot be dropped. So each device has
 * a bound, and shares it out by the rule of the tracker's blocks.
 */

#include <linux/sizes.h>

#include "datapath/respond.h"

/* One QP's half of this holds about the default PSN range of the longest packets. */
#define DEFAULT_HELD_KIB	65536
#define MAX_HELD_KIB		4194303
/* The last quarter is kept for QPs that hold less than this part of the whole. */
#define MODEST_DIVISOR		128

static struct mrc_param mrc_held_kib __read_mostly = { DEFAULT_HELD_KIB, 0, MAX_HELD_KIB };
module_param_cb(held_kib, &mrc_param_ops, &mrc_held_kib, 0644);
MODULE_PARM_DESC(held_kib, "Most memory of each device for packets that wait their turn (0 to "
		 __stringify(MAX_HELD_KIB) ", default " __stringify(DEFAULT_HELD_KIB) ")");

static bool mrc_held_charge(struct mrc_qp *qp, u32 bytes)
{
	atomic_long_t *total = &qp->dev->datapath->held_bytes;
	u32 size = READ_ONCE(mrc_held_kib.value) * SZ_1K;
	/* Charged first, so that QPs on other CPUs cannot pass the bound together. */
	long others = atomic_long_add_return(bytes, total) - bytes - qp->held_bytes;

	if (others < size &&
	    (u64)qp->held_bytes + bytes <= mrc_fair_share(size, others, size / MODEST_DIVISOR)) {
		qp->held_bytes += bytes;
		return true;
	}
	atomic_long_sub(bytes, total);
	return false;
}

struct mrc_held *mrc_held_keep(struct mrc_qp *qp, struct sk_buff *skb,
			       const struct mrc_payload *payload)
{
	struct mrc_held_packet *packet;

	BUILD_BUG_ON(sizeof(*packet) > sizeof(skb->cb));
	lockdep_assert_held(&qp->lock);

	skb = mrc_skb_keep(skb);
	if (!skb)
		return NULL;
	if (!mrc_held_charge(qp, skb->truesize)) {
		kfree_skb_reason(skb, SKB_DROP_REASON_PROTO_MEM);
		return NULL;
	}

	packet = (struct mrc_held_packet *)skb->cb;
	packet->payload = *payload;
	return &packet->held;
}

void mrc_held_free(struct mrc_qp *qp, struct mrc_held *held)
{
	struct sk_buff *skb = mrc_held_skb(held);

	lockdep_assert_held(&qp->lock);

	qp->held_bytes -= skb->truesize;
	atomic_long_sub(skb->truesize, &qp->dev->datapath->held_bytes);
	consume_skb(skb);
}

void mrc_qp_drop_held(struct mrc_qp *qp, struct mrc_responder *responder)
{
	struct mrc_held *held;

	while ((held = mrc_responder_take_held(responder)))
		mrc_held_free(qp, held);
}
