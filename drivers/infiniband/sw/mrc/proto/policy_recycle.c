// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Recycles the EVs that have proved good, as REPS does. Each packet that comes
 * through promptly and unmarked hands its way on to a later one, so each path
 * is clocked by its own deliveries: a slow one gets fewer packets and a dead
 * one none, although we never learn which EVs share a path. The way of any
 * other packet is forgotten, and a good one or a new draw takes its place.
 */

#include "proto/policy.h"
#include "proto/random.h"

/* Left unspent, so that even a QP with one packet in flight changes its EV (spec 7.4.3). */
#define RESERVE		4
/* One pick in this many is a new draw in any case. That finds a repaired path. */
#define EXPLORE_EVERY	32
/*
 * While more than one draw in LOSS_DOUBT is lost, some path is dead. Good ways
 * then serve twice in place of all draws but the exploring ones.
 */
#define LOSS_DOUBT	8
#define WARY_DOUBT	12
#define MAX_DOUBT	40
/*
 * A new draw is as likely to hit the slow path as any other. So only one in this
 * many replaces a way that met congestion, and a good way serves twice for the rest.
 */
#define DRAW_EVERY	4
/* Copies of fewer ways than this would leave paths unused. */
#define MIN_TO_COPY	16
#define MAX_STALE	8

static struct mrc_ev_choice stored_pick(const struct mrc_proven *proven, u32 index)
{
	u64 bits = READ_ONCE(proven->picks[index % MRC_PROVEN_PICKS]);

	return (struct mrc_ev_choice){ .ev_index = bits >> 32, .entropy = (u32)bits };
}

static void add_one(u32 *count)
{
	if (READ_ONCE(*count) < MRC_PROVEN_PICKS)
		WRITE_ONCE(*count, READ_ONCE(*count) + 1);
}

static bool spend_one(u32 *count)
{
	u32 left = READ_ONCE(*count);

	if (left)
		WRITE_ONCE(*count, left - 1);
	return left;
}

/* Without the limit on copies, congestion on all paths would crowd us on to a few old ones. */
static bool fills_vacancy(struct mrc_ev_cursor *path)
{
	struct mrc_proven *proven = &path->paths->proven;

	return spend_one(&proven->vacancies) && mrc_random(&path->generator) % DRAW_EVERY &&
	       spend_one(&proven->copies);
}

static bool take(struct mrc_ev_cursor *path, bool reuse, struct mrc_ev_choice *way)
{
	struct mrc_proven *proven = &path->paths->proven;
	u32 stored = READ_ONCE(proven->stored);
	u32 unspent = min_t(u32, stored - READ_ONCE(proven->spent), MRC_PROVEN_PICKS);

	if (unspent > RESERVE) {
		*way = stored_pick(proven, stored - unspent);
		WRITE_ONCE(proven->spent, stored - unspent + 1);
		return true;
	}
	if (!fills_vacancy(path) && !(reuse && spend_one(&proven->copies)))
		return false;
	if (stored < MIN_TO_COPY)
		return false;
	stored = min_t(u32, stored, MRC_PROVEN_PICKS);
	*way = stored_pick(proven, mrc_random(&path->generator) % stored);
	return true;
}

static struct mrc_ev_choice pick(struct mrc_ev_cursor *path, u32 avoided_ports,
				 const struct mrc_ev_choice *failed)
{
	struct mrc_ev_set *paths = path->paths;
	bool wary = READ_ONCE(paths->proven.doubt) > WARY_DOUBT;
	struct mrc_ev_choice way;
	u32 tries;

	for (tries = 0; tries < MAX_STALE && take(path, wary || failed, &way); tries++) {
		/* No entropy is 0, but a place that another CPU has yet to fill is. */
		if (!way.entropy || (failed && mrc_ev_choice_equal(paths, way, *failed)) ||
		    mrc_ev_choice_equal(paths, way, path->kept) ||
		    mrc_ev_rank(paths, way.ev_index, avoided_ports) != MRC_RANK_GOOD)
			continue;
		if (!failed && ++path->count % EXPLORE_EVERY == 0)
			break;
		path->kept = way;
		return way;
	}
	path->kept = mrc_ev_cursor_draw(path, avoided_ports, mrc_failed_ev(failed), true);
	path->kept.trial = true;
	return path->kept;
}

/* Forgetting every slow way would empty its path, and the traffic would swing to and fro. */
static bool is_worth_keeping(struct mrc_ev_cursor *path, enum mrc_ev_fate report)
{
	return report == MRC_FATE_DELIVERED || report == MRC_FATE_MARKED_QUICK ||
	       (report == MRC_FATE_DELAYED && mrc_random(&path->generator) & 1);
}

static void learn(struct mrc_ev_cursor *path, struct mrc_ev_choice way, enum mrc_ev_fate report)
{
	struct mrc_proven *proven = &path->paths->proven;
	u32 index;

	if (way.trial && report == MRC_FATE_LOST)
		WRITE_ONCE(proven->doubt,
			   min_t(u32, READ_ONCE(proven->doubt) + LOSS_DOUBT, MAX_DOUBT));
	else if (way.trial)
		spend_one(&proven->doubt);

	if (is_worth_keeping(path, report)) {
		index = READ_ONCE(proven->stored);
		WRITE_ONCE(proven->picks[index % MRC_PROVEN_PICKS],
			   (u64)way.ev_index << 32 | way.entropy);
		WRITE_ONCE(proven->stored, index + 1);
		add_one(&proven->copies);
	} else if (report == MRC_FATE_DELAYED || report == MRC_FATE_MARKED ||
		   report == MRC_FATE_TRIMMED) {
		add_one(&proven->vacancies);
	} else if (report == MRC_FATE_TIMED_OUT) {
		/* Nothing that we trusted is known to work. */
		WRITE_ONCE(proven->stored, 0);
		WRITE_ONCE(proven->spent, 0);
		WRITE_ONCE(proven->copies, 0);
	}
}

const struct mrc_policy_ops mrc_policy_recycle = { .pick = pick, .learn = learn };
