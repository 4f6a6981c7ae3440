// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/timewait.h"

#define LIFETIME MRC_PACKET_LIFETIME_NS
/* Keeps tags apart from the service times that replies have without one. */
#define MRC_TAG_BIT 0x8000

/* A peer may have used any PSN up to a range beyond those that are known to be used. */
static struct mrc_quarantine mrc_quarantine_of(const struct mrc_timewait_psns *psns)
{
	return (struct mrc_quarantine){
		.first = psns->first_psn & MRC_PSN_MASK,
		.span = min_t(u64, psns->packets + (u64)psns->mpr * MRC_MPR_UNIT, MRC_PSN_MASK),
	};
}

/* The span from one's first PSN that takes in both. */
static u32 mrc_quarantine_reach(const struct mrc_quarantine *one,
				const struct mrc_quarantine *other)
{
	u32 reach = ((other->first - one->first) & MRC_PSN_MASK) + other->span;

	return clamp_t(u32, reach, one->span, MRC_PSN_MASK);
}

/* Connections may follow each other within a lifetime, so one that still holds is widened. */
static void mrc_quarantine_add(struct mrc_quarantine *to, u64 now, struct mrc_quarantine added)
{
	if (added.until_ns <= now)
		return;
	if (to->until_ns > now) {
		u32 from_old = mrc_quarantine_reach(to, &added);
		u32 from_added = mrc_quarantine_reach(&added, to);

		added.first = from_old < from_added ? to->first : added.first;
		added.span = min_t(u32, from_old, from_added);
		added.until_ns = max_t(u64, added.until_ns, to->until_ns);
	}
	*to = added;
}

void mrc_timewait_add_sent(struct mrc_timewait *timewait, const struct mrc_timewait_sent *sent,
			   u64 now)
{
	struct mrc_quarantine used = mrc_quarantine_of(&sent->psns);

	if (!sent->psns.packets)
		return;

	timewait->tag = (timewait->tag + 1) | MRC_TAG_BIT;
	/* The last request may take a lifetime, and its reply another. */
	timewait->replies_until_ns = sent->active_ns + 2 * LIFETIME;

	/* A responder that has sent a NAK knows that more may come. */
	if (!sent->peer_failed)
		timewait->landed_ns = sent->landed_ns;

	/* To outlast the responder's refusals. A guess that falls short costs only time. */
	if (sent->peer_failed)
		used.until_ns = now + 2 * LIFETIME;
	else if (sent->landed_ns)
		used.until_ns = min_t(u64, now, sent->active_ns + LIFETIME) + LIFETIME;
	else if (sent->repaired_ns)
		used.until_ns = min_t(u64, now, sent->repaired_ns + 2 * LIFETIME) + LIFETIME;
	else
		return;
	mrc_quarantine_add(&timewait->sends, now, used);
}

void mrc_timewait_add_received(struct mrc_timewait *timewait,
			       const struct mrc_timewait_received *received, u64 now)
{
	struct mrc_quarantine used = mrc_quarantine_of(&received->psns);

	/* Our last SACK travels, the peer resends for a lifetime after it, and that travels. */
	used.until_ns = now + 3 * LIFETIME;
	mrc_quarantine_add(&timewait->resends, now, used);

	/* The peer goes on sending until our NAK arrives. */
	if (received->failed)
		used.until_ns = now + 2 * LIFETIME;
	else if (received->incomplete)
		used.until_ns = now + LIFETIME;
	else
		used.until_ns = received->originals_until_ns;
	mrc_quarantine_add(&timewait->originals, now, used);
}

/* By now the old requester has stopped. */
void mrc_timewait_open_responder(struct mrc_timewait *timewait, u64 now)
{
	timewait->resends.until_ns = min_t(u64, timewait->resends.until_ns, now + LIFETIME);
}
