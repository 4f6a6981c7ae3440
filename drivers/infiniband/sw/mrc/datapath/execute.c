// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What each operation does to the responder's memory and queues. All but a Write
 * come here only in their turn, so no two of those run at once for one QP.
 */

#include "datapath/respond.h"

static enum mrc_fault mrc_execute_write(struct mrc_qp *qp, struct mrc_env *env,
					const struct mrc_source *source,
					const struct mrc_payload *payload)
	__must_hold(&qp->lock)
{
	const struct mrc_key key = mrc_rkey(qp, payload->rkey, IB_ACCESS_REMOTE_WRITE);
	enum mrc_fault fault;

	if (!(qp->remote_access & IB_ACCESS_REMOTE_WRITE))
		return MRC_FAULT_ACCESS;

	mrc_qp_begin_placing(qp);
	fault = mrc_place(&key, payload->va, source);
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

static enum mrc_fault mrc_send_finish(struct mrc_qp *qp, const struct mrc_env *env, u8 opcode,
				      const struct mrc_payload *payload)
{
	struct mrc_cqe cqe = {};

	if (mrc_opcode_carries(opcode, MRC_HEADER_IMMDT)) {
		cqe.wc_flags = MRC_CQE_WITH_IMM;
		cqe.imm_data = cpu_to_be32(payload->immediate);
	} else if (mrc_opcode_carries(opcode, MRC_HEADER_IETH)) {
		if (!mrc_key_invalidate(qp->pd, payload->rkey, qp->qpn))
			return MRC_FAULT_RKEY;
		mrc_count(env, MRC_CNT_EXT_RX_INVALIDATIONS);
		cqe.wc_flags = MRC_CQE_WITH_INV;
		cqe.invalidated_rkey = payload->rkey;
	}
	mrc_count(env, MRC_CNT_EXT_RX_SENDS);
	return mrc_rq_close(qp, &cqe, payload->solicited) ? MRC_FAULT_NONE : MRC_FAULT_LOCAL;
}

static enum mrc_fault mrc_execute_send(struct mrc_qp *qp, struct mrc_env *env, u8 opcode,
				       const struct mrc_source *source,
				       const struct mrc_payload *payload)
	__must_hold(&qp->lock)
{
	enum mrc_fault fault = mrc_send_find_receive(qp, payload);
	struct mrc_receive *receive = &qp->rq.receive;
	bool placed;

	if (fault)
		return fault;

	mrc_qp_begin_placing(qp);
	placed = mrc_scatter(mrc_rq_pd(qp), receive->sges, payload->va, *source);
	mrc_qp_end_placing(qp, env);
	if (!mrc_qp_receives(qp))
		return MRC_FAULT_NONE;
	if (!placed) {
		mrc_rq_close(qp, &(struct mrc_cqe){ .status = IB_WC_LOC_PROT_ERR }, false);
		return MRC_FAULT_LOCAL;
	}

	receive->placed += source->length;
	return mrc_opcode_has(opcode, MRC_OPCODE_LAST) ? mrc_send_finish(qp, env, opcode, payload) :
							 MRC_FAULT_NONE;
}

/* The bytes are read, and the key is checked again, as each packet of the response leaves. */
static enum mrc_fault mrc_execute_read(struct mrc_qp *qp, const struct mrc_env *env,
				       const struct mrc_payload *payload)
{
	const struct mrc_key key = mrc_rkey(qp, payload->rkey, IB_ACCESS_REMOTE_READ);
	enum mrc_fault fault = MRC_FAULT_NONE;

	if (!(qp->remote_access & IB_ACCESS_REMOTE_READ))
		return MRC_FAULT_ACCESS;
	if (payload->message_length)
		fault = mrc_key_check(&key, payload->va, payload->message_length);
	if (fault)
		return fault;

	mrc_count(env, MRC_CNT_EXT_RX_READS);
	mrc_responses_post_read(qp->responses.sender, &qp->responder, payload->va, payload->rkey,
				payload->message_length,
				!mrc_key_is_relaxed(qp->pd, payload->rkey));
	return MRC_FAULT_NONE;
}

/* It uses the CPU's own atomics, so it is atomic towards all QPs and devices of this host. */
static enum mrc_fault mrc_atomic_apply(const struct mrc_region *region, u64 va, u8 opcode,
				       const struct mrc_operands *operands, u64 *original)
{
	u32 size = MRC_ATOMIC_SIZE;
	atomic64_t *word = mrc_region_map(region, va, &size);

	/* A window that counts from zero may begin at any address. */
	if (!IS_ALIGNED((unsigned long)word, MRC_ATOMIC_SIZE) || size != MRC_ATOMIC_SIZE)
		return MRC_FAULT_MISALIGNED;
	if (mrc_opcode_operation(opcode) == MRC_FETCH_ADD)
		*original = atomic64_fetch_add(be64_to_cpu(operands->swap_add), word);
	else
		*original = atomic64_cmpxchg(word, be64_to_cpu(operands->compare),
					     be64_to_cpu(operands->swap_add));
	return MRC_FAULT_NONE;
}

static enum mrc_fault mrc_execute_atomic(struct mrc_qp *qp, const struct mrc_env *env, u8 opcode,
					 const struct mrc_source *source,
					 const struct mrc_payload *payload)
{
	const struct mrc_key key = mrc_rkey(qp, payload->rkey, IB_ACCESS_REMOTE_ATOMIC);
	struct mrc_region *region = mrc_key_region(&key);
	struct mrc_operands operands;
	enum mrc_fault fault;
	u64 original;

	if (!(qp->remote_access & IB_ACCESS_REMOTE_ATOMIC))
		return MRC_FAULT_ACCESS;
	if (!IS_ALIGNED(payload->va, MRC_ATOMIC_SIZE))
		return MRC_FAULT_MISALIGNED;
	if (!region)
		return MRC_FAULT_RKEY;

	skb_copy_bits(source->skb, source->offset, &operands, sizeof(operands));
	read_lock(&region->lock);
	fault = mrc_region_check(region, &key, payload->va, MRC_ATOMIC_SIZE) ?:
		mrc_atomic_apply(region, payload->va, opcode, &operands, &original);
	read_unlock(&region->lock);
	if (fault)
		return fault;

	mrc_count(env, MRC_CNT_EXT_RX_ATOMICS);
	mrc_responses_post_atomic(qp->responses.sender, &qp->responder, original);
	return MRC_FAULT_NONE;
}

enum mrc_fault mrc_qp_execute(struct mrc_qp *qp, struct mrc_env *env, u8 opcode,
			      const struct mrc_source *source, const struct mrc_payload *payload)
	__must_hold(&qp->lock)
{
	enum mrc_fault fault;

	if (!mrc_opcode_has(opcode, MRC_OPCODE_IN_TURN))
		return mrc_execute_write(qp, env, source, payload);
	if (!mrc_opcode_has(opcode, MRC_OPCODE_ANSWERED))
		return mrc_execute_send(qp, env, opcode, source, payload);

	fault = mrc_responses_admit(qp->responses.sender, env, payload->response_psn);
	if (fault)
		return fault;
	if (mrc_opcode_has(opcode, MRC_OPCODE_ATOMIC))
		return mrc_execute_atomic(qp, env, opcode, source, payload);
	return mrc_execute_read(qp, env, payload);
}
