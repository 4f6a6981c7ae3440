// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One send WQE: whether it is allowed, what it asks for, and where its bytes are. */

#include "datapath/region.h"

#define WQE_FLAGS (MRC_WQE_SIGNALED | MRC_WQE_SOLICITED | MRC_WQE_INLINE | MRC_WQE_FENCE)

#define ON_RC		BIT(MRC_QP_KIND_RC)
#define ON_CONNECTED	(ON_RC | BIT(MRC_QP_KIND_MRC))
#define ON_EXTENDED	(ON_RC | BIT(MRC_QP_KIND_UD))

static const struct {
	u8 kinds;		/* bit N: a QP of kind N takes it */
	u8 completion;		/* enum ib_wc_opcode */
	u8 operation;		/* enum mrc_operation, unless it is local */
	bool local;
} mrc_wqe_opcodes[] = {
	[MRC_WQE_WRITE] = { ON_CONNECTED, IB_WC_RDMA_WRITE, MRC_WRITE },
	[MRC_WQE_WRITE_IMM] = { ON_CONNECTED, IB_WC_RDMA_WRITE, MRC_WRITE_IMM },
	[MRC_WQE_SEND] = { ON_EXTENDED, IB_WC_SEND, MRC_SEND },
	[MRC_WQE_SEND_IMM] = { ON_EXTENDED, IB_WC_SEND, MRC_SEND_IMM },
	[MRC_WQE_READ] = { ON_RC, IB_WC_RDMA_READ, MRC_READ },
	[MRC_WQE_COMPARE_SWAP] = { ON_RC, IB_WC_COMP_SWAP, MRC_COMPARE_SWAP },
	[MRC_WQE_FETCH_ADD] = { ON_RC, IB_WC_FETCH_ADD, MRC_FETCH_ADD },
	[MRC_WQE_SEND_INV] = { ON_RC, IB_WC_SEND, MRC_SEND_INV },
	[MRC_WQE_LOCAL_INV] = { ON_RC, IB_WC_LOCAL_INV, .local = true },
	[MRC_WQE_BIND] = { ON_RC, IB_WC_BIND_MW, .local = true },
	[MRC_WQE_FAST_REGISTER] = { ON_RC, IB_WC_REG_MR, .local = true },
};

/* Every entry has room for it, as a stride is a multiple of 64. */
static_assert(sizeof(struct mrc_send_wqe) + sizeof(struct mrc_wqe_binding) <= 64);

static bool mrc_wqe_has(const struct mrc_send_wqe *wqe, enum mrc_opcode_flag flag)
{
	return mrc_operation_has(mrc_wqe_opcodes[wqe->opcode].operation, flag);
}

bool mrc_wqe_is_local(const struct mrc_send_wqe *wqe)
{
	return mrc_wqe_opcodes[wqe->opcode].local;
}

u8 mrc_wqe_completion(u8 opcode)
{
	if (opcode >= ARRAY_SIZE(mrc_wqe_opcodes))
		return IB_WC_SEND;
	return mrc_wqe_opcodes[opcode].completion;
}

static bool mrc_sq_takes_opcode(const struct mrc_qp *qp, u8 opcode)
{
	return opcode < ARRAY_SIZE(mrc_wqe_opcodes) &&
	       mrc_wqe_opcodes[opcode].kinds & BIT(qp->kind) &&
	       (opcode != MRC_WQE_WRITE_IMM || qp->sq.takes_immediates);
}

static bool mrc_wqe_is_well_formed(const struct mrc_qp *qp, const struct mrc_send_wqe *wqe)
{
	if (!mrc_sq_takes_opcode(qp, wqe->opcode) || wqe->flags & ~WQE_FLAGS)
		return false;
	if ((wqe->swap_add || wqe->compare) && !mrc_wqe_has(wqe, MRC_OPCODE_ATOMIC))
		return false;
	if (mrc_wqe_is_local(wqe))
		return !wqe->num_sge && !wqe->inline_length;
	if (wqe->flags & MRC_WQE_INLINE)
		return !wqe->num_sge && wqe->inline_length <= qp->sq.max_inline &&
		       !mrc_wqe_has(wqe, MRC_OPCODE_ANSWERED);
	return !wqe->inline_length && wqe->num_sge <= qp->sq.max_sge;
}

static enum ib_wc_status mrc_wqe_measure(const struct mrc_qp *qp, const struct mrc_send_wqe *wqe,
					 u32 *length)
{
	const struct mrc_sge *sge = (const void *)(wqe + 1);
	int access = mrc_wqe_has(wqe, MRC_OPCODE_ANSWERED) ? IB_ACCESS_LOCAL_WRITE : 0;
	bool atomic = mrc_wqe_has(wqe, MRC_OPCODE_ATOMIC);
	u64 total = 0;
	u32 i;

	for (i = 0; i < wqe->num_sge; i++)
		total += sge[i].length;
	if (total > MRC_MAX_MESSAGE || (atomic && total < MRC_ATOMIC_SIZE))
		return IB_WC_LOC_LEN_ERR;

	for (i = 0; i < wqe->num_sge; i++) {
		const struct mrc_key key = mrc_lkey(qp->pd, sge[i].lkey, access);

		if (sge[i].length && mrc_key_check(&key, sge[i].addr, sge[i].length))
			return IB_WC_LOC_PROT_ERR;
	}
	*length = atomic ? MRC_ATOMIC_SIZE : total + wqe->inline_length;
	return IB_WC_SUCCESS;
}

