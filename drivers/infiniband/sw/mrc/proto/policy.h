/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A path policy chooses the EV of each request, given the fate of earlier ones.
 * It is one file and one row in policy.c, and declares its state in that file.
 *
 * A controller may change the policy while traffic flows, and nothing waits for
 * the QPs. Each of the three kinds of state survives that in its own way:
 *
 * A QP's state, in its cursor, is under the QP's lock. It is zeroed before another
 * policy is first called, so a policy sees only zeros or what it has written.
 *
 * A peer's state, in its EV set, is shared by QPs without a lock. It is zeroed at
 * a change too, but a call of the old policy on another CPU may write to it after
 * that. So a policy accesses it only with READ_ONCE() and WRITE_ONCE(), checks each
 * index and entropy that it reads there, and bounds each count. Foreign bytes then
 * cost a few poor choices, as a lost update does.
 *
 * A packet's byte, in its choice, may come back to another policy than the one
 * that set it. So it is a hint, and any value must do.
 */
#ifndef MRC_PROTO_POLICY_H
#define MRC_PROTO_POLICY_H

#include "proto/ev_cursor.h"

struct mrc_policy_ops {
	/* For a packet that is being resent, failed is its last choice. Otherwise it is NULL. */
	struct mrc_ev_choice (*choose)(struct mrc_ev_cursor *cursor, u32 avoided_ports,
				       const struct mrc_ev_choice *failed);
	/* Optional. It is called at most once for each copy of a packet. */
	void (*learn)(struct mrc_ev_cursor *cursor, struct mrc_ev_choice choice,
		      enum mrc_ev_fate fate);
	/* Optional. See mrc_policy_blames_path(). */
	bool (*blames_path)(struct mrc_ev_choice choice);
};

extern const struct mrc_policy_ops mrc_policy_recycle;
extern const struct mrc_policy_ops mrc_policy_single;
extern const struct mrc_policy_ops mrc_policy_skip;
extern const struct mrc_policy_ops *const mrc_policies[MRC_POLICIES];

/* The policy in force, with the QP's state made ready for it. */
static inline const struct mrc_policy_ops *mrc_policy_enter(struct mrc_ev_cursor *cursor)
{
	u8 policy = READ_ONCE(cursor->set->policy);

	if (unlikely(policy != cursor->policy)) {
		cursor->policy = policy;
		memset(cursor->policy_priv, 0, sizeof(cursor->policy_priv));
	}
	return mrc_policies[policy];
}

static inline struct mrc_ev_choice mrc_policy_choose(struct mrc_ev_cursor *cursor,
						     u32 avoided_ports,
						     const struct mrc_ev_choice *failed)
{
	return mrc_policy_enter(cursor)->choose(cursor, avoided_ports, failed);
}

static inline void mrc_policy_learn(struct mrc_ev_cursor *cursor, struct mrc_ev_choice choice,
				    enum mrc_ev_fate fate)
{
	const struct mrc_policy_ops *ops = mrc_policy_enter(cursor);

	if (ops->learn)
		ops->learn(cursor, choice, fate);
}

/* Whether the loss of a packet is more likely to be its path's fault than a queue's. */
static inline bool mrc_policy_blames_path(const struct mrc_ev_cursor *cursor,
					  struct mrc_ev_choice choice)
{
	const struct mrc_policy_ops *ops = mrc_policies[READ_ONCE(cursor->set->policy)];

	return ops->blames_path && ops->blames_path(choice);
}

/* The rest is for the policies themselves. */

#define MRC_POLICY_ASSERT_FITS(type, owner)						\
	static_assert(sizeof(type) <= sizeof_field(owner, policy_priv) &&		\
		      __alignof__(type) <= __alignof__(typeof_member(owner, policy_priv)), \
		      "a policy's state does not fit")

static inline void *mrc_policy_qp_priv(struct mrc_ev_cursor *cursor)
{
	return cursor->policy_priv;
}

static inline void *mrc_policy_peer_priv(const struct mrc_ev_cursor *cursor)
{
	return cursor->set->policy_priv;
}

static inline u32 mrc_failed_ev(const struct mrc_ev_choice *failed)
{
	return failed ? failed->ev_index : MRC_NO_EV;
}

#endif /* MRC_PROTO_POLICY_H */
