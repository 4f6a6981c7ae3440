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

#define MAX_LEVELS	4
#define LEVEL_SHIFT	3
/* Less than the record holds, so that a steady depth does not come and go. */
#define SHRINK_DEPTH	48

/*
 * An entry is 0 if nothing has arrived, or a block's number, or one of:
 *
 *	10 eeeeeeeeeeeeee	all are passable, and e messages end
 *	11 0 i aaa bbb hhhhhh	all but h are; b messages end before it and a
 *				after; i: it has arrived, and is a stop
 */
#define KIND		0xc000
#define FULL		0x8000
#define ONE_HOLE	0xc000
#define BEFORE_SHIFT	6
#define AFTER_SHIFT	9
#define FEW_ENDS	7
#define HOLE_IS_END	0x1000

/* The entries that lead to a PSN, by level, from the root down to level. */
struct trail {
	u16 *entry[MAX_LEVELS + 1];
	u32 level;
};

static bool is_block(u16 entry)
{
	return entry && entry <= MRC_MAX_BLOCKS;
}

static bool is_full(u16 entry)
{
	return (entry & KIND) == FULL;
}

static u32 span_shift(u32 level)
{
	return LEVEL_SHIFT * (level + 1);
}

static u32 span(u32 level)
{
	return 1U << span_shift(level);
}

static u32 index_of(u32 psn, u32 level)
{
	return (psn >> span_shift(level)) % MRC_BLOCK_ENTRIES;
}

static u64 arrived(struct mrc_marks marks)
{
	return marks.passable | marks.ends;
}

static bool has_two_holes(struct mrc_marks marks)
{
	return (marks.passable | (marks.passable + 1)) != ~0ULL;
}

/* Returns 0 if the marks need their block. */
static u16 pack(struct mrc_marks marks)
{
	u64 hole = ~marks.passable;
	u32 before, after;

	if (has_two_holes(marks))
		return 0;
	if (!hole)
		return FULL | hweight64(marks.ends);

	before = hweight64(marks.ends & (hole - 1));
	after = hweight64(marks.ends & ~(hole | (hole - 1)));
	if (before > FEW_ENDS || after > FEW_ENDS)
		return 0;
	return ONE_HOLE | (marks.ends & hole ? HOLE_IS_END : 0) | after << AFTER_SHIFT |
	       before << BEFORE_SHIFT | __ffs64(hole);
}

/* The ends come back in the right run, if not in their places; a full entry's not at all. */
static struct mrc_marks unpack(u16 entry)
{
	u64 hole = BIT_ULL(entry % MRC_BLOCK_PSNS);

	if ((entry & KIND) != ONE_HOLE)
		return (struct mrc_marks){ .passable = entry ? ~0ULL : 0 };
	return (struct mrc_marks){
		.passable = ~hole,
		.ends = mrc_low_bits(entry >> BEFORE_SHIFT & FEW_ENDS) |
			mrc_low_bits(entry >> AFTER_SHIFT & FEW_ENDS) * hole << 1 |
			(entry & HOLE_IS_END ? hole : 0),
	};
}

static __always_inline struct mrc_marks marks_of(const struct mrc_block_pool *pool, u16 entry)
{
	return is_block(entry) ? mrc_block(pool, entry)->marks : unpack(entry);
}

static u16 take_block(struct mrc_tracker *tracker, struct mrc_block_pool *pool)
{
	u16 number = pool->take(pool, tracker->blocks);

	if (number) {
		tracker->blocks++;
		mrc_block(pool, number)->marks = (struct mrc_marks){ 0 };
	}
	return number;
}

/* Any block of the entry's must have none below it. */
static void replace(struct mrc_tracker *tracker, struct mrc_block_pool *pool, u16 *entry, u16 with)
{
	if (is_block(*entry)) {
		pool->give(pool, *entry);
		tracker->blocks--;
	}
	*entry = with;
}

static bool ring_covers(const struct mrc_tracker *tracker, u32 psn)
{
	u32 start = (tracker->cack + 1) & ~(span(tracker->levels) - 1);

	return (psn - start) >> span_shift(tracker->levels) < MRC_BLOCK_ENTRIES;
}

