/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef MRC_PROTO_COUNTERS_H
#define MRC_PROTO_COUNTERS_H

enum mrc_counter {
#define MRC_COUNTER(id, ...) MRC_CNT_##id,
#include "proto/counter_list.h"
#undef MRC_COUNTER
	MRC_COUNTERS
};

#endif /* MRC_PROTO_COUNTERS_H */
