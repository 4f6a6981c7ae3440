/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The generic netlink family; see Documentation/netlink/specs/mrc.yaml. */
#ifndef MRC_CONTROL_CONTROL_H
#define MRC_CONTROL_CONTROL_H

#include <linux/cleanup.h>

#include "control/netlink_gen.h"
#include "net/net.h"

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

/* netlink.c */

/* The counted device that the request names in its namespace, or an error pointer. */
struct mrc_device *mrc_nl_device(const struct genl_info *info);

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

int mrc_nl_init(void);
void mrc_nl_exit(void);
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
	const char *name;
	size_t size;
	enum mrc_object object;
	u16 last_attribute;	/* of a request to set it */
	/* Takes a zeroed profile. The built-in one has id 0. */
	int (*init)(struct mrc_device *dev, struct mrc_profile *profile);
	/*
	 * Takes the request's own attributes and makes the profile fit for a
	 * state, or fails and changes nothing. given is as it will be then.
	 */
	int (*change)(struct mrc_device *dev, struct mrc_profile *profile, struct genl_info *info,
		      u8 state, u32 given);
	mrc_nl_fill *put;
	void (*release)(struct mrc_device *dev, struct mrc_profile *profile);
};

extern const struct mrc_profile_ops mrc_format_ops, mrc_ev_profile_ops, mrc_cc_profile_ops;

/* These three need the profiles' mutex. */
struct mrc_profile *mrc_profile_find(struct mrc_device *dev, enum mrc_profile_kind kind, u64 id);
void mrc_profile_choose(struct mrc_device *dev, enum mrc_profile_kind kind,
			struct mrc_profile *profile);
/* Suspends and resumes the defaults as a device-set request says. */
void mrc_defaults_suspend(struct mrc_device *dev, const struct genl_info *info);

/* format.c */

struct mrc_format {
	struct mrc_profile base;
	u8 mode;		/* enum mrc_format_mode */
	u8 width_count;
	u8 widths[MRC_EV_FIELDS];
};

/* The bytes that an EV of this mode has, given that it must hold so many bits. */
u32 mrc_ev_size(enum mrc_format_mode mode, u32 bits);
u32 mrc_format_ev_size(const struct mrc_format *format);

/* ev_table.c. A table is changed under the profiles' mutex. */

/* The slots that a controller sees, and that count against the device's limit. */
static inline u32 mrc_listed_evs(const struct mrc_ev_profile *profile)
{
	return profile->config.source == MRC_EV_SOURCE_AUTO ? 0 : profile->table.count;
}

/* Makes the slots of a configuration: empty, generated, or one for each port. */
int mrc_ev_table_create(struct mrc_ev_table *table, const struct mrc_ev_config *config, u32 ports);
void mrc_ev_table_free(struct mrc_ev_table *table);
/* The next slot after one, or the first after MRC_NO_EV, that holds this EV. */
u32 mrc_ev_table_find(const struct mrc_ev_table *table, const u8 *value, u8 port, u32 after);
/* Denies, in a table that nobody uses yet, all that another denies. */
void mrc_ev_table_inherit(struct mrc_ev_table *table, const struct mrc_ev_table *old);
/* These two are safe under traffic. */
void mrc_ev_store(struct mrc_ev_profile *profile, u32 slot, const u8 *value, u8 port, bool denied);
void mrc_ev_deny(struct mrc_ev_profile *profile, u32 slot, bool denied);
/* Works out what mrc_ev_entropy() needs, after the EVs or the layout have changed. */
void mrc_ev_survey(struct mrc_ev_profile *profile);
/* Whether some slot sends this value on this port. */
bool mrc_ev_is_listed(const struct mrc_ev_profile *profile, const u8 *wire, u8 port);
/* Whether it has no bit that the format would drop. */
bool mrc_ev_fits(const struct mrc_ev_config *config, const u8 *value);

/* ev.c */

/* All that ev-get and its likes say of a slot. It need not be locked. */
int mrc_nl_put_slot(struct sk_buff *skb, const struct mrc_ev_profile *profile, u32 slot,
		    enum mrc_ev_status status);

#endif /* MRC_CONTROL_CONTROL_H */
