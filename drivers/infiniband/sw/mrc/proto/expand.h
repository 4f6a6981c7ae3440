/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Makes EVs from fields (spec 9.4). An EV is a string of bits that starts at
 * the top of its first byte.
 */
#ifndef MRC_PROTO_EXPAND_H
#define MRC_PROTO_EXPAND_H

#include "proto/types.h"

#define MRC_EV_SIZE	32
#define MRC_EV_FIELDS	32

struct mrc_ev_field {
	u32 init;
	u32 mask;		/* the positions that take bits of the EV */
	/* What is generated for those bits. Anything, if both are 0. */
	u32 low;
	u32 high;
	u8 width;
};

/* Field i is zero-extended to widths[i] bits. Widths without a field stay zero. */
struct mrc_ev_layout {
	struct mrc_ev_field fields[MRC_EV_FIELDS];
	u8 widths[MRC_EV_FIELDS];
	u8 field_count;
};

/* Why a field cannot be expanded into this many bits, or NULL. */
const char *mrc_ev_field_fault(const struct mrc_ev_field *field, u32 room);

/* These need sound fields, and widths that add up to no more than an EV. */
void mrc_ev_expand(const struct mrc_ev_layout *layout, const u8 *value, u8 *wire);
/* The index-th EV of a sequence. If the fields allow few, none repeats before all are used. */
void mrc_ev_generate(const struct mrc_ev_layout *layout, u32 seed, u32 index, u8 *wire);

#endif /* MRC_PROTO_EXPAND_H */
