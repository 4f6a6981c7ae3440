/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/mrc.yaml */
/* YNL-GEN kernel header */

#ifndef _LINUX_MRC_GEN_H
#define _LINUX_MRC_GEN_H

#include <net/netlink.h>
#include <net/genetlink.h>

#include <uapi/rdma/mrc_netlink.h>

/* Common nested types */
extern const struct nla_policy mrc_ev_change_nl_policy[MRC_A_EV_CHANGE_SLOT + 1];
extern const struct nla_policy mrc_field_nl_policy[MRC_A_FIELD_HIGH + 1];
extern const struct nla_policy mrc_request_nl_policy[MRC_A_REQUEST_PORT_MASK + 1];

int mrc_nl_device_get_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_device_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int mrc_nl_device_set_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_link_add_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_link_del_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_port_get_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_port_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int mrc_nl_port_set_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_format_get_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_format_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int mrc_nl_format_set_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_ev_profile_get_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_ev_profile_get_dumpit(struct sk_buff *skb,
				 struct netlink_callback *cb);
int mrc_nl_ev_profile_set_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_ev_get_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_ev_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int mrc_nl_ev_set_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_cc_profile_get_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_cc_profile_get_dumpit(struct sk_buff *skb,
				 struct netlink_callback *cb);
int mrc_nl_cc_profile_set_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_qp_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int mrc_nl_path_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int mrc_nl_stats_get_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_endpoint_send_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_prefix_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int mrc_nl_prefix_set_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_prefix_del_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_address_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int mrc_nl_route_get_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_peer_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int mrc_nl_bad_path_get_dumpit(struct sk_buff *skb,
			       struct netlink_callback *cb);

enum {
	MRC_NLGRP_EV,
	MRC_NLGRP_CHANGE,
	MRC_NLGRP_PATH,
};

extern struct genl_family mrc_nl_family;

#endif /* _LINUX_MRC_GEN_H */
