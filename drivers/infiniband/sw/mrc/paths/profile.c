// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A device's profiles of every kind: their ids, users and defaults (spec 10.2.2). */

#include "paths/profile.h"

/* Ample for a tool to rebuild a profile. */
#define SUSPENSION_WAIT (5 * HZ)

const char *const mrc_profile_names[] = {
	[MRC_KIND_FORMAT] = "format",
	[MRC_KIND_EV] = "EV profile",
	[MRC_KIND_CC] = "CC profile",
};

static const struct {
	size_t size;
	u32 default_mask;
	int (*init)(struct mrc_device *dev, struct mrc_profile *profile);
	void (*release)(struct mrc_profile *profile);
} mrc_profile_types[MRC_PROFILE_KINDS] = {
	[MRC_KIND_FORMAT] = {
		.size = sizeof(struct mrc_format),
		.init = mrc_format_init,
	},
	[MRC_KIND_EV] = {
		.size = sizeof(struct mrc_ev_profile),
		.default_mask = MRC_DEFAULT_MASK_EV_PROFILE,
		.init = mrc_ev_profile_init,
		.release = mrc_ev_profile_release,
	},
	[MRC_KIND_CC] = {
		.size = sizeof(struct mrc_cc_profile),
		.default_mask = MRC_DEFAULT_MASK_CC_PROFILE,
		.init = mrc_cc_profile_init,
		.release = mrc_cc_profile_release,
	},
};

struct mrc_profile *mrc_profile_find(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id)
{
	struct mrc_profile *profile;

	lockdep_assert_held(&dev->profiles->mutex);

	list_for_each_entry(profile, &dev->profiles->list[kind], node)
		if (profile->id >= id)
			return profile->id == id ? profile : NULL;
	return NULL;
}

static bool mrc_default_is_suspended(const struct mrc_device *dev, enum mrc_profile_kind kind)
{
	return READ_ONCE(dev->profiles->suspended) & mrc_profile_types[kind].default_mask;
}

/* A QP keeps its profiles for life, so it must not take one that only stands in. */
static bool mrc_default_await(struct mrc_device *dev, enum mrc_profile_kind kind)
{
	struct mrc_profiles *profiles = dev->profiles;
	long left = SUSPENSION_WAIT;

	while (mrc_default_is_suspended(dev, kind) && left > 0 && !READ_ONCE(dev->leaving)) {
		mutex_unlock(&profiles->mutex);
		left = wait_event_killable_timeout(profiles->resumed,
						   !mrc_default_is_suspended(dev, kind) ||
						   READ_ONCE(dev->leaving), left);
		mutex_lock(&profiles->mutex);
	}
	if (!mrc_default_is_suspended(dev, kind))
		return true;
	if (!left)
		mrc_log_refusal(&dev->ibdev,
				"cannot connect: a change of the default %s is unfinished; run mrcctl apply again, or set the default\n",
				mrc_profile_names[kind]);
	return false;
}

struct mrc_profile *mrc_default_for(struct mrc_device *dev, enum mrc_profile_kind kind,
				    const struct in6_addr *remote)
{
	struct mrc_ev_profile *profile;

	profile = kind == MRC_KIND_EV ? mrc_prefix_lookup(dev, remote) : NULL;
	return profile ? &profile->base : dev->profiles->chosen[kind];
}

struct mrc_profile *mrc_profile_get(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id,
				    const struct in6_addr *remote)
{
	struct mrc_profile *profile;

	guard(mutex)(&dev->profiles->mutex);
	if (!id && !mrc_default_await(dev, kind))
		return NULL;
	profile = id ? mrc_profile_find(dev, kind, id) : mrc_default_for(dev, kind, remote);
	if (!profile || profile->state != MRC_PROFILE_STATE_ONLINE)
		return NULL;
	profile->users++;
	return profile;
}

void mrc_profile_put(struct mrc_device *dev, struct mrc_profile *profile)
{
	if (!profile)
		return;
	mutex_lock(&dev->profiles->mutex);
	profile->users--;
	mutex_unlock(&dev->profiles->mutex);
}

