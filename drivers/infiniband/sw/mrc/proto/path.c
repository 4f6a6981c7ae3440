// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Uses each slot once in a lap, and each lap in another order, so that paths
 * fill evenly and QPs do not move in step (spec 9.3.1).
 */

#include "proto/path.h"
#include "proto/random.h"

/* The dynamic port range, which RoCE also keeps to. */
#define SOURCE_PORT_BASE	0xc000
/* More slots than this gain a QP little (spec 11.2.1). */
#define AMPLE_SPAN		128
/* Slots looked at for one packet, unless none of them will do. */
#define MAX_STEPS		128
#define STRIKES_FOR_BAD		3
#define MAX_PROBES_PER_RTT	4

/* The lower the better. */
enum rank {
	RANK_GOOD,
	RANK_PASSED_OVER,
	RANK_BAD,
	RANK_AVOIDED_PORT,
	RANK_DENIED,
};

struct wish {
	u32 avoided_ports;
	u32 failed_slot;
	u8 port;		/* preferred, or 0 */
	bool spends_skips;
};

struct choice {
	u32 slot;
	enum rank rank;
};

u32 mrc_fresh_entropy(u32 *generator)
{
	u32 entropy;

	/* Label 0 means "unlabelled", and a switch may put its own there. */
	do {
		entropy = mrc_random(generator) | SOURCE_PORT_BASE;
	} while (!mrc_entropy_label(entropy));
	return entropy;
}

static void place_span(struct mrc_path *path)
{
	if (path->span < path->paths->count)
		path->base = mrc_random(&path->generator) % path->paths->count;
}

void mrc_path_init(struct mrc_path *path, struct mrc_paths *paths, u32 seed, u32 sharers)
{
	u32 span = max_t(u32, paths->count / max_t(u32, sharers, 1), AMPLE_SPAN);

	*path = (struct mrc_path){
		.paths = paths,
		.generator = seed,
		.span = min_t(u32, span, paths->count),
	};
	place_span(path);
}

static u32 step(struct mrc_path *path)
{
	/* Above any span, so that each makes a stride that reaches every slot. */
	static const u32 primes[] = {
		65537, 104729, 224737, 350377, 479909, 611953, 746773, 882377,
	};

	if (!path->left) {
		u32 bits = mrc_random(&path->generator);

		path->stride = primes[bits % 8] % path->span;
		path->position = bits / 8;
		path->left = path->span;
	}
	path->left--;
	path->position = (path->position + path->stride) % path->span;
	return (path->base + path->position) % path->paths->count;
}

static enum rank standing_of(const struct mrc_paths *paths, u32 slot, u32 avoided_ports)
{
	const struct mrc_ev *ev = &paths->evs[slot];

	if (READ_ONCE(ev->denied))
		return RANK_DENIED;
	if (avoided_ports >> READ_ONCE(ev->port) & 1)
		return RANK_AVOIDED_PORT;
	return READ_ONCE(paths->health[slot].bad) ? RANK_BAD : RANK_GOOD;
}

static void consider(struct mrc_paths *paths, const struct wish *wish, u32 slot,
		     struct choice *best)
{
	struct mrc_ev_health *health = &paths->health[slot];
	enum rank rank = standing_of(paths, slot, wish->avoided_ports);

	if (rank == RANK_GOOD && wish->spends_skips && READ_ONCE(health->skip)) {
		WRITE_ONCE(health->skip, false);
		rank = RANK_PASSED_OVER;
	}
	if (rank == RANK_GOOD && (slot == wish->failed_slot ||
				  (wish->port && wish->port != READ_ONCE(paths->evs[slot].port))))
		rank = RANK_PASSED_OVER;
	if (rank < best->rank)
		*best = (struct choice){ slot, rank };
}

/* Only when it will succeed, so that packets cannot make us search over and over. */
static void search_all(struct mrc_paths *paths, const struct wish *wish, struct choice *best)
{
	u32 slot = READ_ONCE(paths->last_found);
	u32 left = paths->count;

	if (!(READ_ONCE(*paths->allowed_ports) & ~wish->avoided_ports))
		return;
	for (; left && best->rank > RANK_BAD; left--, slot = (slot + 1) % paths->count)
		consider(paths, wish, slot, best);
	WRITE_ONCE(paths->last_found, best->slot);
}

