// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/responder.h"
#include "proto/requester.h"

#define LIFETIME MRC_PACKET_LIFETIME_NS
/* Keeps tags apart from the service times that replies have without one. */
#define TAG_BIT 0x8000

/* A peer may have used any PSN up to a range beyond those that are known to be used. */
static struct mrc_quarantine mrc_quarantine_of(u32 first_psn, u64 packets, u8 mpr, u64 until_ns)
{
	return (struct mrc_quarantine){
		.until_ns = until_ns,
		.first = first_psn & MRC_PSN_MASK,
		.span = min_t(u64, packets + (u64)mpr * MRC_MPR_UNIT, MRC_PSN_MASK),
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
	u32 from_old = mrc_quarantine_reach(to, &added);
	u32 from_added = mrc_quarantine_reach(&added, to);

	if (added.until_ns <= now)
		return;
	if (to->until_ns > now) {
		added.first = from_old < from_added ? to->first : added.first;
		added.span = min_t(u32, from_old, from_added);
		added.until_ns = max_t(u64, added.until_ns, to->until_ns);
	}
	*to = added;
}

void mrc_timewait_close_requester(struct mrc_timewait *timewait, const struct mrc_requester *snd,
				  u64 now)
{
	struct mrc_quarantine used = mrc_quarantine_of(snd->config.first_psn, snd->packets,
						       snd->config.mpr, 0);

	if (!snd->packets)
		return;

	timewait->tag = (timewait->tag + 1) | TAG_BIT;
	/* The last request may take a lifetime, and its reply another. */
	timewait->replies_until_ns = snd->quiet_since_ns + 2 * LIFETIME;

	/* A responder that has sent a NAK knows that more may come. */
	if (!mrc_requester_peer_failed(snd))
		timewait->landed_ns = mrc_requester_landed_ns(snd);

	/* To outlast the responder's refusals. A guess that falls short costs only time. */
	if (mrc_requester_peer_failed(snd))
		used.until_ns = now + 2 * LIFETIME;
	else if (mrc_requester_awaits_ack(snd))
		used.until_ns = min_t(u64, now, snd->quiet_since_ns + LIFETIME) + LIFETIME;
	else if (snd->repaired_ns)
		used.until_ns = min_t(u64, now, snd->repaired_ns + 2 * LIFETIME) + LIFETIME;
	else
		return;
	mrc_quarantine_add(&timewait->sends, now, used);
}

void mrc_timewait_close_responder(struct mrc_timewait *timewait, const struct mrc_responder *rcv,
				  u64 now, bool peer_failed)
{
	struct mrc_quarantine used = mrc_quarantine_of(rcv->config.first_psn, rcv->packets,
						       rcv->config.mpr, 0);

	/* Our last SACK travels, the peer resends for a lifetime after it, and that travels. */
	used.until_ns = now + 3 * LIFETIME;
	mrc_quarantine_add(&timewait->resends, now, used);

	/* The peer goes on sending until our NAK arrives. */
	if (rcv->fault_syndrome)
		used.until_ns = now + 2 * LIFETIME;
	else if (rcv->tracker.held || peer_failed)
		used.until_ns = now + LIFETIME;
	else
		used.until_ns = rcv->originals_until_ns;
	mrc_quarantine_add(&timewait->originals, now, used);
}

/* By now the old requester has stopped. */
void mrc_timewait_open_responder(struct mrc_timewait *timewait, u64 now)
{
	timewait->resends.until_ns = min_t(u64, timewait->resends.until_ns, now + LIFETIME);
}
