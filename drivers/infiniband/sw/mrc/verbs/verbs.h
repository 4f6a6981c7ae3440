/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The calls of the RDMA core. Each parses and checks its input, and calls down. */
#ifndef MRC_VERBS_VERBS_H
#define MRC_VERBS_VERBS_H

#include "base/base.h"

/* Gives the device its operations. */
int mrc_verbs_create(struct mrc_device *dev);
/* The core has destroyed all objects and removed all GIDs. */
void mrc_verbs_destroy(struct mrc_device *dev);

#endif /* MRC_VERBS_VERBS_H */
