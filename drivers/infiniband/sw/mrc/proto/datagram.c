// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps datagrams until they are acknowledged, and decides when and where to resend them. */

#include "proto/datagram.h"
#include "proto/ev_set.h"
#include "proto/psn.h"

#define MRC_DATAGRAM_RESENDS		15
/* The wait doubles only after so many resends, as most are to find a live path. */
#define MRC_RESENDS_PER_DOUBLING	4
#define MRC_FIRST_DATAGRAM_WAIT_NS	(20 * NSEC_PER_MSEC)
#define MRC_MIN_DATAGRAM_WAIT_NS	(2 * NSEC_PER_MSEC)

static struct mrc_datagram **mrc_datagrams_place(struct mrc_datagram_sender *sender, u32 psn)
{
	return &sender->kept[psn % MRC_DATAGRAM_WINDOW];
}

static struct mrc_datagram_route *mrc_datagrams_route(struct mrc_datagram_sender *sender, u32 peer)
{
	return &sender->routes[peer % MRC_DATAGRAM_ROUTES];
}

static void mrc_datagrams_forget(struct mrc_datagram_sender *sender, const struct mrc_env *env,
				 struct mrc_datagram *datagram)
{
	*mrc_datagrams_place(sender, datagram->psn) = NULL;
	sender->count--;
	if (datagram != sender->pinned)
		env->pool->give(env->pool, datagram, datagram->size);
}

static void mrc_datagrams_abandon(struct mrc_datagram_sender *sender, const struct mrc_env *env,
				  struct mrc_datagram *datagram)
{
	mrc_count(env, MRC_CNT_EXT_DATAGRAMS_ABANDONED);
	mrc_datagrams_forget(sender, env, datagram);
}

void mrc_datagrams_init(struct mrc_datagram_sender *sender, u32 session, u32 first_psn)
{
	memset(sender, 0, sizeof(*sender));
	sender->session = session;
	sender->next_psn = mrc_psn_first(first_psn);
}

void mrc_datagrams_release(struct mrc_datagram_sender *sender, const struct mrc_env *env)
{
	u32 i;

	for (i = 0; sender->count; i++)
		if (sender->kept[i])
			mrc_datagrams_abandon(sender, env, sender->kept[i]);
}

void mrc_datagrams_unpin(struct mrc_datagram_sender *sender, const struct mrc_env *env)
{
	struct mrc_datagram *datagram = sender->pinned;

	sender->pinned = NULL;
	if (*mrc_datagrams_place(sender, datagram->psn) != datagram)
		env->pool->give(env->pool, datagram, datagram->size);
}

/* Another peer's ACK says nothing of the path to this one. */
static u64 mrc_datagram_heard_ns(const struct mrc_datagram *datagram,
				 const struct mrc_datagram_route *route)
{
	return route->acked_peer == datagram->peer ? route->heard_ns : 0;
}

/* A later one has arrived since, so the path lives and this one was lost by chance. */
static bool mrc_datagram_is_overtaken(const struct mrc_datagram *datagram,
				      const struct mrc_datagram_route *route)
{
	return mrc_datagram_heard_ns(datagram, route) > datagram->sent_ns &&
	       mrc_psn_after(route->acked_psn, datagram->psn);
}

/* While earlier ones are still being acknowledged, it is only waiting in a queue. */
static u64 mrc_datagram_due_ns(const struct mrc_datagram *datagram,
			       const struct mrc_datagram_route *route)
{
	u64 wait_ns = route->srtt_ns ? 2ULL * route->srtt_ns + MRC_MIN_DATAGRAM_WAIT_NS :
				       MRC_FIRST_DATAGRAM_WAIT_NS;
	u64 since_ns = datagram->sent_ns;

	if (!mrc_datagram_is_overtaken(datagram, route))
		since_ns = max_t(u64, since_ns, mrc_datagram_heard_ns(datagram, route));
	return min_t(u64, since_ns + (wait_ns << datagram->resends / MRC_RESENDS_PER_DOUBLING),
		     datagram->first_sent_ns + MRC_DATAGRAM_PATIENCE_NS);
}

struct mrc_datagram *mrc_datagrams_add(struct mrc_datagram_sender *sender,
				       const struct mrc_env *env, u32 peer, u32 host_bytes)
{
	const struct mrc_datagram_route *route = mrc_datagrams_route(sender, peer);
	struct mrc_datagram **place = mrc_datagrams_place(sender, sender->next_psn);
	u32 size = sizeof(struct mrc_datagram) + host_bytes;
	struct mrc_datagram *datagram;

	if (*place)
		mrc_datagrams_abandon(sender, env, *place);
	datagram = env->pool->take(env->pool, size);
	if (!datagram) {
		mrc_count(env, MRC_CNT_TX_NO_MEMORY);
		return NULL;
	}

	*datagram = (struct mrc_datagram){
		.first_sent_ns = env->now,
		.sent_ns = env->now,
		.peer = peer,
		.psn = sender->next_psn++,
		.size = size,
		.draw = route->draw,
	};
	sender->wake_ns =
		min_t(u64, mrc_datagrams_wake_ns(sender), mrc_datagram_due_ns(datagram, route));
	sender->count++;
	sender->pinned = datagram;
	*place = datagram;
	mrc_count(env, MRC_CNT_EXT_TX_DATAGRAMS);
	return datagram;
}

