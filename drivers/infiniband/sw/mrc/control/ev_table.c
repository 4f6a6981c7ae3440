// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The slots of an EV profile. A hash finds them by value, as controllers name them so. */

#include <linux/jhash.h>

#include "control/control.h"

static struct hlist_head *bucket_of(const struct mrc_ev_table *table, const u8 *value, u8 port)
{
	return &table->buckets[reciprocal_scale(jhash(value, MRC_EV_SIZE, port), table->count)];
}

static void enter(struct mrc_ev_table *table, u32 slot)
{
	struct mrc_ev_slot *entry = &table->slots[slot];

	hlist_add_head(&entry->node, bucket_of(table, entry->value, table->evs[slot].port));
}

static void tally(struct mrc_ev_table *table, const struct mrc_ev *ev, int change)
{
	table->filled += ev->port ? change : 0;
	table->denied += ev->denied ? change : 0;
	table->allowed[ev->port] += ev->denied ? 0 : change;
}

static void write_ev(struct mrc_ev_table *table, u32 slot, u8 port, bool denied)
{
	struct mrc_ev *ev = &table->evs[slot];
	u32 ports = 0;

	tally(table, ev, -1);
	WRITE_ONCE(ev->port, port);
	WRITE_ONCE(ev->denied, denied);
	tally(table, ev, 1);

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
			write_ev(table, slot, 1 + slot % ports, false);
		if (config->source == MRC_EV_SOURCE_GENERATED) {
			mrc_ev_generate(&config->layout, config->seed, slot / ports, entry->wire);
			memcpy(entry->value, entry->wire, MRC_EV_SIZE);
		}
		enter(table, slot);
		cond_resched();
	}
	return 0;
}

u32 mrc_ev_table_find(const struct mrc_ev_table *table, const u8 *value, u8 port, u32 after)
{
	const struct hlist_node *node = after != MRC_NO_EV ? table->slots[after].node.next :
					bucket_of(table, value, port)->first;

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
			write_ev(table, slot, table->evs[slot].port, true);
		}
		cond_resched();
	}
}

static bool is_expanded(const struct mrc_ev_config *config)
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

	if (!is_expanded(&profile->config))
		return mrc_ev_table_find(table, wire, port, MRC_NO_EV) != MRC_NO_EV;

	for (slot = 0; slot < table->count; slot++)
		if (table->evs[slot].port == port &&
		    !memcmp(table->slots[slot].wire, wire, profile->config.size))
			return true;
	return false;
}

static u16 mrc_ev_spare_port_bits(const struct mrc_ev_config *config)
{
	const struct mrc_ev_layout *layout = &config->layout;
	/* No switch knows the fields of the built-in format, so a profile may leave one out. */
	u32 fields = !config->format && layout->field_count ? layout->field_count : MRC_EV_FIELDS;
	u32 spare = config->size * BITS_PER_BYTE;

	while (fields--)
		spare -= layout->widths[fields];
	return BIT(min_t(u32, spare, BITS_PER_TYPE(u16))) - 1;
}

/* Denied EVs count too, so that a denial moves no other EV to another path. */
static u32 mrc_ev_label_only_ports(const struct mrc_ev_table *table)
{
	u32 seen = 0, labels_differ = 0, ports_differ = 0;
	u32 slot, first[MRC_MAX_PORTS + 1] = {};

	for (slot = 0; slot < table->count; slot++) {
		u32 entropy = get_unaligned_be32(table->slots[slot].wire);
		u8 port = table->evs[slot].port;

		if (!(seen & BIT(port)))
			first[port] = entropy;
		seen |= BIT(port);
		if (mrc_entropy_label(entropy ^ first[port]))
			labels_differ |= BIT(port);
		if (mrc_entropy_port(entropy ^ first[port]))
			ports_differ |= BIT(port);
	}
	return labels_differ & ~ports_differ;
}

void mrc_ev_survey(struct mrc_ev_profile *profile)
{
	const struct mrc_ev_config *config = &profile->config;
	u32 label_only = 0;
	u16 spare = 0;

	if (config->source != MRC_EV_SOURCE_AUTO && config->mode != MRC_FORMAT_MODE_SRV6)
		spare = mrc_ev_spare_port_bits(config);
	/* Not for each request of a controller that fills the slots one by one. */
	if (config->mode == MRC_FORMAT_MODE_STRUCTURED &&
	    profile->table.filled == mrc_listed_evs(profile))
		label_only = mrc_ev_label_only_ports(&profile->table);
	WRITE_ONCE(profile->spare_port_bits, spare);
	WRITE_ONCE(profile->label_only_ports, label_only);
}

void mrc_ev_store(struct mrc_ev_profile *profile, u32 slot, const u8 *value, u8 port, bool denied)
{
	struct mrc_ev_table *table = &profile->table;
	struct mrc_ev_slot *entry = &table->slots[slot];
	u8 wire[MRC_EV_SIZE];
	bool is_new;

	if (port && is_expanded(&profile->config))
		mrc_ev_expand(&profile->config.layout, value, wire);
	else
		memcpy(wire, value, MRC_EV_SIZE);
	is_new = port != table->evs[slot].port || memcmp(wire, entry->wire, MRC_EV_SIZE);

	hlist_del(&entry->node);

	spin_lock_bh(&profile->lock);
	write_seqcount_begin(&profile->sequence);
	memmove(entry->value, value, MRC_EV_SIZE);
	memcpy(entry->wire, wire, MRC_EV_SIZE);
	write_ev(table, slot, port, denied);
	if (is_new || denied)
		mrc_health_forget(profile, slot, is_new);
	write_seqcount_end(&profile->sequence);
	spin_unlock_bh(&profile->lock);

	enter(table, slot);
}

void mrc_ev_deny(struct mrc_ev_profile *profile, u32 slot, bool denied)
{
	struct mrc_ev_table *table = &profile->table;
	bool was_good;

	spin_lock_bh(&profile->lock);
	was_good = !table->evs[slot].denied && !table->slots[slot].bad_peers;
	write_ev(table, slot, table->evs[slot].port, denied);
	mrc_health_forget(profile, slot, false);
	if (!denied && !was_good)
		mrc_notify_ev(profile, slot, MRC_EV_STATUS_GOOD);
	spin_unlock_bh(&profile->lock);
}
