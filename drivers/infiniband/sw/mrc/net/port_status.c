// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Port status updates (spec 7.4.8), between a device with planes and each peer.
 *
 * An update holds until the next one, and any may be lost. So we repeat ours
 * until it is answered, and tell each new peer even if all ports are up, as it
 * may remember what we said before a restart. Not every peer takes such care,
 * so a plane that was reported down long ago is probed: if the peer answers
 * there, the report is out of date.
 */

#include <linux/bitfield.h>

#include "net/net.h"

#define INTERVAL (HZ / 4)
/* An older update may be overtaken, so even an answered one is sent this many times. */
#define LEAST_UPDATES 3
/* An unanswered one is repeated ever more rarely, down to once in 8 s. */
#define MAX_BACKOFF 5
#define PROBE_INTERVAL (10 * HZ)

/* A request's id. The sequence number tells which update or round of probes it belongs to. */
#define ID_PORT GENMASK(3, 0)
#define ID_SEQUENCE GENMASK(11, 4)

static u16 mrc_port_status_id(u16 sequence, u8 port)
{
	return FIELD_PREP(ID_SEQUENCE, sequence) | FIELD_PREP(ID_PORT, port);
}

static bool mrc_port_status_id_matches(u16 id, u16 sequence)
{
	return (id & ID_SEQUENCE) == mrc_port_status_id(sequence, 0);
}

/* The timer stops whenever no peer needs it. */
static void mrc_port_status_wake(struct mrc_device *dev)
{
	if (mrc_device_has_planes(dev))
		queue_delayed_work(system_unbound_wq, &dev->ports.announcer, INTERVAL);
}

void mrc_port_status_init(struct mrc_peer *peer, const struct mrc_peer *sibling)
{
	struct mrc_port_status *status = &peer->status;

	spin_lock_init(&status->lock);
	status->down = sibling ? mrc_peer_down_ports(sibling) : 0;
	status->probe_due = jiffies + PROBE_INTERVAL;
	status->probe_sequence = get_random_u16();
	status->update_sequence = get_random_u16();
	mrc_port_status_wake(peer->flow.dev);
}

void mrc_port_status_hear(struct mrc_peer *peer, u32 reachable)
{
	struct mrc_port_status *status = &peer->status;

	spin_lock(&status->lock);
	WRITE_ONCE(status->down, ~reachable);
	status->probe_due = jiffies + PROBE_INTERVAL;
	/* The answer to an earlier probe says nothing against this report. */
	status->probe_sequence++;
	spin_unlock(&status->lock);
	if (~reachable & mrc_device_all_ports(peer->flow.dev))
		mrc_port_status_wake(peer->flow.dev);
}

void mrc_port_status_take_answer(struct mrc_peer *peer, u8 op, u16 id)
{
	struct mrc_port_status *status = &peer->status;

	spin_lock(&status->lock);
	if (op == MRC_ENDPOINT_PORT_STATUS &&
	    mrc_port_status_id_matches(id, status->update_sequence))
		status->answered = true;
	if (op == MRC_ENDPOINT_EV_PROBE && mrc_port_status_id_matches(id, status->probe_sequence))
		WRITE_ONCE(status->down, status->down & ~BIT(FIELD_GET(ID_PORT, id)));
	spin_unlock(&status->lock);
}

u32 mrc_peer_down_ports(const struct mrc_peer *peer)
{
	return READ_ONCE(peer->status.down);
}

u32 mrc_peer_closed_ports(const struct mrc_peer *peer)
{
	return ~READ_ONCE(peer->flow.dev->ports.open) | peer->off_link_ports;
}

u32 mrc_peer_avoided_ports(const struct mrc_peer *peer)
{
	u32 here = mrc_peer_closed_ports(peer);
	u32 either = here | mrc_peer_down_ports(peer);

	/* If the report leaves nothing, the peer numbers its planes otherwise. */
	return ~either ? either : here;
}

static void mrc_port_status_send(struct mrc_peer *peer, u8 op, u16 sequence, unsigned long ports)
{
	unsigned int port;

	for_each_set_bit(port, &ports, MRC_MAX_PORTS + 1)
		mrc_endpoint_send_on_port(peer, op, mrc_port_status_id(sequence, port), port,
					  op == MRC_ENDPOINT_PORT_STATUS ? ports : 0);
}

/* These two return true if there will be more to send. */
static bool mrc_port_status_update(struct mrc_peer *peer, u32 active)
{
	/* While a port is down, a peer may yet connect, and have nowhere to keep it till then. */
	bool urgent = active != mrc_device_all_ports(peer->flow.dev);
	struct mrc_port_status *status = &peer->status;
	bool wanted, due;
	u16 sequence;

	spin_lock(&status->lock);
	if (status->announced != active) {
		status->announced = active;
		status->update_sequence++;
		status->updates = 0;
		status->answered = false;
	}
	urgent |= status->updates < LEAST_UPDATES;
	wanted = urgent || !status->answered;
	due = urgent || (wanted && time_after_eq(jiffies, status->update_due));
	if (due) {
		status->update_due = jiffies + (INTERVAL << status->updates);
		status->updates = min(status->updates + 1, MAX_BACKOFF);
	}
	sequence = status->update_sequence;
	spin_unlock(&status->lock);

	/* On every port, as any one plane may be cut at the other end. */
	if (due)
		mrc_port_status_send(peer, MRC_ENDPOINT_PORT_STATUS, sequence, active);
	return wanted;
}

static bool mrc_port_status_probe(struct mrc_peer *peer, u32 active)
{
	struct mrc_port_status *status = &peer->status;
	u16 sequence;
	u32 ports;
	bool due;

	spin_lock(&status->lock);
	ports = status->down & active;
	due = ports && time_after_eq(jiffies, status->probe_due);
	if (due) {
		status->probe_due = jiffies + PROBE_INTERVAL;
		status->probe_sequence++;
	}
	sequence = status->probe_sequence;
	spin_unlock(&status->lock);

	if (due)
		mrc_port_status_send(peer, MRC_ENDPOINT_EV_PROBE, sequence, ports);
	return ports;
}

static void mrc_port_status_serve(struct mrc_peer *peer)
{
	struct mrc_device *dev = peer->flow.dev;
	u32 active = READ_ONCE(dev->ports.active);
	bool updating = mrc_port_status_update(peer, active);

	if (mrc_port_status_probe(peer, active) || updating)
		mrc_port_status_wake(dev);
}

void mrc_port_status_work(struct work_struct *work)
{
	mrc_peers_visit(container_of(work, struct mrc_device, ports.announcer.work),
			mrc_port_status_serve);
}
