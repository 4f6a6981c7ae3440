/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The requester half of a QP (spec 6.2, 7.4). The host serialises all calls.
 * After any of them it collects completions, checks sender->failure, sends
 * what mrc_requester_next() yields and arms a timer for mrc_requester_wake_ns().
 */
#ifndef MRC_PROTO_REQUESTER_H
#define MRC_PROTO_REQUESTER_H

#include "proto/cc.h"
#include "proto/loss.h"
#include "proto/range.h"
#include "proto/timewait.h"

#define MRC_MAX_TIMEOUT		24
#define MRC_RETRY_FOREVER	25
#define MRC_PROBES_TRACKED	8

struct mrc_message {
	u64 va;
	u32 length;
	u32 rkey;
	u32 immediate;
	bool has_immediate;
	bool solicited;
	bool fenced;		/* it begins once all before it have been executed */
	/* The engine's, from the first packet on. */
	u16 rqmsn;
	u32 first_psn;
};

/* Spec 7.4.2. The host may change it at any time. */
struct mrc_retry_config {
	u8 timeout;		/* 1.024 us * 2^timeout */
	u8 linear;
	u8 exponential;		/* or MRC_RETRY_FOREVER */
};

struct mrc_requester_config {
	/* A ring. The host posts no more than it holds beyond the completed. */
	struct mrc_message *messages;
	u32 message_mask;	/* at most 32767 */
	struct mrc_ev_set *paths;
	const struct mrc_timewait *timewait;	/* or NULL */
	/* How many will send at once, or 0 if that is unknown. */
	u32 qps_per_peer;
	u32 peers;		/* that we send to, or that send to our peer */
	u32 qpn;
	u32 peer_qpn;
	u32 first_psn;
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
};

enum mrc_requester_failure {
	MRC_REQUESTER_OK,
	MRC_REQUESTER_RETRY_EXCEEDED,
	MRC_REQUESTER_INVALID_REQUEST,
	MRC_REQUESTER_REMOTE_ACCESS,
	MRC_REQUESTER_REMOTE_OPERATION,
};

/* Why mrc_requester_next() last yielded nothing. */
enum mrc_requester_wait {
	MRC_WAIT_FOR_POST,
	MRC_WAIT_FOR_PEER,	/* a reply or the timer will follow */
	MRC_WAIT_FOR_TIMER,	/* until resume_ns */
};

struct mrc_requester {
	struct mrc_requester_config config;
	struct mrc_flight flight;
	struct mrc_loss loss;
	struct mrc_cc congestion;
	struct mrc_ev_cursor path;
	struct mrc_range range;

	/* Messages, counted from 0: completed <= sending <= posted. */
	u32 completed;
	u32 sending;
	u32 posted;
	u32 offset;		/* of the next new packet, in its message */
	u32 pinned;		/* while is_pinned, the oldest being copied */
	u32 executed;		/* the highest PSN with a transport ACK */
	u32 acked;		/* the same, with ACKs that may be an earlier connection's */
	u32 last_ack_request;
	u16 rqmsn;
	u16 immediates;		/* begun and not completed */

	u64 packets;		/* writes, without resends */
	u64 resends;
	u64 sacked_ns;
	u64 unknown_ns;		/* when a write last left that the peer could not foresee */
	u64 repaired_ns;	/* when a resend was last known to be needed */

	u32 rcvd_bytes;		/* the highest heard, as on the wire */
	/* Bytes that the peer has counted, less those of known arrivals. */
	s32 unmatched_bytes;

	u64 timeout_ns;		/* when the configured timer expires */
	u64 resume_ns;
	u64 quiet_since_ns;
	u64 progress_ns;
	u64 probe_sent_ns[MRC_PROBES_TRACKED];
	struct mrc_ev_choice probe_pick[MRC_PROBES_TRACKED];
	struct mrc_ev_choice answered;	/* a probe's way, in or since a timeout */
	u16 probe_id;		/* of the latest */
	u16 tag;		/* if not 0, an earlier connection's replies may come at first */
	u8 trust;		/* prods until answered is forgotten */
	u8 timeouts;		/* since the last progress */
	u8 prods;		/* early probes and resends since the last arrival */
	u8 backoffs;		/* waits in a row for memory, here or at the peer */

	u8 wait;		/* enum mrc_requester_wait */
	u8 failure;		/* enum mrc_requester_failure; final */
	bool refused;		/* the peer could not take the oldest packet */
	bool closing;
	bool is_pinned;
	bool probe_due;
	bool ack_overdue;	/* all has arrived, so resend to get an ACK */
	bool oldest_written_off;	/* its resend is to restart the timeout */
	bool force_resend;	/* a retry is made whatever the window says */
};

void mrc_requester_init(struct mrc_requester *snd, const struct mrc_env *env,
			const struct mrc_requester_config *config);
/* Also safe on a zeroed or released sender. */
void mrc_requester_release(struct mrc_requester *snd, const struct mrc_env *env);

void mrc_requester_post(struct mrc_requester *snd, const struct mrc_message *message);

/*
 * Yields the next packet, which now counts as sent. Its message cannot
 * complete until mrc_requester_unpin() says that all payloads have been copied.
 */
bool mrc_requester_next(struct mrc_requester *snd, const struct mrc_env *env,
			struct mrc_output *out);

