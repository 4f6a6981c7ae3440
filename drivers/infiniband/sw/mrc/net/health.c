// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Which EVs are assumed bad (spec 9.3.1). One EV may reach one peer and not
 * another, so each peer has its own view. To the controller, an EV is bad
 * while it is so for any peer. A denied EV is never bad.
 */

#include "net/net.h"
#include "net/trace.h"
#include "net/verify.h"

static void set_bad(struct mrc_peer *peer, u32 slot, bool bad)
{
	u32 *bad_peers = &peer->profile->table.slots[slot].bad_peers;
	int change = bad ? 1 : -1;

	lockdep_assert_held(&peer->profile->lock);

	WRITE_ONCE(peer->health[slot].bad, bad);
	WRITE_ONCE(peer->paths.bad, peer->paths.bad + change);
	WRITE_ONCE(*bad_peers, *bad_peers + change);
}

static void change_verdict(struct mrc_peer *peer, u32 slot, bool bad)
{
	const struct mrc_ev_profile *profile = peer->profile;

	set_bad(peer, slot, bad);
	if (profile->table.slots[slot].bad_peers == bad)
		mrc_notify_ev(profile, slot, bad ? MRC_EV_STATUS_ASSUMED_BAD : MRC_EV_STATUS_GOOD);
}

static bool may_go_bad(const struct mrc_peer *peer, u32 slot)
{
	const struct mrc_ev_table *table = &peer->profile->table;
	u32 floor = max(READ_ONCE(peer->profile->config.min_active), 1U);
	u32 usable = peer->verifier ? peer->paths.verified_count : table->count - table->denied;

	return !table->evs[slot].denied && !peer->health[slot].unverified &&
	       usable - peer->paths.bad > floor;
}

static void judge(struct mrc_ev_set *paths, u32 slot, bool bad)
{
	struct mrc_peer *peer = container_of(paths, struct mrc_peer, paths);

	spin_lock(&peer->profile->lock);
	if (peer->health[slot].bad != bad && (!bad || may_go_bad(peer, slot))) {
		mrc_device_count(peer->flow.dev,
				 bad ? MRC_CNT_EVS_ASSUMED_BAD : MRC_CNT_EVS_RECOVERED);
		trace_mrc_ev_health(peer, slot, bad);
		change_verdict(peer, slot, bad);
	}
	spin_unlock(&peer->profile->lock);
}

void mrc_health_join(struct mrc_peer *peer)
{
	struct mrc_ev_profile *profile = peer->profile;

	peer->paths = (struct mrc_ev_set){
		.evs = profile->table.evs,
		.health = peer->health,
		.allowed_ports = &profile->table.allowed_ports,
		.verified = peer->verifier ? peer->verifier->verified : NULL,
		.count = profile->table.count,
		.seed = get_random_u32(),
		.hashed = profile->config.source == MRC_EV_SOURCE_AUTO,
		.change_state = judge,
	};
	spin_lock_bh(&profile->lock);
	peer->paths.policy = profile->config.policy;
	list_add(&peer->profile_node, &profile->peers);
	spin_unlock_bh(&profile->lock);
}

void mrc_health_spread_policy(struct mrc_ev_profile *profile)
{
	struct mrc_peer *peer;

	lockdep_assert_held(&profile->lock);

	list_for_each_entry(peer, &profile->peers, profile_node)
		WRITE_ONCE(peer->paths.policy, profile->config.policy);
}

/* No QP judges for this peer any more. */
void mrc_health_leave(struct mrc_peer *peer)
{
	struct mrc_ev_profile *profile = peer->profile;
	u32 slot;

	for (slot = 0; slot < peer->paths.count && READ_ONCE(peer->paths.bad); slot++) {
		spin_lock_bh(&profile->lock);
		if (peer->health[slot].bad)
			change_verdict(peer, slot, false);
		spin_unlock_bh(&profile->lock);
		cond_resched();
	}
	spin_lock_bh(&profile->lock);
	list_del(&peer->profile_node);
	spin_unlock_bh(&profile->lock);
	if (peer->verifier)
		mrc_verifier_destroy(peer->verifier);
}

void mrc_health_reset(struct mrc_peer *peer, u32 slot)
{
	struct mrc_ev_health *health = &peer->health[slot];

	if (health->bad)
		set_bad(peer, slot, false);
	WRITE_ONCE(health->losses_in_row, 0);
	WRITE_ONCE(health->skip, false);
	/* What is still in the air says nothing of what the slot is now. */
	WRITE_ONCE(health->known_ns, ktime_get_ns());
}

void mrc_health_forget(struct mrc_ev_profile *profile, u32 slot, bool is_new)
{
	bool denied = profile->table.evs[slot].denied;
	struct mrc_peer *peer;

	list_for_each_entry(peer, &profile->peers, profile_node) {
		struct mrc_ev_health *health = &peer->health[slot];

		mrc_health_reset(peer, slot);
		if (peer->verifier && (is_new || denied))
			mrc_verifier_revoke(peer->verifier, slot);
		if (is_new) {
			atomic64_set(&health->packets, 0);
			atomic_set(&health->marks, 0);
			atomic_set(&health->losses, 0);
		}
	}
}

void mrc_health_rescan(struct mrc_ev_profile *profile)
{
	struct mrc_peer *peer;

	spin_lock_bh(&profile->lock);
	list_for_each_entry(peer, &profile->peers, profile_node)
		if (peer->verifier)
			mrc_verifier_rescan(peer->verifier);
	spin_unlock_bh(&profile->lock);
}
