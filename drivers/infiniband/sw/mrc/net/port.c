// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A device's ports: their netdevs, and whether they may be used. */

#include "net/net.h"

/* A disabled port still takes what is on its way for this long. */
#define DRAIN_TIME HZ

struct net_device *mrc_device_netdev(const struct mrc_device *dev)
{
	u32 port;

	rdma_for_each_port(&dev->ibdev, port) {
		struct net_device *netdev = mrc_port_netdev(dev, port);

		/* The namespace of one that is being deleted may be gone. */
		if (netdev && READ_ONCE(netdev->reg_state) == NETREG_REGISTERED)
			return netdev;
	}
	return NULL;
}

u8 mrc_port_of(const struct mrc_device *dev, const struct net *net, int ifindex)
{
	u32 port;

	/* A packet may come by a stacked netdev, or by another altogether. */
	if (!mrc_device_has_planes(dev))
		return 1;

	rdma_for_each_port(&dev->ibdev, port) {
		const struct net_device *netdev = mrc_port_netdev(dev, port);

		if (netdev && READ_ONCE(netdev->ifindex) == ifindex && net_eq(dev_net(netdev), net))
			return port;
	}
	return 0;
}

static u32 find_active(const struct mrc_device *dev)
{
	u32 port, active = 0;

	guard(rcu)();
	rdma_for_each_port(&dev->ibdev, port) {
		const struct net_device *netdev = mrc_port_netdev(dev, port);

		if (netdev && netif_running(netdev) && netif_carrier_ok(netdev))
			active |= BIT(port);
	}
	return active & dev->ports.enabled;
}

/* Returns the ports that have changed. */
static u32 reassess(struct mrc_device *dev)
{
	struct mrc_ports *ports = &dev->ports;
	u32 changed = ports->active ^ find_active(dev);

	WRITE_ONCE(ports->active, ports->active ^ changed);
	/* A one-port device has no other plane to turn to, and its loopback needs no carrier. */
	WRITE_ONCE(ports->open, mrc_device_has_planes(dev) ? ports->active : ports->enabled);
	return changed;
}

/* also_changed: ports to report over netlink, even if they are as active as before. */
static void update(struct mrc_device *dev, u32 also_changed)
{
	struct mrc_ports *ports = &dev->ports;
	u32 changed = reassess(dev);
	u32 port;

	lockdep_assert_held(&ports->mutex);

	rdma_for_each_port(&dev->ibdev, port) {
		bool active = ports->active & BIT(port);
		struct ib_event event = {
			.device = &dev->ibdev,
			.element.port_num = port,
			.event = active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR,
		};

		if (changed & BIT(port))
			ib_dispatch_event(&event);
		if ((changed | also_changed) & BIT(port))
			mrc_notify_change(dev, MRC_OBJECT_PORT, port, active);
	}

	if (changed && mrc_device_has_planes(dev))
		mod_delayed_work(system_unbound_wq, &ports->announcer, 0);
}

void mrc_ports_update(struct mrc_device *dev)
{
	guard(mutex)(&dev->ports.mutex);
	update(dev, 0);
}

void mrc_port_enable(struct mrc_device *dev, u8 port, bool enabled)
{
	struct mrc_ports *ports = &dev->ports;

	guard(mutex)(&ports->mutex);
	if (!!(ports->enabled & BIT(port)) == enabled)
		return;
	WRITE_ONCE(ports->port[port].drains_until, jiffies + DRAIN_TIME);
	WRITE_ONCE(ports->enabled, ports->enabled ^ BIT(port));
	update(dev, BIT(port));
}

static void release_netdev(struct mrc_port *port)
{
	struct net_device *netdev = rcu_replace_pointer(port->netdev, NULL, true);

	if (!netdev)
		return;
	synchronize_net();
	netdev_put(netdev, &port->tracker);
}

bool mrc_ports_unplug(struct mrc_device *dev, const struct net_device *netdev)
{
	struct mrc_ports *ports = &dev->ports;
	u32 port, gone = 0;
	bool others = false;

	guard(mutex)(&ports->mutex);
	rdma_for_each_port(&dev->ibdev, port) {
		if (rcu_access_pointer(ports->port[port].netdev) == netdev)
			gone = port;
		else if (rcu_access_pointer(ports->port[port].netdev))
			others = true;
	}
	if (!gone || !others)
		return others;

	release_netdev(&ports->port[gone]);
	ib_device_set_netdev(&dev->ibdev, NULL, gone);
	update(dev, BIT(gone));
	return true;
}

/* The stack may take a second to tell of a lost carrier; a sender sees it at once. */
static void check_carriers(struct work_struct *work)
{
	struct mrc_device *dev = container_of(work, struct mrc_device, ports.checker);

	if (!ib_device_try_get(&dev->ibdev))
		return;
	mrc_ports_update(dev);
	ib_device_put(&dev->ibdev);
}

void mrc_ports_init(struct mrc_device *dev, struct net_device *const *netdevs)
{
	struct mrc_ports *ports = &dev->ports;
	u32 port;

	mutex_init(&ports->mutex);
	INIT_WORK(&ports->checker, check_carriers);
	INIT_DELAYED_WORK(&ports->announcer, mrc_port_status_work);
	rdma_for_each_port(&dev->ibdev, port) {
		netdev_hold(netdevs[port - 1], &ports->port[port].tracker, GFP_KERNEL);
		RCU_INIT_POINTER(ports->port[port].netdev, netdevs[port - 1]);
	}
	ports->enabled = mrc_device_all_ports(dev);
	reassess(dev);
}

/* Neither packets nor netlink can reach the device any more. */
void mrc_ports_free(struct mrc_device *dev)
{
	struct mrc_ports *ports = &dev->ports;
	u32 port;

	disable_work_sync(&ports->checker);
	disable_delayed_work_sync(&ports->announcer);
	rdma_for_each_port(&dev->ibdev, port)
		netdev_put(rcu_replace_pointer(ports->port[port].netdev, NULL, true),
			   &ports->port[port].tracker);
	mutex_destroy(&ports->mutex);
}
