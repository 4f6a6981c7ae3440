/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/mrc.yaml */
/* YNL-GEN kernel header */

#ifndef _LINUX_MRC_GEN_H
#define _LINUX_MRC_GEN_H

#include <net/netlink.h>
#include <net/genetlink.h>

#include <uapi/rdma/mrc_netlink.h>

int mrc_nl_device_get_doit(struct sk_buff *skb, struct genl_info *info);
int mrc_nl_device_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int mrc_nl_device_set_doit(struct sk_buff *skb, struct genl_info *info);

extern struct genl_family mrc_nl_family;

#endif /* _LINUX_MRC_GEN_H */
