// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A flat bitmap over the PSN range. Bits at or below cack are kept clear. */

#include "proto/tracker.h"

struct mrc_tracker_word {
	u64 arrived;
	u64 ends_message;
	u64 ack_request;
};

static size_t ring_size(const struct mrc_tracker *tracker)
{
	return (tracker->word_mask + 1) * sizeof(*tracker->words);
}

static struct mrc_tracker_word *word_of(const struct mrc_tracker *tracker, u32 psn)
{
	return &tracker->words[psn / 64 & tracker->word_mask];
}

void mrc_tracker_init(struct mrc_tracker *tracker, u32 first_psn, u32 range)
{
	*tracker = (struct mrc_tracker){
		.cack = first_psn - 1,
		.word_mask = roundup_pow_of_two(range / 64) - 1,
	};
}

void mrc_tracker_release(struct mrc_tracker *tracker, const struct mrc_env *env)
{
	if (tracker->words)
		env->pool->give(env->pool, tracker->words, ring_size(tracker));
	tracker->words = NULL;
	tracker->held = 0;
}

bool mrc_tracker_holds(const struct mrc_tracker *tracker, u32 psn)
{
	return tracker->held && word_of(tracker, psn)->arrived & BIT_ULL(psn % 64);
}

bool mrc_tracker_reserve(struct mrc_tracker *tracker, const struct mrc_env *env, u32 psn)
{
	if (tracker->words || psn == tracker->cack + 1)
		return true;

	tracker->words = env->pool->take(env->pool, ring_size(tracker));
	if (!tracker->words)
		return false;
	memset(tracker->words, 0, ring_size(tracker));
	return true;
}

void mrc_tracker_mark(struct mrc_tracker *tracker, u32 psn, bool ends_message, bool ack_request)
{
	struct mrc_tracker_word *word = word_of(tracker, psn);
	u64 bit = BIT_ULL(psn % 64);

	if (!(word->arrived & bit))
		tracker->held++;
	word->arrived |= bit;
	if (ends_message)
		word->ends_message |= bit;
	if (ack_request)
		word->ack_request |= bit;
}

/* Passes count held packets, all in the word of cack + 1. */
static void pass(struct mrc_tracker *tracker, u32 count, struct mrc_passed *passed)
{
	struct mrc_tracker_word *word = word_of(tracker, tracker->cack + 1);
	u64 bits = mrc_low_bits(count) << (tracker->cack + 1) % 64;

	passed->messages += hweight64(word->ends_message & bits);
	if (word->ack_request & bits)
		passed->ack_request = true;
	word->arrived &= ~bits;
	word->ends_message &= ~bits;
	word->ack_request &= ~bits;
	tracker->held -= count;
	tracker->cack += count;
}

void mrc_tracker_step(struct mrc_tracker *tracker, struct mrc_passed *passed)
{
	if (mrc_tracker_holds(tracker, tracker->cack + 1))
		pass(tracker, 1, passed);
	else
		tracker->cack++;
}

void mrc_tracker_drain(struct mrc_tracker *tracker, u32 limit, struct mrc_passed *passed)
{
	while (tracker->cack != limit && mrc_tracker_holds(tracker, tracker->cack + 1)) {
		u32 next = tracker->cack + 1;
		u64 holes = ~(word_of(tracker, next)->arrived >> next % 64);
		u32 run = holes ? __ffs64(holes) : 64;

		pass(tracker, min_t(u32, run, limit - tracker->cack), passed);
	}
}

u64 mrc_tracker_bitmap(const struct mrc_tracker *tracker, u32 base)
{
	u64 bits = base == tracker->cack;

	if (!tracker->held)
		return bits;
	return bits | mrc_join_bits(word_of(tracker, base)->arrived,
				    word_of(tracker, base + 64)->arrived, base % 64);
}
