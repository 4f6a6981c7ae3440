/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Path choice. An entropy value (EV) is the low 16 bits of the flow label
 * above the UDP source port, as a SACK echoes it (spec 7.5.2.1).
 */
#ifndef MRC_PROTO_PATH_H
#define MRC_PROTO_PATH_H

#include "proto/types.h"

struct mrc_path {
	u32 generator;
};

static inline u32 mrc_entropy(u32 flow_label, u16 source_port)
{
	return flow_label << 16 | source_port;
}

static inline u32 mrc_entropy_label(u32 entropy)
{
	return entropy >> 16;
}

static inline u16 mrc_entropy_port(u32 entropy)
{
	return (u16)entropy;
}

void mrc_path_init(struct mrc_path *path, u32 seed);

/* The EV of the next packet. */
u32 mrc_path_pick(struct mrc_path *path);

#endif /* MRC_PROTO_PATH_H */
