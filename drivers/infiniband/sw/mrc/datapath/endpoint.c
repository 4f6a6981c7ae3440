// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Endpoint operations, which belong to the node and need no QP (spec 7.3). */

#include <linux/delay.h>
#include <linux/moduleparam.h>
#include <linux/random.h>
#include <linux/ratelimit.h>
#include <linux/wait_bit.h>

#include "datapath/dest.h"

#define PERIODS_PER_SECOND 10
/* Which keeps our own requests below a peer's default answer_rate. */
#define REQUESTS_PER_MS 64
/* For each block of probes in each round, as these and their receipts may be lost too. */
#define RECEIPT_REQUESTS 4

/* Anyone may ask, so the answers are bounded. */
static unsigned int mrc_answer_rate __read_mostly = 100000;
module_param_named(answer_rate, mrc_answer_rate, uint, 0644);
MODULE_PARM_DESC(answer_rate,
		 "Endpoint requests that a device answers per second (default 100000)");

int mrc_endpoint_init(struct mrc_endpoint_state *state)
{
	/* Softirqs take this xarray's lock and not the QPs', which would share its class. */
	static struct lock_class_key key;

	xa_init_flags(&state->requests, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
	lockdep_set_class(&state->requests.xa_lock, &key);
	ratelimit_state_init(&state->answers, HZ / PERIODS_PER_SECOND, 0);
	/* A counter tells of what is refused, so the log need not. */
	ratelimit_set_flags(&state->answers, RATELIMIT_MSG_ON_RELEASE);
	state->arrivals = mrc_arrivals_alloc();
	return state->arrivals ? 0 : -ENOMEM;
}

void mrc_endpoint_release(struct mrc_endpoint_state *state)
{
	xa_destroy(&state->requests);
	kvfree(state->arrivals);
}

static struct mrc_output mrc_endpoint_packet(u8 opcode, u8 op, u16 id)
{
	u32 generator = get_random_u32();

	return (struct mrc_output){
		.packet.opcode = opcode,
		.packet.pkey = MRC_DEFAULT_PKEY,
		.packet.dest_qpn = MRC_ENDPOINT_QPN,
		.packet.psn = id,
		.packet.endpoint.op = op,
		.entropy = mrc_fresh_entropy(&generator),
		.traffic = MRC_CLASS_CONTROL,
	};
}

/* An EV of the profile outside the avoided ports, and on this port if it has one there. */
static u32 mrc_endpoint_choose_ev(struct mrc_dest *dest, u32 avoided_ports, u8 port)
{
	struct mrc_ev_cursor cursor;

	mrc_ev_cursor_init(&cursor, &dest->peer.ev_set, get_random_u32(), 0);
	return mrc_ev_cursor_for_reply(&cursor, avoided_ports, port);
}

void mrc_endpoint_send_on_port(struct mrc_dest *dest, u8 op, u16 id, u8 port, u32 port_mask)
{
	struct mrc_output out = mrc_endpoint_packet(MRC_OP_ENDPOINT_REQUEST, op,
						    MRC_FIRST_PORT_STATUS_ID | id);
	const struct mrc_connection connection = { .dest = dest };

	out.ev_index = mrc_endpoint_choose_ev(dest, ~(1U << port), port);
	if (READ_ONCE(dest->peer.profile->table.evs[out.ev_index].port) != port)
		return;
	out.packet.endpoint.port_mask = port_mask;
	mrc_device_count(dest->flow.dev, MRC_CNT_TX_ENDPOINT_REQUESTS);
	mrc_transmit(NULL, &connection, &out, 1);
}

void mrc_endpoint_probe(struct mrc_dest *dest, const struct mrc_ev_encap *encap, u8 dscp, u16 id)
{
	struct mrc_output out =
		mrc_endpoint_packet(MRC_OP_ENDPOINT_REQUEST, MRC_ENDPOINT_EV_PROBE, id);

	out.traffic = MRC_CLASS_PROBE;
	local_bh_disable();
	rcu_read_lock();
	/* Else the namespace may be gone. */
	if (!mrc_route_cache_is_closed(&dest->routes)) {
		mrc_device_count(dest->flow.dev, MRC_CNT_TX_ENDPOINT_REQUESTS);
		mrc_transmit_once(&dest->flow, encap, dscp, &out);
	}
	rcu_read_unlock();
	local_bh_enable();
}

static void mrc_endpoint_ask(const struct mrc_endpoint_request *request, u8 opcode, u16 id)
{
	const struct mrc_endpoint_batch *batch = request->batch;
	struct mrc_output out = mrc_endpoint_packet(opcode, batch->op, id);

	if (batch->op == MRC_ENDPOINT_EV_PROBE)
		out.traffic = MRC_CLASS_PROBE;
	else
		out.packet.endpoint.port_mask = request->port_mask;
	out.packet.timestamp.present = batch->receipts;
	out.packet.timestamp.value = batch->stamp;

	local_bh_disable();
	rcu_read_lock();
	mrc_device_count(request->flow.dev, MRC_CNT_TX_ENDPOINT_REQUESTS);
	mrc_transmit_once(&request->flow, &request->encap, batch->dscp, &out);
	rcu_read_unlock();
	local_bh_enable();
}

static void mrc_endpoint_erase(struct mrc_endpoint_state *state,
			       const struct mrc_endpoint_batch *batch, u32 count)
{
	while (count--)
		xa_erase_bh(&state->requests, batch->requests[count].id);
	/* Pairs with the barrier in wait_var_event(). */
	smp_mb();
	wake_up_var(&state->requests);
}

int mrc_endpoint_enter(struct mrc_device *dev, struct mrc_endpoint_batch *batch)
{
	struct mrc_endpoint_state *state = &dev->datapath->endpoint;
	u32 i;

	if (batch->receipts)
		batch->stamp = ktime_get_ns() >> MRC_TIMESTAMP_SHIFT;
	/* Ids go round, so that a late answer is not taken for another's. */
	for (i = 0; i < batch->count; i++) {
		struct mrc_endpoint_request *request = &batch->requests[i];
		int err;

		request->batch = batch;
		err = xa_alloc_cyclic_bh(&state->requests, &request->id, request,
					 XA_LIMIT(0, MRC_FIRST_VERIFIER_ID - 1), &state->next_id,
					 GFP_KERNEL);
		if (err < 0) {
			mrc_endpoint_erase(state, batch, i);
			return err;
		}
	}
	return 0;
}

static void mrc_endpoint_pace(u32 sent)
{
	if (sent && !(sent % REQUESTS_PER_MS))
		fsleep(USEC_PER_MSEC);
}

void mrc_endpoint_send(struct mrc_endpoint_batch *batch, u32 most)
{
	u32 i;

	for (i = 0; i < most && batch->sent < batch->count && !READ_ONCE(batch->cancelled); i++) {
		struct mrc_endpoint_request *request = &batch->requests[batch->sent++];

		mrc_endpoint_pace(i);
		WRITE_ONCE(request->sent_ns, ktime_get_ns());
		mrc_endpoint_ask(request, MRC_OP_ENDPOINT_REQUEST, request->id);
	}
}

void mrc_endpoint_ask_receipts(struct mrc_endpoint_batch *batch)
{
	const struct mrc_endpoint_request *last = NULL;
	u32 i, copy, sent = 0;

	for (i = 0; i < batch->count && !READ_ONCE(batch->cancelled); i++) {
		const struct mrc_endpoint_request *request = &batch->requests[i];

		if (READ_ONCE(request->settled) || (last && mrc_receipt_covers(last, request)))
			continue;
		last = request;
		for (copy = 0; copy < RECEIPT_REQUESTS && !READ_ONCE(request->settled); copy++) {
			mrc_endpoint_pace(sent++);
			mrc_endpoint_ask(mrc_receipt_carrier(request), MRC_OP_RECEIPT_REQUEST,
					 request->id);
		}
	}
}

void mrc_endpoint_withdraw(struct mrc_device *dev, struct mrc_endpoint_batch *batch)
{
	mrc_endpoint_erase(&dev->datapath->endpoint, batch, batch->count);
}

/* The device has no QP left, and so no verifier, and netlink cannot find it. */
void mrc_endpoint_stop(struct mrc_device *dev)
{
	struct xarray *requests = &dev->datapath->endpoint.requests;
	struct mrc_endpoint_request *request;
	unsigned long id;

	xa_lock_bh(requests);
	xa_for_each_range(requests, id, request, 0, MRC_FIRST_VERIFIER_ID - 1) {
		struct mrc_endpoint_batch *batch = request->batch;

		if (!batch->cancelled) {
			WRITE_ONCE(batch->cancelled, true);
			batch->wake(batch);
		}
	}
	xa_unlock_bh(requests);
	wait_var_event(requests, xa_empty(requests));
}

static bool mrc_endpoint_is_reply(const struct mrc_endpoint_request *request,
				  const struct mrc_rx *rx, const struct mrc_flow *flow)
{
	return request && READ_ONCE(request->sent_ns) &&
	       rx->packet.endpoint.op == request->batch->op &&
	       net_eq(flow->net, request->flow.net) && flow->l3mdev == request->flow.l3mdev &&
	       ipv6_addr_equal(&flow->remote, &request->flow.remote);
}

static bool mrc_endpoint_record_answer(struct mrc_endpoint_request *request,
				       const struct mrc_rx *rx, u64 arrived_ns)
{
	struct mrc_endpoint_batch *batch = request->batch;
	u64 service = (u64)(u16)(rx->packet.timestamp.value - batch->stamp) << MRC_TIMESTAMP_SHIFT;
	u64 sent_ns = READ_ONCE(request->sent_ns);
	u64 rtt = arrived_ns - sent_ns;

	if (request->answered || arrived_ns < sent_ns)
		return false;

	WRITE_ONCE(request->answered, true);
	request->arrival_port = rx->port;
	request->service_ns = service < rtt ? service : 0;
	request->rtt_ns = rtt - request->service_ns;
	batch->arrivals[batch->answered++] = request - batch->requests;
	mrc_endpoint_settle(request, true);
	return true;
}

static void mrc_endpoint_take_receipt(const struct mrc_rx *rx, const struct mrc_flow *flow)
{
	struct xarray *requests = &rx->dev->datapath->endpoint.requests;
	struct mrc_endpoint_request *request;
	u16 id = rx->packet.psn;
	bool expected;

	xa_lock(requests);
	request = id < MRC_FIRST_VERIFIER_ID ? xa_load(requests, id) : NULL;
	expected = mrc_endpoint_is_reply(request, rx, flow) && request->batch->receipts &&
		   rx->packet.timestamp.value == request->batch->stamp;
	if (expected)
		mrc_receipt_apply(request, rx->packet.endpoint.port_mask);
	xa_unlock(requests);
	mrc_device_count(rx->dev,
			 expected ? MRC_CNT_RX_ENDPOINT_RESPONSES : MRC_CNT_RX_GHOST_REPLIES);
}

static void mrc_endpoint_take_response(const struct mrc_rx *rx, const struct mrc_flow *flow,
				       u64 arrived_ns)
{
	struct xarray *requests = &rx->dev->datapath->endpoint.requests;
	struct mrc_endpoint_request *request;
	struct mrc_dest *dest = NULL;
	u16 id = rx->packet.psn;
	bool expected;

	if (id < MRC_FIRST_VERIFIER_ID) {
		xa_lock(requests);
		request = xa_load(requests, id);
		expected = mrc_endpoint_is_reply(request, rx, flow) &&
			   mrc_endpoint_record_answer(request, rx, arrived_ns);
		xa_unlock(requests);
	} else if (id < MRC_FIRST_PORT_STATUS_ID) {
		expected = rx->packet.endpoint.op == MRC_ENDPOINT_EV_PROBE &&
			   mrc_verifier_on_response(flow, id);
	} else {
		while ((dest = mrc_dest_find(flow, dest))) {
			u32 down = mrc_peer_down_ports(&dest->peer);

			mrc_port_status_take_answer(&dest->peer.status, rx->packet.endpoint.op, id);
			mrc_peer_compare_ports(&dest->peer, down);
		}
		expected = mrc_device_has_planes(rx->dev);
	}
	mrc_device_count(rx->dev,
			 expected ? MRC_CNT_RX_ENDPOINT_RESPONSES : MRC_CNT_RX_GHOST_REPLIES);
}

/* The kernel's limiter refuses a caller that finds it busy, so callers take turns. */
static bool mrc_endpoint_may_answer(struct mrc_endpoint_state *state)
{
	bool allowed;

	xa_lock(&state->requests);
	state->answers.burst = READ_ONCE(mrc_answer_rate) / PERIODS_PER_SECOND;
	allowed = __ratelimit(&state->answers);
	xa_unlock(&state->requests);
	return allowed;
}

/*
 * A node that connects to us asks before we have a verified EV to answer on. The
 * fabric may carry only SRv6, or our EVs may lead elsewhere: so answer both ways.
 */
static void mrc_endpoint_answer_unverified(const struct mrc_flow *flow,
					   const struct mrc_ev_profile *profile,
					   const struct mrc_ev_encap *plain,
					   const struct mrc_output *out)
{
	struct mrc_ev_encap encap;

	mrc_transmit_once(flow, plain, 0, out);
	if (mrc_needs_verifying(profile, true) && !ipv6_addr_v4mapped(&flow->remote) &&
	    mrc_encap_from_slot(&encap, profile, get_random_u32_below(profile->table.count)))
		mrc_transmit_once(flow, &encap, 0, out);
}

/* In the EV format of a connection to that address, or else as plain UDP (spec 7.4.7). */
static void mrc_endpoint_answer(const struct mrc_rx *rx, const struct mrc_flow *flow,
				struct mrc_output *out)
{
	const struct mrc_ev_encap encap = { .entropy = out->entropy, .port = rx->port };
	struct mrc_dest *dest = mrc_dest_find(flow, NULL);
	const struct mrc_connection connection = { .dest = dest };

	mrc_device_count(rx->dev, MRC_CNT_TX_ENDPOINT_RESPONSES);
	if (!dest) {
		mrc_endpoint_answer_unverified(flow, mrc_prefix_lookup(rx->dev, &flow->remote) ?:
					       mrc_default_ev_profile(rx->dev), &encap, out);
	} else if (dest->verifier && !mrc_ev_set_verified_count(&dest->peer.ev_set)) {
		mrc_endpoint_answer_unverified(flow, dest->peer.profile, &encap, out);
	} else if (dest->peer.profile->config.source != MRC_EV_SOURCE_AUTO) {
		out->ev_index =
			mrc_endpoint_choose_ev(dest, mrc_dest_avoided_ports(dest), rx->port);
		mrc_transmit(NULL, &connection, out, 1);
	} else {
		mrc_transmit_once(flow, &encap, 0, out);
	}
}

/* A probe is noted even if it gets no answer, so that our limit does not blame its path. */
static struct mrc_output mrc_endpoint_reply_to(const struct mrc_rx *rx, u64 arrived_ns)
{
	struct mrc_endpoint_state *state = &rx->dev->datapath->endpoint;
	const struct mrc_packet *request = &rx->packet;
	struct mrc_output out = mrc_endpoint_packet(MRC_OP_ENDPOINT_RESPONSE, request->endpoint.op,
						    request->psn);

	xa_lock(&state->requests);
	if (request->opcode == MRC_OP_RECEIPT_REQUEST) {
		out.packet.opcode = MRC_OP_RECEIPT;
		out.packet.timestamp = request->timestamp;
		out.packet.endpoint.port_mask = mrc_arrivals_recall(state->arrivals, rx);
	} else {
		if (request->timestamp.present && request->endpoint.op == MRC_ENDPOINT_EV_PROBE)
			mrc_arrivals_note(state->arrivals, rx);
		out.packet.timestamp.value =
			mrc_wire_reply_timestamp(&request->timestamp, ktime_get_ns() - arrived_ns);
	}
	xa_unlock(&state->requests);
	return out;
}

static void mrc_endpoint_take_update(const struct mrc_flow *flow, u32 reachable)
{
	struct mrc_dest *dest = NULL;

	mrc_device_count(flow->dev, MRC_CNT_RX_PORT_UPDATES);
	while ((dest = mrc_dest_find(flow, dest))) {
		u32 down = mrc_peer_down_ports(&dest->peer);

		mrc_port_status_hear(&dest->peer.status, reachable);
		mrc_peer_compare_ports(&dest->peer, down);
		if (~reachable & mrc_device_all_ports(flow->dev))
			mrc_announcer_wake(flow->dev);
	}
}

static void mrc_endpoint_take_request(const struct mrc_rx *rx, const struct mrc_flow *flow,
				      u64 arrived_ns)
{
	const struct mrc_endpoint *endpoint = &rx->packet.endpoint;
	struct mrc_output out = mrc_endpoint_reply_to(rx, arrived_ns);

	if (endpoint->op == MRC_ENDPOINT_PORT_STATUS)
		mrc_endpoint_take_update(flow, endpoint->port_mask);
	if (!mrc_endpoint_may_answer(&rx->dev->datapath->endpoint)) {
		mrc_device_count(rx->dev, MRC_CNT_RX_RATE_LIMITED);
		return;
	}

	mrc_device_count(rx->dev, MRC_CNT_RX_ENDPOINT_REQUESTS);
	mrc_endpoint_answer(rx, flow, &out);
}

void mrc_endpoint_receive(const struct mrc_rx *rx, u64 arrived_ns)
{
	const struct mrc_packet *packet = &rx->packet;
	struct mrc_flow flow;

	mrc_rx_flow(rx, &flow);
	if (packet->dest_qpn != MRC_ENDPOINT_QPN)
		mrc_device_count(rx->dev, MRC_CNT_RX_UNKNOWN_QP);
	else if (packet->endpoint.op != MRC_ENDPOINT_EV_PROBE &&
		 (packet->endpoint.op != MRC_ENDPOINT_PORT_STATUS ||
		  mrc_opcode_is_extension(packet->opcode)))
		mrc_device_count(rx->dev, MRC_CNT_RX_BAD_ENDPOINT_OP);
	else if (packet->opcode == MRC_OP_ENDPOINT_REQUEST ||
		 packet->opcode == MRC_OP_RECEIPT_REQUEST)
		mrc_endpoint_take_request(rx, &flow, arrived_ns);
	else if (packet->opcode == MRC_OP_RECEIPT)
		mrc_endpoint_take_receipt(rx, &flow);
	else
		mrc_endpoint_take_response(rx, &flow, arrived_ns);
}