/* Returns the oldest message that was pinned, else the next to be posted. */
static inline u32 mrc_requester_unpin(struct mrc_requester *snd)
{
	u32 oldest = snd->is_pinned ? snd->pinned : snd->posted;

	snd->is_pinned = false;
	return oldest;
}

/* Takes a SACK, NACK, ACK or NAK. */
void mrc_requester_on_reply(struct mrc_requester *snd, const struct mrc_env *env,
			    const struct mrc_packet *packet);

/*
 * Retires the oldest message if it has succeeded. After a failure, the one
 * that is then left oldest has caused it.
 */
bool mrc_requester_complete(struct mrc_requester *snd);

/* Sends no further new packet, but goes on repairing those that are out. */
static inline void mrc_requester_close(struct mrc_requester *snd)
{
	snd->closing = true;
}

/* MRC_NEVER when idle. The timer may fire early or late, and more than once. */
u64 mrc_requester_wake_ns(const struct mrc_requester *snd);
void mrc_requester_on_timer(struct mrc_requester *snd, const struct mrc_env *env);

/* Nominal bytes that count against the congestion window (spec 8.3.1). */
static inline u32 mrc_requester_inflight(const struct mrc_requester *snd)
{
	s32 air = snd->flight.air_bytes;

	return air - clamp_t(s32, snd->unmatched_bytes, 0, air);
}

static inline struct mrc_message *mrc_requester_message(const struct mrc_requester *snd, u32 index)
{
	return &snd->config.messages[index & snd->config.message_mask];
}

static inline bool mrc_requester_awaits_ack(const struct mrc_requester *snd)
{
	return snd->executed + 1 != snd->flight.next;
}

/* By when every packet has arrived or died that the peer may know nothing of, or 0. */
static inline u64 mrc_requester_landed_ns(const struct mrc_requester *snd)
{
	return mrc_requester_awaits_ack(snd) ? snd->unknown_ns + MRC_PACKET_LIFETIME_NS : 0;
}

/* Whether the peer has ended the connection. */
static inline bool mrc_requester_peer_failed(const struct mrc_requester *snd)
{
	return snd->failure > MRC_REQUESTER_RETRY_EXCEEDED;
}

/* What a host may show of a requester. */
struct mrc_requester_info {
	struct mrc_cc_info cc;
	u64 srtt_ns;
	u64 packets;		/* writes, without resends */
	u64 resends;
	u32 next_psn;		/* as on the wire */
	u32 inflight;
	u32 ev_count;
	const char *state;	/* of recovery */
};

void mrc_requester_query(const struct mrc_requester *snd, struct mrc_requester_info *info);

/*
 * Yields a run of up to room packets, which now count as sent. If the host
 * will pause after it, a full run asks for an answer (spec 7.5.2).
 */
u32 mrc_requester_plan(struct mrc_requester *snd, const struct mrc_env *env,
		       struct mrc_output *run, u32 room, bool pauses);

/* False for one that is zeroed. */
static inline bool mrc_requester_is_started(const struct mrc_requester *snd)
{
	return snd->config.paths;
}

static inline void mrc_requester_set_retry(struct mrc_requester *snd,
					   struct mrc_retry_config retry)
{
	snd->config.retry = retry;
}

/* Messages are numbered from 0. These two give the next to be posted, and to complete. */
static inline u32 mrc_requester_posted(const struct mrc_requester *snd)
{
	return snd->posted;
}

static inline u32 mrc_requester_completed(const struct mrc_requester *snd)
{
	return snd->completed;
}

/* Posted messages whose last packet has yet to be planned. */
static inline u32 mrc_requester_unsent(const struct mrc_requester *snd)
{
	return snd->posted - snd->sending;
}

/* Whether the last run ended for want of a message, and not of a reply or the timer. */
static inline bool mrc_requester_awaits_post(const struct mrc_requester *snd)
{
	return snd->wait == MRC_WAIT_FOR_POST;
}

static inline bool mrc_requester_is_closing(const struct mrc_requester *snd)
{
	return snd->closing;
}

static inline enum mrc_requester_failure mrc_requester_failure(const struct mrc_requester *snd)
{
	return (enum mrc_requester_failure)snd->failure;
}

/* Called once, as the requester ends. */
void mrc_timewait_close_requester(struct mrc_timewait *timewait, const struct mrc_requester *snd,
				  u64 now);

/* Within the engine. */

static inline bool mrc_requester_is_tagging(const struct mrc_requester *snd, u64 now)
{
	return snd->tag && now < snd->config.timewait->replies_until_ns;
}

/* A peer that has stopped expects resends only for so long after its last answer. */
static inline bool mrc_requester_has_lost_touch(const struct mrc_requester *snd, u64 now)
{
	return !snd->sacked_ns || now - snd->sacked_ns > MRC_PACKET_LIFETIME_NS;
}

/* The PSN after the last of a message that has begun. */
u32 mrc_requester_message_end(const struct mrc_requester *snd, u32 index);
/* Starts the configured timer at its base value. */
void mrc_requester_restart_timeout(struct mrc_requester *snd, u64 now);
/* Sets resume_ns, twice as far off each time. */
void mrc_requester_back_off(struct mrc_requester *snd, u64 now);
bool mrc_requester_retries_exceeded(const struct mrc_requester *snd, u32 retries);
/* Nothing has got through for as long as the longest timeout, 17 s. */
bool mrc_requester_is_starved(const struct mrc_requester *snd, u64 now);

#endif /* MRC_PROTO_REQUESTER_H */
