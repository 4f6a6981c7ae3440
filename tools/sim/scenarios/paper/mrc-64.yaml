# SPDX-License-Identifier: BSD-2-Clause
# Section 5.2.7: 64 hosts with four ports of 100 Gb/s each. Each sends to the next leaf without
# end, as the ring of an all-reduce does when its buffer is very large.
duration: 600us
warmup: 200us
fabric: {planes: 4, leaves: 4, hosts_per_leaf: 16, spines: 16, routing: source, framing: 78}
links:
  - {tier: host, ecn: false}
workload: {pattern: permutation, offset: 16, size: endless}
transport: {timeout: 6}
