/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The netlink family "mrc". Each operation parses and checks its request, and calls down. */
#ifndef MRC_CONTROL_CONTROL_H
#define MRC_CONTROL_CONTROL_H

#include <net/netlink.h>

#include "paths/paths.h"

/* Makes a device. It says why it refuses in extack or, without one, in the log. */
typedef int mrc_link_adder_t(const char *name, struct net_device *const *netdevs, u32 count,
			   u32 suspended_defaults, struct netlink_ext_ack *extack);

int mrc_control_init(mrc_link_adder_t *add_link);
/* All devices must be gone. */
void mrc_control_exit(void);

int mrc_events_create(struct mrc_device *dev);
void mrc_events_destroy(struct mrc_device *dev);

extern const struct mrc_paths_client mrc_path_events;

/* These do not sleep. */
void mrc_notify_change(struct mrc_device *dev, enum mrc_object object, u64 id, u8 state);
/* A device is going. net is NULL, or the namespace that its last netdev is leaving. */
void mrc_notify_removal(struct mrc_device *dev, struct net *net);

#endif /* MRC_CONTROL_CONTROL_H */
