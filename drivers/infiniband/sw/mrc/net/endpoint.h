/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Endpoint requests that this node makes, and whose answers it awaits. */
#ifndef MRC_NET_ENDPOINT_H
#define MRC_NET_ENDPOINT_H

#include "net/net.h"

/* A response carries only an id, so batches, verifiers and port status each have their own. */
#define MRC_FIRST_VERIFIER_ID		0x8000
#define MRC_FIRST_PORT_STATUS_ID	0xf000

struct mrc_endpoint_request {
	struct mrc_flow flow;
	struct mrc_way way;
	u32 port_mask;
	u8 mode;		/* enum mrc_format_mode */
	/* Results, if answered. */
	bool answered;
	u8 arrival_port;
	u32 service_ns;
	u64 rtt_ns;
	/* The exchange's own. */
	struct mrc_endpoint_batch *batch;
	u64 sent_ns;
	u32 id;
};

/* Zeroed by the caller. */
struct mrc_endpoint_batch {
	u8 op;			/* enum mrc_endpoint_op */
	u8 dscp;
	u32 count;
	u32 answered;
	u16 arrivals[MRC_MAX_ENDPOINT_REQUESTS];	/* indices, in that order */
	bool cancelled;		/* the device is going */
	/* Called when all are answered, and on cancellation. It must not sleep. */
	void (*wake)(struct mrc_endpoint_batch *batch);
	void *context;
	struct mrc_endpoint_request requests[];
};

/* endpoint.c. These may sleep. */
/* Gives each request an id, or fails with -EBUSY. Until it is withdrawn, the device stays whole. */
int mrc_endpoint_enter(struct mrc_device *dev, struct mrc_endpoint_batch *batch);
void mrc_endpoint_send(struct mrc_endpoint_batch *batch);
/* From then on the results do not change, and wake() is not called. */
void mrc_endpoint_withdraw(struct mrc_device *dev, struct mrc_endpoint_batch *batch);
/* Sends an EV probe whose id the caller has entered. */
void mrc_endpoint_probe(struct mrc_peer *peer, const struct mrc_way *way, u8 dscp, u16 id);

#endif /* MRC_NET_ENDPOINT_H */