static u16 *descend(struct mrc_tracker *tracker, const struct mrc_block_pool *pool, u32 psn,
		    struct trail *trail)
{
	u32 level = tracker->levels;
	u16 *entry = &tracker->root.entry[index_of(psn, level)];

	while (level > 1 && is_block(*entry)) {
		trail->entry[level--] = entry;
		entry = &mrc_block(pool, *entry)->entry[index_of(psn, level)];
	}
	trail->entry[level] = entry;
	trail->level = level;
	return entry;
}

/* In a tree: the lowest entry on the way to psn. If that is a block, it holds marks. */
static __always_inline u16 entry_of(const struct mrc_tracker *tracker,
				    const struct mrc_block_pool *pool, u32 psn)
{
	u32 shift = span_shift(tracker->levels);
	u16 entry;

	if (!ring_covers(tracker, psn))
		return 0;
	entry = tracker->root.entry[(psn >> shift) % MRC_BLOCK_ENTRIES];
	while (shift > span_shift(1) && is_block(entry)) {
		shift -= LEVEL_SHIFT;
		entry = mrc_block(pool, entry)->entry[(psn >> shift) % MRC_BLOCK_ENTRIES];
	}
	return entry;
}

/* Of the 64 aligned PSNs around psn. */
static __always_inline u64 arrived_around(const struct mrc_tracker *tracker,
					  const struct mrc_block_pool *pool, u32 psn)
{
	return arrived(marks_of(pool, entry_of(tracker, pool, psn)));
}

