// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What compat.h needs to know of the kernel. If the part under PROBE_X
 * compiles, MRC_HAVE_X is defined. None of this is linked into the module.
 */

#include <linux/hrtimer.h>
#include <net/flow.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

static void __maybe_unused mrc_probe(const struct ib_device_ops *ops)
{
#ifdef PROBE_HRTIMER_SETUP
	hrtimer_setup(NULL, NULL, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
#endif
#ifdef PROBE_FLOWI4_DSCP
	BUILD_BUG_ON(!sizeof_field(struct flowi4, flowi4_dscp));
#endif
#ifdef PROBE_DMAH
	ops->reg_user_mr(NULL, 0, 0, 0, 0, (struct ib_dmah *)NULL, NULL);
#endif
#ifdef PROBE_UMEM_GET_VA
	ib_umem_get_va(NULL, 0, 0, 0);
#endif
}
