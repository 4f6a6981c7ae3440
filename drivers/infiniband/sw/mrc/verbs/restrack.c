// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What `rdma resource show qp -dd` adds to a QP. */

#include <linux/inet.h>
#include <rdma/restrack.h>

#include "verbs/ops.h"

static int mrc_res_put_address(struct sk_buff *msg, const char *name,
			       const struct in6_addr *address)
{
	char text[INET6_ADDRSTRLEN];

	snprintf(text, sizeof(text), "%pI6c", address);
	return rdma_nl_put_driver_string(msg, name, text);
}

static int mrc_res_put_connection(struct sk_buff *msg, const struct mrc_qp_info *info)
{
	return mrc_res_put_address(msg, "local", &info->local) ?:
	       mrc_res_put_address(msg, "remote", &info->remote) ?:
	       rdma_nl_put_driver_u64(msg, "ev_profile", info->ev_profile) ?:
	       rdma_nl_put_driver_u64(msg, "cc_profile", info->cc_profile);
}

static int mrc_res_put_requester(struct sk_buff *msg, const struct mrc_requester_info *info)
{
	return rdma_nl_put_driver_string(msg, "cc", info->cc.name) ?:
	       rdma_nl_put_driver_string(msg, "recovery", info->state) ?:
	       rdma_nl_put_driver_u32(msg, "evs", info->ev_count) ?:
	       rdma_nl_put_driver_u32(msg, "window", info->cc.window) ?:
	       rdma_nl_put_driver_u32(msg, "inflight", info->inflight) ?:
	       rdma_nl_put_driver_u64(msg, "srtt_ns", info->srtt_ns) ?:
	       rdma_nl_put_driver_u64(msg, "base_rtt_ns", info->cc.base_rtt_ns) ?:
	       rdma_nl_put_driver_u64(msg, "packets", info->packets) ?:
	       rdma_nl_put_driver_u64(msg, "resends", info->resends);
}

int mrc_fill_res_qp_entry(struct sk_buff *msg, struct ib_qp *ibqp)
{
	static const char *const kinds[] = {
		[MRC_QP_KIND_RC] = "rc",
		[MRC_QP_KIND_MRC] = "mrc",
		[MRC_QP_KIND_UD] = "ud",
	};
	struct nlattr *table = nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);
	struct mrc_qp_info info;

	if (!table)
		return -EMSGSIZE;

	mrc_qp_query(to_mrc_verbs_qp(ibqp)->qp, &info);
	if (rdma_nl_put_driver_string(msg, "kind", kinds[info.kind]) ||
	    (info.connected && mrc_res_put_connection(msg, &info)) ||
	    (info.sends && mrc_res_put_requester(msg, &info.requester))) {
		nla_nest_cancel(msg, table);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, table);
	return 0;
}
