# SPDX-License-Identifier: BSD-2-Clause
#
# For `promtool test rules`. Beside the series that must fire, each case has one that must not.

rule_files: [../../../packaging/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: 'mrc_port_active{instance="h", device="mrc0", port="1"}'
        values: 1 0x20
      - series: 'mrc_port_enabled{instance="h", device="mrc0", port="1"}'
        values: 1x21
      - series: 'mrc_port_active{instance="h", device="mrc0", port="2"}'
        values: 1 0x20
      - series: 'mrc_port_enabled{instance="h", device="mrc0", port="2"}'
        values: 1 0x20
    alert_rule_test:
      - alertname: MrcPortDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: h, device: mrc0, port: "1", severity: critical}
            exp_annotations:
              summary: "mrc0 on h: port 1 is down"
  - interval: 1m
    input_series:
      - series: 'mrc_peer_bad_evs{instance="h", device="mrc0", peer="a"}'
        values: 0x10 2x10
      - series: 'mrc_peer_bad_evs{instance="h", device="mrc0", peer="b"}'
        values: 0x19 1
    alert_rule_test:
      - alertname: MrcBadPaths
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: h, device: mrc0, peer: a, severity: warning}
            exp_annotations:
              summary: "mrc0 on h: bad EVs to a"
  - interval: 1m
    input_series:
      - series: 'mrc_peer_packets_total{instance="h", device="mrc0", peer="a"}'
        values: 0+60000x20
      - series: 'mrc_peer_resends_total{instance="h", device="mrc0", peer="a"}'
        values: 0+3000x20
      - series: 'mrc_peer_packets_total{instance="h", device="mrc0", peer="b"}'
        values: 0+60000x20
      - series: 'mrc_peer_resends_total{instance="h", device="mrc0", peer="b"}'
        values: 0+600x20
      - series: 'mrc_peer_packets_total{instance="h", device="mrc0", peer="c"}'
        values: 0+60x20
      - series: 'mrc_peer_resends_total{instance="h", device="mrc0", peer="c"}'
        values: 0+30x20
    alert_rule_test:
      - alertname: MrcHighResends
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: h, device: mrc0, peer: a, severity: warning}
            exp_annotations:
              summary: "mrc0 on h: over 2 % resends to a"
  - interval: 1m
    input_series:
      - series: 'mrc_retries_exceeded_total{instance="h", device="mrc0"}'
        values: 0x18 1x2
      - series: 'mrc_retries_exceeded_total{instance="h", device="mrc1"}'
        values: 5x20
    alert_rule_test:
      - alertname: MrcRetriesExceeded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: h, device: mrc0, severity: critical}
            exp_annotations:
              summary: "mrc0 on h: a QP gave up on its peer"
  - interval: 1m
    input_series:
      - series: 'mrc_rx_bad_icrc_total{instance="h", device="mrc0"}'
        values: 0x18 1x2
      - series: 'mrc_rx_bad_icrc_total{instance="h", device="mrc1"}'
        values: 5x20
    alert_rule_test:
      - alertname: MrcCorruptPackets
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: h, device: mrc0, severity: warning}
            exp_annotations:
              summary: "mrc0 on h: packets arrive corrupted"
  - interval: 1m
    input_series:
      - series: 'mrc_tx_no_route_total{instance="h", device="mrc0"}'
        values: 0+9x20
      - series: 'mrc_tx_no_path_total{instance="h", device="mrc0"}'
        values: 0x20
      - series: 'mrc_tx_too_big_total{instance="h", device="mrc0"}'
        values: 0x20
      - series: 'mrc_tx_no_route_total{instance="h", device="mrc1"}'
        values: 0x18 9x2
      - series: 'mrc_tx_no_path_total{instance="h", device="mrc1"}'
        values: 0x20
      - series: 'mrc_tx_too_big_total{instance="h", device="mrc1"}'
        values: 0x20
    alert_rule_test:
      - alertname: MrcCannotSend
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: h, device: mrc0, severity: warning}
            exp_annotations:
              summary: "mrc0 on h: packets cannot be sent"
  - interval: 1m
    input_series:
      - series: 'node_textfile_mtime_seconds{instance="h", file="/x/soft-mrc.prom"}'
        values: 0x20
      - series: 'node_textfile_mtime_seconds{instance="i", file="/x/soft-mrc.prom"}'
        values: 0+60x20
    alert_rule_test:
      - alertname: MrcMetricsStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: h, file: /x/soft-mrc.prom, severity: warning}
            exp_annotations:
              summary: "The Soft-MRC metrics of h are out of date"
