/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Within the floor: what QPs to one address share, and how packets get there. */
#ifndef MRC_DATAPATH_DEST_H
#define MRC_DATAPATH_DEST_H

#include <linux/ratelimit_types.h>
#include <linux/rhashtable-types.h>
#include <linux/xarray.h>

#include "datapath/datapath.h"

/* A response carries only an id, so batches, verifiers and port status each have their own. */
#define MRC_FIRST_VERIFIER_ID		0x8000
#define MRC_FIRST_PORT_STATUS_ID	0xf000

struct mrc_reorder {
	/* Covers the pool, not the blocks in use. Taken last, with softirqs off. */
	spinlock_t lock;
	struct mrc_block_pool pool;
	union mrc_block *blocks;
} ____cacheline_aligned_in_smp;

struct mrc_endpoint_state {
	struct xarray requests;	/* awaiting an answer; used under its lock alone */
	u32 next_id;
	u32 next_probe_id;
	u32 probes;		/* of verifiers, among the requests */
	struct ratelimit_state answers;	/* under that lock too */
	struct mrc_arrivals *arrivals;	/* likewise */
};

/* The floor's state for a device. */
struct mrc_datapath {
	struct mrc_device *dev;
	struct xarray qps;		/* by QPN; read under RCU */
	u32 next_qpn;			/* under the lock of qps */
	struct mrc_qp __rcu *gsi[MRC_MAX_PORTS + 1];	/* by port, as all have one number */
	struct rhashtable regions;	/* by the index of their keys; read under RCU */
	/* Covers filter. Taken with softirqs off, and with no other lock. */
	spinlock_t filter_lock;
	struct mrc_datagram_filter *filter;
	struct mrc_reorder reorder;
	atomic_long_t held_bytes;	/* of packets that await their turn */
	struct mrc_endpoint_state endpoint;
	struct delayed_work announcer;
};

/*
 * A destination: what the QPs with one flow and one EV profile share. It joins the
 * routes of net/ to the peer of paths/, and is freed by RCU.
 */
struct mrc_dest {
	/* flow.net is not counted: it is valid under RCU until the cache is closed. */
	struct mrc_flow flow;
	struct mrc_route_cache routes;
	const struct mrc_port_masks *ports;	/* the device's */
	u32 off_link_ports;
	struct mrc_verifier *verifier;	/* if its QPs have an SRv6 profile by default */
	unsigned int users;
	atomic64_t resends;
	struct hlist_node node;
	struct rcu_head rcu;
	struct mrc_peer peer;		/* last, as it has a flexible array */
};

/* What a packet needs of its QP. A copy stays usable until RCU is left. */
struct mrc_connection {
	struct mrc_dest *dest;
	const struct mrc_cc_profile *cc_profile;
	u32 peer_qpn;
	u16 path_mtu;
	u8 dscp;
	u8 priority;		/* the service level, for queueing disciplines */
	u8 hop_limit;
	bool trimmable;
};

/* The ports that cannot reach it from this end. */
static inline u32 mrc_dest_closed_ports(const struct mrc_dest *dest)
{
	return ~READ_ONCE(dest->ports->open) | dest->off_link_ports;
}

/* Those, and the ones that it has reported down. */
static inline u32 mrc_dest_avoided_ports(const struct mrc_dest *dest)
{
	u32 here = mrc_dest_closed_ports(dest);
	u32 either = here | mrc_peer_down_ports(&dest->peer);

	/* If the report leaves nothing, the peer numbers its planes otherwise. */
	return ~either ? either : here;
}

/* A router would send all of a burst along its first packet's source route. */
static inline bool mrc_dest_takes_bursts(const struct mrc_dest *dest)
{
	return dest->peer.profile->config.mode != MRC_FORMAT_MODE_SRV6;
}

static inline bool mrc_needs_verifying(const struct mrc_ev_profile *profile, bool by_default)
{
	return by_default && profile->config.mode == MRC_FORMAT_MODE_SRV6;
}

/* dest.c */
int mrc_dests_init(void);
void mrc_dests_exit(void);
/* These three may sleep. The first gives NULL for want of memory, and the second takes NULL. */
struct mrc_dest *mrc_dest_get(const struct mrc_flow *flow, struct mrc_ev_profile *profile,
			      bool verify);
