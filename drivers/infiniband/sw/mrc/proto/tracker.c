// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Beyond the record's own 64 PSNs, arrivals are kept in a radix tree. An entry
 * of level 1 stands for 64 aligned PSNs, and one of each further level for 8
 * times as many. The root's entries form a ring that starts at cack + 1.
 *
 * Only a mixture of arrivals and holes needs a block. cack passes a run of
 * arrivals as a whole, so of a run it is enough to know how many messages end
 * in it, and that fits in the entry.
 *
 * A PSN that is being placed is still a hole, so its room stays until it is marked.
 */

#include "proto/tracker.h"

#define MRC_TRACKER_MAX_LEVELS	4
#define MRC_TRACKER_LEVEL_SHIFT	3
/* Less than the record holds, so that a steady depth does not come and go. */
#define MRC_TRACKER_SHRINK_DEPTH 48

/*
 * An entry is 0 if nothing has arrived, or a block's number, or one of:
 *
 *	10 eeeeeeeeeeeeee	all are passable, and e messages end
 *	11 0 i aaa bbb hhhhhh	all but h are; b messages end before it and a
 *				after; i: it has arrived, and is a stop
 */
#define MRC_ENTRY_KIND		0xc000
#define MRC_ENTRY_FULL		0x8000
#define MRC_ENTRY_ONE_HOLE	0xc000
#define MRC_ENTRY_BEFORE_SHIFT	6
#define MRC_ENTRY_AFTER_SHIFT	9
#define MRC_ENTRY_FEW_ENDS	7
#define MRC_ENTRY_HOLE_IS_END	0x1000

/* The entries that lead to a PSN, by level, from the root down to level. */
struct mrc_trail {
	u16 *entry[MRC_TRACKER_MAX_LEVELS + 1];
	u32 level;
};

static bool mrc_entry_is_block(u16 entry)
{
	return entry && entry <= MRC_MAX_BLOCKS;
}

static bool mrc_entry_is_full(u16 entry)
{
	return (entry & MRC_ENTRY_KIND) == MRC_ENTRY_FULL;
}

static u32 mrc_level_shift(u32 level)
{
	return MRC_TRACKER_LEVEL_SHIFT * (level + 1);
}

static u32 mrc_level_span(u32 level)
{
	return 1U << mrc_level_shift(level);
}

static u32 mrc_level_index(u32 psn, u32 level)
{
	return (psn >> mrc_level_shift(level)) % MRC_BLOCK_ENTRIES;
}

static u64 mrc_marks_arrived(struct mrc_marks marks)
{
	return marks.passable | marks.ends;
}

static bool mrc_marks_have_two_holes(struct mrc_marks marks)
{
	return (marks.passable | (marks.passable + 1)) != ~0ULL;
}

/* Returns 0 if the marks need their block. */
static u16 mrc_marks_pack(struct mrc_marks marks)
{
	u64 hole = ~marks.passable;
	u32 before, after;

	if (mrc_marks_have_two_holes(marks))
		return 0;
	if (!hole)
		return MRC_ENTRY_FULL | hweight64(marks.ends);

	before = hweight64(marks.ends & (hole - 1));
	after = hweight64(marks.ends & ~(hole | (hole - 1)));
	if (before > MRC_ENTRY_FEW_ENDS || after > MRC_ENTRY_FEW_ENDS)
		return 0;
	return MRC_ENTRY_ONE_HOLE | (marks.ends & hole ? MRC_ENTRY_HOLE_IS_END : 0) |
	       after << MRC_ENTRY_AFTER_SHIFT | before << MRC_ENTRY_BEFORE_SHIFT | __ffs64(hole);
}

/* The ends come back in the right run, if not in their places; a full entry's not at all. */
static struct mrc_marks mrc_entry_unpack(u16 entry)
{
	u64 hole = BIT_ULL(entry % MRC_BLOCK_PSNS);
	u64 before, after;

	if ((entry & MRC_ENTRY_KIND) != MRC_ENTRY_ONE_HOLE)
		return (struct mrc_marks){ .passable = entry ? ~0ULL : 0 };

	before = mrc_low_bits(entry >> MRC_ENTRY_BEFORE_SHIFT & MRC_ENTRY_FEW_ENDS);
	after = mrc_low_bits(entry >> MRC_ENTRY_AFTER_SHIFT & MRC_ENTRY_FEW_ENDS);
	return (struct mrc_marks){
		.passable = ~hole,
		.ends = before | after * hole << 1 | (entry & MRC_ENTRY_HOLE_IS_END ? hole : 0),
	};
}

