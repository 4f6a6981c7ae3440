// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An SRv6 EV is a whole path, down to the host at its end. Whoever names a
 * profile for a QP has chosen it for that peer, but the device's default serves
 * QPs to any address, and its EVs may end at other hosts. So the QPs that take
 * it by default have a destination of their own, in which an EV carries nothing
 * until the peer has answered an EV probe on it (spec 7.4.7). Such a probe has
 * no payload, and needs no QP at the other end.
 *
 * The work sends probes in rounds, as part of a pass over the unverified EVs.
 * It goes from round to round by itself while a QP waits to connect, and until
 * it has been once over a new or changed profile or has found ample EVs. Other
 * rounds are set off by traffic, so a repaired path is found, and an idle QP
 * sends nothing.
 */

#include <linux/random.h>

#include "datapath/dest.h"

/* Which keeps a round below a peer's default answer_rate. */
#define PROBES_PER_ROUND	(32 * MSEC_PER_SEC / HZ)
#define PASS_INTERVAL		DIV_ROUND_UP(HZ, 32)
#define TRAFFIC_INTERVAL	(HZ / 4)
/* A response carries only an id. None is reused this soon, lest it speak for another EV. */
#define PROBE_LIFETIME		(2 * HZ)
#define PROBE_IDS		XA_LIMIT(MRC_FIRST_VERIFIER_ID, MRC_FIRST_PORT_STATUS_ID - 1)
/* The last quarter of the ids is kept for verifiers that have few. */
#define BULK_IDS		((MRC_FIRST_PORT_STATUS_ID - MRC_FIRST_VERIFIER_ID) / 4 * 3)
#define FEW_IDS			256

/*
 * A connection fails after both, which for a few EVs takes 2 s. They count work
 * and not time, so that a host that stalls does not give up without having asked.
 */
#define ROUNDS_TO_FAIL		64
#define PASSES_TO_FAIL		3
#define LONGEST_WAIT		(15 * HZ)

/* A prime above any count, so a pass meets each slot once, and far from the one before. */
#define PASS_STRIDE		104729

/* It is freed by RCU, as its destination is. */
struct mrc_verifier {
	struct mrc_dest *dest;
	/* Those that await an answer, the oldest first. Under the lock of the device's requests. */
	struct list_head probes;
	u32 outstanding;

	struct delayed_work work;
	/* The work's own: its pass over the slots. */
	u32 position;
	u32 left;
	/* Written by the work alone. */
	u32 rounds;
	u32 passes;

	/* These only guide the work, and have no lock. */
	u32 eager_until;	/* it goes on by itself until passes gets here */
	unsigned long next_round;
	bool round_due;
	u8 dscp;

	atomic_t connecting;	/* QPs that wait for the first answer */
	wait_queue_head_t wait;
	struct rcu_head rcu;
};

struct mrc_ev_probe {
	struct list_head node;
	struct mrc_verifier *verifier;
	struct mrc_ev_encap encap;
	unsigned long expires;
	u32 slot;
	u32 id;
};

static struct mrc_endpoint_state *mrc_verifier_endpoint(const struct mrc_verifier *verifier)
{
	return &verifier->dest->flow.dev->datapath->endpoint;
}

static u32 mrc_verified_evs(const struct mrc_verifier *verifier)
{
	return mrc_ev_set_verified_count(&verifier->dest->peer.ev_set);
}

static void mrc_ev_probe_free(struct mrc_ev_probe *probe)
{
	struct mrc_endpoint_state *state = mrc_verifier_endpoint(probe->verifier);

	lockdep_assert_held(&state->requests.xa_lock);

	__xa_erase(&state->requests, probe->id);
	list_del(&probe->node);
	probe->verifier->outstanding--;
	state->probes--;
	kfree(probe);
}

/* Returns whether any is left. */
static bool mrc_verifier_expire(struct mrc_verifier *verifier, bool all)
{
	struct xarray *requests = &mrc_verifier_endpoint(verifier)->requests;

	for (;;) {
		struct mrc_ev_probe *probe;
		bool expired;

		xa_lock_bh(requests);
		probe = list_first_entry_or_null(&verifier->probes, struct mrc_ev_probe, node);
		expired = probe && (all || time_after(jiffies, probe->expires));
		if (expired)
			mrc_ev_probe_free(probe);
		xa_unlock_bh(requests);
		if (!expired)
			return probe;
		cond_resched();
	}
}

