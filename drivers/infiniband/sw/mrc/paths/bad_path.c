// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What is known of a peer's paths goes with its last QP, but an operator looks
 * only after the job. So a device keeps a short list of the paths that were last
 * seen to be bad. It is for people: no QP chooses its EVs by it.
 */

#include <net/ipv6.h>

#include "paths/profile.h"

/* Sets the way that packets take. Returns false if the slot has none, or is denied. */
static bool mrc_bad_path_trace(struct mrc_bad_path *path, const struct mrc_ev_profile *profile)
{
	path->encap = (struct mrc_ev_encap){};
	path->whole_port = profile->config.source == MRC_EV_SOURCE_AUTO;
	if (path->slot >= profile->table.count ||
	    !mrc_encap_from_slot(&path->encap, profile, path->slot))
		return false;
	if (!path->whole_port && !path->encap.srv6)
		path->encap.entropy =
			mrc_ev_entropy(profile, &path->encap, ipv6_addr_v4mapped(&path->address));
	return true;
}

static bool mrc_bad_path_has_way(const struct mrc_bad_path *path, const struct mrc_ev_encap *encap)
{
	if (path->encap.port != encap->port || path->encap.srv6 != encap->srv6)
		return false;
	if (encap->srv6)
		return ipv6_addr_equal(&path->encap.outer, &encap->outer) &&
		       ipv6_addr_equal(&path->encap.segment, &encap->segment);
	return path->whole_port || path->encap.entropy == encap->entropy;
}

static bool mrc_bad_path_leads_to(const struct mrc_bad_path *path, u64 netns_cookie,
				  const struct in6_addr *address)
{
	return (!netns_cookie || path->netns_cookie == netns_cookie) &&
	       ipv6_addr_equal(&path->address, address);
}

static bool mrc_bad_path_is_of(const struct mrc_bad_path *path, const struct mrc_peer *peer)
{
	return path->profile == peer->profile->base.id && path->slot < peer->profile->table.count &&
	       mrc_bad_path_leads_to(path, peer->netns_cookie, &peer->address);
}

/* A new peer starts with no EV bad, which says nothing until it has used that one. */
static bool mrc_peer_vouches_for(const struct mrc_peer *peer, u32 slot)
{
	struct mrc_ev_info info;

	mrc_ev_query(&peer->ev_set, slot, &info);
	return !info.bad && !info.unverified && (peer->rescan || info.packets > 2ULL * info.losses);
}

static void mrc_bad_path_free(struct mrc_bad_paths *paths, struct mrc_bad_path *path)
{
	list_del(&path->node);
	paths->count--;
	kfree(path);
}

static void mrc_bad_path_add(struct mrc_bad_paths *paths, const struct mrc_peer *peer, u32 slot)
{
	struct mrc_bad_path *path = kmalloc(sizeof(*path), GFP_ATOMIC | __GFP_NOWARN);

	if (!path)
		return;
	if (paths->count == MRC_MAX_BAD_PATHS)
		mrc_bad_path_free(paths, list_first_entry(&paths->list, struct mrc_bad_path, node));
	*path = (struct mrc_bad_path){
		.serial = ++paths->serial,
		.netns_cookie = peer->netns_cookie,
		.address = peer->address,
		.profile = peer->profile->base.id,
		.slot = slot,
		.seen_ns = ktime_get_boottime_ns(),
	};
	mrc_bad_path_trace(path, peer->profile);
	list_add_tail(&path->node, &paths->list);
	paths->count++;
}

void mrc_bad_paths_note(const struct mrc_peer *peer, u32 slot, bool bad)
{
	struct mrc_bad_paths *paths = &peer->profile->dev->profiles->bad_paths;
	struct mrc_bad_path *path;

	spin_lock(&paths->lock);
	list_for_each_entry_reverse(path, &paths->list, node) {
		if (path->slot == slot && mrc_bad_path_is_of(path, peer)) {
			mrc_bad_path_free(paths, path);
			break;
		}
	}
	if (bad)
		mrc_bad_path_add(paths, peer, slot);
	spin_unlock(&paths->lock);
}

