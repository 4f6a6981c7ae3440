# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
#
# Every key of version 1. All later releases must read this file as it is.
version: 1
devices:
  - name: mrc0
    ports:
      - netdev: d0
      - netdev: d1
        enabled: false
    settings:
      udp-port: 4791
      dscp-no-trim: 8
      dscp-trimmable: 9
      dscp-resend: unset
      dscp-trimmed: 41
      dscp-trimmed-lasthop: 42
      dscp-control: 40
      trim-nacks: off
      sack-threshold: 32768
      mpr-limit: 4
      window-penalty: 3
      restore-window: on
      chaos-seed: 7
      chaos-drop: 0.5%
      chaos-duplicate: 1
      chaos-reorder: 2%
      chaos-delay-us: 50
      chaos-nack: 0
      chaos-nack-reason: no-resource
      default-ev-profile: 1
      default-cc-profile: 1
    formats:
      - id: 1
        mode: udp
      - id: 2
        mode: srv6
        widths: [32, 32, 32, 32, 32, 32]
        vendor-config: hex:c0ffee
      - id: 3
        state: offline
        mode: structured
    ev-profiles:
      - id: 1
        source: explicit
        format: 1
        min-active: 2
        events: [good, assumed-bad]
        evs:
          - 49152
          - 49153
          - 49152@2
          - 49154
          - 49154
        denied: [49153]
        denied-slots: [4]
      - id: 2
        format: 2
        evs:
          - "fc00:0:a00:101:b00:b01::"
          - fc00:0:a00:102:b00:101:a00:103+fc00:0:b00:b01::@2
      - id: 3
        source: generated
        format: 0
        count: 8
        seed: 42
        fields:
          - {width: 16, mask: 0x3, init: 0x100}
          - {width: 16, init: 0xc000, mask: 0xff, low: 7, high: 7}
        denied: [0x0102:49159@2]
      - id: 4
        state: offline
        format: 3
        count: 4
        evs: [0x1234:49152, empty, hex:abcd0001@2]
      - id: 5
        format: 0
        fields:
          - {width: 16, mask: 0xf0}
          - {width: 16, init: 0xc000, mask: 0xf}
        evs: [hex:12, hex:34]
      - id: 18446744073709551615
        source: auto
        vendor-config: hex:0001
    cc-profiles:
      - id: 1
        algorithm: nscc
        base-rtt-ns: 12000
        target-delay-ns: 9000
        max-cwnd: 262144
        adjust-bytes: 32768
        adjust-period-ns: 12001
        qa-threshold-ns: 36000
        qa-gate: 4
        disable-qa: on
        fi: 20480.5
        eta: 614.4
        fi-scale: 0.25
        gamma: 0.000000001
        max-md-jump: 1
      - id: 2
        state: offline
        algorithm: none
