/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Path choice (spec 9.3). The engine chooses among slots, each of which stands
 * for an entropy value (EV) on one port; only the host knows the values. It
 * also draws fresh entropy, for the slots that stand for a whole port.
 *
 * Entropy is the low 16 bits of the flow label above the UDP source port, as a
 * SACK echoes it (spec 7.5.2.1).
 */
#ifndef MRC_PROTO_PATH_H
#define MRC_PROTO_PATH_H

#include "proto/types.h"

#define MRC_NO_SLOT (~0U)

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
};

/*
 * The slots towards one peer. Its QPs share them without a lock: a lost update
 * costs a hint at most, as bad is written by judge() alone.
 */
struct mrc_paths {
	const struct mrc_ev *evs;
	struct mrc_ev_health *health;
	const u32 *allowed_ports;	/* those with a slot that is not denied */
	u32 count;		/* 1 to 65536 */
	u32 bad;		/* how many are */
	u32 last_found;		/* by a search of all slots */
	u32 probe_cursor;
	u64 probed_ns;
	/* The host sets or clears a slot's bad and counts it, or declines. */
	void (*judge)(struct mrc_paths *paths, u32 slot, bool bad);
};

/* One half of a QP, walking over span slots from base. */
struct mrc_path {
	struct mrc_paths *paths;
	u32 generator;
	u32 base;
	u32 span;
	u32 position;
	u32 stride;
	u32 left;		/* of this lap */
};

enum mrc_path_report {
	MRC_PATH_DELIVERED,
	MRC_PATH_MARKED,	/* delivered, through congestion */
	MRC_PATH_TRIMMED,
	MRC_PATH_TRIMMED_LAST,	/* on the last hop, which all paths share */
	MRC_PATH_SHUNNED,	/* the peer says that it is bad */
	MRC_PATH_LOST,		/* while packets sent later have arrived */
	MRC_PATH_TIMED_OUT,
	MRC_PATH_PORT_FULL,	/* the host's own queue has refused it */
};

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

/* sharers is the number of QPs that divide the slots among them, or 0. */
void mrc_path_init(struct mrc_path *path, struct mrc_paths *paths, u32 seed, u32 sharers);

/*
 * Both return the best slot that they find, even a denied one if there is no
 * other: the host must check. Bit N of avoided_ports is port N.
 */
u32 mrc_path_for_request(struct mrc_path *path, u32 avoided_ports, u32 failed_slot);
u32 mrc_path_for_reply(struct mrc_path *path, u32 avoided_ports, u8 arrival_port);

/* A bad slot that is due to be probed, or MRC_NO_SLOT. */
u32 mrc_paths_probe_due(struct mrc_paths *paths, u32 avoided_ports, u64 now, u64 rtt);

/* The fate of a packet that was sent at sent_ns. */
void mrc_paths_report(struct mrc_paths *paths, u32 slot, enum mrc_path_report report, u64 sent_ns);

#endif /* MRC_PROTO_PATH_H */
