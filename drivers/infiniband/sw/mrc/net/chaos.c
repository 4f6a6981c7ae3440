// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Drops, duplicates, reorders and refuses arriving packets, when asked to.
 * Loopback does none of that, so it would hide a program's ordering bugs.
 */

#include "net/rx.h"

/* Beyond this, packets are not delayed. */
#define MAX_DELAYED 4096

struct mrc_chaos_fate {
	u64 delay_ns;
	bool drop;
	bool duplicate;
	bool reorder;
	bool nack;
};

/* In skb->cb. */
struct mrc_chaos_cb {
	u64 due_ns;
	struct net *net;	/* not counted: to be compared until found alive */
	int ifindex;
	int l3mdev;
	u8 refusal;
};

static struct mrc_chaos_cb *mrc_chaos_cb(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct mrc_chaos_cb) > sizeof(skb->cb));
	return (struct mrc_chaos_cb *)skb->cb;
}

void mrc_chaos_seed(struct mrc_device *dev, u32 seed)
{
	spin_lock_bh(&dev->netif->chaos.lock);
	dev->netif->chaos.generator = seed;
	spin_unlock_bh(&dev->netif->chaos.lock);
}

static u32 mrc_chaos_draw(struct mrc_chaos *chaos, u32 limit)
{
	return reciprocal_scale(mrc_random(&chaos->generator), limit);
}

/* Every packet takes the same draws, so that its fate depends on its number alone. */
static struct mrc_chaos_fate mrc_chaos_draw_fate(struct mrc_chaos *chaos,
						 const struct mrc_chaos_settings *settings)
{
	struct mrc_chaos_fate fate;

	spin_lock(&chaos->lock);
	fate.drop = mrc_chaos_draw(chaos, MRC_CHAOS_ALWAYS) < settings->drop;
	fate.duplicate = mrc_chaos_draw(chaos, MRC_CHAOS_ALWAYS) < settings->duplicate;
	fate.reorder = mrc_chaos_draw(chaos, MRC_CHAOS_ALWAYS) < settings->reorder;
	fate.nack = mrc_chaos_draw(chaos, MRC_CHAOS_ALWAYS) < settings->nack;
	fate.delay_ns = mrc_chaos_draw(chaos, settings->delay_us * NSEC_PER_USEC);
	spin_unlock(&chaos->lock);
	return fate;
}

static void mrc_chaos_enqueue(struct mrc_chaos *chaos, struct sk_buff *skb)
{
	u64 due_ns = mrc_chaos_cb(skb)->due_ns;
	struct sk_buff *earlier;

	lockdep_assert_held(&chaos->lock);

	skb_queue_reverse_walk(&chaos->delayed, earlier) {
		if (mrc_chaos_cb(earlier)->due_ns <= due_ns) {
			__skb_queue_after(&chaos->delayed, earlier, skb);
			return;
		}
	}
	__skb_queue_head(&chaos->delayed, skb);
	hrtimer_start(&chaos->timer, due_ns, HRTIMER_MODE_ABS_SOFT);
}

/* Has a copy of the packet received later, and counts that. */
static bool mrc_chaos_delay(const struct mrc_rx *rx, u64 delay_ns, enum mrc_counter counter)
{
	struct mrc_chaos *chaos = &rx->dev->netif->chaos;
	struct sk_buff *skb;

	if (skb_queue_len_lockless(&chaos->delayed) >= MAX_DELAYED)
		return false;
	skb = mrc_skb_keep(rx->skb);
	if (!skb)
		return false;

	*mrc_chaos_cb(skb) = (struct mrc_chaos_cb){
		.due_ns = ktime_get_ns() + delay_ns,
		.net = rx->net,
		.ifindex = rx->ifindex,
		.l3mdev = rx->l3mdev,
		.refusal = rx->refusal,
	};
	spin_lock(&chaos->lock);
	mrc_chaos_enqueue(chaos, skb);
	spin_unlock(&chaos->lock);
	mrc_device_count(rx->dev, counter);
	return true;
}

static bool mrc_rx_is_data(const struct mrc_rx *rx)
{
	return rx->frame.length > MRC_UDP_SIZE &&
	       mrc_opcode_kind(mrc_wire_peek_opcode(mrc_rx_bth(rx))) == MRC_PACKET_DATA;
}

void mrc_chaos_receive(struct mrc_rx *rx)
{
	const struct mrc_chaos_settings *settings = &mrc_device_settings(rx->dev)->chaos;
	struct mrc_chaos_fate fate = mrc_chaos_draw_fate(&rx->dev->netif->chaos, settings);

	if (fate.drop) {
		mrc_device_count(rx->dev, MRC_CNT_CHAOS_DROPS);
		return;
	}

	if (fate.duplicate)
		mrc_chaos_delay(rx, fate.delay_ns, MRC_CNT_CHAOS_DUPLICATES);
	if (fate.nack && mrc_rx_is_data(rx)) {
		rx->refusal = settings->nack_reason;
		mrc_device_count(rx->dev, MRC_CNT_CHAOS_NACKS);
	}
	if (!fate.reorder || !mrc_chaos_delay(rx, fate.delay_ns, MRC_CNT_CHAOS_REORDERS))
		mrc_rx_deliver(rx);
}

/* If none is due, arms the timer for the next. */
static struct sk_buff *mrc_chaos_dequeue(struct mrc_chaos *chaos, u64 now)
{
	struct sk_buff *skb;

	spin_lock(&chaos->lock);
	skb = skb_peek(&chaos->delayed);
	if (skb && mrc_chaos_cb(skb)->due_ns > now) {
		hrtimer_start(&chaos->timer, mrc_chaos_cb(skb)->due_ns, HRTIMER_MODE_ABS_SOFT);
		skb = NULL;
	} else {
		skb = __skb_dequeue(&chaos->delayed);
	}
	spin_unlock(&chaos->lock);
	return skb;
}

static enum hrtimer_restart mrc_chaos_timer(struct hrtimer *timer)
{
	struct mrc_device *dev = container_of(timer, struct mrc_netif, chaos.timer)->dev;
	u64 now = ktime_get_ns();
	struct sk_buff *skb;

	guard(rcu)();
	while ((skb = mrc_chaos_dequeue(&dev->netif->chaos, now))) {
		const struct mrc_chaos_cb *cb = mrc_chaos_cb(skb);
		struct mrc_rx rx = {
			.dev = dev,
			.net = cb->net,
			.skb = skb,
			.ifindex = cb->ifindex,
			.l3mdev = cb->l3mdev,
			.refusal = cb->refusal,
		};

		/* While the address is still ours, its namespace lives. */
		if (mrc_rx_parse_frame(&rx) &&
		    (mrc_address_belongs(dev, rx.net, rx.frame.ip.destination) ||
		     mrc_group_device(&rx) == dev))
			mrc_rx_deliver(&rx);
		consume_skb(skb);
	}
	return HRTIMER_NORESTART;
}

void mrc_chaos_init(struct mrc_chaos *chaos)
{
	spin_lock_init(&chaos->lock);
	__skb_queue_head_init(&chaos->delayed);
	hrtimer_setup(&chaos->timer, mrc_chaos_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
}

/* No packet can reach the device any more. */
void mrc_chaos_stop(struct mrc_chaos *chaos)
{
	hrtimer_cancel(&chaos->timer);
	__skb_queue_purge(&chaos->delayed);
}
