/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What an administrator can change about a device. */
#ifndef MRC_BASE_SETTINGS_H
#define MRC_BASE_SETTINGS_H

#include <linux/rcupdate.h>
#include <uapi/rdma/mrc_netlink.h>

#include "proto/proto.h"

/* Spec 7.5.5.1. */
enum mrc_code_point {
	MRC_DSCP_NO_TRIM,	/* unset: the QP's traffic class */
	MRC_DSCP_TRIMMABLE,	/* unset: as MRC_DSCP_NO_TRIM */
	MRC_DSCP_RESEND,	/* unset: as the first send */
	MRC_DSCP_TRIMMED,
	MRC_DSCP_TRIMMED_LASTHOP,
	MRC_DSCP_CONTROL,
	MRC_CODE_POINTS
};

/* The rates are per MRC_CHAOS_ALWAYS packets. */
struct mrc_chaos_settings {
	u32 seed;
	u32 drop;
	u32 duplicate;
	u32 reorder;
	u32 nack;
	u32 delay_us;
	u8 nack_reason;
};

/* Never changed once published: a change replaces the whole. */
struct mrc_settings {
	struct mrc_responder_policy responder;
	struct mrc_chaos_settings chaos;
	u16 udp_port;
	u8 dscp[MRC_CODE_POINTS];
	bool mrc_only;		/* new RC QPs are of MRC_QP_KIND_MRC */
	struct rcu_head rcu;
};

/* All but the UDP port, which is a parameter of the module. */
extern const struct mrc_settings mrc_default_settings;

/* Why a device cannot have these settings, or NULL. */
const char *mrc_settings_fault(const struct mrc_settings *settings);

static inline bool mrc_settings_has_chaos(const struct mrc_settings *settings)
{
	const struct mrc_chaos_settings *chaos = &settings->chaos;

	return chaos->drop | chaos->duplicate | chaos->reorder | chaos->nack;
}

static inline u8 mrc_settings_dscp_or(const struct mrc_settings *settings,
				      enum mrc_code_point point, u8 otherwise)
{
	return settings->dscp[point] == MRC_DSCP_UNSET ? otherwise : settings->dscp[point];
}

/* The NACK reason if a switch gives this DSCP to what it trims, else 0. */
static inline u8 mrc_settings_trim_reason(const struct mrc_settings *settings, u8 dscp)
{
	if (dscp == settings->dscp[MRC_DSCP_TRIMMED])
		return MRC_NACK_TRIMMED;
	if (dscp == settings->dscp[MRC_DSCP_TRIMMED_LASTHOP])
		return MRC_NACK_TRIMMED_LASTHOP;
	return MRC_NACK_NONE;
}

#endif /* MRC_BASE_SETTINGS_H */
