/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The top floor, which puts devices together. */
#ifndef MRC_DEVICE_H
#define MRC_DEVICE_H

#include "control/control.h"
#include "net/net.h"

extern const struct mrc_net_client mrc_device_client;

int mrc_links_init(void);
void mrc_links_exit(void);
mrc_link_adder_t mrc_link_add;

#endif /* MRC_DEVICE_H */
