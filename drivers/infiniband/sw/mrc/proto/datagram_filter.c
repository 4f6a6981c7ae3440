// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/datagram_filter.h"
#include "proto/psn.h"

/* As long as a sender resends, and as long again for the network. */
#define MRC_FILTER_MEMORY_NS (2 * MRC_DATAGRAM_PATIENCE_NS)

static u64 *mrc_source_word(struct mrc_datagram_source *source, u32 psn)
{
	return &source->seen[psn % MRC_DATAGRAM_WINDOW / 64];
}

/* Returns false if the PSN has come before, or is older than all that its sender still keeps. */
static bool mrc_source_mark(struct mrc_datagram_source *source, u32 wire_psn)
{
	u32 psn = mrc_psn_extend(source->highest, wire_psn);
	s32 ahead = mrc_psn_diff(psn, source->highest);
	u64 bit = 1ULL << psn % 64;
	u32 passed;

	if (ahead <= -MRC_DATAGRAM_WINDOW || (ahead <= 0 && *mrc_source_word(source, psn) & bit))
		return false;

	for (passed = 1; (s32)passed < min_t(s32, ahead, MRC_DATAGRAM_WINDOW); passed++)
		*mrc_source_word(source, psn - passed) &= ~(1ULL << (psn - passed) % 64);
	*mrc_source_word(source, psn) |= bit;
	source->highest = mrc_psn_later(source->highest, psn);
	return true;
}

static struct mrc_datagram_source *mrc_filter_find(struct mrc_filter_set *set, u64 now, u64 id)
{
	u32 i;

	for (i = 0; i < MRC_FILTER_WAYS; i++)
		if (set->sources[i].id == id && now < set->sources[i].until_ns)
			return &set->sources[i];
	return NULL;
}

/* If the sender may have been forgotten, all before this PSN counts as seen. */
static void mrc_filter_enter(struct mrc_filter_set *set, u64 now, u64 id, u32 psn)
{
	struct mrc_datagram_source *source = &set->sources[0];
	bool doubtful = now < set->forgetful_until_ns;
	u32 i;

	for (i = 1; i < MRC_FILTER_WAYS; i++)
		if (set->sources[i].until_ns < source->until_ns)
			source = &set->sources[i];
	set->forgetful_until_ns = max_t(u64, set->forgetful_until_ns, source->until_ns);

	source->id = id;
	source->until_ns = now + MRC_FILTER_MEMORY_NS;
	source->highest = psn;
	memset(source->seen, doubtful ? 0xff : 0, sizeof(source->seen));
	*mrc_source_word(source, psn) |= 1ULL << psn % 64;
}

bool mrc_datagram_filter_admit(struct mrc_datagram_filter *filter, u64 now, u64 id,
			       const struct mrc_packet *packet)
{
	struct mrc_filter_set *set = &filter->sets[id % MRC_FILTER_SETS];
	struct mrc_datagram_source *source = mrc_filter_find(set, now, id);

	if (!source) {
		if (packet->resent && now < set->forgetful_until_ns)
			return false;
		mrc_filter_enter(set, now, id, packet->psn);
		return true;
	}
	if (!mrc_source_mark(source, packet->psn))
		return false;
	source->until_ns = now + MRC_FILTER_MEMORY_NS;
	return true;
}
