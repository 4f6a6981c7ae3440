/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What is known of the paths to one peer (spec 9.3). The engine chooses among
 * slots, each of which stands for an entropy value (EV) on one port; only the
 * host knows the values. A hashed slot stands for a whole port, and the engine
 * draws its entropy.
 *
 * Entropy is the low 16 bits of the flow label above the UDP source port, as a
 * SACK echoes it (spec 7.5.2.1).
 */
#ifndef MRC_PROTO_EV_SET_H
#define MRC_PROTO_EV_SET_H

#include "proto/types.h"

#define MRC_NO_EV		(~0U)
/* The dynamic port range, which RoCE also keeps to. */
#define MRC_SOURCE_PORT_BASE	0xc000
#define MRC_PROVEN_PICKS	64
#define MRC_HASHED_EVS		256
/* More than this gain a QP little (spec 11.2.1). */
#define MRC_AMPLE_EVS		128

enum mrc_policy {
	MRC_POLICY_RECYCLE,
	MRC_POLICY_SKIP,
	MRC_POLICY_OBLIVIOUS,
	MRC_POLICY_SINGLE,
	MRC_POLICIES
};

/* The way of one packet. */
struct mrc_ev_choice {
	u32 entropy;		/* counts only if the slot is hashed */
	u16 ev_index;
	bool trial;		/* of an unknown way, beside known ones: its loss says little */
};

/* What the controller has said of a slot. It may change at any time. */
struct mrc_ev {
	u8 port;
	bool denied;
};

/* What traffic has shown of a slot. */
struct mrc_ev_health {
	atomic64_t packets;
	atomic_t marks;
	atomic_t losses;
	u64 known_ns;		/* the fate of a packet sent then is known */
	u8 strikes;		/* losses since the last delivery */
	bool skip;
	bool bad;
	bool unverified;	/* the host's: it may lead to another node */
};

/* The ways that have lately proved good, for MRC_POLICY_RECYCLE. */
struct mrc_proven {
	u64 picks[MRC_PROVEN_PICKS];
	u32 stored;		/* running counts */
	u32 spent;
	u32 vacancies;		/* ways that were forgotten and not yet replaced */
	u32 copies;		/* that may replace them: each good delivery allows one */
	u32 doubt;		/* rises when a new draw is lost, and falls when one arrives */
};

/*
 * The QPs towards one peer share this without a lock: a lost update costs a
 * hint at most, as bad is written by judge() alone. The host fills in the
 * first part and zeroes the rest.
 */
struct mrc_ev_set {
	const struct mrc_ev *evs;
	struct mrc_ev_health *health;
	const u32 *allowed_ports;	/* those with a slot that is not denied */
	/* If the host verifies slots, those that have passed. They may change at any time. */
	const u16 *verified;
	u32 verified_count;
	u32 count;		/* 1 to 65536 */
	u32 seed;
	u8 policy;		/* enum mrc_policy; it may change at any time */
	bool hashed;
	/* The host sets or clears a slot's bad and counts it, or declines. */
	void (*judge)(struct mrc_ev_set *paths, u32 ev_index, bool bad);

	u32 bad;		/* how many slots are */
	u32 last_found;		/* by a search of all slots */
	u32 probe_cursor;
	u64 probed_ns;
	struct mrc_proven proven;
	/* For MRC_POLICY_SKIP, the laps for which each hashed EV is passed over. */
	u8 penalties[MRC_HASHED_EVS];
};

/* The lower the better. */
enum mrc_ev_rank {
	MRC_RANK_GOOD,
	MRC_RANK_PASSED_OVER,
	MRC_RANK_BAD,
	MRC_RANK_AVOIDED_PORT,
	MRC_RANK_DENIED,	/* or unverified */
};

enum mrc_ev_fate {
	MRC_FATE_DELIVERED,
	MRC_FATE_DELAYED,	/* delivered, but later than by other paths */
	MRC_FATE_MARKED,	/* delivered, through congestion */
	MRC_FATE_MARKED_QUICK,	/* likewise, but sooner than by other paths */
	MRC_FATE_TRIMMED,
	MRC_FATE_TRIMMED_LAST,	/* on the last hop, which all paths share */
	MRC_FATE_ALWAYS_SKIP,	/* the peer says that it is bad */
	MRC_FATE_LOST,		/* while packets sent later have arrived */
	MRC_FATE_TIMED_OUT,
	MRC_FATE_PORT_FULL,	/* the host's own queue has refused it */
};

static inline bool mrc_fate_is_congested(enum mrc_ev_fate report)
{
	return report == MRC_FATE_MARKED || report == MRC_FATE_MARKED_QUICK ||
	       report == MRC_FATE_TRIMMED;
}

static inline u32 mrc_entropy(u32 flow_label, u16 source_port)
{
	return flow_label << 16 | source_port;
}

static inline u32 mrc_entropy_label(u32 entropy)
{
	return entropy >> 16;
}

static inline u16 mrc_entropy_port(u32 entropy)
{
	return (u16)entropy;
}

u32 mrc_fresh_entropy(u32 *generator);

/* Bit N of avoided_ports is port N. */
static inline enum mrc_ev_rank mrc_ev_rank(const struct mrc_ev_set *paths, u32 ev_index,
					   u32 avoided_ports)
{
	const struct mrc_ev *ev = &paths->evs[ev_index];

	if (READ_ONCE(ev->denied) || READ_ONCE(paths->health[ev_index].unverified))
		return MRC_RANK_DENIED;
	if (avoided_ports >> READ_ONCE(ev->port) & 1)
		return MRC_RANK_AVOIDED_PORT;
	return READ_ONCE(paths->health[ev_index].bad) ? MRC_RANK_BAD : MRC_RANK_GOOD;
}

/* A bad slot that is due to be probed, or MRC_NO_EV. */
u32 mrc_ev_probe_due(struct mrc_ev_set *paths, u32 avoided_ports, u64 now, u64 rtt);

void mrc_ev_record(struct mrc_ev_set *paths, u32 ev_index, enum mrc_ev_fate report, u64 sent_ns);

/* The fate of a packet that was sent at sent_ns. */
static inline void mrc_ev_report(struct mrc_ev_set *paths, u32 ev_index, enum mrc_ev_fate report,
				 u64 sent_ns)
{
	struct mrc_ev_health *health = &paths->health[ev_index];

	/* Nearly always, a healthy slot has delivered once more. */
	if (report > MRC_FATE_DELAYED || READ_ONCE(health->strikes) || READ_ONCE(health->bad))
		mrc_ev_record(paths, ev_index, report, sent_ns);
	else if (paths->count > 1 && sent_ns > READ_ONCE(health->known_ns))
		WRITE_ONCE(health->known_ns, sent_ns);
}

#endif /* MRC_PROTO_EV_SET_H */
