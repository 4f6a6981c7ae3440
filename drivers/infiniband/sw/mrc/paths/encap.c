// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the bits of an EV mean in each format (spec 7.4.3, 9.3). */

#include <linux/hash.h>
#include <net/ipv6.h>

#include "paths/profile.h"

/* Those that MRC_SOURCE_PORT_BASE leaves free. */
#define FREE_PORT_BITS 14
/* A prime above any count of EVs, so that steps of this size reach them all. */
#define SLOT_STRIDE 882377ULL
#define MAX_SLOT_STEPS 1024U

void mrc_encap_from_ev(struct mrc_ev_encap *encap, enum mrc_format_mode mode, const u8 *wire,
		       u32 size, u32 slot)
{
	encap->srv6 = mode == MRC_FORMAT_MODE_SRV6;
	encap->with_srh = size > sizeof(encap->outer);
	switch (mode) {
	case MRC_FORMAT_MODE_UDP:
		encap->entropy = mrc_entropy(0, get_unaligned_be16(wire));
		break;
	case MRC_FORMAT_MODE_STRUCTURED:
		encap->entropy = get_unaligned_be32(wire);
		break;
	case MRC_FORMAT_MODE_SRV6:
		/* An address does not fit a SACK's echo, so the slot's number stands in. */
		encap->entropy = mrc_entropy(1 + (slot >> FREE_PORT_BITS),
					     MRC_SOURCE_PORT_BASE | slot);
		memcpy(&encap->outer, wire, sizeof(encap->outer));
		memcpy(&encap->segment, wire + sizeof(encap->outer), sizeof(encap->segment));
		break;
	}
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

/*
 * Fields are packed from the top bit down, so narrow ones leave the source port
 * 0, and IPv4 has no other place for entropy (spec 9.1). A switch may act on
 * every bit of a field, so this changes only bits that are in none, or a port
 * that would tell no EV from another.
 */
u32 mrc_ev_entropy(const struct mrc_ev_profile *profile, const struct mrc_ev_encap *encap,
		   bool ipv4)
{
	bool label_only = READ_ONCE(profile->label_only_ports) & BIT(encap->port);
	u16 spare = READ_ONCE(profile->spare_port_bits);
	u32 label = mrc_entropy_label(encap->entropy);
	u16 port = mrc_entropy_port(encap->entropy);

	if (ipv4 && !port && (label_only || spare == U16_MAX))
		port = label ?: 1;
	else if (ipv4 && label_only)
		port = MRC_SOURCE_PORT_BASE | (port ^ label ^ label >> FREE_PORT_BITS);
	else if (!port && spare)
		port = ((MRC_SOURCE_PORT_BASE | hash_32(label, FREE_PORT_BITS)) & spare) ?: 1;
	return mrc_entropy(label, port);
}

/* Returns false if the slot is denied. The caller checks the profile's sequence. */
static bool mrc_encap_read(struct mrc_ev_encap *encap, const struct mrc_ev_profile *profile,
			   u32 slot)
{
	const struct mrc_ev *ev = &profile->table.evs[slot];

	mrc_encap_from_ev(encap, profile->config.mode, profile->table.slots[slot].wire,
			  profile->config.size, slot);
	encap->port = ev->port;
	return !ev->denied;
}

bool mrc_encap_from_slot(struct mrc_ev_encap *encap, const struct mrc_ev_profile *profile, u32 slot)
{
	unsigned int sequence;
	bool allowed;

	do {
		sequence = read_seqcount_begin(&profile->sequence);
		allowed = mrc_encap_read(encap, profile, slot);
	} while (read_seqcount_retry(&profile->sequence, sequence));
	return allowed;
}

bool mrc_encap_to_peer(struct mrc_ev_encap *encap, const struct mrc_peer *peer,
		       const struct mrc_output *out)
{
	const struct mrc_ev_profile *profile = peer->profile;
	const struct mrc_ev_config *config = &profile->config;
	unsigned int sequence;
	bool allowed;

	if (config->source == MRC_EV_SOURCE_AUTO) {
		encap->srv6 = false;
		encap->port = profile->table.evs[out->ev_index].port;
		encap->entropy = config->mode == MRC_FORMAT_MODE_UDP ?
				 mrc_entropy_port(out->entropy) : out->entropy;
		return true;
	}

	/* A slot gets its new value and loses its verification in one step of the sequence. */
	do {
		sequence = read_seqcount_begin(&profile->sequence);
		allowed = mrc_encap_read(encap, profile, out->ev_index) &&
			  !mrc_ev_is_unverified(&peer->ev_set, out->ev_index);
	} while (read_seqcount_retry(&profile->sequence, sequence));

	if (!encap->srv6)
		encap->entropy =
			mrc_ev_entropy(profile, encap, ipv6_addr_v4mapped(&peer->address));
	return allowed;
}

static u32 mrc_ev_find_usable(const struct mrc_ev_table *table, u32 step, u32 avoided_ports)
{
	u32 left = min(table->count, MAX_SLOT_STEPS);

	if (!(READ_ONCE(table->allowed_ports) & ~avoided_ports))
		return MRC_NO_EV;
	for (; left; left--, step++) {
		u32 slot = step * SLOT_STRIDE % table->count;
		const struct mrc_ev *ev = &table->evs[slot];

		if (!READ_ONCE(ev->denied) && !(avoided_ports & BIT(READ_ONCE(ev->port))))
			return slot;
	}
	return MRC_NO_EV;
}

bool mrc_encap_to_anyone(struct mrc_ev_encap *encap, const struct mrc_device *dev,
			 const struct in6_addr *remote, const struct mrc_output *out,
			 u32 avoided_ports)
{
	const struct mrc_ev_profile *of_prefix = mrc_prefix_lookup(dev, remote);
	const struct mrc_ev_profile *profile = of_prefix ?: mrc_default_ev_profile(dev);
	u32 slot = mrc_ev_find_usable(&profile->table, out->ev_index, avoided_ports);
	const struct mrc_ev_config *config = &profile->config;

	if (slot == MRC_NO_EV)
		return false;
	if (of_prefix && config->mode == MRC_FORMAT_MODE_SRV6)
		return mrc_encap_from_slot(encap, profile, slot);
	if (config->source != MRC_EV_SOURCE_AUTO && config->mode != MRC_FORMAT_MODE_SRV6) {
		if (!mrc_encap_from_slot(encap, profile, slot))
			return false;
		encap->entropy = mrc_ev_entropy(profile, encap, ipv6_addr_v4mapped(remote));
		return true;
	}

	encap->srv6 = false;
	encap->port = READ_ONCE(profile->table.evs[slot].port);
	encap->entropy =
		config->mode == MRC_FORMAT_MODE_UDP ? mrc_entropy_port(out->entropy) : out->entropy;
	return true;
}
