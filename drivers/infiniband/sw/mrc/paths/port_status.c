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
#include <linux/random.h>

#include "paths/profile.h"

/* An older update may be overtaken, so even an answered one is sent this many times. */
#define LEAST_UPDATES 3
/* An unanswered one is repeated ever more rarely, down to once in 8 s. */
#define MAX_BACKOFF 5
#define PROBE_INTERVAL (10 * HZ)

/* A request's id. The sequence number tells which update or round of probes it belongs to. */
#define ID_PORT GENMASK(3, 0)
#define ID_SEQUENCE GENMASK(11, 4)

static u16 mrc_port_status_id(u16 sequence)
{
	return FIELD_PREP(ID_SEQUENCE, sequence);
}

static bool mrc_port_status_id_matches(u16 id, u16 sequence)
{
	return (id & ID_SEQUENCE) == mrc_port_status_id(sequence);
}

void mrc_port_status_init(struct mrc_port_status *status, u32 down_ports)
{
	spin_lock_init(&status->lock);
	status->down = down_ports;
	status->probe_due = jiffies + PROBE_INTERVAL;
	status->probe_sequence = get_random_u16();
	status->update_sequence = get_random_u16();
}

void mrc_port_status_hear(struct mrc_port_status *status, u32 reachable)
{
	spin_lock(&status->lock);
	WRITE_ONCE(status->down, ~reachable);
	status->probe_due = jiffies + PROBE_INTERVAL;
	/* The answer to an earlier probe says nothing against this report. */
	status->probe_sequence++;
	spin_unlock(&status->lock);
}

void mrc_port_status_take_answer(struct mrc_port_status *status, u8 op, u16 id)
{
	spin_lock(&status->lock);
	if (op == MRC_ENDPOINT_PORT_STATUS &&
	    mrc_port_status_id_matches(id, status->update_sequence))
		status->answered = true;
	if (op == MRC_ENDPOINT_EV_PROBE && mrc_port_status_id_matches(id, status->probe_sequence))
		WRITE_ONCE(status->down, status->down & ~BIT(FIELD_GET(ID_PORT, id)));
	spin_unlock(&status->lock);
}

bool mrc_port_status_updates(struct mrc_port_status *status, u32 active, u32 all,
			     struct mrc_port_requests *due)
{
	/* While a port is down, a peer may yet connect, and have nowhere to keep it till then. */
	bool urgent = active != all;
	bool wanted;

	spin_lock(&status->lock);
	if (status->announced != active) {
		status->announced = active;
		status->update_sequence++;
		status->updates = 0;
		status->answered = false;
	}
	urgent |= status->updates < LEAST_UPDATES;
	wanted = urgent || !status->answered;
	due->ports = 0;
	if (urgent || (wanted && time_after_eq(jiffies, status->update_due))) {
		/* On every port, as any one plane may be cut at the other end. */
		due->ports = active;
		status->update_due = jiffies + (MRC_PORT_STATUS_INTERVAL << status->updates);
		status->updates = min(status->updates + 1, MAX_BACKOFF);
	}
	due->id = mrc_port_status_id(status->update_sequence);
	spin_unlock(&status->lock);
	return wanted;
}

bool mrc_port_status_probes(struct mrc_port_status *status, u32 active,
			    struct mrc_port_requests *due)
{
	u32 ports;

	spin_lock(&status->lock);
	ports = status->down & active;
	due->ports = time_after_eq(jiffies, status->probe_due) ? ports : 0;
	if (due->ports) {
		status->probe_due = jiffies + PROBE_INTERVAL;
		status->probe_sequence++;
	}
	due->id = mrc_port_status_id(status->probe_sequence);
	spin_unlock(&status->lock);
	return ports;
}
