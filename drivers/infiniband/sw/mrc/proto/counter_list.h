/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Every notable event and every drop has a counter, and its line here is all
 * that declares it. Whoever includes this file defines MRC_COUNTER().
 *
 * Sysfs and `mrcctl stats` show any number. `rdma statistic` has room for only
 * the first 85 or so, and programs read those there: so add new ones at the end.
 */

/* Packets sent */
MRC_COUNTER(TX_DATA_PACKETS, "tx_data_packets")
MRC_COUNTER(TX_DATA_BYTES, "tx_data_bytes")
MRC_COUNTER(TX_RESENDS, "tx_resends")
MRC_COUNTER(TX_PROBES, "tx_probes")
MRC_COUNTER(TX_SACKS, "tx_sacks")
MRC_COUNTER(TX_NACKS, "tx_nacks")
MRC_COUNTER(TX_ACKS, "tx_acks")
MRC_COUNTER(TX_NAKS, "tx_naks")
MRC_COUNTER(TX_ENDPOINT_REQUESTS, "tx_endpoint_requests")
MRC_COUNTER(TX_ENDPOINT_RESPONSES, "tx_endpoint_responses")

/* Packets that could not be sent */
MRC_COUNTER(TX_NO_PATH, "tx_no_path")
MRC_COUNTER(TX_NO_ROUTE, "tx_no_route")
MRC_COUNTER(TX_TOO_BIG, "tx_too_big")
MRC_COUNTER(TX_NO_MEMORY, "tx_no_memory")
MRC_COUNTER(TX_DROPPED, "tx_dropped")
MRC_COUNTER(ICMP_TOO_BIG, "icmp_too_big")
MRC_COUNTER(ICMP_ERRORS, "icmp_errors")

/* Packets received */
MRC_COUNTER(RX_DATA_PACKETS, "rx_data_packets")
MRC_COUNTER(RX_DATA_BYTES, "rx_data_bytes")
MRC_COUNTER(RX_OUT_OF_ORDER, "rx_out_of_order")
MRC_COUNTER(RX_HELD, "rx_held")
MRC_COUNTER(RX_ECN_MARKED, "rx_ecn_marked")
MRC_COUNTER(RX_IMMEDIATES, "rx_immediates")
MRC_COUNTER(RX_PROBES, "rx_probes")
MRC_COUNTER(RX_SACKS, "rx_sacks")
MRC_COUNTER(RX_NACKS, "rx_nacks")
MRC_COUNTER(RX_TRIM_NACKS, "rx_trim_nacks")
MRC_COUNTER(RX_ACKS, "rx_acks")
MRC_COUNTER(RX_NAKS, "rx_naks")
MRC_COUNTER(RX_ENDPOINT_REQUESTS, "rx_endpoint_requests")
MRC_COUNTER(RX_ENDPOINT_RESPONSES, "rx_endpoint_responses")
MRC_COUNTER(RX_PORT_UPDATES, "rx_port_updates")
MRC_COUNTER(RX_DECAPSULATED, "rx_decapsulated")

/* Packets received and dropped */
MRC_COUNTER(RX_TRUNCATED, "rx_truncated")
MRC_COUNTER(RX_BAD_LENGTH, "rx_bad_length")
MRC_COUNTER(RX_BAD_CHECKSUM, "rx_bad_checksum")
MRC_COUNTER(RX_BAD_ICRC, "rx_bad_icrc")
MRC_COUNTER(RX_BAD_VERSION, "rx_bad_version")
MRC_COUNTER(RX_BAD_PKEY, "rx_bad_pkey")
MRC_COUNTER(RX_POLICY_DENIED, "rx_policy_denied")
MRC_COUNTER(RX_PORT_DISABLED, "rx_port_disabled")
MRC_COUNTER(RX_NO_MEMORY, "rx_no_memory")
MRC_COUNTER(RX_UNKNOWN_QP, "rx_unknown_qp")
MRC_COUNTER(RX_BAD_STATE, "rx_bad_state")
MRC_COUNTER(RX_WRONG_ADDRESS, "rx_wrong_address")
MRC_COUNTER(RX_DUPLICATES, "rx_duplicates")
MRC_COUNTER(RX_OUT_OF_WINDOW, "rx_out_of_window")
MRC_COUNTER(RX_NO_BITMAP, "rx_no_bitmap")
MRC_COUNTER(RX_NO_BUFFER, "rx_no_buffer")
MRC_COUNTER(RX_TIME_WAIT, "rx_time_wait")
MRC_COUNTER(RX_TRIMMED, "rx_trimmed")
MRC_COUNTER(RX_BEHIND_ERROR, "rx_behind_error")
MRC_COUNTER(RX_GHOST_REPLIES, "rx_ghost_replies")
MRC_COUNTER(RX_BAD_REPLIES, "rx_bad_replies")
MRC_COUNTER(RX_BAD_ENDPOINT_OP, "rx_bad_endpoint_op")
MRC_COUNTER(RX_RATE_LIMITED, "rx_rate_limited")