/* Returns the id, or an error if there is none to spare. */
static int mrc_ev_probe_enter(struct mrc_verifier *verifier, u32 slot,
			      const struct mrc_ev_encap *encap)
{
	struct mrc_endpoint_state *state = mrc_verifier_endpoint(verifier);
	struct mrc_ev_probe *probe = kmalloc(sizeof(*probe), GFP_KERNEL);
	int result = -EBUSY;

	if (!probe)
		return -ENOMEM;
	*probe = (struct mrc_ev_probe){
		.verifier = verifier,
		.encap = *encap,
		.expires = jiffies + PROBE_LIFETIME,
		.slot = slot,
	};

	xa_lock_bh(&state->requests);
	if (state->probes < BULK_IDS || verifier->outstanding < FEW_IDS)
		result = __xa_alloc_cyclic(&state->requests, &probe->id, probe,
					   PROBE_IDS,
					   &state->next_probe_id, GFP_KERNEL);
	if (result >= 0) {
		list_add_tail(&probe->node, &verifier->probes);
		verifier->outstanding++;
		state->probes++;
		result = probe->id;
	}
	xa_unlock_bh(&state->requests);
	if (result < 0)
		kfree(probe);
	return result;
}

/* Returns the number of probes that it has sent, or an error. */
static int mrc_verifier_probe(struct mrc_verifier *verifier, u32 slot, u32 avoided_ports)
{
	struct mrc_peer *peer = &verifier->dest->peer;
	struct mrc_ev_encap encap;
	int id;

	if (!mrc_ev_is_unverified(&peer->ev_set, slot) ||
	    !mrc_encap_from_slot(&encap, peer->profile, slot) || avoided_ports & BIT(encap.port))
		return 0;
	id = mrc_ev_probe_enter(verifier, slot, &encap);
	if (id < 0)
		return id;
	mrc_peer_count_probe(peer, slot);
	mrc_endpoint_probe(verifier->dest, &encap, READ_ONCE(verifier->dscp), id);
	return 1;
}

static void mrc_verifier_round(struct mrc_verifier *verifier)
{
	u32 count = verifier->dest->peer.profile->table.count;
	int budget = PROBES_PER_ROUND;
	/* Not those that the peer has reported down, as only a verified EV can test the report. */
	u32 avoided_ports = mrc_dest_closed_ports(verifier->dest);

	/* From another start each time, or a short queue would always drop the same probes. */
	if (!verifier->left) {
		verifier->position = get_random_u32_below(count);
		verifier->left = count;
	}
	for (; verifier->left && budget; verifier->left--) {
		int sent = mrc_verifier_probe(verifier, verifier->position, avoided_ports);

		if (sent < 0)
			return;
		budget -= sent;
		verifier->position = (verifier->position + PASS_STRIDE) % count;
		cond_resched();
	}
	WRITE_ONCE(verifier->rounds, verifier->rounds + 1);
	WRITE_ONCE(verifier->passes, verifier->passes + !verifier->left);
	wake_up_all(&verifier->wait);
}

static bool mrc_verifier_is_eager(struct mrc_verifier *verifier)
{
	u32 verified = mrc_verified_evs(verifier);

	if (!verified && atomic_read(&verifier->connecting))
		return true;
	return verified < MRC_AMPLE_EVS &&
	       (s32)(READ_ONCE(verifier->eager_until) - verifier->passes) > 0;
}

static void mrc_verifier_work(struct work_struct *work)
{
	struct mrc_verifier *verifier = container_of(work, struct mrc_verifier, work.work);
	bool pending = mrc_verifier_expire(verifier, false);

	if (READ_ONCE(verifier->round_due) || mrc_verifier_is_eager(verifier)) {
		WRITE_ONCE(verifier->round_due, false);
		mrc_verifier_round(verifier);
		pending = true;
	}

	if (mrc_verifier_is_eager(verifier))
		queue_delayed_work(system_unbound_wq, &verifier->work,
				   verifier->left ? 1 : PASS_INTERVAL);
	else if (pending)
		queue_delayed_work(system_unbound_wq, &verifier->work, PROBE_LIFETIME);
}

static void mrc_verifier_kick(struct mrc_verifier *verifier)
{
	WRITE_ONCE(verifier->round_due, true);
	mod_delayed_work(system_unbound_wq, &verifier->work, 0);
}