static __always_inline struct mrc_marks mrc_entry_marks(const struct mrc_block_pool *pool,
							u16 entry)
{
	return mrc_entry_is_block(entry) ? mrc_block(pool, entry)->marks : mrc_entry_unpack(entry);
}

static u16 mrc_tracker_take_block(struct mrc_tracker *tracker, struct mrc_block_pool *pool)
{
	u16 number = pool->take(pool, tracker->blocks);

	if (number) {
		tracker->blocks++;
		mrc_block(pool, number)->marks = (struct mrc_marks){ 0 };
	}
	return number;
}

/* Any block of the entry's must have none below it. */
static void mrc_tracker_set_entry(struct mrc_tracker *tracker, struct mrc_block_pool *pool,
				  u16 *entry, u16 with)
{
	if (mrc_entry_is_block(*entry)) {
		pool->give(pool, *entry);
		tracker->blocks--;
	}
	*entry = with;
}

static bool mrc_tracker_covers(const struct mrc_tracker *tracker, u32 psn)
{
	u32 start = (tracker->cack + 1) & ~(mrc_level_span(tracker->levels) - 1);

	return (psn - start) >> mrc_level_shift(tracker->levels) < MRC_BLOCK_ENTRIES;
}

static u16 *mrc_tracker_descend(struct mrc_tracker *tracker, const struct mrc_block_pool *pool,
				u32 psn, struct mrc_trail *trail)
{
	u32 level = tracker->levels;
	u16 *entry = &tracker->root.entry[mrc_level_index(psn, level)];

	while (level > 1 && mrc_entry_is_block(*entry)) {
		trail->entry[level--] = entry;
		entry = &mrc_block(pool, *entry)->entry[mrc_level_index(psn, level)];
	}
	trail->entry[level] = entry;
	trail->level = level;
	return entry;
}

/* In a tree: the lowest entry on the way to psn. If that is a block, it holds marks. */
static __always_inline u16 mrc_tracker_lookup(const struct mrc_tracker *tracker,
					      const struct mrc_block_pool *pool, u32 psn)
{
	u32 shift = mrc_level_shift(tracker->levels);
	u16 entry;

	if (!mrc_tracker_covers(tracker, psn))
		return 0;
	entry = tracker->root.entry[(psn >> shift) % MRC_BLOCK_ENTRIES];
	while (shift > mrc_level_shift(1) && mrc_entry_is_block(entry)) {
		shift -= MRC_TRACKER_LEVEL_SHIFT;
		entry = mrc_block(pool, entry)->entry[(psn >> shift) % MRC_BLOCK_ENTRIES];
	}
	return entry;
}

/* Of the 64 aligned PSNs around psn. */
static __always_inline u64 mrc_tracker_word(const struct mrc_tracker *tracker,
					    const struct mrc_block_pool *pool, u32 psn)
{
	return mrc_marks_arrived(mrc_entry_marks(pool, mrc_tracker_lookup(tracker, pool, psn)));
}

static struct mrc_marks mrc_tracker_marks_from(const struct mrc_tracker *tracker,
					       const struct mrc_block_pool *pool, u32 psn)
{
	struct mrc_marks low = mrc_entry_marks(pool, mrc_tracker_lookup(tracker, pool, psn));
	struct mrc_marks high =
		mrc_entry_marks(pool, mrc_tracker_lookup(tracker, pool, psn + MRC_BLOCK_PSNS));

	return (struct mrc_marks){
		.passable = mrc_join_bits(low.passable, high.passable, psn % MRC_BLOCK_PSNS),
		.ends = mrc_join_bits(low.ends, high.ends, psn % MRC_BLOCK_PSNS),
	};
}

void mrc_tracker_init(struct mrc_tracker *tracker, u32 first_psn)
{
	*tracker = (struct mrc_tracker){ .cack = first_psn - 1 };
}

/* Takes the tree apart from its lowest PSN up, each block after those below it. */
static void mrc_tracker_free_tree(struct mrc_tracker *tracker, struct mrc_block_pool *pool)
{
	u32 psn = (tracker->cack + 1) & ~(mrc_level_span(tracker->levels) - 1);

	while (tracker->blocks) {
		struct mrc_trail trail;
		u32 level;

		mrc_tracker_descend(tracker, pool, psn, &trail);
		psn += mrc_level_span(trail.level);
		for (level = trail.level;
		     level <= tracker->levels && !(psn % mrc_level_span(level)); level++)
			mrc_tracker_set_entry(tracker, pool, trail.entry[level], 0);
	}
	tracker->levels = 0;
}