void mrc_profile_choose(struct mrc_device *dev, enum mrc_profile_kind kind,
			struct mrc_profile *profile)
{
	struct mrc_profile **chosen = &dev->profiles->chosen[kind];

	if (*chosen)
		(*chosen)->users--;
	profile->users++;
	/* Pairs with the load in mrc_default_ev_profile(). */
	smp_store_release(chosen, profile);
}

void mrc_profiles_wake(struct mrc_device *dev)
{
	wake_up_all(&dev->profiles->resumed);
}

void mrc_defaults_suspend(struct mrc_device *dev, u32 suspended)
{
	lockdep_assert_held(&dev->profiles->mutex);

	WRITE_ONCE(dev->profiles->suspended, suspended);
	mrc_profiles_wake(dev);
}

struct mrc_profile *mrc_profile_alloc(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id)
{
	struct mrc_profile *profile = kzalloc(mrc_profile_types[kind].size, GFP_KERNEL);

	if (!profile)
		return NULL;
	profile->id = id;
	if (!mrc_profile_types[kind].init(dev, profile))
		return profile;
	kfree(profile);
	return NULL;
}

void mrc_profile_free(enum mrc_profile_kind kind, struct mrc_profile *profile)
{
	if (mrc_profile_types[kind].release)
		mrc_profile_types[kind].release(profile);
	kfree(profile);
}

void mrc_profile_add(struct mrc_device *dev, enum mrc_profile_kind kind,
		     struct mrc_profile *profile)
{
	struct mrc_profile *before;

	/* The built-in one comes before any. */
	list_for_each_entry_reverse(before, &dev->profiles->list[kind], node) {
		if (before->id < profile->id) {
			list_add(&profile->node, &before->node);
			break;
		}
	}
	dev->profiles->count[kind]++;
}

void mrc_profile_delete(struct mrc_device *dev, enum mrc_profile_kind kind,
			struct mrc_profile *profile)
{
	list_del(&profile->node);
	dev->profiles->count[kind]--;
	mrc_profile_free(kind, profile);
}

int mrc_profiles_create(struct mrc_device *dev, u32 suspended,
			const struct mrc_paths_client *client)
{
	struct mrc_profiles *profiles = kzalloc(sizeof(*profiles), GFP_KERNEL);
	int kind;

	if (!profiles || mrc_prefixes_init(&profiles->prefixes)) {
		kfree(profiles);
		return -ENOMEM;
	}
	mutex_init(&profiles->mutex);
	init_waitqueue_head(&profiles->resumed);
	profiles->suspended = suspended;
	profiles->client = client;
	mrc_bad_paths_init(&profiles->bad_paths);
	for (kind = 0; kind < MRC_PROFILE_KINDS; kind++)
		INIT_LIST_HEAD(&profiles->list[kind]);
	dev->profiles = profiles;

	for (kind = 0; kind < MRC_PROFILE_KINDS; kind++) {
		struct mrc_profile *built_in = mrc_profile_alloc(dev, kind, 0);

		if (!built_in)
			return -ENOMEM;
		built_in->state = MRC_PROFILE_STATE_ONLINE;
		/* Every kind numbers this attribute alike. */
		built_in->given = ~BIT(MRC_A_FORMAT_VENDOR_CONFIG) & U32_MAX;
		list_add(&built_in->node, &profiles->list[kind]);
		mrc_profile_choose(dev, kind, built_in);
	}
	return 0;
}

void mrc_profiles_destroy(struct mrc_device *dev)
{
	struct mrc_profiles *profiles = dev->profiles;
	struct mrc_profile *profile, *next;
	int kind;

	if (!profiles)
		return;
	mrc_bad_paths_release(&profiles->bad_paths);
	mrc_prefixes_release(&profiles->prefixes);
	for (kind = 0; kind < MRC_PROFILE_KINDS; kind++) {
		list_for_each_entry_safe(profile, next, &profiles->list[kind], node) {
			/* No QP is left, so only the device can be a user of these. */
			WARN_ON(kind != MRC_KIND_FORMAT &&
				profile->users != (profile == profiles->chosen[kind]));
			mrc_profile_free(kind, profile);
		}
	}
	mutex_destroy(&profiles->mutex);
	kfree(profiles);
}
