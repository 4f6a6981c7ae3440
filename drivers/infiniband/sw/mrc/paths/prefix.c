// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A program that names no EV profile may talk to many hosts, and an SRv6 EV ends
 * at one. So a table gives each destination its own default, by the longest prefix.
 * A fabric uses few lengths, so a look-up tries a hash for each of them.
 */

#include <linux/rhashtable.h>
#include <net/ipv6.h>
#include <rdma/ib_addr.h>

#include "paths/profile.h"

#define MAPPED_BITS 96

static const struct rhashtable_params mrc_prefix_params = {
	.key_offset = offsetof(struct mrc_prefix, key),
	.key_len = sizeof(struct mrc_prefix_key),
	.head_offset = offsetof(struct mrc_prefix, node),
	.automatic_shrinking = true,
};

static struct mrc_prefix *mrc_prefix_find(struct mrc_prefixes *prefixes,
					  const struct mrc_prefix_key *key)
{
	return rhashtable_lookup_fast(&prefixes->by_key, key, mrc_prefix_params);
}

struct mrc_ev_profile *mrc_prefix_lookup(const struct mrc_device *dev,
					 const struct in6_addr *remote)
{
	struct mrc_prefixes *prefixes = &dev->profiles->prefixes;
	/* So that ::/0 covers no IPv4 address. */
	int shortest = ipv6_addr_v4mapped(remote) ? MAPPED_BITS : 0;
	int length;

	/* A group is at the end of no one path. */
	if (xa_empty(&prefixes->by_index) || rdma_is_multicast_addr((struct in6_addr *)remote))
		return NULL;
	for (length = MRC_ADDRESS_BITS; length >= shortest; length--) {
		struct mrc_prefix_key key = { .length = length };
		const struct mrc_prefix *prefix;

		if (!READ_ONCE(prefixes->count[length]))
			continue;
		ipv6_addr_prefix(&key.address, remote, length);
		prefix = mrc_prefix_find(prefixes, &key);
		if (prefix)
			/* Pairs with the store in mrc_prefix_set(). */
			return smp_load_acquire(&prefix->profile);
	}
	return NULL;
}

bool mrc_prefix_is_exclusive(const struct mrc_ev_profile *profile, const struct in6_addr *remote)
{
	const struct mrc_prefix_key key = { .address = *remote, .length = MRC_ADDRESS_BITS };
	const struct mrc_prefix *prefix;

	guard(rcu)();
	prefix = mrc_prefix_find(&profile->dev->profiles->prefixes, &key);
	return prefix && READ_ONCE(prefix->profile) == profile &&
	       READ_ONCE(profile->prefixes) == 1 && mrc_default_ev_profile(profile->dev) != profile;
}

static void mrc_prefix_tally(struct mrc_prefixes *prefixes, const struct mrc_prefix *prefix,
			     int change)
{
	u16 *count = &prefixes->count[prefix->key.length];

	WRITE_ONCE(*count, *count + change);
}

static void mrc_prefix_count_user(struct mrc_ev_profile *profile, int change)
{
	profile->base.users += change;
	WRITE_ONCE(profile->prefixes, profile->prefixes + change);
}

static int mrc_prefix_add(struct mrc_prefixes *prefixes, const struct mrc_prefix_key *key,
			  struct mrc_ev_profile *profile)
{
	struct mrc_prefix *prefix = kzalloc(sizeof(*prefix), GFP_KERNEL);
	int err;

	if (!prefix)
		return -ENOMEM;
	prefix->key = *key;
	prefix->profile = profile;
	err = xa_alloc(&prefixes->by_index, &prefix->index, prefix,
		       XA_LIMIT(0, MRC_MAX_PREFIXES - 1), GFP_KERNEL);
	if (err)
		goto free_prefix;
	err = rhashtable_insert_fast(&prefixes->by_key, &prefix->node, mrc_prefix_params);
	if (err)
		goto erase_index;

	mrc_prefix_tally(prefixes, prefix, 1);
	mrc_prefix_count_user(profile, 1);
	return 0;

erase_index:
	xa_erase(&prefixes->by_index, prefix->index);
free_prefix:
	kfree(prefix);
	return err;
}

int mrc_prefix_set(struct mrc_device *dev, const struct mrc_prefix_key *key,
		   struct mrc_ev_profile *profile)
{
	struct mrc_prefix *prefix = mrc_prefix_find(&dev->profiles->prefixes, key);

	lockdep_assert_held(&dev->profiles->mutex);

	if (!prefix)
		return mrc_prefix_add(&dev->profiles->prefixes, key, profile);
	mrc_prefix_count_user(prefix->profile, -1);
	mrc_prefix_count_user(profile, 1);
	/* Pairs with the load in mrc_prefix_lookup(). */
	smp_store_release(&prefix->profile, profile);
	return 0;
}

static void mrc_prefix_remove(struct mrc_prefixes *prefixes, struct mrc_prefix *prefix)
{
	rhashtable_remove_fast(&prefixes->by_key, &prefix->node, mrc_prefix_params);
	xa_erase(&prefixes->by_index, prefix->index);
	mrc_prefix_tally(prefixes, prefix, -1);
	mrc_prefix_count_user(prefix->profile, -1);
	kfree_rcu(prefix, rcu);
}

int mrc_prefix_delete(struct mrc_device *dev, const struct mrc_prefix_key *key)
{
	struct mrc_prefix *prefix = mrc_prefix_find(&dev->profiles->prefixes, key);

	lockdep_assert_held(&dev->profiles->mutex);

	if (!prefix)
		return -ENOENT;
	mrc_prefix_remove(&dev->profiles->prefixes, prefix);
	return 0;
}

int mrc_prefixes_init(struct mrc_prefixes *prefixes)
{
	xa_init_flags(&prefixes->by_index, XA_FLAGS_ALLOC);
	return rhashtable_init(&prefixes->by_key, &mrc_prefix_params);
}

void mrc_prefixes_release(struct mrc_prefixes *prefixes)
{
	struct mrc_prefix *prefix;
	unsigned long index;

	xa_for_each(&prefixes->by_index, index, prefix)
		mrc_prefix_remove(prefixes, prefix);
	xa_destroy(&prefixes->by_index);
	rhashtable_destroy(&prefixes->by_key);
}
