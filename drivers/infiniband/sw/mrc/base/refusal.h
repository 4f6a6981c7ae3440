/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Copyright The Soft-MRC authors
 *
 * Names the cause of a refusal that its error number cannot convey.
 */
#ifndef MRC_BASE_REFUSAL_H
#define MRC_BASE_REFUSAL_H

#include <rdma/ib_verbs.h>
#include <uapi/rdma/mrc-abi.h>

#define MRC_REFUSED_THREADS	32
#define MRC_LOGGED_REFUSALS	64

struct mrc_refusal {
	u64 start_time;		/* of the thread, as its pid may be used again */
	pid_t pid;
	struct mrc_refusal_resp text;
};

struct mrc_logged_refusal {
	const char *format;
	u32 hash;		/* of the text */
};

/* Valid when zeroed. One lock in refusal.c covers those of all devices. */
struct mrc_refusals {
	struct mrc_refusal latest[MRC_REFUSED_THREADS];
	struct mrc_logged_refusal logged[MRC_LOGGED_REFUSALS];
	u64 forget_at;		/* in jiffies; when logged is emptied */
	u32 logged_count;
	u32 next_latest;
};

struct mrc_device;

/* For process context: the calling thread can fetch the cause afterwards. */
__printf(2, 3) void mrc_log_refusal(struct ib_device *ibdev, const char *format, ...);
/* Yields that cause once. It is empty if the thread has none. */
void mrc_take_refusal(struct mrc_device *dev, struct mrc_refusal_resp *text);

#endif /* MRC_BASE_REFUSAL_H */
