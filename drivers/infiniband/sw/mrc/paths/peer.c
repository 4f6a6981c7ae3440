// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Which EVs are assumed bad (spec 9.3.1). One EV may reach one peer and not
 * another, so each peer has its own view. To the controller, an EV is bad
 * while it is so for any peer. A denied EV is never bad.
 */

#include <linux/random.h>
#include <net/ipv6.h>

#include "paths/profile.h"

/* An answer may take a dead path back, so it takes many probes to blame an EV. */
#define PROBES_TO_BLAME 8

static void mrc_peer_assume_bad(struct mrc_peer *peer, u32 slot, bool bad)
{
	u32 *bad_peers = &peer->profile->table.slots[slot].bad_peers;

	lockdep_assert_held(&peer->profile->lock);

	mrc_ev_assume_bad(&peer->ev_set, slot, bad);
	WRITE_ONCE(*bad_peers, *bad_peers + (bad ? 1 : -1));
}

static enum mrc_ev_status mrc_ev_status_of(bool bad)
{
	return bad ? MRC_EV_STATUS_ASSUMED_BAD : MRC_EV_STATUS_GOOD;
}

/* Also tells the controller, if this is the first peer or the last. */
static void mrc_peer_report_state(struct mrc_peer *peer, u32 slot, bool bad)
{
	const struct mrc_ev_profile *profile = peer->profile;

	mrc_peer_assume_bad(peer, slot, bad);
	if (profile->table.slots[slot].bad_peers == bad)
		profile->dev->profiles->client->ev_changed(profile, slot, mrc_ev_status_of(bad));
}

static bool mrc_peer_can_spare(const struct mrc_peer *peer, u32 slot)
{
	const struct mrc_ev_table *table = &peer->profile->table;
	const struct mrc_ev_set *set = &peer->ev_set;
	u32 floor = max(READ_ONCE(peer->profile->config.min_active), 1U);
	u32 usable = peer->rescan ? mrc_ev_set_verified_count(set) : table->count - table->denied;

	return !table->evs[slot].denied && !mrc_ev_is_unverified(set, slot) &&
	       usable - mrc_ev_set_bad_count(set) > floor;
}

/* Tells the operator, who wants to know of each peer. */
static void mrc_peer_report_path(const struct mrc_peer *peer, u32 slot, bool bad)
{
	mrc_bad_paths_note(peer, slot, bad);
	peer->profile->dev->profiles->client->path_changed(peer, slot, mrc_ev_status_of(bad));
}

static void mrc_peer_change_state(struct mrc_ev_set *set, u32 slot, bool bad)
{
	struct mrc_peer *peer = container_of(set, struct mrc_peer, ev_set);
	struct mrc_ev_profile *profile = peer->profile;

	spin_lock(&profile->lock);
	if (mrc_ev_is_bad(set, slot) != bad && (!bad || mrc_peer_can_spare(peer, slot))) {
		mrc_device_count(profile->dev,
				 bad ? MRC_CNT_EVS_ASSUMED_BAD : MRC_CNT_EVS_RECOVERED);
		trace_mrc_ev_health(profile->dev, &peer->address, profile->base.id, slot, bad);
		mrc_peer_report_state(peer, slot, bad);
		mrc_peer_report_path(peer, slot, bad);
	}
	spin_unlock(&profile->lock);
}

static size_t mrc_verification_size(const struct mrc_ev_profile *profile)
{
	return 2 * profile->table.count * sizeof(u16);
}

size_t mrc_peer_size(const struct mrc_ev_profile *profile, bool verifies)
{
	size_t count = profile->table.count;

	return struct_size_t(struct mrc_peer, health, count) +
	       (verifies ? mrc_verification_size(profile) + count * sizeof(u8) : 0);
}

void mrc_peer_join(struct mrc_peer *peer, u32 down_ports)
{
	struct mrc_ev_profile *profile = peer->profile;
	const struct mrc_ev_set_config config = {
		.evs = profile->table.evs,
		.health = peer->health,
		.allowed_ports = &profile->table.allowed_ports,
		.verification = peer->rescan ? (void *)peer + mrc_peer_size(profile, false) : NULL,
		.count = profile->table.count,
		.seed = get_random_u32(),
		.hashed = profile->config.source == MRC_EV_SOURCE_AUTO,
		.change_state = mrc_peer_change_state,
	};

	if (config.verification)
		peer->unanswered = (u8 *)config.verification + mrc_verification_size(profile);
	mrc_ev_set_init(&peer->ev_set, &config);
	mrc_port_status_init(&peer->status, down_ports);

	spin_lock_bh(&profile->lock);
	mrc_ev_set_use_policy(&peer->ev_set, profile->config.policy);
	list_add(&peer->node, &profile->peers);
	spin_unlock_bh(&profile->lock);
}

