/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The driver is written for the newest kernel. Out of tree, Kbuild puts this
 * before each of its files, to supply what an older kernel lacks. Kernels are
 * told apart by what they have, not by their versions, as distributions
 * backport. It includes little, so that it hides no missing #include.
 */
#ifndef MRC_COMPAT_H
#define MRC_COMPAT_H

#include <linux/types.h>

#include "crc.h"
/* MRC_HAVE_*, made from probes.c. */
#include "probed.h"

#define crc32_le mrc_crc32_le

/* module.c has the real entry points, as the CRC must outlast the driver. */
#define init_module mrc_driver_init
#define cleanup_module mrc_driver_exit

#ifndef MRC_HAVE_HRTIMER_SETUP
#define hrtimer_setup(timer, callback, clock, mode)	\
	do {						\
		struct hrtimer *__timer = (timer);	\
							\
		hrtimer_init(__timer, clock, mode);	\
		__timer->function = (callback);		\
	} while (0)
#endif

#ifndef MRC_HAVE_FLOWI4_DSCP
#define flowi4_dscp flowi4_tos

/* That field is a plain byte, so dscp_t must be one to sparse too. */
#ifdef __CHECKER__
#undef __bitwise
#define __bitwise
#include <net/inet_dscp.h>
#undef __bitwise
#define __bitwise __attribute__((bitwise))
#endif
#endif

#ifndef MRC_HAVE_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

#ifndef MRC_HAVE_DMAH
struct ib_dmah;
struct ib_pd;
struct ib_udata;

struct ib_mr *mrc_reg_user_mr_dmah(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				   struct ib_dmah *dmah, struct ib_udata *udata);

static inline struct ib_mr *mrc_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					    int access, struct ib_udata *udata)
{
	return mrc_reg_user_mr_dmah(pd, start, length, iova, access, NULL, udata);
}

/* Renames the driver's function. Its table of verbs has the bare name, and so gets the above. */
#define mrc_reg_user_mr(...) mrc_reg_user_mr_dmah(__VA_ARGS__)
#endif

#endif /* MRC_COMPAT_H */