void mrc_tracker_release(struct mrc_tracker *tracker, struct mrc_block_pool *pool)
{
	mrc_tracker_free_tree(tracker, pool);
	mrc_tracker_init(tracker, tracker->cack + 1);
}

void mrc_tracker_shrink(struct mrc_tracker *tracker, struct mrc_block_pool *pool)
{
	struct mrc_marks marks;

	if (!tracker->levels || tracker->highest > MRC_TRACKER_SHRINK_DEPTH)
		return;
	marks = mrc_tracker_marks_from(tracker, pool, tracker->cack + 1);
	mrc_tracker_free_tree(tracker, pool);
	tracker->root.marks = marks;
}

enum mrc_psn_state mrc_tracker_find_in_tree(const struct mrc_tracker *tracker,
					    const struct mrc_block_pool *pool, u32 psn)
{
	u16 entry = mrc_tracker_lookup(tracker, pool, psn);

	if (!entry)
		return psn == tracker->cack + 1 ? MRC_PSN_HAS_ROOM : MRC_PSN_NEEDS_ROOM;
	if (mrc_marks_arrived(mrc_entry_marks(pool, entry)) >> psn % MRC_BLOCK_PSNS & 1)
		return MRC_PSN_ARRIVED;
	return MRC_PSN_HAS_ROOM;
}

/* Cuts the record's own marks at the block boundary that they straddle. */
static void mrc_tracker_split_marks(const struct mrc_tracker *tracker, union mrc_block *halves)
{
	u32 offset = (tracker->cack + 1) % MRC_BLOCK_PSNS;
	struct mrc_marks marks = tracker->root.marks;

	halves[0].marks.passable = marks.passable << offset | mrc_low_bits(offset);
	halves[0].marks.ends = marks.ends << offset;
	if (!offset)
		return;
	halves[1].marks.passable = marks.passable >> (MRC_BLOCK_PSNS - offset);
	halves[1].marks.ends = marks.ends >> (MRC_BLOCK_PSNS - offset);
}

/* Cuts the ring where it wraps. */
static void mrc_tracker_split_ring(const struct mrc_tracker *tracker, union mrc_block *halves)
{
	u32 first = mrc_level_index(tracker->cack + 1, tracker->levels);
	u32 i;

	for (i = 0; i < MRC_BLOCK_ENTRIES; i++)
		halves[i < first].entry[i] = tracker->root.entry[i];
}

/* Empty marks get a block too, as any of their PSNs may be about to be marked. */
static bool mrc_tracker_store_half(struct mrc_tracker *tracker, struct mrc_block_pool *pool,
				   const union mrc_block *half, u16 *entry)
{
	bool has_no_entries = tracker->levels && !mrc_marks_arrived(half->marks);

	*entry = tracker->levels ? 0 : mrc_marks_pack(half->marks);
	if (*entry || has_no_entries)
		return true;

	*entry = mrc_tracker_take_block(tracker, pool);
	if (*entry)
		*mrc_block(pool, *entry) = *half;
	return *entry;
}

/* What the root holds falls under two entries of the next level. */
static bool mrc_tracker_add_level(struct mrc_tracker *tracker, struct mrc_block_pool *pool)
{
	u32 first = mrc_level_index(tracker->cack + 1, tracker->levels + 1);
	union mrc_block halves[2] = { 0 };
	u16 low, high;

	if (tracker->levels)
		mrc_tracker_split_ring(tracker, halves);
	else
		mrc_tracker_split_marks(tracker, halves);
	if (!mrc_tracker_store_half(tracker, pool, &halves[0], &low) ||
	    !mrc_tracker_store_half(tracker, pool, &halves[1], &high)) {
		mrc_tracker_set_entry(tracker, pool, &low, 0);
		return false;
	}

	tracker->root.marks = (struct mrc_marks){ 0 };
	tracker->root.entry[first] = low;
	tracker->root.entry[(first + 1) % MRC_BLOCK_ENTRIES] = high;
	tracker->levels++;
	return true;
}