/* Requests that failed at this responder */
MRC_COUNTER(RX_BAD_OPCODE, "rx_bad_opcode")
MRC_COUNTER(RX_BAD_PAYLOAD_SIZE, "rx_bad_payload_size")
MRC_COUNTER(RX_BAD_RKEY, "rx_bad_rkey")
MRC_COUNTER(RX_ACCESS_DENIED, "rx_access_denied")
MRC_COUNTER(RX_OUT_OF_BOUNDS, "rx_out_of_bounds")
MRC_COUNTER(RX_TOO_MANY_IMMEDIATES, "rx_too_many_immediates")
MRC_COUNTER(RX_NO_RECEIVE, "rx_no_receive")

/* Loss and congestion */
MRC_COUNTER(LOSSES_INFERRED, "losses_inferred")
MRC_COUNTER(LOSSES_NACKED, "losses_nacked")
MRC_COUNTER(LOSSES_SPURIOUS, "losses_spurious")
MRC_COUNTER(EARLY_TIMEOUTS, "early_timeouts")
MRC_COUNTER(TIMEOUTS, "timeouts")
MRC_COUNTER(WINDOW_DECREASES, "window_decreases")
MRC_COUNTER(WINDOW_PENALTIES, "window_penalties")
MRC_COUNTER(EVS_ASSUMED_BAD, "evs_assumed_bad")
MRC_COUNTER(EVS_RECOVERED, "evs_recovered")

/* Verbs */
MRC_COUNTER(DOORBELLS, "doorbells")
MRC_COUNTER(WORKER_STARTS, "worker_starts")
MRC_COUNTER(RETRIES_EXCEEDED, "retries_exceeded")
MRC_COUNTER(LOCAL_ERRORS, "local_errors")
MRC_COUNTER(RING_ERRORS, "ring_errors")
MRC_COUNTER(QP_ERRORS, "qp_errors")
MRC_COUNTER(FLUSHED_REQUESTS, "flushed_requests")
MRC_COUNTER(CQ_OVERFLOWS, "cq_overflows")

/* Chaos mode */
MRC_COUNTER(CHAOS_DROPS, "chaos_drops")
MRC_COUNTER(CHAOS_DUPLICATES, "chaos_duplicates")
MRC_COUNTER(CHAOS_REORDERS, "chaos_reorders")
MRC_COUNTER(CHAOS_NACKS, "chaos_nacks")

/* The RC extension, which is not MRC. Its packets also count above, by their kind. */
MRC_COUNTER(EXT_TX_PACKETS, "ext_tx_packets")
MRC_COUNTER(EXT_RX_PACKETS, "ext_rx_packets")
MRC_COUNTER(EXT_RX_SENDS, "ext_rx_sends")
MRC_COUNTER(EXT_RX_READS, "ext_rx_reads")
MRC_COUNTER(EXT_RX_ATOMICS, "ext_rx_atomics")
MRC_COUNTER(EXT_TX_RNR_NAKS, "ext_tx_rnr_naks")
MRC_COUNTER(EXT_RX_RNR_NAKS, "ext_rx_rnr_naks")
MRC_COUNTER(EXT_RNR_RETRIES_EXCEEDED, "ext_rnr_retries_exceeded")
MRC_COUNTER(EXT_RESPONSE_TIMEOUTS, "ext_response_timeouts")
MRC_COUNTER(EXT_RX_STRAY_RESPONSES, "ext_rx_stray_responses")
MRC_COUNTER(EXT_RX_DENIED_RESPONSES, "ext_rx_denied_responses")
MRC_COUNTER(EXT_RX_SEND_TOO_LONG, "ext_rx_send_too_long")
MRC_COUNTER(EXT_RX_BAD_SEQUENCE, "ext_rx_bad_sequence")
MRC_COUNTER(EXT_RX_MISALIGNED, "ext_rx_misaligned")
MRC_COUNTER(EXT_RX_TOO_MANY_READS, "ext_rx_too_many_reads")
MRC_COUNTER(EXT_RX_INVALIDATIONS, "ext_rx_invalidations")
MRC_COUNTER(EXT_TX_DATAGRAMS, "ext_tx_datagrams")
MRC_COUNTER(EXT_RX_DATAGRAMS, "ext_rx_datagrams")
MRC_COUNTER(EXT_DATAGRAM_RESENDS, "ext_datagram_resends")
MRC_COUNTER(EXT_DATAGRAMS_ABANDONED, "ext_datagrams_abandoned")
MRC_COUNTER(EXT_RX_DATAGRAM_REPEATS, "ext_rx_datagram_repeats")
MRC_COUNTER(EXT_RX_DATAGRAM_NO_RECEIVE, "ext_rx_datagram_no_receive")
MRC_COUNTER(EXT_RX_BAD_QKEY, "ext_rx_bad_qkey")

/* Bursts, and the packets in them */
MRC_COUNTER(TX_BURSTS, "tx_bursts")
MRC_COUNTER(TX_BURST_PACKETS, "tx_burst_packets")
MRC_COUNTER(RX_RUNS, "rx_runs")
MRC_COUNTER(RX_RUN_PACKETS, "rx_run_packets")
MRC_COUNTER(WINDOW_DRAINS, "window_drains")
