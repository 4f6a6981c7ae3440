# SPDX-License-Identifier: BSD-2-Clause
# Sections 5.2.1 to 5.2.3 of the MRC paper: one pair of hosts with eight ports of 100 Gb/s each,
# and 128 source routes. The framing is Ethernet's 38 bytes and SRv6's outer header.
duration: 600us
warmup: 200us
fabric:
  planes: 8
  leaves: 2
  hosts_per_leaf: 2
  spines: 16
  routing: source
  framing: 78
links:
  - {tier: host, ecn: false}
workload:
  pattern: listed
  flows: [{from: 0, to: 2}]
  size: endless
  message: 32KiB
  queue_depth: 128
transport: {qps: 4, timeout: 6}
