// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The sending half of a UD QP; see proto/datagram.h. Only one CPU sends at a time, for order. */

#include <linux/once.h>
#include <linux/siphash.h>
#include <linux/wait_bit.h>

#include "datapath/datagram.h"
#include "datapath/region.h"

/* In a work request, it stands for the QP's own Q_Key. */
#define CONTROLLED_QKEY BIT(31)

/* What follows the engine's record, so that the WQE can complete at once. */
struct mrc_kept_datagram {
	struct mrc_datagram_target target;
	u32 immediate;
	u16 length;
	u8 opcode;
	bool solicited;
	u8 payload[];
};

u64 mrc_datagram_hash(const u8 *address, u64 more)
{
	static siphash_aligned_key_t secret;

	get_random_once(&secret, sizeof(secret));
	return siphash_3u64(get_unaligned((const u64 *)address),
			    get_unaligned((const u64 *)address + 1), more, &secret);
}

static void mrc_datagram_describe(const struct mrc_qp *qp, struct mrc_datagram *datagram,
				  struct mrc_output *out)
{
	const struct mrc_kept_datagram *kept = mrc_datagram_host_bytes(datagram);

	mrc_output_begin(out, kept->opcode, kept->target.qpn, MRC_CLASS_DATA);
	out->packet.payload_length = kept->length;
	out->packet.solicited = kept->solicited;
	out->packet.datagram = (struct mrc_datagram_header){
		.qkey = kept->target.qkey,
		.source_qpn = qp->qpn,
		.immediate = kept->immediate,
	};
	mrc_datagram_stamp(&qp->datagrams->sender, datagram, out);
}

/* Drops the lock. Returns false if a new datagram's payload is gone. */
static bool mrc_datagram_send(struct mrc_qp *qp, struct mrc_env *env,
			      struct mrc_datagram *datagram, bool is_new)
	__must_hold(&qp->lock)
{
	struct mrc_kept_datagram *kept = mrc_datagram_host_bytes(datagram);
	struct mrc_flow flow = { .dev = qp->dev };
	struct mrc_reader reader = {};
	struct mrc_output out;
	bool whole;

	mrc_datagram_describe(qp, datagram, &out);
	if (mrc_is_group(kept->target.av.destination))
		mrc_datagrams_send_once(&qp->datagrams->sender, env, &out);
	qp->transmitting = BIT(0);
	mrc_sq_stay_awake(qp);
	spin_unlock(&qp->lock);

	whole = !is_new || mrc_sq_read_payload(qp, &reader, 0, 0, kept->payload, kept->length);
	mrc_reader_close(&reader);
	if (whole && mrc_flow_from_av(&flow, &kept->target.av))
		mrc_transmit_datagram(&flow, &kept->target.av, 0, &out, kept->payload);
	else if (whole)
		mrc_device_count(qp->dev, MRC_CNT_TX_NO_ROUTE);

	spin_lock(&qp->lock);
	qp->transmitting = 0;
	mrc_qp_read_clock(qp, env);
	qp->sched.sent_ns = env->now;
	mrc_datagrams_unpin(&qp->datagrams->sender, env);
	return whole;
}

/* As InfiniBand has it, a datagram that cannot be sent is lost without an error. */
static struct mrc_datagram *mrc_datagram_keep(struct mrc_qp *qp, const struct mrc_env *env,
					      const struct mrc_send_wqe *wqe, u32 length)
{
	const struct mrc_datagram_target *target = mrc_wqe_target(&qp->sq.ring, wqe);
	bool immediate = wqe->opcode == MRC_WQE_SEND_IMM;
	struct mrc_kept_datagram *kept;
	struct mrc_datagram *datagram;

	if (length > MRC_MAX_DATAGRAM) {
		mrc_count(env, MRC_CNT_TX_TOO_BIG);
		return NULL;
	}
	datagram = mrc_datagrams_add(&qp->datagrams->sender, env,
				     mrc_datagram_hash(target->av.destination, 0),
				     struct_size(kept, payload, length));
	if (!datagram)
		return NULL;

	kept = mrc_datagram_host_bytes(datagram);
	kept->target = *target;
	if (target->qkey & CONTROLLED_QKEY)
		kept->target.qkey = qp->datagrams->qkey;
	kept->immediate = immediate ? be32_to_cpu(wqe->imm_data) : 0;
	kept->length = length;
	kept->opcode = immediate ? MRC_OP_DATAGRAM_IMM : MRC_OP_DATAGRAM;
	kept->solicited = wqe->flags & MRC_WQE_SOLICITED;
	return datagram;
}

static bool mrc_datagram_try_new(struct mrc_qp *qp, struct mrc_env *env, u32 *length)
	__must_hold(&qp->lock)
{
	const struct mrc_send_wqe *wqe = mrc_sq_peek(qp, length);
	struct mrc_datagram *datagram;

	if (!wqe)
		return !qp->sched.polled && !mrc_sq_sleep(qp);

	datagram = mrc_datagram_keep(qp, env, wqe, *length);
	if (!datagram || mrc_datagram_send(qp, env, datagram, true))
		mrc_sq_pass(qp);
	else
		mrc_sq_fail_next(qp, IB_WC_LOC_PROT_ERR);
	return true;
}

bool mrc_qp_try_datagram(struct mrc_qp *qp, struct mrc_env *env, u32 *length)
	__must_hold(&qp->lock)
{
	struct mrc_datagram *datagram;
	bool busy = true;

	*length = 0;
	if (qp->transmitting)
		return false;

	datagram = mrc_datagrams_resend(&qp->datagrams->sender, env);
	if (datagram)
		mrc_datagram_send(qp, env, datagram, false);
	else
		busy = mrc_datagram_try_new(qp, env, length);
	mrc_qp_settle(qp, env);
	return busy;
}

bool mrc_qp_take_datagram_ack(struct mrc_qp *qp, const struct mrc_rx *rx)
{
	u32 peer = mrc_datagram_hash(rx->frame.ip.source, 0);
	struct mrc_env env;
	bool ours;

	mrc_qp_lock(qp, &env);
	ours = qp->kind == MRC_QP_KIND_UD && mrc_qp_sends(qp) &&
	       mrc_datagrams_on_ack(&qp->datagrams->sender, &env, &rx->packet, peer);
	if (ours && qp->stopping)
		wake_up_var(qp);
	mrc_qp_unlock(qp);
	return ours;
}
