// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the bits of an EV mean in each format (spec 7.4.3, 9.3). */

#include <linux/hash.h>

#include "net/verify.h"

/* Those that MRC_SOURCE_PORT_BASE leaves free. */
#define FREE_PORT_BITS 14

void mrc_way_from_ev(struct mrc_way *way, enum mrc_format_mode mode, const u8 *wire, u32 size,
		     u32 slot)
{
	way->srv6 = mode == MRC_FORMAT_MODE_SRV6;
	way->with_srh = size > sizeof(way->outer);
	switch (mode) {
	case MRC_FORMAT_MODE_UDP:
		way->entropy = mrc_entropy(0, get_unaligned_be16(wire));
		break;
	case MRC_FORMAT_MODE_STRUCTURED:
		way->entropy = get_unaligned_be32(wire);
		break;
	case MRC_FORMAT_MODE_SRV6:
		/* An address does not fit a SACK's echo, so the slot's number stands in. */
		way->entropy = mrc_entropy(1 + (slot >> FREE_PORT_BITS),
					   MRC_SOURCE_PORT_BASE | slot);
		memcpy(&way->outer, wire, sizeof(way->outer));
		memcpy(&way->segment, wire + sizeof(way->outer), sizeof(way->segment));
		break;
	}
}

/*
 * Fields are packed from the top bit down, so narrow ones leave the source port
 * 0, and IPv4 has no other place for entropy (spec 9.1). A switch may act on
 * every bit of a field, so this changes only bits that are in none, or a port
 * that would tell no EV from another.
 */
u32 mrc_ev_entropy(const struct mrc_ev_profile *profile, const struct mrc_way *way, bool ipv4)
{
	bool label_only = READ_ONCE(profile->label_only_ports) & BIT(way->port);
	u16 spare = READ_ONCE(profile->spare_port_bits);
	u32 label = mrc_entropy_label(way->entropy);
	u16 port = mrc_entropy_port(way->entropy);

	if (ipv4 && !port && (label_only || spare == U16_MAX))
		port = label ?: 1;
	else if (ipv4 && label_only)
		port = MRC_SOURCE_PORT_BASE | (port ^ label ^ label >> FREE_PORT_BITS);
	else if (!port && spare)
		port = ((MRC_SOURCE_PORT_BASE | hash_32(label, FREE_PORT_BITS)) & spare) ?: 1;
	return mrc_entropy(label, port);
}

/* Returns false if the slot is denied. The caller checks the profile's sequence. */
static bool mrc_way_read(struct mrc_way *way, const struct mrc_ev_profile *profile, u32 slot)
{
	const struct mrc_ev *ev = &profile->table.evs[slot];

	mrc_way_from_ev(way, profile->config.mode, profile->table.slots[slot].wire,
			profile->config.size, slot);
	way->port = ev->port;
	return !ev->denied;
}

bool mrc_way_from_slot(struct mrc_way *way, const struct mrc_ev_profile *profile, u32 slot)
{
	unsigned int sequence;
	bool allowed;

	do {
		sequence = read_seqcount_begin(&profile->sequence);
		allowed = mrc_way_read(way, profile, slot);
	} while (read_seqcount_retry(&profile->sequence, sequence));
	return allowed;
}

bool mrc_way_to_peer(struct mrc_way *way, const struct mrc_peer *peer, const struct mrc_output *out)
{
	const struct mrc_ev_profile *profile = peer->profile;
	const struct mrc_ev_config *config = &profile->config;
	unsigned int sequence;
	bool allowed;

	if (config->source == MRC_EV_SOURCE_AUTO) {
		way->srv6 = false;
		way->port = profile->table.evs[out->ev_index].port;
		way->entropy = config->mode == MRC_FORMAT_MODE_UDP ?
			       mrc_entropy_port(out->entropy) : out->entropy;
		return true;
	}

	/* A slot gets its new value and loses its verification in one step of the sequence. */
	do {
		sequence = read_seqcount_begin(&profile->sequence);
		allowed = mrc_way_read(way, profile, out->ev_index) &&
			  !READ_ONCE(peer->health[out->ev_index].unverified);
	} while (read_seqcount_retry(&profile->sequence, sequence));

	if (!way->srv6)
		way->entropy = mrc_ev_entropy(profile, way, ipv6_addr_v4mapped(&peer->flow.remote));
	/* Answers to probes are no traffic, or two idle nodes could keep each other probing. */
	else if (peer->verifier && out->packet.dest_qpn != MRC_ENDPOINT_QPN)
		mrc_verifier_on_traffic(peer->verifier);
	return allowed;
}