void mrc_peer_leave(struct mrc_peer *peer)
{
	struct mrc_ev_profile *profile = peer->profile;
	u32 slot;

	spin_lock_bh(&profile->lock);
	mrc_bad_paths_settle(peer);
	spin_unlock_bh(&profile->lock);

	for (slot = 0; slot < profile->table.count && mrc_ev_set_bad_count(&peer->ev_set); slot++) {
		spin_lock_bh(&profile->lock);
		if (mrc_ev_is_bad(&peer->ev_set, slot))
			mrc_peer_report_state(peer, slot, false);
		spin_unlock_bh(&profile->lock);
		cond_resched();
	}
	spin_lock_bh(&profile->lock);
	list_del(&peer->node);
	spin_unlock_bh(&profile->lock);
}

static void mrc_peer_reset_ev(struct mrc_peer *peer, u32 slot, bool is_new)
{
	if (mrc_ev_is_bad(&peer->ev_set, slot))
		mrc_peer_assume_bad(peer, slot, false);
	mrc_ev_reset(&peer->ev_set, slot, ktime_get_ns(), is_new);
	if (peer->unanswered)
		peer->unanswered[slot] = 0;
}

bool mrc_peer_path_is_bad(const struct mrc_peer *peer, u32 slot)
{
	lockdep_assert_held(&peer->profile->lock);

	return mrc_ev_is_bad(&peer->ev_set, slot) ||
	       (peer->unanswered && peer->unanswered[slot] > PROBES_TO_BLAME);
}

/*
 * An EV that was dead before the first QP came carries nothing, so no loss will
 * ever mark it. Its probes count against it once the peer has answered on another.
 */
void mrc_peer_count_probe(struct mrc_peer *peer, u32 slot)
{
	if (!mrc_ev_set_verified_count(&peer->ev_set) ||
	    !mrc_prefix_is_exclusive(peer->profile, &peer->address))
		return;

	spin_lock_bh(&peer->profile->lock);
	if (mrc_ev_is_unverified(&peer->ev_set, slot) && !mrc_peer_path_is_bad(peer, slot) &&
	    peer->unanswered[slot]++ == PROBES_TO_BLAME)
		mrc_peer_report_path(peer, slot, true);
	spin_unlock_bh(&peer->profile->lock);
}

/* The slot may have been given another EV since the probe left. */
static bool mrc_slot_still_holds(const struct mrc_ev_profile *profile, u32 slot,
				 const struct mrc_ev_encap *probed)
{
	struct mrc_ev_encap encap;

	return mrc_encap_from_slot(&encap, profile, slot) && encap.port == probed->port &&
	       ipv6_addr_equal(&encap.outer, &probed->outer) &&
	       ipv6_addr_equal(&encap.segment, &probed->segment);
}

void mrc_peer_verify(struct mrc_peer *peer, u32 slot, const struct mrc_ev_encap *probed)
{
	spin_lock(&peer->profile->lock);
	if (mrc_ev_is_unverified(&peer->ev_set, slot) &&
	    mrc_slot_still_holds(peer->profile, slot, probed)) {
		if (mrc_peer_path_is_bad(peer, slot))
			mrc_peer_report_path(peer, slot, false);
		/* Packets that were held back from it have been reported as lost. */
		mrc_peer_reset_ev(peer, slot, false);
		mrc_ev_verify(&peer->ev_set, slot);
	}
	spin_unlock(&peer->profile->lock);
}

void mrc_peer_compare_ports(const struct mrc_peer *peer, u32 down_before)
{
	const struct mrc_device *dev = peer->profile->dev;

	if ((mrc_peer_down_ports(peer) ^ down_before) & mrc_device_all_ports(dev))
		dev->profiles->client->peer_ports_changed(peer);
}

void mrc_peers_forget_ev(struct mrc_ev_profile *profile, u32 slot, bool is_new)
{
	struct mrc_peer *peer;

	lockdep_assert_held(&profile->lock);

	list_for_each_entry(peer, &profile->peers, node) {
		mrc_peer_reset_ev(peer, slot, is_new);
		if (is_new || profile->table.evs[slot].denied)
			mrc_ev_revoke(&peer->ev_set, slot);
	}
}

void mrc_peers_use_policy(struct mrc_ev_profile *profile)
{
	struct mrc_peer *peer;

	lockdep_assert_held(&profile->lock);

	list_for_each_entry(peer, &profile->peers, node)
		mrc_ev_set_use_policy(&peer->ev_set, profile->config.policy);
}

void mrc_peers_rescan(struct mrc_ev_profile *profile)
{
	struct mrc_peer *peer;

	spin_lock_bh(&profile->lock);
	list_for_each_entry(peer, &profile->peers, node)
		if (peer->rescan)
			peer->rescan(peer);
	spin_unlock_bh(&profile->lock);
}