bool mrc_tracker_make_room(struct mrc_tracker *tracker, struct mrc_block_pool *pool, u32 psn)
{
	union mrc_block *block = &tracker->root;
	u32 level;

	while (!tracker->levels || !mrc_tracker_covers(tracker, psn))
		if (!mrc_tracker_add_level(tracker, pool))
			return false;

	for (level = tracker->levels; level; level--) {
		u16 *entry = &block->entry[mrc_level_index(psn, level)];

		if (!*entry)
			*entry = mrc_tracker_take_block(tracker, pool);
		/* The last hole among 64 has its place in the entry. */
		if (!mrc_entry_is_block(*entry))
			return *entry;
		block = mrc_block(pool, *entry);
	}
	return true;
}

static void mrc_marks_set(struct mrc_marks *marks, u32 bit, enum mrc_arrival arrival)
{
	marks->passable |= (u64)(arrival != MRC_ARRIVAL_STOP) << bit;
	marks->ends |= (u64)(arrival != MRC_ARRIVAL_MIDDLE) << bit;
}

/* Returns 0 unless all its entries are full. */
static u16 mrc_block_pack(const union mrc_block *block)
{
	u32 i, ends = 0;

	for (i = 0; i < MRC_BLOCK_ENTRIES; i++) {
		if (!mrc_entry_is_full(block->entry[i]))
			return 0;
		ends += block->entry[i] - MRC_ENTRY_FULL;
	}
	return MRC_ENTRY_FULL | ends;
}

/* Replaces the lowest entry on the way to psn, and each above it that is then full. */
static void mrc_tracker_collapse(struct mrc_tracker *tracker, struct mrc_block_pool *pool, u32 psn,
				 u16 packed)
{
	struct mrc_trail trail;
	u32 level = 1;

	mrc_tracker_descend(tracker, pool, psn, &trail);
	while (packed) {
		mrc_tracker_set_entry(tracker, pool, trail.entry[level], packed);
		if (++level > tracker->levels || !mrc_entry_is_full(packed))
			break;
		packed = mrc_block_pack(mrc_block(pool, *trail.entry[level]));
	}
}

static void mrc_tracker_mark_in_tree(struct mrc_tracker *tracker, struct mrc_block_pool *pool,
				     u32 psn, enum mrc_arrival arrival)
{
	u16 entry = mrc_tracker_lookup(tracker, pool, psn);
	struct mrc_marks unpacked;
	struct mrc_marks *marks = &unpacked;

	/* What comes packed only loses its hole, so it will pack again. */
	if (mrc_entry_is_block(entry))
		marks = &mrc_block(pool, entry)->marks;
	else
		unpacked = mrc_entry_unpack(entry);
	mrc_marks_set(marks, psn % MRC_BLOCK_PSNS, arrival);
	if (!mrc_marks_have_two_holes(*marks))
		mrc_tracker_collapse(tracker, pool, psn, mrc_marks_pack(*marks));
}

void mrc_tracker_mark(struct mrc_tracker *tracker, struct mrc_block_pool *pool, u32 psn,
		      enum mrc_arrival arrival)
{
	u32 distance = psn - tracker->cack;

	tracker->ooo_count++;
	tracker->highest = max_t(u32, tracker->highest, distance);
	if (tracker->levels)
		mrc_tracker_mark_in_tree(tracker, pool, psn, arrival);
	else
		mrc_marks_set(&tracker->root.marks, distance - 1, arrival);
}

void mrc_tracker_request_ack(struct mrc_tracker *tracker, u32 psn)
{
	u16 distance = psn - tracker->cack;

	if (!tracker->first_request || distance < tracker->first_request)
		tracker->first_request = distance;
	if (distance > tracker->last_request)
		tracker->last_request = distance;
}

static void mrc_tracker_pass_requests(struct mrc_tracker *tracker, u32 count,
				      struct mrc_passed *passed)
{
	tracker->last_request -= min_t(u32, tracker->last_request, count);
	if (count < tracker->first_request) {
		tracker->first_request -= count;
		return;
	}
	passed->ack_request = true;
	tracker->first_request = tracker->last_request;
}

/* Passes the run that starts at bit. With head, its first packet passes whatever its mark. */
static u32 mrc_tracker_pass_run(struct mrc_tracker *tracker, struct mrc_marks marks, u32 bit,
				bool head, struct mrc_passed *passed)
{
	u64 stops = ~(marks.passable >> bit | head);
	u32 count = stops ? __ffs64(stops) : MRC_BLOCK_PSNS;
	u64 ends = marks.ends >> bit & mrc_low_bits(count);

	if (ends)
		passed->messages += hweight64(ends);
	/* The head was marked only if it is a stop. */
	tracker->ooo_count -= count - (head && !(ends & 1));
	tracker->cack += count;
	return count;
}

