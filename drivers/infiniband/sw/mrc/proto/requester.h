/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The requester half of a QP (spec 6.2). It cuts messages into packets, which
 * its stream delivers, and completes them as transport ACKs come. A Read or an
 * atomic also waits for its response; see response.h.
 *
 * The host serialises all calls. After any of them it collects completions,
 * checks mrc_requester_failure(), sends what mrc_requester_plan() yields and
 * arms a timer for mrc_requester_wake_ns().
 */
#ifndef MRC_PROTO_REQUESTER_H
#define MRC_PROTO_REQUESTER_H

#include "proto/stream.h"

/* The most Reads and atomics that can await their responses. */
#define MRC_MAX_RD_ATOMIC	128
#define MRC_RNR_RETRY_FOREVER	7

struct mrc_message {
	u64 va;			/* in an atomic's response, the value */
	u32 length;		/* of a Read or an atomic, that of its response */
	u32 rkey;
	union {
		u32 immediate;
		u32 response_psn;	/* the first; the requester sets it */
	};
	u8 operation;		/* enum mrc_operation */
	bool solicited;
	bool fenced;		/* it begins once all before it have been executed */
	/* The requester sets these as the message is posted. */
	bool stashed;		/* it is a Write with an immediate */
	u16 rqmsn;		/* counts those. In a response, the MSN that it was posted with */
	u32 first_psn;
};

struct mrc_requester_config {
	/* A ring. The host posts no more than it holds beyond the completed. */
	struct mrc_message *messages;
	u32 message_mask;	/* at most 32767 */
	struct mrc_ev_set *ev_set;
	const struct mrc_timewait *timewait;	/* or NULL */
	/* How many will send at once, or 0 if that is unknown. */
	u32 qps_per_peer;
	u32 peers;		/* that we send to, or that send to our peer */
	u32 qpn;
	u32 peer_qpn;
	u32 first_psn;
	u32 first_response_psn;	/* see mrc_requester_next_response_psn() */
	u32 seed;
	u32 link_mbps;		/* of all our ports together, or 0 if that is unknown */
	u32 timer_floor_ns;	/* the shortest wait that is worth a timer */
	u16 path_mtu;
	u16 max_immediates;	/* if 0, the host must post none */
	struct mrc_retry_config retry;
	u8 mpr;
	bool dynamic_mpr;
	bool timestamps;
	bool peer_service_time;
	bool extension;		/* if not, the host must post only Writes */
	bool responses;		/* it sends a QP's responses, and not its requests */
};

enum mrc_requester_failure {
	MRC_REQUESTER_OK,
	MRC_REQUESTER_RETRY_EXCEEDED,
	MRC_REQUESTER_INVALID_REQUEST,
	MRC_REQUESTER_REMOTE_ACCESS,
	MRC_REQUESTER_REMOTE_OPERATION,
	MRC_REQUESTER_RNR_RETRY_EXCEEDED,
	MRC_REQUESTER_BAD_RESPONSE,
};

/* Messages are numbered from 0, and completed <= sending <= offered <= posted. */
struct mrc_message_ring {
	struct mrc_message *messages;
	u32 mask;
	u32 completed;
	u32 sending;		/* the first whose last packet has yet to be planned */
	u32 offered;		/* the first that the stream has not been offered */
	u32 posted;
	u32 end_psn;		/* the PSN after those of all that are posted */
};

/* The peer keeps only so many immediates that wait for earlier packets (spec 6.3.3). */
struct mrc_immediate_limit {
	u16 posted;		/* the latest RQMSN */
	u16 completed;
	u16 max;
};

/* The Reads and atomics that have been offered to the stream and have not completed. */
struct mrc_awaited {
	u64 deadline_ns;	/* for the next sign of a response, once one is due; else 0 */
	u32 next_psn;		/* all of the response stream before this is in place */
	u32 end_psn;		/* the PSN after those of all their responses */
	u8 count;
	u8 atomics;
	u8 max;
	bool implied_ack;	/* a response has overtaken an ACK, and the host has not heard */
};

/* The RNR NAKs that one packet has had. */
struct mrc_rnr {
	u32 psn;
	u8 count;
	u8 retries;		/* or MRC_RNR_RETRY_FOREVER */
};

struct mrc_requester {
	struct mrc_stream stream;
	struct mrc_message_ring ring;
	struct mrc_awaited awaited;
	struct mrc_rnr rnr;
	struct mrc_immediate_limit immediates;
	u8 mtu_shift;
	u8 abort_cause;		/* enum mrc_requester_failure, if the peer ends the stream */
	u32 pinned;		/* while is_pinned, the oldest message that is being copied */
	bool is_pinned;
	bool extension;
	bool admitted;		/* if it sends responses; see mrc_responses_take_news() */
};

/* What a host may show of a requester. */
struct mrc_requester_info {
	struct mrc_cc_info cc;
	u64 srtt_ns;
	u64 packets;		/* without resends and probes */
	u64 resends;
	u32 next_psn;		/* as on the wire */
	u32 inflight;
	u32 ev_count;
	const char *state;	/* of recovery, or "closing" or "failed" */
};

void mrc_requester_init(struct mrc_requester *requester, const struct mrc_env *env,
			const struct mrc_requester_config *config);
void mrc_requester_query(const struct mrc_requester *requester, struct mrc_requester_info *info);
void mrc_requester_post(struct mrc_requester *requester, const struct mrc_message *message);

