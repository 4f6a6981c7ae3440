// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The states of an EV (spec 9.3.1), which hold under every policy. */

#include "proto/ev_set.h"
#include "proto/random.h"

#define LOSSES_FOR_BAD		3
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

void mrc_ev_set_init(struct mrc_ev_set *set, const struct mrc_ev_set_config *config)
{
	u32 ev_index;

	set->evs = config->evs;
	set->health = config->health;
	set->allowed_ports = config->allowed_ports;
	set->count = config->count;
	set->seed = config->seed;
	set->hashed = config->hashed;
	set->change_state = config->change_state;
	if (!config->verification)
		return;

	set->verified = config->verification;
	set->places = config->verification + config->count;
	for (ev_index = 0; ev_index < set->count; ev_index++)
		set->health[ev_index].unverified = true;
}

void mrc_ev_set_use_policy(struct mrc_ev_set *set, enum mrc_policy policy)
{
	u32 i;

	if (policy == set->policy)
		return;
	/* QPs are using these words, which rules out memset(). */
	for (i = 0; i < MRC_POLICY_PEER_WORDS; i++)
		WRITE_ONCE(set->policy_priv[i], 0);
	WRITE_ONCE(set->policy, policy);
}

void mrc_ev_assume_bad(struct mrc_ev_set *set, u32 ev_index, bool bad)
{
	WRITE_ONCE(set->bad, set->bad + bad - set->health[ev_index].bad);
	WRITE_ONCE(set->health[ev_index].bad, bad);
}

void mrc_ev_reset(struct mrc_ev_set *set, u32 ev_index, u64 now, bool is_new)
{
	struct mrc_ev_health *health = &set->health[ev_index];

	WRITE_ONCE(health->losses_in_row, 0);
	WRITE_ONCE(health->skip, false);
	/* What is still in flight says nothing of what the EV is now. */
	WRITE_ONCE(health->known_ns, now);
	if (!is_new)
		return;
	atomic64_set(&health->packets, 0);
	atomic_set(&health->marks, 0);
	atomic_set(&health->losses, 0);
	atomic_set(&health->false_losses, 0);
}

void mrc_ev_verify(struct mrc_ev_set *set, u32 ev_index)
{
	u32 place = set->verified_count;

	if (!set->health[ev_index].unverified)
		return;
	set->places[ev_index] = place;
	WRITE_ONCE(set->verified[place], ev_index);
	WRITE_ONCE(set->health[ev_index].unverified, false);
	WRITE_ONCE(set->verified_count, place + 1);
}

void mrc_ev_revoke(struct mrc_ev_set *set, u32 ev_index)
{
	u32 last = set->verified_count - 1;

	if (!set->verified || set->health[ev_index].unverified)
		return;
	WRITE_ONCE(set->health[ev_index].unverified, true);
	WRITE_ONCE(set->verified[set->places[ev_index]], set->verified[last]);
	set->places[set->verified[last]] = set->places[ev_index];
	WRITE_ONCE(set->verified_count, last);
}

void mrc_ev_query(const struct mrc_ev_set *set, u32 ev_index, struct mrc_ev_info *info)
{
	const struct mrc_ev_health *health = &set->health[ev_index];
	s32 losses = (u32)atomic_read(&health->losses) - (u32)atomic_read(&health->false_losses);

	*info = (struct mrc_ev_info){
		.packets = atomic64_read(&health->packets),
		.marks = atomic_read(&health->marks),
		.losses = losses > 0 ? losses : 0,
		.skip = READ_ONCE(health->skip),
		.bad = READ_ONCE(health->bad),
		.unverified = READ_ONCE(health->unverified),
	};
}

u32 mrc_ev_probe_due(struct mrc_ev_set *set, u32 avoided_ports, u64 now, u64 rtt)
{
	u32 bad = READ_ONCE(set->bad);
	u32 ev_index, steps;

	/* Signed, as another QP may have read the clock after us. */
	if (!bad || (s64)(now - READ_ONCE(set->probed_ns)) *
		    min_t(u32, bad, MAX_PROBES_PER_RTT) < (s64)rtt)
		return MRC_NO_EV;

	ev_index = READ_ONCE(set->probe_cursor);
	for (steps = min_t(u32, set->count, MAX_PROBE_STEPS); steps; steps--) {
		ev_index = (ev_index + 1) % set->count;
		if (mrc_ev_rank(set, ev_index, avoided_ports) == MRC_RANK_BAD)
			break;
	}
	WRITE_ONCE(set->probe_cursor, ev_index);
	if (!steps)
		return MRC_NO_EV;
	WRITE_ONCE(set->probed_ns, now);
	return ev_index;
}

static void mrc_ev_update_state(struct mrc_ev_set *set, u32 ev_index, u64 sent_ns,
				u32 losses_in_row)
{
	struct mrc_ev_health *health = &set->health[ev_index];
	bool bad = losses_in_row >= LOSSES_FOR_BAD;

	/* Losses are found late, and a newer packet knows better. */
	if (sent_ns < READ_ONCE(health->known_ns))
		return;
	WRITE_ONCE(health->known_ns, sent_ns);
	WRITE_ONCE(health->losses_in_row, min_t(u32, losses_in_row, LOSSES_FOR_BAD));
	if (bad != READ_ONCE(health->bad))
		set->change_state(set, ev_index, bad);
}

void mrc_ev_record(struct mrc_ev_set *set, u32 ev_index, enum mrc_ev_fate fate, u64 sent_ns)
{
	struct mrc_ev_health *health = &set->health[ev_index];
	bool congested = mrc_fate_is_congested(fate);

	if (congested || fate == MRC_FATE_TRIMMED_LAST)
		atomic_inc(&health->marks);
	else if (fate == MRC_FATE_LOST || fate == MRC_FATE_TIMED_OUT)
		atomic_inc(&health->losses);
	/* A timeout may be the fault of every path, or of the peer. */
	if (set->count == 1 || fate == MRC_FATE_TIMED_OUT)
		return;

	if (congested || fate == MRC_FATE_LOST || fate == MRC_FATE_PORT_FULL)
		WRITE_ONCE(health->skip, true);
	if (fate == MRC_FATE_LOST)
		mrc_ev_update_state(set, ev_index, sent_ns, READ_ONCE(health->losses_in_row) + 1);
	else if (fate != MRC_FATE_PORT_FULL)
		mrc_ev_update_state(set, ev_index, sent_ns,
				    fate == MRC_FATE_ALWAYS_SKIP ? LOSSES_FOR_BAD : 0);
}
