// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Uses each slot once in a lap, and each lap in another order, so that paths
 * fill evenly and QPs do not move in step (spec 9.3.1).
 */

#include "proto/ev_cursor.h"
#include "proto/random.h"

/* Slots looked at for one packet, unless none of them will do. */
#define MAX_STEPS		128

struct wish {
	u32 avoided_ports;
	u32 failed_ev;
	u8 port;		/* preferred, or 0 */
	bool spends_skips;
};

struct choice {
	u32 ev_index;
	enum mrc_ev_rank rank;
};

/* The walk is over the verified slots alone, as they may be a few among thousands. */
static u32 mrc_candidate_count(const struct mrc_ev_set *paths)
{
	return paths->verified ? READ_ONCE(paths->verified_count) : paths->count;
}

static u32 mrc_candidate(const struct mrc_ev_set *paths, u32 index)
{
	return paths->verified ? READ_ONCE(paths->verified[index]) : index;
}

static void place_span(struct mrc_ev_cursor *path)
{
	if (path->span < path->paths->count)
		path->base = mrc_random(&path->generator) % path->paths->count;
}

void mrc_ev_cursor_init(struct mrc_ev_cursor *path, struct mrc_ev_set *paths, u32 seed, u32 sharers)
{
	u32 span = max_t(u32, paths->count / max_t(u32, sharers, 1), MRC_AMPLE_EVS);

	*path = (struct mrc_ev_cursor){
		.paths = paths,
		.generator = seed,
		.span = min_t(u32, span, paths->count),
	};
	place_span(path);
}

static u32 step(struct mrc_ev_cursor *path, u32 candidates)
{
	/* Above any span, so that each makes a stride that reaches every slot. */
	static const u32 primes[] = {
		65537, 104729, 224737, 350377, 479909, 611953, 746773, 882377,
	};
	u32 span = min_t(u32, path->span, candidates);

	if (!path->left) {
		u32 bits = mrc_random(&path->generator);

		path->stride = primes[bits % 8] % span;
		path->position = bits / 8;
		path->left = span;
	}
	path->left--;
	path->position = (path->position + path->stride) % span;
	return mrc_candidate(path->paths, (path->base + path->position) % candidates);
}

static void consider(struct mrc_ev_set *paths, const struct wish *wish, u32 ev_index,
		     struct choice *best)
{
	struct mrc_ev_health *health = &paths->health[ev_index];
	enum mrc_ev_rank rank = mrc_ev_rank(paths, ev_index, wish->avoided_ports);

	if (rank == MRC_RANK_GOOD && wish->spends_skips && READ_ONCE(health->skip)) {
		WRITE_ONCE(health->skip, false);
		rank = MRC_RANK_PASSED_OVER;
	}
	if (rank == MRC_RANK_GOOD &&
	    (ev_index == wish->failed_ev ||
	     (wish->port && wish->port != READ_ONCE(paths->evs[ev_index].port))))
		rank = MRC_RANK_PASSED_OVER;
	if (rank < best->rank)
		*best = (struct choice){ ev_index, rank };
}

/* Only when it will succeed, so that packets cannot make us search over and over. */
static void search_all(struct mrc_ev_set *paths, const struct wish *wish, u32 candidates,
		       struct choice *best)
{
	u32 index = READ_ONCE(paths->last_found);
	u32 left = candidates;

	if (!(READ_ONCE(*paths->allowed_ports) & ~wish->avoided_ports))
		return;
	for (; left; left--, index++) {
		index %= candidates;
		consider(paths, wish, mrc_candidate(paths, index), best);
		if (best->rank <= MRC_RANK_BAD)
			break;
	}
	WRITE_ONCE(paths->last_found, index);
}

static u32 choose(struct mrc_ev_cursor *path, const struct wish *wish)
{
	struct mrc_ev_set *paths = path->paths;
	struct choice best = { .rank = MRC_RANK_DENIED };
	u32 candidates = mrc_candidate_count(paths);
	/* Any two laps' worth of steps hold a whole lap. */
	u32 steps = min_t(u32, 2 * path->span, MAX_STEPS);

	if (paths->count == 1 || !candidates)
		return 0;

	while (steps-- && best.rank != MRC_RANK_GOOD)
		consider(paths, wish, step(path, candidates), &best);
	if (best.rank >= MRC_RANK_BAD)
		place_span(path);
	if (best.rank > MRC_RANK_BAD)
		search_all(paths, wish, candidates, &best);
	return best.ev_index;
}

struct mrc_ev_choice mrc_ev_cursor_draw(struct mrc_ev_cursor *path, u32 avoided_ports,
					u32 failed_ev, bool heed_skips)
{
	const struct wish wish = {
		.avoided_ports = avoided_ports,
		.failed_ev = failed_ev,
		.spends_skips = heed_skips,
	};

	return (struct mrc_ev_choice){
		.ev_index = choose(path, &wish),
		.entropy = mrc_fresh_entropy(&path->generator),
	};
}

/* A responder hears nothing of its replies, but its request's plane has just worked. */
u32 mrc_ev_cursor_for_reply(struct mrc_ev_cursor *path, u32 avoided_ports, u8 arrival_port)
{
	const struct wish wish = {
		.avoided_ports = avoided_ports,
		.failed_ev = MRC_NO_EV,
		.port = arrival_port,
	};

	return choose(path, &wish);
}
