// SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/mrc.yaml */
/* YNL-GEN kernel source */

#include <net/netlink.h>
#include <net/genetlink.h>

#include "netlink_gen.h"

#include <uapi/rdma/mrc_netlink.h>

/* Common nested types */
const struct nla_policy mrc_ev_change_nl_policy[MRC_A_EV_CHANGE_SLOT + 1] = {
	[MRC_A_EV_CHANGE_VALUE] = { .type = NLA_BINARY, },
	[MRC_A_EV_CHANGE_PORT] = NLA_POLICY_MAX(NLA_U8, 8),
	[MRC_A_EV_CHANGE_NEW_VALUE] = { .type = NLA_BINARY, },
	[MRC_A_EV_CHANGE_NEW_PORT] = NLA_POLICY_MAX(NLA_U8, 8),
	[MRC_A_EV_CHANGE_STATUS] = NLA_POLICY_MAX(NLA_U8, 4),
	[MRC_A_EV_CHANGE_ALL_COPIES] = { .type = NLA_FLAG, },
	[MRC_A_EV_CHANGE_SLOT] = { .type = NLA_U32, },
};

const struct nla_policy mrc_field_nl_policy[MRC_A_FIELD_HIGH + 1] = {
	[MRC_A_FIELD_WIDTH] = { .type = NLA_U32, },
	[MRC_A_FIELD_INIT] = { .type = NLA_U32, },
	[MRC_A_FIELD_MASK] = { .type = NLA_U32, },
	[MRC_A_FIELD_LOW] = { .type = NLA_U32, },
	[MRC_A_FIELD_HIGH] = { .type = NLA_U32, },
};

const struct nla_policy mrc_request_nl_policy[MRC_A_REQUEST_PORT_MASK + 1] = {
	[MRC_A_REQUEST_LOCAL] = NLA_POLICY_EXACT_LEN(16),
	[MRC_A_REQUEST_REMOTE] = NLA_POLICY_EXACT_LEN(16),
	[MRC_A_REQUEST_MODE] = NLA_POLICY_MAX(NLA_U8, 2),
	[MRC_A_REQUEST_VALUE] = { .type = NLA_BINARY, },
	[MRC_A_REQUEST_PORT] = NLA_POLICY_MAX(NLA_U8, 8),
	[MRC_A_REQUEST_PORT_MASK] = { .type = NLA_U32, },
};