static void mrc_tracker_advance_in_root(struct mrc_tracker *tracker, struct mrc_passed *passed)
{
	struct mrc_marks *marks = &tracker->root.marks;
	u32 count = mrc_tracker_pass_run(tracker, *marks, 0, true, passed);

	/* In two steps, as count may be 64. */
	marks->passable = marks->passable >> 1 >> (count - 1);
	marks->ends = marks->ends >> 1 >> (count - 1);
}

/* Passes what one entry holds. Returns true if cack has left it. */
static bool mrc_tracker_pass_entry(struct mrc_tracker *tracker, struct mrc_block_pool *pool,
				   bool head, struct mrc_passed *passed)
{
	u32 next = tracker->cack + 1;
	struct mrc_trail trail;
	u16 entry = *mrc_tracker_descend(tracker, pool, next, &trail);
	u32 level = trail.level;

	if (mrc_entry_is_full(entry)) {
		passed->messages += entry - MRC_ENTRY_FULL;
		tracker->ooo_count -= mrc_level_span(level);
		tracker->cack += mrc_level_span(level);
	} else if (!mrc_tracker_pass_run(tracker, mrc_entry_marks(pool, entry),
					 next % MRC_BLOCK_PSNS, head, passed)) {
		return false;
	}

	next = tracker->cack + 1;
	if (next % MRC_BLOCK_PSNS && mrc_entry_is_block(entry)) {
		struct mrc_marks *marks = &mrc_block(pool, entry)->marks;

		/* So that the holes behind cack do not keep it from being packed. */
		marks->passable |= mrc_low_bits(next % MRC_BLOCK_PSNS);
		marks->ends &= ~mrc_low_bits(next % MRC_BLOCK_PSNS);
	}
	for (; level <= tracker->levels && !(next % mrc_level_span(level)); level++)
		mrc_tracker_set_entry(tracker, pool, trail.entry[level], 0);
	return !(next % MRC_BLOCK_PSNS);
}

/* Full entries merge, so the longest run takes at most 15 steps on each level. */
static void mrc_tracker_advance_in_tree(struct mrc_tracker *tracker, struct mrc_block_pool *pool,
					struct mrc_passed *passed)
{
	bool head = true;

	while (mrc_tracker_pass_entry(tracker, pool, head, passed))
		head = false;
}

void mrc_tracker_advance_marked(struct mrc_tracker *tracker, struct mrc_block_pool *pool,
				struct mrc_passed *passed)
{
	u32 from = tracker->cack;
	u32 count;

	if (tracker->levels)
		mrc_tracker_advance_in_tree(tracker, pool, passed);
	else
		mrc_tracker_advance_in_root(tracker, passed);

	count = tracker->cack - from;
	tracker->highest -= min_t(u32, tracker->highest, count);
	tracker->lowest_unsacked -= min_t(u32, tracker->lowest_unsacked, count);
	if (tracker->first_request)
		mrc_tracker_pass_requests(tracker, count, passed);
}

u64 mrc_tracker_bitmap(const struct mrc_tracker *tracker, const struct mrc_block_pool *pool,
		       u32 base)
{
	u32 distance = base - tracker->cack;

	if (tracker->levels)
		return mrc_join_bits(mrc_tracker_word(tracker, pool, base),
				     mrc_tracker_word(tracker, pool, base + MRC_BLOCK_PSNS),
				     base % MRC_BLOCK_PSNS) | (distance ? 0 : 1);
	if (!distance)
		return mrc_marks_arrived(tracker->root.marks) << 1 | 1;
	if (distance > MRC_BLOCK_PSNS)
		return 0;
	return mrc_marks_arrived(tracker->root.marks) >> (distance - 1);
}

u32 mrc_tracker_capacity(const struct mrc_tracker *tracker, const struct mrc_block_pool *pool)
{
	u32 blocks = mrc_block_pool_share(pool, tracker->blocks);

	/* One block in eight is above the others, and each level has a part block. */
	blocks -= min_t(u32, blocks, blocks / MRC_BLOCK_ENTRIES + MRC_TRACKER_MAX_LEVELS);
	return max_t(u32, blocks, 1) * MRC_BLOCK_PSNS;
}
