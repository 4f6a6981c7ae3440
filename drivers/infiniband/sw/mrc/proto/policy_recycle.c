// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Recycles the EVs that have proved good, as REPS does. Each packet that comes
 * through promptly and unmarked hands its EV on to a later one, so each path is
 * clocked by its own deliveries: a slow one gets fewer packets and a dead one
 * none, although we never learn which EVs share a path. The EV of any other
 * packet is forgotten. A copy of a good one takes its place, or else we explore
 * with a new draw.
 */

#include "proto/policy.h"
#include "proto/random.h"

#define MRC_RECYCLE_CACHE_SIZE		64
/* So many stay unspent, so that even a QP with one packet in flight changes its EV (spec 7.4.3). */
#define MRC_RECYCLE_RESERVE		4
/* One packet in this many explores in any case. That finds a repaired path. */
#define MRC_RECYCLE_EXPLORE_EVERY	32
/*
 * While more than one exploring packet in MRC_RECYCLE_LOSS_WEIGHT is lost, the loss
 * score rises, and some path is dead. Above the threshold, good EVs serve twice in
 * place of all draws but the periodic ones.
 */
#define MRC_RECYCLE_LOSS_WEIGHT		8
#define MRC_RECYCLE_LOSS_THRESHOLD	12
#define MRC_RECYCLE_MAX_LOSS_SCORE	40
/*
 * A new draw is as likely to hit the slow path as any other. So only one in this
 * many replaces an EV that met congestion, and a good EV serves twice for the rest.
 */
#define MRC_RECYCLE_DRAW_EVERY		4
/* Copies of fewer EVs than this would leave paths unused. */
#define MRC_RECYCLE_MIN_TO_COPY		16
/* Cached EVs that are tried for one packet. */
#define MRC_RECYCLE_MAX_TRIES		8
/* In a choice's policy_priv: the EV is a new draw, sent beside proven ones. */
#define MRC_RECYCLE_EXPLORES		1

struct mrc_recycle_peer {
	/* A ring of good EVs. Each is one word, with its index above its entropy. */
	u64 cache[MRC_RECYCLE_CACHE_SIZE];
	u32 stored;		/* running counts */
	u32 spent;
	u32 vacancies;		/* EVs that were forgotten and not yet replaced */
	u32 copies;		/* that may replace them: each good delivery allows one */
	u32 loss_score;		/* rises when a new draw is lost, and falls when one arrives */
};

struct mrc_recycle_qp {
	struct mrc_ev_choice last;
	u32 recycled;		/* a running count, which times the exploring */
};

MRC_POLICY_ASSERT_FITS(struct mrc_recycle_peer, struct mrc_ev_set);
MRC_POLICY_ASSERT_FITS(struct mrc_recycle_qp, struct mrc_ev_cursor);

static struct mrc_ev_choice mrc_recycle_load(const struct mrc_recycle_peer *peer, u32 index)
{
	u64 bits = READ_ONCE(peer->cache[index % MRC_RECYCLE_CACHE_SIZE]);

	return (struct mrc_ev_choice){ .ev_index = bits >> 32, .entropy = (u32)bits };
}

static void mrc_recycle_store(struct mrc_recycle_peer *peer, struct mrc_ev_choice choice)
{
	u32 index = READ_ONCE(peer->stored);

	WRITE_ONCE(peer->cache[index % MRC_RECYCLE_CACHE_SIZE],
		   (u64)choice.ev_index << 32 | choice.entropy);
	WRITE_ONCE(peer->stored, index + 1);
}

/* These two keep a count between 0 and the size of the cache. */
static void mrc_recycle_count_up(u32 *count)
{
	u32 value = READ_ONCE(*count);

	if (value < MRC_RECYCLE_CACHE_SIZE)
		WRITE_ONCE(*count, value + 1);
}

static bool mrc_recycle_count_down(u32 *count)
{
	u32 value = READ_ONCE(*count);

	if (value)
		WRITE_ONCE(*count, min_t(u32, value, MRC_RECYCLE_CACHE_SIZE) - 1);
	return value;
}

/* Without the limit on copies, congestion on all paths would crowd us on to a few old ones. */
static bool mrc_recycle_fills_vacancy(struct mrc_ev_cursor *cursor)
{
	struct mrc_recycle_peer *peer = mrc_policy_peer_priv(cursor);

	return mrc_recycle_count_down(&peer->vacancies) &&
	       mrc_random(&cursor->generator) % MRC_RECYCLE_DRAW_EVERY &&
	       mrc_recycle_count_down(&peer->copies);
}

/* Takes the oldest unspent EV, or else perhaps a copy of any. */
static bool mrc_recycle_take(struct mrc_ev_cursor *cursor, bool prefers_copy,
			     struct mrc_ev_choice *choice)
{
	struct mrc_recycle_peer *peer = mrc_policy_peer_priv(cursor);
	u32 stored = READ_ONCE(peer->stored);
	u32 unspent = stored - READ_ONCE(peer->spent);