static u32 choose(struct mrc_path *path, const struct wish *wish)
{
	struct mrc_paths *paths = path->paths;
	struct choice best = { .rank = RANK_DENIED };
	/* Any two laps' worth of steps hold a whole lap. */
	u32 steps = min_t(u32, 2 * path->span, MAX_STEPS);

	if (paths->count == 1)
		return 0;

	while (steps-- && best.rank != RANK_GOOD)
		consider(paths, wish, step(path), &best);
	if (best.rank >= RANK_BAD)
		place_span(path);
	if (best.rank > RANK_BAD)
		search_all(paths, wish, &best);
	return best.slot;
}

u32 mrc_path_for_request(struct mrc_path *path, u32 avoided_ports, u32 failed_slot)
{
	const struct wish wish = {
		.avoided_ports = avoided_ports,
		.failed_slot = failed_slot,
		.spends_skips = true,
	};

	return choose(path, &wish);
}

/* A responder hears nothing of its replies, but its request's plane has just worked. */
u32 mrc_path_for_reply(struct mrc_path *path, u32 avoided_ports, u8 arrival_port)
{
	const struct wish wish = {
		.avoided_ports = avoided_ports,
		.failed_slot = MRC_NO_SLOT,
		.port = arrival_port,
	};

	return choose(path, &wish);
}

u32 mrc_paths_probe_due(struct mrc_paths *paths, u32 avoided_ports, u64 now, u64 rtt)
{
	u32 bad = READ_ONCE(paths->bad);
	u32 slot, steps;

	/* Signed, as another QP may have read the clock after us. */
	if (!bad || (s64)(now - READ_ONCE(paths->probed_ns)) *
		    min_t(u32, bad, MAX_PROBES_PER_RTT) < (s64)rtt)
		return MRC_NO_SLOT;

	slot = READ_ONCE(paths->probe_cursor);
	for (steps = min_t(u32, paths->count, MAX_STEPS); steps; steps--) {
		slot = (slot + 1) % paths->count;
		if (standing_of(paths, slot, avoided_ports) == RANK_BAD)
			break;
	}
	WRITE_ONCE(paths->probe_cursor, slot);
	if (!steps)
		return MRC_NO_SLOT;
	WRITE_ONCE(paths->probed_ns, now);
	return slot;
}

static void weigh(struct mrc_paths *paths, u32 slot, u64 sent_ns, u32 strikes)
{
	struct mrc_ev_health *health = &paths->health[slot];
	bool bad = strikes >= STRIKES_FOR_BAD;

	/* Losses are found late, and a newer packet knows better. */
	if (sent_ns < READ_ONCE(health->known_ns))
		return;
	WRITE_ONCE(health->known_ns, sent_ns);
	WRITE_ONCE(health->strikes, min_t(u32, strikes, STRIKES_FOR_BAD));
	if (bad != READ_ONCE(health->bad))
		paths->judge(paths, slot, bad);
}

void mrc_paths_report(struct mrc_paths *paths, u32 slot, enum mrc_path_report report, u64 sent_ns)
{
	struct mrc_ev_health *health = &paths->health[slot];
	bool congested = report == MRC_PATH_MARKED || report == MRC_PATH_TRIMMED;

	if (congested || report == MRC_PATH_TRIMMED_LAST)
		atomic_inc(&health->marks);
	else if (report == MRC_PATH_LOST || report == MRC_PATH_TIMED_OUT)
		atomic_inc(&health->losses);
	/* A timeout may be the fault of every path, or of the peer. */
	if (paths->count == 1 || report == MRC_PATH_TIMED_OUT)
		return;

	if (congested || report == MRC_PATH_LOST || report == MRC_PATH_PORT_FULL)
		WRITE_ONCE(health->skip, true);
	if (report == MRC_PATH_LOST)
		weigh(paths, slot, sent_ns, READ_ONCE(health->strikes) + 1);
	else if (report != MRC_PATH_PORT_FULL)
		weigh(paths, slot, sent_ns, report == MRC_PATH_SHUNNED ? STRIKES_FOR_BAD : 0);
}
