/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Path policies: which way a request goes, given the fate of earlier ones. A
 * policy is one file and one row in policy.c. Another may take over at any
 * time, so each must accept whatever it finds in the walk's kept and count.
 */
#ifndef MRC_PROTO_POLICY_H
#define MRC_PROTO_POLICY_H

#include "proto/ev_cursor.h"

struct mrc_policy_ops {
	/* failed is the way of a packet that is being resent, else NULL. */
	struct mrc_ev_choice (*pick)(struct mrc_ev_cursor *path, u32 avoided_ports,
				     const struct mrc_ev_choice *failed);
	/* Called at most once for each copy of a packet. */
	void (*learn)(struct mrc_ev_cursor *path, struct mrc_ev_choice pick,
		      enum mrc_ev_fate report);
};

extern const struct mrc_policy_ops mrc_policy_recycle;
extern const struct mrc_policy_ops mrc_policy_single;
extern const struct mrc_policy_ops mrc_policy_skip;
extern const struct mrc_policy_ops *const mrc_policies[MRC_POLICIES];

static inline struct mrc_ev_choice mrc_policy_pick(struct mrc_ev_cursor *path, u32 avoided_ports,
						   const struct mrc_ev_choice *failed)
{
	return mrc_policies[READ_ONCE(path->paths->policy)]->pick(path, avoided_ports, failed);
}

static inline void mrc_policy_learn(struct mrc_ev_cursor *path, struct mrc_ev_choice pick,
				    enum mrc_ev_fate report)
{
	mrc_policies[READ_ONCE(path->paths->policy)]->learn(path, pick, report);
}

/* Whether the loss of a packet is more likely to be its path's fault than a queue's. */
static inline bool mrc_policy_blames_path(const struct mrc_ev_cursor *cursor,
					  struct mrc_ev_choice choice)
{
	(void)cursor;
	return choice.trial;
}

static inline u32 mrc_failed_ev(const struct mrc_ev_choice *failed)
{
	return failed ? failed->ev_index : MRC_NO_EV;
}

static inline bool mrc_ev_choice_equal(const struct mrc_ev_set *paths, struct mrc_ev_choice a,
				       struct mrc_ev_choice b)
{
	return a.ev_index == b.ev_index && (!paths->hashed || a.entropy == b.entropy);
}

#endif /* MRC_PROTO_POLICY_H */
