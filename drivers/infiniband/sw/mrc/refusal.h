/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Copyright The Soft-MRC authors
 *
 * Names the cause of a refusal that its error number cannot convey.
 */
#ifndef MRC_REFUSAL_H
#define MRC_REFUSAL_H

#include <rdma/ib_verbs.h>

#define mrc_log_refusal(ibdev, format, ...) ibdev_notice_ratelimited(ibdev, format, ##__VA_ARGS__)

#endif /* MRC_REFUSAL_H */
