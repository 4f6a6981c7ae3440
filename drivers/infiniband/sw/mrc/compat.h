/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Differences between the kernels that the driver builds against. */
#ifndef MRC_TOP_COMPAT_H
#define MRC_TOP_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/version.h>

/* Before 6.14, only the crypto API reaches x86's carry-less multiply. */
#define MRC_CRC32_NEEDS_SHASH (LINUX_VERSION_CODE < KERNEL_VERSION(6, 14, 0))

static inline void mrc_hrtimer_setup(struct hrtimer *timer,
				     enum hrtimer_restart (*function)(struct hrtimer *))
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	timer->function = function;
#else
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
#endif
}

#endif /* MRC_TOP_COMPAT_H */
