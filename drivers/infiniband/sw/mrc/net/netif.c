// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes and frees what the floor keeps for the module, and for a device. */

#include "net/rx.h"

const struct mrc_net_client *mrc_net_client __ro_after_init;
DEFINE_STATIC_CALL_NULL(mrc_net_receive, *mrc_net_client->receive);

int mrc_net_init(const struct mrc_net_client *client)
{
	int err = mrc_gather_init();

	if (err)
		return err;
	mrc_net_client = client;
	static_call_update(mrc_net_receive, client->receive);
	mrc_bursts_init();
	err = mrc_addresses_init();
	if (err)
		mrc_gather_exit();
	return err;
}

void mrc_net_exit(void)
{
	mrc_addresses_exit();
	mrc_gather_exit();
	mrc_buffers_free();
}

int mrc_netif_create(struct mrc_device *dev, struct net_device *const *netdevs, u16 udp_port)
{
	struct mrc_netif *netif = kzalloc(sizeof(*netif), GFP_KERNEL);

	if (!netif)
		return -ENOMEM;
	netif->dev = dev;
	netif->udp_port = udp_port;
	dev->netif = netif;
	mrc_chaos_init(&netif->chaos);
	mrc_ports_init(dev, netdevs);
	return 0;
}

void mrc_netif_destroy(struct mrc_device *dev)
{
	if (!dev->netif)
		return;
	/* A delayed packet may still be answered, which needs the ports. */
	mrc_gather_drain();
	mrc_chaos_stop(&dev->netif->chaos);
	mrc_ports_free(dev);
	kfree(dev->netif);
}
