/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * All that the protocol engine takes from the kernel. A user-space build
 * supplies the same names from a header of its own.
 */
#ifndef MRC_PROTO_TYPES_H
#define MRC_PROTO_TYPES_H

#ifdef __KERNEL__
#include <linux/atomic.h>
#include <linux/bitfield.h>
#include <linux/bitops.h>
#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/container_of.h>
#include <linux/gcd.h>
#include <linux/log2.h>
#include <linux/math.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/overflow.h>
#include <linux/stddef.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/types.h>
#include <linux/unaligned.h>
#else
#include <mrc_kernel_shim.h>
#endif

#endif /* MRC_PROTO_TYPES_H */
