// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The address of a connection or of a datagram.
 *
 * Given IB_QP_AV, the RDMA core resolves one next hop on the netdev of the port
 * that the QP names, and gives it one try. That fails if this plane or next hop
 * is dead while others live, and for a dummy netdev in a VRF. We have no use for
 * the result, as the IP stack resolves each packet's own next hop. So the
 * libraries pass the address in the driver's data, and what is left to do is to
 * find the source.
 */

#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "verbs/ops.h"

/* Covers each port's last_gids. Taken inside the core's lock of a GID table. */
static DEFINE_MUTEX(mrc_last_gids_mutex);

/* A program may still hold the index when the netdev has gone down and lost its GIDs. */
static int mrc_remember_gid(const struct ib_gid_attr *attr)
{
	union ib_gid **gids = &to_mrc_device(attr->device)->verbs->last_gids[attr->port_num];

	guard(mutex)(&mrc_last_gids_mutex);
	if (!*gids)
		*gids = kcalloc(MRC_GID_TABLE_SIZE, sizeof(**gids), GFP_KERNEL);
	if (!*gids)
		return -ENOMEM;
	(*gids)[attr->index] = attr->gid;
	return 0;
}

int mrc_add_gid(const struct ib_gid_attr *attr, void **context)
{
	int err = mrc_device_has_planes(to_mrc_device(attr->device)) ? mrc_remember_gid(attr) : 0;

	return err ?: mrc_address_add(attr, context);
}

/* All zero if the index was never in use. */
static union ib_gid mrc_last_gid(struct mrc_device *dev, u32 port, u8 index)
{
	const union ib_gid *gids;

	guard(mutex)(&mrc_last_gids_mutex);
	gids = dev->verbs->last_gids[port];
	return gids && index < MRC_GID_TABLE_SIZE ? gids[index] : zgid;
}

static bool mrc_port_is_up(struct mrc_device *dev, u32 port)
{
	const struct net_device *netdev;

	guard(rcu)();
	netdev = mrc_port_netdev(dev, port);
	return netdev && netif_running(netdev);
}

/* Passes on the reference to a GID that can reach the peer from any plane, and drops any other. */
static const struct ib_gid_attr *mrc_if_suitable(const struct ib_gid_attr *source,
						 const union ib_gid *peer)
{
	const struct in6_addr *address;

	if (IS_ERR(source))
		return NULL;
	address = (const struct in6_addr *)&source->gid;
	if (!(ipv6_addr_type(address) & IPV6_ADDR_LINKLOCAL) &&
	    ipv6_addr_v4mapped(address) == ipv6_addr_v4mapped((const struct in6_addr *)peer))
		return source;
	rdma_put_gid_attr(source);
	return NULL;
}

/*
 * The program has either read the index before the port lost its GIDs, or has
 * since found its address in the table of a port that it cannot name.
 */
static const struct ib_gid_attr *mrc_source_elsewhere(struct mrc_device *dev, u32 named, u8 index,
						      const union ib_gid *peer)
{
	union ib_gid last = mrc_last_gid(dev, named, index);
	struct ib_device *ibdev = &dev->ibdev;
	const struct ib_gid_attr *source;
	u32 port;

	source = rdma_find_gid(ibdev, &last, IB_GID_TYPE_ROCE_UDP_ENCAP, NULL);
	source = mrc_if_suitable(source, peer);
	rdma_for_each_port(ibdev, port)
		source = source ?: mrc_if_suitable(rdma_get_gid_attr(ibdev, port, index), peer);
	return source;
}

static const struct ib_gid_attr *mrc_find_source(struct mrc_device *dev, u32 port, u8 index,
						 const union ib_gid *peer)
{
	const struct ib_gid_attr *source = rdma_get_gid_attr(&dev->ibdev, port, index);

	if (mrc_port_is_up(dev, port))
		return IS_ERR(source) ? NULL : source;
	return mrc_if_suitable(source, peer) ?: mrc_source_elsewhere(dev, port, index, peer);
}

int mrc_av_import(struct mrc_device *dev, const struct ib_uverbs_qp_dest *av,
		  struct rdma_ah_attr *ah)
{
	const struct ib_gid_attr *source;
	union ib_gid peer;

	if (av->reserved)
		return -EOPNOTSUPP;
	if (!av->is_global || !rdma_is_port_valid(&dev->ibdev, av->port_num))
		return -EINVAL;

	memcpy(peer.raw, av->dgid, sizeof(peer.raw));
	source = mrc_find_source(dev, av->port_num, av->sgid_index, &peer);
	if (!source) {
		mrc_log_refusal(&dev->ibdev, "port %u has no usable GID %u\n", av->port_num,
				av->sgid_index);
		return -ENODATA;
	}

	*ah = (struct rdma_ah_attr){ .type = RDMA_AH_ATTR_TYPE_ROCE };
	rdma_ah_set_port_num(ah, av->port_num);
	rdma_ah_set_sl(ah, av->sl);
	rdma_ah_set_static_rate(ah, av->static_rate);
	/* The core, too, replaces the hop limit by the route's. */
	rdma_ah_set_grh(ah, &peer, av->flow_label, av->sgid_index, 0, av->traffic_class);
	rdma_ah_retrieve_grh(ah)->sgid_attr = source;
	return 0;
}

int mrc_check_traffic_class(struct mrc_device *dev, u8 traffic_class)
{
	u8 dscp = traffic_class >> MRC_DSCP_SHIFT;
	bool reads_as_trimmed;

	rcu_read_lock();
	reads_as_trimmed = mrc_settings_trim_reason(mrc_device_settings(dev), dscp);
	rcu_read_unlock();
	if (!reads_as_trimmed)
		return 0;
	mrc_log_refusal(&dev->ibdev, "DSCP %u marks trimmed packets; use another traffic class\n",
			dscp);
	return -EINVAL;
}

int mrc_av_resolve(struct mrc_device *dev, const struct ib_uverbs_qp_dest *dest, struct mrc_av *av)
{
	struct mrc_flow flow = { .dev = dev, .datagrams = true };
	struct rdma_ah_attr ah;
	int err;

	err = mrc_check_traffic_class(dev, dest->traffic_class) ?: mrc_av_import(dev, dest, &ah);
	if (err)
		return err;
	err = mrc_flow_resolve(&flow, rdma_ah_read_grh(&ah), false);
	if (!err) {
		put_net(flow.net);
		err = mrc_av_from_route(av, rdma_ah_read_grh(&ah), dest->sl);
	}
	rdma_destroy_ah_attr(&ah);
	return err;
}

/* It may not sleep, so a destination with no route shows only in the counters. */
int mrc_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	return mrc_av_from_route(&to_mrc_ah(ibah)->av, rdma_ah_read_grh(init->ah_attr),
				 rdma_ah_get_sl(init->ah_attr));
}

/* Each WQE has its own copy. */
int mrc_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	return 0;
}
