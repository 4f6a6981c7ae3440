// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Requests that are answered after their handler has returned.
 *
 * Generic netlink holds cb_lock for reading around every handler, also with
 * parallel_ops. Once a module wants it for writing, to add or remove a family,
 * all users of all families queue behind the slowest handler. So a request that
 * waits for the network or for other processes is finished by a work item. Its
 * sender sees the usual reply and acknowledgment.
 */

#include "control/family.h"

static struct workqueue_struct *mrc_nl_wq;

int mrc_nl_deferred_init(void)
{
	mrc_nl_wq = alloc_workqueue("mrc_netlink", WQ_UNBOUND, 0);
	return mrc_nl_wq ? 0 : -ENOMEM;
}

/* The devices are gone, so no request is still waiting for its timer. */
void mrc_nl_deferred_exit(void)
{
	destroy_workqueue(mrc_nl_wq);
}

void mrc_nl_defer(struct mrc_nl_deferred *deferred, struct sk_buff *skb,
		  const struct genl_info *info, work_func_t finish)
{
	INIT_DELAYED_WORK(&deferred->work, finish);
	deferred->skb = skb_get(skb);
	deferred->info = *info;
	deferred->info.attrs = NULL;
	deferred->info.extack = &deferred->extack;
	sock_hold(NETLINK_CB(skb).sk);
	get_net(genl_info_net(info));
}

void mrc_nl_run_now(struct mrc_nl_deferred *deferred)
{
	mod_delayed_work(mrc_nl_wq, &deferred->work, 0);
}

void mrc_nl_run_after(struct mrc_nl_deferred *deferred, unsigned long delay)
{
	queue_delayed_work(mrc_nl_wq, &deferred->work, delay);
}

/* Another socket may then have taken its port id. */
bool mrc_nl_is_abandoned(const struct mrc_nl_deferred *deferred)
{
	return sock_flag(NETLINK_CB(deferred->skb).sk, SOCK_DEAD);
}

void mrc_nl_complete(struct mrc_nl_deferred *deferred, int err)
{
	struct nlmsghdr *header = (struct nlmsghdr *)deferred->info.nlhdr;

	cancel_delayed_work(&deferred->work);
	if ((err || header->nlmsg_flags & NLM_F_ACK) && !mrc_nl_is_abandoned(deferred))
		netlink_ack(deferred->skb, header, err, &deferred->extack);
	sock_put(NETLINK_CB(deferred->skb).sk);
	/* It is charged to the namespace's own socket. */
	consume_skb(deferred->skb);
	put_net(genl_info_net(&deferred->info));
}
