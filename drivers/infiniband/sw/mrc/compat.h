/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Differences between the kernels that the driver builds against. They are
 * told by what a kernel has, not by its version, as distributions backport.
 */
#ifndef MRC_COMPAT_H
#define MRC_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/netdevice.h>
#include <net/flow.h>
#include <net/inet_dscp.h>
#include <rdma/ib_verbs.h>

/* MRC_HAVE_*, made from probes.c. */
#include "probed.h"

/* Until crc32_le() got x86's carry-less multiply, only this driver had it. */
#define MRC_CRC32_NEEDS_SHASH IS_ENABLED(CONFIG_CRYPTO_CRC32_PCLMUL)

/* Whether crc32_le() is left with its tables. */
#ifdef CONFIG_X86_64
#define mrc_crc32_is_slow() (!boot_cpu_has(X86_FEATURE_PCLMULQDQ))
#else
#define mrc_crc32_is_slow() false
#endif

/* reg_user_mr() has gained a DMA handle. */
#ifdef MRC_HAVE_DMAH
#define MRC_DMAH_PARAMETER struct ib_dmah *dmah,
#define MRC_DMAH_GIVEN dmah
#else
#define MRC_DMAH_PARAMETER
#define MRC_DMAH_GIVEN false
#endif

#ifndef MRC_HAVE_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

/* Takes a reference. A device with no netdev in the namespace may or may not be found. */
static inline struct ib_device *mrc_ib_device_get_by_name(struct net *net, const char *name,
							  enum rdma_driver_id driver_id)
{
#ifdef MRC_HAVE_DEVICE_GET_BY_NAME
	return ib_device_get_by_name(name, driver_id);
#else
	struct net_device *netdev;

	guard(rcu)();
	for_each_netdev_rcu(net, netdev) {
		struct ib_device *ibdev = ib_device_get_by_netdev(netdev, driver_id);

		if (!ibdev)
			continue;
		if (!strncmp(ibdev->name, name, sizeof(ibdev->name)))
			return ibdev;
		ib_device_put(ibdev);
	}
	return NULL;
#endif
}

static inline void mrc_hrtimer_setup(struct hrtimer *timer,
				     enum hrtimer_restart (*function)(struct hrtimer *))
{
#ifdef MRC_HAVE_HRTIMER_SETUP
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	timer->function = function;
#endif
}

static inline void mrc_flowi4_set_dsfield(struct flowi4 *fl4, u8 dsfield)
{
#ifdef MRC_HAVE_FLOWI4_DSCP
	fl4->flowi4_dscp = inet_dsfield_to_dscp(dsfield);
#else
	fl4->flowi4_tos = dsfield;
#endif
}

#endif /* MRC_COMPAT_H */
