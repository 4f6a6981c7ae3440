# SPDX-License-Identifier: BSD-2-Clause
#
# Prometheus alert rules for the metrics of `mrcctl stats --prometheus`.

groups:
  - name: soft-mrc
    rules:
      - alert: MrcPortDown
        expr: mrc_port_active == 0 and mrc_port_enabled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }}: port {{ $labels.port }} is down"
      - alert: MrcBadPaths
        expr: mrc_peer_bad_evs > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }}: bad EVs to {{ $labels.peer }}"
      - alert: MrcHighResends
        expr: >-
          rate(mrc_peer_resends_total[5m]) > 0.02 * rate(mrc_peer_packets_total[5m])
          and rate(mrc_peer_packets_total[5m]) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }}: over 2 % resends to {{ $labels.peer }}"
      - alert: MrcRetriesExceeded
        expr: increase(mrc_retries_exceeded_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }}: a QP gave up on its peer"
      - alert: MrcCorruptPackets
        expr: increase(mrc_rx_bad_icrc_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }}: packets arrive corrupted"
      - alert: MrcCannotSend
        expr: >-
          rate(mrc_tx_no_route_total[2m]) + rate(mrc_tx_no_path_total[2m])
          + rate(mrc_tx_too_big_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }}: packets cannot be sent"
      - alert: MrcMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~".*soft-mrc.prom"} > 120
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The Soft-MRC metrics of {{ $labels.instance }} are out of date"
