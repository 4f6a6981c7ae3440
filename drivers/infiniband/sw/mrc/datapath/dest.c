// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of destinations, which QPs join as they connect. */

#include <linux/hashtable.h>
#include <linux/once.h>
#include <linux/siphash.h>

#include "datapath/dest.h"

/* Covers changes to the table, and each destination's users. */
static DEFINE_MUTEX(mrc_dests_mutex);
static DEFINE_HASHTABLE(mrc_dests, 10);

/* Users choose the address, and must not be able to fill one chain. */
static u32 mrc_flow_hash(const struct mrc_flow *flow)
{
	static siphash_aligned_key_t secret;

	get_random_once(&secret, sizeof(secret));
	return siphash_2u64(get_unaligned((const u64 *)flow->remote.s6_addr),
			    get_unaligned((const u64 *)flow->remote.s6_addr + 1), &secret);
}

static bool mrc_flow_equal(const struct mrc_flow *a, const struct mrc_flow *b)
{
	return a->dev == b->dev && net_eq(a->net, b->net) && a->ifindex == b->ifindex &&
	       a->l3mdev == b->l3mdev && ipv6_addr_equal(&a->local, &b->local) &&
	       ipv6_addr_equal(&a->remote, &b->remote);
}

struct mrc_dest *mrc_dest_find(const struct mrc_flow *flow, struct mrc_dest *after)
{
	struct mrc_dest *dest = after;

	if (after) {
		hlist_for_each_entry_continue_rcu(dest, node)
			if (mrc_flow_equal(&dest->flow, flow))
				break;
	} else {
		hash_for_each_possible_rcu(mrc_dests, dest, node, mrc_flow_hash(flow))
			if (mrc_flow_equal(&dest->flow, flow))
				break;
	}
	return dest;
}

void mrc_dests_visit(struct mrc_device *dev, void (*visit)(struct mrc_dest *dest))
{
	struct mrc_dest *dest;
	unsigned int bucket;

	guard(mutex)(&mrc_dests_mutex);
	hash_for_each(mrc_dests, bucket, dest, node) {
		if (dest->flow.dev != dev)
			continue;
		local_bh_disable();
		rcu_read_lock();
		visit(dest);
		rcu_read_unlock();
		local_bh_enable();
		cond_resched();
	}
}

int mrc_peers_walk(struct mrc_device *dev, struct mrc_peer_cursor *at,
		   int (*visit)(const struct mrc_peer_info *info, void *context), void *context)
{
	const struct mrc_dest *dest;

	guard(mutex)(&mrc_dests_mutex);
	for (; at->bucket < HASH_SIZE(mrc_dests); at->bucket++, at->done = 0) {
		u32 index = 0;

		hlist_for_each_entry(dest, &mrc_dests[at->bucket], node) {
			const struct mrc_peer_info info = {
				.peer = &dest->peer,
				.local = dest->flow.local,
				.qps = dest->users,
				.resends = atomic64_read(&dest->resends),
			};
			int err;

			if (dest->flow.dev != dev || index++ < at->done)
				continue;
			err = visit(&info, context);
			if (err)
				return err;
			at->done++;
		}
	}
	return 0;
}

static struct mrc_dest *mrc_dest_create(const struct mrc_flow *flow, struct mrc_ev_profile *profile,
					bool verify, u32 down_ports)
{
	size_t size = offsetof(struct mrc_dest, peer) + mrc_peer_size(profile, verify);
	struct mrc_dest *dest = kvzalloc(size, GFP_KERNEL_ACCOUNT);

	if (!dest)
		return NULL;
	dest->flow = *flow;
	dest->peer.profile = profile;
	dest->peer.address = flow->remote;
	dest->peer.netns_cookie = flow->net->net_cookie;
	if (verify && mrc_verifier_create(dest)) {
		kvfree(dest);
		return NULL;
	}

	dest->users = 1;
	dest->ports = mrc_port_masks(flow->dev);
	dest->off_link_ports = mrc_flow_off_link_ports(flow);
	mrc_route_cache_init(&dest->routes, flow);
	mrc_peer_join(&dest->peer, down_ports);
	hash_add_rcu(mrc_dests, &dest->node, mrc_flow_hash(flow));
	mrc_announcer_wake(flow->dev);
	return dest;
}

struct mrc_dest *mrc_dest_get(const struct mrc_flow *flow, struct mrc_ev_profile *profile,
			      bool verify)
{
	struct mrc_dest *dest;
	u32 down_ports = 0;

	guard(mutex)(&mrc_dests_mutex);
	hash_for_each_possible(mrc_dests, dest, node, mrc_flow_hash(flow)) {
		if (!mrc_flow_equal(&dest->flow, flow))
			continue;
		if (dest->peer.profile == profile && dest->flow.oif == flow->oif &&
		    !!dest->verifier == verify) {
			dest->users++;
			return dest;
		}
		/* What the peer has reported holds under any profile. */
		down_ports = mrc_peer_down_ports(&dest->peer);
	}
	return mrc_dest_create(flow, profile, verify, down_ports);
}

static void mrc_dest_free(struct rcu_head *rcu)
{
	struct mrc_dest *dest = container_of(rcu, struct mrc_dest, rcu);

	mrc_route_cache_close(&dest->routes);
	kvfree(dest);
}

void mrc_dest_put(struct mrc_dest *dest)
{
	if (!dest)
		return;

	guard(mutex)(&mrc_dests_mutex);
	if (--dest->users)
		return;
	hash_del_rcu(&dest->node);
	mrc_peer_leave(&dest->peer);
	if (dest->verifier)
		mrc_verifier_destroy(dest->verifier);
	/* The routes stay too, as the QP's last ACK may not have left yet. */
	call_rcu_hurry(&dest->rcu, mrc_dest_free);
}

/* A QP does not keep its namespace alive: it just finds no route any more. */
static void __net_exit mrc_dests_leave(struct net *net)
{
	struct hlist_node *next;
	struct mrc_dest *dest;
	unsigned int bucket;

	guard(mutex)(&mrc_dests_mutex);
	hash_for_each_safe(mrc_dests, bucket, next, dest, node) {
		if (net_eq(dest->flow.net, net)) {
			hash_del_rcu(&dest->node);
			mrc_route_cache_close(&dest->routes);
		}
	}
}

/* A grace period follows that call before the namespace is taken apart. */
static struct pernet_operations mrc_dests_pernet_ops = {
	.pre_exit = mrc_dests_leave,
};

int mrc_dests_init(void)
{
	return register_pernet_subsys(&mrc_dests_pernet_ops);
}

void mrc_dests_exit(void)
{
	unregister_pernet_subsys(&mrc_dests_pernet_ops);
}
