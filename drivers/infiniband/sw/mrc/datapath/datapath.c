// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes and frees what the floor keeps for the module, and for a device. */

#include <linux/random.h>
#include <linux/rhashtable.h>

#include "datapath/qp.h"

int mrc_datapath_init(void)
{
	int err = mrc_records_init();

	if (err)
		return err;
	err = mrc_qps_init();
	if (err)
		goto exit_records;
	err = mrc_sched_init();
	if (err)
		goto exit_qps;
	err = mrc_dests_init();
	if (err)
		goto exit_sched;
	err = mrc_send_init();
	if (err)
		goto exit_dests;
	return 0;

exit_dests:
	mrc_dests_exit();
exit_sched:
	mrc_sched_exit();
exit_qps:
	mrc_qps_exit();
exit_records:
	mrc_records_exit();
	return err;
}

void mrc_datapath_exit(void)
{
	/* The last destinations are freed by our own code, after a grace period. */
	rcu_barrier();
	mrc_dests_exit();
	mrc_sched_exit();
	mrc_send_exit();
	mrc_qps_exit();
	mrc_records_exit();
}

int mrc_datapath_create(struct mrc_device *dev)
{
	struct mrc_datapath *datapath = kzalloc(sizeof(*datapath), GFP_KERNEL);
	int err;

	if (!datapath)
		return -ENOMEM;
	datapath->filter = kvzalloc(sizeof(*datapath->filter), GFP_KERNEL);
	err = datapath->filter ? mrc_reorder_init(&datapath->reorder) : -ENOMEM;
	if (err)
		goto free_datapath;
	err = mrc_endpoint_init(&datapath->endpoint) ?: mrc_regions_init(datapath);
	if (err)
		goto release_endpoint;

	datapath->dev = dev;
	spin_lock_init(&datapath->filter_lock);
	xa_init_flags(&datapath->qps, XA_FLAGS_ALLOC);
	/* A device that is added again should not repeat its QP numbers. */
	datapath->next_qpn = get_random_u16();
	INIT_DELAYED_WORK(&datapath->announcer, mrc_announcer_work);
	dev->datapath = datapath;
	return 0;

release_endpoint:
	mrc_endpoint_release(&datapath->endpoint);
	mrc_reorder_free(&datapath->reorder);
free_datapath:
	kvfree(datapath->filter);
	kfree(datapath);
	return err;
}

/*
 * A module that hears of a removal takes leave of its peer, and NVMe waits over a minute for
 * the answer, during which the netdev cannot go. It skips that if its QPs have failed.
 */
void mrc_datapath_fail_kernel_qps(struct mrc_device *dev)
{
	struct mrc_env env;
	struct mrc_qp *qp;
	unsigned long qpn;

	guard(rcu)();
	xa_for_each(&dev->datapath->qps, qpn, qp) {
		if (!qp->kernel || qp->kind == MRC_QP_KIND_UD)
			continue;
		mrc_qp_lock(qp, &env);
		if (mrc_qp_receives(qp)) {
			mrc_qp_fail(qp, IB_EVENT_QP_FATAL);
			mrc_qp_settle(qp, &env);
		}
		mrc_qp_unlock(qp);
	}
}

void mrc_datapath_stop(struct mrc_device *dev)
{
	if (!dev->datapath)
		return;
	mrc_endpoint_stop(dev);
	disable_delayed_work_sync(&dev->datapath->announcer);
}

void mrc_datapath_destroy(struct mrc_device *dev)
{
	struct mrc_datapath *datapath = dev->datapath;

	if (!datapath)
		return;
	WARN_ON(!xa_empty(&datapath->qps) || atomic_long_read(&datapath->held_bytes));
	mrc_reorder_free(&datapath->reorder);
	rhashtable_destroy(&datapath->regions);
	mrc_endpoint_release(&datapath->endpoint);
	xa_destroy(&datapath->qps);
	kvfree(datapath->filter);
	kfree(datapath);
}
