/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The generic netlink family; see Documentation/netlink/specs/mrc.yaml. */
/* Within the floor: what the family's operations share. */
#ifndef MRC_CONTROL_FAMILY_H
#define MRC_CONTROL_FAMILY_H

#include <linux/cleanup.h>

#include "control/control.h"
#include "control/netlink_gen.h"
#include "datapath/datapath.h"

/* Every set of attributes begins with the name, and those of profiles go on alike. */
enum {
	MRC_A_NAME = MRC_A_DEVICE_NAME,
	MRC_A_ID = MRC_A_FORMAT_ID,
	MRC_A_STATE = MRC_A_FORMAT_STATE,
	MRC_A_EXPECTED_STATE = MRC_A_FORMAT_EXPECTED_STATE,
	MRC_A_USERS = MRC_A_FORMAT_USERS,
	MRC_A_VENDOR_CONFIG = MRC_A_FORMAT_VENDOR_CONFIG,
};

#define mrc_nl_refuse(info, attr, err, fmt, ...) ({ \
	NL_SET_ERR_MSG_ATTR_FMT((info)->extack, attr, fmt, ##__VA_ARGS__); \
	err; \
})

static inline u32 mrc_nl_u32(const struct nlattr *attr, u32 otherwise)
{
	return attr ? nla_get_u32(attr) : otherwise;
}

static inline u8 mrc_nl_u8(const struct nlattr *attr, u8 otherwise)
{
	return attr ? nla_get_u8(attr) : otherwise;
}

/* The floor's state for a device: the numbers of the latest events. */
struct mrc_events {
	/* Keeps events in the order of their numbers. Taken last, with softirqs off. */
	spinlock_t lock;
	u32 sequence[MRC_NLGRP_PATH + 1];	/* by group */
};

/* netlink.c */

/* As mrc_control_init() was given it. */
extern mrc_link_adder_t *mrc_nl_add_link;

/* The counted device that the request names in its namespace, or an error pointer. */
struct mrc_device *mrc_nl_device(const struct genl_info *info);
/* Likewise, but it may be foreign: of another namespace, with an address in this one. */
struct mrc_device *mrc_nl_visible_device(const struct genl_info *info);
/* The counted one with the lowest index from this one on, of all that are visible; or NULL. */
struct mrc_device *mrc_nl_next_device(struct net *net, unsigned long index);
bool mrc_device_is_in(const struct mrc_device *dev, const struct net *net);

/* The device's own namespace sees the QPs and peers of all. */
static inline bool mrc_nl_sees(const struct genl_info *info, const struct mrc_device *dev,
			       u64 netns_cookie)
{
	const struct net *net = genl_info_net(info);

	return net->net_cookie == netns_cookie || mrc_device_is_in(dev, net);
}

static inline void mrc_nl_put_device(struct mrc_device *dev)
{
	if (!IS_ERR_OR_NULL(dev))
		ib_device_put(&dev->ibdev);
}

DEFINE_FREE(mrc_device, struct mrc_device *, mrc_nl_put_device(_T))

/* The next attribute of a type that may repeat, or the first after NULL. */
const struct nlattr *mrc_nl_next(const struct genl_info *info, int type,
				 const struct nlattr *after);

/* Puts all of a message but the device's name. */
typedef int mrc_nl_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object);

int mrc_nl_put(struct sk_buff *skb, const struct genl_info *info, struct mrc_device *dev,
	       mrc_nl_fill *fill, const void *object);
int mrc_nl_reply(struct genl_info *info, size_t size, struct mrc_device *dev, mrc_nl_fill *fill,
		 const void *object);
int mrc_nl_refuse_port(const struct genl_info *info, const struct mrc_device *dev,
		       const struct nlattr *attr, u8 port);
/* These two also check the attribute, which may be NULL, and say what is wrong. */
int mrc_nl_ev_value(const struct genl_info *info, const struct nlattr *attr, u8 *value);
int mrc_nl_port(const struct genl_info *info, const struct mrc_device *dev,
		const struct nlattr *attr);

/* deferred.c */

/* For a handler that has deferred its request: netlink then sends no acknowledgment. */
#define MRC_NL_DEFERRED (-EINTR)

struct mrc_nl_deferred {
	struct delayed_work work;
	struct sk_buff *skb;
	struct genl_info info;	/* without attributes */
	struct netlink_ext_ack extack;
};

int mrc_nl_deferred_init(void);
void mrc_nl_deferred_exit(void);
/* Takes a zeroed one, and holds the request, its socket and its namespace. */
void mrc_nl_defer(struct mrc_nl_deferred *deferred, struct sk_buff *skb,
		  const struct genl_info *info, work_func_t finish);
void mrc_nl_run_now(struct mrc_nl_deferred *deferred);
/* Does not put off a run that is already due. */
void mrc_nl_run_after(struct mrc_nl_deferred *deferred, unsigned long delay);
/* Whether its sender has closed the socket. */
bool mrc_nl_is_abandoned(const struct mrc_nl_deferred *deferred);
/* Acknowledges it and lets go. Called by its work, once nobody can make that run again. */
void mrc_nl_complete(struct mrc_nl_deferred *deferred, int err);

/* profile.c */

struct mrc_profile_ops {
	enum mrc_object object;
	u16 last_attribute;	/* of a request to set it */
	/*
	 * Takes the request's own attributes and makes the profile fit for a
	 * state, or fails and changes nothing. given is as it will be then.
	 */
	int (*change)(struct mrc_device *dev, struct mrc_profile *profile, struct genl_info *info,
		      u8 state, u32 given);
	mrc_nl_fill *put;
};

extern const struct mrc_profile_ops mrc_format_ops, mrc_ev_profile_ops, mrc_cc_profile_ops;

/* endpoint.c */

/* Takes a zeroed request. index is its place in its batch. */
int mrc_nl_read_request(struct genl_info *info, struct mrc_device *dev, const struct nlattr *nest,
			u32 index, struct mrc_endpoint_request *request);

/* ev.c */

/* All that ev-get and its likes say of a slot. It need not be locked. */
int mrc_nl_put_slot(struct sk_buff *skb, const struct mrc_ev_profile *profile, u32 slot,
		    enum mrc_ev_status status);

#endif /* MRC_CONTROL_FAMILY_H */
