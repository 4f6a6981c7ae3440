/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What Soft-MRC reads from the vendor bytes of the official API. Other vendors give those bytes
 * their own meanings. See mrc_modify_qp(3).
 */
#ifndef _MRC_SOFT_API_H_
#define _MRC_SOFT_API_H_

#include <stdint.h>

/* With its terminator it fills the tag. Vendor bytes that start otherwise have no effect. */
#define MRC_SOFT_TAG "SoftMRC"

enum mrc_soft_qp_flags {
    /* As responder, never ask the peer to shrink its window (MRC 1.0, section 7.5.1). */
    MRC_SOFT_QP_NO_FLOW_CONTROL = 1 << 0,
};

/* To be copied to the start of mrc_qp_attr.vendor_cfg, up to and including the move to RTR. */
struct mrc_soft_qp_cfg {
    char tag[8];
    uint32_t flags; /* bits of enum mrc_soft_qp_flags */
};

#endif /* _MRC_SOFT_API_H_ */
