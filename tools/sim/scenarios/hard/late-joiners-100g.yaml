# SPDX-License-Identifier: BSD-2-Clause
# Eight senders join a 100 Gb/s link 1 ms apart. Its queue holds 1,000 packets and never marks. There is no CC profile.
duration: 20ms
warmup: 10ms
fabric:
  leaves: 2
  hosts_per_leaf: 8
  spines: 8
  link: {queue: 1000, overflow: drop, ecn: false}
workload:
  pattern: listed
  size: endless
  flows:
    - {from: 8, to: 0, start: 0ms}
    - {from: 9, to: 0, start: 1ms}
    - {from: 10, to: 0, start: 2ms}
    - {from: 11, to: 0, start: 3ms}
    - {from: 12, to: 0, start: 4ms}
    - {from: 13, to: 0, start: 5ms}
    - {from: 14, to: 0, start: 6ms}
    - {from: 15, to: 0, start: 7ms}
transport: {congestion: default}