/* Of those that have met the same silence, the first changes the path and the others follow. */
static struct mrc_datagram *mrc_datagrams_repeat(struct mrc_datagram_sender *sender,
						 const struct mrc_env *env,
						 struct mrc_datagram *datagram)
{
	struct mrc_datagram_route *route = mrc_datagrams_route(sender, datagram->peer);

	if (datagram->draw == route->draw && !mrc_datagram_is_overtaken(datagram, route))
		route->draw++;
	datagram->draw = route->draw;
	datagram->sent_ns = env->now;
	datagram->resends++;
	sender->pinned = datagram;
	mrc_count(env, MRC_CNT_EXT_DATAGRAM_RESENDS);
	return datagram;
}

struct mrc_datagram *mrc_datagrams_resend(struct mrc_datagram_sender *sender,
					  const struct mrc_env *env)
{
	u64 wake_ns = MRC_NEVER;
	u32 psn;

	if (env->now < mrc_datagrams_wake_ns(sender))
		return NULL;

	for (psn = sender->next_psn - MRC_DATAGRAM_WINDOW; psn != sender->next_psn; psn++) {
		struct mrc_datagram *datagram = *mrc_datagrams_place(sender, psn);
		u64 due_ns;

		if (!datagram)
			continue;
		due_ns = mrc_datagram_due_ns(datagram, mrc_datagrams_route(sender, datagram->peer));
		if (env->now < due_ns)
			wake_ns = min_t(u64, wake_ns, due_ns);
		else if (datagram->resends == MRC_DATAGRAM_RESENDS ||
			 env->now - datagram->first_sent_ns >= MRC_DATAGRAM_PATIENCE_NS)
			mrc_datagrams_abandon(sender, env, datagram);
		else
			return mrc_datagrams_repeat(sender, env, datagram);
	}
	sender->wake_ns = wake_ns;
	return NULL;
}

/* Successive draws take successive EVs, so that a few of them try every plane. */
static void mrc_datagram_choose_path(struct mrc_output *out, u32 seed, u8 draw)
{
	u32 generator = seed ^ (u32)draw << 24;

	out->ev_index = (seed >> 8) + draw;
	out->entropy = mrc_fresh_entropy(&generator);
}

void mrc_datagram_stamp(const struct mrc_datagram_sender *sender,
			const struct mrc_datagram *datagram, struct mrc_output *out)
{
	out->packet.psn = datagram->psn & MRC_PSN_MASK;
	out->packet.ack_request = true;
	out->packet.resent = datagram->resends;
	out->packet.datagram.session = sender->session;
	out->packet.datagram.draw = datagram->draw;
	mrc_datagram_choose_path(out, sender->session ^ datagram->peer, datagram->draw);
}

void mrc_datagrams_send_once(struct mrc_datagram_sender *sender, const struct mrc_env *env,
			     struct mrc_output *out)
{
	out->packet.ack_request = false;
	mrc_datagrams_forget(sender, env, sender->pinned);
}

void mrc_datagram_answer(const struct mrc_packet *packet, u32 entropy, struct mrc_output *out)
{
	mrc_output_begin(out, MRC_OP_DATAGRAM_ACK, packet->datagram.source_qpn, MRC_CLASS_CONTROL);
	out->packet.psn = packet->psn;
	out->packet.resent = packet->resent;
	out->packet.datagram = (struct mrc_datagram_header){
		.source_qpn = packet->dest_qpn,
		.session = packet->datagram.session,
		.draw = packet->datagram.draw,
	};
	mrc_datagram_choose_path(out, packet->datagram.session ^ entropy, packet->datagram.draw);
}

/* It follows a rise quickly, as a wait that is too short changes the path for nothing. */
static void mrc_datagram_route_measure(struct mrc_datagram_route *route, u64 rtt_ns)
{
	u64 sample = clamp_t(u64, rtt_ns, 1, MRC_DATAGRAM_PATIENCE_NS);
	u64 srtt = route->srtt_ns ?: sample;

	route->srtt_ns = sample > srtt ? (srtt + sample) / 2 : (7 * srtt + sample) / 8;
}

bool mrc_datagrams_on_ack(struct mrc_datagram_sender *sender, const struct mrc_env *env,
			  const struct mrc_packet *packet, u32 peer)
{
	struct mrc_datagram *datagram = *mrc_datagrams_place(sender, packet->psn);
	struct mrc_datagram_route *route = mrc_datagrams_route(sender, peer);

	if (packet->datagram.session != sender->session)
		return false;
	if (!datagram || (datagram->psn & MRC_PSN_MASK) != packet->psn || datagram->peer != peer)
		return true;

	if (!packet->resent)
		mrc_datagram_route_measure(route, env->now - datagram->first_sent_ns);
	route->heard_ns = env->now;
	route->acked_psn = datagram->psn;
	route->acked_peer = peer;
	mrc_datagrams_forget(sender, env, datagram);
	return true;
}
