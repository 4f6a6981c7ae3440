// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Drops, duplicates, reorders and refuses arriving packets, when asked to.
 * Loopback does none of that, so it would hide a program's ordering bugs.
 */

#include "net/net.h"
#include "proto/random.h"

/* Beyond this, packets are not delayed. */
#define MAX_HELD 4096

struct fate {
	u64 delay_ns;
	bool drop;
	bool duplicate;
	bool reorder;
	bool nack;
};

/* In skb->cb. */
struct held {
	u64 due_ns;
	struct net *net;	/* not counted: to be compared until found alive */
	int ifindex;
	int l3mdev;
	u8 refusal;
};

static struct held *held_of(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct held) > sizeof(skb->cb));
	return (struct held *)skb->cb;
}

void mrc_chaos_seed(struct mrc_device *dev, u32 seed)
{
	spin_lock_bh(&dev->chaos.lock);
	dev->chaos.generator = seed;
	spin_unlock_bh(&dev->chaos.lock);
}

static u32 draw_below(struct mrc_chaos *chaos, u32 limit)
{
	return reciprocal_scale(mrc_random(&chaos->generator), limit);
}

/* Every packet takes the same draws, so that its fate depends on its number alone. */
static struct fate draw_fate(struct mrc_chaos *chaos, const struct mrc_chaos_settings *settings)
{
	struct fate fate;

	spin_lock(&chaos->lock);
	fate.drop = draw_below(chaos, MRC_CHAOS_ALWAYS) < settings->drop;
	fate.duplicate = draw_below(chaos, MRC_CHAOS_ALWAYS) < settings->duplicate;
	fate.reorder = draw_below(chaos, MRC_CHAOS_ALWAYS) < settings->reorder;
	fate.nack = draw_below(chaos, MRC_CHAOS_ALWAYS) < settings->nack;
	fate.delay_ns = draw_below(chaos, settings->delay_us * NSEC_PER_USEC);
	spin_unlock(&chaos->lock);
	return fate;
}

static void enqueue(struct mrc_chaos *chaos, struct sk_buff *skb)
{
	u64 due_ns = held_of(skb)->due_ns;
	struct sk_buff *earlier;

	lockdep_assert_held(&chaos->lock);

	skb_queue_reverse_walk(&chaos->held, earlier) {
		if (held_of(earlier)->due_ns <= due_ns) {
			__skb_queue_after(&chaos->held, earlier, skb);
			return;
		}
	}
	__skb_queue_head(&chaos->held, skb);
	hrtimer_start(&chaos->timer, due_ns, HRTIMER_MODE_ABS_SOFT);
}

/* Has a copy of the packet received later, and counts that. */
static bool hold(const struct mrc_rx *rx, u64 delay_ns, enum mrc_counter counter)
{
	struct mrc_chaos *chaos = &rx->dev->chaos;
	struct sk_buff *skb;

	if (skb_queue_len_lockless(&chaos->held) >= MAX_HELD)
		return false;
	skb = mrc_skb_keep(rx->skb);
	if (!skb)
		return false;

	*held_of(skb) = (struct held){
		.due_ns = ktime_get_ns() + delay_ns,
		.net = rx->net,
		.ifindex = rx->ifindex,
		.l3mdev = rx->l3mdev,
		.refusal = rx->refusal,
	};
	spin_lock(&chaos->lock);
	enqueue(chaos, skb);
	spin_unlock(&chaos->lock);
	mrc_device_count(rx->dev, counter);
	return true;
}

static bool is_write(const struct mrc_rx *rx)
{
	return rx->frame.length > MRC_UDP_SIZE &&
	       mrc_opcode_is_write(rx->headers[rx->frame.udp_offset + MRC_UDP_SIZE]);
}

void mrc_chaos_receive(struct mrc_rx *rx)
{
	const struct mrc_chaos_settings *settings = &mrc_device_settings(rx->dev)->chaos;
	struct fate fate = draw_fate(&rx->dev->chaos, settings);

	if (fate.drop) {
		mrc_device_count(rx->dev, MRC_CNT_CHAOS_DROPS);
		return;
	}

	if (fate.duplicate)
		hold(rx, fate.delay_ns, MRC_CNT_CHAOS_DUPLICATES);
	if (fate.nack && is_write(rx)) {
		rx->refusal = settings->nack_reason;
		mrc_device_count(rx->dev, MRC_CNT_CHAOS_NACKS);
	}
	if (!fate.reorder || !hold(rx, fate.delay_ns, MRC_CNT_CHAOS_REORDERS))
		mrc_receive(rx);
}

/* If none is due, arms the timer for the next. */
static struct sk_buff *dequeue_due(struct mrc_chaos *chaos, u64 now)
{
	struct sk_buff *skb;

	spin_lock(&chaos->lock);
	skb = skb_peek(&chaos->held);
	if (skb && held_of(skb)->due_ns > now) {
		hrtimer_start(&chaos->timer, held_of(skb)->due_ns, HRTIMER_MODE_ABS_SOFT);
		skb = NULL;
	} else {
		skb = __skb_dequeue(&chaos->held);
	}
	spin_unlock(&chaos->lock);
	return skb;
}

static enum hrtimer_restart release_due(struct hrtimer *timer)
{
	struct mrc_device *dev = container_of(timer, struct mrc_device, chaos.timer);
	u64 now = ktime_get_ns();
	struct sk_buff *skb;

	guard(rcu)();
	while ((skb = dequeue_due(&dev->chaos, now))) {
		const struct held *held = held_of(skb);
		struct mrc_rx rx = {
			.dev = dev,
			.net = held->net,
			.skb = skb,
			.ifindex = held->ifindex,
			.l3mdev = held->l3mdev,
			.refusal = held->refusal,
		};

		/* While the address is still ours, its namespace lives. */
		if (mrc_rx_parse_frame(&rx) &&
		    mrc_address_belongs(dev, rx.net, rx.frame.ip.destination))
			mrc_receive(&rx);
		consume_skb(skb);
	}
	return HRTIMER_NORESTART;
}

void mrc_chaos_init(struct mrc_device *dev)
{
	spin_lock_init(&dev->chaos.lock);
	__skb_queue_head_init(&dev->chaos.held);
	hrtimer_setup(&dev->chaos.timer, release_due, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
}

/* No packet can reach the device any more. */
void mrc_chaos_stop(struct mrc_device *dev)
{
	hrtimer_cancel(&dev->chaos.timer);
	__skb_queue_purge(&dev->chaos.held);
}
