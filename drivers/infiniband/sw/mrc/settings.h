/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What an administrator can change about a device. */
#ifndef MRC_TOP_SETTINGS_H
#define MRC_TOP_SETTINGS_H

#include <linux/rcupdate.h>

#include "proto/receiver.h"

#define MRC_DEFAULT_UDP_PORT 4971
/* A data code point that follows the next more general one. */
#define MRC_DSCP_UNSET 0xff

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

/* Never changed once published: a change replaces the whole. */
struct mrc_settings {
	struct mrc_receiver_policy responder;
	u16 udp_port;
	u8 dscp[MRC_CODE_POINTS];
	struct rcu_head rcu;
};

/* The NACK reason if a switch gives this DSCP to what it trims, else 0. */
static inline u8 mrc_settings_trim_reason(const struct mrc_settings *settings, u8 dscp)
{
	if (dscp == settings->dscp[MRC_DSCP_TRIMMED])
		return MRC_NACK_TRIMMED;
	if (dscp == settings->dscp[MRC_DSCP_TRIMMED_LASTHOP])
		return MRC_NACK_TRIMMED_LASTHOP;
	return MRC_NACK_NONE;
}

#endif /* MRC_TOP_SETTINGS_H */
