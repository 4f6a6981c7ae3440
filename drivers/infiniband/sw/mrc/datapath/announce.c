// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends the port status updates and probes that paths/port_status.c asks for. */

#include "datapath/dest.h"

/* The timer stops whenever no peer needs it. */
void mrc_announcer_wake(struct mrc_device *dev)
{
	if (mrc_device_has_planes(dev))
		queue_delayed_work(system_unbound_wq, &dev->datapath->announcer,
				   MRC_PORT_STATUS_INTERVAL);
}

void mrc_announce_ports(struct mrc_device *dev)
{
	if (mrc_device_has_planes(dev))
		mod_delayed_work(system_unbound_wq, &dev->datapath->announcer, 0);
}

static void mrc_announcer_send(struct mrc_dest *dest, u8 op, const struct mrc_port_requests *due)
{
	unsigned long ports = due->ports;
	unsigned int port;

	for_each_set_bit(port, &ports, MRC_MAX_PORTS + 1)
		mrc_endpoint_send_on_port(dest, op, due->id + port, port,
					  op == MRC_ENDPOINT_PORT_STATUS ? ports : 0);
}

static void mrc_announcer_serve(struct mrc_dest *dest)
{
	struct mrc_port_status *status = &dest->peer.status;
	u32 active = READ_ONCE(dest->ports->active);
	struct mrc_device *dev = dest->flow.dev;
	struct mrc_port_requests due;
	bool more;

	more = mrc_port_status_updates(status, active, mrc_device_all_ports(dev), &due);
	mrc_announcer_send(dest, MRC_ENDPOINT_PORT_STATUS, &due);
	more |= mrc_port_status_probes(status, active, &due);
	mrc_announcer_send(dest, MRC_ENDPOINT_EV_PROBE, &due);
	if (more)
		mrc_announcer_wake(dev);
}

void mrc_announcer_work(struct work_struct *work)
{
	mrc_dests_visit(container_of(work, struct mrc_datapath, announcer.work)->dev,
			mrc_announcer_serve);
}