static struct mrc_marks marks_from(const struct mrc_tracker *tracker,
				   const struct mrc_block_pool *pool, u32 psn)
{
	struct mrc_marks low = marks_of(pool, entry_of(tracker, pool, psn));
	struct mrc_marks high = marks_of(pool, entry_of(tracker, pool, psn + MRC_BLOCK_PSNS));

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
static void fell(struct mrc_tracker *tracker, struct mrc_block_pool *pool)
{
	u32 psn = (tracker->cack + 1) & ~(span(tracker->levels) - 1);

	while (tracker->blocks) {
		struct trail trail;
		u32 level;

		descend(tracker, pool, psn, &trail);
		psn += span(trail.level);
		for (level = trail.level; level <= tracker->levels && !(psn % span(level)); level++)
			replace(tracker, pool, trail.entry[level], 0);
	}
	tracker->levels = 0;
}

void mrc_tracker_release(struct mrc_tracker *tracker, struct mrc_block_pool *pool)
{
	fell(tracker, pool);
	mrc_tracker_init(tracker, tracker->cack + 1);
}

void mrc_tracker_shrink(struct mrc_tracker *tracker, struct mrc_block_pool *pool)
{
	struct mrc_marks marks;

	if (!tracker->levels || tracker->highest > SHRINK_DEPTH)
		return;
	marks = marks_from(tracker, pool, tracker->cack + 1);
	fell(tracker, pool);
	tracker->root.marks = marks;
}

enum mrc_psn_state mrc_tracker_find_in_tree(const struct mrc_tracker *tracker,
					    const struct mrc_block_pool *pool, u32 psn)
{
	u16 entry = entry_of(tracker, pool, psn);

	if (!entry)
		return psn == tracker->cack + 1 ? MRC_PSN_HAS_ROOM : MRC_PSN_NEEDS_ROOM;
	return arrived(marks_of(pool, entry)) >> psn % MRC_BLOCK_PSNS & 1 ? MRC_PSN_HELD :
									    MRC_PSN_HAS_ROOM;
}

/* Cuts the record's own marks at the block boundary that they straddle. */
static void split_marks(const struct mrc_tracker *tracker, union mrc_block *halves)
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
static void split_ring(const struct mrc_tracker *tracker, union mrc_block *halves)
{
	u32 first = index_of(tracker->cack + 1, tracker->levels);
	u32 i;

	for (i = 0; i < MRC_BLOCK_ENTRIES; i++)
		halves[i < first].entry[i] = tracker->root.entry[i];
}

/* Empty marks get a block too, as any of their PSNs may be about to be marked. */
static bool store_half(struct mrc_tracker *tracker, struct mrc_block_pool *pool,
		       const union mrc_block *half, u16 *entry)
{
	bool has_no_entries = tracker->levels && !arrived(half->marks);

	*entry = tracker->levels ? 0 : pack(half->marks);
	if (*entry || has_no_entries)
		return true;

	*entry = take_block(tracker, pool);
	if (*entry)
		*mrc_block(pool, *entry) = *half;
	return *entry;
}

/* What the root holds falls under two entries of the next level. */
static bool add_level(struct mrc_tracker *tracker, struct mrc_block_pool *pool)
{
	u32 first = index_of(tracker->cack + 1, tracker->levels + 1);
	union mrc_block halves[2] = { 0 };
	u16 low, high;

	if (tracker->levels)
		split_ring(tracker, halves);
	else
		split_marks(tracker, halves);
	if (!store_half(tracker, pool, &halves[0], &low) ||
	    !store_half(tracker, pool, &halves[1], &high)) {
		replace(tracker, pool, &low, 0);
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

	while (!tracker->levels || !ring_covers(tracker, psn))
		if (!add_level(tracker, pool))
			return false;

	for (level = tracker->levels; level; level--) {
		u16 *entry = &block->entry[index_of(psn, level)];

		if (!*entry)
			*entry = take_block(tracker, pool);
		/* The last hole among 64 has its place in the entry. */
		if (!is_block(*entry))
			return *entry;
		block = mrc_block(pool, *entry);
	}
	return true;
}

static void set_mark(struct mrc_marks *marks, u32 bit, enum mrc_arrival arrival)
{
	marks->passable |= (u64)(arrival != MRC_ARRIVAL_STOP) << bit;
	marks->ends |= (u64)(arrival != MRC_ARRIVAL_MIDDLE) << bit;
}

/* Returns 0 unless all its entries are full. */
static u16 pack_entries(const union mrc_block *block)
{
	u32 i, ends = 0;

	for (i = 0; i < MRC_BLOCK_ENTRIES; i++) {
		if (!is_full(block->entry[i]))
			return 0;
		ends += block->entry[i] - FULL;
	}
	return FULL | ends;
}

/* Replaces the lowest entry on the way to psn, and each above it that is then full. */
static void collapse(struct mrc_tracker *tracker, struct mrc_block_pool *pool, u32 psn, u16 packed)
{
	struct trail trail;
	u32 level = 1;

	descend(tracker, pool, psn, &trail);
	while (packed) {
		replace(tracker, pool, trail.entry[level], packed);
		if (++level > tracker->levels || !is_full(packed))
			break;
		packed = pack_entries(mrc_block(pool, *trail.entry[level]));
	}
}

static void mark_in_tree(struct mrc_tracker *tracker, struct mrc_block_pool *pool, u32 psn,
			 enum mrc_arrival arrival)
{
	u16 entry = entry_of(tracker, pool, psn);
	struct mrc_marks unpacked;
	struct mrc_marks *marks = &unpacked;

	/* What comes packed only loses its hole, so it will pack again. */
	if (is_block(entry))
		marks = &mrc_block(pool, entry)->marks;
	else
		unpacked = unpack(entry);
	set_mark(marks, psn % MRC_BLOCK_PSNS, arrival);
	if (!has_two_holes(*marks))
		collapse(tracker, pool, psn, pack(*marks));
}

void mrc_tracker_mark(struct mrc_tracker *tracker, struct mrc_block_pool *pool, u32 psn,
		      enum mrc_arrival arrival)
{
	u32 distance = psn - tracker->cack;

	tracker->held++;
	tracker->highest = max_t(u32, tracker->highest, distance);
	if (tracker->levels)
		mark_in_tree(tracker, pool, psn, arrival);
	else
		set_mark(&tracker->root.marks, distance - 1, arrival);
}

void mrc_tracker_request_ack(struct mrc_tracker *tracker, u32 psn)
{
	u16 distance = psn - tracker->cack;

	if (!tracker->first_request || distance < tracker->first_request)
		tracker->first_request = distance;
	if (distance > tracker->last_request)
		tracker->last_request = distance;
}

static void pass_requests(struct mrc_tracker *tracker, u32 count, struct mrc_passed *passed)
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
static u32 pass_run(struct mrc_tracker *tracker, struct mrc_marks marks, u32 bit, bool head,
		    struct mrc_passed *passed)
{
	u64 stops = ~(marks.passable >> bit | head);
	u32 count = stops ? __ffs64(stops) : MRC_BLOCK_PSNS;
	u64 ends = marks.ends >> bit & mrc_low_bits(count);

	if (ends)
		passed->messages += hweight64(ends);
	/* The head is held only if it is a stop. */
	tracker->held -= count - (head && !(ends & 1));
	tracker->cack += count;
	return count;
}

static void advance_in_record(struct mrc_tracker *tracker, struct mrc_passed *passed)
{
	struct mrc_marks *marks = &tracker->root.marks;
	u32 count = pass_run(tracker, *marks, 0, true, passed);

	/* In two steps, as count may be 64. */
	marks->passable = marks->passable >> 1 >> (count - 1);
	marks->ends = marks->ends >> 1 >> (count - 1);
}

/* Passes what one entry holds. Returns true if cack has left it. */
static bool pass_entry(struct mrc_tracker *tracker, struct mrc_block_pool *pool, bool head,
		       struct mrc_passed *passed)
{
	u32 next = tracker->cack + 1;
	struct trail trail;
	u16 entry = *descend(tracker, pool, next, &trail);
	u32 level = trail.level;

	if (is_full(entry)) {
		passed->messages += entry - FULL;
		tracker->held -= span(level);
		tracker->cack += span(level);
	} else if (!pass_run(tracker, marks_of(pool, entry), next % MRC_BLOCK_PSNS, head, passed)) {
		return false;
	}

	next = tracker->cack + 1;
	if (next % MRC_BLOCK_PSNS && is_block(entry)) {
		struct mrc_marks *marks = &mrc_block(pool, entry)->marks;

		/* So that the holes behind cack do not keep it from being packed. */
		marks->passable |= mrc_low_bits(next % MRC_BLOCK_PSNS);
		marks->ends &= ~mrc_low_bits(next % MRC_BLOCK_PSNS);
	}
	for (; level <= tracker->levels && !(next % span(level)); level++)
		replace(tracker, pool, trail.entry[level], 0);
	return !(next % MRC_BLOCK_PSNS);
}

/* Full entries merge, so the longest run takes at most 15 steps on each level. */
static void advance_in_tree(struct mrc_tracker *tracker, struct mrc_block_pool *pool,
			    struct mrc_passed *passed)
{
	bool head = true;

	while (pass_entry(tracker, pool, head, passed))
		head = false;
}

void mrc_tracker_advance_held(struct mrc_tracker *tracker, struct mrc_block_pool *pool,
			      struct mrc_passed *passed)
{
	u32 from = tracker->cack;
	u32 count;

	if (tracker->levels)
		advance_in_tree(tracker, pool, passed);
	else
		advance_in_record(tracker, passed);

	count = tracker->cack - from;
	tracker->highest -= min_t(u32, tracker->highest, count);
	tracker->lowest_unsacked -= min_t(u32, tracker->lowest_unsacked, count);
	if (tracker->first_request)
		pass_requests(tracker, count, passed);
}

u64 mrc_tracker_bitmap(const struct mrc_tracker *tracker, const struct mrc_block_pool *pool,
		       u32 base)
{
	u32 distance = base - tracker->cack;

	if (tracker->levels)
		return mrc_join_bits(arrived_around(tracker, pool, base),
				     arrived_around(tracker, pool, base + MRC_BLOCK_PSNS),
				     base % MRC_BLOCK_PSNS) | (distance ? 0 : 1);
	if (!distance)
		return arrived(tracker->root.marks) << 1 | 1;
	return distance <= MRC_BLOCK_PSNS ? arrived(tracker->root.marks) >> (distance - 1) : 0;
}

u32 mrc_tracker_capacity(const struct mrc_tracker *tracker, const struct mrc_block_pool *pool)
{
	u32 blocks = mrc_block_pool_share(pool, tracker->blocks);

	/* One block in eight is above the others, and each level has a part block. */
	blocks -= min_t(u32, blocks, blocks / MRC_BLOCK_ENTRIES + MAX_LEVELS);
	return max_t(u32, blocks, 1) * MRC_BLOCK_PSNS;
}