/* MRC_CMD_DEVICE_GET - do */
static const struct nla_policy mrc_device_get_nl_policy[MRC_A_DEVICE_NAME + 1] = {
	[MRC_A_DEVICE_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_DEVICE_SET - do */
static const struct nla_policy mrc_device_set_nl_policy[MRC_A_DEVICE_MRC_ONLY + 1] = {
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
	[MRC_A_DEVICE_DEFAULT_EV_PROFILE] = { .type = NLA_UINT, },
	[MRC_A_DEVICE_DEFAULT_CC_PROFILE] = { .type = NLA_UINT, },
	[MRC_A_DEVICE_SUSPENDED_DEFAULTS] = NLA_POLICY_MASK(NLA_U32, 0x3),
	[MRC_A_DEVICE_MRC_ONLY] = NLA_POLICY_MAX(NLA_U8, 1),
};

/* MRC_CMD_LINK_ADD - do */
static const struct nla_policy mrc_link_add_nl_policy[MRC_A_DEVICE_SUSPENDED_DEFAULTS + 1] = {
	[MRC_A_DEVICE_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_DEVICE_PORT_IFINDEX] = { .type = NLA_U32, },
	[MRC_A_DEVICE_SUSPENDED_DEFAULTS] = NLA_POLICY_MASK(NLA_U32, 0x3),
};

/* MRC_CMD_LINK_DEL - do */
static const struct nla_policy mrc_link_del_nl_policy[MRC_A_DEVICE_NAME + 1] = {
	[MRC_A_DEVICE_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_PORT_GET - do */
static const struct nla_policy mrc_port_get_do_nl_policy[MRC_A_PORT_PORT + 1] = {
	[MRC_A_PORT_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_PORT_PORT] = NLA_POLICY_MAX(NLA_U8, 8),
};

/* MRC_CMD_PORT_GET - dump */
static const struct nla_policy mrc_port_get_dump_nl_policy[MRC_A_PORT_NAME + 1] = {
	[MRC_A_PORT_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_PORT_SET - do */
static const struct nla_policy mrc_port_set_nl_policy[MRC_A_PORT_ENABLED + 1] = {
	[MRC_A_PORT_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_PORT_PORT] = NLA_POLICY_MAX(NLA_U8, 8),
	[MRC_A_PORT_ENABLED] = NLA_POLICY_MAX(NLA_U8, 1),
};

/* MRC_CMD_FORMAT_GET - do */
static const struct nla_policy mrc_format_get_do_nl_policy[MRC_A_FORMAT_ID + 1] = {
	[MRC_A_FORMAT_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_FORMAT_ID] = { .type = NLA_UINT, },
};

/* MRC_CMD_FORMAT_GET - dump */
static const struct nla_policy mrc_format_get_dump_nl_policy[MRC_A_FORMAT_NAME + 1] = {
	[MRC_A_FORMAT_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_FORMAT_SET - do */
static const struct nla_policy mrc_format_set_nl_policy[MRC_A_FORMAT_WIDTHS + 1] = {
	[MRC_A_FORMAT_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_FORMAT_ID] = { .type = NLA_UINT, },
	[MRC_A_FORMAT_STATE] = NLA_POLICY_MAX(NLA_U8, 2),
	[MRC_A_FORMAT_EXPECTED_STATE] = NLA_POLICY_MAX(NLA_U8, 2),
	[MRC_A_FORMAT_VENDOR_CONFIG] = NLA_POLICY_EXACT_LEN(128),
	[MRC_A_FORMAT_MODE] = NLA_POLICY_MAX(NLA_U8, 2),
	[MRC_A_FORMAT_WIDTHS] = { .type = NLA_BINARY, },
};

/* MRC_CMD_EV_PROFILE_GET - do */
static const struct nla_policy mrc_ev_profile_get_do_nl_policy[MRC_A_EV_PROFILE_ID + 1] = {
	[MRC_A_EV_PROFILE_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_EV_PROFILE_ID] = { .type = NLA_UINT, },
};

/* MRC_CMD_EV_PROFILE_GET - dump */
static const struct nla_policy mrc_ev_profile_get_dump_nl_policy[MRC_A_EV_PROFILE_NAME + 1] = {
	[MRC_A_EV_PROFILE_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_EV_PROFILE_SET - do */
static const struct nla_policy mrc_ev_profile_set_nl_policy[MRC_A_EV_PROFILE_POLICY + 1] = {
	[MRC_A_EV_PROFILE_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_EV_PROFILE_ID] = { .type = NLA_UINT, },
	[MRC_A_EV_PROFILE_STATE] = NLA_POLICY_MAX(NLA_U8, 2),
	[MRC_A_EV_PROFILE_EXPECTED_STATE] = NLA_POLICY_MAX(NLA_U8, 2),
	[MRC_A_EV_PROFILE_VENDOR_CONFIG] = NLA_POLICY_EXACT_LEN(128),
	[MRC_A_EV_PROFILE_SOURCE] = NLA_POLICY_MAX(NLA_U8, 2),
	[MRC_A_EV_PROFILE_FORMAT] = { .type = NLA_UINT, },
	[MRC_A_EV_PROFILE_COUNT] = { .type = NLA_U32, },
	[MRC_A_EV_PROFILE_MIN_ACTIVE] = { .type = NLA_U32, },
	[MRC_A_EV_PROFILE_EVENT_MASK] = NLA_POLICY_MASK(NLA_U32, 0x3),
	[MRC_A_EV_PROFILE_SEED] = { .type = NLA_U32, },
	[MRC_A_EV_PROFILE_FIELD] = NLA_POLICY_NESTED(mrc_field_nl_policy),
	[MRC_A_EV_PROFILE_NO_FIELDS] = { .type = NLA_FLAG, },
	[MRC_A_EV_PROFILE_POLICY] = NLA_POLICY_MAX(NLA_U8, 3),
};

/* MRC_CMD_EV_GET - do */
static const struct nla_policy mrc_ev_get_do_nl_policy[MRC_A_EV_PORT + 1] = {
	[MRC_A_EV_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_EV_PROFILE] = { .type = NLA_UINT, },
	[MRC_A_EV_VALUE] = { .type = NLA_BINARY, },
	[MRC_A_EV_PORT] = NLA_POLICY_MAX(NLA_U8, 8),
};

/* MRC_CMD_EV_GET - dump */
static const struct nla_policy mrc_ev_get_dump_nl_policy[MRC_A_EV_PROFILE + 1] = {
	[MRC_A_EV_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_EV_PROFILE] = { .type = NLA_UINT, },
};

/* MRC_CMD_EV_SET - do */
static const struct nla_policy mrc_ev_set_nl_policy[MRC_A_EV_CHANGE + 1] = {
	[MRC_A_EV_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_EV_PROFILE] = { .type = NLA_UINT, },
	[MRC_A_EV_CHANGE] = NLA_POLICY_NESTED(mrc_ev_change_nl_policy),
};

/* MRC_CMD_CC_PROFILE_GET - do */
static const struct nla_policy mrc_cc_profile_get_do_nl_policy[MRC_A_CC_PROFILE_ID + 1] = {
	[MRC_A_CC_PROFILE_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_CC_PROFILE_ID] = { .type = NLA_UINT, },
};

/* MRC_CMD_CC_PROFILE_GET - dump */
static const struct nla_policy mrc_cc_profile_get_dump_nl_policy[MRC_A_CC_PROFILE_NAME + 1] = {
	[MRC_A_CC_PROFILE_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_CC_PROFILE_SET - do */
static const struct nla_policy mrc_cc_profile_set_nl_policy[MRC_A_CC_PROFILE_MAX_MD_JUMP + 1] = {
	[MRC_A_CC_PROFILE_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_CC_PROFILE_ID] = { .type = NLA_UINT, },
	[MRC_A_CC_PROFILE_STATE] = NLA_POLICY_MAX(NLA_U8, 2),
	[MRC_A_CC_PROFILE_EXPECTED_STATE] = NLA_POLICY_MAX(NLA_U8, 2),
	[MRC_A_CC_PROFILE_VENDOR_CONFIG] = NLA_POLICY_EXACT_LEN(128),
	[MRC_A_CC_PROFILE_ALGORITHM] = NLA_POLICY_MAX(NLA_U8, 2),
	[MRC_A_CC_PROFILE_BASE_RTT_NS] = { .type = NLA_U32, },
	[MRC_A_CC_PROFILE_TARGET_DELAY_NS] = { .type = NLA_U32, },
	[MRC_A_CC_PROFILE_MAX_CWND] = { .type = NLA_U32, },
	[MRC_A_CC_PROFILE_ADJUST_BYTES] = { .type = NLA_U32, },
	[MRC_A_CC_PROFILE_ADJUST_PERIOD_NS] = { .type = NLA_U32, },
	[MRC_A_CC_PROFILE_QA_THRESHOLD_NS] = { .type = NLA_U32, },
	[MRC_A_CC_PROFILE_QA_GATE] = NLA_POLICY_MAX(NLA_U8, 31),
	[MRC_A_CC_PROFILE_DISABLE_QA] = NLA_POLICY_MAX(NLA_U8, 1),
	[MRC_A_CC_PROFILE_FI] = { .type = NLA_UINT, },
	[MRC_A_CC_PROFILE_ETA] = { .type = NLA_UINT, },
	[MRC_A_CC_PROFILE_FI_SCALE] = { .type = NLA_UINT, },
	[MRC_A_CC_PROFILE_GAMMA] = { .type = NLA_UINT, },
	[MRC_A_CC_PROFILE_MAX_MD_JUMP] = { .type = NLA_UINT, },
};

/* MRC_CMD_QP_GET - dump */
static const struct nla_policy mrc_qp_get_nl_policy[MRC_A_QP_NAME + 1] = {
	[MRC_A_QP_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_PATH_GET - dump */
static const struct nla_policy mrc_path_get_nl_policy[MRC_A_EV_QPN + 1] = {
	[MRC_A_EV_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_EV_QPN] = { .type = NLA_U32, },
};

/* MRC_CMD_STATS_GET - do */
static const struct nla_policy mrc_stats_get_nl_policy[MRC_A_STATS_NAME + 1] = {
	[MRC_A_STATS_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_ENDPOINT_SEND - do */
static const struct nla_policy mrc_endpoint_send_nl_policy[MRC_A_ENDPOINT_RECEIPTS + 1] = {
	[MRC_A_ENDPOINT_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_ENDPOINT_KIND] = NLA_POLICY_MAX(NLA_U8, 1),
	[MRC_A_ENDPOINT_DSCP] = NLA_POLICY_MAX(NLA_U8, 63),
	[MRC_A_ENDPOINT_TIMEOUT_US] = { .type = NLA_U32, },
	[MRC_A_ENDPOINT_REQUEST] = NLA_POLICY_NESTED(mrc_request_nl_policy),
	[MRC_A_ENDPOINT_RATE] = NLA_POLICY_MIN(NLA_U32, 100),
	[MRC_A_ENDPOINT_RECEIPTS] = { .type = NLA_FLAG, },
};

/* MRC_CMD_PREFIX_GET - dump */
static const struct nla_policy mrc_prefix_get_nl_policy[MRC_A_PREFIX_NAME + 1] = {
	[MRC_A_PREFIX_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_PREFIX_SET - do */
static const struct nla_policy mrc_prefix_set_nl_policy[MRC_A_PREFIX_EV_PROFILE + 1] = {
	[MRC_A_PREFIX_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_PREFIX_ADDRESS] = NLA_POLICY_EXACT_LEN(16),
	[MRC_A_PREFIX_LENGTH] = NLA_POLICY_MAX(NLA_U8, 128),
	[MRC_A_PREFIX_EV_PROFILE] = { .type = NLA_UINT, },
};

/* MRC_CMD_PREFIX_DEL - do */
static const struct nla_policy mrc_prefix_del_nl_policy[MRC_A_PREFIX_LENGTH + 1] = {
	[MRC_A_PREFIX_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_PREFIX_ADDRESS] = NLA_POLICY_EXACT_LEN(16),
	[MRC_A_PREFIX_LENGTH] = NLA_POLICY_MAX(NLA_U8, 128),
};

/* MRC_CMD_ADDRESS_GET - dump */
static const struct nla_policy mrc_address_get_nl_policy[MRC_A_ADDRESS_NAME + 1] = {
	[MRC_A_ADDRESS_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_ROUTE_GET - do */
static const struct nla_policy mrc_route_get_nl_policy[MRC_A_ENDPOINT_REQUEST + 1] = {
	[MRC_A_ENDPOINT_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
	[MRC_A_ENDPOINT_REQUEST] = NLA_POLICY_NESTED(mrc_request_nl_policy),
};

/* MRC_CMD_PEER_GET - dump */
static const struct nla_policy mrc_peer_get_nl_policy[MRC_A_PEER_NAME + 1] = {
	[MRC_A_PEER_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* MRC_CMD_BAD_PATH_GET - dump */
static const struct nla_policy mrc_bad_path_get_nl_policy[MRC_A_EV_NAME + 1] = {
	[MRC_A_EV_NAME] = { .type = NLA_NUL_STRING, .len = 63, },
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
		.maxattr	= MRC_A_DEVICE_MRC_ONLY,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_LINK_ADD,
		.doit		= mrc_nl_link_add_doit,
		.policy		= mrc_link_add_nl_policy,
		.maxattr	= MRC_A_DEVICE_SUSPENDED_DEFAULTS,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_LINK_DEL,
		.doit		= mrc_nl_link_del_doit,
		.policy		= mrc_link_del_nl_policy,
		.maxattr	= MRC_A_DEVICE_NAME,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_PORT_GET,
		.doit		= mrc_nl_port_get_doit,
		.policy		= mrc_port_get_do_nl_policy,
		.maxattr	= MRC_A_PORT_PORT,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_PORT_GET,
		.dumpit		= mrc_nl_port_get_dumpit,
		.policy		= mrc_port_get_dump_nl_policy,
		.maxattr	= MRC_A_PORT_NAME,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= MRC_CMD_PORT_SET,
		.doit		= mrc_nl_port_set_doit,
		.policy		= mrc_port_set_nl_policy,
		.maxattr	= MRC_A_PORT_ENABLED,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_FORMAT_GET,
		.doit		= mrc_nl_format_get_doit,
		.policy		= mrc_format_get_do_nl_policy,
		.maxattr	= MRC_A_FORMAT_ID,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_FORMAT_GET,
		.dumpit		= mrc_nl_format_get_dumpit,
		.policy		= mrc_format_get_dump_nl_policy,
		.maxattr	= MRC_A_FORMAT_NAME,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= MRC_CMD_FORMAT_SET,
		.doit		= mrc_nl_format_set_doit,
		.policy		= mrc_format_set_nl_policy,
		.maxattr	= MRC_A_FORMAT_WIDTHS,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_EV_PROFILE_GET,
		.doit		= mrc_nl_ev_profile_get_doit,
		.policy		= mrc_ev_profile_get_do_nl_policy,
		.maxattr	= MRC_A_EV_PROFILE_ID,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_EV_PROFILE_GET,
		.dumpit		= mrc_nl_ev_profile_get_dumpit,
		.policy		= mrc_ev_profile_get_dump_nl_policy,
		.maxattr	= MRC_A_EV_PROFILE_NAME,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= MRC_CMD_EV_PROFILE_SET,
		.doit		= mrc_nl_ev_profile_set_doit,
		.policy		= mrc_ev_profile_set_nl_policy,
		.maxattr	= MRC_A_EV_PROFILE_POLICY,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_EV_GET,
		.doit		= mrc_nl_ev_get_doit,
		.policy		= mrc_ev_get_do_nl_policy,
		.maxattr	= MRC_A_EV_PORT,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_EV_GET,
		.dumpit		= mrc_nl_ev_get_dumpit,
		.policy		= mrc_ev_get_dump_nl_policy,
		.maxattr	= MRC_A_EV_PROFILE,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= MRC_CMD_EV_SET,
		.doit		= mrc_nl_ev_set_doit,
		.policy		= mrc_ev_set_nl_policy,
		.maxattr	= MRC_A_EV_CHANGE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_CC_PROFILE_GET,
		.doit		= mrc_nl_cc_profile_get_doit,
		.policy		= mrc_cc_profile_get_do_nl_policy,
		.maxattr	= MRC_A_CC_PROFILE_ID,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_CC_PROFILE_GET,
		.dumpit		= mrc_nl_cc_profile_get_dumpit,
		.policy		= mrc_cc_profile_get_dump_nl_policy,
		.maxattr	= MRC_A_CC_PROFILE_NAME,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= MRC_CMD_CC_PROFILE_SET,
		.doit		= mrc_nl_cc_profile_set_doit,
		.policy		= mrc_cc_profile_set_nl_policy,
		.maxattr	= MRC_A_CC_PROFILE_MAX_MD_JUMP,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_QP_GET,
		.dumpit		= mrc_nl_qp_get_dumpit,
		.policy		= mrc_qp_get_nl_policy,
		.maxattr	= MRC_A_QP_NAME,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= MRC_CMD_PATH_GET,
		.dumpit		= mrc_nl_path_get_dumpit,
		.policy		= mrc_path_get_nl_policy,
		.maxattr	= MRC_A_EV_QPN,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= MRC_CMD_STATS_GET,
		.doit		= mrc_nl_stats_get_doit,
		.policy		= mrc_stats_get_nl_policy,
		.maxattr	= MRC_A_STATS_NAME,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_ENDPOINT_SEND,
		.doit		= mrc_nl_endpoint_send_doit,
		.policy		= mrc_endpoint_send_nl_policy,
		.maxattr	= MRC_A_ENDPOINT_RECEIPTS,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_PREFIX_GET,
		.dumpit		= mrc_nl_prefix_get_dumpit,
		.policy		= mrc_prefix_get_nl_policy,
		.maxattr	= MRC_A_PREFIX_NAME,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= MRC_CMD_PREFIX_SET,
		.doit		= mrc_nl_prefix_set_doit,
		.policy		= mrc_prefix_set_nl_policy,
		.maxattr	= MRC_A_PREFIX_EV_PROFILE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_PREFIX_DEL,
		.doit		= mrc_nl_prefix_del_doit,
		.policy		= mrc_prefix_del_nl_policy,
		.maxattr	= MRC_A_PREFIX_LENGTH,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_ADDRESS_GET,
		.dumpit		= mrc_nl_address_get_dumpit,
		.policy		= mrc_address_get_nl_policy,
		.maxattr	= MRC_A_ADDRESS_NAME,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= MRC_CMD_ROUTE_GET,
		.doit		= mrc_nl_route_get_doit,
		.policy		= mrc_route_get_nl_policy,
		.maxattr	= MRC_A_ENDPOINT_REQUEST,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= MRC_CMD_PEER_GET,
		.dumpit		= mrc_nl_peer_get_dumpit,
		.policy		= mrc_peer_get_nl_policy,
		.maxattr	= MRC_A_PEER_NAME,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= MRC_CMD_BAD_PATH_GET,
		.dumpit		= mrc_nl_bad_path_get_dumpit,
		.policy		= mrc_bad_path_get_nl_policy,
		.maxattr	= MRC_A_EV_NAME,
		.flags		= GENL_CMD_CAP_DUMP,
	},
};

static const struct genl_multicast_group mrc_nl_mcgrps[] = {
	[MRC_NLGRP_EV] = { "ev", },
	[MRC_NLGRP_CHANGE] = { "change", },
	[MRC_NLGRP_PATH] = { "path", },
};

struct genl_family mrc_nl_family __ro_after_init = {
	.name		= MRC_FAMILY_NAME,
	.version	= MRC_FAMILY_VERSION,
	.netnsok	= true,
	.parallel_ops	= true,
	.module		= THIS_MODULE,
	.split_ops	= mrc_nl_ops,
	.n_split_ops	= ARRAY_SIZE(mrc_nl_ops),
	.mcgrps		= mrc_nl_mcgrps,
	.n_mcgrps	= ARRAY_SIZE(mrc_nl_mcgrps),
};
