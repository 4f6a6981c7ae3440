// SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/mrc.yaml */
/* YNL-GEN kernel source */

#include <net/netlink.h>
#include <net/genetlink.h>

#include "netlink_gen.h"

#include <uapi/rdma/mrc_netlink.h>

/* MRC_CMD_DEVICE_GET - do */
static const struct nla_policy mrc_device_get_nl_policy[MRC_A_DEVICE_NAME + 1] = {
	[MRC_A_DEVICE_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_DEVICE_SET - do */
static const struct nla_policy mrc_device_set_nl_policy[MRC_A_DEVICE_CHAOS_NACK_REASON + 1] = {
	[MRC_A_DEVICE_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_DEVICE_UDP_PORT] = NLA_POLICY_MIN(NLA_U16, 1),
	[MRC_A_DEVICE_DSCP_NO_TRIM] = { .type = NLA_U8, },
	[MRC_A_DEVICE_DSCP_TRIMMABLE] = { .type = NLA_U8, },
	[MRC_A_DEVICE_DSCP_RESEND] = { .type = NLA_U8, },
	[MRC_A_DEVICE_DSCP_TRIMMED] = NLA_POLICY_MAX(NLA_U8, 63),
	[MRC_A_DEVICE_DSCP_TRIMMED_LASTHOP] = NLA_POLICY_MAX(NLA_U8, 63),
	[MRC_A_DEVICE_DSCP_CONTROL] = NLA_POLICY_MAX(NLA_U8, 63),
	[MRC_A_DEVICE_TRIM_NACKS] = NLA_POLICY_MAX(NLA_U8, 1),
	[MRC_A_DEVICE_SACK_THRESHOLD] = { .type = NLA_U32, },
	[MRC_A_DEVICE_MPR_LIMIT] = { .type = NLA_U8, },
	[MRC_A_DEVICE_WINDOW_PENALTY] = NLA_POLICY_MAX(NLA_U8, 127),
	[MRC_A_DEVICE_RESTORE_WINDOW] = NLA_POLICY_MAX(NLA_U8, 1),
	[MRC_A_DEVICE_CHAOS_SEED] = { .type = NLA_U32, },
	[MRC_A_DEVICE_CHAOS_DROP] = { .type = NLA_U32, },
	[MRC_A_DEVICE_CHAOS_DUPLICATE] = { .type = NLA_U32, },
	[MRC_A_DEVICE_CHAOS_REORDER] = { .type = NLA_U32, },
	[MRC_A_DEVICE_CHAOS_DELAY_US] = { .type = NLA_U32, },
	[MRC_A_DEVICE_CHAOS_NACK] = { .type = NLA_U32, },
	[MRC_A_DEVICE_CHAOS_NACK_REASON] = { .type = NLA_U8, },
};

/* Ops table for mrc */
static const struct genl_split_ops mrc_nl_ops[] = {
	{
		.cmd		= MRC_CMD_DEVICE_GET,
		.doit		= mrc_nl_device_get_doit,
		.policy		= mrc_device_get_nl_policy,
		.maxattr	= MRC_A_DEVICE_NAME,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd	= MRC_CMD_DEVICE_GET,
		.dumpit	= mrc_nl_device_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= MRC_CMD_DEVICE_SET,
		.doit		= mrc_nl_device_set_doit,
		.policy		= mrc_device_set_nl_policy,
		.maxattr	= MRC_A_DEVICE_CHAOS_NACK_REASON,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
};

struct genl_family mrc_nl_family __ro_after_init = {
	.name		= MRC_FAMILY_NAME,
	.version	= MRC_FAMILY_VERSION,
	.netnsok	= true,
	.parallel_ops	= true,
	.module		= THIS_MODULE,
	.split_ops	= mrc_nl_ops,
	.n_split_ops	= ARRAY_SIZE(mrc_nl_ops),
};