void mrc_dest_put(struct mrc_dest *dest);
/* visit is called under RCU, with softirqs off. */
void mrc_dests_visit(struct mrc_device *dev, void (*visit)(struct mrc_dest *dest));
/* Needs RCU. The first with this flow after NULL, else the next. */
struct mrc_dest *mrc_dest_find(const struct mrc_flow *flow, struct mrc_dest *after);

/* transmit.c */
/* Sends a packet that has no payload, with no connection and no cached route. */
void mrc_transmit_once(const struct mrc_flow *flow, const struct mrc_ev_encap *encap, u8 dscp,
		       const struct mrc_output *out);
/* Sends a datagram or its ACK by the default profile, on this port if it is not 0 and is open. */
void mrc_transmit_datagram(const struct mrc_flow *flow, const struct mrc_av *av, u8 port,
			   const struct mrc_output *out, const void *payload);
/* Only a payload needs the QP. Returns count, or the number of one whose memory is gone. */
u32 mrc_transmit(const struct mrc_qp *qp, const struct mrc_connection *connection,
		 const struct mrc_output *run, u32 count);

/* endpoint.c */
int mrc_endpoint_init(struct mrc_endpoint_state *state);
void mrc_endpoint_release(struct mrc_endpoint_state *state);
/* Cancels the requests that await an answer, and waits until they are withdrawn. */
void mrc_endpoint_stop(struct mrc_device *dev);
void mrc_endpoint_receive(const struct mrc_rx *rx, u64 arrived_ns);
/* Sends a request that nobody awaits, unless the profile has no EV on the port. */
void mrc_endpoint_send_on_port(struct mrc_dest *dest, u8 op, u16 id, u8 port, u32 port_mask);
/* Sends an EV probe whose id the caller has entered. May sleep. */
void mrc_endpoint_probe(struct mrc_dest *dest, const struct mrc_ev_encap *encap, u8 dscp, u16 id);

/* receipt.c. All but the first need the lock of the requests. */
struct mrc_arrivals *mrc_arrivals_alloc(void);
void mrc_arrivals_note(struct mrc_arrivals *arrivals, const struct mrc_rx *probe);
/* The bitmap for the receipt that answers this request. */
u32 mrc_arrivals_recall(struct mrc_arrivals *arrivals, const struct mrc_rx *request);
/* Settles the probes that a receipt for one of them covers. */
void mrc_receipt_apply(struct mrc_endpoint_request *request, u32 bitmap);
/* Whether a receipt for one covers the other. Like the next, it needs no lock. */
bool mrc_receipt_covers(const struct mrc_endpoint_request *one,
			const struct mrc_endpoint_request *other);
/* A probe to the same peer, whose EV is likely to carry the request for a receipt. */
const struct mrc_endpoint_request *mrc_receipt_carrier(const struct mrc_endpoint_request *request);

static inline void mrc_endpoint_settle(struct mrc_endpoint_request *request, bool arrived)
{
	struct mrc_endpoint_batch *batch = request->batch;

	if (arrived)
		WRITE_ONCE(request->arrived, true);
	if (request->settled)
		return;
	WRITE_ONCE(request->settled, true);
	WRITE_ONCE(batch->settled, batch->settled + 1);
	if (batch->settled == batch->count)
		batch->wake(batch);
}

/* announce.c */
void mrc_announcer_work(struct work_struct *work);
/* A peer has something to be told or asked. */
void mrc_announcer_wake(struct mrc_device *dev);

/* verify.c */
/* These three may sleep. The first comes before mrc_peer_join(). */
int mrc_verifier_create(struct mrc_dest *dest);
void mrc_verifier_destroy(struct mrc_verifier *verifier);
/* Waits until some EV may carry data, and logs the cause if none does. */
int mrc_verifier_await(struct mrc_verifier *verifier, u8 dscp);
/* These two are for packets. The second returns false if the response answers no probe. */
void mrc_verifier_on_traffic(struct mrc_verifier *verifier);
bool mrc_verifier_on_response(const struct mrc_flow *flow, u16 id);

#endif /* MRC_DATAPATH_DEST_H */