/*
 * Yields a run of up to room packets, which now count as sent. Their messages
 * cannot complete until mrc_requester_unpin() says that all payloads have been
 * copied. If the host will pause after it, a full run asks for an answer (spec 7.5.2).
 */
u32 mrc_requester_plan(struct mrc_requester *requester, const struct mrc_env *env,
		       struct mrc_output *run, u32 room, bool pauses);

/* Takes a SACK, NACK, ACK, NAK or RNR NAK. */
void mrc_requester_on_reply(struct mrc_requester *requester, const struct mrc_env *env,
			    const struct mrc_packet *packet);

/*
 * Retires the oldest message if it has succeeded. After a failure, the one
 * that is then left oldest has caused it.
 */
bool mrc_requester_complete(struct mrc_requester *requester);

/* Returns the oldest message that was pinned, else the next to be posted. */
static inline u32 mrc_requester_unpin(struct mrc_requester *requester)
{
	u32 oldest = requester->is_pinned ? requester->pinned : requester->ring.posted;

	requester->is_pinned = false;
	return oldest;
}

/* It is MRC_NEVER when idle. The timer may fire early or late, and more than once. */
static inline u64 mrc_requester_wake_ns(const struct mrc_requester *requester)
{
	u64 wake_ns = mrc_stream_wake_ns(&requester->stream);
	u64 deadline_ns = requester->awaited.deadline_ns;

	if (!deadline_ns || mrc_stream_has_failed(&requester->stream))
		return wake_ns;
	return min_t(u64, wake_ns, deadline_ns);
}

/* Returns true if the peer has been silent for too long, so that a run should not be put off. */
bool mrc_requester_on_timer(struct mrc_requester *requester, const struct mrc_env *env);

static inline void mrc_requester_set_retry(struct mrc_requester *requester,
					   struct mrc_retry_config retry)
{
	mrc_stream_set_retry(&requester->stream, retry);
}

/* The verbs' max_rd_atomic, in which 0 counts as 1, and rnr_retry. */
static inline void mrc_requester_set_rc_limits(struct mrc_requester *requester, u8 max_rd_atomic,
					       u8 rnr_retry)
{
	requester->awaited.max = clamp_t(u8, max_rd_atomic, 1, MRC_MAX_RD_ATOMIC);
	requester->rnr.retries = min_t(u8, rnr_retry, MRC_RNR_RETRY_FOREVER);
}

/* Sends no further new packet, but goes on repairing those that are out. */
static inline void mrc_requester_close(struct mrc_requester *requester)
{
	mrc_stream_close(&requester->stream);
}

/* It is called once, as the requester ends. */
static inline void mrc_timewait_close_requester(struct mrc_timewait *timewait,
						const struct mrc_requester *requester, u64 now)
{
	mrc_stream_enter_timewait(&requester->stream, timewait, now);
}

/* It is also safe on a requester that is zeroed or released. */
static inline void mrc_requester_release(struct mrc_requester *requester, const struct mrc_env *env)
{
	mrc_stream_release(&requester->stream, env);
}

static inline struct mrc_message *mrc_requester_message(const struct mrc_requester *requester,
							u32 index)
{
	return &requester->ring.messages[index & requester->ring.mask];
}

/* These two give the number of the next message to be posted, and of the next to complete. */
static inline u32 mrc_requester_posted(const struct mrc_requester *requester)
{
	return requester->ring.posted;
}

static inline u32 mrc_requester_completed(const struct mrc_requester *requester)
{
	return requester->ring.completed;
}

/* Posted messages whose last packet has yet to be planned. */
static inline u32 mrc_requester_unsent(const struct mrc_requester *requester)
{
	return requester->ring.posted - requester->ring.sending;
}

/* The nominal bytes that count against the congestion window (spec 8.3.1). */
static inline u32 mrc_requester_inflight(const struct mrc_requester *requester)
{
	return mrc_stream_inflight(&requester->stream);
}

/* By when every packet has arrived or died that the peer may know nothing of, or 0. */
static inline u64 mrc_requester_landed_ns(const struct mrc_requester *requester)
{
	return mrc_stream_landed_ns(&requester->stream);
}

/* It is false for one that is zeroed. */
static inline bool mrc_requester_is_started(const struct mrc_requester *requester)
{
	return mrc_stream_is_started(&requester->stream);
}

/* Whether the last run that was not full ended for want of a message. */
static inline bool mrc_requester_awaits_post(const struct mrc_requester *requester)
{
	return mrc_stream_awaits_offer(&requester->stream);
}

/* If so, planning a run would yield nothing and change nothing, until the next post. */
static inline bool mrc_requester_is_idle(const struct mrc_requester *requester)
{
	return mrc_requester_awaits_post(requester) && !mrc_requester_unsent(requester) &&
	       !mrc_stream_has_repairs(&requester->stream);
}

static inline bool mrc_requester_is_closing(const struct mrc_requester *requester)
{
	return mrc_stream_is_closing(&requester->stream);
}

/* Whether the peer has ended the connection. */
static inline bool mrc_requester_peer_failed(const struct mrc_requester *requester)
{
	return mrc_stream_is_aborted(&requester->stream);
}

/* The first failure is final. */
static inline enum mrc_requester_failure
mrc_requester_failure(const struct mrc_requester *requester)
{
	if (!mrc_stream_has_failed(&requester->stream))
		return MRC_REQUESTER_OK;
	if (!mrc_requester_peer_failed(requester))
		return MRC_REQUESTER_RETRY_EXCEEDED;
	return (enum mrc_requester_failure)requester->abort_cause;
}

#endif /* MRC_PROTO_REQUESTER_H */