/* The pass that is under way may have gone by a changed slot already. */
static void mrc_verifier_rescan(struct mrc_peer *peer)
{
	struct mrc_verifier *verifier = container_of(peer, struct mrc_dest, peer)->verifier;

	WRITE_ONCE(verifier->eager_until, READ_ONCE(verifier->passes) + 2);
	mrc_verifier_kick(verifier);
}

void mrc_verifier_on_traffic(struct mrc_verifier *verifier)
{
	u32 verified = mrc_verified_evs(verifier);

	if (verified == verifier->dest->peer.profile->table.count ||
	    time_in_range(READ_ONCE(verifier->next_round), jiffies, jiffies + TRAFFIC_INTERVAL))
		return;
	WRITE_ONCE(verifier->next_round, jiffies + (verified ? TRAFFIC_INTERVAL : PASS_INTERVAL));
	mrc_verifier_kick(verifier);
}

bool mrc_verifier_on_response(const struct mrc_flow *flow, u16 id)
{
	struct xarray *requests = &flow->dev->datapath->endpoint.requests;
	struct mrc_ev_probe *probe;
	bool expected;

	xa_lock(requests);
	probe = xa_load(requests, id);
	expected = probe && net_eq(flow->net, probe->verifier->dest->flow.net) &&
		   flow->l3mdev == probe->verifier->dest->flow.l3mdev &&
		   ipv6_addr_equal(&flow->remote, &probe->verifier->dest->flow.remote) &&
		   ipv6_addr_equal(&flow->local, &probe->verifier->dest->flow.local);
	if (expected) {
		mrc_peer_verify(&probe->verifier->dest->peer, probe->slot, &probe->encap);
		wake_up_all(&probe->verifier->wait);
		mrc_ev_probe_free(probe);
	}
	xa_unlock(requests);
	return expected;
}

int mrc_verifier_create(struct mrc_dest *dest)
{
	struct mrc_verifier *verifier = kzalloc(sizeof(*verifier), GFP_KERNEL_ACCOUNT);

	if (!verifier)
		return -ENOMEM;
	verifier->dest = dest;
	verifier->eager_until = 1;
	INIT_LIST_HEAD(&verifier->probes);
	INIT_DELAYED_WORK(&verifier->work, mrc_verifier_work);
	init_waitqueue_head(&verifier->wait);
	dest->verifier = verifier;
	dest->peer.rescan = mrc_verifier_rescan;
	return 0;
}

/* A QP's last ACK may still report traffic, which then finds the work disabled. */
void mrc_verifier_destroy(struct mrc_verifier *verifier)
{
	disable_delayed_work_sync(&verifier->work);
	mrc_verifier_expire(verifier, true);
	kfree_rcu(verifier, rcu);
}

static bool mrc_verifier_is_futile(const struct mrc_verifier *verifier, u32 rounds, u32 passes)
{
	return READ_ONCE(verifier->dest->flow.dev->leaving) ||
	       (READ_ONCE(verifier->rounds) - rounds > ROUNDS_TO_FAIL &&
		READ_ONCE(verifier->passes) - passes >= PASSES_TO_FAIL);
}

static int mrc_verifier_wait(struct mrc_verifier *verifier)
{
	u32 rounds = READ_ONCE(verifier->rounds), passes = READ_ONCE(verifier->passes);
	long left;

	if (atomic_inc_return(&verifier->connecting) == 1)
		mrc_verifier_kick(verifier);
	left = wait_event_killable_timeout(verifier->wait, mrc_verified_evs(verifier) ||
					   mrc_verifier_is_futile(verifier, rounds, passes),
					   LONGEST_WAIT);
	atomic_dec(&verifier->connecting);
	if (left < 0)
		return -EINTR;
	if (READ_ONCE(verifier->dest->flow.dev->leaving))
		return -ENODEV;
	return mrc_verified_evs(verifier) ? 0 : -EHOSTUNREACH;
}

int mrc_verifier_await(struct mrc_verifier *verifier, u8 dscp)
{
	const struct mrc_dest *dest = verifier->dest;
	int err;

	if (mrc_verified_evs(verifier))
		return 0;

	WRITE_ONCE(verifier->dscp, dscp);
	err = mrc_verifier_wait(verifier);
	if (err == -EHOSTUNREACH)
		mrc_log_refusal(&dest->flow.dev->ibdev,
				"cannot connect %pI6c to %pI6c: it answers on no SRv6 EV of the default EV profile %llu; see mrcctl probe\n",
				&dest->flow.local, &dest->flow.remote, dest->peer.profile->base.id);
	return err;
}
