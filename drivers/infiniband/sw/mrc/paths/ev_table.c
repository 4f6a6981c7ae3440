// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The slots of an EV profile. A hash finds them by value, as controllers name them so. */

#include <linux/jhash.h>

#include "paths/profile.h"

static struct hlist_head *mrc_ev_table_bucket(const struct mrc_ev_table *table, const u8 *value,
					      u8 port)
{
	return &table->buckets[reciprocal_scale(jhash(value, MRC_EV_SIZE, port), table->count)];
}

static void mrc_ev_table_link(struct mrc_ev_table *table, u32 slot)
{
	struct mrc_ev_slot *entry = &table->slots[slot];

	hlist_add_head(&entry->node,
		       mrc_ev_table_bucket(table, entry->value, table->evs[slot].port));
}

static void mrc_ev_table_tally(struct mrc_ev_table *table, const struct mrc_ev *ev, int change)
{
	table->filled += ev->port ? change : 0;
	table->denied += ev->denied ? change : 0;
	table->allowed[ev->port] += ev->denied ? 0 : change;
}

static void mrc_ev_table_write(struct mrc_ev_table *table, u32 slot, u8 port, bool denied)
{
	struct mrc_ev *ev = &table->evs[slot];
	u32 ports = 0;

	mrc_ev_table_tally(table, ev, -1);
	WRITE_ONCE(ev->port, port);
	WRITE_ONCE(ev->denied, denied);
	mrc_ev_table_tally(table, ev, 1);

	for (port = 1; port <= MRC_MAX_PORTS; port++)
		ports |= table->allowed[port] ? BIT(port) : 0;
	WRITE_ONCE(table->allowed_ports, ports);
}

void mrc_ev_table_free(struct mrc_ev_table *table)
{
	kvfree(table->evs);
	kvfree(table->slots);
	kvfree(table->buckets);
	*table = (struct mrc_ev_table){};
}

int mrc_ev_table_create(struct mrc_ev_table *table, const struct mrc_ev_config *config, u32 ports)
{
	u32 slot = config->source == MRC_EV_SOURCE_AUTO ? ports : config->count;

	*table = (struct mrc_ev_table){
		.evs = kvcalloc(slot, sizeof(*table->evs), GFP_KERNEL),
		.slots = kvcalloc(slot, sizeof(*table->slots), GFP_KERNEL),
		.buckets = kvcalloc(slot, sizeof(*table->buckets), GFP_KERNEL),
		.count = slot,
		.allowed = { slot },
	};
	if (!table->evs || !table->slots || !table->buckets) {
		mrc_ev_table_free(table);
		return -ENOMEM;
	}

	/* Backwards, so that the lowest of equal slots is found first. */
	while (slot--) {
		struct mrc_ev_slot *entry = &table->slots[slot];

		if (config->source != MRC_EV_SOURCE_EXPLICIT)
			mrc_ev_table_write(table, slot, 1 + slot % ports, false);
		if (config->source == MRC_EV_SOURCE_GENERATED) {
			mrc_ev_generate(&config->layout, config->seed, slot / ports, entry->wire);
			memcpy(entry->value, entry->wire, MRC_EV_SIZE);
		}
		mrc_ev_table_link(table, slot);
		cond_resched();
	}
	return 0;
}

u32 mrc_ev_table_find(const struct mrc_ev_table *table, const u8 *value, u8 port, u32 after)
{
	const struct hlist_node *node = after != MRC_NO_EV ? table->slots[after].node.next :
					mrc_ev_table_bucket(table, value, port)->first;

	for (; node; node = node->next) {
		u32 slot = container_of(node, struct mrc_ev_slot, node) - table->slots;

		if (table->evs[slot].port == port &&
		    !memcmp(table->slots[slot].value, value, MRC_EV_SIZE))
			return slot;
	}
	return MRC_NO_EV;
}

void mrc_ev_table_inherit(struct mrc_ev_table *table, const struct mrc_ev_table *old)
{
	u32 from;

	for (from = 0; from < old->count; from++) {
		u32 slot = MRC_NO_EV;

		while (old->evs[from].denied) {
			slot = mrc_ev_table_find(table, old->slots[from].value, old->evs[from].port,
						 slot);
			/* If one copy is denied already, all are. */
			if (slot == MRC_NO_EV || table->evs[slot].denied)
				break;
			mrc_ev_table_write(table, slot, table->evs[slot].port, true);
		}
		cond_resched();
	}
}

static bool mrc_ev_config_expands(const struct mrc_ev_config *config)
{
	return config->source == MRC_EV_SOURCE_EXPLICIT && config->layout.field_count;
}

bool mrc_ev_fits(const struct mrc_ev_config *config, const u8 *value)
{
	return !memchr_inv(value + config->size, 0, MRC_EV_SIZE - config->size);
}

bool mrc_ev_is_listed(const struct mrc_ev_profile *profile, const u8 *wire, u8 port)
{
	const struct mrc_ev_table *table = &profile->table;
	u32 slot;

	if (!mrc_ev_config_expands(&profile->config))
		return mrc_ev_table_find(table, wire, port, MRC_NO_EV) != MRC_NO_EV;

	for (slot = 0; slot < table->count; slot++)
		if (table->evs[slot].port == port &&
		    !memcmp(table->slots[slot].wire, wire, profile->config.size))
			return true;
	return false;
}

void mrc_ev_store(struct mrc_ev_profile *profile, u32 slot, const u8 *value, u8 port, bool denied)
{
	struct mrc_ev_table *table = &profile->table;
	struct mrc_ev_slot *entry = &table->slots[slot];
	u8 wire[MRC_EV_SIZE];
	bool is_new;

	if (port && mrc_ev_config_expands(&profile->config))
		mrc_ev_expand(&profile->config.layout, value, wire);
	else
		memcpy(wire, value, MRC_EV_SIZE);
	is_new = port != table->evs[slot].port || memcmp(wire, entry->wire, MRC_EV_SIZE);

	hlist_del(&entry->node);

	spin_lock_bh(&profile->lock);
	write_seqcount_begin(&profile->sequence);
	memmove(entry->value, value, MRC_EV_SIZE);
	memcpy(entry->wire, wire, MRC_EV_SIZE);
	mrc_ev_table_write(table, slot, port, denied);
	if (is_new || denied)
		mrc_peers_forget_ev(profile, slot, is_new);
	write_seqcount_end(&profile->sequence);
	spin_unlock_bh(&profile->lock);

	mrc_ev_table_link(table, slot);
}

void mrc_ev_deny(struct mrc_ev_profile *profile, u32 slot, bool denied)
{
	struct mrc_ev_table *table = &profile->table;
	bool was_good;

	spin_lock_bh(&profile->lock);
	was_good = !table->evs[slot].denied && !table->slots[slot].bad_peers;
	mrc_ev_table_write(table, slot, table->evs[slot].port, denied);
	mrc_peers_forget_ev(profile, slot, false);
	if (!denied && !was_good)
		profile->dev->profiles->client->ev_changed(profile, slot, MRC_EV_STATUS_GOOD);
	spin_unlock_bh(&profile->lock);
}