void mrc_bad_paths_settle(const struct mrc_peer *peer)
{
	struct mrc_bad_paths *paths = &peer->profile->dev->profiles->bad_paths;
	struct mrc_bad_path *path, *next;

	spin_lock(&paths->lock);
	list_for_each_entry_safe(path, next, &paths->list, node) {
		if (!mrc_bad_path_is_of(path, peer))
			continue;
		if (mrc_peer_path_is_bad(peer, path->slot))
			path->seen_ns = ktime_get_boottime_ns();
		else if (mrc_peer_vouches_for(peer, path->slot))
			mrc_bad_path_free(paths, path);
	}
	spin_unlock(&paths->lock);
}

void mrc_bad_paths_disprove(struct mrc_device *dev, u64 netns_cookie,
			    const struct in6_addr *address, const struct mrc_ev_encap *encap)
{
	struct mrc_bad_paths *paths = &dev->profiles->bad_paths;
	struct mrc_bad_path *path, *next;

	spin_lock_bh(&paths->lock);
	list_for_each_entry_safe(path, next, &paths->list, node)
		if (mrc_bad_path_leads_to(path, netns_cookie, address) &&
		    mrc_bad_path_has_way(path, encap))
			mrc_bad_path_free(paths, path);
	spin_unlock_bh(&paths->lock);
}

static bool mrc_bad_path_copy(struct mrc_bad_paths *paths, u64 after, struct mrc_bad_path *copy)
{
	const struct mrc_bad_path *path;
	bool found = false;

	spin_lock_bh(&paths->lock);
	list_for_each_entry(path, &paths->list, node) {
		found = path->serial > after;
		if (found) {
			*copy = *path;
			break;
		}
	}
	spin_unlock_bh(&paths->lock);
	return found;
}

/* Its slot may have been changed since, or a present peer may know better. */
static bool mrc_bad_path_holds(struct mrc_bad_path *copy, struct mrc_ev_profile *profile)
{
	struct mrc_bad_path now = *copy;
	bool bad = false, good = false;
	const struct mrc_peer *peer;

	if (!mrc_bad_path_trace(&now, profile) || !mrc_bad_path_has_way(copy, &now.encap) ||
	    now.whole_port != copy->whole_port)
		return false;

	spin_lock_bh(&profile->lock);
	list_for_each_entry(peer, &profile->peers, node) {
		if (mrc_bad_path_is_of(copy, peer)) {
			bad |= mrc_peer_path_is_bad(peer, copy->slot);
			good |= mrc_peer_vouches_for(peer, copy->slot);
		}
	}
	spin_unlock_bh(&profile->lock);
	if (bad)
		copy->seen_ns = U64_MAX;
	return bad || !good;
}

const struct mrc_ev_profile *mrc_bad_path_next(struct mrc_device *dev, u64 after,
					       struct mrc_bad_path *copy)
{
	while (mrc_bad_path_copy(&dev->profiles->bad_paths, after, copy)) {
		struct mrc_profile *profile = mrc_profile_find(dev, MRC_KIND_EV, copy->profile);

		if (profile && mrc_bad_path_holds(copy, to_mrc_ev_profile(profile)))
			return to_mrc_ev_profile(profile);
		after = copy->serial;
		cond_resched();
	}
	return NULL;
}

void mrc_bad_paths_init(struct mrc_bad_paths *paths)
{
	spin_lock_init(&paths->lock);
	INIT_LIST_HEAD(&paths->list);
}

void mrc_bad_paths_release(struct mrc_bad_paths *paths)
{
	struct mrc_bad_path *path, *next;

	list_for_each_entry_safe(path, next, &paths->list, node)
		mrc_bad_path_free(paths, path);
}