/* The user may be writing to the original, so from here on only the copy may be read. */
static void mrc_wqe_copy_part(void *to, const void *shared, size_t size)
{
	/* Whichever bytes it gets are checked. */
	data_race(memcpy(to, shared, size));
	barrier();
}

enum ib_wc_status mrc_wqe_copy(const struct mrc_qp *qp, struct mrc_send_wqe *wqe, u32 index,
			       u32 *length)
{
	const struct mrc_ring *ring = &qp->sq.ring;
	const struct mrc_send_wqe *shared = mrc_ring_entry(ring, index);
	struct mrc_datagram_target *target;

	mrc_wqe_copy_part(wqe, shared, sizeof(*wqe));
	if (!mrc_wqe_is_well_formed(qp, wqe))
		return IB_WC_LOC_QP_OP_ERR;
	mrc_wqe_copy_part(wqe + 1, shared + 1,
			  mrc_wqe_is_local(wqe) ?
			  sizeof(struct mrc_wqe_binding) :
			  wqe->inline_length + wqe->num_sge * sizeof(struct mrc_sge));

	if (qp->kind == MRC_QP_KIND_UD) {
		target = mrc_wqe_target(ring, wqe);
		mrc_wqe_copy_part(target, mrc_wqe_target(ring, shared), sizeof(*target));
		if (target->qpn > IB_MULTICAST_QPN || target->av.reserved)
			return IB_WC_LOC_QP_OP_ERR;
	}
	return mrc_wqe_measure(qp, wqe, length);
}

enum ib_wc_status mrc_wqe_execute(const struct mrc_qp *qp, const struct mrc_send_wqe *wqe)
{
	const struct mrc_wqe_binding *binding = (const void *)(wqe + 1);

	switch (wqe->opcode) {
	case MRC_WQE_LOCAL_INV:
		return mrc_key_invalidate(qp->pd, wqe->rkey, 0) ? IB_WC_SUCCESS : IB_WC_MW_BIND_ERR;
	case MRC_WQE_BIND:
		return mrc_mw_bind(qp, wqe, binding) ? IB_WC_SUCCESS : IB_WC_MW_BIND_ERR;
	default:
		return mrc_mr_fast_register(qp, wqe, binding) ? IB_WC_SUCCESS : IB_WC_MW_BIND_ERR;
	}
}

struct mrc_message mrc_wqe_message(const struct mrc_send_wqe *wqe, u32 length)
{
	return (struct mrc_message){
		.va = wqe->remote_addr,
		.length = length,
		.rkey = wqe->rkey,
		.immediate = be32_to_cpu(wqe->imm_data),
		.operation = mrc_wqe_opcodes[wqe->opcode].operation,
		.solicited = wqe->flags & MRC_WQE_SOLICITED,
		.fenced = wqe->flags & MRC_WQE_FENCE,
	};
}

const struct mrc_sge *mrc_sq_sges(const struct mrc_qp *qp, u32 message)
{
	return (const void *)(mrc_sq_wqe(&qp->sq, message) + 1);
}

bool mrc_sq_is_ordered(const struct mrc_qp *qp, u32 message)
{
	const struct mrc_sge *sge = mrc_sq_sges(qp, message);
	u32 i;

	for (i = 0; i < mrc_sq_wqe(&qp->sq, message)->num_sge; i++)
		if (sge[i].length && !mrc_key_is_relaxed(qp->pd, sge[i].lkey))
			return true;
	return false;
}

bool mrc_sq_read_payload(const struct mrc_qp *qp, struct mrc_reader *reader, u32 message,
			 u32 offset, void *to, u32 length)
{
	const struct mrc_send_wqe *wqe = mrc_sq_wqe(&qp->sq, message);
	const struct mrc_sge *sge = (const void *)(wqe + 1);

	if (wqe->flags & MRC_WQE_INLINE) {
		memcpy(to, (const void *)(wqe + 1) + offset, length);
		return true;
	}
	if (unlikely(mrc_wqe_has(wqe, MRC_OPCODE_ATOMIC))) {
		*(struct mrc_operands *)to = (struct mrc_operands){ wqe->swap_add, wqe->compare };
		return true;
	}

	for (; length; sge++) {
		const struct mrc_key key = mrc_lkey(qp->pd, sge->lkey, 0);
		u32 size;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		size = min(length, sge->length - offset);
		if (!mrc_reader_copy(reader, &key, sge->addr + offset, to, size))
			return false;
		to += size;
		length -= size;
		offset = 0;
	}
	return true;
}
