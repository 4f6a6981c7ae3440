// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A device's ports: their netdevs, and whether they may be used. */

#include <linux/ethtool.h>
#include <linux/rtnetlink.h>

#include "net/netif.h"

/* A disabled port still takes what is on its way for this long. */
#define DRAIN_TIME HZ

const struct mrc_port_masks *mrc_port_masks(const struct mrc_device *dev)
{
	return &dev->netif->masks;
}

struct net_device *mrc_port_netdev(const struct mrc_device *dev, u32 port)
{
	return rcu_dereference(dev->netif->port[port].netdev);
}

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

int mrc_ports_link_mtu(const struct mrc_device *dev)
{
	int mtu = INT_MAX;
	u32 port;

	guard(rcu)();
	rdma_for_each_port(&dev->ibdev, port) {
		const struct net_device *netdev = mrc_port_netdev(dev, port);

		if (netdev)
			mtu = min_t(int, mtu, READ_ONCE(netdev->mtu));
	}
	return mtu;
}

u32 mrc_port_speed(struct mrc_device *dev, u32 port)
{
	struct net_device *netdev = ib_device_get_netdev(&dev->ibdev, port);
	struct ethtool_link_ksettings settings;
	bool known;

	if (!netdev)
		return 0;
	/* A stacked netdev can fail to tell, although it has the operation. */
	rtnl_lock();
	known = netdev->reg_state == NETREG_REGISTERED &&
		!__ethtool_get_link_ksettings(netdev, &settings) &&
		settings.base.speed != (u32)SPEED_UNKNOWN;
	rtnl_unlock();
	dev_put(netdev);
	return known ? settings.base.speed : 0;
}

u32 mrc_ports_speed(struct mrc_device *dev)
{
	u64 sum = 0;
	u32 port;

	rdma_for_each_port(&dev->ibdev, port)
		sum += mrc_port_speed(dev, port);
	return min_t(u64, sum, U32_MAX);
}

static u32 mrc_ports_find_active(const struct mrc_device *dev)
{
	u32 port, active = 0;

	guard(rcu)();
	rdma_for_each_port(&dev->ibdev, port) {
		const struct net_device *netdev = mrc_port_netdev(dev, port);

		if (netdev && netif_running(netdev) && netif_carrier_ok(netdev))
			active |= BIT(port);
	}
	return active & dev->netif->masks.enabled;
}

/* Returns the ports that have changed. */
static u32 mrc_ports_reassess(struct mrc_device *dev)
{
	struct mrc_port_masks *masks = &dev->netif->masks;
	u32 changed = masks->active ^ mrc_ports_find_active(dev);

	WRITE_ONCE(masks->active, masks->active ^ changed);
	/* A one-port device has no other plane to turn to, and its loopback needs no carrier. */
	WRITE_ONCE(masks->open, mrc_device_has_planes(dev) ? masks->active : masks->enabled);
	return changed;
}

/* also_changed: ports to report, even if they are as active as before. */
static void mrc_ports_report(struct mrc_device *dev, u32 also_changed)
{
	struct mrc_netif *netif = dev->netif;
	u32 changed = mrc_ports_reassess(dev);
	u32 port;

	lockdep_assert_held(&netif->mutex);

	rdma_for_each_port(&dev->ibdev, port)
		if ((changed | also_changed) & BIT(port))
			mrc_net_client->port_changed(dev, port, netif->masks.active & BIT(port),
						     (netif->masks.active ^ changed) & BIT(port));
}

void mrc_ports_update(struct mrc_device *dev)
{
	guard(mutex)(&dev->netif->mutex);
	mrc_ports_report(dev, 0);
}

void mrc_port_enable(struct mrc_device *dev, u8 port, bool enabled)
{
	struct mrc_netif *netif = dev->netif;

	guard(mutex)(&netif->mutex);
	if (!!(netif->masks.enabled & BIT(port)) == enabled)
		return;
	WRITE_ONCE(netif->port[port].drains_until, jiffies + DRAIN_TIME);
	WRITE_ONCE(netif->masks.enabled, netif->masks.enabled ^ BIT(port));
	mrc_ports_report(dev, BIT(port));
}

static void mrc_port_release(struct mrc_port *port)
{
	struct net_device *netdev = rcu_replace_pointer(port->netdev, NULL, true);

	if (!netdev)
		return;
	synchronize_net();
	netdev_put(netdev, &port->tracker);
}

bool mrc_ports_unplug(struct mrc_device *dev, const struct net_device *netdev)
{
	struct mrc_netif *netif = dev->netif;
	u32 port, gone = 0;
	bool others = false;

	guard(mutex)(&netif->mutex);
	rdma_for_each_port(&dev->ibdev, port) {
		if (rcu_access_pointer(netif->port[port].netdev) == netdev)
			gone = port;
		else if (rcu_access_pointer(netif->port[port].netdev))
			others = true;
	}
	if (!gone || !others)
		return others;

	mrc_port_release(&netif->port[gone]);
	ib_device_set_netdev(&dev->ibdev, NULL, gone);
	mrc_ports_report(dev, BIT(gone));
	return true;
}

/* The stack may take a second to tell of a lost carrier; a sender sees it at once. */
static void mrc_ports_check_carriers(struct work_struct *work)
{
	struct mrc_device *dev = container_of(work, struct mrc_netif, carrier_check)->dev;

	if (!ib_device_try_get(&dev->ibdev))
		return;
	mrc_ports_update(dev);
	ib_device_put(&dev->ibdev);
}

void mrc_ports_init(struct mrc_device *dev, struct net_device *const *netdevs)
{
	struct mrc_netif *netif = dev->netif;
	u32 port;

	mutex_init(&netif->mutex);
	INIT_WORK(&netif->carrier_check, mrc_ports_check_carriers);
	rdma_for_each_port(&dev->ibdev, port) {
		netdev_hold(netdevs[port - 1], &netif->port[port].tracker, GFP_KERNEL);
		RCU_INIT_POINTER(netif->port[port].netdev, netdevs[port - 1]);
	}
	netif->masks.enabled = mrc_device_all_ports(dev);
	mrc_ports_reassess(dev);
}

/* Neither packets nor netlink can reach the device any more. */
void mrc_ports_free(struct mrc_device *dev)
{
	struct mrc_netif *netif = dev->netif;
	u32 port;

	disable_work_sync(&netif->carrier_check);
	rdma_for_each_port(&dev->ibdev, port)
		netdev_put(rcu_replace_pointer(netif->port[port].netdev, NULL, true),
			   &netif->port[port].tracker);
	mutex_destroy(&netif->mutex);
}
