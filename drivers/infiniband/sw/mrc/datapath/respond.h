/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Within the floor: how a packet is executed, or held until its turn. */
#ifndef MRC_DATAPATH_RESPOND_H
#define MRC_DATAPATH_RESPOND_H

#include "datapath/region.h"

/* Held packets that one arrival, or one run of the resumer, places. */
#define MRC_RESUME_BUDGET 64

/* What a packet asks for, and where its bytes lie in its skb. */
struct mrc_payload {
	u64 va;			/* for a Send or a response, the offset in its message */
	union {
		u32 rkey;
		u32 message;	/* of ours, that a response answers */
	};
	u32 message_length;
	union {
		u32 immediate;
		u32 response_psn;
	};
	u16 offset;
	u16 length : 15;
	u16 solicited : 1;
};

/* Bytes for the user's memory: from this offset of an skb, a span of packets or a short buffer. */
struct mrc_source {
	const struct sk_buff *skb;
	const struct mrc_rx *span;
	const u8 *buffer;
	u32 offset;
	u32 length;
};

static inline struct mrc_source mrc_source_of(const struct sk_buff *skb,
					      const struct mrc_payload *payload)
{
	return (struct mrc_source){
		.skb = skb,
		.offset = payload->offset,
		.length = payload->length,
	};
}

static inline struct mrc_source mrc_source_of_span(const struct mrc_rx *rx, u32 packets)
{
	return (struct mrc_source){ .span = rx, .length = packets * rx->packet.payload_length };
}

static inline struct mrc_source mrc_source_of_arrival(const struct mrc_rx *rx, u32 span,
						      const struct mrc_payload *payload)
{
	return span > 1 ? mrc_source_of_span(rx, span) : mrc_source_of(rx->skb, payload);
}

/* In the cb of an skb that awaits its turn. */
struct mrc_held_packet {
	struct mrc_held held;
	struct mrc_payload payload;
};

static inline struct mrc_held_packet *to_mrc_held_packet(struct mrc_held *held)
{
	return container_of(held, struct mrc_held_packet, held);
}

static inline struct sk_buff *mrc_held_skb(struct mrc_held *held)
{
	return container_of((void *)to_mrc_held_packet(held), struct sk_buff, cb);
}

/* respond.c. Replies are sent without the lock, so RCU and softirqs must be held apart from it. */
/* Takes packets of a run until one must be answered at once. Returns how many. */
u32 mrc_qp_respond_and_unlock(struct mrc_qp *qp, struct mrc_env *env, const struct mrc_rx *rx,
			      u32 count)
	__releases(&qp->lock) __releases(RCU);
void mrc_qp_resume_work(struct work_struct *work);

/* arrival.c */
/* What the engine is told of a run's next arrival. */
struct mrc_request *mrc_request_from(struct mrc_request_run *run, const struct mrc_rx *rx, u64 now);
struct mrc_payload mrc_payload_from(const struct mrc_rx *rx);
/* How many of a run's packets the responder can take under one claim. It is at least 1. */
u32 mrc_span_length(const struct mrc_responder *responder, const struct mrc_rx *rx, u32 count);

static inline bool mrc_claim(struct mrc_responder *responder, const struct mrc_env *env,
			     struct mrc_request *request, u32 span)
{
	if (span == 1)
		return mrc_responder_claim(responder, env, request);
	mrc_responder_claim_span(responder, request, span);
	return true;
}

/* execute.c. It may drop the lock for a copy, after which the QP may have stopped. */
enum mrc_fault mrc_qp_execute(struct mrc_qp *qp, struct mrc_env *env, u8 opcode,
			      const struct mrc_source *source, const struct mrc_payload *payload)
	__must_hold(&qp->lock);

/* Between these two the lock is dropped, and the QP counts as busy. */
static inline void mrc_qp_begin_placing(struct mrc_qp *qp)
	__releases(&qp->lock)
{
	qp->placing++;
	spin_unlock(&qp->lock);
}

static inline void mrc_qp_end_placing(struct mrc_qp *qp, struct mrc_env *env)
	__acquires(&qp->lock)
{
	spin_lock(&qp->lock);
	qp->placing--;
	/* A copy is too short to be worth a reading, but another CPU may have made one. */
	env->now = qp->now_ns;
}

/* response.c. The first takes the lock, and the others need it. */
/* Places the held responses that arrivals have left. Needs RCU, with softirqs off. */
void mrc_qp_resume_responses(struct mrc_qp *qp);
/* For a claimed Read or atomic. Returns false if there is no memory for its answer. */
bool mrc_qp_prepare_to_answer(struct mrc_qp *qp, const struct mrc_env *env,
			      const struct mrc_packet *request);
/* As mrc_qp_respond_and_unlock(), for data or a probe of the response stream. */
u32 mrc_qp_take_responses_and_unlock(struct mrc_qp *qp, struct mrc_env *env,
				     const struct mrc_rx *rx, u32 count)
	__releases(&qp->lock) __releases(RCU);
/* Takes what the peer says of our responses. */
void mrc_qp_take_response_reply(struct mrc_qp *qp, const struct mrc_env *env,
				const struct mrc_packet *packet);
/* For an idle QP, while it still has its requester. */
void mrc_qp_forget_responses(struct mrc_qp *qp, const struct mrc_env *env);

/* place.c. These need RCU. */
enum mrc_fault mrc_place(const struct mrc_key *key, u64 va, const struct mrc_source *source);
/* The buffers must be long enough. Returns false if one may not be written. */
bool mrc_scatter(const struct ib_pd *pd, const struct mrc_sge *sge, u32 offset,
		 struct mrc_source source);

/* held.c. These need the QP's lock. The first returns NULL if the QP may hold no more. */
struct mrc_held *mrc_held_keep(struct mrc_qp *qp, struct sk_buff *skb,
			       const struct mrc_payload *payload);
void mrc_held_free(struct mrc_qp *qp, struct mrc_held *held);
/* For an idle QP. */
void mrc_qp_drop_held(struct mrc_qp *qp, struct mrc_responder *responder);

#endif /* MRC_DATAPATH_RESPOND_H */
