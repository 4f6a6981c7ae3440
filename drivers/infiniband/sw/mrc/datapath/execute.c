// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What each operation does to the responder's memory and queues. All but a Write
 * come here only in their turn, so no two of those run at once for one QP.
 */

#include "datapath/respond.h"

static enum mrc_fault mrc_execute_write(struct mrc_qp *qp, struct mrc_env *env,
					const struct sk_buff *skb,
					const struct mrc_payload *payload)
	__must_hold(&qp->lock)
{
	const struct mrc_source source = { .skb = skb, .offset = payload->offset };
	enum mrc_fault fault;

	if (!(qp->remote_access & IB_ACCESS_REMOTE_WRITE))
		return MRC_FAULT_ACCESS;

	mrc_qp_begin_placing(qp);
	fault = mrc_place(mrc_mr_find(qp->pd, payload->rkey), IB_ACCESS_REMOTE_WRITE, payload->va,
			  &source, payload->length);
	mrc_qp_end_placing(qp, env);
	return fault;
}

/* The engine has checked that the packet lies within the length that it names. */
static enum mrc_fault mrc_send_find_receive(struct mrc_qp *qp, const struct mrc_payload *payload)
{
	const struct mrc_receive *receive = &qp->rq.receive;

	if (!receive->open)
		return payload->va ? MRC_FAULT_SEQUENCE : mrc_rq_open(qp, payload->message_length);
	if (payload->va != receive->placed || payload->message_length != receive->length)
		return MRC_FAULT_SEQUENCE;
	return MRC_FAULT_NONE;
}

static enum mrc_fault mrc_execute_send(struct mrc_qp *qp, struct mrc_env *env, u8 opcode,
				       const struct sk_buff *skb, const struct mrc_payload *payload)
	__must_hold(&qp->lock)
{
	const struct mrc_source source = { .skb = skb, .offset = payload->offset };
	const struct ib_pd *pd = qp->rq.srq ? qp->rq.srq->ibsrq.pd : qp->pd;
	enum mrc_fault fault = mrc_send_find_receive(qp, payload);
	struct mrc_receive *receive = &qp->rq.receive;
	struct mrc_cqe cqe = {};
	bool placed;

	if (fault)
		return fault;

	mrc_qp_begin_placing(qp);
	placed = mrc_scatter(pd, receive->sges, payload->va, source, payload->length);
	mrc_qp_end_placing(qp, env);
	if (!mrc_qp_receives(qp))
		return MRC_FAULT_NONE;
	if (!placed) {
		cqe.status = IB_WC_LOC_PROT_ERR;
		mrc_rq_close(qp, &cqe, false);
		return MRC_FAULT_LOCAL;
	}

	receive->placed += payload->length;
	if (!mrc_opcode_has(opcode, MRC_OPCODE_LAST))
		return MRC_FAULT_NONE;

	mrc_count(env, MRC_CNT_EXT_RX_SENDS);
	if (mrc_opcode_carries(opcode, MRC_HEADER_IMMDT)) {
		cqe.wc_flags = IB_WC_WITH_IMM;
		cqe.imm_data = cpu_to_be32(payload->immediate);
	}
	return mrc_rq_close(qp, &cqe, payload->solicited) ? MRC_FAULT_NONE : MRC_FAULT_LOCAL;
}

/* The bytes are read, and the key is checked again, as each packet of the response leaves. */
static enum mrc_fault mrc_execute_read(struct mrc_qp *qp, const struct mrc_env *env,
				       const struct mrc_payload *payload)
{
	const struct mrc_mr *mr = mrc_mr_find(qp->pd, payload->rkey);
	enum mrc_fault fault = MRC_FAULT_NONE;

	if (!(qp->remote_access & IB_ACCESS_REMOTE_READ))
		return MRC_FAULT_ACCESS;
	if (payload->message_length)
		fault = mrc_mr_check(mr, IB_ACCESS_REMOTE_READ, payload->va,
				     payload->message_length);
	if (fault)
		return fault;

	mrc_count(env, MRC_CNT_EXT_RX_READS);
	mrc_responses_post_read(qp->responses.sender, &qp->responder, payload->va, payload->rkey,
				payload->message_length, !mrc_mr_is_relaxed(mr));
	return MRC_FAULT_NONE;
}

/* It uses the CPU's own atomics, so it is atomic towards all QPs and devices of this host. */
static enum mrc_fault mrc_execute_atomic(struct mrc_qp *qp, const struct mrc_env *env, u8 opcode,
					 const struct sk_buff *skb,
					 const struct mrc_payload *payload)
{
	struct mrc_mr *mr = mrc_mr_find(qp->pd, payload->rkey);
	struct mrc_operands operands;
	u32 size = MRC_ATOMIC_SIZE;
	enum mrc_fault fault;
	atomic64_t *word;
	u64 original;

	if (!(qp->remote_access & IB_ACCESS_REMOTE_ATOMIC))
		return MRC_FAULT_ACCESS;
	if (!IS_ALIGNED(payload->va, MRC_ATOMIC_SIZE))
		return MRC_FAULT_MISALIGNED;
	fault = mrc_mr_get(mr, IB_ACCESS_REMOTE_ATOMIC, payload->va, size);
	if (fault)
		return fault;

	/* A region's IOVA has the offset in its page that its memory has. */
	word = mrc_mr_map(mr, payload->va, &size);
	skb_copy_bits(skb, payload->offset, &operands, sizeof(operands));
	if (mrc_opcode_operation(opcode) == MRC_FETCH_ADD)
		original = atomic64_fetch_add(be64_to_cpu(operands.swap_add), word);
	else
		original = atomic64_cmpxchg(word, be64_to_cpu(operands.compare),
					    be64_to_cpu(operands.swap_add));
	mrc_mr_put(mr);

	mrc_count(env, MRC_CNT_EXT_RX_ATOMICS);
	mrc_responses_post_atomic(qp->responses.sender, &qp->responder, original);
	return MRC_FAULT_NONE;
}

enum mrc_fault mrc_qp_execute(struct mrc_qp *qp, struct mrc_env *env, u8 opcode,
			      const struct sk_buff *skb, const struct mrc_payload *payload)
	__must_hold(&qp->lock)
{
	enum mrc_fault fault;

	if (!mrc_opcode_has(opcode, MRC_OPCODE_IN_TURN))
		return mrc_execute_write(qp, env, skb, payload);
	if (!mrc_opcode_has(opcode, MRC_OPCODE_ANSWERED))
		return mrc_execute_send(qp, env, opcode, skb, payload);

	fault = mrc_responses_admit(qp->responses.sender, env, payload->response_psn);
	if (fault)
		return fault;
	if (mrc_opcode_has(opcode, MRC_OPCODE_ATOMIC))
		return mrc_execute_atomic(qp, env, opcode, skb, payload);
	return mrc_execute_read(qp, env, payload);
}