	unspent = min_t(u32, unspent, MRC_RECYCLE_CACHE_SIZE);
	if (unspent > (prefers_copy ? 0 : MRC_RECYCLE_RESERVE)) {
		*choice = mrc_recycle_load(peer, stored - unspent);
		WRITE_ONCE(peer->spent, stored - unspent + 1);
		return true;
	}
	if (!mrc_recycle_fills_vacancy(cursor) &&
	    !(prefers_copy && mrc_recycle_count_down(&peer->copies)))
		return false;
	if (stored < (prefers_copy ? 2 : MRC_RECYCLE_MIN_TO_COPY))
		return false;
	stored = min_t(u32, stored, MRC_RECYCLE_CACHE_SIZE);
	*choice = mrc_recycle_load(peer, mrc_random(&cursor->generator) % stored);
	return true;
}

/* An entry may be one that another CPU has yet to fill, or that another policy has written over. */
static bool mrc_recycle_is_usable(const struct mrc_ev_set *set, struct mrc_ev_choice choice,
				  u32 avoided_ports)
{
	return choice.ev_index < set->count && mrc_entropy_is_valid(choice.entropy) &&
	       mrc_ev_rank(set, choice.ev_index, avoided_ports) == MRC_RANK_GOOD;
}

static struct mrc_ev_choice mrc_recycle_choose(struct mrc_ev_cursor *cursor, u32 avoided_ports,
					       const struct mrc_ev_choice *failed)
{
	const struct mrc_recycle_peer *peer = mrc_policy_peer_priv(cursor);
	bool prefers_copy = failed || READ_ONCE(peer->loss_score) > MRC_RECYCLE_LOSS_THRESHOLD;
	struct mrc_recycle_qp *qp = mrc_policy_qp_priv(cursor);
	const struct mrc_ev_set *set = cursor->set;
	u32 tries = MRC_RECYCLE_MAX_TRIES;
	struct mrc_ev_choice choice;

	while (tries-- && mrc_recycle_take(cursor, prefers_copy, &choice)) {
		if ((failed && mrc_ev_choice_equal(set, choice, *failed)) ||
		    mrc_ev_choice_equal(set, choice, qp->last) ||
		    !mrc_recycle_is_usable(set, choice, avoided_ports))
			continue;
		if (!failed && ++qp->recycled % MRC_RECYCLE_EXPLORE_EVERY == 0)
			break;
		qp->last = choice;
		return choice;
	}
	qp->last = mrc_ev_cursor_draw(cursor, avoided_ports, mrc_failed_ev(failed), true);
	qp->last.policy_priv = MRC_RECYCLE_EXPLORES;
	return qp->last;
}

/* A new draw may have hit a dead path, so its loss says little about congestion. */
static bool mrc_recycle_explores(struct mrc_ev_choice choice)
{
	return choice.policy_priv == MRC_RECYCLE_EXPLORES;
}

static void mrc_recycle_score(struct mrc_recycle_peer *peer, enum mrc_ev_fate fate)
{
	u32 raised = READ_ONCE(peer->loss_score) + MRC_RECYCLE_LOSS_WEIGHT;

	if (fate == MRC_FATE_LOST)
		WRITE_ONCE(peer->loss_score, min_t(u32, raised, MRC_RECYCLE_MAX_LOSS_SCORE));
	else
		mrc_recycle_count_down(&peer->loss_score);
}

/* Forgetting every slow EV would empty its path, and the traffic would swing to and fro. */
static bool mrc_recycle_keeps(struct mrc_ev_cursor *cursor, enum mrc_ev_fate fate)
{
	return fate == MRC_FATE_DELIVERED || fate == MRC_FATE_MARKED_QUICK ||
	       (fate == MRC_FATE_DELAYED && mrc_random(&cursor->generator) % 8);
}

static void mrc_recycle_learn(struct mrc_ev_cursor *cursor, struct mrc_ev_choice choice,
			      enum mrc_ev_fate fate)
{
	struct mrc_recycle_peer *peer = mrc_policy_peer_priv(cursor);

	if (mrc_recycle_explores(choice))
		mrc_recycle_score(peer, fate);

	if (mrc_recycle_keeps(cursor, fate)) {
		mrc_recycle_store(peer, choice);
		mrc_recycle_count_up(&peer->copies);
	} else if (fate == MRC_FATE_DELAYED || fate == MRC_FATE_MARKED ||
		   fate == MRC_FATE_TRIMMED) {
		mrc_recycle_count_up(&peer->vacancies);
	} else if (fate == MRC_FATE_TIMED_OUT) {
		/* Nothing that we trusted is known to work. */
		WRITE_ONCE(peer->stored, 0);
		WRITE_ONCE(peer->spent, 0);
		WRITE_ONCE(peer->copies, 0);
	}
}

const struct mrc_policy_ops mrc_policy_recycle = {
	.choose = mrc_recycle_choose,
	.learn = mrc_recycle_learn,
	.blames_path = mrc_recycle_explores,
};
