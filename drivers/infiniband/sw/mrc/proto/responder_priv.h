/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What claim.c and responder.c share. The host has no use for it. */
#ifndef MRC_PROTO_RESPONDER_PRIV_H
#define MRC_PROTO_RESPONDER_PRIV_H

#include "proto/responder.h"

void mrc_responder_record_fault(struct mrc_responder *resp, const struct mrc_env *env, u32 psn,
				enum mrc_fault fault);

/* Nothing is executed from the first request that has failed onwards. */
static inline bool mrc_responder_is_behind_fault(const struct mrc_responder *resp, u32 psn)
{
	return resp->fault_syndrome && !mrc_psn_before(psn, resp->fault_psn);
}

/* An open claim may count on a block that is still empty, so the blocks stay while there is one. */
static inline void mrc_responder_return_blocks(struct mrc_responder *resp,
					       const struct mrc_env *env)
{
	if (resp->tracker.levels && !resp->claims)
		mrc_tracker_shrink(&resp->tracker, env->blocks);
}

#endif /* MRC_PROTO_RESPONDER_PRIV_H */
