// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The counters as `rdma statistic` sees them; see Documentation/counters.md. */

#include "verbs/verbs.h"

static const struct rdma_stat_desc mrc_counter_names[] = {
	[MRC_CNT_TX_DATA_PACKETS].name = "tx_data_packets",
	[MRC_CNT_TX_DATA_BYTES].name = "tx_data_bytes",
	[MRC_CNT_TX_RESENDS].name = "tx_resends",
	[MRC_CNT_TX_PROBES].name = "tx_probes",
	[MRC_CNT_TX_SACKS].name = "tx_sacks",
	[MRC_CNT_TX_NACKS].name = "tx_nacks",
	[MRC_CNT_TX_ACKS].name = "tx_acks",
	[MRC_CNT_TX_NAKS].name = "tx_naks",
	[MRC_CNT_TX_ENDPOINT_REQUESTS].name = "tx_endpoint_requests",
	[MRC_CNT_TX_ENDPOINT_RESPONSES].name = "tx_endpoint_responses",
	[MRC_CNT_TX_NO_PATH].name = "tx_no_path",
	[MRC_CNT_TX_NO_ROUTE].name = "tx_no_route",
	[MRC_CNT_TX_TOO_BIG].name = "tx_too_big",
	[MRC_CNT_TX_NO_MEMORY].name = "tx_no_memory",
	[MRC_CNT_TX_DROPPED].name = "tx_dropped",
	[MRC_CNT_ICMP_TOO_BIG].name = "icmp_too_big",
	[MRC_CNT_ICMP_ERRORS].name = "icmp_errors",
	[MRC_CNT_RX_DATA_PACKETS].name = "rx_data_packets",
	[MRC_CNT_RX_DATA_BYTES].name = "rx_data_bytes",
	[MRC_CNT_RX_OUT_OF_ORDER].name = "rx_out_of_order",
	[MRC_CNT_RX_HELD].name = "rx_held",
	[MRC_CNT_RX_ECN_MARKED].name = "rx_ecn_marked",
	[MRC_CNT_RX_IMMEDIATES].name = "rx_immediates",
	[MRC_CNT_RX_PROBES].name = "rx_probes",
	[MRC_CNT_RX_SACKS].name = "rx_sacks",
	[MRC_CNT_RX_NACKS].name = "rx_nacks",
	[MRC_CNT_RX_TRIM_NACKS].name = "rx_trim_nacks",
	[MRC_CNT_RX_ACKS].name = "rx_acks",
	[MRC_CNT_RX_NAKS].name = "rx_naks",
	[MRC_CNT_RX_ENDPOINT_REQUESTS].name = "rx_endpoint_requests",
	[MRC_CNT_RX_ENDPOINT_RESPONSES].name = "rx_endpoint_responses",
	[MRC_CNT_RX_PORT_UPDATES].name = "rx_port_updates",
	[MRC_CNT_RX_DECAPSULATED].name = "rx_decapsulated",
	[MRC_CNT_RX_TRUNCATED].name = "rx_truncated",
	[MRC_CNT_RX_BAD_LENGTH].name = "rx_bad_length",
	[MRC_CNT_RX_BAD_CHECKSUM].name = "rx_bad_checksum",
	[MRC_CNT_RX_BAD_ICRC].name = "rx_bad_icrc",
	[MRC_CNT_RX_BAD_VERSION].name = "rx_bad_version",
	[MRC_CNT_RX_BAD_PKEY].name = "rx_bad_pkey",
	[MRC_CNT_RX_POLICY_DENIED].name = "rx_policy_denied",
	[MRC_CNT_RX_PORT_DISABLED].name = "rx_port_disabled",
	[MRC_CNT_RX_NO_MEMORY].name = "rx_no_memory",
	[MRC_CNT_RX_UNKNOWN_QP].name = "rx_unknown_qp",
	[MRC_CNT_RX_BAD_STATE].name = "rx_bad_state",
	[MRC_CNT_RX_WRONG_ADDRESS].name = "rx_wrong_address",
	[MRC_CNT_RX_DUPLICATES].name = "rx_duplicates",
	[MRC_CNT_RX_OUT_OF_WINDOW].name = "rx_out_of_window",
	[MRC_CNT_RX_NO_BITMAP].name = "rx_no_bitmap",
	[MRC_CNT_RX_NO_BUFFER].name = "rx_no_buffer",
	[MRC_CNT_RX_TIME_WAIT].name = "rx_time_wait",
	[MRC_CNT_RX_TRIMMED].name = "rx_trimmed",
	[MRC_CNT_RX_BEHIND_ERROR].name = "rx_behind_error",
	[MRC_CNT_RX_GHOST_REPLIES].name = "rx_ghost_replies",
	[MRC_CNT_RX_BAD_REPLIES].name = "rx_bad_replies",
	[MRC_CNT_RX_BAD_ENDPOINT_OP].name = "rx_bad_endpoint_op",
	[MRC_CNT_RX_RATE_LIMITED].name = "rx_rate_limited",
	[MRC_CNT_RX_BAD_OPCODE].name = "rx_bad_opcode",
	[MRC_CNT_RX_BAD_PAYLOAD_SIZE].name = "rx_bad_payload_size",
	[MRC_CNT_RX_BAD_RKEY].name = "rx_bad_rkey",
	[MRC_CNT_RX_ACCESS_DENIED].name = "rx_access_denied",
	[MRC_CNT_RX_OUT_OF_BOUNDS].name = "rx_out_of_bounds",
	[MRC_CNT_RX_TOO_MANY_IMMEDIATES].name = "rx_too_many_immediates",
	[MRC_CNT_RX_NO_RECEIVE].name = "rx_no_receive",
	[MRC_CNT_LOSSES_INFERRED].name = "losses_inferred",
	[MRC_CNT_LOSSES_NACKED].name = "losses_nacked",
	[MRC_CNT_LOSSES_SPURIOUS].name = "losses_spurious",
	[MRC_CNT_EARLY_TIMEOUTS].name = "early_timeouts",
	[MRC_CNT_TIMEOUTS].name = "timeouts",
	[MRC_CNT_WINDOW_DECREASES].name = "window_decreases",
	[MRC_CNT_WINDOW_PENALTIES].name = "window_penalties",
	[MRC_CNT_EVS_ASSUMED_BAD].name = "evs_assumed_bad",
	[MRC_CNT_EVS_RECOVERED].name = "evs_recovered",
	[MRC_CNT_DOORBELLS].name = "doorbells",
	[MRC_CNT_WORKER_STARTS].name = "worker_starts",
	[MRC_CNT_RETRIES_EXCEEDED].name = "retries_exceeded",
	[MRC_CNT_LOCAL_ERRORS].name = "local_errors",
	[MRC_CNT_RING_ERRORS].name = "ring_errors",
	[MRC_CNT_QP_ERRORS].name = "qp_errors",
	[MRC_CNT_FLUSHED_REQUESTS].name = "flushed_requests",
	[MRC_CNT_CQ_OVERFLOWS].name = "cq_overflows",
	[MRC_CNT_CHAOS_DROPS].name = "chaos_drops",
	[MRC_CNT_CHAOS_DUPLICATES].name = "chaos_duplicates",
	[MRC_CNT_CHAOS_REORDERS].name = "chaos_reorders",
	[MRC_CNT_CHAOS_NACKS].name = "chaos_nacks",
};

static_assert(ARRAY_SIZE(mrc_counter_names) == MRC_COUNTERS);

struct rdma_hw_stats *mrc_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	/* No lifespan: a reader never gets a cached value. */
	return rdma_alloc_hw_stats_struct(mrc_counter_names, MRC_COUNTERS, 0);
}

const char *mrc_counter_name(enum mrc_counter counter)
{
	return mrc_counter_names[counter].name;
}

u64 mrc_counter_read(const struct mrc_device *dev, unsigned int counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(dev->counters, cpu)->value[counter]);
	return sum;
}

/* A QP uses all ports at once, so each shows the counters of the whole device. */
int mrc_get_port_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats,
		       u32 port, int index)
{
	int counter;

	for (counter = 0; counter < MRC_COUNTERS; counter++)
		stats->value[counter] = mrc_counter_read(to_mrc_device(ibdev), counter);
	return MRC_COUNTERS;
}
