// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The specification's policy (9.3.1, 11.2.2): walk a fixed set of EVs, and pass
 * over each one that is in the SKIP state. For listed EVs the cursor does just
 * that. A hashed set has no fixed EVs, so this file makes some and shares them
 * out among the ports. The low byte of an EV's source port says which one it is.
 */

#include "proto/policy.h"
#include "proto/random.h"

/* Laps for which an EV is passed over. Its next packet then serves as the probe. */
#define MRC_SKIP_CONGESTED_LAPS	1
#define MRC_SKIP_LOST_LAPS	15
/* EVs that are passed over for one packet. */
#define MRC_SKIP_MAX_PASSED	32

struct mrc_skip_peer {
	u8 laps[MRC_HASHED_EVS];	/* for which each EV is still to be passed over */
};

struct mrc_skip_qp {
	u32 position;			/* in the walk, or 0 before it has begun */
};

MRC_POLICY_ASSERT_FITS(struct mrc_skip_peer, struct mrc_ev_set);
MRC_POLICY_ASSERT_FITS(struct mrc_skip_qp, struct mrc_ev_cursor);

static u32 mrc_skip_entropy(const struct mrc_ev_set *set, u32 index)
{
	u32 generator = set->seed + index;

	return (mrc_fresh_entropy(&generator) & ~(MRC_HASHED_EVS - 1U)) | index;
}

/* The next of our EVs on the port that ev_index stands for. */
static u32 mrc_skip_next(struct mrc_ev_cursor *cursor, u32 ev_index)
{
	struct mrc_skip_peer *peer = mrc_policy_peer_priv(cursor);
	struct mrc_skip_qp *qp = mrc_policy_qp_priv(cursor);
	u32 ports = cursor->set->count;
	u32 passed = 0;

	/* A port's turn comes once in each lap of the ports, which moves it on by one EV. */
	qp->position = qp->position ? qp->position + 1 : mrc_random(&cursor->generator) / 2;
	for (;; qp->position += ports) {
		u32 index = qp->position / ports % (MRC_HASHED_EVS / ports) * ports + ev_index;
		u8 laps = READ_ONCE(peer->laps[index]);

		if (!laps || passed++ == MRC_SKIP_MAX_PASSED)
			return index;
		WRITE_ONCE(peer->laps[index], min_t(u8, laps, MRC_SKIP_LOST_LAPS) - 1);
	}
}

static struct mrc_ev_choice mrc_skip_choose(struct mrc_ev_cursor *cursor, u32 avoided_ports,
					    const struct mrc_ev_choice *failed)
{
	const struct mrc_ev_set *set = cursor->set;
	struct mrc_ev_choice choice;

	choice = mrc_ev_cursor_draw(cursor, avoided_ports, mrc_failed_ev(failed), !set->hashed);
	if (set->hashed)
		choice.entropy = mrc_skip_entropy(set, mrc_skip_next(cursor, choice.ev_index));
	return choice;
}

static void mrc_skip_learn(struct mrc_ev_cursor *cursor, struct mrc_ev_choice choice,
			   enum mrc_ev_fate fate)
{
	struct mrc_skip_peer *peer = mrc_policy_peer_priv(cursor);
	u8 *laps = &peer->laps[choice.entropy % MRC_HASHED_EVS];

	if (mrc_fate_is_congested(fate))
		WRITE_ONCE(*laps, MRC_SKIP_CONGESTED_LAPS);
	else if (fate == MRC_FATE_LOST || fate == MRC_FATE_TIMED_OUT)
		WRITE_ONCE(*laps, MRC_SKIP_LOST_LAPS);
}

const struct mrc_policy_ops mrc_policy_skip = {
	.choose = mrc_skip_choose,
	.learn = mrc_skip_learn,
};
