// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The states of an EV (spec 9.3.1), which hold under every policy. */

#include "proto/ev_set.h"
#include "proto/random.h"

#define STRIKES_FOR_BAD		3
#define MAX_PROBES_PER_RTT	4
#define MAX_PROBE_STEPS		128

u32 mrc_fresh_entropy(u32 *generator)
{
	u32 entropy;

	/* Label 0 means "unlabelled", and a switch may put its own there. */
	do {
		entropy = mrc_random(generator) | MRC_SOURCE_PORT_BASE;
	} while (!mrc_entropy_label(entropy));
	return entropy;
}

u32 mrc_ev_probe_due(struct mrc_ev_set *paths, u32 avoided_ports, u64 now, u64 rtt)
{
	u32 bad = READ_ONCE(paths->bad);
	u32 ev_index, steps;

	/* Signed, as another QP may have read the clock after us. */
	if (!bad || (s64)(now - READ_ONCE(paths->probed_ns)) *
		    min_t(u32, bad, MAX_PROBES_PER_RTT) < (s64)rtt)
		return MRC_NO_EV;

	ev_index = READ_ONCE(paths->probe_cursor);
	for (steps = min_t(u32, paths->count, MAX_PROBE_STEPS); steps; steps--) {
		ev_index = (ev_index + 1) % paths->count;
		if (mrc_ev_rank(paths, ev_index, avoided_ports) == MRC_RANK_BAD)
			break;
	}
	WRITE_ONCE(paths->probe_cursor, ev_index);
	if (!steps)
		return MRC_NO_EV;
	WRITE_ONCE(paths->probed_ns, now);
	return ev_index;
}

static void weigh(struct mrc_ev_set *paths, u32 ev_index, u64 sent_ns, u32 strikes)
{
	struct mrc_ev_health *health = &paths->health[ev_index];
	bool bad = strikes >= STRIKES_FOR_BAD;

	/* Losses are found late, and a newer packet knows better. */
	if (sent_ns < READ_ONCE(health->known_ns))
		return;
	WRITE_ONCE(health->known_ns, sent_ns);
	WRITE_ONCE(health->strikes, min_t(u32, strikes, STRIKES_FOR_BAD));
	if (bad != READ_ONCE(health->bad))
		paths->judge(paths, ev_index, bad);
}

void mrc_ev_record(struct mrc_ev_set *paths, u32 ev_index, enum mrc_ev_fate report, u64 sent_ns)
{
	struct mrc_ev_health *health = &paths->health[ev_index];
	bool congested = mrc_fate_is_congested(report);

	if (congested || report == MRC_FATE_TRIMMED_LAST)
		atomic_inc(&health->marks);
	else if (report == MRC_FATE_LOST || report == MRC_FATE_TIMED_OUT)
		atomic_inc(&health->losses);
	/* A timeout may be the fault of every path, or of the peer. */
	if (paths->count == 1 || report == MRC_FATE_TIMED_OUT)
		return;

	if (congested || report == MRC_FATE_LOST || report == MRC_FATE_PORT_FULL)
		WRITE_ONCE(health->skip, true);
	if (report == MRC_FATE_LOST)
		weigh(paths, ev_index, sent_ns, READ_ONCE(health->strikes) + 1);
	else if (report != MRC_FATE_PORT_FULL)
		weigh(paths, ev_index, sent_ns,
		      report == MRC_FATE_ALWAYS_SKIP ? STRIKES_FOR_BAD : 0);
}
