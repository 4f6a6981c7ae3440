/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Every notable event and every drop has a counter, and its line here is all
 * that declares it.
 */
#ifndef MRC_PROTO_COUNTERS_H
#define MRC_PROTO_COUNTERS_H

/*
 * `rdma statistic` shows these. The RDMA core answers it in one page, which
 * they nearly fill.
 */
#define MRC_PORT_COUNTERS(X) \
	/* Packets sent */ \
	X(TX_DATA_PACKETS, "tx_data_packets") \
	X(TX_DATA_BYTES, "tx_data_bytes") \
	X(TX_RESENDS, "tx_resends") \
	X(TX_PROBES, "tx_probes") \
	X(TX_SACKS, "tx_sacks") \
	X(TX_NACKS, "tx_nacks") \
	X(TX_ACKS, "tx_acks") \
	X(TX_NAKS, "tx_naks") \
	X(TX_ENDPOINT_REQUESTS, "tx_endpoint_requests") \
	X(TX_ENDPOINT_RESPONSES, "tx_endpoint_responses") \
	/* Packets that could not be sent */ \
	X(TX_NO_PATH, "tx_no_path") \
	X(TX_NO_ROUTE, "tx_no_route") \
	X(TX_TOO_BIG, "tx_too_big") \
	X(TX_NO_MEMORY, "tx_no_memory") \
	X(TX_DROPPED, "tx_dropped") \
	X(ICMP_TOO_BIG, "icmp_too_big") \
	X(ICMP_ERRORS, "icmp_errors") \
	/* Packets received */ \
	X(RX_DATA_PACKETS, "rx_data_packets") \
	X(RX_DATA_BYTES, "rx_data_bytes") \
	X(RX_OUT_OF_ORDER, "rx_out_of_order") \
	X(RX_HELD, "rx_held") \
	X(RX_ECN_MARKED, "rx_ecn_marked") \
	X(RX_IMMEDIATES, "rx_immediates") \
	X(RX_PROBES, "rx_probes") \
	X(RX_SACKS, "rx_sacks") \
	X(RX_NACKS, "rx_nacks") \
	X(RX_TRIM_NACKS, "rx_trim_nacks") \
	X(RX_ACKS, "rx_acks") \
	X(RX_NAKS, "rx_naks") \
	X(RX_ENDPOINT_REQUESTS, "rx_endpoint_requests") \
	X(RX_ENDPOINT_RESPONSES, "rx_endpoint_responses") \
	X(RX_PORT_UPDATES, "rx_port_updates") \
	X(RX_DECAPSULATED, "rx_decapsulated") \
	/* Packets received and dropped */ \
	X(RX_TRUNCATED, "rx_truncated") \
	X(RX_BAD_LENGTH, "rx_bad_length") \
	X(RX_BAD_CHECKSUM, "rx_bad_checksum") \
	X(RX_BAD_ICRC, "rx_bad_icrc") \
	X(RX_BAD_VERSION, "rx_bad_version") \
	X(RX_BAD_PKEY, "rx_bad_pkey") \
	X(RX_POLICY_DENIED, "rx_policy_denied") \
	X(RX_PORT_DISABLED, "rx_port_disabled") \
	X(RX_NO_MEMORY, "rx_no_memory") \
	X(RX_UNKNOWN_QP, "rx_unknown_qp") \
	X(RX_BAD_STATE, "rx_bad_state") \
	X(RX_WRONG_ADDRESS, "rx_wrong_address") \
	X(RX_DUPLICATES, "rx_duplicates") \
	X(RX_OUT_OF_WINDOW, "rx_out_of_window") \
	X(RX_NO_BITMAP, "rx_no_bitmap") \
	X(RX_NO_BUFFER, "rx_no_buffer") \
	X(RX_TIME_WAIT, "rx_time_wait") \
	X(RX_TRIMMED, "rx_trimmed") \
	X(RX_BEHIND_ERROR, "rx_behind_error") \
	X(RX_GHOST_REPLIES, "rx_ghost_replies") \
	X(RX_BAD_REPLIES, "rx_bad_replies") \
	X(RX_BAD_ENDPOINT_OP, "rx_bad_endpoint_op") \
	X(RX_RATE_LIMITED, "rx_rate_limited") \
	/* Requests that failed at this responder */ \
	X(RX_BAD_OPCODE, "rx_bad_opcode") \
	X(RX_BAD_PAYLOAD_SIZE, "rx_bad_payload_size") \
	X(RX_BAD_RKEY, "rx_bad_rkey") \
	X(RX_ACCESS_DENIED, "rx_access_denied") \
	X(RX_OUT_OF_BOUNDS, "rx_out_of_bounds") \
	X(RX_TOO_MANY_IMMEDIATES, "rx_too_many_immediates") \
	X(RX_NO_RECEIVE, "rx_no_receive") \
	/* Loss and congestion */ \
	X(LOSSES_INFERRED, "losses_inferred") \
	X(LOSSES_NACKED, "losses_nacked") \
	X(LOSSES_SPURIOUS, "losses_spurious") \
	X(EARLY_TIMEOUTS, "early_timeouts") \
	X(TIMEOUTS, "timeouts") \
	X(WINDOW_DECREASES, "window_decreases") \
	X(WINDOW_PENALTIES, "window_penalties") \
	X(EVS_ASSUMED_BAD, "evs_assumed_bad") \
	X(EVS_RECOVERED, "evs_recovered") \
	/* Verbs */ \
	X(DOORBELLS, "doorbells") \
	X(WORKER_STARTS, "worker_starts") \
	X(RETRIES_EXCEEDED, "retries_exceeded") \
	X(LOCAL_ERRORS, "local_errors") \
	X(RING_ERRORS, "ring_errors") \
	X(QP_ERRORS, "qp_errors") \
	X(FLUSHED_REQUESTS, "flushed_requests") \
	X(CQ_OVERFLOWS, "cq_overflows") \
	/* Chaos mode */ \
	X(CHAOS_DROPS, "chaos_drops") \
	X(CHAOS_DUPLICATES, "chaos_duplicates") \
	X(CHAOS_REORDERS, "chaos_reorders") \
	X(CHAOS_NACKS, "chaos_nacks")

/* Sysfs and `mrcctl stats` show these, and have room for any number. New ones go here. */
#define MRC_ALL_COUNTERS(X) \
	MRC_PORT_COUNTERS(X)

#define MRC_COUNTER_ID(id, text) MRC_CNT_##id,

enum mrc_counter {
	MRC_ALL_COUNTERS(MRC_COUNTER_ID)
	MRC_COUNTERS
};

#endif /* MRC_PROTO_COUNTERS_H */
