// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Uses each EV once in a lap, and each lap in another order, so that paths
 * fill evenly and QPs do not move in step (spec 9.3.1).
 */

#include "proto/ev_cursor.h"
#include "proto/random.h"

/* EVs looked at for one packet, unless none of them will do. */
#define MRC_CURSOR_MAX_STEPS 128

struct mrc_ev_criteria {
	u32 avoided_ports;
	u32 failed_ev;
	u8 port;		/* preferred, or 0 */
	bool heed_skips;
};

struct mrc_ev_best {
	u32 ev_index;
	enum mrc_ev_rank rank;
};

/* The walk is over the verified EVs alone, as they may be a few among thousands. */
static u32 mrc_ev_candidate_count(const struct mrc_ev_set *set)
{
	return set->verified ? READ_ONCE(set->verified_count) : set->count;
}

static u32 mrc_ev_candidate(const struct mrc_ev_set *set, u32 index)
{
	return set->verified ? READ_ONCE(set->verified[index]) : index;
}

static void mrc_ev_cursor_place(struct mrc_ev_cursor *cursor)
{
	if (cursor->span < cursor->set->count)
		cursor->base = mrc_random(&cursor->generator) % cursor->set->count;
}

void mrc_ev_cursor_init(struct mrc_ev_cursor *cursor, struct mrc_ev_set *set, u32 seed, u32 sharers)
{
	u32 span = max_t(u32, set->count / max_t(u32, sharers, 1), MRC_AMPLE_EVS);

	*cursor = (struct mrc_ev_cursor){
		.set = set,
		.generator = seed,
		.span = min_t(u32, span, set->count),
	};
	mrc_ev_cursor_place(cursor);
}

static u32 mrc_ev_cursor_step(struct mrc_ev_cursor *cursor, u32 candidates)
{
	/* Above any span, so that each makes a stride that reaches every EV. */
	static const u32 primes[] = {
		65537, 104729, 224737, 350377, 479909, 611953, 746773, 882377,
	};
	u32 span = min_t(u32, cursor->span, candidates);

	if (!cursor->left) {
		u32 bits = mrc_random(&cursor->generator);

		cursor->stride = primes[bits % 8] % span;
		cursor->position = bits / 8;
		cursor->left = span;
	}
	cursor->left--;
	cursor->position = (cursor->position + cursor->stride) % span;
	return mrc_ev_candidate(cursor->set, (cursor->base + cursor->position) % candidates);
}

static void mrc_ev_consider(struct mrc_ev_set *set, const struct mrc_ev_criteria *criteria,
			    u32 ev_index, struct mrc_ev_best *best)
{
	struct mrc_ev_health *health = &set->health[ev_index];
	enum mrc_ev_rank rank = mrc_ev_rank(set, ev_index, criteria->avoided_ports);

	if (rank == MRC_RANK_GOOD && criteria->heed_skips && READ_ONCE(health->skip)) {
		WRITE_ONCE(health->skip, false);
		rank = MRC_RANK_PASSED_OVER;
	}
	if (rank == MRC_RANK_GOOD &&
	    (ev_index == criteria->failed_ev ||
	     (criteria->port && criteria->port != READ_ONCE(set->evs[ev_index].port))))
		rank = MRC_RANK_PASSED_OVER;
	if (rank < best->rank)
		*best = (struct mrc_ev_best){ ev_index, rank };
}

/* Only when it will succeed, so that packets cannot make us search over and over. */
static void mrc_ev_search_all(struct mrc_ev_set *set, const struct mrc_ev_criteria *criteria,
			      u32 candidates, struct mrc_ev_best *best)
{
	u32 index = READ_ONCE(set->last_found);
	u32 left = candidates;

	if (!(READ_ONCE(*set->allowed_ports) & ~criteria->avoided_ports))
		return;
	for (; left; left--, index++) {
		index %= candidates;
		mrc_ev_consider(set, criteria, mrc_ev_candidate(set, index), best);
		if (best->rank <= MRC_RANK_BAD)
			break;
	}
	WRITE_ONCE(set->last_found, index);
}

static u32 mrc_ev_cursor_choose(struct mrc_ev_cursor *cursor,
				const struct mrc_ev_criteria *criteria)
{
	struct mrc_ev_set *set = cursor->set;
	struct mrc_ev_best best = { .rank = MRC_RANK_DENIED };
	u32 candidates = mrc_ev_candidate_count(set);
	/* Any two laps' worth of steps hold a whole lap. */
	u32 steps = min_t(u32, 2 * cursor->span, MRC_CURSOR_MAX_STEPS);

	if (set->count == 1 || !candidates)
		return 0;

	while (steps-- && best.rank != MRC_RANK_GOOD)
		mrc_ev_consider(set, criteria, mrc_ev_cursor_step(cursor, candidates), &best);
	if (best.rank >= MRC_RANK_BAD)
		mrc_ev_cursor_place(cursor);
	if (best.rank > MRC_RANK_BAD)
		mrc_ev_search_all(set, criteria, candidates, &best);
	return best.ev_index;
}

struct mrc_ev_choice mrc_ev_cursor_draw(struct mrc_ev_cursor *cursor, u32 avoided_ports,
					u32 failed_ev, bool heed_skips)
{
	const struct mrc_ev_criteria criteria = {
		.avoided_ports = avoided_ports,
		.failed_ev = failed_ev,
		.heed_skips = heed_skips,
	};

	return (struct mrc_ev_choice){
		.ev_index = mrc_ev_cursor_choose(cursor, &criteria),
		.entropy = mrc_fresh_entropy(&cursor->generator),
	};
}

/* A responder hears nothing of its replies, but its request's plane has just worked. */
u32 mrc_ev_cursor_for_reply(struct mrc_ev_cursor *cursor, u32 avoided_ports, u8 arrival_port)
{
	const struct mrc_ev_criteria criteria = {
		.avoided_ports = avoided_ports,
		.failed_ev = MRC_NO_EV,
		.port = arrival_port,
	};

	return mrc_ev_cursor_choose(cursor, &criteria);
}
