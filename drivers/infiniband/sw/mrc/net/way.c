// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the bits of an EV mean in each format (spec 7.4.3, 9.3). */

#include "net/verify.h"

/* Those that MRC_SOURCE_PORT_BASE leaves free. */
#define SRV6_PORT_BITS 14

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
		way->entropy = mrc_entropy(1 + (slot >> SRV6_PORT_BITS),
					   MRC_SOURCE_PORT_BASE | slot);
		memcpy(&way->outer, wire, sizeof(way->outer));
		memcpy(&way->segment, wire + sizeof(way->outer), sizeof(way->segment));
		break;
	}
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
		way->port = profile->table.evs[out->slot].port;
		way->entropy = config->mode == MRC_FORMAT_MODE_UDP ?
			       mrc_entropy_port(out->entropy) : out->entropy;
		return true;
	}

	/* A slot gets its new value and loses its verification in one step of the sequence. */
	do {
		sequence = read_seqcount_begin(&profile->sequence);
		allowed = mrc_way_read(way, profile, out->slot) &&
			  !READ_ONCE(peer->health[out->slot].unverified);
	} while (read_seqcount_retry(&profile->sequence, sequence));

	if (peer->verifier)
		mrc_verifier_on_traffic(peer->verifier);
	return allowed;
}
