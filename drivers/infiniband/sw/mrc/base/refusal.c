// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Any user can repeat a refused call for ever, and some libraries find a limit
 * by trying. Even at a limited rate that would fill the kernel log. So the log
 * gets each text once a day, and only a few texts of one format. The thread
 * that was refused can always fetch its own cause.
 */

#include <linux/jhash.h>
#include <linux/sched.h>

#include "base/base.h"

#define LOG_PERIOD		(24ULL * 60 * 60 * HZ)
#define LINES_PER_FORMAT	8

/* Covers each device's refusals. Taken last, with softirqs off. */
static DEFINE_SPINLOCK(mrc_refusals_lock);

static struct mrc_refusal *mrc_find_own_refusal(struct mrc_refusals *refusals)
{
	struct mrc_refusal *refusal;

	lockdep_assert_held(&mrc_refusals_lock);

	for (refusal = refusals->latest; refusal < refusals->latest + MRC_REFUSED_THREADS;
	     refusal++)
		if (refusal->pid == current->pid && refusal->start_time == current->start_time)
			return refusal;
	return NULL;
}

static void mrc_keep_refusal(struct mrc_refusals *refusals, const struct mrc_refusal_resp *text)
{
	struct mrc_refusal *refusal = mrc_find_own_refusal(refusals);

	if (!refusal)
		refusal = &refusals->latest[refusals->next_latest++ % MRC_REFUSED_THREADS];
	refusal->pid = current->pid;
	refusal->start_time = current->start_time;
	refusal->text = *text;
}

static bool mrc_admit_to_log(struct mrc_refusals *refusals, const char *format, u32 hash)
{
	u64 now = get_jiffies_64();
	u32 i, alike = 0;

	lockdep_assert_held(&mrc_refusals_lock);

	if (!refusals->logged_count || time_after64(now, refusals->forget_at)) {
		refusals->logged_count = 0;
		refusals->forget_at = now + LOG_PERIOD;
	}
	for (i = 0; i < refusals->logged_count; i++) {
		if (refusals->logged[i].hash == hash)
			return false;
		alike += refusals->logged[i].format == format;
	}
	if (alike == LINES_PER_FORMAT || i == MRC_LOGGED_REFUSALS)
		return false;

	refusals->logged[refusals->logged_count++] = (struct mrc_logged_refusal){ format, hash };
	return true;
}

void mrc_log_refusal(struct ib_device *ibdev, const char *format, ...)
{
	struct mrc_refusals *refusals = &to_mrc_device(ibdev)->refusals;
	struct mrc_refusal_resp text = {};
	va_list arguments;
	bool admitted;
	int length;

	va_start(arguments, format);
	length = vscnprintf(text.cause, sizeof(text.cause), format, arguments);
	va_end(arguments);
	if (length && text.cause[length - 1] == '\n')
		text.cause[--length] = '\0';

	spin_lock_bh(&mrc_refusals_lock);
	mrc_keep_refusal(refusals, &text);
	admitted = mrc_admit_to_log(refusals, format, jhash(text.cause, length, 0));
	spin_unlock_bh(&mrc_refusals_lock);

	if (admitted)
		ibdev_notice(ibdev, "%s\n", text.cause);
	else
		ibdev_dbg(ibdev, "%s\n", text.cause);
}

void mrc_take_refusal(struct mrc_device *dev, struct mrc_refusal_resp *text)
{
	struct mrc_refusal *refusal;

	memset(text, 0, sizeof(*text));
	spin_lock_bh(&mrc_refusals_lock);
	refusal = mrc_find_own_refusal(&dev->refusals);
	if (refusal) {
		*text = refusal->text;
		memset(refusal, 0, sizeof(*refusal));
	}
	spin_unlock_bh(&mrc_refusals_lock);
}
