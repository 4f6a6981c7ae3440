// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* EV profiles: where the EVs come from, and how many there are (spec 9.4). */

#include <linux/netdevice.h>

#include "paths/profile.h"

/* The engine indexes its table with the number that netlink has checked. */
static_assert((int)MRC_PATH_POLICY_RECYCLE == MRC_POLICY_RECYCLE);
static_assert((int)MRC_PATH_POLICY_SKIP == MRC_POLICY_SKIP);
static_assert((int)MRC_PATH_POLICY_OBLIVIOUS == MRC_POLICY_OBLIVIOUS);
static_assert((int)MRC_PATH_POLICY_SINGLE == MRC_POLICY_SINGLE);

int mrc_ev_profile_init(struct mrc_device *dev, struct mrc_profile *base)
{
	struct mrc_ev_profile *profile = to_mrc_ev_profile(base);

	profile->dev = dev;
	profile->config.mode = MRC_FORMAT_MODE_STRUCTURED;
	spin_lock_init(&profile->lock);
	seqcount_spinlock_init(&profile->sequence, &profile->lock);
	INIT_LIST_HEAD(&profile->peers);
	if (base->id)
		return 0;
	return mrc_ev_table_create(&profile->table, &profile->config, dev->ibdev.phys_port_cnt);
}

void mrc_ev_profile_release(struct mrc_profile *base)
{
	struct mrc_ev_profile *profile = to_mrc_ev_profile(base);

	profile->dev->profiles->evs -= mrc_listed_evs(profile);
	mrc_ev_table_free(&profile->table);
}

bool mrc_ev_profile_is_reshaped(const struct mrc_ev_profile *profile,
				const struct mrc_ev_config *draft)
{
	return !profile->table.count || draft->source != profile->config.source ||
	       (draft->source != MRC_EV_SOURCE_AUTO && draft->count != profile->config.count);
}

static bool mrc_ev_profile_has_new_layout(const struct mrc_ev_profile *profile,
					  const struct mrc_ev_config *draft)
{
	return memcmp(&draft->layout, &profile->config.layout, sizeof(draft->layout));
}

static void mrc_ev_profile_write(struct mrc_ev_profile *profile, const struct mrc_ev_config *draft)
{
	struct mrc_ev_config *config = &profile->config;

	spin_lock_bh(&profile->lock);
	if (profile->base.users) {
		/* The other members cannot change online, and packets read them unlocked. */
		config->layout = draft->layout;
		config->count = draft->count;
		config->seed = draft->seed;
		config->policy = draft->policy;
		WRITE_ONCE(config->min_active, draft->min_active);
		WRITE_ONCE(config->event_mask, draft->event_mask);
	} else {
		*config = *draft;
	}
	mrc_peers_use_policy(profile);
	spin_unlock_bh(&profile->lock);
}

/* One slot at a time, as QPs may be using them. The two tables may be the same. */
static void mrc_ev_profile_store_all(struct mrc_ev_profile *profile,
				     const struct mrc_ev_table *from)
{
	u32 slot = from->count;

	while (slot--) {
		mrc_ev_store(profile, slot, from->slots[slot].value, from->evs[slot].port,
			     from->evs[slot].denied);
		cond_resched();
	}
	mrc_peers_rescan(profile);
	if (profile->base.users)
		synchronize_net();
}

static int mrc_ev_profile_rebuild(struct mrc_ev_profile *profile, const struct mrc_ev_config *draft)
{
	struct mrc_device *dev = profile->dev;
	bool reshaped = mrc_ev_profile_is_reshaped(profile, draft);
	struct mrc_ev_table table;
	int err = mrc_ev_table_create(&table, draft, dev->ibdev.phys_port_cnt);

	if (err)
		return err;

	dev->profiles->evs -= mrc_listed_evs(profile);
	mrc_ev_profile_write(profile, draft);
	if (reshaped) {
		swap(profile->table, table);
	} else {
		mrc_ev_table_inherit(&table, &profile->table);
		mrc_ev_profile_store_all(profile, &table);
	}
	dev->profiles->evs += mrc_listed_evs(profile);
	mrc_ev_table_free(&table);
	return 0;
}

static int mrc_ev_profile_commit(struct mrc_ev_profile *profile, const struct mrc_ev_config *draft)
{
	bool new_layout = mrc_ev_profile_has_new_layout(profile, draft);

	if (mrc_ev_profile_is_reshaped(profile, draft) ||
	    (draft->source == MRC_EV_SOURCE_GENERATED &&
	     (new_layout || draft->seed != profile->config.seed)))
		return mrc_ev_profile_rebuild(profile, draft);

	mrc_ev_profile_write(profile, draft);
	if (draft->source == MRC_EV_SOURCE_EXPLICIT && new_layout)
		mrc_ev_profile_store_all(profile, &profile->table);
	return 0;
}

int mrc_ev_profile_configure(struct mrc_ev_profile *profile, const struct mrc_ev_config *draft,
			     u8 state)
{
	u64 old_format = profile->config.format;
	int err;

	/* It may be incomplete, and so gets no slots yet. */
	if (state == MRC_PROFILE_STATE_INIT) {
		mrc_ev_profile_write(profile, draft);
		return 0;
	}

	err = mrc_ev_profile_commit(profile, draft);
	if (err)
		return err;
	mrc_ev_survey(profile);
	if (profile->base.state == MRC_PROFILE_STATE_ONLINE)
		mrc_profile_find(profile->dev, MRC_KIND_FORMAT, old_format)->users--;
	if (state == MRC_PROFILE_STATE_ONLINE)
		mrc_profile_find(profile->dev, MRC_KIND_FORMAT, draft->format)->users++;
	return 0;
}

void mrc_ev_profile_on_change(struct mrc_ev_profile *profile)
{
	mrc_ev_survey(profile);
	mrc_peers_rescan(profile);
}
