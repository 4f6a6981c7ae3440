# SPDX-License-Identifier: BSD-2-Clause
# htsim's "128 node incast": a fat tree whose queues hold one bandwidth-delay product.
fabric:
  pods: 8
  leaves: 4
  hosts_per_leaf: 4
  spines: 4
  cores: 4
  link: {rate: 100Gbps, delay: 1us, queue: 42, overflow: trim, ecn_min: 8, ecn_max: 34}
workload: {pattern: incast, senders: 127, size: 2MB}
transport: {protocol: uet-rud, cc: rccc, timeout: 7}
